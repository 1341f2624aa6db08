"""Evaluates an expression again in the sandbox, and records the values that the crash did not keep."""

from __future__ import annotations

import ast
import contextlib
import functools
import math
import sys
import types
from dataclasses import dataclass, field, replace
from typing import Any

from trainwatch.notebook.source import Source
from trainwatch.origin import names
from trainwatch.origin.expr import Expr
from trainwatch.sandbox import Budget, Observer, Sandbox
from trainwatch.sandbox.arrays import ArrayCopier
from trainwatch.sandbox.guard import sheltered
from trainwatch.sandbox.twins import Twins
from trainwatch.values import ARRAYS, TENSOR, UNKNOWN, children, is_a, shape_of

_LARGEST_KEPT = 2_000_000  # elements; of a larger tensor only the shape and dtype are kept
_MOST_STEPS = 2000


@dataclass(frozen=True, eq=False)
class Step:
    """A layer or a tensor operation of the user's that ran."""

    output: Any
    module: Any = None  # the real layer
    input: Any = UNKNOWN  # a layer's first input
    source: Source | None = None  # with `node`, an operation
    node: ast.expr | None = None

    @property
    def shape(self) -> tuple[int, ...] | None:
        return shape_of(self.output[0] if type(self.output) is tuple and self.output else self.output)


@dataclass(eq=False)
class Trace(Observer):
    values: dict[ast.AST, Any] = field(default_factory=dict)  # the last value of each expression
    steps: list[Step] = field(default_factory=list)

    def traces(self, source: Source, node: ast.expr | ast.stmt) -> bool:
        return isinstance(node, ast.expr)

    def seen(self, source: Source, node: ast.expr, value: Any) -> None:
        self.values[node] = _light(value)
        is_operation = isinstance(node, (ast.Call, ast.BinOp, ast.Subscript)) and is_a(value, TENSOR)
        if is_operation and len(self.steps) < _MOST_STEPS:
            self.steps.append(Step(self.values[node], source=source, node=node))


def can_evaluate(expr: Expr) -> bool:
    """Whether all names in an expression still have the values that they had."""
    own = {
        node for part in ast.walk(expr.node) if isinstance(part, ast.comprehension) for node in ast.walk(part.target)
    }
    private = {node.id for node in own if isinstance(node, ast.Name)}
    uses = [part for part in expr.walk() if isinstance(part.node, ast.Name) and part.node.id not in private]
    return isinstance(expr.node, ast.expr) and all(map(names.is_current, uses))


def evaluable(expr: Expr | None) -> Expr | None:
    """Itself, or else the innermost call that has led to it and can be made again."""
    while expr and not can_evaluate(expr):
        expr = expr.scope.caller
    return expr


def record(expr: Expr, budget: Budget) -> Trace:
    """What was recorded up to the end, the error or the stop."""
    trace, scope, twins = Trace(), expr.scope, Twins()
    arrays = functools.partial(ArrayCopier, twins=twins)
    layers: list[tuple[int, Any]] = []

    with sheltered(), Sandbox(scope.notebook, budget, trace, arrays) as box, contextlib.ExitStack() as stack:

        def after_layer(module: Any, inputs: tuple[Any, ...], output: Any) -> None:
            if box.guard.is_watching and not children(module) and len(trace.steps) < _MOST_STEPS:
                layers.append((len(trace.steps), module))
                trace.steps.append(Step(_light(output), input=_light(inputs[0]) if inputs else UNKNOWN))

        if torch := sys.modules.get("torch"):
            stack.callback(torch.nn.modules.module.register_module_forward_hook(after_layer).remove)
        box.run(lambda: box.evaluate(expr.source, expr.node, scope.loop_variables, scope.locals or {}, scope.globals))
        originals = box.originals()
    for value in trace.values.values():
        if type(value) is types.CoroutineType:
            value.close()  # or Python would warn the user that it was never awaited
    for index, copy in layers:
        step = trace.steps[index]
        trace.steps[index] = Step(step.output, originals.get(id(copy), copy), step.input)
    return _without_numbers(trace) if twins else trace


def _without_numbers(trace: Trace) -> Trace:
    """Twins give the model's own shapes and dtypes, but other numbers, which no card may quote."""

    def blank(value: Any) -> Any:
        if type(value) in (tuple, list):
            return type(value)(map(blank, value))
        if is_a(value, TENSOR):
            return _hollow(value)
        return UNKNOWN if is_a(value, float, dict, "numpy.generic", *ARRAYS) else value

    steps = [replace(step, output=blank(step.output), input=blank(step.input)) for step in trace.steps]
    return Trace({node: blank(value) for node, value in trace.values.items()}, steps)


def _light(value: Any) -> Any:
    if type(value) is tuple and len(value) < 5:
        return tuple(map(_light, value))
    shape = shape_of(value)
    return _hollow(value) if is_a(value, TENSOR) and shape and math.prod(shape) > _LARGEST_KEPT else value


def _hollow(tensor: Any) -> Any:
    return tensor.detach().to("meta").requires_grad_(tensor.requires_grad)
