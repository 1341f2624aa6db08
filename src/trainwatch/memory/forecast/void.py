"""The memory behind fake tensors, which takes no RAM."""

from __future__ import annotations

import ctypes
import itertools
import mmap
import sys

from trainwatch.machine.addresses import spare_addresses

_STAGGER = 2**20  # fakes start at different addresses, for code that compares `data_ptr()`
_NOWHERE = 2**60  # no system maps this address


class Void:
    def __init__(self) -> None:
        self._pages = memoryview(b"")
        self._starts = itertools.cycle(range(0, _STAGGER, 64))
        self._most = sys.maxsize if spare_addresses() is None else 0  # the step's own allocations need those

    def pages(self, size: int) -> memoryview | None:
        """They read as zeros. None where the system has no such room; Windows counts it against the page file."""
        if size > self._most:
            return None
        if len(self._pages) < size + _STAGGER:
            try:
                self._pages = memoryview(_reserve(size + _STAGGER))
            except (OSError, OverflowError):
                self._most = size - 1
                return None
        start = next(self._starts)
        return self._pages[start : start + size]

    def hollow(self, size: int) -> memoryview:
        """A length with nothing behind it. To read or write it would end the process."""
        return memoryview((ctypes.c_char * size).from_address(_NOWHERE + next(self._starts)))


def _reserve(size: int) -> mmap.mmap:
    if not hasattr(mmap, "MAP_PRIVATE"):
        return mmap.mmap(-1, size)
    no_swap = getattr(mmap, "MAP_NORESERVE", 0x4000 if sys.platform == "linux" else 0)
    return mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | no_swap)
