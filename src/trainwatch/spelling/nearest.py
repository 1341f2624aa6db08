"""Ranks the names that could have been meant by one that does not exist."""

from __future__ import annotations

import enum
import itertools
from collections.abc import Iterable, Sequence

from trainwatch.spelling.same import is_spelling
from trainwatch.spelling.slips import edit_distance
from trainwatch.spelling.words import UNITS, visible, words_of

MOST_CANDIDATES = 20_000
LONGEST_NAME = 120

# One or two letters apart, and yet no slip of each other.
_OPPOSITES = [
    {"x", "y"},
    {"min", "max"},
    {"in", "out"},
    {"train", "test"},
    {"encoder", "decoder"},
    {"encode", "decode"},
    {"val", "value"},
]


class Difference(enum.IntEnum):
    """How two close names differ, the smallest difference first."""

    SPACES = enum.auto()
    CASE = enum.auto()
    PUNCTUATION = enum.auto()
    UNITS = enum.auto()
    WORD_ORDER = enum.auto()
    SPELLING = enum.auto()


def nearest(wanted: str, candidates: Iterable[object]) -> list[str]:
    """The candidates that are close to `wanted`, best first. Those that are no strings are passed over."""
    ranks = {name: rank for name in _likely(wanted, candidates) if (rank := _rank(wanted, name))}
    return sorted(ranks, key=ranks.__getitem__)


def meant_key(typed: str, keys: Sequence[object]) -> str | None:
    """The nearest key, or the only one that it abbreviates."""
    spellings = [key for key in keys if type(key) is str and is_spelling(typed, key)]
    return clear_nearest(typed, keys) or (spellings[0] if len(spellings) == 1 else None)


def equally_near(wanted: str, candidates: Iterable[object]) -> list[str]:
    """The closest candidate, and those that the evidence cannot rank lower."""
    likely = _likely(wanted, candidates)
    ranks = {name: rank for name in likely if (rank := _rank(wanted, name))}
    if not ranks:
        return []
    kind, slips = best = min(ranks.values())
    if kind is Difference.SPELLING:  # `log10` is no slip for `log1`, and yet it keeps `log1p` from being the one
        alike = (name for name in likely if abs(len(name) - len(wanted)) <= slips and name[0] == wanted[0])
        close = [name for name in ranks if ranks[name] == best]
        close += [name for name in alike if name not in close and edit_distance(wanted, name) <= slips]
    else:  # `Dataloader` means `DataLoader`, and not the module `dataloader`
        close = [name for name in ranks if ranks[name] < (Difference.SPELLING, 0)]
        close = [name for name in close if best != (Difference.CASE, 0) or ranks[name] != (Difference.CASE, 1)]
    return [name for name in close if name.endswith("_") == wanted.endswith("_")] or close  # as `detach` and `detach_`


def _likely(wanted: str, candidates: Iterable[object]) -> list[str]:
    """Each slip loses at most one letter, which rules out most names before they are ranked."""
    names = (name for name in itertools.islice(candidates, MOST_CANDIDATES) if type(name) is str and name != wanted)
    letters = set("".join(words_of(UNITS.sub("", visible(wanted)))))
    slips = _allowed_slips(len("".join(words_of(wanted))))
    return [name for name in names if name and (not name.isascii() or len(letters.difference(name.lower())) <= slips)]


def clear_nearest(wanted: str, candidates: Iterable[object]) -> str | None:
    """The closest candidate, unless another is just as close."""
    names = equally_near(wanted, candidates)
    return names[0] if len(names) == 1 else None


def difference(wanted: str, name: str) -> Difference | None:
    """How the two names differ, or None if they are not close."""
    rank = _rank(wanted, name)
    return rank[0] if rank else None


def _rank(wanted: str, name: str) -> tuple[Difference, int] | None:
    if max(len(wanted), len(name)) > LONGEST_NAME:
        return None
    one, other = visible(wanted), visible(name)
    if one == other:
        return Difference.SPACES, 0
    if one.casefold() == other.casefold():
        return Difference.CASE, int(one[0] != other[0])
    these, those = words_of(one), words_of(other)
    if not these or not those:
        return None
    if "".join(these) == "".join(those):
        return Difference.PUNCTUATION, 0
    if "".join(words_of(UNITS.sub("", one))) == "".join(words_of(UNITS.sub("", other))) != "":
        return Difference.UNITS, 0
    if sorted(these) == sorted(those):
        return Difference.WORD_ORDER, 0
    slips = _misspelling(these, those)
    return None if slips is None else (Difference.SPELLING, slips)


def _misspelling(these: list[str], those: list[str]) -> int | None:
    """The number of slips between two names, if it is small for their length."""
    if [word for word in these if word.isdigit()] != [word for word in those if word.isdigit()]:
        return None  # `conv3` is no slip for `conv2`, nor `float` for `float16`
    if set(these) ^ set(those) in _OPPOSITES:
        return None
    one, other = "".join(these), "".join(those)
    shorter = min(len(one), len(other))
    if shorter < 3 or (len(one) == len(other) == 3 and sorted(one) != sorted(other)):
        return None  # nearly every short name is one letter away from another
    allowed = _allowed_slips(shorter)
    if abs(len(one) - len(other)) > allowed or len(set(one) ^ set(other)) > 2 * allowed:
        return None
    if len(these) == len(those) and sorted(one) != sorted(other) and any(map(_is_far, these, those)):
        return None
    slips = edit_distance(one, other)
    return slips if slips <= allowed else None


def _is_far(word: str, other: str) -> bool:
    """A long name does not make `best` a slip for `last`."""
    short, long = sorted((word, other), key=len)
    is_its_opposite = long in (f"un{short}", f"de{short}")
    return is_its_opposite or edit_distance(word, other) > _allowed_slips(len(short))


def _allowed_slips(letters: int) -> int:
    return 1 if letters < 7 else 2
