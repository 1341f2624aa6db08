"""Stands in for a DataLoader: loads a few samples in this process, and makes batches of any size from them."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import torch
from torch.utils.data import BatchSampler, IterableDataset, default_collate

from trainwatch.libraries.conducts.hugging_face.data import first_rows
from trainwatch.libraries.hugging_face import table_of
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
_TELLING_ROWS = 16
_MOST_COLLATED = 8192
_UNEQUAL = f"The samples differ in size, and the forecast has seen {_SAMPLES}. A larger one may need more."


class BatchSize(NamedTuple):
    setting: int  # a loader's `batch_size`
    rows: int  # fewer, if the whole data set is


class Loaders:
    def __init__(self, copier: FakeCopier, training: Training) -> None:
        self.copier, self.training, self.resizing = copier, training, training.resizing
        self.costs: dict[int, LoaderCost] = {}
        self._samplings: dict[int, Sampling] = {}
        self.latest: Any = None  # the loader that has given the last batch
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
        batching = loader.batch_sampler
        if type(batching) is not BatchSampler:  # another kind has rules of its own
            return self.training.limited(self._as_they_come(real, loader), count)
        rows = last = batching.batch_size
        promised = count  # a trainer knows the end of an epoch by `len`
        if self.resizing:
            rows = last = self.resizing.applied_to(rows)
            count = -(-count * batching.batch_size // rows)
            self.copier.dispatch.bends_batches = True
        elif count and not batching.drop_last and not isinstance(loader.dataset, IterableDataset):
            last = len(batching.sampler) - (count - 1) * rows
        batch = BatchSize(batching.batch_size, last if count == 1 else rows)
        self._first = self._first or batch
        return self.training.limited(self._batches(loader, batch.rows, self._rows(batch, promised, last)), count)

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
        settings = {name: vars(loader)[name] for name in ("num_workers", "pin_memory", "persistent_workers")}
        with self._loading(), contextlib.suppress(Exception):  # the data set may take only its sampler's keys
            self._sampling(loader).samples(1)  # it shows the caches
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
            samples = self._sampling(loader).samples(2) if stacks else self._largest_first(loader)
        if not stacks and most > _MOST_COLLATED:
            raise Refusal(f"a batch of {most:,} is too large to pass through `collate_fn`")
        if not samples:
            return
        for rows in sizes:
            yield self._delivered(loader, self._collated(loader, samples, rows, stacks))

    def _largest_first(self, loader: Any) -> list[Any]:
        """A table of `datasets` tells its longest rows. Of any other data set, only a few samples are seen."""
        samples, dataset = self._sampling(loader).samples(_SAMPLES), loader.dataset
        if table_of(dataset) is not None:
            samples += [dataset[row] for row in first_rows(dataset)[:_TELLING_ROWS]]
        elif len(samples) >= _SAMPLES and len(set(map(_extent, samples))) > 1:
            self.copier.dispatch.note(_UNEQUAL)
        return sorted(samples, key=_extent, reverse=True)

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
        self.latest = loader
        on_device = self.copier.dispatch.kernels.device == "cpu"
        for block in filter(None, map(self.copier.fakes.block, tensors)):
            if block.born:  # and not a view of the data set
                block.role, block.counted = ledger.BATCH, on_device
        if id(loader) not in self.costs:
            self.costs[id(loader)] = self._sampling(loader).cost(sum(map(size, tensors)))
        return batch

    def _sampling(self, loader: Any) -> Sampling:
        return self._samplings.setdefault(id(loader), Sampling(loader))


def _extent(sample: Any) -> int:
    """How many numbers or letters it has."""
    if isinstance(sample, Mapping):
        sample = list(sample.values())
    if isinstance(sample, (list, tuple)):
        return sum(map(_extent, sample))
    return len(sample) if isinstance(sample, str) else int(math.prod(getattr(sample, "shape", ())))
