"""What `%gpumem` shows, as data: the devices, the holders, the recent cells and what stands out."""

from __future__ import annotations

import collections
import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from trainwatch.faults import contained
from trainwatch.machine import devices, heap, ram
from trainwatch.memory.census import Holder, census
from trainwatch.memory.collector import collector_paused
from trainwatch.memory.history import History, Use
from trainwatch.memory.kept import remarks as kept
from trainwatch.memory.kept.fix import card_for
from trainwatch.memory.kept.leaks import Leak, keeps_graphs, leaks_of
from trainwatch.memory.release import Released
from trainwatch.memory.units import MIB
from trainwatch.model.diagnosis import Diagnosis, Span
from trainwatch.model.phrases import format_bytes, listing
from trainwatch.notebook.history import Notebook

FORMAT_VERSION = 1
HOLDERS = 100
NAMED, UNNAMED, CACHED, CONTEXT = "named below", "not attributed", "cached by torch", "CUDA context"
WORKERS, OTHERS, UNKNOWN = "workers", "other processes", "CUDA context and other processes"
DRIVER = "driver"
_NOTABLE = 16 * MIB
_MOST_REMARKS = 10  # on graphs
_LEAST_CONTEXT = 32 * MIB  # the driver keeps a few MiB in no process's name, and any process takes more than this


@dataclass(frozen=True)
class Device:
    name: str
    label: str
    used: int
    total: int
    parts: dict[str, int]  # they add up to `used`


@dataclass(frozen=True)
class Remark:
    kind: str
    text: str  # between backticks it is code
    holder: str | None = None
    line: Span | None = None  # that fills the holder


@dataclass(frozen=True)
class Report:
    devices: tuple[Device, ...]
    holders: tuple[Holder, ...]
    findings: tuple[Remark, ...]
    history: tuple[Use, ...] = ()
    no_gpu: str | None = None  # why there is none
    released: dict[str, int] | None = None  # by `%gpumem free`, for each device
    resident: int = 0  # the kernel's own RAM
    unaccounted: int = 0  # the part of that which no holder explains
    card: Diagnosis | None = None  # with the fix for kept graphs; it is an output of its own

    def to_dict(self) -> dict[str, Any]:
        """The JSON form that `docs/formats.md` describes."""
        data = json.loads(json.dumps(asdict(replace(self, card=None))))
        del data["card"]
        return {"version": FORMAT_VERSION, **data}


def report(
    namespace: Mapping[str, Any],
    history: History | None = None,
    released: Released | None = None,
    notebook: Notebook | None = None,
) -> Report:
    # These come first, as the census adds to them.
    host, own, workers, gpus = ram.ram(), ram.resident(), ram.workers(), devices.gpus()
    idle = heap.idle() if history and history.idle_gains else 0
    holders = census(namespace)
    leaks: list[Leak] = []
    card = None
    with contained, collector_paused():
        if notebook:
            leaks = leaks_of(notebook, (holder.name for holder in holders if keeps_graphs(holder)))
        holders = kept.with_gaps(holders, leaks, history, idle) if history else holders
        card = card_for(leaks, holders)
    found = [_gpu(gpu, _named(holders, gpu.name)) for gpu in gpus.found]
    found.append(_host(host, own, workers, _named(holders, "cpu")))
    remarks = [
        *(_released(released) if released else ()),
        *_growing(holders, history.growing() if history else {}),
        *_kept_graphs(holders, leaks, notebook),
        *_avoidable(holders),
        *(remark for gpu in gpus.found for remark in _about_gpu(gpu)),
    ]
    if _named(holders, "cpu") > own:
        text = "The holders add up to more than the kernel's RAM: an array takes none until it is written to."
        remarks.append(Remark("untouched", text))
    return Report(
        devices=tuple(found),
        holders=tuple(holders[:HOLDERS]),
        findings=tuple(remarks),
        history=tuple(history.uses) if history else (),
        no_gpu=gpus.why_none or None,
        released=released.returned if released else None,
        resident=own,
        unaccounted=found[-1].parts.get(UNNAMED, 0),
        card=card,
    )


def _named(holders: list[Holder], device: str) -> int:
    return sum(holder.bytes for holder in holders if holder.device == device)


def _host(host: ram.Ram, own: int, workers: tuple[int, int], named: int) -> Device:
    used = max(host.used, own + workers[1])
    named = min(named, own)
    parts = {NAMED: named, UNNAMED: own - named, WORKERS: workers[1], OTHERS: used - own - workers[1]}
    label = "RAM, within the container's limit" if host.container else "RAM"
    return Device("cpu", label, used, host.total, {name: size for name, size in parts.items() if size})


