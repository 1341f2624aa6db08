"""Errors of GPUs that are not here, in the words of torch's source and of public reports. NVML is a stand-in."""

import sys
from types import SimpleNamespace

import pytest
from messages import card_for

import trainwatch
from trainwatch.capture.workers import native
from trainwatch.machine import devices
from trainwatch.memory.units import GIB, MIB
from trainwatch.rules.memory import fragmented_cache

FRAME = 'Traceback (most recent call last):\n  File "train.py", line 3, in <module>\n    out = model(x)\nRuntimeError: '
FIGURES = (
    "{} out of memory. Tried to allocate 1.00 GiB. GPU 1 has a total capacity of 16.00 GiB{}. Of the allocated memory "
    "{} GiB is allocated by PyTorch, and {} GiB is reserved by PyTorch but unallocated."
)
XPU = [
    FIGURES.format("XPU", "", 15, 0.1),
    FIGURES.format("XPU", " of which 12.00 MiB is free", 15, 0.1),
    "XPU out of memory. Tried to allocate 1.00 GiB (GPU 1; 16.00 GiB total capacity; 15.00 GiB already allocated; "
    "15.10 GiB reserved in total by PyTorch)",
    "XPU out of memory, please use `empty_cache` to release all unoccupied cached memory.",
    "Allocation is out of device memory on current platform.",
    "Native API failed. Native API returns: 39 (UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY)",
]
CUDA = [
    "CUDA error: out of memory",
    "CUDA driver error: out of memory",
    "cuda runtime error (2) : out of memory at THCStorage.cu:58",
    "HIP error: out of memory",
    "Allocation on device 0 would exceed allowed memory. (out of memory)",
    "Out of memory allocating 8,000,000,000 bytes (allocated so far: 0 bytes).",
    "std::bad_alloc: out_of_memory: CUDA error at: cuda_memory_resource.hpp:70",
]
LIBRARIES = [
    "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
    "CUDA error: CUBLAS_STATUS_NOT_INITIALIZED when calling `cublasCreate(handle)`",
    "cuDNN error: CUDNN_STATUS_NOT_INITIALIZED",
    "cusolver error: CUSOLVER_STATUS_ALLOC_FAILED, when calling `cusolverDnCreate(handle)`",
    "cuFFT error: CUFFT_ALLOC_FAILED",
]
ASSERTION = (
    "../aten/src/ATen/native/cuda/Indexing.cu:1146: kernel: block: [1,0,0], thread: [7,0,0] Assertion `{}` failed.\n"
)
OF_AN_ID = ASSERTION.format("srcIndex < srcSelectDimSize")


def facts(card):
    return {fact.label: fact.value for fact in card.evidence}


@pytest.fixture
def second_gpu(monkeypatch):
    """Torch works on cuda:1, which has 16 GiB. cuda:0 is the opposite: idle if that is full, and full if not."""

    def install(allocated, reserved):
        used = reserved + 500 * MIB
        gpus = (
            devices.Gpu("cuda:0", "T4", 16 * GIB, 16 * GIB - used),
            devices.Gpu("cuda:1", "T4", 16 * GIB, used, devices.Allocator(allocated, reserved)),
        )
        monkeypatch.setattr(devices, "gpus", lambda: devices.Gpus(gpus))

    return install


@pytest.mark.parametrize("message", XPU)
def test_an_xpu_that_is_out_of_memory_is_named_and_ram_is_not(monkeypatch, message):
    xpu = SimpleNamespace(
        is_initialized=lambda: True,
        current_device=lambda: 1,
        get_device_properties=lambda index: SimpleNamespace(name="Arc", total_memory=16 * GIB),
        memory_allocated=lambda index: 15 * GIB,
        memory_reserved=lambda index: 15 * GIB,
    )
    monkeypatch.setitem(sys.modules, "torch.xpu", xpu)
    card = card_for(message)
    assert card.rule == "memory-full" and "xpu:1 has no room" in card.title and "16.0 GiB" in card.evidence[0].value


@pytest.mark.parametrize("message", XPU + CUDA)
def test_in_a_log_it_is_the_gpus_memory(message):
    [card] = trainwatch.explain(FRAME + message)
    assert "GPU" in card.title and "RAM" not in card.title + card.explanation


