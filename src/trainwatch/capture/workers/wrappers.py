"""Wraps loaders, pools and ranks when the user imports them, to note what a failure would otherwise lose."""

from __future__ import annotations

import contextlib
import importlib
import os
from collections.abc import Callable
from typing import Any

from trainwatch.capture.workers import ranks
from trainwatch.capture.workers.imports import OnImport
from trainwatch.libraries.futures import Failures, Maker, Slip
from trainwatch.libraries.loaders import RUN_RANK, wrap_loaders
from trainwatch.libraries.pools import FUTURES, LostWorker, witness_tasks, wrap_executors, wrap_pools
from trainwatch.libraries.wrapping import Wrapping

_MOST_SNAPSHOTS = 8  # in one worker; a program may expect thousands of its tasks to fail


class Wrappers:
    def __init__(
        self,
        on_loss: Callable[[LostWorker], None] | None = None,
        on_failure: Callable[[BaseException, Maker], Slip | None] = lambda error, maker: None,
    ) -> None:
        self._pid, self._snapshots = os.getpid(), 0
        self._wrapping = wrapping = Wrapping()
        failures = Failures(wrapping, on_failure)

        def pools(module: Any) -> None:
            wrap_pools(wrapping, module, self._snapshot, on_loss, failures.result_fails)
            failures.wrap_pools(module)

        def processes(module: Any) -> None:
            wrap_executors(wrapping, module, self._snapshot)
            failures.wrap_processes(module)

        self._imports = OnImport(
            {
                "torch.utils.data.dataloader": lambda module: wrap_loaders(wrapping, module, self._snapshot),
                "torch.multiprocessing.spawn": lambda module: wrapping.replace(module, RUN_RANK, _runner(module)),
                "multiprocessing.pool": pools,
                "multiprocess.pool": lambda module: witness_tasks(wrapping, module, self._snapshot),
                "concurrent.futures.process": processes,
                "concurrent.futures.thread": failures.wrap_threads,
                FUTURES: failures.wrap_futures,
            }
        )

    def start(self) -> None:
        self._imports.start()

    def stop(self) -> None:
        self._imports.stop()
        self._wrapping.undo()

    def _snapshot(self, error: BaseException | None, traceback: Any, dataset: Any = None) -> bytes | None:
        """Only a forked worker has these wrappers."""
        if error is None or os.getpid() == self._pid or self._snapshots >= _MOST_SNAPSHOTS:
            return None
        from trainwatch.capture.workers import snapshot

        self._snapshots += 1
        return snapshot.take(error, traceback, dataset)


def _runner(module: Any) -> Any:
    """What to put in place of the function that runs a rank."""
    vars(run_rank)["real"] = getattr(module, RUN_RANK)
    return run_rank


def run_rank(*args: Any) -> None:
    """Runs in the rank. It adds a snapshot to the file or queue in which torch leaves the traceback."""
    if "real" not in vars(run_rank):  # a spawned rank inherits nothing, and its loaders need the wrappers too
        vars(run_rank)["real"] = getattr(importlib.import_module("torch.multiprocessing.spawn"), RUN_RANK)
        with contextlib.suppress(Exception):
            Wrappers().start()
    real = vars(run_rank)["real"]
    try:
        real(*args)
    except SystemExit as end:
        with contextlib.suppress(Exception):
            if end.__context__:
                ranks.leave_snapshot(end.__context__, args[-1])
        raise
