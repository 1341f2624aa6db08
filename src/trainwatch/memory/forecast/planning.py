"""From rehearsals to a forecast: the device and its room, the largest batch, and what a change would save."""

from __future__ import annotations

import contextlib
import math
import sys
from dataclasses import replace

from trainwatch.libraries.pytorch import COMPILER
from trainwatch.machine.devices import Gpu, gpus
from trainwatch.machine.ram import ram
from trainwatch.memory.collector import collector_paused
from trainwatch.memory.forecast.kernels import CPU, CUDA
from trainwatch.memory.forecast.kernels.cuda import CONTEXT, blas_workspace
from trainwatch.memory.forecast.rehearsal import OtherDevice, Rehearsal
from trainwatch.memory.forecast.result import Forecast, ForecastError, Saving
from trainwatch.memory.forecast.subjects import Cell, Subject
from trainwatch.memory.forecast.trace import Trace

HEADROOM = 0.1  # for the forecast's own error, and for the allocator's fragments
_MOST_TRIES = 10
_LARGEST_BATCH = 2**24
_CALIBRATION = "The forecast for CUDA is calibrated on an H100. On another GPU, cuDNN may take other workspaces."


# No real object's finalizer may run inside a rehearsal, and the rehearsals' cycles hold the user's tensors.
@collector_paused(then_collect_young=True)
def plan(subject: Subject, batch: tuple[object, ...], device: str | None, capacity: int | None) -> Forecast:
    unloaded = [name for name in COMPILER if name not in sys.modules]
    rehearsal, trace = _first_rehearsal(subject, batch, device)
    if any(name in sys.modules for name in unloaded):  # its import left a cycle of frames, which held a step's tensors
        rehearsal, trace = _first_rehearsal(subject, batch, device)
    kind = (rehearsal.kernels or CPU).device
    notes = [*trace.notes, *([_CALIBRATION] if kind == "cuda" else [])]
    if trace.backwards and not trace.updates:
        notes.append("No optimizer took a step, so the forecast has no optimizer state that a step would make.")
    if trace.batch_setting and trace.rows < trace.batch_setting:
        notes.append(f"The batch size is {trace.batch_setting:,}, but the data set has only {trace.rows:,} samples.")
    context = CONTEXT if kind == "cuda" else 0
    if capacity is None and kind == "cpu":
        capacity = _room_in_ram(trace)
    elif capacity is None and (gpu := _gpu(device)):
        capacity, context = _room_on(gpu, trace)
    usable = None if capacity is None else max(int(capacity * (1 - HEADROOM)) - context, 0)

    traces, savings, largest = [trace], [], None
    if trace.batch and batch and not trace.uses_batch:
        raise ForecastError("The step does not use the tensors in `batch`.")
    if trace.backwards and not trace.was_mixed:
        with contextlib.suppress(ForecastError):
            savings.append(Saving("mixed precision", rehearsal.run(mixed=True).peak))
    try:
        if trace.batch and trace.batch >= 4:
            pieces = 4 if trace.batch >= 8 else 2
            size = math.ceil(trace.batch / pieces)
            traces.append(rehearsal.run(size))
            if trace.backwards and trace.backwards <= 2 * max(trace.updates, 1):
                savings.append(Saving(f"accumulating {pieces} batches of {size}", traces[-1].accumulating))
        if trace.batch and usable is not None:
            largest = _largest_batch(rehearsal, traces, usable)
            seen = (note for each in traces if each.batch == largest for note in each.notes)
            notes += [f"At the largest batch: {note}" for note in seen if note not in notes]
    except ForecastError as error:
        notes.append(f"Other batch sizes were not forecast. {error}")
    return Forecast(
        peak=trace.peak,
        device=kind,
        parts=trace.parts,
        moment=trace.moment,
        layers=trace.layers,
        batch=trace.batch,
        capacity=capacity,
        usable=usable,
        largest_batch=largest,
        savings=tuple(savings),
        loaders=trace.loaders,
        beside=trace.beside,
        growth=trace.growth,
        notes=tuple(notes),
    )


