"""Writes the code that goes on from where a statement stopped: the rest of each block, loop and function around it.

Every node keeps its place in the user's text, so that a further error is reported, and resumed, like the first.
"""

from __future__ import annotations

import ast
import functools
import os
import types
from collections.abc import Iterator, Sequence
from typing import Any

from trainwatch.libraries.trainers.protocol import PausedFit
from trainwatch.notebook import syntax
from trainwatch.notebook.source import Source
from trainwatch.notebook.trees import altered, placed, replaced
from trainwatch.plan.dataflow.effects import Context, Var
from trainwatch.plan.halt import Level, grad_modes, live_value
from trainwatch.plan.plan import Plan
from trainwatch.plan.progress import closed_file, closed_writer
from trainwatch.plan.revision import Pair, nested_codes
from trainwatch.plan.scripts import go_on
from trainwatch.plan.slices import Entry, Slice
from trainwatch.plan.space import Space
from trainwatch.plan.turns import Going, Padded

SLOTS = "__trainwatch_slots__"  # the name under which the code finds the objects that are prepared for it


class Continuation:
    """Without `is_patched` it writes the old code, for a trial to see the error again."""

    def __init__(self, plan: Plan, space: Space, is_patched: bool) -> None:
        self._plan, self._space, self._is_patched = plan, space, is_patched
        self.slots: list[Any] = []
        self.namespaces: list[dict[str, Any]] = []  # those beside the step's own in which the code looks for the slots
        self._managers = {item: self._reopened(item, level) for level in plan.levels[:-1] for item in _items(level)}

    def source_of(self, context: Context) -> Source:
        return self._plan.flow.revision_of(context.source).new if self._is_patched else context.source

    def version(self, pair: Pair | Entry) -> list[ast.stmt]:
        node = pair.new if self._is_patched else pair.old
        return [node] if node else []

    def before(self, block: Slice) -> Iterator[tuple[Entry, ast.stmt]]:
        """The statements that run again, and those that tidy up the names after them."""
        for entry in block.entries:
            if entry in block.chosen and entry is not block.entries[-1]:
                yield from ((entry, _tolerant(statement)) for statement in self.version(entry))
            is_top_level = entry.context.locals is None
            dropped = block.dropped_by(entry) if self._is_patched and is_top_level else []
            for var in [*block.kept_after(entry), *dropped]:
                if var == entry.context.var(var.name):
                    yield entry, placed(self._put_back(var, var in dropped), entry.node, is_forced=True)

    def _put_back(self, var: Var, is_dropped: bool) -> ast.stmt:
        holders = self._plan.flow.holders
        if is_dropped or not holders.is_bound(var):
            return _deletion([var.name])
        return ast.Assign([ast.Name(var.name, ast.Store())], self._slot(self._space.own(holders.value(var))))

    def running(self, depth: int) -> list[ast.stmt]:
        """What is left to do of a level's running statement."""
        levels = self._plan.levels
        if depth >= len(levels) - 1:
            known = {node: self._slot(self._space.own(self._plan.halt.receiver)) for node in self._plan.progress.known}
            known.update({call.func: self._going_on(call.func) for call in self._plan.progress.fit_calls})
            return [replaced(statement, known) for statement in self.version(self._plan.restart)]
        level, inner = levels[depth], levels[depth + 1]
        statement = self._node(level.running, level)
        if inner.frame is not level.frame:
            call = self._node(level.frame.place.node, level)
            rest = self._script(depth + 1) if inner.frame.script else self._call(depth + 1)
            return [replaced(statement, {call: ast.copy_location(rest, call)})]
        body = self._block(depth + 1)
        if isinstance(statement, ast.Try):
            return [self._try(statement, inner, body)]
        if isinstance(statement, ast.With):
            return [altered(statement, items=[self._item(item, level) for item in level.running.items], body=body)]
        if inner.block is getattr(level.running, "body", None) and isinstance(statement, (ast.For, ast.While)):
            return [self._loop(statement, level, body)]
        return [placed(ast.If(ast.Constant(True), body, []), statement)]

    def _going_on(self, method: ast.expr) -> ast.expr:
        """What takes the place of `trainer.fit`."""
        fit = self._plan.halt.fit
        assert isinstance(fit, PausedFit)
        return ast.Call(self._slot(functools.partial(functools.partial, self._space.going_on(fit))), [method], [])

    def _node(self, old: Any, level: Level) -> Any:
        return self._plan.flow.revision_of(level.context.source).partner(old) if self._is_patched else old

    def _block(self, depth: int) -> list[ast.stmt]:
        again = [statement for _, statement in self.before(self._plan.slices[depth])]
        rest = [statement for pair in self._plan.rest(depth) for statement in self.version(pair)]
        return [*again, *self.running(depth), *rest]

    def _slot(self, value: Any) -> ast.expr:
        self.slots.append(value)
        return ast.Subscript(ast.Name(SLOTS, ast.Load()), ast.Constant(len(self.slots) - 1), ast.Load())

    def _try(self, statement: ast.Try, inner: Level, body: list[ast.stmt]) -> ast.stmt:
        if inner.block is inner.owner.body:
            return altered(statement, body=body)
        finalbody = statement.finalbody or [placed(ast.Pass(), statement)]
        return altered(statement, body=body, handlers=[], orelse=[], finalbody=finalbody)

    def _reopened(self, item: ast.withitem, level: Level) -> Any:
        """It comes before all else, so that every variable that has the file gets this one."""
        if (writer := closed_writer(item, level)) is not None:
            return self._space.own(writer)
        file = closed_file(item, level)
        given = (each.value for each in getattr(item.context_expr, "keywords", ()) if each.arg == "newline")
        newline = next((live_value(node, level.context) for node in given), None)
        return None if file is None else self._space.reopened(file, newline)

    def _item(self, old: ast.withitem, level: Level) -> ast.withitem:
        item = self._node(old, level)
        if self._managers[old] is None:
            return item  # type: ignore[no-any-return]
        return ast.withitem(placed(self._slot(self._managers[old]), item.context_expr), item.optional_vars)

    def _loop(self, loop: Any, level: Level, rest_of_turn: list[ast.stmt]) -> Any:
        turn = self._plan.progress.turn(level.frame, level.running) if isinstance(loop, ast.For) else None
        gone = turn.index + 1 if turn and turn.index is not None else 0
        going = self._slot(Going(gone))

        def member(name: str, context: Any = ast.Load) -> ast.expr:
            return placed(ast.Attribute(going, name, context()), loop)

        if turn is None:
            body, test = loop.body, placed(ast.BoolOp(ast.Or(), [member("is_first"), loop.test]), loop.test)
            changes: dict[str, Any] = {"test": test}
        else:
            rests = {self._node(node, level): Padded(gone, rest(self._space)) for node, rest in turn.rests.items()}
            items = replaced(loop.iter, {node: placed(self._slot(rest), node) for node, rest in rests.items()})
            body = [placed(ast.Assign([loop.target], member("item")), loop.target), *loop.body]
            changes = {
                "target": member("item", ast.Store),
                "iter": placed(ast.Call(member("over"), [items], []), items),
            }
        choice = placed(ast.If(ast.Call(member("takes_first"), [], []), rest_of_turn, body), loop)
        return altered(loop, body=[choice], **changes)

    def _script(self, depth: int) -> ast.expr:
        """A call that runs what is left of a script."""
        level, space = self._plan.levels[depth], self._space
        script, source = level.frame.script, self.source_of(level.context)
        assert script and source.file
        body = self._block(depth)
        code = space.compile(source, placed(ast.If(ast.Constant(True), body, []), body[0]))
        own, notebook = space.namespace(level.context.globals), space.namespace(self._plan.flow.notebook.namespace)
        self.namespaces.append(own)
        return ast.Call(
            self._slot(functools.partial(go_on, script, os.path.dirname(source.file), code, own, notebook)), [], []
        )

    def _call(self, depth: int) -> ast.expr:
        """A call of what is left of a function."""
        level, space = self._plan.levels[depth], self._space
        frame, function = level.frame, self._node(level.owner, level)
        assert frame.code and frame.context.locals is not None
        rebound = {name for node in ast.walk(function) for name in _rebound(node)}
        shared = {name for name in frame.cells if name in rebound or name in frame.code.co_freevars}
        own = syntax.local_names(function) - shared
        variables = {name: space.own(value) for name, value in frame.context.locals.items() if name in own}
        # The function takes its variables out of a list, so that nothing else keeps their values alive.
        targets = ast.Tuple([ast.Name(name, ast.Store()) for name in variables], ast.Store())
        handed = ast.Call(ast.Attribute(self._slot([tuple(variables.values())]), "pop", ast.Load()), [], [])
        body = [placed(ast.Assign([targets], handed), function), *self._block(depth)]
        for mode in reversed(grad_modes(frame)):
            manager = mode if isinstance(mode, ast.Call) else ast.Call(mode, [], [])
            body = [placed(ast.With([ast.withitem(manager)], body), function)]
        source = self.source_of(frame.context)
        parameters = [name for name in frame.code.co_varnames[: frame.code.co_argcount] if name in variables]
        definition = _definition(function, source, parameters, shared, body)
        code = next(each for each in nested_codes(space.compile(source, definition)) if SLOTS in each.co_varnames)
        closure = tuple(space.own(frame.cells.get(name, types.CellType())) for name in code.co_freevars)
        rest = types.FunctionType(code, space.namespace(frame.context.globals), code.co_name, None, closure)
        call = ast.Call(self._slot(functools.partial(rest, *[None] * len(parameters), self.slots)), [], [])
        if (
            code.co_name != "__init__"
            or syntax.called_name(self._plan.levels[depth - 1].frame.place.node) == "__init__"
        ):
            return call
        return ast.BoolOp(
            ast.Or(), [call, self._slot(variables[parameters[0]])]
        )  # the call of a class gives the object


