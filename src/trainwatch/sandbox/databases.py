"""SQLite for a run: each database is a copy in memory, made when the run first connects to it."""

from __future__ import annotations

import contextlib
import os
import shutil
import sys
from pathlib import Path
from typing import Any

from trainwatch.model.phrases import format_bytes
from trainwatch.sandbox.guard import Guard
from trainwatch.sandbox.scratch import MOST_BYTES, Scratch

_PAGES_AT_ONCE = 1024
_STEPS_AT_ONCE = 100_000


class Databases:
    def __init__(self, guard: Guard, scratch: Scratch) -> None:
        self._guard, self._scratch = guard, scratch
        self._copies: dict[str, str] = {}  # the address of each, by the real path
        self._connections: list[Any] = []

    def connect(self, database: Any, *args: Any, uri: bool = False, **options: Any) -> Any:
        name = os.fsdecode(database)
        if uri or name.startswith("file:"):
            self._guard.stop("the code opens a database by a URI")
        address = "file::memory:" if name in ("", ":memory:") else self._copy_of(os.path.realpath(name))
        connection = self._open(address, *args, **options)
        connection.execute("pragma read_uncommitted = on")  # in memory, a reader would else wait for a writer
        connection.set_authorizer(self._authorize)
        connection.set_progress_handler(lambda: bool(self._guard.reason), _STEPS_AT_ONCE)
        return connection

    def close(self) -> None:
        while self._connections:
            with contextlib.suppress(Exception):
                self._connections.pop().close()

    def _open(self, address: str, *args: Any, **options: Any) -> Any:
        self._connections.append(sys.modules["sqlite3"].connect(address, *args, uri=True, **options))
        return self._connections[-1]

    def _copy_of(self, path: str) -> str:
        if path not in self._copies:
            if not os.path.isdir(os.path.dirname(path)) or os.path.isdir(path):
                raise sys.modules["sqlite3"].OperationalError("unable to open database file")
            address = f"file:trainwatch-{id(self):x}-{len(self._connections)}?mode=memory&cache=shared"
            copy = self._open(address)  # the copy lasts as long as a connection to it
            if os.path.isfile(path):
                self._fill(copy, path)
            else:
                Path(self._scratch.to_write(path, keeps_content=False)).touch()
            self._copies[path] = address
        return self._copies[path]

    def _fill(self, copy: Any, path: str) -> None:
        """SQLite reads the file: to open and close it in another way would drop the kernel's locks on it."""
        if os.path.getsize(path) > MOST_BYTES:
            self._guard.stop(f"the code opens a database of more than {format_bytes(MOST_BYTES)}")
        real, log = f"{Path(path).as_uri()}?immutable=1", f"{path}-wal"  # a reader that locks would write an index
        if not (os.path.exists(log) and os.path.getsize(log)):
            self._back_up(real, copy)
            return
        mirror = self._scratch.to_write(path, keeps_content=False)
        with contextlib.closing(self._open_unsynced(Path(mirror).as_uri())) as beside_its_log:
            self._back_up(real, beside_its_log)
        shutil.copyfile(log, f"{mirror}-wal")
        self._back_up(Path(mirror).as_uri(), copy)

    def _back_up(self, address: str, copy: Any) -> None:
        try:
            with contextlib.closing(self._open_unsynced(address)) as original:
                original.backup(copy, pages=_PAGES_AT_ONCE, progress=lambda *_: self._guard.check())
        except sys.modules["sqlite3"].Error:
            self._guard.stop("the code opens a database that cannot be copied now")

    def _open_unsynced(self, address: str) -> Any:
        connection = self._open(address)
        connection.execute("pragma synchronous = off")
        return connection

    def _authorize(self, action: int, *_: object) -> int:
        """`VACUUM` attaches too, and `VACUUM INTO` makes a file."""
        sqlite = sys.modules["sqlite3"]
        if action != sqlite.SQLITE_ATTACH:
            return int(sqlite.SQLITE_OK)
        self._guard.reason = self._guard.reason or "the code would attach another database"
        return int(sqlite.SQLITE_DENY)
