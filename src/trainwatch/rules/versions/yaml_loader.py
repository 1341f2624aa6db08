"""`yaml.load` is called without the `Loader` that PyYAML 6 requires.

The patch calls `safe_load`, or else `full_load` where the file has Python's tags, such as a tuple's.
"""

from __future__ import annotations

import ast

from trainwatch.rules import Crash, Finding, Fix, edits, rule
from trainwatch.values import attribute


@rule("yaml-loader")
def yaml_loader(crash: Crash) -> Finding | None:
    call = crash.site
    if (
        not call.called
        or attribute(call.callee, "__module__") != "yaml"
        or not isinstance(call.node.func, ast.Attribute)
    ):
        return None
    everywhere = (call.at(node) for node in ast.walk(call.source.tree) if isinstance(node, ast.Call))
    name = ast.unparse(call.node.func)
    twins = [
        each for each in everywhere if ast.unparse(each.node.func) == name and len(each.operands) == len(call.operands)
    ]
    safe, full = (
        Fix(f"Call `{new}`", [edits.rename(each, new) for each in twins], is_port=True)
        for new in (f"safe_{call.called}", f"full_{call.called}")
    )
    return Finding(
        f"`{name}` needs a `Loader` since PyYAML 6",
        "The code was written for an older version. `safe_load` reads plain data, and runs no code from the file.",
        call,
        [safe, full],
    )
