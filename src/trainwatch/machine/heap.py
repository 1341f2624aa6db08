"""The C heap, where glibc keeps freed blocks that lie between live ones. Other allocators tell nothing."""

from __future__ import annotations

import ctypes
import functools
import mmap
import sys
from pathlib import Path
from typing import Any

_START_OF_THE_HEAP = 44  # among the fields of `/proc/self/stat` that follow the program's name
_FIGURES = "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost"


class _Figures(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_size_t) for name in _FIGURES.split())


def idle() -> int:
    """The freed bytes that still take RAM."""
    libc = _glibc()
    if not hasattr(libc, "mallinfo2"):  # it came with glibc 2.33
        return 0
    try:
        start = int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[_START_OF_THE_HEAP])
    except (OSError, IndexError):
        return 0
    start -= start % mmap.PAGESIZE
    pages = ctypes.create_string_buffer(max(libc.sbrk(0) - start, 0) // mmap.PAGESIZE if start else 0)
    if libc.mincore(start, len(pages) * mmap.PAGESIZE, pages):
        return 0
    given_back = pages.raw.count(0) * mmap.PAGESIZE
    return max(int(libc.mallinfo2().fordblks) - given_back, 0)


def trim() -> None:
    """Gives the whole pages among them back to the system."""
    if hasattr(_glibc(), "malloc_trim"):  # musl has no such call
        _glibc().malloc_trim(0)


@functools.cache
def _glibc() -> Any:
    if not sys.platform.startswith("linux"):
        return None
    try:
        libc = ctypes.CDLL(None)
    except OSError:
        return None
    if hasattr(libc, "mallinfo2"):
        libc.mallinfo2.restype = _Figures
        libc.sbrk.restype, libc.sbrk.argtypes = ctypes.c_size_t, [ctypes.c_ssize_t]
        libc.mincore.argtypes = [ctypes.c_size_t, ctypes.c_size_t, ctypes.c_char_p]
    return libc
