"""A file in a package imports its neighbour by its bare name, as Python 2 allowed. The patch adds the dot."""

from __future__ import annotations

import ast
import os

from trainwatch.evidence.code.modules import IMPORTS, is_installed
from trainwatch.plan.edits import Change
from trainwatch.rules import Crash, Expr, Finding, Fix, edits, rule


@rule("implicit-relative")
def implicit_relative(crash: Crash) -> Finding | None:
    site, package = crash.site, crash.scope.globals.get("__package__")
    if not isinstance(site.node, IMPORTS) or not package or crash.raised_in_library or not (own := _dotted(site)):
        return None
    imports = (site.at(node) for node in ast.walk(site.source.tree) if isinstance(node, IMPORTS))
    return Finding(
        f"{site} means a neighbour of `{site.source.label}` in the package `{package}`",
        "Python 2 looked beside the importing file first. Python 3 does so only for an import that begins with a dot.",
        site,
        [Fix("Import it from its own package", [own, *filter(None, map(_dotted, imports))], is_port=True)],
    )


def _dotted(line: Expr) -> Change | None:
    node = line.node
    if isinstance(node, ast.ImportFrom):
        if node.level or not _is_neighbour(line, (node.module or "").partition(".")[0]):
            return None
        return edits.replace(line, "from ." + line.text.removeprefix("from").lstrip())
    is_relative = all(_is_neighbour(line, alias.name) for alias in node.names)
    return edits.replace(line, f"from . {line.text}") if is_relative else None


def _is_neighbour(line: Expr, name: str) -> bool:
    path = os.path.join(os.path.dirname(line.source.file or ""), name)
    exists = os.path.isfile(f"{path}.py") or os.path.isfile(os.path.join(path, "__init__.py"))
    return exists and f"{path}.py" != line.source.file and not is_installed(name)
