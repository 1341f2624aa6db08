"""Stands in for a DataLoader: loads a few samples in this process, and makes batches of any size from them."""

from __future__ import annotations

import contextlib
import itertools
import multiprocessing
import time
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch.utils.data import IterableDataset, default_collate

from trainwatch.memory.forecast import ledger
from trainwatch.memory.forecast.copies import FakeCopier
from trainwatch.memory.forecast.kernels.base import size
from trainwatch.memory.forecast.result import LoaderCost, Refusal
from trainwatch.memory.forecast.shapes import tensors_in
from trainwatch.memory.forecast.training import Training

_SAMPLES = 64  # a custom `collate_fn` may pad to the longest, so it sees this many, time permitting
_LOADING_SECONDS = 0.25
_MOST_COLLATED = 8192
# What a worker adds before it loads anything: the pages that it dirties after a fork, or its own Python and torch.
_WORKER_BYTES = {"fork": 32 * 2**20}
_SPAWNED_WORKER_BYTES = 256 * 2**20


class Loaders:
    """`batch` replaces the size of the first loader's batches, and the others' change in proportion."""

    def __init__(self, copier: FakeCopier, training: Training, batch: int | None) -> None:
        self.copier, self.training, self.batch = copier, training, batch
        self.first_size: int | None = None
        self.costs: dict[int, tuple[Any, LoaderCost]] = {}

    def iterate(self, real: Any, loader: Any) -> Iterator[Any]:
        try:
            count = len(loader)
        except TypeError:  # a stream
            count = 0
        if not loader.batch_size:
            return self.training.limited(self._as_they_come(real, loader), count)
        self.first_size = self.first_size or loader.batch_size
        rows = max(loader.batch_size * (self.batch or self.first_size) // self.first_size, 1)
        if count == 1 and not self.batch and not isinstance(loader.dataset, IterableDataset):
            rows = min(rows, len(loader.sampler))
        count = -(-count * loader.batch_size // rows) if self.batch else count
        return self.training.limited(self._batches(loader, rows, count), count)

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

    def _batches(self, loader: Any, rows: int, count: int) -> Iterator[Any]:
        stacks = loader.collate_fn is default_collate
        with self._loading():
            samples = _samples(loader, 2 if stacks else min(_SAMPLES, loader.batch_size))
        if not stacks and rows > _MOST_COLLATED:
            raise Refusal(f"a batch of {rows:,} is too large to pass through `collate_fn`")
        if not samples:
            return
        for _ in range(count) if count else itertools.count():  # a stream has no length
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
        self.costs.setdefault(id(loader), (loader, _cost(loader, sum(map(size, tensors)))))
        return batch


def _samples(loader: Any, count: int) -> list[Any]:
    dataset, samples, deadline = loader.dataset, [], time.monotonic() + _LOADING_SECONDS
    for sample in dataset if isinstance(dataset, IterableDataset) else map(dataset.__getitem__, loader.sampler):
        samples.append(sample)
        if len(samples) >= count or time.monotonic() > deadline:
            break
    return samples


def _cost(loader: Any, batch_bytes: int) -> LoaderCost:
    """Each worker has its prefetched batches, and the loose samples of the one that it is stacking."""
    workers = loader.num_workers
    prefetched = workers * (loader.prefetch_factor or 2)
    batches = 1 + prefetched + max(workers, 1) + (max(prefetched, 1) if loader.pin_memory else 0)
    context = loader.multiprocessing_context
    method = context.get_start_method() if context else multiprocessing.get_start_method(allow_none=True)
    each = _WORKER_BYTES.get(method or multiprocessing.get_all_start_methods()[0], _SPAWNED_WORKER_BYTES)
    return LoaderCost("DataLoader", workers, batch_bytes, batches, workers * each)
