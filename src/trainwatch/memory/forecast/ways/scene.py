"""A step that stands before its backward pass: its code, its model, its loader and its trainer."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from trainwatch.capture.crash import Crash
from trainwatch.libraries import hugging_face, lightning
from trainwatch.memory.forecast.survey import Survey
from trainwatch.memory.forecast.trace import Trace
from trainwatch.notebook import syntax
from trainwatch.origin import objects
from trainwatch.origin.building import builder
from trainwatch.origin.expr import Expr
from trainwatch.plan.revision import blocks
from trainwatch.values import OPTIMIZER, is_a

LOOPS = (ast.For, ast.While)


@dataclass(frozen=True)
class Step:
    """A step that the user has written out, with one backward pass."""

    backward: Expr  # the call
    loss: Expr  # what it is called on
    forward: list[Expr]  # the statements from the model's call to the loss
    update: Expr | None  # `optimizer.step()` or `scaler.step(optimizer)`, as a statement of the same block
    loops: list[Expr]  # around it in its own function, innermost first


@dataclass(frozen=True)
class Scene:
    """The values behind `crash` are the rehearsal's copies."""

    crash: Crash
    survey: Survey
    models: list[Any]
    loader: Any
    device: str
    has_bfloat16: bool
    trace: Trace  # of its first steps
    pairs_rows: bool

    @cached_property
    def model(self) -> Any:
        """The one that trains and holds the most."""
        trained = (each for each in self.models if any(weight.requires_grad for weight in each.parameters()))
        return max(trained, key=self.survey.held_by, default=None)

    @cached_property
    def lightning_trainer(self) -> Expr | None:
        """The call that makes it."""
        return self._made_trainer(*lightning.TRAINER)

    @cached_property
    def training_arguments(self) -> Expr | None:
        """The call that makes those of a `Trainer`."""
        trainer = self._made_trainer(hugging_face.TRAINER)
        made = builder(trainer.argument("args", 1)) if trainer else None
        return made if made and made.builds("transformers.training_args.TrainingArguments") else None

    def _made_trainer(self, *kinds: str) -> Expr | None:
        made = (builder(site.receiver) for site in self.crash.sites if site.called in ("fit", "train"))
        return next((call for call in made if call and call.builds(*kinds)), None)

    @cached_property
    def step(self) -> Step | None:
        call = self.crash.site
        if call.called != "backward" or call.receiver is None or call.statement.node.value is not call.node:
            return None
        loops = list(_loops_around(call))
        turn = loops[0].walk() if loops else call.scope.everything()
        if sum(each.called == "backward" for each in turn) > 1:
            return None
        following = statements_after(call.statement)
        updates = (each.at(each.node.value) for each in following if isinstance(each.node, ast.Expr))
        update = next((each for each in updates if each.called == "step" and optimizer_of(each)), None)
        return Step(call, call.receiver, self._forward(call), update, loops)

    def _forward(self, backward: Expr) -> list[Expr]:
        code = next(frame.code for frame in reversed(self.crash.frames) if frame.expr)
        first, line = self.survey.first_lines.get(code, 0), backward.statement.node.lineno
        if first >= line:
            return [backward.statement]
        names = {each.node.id for each in backward.walk() if isinstance(each.node, ast.Name)}
        for statement in _statements_around(backward):
            earlier = (each for each in block_of(statement) if first <= each.node.end_lineno < line)
            found = [each for each in earlier if each.node is not statement.node]
            while found and not names & syntax.bindings(found[-1].node).keys():
                found.pop()
            if found and found[0].node.lineno <= first:
                return found
        return []

    def place_for_the_model(self) -> tuple[str, Expr] | None:
        """Its name, and the earliest statement of the running code before which that name stands for it."""
        found = objects.locate(self.crash.scope, self.model)
        if found is None:
            return None
        owner, root, _ = found
        for site in self.crash.sites:
            if owner.function is site.scope.function and owner.source.file == site.source.file:
                around = itertools.takewhile(lambda each: root not in syntax.bindings(each.node), _loops_around(site))
                return self.crash.name_of(self.model), [site.statement, *around][-1]
        return None

    def code_of_the_notebook(self) -> Iterator[Expr]:
        """Every node of its cells and of the running files, inside functions too."""
        cells = (run.source for run in self.crash.notebook.latest_runs())
        for source in dict.fromkeys((*cells, *(site.source for site in self.crash.sites))):
            yield from map(self.crash.scope.top_level(source).at, ast.walk(source.tree))

    def free_name(self, wanted: str, place: Expr) -> str:
        """One that neither the notebook nor the code at that place has."""
        taken = {*self.crash.notebook.namespace, *place.source.words}
        taken = taken.union(*(run.source.words for run in self.crash.notebook.latest_runs()))
        names = itertools.chain([wanted], (f"{wanted}_{number}" for number in itertools.count(2)))
        return next(name for name in names if name not in taken)


def optimizer_of(call: Expr) -> Expr | None:
    """In `optimizer.step()` and in `scaler.step(optimizer)`."""
    return next((each for each in call.operands if is_a(each.value, OPTIMIZER)), None)


def block_of(statement: Expr) -> list[Expr]:
    parent: Any = statement.source.parents[statement.node]
    lists: list[Any] = (
        [parent.body] if isinstance(parent, (ast.Module, ast.ExceptHandler, *syntax.FUNCTIONS)) else blocks(parent)
    )
    return [statement.at(node) for block in lists if statement.node in block for node in block]


def statements_after(statement: Expr) -> list[Expr]:
    return [each for each in block_of(statement) if each.node.lineno > statement.node.lineno]


def _statements_around(expr: Expr) -> Iterator[Expr]:
    """In its own function, innermost first."""
    outer = itertools.takewhile(lambda node: node is not expr.scope.function, expr.source.ancestors(expr.node))
    return (expr.at(node) for node in outer if isinstance(node, ast.stmt))


def _loops_around(expr: Expr) -> Iterator[Expr]:
    return (each for each in _statements_around(expr) if isinstance(each.node, LOOPS))
