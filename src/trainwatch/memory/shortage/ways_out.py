"""Forecasts the step that has run out of memory, and puts the ways out on its card."""

from __future__ import annotations

import ast
from dataclasses import replace

from trainwatch.capture.crash import Crash
from trainwatch.machine.addresses import free_ram, has_spare_addresses
from trainwatch.memory.collector import collector_paused
from trainwatch.memory.forecast import ForecastError, check_torch
from trainwatch.memory.forecast.offers import rehearsed_patch, with_ways
from trainwatch.memory.shortage.holders import lasting
from trainwatch.memory.shortage.request import Shortage
from trainwatch.model.diagnosis import Diagnosis, Patch
from trainwatch.plan.halt import read_halt
from trainwatch.repair.candidate import Candidate
from trainwatch.repair.fix import Fix
from trainwatch.repair.planning import planner_for
from trainwatch.sandbox import Budget
from trainwatch.sandbox.watchdog import watchdog

_TO_BEGIN = 12 * 2**20  # of a limited address space
_TRIALS = 10  # it may take as long as so many trials, since a wrong guess costs another run out of memory


@collector_paused(then_collect_young=True)
def with_ways_out(crash: Crash, shortage: Shortage, card: Diagnosis) -> Diagnosis:
    """The card stays as it is where the step cannot be forecast, or where the forecast does not explain the error."""
    notebook, kind = crash.notebook, shortage.device.partition(":")[0]
    if not (notebook.runs and crash.allowance.seconds and kind in ("cpu", "cuda")):
        return card
    try:
        check_torch()
        if not has_spare_addresses(_TO_BEGIN):
            return card
        with watchdog():
            return _with_ways_out(crash, shortage, card)
    except (ForecastError, MemoryError):
        return card


def _with_ways_out(crash: Crash, shortage: Shortage, card: Diagnosis) -> Diagnosis:
    from trainwatch.memory.forecast.planning import Planning
    from trainwatch.memory.forecast.room import Room
    from trainwatch.memory.forecast.subjects import Cell
    from trainwatch.memory.forecast.ways.table import Table

    notebook, run = crash.notebook, crash.notebook.runs[-1]
    start = _running_statement(run.source.tree.body, run.failed_line)
    if start is None:
        return card
    limits = crash.allowance.for_code(1)
    budget = Budget(_TRIALS * crash.allowance.seconds, limits.memory, limits.ceiling, permits=limits.permits)
    planning = Planning(Cell(notebook, run.source, start), (), shortage.device, budget)
    free = free_ram() if shortage.device == "cpu" else (shortage.free or 0) + (shortage.cached or 0)
    unrelated = max(lasting(shortage) - planning.trace.existing, 0)
    forecast = planning.forecast(Room(min(free + shortage.held, shortage.capacity) - unrelated))
    if forecast.fits:
        return card
    planner = planner_for(notebook, read_halt(notebook, run, crash.error, crash.stack))

    def patch_of(fix: Fix) -> Patch | None:
        candidate = Candidate().then(fix)
        return rehearsed_patch(candidate, planner.plan(candidate.request), notebook)

    ways = Table(planning, forecast, patch_of).ways()
    if not ways:
        return card
    advice = "" if any(way.fits and way.patch for way in ways) else card.advice
    return replace(with_ways(card, replace(forecast, ways=ways)), advice=advice)


def _running_statement(body: list[ast.stmt], line: int | None) -> int | None:
    return max((index for index, node in enumerate(body) if line and node.lineno <= line), default=None)
