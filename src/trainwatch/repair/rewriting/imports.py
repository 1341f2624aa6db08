"""Edits that use a library's name, with the import that they need."""

from __future__ import annotations

import sys
import types

from trainwatch.capture.crash import Crash
from trainwatch.evidence.code.modules import IMPORTS, only_imports
from trainwatch.evidence.code.nodes import function_of
from trainwatch.origin.expr import Expr
from trainwatch.plan import edits
from trainwatch.plan.edits import Change
from trainwatch.sandbox.namespaces import visible_names
from trainwatch.values import fields, is_a


def add_import(crash: Crash, use: Expr, line: str) -> Change:
    """Puts an import in a cell of imports, or else in the cell that failed."""
    if use.source.file:
        return edits.insert_at_top(use.source, line)
    *earlier, failed = crash.notebook.latest_runs()
    present = {cell.key: cell.text for cell in crash.notebook.document}
    for run in earlier:
        source = run.source
        if run.failed_line is None and present.get(source.key, source.text) == source.text and only_imports(source):
            last = [node for node in source.tree.body if isinstance(node, IMPORTS)][-1]
            return edits.insert_after(crash.scope.top_level(source).at(last), line)
    return edits.insert_at_top(failed.source, line)


def with_os(crash: Crash, use: Expr, change: Change) -> list[Change]:
    """A change that uses `os`, and its import if the code has none."""
    return [change] if "os" in use.scope.globals else [add_import(crash, use, "import os"), change]


def imported(expr: Expr, module: str, usual: str) -> tuple[str, list[Change]]:
    """The user's name for a module, and the import to add if there is none."""
    names = [name for name, value in visible_names(expr.scope.globals).items() if value is sys.modules.get(module, ...)]
    if own := [name for name in names if not name.startswith("_")]:
        return usual if usual in own else own[0], []
    return usual, [edits.insert_at_top(expr.source, f"import {module}" + f" as {usual}" * (usual != module))]


def import_from(expr: Expr, module: str, name: str) -> list[Change]:
    return [] if name in expr.scope.globals else [edits.insert_at_top(expr.source, f"from {module} import {name}")]


def call_instead(call: Expr, function: str) -> list[Change]:
    """`call_instead(call, "sklearn.metrics.r2_score")` keeps the arguments, and imports that name."""
    module, _, name = function.rpartition(".")
    return [*import_from(call, module, name), edits.replace(function_of(call), name)]


def wrapped_in(expr: Expr, function: str, after: str = ")") -> list[Change]:
    """`wrapped_in(x, "numpy.array")` writes `np.array(x)`, by the user's name for the library or with its import."""
    module, _, name = function.rpartition(".")
    alias, imports = imported(expr, module, {"numpy": "np", "pandas": "pd"}.get(module, module))
    return [*imports, edits.wrap(expr, f"{alias}.{name}(", after)]


def reference(place: Expr, module: str, changes: list[Change]) -> str:
    """The code's name for a module. If it has none, the import joins `changes`."""
    real = sys.modules.get(module)
    for name, value in {**place.scope.globals, **(place.scope.locals or {})}.items():
        if not name.startswith("_") and stands_for(value, real):
            return name
    changes.append(edits.insert_at_top(place.source, f"import {module}"))
    return module


def stands_for(value: object, module: object) -> bool:
    """A second fault is found in the trial, where modules are shadows."""
    return is_a(value, types.ModuleType) and fields(value).get("__wrapped__", value) is module
