"""Forecasts the memory of a training step by rehearsing it on fake tensors.

The sandbox gives the step copies, in which `copies` puts `fakes` for tensors, and `trust` says what else may run.
`calls` and `dispatch` stand in for torch's kernels, `kernels` says what the real ones would allocate, and the `ledger`
books it. `training` follows layers and phases, `loaders` serve batches, and `gpu` answers for a GPU that is not there.
`planning` compares several rehearsals. Only this file, `ledger` and `result` can be imported without torch.
"""

from __future__ import annotations

import importlib
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from trainwatch.memory.forecast.result import Forecast, ForecastError
from trainwatch.memory.units import parse_bytes
from trainwatch.notebook.history import Notebook
from trainwatch.notebook.source import Source
from trainwatch.values import TENSOR, is_a, type_name

__all__ = ["Forecast", "ForecastError", "forecast_cell", "forecast_step"]


def forecast_step(
    step: Callable[..., Any], args: tuple[Any, ...], notebook: Notebook | None, batch: Any, device: Any, capacity: Any
) -> Forecast:
    if not callable(step):
        raise TypeError(f"forecast() takes the function of one training step, not {type_name(step)}")
    settings = _settings(batch, device, capacity)
    from trainwatch.memory.forecast.planning import plan
    from trainwatch.memory.forecast.subjects import Step

    return plan(Step(notebook or Notebook(vars(sys.modules["__main__"])), step, args), *settings)


def forecast_cell(source: Source, notebook: Notebook, batch: Any, device: Any, capacity: Any) -> Forecast:
    settings = _settings(batch, device, capacity)
    from trainwatch.memory.forecast.planning import plan
    from trainwatch.memory.forecast.subjects import Cell

    return plan(Cell(notebook, source), *settings)


def _settings(batch: Any, device: Any, capacity: Any) -> tuple[tuple[Any, ...], str | None, int | None]:
    if device is not None and not re.fullmatch(r"cpu|cuda(:\d+)?", str(device)):
        raise ValueError(f'`device` must be "cpu" or "cuda", not {device!r}')
    settings = tuple(_tensors(batch)), device and str(device), None if capacity is None else _bytes(capacity)
    if "torch" not in sys.modules:
        raise ForecastError("A forecast needs torch, which has not been imported.")
    try:
        importlib.import_module("trainwatch.libraries.dispatch")
    except ImportError as error:
        raise ForecastError(f"A forecast needs a private part of torch that this version lacks: {error}") from None
    return settings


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
