"""The notebook as a sequence of statements: which ones the failing line depends on, and whether a re-run cures it."""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Collection, Iterable, Iterator

from trainwatch.capture.crash import Crash
from trainwatch.evidence.once import once_per_crash
from trainwatch.notebook import syntax
from trainwatch.notebook.history import Run, read_user_file
from trainwatch.notebook.source import Source
from trainwatch.origin.expr import Expr, Scope
from trainwatch.plan.dataflow.effects import Effects
from trainwatch.plan.dataflow.flow import Flow, users_modules
from trainwatch.plan.dataflow.statement import Statement
from trainwatch.sandbox import Sandbox

_WORD = re.compile(r"\w+")


@once_per_crash
def _flow(crash: Crash) -> Flow:
    return Flow(crash.notebook)


def statements(crash: Crash, run: Run) -> list[Statement]:
    return [Statement(run.source, node, _flow(crash), run.failed_line) for node in run.source.tree.body]


def effects_of(crash: Crash, code: Expr) -> Effects:
    """For a function's definition, those of a call of it."""
    nodes = code.node.body if isinstance(code.node, ast.FunctionDef) else [code.node]
    return _flow(crash).effects(nodes, _flow(crash).top_level(code.source))


def is_mentioned(crash: Crash, pattern: str) -> bool:
    """Whether any cell that ran, or any of the user's modules, has such a text. It parses nothing."""
    files = (read_user_file(module.__file__ or "") for _, module in users_modules())
    cells = (run.source for run in crash.notebook.latest_runs())
    sources = itertools.chain((site.source for site in crash.sites), cells, files)
    return any(source and re.search(pattern, source.text) for source in sources)


def trains(crash: Crash, code: Expr) -> bool:
    """Whether running it takes a step or a gradient, also by way of the functions that it calls."""
    return effects_of(crash, code).is_training


def runs_with(runs: Iterable[Run], names: Collection[str]) -> Iterator[Run]:
    """Those whose text has one of these names. It parses no cell, and sees `names` change as it goes."""
    for run in runs:
        text = run.source.text
        if any(name in text for name in names) and any(word in names for word in _WORD.findall(text)):
            yield run


def cells_with(crash: Crash, text: str) -> Iterator[Scope]:
    """The top level of each cell that ran and has this text, newest first."""
    sources = (run.source for run in reversed(crash.notebook.latest_runs()))
    return (crash.scope.top_level(source) for source in sources if text in source.text)


def nodes_in_cells(crash: Crash, text: str, *kinds: type[ast.AST]) -> Iterator[Expr]:
    """The nodes of these kinds in those cells, also inside functions."""
    for cell in cells_with(crash, text):
        yield from (cell.at(node) for node in ast.walk(cell.source.tree) if isinstance(node, kinds))


def appends_to(crash: Crash, items: Expr) -> list[Expr]:
    """The calls of `append` on this list, or on one of its name."""

    def is_ours(holder: Expr) -> bool:
        return holder.text == items.text or (type(items.value) is list and holder.value is items.value)

    return [call for call in crash.calls("append") if call.arguments and call.receiver and is_ours(call.receiver)]


def failing_statement(crash: Crash, run: Run | None = None) -> Statement | None:
    """The top-level statement at which a cell stopped; by default the cell that has just failed."""
    runs = [run] if run else crash.notebook.runs[-1:]
    return next((statement for each in runs for statement in statements(crash, each) if statement.is_pending), None)


@once_per_crash
def upstream(crash: Crash) -> list[Statement]:
    """The failing statement, then the statements that ran before it and went into it, newest first."""
    failing = failing_statement(crash)
    if failing is None:
        return []
    found, wanted = [failing], set(failing.reads)
    for run in runs_with(reversed(crash.notebook.latest_runs()), wanted):
        for statement in reversed(statements(crash, run)):
            if not statement.is_pending and (statement.writes | _appended_to(statement.node)) & wanted:
                found.append(statement)
                wanted -= set() if hasattr(statement.node, "body") else statement.binds
                wanted |= statement.reads
    return found


def _appended_to(statement: ast.AST) -> set[str]:
    """By the text alone, as a list may have become an array since."""
    uses = (node for node in syntax.walk_scope(statement) if isinstance(node, ast.Attribute) and node.attr == "append")
    return {node.value.id for node in uses if isinstance(node.value, ast.Name)}


def expr_of(crash: Crash, statement: Statement) -> Expr:
    return crash.scope.top_level(statement.source).at(statement.node)


def last_binder(crash: Crash, name: str, before: Run | None = None) -> Source | None:
    """The cell that last made a variable from scratch, and not from its own earlier value."""
    runs = crash.notebook.runs
    for run in runs_with(reversed(runs[: runs.index(before)] if before else runs), [name]):
        for statement in statements(crash, run):
            if name in statement.binds and name not in statement.reads and not statement.is_pending:
                return run.source
    return None


def error_of(crash: Crash, source: Source, body: list[ast.stmt]) -> BaseException | None:
    """What these statements raise when they run on copies."""

    def run(box: Sandbox) -> None:
        for node in body:
            box.execute(source, node)

    return crash.run(run).error


def reads_of(crash: Crash, name: str) -> list[ast.Name]:
    """Where any cell reads a name, whether it has run or not."""
    cells = [*(run.source for run in crash.notebook.latest_runs()), *crash.notebook.unrun()]
    nodes = (node for cell in cells if name in cell.text for node in ast.walk(cell.tree))
    return [node for node in nodes if isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Load)]
