"""Reads the files in which a project lists its packages. `setup.py` is parsed, and never run."""

from __future__ import annotations

import ast
import configparser
import contextlib
import fnmatch
import os
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from trainwatch.evidence.files.folders import entries
from trainwatch.evidence.project.files import text_of
from trainwatch.evidence.project.pin import Pin, of_conda, of_pip, of_table
from trainwatch.notebook.source import Source

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

# Where several files pin one package, the first counts.
_FILES = """
    requirements.txt requirements.in environment.y*ml Pipfile pyproject.toml setup.cfg setup.py
    requirements/base.txt requirements/runtime.txt requirements/*.txt *[Rr]equirements*.txt
    *env*.y*ml *conda*.y*ml spec-file.txt conda*.txt conda*.lock
""".split()  # noqa: SIM905
_MOST_FILES = 30


def pins_in(folder: str) -> list[Pin]:
    """One for each package."""
    inner = (f"requirements/{each.name}" for each in entries(os.path.join(folder, "requirements")))
    present = sorted({*(each.name for each in entries(folder)), *inner})
    names = (name for wanted in _FILES for name in (fnmatch.filter(present, wanted) if "*" in wanted else [wanted]))
    paths = filter(os.path.isfile, (os.path.join(folder, name) for name in names))
    seen: set[str] = set()
    pins: dict[str, Pin] = {}
    for pin in (pin for path in paths for pin in _read(path, seen, os.path.splitext(path)[1])):
        pin = replace(pin, file=os.path.relpath(pin.file, folder).replace(os.sep, "/"))
        first = pins.setdefault(pin.name, pin)
        if pin.versions and not first.versions and first.source in ("", "conda"):
            pins[pin.name] = replace(pin, is_needed=pin.is_needed or first.is_needed)
    return list(pins.values())


def _read(path: str, seen: set[str], kind: str = ".txt") -> Iterator[Pin]:
    if os.path.realpath(path) in seen or len(seen) >= _MOST_FILES:
        return
    seen.add(os.path.realpath(path))
    text = text_of(path) or ""
    if kind in (".yml", ".yaml"):
        yield from _conda_environment(path, text, seen)
    elif kind in (".toml", "", ".cfg", ".py"):
        pins: list[Pin | None] = []
        with contextlib.suppress(ValueError, TypeError, AttributeError, RecursionError, configparser.Error):
            pins += {".cfg": _setup_cfg, ".py": _setup_py}.get(kind, _toml)(text)
        yield from (replace(pin, file=path, line=_line_of(pin, text)) for pin in pins if pin)
    else:
        yield from _requirements(path, _joined_lines(text), seen)


def _joined_lines(text: str) -> Iterator[tuple[int, str]]:
    first, begun = 0, ""
    for number, line in enumerate([*text.splitlines(), ""], 1):
        line, first = _without_comment(line), first or number
        begun += line.removesuffix("\\")
        if not line.endswith("\\"):
            yield first, begun.strip()
            first, begun = 0, ""


def _without_comment(line: str) -> str:
    return re.split(r"(?:^|\s)#", line, maxsplit=1)[0].rstrip()


def _requirements(path: str, numbered: Iterable[tuple[int, str]], seen: set[str]) -> Iterator[Pin]:
    lines = list(numbered)
    has_an_index = any(re.match(r"-i\b|--(?:extra-)?index-url|--no-index", line) for _, line in lines)
    for number, line in lines:
        pins: Iterable[Pin] = ()
        if other := re.fullmatch(r"(-r|-c|--requirement|--constraint)[\s=]*(?:file:)?(.+)", line):
            pins = _read(os.path.join(os.path.dirname(path), other[2].strip("\"'")), seen)
            if other[1] in ("-c", "--constraint"):
                pins = (replace(pin, is_needed=False) for pin in pins)
        elif pin := of_pip(re.split(r"\s--", line)[0]) or (_is_of_conda(line) and of_conda(line)):
            pins = [replace(pin, file=path, line=number)]
        yield from (replace(pin, source=pin.source or "another index") if has_an_index else pin for pin in pins)


def _is_of_conda(line: str) -> bool:
    """As `conda list` writes it, with `--export` or with `--explicit`."""
    return bool(re.fullmatch(r"[\w.-]+=\d[\w.]*(?:=\S+)?|\w+://\S+\.(?:conda|tar\.bz2)(?:#\w+)?", line))


def _conda_environment(path: str, text: str, seen: set[str]) -> Iterator[Pin]:
    """Such a file is two plain lists. They are read by lines, since a YAML library may not be installed."""
    key, pip_depth, of_its_pip = "", None, []
    for number, line in enumerate(text.splitlines(), 1):
        key = top[1] if (top := re.match(r"(\w+)\s*:", line)) else key
        item = re.fullmatch(r"(\s*)-\s+(.+)", _without_comment(line))
        if key != "dependencies" or item is None:
            continue
        depth, entry = len(item[1]), re.sub(r"""^(["'])(.*)\1$""", r"\2", item[2])
        if pip_depth is not None and depth > pip_depth:
            of_its_pip.append((number, entry))
            continue
        pip_depth = depth if re.fullmatch(r"pip\s*:", entry) else None
        if pip_depth is None and (pin := of_conda(entry)):
            yield replace(pin, file=path, line=number)
    yield from _requirements(path, of_its_pip, seen)


def _toml(text: str) -> Iterator[Pin | None]:
    data: dict[str, Any] = tomllib.loads(text)
    project, poetry = data.get("project", {}), data.get("tool", {}).get("poetry", {})
    yield from map(of_pip, project.get("dependencies", ()))
    if python := project.get("requires-python"):
        yield of_pip(f"python{python}")
    for table in (poetry.get("dependencies", {}), data.get("packages", {})):
        yield from (of_table(name, entry) for name, entry in table.items())


def _setup_cfg(text: str) -> Iterator[Pin | None]:
    parser = configparser.ConfigParser(interpolation=None, strict=False, inline_comment_prefixes="#")
    parser.read_string(text)
    return map(of_pip, parser.get("options", "install_requires", fallback="").splitlines())


def _setup_py(text: str) -> Iterator[Pin | None]:
    tree = Source(text, file="setup.py").tree
    assigned = {ast.unparse(node.targets[0]): node.value for node in tree.body if isinstance(node, ast.Assign)}
    for node in ast.walk(tree):
        if isinstance(node, ast.keyword) and node.arg == "install_requires":
            for each in getattr(assigned.get(ast.unparse(node.value), node.value), "elts", ()):
                if isinstance(each, ast.Constant) and isinstance(each.value, str):
                    yield of_pip(each.value)


def _line_of(pin: Pin, text: str) -> int:
    """The parsers keep no places."""
    name = "requires-python|python" if pin.name == "python" else pin.name.replace("-", "[-_.]+")
    entry = re.compile(rf"""(?i)(?:^\s*|["']|install_requires\s*=\s*)(?:{name})\s*(?:["'<>=!~\[;@(]|$)""")
    lines = [(number, line) for number, line in enumerate(text.splitlines(), 1) if entry.search(line)]
    digits = re.findall(r"\d[\d.]*\d|\d", pin.versions)
    exact = (number for number, line in lines if any(each in line for each in digits))
    return next(exact, lines[0][0] if lines else 1)
