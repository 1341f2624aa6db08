"""`Leak`: the stores that the same lines fill, and whether they can do without their graphs."""

from __future__ import annotations

import ast
import collections
import itertools
import operator
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from trainwatch.libraries.storage import TensorReader, overrides_off
from trainwatch.memory import objects
from trainwatch.memory.census import Holder
from trainwatch.memory.kept.code import Code, Site
from trainwatch.memory.kept.needs import Needs, needs_of
from trainwatch.memory.kept.stores import EVERY, Store, are_plain_tensors, stores_in
from trainwatch.memory.kept.tracing import Filler, fillers_of, ref_of
from trainwatch.memory.units import MIB
from trainwatch.model.diagnosis import Span
from trainwatch.notebook.history import Notebook
from trainwatch.plan.dataflow.holders import has_graph

MANY_GRAPHS = 20  # so many grow with a loop, however small they are yet
_MOST_STORES = 100
_NEAR_THE_RESULT = 200  # nodes

_Group = tuple[list[Store], list[Filler]]


@dataclass(frozen=True, eq=False)
class Leak:
    stores: list[Store]
    fillers: list[Filler]
    needs: Needs

    @property
    def holders(self) -> list[str]:
        return list(dict.fromkeys(store.holder for store in self.stores))

    @property
    def lines(self) -> list[Span]:
        """Those that can be patched come first."""
        return [each.value.span for each in sorted(self.fillers, key=lambda each: not each.is_tensor)]

    @property
    def tensors(self) -> list[Site]:
        return list(dict.fromkeys(filler.value for filler in self.fillers if filler.is_tensor))

    @property
    def can_be_mended(self) -> bool:
        return bool(self.tensors) and self.needs.graphs is None

    @cached_property
    def is_spent(self) -> bool:
        """Whether `backward` has been through the graphs, so that nothing can use them any more."""
        reader = TensorReader()
        with overrides_off():
            for store in self.stores:
                values = store.values()
                sample = filter(has_graph, [*values[-1:], *itertools.islice(objects.spread(values), 8)])
                if not all(_is_spent(reader, reader.grad_fn(tensor)) for tensor in sample):
                    return False
        return True

    @cached_property
    def number_type(self) -> Any:
        """The dtype of scalars that may as well be numbers; None for others.

        In RAM numbers are the better cure: each kept tensor, even without its graph, splits the heap.
        """
        is_collected = all(EVERY in store.steps for store in self.stores)
        if self.needs.tensors or not is_collected or not all(each.is_one_item for each in self.fillers):
            return None
        tensors = [value for store in self.stores for value in store.values() if type(value) is not float]
        if not tensors or not are_plain_tensors(tensors):
            return None
        with overrides_off():
            dtype, *others = set(map(operator.attrgetter("dtype"), tensors))
            are_scalars = not any(map(type(tensors[0]).dim, tensors))
            is_in_ram = tensors[0].is_cpu and tensors[-1].is_cpu  # on a GPU, `.item()` would wait for each step
        return dtype if dtype.is_floating_point and are_scalars and is_in_ram and not others else None


def keeps_graphs(holder: Holder) -> bool:
    is_notable = holder.autograd_bytes >= MIB or (holder.graphs >= MANY_GRAPHS and holder.autograd_bytes > 0)
    return is_notable and holder.place in ("variable", "module")


def leaks_of(notebook: Notebook, holders: Iterable[str]) -> list[Leak]:
    """Those of these holders, and those that keep the same tensors, as the graphs go only with all of them."""
    names = set(holders)
    if not names or "torch" not in sys.modules:
        return []
    code, all_code = Code(notebook), Code(notebook, with_unrun=True)
    stores = itertools.islice(stores_in(notebook.namespace, names), _MOST_STORES)
    groups = _grouped((store, fillers_of(code, store)) for store in stores)
    leaks = []
    for own, fillers in _related(groups, names):
        values = [filler.value for filler in fillers if filler.is_tensor]
        leaks.append(Leak(own, fillers, needs_of(all_code, values, [ref_of(code, store)[0] for store in own])))
    return leaks


def _related(groups: list[_Group], holders: set[str]) -> list[_Group]:
    """Those of the holders, and those that have a name in common with one of these."""
    found = [group for group in groups if any(store.holder in holders for store in group[0])]
    for group in found:
        names = set(_names_in(group))
        found += [other for other in groups if other not in found and not names.isdisjoint(_names_in(other))]
    return found


def _grouped(filled: Iterable[tuple[Store, list[Filler]]]) -> list[_Group]:
    groups: list[_Group] = []
    for store, fillers in filled:
        if fillers:
            values = {filler.value for filler in fillers}
            met = [group for group in groups if any(filler.value in values for filler in group[1])]
            groups = [group for group in groups if group not in met]
            stores = [*(each for group in met for each in group[0]), store]
            groups.append((stores, [*(each for group in met for each in group[1]), *fillers]))
    return groups


def _names_in(group: _Group) -> Iterator[str]:
    yield from (store.holder for store in group[0])
    yield from (node.id for filler in group[1] for node in ast.walk(filler.value.node) if isinstance(node, ast.Name))


def _is_spent(reader: TensorReader, root: Any) -> bool:
    pending = collections.deque([root])
    for _ in range(_NEAR_THE_RESULT):
        if not pending:
            break
        node = pending.popleft()
        if reader.is_released(node):
            return True
        pending += reader.inputs(node)[-8:]
    return False
