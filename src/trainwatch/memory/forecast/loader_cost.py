"""What a forecast says of a loader. Plain data, like `result`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from trainwatch.model.phrases import count, format_bytes, listing, sentences

_MOST_NAMED = 3


class Share(NamedTuple):
    name: str  # `Reviews.texts`
    bytes: int  # in each worker, or in the kernel where there is none


@dataclass(frozen=True)
class LoaderCost:
    """The host RAM of a DataLoader, which is no part of the peak."""

    name: str
    workers: int
    batch_bytes: int
    batches: int  # in flight at one time
    worker_bytes: int  # of all workers, without their batches, copies and caches
    copies: tuple[Share, ...] = ()  # of the data set's parts
    caches: tuple[Share, ...] = ()  # once they are full
    is_forked: bool = True

    @property
    def bytes(self) -> int:
        each = sum(share.bytes for share in (*self.copies, *self.caches))
        return self.batch_bytes * self.batches + self.worker_bytes + each * max(self.workers, 1)

    def __str__(self) -> str:
        batches = f"{self.batches} batches of {format_bytes(self.batch_bytes)}"
        if self.workers:
            batches += f" in flight, and {format_bytes(self.worker_bytes)} for {count(self.workers, 'worker')}"
        total = f"`{self.name}` needs about {format_bytes(self.bytes)} of host RAM"
        if not (self.copies or self.caches):
            return f"{total}: {batches}."
        return sentences(f"{total}.", self._of_copies(), self._of_caches(), f"The rest is {batches}.")

    def _of_copies(self) -> str:
        if not self.copies:
            return ""
        if self.is_forked:
            why = "Reading a Python object copies its page, while arrays and tensors stay shared."
            return f"Each worker comes to copy {_listed(self.copies, 'of')}. {why}"
        return f"Each worker is sent {_listed(self.copies, 'of')}. Only tensors are shared with a spawned worker."

    def _of_caches(self) -> str:
        who = "Each worker" if self.workers else "The kernel"
        return f"{who} caches up to {_listed(self.caches, 'in')}." if self.caches else ""


def _listed(shares: tuple[Share, ...], word: str) -> str:
    return listing((f"{format_bytes(size)} {word} `{name}`" for name, size in shares), _MOST_NAMED)
