"""All code that has fed the failing expression: through variables, loops, filters, datasets and returned functions.

`Expr.trail` follows one value along one way. This takes every way, as a list may be empty for the sake of another.
"""

from __future__ import annotations

import ast
import itertools
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from trainwatch.capture.crash import Crash
from trainwatch.capture.trace import can_evaluate, evaluable
from trainwatch.evidence.code.conditions import loops_around, tests_before
from trainwatch.evidence.code.history import cells_with
from trainwatch.libraries.caches import innermost
from trainwatch.libraries.static import class_member
from trainwatch.notebook import syntax
from trainwatch.origin import names, trail
from trainwatch.origin.expr import Expr, Scope
from trainwatch.values import LOADER, UNKNOWN, attribute, is_a

_MOST_FEEDS = 500
_ADDING = {"append", "extend", "add", "update", "insert"}


@dataclass(frozen=True, eq=False)
class Feed:
    expr: Expr
    into: Feed | None = None

    @property
    def way(self) -> list[Expr]:
        """Itself, and then each expression on the way to the failure."""
        return [self.expr, *self.into.way] if self.into else [self.expr]


def feeds(crash: Crash, is_followed: Callable[[Feed], bool] = lambda _: True) -> Iterator[Feed]:
    """The nearest first."""
    pending, seen = deque(map(Feed, failing_parts(crash))), set[object]()
    while pending and len(seen) < _MOST_FEEDS:
        feed = pending.popleft()
        caller = feed.expr.scope.caller
        key = feed.expr.node, caller and caller.node
        if isinstance(feed.expr.node, ast.expr) and key not in seen and is_followed(feed):
            seen.add(key)
            yield feed
            pending += (Feed(each.whole, feed) for each in _inputs(crash, feed))


def failing_parts(crash: Crash) -> list[Expr]:
    """The failing expression. Where the user's own check has failed, that is its test."""
    site, statement = crash.site, crash.site.statement.node
    if not crash.sites:
        return []
    if is_own_check(crash):
        check = site.enclosing(ast.Assert, ast.If)
        return [site.at(check.node.test)] if check else []
    if isinstance(crash.error, NameError):  # the loop that was to set it may have had no turn
        bound = names.binding(site) if isinstance(site.node, ast.Name) else None
        return list(loops_around(bound)) if bound else []
    if isinstance(statement, ast.Assign) and site.node in statement.targets:
        return [site.at(statement.value)]
    if isinstance(crash.error, ZeroDivisionError) and isinstance(site.node, ast.BinOp):
        return site.operands[1:]
    return [site] if isinstance(site.node, ast.expr) else site.operands


def is_own_check(crash: Crash) -> bool:
    return isinstance(crash.site.statement.node, (ast.Assert, ast.Raise)) and not crash.raised_in_library


def live_value(code: Expr) -> Any:
    """`Expr.value` also reads a variable that is gone from its definition, and misses what was added to it since."""
    is_target = isinstance(getattr(code.node, "ctx", None), ast.Store)
    return code.value if isinstance(code.node, ast.Attribute) or (not is_target and can_evaluate(code)) else UNKNOWN


def traced_value(crash: Crash, code: Expr) -> Any:
    """The live value, or else the last one that it has when the call around it is made again on copies."""
    value = live_value(code)
    root = evaluable(code) if value is UNKNOWN else None
    return crash.trace(root).values.get(code.node, UNKNOWN) if root else value


def callee_of(call: Expr) -> Any:
    """Of a method it is the member of the class, as that is there even where the object is gone."""
    receiver, home = call.receiver, call.enclosing(ast.ClassDef)
    if receiver is None or is_a(receiver.value, type):
        return call.callee
    is_own = receiver.value is UNKNOWN and receiver.text == "self" and home is not None
    cls: Any = call.scope.globals.get(home.node.name) if home and is_own else type(receiver.value)
    member = class_member(cls, call.called) if is_a(cls, type) else UNKNOWN
    return call.callee if member is UNKNOWN else member


def _inside(call: Expr) -> Scope | None:
    callee, owner = callee_of(call), UNKNOWN
    if call.receiver and not is_a(call.receiver.value, type) and type(callee) is not staticmethod:
        owner = None if call.receiver.value is UNKNOWN else call.receiver.value
    function = callee.__func__ if type(callee) in (staticmethod, classmethod) else callee
    return call.scope.enter(innermost(function), call, owner)


