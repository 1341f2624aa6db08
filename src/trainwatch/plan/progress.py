"""What the failed statement had done when it stopped, and whether each block around the failure can go on."""

from __future__ import annotations

import ast
import functools
from collections.abc import Collection
from typing import Any

from trainwatch.libraries.others import FILE
from trainwatch.libraries.pytorch import SUMMARY_WRITER
from trainwatch.libraries.trainers.protocol import StoppedEvaluation, StoppedFit
from trainwatch.notebook import syntax
from trainwatch.notebook.places import Place
from trainwatch.notebook.source import MAGIC
from trainwatch.plan.dataflow.effects import Effects, Kind, Part, joined, overlap
from trainwatch.plan.dataflow.flow import Flow
from trainwatch.plan.dataflow.holders import is_users_class
from trainwatch.plan.halt import Frame, Halt, Level, evaluated_before, header, levels_of, live_value
from trainwatch.plan.turns import Turn, TurnFinder, has_ended
from trainwatch.values import UNKNOWN, attribute, fields, is_a

# Contexts that only set something for the time of their block.
_SETTINGS = {
    *("no_grad", "enable_grad", "set_grad_enabled", "inference_mode", "autocast", "detect_anomaly", "record_function"),
    *("catch_warnings", "errstate", "printoptions", "option_context", "config_context", "rc_context", "context"),
    *("suppress", "nullcontext", "redirect_stdout", "redirect_stderr", "device", "sdpa_kernel", "tqdm", "trange"),
}
# Library calls that have done nothing when they raise.
_CHECKING_FIRST = {"step", *(f"add_{kind}" for kind in ("scalar", "histogram", "image", "images", "text", "figure"))}
_LOCKS = ("lock", "RLock")


