"""Tracebacks that are put together from the frames of several processes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import CodeType
from typing import Any


@dataclass(eq=False)
class Entry:
    """Passes for a traceback entry and for its frame, neither of which Python lets us make."""

    f_code: CodeType
    f_globals: Mapping[str, Any]
    f_locals: Mapping[str, Any]
    f_lineno: int
    f_lasti: int
    tb_next: Entry | None = None
    f_back: Any = None  # the real caller, for a frame of this process

    def __getattr__(self, name: str) -> Any:
        if name not in ("tb_frame", "tb_lineno", "tb_lasti"):
            raise AttributeError(name)
        return self if name == "tb_frame" else getattr(self, name.replace("tb_", "f_"))


class StandIn:
    """Has those fields of a loader's iterator, or of the error that it passes on, that came from another process."""


def entries(traceback: Any) -> Iterator[Entry]:
    while traceback is not None:
        frame = traceback.tb_frame
        place = traceback.tb_lineno, traceback.tb_lasti
        yield Entry(frame.f_code, frame.f_globals, frame.f_locals, *place, f_back=frame.f_back)
        traceback = traceback.tb_next


def chained(parts: Sequence[Entry]) -> Any:
    """One traceback of all these entries, outermost first."""
    for outer, inner in zip(parts, parts[1:]):
        outer.tb_next = inner
    return parts[0] if parts else None