def _gpu(gpu: devices.Gpu, named: int) -> Device:
    allocated, reserved, ours = gpu.allocator.allocated, gpu.allocator.reserved, gpu.ours
    used, named = max(gpu.used, reserved, ours or 0), min(named, allocated)
    parts = {NAMED: named, UNNAMED: allocated - named, CACHED: reserved - allocated}
    if ours is None:
        parts[UNKNOWN] = used - reserved
    else:
        parts |= {CONTEXT: ours - reserved, OTHERS if used - ours >= _LEAST_CONTEXT else DRIVER: used - ours}
    return Device(gpu.name, gpu.model, used, gpu.total, {name: size for name, size in parts.items() if size})


def came_back(returned: Mapping[str, int]) -> str:
    sizes = [f"{format_bytes(size)} of {_spoken(name)}" for name, size in returned.items() if size >= MIB]
    return f"{' and '.join(sizes)} came back." if sizes else ""


def _released(released: Released) -> Iterator[Remark]:
    text = came_back(released.returned) or "Nothing came back: variables need what is held."
    outputs = list(dict.fromkeys(holder.name for holder in released.holders if holder.place == "output"))
    if outputs:
        text += f" Dropped {listing(f'`{name}`' for name in outputs)}."
    if any(holder.place == "traceback" for holder in released.holders):
        text += " Cleared the last traceback's locals, so `%debug` no longer has them."
    yield Remark("released", text)


def _growing(holders: list[Holder], lengths: Mapping[str, list[int]]) -> Iterator[Remark]:
    for holder in holders:
        if holder.name in lengths and holder.bytes >= 4 * MIB:
            steps = ", then ".join(f"{length:,}" for length in lengths[holder.name][-3:])
            text = f"`{holder.mostly or holder.name}` keeps growing from cell to cell: {steps} items"
            yield Remark("growing", f"{text}, now {format_bytes(holder.bytes)}.", holder.name)


def _kept_graphs(holders: list[Holder], leaks: list[Leak], notebook: Notebook | None) -> Iterator[Remark]:
    """One for each name. With a GPU its activations are there, and its nodes in RAM."""
    keepers = [holder for holder in holders if keeps_graphs(holder)]
    for name in list(dict.fromkeys(holder.name for holder in keepers))[:_MOST_REMARKS]:
        own = [holder for holder in holders if holder.name == name]
        parts = sum((collections.Counter(holder.parts) for holder in own), collections.Counter[str]())
        line = kept.line_of(own[0], leaks, notebook)
        yield Remark("graphs", kept.text_for(replace(own[0], parts=dict(parts)), leaks, line), name, line)


def _avoidable(holders: list[Holder]) -> Iterator[Remark]:
    for holder in holders:
        name, size = holder.mostly or holder.name, format_bytes(holder.bytes)
        if holder.place not in ("variable", "module"):
            continue
        if holder.parts.get("cache", 0) >= _NOTABLE:
            text = f"The `lru_cache` of `{name}` holds {size}, and each DataLoader worker fills one of its own."
            yield Remark("cache", f"{text} `cache_clear()` empties it.", holder.name)
    for place, subject in (("output", "`Out` keeps"), ("traceback", "The last traceback pins")):
        spare = [holder for holder in holders if holder.place == place]
        if (total := sum(holder.bytes for holder in spare)) >= MIB:
            text = f"{subject} {format_bytes(total)} that no variable needs. `%gpumem free` releases it."
            yield Remark(place, text, spare[0].name)


def _about_gpu(gpu: devices.Gpu) -> Iterator[Remark]:
    cached = gpu.allocator.reserved - gpu.allocator.allocated
    if cached > gpu.total / 4:
        text = f"torch caches {format_bytes(cached)} on {gpu.name} for its next tensors."
        yield Remark("cached", f"{text} `%gpumem free` hands it to other processes.")
    if gpu.ours is not None and gpu.used - gpu.ours > gpu.total / 4:
        yield Remark("others", f"Other processes hold {format_bytes(gpu.used - gpu.ours)} of {gpu.name}{whose(gpu)}.")


def whose(gpu: devices.Gpu) -> str:
    """The largest other process on the GPU, as a clause; empty where NVML's ids are not this system's."""
    others = [process for process in gpu.processes if process.pid != os.getpid() and process.bytes]
    if not others or (len(others) == len(gpu.processes) and gpu.allocator.reserved):
        return ""
    largest = max(others, key=lambda process: process.bytes or 0)
    return f", of which process {largest.pid} has {format_bytes(largest.bytes or 0)}"


def _spoken(device: str) -> str:
    return "RAM" if device == "cpu" else device
