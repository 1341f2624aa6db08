"""Futures and a pool's results whose task has failed, whether anybody has read the error, and who is still at work.

Nothing is wrapped on the way of a task that passes: to raise an error lengthens its traceback, which shows a read.
"""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from types import CodeType, FrameType, FunctionType
from typing import Any, Protocol

from trainwatch.libraries.pools import FUTURES
from trainwatch.libraries.static import fields, type_name
from trainwatch.libraries.wrapping import NOTE, Wrapping, callers

_SLIPS = f"{NOTE}_slips"  # the attribute of a future or a result that has failed
_THREADS, _PROCESSES, _POOLS = "concurrent.futures.thread", "concurrent.futures.process", "multiprocessing.pool"
_POOL_MAKERS = (_POOLS, "multiprocessing.context", "multiprocessing.dummy")


@dataclass(frozen=True)
class Maker:
    """The line that has made an executor or a pool."""

    code: CodeType
    line: int
    kind: str  # the name of its class


class Tally(Protocol):
    """What becomes of the errors of one kind."""

    def note_read(self) -> None: ...

    def note_dropped(self, error: BaseException) -> None: ...


class Slip:
    """An error that waits to be read. Only its future holds this, so the error lives no longer for it."""

    def __init__(self, error: BaseException, tally: Tally) -> None:
        self.tally = tally
        self._error: BaseException | None = error
        self._traceback = id(error.__traceback__)

    def unread(self) -> BaseException | None:
        error = self._error
        if error is not None and id(error.__traceback__) != self._traceback:
            self.note_read()
        return self._error

    def note_read(self) -> None:
        self.tally.note_read()
        self.close()

    def close(self) -> None:
        self._error = None

    def __del__(self) -> None:
        if (error := self.unread()) is not None:
            self.tally.note_dropped(error)


class Failures:
    """Wraps executors and pools. `on_failure` gives the slip for an error, or None if it is of no interest."""

    def __init__(self, wrapping: Wrapping, on_failure: Callable[[BaseException, Maker], Slip | None]) -> None:
        self._wrapping, self._on_failure = wrapping, on_failure
        # By the queue of tasks, which the workers keep after their executor is gone.
        self._makers: weakref.WeakKeyDictionary[Any, Maker] = weakref.WeakKeyDictionary()

    def wrap_futures(self, module: Any) -> None:
        """`module` is `FUTURES`."""
        self._wrapping.observe(module, "Future.set_exception", before=self._future_fails)
        self._wrapping.observe(module, "Future.exception", after=_note_look)
        self._wrapping.observe(module, "Future.add_done_callback", after=_note_look)

    def wrap_threads(self, module: Any) -> None:
        """`module` is `concurrent.futures.thread`."""
        self._note_makers(module, "ThreadPoolExecutor", "_work_queue")

    def wrap_processes(self, module: Any) -> None:
        """`module` is `concurrent.futures.process`."""
        self._note_makers(module, "ProcessPoolExecutor", "_call_queue")

    def wrap_pools(self, module: Any) -> None:
        """`module` is `multiprocessing.pool`."""
        self._note_makers(module, "Pool", "_taskqueue")
        self._wrapping.observe(module, "ApplyResult.successful", after=_note_look)

    def result_fails(self, result: Any, error: BaseException) -> None:
        """Of a pool. The result of a `map` keeps only its first error."""
        own = fields(result)
        if not own.get("_error_callback") and own.get("_success", True):
            self._attach(result, error, own["_pool"]._taskqueue)

    def _note_makers(self, module: Any, name: str, queue: str) -> None:
        def note(_: None, executor: Any, *args: Any, **kwargs: Any) -> None:
            frame = next(each for each in callers() if _module_of(each) not in _POOL_MAKERS)
            self._makers[fields(executor)[queue]] = Maker(frame.f_code, frame.f_lineno, type_name(executor))

        self._wrapping.observe(module, f"{name}.__init__", after=note)

    def _future_fails(self, future: Any, exception: BaseException) -> None:
        # The thread is asked where it can be. Before Python 3.13, to read a frame's variables keeps them alive.
        frame, thread = next(callers()), fields(threading.current_thread())
        if _module_of(frame) == _THREADS:
            queue = next(each for each in thread["_args"] if type_name(each) == "SimpleQueue")
            self._attach(future, exception, queue)
        elif _module_of(frame) == _PROCESSES:  # a task that cannot be sent fails in a method of the queue
            self._attach(future, exception, thread.get("call_queue") or frame.f_locals["self"])
        if future._done_callbacks:
            _close(future)

    def _attach(self, holder: Any, error: BaseException, queue: Any) -> None:
        maker = self._makers.get(queue)
        if maker and (slip := self._on_failure(error, maker)):
            vars(holder).setdefault(_SLIPS, []).append(slip)


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _note_look(_: Any, holder: Any, *args: Any, **kwargs: Any) -> None:
    if _SLIPS in vars(holder) and _module_of(next(callers())) != FUTURES:  # `wait` looks, and tells nobody
        for slip in vars(holder)[_SLIPS]:
            slip.note_read()


def _close(holder: Any) -> None:
    for slip in vars(holder).get(_SLIPS, ()):
        slip.close()


def is_running_a_task(frame: FrameType) -> bool:
    """Whether this is the frame in which an executor's thread calls its task."""
    return _module_of(frame) == _THREADS and frame.f_code.co_name == "run"


def awaits_results(thread: threading.Thread) -> bool:
    """Whether it collects the results of a pool or of an executor's processes, and some have yet to come."""
    own = fields(thread)
    target = own.get("_target")
    if type(target) is FunctionType and target.__qualname__ == "Pool._handle_results":
        return bool(own["_args"][2])
    return bool(own.get("pending_work_items"))


def waits_for_ever(frame: FrameType) -> bool:
    """Whether a thread's innermost frame waits, without a time limit, for another thread or for a pipe."""
    module, function = _module_of(frame), frame.f_code.co_name
    if module == "threading" and function in ("wait", "join", "_wait_for_tstate_lock"):
        return frame.f_locals.get("timeout") in (None, -1)
    return (module, function) == ("multiprocessing.connection", "_recv")
