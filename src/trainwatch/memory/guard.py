"""The RAM guard: warns when a cell is heading for the limit, and interrupts it just before the kernel is killed."""

from __future__ import annotations

import signal
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass

from trainwatch.machine import ram
from trainwatch.memory.units import GIB, MIB
from trainwatch.memory.watcher import LONGEST_PAUSE, Sample, Watched, user_spans
from trainwatch.memory.writes import interrupt, is_writing
from trainwatch.model.diagnosis import Span
from trainwatch.model.phrases import format_bytes
from trainwatch.notebook.history import Notebook

_SHORTEST_PAUSE = 0.02
_FASTEST = 8 * GIB  # bytes a second; pauses are so short that no faster growth fills the room in one
_NOISE = 16 * MIB


@dataclass(frozen=True)
class Stop:
    """Why and where the guard interrupted."""

    sample: Sample
    ram_limit: int | None  # None where it was the machine's or the container's RAM that ran out
    spans: tuple[Span, ...]


class Guard:
    """Judges the samples of one cell."""

    def __init__(self, cell: Watched, notebook: Notebook, warn: Callable[[str], object]) -> None:
        self.cell, self.notebook, self._warn = cell, notebook, warn
        self.stop: Stop | None = None
        self.warned = False
        # To weigh workers takes too long for the start of each cell, so the first sample stands for earlier ones.
        self.workers_at_start = cell.samples[0].workers if cell.had_workers else 0
        self.start = cell.kernel_at_start + self.workers_at_start
        self._lowest = self.start  # since the cell began or was last interrupted
        self._last_safe = self.start  # its use when there last was room enough

    def look(self, sample: Sample, ram_limit: int | None) -> float:
        """Answers how long the next sample can wait."""
        self._lowest = min(self._lowest, sample.own)
        rate, room = self._rate(sample), _room(sample.host)
        passed = ram_limit is not None and self._passes(sample, ram_limit)
        if (self._kill_is_near(sample, room, rate) or passed) and self._interrupt(
            sample, ram_limit if passed else None
        ):
            return LONGEST_PAUSE / 2
        if not self.warned:
            self._warn_if_heading(sample, rate, ram_limit)
        if ram_limit is not None and sample.own < ram_limit:
            room = min(room, ram_limit - sample.own)
        return _SHORTEST_PAUSE if passed else min(max(room / _FASTEST, _SHORTEST_PAUSE), LONGEST_PAUSE)

    def _rate(self, sample: Sample) -> float:
        """Bytes a second, over the last half second or so."""
        earlier = next((old for old in reversed(self.cell.samples) if sample.seconds - old.seconds >= 0.5), None)
        seconds, own = (earlier.seconds, earlier.own) if earlier else (0, self.start)
        return max(sample.own - own, 0) / max(sample.seconds - seconds, 1e-3)

    def _passes(self, sample: Sample, limit: int) -> bool:
        """A cell that begins above the limit may run, say to save its work, for as long as it does not grow."""
        allowance = max(2 * _NOISE, limit // 50) if self._lowest > limit - _NOISE else 0
        return sample.own > max(limit, self._lowest + allowance)

    def _kill_is_near(self, sample: Sample, room: int, rate: float) -> bool:
        """Little room is no reason by itself. This cell must be the one that is using it up."""
        reserve = min(max(sample.host.total // 32, 48 * MIB), 512 * MIB)
        gaps = [later.seconds - old.seconds for old, later in zip(self.cell.samples[-2:], self.cell.samples[-1:])]
        reaction = min(max(*gaps, 0.04), 0.15) * 2
        # macOS adds swap as it needs it, so free memory foretells no kill there.
        if room > reserve + rate * reaction or sys.platform == "darwin":
            self._last_safe = sample.own
            return False
        return sample.own - self._last_safe > max(min(room / 2, reserve / 4), _NOISE / 2)

    def _warn_if_heading(self, sample: Sample, rate: float, ram_limit: int | None) -> None:
        limits = [
            (sample.host.used, sample.host.total, "the container's" if sample.host.container else "the machine's")
        ]
        limits += [(sample.own, ram_limit, "the `ram_limit` of")] if ram_limit else []
        for used, total, whose in limits:
            grown = sample.own - self._lowest
            soon = used > 0.7 * total and rate * 30 > total - used
            if not self.warned and grown > max(_NOISE, total / 50) and (soon or used > 0.9 * total):
                self.warned = True
                self._warn(
                    f"trainwatch: RAM is at {format_bytes(used)} of {whose} {format_bytes(total)} and rising; "
                    f"this cell has added {format_bytes(grown)}.\n"
                )

    def _interrupt(self, sample: Sample, ram_limit: int | None) -> bool:
        stack = self.cell.stack()
        spans = user_spans(stack, self.notebook)
        # Outside the cell's own code an interrupt would hit IPython, and without a handler it ends the process.
        if not spans or is_writing(stack, self.notebook) or not callable(signal.getsignal(signal.SIGINT)):
            return False
        if self.cell.thread != threading.main_thread().ident:
            return False
        # Those checks can yield the GIL, and the cell may have moved on into a write meanwhile.
        now = self.cell.stack()
        spans = user_spans(now, self.notebook)
        if self.cell.over or not spans or is_writing(now, self.notebook):
            return False
        self.stop = Stop(sample, ram_limit, tuple(spans))
        self._lowest = self._last_safe = sample.own  # if the cell swallows this one, further growth brings the next
        interrupt(self.cell.thread)
        return True


def _room(host: ram.Ram) -> int:
    """What can still be taken before something is killed."""
    return host.available + (ram.spare_swap() if host.available < max(host.total / 8, 2 * GIB) else 0)
