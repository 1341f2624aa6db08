"""Who holds memory, by the user's names. Every byte goes to one holder, and no user code runs."""

from __future__ import annotations

import contextlib
import sys
import types
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from trainwatch.libraries import ipython, static
from trainwatch.libraries.storage import overrides_off
from trainwatch.memory import objects
from trainwatch.memory.collector import collector_paused
from trainwatch.memory.graphs import GRAPHS, NODES
from trainwatch.memory.roots import Place, Root, rounds
from trainwatch.memory.tally import Tally
from trainwatch.memory.units import KIB, MIB
from trainwatch.memory.walk import ClassMembers, Walk

_FOLDED = "small locals in library code"


@dataclass(frozen=True)
class Holder:
    name: str
    device: str
    bytes: int
    place: Place
    type: str
    parts: dict[str, int] = field(default_factory=dict)  # bytes by kind, largest first
    length: int | None = None  # of a container or a cache
    mostly: str | None = None  # the member that makes up most of it, such as `trainer.history['loss']`
    graphs: int = 0  # how many of its tensors carry an autograd graph
    shared_with: tuple[str, ...] = ()  # other names that keep some of these bytes alive
    estimated: bool = False

    @property
    def graph_bytes(self) -> int:
        """The activations, which `backward` frees."""
        return self.parts.get(GRAPHS, 0)

    @property
    def autograd_bytes(self) -> int:
        """With the nodes, which it does not."""
        return self.graph_bytes + self.parts.get(NODES, 0)


def census(namespace: Mapping[str, Any], frames: Iterable[types.FrameType] = ()) -> list[Holder]:
    """The holders, largest first. `frames` are those of a crash or a running cell, whose locals hold memory too.

    `Out` and the last traceback come last, so they are charged only with what nothing else needs.
    """
    with collector_paused():
        return _census(namespace, list(frames))


def _census(namespace: Mapping[str, Any], frames: list[types.FrameType]) -> list[Holder]:
    walk = Walk([namespace, ipython.outputs(namespace), sys.modules, vars(sys.modules["builtins"])])
    counted: list[tuple[Root, Tally]] = []
    with overrides_off(), contextlib.closing(walk):
        for roots in rounds(namespace, frames):
            tallies = [(root, Tally(root.name)) for root in roots]
            for root, tally in tallies:
                walk.count(tally, root.value)
            walk.count_graphs([tally for _, tally in tallies])
            counted += _folded(tallies)
    sharers: dict[str, list[str]] = {}
    for _, tally in counted:
        for owner in tally.shares_with - {tally.name}:
            sharers.setdefault(owner, []).append(tally.name)
    holders = (holder for root, tally in counted for holder in _holders(root, tally, walk, sharers))
    return sorted(holders, key=lambda holder: -holder.bytes)


def _folded(tallies: list[tuple[Root, Tally]]) -> Iterator[tuple[Root, Tally]]:
    """A library's local is worth a line of its own only if it is large. The others become one holder."""
    small, together = [], Tally(_FOLDED)
    for root, tally in tallies:
        if root.is_named_by_user or tally.total >= MIB:
            yield root, tally
        else:
            small.append(root)
            together.absorb(tally)
    if small:
        yield Root(_FOLDED, {root.name: root.value for root in small}, small[0].place), together


def _holders(root: Root, tally: Tally, walk: Walk, sharers: Mapping[str, list[str]]) -> Iterator[Holder]:
    """One for each device on which it holds a kibibyte or more."""
    if tally.total < KIB:
        return
    is_class = issubclass(type(root.value), (type, ClassMembers))
    for device, parts in tally.parts().items():
        if sum(parts.values()) >= KIB:
            mostly, value = _heaviest_member(root, walk)
            yield Holder(
                name=root.name,
                device=device,
                bytes=sum(parts.values()),
                place=root.place,
                type="class" if is_class else static.type_name(root.value),
                parts=parts,
                length=None if type(value) is ClassMembers else objects.length(value),
                mostly=mostly,
                graphs=tally.graphs,
                shared_with=tuple(sharers.get(root.name, ())[:5]),
                estimated=tally.estimated,
            )


def _heaviest_member(root: Root, walk: Walk) -> tuple[str | None, object]:
    """Follows the weight down for as long as there is a public name for the way."""
    name, separator, where = root.name.partition(" in ")
    path, value = "", root.value
    while (member := walk.heaviest.get(id(value))) is not None:
        step = objects.step_to(value, member, name + path)
        if step is None and id(member) in walk.heaviest:  # the instance's dictionary stands in between
            member = walk.heaviest[id(member)]
            step = objects.step_to(value, member, name + path)
        if step is None or step.startswith("._") or "torch.Optimizer" in static.lineage(type(value)):
            break
        path, value = path + step, member
    return (name + path + separator + where if path else None), value
