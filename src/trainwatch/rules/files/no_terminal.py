"""A script asks its terminal for its size, with `stty` or `os.get_terminal_size`, and a kernel has no terminal.

The patch asks `shutil.get_terminal_size`, which then gives 80 columns and 24 lines.
"""

from __future__ import annotations

import os
import re

from trainwatch.plan.edits import Change
from trainwatch.repair.rewriting.imports import reference
from trainwatch.rules import Crash, Expr, Finding, Fix, edits, rule

_STTY = re.compile(r"""\bstty['",\s]+size\b""")


@rule("no-terminal")
def no_terminal(crash: Crash) -> Finding | None:
    asked = (each for each in crash.site.statement.walk() if each.called)
    call = next((each for each in asked if _reads_stty(each) or each.callee is os.get_terminal_size), None)
    if call is None or hasattr(crash.site.statement.node, "body"):
        return None
    changes: list[Change] = []
    new = f"{reference(call, 'shutil', changes)}.get_terminal_size()"
    changes.append(edits.replace(call, f"{new}[::-1]" if _reads_stty(call) else new))  # `stty` gives the lines first
    return Finding(
        f"{call} asks for the size of a terminal, and a kernel has none",
        "`shutil.get_terminal_size` falls back on 80 columns and 24 lines.",
        call,
        [Fix("Ask `shutil.get_terminal_size`", changes, is_port=True)],
    )


def _reads_stty(call: Expr) -> bool:
    return call.called == "split" and not call.arguments and bool(_STTY.search(call.text))
