"""Native code of an unknown library: a run cannot see into it, so it stops there until the user allows the call."""

from __future__ import annotations

import functools
import itertools
import os
import re
import sys
import traceback
import types
from collections.abc import Iterable, Mapping
from typing import Any

from trainwatch.libraries.static import class_module, class_name, library_of
from trainwatch.notebook.history import is_standard_module
from trainwatch.notebook.source import INSTRUMENTED
from trainwatch.sandbox.following import home_of, is_bridge
from trainwatch.sandbox.guard import Barrier, Guard
from trainwatch.sandbox.instrument import HOOKS
from trainwatch.values import is_a, type_name

_MAY_WRITE = re.compile(r"(?i)write|save|dump|store|export|upload|send|delete|remove|commit|create|^put|^sink")
_MAY_CHANGE = re.compile(
    r"(?i)pop|drop|replace|require|insert|append|clear|truncate|resize|modify|move|copy_?to|add|del"
)
_SETTER = re.compile(r"(?i)set|enable|disable|seed|register|init|reset|config|use_")
_WRITING_MODE = re.compile(r"[wax][bt]?[+-]?|r[bt]?\+[bt]?")
_PATH = re.compile(r".*[\\/].*|.+\.\w{1,8}")


def hooks_of(namespace: Mapping[str, Any]) -> Any:
    """Those of the sandbox that these globals belong to; None for real ones."""
    behind = namespace.get("__builtins__")
    return dict.get(behind, HOOKS) if isinstance(behind, dict) else None


def library_at_work(frames: Iterable[types.FrameType]) -> list[types.FrameType]:
    """The innermost frames, if they are those of a followed library and not the user's. `frames` begins innermost."""
    own = (frame for frame in frames if hooks_of(frame.f_globals))
    return list(itertools.takewhile(lambda frame: not frame.f_code.co_filename.startswith(INSTRUMENTED), own))


def package_of(frame: types.FrameType) -> str:
    return _top(frame.f_globals.get("__name__"))


class Unseen(str):
    """The reason for a stop at a call that the user could allow."""

    call: str

    def __new__(cls, call: str) -> Unseen:
        reason = super().__new__(cls, f"`{call}` runs native code, which trainwatch cannot see into")
        reason.call = call
        return reason


class Gate:
    """A package with an allowed call is *opened*: it runs as it is, and each call into it is checked here."""

    def __init__(self, guard: Guard) -> None:
        self._guard, self._permits = guard, guard.budget.permits
        self.opened = self._permits.packages | self._permits.readers

    def barrier(self, package: str, name: str) -> Any:
        """For a native function or class."""
        own = f"{package}.{name}"
        if is_standard_module(package) and package != "builtins" and not is_bridge(package):
            return Barrier(self._guard, self._refusal(own))  # we know what these do, so there is nothing to ask
        return Barrier(self._guard, lambda: self._refusal(_entry() or own))

    def stop_at_import(self) -> None:
        """A library loads more native code. Where the user's own line does, there is no call to allow."""
        if call := _entry():
            self._guard.stop(self._refusal(call))

    def admitted(self, value: Any, package: str, name: str) -> Any:
        """A function or class of an opened package. One that writes might be handed on, past `callee`."""
        return Barrier(self._guard, _may_write(f"{package}.{name}")) if _MAY_WRITE.search(name) else value

    def shares(self, value: Any) -> bool:
        """An open file or database that has no copy. The user's own loader reads through the same one."""
        return _library(type(value)) in self._permits.readers - self._permits.packages

    def owns(self, value: Any) -> bool:
        return bool(self.opened) and _library(type(value)) in self.opened

    def callee(self, function: Any) -> Any:
        package, name = _name(function)
        return functools.partial(self._call, function, package, name) if package in self.opened else function

    def container(self, owner: Any) -> Any:
        if self.shares(owner):
            self._guard.stop(f"the code would write into a `{type_name(owner)}` of `{_library(type(owner))}`")
        return owner

    def _call(self, function: Any, package: str, name: str, /, *args: Any, **kwargs: Any) -> Any:
        call, given = f"{package}.{name}", [*args, *kwargs.values()]
        has_path = any(map(_is_path, given))
        modes = given if has_path else [kwargs.get("mode")]
        has_writing_mode = any(type(mode) is str and _WRITING_MODE.fullmatch(mode) for mode in modes)
        if _MAY_WRITE.search(name) or has_writing_mode or kwargs.get("write") is True:
            self._guard.stop(_may_write(call))
        is_a_setting = _SETTER.match(name) and not _is_method_of_an_object(function)
        works_on_results = package in self._permits.packages and not has_path
        only_reads = not (is_a_setting or _MAY_CHANGE.match(name)) and (
            works_on_results or self._permits.is_reading_samples
        )
        if not (only_reads or call in self._permits.allowed):
            self._guard.stop(self._refusal(call))
        return function(*args, **kwargs)

    def _refusal(self, call: str) -> str:
        package, _, name = call.partition(".")
        if is_standard_module(package) or name.startswith("__"):
            return f"the code uses `{name}`, which is not known to be harmless"
        if _MAY_WRITE.search(name):
            return _may_write(call)
        if self._permits.is_reading_samples:
            self._permits.readers.add(package)
        return Unseen(call)


def _may_write(call: str) -> str:
    return f"the code calls `{call}`, which may write"


def _entry() -> str | None:
    """The call by which the run has entered the library that now wants native code."""
    frames = library_at_work(frame for frame, _ in traceback.walk_stack(sys._getframe()))
    frames = [frame for frame in frames if not is_standard_module(package_of(frame))]
    if not frames:
        return None
    package = package_of(frames[0])
    inward = list(itertools.takewhile(lambda frame: package_of(frame) == package, frames))[::-1]
    frame = next((each for each in inward if not _is_wrapper(each.f_code)), inward[0])
    code = frame.f_code
    if code.co_name.startswith("__") and code.co_argcount:
        owner: Any = frame.f_locals.get(code.co_varnames[0])
        return f"{package}.{class_name(owner) if is_a(owner, type) else type_name(owner)}"
    return f"{package}.{code.co_name}"


def _is_wrapper(code: types.CodeType) -> bool:
    return bool(set(code.co_freevars) - {"__class__"})


def _name(function: Any) -> tuple[str, str]:
    """The package that a callable belongs to, and its own name."""
    if is_a(function, types.MethodType):
        function = function.__func__
    if is_a(function, type):
        return _library(function), class_name(function)
    if is_a(function, types.BuiltinFunctionType):
        is_method = _is_method_of_an_object(function)
        return _library(type(function.__self__)) if is_method else _top(home_of(function)), function.__name__
    if is_a(function, types.FunctionType) or "cython_function" in type_name(function):
        return _top(function.__module__), function.__name__
    return _library(type(function)), type_name(function)


def _library(cls: Any) -> str:
    return _top(home_of(cls)) if class_module(cls) == "builtins" else library_of(cls)


def _top(module: str | None) -> str:
    return str(module).partition(".")[0]


def _is_method_of_an_object(function: Any) -> bool:
    owner = function.__self__ if is_a(function, types.MethodType, types.BuiltinFunctionType) else None
    return owner is not None and not is_a(owner, type, types.ModuleType) and type_name(owner) != "PyCapsule"


def _is_path(value: Any) -> bool:
    if type(value) is str:
        return len(value) < 4096 and (bool(_PATH.fullmatch(value)) or os.path.exists(value))
    return is_a(value, "pathlib.PurePath") or (type(value) in (list, tuple) and any(map(_is_path, value[:1])))
