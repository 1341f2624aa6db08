"""The memory that a step can have."""

from __future__ import annotations

from typing import NamedTuple

from trainwatch.machine.addresses import free_ram
from trainwatch.machine.devices import Gpu, gpus
from trainwatch.machine.ram import most_at_once, ram
from trainwatch.memory.forecast.kernels.cuda import CONTEXT
from trainwatch.memory.forecast.trace import Trace

HEADROOM = 0.1  # for the forecast's own error, and for the allocator's fragments


class Room(NamedTuple):
    capacity: int
    context: int = 0  # of the capacity, what CUDA takes beside the tensors

    @property
    def usable(self) -> int:
        return max(int(self.capacity * (1 - HEADROOM)) - self.context, 0)


def room_for(trace: Trace, kind: str, device: str | None, capacity: int | None) -> Room | None:
    """Without a capacity it is what is free now, and what the step's own tensors hold already."""
    if capacity is not None:
        return Room(capacity, CONTEXT if kind == "cuda" else 0)
    if kind == "cpu":
        return Room(min(free_ram() + trace.existing * ("meta" not in trace.devices), ram().total, most_at_once()))
    gpu = gpu_named(device)
    return _room_on(gpu, trace) if gpu else None


def gpu_named(device: str | None) -> Gpu | None:
    name = device if device and ":" in device else "cuda:0"
    return next((gpu for gpu in gpus().found if gpu.name == name), None)


def _room_on(gpu: Gpu, trace: Trace) -> Room:
    """A cap on the allocator does not count the context."""
    unrelated = max(gpu.allocator.allocated - trace.existing, 0)
    room = min(gpu.free + gpu.allocator.reserved - unrelated + CONTEXT * bool(gpu.allocator.reserved), gpu.total)
    if gpu.cap is not None and gpu.cap - unrelated < room - CONTEXT:
        return Room(max(gpu.cap - unrelated, 0))
    return Room(room, CONTEXT)
