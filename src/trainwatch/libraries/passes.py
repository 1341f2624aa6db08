"""How far each pass over a `DataLoader` has got. An error destroys the iterator, and with it the shuffled order."""

from __future__ import annotations

import collections
import sys
import weakref
from collections.abc import Collection
from typing import Any

from trainwatch.libraries.wrapping import NOTE

_MOST_PASSES = 8  # of one loader, each begun at another place
_CALLERS = 6  # the `for` statement is among so many, also behind a progress bar
_SETTINGS = ("num_workers", "collate_fn", "pin_memory", "timeout", "worker_init_fn", "multiprocessing_context")

Callers = tuple[tuple[str, int, int], ...]  # the file, the line and the id of each frame

# For each loader: its passes, and how many batches come before its first.
_passes: weakref.WeakKeyDictionary[Any, tuple[dict[Callers, Pass], int]] = weakref.WeakKeyDictionary()
_with_workers: weakref.WeakKeyDictionary[Any, Pass] = weakref.WeakKeyDictionary()  # by iterator


class Pass:
    """It holds an iterator only if that has no workers, so that they end as they would without it."""

    def __init__(self, iterator: Any, skipped: int) -> None:
        self._skipped, self._sampler = skipped, iterator._sampler_iter
        self._iterator = None if iterator._num_workers else iterator
        sent = vars(iterator).get(NOTE, {})
        self.under_way = collections.deque(sent[number] for number in range(vars(iterator).get("_send_idx", 0)))
        self.delivered = 0
        self.has_failed = False  # then it is kept, as a click may be undone and made again

    @property
    def turns(self) -> int:
        """How many batches it has given out."""
        return self._skipped + int(self._iterator._num_yielded if self._iterator is not None else self.delivered)

    def rest(self, loader: Any) -> Any:
        """A loader of the batches that were still to come. It draws nothing from the global generator."""
        torch = sys.modules["torch"]
        self.under_way.extend(self._sampler)
        indices = list(self.under_way)
        order = {"batch_sampler": indices} if loader._auto_collation else {"sampler": indices, "batch_size": None}
        settings = {name: getattr(loader, name) for name in _SETTINGS}
        rest = torch.utils.data.DataLoader(loader.dataset, generator=torch.Generator(), **order, **settings)
        _passes[rest] = _passes[loader][0], self.turns
        return rest


def failed_pass(loader: Any, filename: str, lines: Collection[int], frame_id: int | None) -> Pass | None:
    """The latest pass that a frame began on one of these lines."""
    for callers, begun in reversed(_passes.get(loader, ({}, 0))[0].items()):
        if any(file == filename and line in lines and frame_id in (None, own) for file, line, own in callers):
            begun.has_failed = True
            return begun
    return None


def batches_given(loader: Any) -> int | None:
    """In its latest pass; None if none was noted."""
    passes = _passes.get(loader, ({}, 0))[0] if loader is not None else {}
    return next(reversed(passes.values())).turns if passes else None


def loader_over(dataset: Any) -> Any:
    """The one loader that has begun a pass over it, or else None."""
    loaders = [each for each in list(_passes) if vars(each).get("dataset") is dataset]
    return loaders[0] if len(loaders) == 1 else None


def note_pass(iterator: Any, loader: Any) -> None:
    is_by_index = iterator._dataset_kind == 0 and getattr(loader, "in_order", True)
    if not is_by_index:
        return
    frame = sys._getframe(3)
    callers: list[tuple[str, int, int]] = []
    while frame.f_back and len(callers) < _CALLERS:
        callers.append((frame.f_code.co_filename, frame.f_lineno, id(frame)))
        frame = frame.f_back
    passes, skipped = _passes.setdefault(loader, ({}, 0))
    passes.pop(tuple(callers), None)
    passes[tuple(callers)] = begun = Pass(iterator, skipped)
    for old in sorted(passes, key=lambda key: passes[key].has_failed or passes[key] is begun)[:-_MOST_PASSES]:
        del passes[old]
    if iterator._num_workers:
        _with_workers[iterator] = begun


def note_request(indices: Any, iterator: Any) -> None:
    if (current := _with_workers.get(iterator)) and current._sampler is iterator._sampler_iter:
        current.under_way.append(indices)


def note_delivery(batch: Any, iterator: Any) -> None:
    if current := _with_workers.get(iterator):
        current.under_way.popleft()
        current.delivered += 1
