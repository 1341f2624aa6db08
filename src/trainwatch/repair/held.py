"""Where a trial may not run a loader, it goes on with the loaded values that the dead frames still hold."""

from __future__ import annotations

import ast
import functools
from collections import defaultdict
from collections.abc import Iterator, Mapping
from types import FrameType
from typing import Any

from trainwatch.capture.crash import Crash
from trainwatch.libraries.passes import batches_given
from trainwatch.notebook import syntax
from trainwatch.notebook.source import Source
from trainwatch.origin.expr import Expr
from trainwatch.repair.inputs import checksum_of_inputs, global_of
from trainwatch.sandbox import Sandbox, Stop
from trainwatch.values import LOADER, UNKNOWN, is_a

_MOVES = {"to", "cuda", "cpu"}
_SHORT_CUT = "values that the failed cell had already loaded"


class Held:
    """For one run. A value stands in only where all that goes into it is as it was in the failed cell."""

    def __init__(self, crash: Crash, unpatched: Held | None) -> None:
        self.box: Sandbox | None = None
        self._unpatched = unpatched
        self._inputs: dict[tuple[str, str], str | None] = {}  # the checksums that the old code has shown
        self._assignments: dict[tuple[str, str], list[Expr]] = unpatched._assignments if unpatched else _by_place(crash)

    def assignment(self, source: Source, node: ast.Assign) -> Expr | None:
        """The same statement in a dead frame that still has its value."""
        alike = [
            each for each in self._assignments.get(_place(source, node), ()) if ast.dump(each.node) == ast.dump(node)
        ]
        return alike[0] if len(alike) == 1 else None

    def assigned(self, source: Source, node: ast.Assign, frame: FrameType) -> Any:
        """After a stop in this statement: a copy of its value, with the stop lifted, or else `UNKNOWN`."""
        old = self.assignment(source, node)
        return self._instead_of(source, node.value, frame, _value_of(node.targets[0], old), old) if old else UNKNOWN

    def with_first_turn(self, source: Source, node: ast.For, items: Any, frame: FrameType, old: Expr) -> Iterator[Any]:
        """If the run stops while it fetches an item, the loop takes the one that it had failed on, and stops then."""
        try:
            for each in items:  # noqa: UP028 (`yield from` would close the user's generator at a `break`)
                yield each
        except Stop:
            reason, item = self.box and self.box.guard.reason, item_of(old)
            if not (self.box and reason) or item is UNKNOWN or _has_passed_a_turn(old) or _is_changed(old, node.target):
                raise
            if (copy := self._instead_of(source, node.iter, frame, item)) is UNKNOWN:
                raise
            yield copy
            self.box.guard.stop(reason)

    def _instead_of(self, source: Source, node: ast.expr, frame: FrameType, value: Any, old: Expr | None = None) -> Any:
        """With `old`, the inputs must be those of its frame: another turn or call would load something else."""
        box, code = self.box, frame.f_code
        if not (box and (reason := box.guard.lift_stop())):
            return UNKNOWN

        def variable(name: str) -> Any:
            return frame.f_locals[name] if name in frame.f_locals else global_of(frame.f_globals, name)

        def at_the_failure(name: str) -> Any:
            own = _variables(old) if old else {}
            return box.copy(own[name]) if name in own else variable(name)

        scope = syntax.function_at(source.tree, code.co_name, code.co_firstlineno) or source.tree
        key, known = (source.key, ast.dump(node)), (self._unpatched or self)._inputs
        if key not in known and self._unpatched is None:
            known[key] = checksum_of_inputs(node, scope, at_the_failure, box)
        if known.get(key) is None or known[key] != checksum_of_inputs(node, scope, variable, box):
            box.guard.stop(reason)
        box.short_cuts.add(_SHORT_CUT)
        return box.copy(value)


def _by_place(crash: Crash) -> dict[tuple[str, str], list[Expr]]:
    """The assignments of the dead frames, by their source and their targets."""
    found: dict[tuple[str, str], list[Expr]] = {}
    for statement in (each for site in crash.sites for each in _assignments_before(site)):
        found.setdefault(_place(statement.source, statement.node), []).append(statement)
    return found


def _place(source: Source, statement: ast.Assign) -> tuple[str, str]:
    return source.key, ast.dump(statement.targets[0])


