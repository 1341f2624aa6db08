"""A tensor of many values is used as one number or one truth value, or a single number is indexed or concatenated."""

from __future__ import annotations

import ast
import math
from typing import Any

from trainwatch.evidence.networks.losses import CLASS_LOSSES, ELEMENT_LOSSES
from trainwatch.evidence.networks.tensors import origin_of, tensors_in
from trainwatch.notebook import syntax
from trainwatch.rules import Crash, Expr, Finding, Fix, Mismatch, Operand, costs, edits, rule
from trainwatch.values import TENSOR, Role, is_a, shape_of


@rule("not-a-scalar")
def not_a_scalar(crash: Crash) -> Finding | None:
    site, tensor = crash.site, next(iter(tensors_in(crash)), None)
    if tensor is None or crash.raised_in_library:
        return None
    if not tensor.shape and isinstance(site.node, ast.Subscript) and tensor.expr:
        twins = _indexed_alike(site)
        changes = [edits.replace(each, f"{edits.atom(_indexed(each))}.item()") for each in (site, *twins)]
        fix = Fix(
            "Use `.item()`",
            changes,
            is_port=True,
            twins=[each.source.span(each.statement.node.lineno) for each in twins],
        )
        title = f"{_indexed(site)} is a single number, which takes no index"
        return Finding(title, "`.item()` gives its value.", site, [fix])
    if not tensor.shape and site.called == "cat":
        title = f"{site} is given single numbers, which have no axis to join on"
        return Finding(title, "`stack` makes one.", site, mismatches=[Mismatch.function(site, "stack")])
    if math.prod(tensor.shape) < 2:
        return None
    is_truth = "Boolean" in crash.message
    title = f"{tensor} has shape {tensor.shape}, and is used as one {'truth value' if is_truth else 'number'}"
    cures = "`.any()`, `.all()` or `is not None`" if is_truth else "`.tolist()`, or `.sum()` or `.mean()` first"
    return Finding(title, origin_of(tensor), site, advice=f"Use {cures}.", mismatches=_averaged(site, tensor))


def _indexed(use: Expr) -> Expr:
    """`loss` in `loss[0]` and in `loss.data[0]`."""
    held = use.at(use.node.value)
    return held.at(held.node.value) if getattr(held.node, "attr", "") == "data" else held


def _indexed_alike(site: Expr) -> list[Expr]:
    """Further `[0]` on what is a single number now, or is made by the same call as one that is."""
    firsts = (node for node in ast.walk(site.source.tree) if isinstance(node, ast.Subscript))
    loaded = (node for node in firsts if isinstance(node.ctx, ast.Load) and ast.unparse(node.slice) == "0")
    uses = [site.at(node) for node in loaded if not syntax.contains(site.node, node)]
    beside = [use for use in uses if _function(use) is _function(site)]
    ahead = [use for use in beside if use.node.lineno >= site.statement.node.lineno]
    seen = [use for use in ahead if is_a(_indexed(use).value, TENSOR) and len(_makers(_indexed(use))) <= 1]
    scalars = [use for use in seen if shape_of(_indexed(use).value) == ()]
    known = [made for use in (site, *scalars) if len(made := _makers(_indexed(use))) == 1 and None not in made]
    unseen = (use for use in uses if use not in seen and (use in ahead or use not in beside))
    return [*scalars, *(use for use in unseen if _makers(_indexed(use)) in known)]


def _function(expr: Expr) -> Any:
    function = expr.enclosing(ast.FunctionDef, ast.Lambda)
    return function.node if function else expr.source.tree


def _makers(held: Expr) -> set[str | None]:
    """For each assignment to a name in its function: the callee with its options, and the place in the result."""
    if not isinstance(held.node, ast.Name):
        return set()
    found: set[str | None] = set()
    for target in syntax.bindings(_function(held)).get(held.node.id, ()):
        statement = held.at(target).statement.node
        call = statement.value if isinstance(statement, ast.Assign) else None
        names = [ast.unparse(each) for each in getattr(held.source.parents.get(target), "elts", ())]
        if isinstance(call, ast.Call):
            place = names.index(held.text) if held.text in names else None
            found.add(f"{[*map(ast.unparse, (call.func, *call.keywords))]} {place}")
        else:
            found.add(None)
    return found


def _averaged(site: Expr, tensor: Operand) -> list[Mismatch]:
    """Only a loss has an obvious single number."""
    made = tensor.expr.setting if tensor.expr and site.called == "item" else None
    is_loss = made is not None and (is_a(made.callee, Role.LOSS) or made.called in (*CLASS_LOSSES, *ELEMENT_LOSSES))
    return [Mismatch.kind(tensor, "mean").costing(costs.guess("The sum may be meant instead."))] if is_loss else []