def _gpu(device: str | None) -> Gpu | None:
    name = device if device and ":" in device else "cuda:0"
    return next((gpu for gpu in gpus().found if gpu.name == name), None)


def _on_cuda(subject: Subject, batch: tuple[object, ...], device: str | None) -> Rehearsal:
    gpu = _gpu(device)
    return Rehearsal(subject, CUDA, batch, blas_workspace(gpu.generation if gpu else None))


def _first_rehearsal(subject: Subject, batch: tuple[object, ...], device: str | None) -> tuple[Rehearsal, Trace]:
    """It starts again if the step shows a device or a batch that the user did not name."""
    if device in (None, "cpu"):
        rehearsal = Rehearsal(subject, CPU if device else None, batch)
    else:
        rehearsal = _on_cuda(subject, batch, device)
    try:
        trace = rehearsal.run()
    except OtherDevice as other:
        if str(other) != "cuda":
            raise ForecastError(f'There is no forecast for {other}. Ask for the device "cpu" or "cuda".') from None
        rehearsal = _on_cuda(subject, batch, device)
        trace = rehearsal.run()
    if len(trace.timeline) <= 3:
        raise ForecastError("There is nothing to forecast, because the step computes no tensor.")
    if isinstance(subject, Cell) and trace.batch is None and trace.likely_batch:
        rehearsal = replace(rehearsal, batch=trace.likely_batch, updates={})
        trace = rehearsal.run()
    return replace(rehearsal, batch_setting=trace.batch_setting), trace


def _room_in_ram(trace: Trace) -> int:
    """What is free now, and what the step's own tensors hold already."""
    memory = ram()
    return min(memory.available + trace.existing * ("meta" not in trace.devices), memory.total)


def _room_on(gpu: Gpu, trace: Trace) -> tuple[int, int]:
    """The same for a GPU, and how much of that the context takes. A cap on the allocator does not count the context."""
    unrelated = max(gpu.allocator.allocated - trace.existing, 0)
    room = min(gpu.free + gpu.allocator.reserved - unrelated + CONTEXT * bool(gpu.allocator.reserved), gpu.total)
    if gpu.cap is not None and gpu.cap - unrelated < room - CONTEXT:
        return max(gpu.cap - unrelated, 0), 0
    return room, CONTEXT


def _largest_batch(rehearsal: Rehearsal, traces: list[Trace], usable: int) -> int:
    """Each guess is rehearsed, so the answer is a size that was seen to fit."""
    for _ in range(_MOST_TRIES):
        over = min((trace.rows for trace in traces if max(trace.needs) > usable), default=_LARGEST_BATCH + 1)
        fits = max((trace.rows for trace in traces if trace.rows < over), default=0)
        guess = min(_guess(traces, usable), over - 1)
        if over == fits + 1 or (guess == fits and fits):
            return fits
        size = guess if guess > fits else max((fits + over) // 2 if over <= _LARGEST_BATCH else 2 * fits, 1)
        try:
            traces.append(rehearsal.run(1 if guess < 1 and not fits else size))
        except ForecastError:
            if fits or size > 1:
                raise
            return 0  # batch normalisation, for one, refuses a single row
    return max((trace.rows for trace in traces if max(trace.needs) <= usable), default=0)


def _guess(traces: list[Trace], usable: int) -> int:
    """The memory of each operation is linear in the batch size, so two rehearsals tell where the first overflows."""
    if len(traces) < 2:
        return traces[0].rows + 1
    a, b = sorted(traces[-2:], key=lambda trace: trace.rows)
    start, span = a.rows, b.rows - a.rows
    # Operations can differ with the size, most often for a single row. Then only the peaks compare, and not far out.
    comparable, further = len(a.needs) == len(b.needs), 8 * (start + span)
    pairs = zip(a.needs, b.needs) if comparable else [(max(a.needs), max(b.needs))]
    limits = [
        start + (usable - low) * span // (high - low) if high > low else 0
        for low, high in pairs
        if high > low or high > usable
    ]
    return min(limits, default=further) if comparable else min([*limits, further])
