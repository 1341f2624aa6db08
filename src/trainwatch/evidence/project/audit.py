"""The doctor's look at a project: each import and pin that does not fit this environment. It runs none of the code."""

from __future__ import annotations

import ast
import functools
import os
import re
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from trainwatch.evidence.code import conventions as usual
from trainwatch.evidence.code.modules import is_installed, modules_named
from trainwatch.evidence.imports.contents import origin_of
from trainwatch.evidence.imports.lost import is_gone, is_library, is_lost, is_standard, listed
from trainwatch.evidence.imports.place import Place, statements_for
from trainwatch.evidence.imports.uses import dotted_name, uses_of
from trainwatch.evidence.imports.whereabouts import account_of, is_sure, lost_in, places_of, version_name, wanted_by
from trainwatch.evidence.project.files import MOST_FILES, MOST_SECONDS, list_project, sources_in
from trainwatch.evidence.project.installing import install_line, obstacle, risks
from trainwatch.evidence.project.pins import Standing, project_around, standings
from trainwatch.evidence.project.requests import requests_of
from trainwatch.machine.versions.doctor import Problem
from trainwatch.model.phrases import count, listing, sentences
from trainwatch.notebook import syntax
from trainwatch.notebook.source import Source

_MOST_PLACES = 6
_MOST_NAMES = 12
_SECONDS_TO_CHECK = 30

_Line = tuple[str, int]  # a file or one of its cells, and a line of that


class Audit:
    def __init__(self, root: str) -> None:
        self._root, self._listing = root, list_project(root)
        project = project_around(root)
        self._pins = standings(project) if project else []
        # A folder of notebooks uses the modules of the project that it lies in.
        self._own = self._listing.names | (list_project(project).names if project and project != root else set())
        self._is_installed, self._lost_part = functools.cache(is_installed), functools.cache(_lost_part)
        self._is_foreign = functools.cache(self._is_foreign_to)
        self._faults: dict[tuple[str, Problem], list[_Line]] = defaultdict(list)  # by the name that is lost
        self._missing: dict[str, list[_Line]] = defaultdict(list)
        self._perhaps_missing: set[str] = set()
        self._imported: set[str] = set()
        self._supplied: set[str] = set()
        self._unread: list[str] = []
        self._checked, deadline = 0, time.monotonic() + _SECONDS_TO_CHECK
        while self._checked < len(self._listing.code) and time.monotonic() < deadline:
            self._check(self._listing.code[self._checked])
            self._checked += 1

    @property
    def extent(self) -> str:
        files = listing(dict.fromkeys(each.pin.file for each in self._pins))
        pins = f", and the pins in {files}" if files else "; no file lists its packages"
        return f"Checked {count(self._checked, 'file')} with code in {self._root}{pins}"

    @property
    def problems(self) -> list[Problem]:
        """The lost names, the missing packages, and then the pins of the libraries that the code imports."""
        faults = [(problem, places) for (name, problem), places in self._faults.items() if name not in self._supplied]
        faults += [(self._not_installed(module), places) for module, places in self._missing.items()]
        found = [Problem(f"{_at(places)}: {problem.what}", problem.cure) for problem, places in faults]
        differing = (each for each in self._pins if each.differs and each.version and self._is_used(each))
        return [*found, *(Problem(f"The project asks for {each}.", _to_install(each)) for each in differing)]

    @property
    def notes(self) -> list[str]:
        """What need not be a problem."""
        unused = [each for each in self._pins if each.differs and not self._is_used(each)]
        lists: dict[str, Sequence[object]] = {
            "Not installed, but perhaps optional or supplied as the code runs": sorted(
                self._perhaps_missing - self._missing.keys()
            ),
            "Pinned to another version, but not imported by the code": [
                f"{each.pin} ({each.version} is installed)" for each in unused if each.version
            ],
            "Listed and not installed, but not imported by the code": [each.pin for each in unused if not each.version],
            "Too large, or not readable as Python 3": self._unread,
        }
        notes = [f"{label}: {listing(names, _MOST_NAMES)}." for label, names in lists.items() if names]
        if self._listing.is_cut or self._checked < len(self._listing.code):
            limit = (
                f"{MOST_FILES:,} files with code, {MOST_SECONDS} s to find them and {_SECONDS_TO_CHECK} s to read them"
            )
            notes.append(f"Not all was checked: the limits are {limit}. Name a smaller folder.")
        return notes

    def _check(self, path: str) -> None:
        code, file = sources_in(path), os.path.relpath(path, self._root)
        if code is None or any(map(_is_unparsed, code)):
            self._unread.append(file)
        if not code:
            return
        requests, folder = requests_of(code), os.path.dirname(path)
        self._supplied |= requests.supplied
        for source, statement in requests.imports:
            for module in modules_named(statement):
                self._note_module(module, source, statement, code, _place(file, source, statement))
            if any(self._is_foreign(module.partition(".")[0], folder) for module in modules_named(statement)):
                self._check_import(statement, code, folder, _place(file, source, statement))
        modules = {module for _, statement in requests.imports for module in modules_named(statement)}
        for source, node, dotted in requests.attributes:
            if self._is_foreign(dotted.partition(".")[0], folder) and (lost := self._lost_part(dotted)):
                written = dotted_name(node).removesuffix(dotted.removeprefix(lost))
                is_imported = "." not in written or any(f"{each}.".startswith(f"{lost}.") for each in modules)
                if not is_imported:  # or else its import has been reported
                    self._check_attribute(lost, written, code, _place(file, source, node))

    def _is_foreign_to(self, package: str, folder: str) -> bool:
        """Whether code in that folder gets an installed library by this name, and none of the project's modules."""
        above = [each for each in (Path(folder), *Path(folder).parents) if each.is_relative_to(self._root)]
        files = (f"{package}.py", f"{package}/__init__.py", f"src/{package}/__init__.py")
        is_hidden = package in self._own and any((each / file).exists() for each in above for file in files)
        # A project may put any of its folders on the path, and libraries have these names too.
        is_likely_own = package in self._own and package in ("utils", "datasets", "models", "tests")
        return not is_hidden and not is_likely_own and self._is_installed(package) and is_library(package)

    def _note_module(self, module: str, source: Source, node: ast.AST, code: Sequence[Source], place: _Line) -> None:
        package = module.partition(".")[0]
        self._imported.add(".".join(module.split(".")[:2]))
        package = next((name for name in usual.HOSTED if f"{module}.".startswith(f"{name}.")), package)
        if package in self._own or is_standard(package) or package == "__main__" or self._is_installed(package):
            return
        name = re.escape(usual.distribution_of(module) or package).replace("_", "[-_]")
        gets_it = re.compile(rf"(?i)sys\.path|git clone|sys\.modules\[|(?:pip3?|conda) install .*\b{name}\b")
        is_deferred = any(isinstance(outer, syntax.FUNCTIONS) for outer in source.ancestors(node))
        is_known = any(each.supplies(module) for each in self._pins) or package in usual.NOW_STANDARD
        if not is_known and (is_deferred or any(gets_it.search(each.text) for each in code)):
            self._perhaps_missing.add(package)
        else:
            self._missing[package].append(place)

    def _check_import(
        self, node: ast.Import | ast.ImportFrom, code: Sequence[Source], folder: str, place: _Line
    ) -> None:
        lost = {
            alias: places
            for alias, places in lost_in(node, code).items()
            if self._is_foreign(wanted_by(node, alias)[0].partition(".")[0], folder)
            and _is_worth_telling(*wanted_by(node, alias), places)
        }
        if not lost:
            return
        wanted = [wanted_by(node, alias) for alias in lost]
        module = wanted[0][0]
        names = listing(f"`{parent}.{name}`" for parent, name in wanted)
        what = f"module `{module}`" if is_gone(module) else names
        if all(map(is_sure, lost.values())):
            lines = statements_for(node, {alias: places[0] for alias, places in lost.items()})
            cure = f"Write `{'; '.join(lines)}`."
        else:
            cure = sentences(*dict.fromkeys(account_of(*each, places) for each, places in zip(wanted, lost.values())))
        self._faults[".".join(wanted[0]), Problem(f"{version_name(module)} has no {what}.", cure)].append(place)

    def _check_attribute(self, lost: str, written: str, code: Sequence[Source], place: _Line) -> None:
        module, _, name = lost.rpartition(".")
        places = places_of(module, name, uses_of(written, code))
        if _is_worth_telling(module, name, places):
            cure = f"Write `{places[0]}`." if is_sure(places) else account_of(module, name, places)
            self._faults[lost, Problem(f"{version_name(module)} has no `{lost}`.", cure)].append(place)

    def _not_installed(self, module: str) -> Problem:
        what = f"`{module}` is not installed."
        if module in usual.NOW_STANDARD:
            return Problem(what, f"Write `import {usual.NOW_STANDARD[module]} as {module}`.")
        if module in usual.HOSTED:
            return Problem(what, f"It works only on {usual.HOSTED[module]}.")
        if entry := listed("", module):
            return Problem(f"{version_name('os')} has no `{module}`.", entry.note)
        if pinned := next((each for each in self._pins if each.supplies(module) and not each.version), None):
            return Problem(what, sentences(f"{pinned.pin.where} lists it.", _to_install(pinned)))
        command = usual.install_command(module).replace("%", "")
        if usual.distribution_of(module):
            return Problem(what, f"{command} installs it.")
        return Problem(what, f"If it is a published package, {command} installs it. Check the name on its own page.")

    def _is_used(self, standing: Standing) -> bool:
        return standing.pin.name == "python" or any(map(standing.supplies, self._imported))


