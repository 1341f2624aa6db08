"""Code from before torch 0.4 tests `type(x) == Variable`, which is now false for every tensor.

The patch asks with `isinstance`, which still holds.
"""

from __future__ import annotations

import ast
import sys

from trainwatch.rules import Crash, Expr, Finding, Fix, edits, rule
from trainwatch.values import TENSOR, is_a


@rule("variable-type")
def variable_type(crash: Crash) -> Finding | None:
    for site in reversed(crash.sites):
        for test in (each for each in site.scope.everything() if isinstance(each.node, ast.Compare)):
            if test.node.lineno <= site.span.line and (finding := _never_true(test)):
                return finding
    return None


def _never_true(test: Expr) -> Finding | None:
    asked, cls, *more = test.operands
    if more or asked.called != "type" or len(asked.arguments) != 1:
        return None
    if not isinstance(test.node.ops[0], (ast.Eq, ast.Is)) or not is_a(asked.arguments[0].value, TENSOR):
        return None
    if cls.value is not sys.modules["torch"].autograd.Variable:
        return None
    new = f"isinstance({asked.arguments[0].text}, {cls.text})"
    return Finding(
        f"{test} is false for every tensor since torch 0.4",
        f"{asked.arguments[0]} is a tensor, and so takes the branch that was meant for other values.",
        test,
        [Fix(f"Write `{new}`", [edits.replace(test, new)], is_port=True)],
    )
