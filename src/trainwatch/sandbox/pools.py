"""Pools and executors for a run: each task runs at once, on the guarded thread."""

from __future__ import annotations

import functools
import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from trainwatch.libraries.pools import FUTURES, initializer_of

POOLS = ("multiprocessing.pool.Pool", "concurrent.futures.Executor")
CONTEXTS = tuple(f"multiprocessing.context.{method}Context" for method in ("Fork", "Spawn", "ForkServer"))


class Result:
    """Serves as a future and as a pool's result. An error waits until it is asked for, as with real workers."""

    def __init__(self, task: Callable[[], Any], callback: Any = None, error_callback: Any = None) -> None:
        self._value, self._error = None, None
        try:
            self._value = task()
        except Exception as error:
            self._error = error
        if follow := error_callback if self._error else callback:
            follow(self._error or self._value)

    def result(self, timeout: float | None = None) -> Any:
        if self._error:
            raise self._error
        return self._value

    def exception(self, timeout: float | None = None) -> Exception | None:
        return self._error

    def successful(self) -> bool:
        return self._error is None

    def done(self, timeout: float | None = None) -> bool:
        return True

    def add_done_callback(self, callback: Callable[[Result], Any]) -> None:
        callback(self)

    get, ready, wait = result, done, done


class Pool:
    def __init__(self, processes: Any = None, initializer: Any = None, initargs: Any = (), *_: Any, **__: Any) -> None:
        if initializer:
            initializer(*initargs)

    def __enter__(self) -> Any:
        return self

    def __exit__(self, *error: object, **options: object) -> None:
        pass

    close = terminate = join = shutdown = __exit__

    def apply(self, func: Any, args: Any = (), kwds: Any = None) -> Any:
        return func(*args, **(kwds or {}))

    def apply_async(self, func: Any, args: Any = (), kwds: Any = None, *callbacks: Any, **named: Any) -> Result:
        return Result(lambda: self.apply(func, args, kwds), *callbacks, **named)

    def imap(self, func: Any, iterable: Iterable[Any], chunksize: Any = 1) -> Iterator[Any]:
        return map(func, iterable)

    imap_unordered = imap

    def map(self, func: Any, iterable: Iterable[Any], chunksize: Any = None) -> Any:
        return [func(item) for item in iterable]

    def starmap(self, func: Any, iterable: Iterable[Any], chunksize: Any = None) -> list[Any]:
        return list(itertools.starmap(func, iterable))

    def map_async(self, func: Any, iterable: Any, chunksize: Any = None, *callbacks: Any, **named: Any) -> Result:
        return Result(lambda: self.map(func, iterable), *callbacks, **named)

    def starmap_async(self, func: Any, iterable: Any, chunksize: Any = None, *callbacks: Any, **named: Any) -> Result:
        return Result(lambda: self.starmap(func, iterable), *callbacks, **named)


class Executor(Pool):
    def __init__(self, *args: Any, initializer: Any = None, initargs: Any = (), **options: Any) -> None:
        super().__init__(None, initializer, initargs)

    def submit(self, function: Any, /, *args: Any, **kwargs: Any) -> Result:
        return Result(functools.partial(function, *args, **kwargs))

    def map(self, function: Any, *iterables: Any, **options: Any) -> Any:  # type: ignore[override]
        results = [self.submit(function, *arguments) for arguments in zip(*iterables)]
        return (each.result() for each in results)


class _Context:
    Pool, cpu_count = Pool, staticmethod(os.cpu_count)


class KeptContext:
    """The copy of a context, such as a loader's. It tells its start method, and `barrier` refuses all else."""

    def __init__(self, context: Any, barrier: Any) -> None:
        method = context.get_start_method()
        self.get_start_method, self._barrier = lambda allow_none=False: method, barrier

    def __getattr__(self, name: str) -> Any:
        return getattr(self._barrier, name)


def copy_of(pool: Any, copy: Callable[[Any], Any]) -> Pool:
    kind = Executor if hasattr(pool, "submit") else Pool
    initializer, arguments = map(copy, initializer_of(pool))
    return kind(initializer=initializer, initargs=arguments)


# The functions of `multiprocessing` are methods of its default context, so they get that first.
STAND_INS: dict[str, Any] = {
    "multiprocessing.context.Pool": lambda _, *args, **kwargs: Pool(*args, **kwargs),
    "multiprocessing.context.get_context": lambda *args, **kwargs: _Context(),
    "multiprocessing.context.cpu_count": lambda _: os.cpu_count(),
    **dict.fromkeys(
        ["multiprocessing.pool.Pool", "multiprocessing.pool.ThreadPool", "multiprocessing.dummy.Pool"], Pool
    ),
    "concurrent.futures.process.ProcessPoolExecutor": Executor,
    "concurrent.futures.thread.ThreadPoolExecutor": Executor,
    f"{FUTURES}.as_completed": lambda futures, timeout=None: iter(list(futures)),
    f"{FUTURES}.wait": lambda futures, *args, **kwargs: (set(futures), set()),
}
