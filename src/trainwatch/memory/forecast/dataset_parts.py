"""What a data set holds and its code reaches, by the user's names. Nothing here runs that code."""

from __future__ import annotations

import types
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from torch.utils.data import Dataset

from trainwatch.libraries.caches import wrapped_by
from trainwatch.libraries.others import CACHED_FUNCTION
from trainwatch.libraries.static import UNKNOWN, attributes, class_member, type_name
from trainwatch.notebook.history import is_user_file
from trainwatch.plan.revision import nested_codes
from trainwatch.sandbox.namespaces import visible_names
from trainwatch.sandbox.shadows import is_users_class
from trainwatch.values import is_a

_ENTRIES = ("__getitem__", "__getitems__", "__iter__", "__next__", "__call__")
_MOST_OWNERS = 64  # data sets and objects of the user's. Any further one is a part as a whole.


class Part(NamedTuple):
    name: str  # `Reviews.texts`, a global's or a cached function's
    value: Any
    is_read: bool = True  # whether the code that loads a sample mentions it
    is_sent: bool = False  # whether a pickle of the data set has it


def parts_of(dataset: Any) -> list[Part]:
    """In an order that depends only on the code and the attributes."""
    search = _Search()
    search.owner(dataset, is_read=True, is_sent=True)
    return search.parts


class _Search:
    def __init__(self) -> None:
        self.parts: list[Part] = []
        self._mentioned = dict.fromkeys(_ENTRIES)
        self._seen: dict[int, Any] = {}
        self._owners = 0
        self._namespaces: dict[int, Mapping[str, Any]] = {}

    def owner(self, owner: Any, is_read: bool, is_sent: bool) -> None:
        self._seen[id(owner)] = owner
        self._owners += 1
        label, own = type_name(owner), attributes(owner)
        asked = set(own)
        while is_read and (names := [name for name in self._mentioned if name not in asked]):
            asked.update(names)
            for name in names:
                self._value(Part(f"{label}.{name}", class_member(type(owner), name)))
        pickler = class_member(type(owner), "__getstate__")  # it mentions what it leaves out
        unsent = set(_names_in(pickler.__code__)) if type(pickler) is types.FunctionType else set()
        # What is read comes first, since one list may have two names.
        for name in sorted(own, key=lambda name: name not in self._mentioned):
            uses = is_read and name in self._mentioned, is_sent and name not in unsent
            self._value(Part(f"{label}.{name}", own[name], *uses))

    def _value(self, part: Part) -> None:
        value = part.value
        if value is UNKNOWN or id(value) in self._seen or is_a(value, type, types.ModuleType):
            return
        self._seen[id(value)] = value
        if is_a(value, types.FunctionType):
            self._function(part)
        elif is_a(value, types.MethodType, staticmethod, classmethod, property):
            self._value(part._replace(value=value.fget if is_a(value, property) else value.__func__))
        elif type_name(value) == CACHED_FUNCTION:
            self.parts.append(part._replace(is_sent=False))
            self._value(part._replace(value=wrapped_by(value)))
        elif self._is_owner(value):
            self.owner(value, part.is_read, part.is_sent)
        elif type(value) is list and 0 < len(value) < _MOST_OWNERS and is_a(value[0], Dataset):
            for each in value:
                self._value(part._replace(value=each))
        else:
            self.parts.append(part)

    def _is_owner(self, value: Any) -> bool:
        is_container = is_a(value, dict, list, tuple, set)
        is_own = is_a(value, Dataset) or (not is_container and is_users_class(type(value)))
        return is_own and self._owners < _MOST_OWNERS

    def _function(self, part: Part) -> None:
        function = part.value
        if not part.is_read:
            return
        names = dict.fromkeys(_names_in(function.__code__))
        self._mentioned.update(names)
        for cell in function.__closure__ or ():  # where a decorator keeps the function, and its answers
            if cell != types.CellType():  # an empty cell equals only another empty one
                self._value(Part(part.name, cell.cell_contents))
        namespace = self._globals_of(function)
        for name in names:
            self._value(Part(name, namespace.get(name, UNKNOWN)))

    def _globals_of(self, function: types.FunctionType) -> Mapping[str, Any]:
        """Those of the user's code only. The sandbox has not copied all of them yet."""
        own = function.__globals__
        if id(own) not in self._namespaces:
            is_users = own.get("__name__") == "__main__" or is_user_file(str(own.get("__file__")))
            self._namespaces[id(own)] = visible_names(own) if is_users else {}
        return self._namespaces[id(own)]


def _names_in(code: types.CodeType) -> Iterator[str]:
    for each in (code, *nested_codes(code)):
        yield from each.co_names
        yield from (text for text in each.co_consts if type(text) is str and text.isidentifier())  # for `getattr`
