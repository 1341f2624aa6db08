"""Which samples a loader reads, and how many of them one worker does in its life."""

from __future__ import annotations

import bisect
from dataclasses import dataclass
from typing import Any

from torch.utils.data import ConcatDataset, IterableDataset, SequentialSampler, Subset


@dataclass(frozen=True)
class Coverage:
    base: Any  # the data set under any `Subset`s
    size: int  # its length; 0 for a stream without one
    share: float  # of its samples
    stride: int | None  # so many neighbours are read together; None where the order is random

    @classmethod
    def of(cls, loader: Any) -> Coverage:
        base, is_scattered = loader.dataset, False
        while isinstance(base, Subset):
            base, is_scattered = base.dataset, is_scattered or type(base.indices) is not range
        is_stream = isinstance(base, IterableDataset)
        sampler = getattr(loader.batch_sampler, "sampler", loader.sampler)
        is_shuffled = not is_stream and type(sampler) is not SequentialSampler
        size, whole, workers = _length(base), _length(loader.dataset), max(loader.num_workers, 1)
        read = min(_length(sampler) or whole, whole) / workers
        if is_shuffled and (loader.persistent_workers or not loader.num_workers):  # each epoch brings it others
            read = whole
        stride = None if is_shuffled or is_scattered else getattr(loader.batch_sampler, "batch_size", None) or 1
        return cls(base, size, min(read / size, 1) if size else 1, stride)

    def met(self, group: float) -> float:
        """Of groups of so many neighbouring samples, the share from which it reads at least one."""
        if self.stride is None:
            return float(1 - (1 - self.share) ** group)
        return min(self.share * (1 + (group - 1) / self.stride), 1)


@dataclass(frozen=True)
class Place:
    """Where a sample comes from, under torch's wrappers."""

    dataset: Any
    index: int | None  # None in a stream, and for a key or the indices of a whole batch

    @classmethod
    def of(cls, dataset: Any, index: Any) -> Place:
        if type(index) is not int or index < 0:
            return cls(dataset, None)
        if isinstance(dataset, Subset):
            return cls.of(dataset.dataset, int(dataset.indices[index]))
        if isinstance(dataset, ConcatDataset):
            member = bisect.bisect_right(dataset.cumulative_sizes, index)
            return cls.of(dataset.datasets[member], index - (dataset.cumulative_sizes[member - 1] if member else 0))
        return cls(dataset, index)


def _length(sized: Any) -> int:
    try:
        return len(sized)
    except (TypeError, NotImplementedError):
        return 0