@pytest.mark.parametrize("message", XPU[3:] + CUDA + LIBRARIES)
def test_a_gpu_that_gives_no_figures_is_not_taken_for_ram(monkeypatch, message):
    monkeypatch.setattr(devices, "gpus", lambda: devices.Gpus(()))
    assert card_for(message).rule in ("gpu-out-of-memory", "cuda-library-status", None)


def test_a_path_does_not_make_ram_a_gpu():
    card = card_for("unable to mmap 4096 bytes from file </data/CUDA/HIP/a.bin>: Cannot allocate memory (12)")
    assert card.rule == "memory-full" and "RAM has no room" in card.title


@pytest.mark.parametrize("message", CUDA + LIBRARIES)
def test_the_figures_are_those_of_the_gpu_that_torch_works_on(second_gpu, message):
    second_gpu(allocated=4 * GIB, reserved=15 * GIB)
    card = card_for(message)
    assert card.rule == "memory-full" and card.title.startswith("cuda:1 has no room")
    assert (facts(card)["free"], facts(card)["cached by torch"]) == ("524 MiB", "11.0 GiB")


@pytest.mark.parametrize("message", LIBRARIES)
def test_a_library_that_fails_on_a_gpu_with_room_is_not_blamed_on_the_batch(second_gpu, monkeypatch, message):
    second_gpu(allocated=MIB, reserved=12 * MIB)
    card = card_for(message)
    assert card.rule == "cuda-library-start" and card.title.endswith("failed although cuda:1 has 15.5 GiB free")
    assert "Restart the kernel" in card.advice and "batch" not in card.explanation + card.advice
    monkeypatch.setattr(native, "heard", lambda: OF_AN_ID)
    card = card_for(message)
    assert card.rule == "device-side-assert" and "Restart the kernel" in card.explanation


@pytest.mark.parametrize("message", [*LIBRARIES, "CUDA error: device-side assert triggered"])
@pytest.mark.parametrize("log", ["{assertion}{assertion}{error}", "{error}\n{assertion}"], ids=["before", "after"])
def test_in_a_log_an_assertion_explains_the_error_near_it(message, log):
    [card] = trainwatch.explain(log.format(assertion=OF_AN_ID, error=FRAME + message))
    assert (card.rule, card.title) == ("device-side-assert", "An index lies outside an embedding or a tensor")
    assert facts(card)["the assertion"] == "`srcIndex < srcSelectDimSize`" and card.culprit.line == 3
    assert card.advice.startswith("Restart")


@pytest.mark.parametrize(
    ("condition", "title"),
    [
        ("t >= 0 && t < n_classes", "A label lies outside the model's classes"),
        ("input_val >= zero && input_val <= one", "Binary cross-entropy got a value that is NaN or outside 0 to 1"),
        ("false", "A CUDA kernel failed an assertion"),
    ],
)
def test_an_assertion_is_read_by_its_condition(condition, title):
    assert [card.title for card in trainwatch.explain(ASSERTION.format(condition))] == [title]


def test_a_log_without_an_assertion_claims_none():
    [card] = trainwatch.explain(FRAME + LIBRARIES[0])
    assert card.rule == "cuda-library-status" and card.advice.startswith("Restart the kernel")
    [card] = trainwatch.explain(FRAME + "Assertion `rows > 0` failed")
    assert card.rule is None


@pytest.mark.parametrize(
    ("system", "device", "given", "advised"),
    [
        ("linux", "CUDA", "", "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True"),
        ("win32", "CUDA", "", "PYTORCH_CUDA_ALLOC_CONF=max_split_size_mb:128"),
        ("win32", "CUDA", "expandable_segments:True", "PYTORCH_CUDA_ALLOC_CONF=max_split_size_mb:128"),
        ("linux", "HIP", "", "PYTORCH_HIP_ALLOC_CONF=max_split_size_mb:128"),
        ("linux", "CUDA", "expandable_segments:True", None),
        ("linux", "XPU", "", None),
    ],
)
def test_a_setting_of_the_allocator_is_advised_only_where_it_would_act(monkeypatch, system, device, given, advised):
    monkeypatch.setattr(fragmented_cache, "sys", SimpleNamespace(platform=system))
    monkeypatch.setattr(fragmented_cache, "os", SimpleNamespace(environ={"PYTORCH_CUDA_ALLOC_CONF": given}))
    card = card_for(FIGURES.format(device, "", 9, 6))
    assert card.rule == "fragmented-cache" and card.advice.partition("`%env ")[2].partition("`")[0] == (advised or "")
