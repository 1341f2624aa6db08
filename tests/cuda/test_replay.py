"""What a real GPU has done, replayed without one. `make record-cuda` writes `recorded/` anew."""

import json
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pynvml
import pytest
import torch
from messages import card_for

import trainwatch
from trainwatch.libraries.streams import read_streams, set_streams
from trainwatch.logs.matching import selected_faults
from trainwatch.logs.wordings import in_cpu_words
from trainwatch.machine import devices
from trainwatch.memory.report import report
from trainwatch.sandbox.devices import tracking
from trainwatch.sandbox.devices.gpus import Gpus

FOLDER = Path(__file__).parent
EXPRESSIONS = json.loads((FOLDER / "recorded/expressions.json").read_text(encoding="utf-8"))
ERRORS = {file.stem: json.loads(file.read_text(encoding="utf-8")) for file in sorted(FOLDER.glob("recorded/errors/*"))}
PEAKS = [json.loads(line) for line in (FOLDER / "recorded/peaks.jsonl").read_text(encoding="utf-8").splitlines()]
MIB = 2**20

NOT_MODELLED = {
    "torch.FloatTensor(gpu)",  # torch shows these constructors to no function mode
    "torch.LongTensor(ids)",
    "amp(lambda: on(nn.LSTM(2, 2))(gpu)[0], torch.bfloat16)",  # cuDNN gives float16 all the same
    "amp(lambda: on(nn.MultiheadAttention(2, 1))(gpu, gpu, gpu)[1])",  # the weights stay in float32
}


def test_the_pretended_gpu_gives_and_refuses_what_the_real_one_did():
    outcome = runpy.run_path(str(FOLDER / "record.py"))["outcome"]
    # Where the CPU's result is another by now, torch itself has changed.
    comparable = [code for code, was in EXPRESSIONS.items() if outcome(code, "cpu").keys() == was["cpu"].keys()]
    has_a_gpu = mock.patch.multiple(torch.cuda, is_available=lambda: True, is_bf16_supported=lambda **_: True)
    with has_a_gpu, tracking(Gpus({"cuda": 1})):
        pretended = {code: outcome(code, "cuda").get("result") for code in comparable}
    assert len(comparable) > 0.95 * len(EXPRESSIONS)
    assert {code for code in comparable if pretended[code] != EXPRESSIONS[code]["cuda"].get("result")} == NOT_MODELLED


def rules_for(error, message):
    classes = {error, "RuntimeError"} if error in ("NotImplementedError", "AcceleratorError") else {error}
    return {fault.name for fault in selected_faults(classes, message)} - {
        fault.name for fault in selected_faults(classes, "words that select no rule of their own")
    }


def test_cudas_words_for_a_fault_select_a_rule_that_the_cpus_do():
    both = {code: was for code, was in EXPRESSIONS.items() if "error" in was["cpu"] and "error" in was["cuda"]}
    selected = {code: [rules_for(**was[device]) for device in ("cpu", "cuda")] for code, was in both.items()}
    lost = [code for code, (on_cpu, on_gpu) in selected.items() if on_cpu and not on_cpu & on_gpu]
    assert len(both) > 80 and lost == []


def test_all_the_ways_to_say_that_devices_differ_become_one():
    errors = [was["cuda"] for was in EXPRESSIONS.values() if "error" in was["cuda"] and "result" in was["cpu"]]
    mixed = [error["message"] for error in errors if "mixed-devices" in rules_for(**error)]
    starts = ("Expected all tensors to be on the same device", "indices should be either on cpu")
    assert len(mixed) > 25 and [message for message in mixed if not in_cpu_words(message).startswith(starts)] == []


@pytest.fixture
def replay(monkeypatch):
    """Makes NVML and `torch.cuda` answer as they did after a recorded error."""

    def install(name, others=0):
        was = ERRORS[name]

        def memory(card, version=None):
            figures = was["nvml_v2" if version else "nvml"]
            return SimpleNamespace(**{**figures, "used": figures["used"] + others})

        def ask(*args):
            if name.startswith("assert"):
                raise RuntimeError(ERRORS["assert-later-cell"]["message"])

        listed = [SimpleNamespace(pid=pid, usedGpuMemory=size) for pid, size in was["processes"]]
        answers = {"Count": 1, "HandleByIndex": 0, "UUID": "GPU-1", "Name": was["gpu"], "MigMode": [0, 0]}
        answers.update(ComputeRunningProcesses=listed, CudaComputeCapability=(9, 0))
        for call, answer in answers.items():
            monkeypatch.setattr(pynvml, f"nvmlDeviceGet{call}", mock.Mock(return_value=answer))
        monkeypatch.setattr(pynvml, "nvmlDeviceGetMemoryInfo", memory)
        monkeypatch.setattr(pynvml, "nvmlInit", mock.Mock())
        monkeypatch.setattr(pynvml, "nvmlShutdown", mock.Mock())
        cuda = SimpleNamespace(
            device_count=lambda: 1,
            memory_stats_as_nested_dict=lambda index: {
                f"{kind}_bytes": {"all": {"current": was[kind]}} for kind in ("allocated", "reserved")
            },
            get_device_properties=lambda index: SimpleNamespace(uuid="1"),
            get_per_process_memory_fraction=lambda device: was["fraction"],
            current_stream=lambda index: SimpleNamespace(query=ask),
        )
        monkeypatch.setattr(devices, "_started_cuda", lambda: cuda)
        monkeypatch.setattr(devices, "os", SimpleNamespace(environ={}, getpid=lambda: was["pid"]))
        monkeypatch.setattr(sys, "platform", "linux")
        return was

    return install


