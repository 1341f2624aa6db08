"""Which item a pool or an executor was working on when its task failed."""

from __future__ import annotations

import ast
import dis
import inspect
import types
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from trainwatch.capture.crash import Crash
from trainwatch.capture.frames import Frame
from trainwatch.capture.stack import entries
from trainwatch.capture.workers.samples import Sample, Samples
from trainwatch.libraries.pools import Task
from trainwatch.origin.expr import Expr
from trainwatch.values import ARRAY, SERIES, UNKNOWN, fields, is_a, is_plain, type_name

_THREAD_POOLS = ("concurrent.futures.thread", "multiprocessing.pool")
_LONGEST_SEARCHED = 1_000_000


def task_sample(crash: Crash, task: Task, position: int | None, frames: Sequence[Frame]) -> Sample:
    """`position` is that of the failing item in `task.items`."""
    samples = Samples(task.items, task.function, None if task.spreads else (...,), task.keywords)
    if task.is_map or position is None:
        return Sample(samples, position, frames=frames, has_position=task.is_map)
    arguments = tuple(task.items[position])
    for at, argument in enumerate(arguments):
        if found := _list_with(crash, argument):
            others = (*arguments[:at], ..., *arguments[at + 1 :])
            if not any(_list_with(crash, other) for other in arguments[at + 1 :]):  # or it would be paired wrongly
                return Sample(Samples(found[0], task.function, others, task.keywords), found[1], frames=frames)
            break
    return Sample(samples, position, frames=frames, has_position=False)


def thread_sample(crash: Crash) -> Sample | None:
    """A task of a thread pool, whose own frames are in the traceback."""
    pairs = enumerate(zip(crash.frames, crash.frames[1:]), 1)
    at = next((at for at, (outer, frame) in pairs if outer.module in _THREAD_POOLS and frame.expr), None)
    outermost = next(entries(crash.stack), None)
    if crash.sites and outermost and str(outermost.f_globals.get("__name__")) in _THREAD_POOLS:  # nobody has read it
        return called_sample(crash, crash.frames)
    if at is None:
        return None
    frames = crash.frames[at:]
    mapped = _mapped(crash, has_chunks=False)
    if mapped and mapped.function is UNKNOWN and frames[0].function == "<lambda>":
        mapped = replace(mapped, function=_function_of(frames[0]))
    if mapped and mapped.function is not UNKNOWN:
        return task_sample(crash, mapped, mapped.failed.start, frames)
    return called_sample(crash, frames)


def called_sample(crash: Crash, frames: Sequence[Frame]) -> Sample:
    """Where nothing is known of a task but its frames: the call that the user's first frame shows."""
    frame = next((frame for frame in frames if frame.expr), None)
    if frame is None or not _keeps_its_arguments(frame):
        return Sample(Samples(None), frames=frames)
    code = frame.code
    arguments = tuple(frame[name] for name in code.co_varnames[: code.co_argcount])
    keywords = {name: frame[name] for name in code.co_varnames[code.co_argcount :][: code.co_kwonlyargcount]}
    return task_sample(crash, Task(_function_of(frame), [arguments], True, keywords), 0, frames)


def within_map(crash: Crash, chunk: Task) -> Task:
    """An executor's worker gets only a chunk. This is its place in all the data, if it came from `map`."""
    mapped = _mapped(crash, has_chunks=True)
    if mapped is None or len(mapped.failed) != len(chunk.items):
        return chunk
    return replace(mapped, function=chunk.function)


def is_equal(first: Any, second: Any) -> bool:
    """Without running the user's code, and so only for plain data."""
    if type(first) is dict and type(second) is dict:
        return first.keys() == second.keys() and all(is_equal(first[key], second[key]) for key in first)
    return first is second or (is_plain(first) and is_plain(second) and bool(first == second))


def _mapped(crash: Crash, has_chunks: bool) -> Task | None:
    """The user's `executor.map(...)`. The futures that its iterator still holds tell which one failed."""
    at = next((at for at, frame in enumerate(crash.frames) if frame.function == "result_iterator"), 0)
    site = next((frame.expr for frame in reversed(crash.frames[:at]) if frame.expr), None)
    call = site and _map_call(site)
    if call is None or type(remaining := crash.frames[at]["fs"]) is not list:
        return None
    function, *columns = call.arguments
    data = [crash.observe(column) for column in columns]
    size = crash.observe(call.keywords["chunksize"]) if has_chunks and "chunksize" in call.keywords else 1
    if type(size) is not int or not all(is_a(each, list, tuple, range, ARRAY, SERIES) for each in data):
        return None
    items = data[0] if len(data) == 1 else list(zip(*data))
    starts = range(0, len(items), size)
    if len(remaining) >= len(starts):
        return None
    start = starts[-len(remaining) - 1]
    return Task(function.value, items, len(data) > 1, is_map=True, failed=range(len(items))[start : start + size])


def _map_call(site: Expr) -> Expr | None:
    consumed = site.at(site.node.iter) if isinstance(site.node, (ast.For, ast.comprehension)) else site
    steps = (step for part in consumed.walk() if isinstance(part.node, ast.expr) for step in part.aliases())
    calls = {step.node: step.whole for step in steps if step.called == "map" and step.receiver and step.arguments[1:]}
    return next(iter(calls.values())) if len(calls) == 1 else None


def _keeps_its_arguments(frame: Frame) -> bool:
    """Whether its parameters still hold what it was called with."""
    code = frame.code
    names = set(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
    stores = (each.argval for each in dis.get_instructions(code) if each.opname.startswith(("STORE_FAST", "STORE_DE")))
    stored = {name for each in stores for name in (each if type(each) is tuple else [each])}
    return not code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS) and not names & stored


def _function_of(frame: Frame) -> Any:
    cells = tuple(types.CellType(frame[name]) for name in frame.code.co_freevars)
    namespace: Any = frame.expr and frame.expr.scope.globals
    return types.FunctionType(frame.code, namespace, closure=cells) if type(namespace) is dict else UNKNOWN


def _list_with(crash: Crash, value: Any) -> tuple[Any, int] | None:
    """The longest of the user's lists that holds this very object, or this text."""
    if value is None or is_a(value, int, float):  # equal numbers are often one object
        return None
    near = list(crash.scope.notebook.namespace.items())
    near += [pair for frame in crash.frames if frame.expr for pair in frame.locals.items()]
    holders = [each for name, each in near if name[:1] != "_" and name not in ("In", "Out")]
    holders += [part for each in holders if type_name(each) != "module" for part in fields(each).values()]
    lists = {id(each): each for each in holders if type(each) in (list, tuple) and 1 < len(each) < _LONGEST_SEARCHED}
    for each in sorted(lists.values(), key=len, reverse=True):
        if type(each[0]) is type(value):
            places = (i for i, x in enumerate(each) if x is value or (type(x) is type(value) is str and x == value))
            if (at := next(places, None)) is not None:
                return each, at
    return None
