"""Rehearsals at other batch sizes, and the largest that fits."""

from __future__ import annotations

import math
from dataclasses import replace

from trainwatch.memory.forecast.rehearsal import Rehearsal
from trainwatch.memory.forecast.result import ForecastError
from trainwatch.memory.forecast.trace import Trace

_MOST_TRIES = 10
_LARGEST_BATCH = 2**24
# A step may work on each row in Python, so beyond this size (or four times the batch) the line counts.
_LARGEST_REHEARSED = 512
_NEAR = 0.1  # so far from a rehearsed size, the line through two rehearsals is trusted


class Sizes:
    def __init__(self, rehearsal: Rehearsal, first: Trace) -> None:
        self._rehearsal, self.traces = rehearsal, [first]
        self._most_rehearsed = max(_LARGEST_REHEARSED, 4 * first.rows)
        self.most_rows: int | None = None  # where the code cuts its batches from a data set that has no more

    def largest(self, usable: int) -> int:
        """0 if not even one row fits."""
        for _ in range(_MOST_TRIES):
            limit = self.most_rows or _LARGEST_BATCH
            over = min((trace.rows for trace in self.traces if max(trace.needs) > usable), default=limit + 1)
            fits = max((trace.rows for trace in self.traces if trace.rows < over), default=0)
            guess = min(self._guess(usable), over - 1)
            if over == fits + 1 or (guess == fits and fits and self.traces[1:]):
                return fits
            if guess > fits and (fits >= self._most_rehearsed or self._is_near(guess)):
                return guess
            size = guess if guess > fits else max((fits + over) // 2 if over <= limit else min(2 * fits, limit), 1)
            size = 1 if guess < 1 and not fits else min(size, self._most_rehearsed)
            try:
                self._rehearse(size)
            except ForecastError:
                if size == 1 and not fits:
                    return 0  # batch normalisation, for one, refuses a single row
                if size <= 2 * self.traces[0].rows:
                    raise
                self._most_rehearsed = 2 * self.traces[0].rows  # as where it takes a whole batch out of torch
        return max((trace.rows for trace in self.traces if max(trace.needs) <= usable), default=0)

    def accumulating(self, rows: int) -> int:
        """The peak of batches of that size whose gradients add up."""
        if not self.traces[1:]:
            self._rehearse(rows)
        a, b = sorted(self.traces, key=lambda trace: abs(trace.rows - rows))[:2]
        slope = (b.accumulating - a.accumulating) / ((b.rows - a.rows) or 1)
        return math.ceil(a.accumulating + slope * (rows - a.rows))

    @property
    def pairs_rows(self) -> bool:
        """Whether a product grows with the square of the batch, as in a contrastive loss."""
        first, other = self.traces[0], self.traces[-1]
        pairs = zip(first.products, other.products) if first.rows != other.rows else ()
        return any(own and own * other.rows**2 == theirs * first.rows**2 for own, theirs in pairs)

    def _rehearse(self, size: int) -> None:
        trace, first = self._rehearsal.run(size), self.traces[0]
        changed = [new for old, new in zip(first.input_shape, trace.input_shape) if old != new]
        if first.is_cut_by_the_code and len(changed) > 1:
            raise ForecastError(f"The number {first.rows:,} sizes more than the batch.")
        rows = next(iter(changed), first.rows) if first.is_cut_by_the_code else size
        if rows != size and size < first.rows:
            raise ForecastError(f"The batch does not follow the number {first.rows:,} in the code.")
        if rows < size:
            self.most_rows = rows
        self.traces.append(replace(trace, batch=min(rows, size)))

    def _is_near(self, size: int) -> bool:
        last = self.traces[-2:]
        is_on_a_line = len(last) == 2 and len(last[0].timeline) == len(last[1].timeline)
        return is_on_a_line and any(abs(trace.rows - size) <= _NEAR * size for trace in last)

    def _guess(self, usable: int) -> int:
        """Each operation's memory is linear in the batch size, so two rehearsals tell where the first overflows."""
        if len(self.traces) < 2:
            (first,) = self.traces
            fixed = first.peak - first.growing + first.beside
            return (usable - fixed) * first.rows // max(first.growing, 1)
        a, b = sorted(self.traces[-2:], key=lambda trace: trace.rows)
        start, span = a.rows, b.rows - a.rows
        # Operations can differ with the size, most often for a single row. Then only the peaks compare, not far out.
        comparable = len(a.needs) == len(b.needs)
        further = 8 * b.rows if b.rows < self._most_rehearsed else _LARGEST_BATCH
        pairs = zip(a.needs, b.needs) if comparable else [(max(a.needs), max(b.needs))]
        limits = [
            start + (usable - low) * span // (high - low) if high > low else 0
            for low, high in pairs
            if high > low or high > usable
        ]
        return min(limits, default=further) if comparable else min([*limits, further])
