"""An `autograd.Function` is built and called like a layer, which torch no longer runs.

Where the class keeps no settings, the patch makes its two methods static and calls `apply`.
"""

from __future__ import annotations

import ast

from trainwatch.rules import Crash, Expr, Finding, Fix, edits, rule
from trainwatch.values import attribute, is_a


@rule("legacy-function")
def legacy_function(crash: Crash) -> Finding | None:
    frame = crash.frame("__call__")
    if frame is None or not is_a(frame["self"], "torch.autograd.Function"):
        return None
    cls = type(frame["self"])
    forward = crash.scope.enter(attribute(cls, "forward"), None)
    definition = forward.at(forward.function).enclosing(ast.ClassDef) if forward and forward.function else None
    return Finding(
        f"`{cls.__name__}` is an autograd function of the old kind, which is called through an object",
        f"torch now needs a static `forward` and `backward`, and the call `{cls.__name__}.apply(...)`.",
        crash.site,
        _made_static(crash.site, definition) if definition else [],
        advice="Pass its settings as further arguments of `forward`, and return `None` for each from `backward`.",
    )


def _made_static(call: Expr, definition: Expr) -> list[Fix]:
    methods = [definition.at(node) for node in definition.node.body if isinstance(node, ast.FunctionDef)]
    made = call.at(call.node.func) if isinstance(call.node, ast.Call) else None
    if made is None or made.called != definition.node.name or made.operands:
        return []
    if {each.node.name for each in methods} != {"forward", "backward"}:
        return []
    bare = [each for each in methods if not each.node.decorator_list]
    calls = (node for node in ast.walk(call.source.tree) if isinstance(node, ast.Call))
    twins = [each for each in (call.at(node.func) for node in calls) if each.text == made.text]
    changes = [edits.insert_before(each, "@staticmethod") for each in bare]
    changes += [edits.replace(each, f"{made.at(made.node.func).text}.apply") for each in twins]
    return [Fix("Make its methods static, and call `apply`", changes, is_port=True)]
