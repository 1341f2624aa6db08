"""Enough of a value to tell whether another is the same, without keeping either."""

from __future__ import annotations

import contextlib
import itertools
import sys
import zlib
from dataclasses import dataclass
from typing import Any

from trainwatch.values import ARRAY, FRAME, SERIES, TENSOR, describe, fields, is_a, length

_MOST_ITEMS = 300  # of each container
_DEEPEST = 3


@dataclass(frozen=True)
class Digest:
    description: str
    is_empty: bool
    content: int


def digest_of(value: Any) -> Digest:
    """It calls methods of arrays and tables, so it is for copies in the sandbox."""
    return Digest(describe(value), _is_empty(value), _content(value, _DEEPEST))


def _is_empty(value: Any) -> bool:
    """A pair of empty lists counts too."""
    parts = value.values() if type(value) is dict else value if type(value) is tuple else None
    return value is None or length(value) == 0 or (parts is not None and all(length(part) == 0 for part in parts))


def _content(value: Any, depth: int) -> int:
    with contextlib.suppress(TypeError, RuntimeError):  # a column of lists, or a tensor that NumPy cannot hold
        if is_a(value, FRAME, SERIES):
            rows = sys.modules["pandas"].util.hash_pandas_object(value)
            return hash((int(rows.sum()), tuple(getattr(value, "columns", ()))))
        if is_a(value, ARRAY, TENSOR):
            array = value.detach().numpy() if is_a(value, TENSOR) else value
            return _content(array.tolist(), depth) if array.dtype.hasobject else zlib.crc32(array.tobytes())
    if is_a(value, str, bytes, int, float, "pathlib.PurePath"):
        return hash(str(value))
    parts = value.items() if is_a(value, dict) else value if is_a(value, list, tuple, set) else fields(value).values()
    first = itertools.islice(parts, _MOST_ITEMS if depth else 0)
    return hash((describe(value), *(_content(part, depth - 1) for part in first)))
