"""The thread that looks at guarded runs. They share one, as starting it costs more than most rules do."""

from __future__ import annotations

import contextlib
import contextvars
import threading
from collections.abc import Callable, Iterator

from trainwatch.machine.addresses import has_spare_addresses

POLL_SECONDS = 0.02
_FOR_A_THREAD = 2**24  # one that gets its stack and little more hangs or ends the process

_current: contextvars.ContextVar[Watchdog | None] = contextvars.ContextVar("watchdog", default=None)


class Watchdog:
    def __init__(self) -> None:
        self._checks: set[Callable[[], None]] = set()

    def add(self, check: Callable[[], None]) -> None:
        self._checks.add(check)

    def remove(self, check: Callable[[], None]) -> None:
        self._checks.discard(check)

    def poll(self, done: threading.Event) -> None:
        while not done.wait(POLL_SECONDS):
            for check in self._checks.copy():
                check()


@contextlib.contextmanager
def watchdog() -> Iterator[Watchdog]:
    """The outermost of these blocks owns the thread."""
    if shared := _current.get():
        yield shared
        return
    own, done = Watchdog(), threading.Event()
    thread = threading.Thread(target=own.poll, args=(done,), name="trainwatch-trial", daemon=True)
    try:
        _current.set(own)
        if has_spare_addresses(_FOR_A_THREAD):  # without it, the checks in the user's loops remain
            thread.start()
        yield own
    finally:
        _current.set(None)
        done.set()
        if thread.ident:
            thread.join()
