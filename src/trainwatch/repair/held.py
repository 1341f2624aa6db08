"""Where a trial may not run a loader, it goes on with the loaded values that the dead frames still hold."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from types import FrameType
from typing import Any

from trainwatch.capture.crash import Crash
from trainwatch.notebook import syntax
from trainwatch.notebook.source import Source
from trainwatch.origin.expr import Expr
from trainwatch.repair.inputs import checksum_of_inputs
from trainwatch.sandbox import Sandbox, Stop
from trainwatch.values import UNKNOWN

_MOVES = {"to", "cuda", "cpu"}
_SHORT_CUT = "values that the failed cell had already loaded"


class Held:
    """For one run. The patched code gets a value only if all that went into it is as it was for the old code."""

    def __init__(self, crash: Crash, unpatched: Held | None) -> None:
        self.box: Sandbox | None = None
        self._unpatched = unpatched
        self._inputs: dict[tuple[str, str], str] = {}
        self._assigned: dict[tuple[str, int], list[tuple[ast.Assign, Any]]] = {}  # by the source and the targets
        for site in crash.sites:
            for statement, value in _assignments_before(site):
                self._assigned.setdefault(_place(site.source, statement), []).append((statement, value))

    def value_of(self, source: Source, statement: ast.Assign) -> Any:
        """What the statement had assigned; `UNKNOWN` if that is not held."""
        alike = self._assigned.get(_place(source, statement), ())
        values = [value for old, value in alike if ast.dump(old) == ast.dump(statement)]
        return values[0] if len(values) == 1 else UNKNOWN

    def instead_of(self, source: Source, expression: ast.expr, frame: FrameType, value: Any) -> Any:
        """After a stop in this expression: a copy of `value`, with the stop lifted, or else `UNKNOWN`."""
        reason = self.box and self.box.guard.lift_stop()
        if not (self.box and reason):
            return UNKNOWN
        code = frame.f_code
        scope = syntax.function_at(source.tree, code.co_name, code.co_firstlineno) or source.tree
        key, inputs = (source.key, ast.dump(expression)), checksum_of_inputs(expression, scope, frame)
        if inputs is None or (self._unpatched and self._unpatched._inputs.get(key) != self._inputs.get(key, inputs)):
            self.box.guard.stop(reason)
        self._inputs.setdefault(key, inputs)  # later turns of a loop have other variables
        self.box.short_cuts.add(_SHORT_CUT)
        return self.box.copy(value)

    def with_last_turn(self, source: Source, loop: ast.For, items: Any, frame: FrameType, item: Any) -> Iterator[Any]:
        """If the run stops while it fetches an item, the loop takes the one that it had failed on, and stops then."""
        try:
            for each in items:  # noqa: UP028 (`yield from` would close the user's generator at a `break`)
                yield each
        except Stop:
            reason = self.box and self.box.guard.reason
            if not (self.box and reason) or (copy := self.instead_of(source, loop.iter, frame, item)) is UNKNOWN:
                raise
            yield copy
            self.box.guard.stop(reason)


def _place(source: Source, statement: ast.Assign) -> tuple[str, int]:
    return source.key, hash(ast.dump(statement.targets[0]))


def _assignments_before(site: Expr) -> Iterator[tuple[ast.Assign, Any]]:
    """Those of this frame whose variables nothing else has bound."""
    scope, line = site.scope, site.statement.node.lineno
    code = scope.function or scope.source.tree
    bound = syntax.bindings(code)
    for node in syntax.walk_scope(code):
        if isinstance(node, ast.Assign) and len(node.targets) == 1 and (node.end_lineno or line) < line:
            names = [part.id for part in ast.walk(node.targets[0]) if isinstance(part, ast.Name)]
            value = _value_of(node.targets[0], site)
            if value is not UNKNOWN and all(len(bound.get(name, ())) == 1 for name in names):
                yield node, value


def item_of(loop: Expr) -> Any:
    """What the loop's variables were given in the failing turn, unless its body has overwritten them."""
    targets = {node.id for node in ast.walk(loop.node.target) if isinstance(node, ast.Name)}
    for statement in (node for node in ast.walk(loop.node) if isinstance(node, (ast.Assign, ast.AugAssign))):
        rebinds = targets & syntax.bindings(ast.Module([statement], [])).keys()
        only_moves = all(syntax.called_name(v) in _MOVES for v in getattr(statement.value, "elts", [statement.value]))
        if rebinds and not only_moves and statement.lineno < (loop.scope.line or 0):
            return UNKNOWN
    return _value_of(loop.node.target, loop)


def _value_of(target: ast.AST, site: Expr) -> Any:
    if isinstance(target, ast.Name):
        return (site.scope.locals or site.scope.globals).get(target.id, UNKNOWN)
    parts = [_value_of(element, site) for element in target.elts] if hasattr(target, "elts") else [UNKNOWN]
    return UNKNOWN if any(part is UNKNOWN for part in parts) else tuple(parts)
