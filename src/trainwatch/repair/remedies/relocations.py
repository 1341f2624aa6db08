"""Rewrites the imports of names that the installed library has lost. Old code tends to have several."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Iterator, Mapping
from functools import cached_property

from trainwatch.capture.crash import Crash
from trainwatch.evidence.code.homes import package_of
from trainwatch.evidence.code.modules import IMPORTS, modules_named
from trainwatch.evidence.imports.lost import is_guarded
from trainwatch.evidence.imports.place import LEFT_OUT, Place, bound_text, statements_for
from trainwatch.evidence.imports.uses import nodes_named
from trainwatch.evidence.imports.whereabouts import Whereabouts, is_sure, lost_in, wanted_by
from trainwatch.evidence.project.files import Listing, list_project, text_of
from trainwatch.evidence.project.pins import project_around
from trainwatch.model import costs
from trainwatch.model.phrases import capital, count, listing, sentences
from trainwatch.notebook.history import read_user_file
from trainwatch.notebook.source import Source
from trainwatch.origin.expr import Expr
from trainwatch.plan import edits
from trainwatch.plan.edits import Change
from trainwatch.repair.fix import Fix

_MOST_READINGS = 3
_MOST_OTHER_FILES = 40
_SECONDS_TO_LIST = 0.25


class Relocation:
    """Of the import that has failed."""

    def __init__(self, crash: Crash, statement: Expr) -> None:
        self._crash, self._statement = crash, statement
        self._missed = missed_by(crash)
        self.lost = lost_in(statement.node, code_around(crash, statement.source), self._missed)

    def fixes(self) -> list[Fix]:
        """One that mends all of its lost names, or one for each reading of those in doubt."""
        options = {alias: self._options(alias, places) for alias, places in self.lost.items()}
        if not options or not all(options.values()):
            return []
        readings = range(min(max(map(len, options.values())), _MOST_READINGS))
        chosen = ({alias: each[min(n, len(each) - 1)] for alias, each in options.items()} for n in readings)
        return [self._fix(places) for places in chosen]

    def _options(self, alias: ast.alias, places: list[Place]) -> list[Place]:
        if is_sure(places):
            return places
        source, name = self._statement.source, bound_text(alias).partition(".")[0]
        mentions = (re.findall(rf"\b{re.escape(name)}\b", each.text) for each in code_around(self._crash, source))
        is_unused = name != "*" and sum(map(len, mentions)) == 1
        if is_unused and (not self._is_passed_on(name) if source.file else self._crash.notebook.document):
            return [LEFT_OUT]
        if is_unused and not places and len(self._statement.node.names) > 1:
            return [Place(doubt=f"Code that uses `{name}` will then fail.")]
        return places

    def _is_passed_on(self, name: str) -> bool:
        """Whether other code may take a name from the failing file."""
        file = self._statement.source.file or ""
        stem = os.path.basename(file).removesuffix(".py")
        if file.endswith("__init__.py") or self._project.is_cut:
            return True
        return any(name in each.text and stem in each.words for each in (*self._files_with(name), *_cells(self._crash)))

    def _fix(self, places: Mapping[ast.alias, Place]) -> Fix:
        below, elsewhere = other_imports(self._crash, self._statement), dict(self._same_elsewhere())
        new = [f"`{place}`" for place in places.values() if str(place)]
        dropped = [f"`{alias.name}`" for alias, place in places.items() if not str(place)]
        steps = [f"use {listing(new, 3)}"] if new else []
        steps += [f"leave out the unused {listing(dropped, 3)}"] if dropped else []
        steps += ["mend the imports below"] if below else []
        steps += [f"do the same in {count(len(elsewhere), 'other file')}"] if elsewhere else []
        doubt = sentences(*dict.fromkeys(place.doubt for place in places.values()))
        changes = [*_rewritten(self._statement, places), *below, *(c for each in elsewhere.values() for c in each)]
        return Fix(capital("; ".join(steps)), changes, cost=costs.guess(doubt) if doubt else None, is_traced=True)

    @cached_property
    def _project(self) -> Listing:
        """Around the failing file. Without a sign of a project or a package, other folders may be unrelated."""
        if self._statement.source.file is None:
            return Listing()
        folder = os.path.dirname(self._statement.source.file)
        root = project_around(folder)
        found = list_project(root or folder, _SECONDS_TO_LIST)
        if root is None and not os.path.exists(os.path.join(folder, "__init__.py")):
            found.code = [path for path in found.code if os.path.dirname(path) == folder]
        return found

    def _files_with(self, word: str) -> list[Source]:
        """Other than the failing one, under whatever name."""
        own = os.path.realpath(self._statement.source.file or "")
        paths = (path for path in self._project.code if path.endswith(".py") and word in (text_of(path) or ""))
        others = {os.path.realpath(path): path for path in paths if os.path.realpath(path) != own}
        return list(filter(None, map(read_user_file, list(others.values())[:_MOST_OTHER_FILES])))

    def _same_elsewhere(self) -> Iterator[tuple[Source, list[Change]]]:
        """The imports that fail for the same name, where each of their lost names has a sure place."""
        top = self._statement.scope.top_level
        likely = self._files_with(self._missed.rpartition(".")[2])
        for source in (each for each in likely if os.access(each.file or "", os.W_OK)):
            statements = (top(source).at(node) for node in _unguarded_imports(source) if self._wants_the_same(node))
            if changes := [change for each in statements for change in _surely(each, [source], self._missed)]:
                yield source, changes

    def _wants_the_same(self, node: ast.Import | ast.ImportFrom) -> bool:
        return any(f"{'.'.join(wanted_by(node, alias))}.".startswith(f"{self._missed}.") for alias in node.names)


def missed_by(crash: Crash) -> str:
    """The dotted name that an import has not found."""
    if found := re.match(r"cannot import name '(\w+)' from '([\w.]+)'", crash.message):
        return f"{found[2]}.{found[1]}"
    return found[1] if (found := re.match(r"No module named '([\w.]+)'", crash.message)) else ""


def code_around(crash: Crash, source: Source) -> list[Source]:
    """All that shares its variables."""
    cells = {} if source.file else {each.key: each for each in _cells(crash)}
    return list({**cells, source.key: source}.values())


def other_imports(crash: Crash, failed: Expr) -> list[Change]:
    """For the statements after it that import from the same library."""
    package, code = package_of(modules_named(failed.node)[0]), code_around(crash, failed.source)
    later = (node for node in _unguarded_imports(failed.source) if node.lineno > failed.node.end_lineno)
    same = (failed.at(node) for node in later if package in map(package_of, modules_named(node)))
    return [change for each in same for change in _surely(each, code)]


def _cells(crash: Crash) -> list[Source]:
    return [*(run.source for run in crash.notebook.latest_runs()), *crash.notebook.document]


def _unguarded_imports(source: Source) -> list[ast.Import | ast.ImportFrom]:
    found = (node for node in ast.walk(source.tree) if isinstance(node, IMPORTS) and not getattr(node, "level", 0))
    return [node for node in found if not is_guarded(source, node)]


def _surely(statement: Expr, code: list[Source], missed: str = "") -> list[Change]:
    """Nothing unless each of its lost names has a sure place."""
    lost: Whereabouts = lost_in(statement.node, code, missed)
    if not lost or not all(map(is_sure, lost.values())):
        return []
    return _rewritten(statement, {alias: places[0] for alias, places in lost.items()})


def _rewritten(statement: Expr, places: Mapping[ast.alias, Place]) -> list[Change]:
    lines = statements_for(statement.node, places)
    if not lines:
        return [edits.remove_statement(statement)]
    changes = [edits.insert_before(statement, *lines[:-1]), edits.replace(statement, lines[-1])]
    for alias, place in places.items():
        written = nodes_named(statement.source, bound_text(alias)) if "." in bound_text(alias) else []
        changes += [edits.replace(statement.at(node), str(place)) for node in written]
    return changes
