"""An index is computed with `/` from a tensor of integers, which torch once rounded. The patch divides with `//`."""

from __future__ import annotations

import ast
from typing import Any

from trainwatch.plan.edits import Change
from trainwatch.rules import Crash, Expr, Finding, Fix, rule
from trainwatch.values import TENSOR, dtype_of, is_a


@rule("tensor-division")
def tensor_division(crash: Crash) -> Finding | None:
    site = crash.site
    indices = site.at(site.node.slice).walk() if isinstance(site.node, ast.Subscript) else site.operands[-1:]
    steps = (step for index in indices if isinstance(index.node, ast.expr) for step in index.trail())
    division = next((step for step in steps if _divides_integers(crash, step)), None)
    if division is None:
        return None
    source, (left, right) = division.source, division.operands
    sign = source.text.index("/", source.extent(left.node)[1])
    return Finding(
        f"{division} gives floats, but it is used as an index",
        f"{left} and {right} are integers. Up to torch 1.5, `/` kept them so.",
        division,
        [Fix("Divide with `//`", [Change(source, sign, sign, "/")], is_port=True)],
    )


def _divides_integers(crash: Crash, step: Expr) -> bool:
    if not isinstance(step.node, ast.BinOp) or not isinstance(step.node.op, ast.Div):
        return False
    left, right = map(crash.observe, step.operands)
    return _holds_integers(left) and (_holds_integers(right) or type(right) is int)


def _holds_integers(value: Any) -> bool:
    return is_a(value, TENSOR) and dtype_of(value) in ("int32", "int64") and bool((value >= 0).all())
