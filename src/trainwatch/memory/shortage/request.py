"""An out-of-memory error: what was asked for, what there was, and who held it."""

from __future__ import annotations

import re
import traceback
from dataclasses import dataclass
from typing import Any

from trainwatch.capture.crash import Crash
from trainwatch.evidence.once import once_per_crash
from trainwatch.machine import devices, ram
from trainwatch.memory.census import Holder, census
from trainwatch.memory.units import GIB, MIB, parse_bytes
from trainwatch.model.phrases import format_bytes
from trainwatch.origin.expr import Expr
from trainwatch.values import UNKNOWN

SIZE = r"[\d.]+ ?(?:[KMGTPE]i?B|bytes)"
_SMALL_DATA = 100 * MIB  # the trial copies data of this size whole
LARGEST_CONTEXT = 2 * GIB  # of CUDA with its libraries, outside torch's allocator
# The words by which an error shows its device. The host's come first, as they may go on to quote any path.
_DEVICES = {
    "cpu": r"DefaultCPUAllocator|for an array with shape|unable to mmap",
    "mps": r"\bMPS\b",
    "xpu": r"\bXPU\b|(?:UR|ZE)_RESULT_ERROR_OUT_OF_DEVICE|out of device memory on current platform",
    "npu": r"\bNPU\b",
    "cuda": r"(?i)\b(?:cuda|hip\b|(?:cu|hip)(?:blas|dnn|fft|solver|sparse))|Allocation on device|allocated so far",
}


@dataclass(frozen=True)
class Shortage:
    device: str
    capacity: int
    holders: tuple[Holder, ...]
    requested: int = 0  # 0 where the error does not say
    shape: tuple[int, ...] | None = None  # NumPy says
    dtype: str | None = None
    # A GPU allocator's figures at the moment of the error.
    free: int | None = None
    allocated: int | None = None
    cached: int | None = None
    is_replayable: bool = False
    is_capped: bool = False  # the capacity is then what `set_per_process_memory_fraction` allows

    @property
    def held(self) -> int:
        return max(self.allocated or 0, sum(holder.bytes for holder in self.holders))

    @property
    def is_outsized(self) -> bool:
        """Whether this one request is the trouble, more than all that came before it."""
        return self.requested > max(self.capacity / 4, self.held)

    @property
    def place(self) -> str:
        if self.is_capped:
            return f"this kernel's share of {self.device}"
        return "RAM" if self.device == "cpu" else self.device

    @property
    def untried(self) -> str:
        """For a `Fix`."""
        return "" if self.is_replayable else "replaying the cell could exhaust memory"

    @property
    def facts(self) -> dict[str, str]:
        """What every such card shows."""
        place, whole = "RAM" if self.device == "cpu" else self.device, format_bytes(self.capacity)
        if not self.requested:
            return {place: whole}
        limit = "that `set_per_process_memory_fraction` allows" if self.is_capped else "in all"
        return {f"asked of {place}": f"{format_bytes(self.requested)}, of {whole} {limit}"}

    def value(self, crash: Crash, expr: Expr | None) -> Any:
        """`Crash.observe` may run the failing call again, so it is used only where that is safe."""
        return crash.observe(expr) if self.is_replayable else expr.value if expr else UNKNOWN


@once_per_crash
def shortage_of(crash: Crash) -> Shortage | None:
    message = crash.message
    if not message and not isinstance(crash.error, MemoryError):
        return None
    holders = census(crash.notebook.namespace, (frame for frame, _ in traceback.walk_tb(crash.error.__traceback__)))
    requested = _size(rf"(?i)(?:tried|unable) to (?:allocate|mmap) ({SIZE})", message) or 0
    kind = next((kind for kind, words in _DEVICES.items() if re.search(words, message)), "cpu")
    if kind != "cpu":
        return _on_gpu(kind, message, requested, holders)
    if re.search(r"(?i)device.memory|_STATUS_", message):  # of a device that is not known here
        return None
    array = re.search(r"shape \(([\d, ]*)\) and data type (\S+)", message)
    shape = tuple(map(int, re.findall(r"\d+", array[1]))) if array else None
    # What exceeds all memory is refused at once, again and again. With fewer rows it might be granted, and filled.
    is_replayable = requested > ram.most_at_once() and all(holder.bytes < _SMALL_DATA for holder in holders)
    on_host = tuple(holder for holder in holders if holder.device == "cpu")
    capacity = min(ram.ram().total, ram.most_at_once())
    return Shortage(
        "cpu", capacity, on_host, requested, shape, array[2] if array else None, is_replayable=is_replayable
    )


def is_full(gpu: devices.Gpu) -> bool:
    return gpu.free <= min(LARGEST_CONTEXT, gpu.total / 4)


def _on_gpu(kind: str, message: str, requested: int, holders: list[Holder]) -> Shortage | None:
    capacity = _size(rf"({SIZE}) total capacity|total capaci?ty of ({SIZE})|max allowed:? ({SIZE})", message)
    if capacity is None:
        return _without_figures(kind, requested, holders)
    index = re.search(r"[GN]PU (\d+)", message)
    name = f"{kind}:{index[1] if index else 0}"
    allocated = _size(rf"({SIZE}) (?:already|is) allocated|MPS allocated:? ({SIZE})", message)
    cached = _size(rf"({SIZE}) (?:is reserved by PyTorch but|cached)", message)
    if (reserved := _size(rf"({SIZE}) reserved in total", message)) and allocated is not None:
        cached = reserved - allocated
    free = _size(rf"({SIZE}) (?:is )?free", message)
    on_gpu = tuple(holder for holder in holders if holder.device == name)
    cap = _size(rf"({SIZE}) allowed;", message)
    if cap and free is not None and (allocated or 0) + (cached or 0) + free < cap:
        cap = None  # the device was full first
    return Shortage(name, cap or capacity, on_gpu, requested, None, None, free, allocated, cached, is_capped=bool(cap))


def _without_figures(kind: str, requested: int, holders: list[Holder]) -> Shortage | None:
    """A driver or a library speaks. NVIDIA's say the same for other faults, so NVML has to confirm it."""
    gpu = devices.current_xpu() if kind == "xpu" else devices.fullest_in_use()
    if gpu is None or not gpu.name.startswith(kind):
        return None
    if kind == "cuda" and (not is_full(gpu) or devices.lasting_error()):
        return None
    return Shortage(
        gpu.name,
        gpu.total,
        tuple(holder for holder in holders if holder.device == gpu.name),
        requested,
        free=gpu.free if kind == "cuda" else None,
        allocated=gpu.allocator.allocated,
        cached=gpu.allocator.reserved - gpu.allocator.allocated,
    )


def _size(pattern: str, message: str) -> int | None:
    found = re.search(pattern, message)
    # An older torch writes "GB" for MPS, and means GiB.
    return parse_bytes(re.sub(r"(?<=[KMGT])B", "iB", next(filter(None, found.groups())))) if found else None
