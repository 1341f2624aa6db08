"""Pools, executors and their processes, and the wrappers that note which task failed or which worker died."""

from __future__ import annotations

import contextlib
import functools
import signal
import sys
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from trainwatch.libraries.static import fields, lineage
from trainwatch.libraries.wrapping import NOTE, Witness, Wrapping, callers, quietly

REMOTE_TRACEBACKS = ("RemoteTraceback", "_RemoteTraceback")  # the class of a task's `__cause__`
FUTURES = "concurrent.futures._base"  # where `wait` and `as_completed` are defined


@dataclass(frozen=True)
class Task:
    """What a pool was asked to do: to call `function` on each of `items`."""

    function: Any
    items: Sequence[Any]
    spreads: bool  # whether an item is a tuple of arguments
    keywords: dict[str, Any] = field(default_factory=dict)
    is_map: bool = False  # whether `items` is all of the user's data
    chunk: int = 1
    failed: range = range(1)  # the positions among which one failed


class Witnessed(str):
    """The text of a worker's traceback, and its snapshot."""

    snapshot: bytes | None = None


class LostWorker(Exception):
    """Never raised. A `Pool` replaces a dead worker without a word, and waits for its task for ever."""

    def __init__(self, process: Any, functions: list[Any], names: Collection[str]) -> None:
        super().__init__("A worker of the pool terminated abruptly")
        self.process, self.functions = process, functions
        self.names = names  # those that the notebook had when the pool started


def start_method(process: Any) -> str:
    """`fork`, `spawn` or `forkserver`, for a process that has started."""
    return str(getattr(fields(process).get("_popen"), "method", "fork" if sys.platform != "win32" else "spawn"))


def broken_start_method(executor: Any) -> str | None:
    """How its workers started, if one of them has died."""
    context = fields(executor).get("_mp_context")
    return context.get_start_method() if context and fields(executor).get("_broken") else None


def initializer_of(pool: Any) -> tuple[Any, Any]:
    """The function that each worker begins with, and its arguments."""
    return fields(pool).get("_initializer"), fields(pool).get("_initargs", ())


def pipe_of(queue: Any) -> int:
    """The descriptor that a `SimpleQueue` writes to."""
    return int(queue._writer.fileno())


def wrap_pools(
    wrapping: Wrapping,
    module: Any,
    witness: Witness,
    on_loss: Callable[[LostWorker], None] | None,
    on_error: Callable[[Any, BaseException], None],
) -> None:
    """`module` is `multiprocessing.pool`. `on_error` gets a result and the error that it is about to get."""

    def note_outcome(result: Any, number: int, outcome: tuple[bool, Any]) -> None:
        if not outcome[0]:
            _note_failure(result, number, outcome)
            on_error(result, outcome[1])

    def note_map(result: Any, pool: Any, func: Any, iterable: Any, mapper: Any, *args: Any, **kwargs: Any) -> None:
        _note_items(result, func, iterable, mapper is module.starmapstar, result._chunksize)

    def note_imap(result: Any, pool: Any, func: Any, iterable: Any, chunksize: int = 1) -> None:
        # For chunks the caller gets a generator over the iterator that the pool fills.
        _note_items(result if chunksize == 1 else result.gi_frame.f_locals[".0"], func, iterable, False, chunksize)

    witness_tasks(wrapping, module, witness)
    wrapping.observe(module, "Pool.apply_async", after=_note_call)
    wrapping.observe(module, "Pool._map_async", after=note_map)
    wrapping.observe(module, "Pool.imap", after=note_imap)
    wrapping.observe(module, "Pool.imap_unordered", after=note_imap)
    for kind in ("ApplyResult", "MapResult", "IMapIterator", "IMapUnorderedIterator"):
        wrapping.observe(module, f"{kind}._set", before=note_outcome, after=_forget_if_done)
    wrapping.observe(module, "Pool.__init__", before=_note_names)
    if on_loss and type(vars(module.Pool).get("_join_exited_workers")) is staticmethod:
        _watch_exits(wrapping, module.Pool, on_loss)


