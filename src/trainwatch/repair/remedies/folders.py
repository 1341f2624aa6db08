"""Takes the notebook to its project's folder, or puts that folder on the import path."""

from __future__ import annotations

from trainwatch.capture.crash import Crash
from trainwatch.evidence.projects import path_lost_in
from trainwatch.model import costs
from trainwatch.notebook.folder_change import lines_into
from trainwatch.origin.expr import Expr
from trainwatch.plan import edits
from trainwatch.plan.edits import Change
from trainwatch.repair.fix import Fix


def move_to(crash: Crash, folder: str, before: Expr) -> Fix:
    """It is a choice where the notebook has relative paths of its own."""
    cost = None
    if lost := path_lost_in(crash, folder):
        cost = costs.guess(f"`{lost[0]}` in {lost[1]} would no longer lead where it does now.")
    lines = lines_into(folder)
    means = "%cd" if lines[0].startswith("%") else "os.chdir"
    return Fix(f"Work in `{folder}`, with `{means}`", [_insertion(crash, before, lines)], cost=cost, is_port=True)


def advice_to_move(folder: str) -> str:
    return f"Run `{lines_into(folder)[-1]}` before the project is imported."


def onto_the_path(crash: Crash, folder: str) -> Fix:
    imports = [] if "sys" in crash.notebook.namespace else ["import sys"]
    change = _insertion(crash, crash.site, [*imports, f"sys.path.append({edits.literal(folder)})"])
    return Fix(f"Add `{folder}` to `sys.path`", [change])


def _insertion(crash: Crash, before: Expr, lines: list[str]) -> Change:
    """Before the statement of a cell that has run this code."""
    while before.scope.caller:
        before = before.scope.caller
    if not before.source.file and before.scope.function is None:
        return edits.insert_magic(before.source, before.node.lineno, *lines)
    failed = crash.notebook.runs[-1]
    return edits.insert_magic(failed.source, failed.failed_line or failed.source.skipped_lines + 1, *lines)
