"""Loads every sample once, under the trial's guards, and lists those that fail or that do not fit the others."""

from __future__ import annotations

import math
import os
import time
import weakref
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from trainwatch.capture.crash import Crash
from trainwatch.capture.decoding import undecoded
from trainwatch.capture.workers.layout import layout
from trainwatch.capture.workers.remote import work_of
from trainwatch.capture.workers.replay import Replay, replaying
from trainwatch.capture.workers.samples import Samples, iteration_of
from trainwatch.capture.workers.study import damage_of, file_of
from trainwatch.libraries.vision import listed_file
from trainwatch.notebook.history import Notebook
from trainwatch.sandbox import Budget
from trainwatch.sandbox.arrays import ArrayCopier
from trainwatch.sandbox.permits import Permits
from trainwatch.values import is_a, is_plain, length, path_of, resolve, type_name
from trainwatch.values.companions import companion_of
from trainwatch.values.messages import account_of
from trainwatch.values.privacy import Privacy

_SLICE_SECONDS = 0.25


@dataclass(frozen=True)
class Bad:
    index: int
    file: str | None
    problem: str


@dataclass
class Progress:
    total: int = 0
    done: int = 0
    failures: list[Bad] = field(default_factory=list)
    stopped: str | None = None  # completes "The scan stopped because ..."
    layouts: list[tuple[Any, str | None]] = field(default_factory=list)  # of each sample, with its file

    def bad(self) -> list[Bad]:
        """Those that fail, and those that cannot be stacked with the majority."""
        loaded = Counter(own for own, _ in self.layouts if own)
        usual, times = loaded.most_common(1)[0] if loaded else ((), 0)
        odd = []
        for index, (own, file) in enumerate(self.layouts if 2 * times > sum(loaded.values()) else ()):
            if own and own != usual:
                here, there = (
                    ", ".join(f for path, f in a if (path, f) not in b) for a, b in ((own, usual), (usual, own))
                )
                odd.append(Bad(index, file, f"has {here or 'fewer parts'} where most have {there or 'none'}"))
        return sorted([*self.failures, *odd], key=lambda bad: bad.index)


class Target:
    """What a card's button would scan. It keeps no dataset alive, and no list but one of paths and numbers."""

    def __init__(self, crash: Crash, samples: Samples) -> None:
        self.name, self.error = samples.name(crash), crash.type
        self.privacy = Privacy(crash.privacy.public)  # without the variables
        collate = iteration_of(crash).collate_fn
        self.stacks = collate is resolve("torch.utils.data.default_collate")
        self._samples = replace(samples, holder=None)
        self._holder = _loosely(samples.holder, crash.notebook.namespace, self.name)

    def samples(self) -> Samples | None:
        holder = self._holder()
        return None if holder is None else replace(self._samples, holder=holder)


_offered: list[Target] = []  # for the card that is being made


def offer(crash: Crash) -> None:
    sample = None if work_of(crash).ranks else work_of(crash).sample  # a rank's dataset has ended with it
    _offered.clear()
    if sample and sample.has_position and sample.samples.holder is not None and not sample.samples.is_stream:
        _offered.append(Target(crash, sample.samples))


def take_offer(error_type: str | None) -> Target | None:
    target = _offered.pop() if _offered else None
    return target if target and target.error == error_type and target.samples() else None


def _loosely(holder: Any, namespace: dict[str, Any], name: str) -> Callable[[], Any]:
    if not is_a(holder, list, tuple, range, dict):
        return weakref.ref(holder)
    if namespace.get(name) is holder:
        identity = id(holder)
        return lambda: namespace.get(name) if id(namespace.get(name)) == identity else None
    first = next(iter(holder), None)
    is_light = is_plain(list(first.values()) if type(first) is dict else first)
    return (lambda: holder) if is_light else lambda: None


class _WholeArrays(ArrayCopier):
    """A scan needs every row, so only the memory budget limits its copies."""

    def _spend(self, data: Any, size: int) -> None:
        super()._spend(None, size)


def scan(target: Target, samples: Samples, notebook: Notebook, memory: int, progress: Progress) -> Iterator[None]:
    """Fills `progress`, and yields a few times a second."""
    permits = Permits.of_the_project(is_requested=True)
    with permits.reading_samples():
        for _ in permits.attempts():
            with replaying(notebook, Budget(math.inf, memory, permits=permits), arrays=_WholeArrays) as replay:
                yield from _scan_on(replay, samples, target, progress)


def _scan_on(replay: Replay, samples: Samples, target: Target, progress: Progress) -> Iterator[None]:
    size = replay.run(lambda copy: length(samples.holder) or len(copy(samples.holder))).outcome
    progress.total = size.value if type(size.value) is int else 0
    progress.stopped = size.stopped or (size.error and f"`len` raises `{type_name(size.error)}`") or None
    while progress.done < progress.total and not progress.stopped:
        yield
        progress.stopped = replay.run(lambda _: _slice(replay, samples, target, progress)).outcome.stopped


def _slice(replay: Replay, samples: Samples, target: Target, progress: Progress) -> None:
    deadline = time.monotonic() + _SLICE_SECONDS
    while progress.done < progress.total and time.monotonic() < deadline:
        own, error = None, None
        try:
            loaded = samples.load(replay.box.copy, progress.done)
            own = layout(loaded) if target.stacks else None
        except Exception as raised:
            error = raised
        replay.box.guard.check()
        file = file_of(replay.files(), [], None, error) or path_of(listed_file(samples.holder, progress.done))
        if error is not None and (image := undecoded(error, error.__traceback__)):
            file = image.path or file
        if error is not None:
            problem = damage_of(file)[0] or _damage_of_its_data(file) or account_of(error, target.privacy)
            progress.failures.append(Bad(progress.done, file, problem))
        last = progress.layouts[-1][0] if progress.layouts else None
        progress.layouts.append((last if own == last else own, file))  # equal layouts share their memory
        progress.done += 1


def _damage_of_its_data(header: str | None) -> str | None:
    companion = companion_of(header) if header else None
    defect = companion and companion.defect
    return f"its data, `{os.path.basename(companion.path)}`, {defect}" if companion and defect else None
