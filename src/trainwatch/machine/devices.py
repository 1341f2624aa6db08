"""The GPUs, as NVML and torch's allocator report them. Nothing here creates a CUDA context or reads a CUDA value."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from dataclasses import dataclass, replace
from typing import Any

from trainwatch.machine import nvml
from trainwatch.machine.nvml import GpuProcess as GpuProcess

_HIDDEN = "CUDA_VISIBLE_DEVICES hides every GPU."


@dataclass(frozen=True)
class Allocator:
    allocated: int = 0  # in live tensors
    reserved: int = 0  # taken from the driver: the live tensors and the cache


@dataclass(frozen=True)
class Gpu:
    name: str  # as torch spells it: "cuda:0", "mps:0"
    model: str
    total: int
    used: int
    allocator: Allocator = Allocator()
    processes: tuple[GpuProcess, ...] = ()
    generation: int | None = None  # the major number of its compute capability
    cap: int | None = None  # on torch's allocator, from `set_per_process_memory_fraction`

    @property
    def free(self) -> int:
        return max(self.total - self.used, 0)

    @property
    def ours(self) -> int | None:
        """This process's tensors, cache and CUDA context; None where NVML's list does not tell."""
        reserved = self.allocator.reserved
        possible = [process for process in self.processes if process.bytes is None or process.bytes >= reserved]
        own = [process for process in possible if process.pid == os.getpid()]
        if not own and not reserved:
            return 0
        own = own or possible  # in a container NVML gives the host's process ids
        return own[0].bytes if len(own) == 1 else None


@dataclass(frozen=True)
class Gpus:
    found: tuple[Gpu, ...]
    why_none: str = ""


def gpus() -> Gpus:
    """The GPUs that this process may use, under torch's numbering."""
    if sys.platform == "darwin":
        found = _apple_gpu()
        return Gpus(found, "" if found else "torch holds no memory on an Apple GPU.")
    try:
        cards = nvml.cards()
        reason = _why_none(cards)
    except nvml.NoAnswer as error:
        cards, reason = [], f"No NVIDIA driver answers ({error})."
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        reason = _HIDDEN
    cuda, counts, described = _started_cuda(), allocators(), []
    for index, card in enumerate(_as_torch_has_them(cuda, cards) if cuda else _as_cuda_will_have_them(cards)):
        name = f"cuda:{index}"
        allocator = counts.get(name, Allocator())
        if card and not card.problem:
            described.append(Gpu(name, card.model, card.total, card.used, allocator, card.processes, card.generation))
        elif cuda and (gpu := _from_torch(cuda, index, allocator)):
            described.append(gpu)
    return Gpus(tuple(replace(gpu, cap=_cap(cuda, gpu)) for gpu in described), "" if described else reason)


def fullest_in_use() -> Gpu | None:
    """For an error that names no GPU: of those on which torch has memory, or else its first, the fullest."""
    found = gpus().found
    return min([gpu for gpu in found if gpu.allocator.reserved] or found[:1], key=lambda gpu: gpu.free, default=None)


def current_xpu() -> Gpu | None:
    """The Intel GPU that torch works on. Only torch's own use is known."""
    xpu = sys.modules.get("torch.xpu")
    with contextlib.suppress(AttributeError, RuntimeError):  # an older torch has no counts, or the device is lost
        if xpu and xpu.is_initialized():
            index = xpu.current_device()
            properties = xpu.get_device_properties(index)
            allocator = Allocator(xpu.memory_allocated(index), xpu.memory_reserved(index))
            return Gpu(f"xpu:{index}", properties.name, properties.total_memory, allocator.reserved, allocator)
    return None


def allocators() -> dict[str, Allocator]:
    """Torch's own count for each CUDA device. It is empty until torch has started CUDA."""
    cuda = _started_cuda()
    if cuda is None:
        return {}
    found = {}
    for index in range(cuda.device_count()):
        try:
            stats = cuda.memory_stats_as_nested_dict(index)
        except RuntimeError:  # an old torch remembers a count from before CUDA_VISIBLE_DEVICES was set
            break
        sizes = (stats.get(key, {}).get("all", {}).get("current", 0) for key in ("allocated_bytes", "reserved_bytes"))
        found[f"cuda:{index}"] = Allocator(*sizes)
    return found


def empty_caches() -> None:
    """Hands the allocator's unused blocks back to the driver."""
    with contextlib.suppress(RuntimeError):  # after a device-side assert every CUDA call fails
        if cuda := _started_cuda():
            cuda.empty_cache()
        elif sys.platform == "darwin" and _apple_gpu():
            sys.modules["torch"].mps.empty_cache()