def witness_tasks(wrapping: Wrapping, module: Any, witness: Witness) -> None:
    """`module` is `multiprocessing.pool`, or its twin in `multiprocess`, which runs `Dataset.map`."""
    wrapping.observe(module, "ExceptionWithTraceback.__init__", after=functools.partial(_witness_task, witness))


def wrap_executors(wrapping: Wrapping, module: Any, witness: Witness) -> None:
    """`module` is `concurrent.futures.process`."""

    def note_failure(future: Any, error: BaseException) -> None:
        if type(error.__cause__) is module._RemoteTraceback:
            work = next(callers()).f_locals["work_item"]
            task = Task(work.fn, [work.args], True, work.kwargs)
            if getattr(work.fn, "func", None) is module._process_chunk:
                task = Task(work.fn.args[0], work.args[0], True, failed=range(len(work.args[0])))
            setattr(error.__cause__, NOTE, task)

    wrapping.observe(module, "_ExceptionWithTraceback.__init__", after=functools.partial(_witness_task, witness))
    wrapping.observe(module, "_base.Future.set_exception", before=note_failure)


def _watch_exits(wrapping: Wrapping, pool: Any, on_loss: Callable[[LostWorker], None]) -> None:
    real = pool._join_exited_workers

    def note_loss(before: list[Any], after: list[Any], handler: Any) -> None:
        dead = next((each for each in before if each not in after and each.exitcode not in (0, -signal.SIGINT)), None)
        if dead and (waiting := list(handler.f_locals["cache"].values())):
            tasks = filter(None, (vars(result).get(NOTE) for result in waiting))
            names = vars(waiting[0]._pool).get(NOTE, ())
            on_loss(LostWorker(dead, [task.function for task in tasks], names))

    def join_exited_workers(*args: Any, **kwargs: Any) -> Any:
        workers = args[0] if args and type(args[0]) is list else []
        before = list(workers)
        if has_joined := real(*args, **kwargs):
            quietly(note_loss, (before, workers, sys._getframe(2)), {})
        return has_joined

    wrapping.replace(pool, "_join_exited_workers", staticmethod(join_exited_workers))


def _witness_task(witness: Witness, _: None, carrier: Any, error: BaseException, traceback: Any) -> None:
    if snapshot := witness(error, traceback):
        carrier.tb = Witnessed(carrier.tb)
        carrier.tb.snapshot = snapshot


def _note_names(pool: Any, *args: Any, **kwargs: Any) -> None:
    setattr(pool, NOTE, frozenset(vars(sys.modules["__main__"])))


def _note_call(result: Any, pool: Any, func: Any, args: Any = (), kwds: Any = None, *rest: Any, **more: Any) -> None:
    _note(result, Task(func, [args], True, kwds or {}))


def _note_items(result: Any, function: Any, items: Any, spreads: bool, chunk: int) -> None:
    is_keyed = not {"builtins.dict", "pandas.DataFrame"}.isdisjoint(lineage(type(items)))
    has_positions = hasattr(type(items), "__getitem__") and not is_keyed  # a generator is used up
    _note(result, Task(function, items if has_positions else (), spreads, is_map=True, chunk=chunk))


def _note(result: Any, task: Task) -> None:
    setattr(result, NOTE, task)
    for early in vars(result).pop(f"{NOTE}_early", ()):  # a worker was faster than this thread
        _note_failure(result, *early)
    _forget_if_done(None, result)


def _note_failure(result: Any, number: int, outcome: tuple[bool, Any]) -> None:
    if outcome[0] or type(outcome[1].__cause__).__name__ != "RemoteTraceback":
        return
    if (task := vars(result).get(NOTE)) is None:
        vars(result).setdefault(f"{NOTE}_early", [(number, outcome)])
        return
    if type(task.items) is tuple and not task.items:
        return
    start = (number or 0) * task.chunk
    setattr(outcome[1].__cause__, NOTE, replace(task, failed=range(start, start + task.chunk)))


def _forget_if_done(_: None, result: Any, *args: Any) -> None:
    """The arguments live no longer than the pool would keep them."""
    if result._job not in result._cache:
        with contextlib.suppress(AttributeError):
            delattr(result, NOTE)
