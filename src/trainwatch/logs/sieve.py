"""Picks the passages of a log that are worth parsing, in one pass and in bounded memory.

They are its two ends, the last few of each of the `landmarks`, and the pieces around any word that an error brings with
it. Once a quota is used up, a piece needs an error that has not been seen yet, and the log's last error is kept
whatever came before.
"""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterable

from trainwatch.logs.landmarks import LANDMARKS

# Every line that `tracebacks` and `foreign` take for an error has one of these.
_SIGNS = (
    *("Error", "Exception", "Traceback", " error", "ERROR", "failed", "Killed", "oom-kill", "NCCL WARN", "JPEG"),
    "SystemExit",
    *("Segmentation", "Illegal", "core dumped", "what()", "Watchdog", "Could not load", "RAM.", " died", "not found"),
)
_AFTER_SIGN = {sign: re.compile(re.escape(sign) + ".{0,60}") for sign in _SIGNS}
_QUOTA = 240  # pieces
_QUOTA_WITH_NEW_ERRORS = 340
_MOST_ERRORS = 8000  # as many as a thousand ranks print; where errors are dense, this uses up the quota first
_LEAD, _TRAIL = 1000, 6000  # characters that `narrowed` keeps before and after
_REACH = 2  # pieces kept on either side
_LANDMARKS_KEPT = 4  # pieces for each
_LONGEST_LINE = 1000  # that is read across the edge of a piece
_LOOK_BACK = 20  # characters that a pattern may need before its match


class _Landmarks:
    """The last pieces with each landmark, and their neighbours."""

    def __init__(self) -> None:
        self._found: list[deque[dict[int, str]]] = [deque(maxlen=_LANDMARKS_KEPT) for _ in LANDMARKS]
        self._around: dict[int, str] = {}

    def read(self, number: int, piece: str) -> None:
        before = self._around.get(number - 1, "")
        self._around[number] = piece
        self._around = {number - 1: before, number: piece} if before else {number: piece}
        lowered = (before[-_LONGEST_LINE:] + piece).lower()
        start = _LOOK_BACK if before else 0
        for landmark, found in zip(LANDMARKS, self._found):
            if landmark.is_in(lowered, start):
                found.append(self._around)

    def pieces(self) -> dict[int, str]:
        return {number: piece for found in self._found for around in found for number, piece in around.items()}


def passages(pieces: Iterable[str]) -> tuple[list[str], bool]:
    """The passages in order, and whether pieces with errors were left out."""
    kept: dict[int, str] = {}
    recent: deque[tuple[int, str]] = deque(maxlen=_REACH + 1)
    last_error: dict[int, str] = {}
    seen: set[bytes] = set()
    landmarks = _Landmarks()
    keep_until, error_until, left_out, errors = _REACH, -1, False, 0
    for number, piece in enumerate(pieces):
        recent.append((number, piece))
        landmarks.read(number, piece)
        if signs := [sign for sign in _SIGNS if sign in piece]:
            has_room = len(kept) < _QUOTA_WITH_NEW_ERRORS and errors < 2 * _MOST_ERRORS
            is_new = has_room and _has_news(piece, signs, seen)
            if is_new or (len(kept) < _QUOTA and errors < _MOST_ERRORS):
                errors += piece.count("Error")
                kept.update(recent)
                keep_until = number + _REACH
            else:
                left_out = True
                if "Traceback" in signs or not last_error:
                    last_error, error_until = dict(recent), number + _REACH
        if number <= keep_until:
            kept[number] = piece
        elif number <= error_until:
            last_error[number] = piece
    return _joined({**kept, **last_error, **landmarks.pieces(), **dict(recent)}), left_out


def narrowed(passage: str) -> str:
    """Only its tracebacks, or else its last error. Of a thousand ranks' logs, that is all that there is time for."""
    first, last = passage.find("Traceback"), max(passage.rfind(sign) for sign in _SIGNS)
    if last < 0:
        return ""
    start = passage.rfind("\n", 0, max((last if first < 0 else first) - _LEAD, 0)) + 1
    return passage[start : last + _TRAIL]


def _has_news(piece: str, signs: list[str], seen: set[bytes]) -> bool:
    found = "\n".join("\n".join(_AFTER_SIGN[sign].findall(piece)) for sign in signs)
    signatures = {line[:32] for line in found.encode("utf-8", "replace").translate(None, b"0123456789 ").split(b"\n")}
    is_new = not signatures <= seen
    seen |= signatures  # bounded, as nothing is asked once the quota is used up
    return is_new


def _joined(pieces: dict[int, str]) -> list[str]:
    """Without the parts of lines at a gap, where `val_loss 0.51` may have become `loss 0.5`."""
    runs: list[list[str]] = []
    last = max(pieces, default=0)
    for number, piece in sorted(pieces.items()):
        start, end = 0, len(piece)
        if number - 1 not in pieces:
            runs.append([])
            start = piece.find("\n", 0, _LONGEST_LINE) + 1 if number else 0
        if number + 1 not in pieces and number != last:
            end = piece.rfind("\n", -_LONGEST_LINE) + 1 or end
        runs[-1].append(piece[start:end])
    return ["".join(run) for run in runs]