def _inputs(crash: Crash, feed: Feed) -> Iterator[Expr]:
    expr, node = feed.expr, feed.expr.node
    if isinstance(getattr(node, "ctx", None), ast.Store):
        yield from _stored(expr)
    elif isinstance(node, ast.Name):
        bound = names.binding(expr)
        yield from _bound(bound) if bound else ()
        yield from _additions(expr, _homes(crash, expr, bound))
    elif isinstance(node, ast.Attribute):
        made = next(itertools.islice(trail.trail(expr, through_computation=False), 1, None), None)
        yield from (made, *_deciders(made)) if made else expr.operands
        yield from _additions(expr, [expr.scope, *([made.scope] if made else [])])
    elif isinstance(node, ast.Call):
        yield from _results(crash, feed)
    elif isinstance(node, syntax.COMPREHENSIONS):
        yield from (*(expr.at(loop.iter) for loop in node.generators), *_deciders(expr), *expr.operands)
    elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Sub):
        yield expr.at(node.left)
    elif not isinstance(getattr(node, "op", None), ast.Invert):  # `~` keeps what is not in a set
        yield from expr.operands


def _bound(target: Expr) -> list[Expr]:
    """A parameter and an import have no expression of their own."""
    return [target] if isinstance(target.node, ast.Name) else [*filter(None, [names.assigned(target)])]


def _stored(target: Expr) -> Iterator[Expr]:
    statement = target.statement
    is_added = isinstance(statement.node, ast.AugAssign) or isinstance(target.node, ast.Subscript)
    yield from filter(None, [target.at(statement.node.value) if is_added else names.assigned(target)])
    yield from _deciders(target)
    is_certain = target.source.parents[statement.node] is (target.scope.function or target.source.tree) and not is_added
    if isinstance(target.node, ast.Attribute):
        yield from _additions(target, [target.scope])
    elif isinstance(target.node, ast.Name) and not is_certain and (earlier := names.binding(target)):
        yield from _bound(earlier)


def _deciders(code: Expr) -> Iterator[Expr]:
    """The collections without whose items this code does not run."""
    yield from loops_around(code)
    for test, outcome in tests_before(code):
        is_search = isinstance(test.node, ast.Compare) and isinstance(test.node.ops[0], (ast.In, ast.NotIn))
        if outcome and is_search:
            yield test.operands[1]


def _homes(crash: Crash, name: Expr, bound: Expr | None) -> list[Scope]:
    """Where code may have added to a variable."""
    if bound is None or names.is_local(name.scope, name.text):
        return [name.scope]
    return [name.scope, bound.scope] if name.source.file else [name.scope, *cells_with(crash, name.text)]


def _additions(holder: Expr, homes: list[Scope]) -> Iterator[Expr]:
    for code in (each for home in homes for each in home.everything()):
        is_stored = isinstance(code.node, ast.Subscript) and isinstance(code.node.ctx, ast.Store)
        whole = code.receiver if is_stored or code.called in _ADDING else None
        while whole and whole.text != holder.text and (isinstance(whole.node, ast.Subscript) or whole.called):
            whole = whole.receiver  # as in `by_class[name].append(path)`
        if whole and whole.text == holder.text:
            yield from [code] if is_stored else [*code.arguments, *_deciders(code)]


def _results(crash: Crash, feed: Feed) -> Iterator[Expr]:
    call = feed.expr
    if is_a(call.callee, type):
        yield from list(_sizing(crash, feed)) or call.operands
    elif inside := _inside(call):
        exits = (each for each in inside.everything() if isinstance(each.node, (ast.Return, ast.Yield, ast.YieldFrom)))
        for each in exits:
            yield from (*each.operands, *_deciders(each))
        yield from [inside.at(inside.function.body)] if isinstance(inside.function, ast.Lambda) else ()
    else:
        yield from call.operands


def _sizing(crash: Crash, feed: Feed) -> Iterator[Expr]:
    """Where the constructor of one of the user's datasets sets the attributes that tell its length."""
    call, cls = feed.expr, feed.expr.callee
    in_libraries = (value for frame in crash.frames if not frame.expr for value in frame.locals.values())
    held = [*(each.value for each in feed.way), *in_libraries]
    live = [*held, *(attribute(value, "dataset") for value in held if is_a(value, LOADER))]
    owner = next((value for value in live if type(value) is cls), None)
    methods = (call.scope.enter(attribute(cls, name), None) for name in ("__len__", "__iter__"))
    sizing, init = next(filter(None, methods), None), call.scope.enter(attribute(cls, "__init__"), call, owner)
    if sizing is None or init is None:
        return
    used = {each.text for each in sizing.everything() if isinstance(each.node, ast.Attribute)}
    helpers = (_inside(each) for each in init.everything() if each.receiver and each.called)
    for scope in (init, *filter(None, helpers)):
        for code in scope.everything():
            if isinstance(code.node, ast.Attribute) and code.text in used:
                yield code