def lasting_error() -> str:
    """What every call raises once a CUDA kernel has failed; empty if none has. To ask neither waits nor allocates."""
    cuda = _started_cuda()
    for index, allocator in enumerate(allocators().values()):
        try:
            if allocator.reserved:  # on any other device it would create a context
                cuda.current_stream(index).query()
        except RuntimeError as error:
            return str(error).partition("\n")[0]
    return ""


def _cap(cuda: Any, gpu: Gpu) -> int | None:
    with contextlib.suppress(AttributeError, RuntimeError):  # CUDA has not started, or an older torch does not tell
        if (fraction := cuda.get_per_process_memory_fraction(gpu.name)) < 1:
            return round(float(fraction) * gpu.total)
    return None


def _started_cuda() -> Any:
    cuda = sys.modules.get("torch.cuda")
    return cuda if hasattr(cuda, "memory_stats_as_nested_dict") and cuda and cuda.is_initialized() else None


def _why_none(cards: list[nvml.Card]) -> str:
    if problem := next((card.problem for card in cards if card.problem), None):
        return f"The NVIDIA driver gives no figures for the GPU ({problem})."
    return _HIDDEN if cards else "The NVIDIA driver reports no GPU."


def _as_cuda_will_have_them(cards: list[nvml.Card]) -> list[nvml.Card]:
    """NVML obeys neither CUDA_DEVICE_ORDER nor CUDA_VISIBLE_DEVICES."""
    if os.environ.get("CUDA_DEVICE_ORDER") != "PCI_BUS_ID" and not any(card.problem for card in cards):
        # CUDA puts the fastest first, by a rule that is not public. Among unlike cards, size is our estimate of that.
        cards = sorted(cards, key=lambda card: -round(card.total / 2**32))
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return cards
    chosen: list[int] = []
    for entry in map(str.strip, visible.split(",")):
        number = re.match(r"\+?\d+", entry)
        matches = [
            index
            for index, card in enumerate(cards)
            if (index == int(number[0]) if number else entry.startswith("GPU-") and card.uuid.startswith(entry))
        ]
        if len(matches) != 1:  # the list ends at an unknown or ambiguous entry
            break
        if matches[0] in chosen:  # and a repeated one voids it
            return []
        chosen += matches
    return [cards[index] for index in chosen]


def _as_torch_has_them(cuda: Any, cards: list[nvml.Card]) -> list[nvml.Card | None]:
    """The card behind each of torch's devices, where known. The environment may have changed since CUDA started."""
    expected, count = _as_cuda_will_have_them(cards), cuda.device_count()
    found: list[nvml.Card | None] = []
    for index in range(count):
        properties = _properties(cuda, index)
        if hasattr(properties, "uuid"):
            matches = [card for card in cards if card.uuid == f"GPU-{properties.uuid}"]
        else:  # an old torch gives only the model
            matches = [card for card in cards if properties and card.model == properties.name]
            if len(expected) == count and expected[index] in matches:
                matches = [expected[index]]
        found.append(matches[0] if len(matches) == 1 else None)
    return found


def _properties(cuda: Any, index: int) -> Any:
    try:
        return cuda.get_device_properties(index)
    except (AssertionError, RuntimeError):
        return None


def _from_torch(cuda: Any, index: int, allocator: Allocator) -> Gpu | None:
    """For ROCm, Jetson and MIG, where NVML is missing or does not describe the device."""
    if (properties := _properties(cuda, index)) is None:
        return None
    total, used = properties.total_memory, allocator.reserved
    if allocator.reserved:  # asking creates a context, so only where torch has one already
        with contextlib.suppress(RuntimeError):  # after a device-side assert
            used = total - cuda.mem_get_info(index)[0]
    return Gpu(f"cuda:{index}", properties.name, total, used, allocator)


def _apple_gpu() -> tuple[Gpu, ...]:
    torch = sys.modules.get("torch")
    with contextlib.suppress(AttributeError, RuntimeError):
        if torch and torch.backends.mps.is_available() and (reserved := torch.mps.driver_allocated_memory()):
            allocator = Allocator(torch.mps.current_allocated_memory(), reserved)
            process = GpuProcess(os.getpid(), reserved)
            return (Gpu("mps:0", "Apple GPU", torch.mps.recommended_max_memory(), reserved, allocator, (process,)),)
    return ()
