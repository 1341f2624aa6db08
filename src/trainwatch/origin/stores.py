"""The assignments to attributes and items that lie on the way to a use."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import TYPE_CHECKING

from trainwatch.notebook.source import position
from trainwatch.origin import branches, names, rivals

if TYPE_CHECKING:
    from trainwatch.origin.expr import Expr


def stores_before(use: Expr, word: str) -> Iterator[Expr]:
    """Newest first. Of the cells, only those that mention `word` are read."""
    ends = [
        (each.scope, position(each.node)[:2]) for each in _calls_up_to(use) if each.scope.function or each.source.file
    ]
    runs = use.scope.notebook.latest_runs()[::-1]
    runs = runs[next((i for i, run in enumerate(runs) if run.source is use.source and not ends), 0) :]
    for run in (run for run in runs if word in run.source.text):
        is_beside_use = run.source is use.source and use.scope.function is None
        end = position(use.node)[:2] if is_beside_use else (run.failed_line or branches.END, run.failed_column)
        ends.append((use.scope.top_level(run.source), end))
    for scope, end in ends:
        for store in reversed(scope.everything()):
            is_store = isinstance(store.node, (ast.Attribute, ast.Subscript)) and isinstance(store.node.ctx, ast.Store)
            if is_store and position(store.statement.node)[2:] <= end:
                yield store


def _calls_up_to(use: Expr) -> list[Expr]:
    """Itself, and then the calls that have led to it."""
    return [use, *(scope.caller for scope in reversed(use.scope.chain) if scope.caller)]


def if_it_may_have_run(store: Expr, use: Expr) -> Iterator[rivals.Rival]:
    beside = (each for each in _calls_up_to(use) if each.source is store.source)
    line = next((each.node.lineno for each in beside if each.scope.function is store.scope.function), branches.END)
    if (has_run := branches.has_run(store, line)) is not False:
        yield names.assigned(store), bool(has_run)
