"""Shortens long training loops in a trial, so that the failing step is reached within the budget."""

from __future__ import annotations

import ast
import functools
import itertools
import math
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from types import FrameType
from typing import Any

from trainwatch.capture.crash import Crash
from trainwatch.notebook import syntax
from trainwatch.notebook.source import Source
from trainwatch.origin.expr import Expr
from trainwatch.plan.plan import Plan
from trainwatch.repair.checks import Witness
from trainwatch.repair.held import Held, item_of
from trainwatch.sandbox import Observer
from trainwatch.sandbox.twins import Twins
from trainwatch.values import LOADER, UNKNOWN, describe, is_a, numbers_of

LoopKey = tuple[str, str]

_FEWEST_TURNS = 2  # some faults, such as a graph kept from the last step, need a second turn
_LIBRARY = "library"  # stands in a key for the source of a trainer's own loop


class Loops(Observer):
    """Follows one run of a trial.

    Loops run in full for `patience` seconds, and training loops are cut short after that. With `jumps`, a loop that
    the crash happened in takes its first item and then the item that it failed on.
    """

    def __init__(self, crash: Crash, plan: Plan, patience: float, jumps: bool, unpatched: Loops | None = None) -> None:
        self.jumps = jumps
        self.passes = 0
        self.was_cut = False
        self.warned: set[str] = set()
        self.has_jumped = False
        self.has_run_backward = False  # noted for the unpatched run
        self.missed_the_failing_item = False
        self.copy: Callable[[Any], Any] = lambda value: value
        self.twins: Twins | None = None
        self.witness: Witness | None = None  # of the patched run
        self.held: Held = Held(crash, unpatched.held if unpatched else None)
        self._unpatched = unpatched
        self._flow = plan.flow
        going_on = {level.owner for level in plan.levels}
        begun_again = (loop for loop in _loops_around(crash) if loop.node not in going_on)
        self._failing = {_key(loop.source, loop.node): loop for loop in begun_again}
        self._began, self._patience = time.monotonic(), patience
        self._turns: Counter[LoopKey] = Counter()
        self._library_turns: Counter[LoopKey] = Counter()  # since each was last cut
        self._first_items: dict[LoopKey, str] = {}
        self._training: set[tuple[LoopKey, int]] = unpatched._training if unpatched else set()  # with their lines

    def traces(self, source: Source, node: ast.expr | ast.stmt) -> bool:
        return self.witness is not None and self.witness.follows(source, node)

    def seen(self, source: Source, node: Any, value: Any) -> None:
        if self.witness:
            self.witness.note(source, node, value)

    def passed(self) -> None:
        self.passes += 1

    def loop(self, source: Source, node: ast.For, items: Iterable[Any], frame: FrameType) -> Iterable[Any]:
        key = _key(source, node)
        if self.jumps and key in self._failing:
            items = self._jump(key, items)
        elif is_a(items, LOADER) or self._trains(source, node):
            items = self._shorten(key, items)
        failed = self._failing.get(key)
        return self.held.with_first_turn(source, node, items, frame, failed) if failed else items

    def has_substitute(self, source: Source, node: ast.Assign) -> bool:
        return self.held.assignment(source, node) is not None

    def substitute(self, source: Source, node: ast.Assign, frame: FrameType) -> Any:
        return self.held.assigned(source, node, frame)

    def takes_turn(self, loop: str, may_differ: bool = True) -> bool:
        key = _LIBRARY, loop
        self._library_turns[key] += 1
        if self._takes(key, self._library_turns[key], may_differ):
            return True
        self._library_turns[key] = 0  # the next epoch counts from its own start
        return False

    def _trains(self, source: Source, node: ast.For) -> bool:
        """One that trains is not read again for each patch."""
        place = _key(source, node), node.lineno
        if place not in self._training and self._flow.effects([node], self._flow.top_level(source)).is_training:
            self._training.add(place)
        return place in self._training

    def _shorten(self, key: LoopKey, items: Iterable[Any]) -> Iterator[Any]:
        for turn, item in enumerate(items, 1):
            if not self._takes(key, turn):
                return
            yield item

    def _takes(self, key: LoopKey, turn: int, may_differ: bool = True) -> bool:
        fewest = max(_FEWEST_TURNS, self._unpatched._turns[key] + 1 if self._unpatched else 0)
        is_needless = not may_differ and self._patience < math.inf
        if turn > fewest and (self.jumps or self._is_late or is_needless):
            self.was_cut = True
            return False
        self._turns[key] = max(self._turns[key], turn)
        return True

    @property
    def _is_late(self) -> bool:
        """The old code needs its time to reach the fault. More turns of the new code tell little on made-up weights."""
        is_brief = self._unpatched is not None and bool(self.twins)
        return time.monotonic() - self._began > (self._patience / 4 if is_brief else self._patience)

    def _jump(self, key: LoopKey, items: Iterable[Any]) -> Iterator[Any]:
        self.was_cut = True
        if torch := sys.modules.get("torch"):
            torch.default_generator.manual_seed(0)  # both runs shuffle alike
        size = len(items) if is_a(items, LOADER) and hasattr(items.dataset, "__len__") else None  # type: ignore[arg-type, attr-defined]
        iterator = iter(items)
        for first in itertools.islice(iterator, 1):
            self._first_items.setdefault(key, f"{size} {_summary(first)}")
            yield first
        # The saved item is from before the patch. It says nothing about data that the patch has changed.
        before = self._unpatched and self._unpatched._first_items.get(key)
        is_same_data = before in (None, self._first_items.get(key))
        if (item := item_of(self._failing[key])) is not UNKNOWN and is_same_data:
            self.has_jumped = True
            yield self.copy(item)
        else:
            self.missed_the_failing_item |= bool(self._unpatched and self._unpatched.has_jumped)
            yield from itertools.islice(iterator, 1)


@functools.lru_cache(maxsize=64)
def _key(source: Source, node: ast.For) -> LoopKey:
    return source.key, f"{ast.unparse(node.target)} in {syntax.root_name(node.iter) or syntax.called_name(node.iter)}"


def _loops_around(crash: Crash) -> Iterator[Expr]:
    for site in crash.sites:
        for outer in site.source.ancestors(site.node):
            if outer is site.scope.function:
                break
            if isinstance(outer, ast.For) and not syntax.contains(outer.iter, site.node):
                yield site.at(outer)


def _summary(item: Any) -> str:
    if type(item) in (tuple, list, dict):
        return str([_summary(part) for part in itertools.islice(item.values() if type(item) is dict else item, 8)])
    numbers = numbers_of(item)
    return f"{describe(item)} {numbers.sum() if numbers is not None and numbers.dtype.kind in 'biuf' else ''}"
