"""The one thread that samples RAM while a cell runs, for the guard and the black box. In a pause it sleeps."""

from __future__ import annotations

import contextlib
import math
import sys
import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from types import FrameType

from trainwatch.machine import ram
from trainwatch.memory.units import GIB, MIB
from trainwatch.model.diagnosis import Span
from trainwatch.notebook.history import Notebook, Run

QUICK = 0.03  # a cell that ends within so many seconds is never looked at
LONGEST_PAUSE = 0.25
_NEAR_THE_LIMIT = 0.03  # the guard pauses no longer than this with about 256 MiB left
_LINGER = 4.0  # so many seconds after a cell the thread is still looking out, as to wake it slows a quick cell
_CURVE = 240


@dataclass(frozen=True)
class Sample:
    seconds: float  # since the cell began
    kernel: int
    workers: int
    host: ram.Ram

    @property
    def own(self) -> int:
        return self.kernel + self.workers


@dataclass(eq=False)
class Watched:
    """A running cell."""

    run: Run
    kernel_at_start: int
    had_workers: bool = True
    began: float = field(default_factory=time.monotonic)
    thread: int = field(default_factory=threading.get_ident)
    samples: list[Sample] = field(default_factory=list)
    over: bool = False

    def add(self, sample: Sample) -> None:
        if len(self.samples) >= _CURVE:  # the last quarter stays whole, and the rest thins out evenly
            old, gap = self.samples[: -_CURVE // 4], sample.seconds / (_CURVE // 2)
            self.samples[: len(old)] = {int(each.seconds / gap): each for each in reversed(old)}.values()
            self.samples.sort(key=lambda each: each.seconds)
        self.samples.append(sample)

    def stack(self) -> list[tuple[FrameType, int]]:
        """Where it is now, outermost frame first."""
        frame = sys._current_frames().get(self.thread)
        return list(traceback.walk_stack(frame))[::-1] if frame else []


def user_spans(stack: list[tuple[FrameType, int]], notebook: Notebook) -> list[Span]:
    """The lines of cells and of the user's files on a stack, from the outermost cell inwards."""
    spans: list[Span] = []
    for frame, line in stack:
        name = frame.f_code.co_filename
        in_a_cell = name in notebook.compiled or name.startswith("<timed ")
        if (spans or in_a_cell) and (source := notebook.source_of(frame.f_code)):
            spans.append(source.span((line or 1) + source.shift(frame.f_code)))
    return spans


class Watcher:
    """`look` gets each sample on the watcher's thread, and answers how long to pause."""

    def __init__(self, look: Callable[[Watched, Sample], float]) -> None:
        self._look = look
        self._cell: Watched | None = None
        self._wake, self._stopping = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._loop, name="trainwatch-memory", daemon=True)
        self._pause: float | None = None
        self._quick_cell_ended = -math.inf
        self._workers = 0
        self._counted_at, self._counting_time = -math.inf, 0.0
        self._elsewhere = 0  # what the machine used beside this process when the workers were last counted

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self.end()
        self._stopping.set()
        self._wake.set()
        self._thread.join(5)

    def begin(self, run: Run, kernel_at_start: int) -> None:
        self.end()
        self._cell = cell = Watched(run, kernel_at_start, ram.may_have_workers())
        if cell.began - self._quick_cell_ended > _LINGER / 2:
            self._wake.set()

    def end(self) -> Watched | None:
        cell, self._cell = self._cell, None
        if cell:
            cell.over, now = True, time.monotonic()
            self._quick_cell_ended = now if now - cell.began < QUICK else -math.inf
        return cell

    def _loop(self) -> None:
        while True:
            if self._wake.wait(self._pause):
                self._wake.clear()
                if self._stopping.wait(QUICK):
                    return
            self._pause = self._tick()

    def _tick(self) -> float | None:
        cell = self._cell
        if cell is None:
            return QUICK if time.monotonic() - self._quick_cell_ended < _LINGER else None
        if (age := time.monotonic() - cell.began) < QUICK:
            return QUICK - age
        with contextlib.suppress(Exception):  # the next sample may succeed
            sample = self._sample(cell)
            cell.add(sample)
            return self._look(cell, sample)
        return LONGEST_PAUSE

    def _sample(self, cell: Watched) -> Sample:
        host, kernel, now = ram.ram(), ram.resident(), time.monotonic()
        # Counting workers takes milliseconds, so it waits until memory moves outside the kernel: the nearer the limit,
        # and so the shorter the pause, the less it has to move.
        moved = abs(host.used - kernel - self._elsewhere) > max(32 * MIB, (self._pause or 0) * GIB)
        # The machine's figure can lag by some hundred MiB, which counts only right below the limit.
        is_near = self._pause is not None and self._pause <= _NEAR_THE_LIMIT
        interval = max(0.2, 20 * self._counting_time) if is_near else max(5, 1000 * self._counting_time)
        if moved or now > self._counted_at + interval:
            started = time.thread_time()
            self._workers, self._elsewhere = ram.workers()[1], host.used - kernel
            self._counted_at, self._counting_time = now, time.thread_time() - started
        return Sample(now - cell.began, kernel, self._workers, host)
