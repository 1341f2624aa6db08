"""Whether a cell waits for something that can no longer come."""

from __future__ import annotations

import linecache
import re
import sys
import threading
import traceback
from collections.abc import Callable
from types import CodeType, FrameType

from trainwatch.libraries import futures

_NATIVE_WAIT = re.compile(r"\.(?:get|acquire)\(\)")  # a `SimpleQueue` or a lock, which leave no frame


def has_stalled(is_users: Callable[[CodeType], bool]) -> bool:
    """The cell waits without a time limit, and so does every task and every thread of the user's."""
    stacks = _stacks()
    if not any(is_users(frame.f_code) for frame in stacks.get(threading.main_thread().ident or 0, ())):
        return False
    if any(map(futures.awaits_results, threading.enumerate())):
        return False
    for stack in stacks.values():
        if any(is_users(frame.f_code) or futures.is_running_a_task(frame) for frame in stack):
            line = linecache.getline(stack[0].f_code.co_filename, stack[0].f_lineno or 0)
            if not (futures.waits_for_ever(stack[0]) or (is_users(stack[0].f_code) and _NATIVE_WAIT.search(line))):
                return False
    return True


def has_tasks_at_work() -> bool:
    frames = (frame for stack in _stacks().values() for frame in stack)
    return any(map(futures.is_running_a_task, frames)) or any(map(futures.awaits_results, threading.enumerate()))


def _stacks() -> dict[int, list[FrameType]]:
    """Those of the other threads, innermost frame first."""
    frames = sys._current_frames()
    del frames[threading.get_ident()]  # this frame would hold itself, and with it all the others
    return {thread: [frame for frame, _ in traceback.walk_stack(top)] for thread, top in frames.items()}
