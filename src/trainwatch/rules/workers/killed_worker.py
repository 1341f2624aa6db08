"""A worker or a rank ended without a Python error: a signal killed it, or it exited.

The card says what that signal means, and which samples the worker still owed. They are never loaded again, as they
could kill the kernel too. After a signal that a lack of memory brings, a smaller batch and fewer workers are choices.
"""

from __future__ import annotations

import re
import signal
import sys

from trainwatch.capture.workers import native
from trainwatch.capture.workers.remote import work_of
from trainwatch.capture.workers.samples import iteration_of
from trainwatch.evidence.loading.workers import loader_call, running_loader
from trainwatch.libraries.loaders import WORKER_SIGNALS
from trainwatch.libraries.pools import LostWorker, start_method
from trainwatch.model.phrases import listing, sentences
from trainwatch.repair.remedies.batches import less_at_once
from trainwatch.rules import Crash, Finding, rule
from trainwatch.values import is_a

_NATIVE = (
    "Native code crashed in it.",
    "Look for a file that breaks its decoder, or a library that is not safe to fork.",
)
_MEANINGS = {
    "SIGKILL": (
        "The system sends that signal when RAM runs out; a person or a job scheduler can send it too.",
        "If RAM ran out, use fewer workers or smaller batches, and keep less data in each worker.",
    ),
    "SIGBUS": (
        "That signal comes when shared memory (`/dev/shm`) is full, or a mapped file is cut short.",
        "Enlarge shared memory (`--shm-size` in Docker), or use fewer workers or smaller batches.",
    ),
    **dict.fromkeys(("SIGSEGV", "SIGABRT", "SIGFPE", "SIGILL"), _NATIVE),
}
_WORDINGS = {"Killed": "SIGKILL", "Bus error": "SIGBUS", "Segmentation fault": "SIGSEGV", "Aborted": "SIGABRT"}


@rule("killed-worker")
def killed_worker(crash: Crash) -> Finding | None:
    who, code, owed = _dead(crash)
    if who is None:
        return None
    reported = next((name for words, name in _WORDINGS.items() if f"signal: {words}" in crash.message), None)
    name = next((each.name for each in signal.Signals if code and each.value == -code), reported)
    meaning, advice = _MEANINGS.get(name or "", ("It passed no error on to the kernel.", ""))
    if name is None and code is None:
        meaning = "It left no Python error. A lack of RAM does that, and so does a crash in native code."
    ending = f"was killed by {name}" if name else "ended abruptly" if code is None else f"exited with code {code}"
    call, printed = loader_call(crash), native.complaint(native.heard())
    is_short_of_memory = name in ("SIGKILL", "SIGBUS")
    return Finding(
        f"{who} {ending}",
        sentences(meaning, owed),
        (call and call.argument("num_workers")) or next(iter(crash.sites[::-1]), None),
        evidence={"native output": f"`{printed}`"} if printed else {},
        advice=advice,
        mismatches=less_at_once(crash, running_loader(crash), is_in_workers=True) if is_short_of_memory else [],
    )


def _dead(crash: Crash) -> tuple[str | None, int | None, str]:
    if (ranks := work_of(crash).ranks) and not ranks[0].traceback:
        return f"Rank {ranks[0].rank}", ranks[0].exit_code, ""
    if is_a(crash.error, "concurrent.futures.process.BrokenProcessPool"):
        return "A worker of the executor", None, ""
    if isinstance(crash.error, LostWorker):
        code = crash.error.process.exitcode
        has_complained = native.has_complained() and "KeyboardInterrupt" not in native.heard()
        is_interrupted = code == 1 and (start_method(crash.error.process) == "fork" or not has_complained)
        return (None if is_interrupted else "A worker of the pool"), code, ""
    iteration, is_reported = iteration_of(crash), "DataLoader worker (pid" in crash.message
    workers = iteration.workers
    # A worker that dies while its batch is being fetched from it gives an error of the connection.
    is_cut_off = is_a(crash.error, EOFError, OSError) and crash.frame("rebuild_storage_fd") is not None
    if is_cut_off and workers:
        for sentinel in sys.modules["multiprocessing.connection"].wait([each.sentinel for each in workers], 1):
            next(each for each in workers if each.sentinel == sentinel).join(1)
    for number, worker in enumerate(workers):
        is_named = is_reported and re.search(rf"\b{worker.pid}\b", crash.message)
        if (is_named and worker.exitcode is not None) or (is_cut_off and worker.exitcode):
            indices, name = iteration.owed_indices(number), crash.name_of(iteration.dataset)
            owed = f"Of `{name}` it still owed the samples {listing(indices, 13)}." if indices else ""
            return f"DataLoader worker {number}", worker.exitcode, owed
    is_from_handler = any(frame.module == WORKER_SIGNALS for frame in crash.frames)
    return ("A DataLoader worker" if is_reported and (is_from_handler or iteration) else None), None, ""
