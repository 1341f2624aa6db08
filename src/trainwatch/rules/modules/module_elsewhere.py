"""An import names a module that lies in a folder above, below or beside the notebook's.

Where that folder is a project's, the patch inserts `%cd`, so that the project's own relative paths hold too. Where it
is not, or where the notebook has relative paths of its own, the patch adds the folder to `sys.path`.
"""

from __future__ import annotations

import ast
import os
import sys
from collections.abc import Iterator
from dataclasses import replace

from trainwatch.evidence.code.modules import IMPORTS, is_installed, modules_named, names_in_file
from trainwatch.evidence.files.folders import entries, nearby, siblings
from trainwatch.evidence.projects import is_project
from trainwatch.model.phrases import listing
from trainwatch.repair.remedies.folders import move_to, onto_the_path
from trainwatch.repair.search import MOST_CHOICES
from trainwatch.rules import Crash, Finding, Fix, costs, rule

_ONLY_CODE = ("src", "lib")  # a project runs from the folder above these
_NAMESAKE = costs.guess("Only its name shows that this is the module that is meant.")


@rule("module-elsewhere")
def module_elsewhere(crash: Crash) -> Finding | None:
    module = getattr(crash.error, "name", None)
    is_the_users = not crash.raised_in_library or crash.frames[-1].module.startswith(("importlib", "_frozen"))
    if type(module) is not str or "." in module or not crash.sites or not is_the_users or is_installed(module):
        return None
    wanted = _files_wanted(crash, module)
    folders = next(filter(None, ([each for each in near if _holds(each, wanted)] for near in _near(module))), [])
    if not folders:
        return None
    is_sure = not folders[1:] and (folders[0] not in siblings() or _is_more_than_a_name(crash, folders[0], module))
    fixes = [_fix(crash, folder, module) for folder in folders[:MOST_CHOICES]]
    places = listing((f"`{folder}`" for folder in folders), 3)
    return Finding(
        f"`{module}` is in {places}, and the notebook works in another folder",
        "Python looks in the working directory and on `sys.path`, but not in the folders around them.",
        culprit=crash.site,
        fixes=fixes if is_sure else [replace(fix, cost=_NAMESAKE) for fix in fixes],
        advice="Go to that folder with `%cd`, or add it to `sys.path`.",
    )


def _near(module: str) -> Iterator[list[str]]:
    """The nearest folders first."""
    yield [".."]
    namesakes = (path for path in nearby(module) if os.path.basename(path) in (module, f"{module}.py"))
    yield list(dict.fromkeys(filter(None, map(os.path.dirname, namesakes))))
    yield ["../.."]
    yield siblings()
    yield [f"{folder}/{name}" for folder in siblings() for name in _ONLY_CODE]


def _files_wanted(crash: Crash, module: str) -> list[str]:
    """Any of them would let the import pass. A folder of the name alone is not enough, as it may hold data."""
    site = crash.site
    named = modules_named(site.node) if isinstance(site.node, IMPORTS) else map(crash.observe, site.arguments[:1])
    whole = next((name for name in named if type(name) is str and name.partition(".")[0] == module), module)
    members = [alias.name for alias in site.node.names] if isinstance(site.node, ast.ImportFrom) else []
    stems = [whole.replace(".", "/"), *(f"{whole.replace('.', '/')}/{member}" for member in members)]
    return [f"{stem}{end}" for stem in stems for end in (".py", "/__init__.py")]


def _holds(folder: str, files: list[str]) -> bool:
    return any(os.path.isfile(os.path.join(folder, file)) for file in files)


def _is_more_than_a_name(crash: Crash, folder: str, module: str) -> bool:
    """A folder beside the notebook's may be another project, with a `utils.py` of its own."""
    path, node = os.path.join(folder, module), crash.site.node
    members = [alias.name for alias in node.names] if isinstance(node, ast.ImportFrom) else []
    return os.path.isdir(path) or bool(members and all(name in names_in_file(f"{path}.py", name) for name in members))


def _fix(crash: Crash, folder: str, module: str) -> Fix:
    is_code_only = os.path.basename(folder) in _ONLY_CODE or os.path.isfile(os.path.join(folder, "__init__.py"))
    has_a_package = os.path.isdir(os.path.join(folder, module))
    is_home = is_project(folder) or (not is_code_only and (has_a_package or _has_folders(folder)))
    moving = move_to(crash, folder, crash.site) if is_home and "" in sys.path else None
    return moving if moving and not moving.is_choice else onto_the_path(crash, folder)


def _has_folders(folder: str) -> bool:
    return any(each.is_dir() and each.name != "__pycache__" for each in entries(folder))
