"""A string names a module, or a class in it, that does not exist: `run("pkg.trainig.App")`, `getattr(models, arch)`.

The patch corrects the spelling where the string is written. A name with another number in it is no other spelling.
"""

from __future__ import annotations

import ast
import os
import pkgutil
import re
import sys
from collections.abc import Iterator

from trainwatch.capture.crash import message_of
from trainwatch.evidence.code.modules import IMPORTS, is_installed, spec_of
from trainwatch.model.phrases import listing
from trainwatch.notebook.history import is_user_file, is_users_module
from trainwatch.origin import texts
from trainwatch.repair.checks.names import cost_of_renaming
from trainwatch.repair.rewriting.expressions import rewritten
from trainwatch.rules import Crash, Expr, Finding, Fix, rule
from trainwatch.spelling.nearest import equally_near
from trainwatch.values import fields, is_a

_DOTTED = re.compile(r"\.*\w+(?:[.:]\w+)*")
_NO_ATTRIBUTE = re.compile(r"module '([\w.]+)' has no attribute '(\w+)'")
_MOST_CAUSES = 4


@rule("name-in-string")
def name_in_string(crash: Crash) -> Finding | None:
    if not crash.sites or isinstance(crash.site.node, (*IMPORTS, ast.Attribute)):
        return None
    for given in _strings(crash):
        for part in re.finditer(r"\w+", given.value):
            holder = _lacking(crash, given.value[: max(part.start() - 1, 0)].replace(":", "."), part[0])
            if holder is not None and (finding := _finding(given, part, holder)):
                return finding
    return None


def _strings(crash: Crash) -> Iterator[Expr]:
    """Those that go into the running calls, the outermost first: it holds the whole name as the user wrote it."""
    for site in crash.sites:
        for each in site.walk() if isinstance(site.node, (ast.expr, ast.Raise)) else ():
            if isinstance(each.node, ast.expr) and type(each.value) is str and _DOTTED.fullmatch(each.value):
                yield each


def _errors(error: BaseException | None) -> Iterator[BaseException]:
    """A project may raise an error of its own for the one that it has caught."""
    for _ in range(_MOST_CAUSES):
        if error is None:
            return
        yield error
        error = error.__cause__ or error.__context__


def _lacking(crash: Crash, before: str, name: str) -> str | None:
    """The module that lacks this part of a string; empty where the part is itself the missing package."""
    for error in _errors(crash.error):
        missing = error.name if isinstance(error, ModuleNotFoundError) else None
        if isinstance(error, AttributeError) and (found := _NO_ATTRIBUTE.match(message_of(error))):
            missing = ".".join(found.groups())
        holder, _, last = (missing or "").rpartition(".")
        if last == name and holder.endswith(before.strip(".")):
            return holder
    is_reported = isinstance(crash.site.node, ast.Raise) and re.search(rf"\b{name}\b", crash.message)
    is_lacking = (
        before in sys.modules and name not in fields(sys.modules[before]) and not is_installed(f"{before}.{name}")
    )
    return before if is_reported and is_lacking else None


def _finding(given: Expr, part: re.Match[str], holder: str) -> Finding | None:
    text, name, known = texts.text_of(given), part[0], _names_in(holder)
    if text is None or name in known:
        return None
    letters, close = text[slice(*part.span())], equally_near(name, known)
    numbered = [each for each in known if re.sub(r"\d+", "0", each) == re.sub(r"\d+", "0", name)]
    if not close and not numbered and not (holder and is_users_module(holder)):
        return None  # it may be a package to install, or a name that a library has removed
    fixes = [
        Fix(
            f"Write `{new}`",
            [rewritten(*found)],
            cost=cost_of_renaming(name, new),
            is_rival=len(close) > 1,
            is_traced=True,
        )
        for new in close
        if (found := texts.respelt(letters, new))
    ]
    title = f"`{holder}` has no `{name}`" if holder else f"There is no module `{name}`"
    if close:
        title += "; the nearest name is " + listing([f"`{each}`" for each in close[:3]], joiner="or")
    others = listing((f"`{each}`" for each in numbered or _own_names(holder, known)), 8)
    has = f" {'It has' if holder else 'There is'} {others}." if others and not close else ""
    written = texts.piece_of(letters, name) or letters[0].host.setting
    culprit = fixes[0].changes[0].span if fixes else written.span
    return Finding(title, f"The name is looked up from the string `{given.value}`.{has}", culprit, fixes)


def _names_in(holder: str) -> list[str]:
    """What a module holds, and what could be imported from it. At the top, the user's own packages and those in use."""
    if holder:
        spec = spec_of(holder)
        folders, loaded = list(spec.submodule_search_locations or ()) if spec else [], fields(sys.modules.get(holder))
    else:
        paths = (os.path.abspath(each) for each in sys.path)
        folders = [each for each in paths if os.path.isdir(each) and is_user_file(os.path.join(each, "_.py"))]
        loaded = {name: None for name in list(sys.modules) if "." not in name}
    files = [module.name for module in pkgutil.iter_modules(folders)]
    packages = [
        entry.name for folder in folders if os.path.isdir(folder) for entry in os.scandir(folder) if entry.is_dir()
    ]
    return sorted({name for name in (*loaded, *files, *packages) if name.isidentifier() and not name.startswith("_")})


def _own_names(holder: str, known: list[str]) -> list[str]:
    """Without what the module has imported."""
    members = fields(sys.modules.get(holder))

    def is_own(name: str) -> bool:
        if name not in members or f"{holder}.{name}" in sys.modules:
            return True
        return is_a(members[name], type, "types.FunctionType") and members[name].__module__.startswith(holder)

    return list(filter(is_own, known))
