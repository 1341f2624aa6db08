"""Stands in for a DataLoader: loads a few samples in this process, and makes batches of any size from them."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import torch
from torch.utils.data import IterableDataset, default_collate

from trainwatch.memory.forecast import ledger
from trainwatch.memory.forecast.copies import FakeCopier
from trainwatch.memory.forecast.kernels.base import size
from trainwatch.memory.forecast.loader_cost import LoaderCost
from trainwatch.memory.forecast.result import Refusal
from trainwatch.memory.forecast.sampling import Sampling
from trainwatch.memory.forecast.shapes import tensors_in
from trainwatch.memory.forecast.training import Training
from trainwatch.sandbox.guard import Guard
from trainwatch.sandbox.tripwires import replaced

_SAMPLES = 64  # a custom `collate_fn` may pad to the longest, so it sees this many, time permitting
_MOST_COLLATED = 8192


class BatchSize(NamedTuple):
    setting: int  # a loader's `batch_size`
    rows: int  # fewer, if the whole data set is


class Loaders:
    def __init__(self, copier: FakeCopier, training: Training) -> None:
        self.copier, self.training, self.resizing = copier, training, training.resizing
        self.costs: dict[int, LoaderCost] = {}
        self._samplings: dict[int, Sampling] = {}
        self._first: BatchSize | None = None
        self._first_trained: BatchSize | None = None

    @property
    def batch(self) -> BatchSize | None:
        """That of the loader that trains, as another may have validated before it."""
        return self._first_trained or self._first

    def follow(self, stack: contextlib.ExitStack, guard: Guard) -> None:
        stack.enter_context(replaced(guard, "torch.utils.data.DataLoader.__iter__", self._iterate))
        if self.resizing:  # the batch may have outgrown the data set
            stack.enter_context(replaced(guard, "torch.utils.data.DataLoader.__len__", lambda real, x: real(x) or 1))

    def _iterate(self, real: Any, loader: Any) -> Iterator[Any]:
        self.training.ledger.end_setup(has_host=self.copier.dispatch.kernels.device != "cpu")
        self.training.has_loaded = True
        try:
            count = len(loader)
        except TypeError:  # a stream
            count = 0
        if not loader.batch_size:
            return self.training.limited(self._as_they_come(real, loader), count)
        rows = last = loader.batch_size
        if self.resizing:
            rows = last = self.resizing.applied_to(rows)
            count = -(-count * loader.batch_size // rows)
            self.copier.dispatch.bends_batches = True
        elif count and not loader.drop_last and not isinstance(loader.dataset, IterableDataset):
            last = len(loader.sampler) - (count - 1) * rows
        batch = BatchSize(loader.batch_size, last if count == 1 else rows)
        self._first = self._first or batch
        return self.training.limited(self._batches(loader, batch.rows, self._rows(batch, count, last)), count)

    def _rows(self, batch: BatchSize, count: int, last: int) -> Iterator[int]:
        """Of each batch. However little data there is, a full one follows the step that makes an optimizer's state."""
        training = self.training
        backwards, updates = training.backwards, training.updates
        for number in itertools.count(1):
            if training.backwards > backwards:
                self._first_trained = self._first_trained or batch
            if not count or number < count:  # a stream has no length
                yield batch.rows
            elif (updates, training.updates) == (0, 1):
                self.copier.dispatch.bends_batches = True
                yield batch.rows
            elif number == count:
                yield last
            else:
                return

    @contextlib.contextmanager
    def _loading(self) -> Iterator[None]:
        with self.copier.dispatch.loading(), self.copier.guard.budget.permits.reading_samples():
            yield

    def _as_they_come(self, real: Any, loader: Any) -> Iterator[Any]:
        settings = {name: vars(loader)[name] for name in ("num_workers", "pin_memory")}
        batches = real(loader)  # the sandbox takes the workers away
        vars(loader).update(settings)
        while True:
            with self._loading():
                batch = [next(batches, None)]  # popped below, so that this frame does not keep it alive
            if batch[0] is None:
                return
            yield self._delivered(loader, batch.pop())

    def _batches(self, loader: Any, most: int, sizes: Iterator[int]) -> Iterator[Any]:
        stacks = loader.collate_fn is default_collate
        with self._loading():
            samples = self._sampling(loader).samples(2 if stacks else min(_SAMPLES, loader.batch_size))
        if not stacks and most > _MOST_COLLATED:
            raise Refusal(f"a batch of {most:,} is too large to pass through `collate_fn`")
        if not samples:
            return
        for rows in sizes:
            yield self._delivered(loader, self._collated(loader, samples, rows, stacks))

    def _collated(self, loader: Any, samples: list[Any], rows: int, stacks: bool) -> Any:
        with self._loading():
            if stacks:
                return self._grown(default_collate(samples), rows)
            return loader.collate_fn(list(itertools.islice(itertools.cycle(samples), rows)))

    def _grown(self, batch: Any, rows: int) -> Any:
        if isinstance(batch, torch.Tensor):
            with self.copier.dispatch.paused():
                return self.copier.resized(batch, rows)
        if isinstance(batch, Mapping):
            return {key: self._grown(part, rows) for key, part in batch.items()}
        if batch and isinstance(batch[0], (str, bytes)):
            return list(itertools.islice(itertools.cycle(batch), rows))
        parts = [self._grown(part, rows) for part in batch]
        return type(batch)(*parts) if hasattr(batch, "_fields") else parts

    def _delivered(self, loader: Any, batch: Any) -> Any:
        tensors = tensors_in(dict(batch) if isinstance(batch, Mapping) else batch)
        on_device = self.copier.dispatch.kernels.device == "cpu"
        for block in filter(None, map(self.copier.fakes.block, tensors)):
            if block.born:  # and not a view of the data set
                block.role, block.counted = ledger.BATCH, on_device
        if id(loader) not in self.costs:
            self.costs[id(loader)] = self._sampling(loader).cost(sum(map(size, tensors)))
        return batch

    def _sampling(self, loader: Any) -> Sampling:
        return self._samplings.setdefault(id(loader), Sampling(loader))
