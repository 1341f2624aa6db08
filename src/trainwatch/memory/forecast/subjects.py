"""The two things that can be forecast: a function and a cell."""

from __future__ import annotations

import ast
import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import torch

from trainwatch.memory.forecast.training import Rounds, Training
from trainwatch.notebook.history import Notebook
from trainwatch.notebook.source import Source
from trainwatch.plan import executor
from trainwatch.plan.plan import Plan
from trainwatch.repair.rehearsal import Copies
from trainwatch.sandbox import Sandbox
from trainwatch.sandbox.scripts import run_script, script_of
from trainwatch.values import is_a

_PYTHON = re.compile(r"^! *python[\d.]* +(?:-u +)?")  # a script takes the same memory in a process of its own


class Subject(Protocol):
    @property
    def notebook(self) -> Notebook: ...

    def play(self, box: Sandbox, training: Training, names: dict[str, Any]) -> None:
        """Runs it in the sandbox until the optimizer's state is held, and adds to the names of its values."""


@dataclass(frozen=True)
class Step:
    notebook: Notebook
    function: Callable[..., Any]
    args: tuple[Any, ...]

    def play(self, box: Sandbox, training: Training, names: dict[str, Any]) -> None:
        function, args = box.copy(self.function), box.copy(self.args)
        if inspect.ismethod(function):
            names["self"] = function.__self__
        elif inspect.isfunction(function):
            code = function.__code__
            names.update(zip(code.co_varnames[: code.co_argcount], args))
            names.update(inspect.getclosurevars(function).nonlocals)
        _twice(training, lambda: function(*args), lambda: function(*args))


@dataclass(frozen=True)
class Cell:
    notebook: Notebook
    source: Source
    start: int = 0  # the statements before it have run
    plan: Plan | None = None  # of a patch, whose last statements are the rest of this cell

    def play(self, box: Sandbox, training: Training, names: dict[str, Any]) -> None:
        statements, setup = self._statements(box), 0

        def run(start: int) -> None:
            nonlocal setup
            for index, statement in enumerate(statements[start:], start):
                known = _trainables(box)
                statement()
                if not training.backwards and _trainables(box) - known - box.originals().keys():
                    setup = index + 1  # it built a model or an optimizer, which a second step does not

        def run_again() -> None:
            only_predicts = training.has_loaded and not training.backwards
            if not (training.rounds or training.updates > 1 or only_predicts):
                run(setup)

        _twice(training, lambda: run(0), run_again)

    @property
    def thawing_line(self) -> int | None:
        """One that sets `requires_grad` in only some turns of a loop."""
        for node in ast.walk(self.source.tree):
            is_store = isinstance(getattr(node, "ctx", None), ast.Store)
            if isinstance(node, ast.Attribute) and node.attr == ("requires_grad" if is_store else "requires_grad_"):
                around = [type(outer) for outer in self.source.ancestors(node)]
                if ast.If in around and {ast.For, ast.While} & set(around[around.index(ast.If) :]):
                    return node.lineno
        return None

    def _statements(self, box: Sandbox) -> list[Callable[[], None]]:
        """It first does what a click would do before it goes on with them."""
        if self.plan is None:
            rest = self.source.tree.body[self.start :]
            return [partial(self._execute, box, self.source, statement, box.namespace) for statement in rest]
        box.import_files_as(self._version_of)
        execution = executor.Execution(self.plan, Copies(box))
        box.undo.callback(execution.close)

        def take(step: executor.Step) -> None:
            with execution.ready_for(step):
                self._execute(box, step.source, step.statement, step.namespace)

        for step in execution.recomputing:
            take(step)
        return [partial(take, step) for step in execution.resuming]

    def _execute(self, box: Sandbox, source: Source, statement: ast.stmt, namespace: dict[str, Any]) -> None:
        if script := script_of(_PYTHON.sub("%run ", source.span(statement.lineno).source)):
            run_script(box, script, self._version_of)
        else:
            exec(box.compile(source, statement), namespace)

    def _version_of(self, source: Source) -> Source:
        return self.plan.flow.revision_of(source).new if self.plan else source


def _trainables(box: Sandbox) -> set[int]:
    return {id(value) for value in box.namespace.values() if is_a(value, torch.nn.Module, torch.optim.Optimizer)}


def _twice(training: Training, *runs: Callable[[], Any]) -> None:
    book, moments = training.ledger, []
    for run in runs:
        book.phase = "forward"
        run()
        book.tick()
        moments.append(book.now)
    training.rounds.append(Rounds(moments))
