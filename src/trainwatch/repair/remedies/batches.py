"""A smaller batch or fewer workers, set where the user has decided them."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from typing import Any

from trainwatch.capture.crash import Crash
from trainwatch.evidence.code.settings import place_to_change, setting_name
from trainwatch.model import costs
from trainwatch.notebook import syntax
from trainwatch.origin.expr import Expr, Piece
from trainwatch.repair.mismatch import Mismatch

UNTRIED = "the trial does not measure memory; `%%gpumem` forecasts the largest batch that fits"

_USUAL_BATCH = 32


@dataclass(frozen=True)
class LoaderSetting:
    """A loader's `batch_size` or `num_workers`, which is `times` the user's number."""

    number: Expr
    value: int
    times: int = 1

    @property
    def place(self) -> Expr:
        return place_to_change(self.number, everywhere=True)

    @property
    def origin(self) -> str:
        """A sentence on the option of a command line that it comes from; empty for any other setting."""
        made = self.number.setting
        if not isinstance(made, Piece) or not made.option:
            return ""
        product = f", and the loader takes {self.times} times that" if self.times > 1 else ""
        return f"{setting_name(self.number)} is {made.value}{' by default' if made.default else ''}{product}."

    def at_most(self, value: int, cost: str) -> Mismatch:
        need = Mismatch.range(self.number, high=max(value // self.times, 1))
        return need.everywhere().costing(costs.guess(cost)).not_tried(UNTRIED)


def loader_setting(crash: Crash, loader: Any, name: str) -> LoaderSetting | None:
    built = crash.construction(loader) if loader is not None else None
    given = built and built.argument(name, 1 if name == "batch_size" else None)
    if given is None:
        return None
    value, made = getattr(loader, name), given.setting
    if isinstance(getattr(made.node, "op", None), ast.Mult) and not syntax.is_literal(made.node):
        # As in `batch_size *= torch.cuda.device_count()`.
        for factor in made.operands:
            number = factor.setting.value if isinstance(factor.setting.node, ast.Constant) else None
            if type(number) is int and number > 1 and value % number == 0 and not syntax.is_literal(factor.node):
                return LoaderSetting(factor, value, value // number)
    return LoaderSetting(given, value)


def cautious(rows: int) -> int:
    """A batch that should fit, where nothing tells how much too large this one is. It is 0 for a single row."""
    return min(1 << (rows // 4).bit_length() >> 1, _USUAL_BATCH) or rows // 2


def smaller_batch(batch: LoaderSetting, rows: int) -> Mismatch:
    cost = f"Steps see fewer samples; accumulate the gradients of {batch.value // rows} to train as before."
    return batch.at_most(rows, cost)


def less_at_once(crash: Crash, loader: Any, is_in_workers: bool) -> list[Mismatch]:
    """The choices for a loader whose batches have filled memory by an unknown margin, the surest first."""
    batch, workers = (loader_setting(crash, loader, name) for name in ("batch_size", "num_workers"))
    sizes = [cautious(batch.value), batch.value // 2] if batch and type(batch.value) is int else []
    needs = [smaller_batch(batch, rows) for rows in dict.fromkeys(sizes) if batch and rows]
    if is_in_workers and workers and workers.value > 1:
        fewer = workers.at_most(max(workers.value // 4, 1), "Batches may be loaded more slowly.")
        needs.insert(1 if batch and sizes and batch.value > _USUAL_BATCH else 0, fewer)
    return needs
