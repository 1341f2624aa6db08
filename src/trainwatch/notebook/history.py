"""The notebook's history: which cells ran, how long they took, which failed, and which have not run."""

from __future__ import annotations

import ast
import bisect
import functools
import io
import itertools
import os
import re
import sys
import sysconfig
import tokenize
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from importlib.machinery import PathFinder
from pathlib import Path
from types import CodeType
from typing import TYPE_CHECKING, Any

from trainwatch.libraries.static import fields
from trainwatch.libraries.streams import Streams
from trainwatch.notebook.places import Place
from trainwatch.notebook.source import Source
from trainwatch.notebook.syntax import bindings

if TYPE_CHECKING:
    from trainwatch.model.diagnosis import Diagnosis

_INSTALLED = re.compile(r"[\\/](site|dist)-packages[\\/]")
_STANDARD = os.path.join(sysconfig.get_path("stdlib"), "")
_NOT_THE_USERS = (_STANDARD, os.path.join(os.path.dirname(os.path.dirname(__file__)), ""))
_FAILURES_KEPT = 20  # of those whose cell has run again since

moment = itertools.count().__next__  # a number that is larger with each call


@dataclass(eq=False)
class Trace:
    """What was seen of one top-level statement as it ran."""

    seconds: float
    before: Streams | None = None  # None where it calls nothing, and so draws no random number
    after: Streams | None = None


@dataclass(eq=False)
class Run:
    """One execution of a cell."""

    source: Source
    seconds: float | None = None  # unknown for a cell that ran before trainwatch was loaded
    failed_line: int | None = None  # where the cell's own code stopped
    diagnosis: Diagnosis | None = None
    failed_column: int = 0  # after a `;`
    began: int = field(default_factory=moment)
    traces: list[Trace | None] = field(default_factory=list)  # by the place of the statement, as far as it got
    failed_at: Place | None = None
    error_id: int | None = None

    @property
    def traces_by_statement(self) -> dict[ast.stmt, Trace | None]:
        return dict(zip(self.source.tree.body, self.traces))


class _Index:
    def __init__(self, runs: list[Run]) -> None:
        self.runs = list(runs)
        self._may_bind: dict[str, list[int]] = {}

    @functools.cached_property
    def latest(self) -> list[Run]:
        last: dict[str, Run] = {}
        for run in reversed(self.runs):
            last.setdefault(run.source.key, run)
        return list(last.values())[::-1]

    @functools.cached_property
    def places(self) -> dict[Source | None, int]:
        return {run.source: place for place, run in enumerate(self.runs)}

    @functools.cached_property
    def sources(self) -> dict[int | str | None, Source]:
        """The last with each number, and with each id."""
        sources = [run.source for run in self.runs]
        return {**{each.cell_id: each for each in sources if each.cell_id}, **{each.cell: each for each in sources}}

    def may_bind(self, name: str) -> list[int]:
        """The places of the runs that mention it, less those that a search has ruled out."""
        if name not in self._may_bind:
            self._may_bind[name] = [place for place, run in enumerate(self.runs) if name in run.source.text]
        return self._may_bind[name]


