"""Rehearses the options, and makes a patch of each that runs."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from trainwatch.capture.crash import Crash
from trainwatch.memory.forecast.planning import Planning
from trainwatch.memory.forecast.rehearsal import Performance
from trainwatch.memory.forecast.result import Forecast, ForecastError, Way
from trainwatch.memory.forecast.shapes import describe
from trainwatch.memory.forecast.subjects import Cell
from trainwatch.memory.forecast.training import Variant
from trainwatch.memory.forecast.ways import batches, layers, mixed
from trainwatch.memory.forecast.ways.option import Option
from trainwatch.memory.forecast.ways.scene import Scene
from trainwatch.model import costs
from trainwatch.model.diagnosis import Patch
from trainwatch.plan.edits import Change
from trainwatch.plan.halt import Halt, whole_halt
from trainwatch.repair.candidate import Candidate
from trainwatch.repair.fix import Fix
from trainwatch.repair.planning import planner_for
from trainwatch.repair.rehearsal import has_no_copy

_WORTH_A_PATCH = 0.95  # of the peak
_QUICK = 500  # operations in a step. For a longer one that fits, mixed precision is not worth a rehearsal.
_AMPERE = 8  # the first GPUs that compute in bfloat16


class Table:
    def __init__(self, planning: Planning, forecast: Forecast, patch_of: Callable[[Fix], Patch | None] | None) -> None:
        """`patch_of` says what a click would do. Without it, there are no patches."""
        self._planning, self._rehearsal, self._trace = planning, planning.rehearsal, planning.trace
        self._forecast, self._patch_of = forecast, patch_of

    def ways(self) -> tuple[Way, ...]:
        """Those that fit come first."""
        if not self._trace.backwards:
            return ()
        groups = self._savings() if self._forecast.fits is not False else self._ways_out()
        found = [way for options in groups if (way := self._best(options))]
        return tuple(sorted(found, key=lambda way: way.fits is False))

    def _savings(self) -> list[list[Option]]:
        """For a step that fits, the two that need no knowledge of the model."""
        is_small = len(self._trace.timeline) <= _QUICK * self._trace.backwards
        groups = [[Option(mixed.TITLE, "", variant=mixed.VARIANT)]] if self._can_mix and is_small else []
        batch = self._trace.rows
        with contextlib.suppress(ForecastError):
            if batch >= 4 and self._trace.backwards <= 2 * max(self._trace.updates, 1):
                rows = math.ceil(batch / (4 if batch >= 8 else 2))
                groups.append([Option(batches.title_of(batch, rows), "", peak=self._planning.sizes.accumulating(rows))])
        return groups

    def _ways_out(self) -> list[list[Option]]:
        batch, sizes, largest = self._trace.rows, self._planning.sizes, self._forecast.largest_batch or 0
        try:
            rows = batches.split_of(batch, lambda rows: rows <= largest and self._fits(sizes.accumulating(rows)))
            peak = sizes.accumulating(rows) if rows else 0
            with Performance(self._rehearsal, None, Variant(is_survey=True)) as performance:
                scene = self._scene(performance)
                return [
                    batches.smaller_batches(scene, batch, rows, peak) if rows else [],
                    mixed.mixed_precision(scene) if self._can_mix else [],
                    layers.checkpointing(scene),
                    layers.frozen_backbone(scene),
                ]
        except ForecastError:
            return []

    def _scene(self, performance: Performance) -> Scene:
        training, gpu, device = performance.training, self._planning.gpu, self._rehearsal.device
        if performance.ending is None or training.survey is None:
            raise ForecastError("The step has not reached its backward pass again.")
        crash = Crash(performance.ending, performance.box.as_notebook())
        runs = crash.notebook.runs
        if runs and crash.sites and crash.sites[0].source is runs[-1].source:  # the cell has now got this far
            runs[-1] = replace(runs[-1], failed_line=crash.sites[0].node.lineno, failed_column=0)
        has_bfloat16 = device == "cpu" or ((gpu and gpu.generation) or _AMPERE) >= _AMPERE
        models, loader, sizes = list(training.models.values()), performance.loaders.latest, self._planning.sizes
        return Scene(crash, training.survey, models, loader, device, has_bfloat16, self._trace, sizes.pairs_rows)

    @property
    def _can_mix(self) -> bool:
        """On CUDA, autocast refuses a binary cross-entropy of probabilities."""
        names = {describe(key[0]).name for key in self._rehearsal.plans}
        return not self._trace.was_mixed and (self._rehearsal.device == "cpu" or "binary_cross_entropy" not in names)

    def _best(self, options: Sequence[Option]) -> Way | None:
        """The first whose patch runs and saves something, or else the first whose peak is known."""
        for option in options if self._patch_of else ():
            peak = self._patched_peak(option.rehearsed_as or option.changes) if option.changes else None
            if self._patch_of and peak is not None and (self._fits(peak) or peak < _WORTH_A_PATCH * self._trace.peak):
                patch = self._patch_of(Fix(option.title, option.changes, cost=costs.training(option.cost)))
                return Way(option.title, peak, self._fits(peak), patch)
        for option in options:
            with contextlib.suppress(ForecastError):
                peak = self._rehearsal.run(variant=option.variant).peak if option.variant else option.peak
                if peak is not None:
                    return Way(option.title, peak, None if self._forecast.usable is None else self._fits(peak))
        return None

    def _fits(self, peak: int) -> bool:
        return peak + self._trace.beside <= (self._forecast.usable or 0)

    def _patched_peak(self, changes: Sequence[Change]) -> int | None:
        cell = self._rehearsal.subject
        request = Candidate().then(Fix("", changes)).request
        if not isinstance(cell, Cell) or not all(new.tree.body for _, new in request.rewrites):
            return None
        run = cell.notebook.runs[-1]
        halt = whole_halt(cell.notebook, run, cell.source.tree.body[cell.start].lineno) if run.error_id else Halt(run)
        planner = planner_for(cell.notebook, halt)
        *_, plan, _ = planner.rehearsals(planner.plan(request), has_no_copy)  # from the start of the statement
        try:
            trace = replace(self._rehearsal, subject=replace(cell, plan=plan), batch=()).run()
        except ForecastError:
            return None
        is_whole = trace.updates >= min(self._trace.updates, 2) and trace.has_failed <= self._trace.has_failed
        return trace.peak if trace.backwards and is_whole else None