class Progress:
    def __init__(
        self,
        flow: Flow,
        halt: Halt,
        skipped: Collection[ast.AST] = (),
        known: tuple[ast.AST, ...] = (),
        fit_calls: tuple[ast.Call, ...] = (),
    ) -> None:
        """The statements in `skipped` have never passed.

        `known` has the old and new node of `halt.receiver`, and `fit_calls` those of a `halt.fit` that goes on.
        """
        self.known, self.fit_calls = known, fit_calls
        self.flow, self.halt, self.skipped = flow, halt, tuple(skipped)
        self.levels = halt.levels
        self._done: dict[int, Effects] = {}

    def effects(self, nodes: Collection[ast.AST], level: Level) -> Effects:
        return self.flow.effects(nodes, level.context, self.skipped)

    def inside(self, depth: int) -> Effects:
        """All that the running statement of a level has done so far."""
        if depth not in self._done:
            self._done[depth] = self._inside(self.levels[depth:], self.halt.beyond)
        return joined([self._done[depth]])

    def _inside(self, levels: list[Level], beyond: Collection[Frame]) -> Effects:
        parts = []
        for outer, inner in zip(levels, levels[1:]):
            parts += [self.entry(outer, inner), self.earlier_turns(inner), self.effects(inner.before, inner)]
            parts.append(self._unwound(inner))
        return joined([*parts, self._last(levels[-1], beyond)])

    def entry(self, outer: Level, inner: Level) -> Effects:
        """What a statement did on its way into a block or a call."""
        if inner.frame is not outer.frame:
            call: Any = outer.frame.place.node
            return self.effects([*self.evaluated_before(outer), *_operands(call)], outer)
        statement = outer.running
        own = [statement.iter] if isinstance(statement, ast.For) else header(statement)
        is_past_body = isinstance(statement, (ast.Try, ast.For, ast.While)) and inner.block is not statement.body
        effects = joined([self.effects([*own, *(statement.body if is_past_body else ())], outer)])
        if isinstance(statement, ast.For):
            effects.add(self.effects([_first_turn(statement)], outer))
        return effects

    def evaluated_before(self, level: Level) -> list[ast.AST]:
        node = level.frame.place.node
        return [] if node is level.running else evaluated_before(node, level.running, level.context.source)

    def earlier_turns(self, level: Level) -> Effects:
        """Of the loop whose body this level is."""
        loop = level.owner
        if not isinstance(loop, (ast.For, ast.While)) or level.block is not loop.body or self._is_first_turn(level):
            return Effects()
        return self.effects([loop], level)

    def _is_first_turn(self, level: Level) -> bool:
        index = self.turn(level.frame, level.owner).index if isinstance(level.owner, ast.For) else None
        return self._has_unbound_result(level.owner, level) if index is None else index == 0

    def _has_unbound_result(self, loop: Any, level: Level) -> bool:
        """A whole turn would have bound it."""
        if any(isinstance(node, (ast.Continue, ast.Delete)) for node in ast.walk(loop)):
            return False
        bound = (name for node in loop.body if isinstance(node, ast.Assign) for name in syntax.bindings(node))
        return any(name not in level.context.table_of(name) for name in bound)

    def turn(self, frame: Frame, loop: ast.For) -> Turn:
        known = frame.turns
        if loop not in known:
            trace = self.halt.run.traces_by_statement.get(loop)
            start = trace.before if trace else None
            known[loop] = TurnFinder(self.flow, frame, loop, start).find()
        return known[loop]  # type: ignore[no-any-return]

    def _unwound(self, level: Level) -> Effects:
        """What the error ran on its way out of a block."""
        if not isinstance(level.owner, ast.Try) or level.block is level.owner.finalbody:
            return Effects()
        handlers = level.owner.handlers if level.block is level.owner.body else []
        raising = [each for each in handlers if any(isinstance(node, ast.Raise) for node in ast.walk(each))]
        return self.effects([*(node for each in raising for node in each.body), *level.owner.finalbody], level)

    def _last(self, level: Level, beyond: Collection[Frame]) -> Effects:
        """The innermost statement that can be seen into."""
        statement, place = level.running, level.frame.place
        imported = next((frame for frame in beyond if frame.is_module), None)  # by `import` or `%run`
        is_script = imported and isinstance(statement, ast.Expr) and syntax.called_name(statement.value) == MAGIC
        if not place.is_exact and not is_script:
            return self.flow.effects([statement], level.context)
        if isinstance(statement, ast.For) and place.is_iterating:
            names = (node for node in ast.walk(statement.iter) if isinstance(node, ast.Name))
            ended = (level.context.var(node.id) for node in names if has_ended(live_value(node, level.context)))
            spent = Effects(changes={(Part(var), Kind.ADD) for var in ended})
            return spent if self._has_taken_no_turn(level) else joined([spent, self.effects([statement], level)])
        done = self.evaluated_before(level)
        if imported:
            later = list(beyond)[list(beyond).index(imported) + 1 :]
            levels = levels_of(imported)
            return joined([self.effects(levels[0].before, levels[0]), self._inside(levels, later)])
        if isinstance(place.node, ast.stmt):  # the place is no more exact than this
            done = [statement] if place.is_entered and not hasattr(statement, "body") else header(statement)
        elif self._has_had_effects(place, beyond):
            done.append(place.node)
        else:
            done += _operands(place.node) if isinstance(place.node, ast.Call) else header(place.node)
        effects = joined([self.flow.effects([_loaded(node) for node in done if node not in self.known], level.context)])
        effects.binds = effects.surely_binds = effects.binds - self._targets(statement, level)
        fit = self._fit_at(place)
        if fit and not fit.has_begun and not isinstance(fit, StoppedEvaluation):
            effects.changes |= self._changed_by_hooks(level)
        return effects

    def _fit_at(self, place: Place) -> StoppedFit | None:
        return self.halt.fit if self.halt.fit and place is self.halt.frames[-1].place else None

    def _changed_by_hooks(self, level: Level) -> set[tuple[Part, Kind]]:
        """The user's lists and counters, which a fit may have reached before its first step."""
        holders, changes = self.flow.holders, self.effects([level.frame.place.node], level).changes
        return {each for each in changes if each[0].var.is_real and not holders.models_in(holders.value(each[0].var))}

    def _has_had_effects(self, place: Place, beyond: Collection[Frame]) -> bool:
        """Those of a fit that goes on need no putting back."""
        if fit := self._fit_at(place):
            return fit.has_begun and not self.fit_calls
        return place.is_entered and (bool(beyond) or syntax.called_name(place.node) not in _CHECKING_FIRST)

    def _targets(self, statement: ast.stmt, level: Level) -> set[Any]:
        return {level.context.var(name) for name in syntax.bindings(ast.Module([statement], []))}

    def _has_taken_no_turn(self, level: Level) -> bool:
        loop = level.running
        names = [node.id for node in ast.walk(loop.target) if isinstance(node, ast.Name)]
        if any(name not in level.context.table_of(name) for name in names) or self._has_unbound_result(loop, level):
            return True
        turn = self.turn(level.frame, loop)
        is_unpacking = not level.frame.place.is_entered
        return bool(turn.rests) and turn.index == (0 if is_unpacking else -1)

    # Going on

    def obstacle(self, outer: Level, inner: Level) -> str:
        """Why a statement cannot go on inside its block or call. It completes "The statement ..."."""
        statement = outer.running
        if inner.frame is not outer.frame:
            before = self.effects(self.evaluated_before(outer), outer)
            if isinstance(statement, (ast.While, ast.Try, ast.ClassDef, ast.FunctionDef)) or not before.is_repeatable:
                return "has lost a result that it had computed"
        elif isinstance(statement, ast.For) and inner.block is statement.body:
            return "" if self.turn(outer.frame, statement).can_go_on else "cannot be taken up in the middle"
        elif isinstance(statement, ast.With):
            return "" if all(self._can_enter(each, outer) for each in statement.items) else "has closed its block"
        elif isinstance(statement, ast.Try):
            return "" if self._can_try(inner) else "has already cleaned up"
        elif not isinstance(statement, (ast.If, ast.For, ast.While)) and not hasattr(statement, "cases"):
            return "cannot be taken up in the middle"
        return ""

    def _can_try(self, level: Level) -> bool:
        statement = level.owner
        if level.block is statement.finalbody:
            return False  # an error or a result may have been waiting for it
        if level.block is not statement.body and level.block is not statement.orelse:
            handler = next(each for each in statement.handlers if each.body is level.block)
            nodes = (node for each in level.block[len(level.before) :] for node in ast.walk(each))
            if any(isinstance(node, ast.Raise) or getattr(node, "id", 0) == handler.name for node in nodes):
                return False
        cleanup, body = self._unwound(level), self.effects(level.block, level)
        return cleanup.is_repeatable and not overlap(body.reads, (Part(var) for var in cleanup.touched if var.is_real))

    def _can_enter(self, item: ast.withitem, level: Level) -> bool:
        node, context = item.context_expr, level.context
        if (file := closed_file(item, level)) is not None:
            return bool(set(str(attribute(file, "mode"))) & set("wax"))
        if closed_writer(item, level) is not None:
            return True
        effects = self.effects([item], level)
        if not effects.is_repeatable or effects.changed(Kind.SET):
            return False
        manager = live_value(getattr(node, "func", node), context)
        if (is_a(manager, type) and is_users_class(manager)) or _is_users_generator(manager, self.flow):
            return item.optional_vars is None
        return syntax.called_name(node) in _SETTINGS or type(manager).__name__ in _LOCKS


