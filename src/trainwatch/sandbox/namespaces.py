"""The globals of a run. Each name is copied when it is first read."""

from __future__ import annotations

import builtins
import functools
import sys
import types
from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any

from trainwatch.notebook.source import MAGIC
from trainwatch.sandbox import attributes
from trainwatch.sandbox.copying import Copying
from trainwatch.sandbox.instrument import HOOKS, OWNER
from trainwatch.values import is_a


class _FirstRead(dict[str, Any]):
    """Serves as `__builtins__`, where Python looks for every name that the shadow's globals do not hold yet."""

    def __init__(self, copier: Copying, shadow: dict[str, Any], real: Mapping[str, Any]) -> None:
        self.copier, self.shadow, self.real = copier, shadow, real
        self.deleted: set[str] = set()  # instrumented code adds to it
        hooks = copier.hooks
        self.guarded = {
            OWNER: functools.partial(attributes.owner_for, copier),
            "getattr": functools.partial(attributes.get_attribute, copier),
            "globals": lambda: _Globals(shadow, self),
            "vars": functools.partial(_variables_of, copier),
            "setattr": lambda owner, name, value: setattr(hooks.target(owner), name, value),
            "delattr": lambda owner, name: delattr(hooks.target(owner), name),
            MAGIC: lambda: copier.guard.stop("the code uses a magic or a shell command"),
        }
        # C code reads these from the dict itself.
        self.update({HOOKS: hooks, "__import__": self._import, "__build_class__": builtins.__build_class__})

    def _import(self, name: str, *how: Any, **options: Any) -> Any:
        # C code that imports for itself passes an empty list, and needs the real module.
        if how[2:3] == ([],):
            return builtins.__import__(name, *how)
        return self.copier.imports.statement(name, *how, **options)

    def with_copies_of(self, names: list[str]) -> dict[str, Any]:
        """Copies these globals now. It gives no keywords, so that it can stand in a call."""
        for name in names:
            if name in self.real and name not in self.shadow and name not in self.deleted:
                self.__missing__(name)
        return {}

    def __missing__(self, name: str) -> Any:
        if name in self.real and name not in self.deleted:
            self.shadow[name] = self.copier.copy(self.real[name])
            return self.shadow[name]
        self[name] = self.guarded.get(name) or self.copier.copy(vars(builtins)[name])
        return self[name]


class _Globals(MutableMapping[str, Any]):
    """What `globals()` gives. It has the names that have not been read yet too."""

    def __init__(self, shadow: dict[str, Any], behind: _FirstRead) -> None:
        self._shadow, self._behind = shadow, behind

    def __getitem__(self, name: str) -> Any:
        self._behind.with_copies_of([name])
        return self._shadow[name]

    def __setitem__(self, name: str, value: Any) -> None:
        self._shadow[name] = value

    def __delitem__(self, name: str) -> None:
        self._behind.with_copies_of([name])
        self._behind.deleted.add(name)
        del self._shadow[name]

    def __iter__(self) -> Iterator[str]:
        unread = (name for name in self._behind.real if name not in self._behind.deleted)
        return iter(dict.fromkeys([*unread, *self._shadow]))

    def __len__(self) -> int:
        return sum(1 for _ in self)


def _variables_of(copier: Copying, *owner: Any) -> Any:
    """Stands in for `vars`."""
    if not owner:
        return sys._getframe(1).f_locals
    return attributes.get_attribute(copier, owner[0], "__dict__") if is_a(owner[0], types.ModuleType) else vars(*owner)


def fill_namespace(copier: Copying, shadow: dict[str, Any], real: Mapping[str, Any]) -> dict[str, Any]:
    """Makes `shadow` a namespace that copies each of the real names when it is first read."""
    shadow.update({name: real[name] for name in ("__name__", "__package__", "__file__") if name in real})
    shadow["__builtins__"] = _FirstRead(copier, shadow, real)
    copier.namespaces.append(shadow)
    return shadow


def visible_names(namespace: Mapping[str, Any]) -> Mapping[str, Any]:
    """A namespace with the names that it would copy on first read. A real one is returned as it is."""
    behind = namespace.get("__builtins__")
    if type(behind) is not _FirstRead:
        return namespace
    return {name: value for name, value in {**behind.real, **namespace}.items() if name != "__builtins__"}
