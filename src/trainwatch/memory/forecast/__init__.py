"""Forecasts the memory of a training step by rehearsing it on fake tensors.

The sandbox gives the step copies, in which `copies` puts `fakes` for tensors, and `trust` says what else may run.
`calls` and `dispatch` stand in for torch's kernels, `kernels` says what the real ones would allocate, and the `ledger`
books it. `training` follows layers and phases, `loaders` serve batches, and `gpu` answers for a GPU that is not there.
`planning` and `sizes` compare several rehearsals, and `ways` finds what would need less. Only this file, `ledger`,
`loader_cost`, `result` and `offers` can be imported without torch.
"""

from __future__ import annotations

import importlib
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from trainwatch.memory.collector import collector_paused
from trainwatch.memory.forecast.result import Forecast, ForecastError
from trainwatch.memory.units import parse_bytes
from trainwatch.model.diagnosis import Patch
from trainwatch.notebook.history import Notebook, Run
from trainwatch.notebook.source import Source
from trainwatch.repair.fix import Fix
from trainwatch.sandbox import Budget
from trainwatch.sandbox.permits import Permits
from trainwatch.values import TENSOR, is_a, type_name

__all__ = ["Forecast", "ForecastError", "forecast_cell", "forecast_step"]


_SECONDS = 60.0


def forecast_step(
    step: Callable[..., Any], args: tuple[Any, ...], notebook: Notebook | None, batch: Any, device: Any, capacity: Any
) -> Forecast:
    if not callable(step):
        raise TypeError(f"forecast() takes the function of one training step, not {type_name(step)}")
    settings = _settings(batch, device, capacity)
    from trainwatch.memory.forecast.subjects import Step

    subject = Step(notebook or Notebook(vars(sys.modules["__main__"])), step, args)
    return _requested(subject, *settings, None, lambda forecast: None)


def forecast_cell(
    body: Source,
    notebook: Notebook,
    options: tuple[Any, Any, Any],
    patch_of: Callable[[Fix], Patch | None],
    on_overflow: Callable[[Forecast], None],
) -> Forecast:
    """`options` are batch, device and capacity. `on_overflow` is called before the ways out are tried."""
    settings = _settings(*options)
    from trainwatch.memory.forecast.subjects import Cell
    from trainwatch.memory.forecast.trainers import import_trainers

    import_trainers(body)
    # To a plan it is the last cell, and one that has not begun.
    with_body = replace(notebook, runs=[*notebook.runs, Run(body, failed_line=1)])
    return _requested(Cell(with_body, body), *settings, patch_of, on_overflow)


# No real object's finalizer may run inside a rehearsal, and the rehearsals' cycles hold the user's tensors.
@collector_paused(then_collect_young=True)
def _requested(
    subject: Any,
    batch: tuple[Any, ...],
    device: str | None,
    capacity: int | None,
    patch_of: Callable[[Fix], Patch | None] | None,
    on_overflow: Callable[[Forecast], None],
) -> Forecast:
    from trainwatch.memory.forecast.planning import Planning
    from trainwatch.memory.forecast.room import room_for
    from trainwatch.memory.forecast.ways.table import Table

    planning = Planning(subject, batch, device, Budget(_SECONDS, permits=Permits.of_the_project(is_requested=True)))
    forecast = planning.forecast(room_for(planning.trace, planning.rehearsal.device, device, capacity))
    if forecast.fits is False:
        on_overflow(forecast)
    return replace(forecast, ways=Table(planning, forecast, patch_of).ways())


def _settings(batch: Any, device: Any, capacity: Any) -> tuple[tuple[Any, ...], str | None, int | None]:
    if device is not None and not re.fullmatch(r"cpu|cuda(:\d+)?", str(device)):
        raise ValueError(f'`device` must be "cpu" or "cuda", not {device!r}')
    settings = tuple(_tensors(batch)), device and str(device), None if capacity is None else _bytes(capacity)
    check_torch()
    return settings


def check_torch() -> None:
    if "torch" not in sys.modules:
        raise ForecastError("A forecast needs torch, which has not been imported.")
    try:
        importlib.import_module("trainwatch.libraries.dispatch")
    except ImportError as error:
        raise ForecastError(f"A forecast needs a private part of torch that this version lacks: {error}") from None


def _tensors(batch: Any) -> Iterator[Any]:
    if is_a(batch, TENSOR):
        if not batch.dim() or not len(batch):
            raise ValueError(f"a tensor in `batch` has shape {tuple(batch.shape)}, so it has no rows to grow")
        yield batch
    elif isinstance(batch, (list, tuple, Mapping)):
        for member in batch.values() if isinstance(batch, Mapping) else batch:
            yield from _tensors(member)
    elif batch is not None:
        raise TypeError(f"`batch` takes the step's tensors that grow along axis 0, not {type_name(batch)}")


def _bytes(capacity: Any) -> int:
    try:
        size = parse_bytes(capacity)
    except (TypeError, ValueError, OverflowError):
        size = 0
    if size < 1:
        raise ValueError(f'`capacity` must be a number of bytes or a size such as "16GiB", not {capacity!r}')
    return size
