"""`Hooks`: compiles the user's code for a run, and answers the calls that `instrument` puts into any code."""

from __future__ import annotations
import __future__

import ast
import sys
from collections.abc import Iterable
from types import CodeType
from typing import Any

from trainwatch.libraries.static import class_dict
from trainwatch.notebook.source import INSTRUMENTED, Source
from trainwatch.sandbox import allocations
from trainwatch.sandbox.guard import Guard, Stop
from trainwatch.sandbox.instrument import HOOKS, Rewriter
from trainwatch.sandbox.natives import Gate, hooks_of
from trainwatch.sandbox.observer import Observer
from trainwatch.values import UNKNOWN, is_a, type_name


class Hooks:
    Stop = Stop

    def __init__(self, guard: Guard, observer: Observer) -> None:
        self.observer = observer
        self.check = guard.check
        self.sources: dict[str, Source] = {}  # by the file name of their instrumented code
        self._guard = guard
        self._mark = object()
        self.gate = Gate(guard)
        self.callee, self.container = self.gate.callee, self.gate.container
        self._rewriter = Rewriter(observer, checks_calls=bool(self.gate.opened))
        self._places = self._rewriter.places

    def compile(self, source: Source, node: ast.stmt | ast.expr) -> CodeType:
        filename = f"{INSTRUMENTED} {id(source):x}>"
        self.sources[filename] = source
        flags = __future__.annotations.compiler_flag
        is_value = isinstance(node, ast.expr)
        body = self._rewriter.rewrite(source, node if is_value else [node])
        tree = ast.Expression(body) if is_value else ast.Module(body, [])
        try:
            code: CodeType = compile(ast.fix_missing_locations(tree), filename, "eval" if is_value else "exec", flags)
            return code
        except SyntaxError:
            self._guard.stop(f"line {node.lineno} of {source.label} cannot run outside its cell")

    def seen(self, place: int, value: Any) -> Any:
        self.observer.seen(*self._places[place], value)
        return self.observer.in_place_of(value)

    def passed(self, value: Any = None) -> Any:
        self.observer.passed()
        return value

    def loop(self, place: int, items: Iterable[Any]) -> Iterable[Any]:
        return self.observer.loop(*self._places[place], items, sys._getframe(1))

    def substitute(self, place: int) -> Any:
        value = self.observer.substitute(*self._places[place], sys._getframe(1))
        if value is UNKNOWN:
            raise
        return value

    def sized(self, maker: str, *arguments: Any) -> tuple[Any, ...]:
        allocations.check_size(self._guard, maker, arguments)
        return arguments

    def target(self, owner: Any) -> Any:
        """The classes, functions and constants of libraries are shared with the kernel, so they take no assignment."""
        is_shared_class = is_a(owner, type) and HOOKS not in vars(owner)
        is_constant = is_a(owner, "enum.Enum", "numpy.dtype") and HOOKS not in vars(type(owner))
        if is_shared_class or is_constant or (is_a(owner, "types.FunctionType") and not self.is_instrumented(owner)):
            self._guard.stop("the code changes a class, a function or a constant of a library")
        if self.gate.owns(owner):
            self._guard.stop(f"the code changes a `{type_name(owner)}`, which may stand for a setting or a file")
        return owner

    def own(self, cls: type) -> type:
        """Marks a class as the sandbox's own. Its `__del__` would run after the guards have gone."""
        if "__del__" in vars(cls):
            delattr(cls, "__del__")
        type.__setattr__(cls, HOOKS, self._mark)
        return cls

    def owns(self, cls: type) -> bool:
        """False for the class of an earlier sandbox."""
        return class_dict(cls).get(HOOKS) is self._mark

    def is_instrumented(self, function: Any) -> bool:
        """Whether it is this sandbox's version of a function: the user's, or that of a library which is followed."""
        function = function.__func__ if is_a(function, "types.MethodType") else function
        return is_a(function, "types.FunctionType") and hooks_of(function.__globals__) is self
