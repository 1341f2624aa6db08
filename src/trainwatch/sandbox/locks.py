"""What threads share, for a run, which has only one. Nothing could interrupt it while it waits for a real lock."""

from __future__ import annotations

import contextvars
import threading
from collections.abc import Callable
from typing import Any

from trainwatch.sandbox.guard import Barrier, Guard

_LOCK, _REENTRANT_LOCK = type(threading.Lock()), type(threading.RLock())
SHARED = (_LOCK, _REENTRANT_LOCK, threading.local, contextvars.ContextVar)


class Lock:
    def __init__(self, guard: Guard) -> None:
        self._stop, self._is_locked = guard.stop, False

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        if self._is_locked and blocking:
            self._stop("the code would wait for another thread")
        was_free, self._is_locked = not self._is_locked, True
        return was_free

    def release(self, *error: object) -> None:
        self._is_locked = False

    def locked(self) -> bool:
        return self._is_locked

    __enter__, __exit__ = acquire, release


def copy_of(shared: Any, guard: Guard, copy: Callable[[Any], Any]) -> Any:
    if type(shared) is _LOCK:
        return Lock(guard)
    if type(shared) is _REENTRANT_LOCK:
        return threading.RLock()
    if type(shared) is contextvars.ContextVar:
        try:
            return contextvars.ContextVar(shared.name, default=copy(shared.get()))  # noqa: B039 (the run's own)
        except LookupError:
            return contextvars.ContextVar(shared.name)
    return _local(shared, copy)


def _local(real: Any, copy: Callable[[Any], Any]) -> Any:
    """One that holds a connection starts empty, as it would in a new thread, and its owner connects again."""
    cls = copy(type(real))
    if type(cls) is Barrier:
        return cls
    new = threading.local.__new__(cls)
    members = {name: copy(member) for name, member in threading.local.__getattribute__(real, "__dict__").items()}
    if not any(type(member) is Barrier for member in members.values()):
        threading.local.__getattribute__(new, "__dict__").update(members)
    return new
