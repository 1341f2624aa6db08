"""What a text says went wrong: the `Report`, its `Failure`s and their `Frame`s."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

_LIBRARY = re.compile(
    r"(?i)(?:site|dist)-packages|/lib(?:64)?/python|(?:python[\d.-]*|conda\d?|forge\d?|/envs/[^/]+)/lib/|/bin/[\w-]+$"
    r"|\.(?:pyx|pxi|pxd)$|^<(?!timed|stdin)|autograph_generated"
)
_NUMBER = re.compile(r"\b(?:0x[0-9a-f]+|\d[\dx]*)\b")
_CONTEXT = 64_000  # characters on either side of a failure in which rules look for versions and other clues


class Unreadable(ValueError):
    """The input is no text to read. The message says why."""


@dataclass(frozen=True)
class Frame:
    file: str | None  # None in a cell
    cell: int | None
    line: int
    function: str
    source: str

    @property
    def is_users(self) -> bool:
        return self.file is None or not _LIBRARY.search(self.file.replace("\\", "/"))


@dataclass(eq=False)
class Failure:
    """One error: a traceback, an error of Java or R, or a line that native code printed."""

    type: str  # without its module; empty where the text names none
    lines: list[str]  # of the message
    frames: list[Frame] = field(default_factory=list)  # outermost first
    language: str = "Python"  # or "Java", "R", "native"
    place: str = ""  # the thread or worker
    tail: str = ""  # the paragraphs after the message, which may still belong to it
    wrapper: Failure | None = None  # the error that quotes this one, as a DataLoader's does its worker's
    cause: Failure | None = None  # the one before it in a chain
    in_cell: bool = False  # whether IPython printed it
    ignored: bool = False  # whether Python only reported it and went on
    rank: int | None = None
    time: str = ""  # the latest time stamp up to it, in a form that sorts
    repeats: list[Failure] = field(default_factory=list)  # the same fault again, perhaps with other numbers
    stream: list[str] = field(default_factory=list, repr=False)  # the lines around it
    start: int = 0
    end: int = 0

    @property
    def message(self) -> str:
        return " ".join(" ".join(self.lines).split())

    @property
    def site(self) -> Frame | None:
        """The innermost frame of the user's own code."""
        return next((frame for frame in reversed(self.frames) if frame.is_users), None)

    @property
    def before(self) -> str:
        return "\n".join(self.stream[max(self.start - 2000, 0) : self.start])[-_CONTEXT:]

    @property
    def after(self) -> str:
        return "\n".join(self.stream[self.end : self.end + 2000])[:_CONTEXT]

    @property
    def ranks(self) -> set[int]:
        return {each.rank for each in (self, *self.repeats) if each.rank is not None}

    def chain(self) -> Iterator[Failure]:
        """Itself, and then its causes."""
        link: Failure | None = self
        while link:
            yield link
            link = link.cause

    def passes_through(self, pattern: str) -> bool:
        """Whether a frame, written as `path/file.py:function:source`, matches."""
        if self.language == "R":  # its message names one call
            return bool(re.search(pattern, f":{self.place}:"))
        paths = ((frame, (frame.file or "").replace("\\", "/")) for each in self.chain() for frame in each.frames)
        return any(re.search(pattern, f"{path}:{frame.function}:{frame.source}") for frame, path in paths)

    @cached_property
    def _gist(self) -> str:
        return re.sub(r"[\W_]+", "", _NUMBER.sub("0", self.message[:400]))

    def is_same_fault(self, other: Failure) -> bool:
        """Numbers may differ, and one message may be cut short or run into the text after it."""
        short, long = sorted((self._gist, other._gist), key=len)
        if self.type != other.type or not long.startswith(short) or (short != long and len(short) < 12):
            return False
        return not (self.site and other.site) or self.site.line == other.site.line


@dataclass
class Report:
    failures: list[Failure] = field(default_factory=list)  # each distinct fault once, in the order of the text
    text: str = ""  # cleaned; of a long log, its two ends and the parts around errors and landmarks
    ranks: set[int] = field(default_factory=set)  # every rank that wrote anything
    is_partial: bool = False  # whether the text had more errors than were read
