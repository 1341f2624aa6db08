"""The memory behind fake tensors, which takes no RAM."""

from __future__ import annotations

import ctypes
import functools
import itertools
import mmap
import sys

from trainwatch.libraries.dispatch import CAN_FORBID_ACCESS
from trainwatch.machine.addresses import has_spare_addresses, spare_addresses
from trainwatch.memory.forecast.result import Refusal
from trainwatch.model.phrases import format_bytes

_STAGGER = 2**20  # fakes start at different addresses, for code that compares `data_ptr()`
_LEFT_ALONE = 2**23
REACH = 2**20  # of a hollow buffer, the bytes at its start that exist


class Void:
    def __init__(self) -> None:
        self._pages = memoryview(b"")
        self._starts = itertools.cycle(range(0, _STAGGER, 64))
        # Under a limit, the step itself needs the rest of the address space.
        self._most = REACH if CAN_FORBID_ACCESS and spare_addresses() is not None else sys.maxsize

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
        """A length with next to nothing behind it. To touch it beyond `REACH` would end the process."""
        if not CAN_FORBID_ACCESS:
            raise Refusal(f"a tensor of {format_bytes(size)} exceeds this process's address space")
        start = ctypes.addressof(ctypes.c_char.from_buffer(_lasting_pages()))
        return memoryview((ctypes.c_char * size).from_address(start + next(self._starts)))


@functools.cache
def _lasting_pages() -> mmap.mmap:
    return _reserve(REACH + _STAGGER)


def _reserve(size: int) -> mmap.mmap:
    if not hasattr(mmap, "MAP_PRIVATE"):
        return mmap.mmap(-1, size)
    no_swap = getattr(mmap, "MAP_NORESERVE", 0x4000 if sys.platform == "linux" else 0)
    return mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | no_swap)


def check_room() -> None:
    """Native code, the kernel's own too, may end the process when it gets no memory at all."""
    if not has_spare_addresses(_LEFT_ALONE):
        raise Refusal("this process's address space is used up")
