"""The black box: a small file that exists only while a slow cell runs. If it outlives its kernel, that was killed."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import platform
import threading
import time
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import psutil

from trainwatch.libraries import ipython
from trainwatch.memory import curve
from trainwatch.memory.box_folder import box_folder
from trainwatch.memory.units import MIB
from trainwatch.memory.watcher import Sample, Watched, user_spans
from trainwatch.model.diagnosis import Diagnosis, Fact, Span
from trainwatch.model.phrases import duration, format_bytes
from trainwatch.notebook.history import Notebook
from trainwatch.values.messages import without_literals
from trainwatch.values.secrets import mask

FORMAT_VERSION = 1
_MOST_FILES, _MOST_BYTES, _LONGEST_LINE = 20, 64 * 1024, 200
_HEARTBEAT, _SILENCE = 2, 30  # seconds; a kernel on another host counts as dead after the second


class BlackBox:
    def __init__(self, notebook: Notebook) -> None:
        self._notebook = notebook
        self._key = hashlib.sha256(_subject(notebook.namespace).encode(errors="replace")).hexdigest()[:16]
        self._owner = {"host": platform.node(), "pid": os.getpid(), "started": psutil.Process().create_time()}
        self._folder = box_folder()
        self._path = self._folder / f"{self._key}-{os.getpid()}-{os.urandom(4).hex()}.json"
        self._lock = threading.Lock()
        self._written: Sample | None = None

    def record(self, cell: Watched, sample: Sample) -> None:
        """Writes every sample of a young cell. Later it writes when memory moves, and as a heartbeat."""
        last = self._written
        if last is not None:
            pause = _HEARTBEAT if sample.seconds > 3 else 0.1
            if sample.seconds - last.seconds < pause and abs(sample.own - last.own) < max(16 * MIB, last.own / 50):
                return
        spans = user_spans(cell.stack(), self._notebook) or [cell.run.source.span(1)]
        content = {
            "version": FORMAT_VERSION,
            **self._owner,
            "time": time.time(),
            "stack": [_kept(spans[0]), _kept(spans[-1])],
            "curve": [(0, cell.kernel_at_start), *((round(each.seconds, 3), each.own) for each in cell.samples)],
            "workers": sample.workers,
            **asdict(sample.host),
        }
        with self._lock, contextlib.suppress(OSError):  # a full or read-only disk costs only the record
            if not cell.over:
                self._written = sample
                self._write(json.dumps(content).encode())

    def erase(self) -> None:
        """The cell has ended, or the kernel is shutting down as it should."""
        if os.getpid() != self._owner["pid"]:  # a forked worker is ending
            return
        with self._lock:
            if self._written is not None:
                self._written = None
                with contextlib.suppress(OSError):
                    self._path.unlink()

    def recover(self) -> Diagnosis | None:
        """The card for the last kernel of this notebook that was killed. Its file is removed, so it shows once."""
        try:
            files = sorted(self._folder.iterdir(), key=_modified, reverse=True)
        except OSError:
            return None
        card = None
        for rank, path in enumerate(files):
            ours = path.name.startswith(self._key)
            if not ours and rank < _MOST_FILES:
                continue
            found = None
            with contextlib.suppress(OSError, ValueError, LookupError, TypeError, ArithmeticError):  # it is damaged
                with open(path, "rb") as file:
                    content = json.loads(file.read(_MOST_BYTES))
                if _is_alive(content):
                    continue
                found = _card(content) if ours and content["version"] == FORMAT_VERSION else None
            with contextlib.suppress(OSError):  # of two new kernels, the one that removes it shows it
                path.unlink()
                card = card or found
        return card

    def _write(self, data: bytes) -> None:
        draft, flags = self._path.with_suffix(".tmp"), os.O_WRONLY | os.O_CREAT | os.O_TRUNC
        try:
            descriptor = os.open(draft, flags, 0o600)
        except FileNotFoundError:
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            descriptor = os.open(draft, flags, 0o600)
        try:
            os.write(descriptor, data)
        finally:
            os.close(descriptor)
        os.replace(draft, self._path)


def _kept(span: Span) -> dict[str, Any]:
    """The file outlives the cell's text, and another notebook in the same folder may show it."""
    return {**asdict(span), "source": mask(without_literals(span.source))[:_LONGEST_LINE]}


def _subject(namespace: Mapping[str, Any]) -> str:
    """The notebook as Jupyter Server or VS Code names it, or else the folder that the kernel started in."""
    folder = ipython.first_folder(namespace) or os.getcwd()
    name = os.environ.get("JPY_SESSION_NAME") or namespace.get("__vsc_ipynb_file__")
    return os.path.join(folder, name if type(name) is str and name.endswith(".ipynb") else "")


def _modified(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except OSError:
        return 0


def _is_alive(content: Mapping[str, Any]) -> bool:
    if content["host"] != platform.node():
        return bool(time.time() - content["time"] < _SILENCE)
    try:
        process = psutil.Process(content["pid"])
        return bool(abs(process.create_time() - content["started"]) < 2) and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _card(content: Mapping[str, Any]) -> Diagnosis:
    outer, inner = (Span(**span) for span in content["stack"])
    points = [(float(seconds), int(size)) for seconds, size in content["curve"]]
    (_, first), (seconds, last), available, total = points[0], points[-1], content["available"], content["total"]
    whose = "container" if content["container"] else "machine"
    left = f"{format_bytes(available)} of the {whose}'s {format_bytes(total)}"
    # The last sample comes a moment before the end, so growth that would have used up the rest counts too.
    before, size_before = next((point for point in reversed(points) if seconds - point[0] >= 0.5), points[0])
    rate = (last - size_before) / max(seconds - before, 0.1)
    if available < total / 20 or available < min(rate, total / 4):
        title = f"The last kernel died in cell {outer.cell} as RAM ran out"
        explanation = f"At the last sample it held {format_bytes(last)}, and only {left} was left."
        advice = "Hold less at a time, with a smaller batch or fewer workers. `%gpumem` names what grows."
    else:
        title = f"The last kernel died while cell {outer.cell} was running"
        explanation = f"At the last sample it held {format_bytes(last)}, and {left} was free."
        advice = (
            "No shortage of RAM was seen. One very large allocation, a crash in native code or a kill from outside "
            "all end this way; the log of the Jupyter server may tell which."
        )
    facts = [
        Fact("RAM in that cell", f"{format_bytes(first)} to {format_bytes(last)} in {duration(seconds)}"),
        Fact("last seen", time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(content["time"]))),
    ]
    facts += [Fact("in worker processes", format_bytes(content["workers"]))] if content["workers"] else []
    facts += [Fact("called from", f"line {outer.line}: `{outer.source}`")] if outer != inner else []
    picture = curve.picture(points, last + available)
    return Diagnosis("black-box", None, title, explanation, tuple(facts), inner, advice=advice, picture=picture)
