"""A DataLoader's iterator and workers, the ranks of `spawn`, and the wrappers that note what a failure would lose."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from trainwatch.libraries.passes import note_delivery, note_pass, note_request
from trainwatch.libraries.static import UNKNOWN, fields
from trainwatch.libraries.wrapping import NOTE, Witness, Wrapping

# Classes, for `is_a`.
ITERATOR = "torch.utils.data.dataloader._BaseDataLoaderIter"
PASSED_ERROR = "torch._utils.ExceptionWrapper"

# Modules and functions, by the names that their frames have.
FETCH = "torch.utils.data._utils.fetch"
COLLATE = "torch.utils.data._utils.collate"
WORKER_SIGNALS = "torch.utils.data._utils.signal_handling"
START_WORKERS = "_get_iterator"
NEXT_DATA = "_next_data"

NEXT_INDEX = f"{ITERATOR}._next_index"
RUN_RANK = "_wrap"  # in `torch.multiprocessing.spawn`

# The fields of an iterator and of a passed error that are worth sending from a rank.
TRAVELLING = {
    *("_dataset", "_dataset_kind", "_auto_collation", "_collate_fn", "_num_workers", "_num_yielded", "_rcvd_idx"),
    *("_in_order", "exc_msg", "where", NOTE),
}


class Iteration:
    """One pass over a loader, read from its iterator. It is false where there is none."""

    def __init__(self, iterator: Any) -> None:
        self._iterator, self._own = iterator, fields(iterator)
        self.dataset: Any = self._own.get("_dataset", UNKNOWN)
        self.collate_fn: Any = self._own.get("_collate_fn", UNKNOWN)
        self.worker_init_fn: Any = self._own.get("_worker_init_fn")
        self.is_batched: bool = self._own.get("_auto_collation") is True
        self.batches_yielded: int | None = self._own.get("_num_yielded")
        self.num_workers: int = self._own.get("_num_workers", 0)
        self.workers: Sequence[Any] = self._own.get("_workers", ())  # none in what a rank has sent
        self.is_in_order: bool = self._own.get("_in_order", True)

    def __bool__(self) -> bool:
        return self._iterator is not UNKNOWN

    @property
    def takes_turns(self) -> bool:
        """Whether each worker has had its turn so far. One whose stream has ended leaves a number without a batch."""
        return self.is_in_order and self.last_received in (None, self.batches_yielded)

    @property
    def last_received(self) -> int | None:
        """The number of that batch, if they come in order."""
        return self._own["_rcvd_idx"] - 1 if "_rcvd_idx" in self._own else None

    def indices_of(self, batch: int | None) -> Any:
        """Those that a worker was sent for a batch of late; None if they were not noted."""
        return self._own.get(NOTE, {}).get(batch)

    def owed_indices(self, worker: int) -> list[int]:
        """Those of all batches that a worker was given and has not delivered."""
        tasks = sorted(self._own.get("_task_info", {}).items())
        batches = [self.indices_of(number) for number, info in tasks if len(info) == 1 and info[0] == worker]
        return [i for batch in batches for i in (batch if type(batch) is list else [batch]) if type(i) is int]

    def fetcher(self) -> Callable[[Any, Any], Any] | None:
        """Makes what a worker loads its batches with, from a dataset and a `collate_fn`."""
        kinds = getattr(sys.modules["torch.utils.data.dataloader"], "_DatasetKind", None)
        create = getattr(kinds, "create_fetcher", None)
        if create is None or "_dataset_kind" not in self._own:
            return None
        return lambda dataset, collate: create(self._own["_dataset_kind"], dataset, self.is_batched, collate, False)

    def stop_workers(self, loader: Any) -> None:
        """At once, and in the middle of their batches. A loader that keeps its workers will start new ones."""
        for worker in self.workers:
            worker.terminate()  # from its parent, that is no error to torch
        self._iterator._shutdown_workers()
        if fields(loader).get("_iterator") is self._iterator:
            loader._iterator = None

    def let_workers_end(self) -> None:
        """A traceback leaves the iterator in a cycle. The garbage collector would close its queues before it has told
        the workers to stop, and it would then wait 5 s for each. So the queues are made to outlive it.
        """
        if queues := self._own.get("_index_queues"):
            weakref.finalize(self._iterator, id, queues).atexit = False


def wrap_loaders(wrapping: Wrapping, module: Any, witness: Witness) -> None:
    """`module` is `torch.utils.data.dataloader`."""

    def note_snapshot(_: None, passed_error: Any, *args: Any, **kwargs: Any) -> None:
        if worker := module.get_worker_info():
            _kind, error, traceback = sys.exc_info()
            setattr(passed_error, NOTE, witness(error, traceback, worker.dataset))

    wrapping.observe(module, "_MultiProcessingDataLoaderIter._next_index", after=_note_indices)
    wrapping.observe(module, "_MultiProcessingDataLoaderIter._next_data", after=note_delivery)
    wrapping.observe(module, "DataLoader.__iter__", after=note_pass)
    wrapping.observe(module, "ExceptionWrapper.__init__", after=note_snapshot)


def _note_indices(indices: Any, iterator: Any) -> None:
    """Keeps the indices of the batches that are under way, by their number."""
    oldest = iterator._send_idx - 2 * iterator._prefetch_factor * iterator._num_workers - 2
    sent = vars(iterator).setdefault(NOTE, {})
    sent[iterator._send_idx] = indices
    sent.pop(oldest, None)
    note_request(indices, iterator)