def _variables(site: Expr) -> Mapping[str, Any]:
    return site.scope.locals or site.scope.globals


def _names(target: ast.AST) -> set[str]:
    return {part.id for part in ast.walk(target) if isinstance(part, ast.Name)}


def _assignments_before(site: Expr) -> Iterator[Expr]:
    """Those of this frame whose variables nothing else has bound or changed."""
    code, line = site.scope.function or site.source.tree, site.statement.node.lineno
    bound = syntax.bindings(code)
    for node in syntax.walk_scope(code):
        if isinstance(node, ast.Assign) and len(node.targets) == 1 and (node.end_lineno or line) < line:
            [target] = node.targets
            is_bound_once = all(len(bound.get(name, ())) == 1 for name in _names(target))
            if is_bound_once and _value_of(target, site) is not UNKNOWN and not _is_changed(site, target):
                yield site.at(node)


def _is_changed(site: Expr, target: ast.expr) -> bool:
    """Whether a line between the target and the failure changes one of its variables in place."""
    lines = range(target.lineno, site.scope.line or 0)
    return any(
        line in lines for name in _names(target) for line in _changes(site.scope.function or site.source.tree)[name]
    )


@functools.lru_cache(maxsize=16)
def _changes(code: ast.AST) -> defaultdict[str | None, list[int]]:
    """The lines that change each variable in place."""
    lines: defaultdict[str | None, list[int]] = defaultdict(list)
    for node in syntax.walk_scope(code):
        is_stored_into = isinstance(node, (ast.Subscript, ast.Attribute)) and not isinstance(node.ctx, ast.Load)
        call = node.value if isinstance(node, ast.Expr) else node  # one whose result is dropped is there for its effect
        is_effect = isinstance(call, ast.Call) and (call is not node or syntax.called_name(call).endswith("_"))
        changed: Any = node if is_stored_into else getattr(call, "func", None) if is_effect else None
        if isinstance(changed, (ast.Subscript, ast.Attribute)):
            lines[syntax.root_name(changed)].append(changed.lineno)
    return lines


def _has_passed_a_turn(loop: Expr) -> bool:
    """A patch that fits the failing item might then not fit those before it."""
    variables, item, line = _variables(loop), item_of(loop), loop.scope.line or 0
    bound = syntax.bindings(loop.scope.function or loop.source.tree)
    bound_later = (name for name, nodes in bound.items() if all(_is_later_in(loop.node, each, line) for each in nodes))
    counter = item[0] if type(item) is tuple and type(item[0]) is int else 0
    loaders = (value for value in variables.values() if is_a(value, LOADER))
    is_late = max((batches_given(each) or 0 for each in loaders if _is_looped_over(loop, each)), default=0) > 1
    return is_late or counter > 1 or any(name in variables for name in bound_later)


def _is_later_in(loop: ast.For, node: ast.AST, line: int) -> bool:
    return syntax.contains(loop, node) and getattr(node, "lineno", 0) >= line


def _is_looped_over(loop: Expr, loader: Any) -> bool:
    steps = loop.at(loop.node.iter).trail()
    return any(part.value is loader for step in steps for part in step.walk() if isinstance(part.node, ast.Name))


def item_of(loop: Expr) -> Any:
    """What the loop's variables were given in the failing turn, unless its body has overwritten them."""
    targets = _names(loop.node.target)
    for statement in (node for node in ast.walk(loop.node) if isinstance(node, (ast.Assign, ast.AugAssign))):
        rebinds = targets & syntax.bindings(ast.Module([statement], [])).keys()
        only_moves = all(syntax.called_name(v) in _MOVES for v in getattr(statement.value, "elts", [statement.value]))
        if rebinds and not only_moves and statement.lineno < (loop.scope.line or 0):
            return UNKNOWN
    return _value_of(loop.node.target, loop)


def _value_of(target: ast.AST, site: Expr) -> Any:
    if isinstance(target, ast.Name):
        return _variables(site).get(target.id, UNKNOWN)
    parts = [_value_of(element, site) for element in target.elts] if hasattr(target, "elts") else [UNKNOWN]
    return UNKNOWN if any(part is UNKNOWN for part in parts) else tuple(parts)