@dataclass(eq=False)
class Notebook:
    namespace: dict[str, Any]
    runs: list[Run] = field(default_factory=list)
    # Every code cell from top to bottom, where a front end supplies them.
    document: list[Source] = field(default_factory=list)
    deleted: set[str] = field(default_factory=set)  # the ids of cells that the document once had
    # The run behind each file name that code was compiled under.
    compiled: dict[str, Source] = field(default_factory=dict)
    _index: _Index | None = field(default=None, init=False)

    @property
    def _indexed(self) -> _Index:
        """One diagnosis asks about the runs hundreds of times."""
        if self._index is None or self._index.runs != self.runs:
            self._index = _Index(self.runs)
        return self._index

    def rename(self, run: Run, source: Source) -> None:
        """A front end has told which cell this was."""
        run.source, self._index = source, None

    def latest_runs(self) -> list[Run]:
        """The last run of each cell, oldest first."""
        return list(self._indexed.latest)

    def binders(self, name: str, before: Source | None = None) -> Iterator[Run]:
        """The runs whose text binds a name, newest first."""
        index = self._indexed
        end, places = index.places.get(before, len(index.runs)), index.may_bind(name)
        while count := bisect.bisect_left(places, end):
            end = places[count - 1]
            source = index.runs[end].source
            if name in source.words and name in bindings(source.tree):
                yield index.runs[end]
            else:
                del places[count - 1]

    def runs_since(self, then: int) -> list[Run]:
        return [run for run in self.runs if run.began > then]

    def forget_old_failures(self) -> None:
        """Keeps a long hunt for a fault from costing ever more time and memory. A run that alone bound a name stays."""
        last = {run.source.key: run for run in self.runs}
        repeated = [run for run in self.runs if run.failed_line and last[run.source.key] is not run]
        for run in repeated[:-_FAILURES_KEPT]:
            if bindings(run.source.tree).keys() <= last[run.source.key].source.words:
                self.runs.remove(run)
                run.source.forget_tree()  # `compiled` may still hold its text

    def unrun(self) -> list[Source]:
        """The cells of the document whose present text has not run in this kernel."""
        ran = {run.source.text for run in self.runs}
        return [cell for cell in self.document if cell.text not in ran]

    def find(self, cell: int | None, cell_id: str | None) -> Source | None:
        """The text that a cell last ran with, or else its text in the document."""
        unrun = (each for each in self.document if (each.cell_id if cell_id else each.cell) == (cell_id or cell))
        return self._indexed.sources.get(cell_id or cell) or next(unrun, None)

    def source_of(self, code: CodeType) -> Source | None:
        """The cell or user's file that holds this code; None for a library."""
        name = code.co_filename
        if name in self.compiled:
            return self.compiled[name]
        if name.startswith("<timed "):
            return next((run.source for run in reversed(self.runs) if "%time" in run.source.text), None)
        return read_user_file(name)

    def with_sources(self, sources: Iterable[Source], namespace: dict[str, Any] | None = None) -> Notebook:
        """This notebook as if these cells had always had their new text."""
        new: Mapping[str, Source] = {source.key: source for source in sources}
        edited = {run: replace(run, source=new[run.source.key]) for run in self.latest_runs() if run.source.key in new}
        runs = [edited.get(run, run) for run in self.runs]
        document = [new.get(cell.key, cell) for cell in self.document]
        return Notebook(
            self.namespace if namespace is None else namespace, runs, document, self.deleted, dict(self.compiled)
        )


@functools.lru_cache(maxsize=8192)
def is_user_file(path: str) -> bool:
    if not path.endswith(".py") or _INSTALLED.search(path) or path.startswith(_NOT_THE_USERS):
        return False
    roots = (os.path.join(os.path.abspath(folder), "") for folder in sys.path)
    return not any(
        path[len(root) :].replace(os.sep, "/") in _installed_in(root) for root in roots if path.startswith(root)
    )


@functools.lru_cache(maxsize=64)
def _installed_in(folder: str) -> frozenset[str]:
    """The files that `pip install --target` has put there."""
    records = Path(folder).glob("*.dist-info/RECORD")
    return frozenset(line.partition(",")[0] for each in records for line in each.read_text("utf-8").splitlines())


def is_users_module(name: str) -> bool:
    file = fields(sys.modules.get(name)).get("__file__")
    return name == "__main__" or (type(file) is str and is_user_file(file))


def is_standard_module(package: str) -> bool:
    if sys.version_info >= (3, 10):
        return package in sys.stdlib_module_names
    folders = [_STANDARD, *(os.path.join(_STANDARD, native) for native in ("lib-dynload", "../DLLs"))]
    return package in sys.builtin_module_names or PathFinder.find_spec(package, folders) is not None


def read_user_file(path: str) -> Source | None:
    if not is_user_file(path):
        return None
    try:
        status = os.stat(path)
        return _read(path, status.st_mtime_ns, status.st_size)
    except (OSError, SyntaxError, UnicodeError):
        return None


@functools.lru_cache(maxsize=64)
def _read(path: str, modified: int, size: int) -> Source:
    with open(path, "rb") as file:
        data = file.read()
    return Source(data.decode(encoding_of(data)), file=path, data=data)


def encoding_of(python_file: bytes) -> str:
    return tokenize.detect_encoding(io.BytesIO(python_file).readline)[0]
