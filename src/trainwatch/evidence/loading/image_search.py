"""Looks for the image that a decoder has refused, where no frame tells which it was.

A file counts only if that decoder refuses it again, in the words of the error.
"""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from trainwatch.capture.crash import Crash
from trainwatch.capture.decoding import holder_of_cell
from trainwatch.capture.workers import native
from trainwatch.capture.workers.remote import work_of
from trainwatch.evidence.once import once_per_crash
from trainwatch.libraries import decoders
from trainwatch.values import resolve
from trainwatch.values.images import LARGEST_CHECKED, has_both_ends

_SECONDS = 1.0


@dataclass
class Search:
    bad: list[str] = field(default_factory=list)
    seen: int = 0  # how many files it has looked at in its time


def search(crash: Crash, files: Sequence[str], complaint: Callable[[bytes], str | None]) -> Search:
    """First those with a wrong start or end, which is quick to see. If it is none of them, all are decoded."""
    found, deadline = Search(), time.monotonic() + min(_SECONDS, crash.allowance.for_code(1 / 2).seconds)

    def in_time() -> Iterator[str]:
        return (path for path in files if time.monotonic() < deadline)

    def is_refused(path: str) -> bool:
        try:
            if not os.path.isfile(path) or os.path.getsize(path) > LARGEST_CHECKED:
                return False
            with open(path, "rb") as file:
                said = complaint(file.read())
        except OSError:
            return False
        return bool(said and said in crash.message)

    if not crash.allowance.seconds:  # beside a running cell, whose native output must stay where it is
        return found
    with native.diverted():
        for path in in_time():
            found.seen += 1
            if not has_both_ends(path) and is_refused(path):
                found.bad.append(path)
        found.bad = found.bad or list(filter(is_refused, in_time()))
    return found


@once_per_crash
def refused_in_a_worker(crash: Crash) -> list[str]:
    """For a spawned worker of `Dataset.map`, which leaves only the text of its traceback."""
    work, dataset = work_of(crash), holder_of_cell(crash)
    has_decoded = f", in {decoders.STORED_IMAGE}\n" in work.traceback and callable(resolve("PIL.Image.open"))
    if work.has_frames or dataset is None or not has_decoded:
        return []
    return search(crash, decoders.linked_images(dataset), decoders.pillow_complaint).bad