def _definition(function: Any, source: Source, names: list[str], shared: set[str], body: list[ast.stmt]) -> ast.stmt:
    """The function inside another, which stands for its closure, and inside its class, for private names."""
    declarations = [node for node in syntax.walk_scope(function) if isinstance(node, (ast.Global, ast.Nonlocal))]
    closure = sorted(shared - {"__class__"})
    lines = [f"def {function.name}({', '.join([*names, SLOTS])}):", "pass"]
    lines += [f"{name}: None" for name in sorted(syntax.local_names(function) - {*names, *closure})]
    lines += [f"nonlocal {name}" for name in closure]
    lines += [ast.unparse(node) for node in declarations if isinstance(node, ast.Global)]
    inner: Any = placed(ast.parse("\n ".join(lines)).body[0], function, is_forced=True)
    inner.lineno = min(node.lineno for node in (function, *function.decorator_list))
    inner.body += replaced(body, {node: ast.Pass() for node in declarations})
    owner = next((node for node in source.ancestors(function) if isinstance(node, ast.ClassDef)), None)
    text = f"def around({', '.join(closure)}):\n " + (f"class {owner.name}: pass" if owner else "pass")
    outer: Any = placed(ast.parse(text).body[0], function, is_forced=True)
    (outer.body[0] if owner else outer).body = [inner]
    if not owner and function.name not in closure:  # where it calls itself, it means the whole function
        outer.body.insert(0, placed(ast.Global([function.name]), function))
    return outer  # type: ignore[no-any-return]


def _tolerant(statement: ast.stmt) -> ast.stmt:
    """A `del` that runs again finds its names gone."""
    targets: list[Any] = statement.targets if isinstance(statement, ast.Delete) else []
    if not targets or not all(isinstance(target, ast.Name) for target in targets):
        return statement
    return placed(_deletion([target.id for target in targets]), statement, is_forced=True)


def _deletion(names: list[str]) -> ast.stmt:
    return ast.parse(f"if True: {' = '.join(names)} = None; del {', '.join(names)}").body[0]


def _rebound(node: ast.AST) -> Sequence[str]:
    name = None if isinstance(node, ast.arg) else syntax.bound_name(node)
    return [name] if name else []


def _items(level: Level) -> list[ast.withitem]:
    is_inside = isinstance(level.running, ast.With) and not any(
        syntax.contains(item.context_expr, level.frame.place.node) for item in level.running.items
    )
    return level.running.items if is_inside else []
