"""How much time and memory a run may take, and a whole diagnosis, and which native calls they may make."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from trainwatch.machine import ram
from trainwatch.sandbox.permits import Permits

_SECONDS_TO_READ = 2.0  # for the rules, beside the time in which the user's code runs
LEAST_MEMORY = 32 << 20  # even a kernel at its limit gets a card


@dataclass
class Budget:
    """Time and memory for one or more runs. The clock starts when it is made."""

    seconds: float = 2.0
    memory: int = 2 << 30
    ceiling: float = math.inf  # for the whole process
    started: float = field(default_factory=time.monotonic)
    permits: Permits = field(default_factory=Permits.of_the_project)

    @property
    def left(self) -> float:
        return self.started + self.seconds - time.monotonic()

    def ceiling_above(self, resident: int) -> float:
        """For a run that begins now."""
        return max(min(resident + self.memory, self.ceiling), resident + min(self.memory, LEAST_MEMORY))


class Allowance:
    """The one budget of a diagnosis. It keeps below `ram_limit`, and leaves half of the RAM that is free."""

    def __init__(self, seconds: float = 2.0, memory: int = 2 << 30, ram_limit: int | None = None) -> None:
        self.seconds = seconds  # for the trial; without any, none of the user's code runs
        resident = ram.resident()
        room = min(memory, ram.ram().available // 2)
        if ram_limit:
            room = min(room, max(ram_limit - resident - ram.workers()[1], LEAST_MEMORY))
        self._whole = Budget(seconds + _SECONDS_TO_READ, room, resident + room)
        self.permits = self._whole.permits

    @property
    def has_time_left(self) -> bool:
        return self._whole.left > 0

    def for_code(self, share: float) -> Budget:
        """A share of the trial's time, as far as that is left."""
        return self._part(min(self.seconds * share, self._whole.left))

    @contextlib.contextmanager
    def for_step(self, share: float) -> Iterator[Budget]:
        """A share of all that is left. What a library's import takes of it is not counted."""
        part = self._part(self._whole.left * share)
        started = part.started
        try:
            yield part
        finally:
            self._whole.started += part.started - started

    def _part(self, seconds: float) -> Budget:
        return Budget(max(seconds, 0), self._whole.memory, self._whole.ceiling, permits=self.permits)