@pytest.mark.parametrize("is_old", [False, True], ids=["NVML tells it", "an old pynvml"])
def test_the_drivers_reserve_is_not_taken_for_other_processes(replay, monkeypatch, is_old):
    was = replay("memory-beside-another")
    if is_old:
        monkeypatch.delattr(pynvml, "nvmlMemory_v2", raising=False)
    (gpu, _), [other] = report({}).devices, [size for pid, size in was["processes"] if pid != was["pid"]]
    assert was["nvml_v2"]["reserved"] > 400 * MIB
    assert gpu.total == pytest.approx(was["total_memory"], abs=32 * MIB if is_old else 0)
    assert gpu.parts["other processes"] == pytest.approx(other, abs=32 * MIB)


@pytest.mark.parametrize("name", [name for name in ERRORS if name.startswith("assert")])
def test_whatever_follows_a_failed_assertion_asks_for_a_restart(replay, name):
    card = card_for(replay(name)["message"])
    assert card.rule == "device-side-assert" and "Restart the kernel" in card.explanation


@pytest.mark.parametrize("status", ["ALLOC_FAILED", "NOT_INITIALIZED"])
def test_cublas_is_short_of_memory_only_on_a_gpu_that_is_full(replay, status):
    message = ERRORS["assert-token-first-product"]["message"].replace("NOT_INITIALIZED", status)
    replay("assert-token-first-product", others=30 * 2**30)
    assert card_for(message).rule == "device-side-assert"
    was = replay("memory-beside-another", others=30 * 2**30)
    card = card_for(message)
    assert (card.rule, card.title) == ("cuda-library-start", "cuBLAS failed although cuda:0 has 46.5 GiB free")
    replay("memory-beside-another", others=was["total_memory"] - was["nvml_v2"]["used"])
    assert card_for(message).rule == "gpu-taken"


@pytest.mark.parametrize(
    ("name", "rule"),
    [
        ("memory-fragments", "fragmented-cache"),
        ("memory-one-tensor", "absurd-allocation"),
        ("memory-beside-another", "memory-full"),
    ],
)
def test_under_a_cap_the_cap_is_the_capacity_and_others_are_not_blamed(replay, name, rule):
    card = card_for(replay(name, others=30 * 2**30)["message"])
    assert card.rule == rule and "of 1.00 GiB that `set_per_process_memory_fraction` allows" in card.evidence[0].value


def test_the_forecast_has_only_the_room_that_a_cap_leaves(replay):
    was, x = replay("memory-beside-another"), torch.ones(1)
    assert trainwatch.forecast(lambda: x + 1, device="cuda").capacity == pytest.approx(
        2**30 - was["allocated"], abs=MIB
    )


def test_the_other_random_streams_outlast_a_failed_gpu(monkeypatch):
    fail = mock.Mock(side_effect=RuntimeError(ERRORS["assert-later-cell"]["message"]))
    before = read_streams()
    generator = SimpleNamespace(get_state=fail, set_state=fail, initial_seed=fail, manual_seed=fail)
    monkeypatch.setattr(torch.cuda, "default_generators", [generator])
    drawn = torch.rand(1)
    set_streams(before)
    assert read_streams().keys() == before.keys() - {"cuda"} and torch.rand(1) == drawn


@pytest.mark.parametrize(
    "row", [row for row in PEAKS if row["batch"] == 64], ids=lambda row: f"{row['workload']}-{row['optimizer']}"
)
def test_the_forecast_is_close_to_the_recorded_peak(replay, row):
    replay("memory-beside-another")
    file = runpy.run_path(str(FOLDER / "workloads.py"))
    build, batch = file["WORKLOADS"][row["workload"]]
    model = build()
    args = model, file["OPTIMIZERS"][row["optimizer"]](model.parameters()), *batch(row["batch"]), row["amp"]
    peak = trainwatch.forecast(file["train_step"], *args, device="cuda").peak
    assert peak == pytest.approx(row["peak"], rel=0.05, abs=16 * MIB)  # cuDNN's partial sums are only estimated
