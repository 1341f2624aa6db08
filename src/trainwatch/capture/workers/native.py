"""What native code prints, such as `libpng error: Read Error`. It goes to stderr, and into no exception."""

from __future__ import annotations

import collections
import contextlib
import itertools
import os
import re
import select
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from typing import Any

from trainwatch.libraries import ipython

_FAULT = re.compile(r"(?i)error|corrupt|premature|invalid|can't|cannot|truncat|fail")
_DECODER = re.compile(r"(?i)png|jpe?g|tiff|webp|imread|decod|mpg123|MetaImage|\[[\w,]+ @ 0x")
_LAST_WORDS = re.compile(
    r"(?i)segmentation fault|bus error|fatal|abort|what\(\):|assertion.*failed|(free|alloc)\(\):|double free"
    r"|out of memory|insufficient shared memory|cannot allocate"
)
_TRACEBACK = re.compile(r"(?m)^ +\S.*\n([\w.]+(?:Error|Exception)\b.*)")
_LONGEST = 200

_heard: collections.deque[str] = collections.deque(maxlen=20)


class Listener:
    """Hears what ipykernel forwards from the process's stderr. On Windows it forwards nothing."""

    def __init__(self) -> None:
        self._stream: Any = None
        self._echo: Any = None

    def start(self) -> None:
        if hasattr(sys.stderr, "watch_fd_thread") and hasattr(sys.stderr, "echo"):
            self._stream = sys.stderr
            self._echo, self._stream.echo = self._stream.echo, self

    def stop(self) -> None:
        if self._stream is not None and self._stream.echo is self:
            self._stream.echo = self._echo
        forget()

    def write(self, text: str) -> None:
        if threading.current_thread() is self._stream.watch_fd_thread:
            _heard.append(text)
        if self._echo is not None:
            self._echo.write(text)

    def flush(self) -> None:
        if self._echo is not None:
            self._echo.flush()


def catch_up() -> None:
    """Gives ipykernel's thread a moment to forward what has been printed by now."""
    if (pipe := ipython.native_pipe(sys.stderr)) is None:
        return
    with contextlib.suppress(OSError, ValueError):
        for _ in range(50):
            is_pending = select.select([pipe], [], [], 0)[0]
            time.sleep(0.02)
            if not is_pending:
                break


def forget() -> None:
    _heard.clear()


def heard() -> str:
    """All that has come lately, in the running cell."""
    return "".join(_heard.copy())


def has_complained() -> bool:
    return bool(_FAULT.search(heard()))


def complaint(text: str) -> str | None:
    """The last line in which a decoder or a dying process reports a fault. A greeting may speak of errors too."""
    lines = reversed(text.splitlines())
    reports = (line for line in lines if _LAST_WORDS.search(line) or (_DECODER.search(line) and _FAULT.search(line)))
    endings = reversed(_TRACEBACK.findall(text))  # of a spawned worker
    return next((line.strip()[:_LONGEST] for line in itertools.chain(reports, endings)), None)


def line_with(*numbers: int) -> str | None:
    """The last line that has come with all of these numbers, such as the sizes that a file has and should have."""
    catch_up()
    lines = (line for line in reversed(heard().splitlines()) if set(map(str, numbers)) <= set(re.findall(r"\d+", line)))
    return next((line.strip()[:_LONGEST] for line in lines), None)


@contextlib.contextmanager
def diverted() -> Iterator[list[str]]:
    """Keeps what a replay prints natively out of the cell. Afterwards the list holds it."""
    printed: list[str] = []
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # a process may have no stderr, or no folder to write in
            file, saved = stack.enter_context(tempfile.TemporaryFile()), os.dup(2)
            stack.callback(lambda: printed.append(file.read(10_000).decode(errors="replace")))
            stack.callback(file.seek, 0)
            stack.callback(os.close, saved)
            stack.callback(os.dup2, saved, 2)
            os.dup2(file.fileno(), 2)
        yield printed
