"""The caches that a value has passed through, and what they answer with and without their entries."""

from __future__ import annotations

import ast
import os
import sys
import types
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from trainwatch.capture.crash import Crash
from trainwatch.capture.trace import evaluable
from trainwatch.evidence.code.conditions import simple_tests
from trainwatch.evidence.code.feeds import callee_of
from trainwatch.evidence.files.paths import tested_path, writes_to
from trainwatch.libraries.caches import innermost, memos_of
from trainwatch.model.diagnosis import Cache
from trainwatch.notebook.history import Notebook
from trainwatch.notebook.source import Source
from trainwatch.origin.expr import Expr, Scope
from trainwatch.plan.caches import function_named, table_of
from trainwatch.sandbox import Observer, Sandbox
from trainwatch.sandbox.guard import sheltered
from trainwatch.values import UNKNOWN, fields, path_of
from trainwatch.values.digests import Digest, digest_of


@dataclass(frozen=True)
class Cached:
    cache: Cache
    use: Expr  # the call of the function, or the test for the file
    name: str  # for a sentence, such as "the `lru_cache` of `load`"
    is_on_disk: bool = False


def caches_at(crash: Crash, code: Expr) -> Iterator[Cached]:
    """Those that this piece of code has its value from."""
    if isinstance(code.node, ast.Call):
        yield from filter(None, [_of_function(code), *_files(crash, _outermost(code))])
        if code.called.startswith(("load", "read")):
            yield from _files(crash, code.scope)


def _outermost(call: Expr) -> Scope | None:
    """The inside of the very function that is called, though it may be a decorator's wrapper."""
    return call.scope.enter(callee_of(call), call, unwraps=False)


def _of_function(call: Expr) -> Cached | None:
    function, outermost = callee_of(call), _outermost(call)
    memos, inside = memos_of(function), call.scope.enter(innermost(function), call)
    table = "" if memos or outermost is None else _table_in(outermost, function)
    dotted = _dotted_name(function, call) if memos or table else None
    if not (dotted and inside and inside.function):
        return None
    cache, name = Cache(inside.source.span(inside.function.lineno), dotted, table), dotted.rpartition(".")[2]
    kind = " and the ".join(memo.kind for memo in memos) or f"dict `{table}`"
    return Cached(cache, call, f"the {kind} of `{name}`", any(memo.is_on_disk for memo in memos))


def _dotted_name(function: Any, call: Expr) -> str | None:
    """A name by which the click finds it again."""
    inner = innermost(function)
    home = str(getattr(inner, "__module__", "")) if type(inner) is types.FunctionType else ""
    names = [f"{home}.{inner.__qualname__}"] if home else []
    for module in (home, str(call.scope.globals.get("__name__"))):
        names += [f"{module}.{name}" for name, value in fields(sys.modules.get(module)).items() if value is function]
    return next((name for name in names if function_named(name, call.scope.notebook) is function), None)


def _table_in(scope: Scope, function: Any) -> str:
    """The name of a dict in which the function looks up and stores answers, and with which it does nothing else."""
    code = scope.everything()
    stores = (each for each in code if isinstance(each.node, ast.Subscript) and isinstance(each.node.ctx, ast.Store))
    for name in (store.node.value.id for store in stores if isinstance(store.node.value, ast.Name)):
        uses = [each.parent for each in code if isinstance(each.node, ast.Name) and each.text == name]
        kinds = (ast.Subscript, ast.Compare)
        is_lookup = all(use and (isinstance(use.node, kinds) or use.text == f"{name}.get") for use in uses)
        if is_lookup and uses[1:] and table_of(function, name):
            return name
    return ""


def _files(crash: Crash, scope: Scope | None) -> Iterator[Cached]:
    """The files that some code tests for, reads if they are there, and writes otherwise."""
    code = scope.everything() if scope else []
    for choice in (each for each in code if isinstance(each.node, ast.If)):
        for test, _ in simple_tests(choice.at(choice.node.test), True):
            given = tested_path(test)
            written = (_bare(path) for each in code if given and each.called for path in writes_to(each))
            path = path_of(_value_in_call(crash, given)) if given and _bare(given) in written else None
            if path and os.path.isfile(path):
                yield Cached(Cache(test.span, file=os.path.abspath(path)), test, f"the cache file `{path}`", True)


def _bare(path: Expr) -> str:
    return _bare(path.arguments[0]) if path.called in ("Path", "str") and len(path.arguments) == 1 else path.text


def _value_in_call(crash: Crash, expr: Expr) -> Any:
    """A wrapper's variables are known only inside a call of it."""
    root = evaluable(expr.scope.caller) if expr.value is UNKNOWN and expr.scope.locals is None else None
    return crash.trace(root).values.get(expr.node) if root else crash.observe(expr)


class _Answers(Observer):
    def __init__(self, call: ast.AST) -> None:
        self._call = call
        self.digests: list[Digest] = []

    def traces(self, source: Source, node: ast.expr | ast.stmt) -> bool:
        return node is self._call

    def seen(self, source: Source, node: Any, value: Any) -> None:
        self.digests.append(digest_of(value))  # now, as the code may go on to change it


def answers(crash: Crash, cached: Cached, prepare: Callable[[Sandbox, Cache, Notebook], None]) -> list[Digest]:
    """What the call gives on copies, each time that it is made."""
    root, seen = evaluable(cached.use), _Answers(cached.use.node)
    if root is None:
        return []
    scope = root.scope

    def call() -> None:
        prepare(box, cached.cache, crash.notebook)
        box.evaluate(root.source, root.node, scope.loop_variables, scope.locals or {}, scope.globals)

    with sheltered(), Sandbox(crash.notebook, crash.allowance.for_code(1 / 2), seen) as box:
        box.run(call)
    return seen.digests
