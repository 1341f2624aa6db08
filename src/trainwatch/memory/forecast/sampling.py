"""Loads a few of a loader's samples, and learns from them what the loader and its workers take of the host's RAM."""

from __future__ import annotations

import collections
import multiprocessing
import time
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch.utils.data import IterableDataset

from trainwatch.libraries.storage import overrides_off
from trainwatch.memory.forecast.coverage import Coverage, Place
from trainwatch.memory.forecast.dataset_caches import Cache, Filling
from trainwatch.memory.forecast.dataset_parts import parts_of
from trainwatch.memory.forecast.loader_cost import LoaderCost, Share
from trainwatch.memory.forecast.weighing import PAGE, Scale, Way
from trainwatch.values import type_name

_LOADING_SECONDS = 0.25
# What a worker adds before it loads anything: the pages that it dirties after a fork, or its own Python and torch.
_WORKER_BYTES = {"fork": 32 * 2**20}
_SPAWNED_WORKER_BYTES = (320 if torch.version.cuda else 160) * 2**20
_NOTABLE = 2**20


class Sampling:
    """One for each loader of a rehearsal."""

    def __init__(self, loader: Any) -> None:
        self.loader = loader
        self._caches: list[Cache] | None = None

    def samples(self, count: int) -> list[Any]:
        samples, deadline = [], time.monotonic() + _LOADING_SECONDS
        coverage = Coverage.of(self.loader)
        filling = Filling(coverage.base) if self._caches is None else None
        for index, sample in self._loaded():
            samples.append(sample)
            if filling and len(samples) == 1:
                self._caches = filling.caches(Place.of(self.loader.dataset, index), coverage.size)
            if len(samples) >= count or time.monotonic() > deadline:
                break
        return samples

    def _loaded(self) -> Iterator[tuple[Any, Any]]:
        """Each sample with its index, which a stream does not have."""
        dataset = self.loader.dataset
        if isinstance(dataset, IterableDataset):
            return ((None, sample) for sample in dataset)
        return ((index, dataset[index]) for index in self.loader.sampler)

    def cost(self, batch_bytes: int) -> LoaderCost:
        """Each worker has its prefetched batches, and the loose samples of the one that it is stacking."""
        loader = self.loader
        workers = loader.num_workers
        prefetched = workers * (loader.prefetch_factor or 2)
        batches = 1 + prefetched + max(workers, 1) + (max(prefetched, 1) if loader.pin_memory else 0)
        context = loader.multiprocessing_context
        method = context.get_start_method() if context else multiprocessing.get_start_method(allow_none=True)
        method = method or multiprocessing.get_all_start_methods()[0]
        coverage = Coverage.of(loader)
        with overrides_off():
            copies = _shares(self._copies(coverage, method)) if workers else ()
        return LoaderCost(
            f"DataLoader({type_name(loader.dataset)})",
            workers,
            batch_bytes,
            batches,
            workers * _WORKER_BYTES.get(method, _SPAWNED_WORKER_BYTES),
            copies,
            _shares((cache.name, _grown(cache, coverage)) for cache in self._caches or ()),
            is_forked=method == "fork",
        )

    def _copies(self, coverage: Coverage, method: str) -> Iterator[tuple[str, float]]:
        scale, filled = Scale(Way.FORKED if method == "fork" else Way.PICKLED), {c.name for c in self._caches or ()}
        for part in parts_of(self.loader.dataset):
            if part.name in filled:  # what it has so far, our own samples have put there
                continue
            if method != "fork":
                yield part.name, scale.weigh(part.value) if part.is_sent else 0
            elif part.is_read and (size := scale.weigh(part.value)):
                # One reference costs a worker the whole page, and so the samples that lie beside its own.
                yield part.name, size * coverage.met(1 + PAGE * coverage.size / size)


def _grown(cache: Cache, coverage: Coverage) -> float:
    entries = cache.rate * max(coverage.size / cache.run * coverage.met(cache.run), 1)
    return min(entries, cache.most) * cache.entry_bytes


def _shares(sizes: Iterable[tuple[str, float]]) -> tuple[Share, ...]:
    """The largest first."""
    total: collections.Counter[str] = collections.Counter()
    for name, size in sizes:
        total[name] += round(size)
    return tuple(Share(name, size) for name, size in total.most_common() if size >= _NOTABLE)
