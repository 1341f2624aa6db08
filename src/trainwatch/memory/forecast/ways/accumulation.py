"""Makes a loop over a loader update only after every few batches."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterator
from typing import Any

from trainwatch.evidence.code.settings import VARIABLES, uses_of
from trainwatch.libraries.pytorch import SCHEDULERS
from trainwatch.memory.forecast.ways.scene import Scene, Step, optimizer_of, statements_after
from trainwatch.notebook import syntax
from trainwatch.origin.expr import Expr
from trainwatch.plan import edits
from trainwatch.plan.edits import Change
from trainwatch.repair.remedies.batches import LoaderSetting
from trainwatch.repair.rewriting.blocks import indent_all_under
from trainwatch.values import LOADER, OPTIMIZER, is_a

_SCALERS = ("torch.amp.GradScaler", "torch.cuda.amp.GradScaler")
_DEEPEST = 5  # assignments between a schedule and the numbers that size it


def accumulating(scene: Scene, step: Step, setting: LoaderSetting, pieces: int, is_mean: bool) -> list[Change]:
    """Empty where the loop is not plain enough to be sure that the updates stay the same."""
    loop = step.loops[0] if step.loops and isinstance(step.loops[0].node, ast.For) else None
    loader = _loader_in(loop.at(loop.node.iter), scene.loader) if loop else None
    if not (loop and loader and step.update) or _counts_its_steps(loop) or _serves_other_loaders(scene, loader):
        return []
    stepped = [each for each in loop.walk() if each.called == "step" and _is_update(each)]
    schedules = [each for each in stepped if each.receiver and is_a(each.receiver.value, *SCHEDULERS)]
    is_scheduled_elsewhere = scene.trace.changes_rate and not schedules
    if is_scheduled_elsewhere or scene.trace.works_on_weights or any(each.operands[1:] for each in schedules):
        return []
    early = [each for each in loop.walk() if each.called == "zero_grad" and each.node.lineno < step.loss.node.lineno]
    runs = _runs_of_updates(step)
    placed = {node.node for each in (*early, *itertools.chain(*runs)) for node in each.walk()}
    if any(_is_update(each) and each.node not in placed for each in loop.walk()):
        return []
    owners = filter(None, [optimizer_of(step.update), *(each.receiver for each in schedules)])
    resized = _schedules(list(owners), setting, pieces)
    if resized is None:
        return []
    number, first, changes = _counter(scene, loop)
    count = number if first == 1 else f"{number} + 1"
    is_last = f"{count if first == 1 else f'({count})'} % {pieces} == 0 or {count} == len({loader.text})"
    guards = [indent_all_under([each.statement], f"if {number} % {pieces} == {first}:") for each in early]
    guards += [indent_all_under(run, f"if {is_last}:") for run in runs]
    if is_mean:
        changes.append(_divided(step.loss, pieces))
    return [*resized, *changes, *itertools.chain(*guards)] if all(guards) else []


def _loader_in(items: Expr, loader: Any) -> Expr | None:
    """Past `enumerate`, a progress bar, and a name for either."""
    if loader is not None and items.value is loader:
        return items
    made = items.setting
    is_wrapper = made.called in ("enumerate", "tqdm", "tqdm_notebook") and made.scope is items.scope
    return _loader_in(made.arguments[0], loader) if is_wrapper and made.arguments else None


def _counts_its_steps(loop: Expr) -> bool:
    """It leaves out batches, stops after so many, or sets the rate by hand."""
    nodes = [each.node for each in loop.walk()]
    leaves = any(isinstance(node, (ast.Break, ast.Continue, ast.Return)) for node in nodes)
    stores = (node for node in nodes if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store))
    sets_rate = any(getattr(node.slice, "value", None) == "lr" for node in stores)
    calls = (each for each in loop.walk() if each.called and not _is_update(each))
    return leaves or sets_rate or any(is_a(given.value, OPTIMIZER) for each in calls for given in each.operands)


def _serves_other_loaders(scene: Scene, loader: Expr) -> bool:
    """A function that gets its loader as an argument may be called with another, whose batches stay as they are."""
    function, given = loader.scope.function, loader.aliases()[1:2]
    if not isinstance(function, ast.FunctionDef) or not given or given[0].scope is loader.scope:
        return False
    calls = (each for each in scene.code_of_the_notebook() if each.called == function.name)
    return any(given[0].text not in (operand.text for operand in call.operands) for call in calls if call.arguments)


def _is_update(call: Expr) -> bool:
    if call.called == "zero_grad" or call.called.startswith("clip_grad"):
        return True
    owner = call.receiver.value if call.receiver else None
    return call.called in ("step", "update", "unscale_") and is_a(owner, OPTIMIZER, *SCHEDULERS, *_SCALERS)


def _only_updates(statement: Expr) -> bool:
    if isinstance(statement.node, ast.If):  # as in `if scheduler is not None:`
        return all(_only_updates(statement.at(node)) for node in (*statement.node.body, *statement.node.orelse))
    return isinstance(statement.node, ast.Expr) and _is_update(statement.at(statement.node.value))


def _runs_of_updates(step: Step) -> list[list[Expr]]:
    groups = itertools.groupby(statements_after(step.backward.statement), key=_only_updates)
    return [list(group) for is_update, group in groups if is_update]


def _counter(scene: Scene, loop: Expr) -> tuple[str, int, list[Change]]:
    """The name that counts the batches, its first value, and the change that brings it in."""
    items, target = loop.at(loop.node.iter), loop.node.target
    if items.called == "enumerate" and isinstance(target, ast.Tuple) and isinstance(target.elts[0], ast.Name):
        name, start = target.elts[0].id, items.argument("start", 1)
        if (start is None or start.text in ("0", "1")) and len(syntax.bindings(loop.node)[name]) == 1:
            return name, int(start.text) if start else 0, []
    name, text = scene.free_name("batch_number", loop), loop.at(target).text
    is_bare = isinstance(target, ast.Tuple) and not (
        text.startswith("(") and text.endswith(")") and text.count("(") == 1
    )
    both = f"{name}, ({text})" if is_bare else f"{name}, {text}"
    return name, 1, [edits.replace(loop.at(target), both), edits.wrap(items, "enumerate(", ", 1)")]


def _divided(loss: Expr, pieces: int) -> Change:
    """The variable keeps its value, as the loop may print it or add it up."""
    if loss.called == "scale" and loss.arguments:
        return edits.replace(loss.arguments[0], f"{edits.atom(loss.arguments[0])} / {pieces}")
    return edits.replace(loss, f"({edits.atom(loss)} / {pieces})")


def _schedules(owners: list[Expr], setting: LoaderSetting, pieces: int) -> list[Change] | None:
    """A schedule that is sized by the loader's length keeps its steps. None if the batch size sets it or the rate."""
    changes = []
    for number, is_shared in (each for owner in owners for each in _numbers_behind(owner.setting, _DEEPEST)):
        if _is_a_length(number.setting):
            if is_shared:
                return None
            changes.append(edits.replace(number, f"(({number.text} + {pieces - 1}) // {pieces})"))
        elif number.node is setting.place.node or getattr(number.node, "attr", "") == "batch_size":
            return None
    return changes


def _is_a_length(expr: Expr) -> bool:
    return expr.called == "len" and bool(expr.arguments) and is_a(expr.arguments[0].value, LOADER)


def _numbers_behind(expr: Expr, depth: int, is_shared: bool = False) -> Iterator[tuple[Expr, bool]]:
    """Each with whether other code, too, reads what is computed from it."""
    for each in map(expr.at, ast.walk(expr.node)):
        is_variable = isinstance(each.node, VARIABLES) and isinstance(each.node.ctx, ast.Load)
        if isinstance(each.node, (ast.Call, ast.Constant)) or is_variable:
            yield each, is_shared
        if not (is_variable and depth) or _is_a_length(each.setting):
            continue
        if type(each.value) in (int, float) and each.setting.node is not each.node:
            yield from _numbers_behind(each.setting, depth - 1, is_shared or uses_of(each) > 1)
        elif (inside := each.scope.enter(each.value, None)) and inside.function:  # as for `LambdaLR`
            yield from _numbers_behind(inside.at(inside.function), depth - 1, is_shared)
