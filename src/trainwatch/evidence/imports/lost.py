"""Whether an import is sure to fail. What a library may make up as it runs is never called lost."""

from __future__ import annotations

import ast
import glob
import os
import re
import sys
import sysconfig

from trainwatch.evidence.code.homes import lacks, package_of
from trainwatch.evidence.code.modules import is_installed, spec_of
from trainwatch.evidence.imports.contents import contents_of, lines_with, may_have
from trainwatch.machine.versions.kinds import Name
from trainwatch.machine.versions.removals import in_force
from trainwatch.notebook.history import is_user_file
from trainwatch.notebook.source import Source
from trainwatch.values import fields

_REDIRECTS = re.compile(r"__path__\s*(?:\+?=|\.(?:append|extend|insert))|meta_path")
_CONDITIONS = (ast.If, ast.IfExp, ast.BoolOp)
_CATCHES_IT = re.compile(r"\b(?:Import|ModuleNotFound|Attribute)Error|\b(?:Base)?Exception\b")


def is_standard(module: str) -> bool:
    package = module.partition(".")[0]
    if sys.version_info >= (3, 10):
        return package in sys.stdlib_module_names
    spec = spec_of(package)
    origin = (spec and spec.origin) or ""
    is_beside_os = origin.startswith(sysconfig.get_path("stdlib")) and "-packages" not in origin
    return is_beside_os or origin in ("built-in", "frozen")


def is_library(module: str) -> bool:
    """It is installed, or is Python's own. A namespace package counts by what lies in it."""
    package = module.partition(".")[0]
    spec = spec_of(package)
    folders = list((spec and spec.submodule_search_locations) or ())
    file = fields(sys.modules.get(package)).get("__file__") or (spec and spec.origin)
    if type(file) is not str:
        return any(not is_user_file(os.path.join(folder, "__init__.py")) for folder in folders)
    beside = glob.escape(os.path.join(os.path.dirname(folders[0] if folders else file), package))
    return not is_user_file(file) or bool(glob.glob(f"{beside}-*.dist-info"))


def listed(module: str, name: str) -> Name | None:
    """Its entry in the table of removals, if that release has been installed."""
    entries = (removal for _, removal in in_force(name) if isinstance(removal, Name))
    return next((each for each in entries if each.module == module), None)


def is_gone(module: str) -> bool:
    """For a module inside an installed package."""
    parent, _, last = module.rpartition(".")
    if not parent or is_installed(module) or not is_installed(module.partition(".")[0]):
        return False
    if is_gone(parent) or listed(parent, last):
        return True
    if package_of(module) == "keras" and "keras" in sys.modules:
        return lacks(parent, last) or lacks(module, "__name__")
    spec, parts = spec_of(parent), parent.split(".")
    above = [contents_of(".".join(parts[:size])) for size in range(1, len(parts) + 1)]
    is_compiled = above[-1].is_open and not above[-1].text
    if spec is None or is_compiled or any(_REDIRECTS.search(each.text) for each in above):
        return False
    is_named = re.search(rf"""['".]{last}['"]""", above[-1].text)
    if "sys.modules" in above[-1].text and (is_named or not spec.submodule_search_locations):
        return False
    return not _is_planted(module, rf"modules\[.*\b{last}['\"]|['\"]{re.escape(module)}['\"]\]\s*=")


def is_lost(module: str, name: str) -> bool:
    """Whether `from module import name` fails, for a module of an installed package."""
    if is_gone(module):
        return True
    if name == "*" or name.startswith("__") or is_installed(f"{module}.{name}"):
        return False
    if name in fields(sys.modules.get(module)) or (module not in sys.modules and contents_of(module).binds(name)):
        return False  # whatever the table says: a later release may bring a name back
    if listed(module, name) or (sys.modules.get(module) is not None and lacks(module, name)):
        return True
    if not is_installed(module):
        return package_of(module) == "keras" and lacks(module, name)
    sets_it = rf"(?<!self)\.{name}\s*=[^=]|setattr\(.*['\"]{name}['\"]"
    return not may_have(module, name) and not _is_planted(f"{module}.{name}", sets_it)


def is_guarded(source: Source, node: ast.AST) -> bool:
    """The code is ready for it to fail, or does not always get there."""
    for outer in source.ancestors(node):
        if isinstance(outer, ast.Try):
            caught = (ast.unparse(each.type) if each.type else "Exception" for each in outer.handlers)
            if any(map(_CATCHES_IT.search, caught)):
                return True
        if isinstance(outer, _CONDITIONS) and not _is_main_block(outer):
            return True
        if isinstance(outer, ast.With) and re.search(r"suppress\(|raises\(", " ".join(map(ast.unparse, outer.items))):
            return True
    return False


def _is_main_block(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'"


def _is_planted(dotted: str, pattern: str) -> bool:
    """Another file of the package may put it there."""
    found = lines_with(dotted.partition(".")[0], dotted.rpartition(".")[2])
    return any(re.search(pattern, line) for lines in found.values() for line in lines)
