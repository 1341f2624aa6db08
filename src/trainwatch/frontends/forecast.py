"""`%%gpumem` and `trainwatch.forecast`."""

from __future__ import annotations

import argparse
import ast
import importlib
import shlex
import textwrap
from collections.abc import Callable
from typing import Any, NoReturn

from trainwatch.kernel.cards import Cards
from trainwatch.memory.forecast import Forecast, ForecastError, forecast_cell, forecast_step
from trainwatch.memory.forecast.typed_cell import TypedCell
from trainwatch.model.refusal import Refused
from trainwatch.notebook.history import Notebook
from trainwatch.notebook.source import Source
from trainwatch.render.forecast import forecast_html, forecast_text


class ShownForecast(Forecast):
    def __repr__(self) -> str:
        return forecast_text(self)

    def _repr_html_(self) -> str:
        return forecast_html(self)


def forecast_function(
    step: Callable[..., Any], args: tuple[Any, ...], notebook: Notebook | None, batch: Any, device: Any, capacity: Any
) -> Forecast:
    return ShownForecast(**vars(forecast_step(step, args, notebook, batch, device, capacity)))


def forecast_magic(shell: Any, notebook: Notebook, cards: Cards, line: str, cell: str) -> None:
    from IPython.core.error import UsageError

    def show(forecast: Forecast) -> None:
        shell.display_pub.publish({"text/plain": forecast_text(forecast), "text/html": forecast_html(forecast)}, {})

    try:
        options = _Options().parse_args(shlex.split(line, comments=True))
        batch = [_variable(notebook, name) for name in " ".join(options.batch).replace(",", " ").split()]
        typed = TypedCell(notebook, cell)
        _check_syntax(typed.body)
        _import_torch()
        settings = batch, options.device, " ".join(options.capacity) or None
        found = forecast_cell(typed.body, notebook, settings, typed.patch_of, show)
    except (ForecastError, TypeError, ValueError) as error:
        raise UsageError(str(error)) from Refused(str(error))  # it says all there is to say, and gets no card
    if found.fits is not False:
        show(found)
    elif found.ways:
        cards.show(typed.card(found))


class _Options(argparse.ArgumentParser):
    def __init__(self) -> None:
        super().__init__(add_help=False)
        self.add_argument("--batch", nargs="+", default=[])
        self.add_argument("--device")
        self.add_argument("--capacity", nargs="+", default=[])

    def error(self, message: str) -> NoReturn:
        raise ValueError(f"`%%gpumem` takes --device cuda, --capacity 16GiB and --batch x,y; {message}.")


def _variable(notebook: Notebook, name: str) -> Any:
    if name not in notebook.namespace:
        raise ValueError(f"--batch takes the names of the batch's tensors, and there is no variable {name!r}.")
    return notebook.namespace[name]


def _import_torch() -> None:
    """The cell may be the first to import it, itself or through a file."""
    try:
        importlib.import_module("torch")
    except ImportError as error:
        raise ForecastError(f"The cell cannot be forecast: {error}.") from None


def _check_syntax(body: Source) -> None:
    if not body.tree.body:
        try:
            ast.parse(textwrap.dedent(body.text))
        except SyntaxError as error:
            raise ForecastError(f"The cell cannot be forecast, because of line {error.lineno}: {error.msg}.") from None
