"""Loads a few of a loader's samples, and learns from them what the loader and its workers take of the host's RAM."""

from __future__ import annotations

import multiprocessing
import time
from typing import Any

from torch.utils.data import IterableDataset

from trainwatch.memory.forecast.loader_cost import LoaderCost
from trainwatch.values import type_name

_LOADING_SECONDS = 0.25
# What a worker adds before it loads anything: the pages that it dirties after a fork, or its own Python and torch.
_WORKER_BYTES = {"fork": 32 * 2**20}
_SPAWNED_WORKER_BYTES = 256 * 2**20


class Sampling:
    """One for each loader of a rehearsal."""

    def __init__(self, loader: Any) -> None:
        self.loader = loader

    def samples(self, count: int) -> list[Any]:
        dataset, samples, deadline = self.loader.dataset, [], time.monotonic() + _LOADING_SECONDS
        for sample in (
            dataset if isinstance(dataset, IterableDataset) else map(dataset.__getitem__, self.loader.sampler)
        ):
            samples.append(sample)
            if len(samples) >= count or time.monotonic() > deadline:
                break
        return samples

    def cost(self, batch_bytes: int) -> LoaderCost:
        """Each worker has its prefetched batches, and the loose samples of the one that it is stacking."""
        loader = self.loader
        workers = loader.num_workers
        prefetched = workers * (loader.prefetch_factor or 2)
        batches = 1 + prefetched + max(workers, 1) + (max(prefetched, 1) if loader.pin_memory else 0)
        context = loader.multiprocessing_context
        method = context.get_start_method() if context else multiprocessing.get_start_method(allow_none=True)
        each = _WORKER_BYTES.get(method or multiprocessing.get_all_start_methods()[0], _SPAWNED_WORKER_BYTES)
        return LoaderCost(f"DataLoader({type_name(loader.dataset)})", workers, batch_bytes, batches, workers * each)
