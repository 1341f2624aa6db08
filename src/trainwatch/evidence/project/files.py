"""The files of a project that hold code. The walk is bounded, since data often lies in the same folder."""

from __future__ import annotations

import itertools
import json
import os
import time
from collections import deque
from dataclasses import dataclass, field

from trainwatch.evidence.files.folders import PASSED_OVER
from trainwatch.logs import Unreadable
from trainwatch.logs.decoding import pieces_of_file
from trainwatch.notebook.source import Source

MOST_FILES = 1000
MOST_SECONDS = 5  # to find them
_MOST_PER_FOLDER = 5000
_LARGEST_FILE = 32 << 20
_LARGEST_CODE = 1 << 20
_MARKS_AN_ENVIRONMENT = {"pyvenv.cfg", "conda-meta"}


@dataclass
class Listing:
    code: list[str] = field(default_factory=list)  # Python files and notebooks, the shallowest first
    names: set[str] = field(default_factory=set)  # all that an import could find somewhere in it
    is_cut: bool = False


def list_project(root: str, seconds: float = MOST_SECONDS) -> Listing:
    """It passes over hidden folders, links to folders, and Python environments."""
    listing, queue, deadline = Listing(), deque([root]), time.monotonic() + seconds
    while queue and len(listing.code) <= MOST_FILES and time.monotonic() < deadline:
        folder = queue.popleft()
        entries = _entries(folder)
        if folder != root and any(each.name in _MARKS_AN_ENVIRONMENT for each in entries):
            continue
        listing.is_cut |= len(entries) == _MOST_PER_FOLDER and any(each.name.endswith(".py") for each in entries)
        for entry in entries:
            if entry.name.startswith(".") or entry.name in (*PASSED_OVER, "dist-packages"):
                continue
            if entry.name.endswith((".py", ".ipynb", ".pyx", ".pyd", ".so")):
                listing.names.update([entry.name.partition(".")[0], *os.path.relpath(folder, root).split(os.sep)])
            if entry.is_dir(follow_symlinks=False):
                queue.append(entry.path)
            elif entry.name.endswith((".py", ".ipynb")):
                listing.code.append(entry.path)
    listing.is_cut |= bool(queue) or len(listing.code) > MOST_FILES
    del listing.code[MOST_FILES:]
    return listing


def text_of(path: str) -> str | None:
    """In whatever encoding it was saved. None for what is no text file, or too large."""
    try:
        if not os.path.isfile(path) or os.path.getsize(path) > _LARGEST_FILE:
            return None
        with open(path, "rb") as file:
            return "".join(pieces_of_file(file))
    except (OSError, ValueError, Unreadable):
        return None


def sources_in(path: str) -> list[Source] | None:
    """A Python file, or the code cells of a notebook, numbered from its top. None if it cannot be read."""
    text = text_of(path)
    if text is None or not path.endswith(".ipynb"):
        return [Source(text, file=path)] if text is not None and len(text) <= _LARGEST_CODE else None
    try:
        notebook = json.loads(text)
        if notebook.get("metadata", {}).get("kernelspec", {}).get("language", "python").lower()[:6] != "python":
            return []
        cells = notebook.get("cells") or [cell for sheet in notebook.get("worksheets", ()) for cell in sheet["cells"]]
        code = ((number, cell) for number, cell in enumerate(cells, 1) if cell["cell_type"] == "code")
        return [Source("".join(cell.get("source") or cell.get("input", "")), number) for number, cell in code]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as found:
            return sorted(itertools.islice(found, _MOST_PER_FOLDER), key=lambda entry: entry.name)
    except OSError:
        return []
