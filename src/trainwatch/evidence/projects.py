"""The folder that a project's code is written for, and what the notebook would lose by working there."""

from __future__ import annotations

import ast
import glob
import os
import re
import types
from collections.abc import Callable, Iterator
from pathlib import Path

from trainwatch.capture.crash import Crash
from trainwatch.evidence.code.history import effects_of
from trainwatch.evidence.code.modules import IMPORTS, modules_named
from trainwatch.evidence.files.paths import pieces_of
from trainwatch.notebook import syntax
from trainwatch.origin.expr import Expr
from trainwatch.plan.dataflow.effects import FILES
from trainwatch.plan.dataflow.flow import users_modules
from trainwatch.values import fields, is_a, path_of

_HIGHEST = 5  # folders above a file
_MARKS = ("requirements*.txt", "pyproject.toml", "setup.py", "setup.cfg", "environment.y*ml", ".git", "README*")
_SETTING_UP = {"makedirs", "mkdir", "chdir", "copytree", "unpack_archive", "extractall"}
_READING = re.compile(r".*glob|listdir|walk|[A-Z].*(set|Folder)")
_LONGEST_PATH = 300


def home_of(path: Expr, is_found_in: Callable[[str], bool]) -> str | None:
    """The folder, above the file with this code, from which its path leads somewhere. A cell's own path has none."""
    file = next(iter(pieces_of(path)), path).source.file
    if file is None:
        return None
    home = next((str(each) for each in list(Path(file).parents)[:_HIGHEST] if is_found_in(str(each))), None)
    return home and relative(home)


def relative(folder: str) -> str:
    try:
        return Path(os.path.relpath(folder)).as_posix()
    except ValueError:  # it is on another drive
        return folder


def is_project(folder: str) -> bool:
    return any(glob.glob(os.path.join(glob.escape(folder), mark)) for mark in _MARKS)


def path_lost_in(crash: Crash, folder: str) -> tuple[str, str] | None:
    """A relative path that is in use and leads elsewhere from this folder, and where it is used."""
    cells = [*(run.source for run in crash.notebook.latest_runs()), *crash.notebook.unrun()]
    statements = [crash.scope.top_level(cell).at(node) for cell in cells for node in cell.tree.body]
    for statement in statements:
        path = next((path for path in _paths_in(statement) if _leads_elsewhere(path, folder, statement)), None)
        if path and not all(_only_sets_up(crash, each) for each in _users_of(statement, statements)):
            return path, statement.where
    return next(_made_at_import(folder), None)


def _made_at_import(folder: str) -> Iterator[tuple[str, str]]:
    """A module may have made a folder for its logs or its cache when it was imported, and still hold that path."""
    for _, module in users_modules():
        for name, value in list(vars(module).items()):
            parts = [] if is_a(value, types.ModuleType, type) else [value, *fields(value).values()]
            for path in filter(None, map(path_of, parts)) if not name.startswith("__") else ():
                if _is_relative(path) and os.path.exists(path) and not os.path.exists(os.path.join(folder, path)):
                    yield path, f"`{name}` of `{module.__name__}`"


def _is_relative(path: str) -> bool:
    is_path = path.strip() not in ("", ".", "*") and len(path) < _LONGEST_PATH and path.isprintable()
    return is_path and not os.path.isabs(path)


def _only_sets_up(crash: Crash, statement: Expr) -> bool:
    """It makes files or folders, and reads none."""
    if isinstance(statement.node, (*syntax.FUNCTIONS, ast.ClassDef)):
        return False
    effects, calls = effects_of(crash, statement), {each.called for each in statement.walk()}
    makes_files = bool(calls & _SETTING_UP) or any(part.var == FILES for part in effects.writes)
    reads = any(part.var == FILES for part in effects.reads) or any(map(_READING.match, calls))
    return makes_files and not reads


def _users_of(statement: Expr, statements: list[Expr]) -> list[Expr]:
    """Itself, or else those that have the name which it gives to a path."""
    node, calls = statement.node, {each.called for each in statement.walk()}
    bound = syntax.bindings(ast.Module([node], [])).keys()
    if not bound or not isinstance(node, ast.Assign) or not calls <= {"", "Path", "join", "dict"}:
        return [statement]
    others = (each for each in statements if each.node is not node)
    return [each for each in others if any(getattr(part, "id", None) in bound for part in ast.walk(each.node))]


def _paths_in(statement: Expr) -> Iterator[str]:
    line = statement.span.source
    if line.startswith(("%", "!")) and not line.startswith(("%cd", "!git")):
        yield from line.split()[1:]
    for node in ast.walk(statement.node):
        if isinstance(node, ast.Constant) and type(node.value) is str:
            yield node.value
        elif isinstance(node, IMPORTS):
            for package in (module.partition(".")[0] for module in modules_named(node)):
                yield from (f"{package}.py", f"{package}/__init__.py")


def _leads_elsewhere(path: str, folder: str, statement: Expr) -> bool:
    found = next(glob.iglob(path), None) if _is_relative(path) else None
    if found is None:
        return False
    here = os.path.realpath(found)
    is_import_path = statement.text.startswith("sys.path") and here == os.path.realpath(folder)
    return not is_import_path and here != os.path.realpath(os.path.join(folder, found))
