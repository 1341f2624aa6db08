"""From rehearsals to a forecast: the device, the batch, and the largest one that fits."""

from __future__ import annotations

import sys
from dataclasses import replace

from trainwatch.libraries.pytorch import COMPILER
from trainwatch.memory.forecast.kernels import CPU, CUDA
from trainwatch.memory.forecast.kernels.cuda import blas_workspace
from trainwatch.memory.forecast.rehearsal import OtherDevice, Rehearsal
from trainwatch.memory.forecast.result import Forecast, ForecastError
from trainwatch.memory.forecast.room import Room, gpu_named
from trainwatch.memory.forecast.sizes import Sizes
from trainwatch.memory.forecast.subjects import Cell, Subject
from trainwatch.memory.forecast.trace import Trace
from trainwatch.sandbox import Budget

_CALIBRATION = "The forecast for CUDA is calibrated on an H100. On another GPU, cuDNN may take other workspaces."


class Planning:
    """It holds the user's tensors, and so lives only while the collector is paused."""

    def __init__(self, subject: Subject, batch: tuple[object, ...], device: str | None, budget: Budget) -> None:
        self.gpu = gpu_named(device) if device != "cpu" else None
        unloaded = [name for name in COMPILER if name not in sys.modules]
        start = Rehearsal(subject, CPU if device == "cpu" else None, budget, batch)
        start = start if device in (None, "cpu") else self._on_cuda(start)
        self.rehearsal, self.trace = self._first(start)
        if any(name in sys.modules for name in unloaded):  # its import left a cycle of frames, which held tensors
            self.rehearsal, self.trace = self._first(replace(start, updates={}))
        if self.trace.batch and batch and not self.trace.uses_batch:
            raise ForecastError("The step does not use the tensors in `batch`.")
        self.sizes = Sizes(self.rehearsal, self.trace)

    def forecast(self, room: Room | None) -> Forecast:
        trace, notes, largest = self.trace, self._notes(), None
        try:
            if trace.batch and room:
                largest = self.sizes.largest(room.usable)
                notes += [f"At the largest batch: {note}" for note in self._notes_at(largest) if note not in notes]
                if largest == self.sizes.most_rows:
                    notes.append("The largest batch is the whole data set.")
        except ForecastError as error:
            notes.append(f"Other batch sizes were not forecast. {error}")
        return Forecast(
            peak=trace.peak,
            device=self.rehearsal.device,
            parts=trace.parts,
            moment=trace.moment,
            layers=trace.layers,
            batch=trace.batch,
            capacity=room.capacity if room else None,
            usable=room.usable if room else None,
            largest_batch=largest,
            loaders=trace.loaders,
            beside=trace.beside,
            growth=trace.growth,
            notes=tuple(notes),
        )

    def _notes(self) -> list[str]:
        trace = self.trace
        notes = [*trace.notes, *([_CALIBRATION] if self.rehearsal.device == "cuda" else [])]
        if trace.backwards and not trace.updates:
            notes.append("No optimizer took a step, so the forecast has no optimizer state that a step would make.")
        if trace.batch_setting and trace.rows < trace.batch_setting:
            notes.append(
                f"The batch size is {trace.batch_setting:,}, but the data set has only {trace.rows:,} samples."
            )
        subject = self.rehearsal.subject
        if isinstance(subject, Cell) and (line := subject.thawing_line):
            notes.append(f"Line {line} changes which weights learn. The forecast has seen only the first steps.")
        return notes

    def _notes_at(self, size: int) -> tuple[str, ...]:
        nearest = min(self.sizes.traces, key=lambda trace: abs(trace.rows - size))
        return () if self.trace.has_failed else nearest.notes

    def _on_cuda(self, rehearsal: Rehearsal) -> Rehearsal:
        workspace = blas_workspace(self.gpu.generation if self.gpu else None)
        return replace(rehearsal, kernels=CUDA, blas_workspace=workspace, plans={}, updates={})

    def _first(self, rehearsal: Rehearsal) -> tuple[Rehearsal, Trace]:
        """It starts again if the step shows a device or a batch that the user did not name."""
        try:
            trace = rehearsal.run()
        except OtherDevice as other:
            if str(other) != "cuda":
                raise ForecastError(f'There is no forecast for {other}. Ask for the device "cpu" or "cuda".') from None
            rehearsal = self._on_cuda(rehearsal)
            trace = rehearsal.run()
        if len(trace.timeline) <= 3:
            raise ForecastError("There is nothing to forecast, because the step computes no tensor.")
        if trace.batch is not None or not isinstance(rehearsal.subject, Cell):
            return replace(rehearsal, batch_setting=trace.batch_setting), trace
        if trace.likely_batch:
            rehearsal = replace(rehearsal, batch=trace.likely_batch, updates={})
            trace = rehearsal.run()
            return replace(rehearsal, batch_setting=trace.batch), trace
        for finder, numbers in trace.numbers.items():
            if rows := next((size for size in trace.input_shape[:2] if size in numbers), None):
                trace = replace(trace, batch=rows, is_cut_by_the_code=True)
                return replace(rehearsal, batch_setting=rows, finder=finder), trace
        return rehearsal, trace
