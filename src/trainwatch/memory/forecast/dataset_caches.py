"""Finds the containers that fill as samples are loaded, and what a sample adds to each."""

from __future__ import annotations

import collections
import gc
import itertools
import math
import operator
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from trainwatch.libraries.others import CACHED_FUNCTION
from trainwatch.libraries.static import fields, type_name
from trainwatch.libraries.storage import overrides_off
from trainwatch.memory import objects
from trainwatch.memory.forecast.coverage import Place
from trainwatch.memory.forecast.dataset_parts import Part, parts_of
from trainwatch.memory.forecast.weighing import Scale, Way

_WEIGHED = 8  # entries
_SLOT = 64  # bytes of an entry in its table
_NOTABLE = 2**24
_FEW = 4
_PROBING_SECONDS = 0.02
_is_filled = partial(operator.is_not, None)


@dataclass(frozen=True)
class Cache:
    name: str
    entry_bytes: float
    rate: int  # the entries that a new sample adds
    most: float = math.inf  # entries
    run: int = 1  # so many neighbouring samples share an entry, as those of one shard do


class Filling:
    """Made before the first sample is loaded."""

    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset
        self._before = {key: (part.value, _entries(part.value)) for key, part in _keyed(dataset).items()}

    def caches(self, place: Place, size: int) -> list[Cache]:
        """Once the sample at `place` has been loaded, and no other. `size` is the number of samples."""
        parts = _keyed(self._dataset)
        grown = [(part, added) for key, part in parts.items() if (added := self._added(key, part.value)) > 0]
        if not grown:
            return []
        with overrides_off():
            scale = Scale(Way.KEPT, [self._dataset, *(part.value for part in parts.values())])
            sizes = [_entry_bytes(part.value, scale) for part, _ in grown]
        caches = []
        for (part, added), entry_bytes in zip(grown, sizes):
            cache = Cache(part.name, entry_bytes, added, _most(part.value))
            if cache.most > _FEW and size * added * entry_bytes > _NOTABLE:
                cache = _examined(cache, part.value, place)
            caches.append(cache)
        return caches

    def _added(self, key: tuple[str, int], value: Any) -> int:
        was, count = self._before.get(key, (None, 0))
        has_started_empty = _is_lru(value) and was is not value  # as the sandbox's copy of a global one does
        return _entries(value) - (0 if has_started_empty else count)


def _examined(cache: Cache, value: Any, place: Place) -> Cache:
    """That one sample adds an entry does not show that all would."""
    if place.index is not None and _is_by_index(value, place.index):
        return replace(cache, rate=1)
    if place.index is None or cache.rate > _FEW:  # such as a table of words: nothing tells where that ends
        return replace(cache, most=cache.rate)
    return replace(cache, run=_run(value, place.dataset, place.index))


def _run(value: Any, dataset: Any, start: int) -> int:
    """Loads ever farther neighbours on both sides of a sample, until one needs a new entry."""

    def is_shared(index: int) -> bool:
        before = _misses(value)
        dataset[index]
        return _misses(value) == before

    after = _reach(lambda step: is_shared(start + step), len(dataset) - 1 - start)
    return after + 1 + _reach(lambda step: is_shared(start - step), start)


def _reach(holds: Callable[[int], bool], most: int) -> int:
    """About how far it holds. Where samples are slow even so, it only asks whether that is all the way."""
    reached, deadline = 0, time.process_time() + _PROBING_SECONDS
    while reached < most:
        is_late = time.process_time() > deadline
        step = most if is_late else min(reached + 1 + reached // 4, most)
        if not holds(step):
            return reached if is_late else (reached + step) // 2
        reached = step
    return reached


def _keyed(dataset: Any) -> dict[tuple[str, int], Part]:
    """The members of a `ConcatDataset` may have parts of one name."""
    counts: dict[str, Any] = collections.defaultdict(itertools.count)
    return {(part.name, next(counts[part.name])): part for part in parts_of(dataset)}


def _is_lru(value: Any) -> bool:
    return type_name(value) == CACHED_FUNCTION


def _has_slots(value: Any) -> bool:
    """As `[None] * n` has."""
    return type(value) is list and any(item is None for item in itertools.islice(objects.spread(value), 8))


def _entries(value: Any) -> int:
    return sum(map(_is_filled, value)) if _has_slots(value) else objects.length(value) or 0


def _misses(value: Any) -> int:
    return int(value.cache_info().misses) if _is_lru(value) else _entries(value)


def _most(value: Any) -> float:
    most = value.cache_info().maxsize if _is_lru(value) else value.maxlen if type(value) is collections.deque else None
    return math.inf if most is None else most


def _is_by_index(value: Any, index: int) -> bool:
    """Whether the sample has an entry under its own index. Then no other needs to be loaded."""
    if type(value) is list:
        return _has_slots(value) and 0 < index < len(value) and value[index] is not None
    return issubclass(type(value), dict) and index > 0 and dict.__contains__(value, index)


def _entry_bytes(value: Any, scale: Scale) -> float:
    if _is_lru(value):  # the garbage collector sees its keys and answers, or the table of them
        inside = [each for each in gc.get_referents(value) if each is not fields(value)]
        return _SLOT + sum(map(scale.weigh, inside)) / _entries(value)
    if issubclass(type(value), dict):
        newest = list(itertools.islice(reversed(dict.values(value)), _WEIGHED))
    else:
        base = next(base for base in (list, collections.deque, set, tuple) if issubclass(type(value), base))
        newest = list(itertools.islice(filter(_is_filled, base.__iter__(value)), _WEIGHED))
    return _SLOT + sum(map(scale.weigh, newest)) / max(len(newest), 1)
