"""Results are collected with their autograd graphs, so the activations of every step stay in memory.

The patch stores them detached. It is not offered where `backward` runs on the collection.
"""

from __future__ import annotations

import ast
import re

from trainwatch.memory.census import Holder
from trainwatch.memory.growth import Addition
from trainwatch.memory.shortage.batch import running_model
from trainwatch.memory.shortage.holders import additions_to
from trainwatch.memory.shortage.request import Shortage
from trainwatch.memory.units import KIB
from trainwatch.model.phrases import format_bytes
from trainwatch.rules import Crash, Expr, Finding, Graph, Mismatch
from trainwatch.rules.memory import memory_rule
from trainwatch.values import MODULE, TENSOR, UNKNOWN, is_a, resolve


@memory_rule("kept-graphs")
def kept_graphs(crash: Crash, shortage: Shortage) -> Finding | None:
    holder = max(shortage.holders, key=lambda each: each.graph_bytes, default=None)
    if holder is None or holder.graph_bytes < max(0.4 * shortage.held, shortage.requested):
        return None
    adding = [each for each in additions_to(crash, holder) if _may_keep_a_graph(crash, each)]
    if not adding or not _accumulates(crash, holder, adding[0]):
        return None
    name, place = holder.mostly or holder.name, _expr(crash, adding[0], adding[0].node)
    graphs = f"{holder.graphs} autograd graphs" if holder.graphs > 1 else "the autograd graph of every step"
    values = [_expr(crash, each, each.value) for each in adding if each.source is adding[0].source]
    tensors = [tensor for value in values for tensor in _tensors(value)]
    is_trained_on = _reaches_backward(crash, adding[0])
    needs = [Mismatch.graph(Graph.DETACHED, *tensors)] if tensors and not is_trained_on else []
    return Finding(
        f"`{name}` keeps {graphs} alive, with {format_bytes(holder.graph_bytes)} of activations",
        f"{place} stores a tensor together with all that was computed on the way to it. "
        "That grows with every step, so a smaller batch would not help.",
        place,
        evidence=shortage.facts,
        mismatches=[each.not_tried(shortage.untried) for each in needs],
        advice="Call `backward` on each step's loss: the gradients add up, and each graph is freed."
        if is_trained_on
        else "Store `.item()` or `.detach()` of each result.",
    )


def _accumulates(crash: Crash, holder: Holder, addition: Addition) -> bool:
    """Over steps, that is. Within one step a model has lists of skip connections, and sums such as `x = x + f(x)`."""
    around, call = list(addition.source.ancestors(addition.node)), running_model(crash)
    inside_model = [site.scope.function for site in crash.sites[crash.sites.index(call) + 1 :]] if call else []
    if holder.place == "local" and any(function in around for function in inside_model):
        return False
    if holder.graphs > 1:
        return True
    loops = [node for node in around if isinstance(node, (ast.For, ast.While))]
    is_running = any(loop in site.source.ancestors(site.node) for loop in loops[:1] for site in crash.sites)
    is_a_number = holder.bytes - holder.autograd_bytes < 4 * KIB
    return is_a_number and is_running and crash.site.called != "backward" and not isinstance(addition.node, ast.Call)


def _may_keep_a_graph(crash: Crash, addition: Addition) -> bool:
    return addition.may_keep_a_graph and type(_expr(crash, addition, addition.value).value) not in (int, float)


def _expr(crash: Crash, addition: Addition, node: ast.AST) -> Expr:
    """In the live frame of its function, if there is one."""
    around = [*addition.source.ancestors(node), None]
    scopes = (site.scope for site in reversed(crash.sites) if site.source is addition.source)
    return next((s for s in scopes if s.function in around), crash.scope.top_level(addition.source)).at(node)


def _tensors(value: Expr) -> list[Expr]:
    """Of `(epoch, loss)` or `{"loss": loss}`, the parts that are tensors."""
    parts = getattr(value.node, "elts", None) or getattr(value.node, "values", None)
    return [value] if parts is None else [part for part in map(value.at, parts) if _is_tensor(part)]


def _is_tensor(part: Expr) -> bool:
    """The result of a call is gone, but layers and torch's functions return tensors."""
    callee = part.callee if part.called else UNKNOWN
    is_function = callee is not UNKNOWN and callee is resolve(f"torch.nn.functional.{part.called}")
    return is_a(part.value, TENSOR) or is_a(callee, MODULE) or is_function


def _reaches_backward(crash: Crash, addition: Addition) -> bool:
    name = re.compile(rf"\b{re.escape(ast.unparse(addition.target).partition('[')[0])}\b")
    losses = (call.receiver for call in crash.calls("backward") if call.receiver)
    return any(name.search(step.text) for loss in losses for step in loss.trail())
