"""Replaces attributes of a library's modules, classes and objects, and puts them back."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from types import FrameType, MethodType
from typing import Any

NOTE = "_trainwatch"  # the attribute under which a library's object carries what was noted
Witness = Callable[..., "bytes | None"]  # takes a snapshot of an error, its traceback and the worker's dataset
_ABSENT = object()


class _ForInstances:
    def __init__(self, real: Any, wrapper: Any) -> None:
        self._real, self._wrapper = real, wrapper

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self._real if instance is None else MethodType(self._wrapper, instance)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """For a tool that takes a method from the class's `__dict__`."""
        return self._real(*args, **kwargs)


class Wrapping:
    def __init__(self) -> None:
        self._replaced: list[tuple[Any, str, Any, Any]] = []

    def replace(self, owner: Any, name: str, wrapper: Any) -> None:
        self._replaced.append((owner, name, vars(owner).get(name, _ABSENT), wrapper))
        setattr(owner, name, wrapper)

    def replace_for_instances(self, cls: type, name: str, wrapper: Any) -> None:
        """The class itself still gives the real method, so no table, alias or pickle takes hold of the wrapper."""
        self.replace(cls, name, _ForInstances(getattr(cls, name), wrapper))

    def observe(
        self, module: Any, method: str, before: Any = None, after: Any = None, only_instances: bool = False
    ) -> None:
        """`before` gets a call's arguments, and `after` its result and then its arguments.

        `method` is such as `Pool.imap`. If this version has none by that name, nothing happens.
        """
        *path, name = method.split(".")
        try:
            owner = functools.reduce(getattr, path, module)
            real = getattr(owner, name)
        except AttributeError:
            return

        @functools.wraps(real)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            quietly(before, args, kwargs)
            try:
                result = real(*args, **kwargs)
            except BaseException as error:
                hide_the_catching_frame(error)
                del args, kwargs  # the error's frames still lead to this one, which no one can clear
                raise
            quietly(after, (result, *args), kwargs)
            return result

        (self.replace_for_instances if only_instances else self.replace)(owner, name, wrapper)

    def undo(self) -> None:
        while self._replaced:
            owner, name, own, wrapper = self._replaced.pop()
            if vars(owner).get(name) is wrapper:  # or else another tool has wrapped ours, and still calls it
                delattr(owner, name) if own is _ABSENT else setattr(owner, name, own)


def is_a_wrapper(frame: FrameType) -> bool:
    """A traceback lacks these frames, but the frames below one still lead back through it."""
    return frame.f_globals is globals()


def callers() -> Iterator[FrameType]:
    """For a note: the frame that has called the wrapped method, and then those around it."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        if not str(frame.f_globals.get("__name__")).startswith(f"{__package__}."):
            yield frame
        frame = frame.f_back


def hide_the_catching_frame(error: BaseException) -> None:
    """For the bare `raise` that follows. Before Python 3.11 that takes its traceback from `sys.exc_info()`."""
    error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
    if sys.version_info < (3, 11):
        with contextlib.suppress(ImportError, AttributeError):  # not CPython
            import ctypes

            info = [ctypes.py_object(part) for part in (type(error), error, error.__traceback__)]
            for part in info:
                ctypes.pythonapi.Py_IncRef(part)  # the call below takes over these references
            ctypes.pythonapi.PyErr_SetExcInfo(*info)


def quietly(note: Callable[..., None] | None, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    if note is not None:
        try:  # noqa: SIM105 - this runs for each batch, and `suppress` is slower
            note(*args, **kwargs)
        except Exception:
            pass