def closed_file(item: ast.withitem, level: Level) -> Any:
    """The file of `with open(...) as f`; None for any other context."""
    file = live_value(item.optional_vars, level.context) if item.optional_vars else UNKNOWN
    is_plain_file = is_a(file, FILE) and type(file).__name__ in ("TextIOWrapper", "BufferedWriter", "BufferedReader")
    return file if is_plain_file and syntax.called_name(item.context_expr) == "open" else None


def closed_writer(item: ast.withitem, level: Level) -> Any:
    """That of `with SummaryWriter(...) as writer`, which opens a new file at its next use; else None."""
    writer = live_value(item.optional_vars, level.context) if item.optional_vars else UNKNOWN
    return writer if is_a(writer, SUMMARY_WRITER) else None


def _is_users_generator(manager: Any, flow: Flow) -> bool:
    wrapped: Any = fields(manager).get("__wrapped__") if is_a(manager, "types.FunctionType") else None
    return is_a(wrapped, "types.FunctionType") and flow.definition(wrapped) is not None


def _operands(call: ast.Call) -> list[ast.expr]:
    return [call.func, *call.args, *(keyword.value for keyword in call.keywords)]


@functools.lru_cache(maxsize=256)
def _first_turn(loop: ast.For) -> ast.For:
    return ast.copy_location(ast.For(loop.target, loop.iter, [], []), loop)


def _loaded(node: ast.AST) -> ast.AST:
    return node.context_expr if isinstance(node, ast.withitem) else node
