"""Shims: changes in memory that let a library run on a newer version of another. No installed file is touched.

| Name | What it does |
|---|---|
| `names:LIBRARY` | Gives a library back each removed name that has an exact successor. |
| `comparisons:MODULE` | Makes the NumPy comparisons in one module ignore a numeric `dtype`, as they used to. |

A patch that needs several shims separates their names by spaces.
"""

from __future__ import annotations

import contextlib
import functools
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

from trainwatch.libraries.wrapping import Wrapping
from trainwatch.machine.versions.installed import loaded
from trainwatch.machine.versions.kinds import ComparisonDtype, Member, Name, Removal
from trainwatch.machine.versions.removals import RELEASES
from trainwatch.values import UNKNOWN, fields, resolve

_Assignment = tuple[Any, str, Any]  # the owner, the attribute and its new value

_installed: dict[str, tuple[int, contextlib.ExitStack]] = {}  # by name: how many patches need it, and its undoing


def exists(shims: str) -> bool:
    return all(name.partition(":")[0] in _KINDS for name in shims.split())


def switch(shims: str, on: bool) -> None:
    """A shim stays until the last patch that needs it is undone."""
    for name in shims.split():
        users, undoing = _installed.pop(name, (0, contextlib.ExitStack()))
        if on:
            _installed[name] = users + 1, undoing
            undoing.enter_context(applied(name))  # again, because more may have been imported since
        elif users > 1:
            _installed[name] = users - 1, undoing
        else:
            undoing.close()


def remove_all() -> None:
    while _installed:
        _installed.popitem()[1][1].close()


@contextlib.contextmanager
def applied(shims: str) -> Iterator[None]:
    wrapping = Wrapping()
    try:
        for name in shims.split():
            kind, _, subject = name.partition(":")
            for assignment in list(_KINDS[kind](subject)):
                wrapping.replace(*assignment)
        yield
    finally:
        wrapping.undo()


def restorations(library: str, removal: Removal) -> Iterator[_Assignment]:
    """What would bring back one removed name, as far as its owner and its successor are loaded."""
    if isinstance(removal, Name) and removal.new and removal.is_same:
        owner, successor = sys.modules.get(removal.module), resolve(removal.new.replace(":", ".").rstrip("."))
        if owner and successor is not UNKNOWN and removal.old not in vars(owner):
            yield owner, removal.old, successor
    if isinstance(removal, Member) and removal.new.isidentifier() and library == "pandas":  # NumPy's classes are frozen
        for cls in (resolve(f"pandas.{name}") for name in removal.classes.split()):
            if cls is not UNKNOWN and not hasattr(cls, removal.old):
                yield cls, removal.old, getattr(cls, removal.new)


def _names(library: str) -> Iterator[_Assignment]:
    for each in RELEASES:
        if each.library == library and each.holds_for(loaded(library)):
            for removal in each.removed:
                yield from restorations(library, removal)


def _comparisons(module: str) -> Iterator[_Assignment]:
    numpy, owner = sys.modules["numpy"], sys.modules.get(module)
    lenient = types.ModuleType("numpy")
    vars(lenient).update({name: _lenient(getattr(numpy, name)) for name in ComparisonDtype.functions})
    vars(lenient)["__getattr__"] = functools.partial(getattr, numpy)
    for name, value in fields(owner).items():
        if value is numpy:
            yield owner, name, lenient
        for function in ComparisonDtype.functions:
            if value is getattr(numpy, function):
                yield owner, name, getattr(lenient, function)


def _lenient(ufunc: Any) -> Callable[..., Any]:
    def compare(*args: Any, dtype: Any = None, **options: Any) -> Any:
        is_numeric = dtype is not None and sys.modules["numpy"].dtype(dtype).kind in "iufc"
        return ufunc(*args, dtype=None if is_numeric else dtype, **options)

    vars(compare).update({method: getattr(ufunc, method) for method in ("outer", "reduce", "accumulate", "at")})
    return compare


_KINDS: dict[str, Callable[[str], Iterator[_Assignment]]] = {"names": _names, "comparisons": _comparisons}