def _lost_part(dotted: str) -> str:
    """The first part of `a.b.c` that a module does not have. Only modules are followed."""
    module, *names = dotted.split(".")
    for name in names:
        if is_lost(module, name):
            return f"{module}.{name}"
        if not is_installed(f"{module}.{name}") or origin_of(module, name):
            break
        module += f".{name}"
    return ""


def _is_worth_telling(module: str, name: str, places: Sequence[Place]) -> bool:
    """The standard library has names for one system only, and a namespace such as `google` has no version."""
    if is_standard(module):
        return is_sure(places) or listed(module, name) is not None
    return not any(f"{module}.{name}.".startswith(f"{hosted}.") for hosted in usual.HOSTED)


def _to_install(standing: Standing) -> str:
    return obstacle(standing) or sentences(f"`{install_line(standing.pin)}` installs that.", risks(standing))


def _is_unparsed(source: Source) -> bool:
    return not source.tree.body and bool(re.search(r"(?m)^(?:import|from) ", source.text)) and source.text[:2] != "%%"


def _place(file: str, source: Source, node: ast.stmt | ast.expr) -> _Line:
    return file if source.file else f"{file}, cell {source.cell}", node.lineno


def _at(places: list[_Line]) -> str:
    lines: dict[str, set[int]] = defaultdict(set)
    for file, line in places:
        lines[file].add(line)
    each = [f"{file}, line{'s' if len(at) > 1 else ''} {listing(sorted(at))}" for file, at in lines.items()]
    more = [f"and {len(each) - _MOST_PLACES} more"] if each[_MOST_PLACES:] else []
    return "; ".join([*each[:_MOST_PLACES], *more])
