"""A bounded look through the folders near a path. It reads names only."""

from __future__ import annotations

import difflib
import fnmatch
import itertools
import os
import re
import time
import zipfile
from collections import deque

from trainwatch.evidence.files.paths import first_missing
from trainwatch.model.phrases import count, listing
from trainwatch.values.forms import form_of
from trainwatch.values.personal import are_proper_names, identifies

_MOST_PER_FOLDER = 5_000
_MOST_ENTRIES = 50_000
_SECONDS = 0.5
_DEEPEST = 6
_MOST_SIBLINGS = 200
_MOST_ARCHIVES = 5
_LARGEST_ARCHIVE = 2 << 30
PASSED_OVER = {"site-packages", "node_modules", "__pycache__", "venv", "anaconda3", "miniconda3"}


def entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder or ".") as found:
            visible = (entry for entry in itertools.islice(found, _MOST_PER_FOLDER) if not entry.name.startswith("."))
            return sorted(visible, key=lambda entry: entry.name)
    except (OSError, ValueError):
        return []


def nearby(path: str) -> list[str]:
    """The files and folders below the part of a path that exists and below the working directory, shallowest first."""
    start = os.path.dirname(first_missing(path))
    return _below([""] if os.path.isabs(start) and _is_too_wide(start) else [start, ""])


def siblings() -> list[str]:
    """The other folders in the one above the working directory."""
    above = [] if _is_too_wide(os.path.abspath("..")) else entries("..")
    others = (each for each in above if each.name not in (*PASSED_OVER, os.path.basename(os.getcwd())))
    return [f"../{each.name}" for each in others if _is_folder(each)][:_MOST_SIBLINGS]


def beside() -> list[str]:
    """The files and folders in the one above the working directory, and below its other folders."""
    files = [] if _is_too_wide(os.path.abspath("..")) else [each for each in entries("..") if not _is_folder(each)]
    return [*(f"../{each.name}" for each in files), *_below(siblings())]


def _is_too_wide(folder: str) -> bool:
    """Such as `/` or `/home`."""
    return len(parts_of(folder)) < 2


def _below(roots: list[str]) -> list[str]:
    queue = deque((root, 0) for root in dict.fromkeys(roots))
    found: dict[str, str] = {}
    deadline = time.monotonic() + _SECONDS
    while queue and len(found) < _MOST_ENTRIES and time.monotonic() < deadline:
        folder, depth = queue.popleft()
        for entry in entries(folder):
            spelt = f"{folder.rstrip('/')}/{entry.name}" if folder else entry.name
            if found.setdefault(os.path.abspath(spelt), spelt) is spelt and depth < _DEEPEST:
                queue += [(spelt, depth + 1)] if entry.name not in PASSED_OVER and _is_folder(entry) else []
    return list(found.values())


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:
        return False


def parts_of(path: str) -> list[str]:
    """Of a Windows or POSIX path alike."""
    return [part for part in re.split(r"[\\/]", path) if part not in ("", ".")]


def best_of(path: str, candidates: list[str]) -> str | None:
    """The candidate that agrees with more of the path's folders than any other does."""
    wanted = [part.casefold() for part in parts_of(path)]

    def likeness(candidate: str) -> int:
        parts = [part.casefold() for part in parts_of(candidate)]
        return sum(bool(difflib.get_close_matches(part, parts, 1, 0.8)) + (part in parts) for part in wanted)

    scores = {candidate: likeness(candidate) for candidate in candidates[:200]}
    best = [candidate for candidate, score in scores.items() if score == max(scores.values())]
    return best[0] if len(best) == 1 else None


def archive_with(pattern: str, paths: list[str]) -> str | None:
    """The first ZIP archive among these paths that holds a file or folder whose name fits."""
    for path in [path for path in paths if path.endswith(".zip") and os.path.isfile(path)][:_MOST_ARCHIVES]:
        if os.path.getsize(path) < _LARGEST_ARCHIVE and zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if any(fnmatch.filter(member.split("/"), pattern) for member in archive.namelist()):
                    return path
    return None


def contents(folder: str, like: str = "") -> str:
    """A sentence on what a folder holds, the names most like `like` first."""
    names = [entry.name + "/" * _is_folder(entry) for entry in entries(folder)]
    title = f"`{folder}`" if folder.strip("./") else "The working directory"
    if not names:
        return f"{title} is empty."
    close = difflib.get_close_matches(like, names, 4, 0.5) if like else []
    are_records = are_proper_names([os.path.splitext(name)[0] for name in names if not name.endswith("/")])
    harmless = (
        name
        for name in dict.fromkeys([*close, *names[:50]])
        if (name.endswith("/") or not are_records) and not identifies(name)
    )
    first = [f"`{name}`" for name in itertools.islice(harmless, 6)]
    if len(names) == len(first):
        return f"{title} holds {listing(first, 6)}."
    size = f"{'over ' * (len(names) >= _MOST_PER_FOLDER)}{count(len(names), 'entry', 'entries')}"
    return f"{title} holds {size}, such as {listing(first[:4]) or form_of(names[0])}."
