"""A relative path in one of a project's files is right for the project's folder, and the notebook works in another.

The patch inserts `%cd`. It is a choice where the notebook has relative paths of its own, which that would break.
"""

from __future__ import annotations

import os

from trainwatch.evidence.code.feeds import failing_parts, is_own_check
from trainwatch.evidence.files.paths import Wanted, first_missing, shown, tested_path, wanted_path
from trainwatch.evidence.projects import home_of
from trainwatch.repair.remedies.folders import advice_to_move, move_to
from trainwatch.rules import Crash, Finding, rule
from trainwatch.values import path_of


@rule("project-elsewhere")
def project_elsewhere(crash: Crash) -> Finding | None:
    wanted = wanted_path(crash) or _checked_path(crash)
    if wanted is None or os.path.isabs(wanted.path):
        return None
    path = os.path.dirname(wanted.path) if wanted.is_written else wanted.path
    home = home_of(wanted.expr or crash.site, lambda folder: os.path.exists(os.path.join(folder, path)))
    if home is None:
        return None
    return Finding(
        f"`{shown(path)}` is in the project's folder, `{home}`, and the notebook works in another",
        f"{crash.site} in {crash.site.where} looks for it in the working directory, "
        f"which has no `{shown(first_missing(path))}`.",
        culprit=crash.sites[0],
        fixes=[move_to(crash, home, crash.site)],
        advice=advice_to_move(home),
    )


def _checked_path(crash: Crash) -> Wanted | None:
    """The path that the project's own `assert` or `raise` has missed."""
    tests = (code for part in failing_parts(crash) for code in part.walk()) if is_own_check(crash) else ()
    for given in filter(None, map(tested_path, tests)):
        if (path := path_of(crash.observe(given))) and not os.path.exists(path):
            return Wanted(path, given)
    return None
