"""The live side: the places that hold tensors with graphs, and how to put other values there. No user code runs."""

from __future__ import annotations

import collections
import itertools
import operator
import sys
import types
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from trainwatch.libraries import static
from trainwatch.libraries.ipython import is_own_name
from trainwatch.libraries.pytorch import is_bookkeeping
from trainwatch.memory import objects
from trainwatch.plan.dataflow.flow import users_modules
from trainwatch.plan.dataflow.holders import ATOMS, has_graph, is_users_class
from trainwatch.values import MODULE, is_a

EVERY = ...  # as a step, each item of a container
_RECORD = 32  # a tuple or a dictionary up to this size has members that differ in kind
_DEPTH = 7
_VARIABLES = 2000
_VISITS, _VISITS_FOR_ONE = 6000, 600


class Field(NamedTuple):
    name: str


Steps = tuple[Any, ...]  # each a `Field`, a key, an index or `EVERY`


@dataclass(frozen=True, eq=False)
class Store:
    """Such as each item of `trainer.history['loss']`, or `total` itself."""

    holder: str  # the variable, as the census names it
    file: str  # of its module; empty for the notebook
    table: dict[str, Any]
    steps: Steps  # from the table to the tensors

    def values(self) -> list[Any]:
        found: list[Any] = [self.table]
        for step in self.steps:
            found = list(itertools.chain.from_iterable(map(_members, found, itertools.repeat(step))))
        return found

    def is_uniform(self) -> bool:
        return are_plain_tensors(self.values())

    def widened(self) -> Store:
        """With what stands under the other keys of its dictionaries."""
        return replace(self, steps=(self.steps[0], *(EVERY if type(s) is str else s for s in self.steps[1:])))

    def convert(self, change: Callable[[Any], Any]) -> None:
        """Containers stay the objects that they are, but for tuples. Other holders of a tensor keep it as it is."""
        _converted(self.table, self.steps, change)


def is_plain_tensor(value: object) -> bool:
    return type(value) is sys.modules["torch"].Tensor


def are_plain_tensors(values: list[Any]) -> bool:
    """Only C loops over them."""
    return all(map(operator.is_, map(type, values), itertools.repeat(sys.modules["torch"].Tensor)))


def stores_in(namespace: dict[str, Any], first: Collection[str]) -> Iterator[Store]:
    """The variables named in `first` are searched before the effort is spent."""
    homes = [("", "", namespace), *((f"{name}.", each.__file__ or "", vars(each)) for name, each in users_modules())]
    variables = [
        (prefix + name, file, table, name)
        for prefix, file, table in homes
        for name in itertools.islice(reversed(table), _VARIABLES)
        if type(name) is str and not name.startswith("__") and not is_own_name(name)
    ]
    search = _Search()
    for holder, file, table, name in sorted(variables, key=lambda variable: variable[0] not in first):
        for steps in search.ways_in(table[name]):
            yield Store(holder, file, table, (name, *steps))


class _Search:
    def __init__(self) -> None:
        self._visits = self._stop = 0

    def ways_in(self, value: Any) -> list[Steps]:
        self._stop = min(self._visits + _VISITS_FOR_ONE, _VISITS)
        return list(dict.fromkeys(self._ways(value, ())))

    def _ways(self, value: Any, steps: Steps) -> Iterator[Steps]:
        if is_plain_tensor(value):
            yield from [steps] if has_graph(value) else []
        elif type(value) not in ATOMS and len(steps) < _DEPTH and self._visits < self._stop:
            self._visits += 1
            for step, member in _examples(value):
                yield from self._ways(member, (*steps, step))


def _examples(value: Any) -> list[tuple[Any, Any]]:
    """Each member of a record, and the first and last few items of a collection."""
    size = objects.length(value)
    if size is None:
        is_open = type(value) is types.SimpleNamespace or is_users_class(type(value)) or is_a(value, MODULE)
        own = static.fields(value) if is_open else {}
        named = dict.items(own) if issubclass(type(own), dict) else ()
        members = [(Field(name), each) for name, each in named if type(name) is str and not is_bookkeeping(name)]
        return sorted(members, key=lambda member: member[0].name.startswith("_"))  # a model's layers come last
    if is_a(value, dict):
        if size <= _RECORD and all(type(key) is str for key in dict.keys(value)):
            return list(dict.items(value))
        ends = iter(dict.values(value)), reversed(dict.values(value))
    elif is_a(value, tuple):
        return list(enumerate(tuple.__iter__(value))) if size <= _RECORD else []
    elif base := _sequence(value):
        ends = base.__iter__(value), base.__reversed__(value)
    else:
        return []
    few = [*itertools.islice(ends[0], 3), *itertools.islice(ends[1], min(max(size - 3, 0), 3))]
    return [(EVERY, item) for item in few]


def _sequence(value: Any) -> Any:
    return next((base for base in (list, collections.deque) if issubclass(type(value), base)), None)


def _members(value: Any, step: Any) -> list[Any]:
    if type(step) is Field:
        value, step = static.fields(value), step.name
    kind = type(value)
    if issubclass(kind, dict):
        if step is EVERY:
            return list(dict.values(value))
        return [dict.__getitem__(value, step)] if dict.__contains__(value, step) else []
    if issubclass(kind, tuple):
        return list(tuple.__getitem__(value, slice(step, step + 1))) if type(step) is int else []
    base = _sequence(value)
    return list(base.__iter__(value)) if base and step is EVERY else []


def _converted(value: Any, steps: Steps, change: Callable[[Any], Any]) -> Any:
    if not steps:
        return change(value)
    step, old = steps[0], _members(value, steps[0])
    new = [_converted(member, steps[1:], change) for member in old]
    if all(after is before for after, before in zip(new, old)):
        return value
    if type(step) is Field:
        dict.__setitem__(static.fields(value), step.name, new[0])
    elif is_a(value, dict):
        for key, member in zip(list(dict.keys(value)) if step is EVERY else [step], new):
            dict.__setitem__(value, key, member)
    elif is_a(value, tuple):
        items = list(tuple.__iter__(value))
        items[step] = new[0]
        return value if static.fields(value) else tuple.__new__(type(value), items)
    else:
        _sequence(value).clear(value)
        _sequence(value).extend(value, new)
    return value
