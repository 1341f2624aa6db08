"""Counts the errors of tasks that nobody reads, by their kind."""

from __future__ import annotations

import re
import time
import traceback
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field

from trainwatch.libraries.futures import Maker, Slip
from trainwatch.libraries.pools import REMOTE_TRACEBACKS
from trainwatch.libraries.static import fields, type_name

Place = tuple[str, int, str]  # a file, a line and a function

_FRAME = re.compile(r'(?m)^  File "(.+)", line (\d+), in (.+)')


@dataclass(eq=False)
class Job:
    """The tasks of one function. Whoever has read one of their errors knows that they fail."""

    is_read: bool = False


@dataclass(eq=False)
class Kind:
    """The errors of one class from one line. Its methods run in finalisers, and so take no lock."""

    job: Job
    maker: Maker
    has_users_frames: bool
    began: float = field(default_factory=time.monotonic)
    count: int = 0  # of those that will not be read
    error: BaseException | None = None  # the first of them, until its card is made
    wants_error: bool = True

    def note_read(self) -> None:
        self.job.is_read = True

    def note_dropped(self, error: BaseException) -> None:
        self.count += 1
        if self.wants_error and self.error is None and not self.job.is_read:
            self.error = error

    def take_error(self) -> BaseException | None:
        self.wants_error = False
        error, self.error = self.error, None
        return None if self.job.is_read else error


class Unread:
    def __init__(self, is_users: Callable[[str], bool]) -> None:
        """`is_users` tells that of a file's name."""
        self._is_users = is_users
        self._kinds: dict[object, Kind] = {}
        self._jobs: dict[object, Job] = {}
        self._slips: dict[int, weakref.ref[Slip]] = {}  # a `WeakSet` cannot be walked while another thread adds to it

    @property
    def kinds(self) -> list[Kind]:
        return list(self._kinds.values())

    def add(self, error: BaseException, maker: Maker) -> Slip:
        places = [place for place in _places(error) if self._is_users(place[0])]
        function = places[0][::2] if places else maker
        job = self._jobs.setdefault(function, Job())
        kind = self._kinds.setdefault((function, type(error), *places[-1:]), Kind(job, maker, bool(places)))
        slip = Slip(error, kind)
        self._slips[id(slip)] = weakref.ref(slip)
        return slip

    def waiting(self) -> list[Slip]:
        """Those whose future lives, and may yet be asked."""
        found = []
        for key, reference in self._slips.copy().items():
            if (slip := reference()) is not None and slip.unread() is not None:
                found.append(slip)
            elif self._slips.get(key) is reference:
                self._slips.pop(key, None)
        return found

    def give_up_waiting(self) -> None:
        for slip in self.waiting():
            if (error := slip.unread()) is not None:
                slip.close()
                slip.tally.note_dropped(error)

    def forget(self) -> None:
        """Errors from now on are of new kinds."""
        self._kinds, self._jobs = {}, {}


def _places(error: BaseException) -> list[Place]:
    """Outermost first."""
    if type_name(error.__cause__) in REMOTE_TRACEBACKS:
        text = str(fields(error.__cause__).get("tb")).rpartition("Traceback (most recent call last):")[2]
        return [(file, int(line), function) for file, line, function in _FRAME.findall(text)]
    frames = traceback.walk_tb(error.__traceback__)
    return [(frame.f_code.co_filename, line, frame.f_code.co_name) for frame, line in frames]
