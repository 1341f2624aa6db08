"""Memory use after each of the recent cells, and the containers that grew along with it."""

from __future__ import annotations

import collections
import itertools
import sys
import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from trainwatch.libraries import static
from trainwatch.machine import devices, heap, ram
from trainwatch.memory import objects
from trainwatch.memory.units import MIB
from trainwatch.notebook.history import Run

if TYPE_CHECKING:
    from trainwatch.memory.census import Holder

CELLS = 40
_GROWTH = 4 * MIB  # a cell that adds so much has taken long enough to hide a look at the containers
_INSTANT = 0.002  # seconds, in which a cell cannot fill or free much RAM. A GPU's count moves at once.
_VARIABLES = 1000

Marks = dict[str, tuple[int, int]]  # for each variable, its identity and how many items it holds

# What the traceback of a failed cell holds. The next error replaces that traceback, so it cannot be asked then.
PINNED: weakref.WeakKeyDictionary[Run, list[Holder]] = weakref.WeakKeyDictionary()


@dataclass(frozen=True)
class Use:
    cell: int | None
    bytes: dict[str, int]  # by device


class History:
    def __init__(self, namespace: Mapping[str, Any]) -> None:
        self._namespace = namespace
        self.uses: collections.deque[Use] = collections.deque(maxlen=CELLS)
        self.latest = _use()
        self._marked_at = dict(self.latest)
        self._marks: collections.deque[Marks] = collections.deque([marks(namespace)], maxlen=CELLS // 4)
        # For each cell that has left more freed heap behind, the variables that it has changed, and how much more.
        self.idle_gains: collections.deque[tuple[set[str], int]] = collections.deque(maxlen=CELLS)
        self._idle, self._idle_at = 0, self.latest["cpu"]

    def record(self, run: Run) -> None:
        is_instant = run.seconds is not None and run.seconds < _INSTANT
        use = self.latest = self.latest if is_instant and len(self.latest) == 1 else _use()
        self.uses.append(Use(run.source.cell, use))
        if run.failed_line and any(size > self._marked_at.get(name, 0) + 16 * _GROWTH for name, size in use.items()):
            from trainwatch.memory.census import census  # it would slow `%load_ext` down

            PINNED[run] = [holder for holder in census(self._namespace) if holder.place == "traceback"]
        if abs(use["cpu"] - self._idle_at) > _GROWTH:
            self._note_idle_heap(use["cpu"])
        for device, size in use.items():
            if size > self._marked_at.get(device, 0) + _GROWTH:
                self._marked_at = dict(use)
                self._marks.append(marks(self._namespace))
            elif size < self._marked_at.get(device, 0):
                self._marked_at[device] = size

    def _note_idle_heap(self, resident: int) -> None:
        idle = heap.idle() if "torch" in sys.modules else 0  # only graphs are charged with it
        if (gain := min(idle - self._idle, resident - self._idle_at)) > 0:
            self.idle_gains.append((self.changed(), gain))
        self._idle, self._idle_at = idle, resident

    def changed(self) -> set[str]:
        """The variables that are new or longer since memory last grew."""
        before = self._marks[-1]
        return {name for name, mark in marks(self._namespace).items() if before.get(name) != mark}

    def growing(self) -> dict[str, list[int]]:
        """The containers that have got longer at least twice without shrinking, with their lengths."""
        found = {}
        for name, (identity, length) in marks(self._namespace).items():
            lengths = [length]
            for earlier in reversed(self._marks):
                if name not in earlier or earlier[name][0] != identity:
                    lengths.insert(0, 0)
                    break
                if earlier[name][1] > lengths[0]:
                    break
                lengths.insert(0, earlier[name][1])
            if len(steps := sorted(set(lengths))) >= 3:
                found[name] = [step for step in steps if step]
        return found


def marks(namespace: Mapping[str, Any]) -> Marks:
    recent = list(itertools.islice(reversed(namespace.items()), _VARIABLES))  # type: ignore[call-overload]
    return {name: (id(value), _items(value)) for name, value in recent if type(name) is str and name[:1] != "_"}


def _items(value: object, depth: int = 2) -> int:
    """Looks a little way into small dictionaries and the notebook's own objects, for `self.history["loss"]`."""
    length = objects.length(value)
    inside: list[Any] = []
    if depth and length is None and static.class_module(type(value)) == "__main__":
        inside = list(static.attributes(value).values())[:64]
    elif depth and length and length <= 8 and issubclass(type(value), dict):
        inside = objects.members(value)
    has_containers = any(objects.length(member) is not None for member in inside)  # `{"loss": []}` holds nothing yet
    return sum(_items(member, depth - 1) for member in inside) or (0 if has_containers else length or 0)


def _use() -> dict[str, int]:
    return {"cpu": ram.resident(), **{name: count.allocated for name, count in devices.allocators().items()}}
