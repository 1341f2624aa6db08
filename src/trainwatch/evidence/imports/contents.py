"""The names that a module's file binds, and the files of a package that mention a word."""

from __future__ import annotations

import ast
import contextlib
import functools
import importlib.util
import itertools
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from trainwatch.evidence.code.modules import spec_of
from trainwatch.notebook import syntax
from trainwatch.notebook.source import Source

_LARGEST_FILE = 1 << 20
_MOST_FILES = 6000  # of one package
_MOST_STARS = 25  # transformers has hundreds in one file, and to follow them takes half a minute
_NO_PART = {"tests", "test", "examples", "benchmarks", "__pycache__"}
# Ways to bind a name that no statement shows. The last one hands the module's own name to a function.
_BINDS_UNSEEN = re.compile(
    r"(?m)globals\(\)|vars\(\)|\bexec\(|sys\.modules\[|locals\(\)(?:\[|\.update)|^[\w.]+\(.*\b__name__\b"
)


@dataclass
class Contents:
    text: str = ""
    defined: dict[str, ast.AST] = field(default_factory=dict)  # a class, a function, or an assigned name
    imported: dict[str, tuple[str, str]] = field(default_factory=dict)  # its module, and its name there if any
    stars: list[str] = field(default_factory=list)  # the modules that it takes all from
    listed: set[str] = field(default_factory=set)  # by `__all__`
    is_open: bool = False  # whether it may have other names too

    def binds(self, name: str) -> bool:
        return name in self.defined or name in self.imported


def contents_of(module: str) -> Contents:
    """Those of compiled code, and of a module that is not there, are open."""
    spec = spec_of(module)
    if spec and spec.origin is None and spec.submodule_search_locations:
        return Contents()  # a namespace package
    path = (spec and spec.origin) or ""
    if spec is None or not path.endswith(".py"):
        return Contents(is_open=True)
    package = module if spec.submodule_search_locations else module.rpartition(".")[0]
    return _read(path, package, _changed(path))


def may_have(module: str, name: str, seen: tuple[str, ...] = ()) -> bool:
    contents = contents_of(module)
    if contents.is_open or contents.binds(name):
        return True
    return any(may_have(star, name, (*seen, module)) for star in contents.stars if star not in seen)


def origin_of(module: str, name: str, seen: tuple[str, ...] = ()) -> tuple[str, str] | None:
    """The module that defines what this one has under a name, and its name there."""
    contents = contents_of(module)
    if name in contents.defined:
        return module, name
    if name in contents.imported:
        sources = [contents.imported[name]]
    else:
        sources = [(star, name) for star in contents.stars if _gives_to_a_star(star, name)]
    found = (origin_of(source, old, (*seen, module)) for source, old in sources if old and source not in seen)
    return next(filter(None, found), None)


def modules_in(package: str) -> dict[str, str]:
    """The file of each of its Python modules, without its tests."""
    spec = spec_of(package)
    folders = tuple((spec and spec.submodule_search_locations) or ())
    return _modules(package, folders, tuple(map(_changed, folders)))


def lines_with(package: str, word: str) -> dict[str, list[str]]:
    """By module, the lines in which the word stands."""
    return _lines(tuple(modules_in(package).items()), word, _changed(modules_in(package).get(package, "")))


def _gives_to_a_star(module: str, name: str) -> bool:
    listed = contents_of(module).listed
    return name in listed if listed else not name.startswith("_")


def _changed(path: str) -> int:
    """It outdates what was read before an installation."""
    try:
        return os.stat(path).st_mtime_ns
    except OSError:
        return 0


def _data(path: str) -> bytes:
    try:
        return Path(path).read_bytes() if os.path.getsize(path) < _LARGEST_FILE else b""
    except OSError:
        return b""


@functools.lru_cache(maxsize=512)
def _read(path: str, package: str, changed: int) -> Contents:
    text = _data(path).decode("utf-8-sig", "replace")
    tree = Source(text, file=path).tree
    is_unread = not tree.body and (bool(re.search(r"(?m)^[^#\s]", text)) if text else os.path.getsize(path) > 0)
    contents = Contents(text, is_open=is_unread or bool(_BINDS_UNSEEN.search(text)))
    for node in syntax.walk_scope(tree):
        if isinstance(node, ast.ImportFrom):
            _note_import(contents, node, package)
        elif isinstance(node, ast.Import):
            contents.imported.update({syntax.bound_name(each) or "": (each.name, "") for each in node.names})
        elif not isinstance(node, ast.alias) and (name := syntax.bound_name(node)):
            contents.defined.setdefault(name, _without_code(node))
    for names in re.findall(r"(?m)^\s+global (.*)", text):
        contents.defined.update({name: ast.Name(name) for name in re.findall(r"\w+", names)})
    contents.listed = set(re.findall(r"""["'](\w+)["']""", " ".join(re.findall(r"__all__[^=\n]*=([^\])]*)", text))))
    if len(contents.stars) > _MOST_STARS:
        contents.stars, contents.is_open = [], True
    contents.is_open |= contents.binds("__getattr__")
    return contents


def _without_code(node: ast.AST) -> ast.AST:
    """Only signatures are asked for, and a library's trees would take hundreds of megabytes."""
    if isinstance(node, ast.ClassDef):
        node.body = [each for each in node.body if getattr(each, "name", "") == "__init__"]
        for method in node.body:
            _without_code(method)
    elif isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
        return ast.FunctionDef(node.name, node.args, [], [])
    return node


def _note_import(contents: Contents, node: ast.ImportFrom, package: str) -> None:
    source = ""
    with contextlib.suppress(ImportError, ValueError):
        source = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
    for each in node.names:
        if each.name == "*":
            contents.stars.append(source)
        else:
            contents.imported.setdefault(each.asname or each.name, (source, each.name))


@functools.lru_cache(maxsize=16)
def _modules(package: str, folders: tuple[str, ...], changed: tuple[int, ...]) -> dict[str, str]:
    return dict(itertools.islice((each for folder in folders for each in _below(package, folder)), _MOST_FILES))


def _below(package: str, root: str) -> Iterator[tuple[str, str]]:
    for folder, inner, files in os.walk(root):
        inner[:] = sorted(name for name in inner if name.isidentifier() and name not in _NO_PART and name != "include")
        above = package + folder[len(root) :].replace(os.sep, ".")
        for stem, extension in map(os.path.splitext, sorted(files)):
            if extension == ".py" and stem.isidentifier():
                yield above if stem == "__init__" else f"{above}.{stem}", os.path.join(folder, stem + extension)


@functools.lru_cache(maxsize=32)
def _lines(files: tuple[tuple[str, str], ...], word: str, changed: int) -> dict[str, list[str]]:
    sought, whole = word.encode(), re.compile(rf"\b{re.escape(word)}\b")
    found = {}
    for module, path in files:
        if sought in (data := _data(path)):
            lines = data.decode("utf-8", "replace").splitlines()
            found[module] = [line for line in lines if word in line and whole.search(line)]
    return {module: lines for module, lines in found.items() if lines}
