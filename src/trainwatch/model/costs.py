"""What a fix guesses or gives up. Any cost but a note makes it a choice, which no plain click takes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Kind = Literal["guess", "rows", "columns", "values", "state", "files", "safety", "environment", "training", "note"]


@dataclass(frozen=True)
class Cost:
    kind: Kind
    text: str
    count: int | None = None  # of the rows or columns, where that is known

    @property
    def needs_consent(self) -> bool:
        return self.kind != "note"


def guess(text: str) -> Cost:
    """The evidence allows another reading: another name, statistic, fill value, format or setting."""
    return Cost("guess", text)


def rows(text: str, count: int | None = None) -> Cost:
    return Cost("rows", text, count)


def columns(text: str, count: int | None = None) -> Cost:
    return Cost("columns", text, count)


def values(text: str) -> Cost:
    """A part of each sample goes, such as its end, its colour or its proportions."""
    return Cost("values", text)


def state(text: str) -> Cost:
    """Saved weights or an optimizer's state are left out."""
    return Cost("state", text)


def files(text: str) -> Cost:
    return Cost("files", text)


def safety(text: str) -> Cost:
    """A check that protects the user is turned off."""
    return Cost("safety", text)


def environment(text: str) -> Cost:
    """A package is installed."""
    return Cost("environment", text)


def training(text: str) -> Cost:
    """The model trains in another way, to need less memory."""
    return Cost("training", text)


def note(text: str) -> Cost:
    """Worth knowing, such as a loss of speed. The result is the one that was meant."""
    return Cost("note", text)
