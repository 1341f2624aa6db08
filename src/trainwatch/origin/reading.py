"""The value of an expression, as far as it can be known without running anything of the user's."""

from __future__ import annotations

import ast
import builtins
import operator
import threading
from typing import TYPE_CHECKING, Any

from trainwatch.origin import branches, names, rivals
from trainwatch.origin.texts import SPLITS
from trainwatch.values import (
    TENSOR,
    UNKNOWN,
    attribute,
    disarmed,
    is_a,
    is_plain,
    item,
    length,
    resolve,
    shape_of,
)

if TYPE_CHECKING:
    from trainwatch.origin.expr import Expr

_OPERATORS: dict[type, Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.Gt: operator.gt,
    ast.LtE: operator.le,
    ast.GtE: operator.ge,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
}
_PURE_FUNCTIONS = (int, float, str, abs, min, max, round, range, "os.path.join", "pathlib.Path")
_DEEPEST = 40  # a value can be defined by way of itself, in a loop
_MOST_UPDATES = 3  # such as `x = x + 1`, through which an earlier value of a name is computed
_state = threading.local()


def read(expr: Expr) -> Any:
    depth = getattr(_state, "depth", 0)
    if depth > _DEEPEST:
        return UNKNOWN
    _state.depth = depth + 1
    try:
        value = _read(expr)
    finally:
        _state.depth = depth
    for key in expr.part:
        value = UNKNOWN if key is names.ITEM else item(value, key)
    return disarmed(value)


def _read(expr: Expr) -> Any:
    node = expr.node
    if isinstance(node, ast.Constant):
        return node.value
    if isinstance(node, ast.Name):
        return _name(expr)
    if isinstance(node, ast.Attribute):
        return attribute(expr.at(node.value).value, node.attr)
    if isinstance(node, ast.Subscript):
        return item(expr.at(node.value).value, expr.at(node.slice).value)
    if isinstance(node, ast.Call):
        return _call(expr)
    if isinstance(node, (ast.IfExp, ast.BoolOp)):
        chosen = branches.chosen_operand(expr)
        return chosen.value if chosen else UNKNOWN
    if isinstance(node, (ast.Tuple, ast.List)):
        values = [operand.value for operand in expr.operands]
        is_known = all(value is not UNKNOWN for value in values)
        return (values if isinstance(node, ast.List) else tuple(values)) if is_known else UNKNOWN
    if isinstance(node, ast.Slice):
        return _apply(slice, [end and expr.at(end).value for end in (node.lower, node.upper, node.step)])
    if isinstance(node, ast.JoinedStr):
        return _apply(lambda *parts: "".join(parts), [operand.value for operand in expr.operands])
    if isinstance(node, ast.FormattedValue) and node.conversion < 0:
        return _apply(format, [operand.value for operand in expr.operands])
    if isinstance(node, (ast.BinOp, ast.UnaryOp, ast.Compare)):
        kind = type(node.ops[0] if isinstance(node, ast.Compare) else node.op)
        values = [operand.value for operand in expr.operands]
        return UNKNOWN if _could_explode(kind, values) else _apply(_OPERATORS.get(kind), values)
    return UNKNOWN


def _name(use: Expr) -> Any:
    name, scope = use.node.id, use.scope
    if names.is_current(use):
        own = [scope.loop_variables, scope.locals or {}]
        for namespace in own if names.is_local(scope, name) else [*own, scope.globals, vars(builtins)]:
            if name in namespace:
                return namespace[name]
        return UNKNOWN
    bound = names.binding(use)
    if bound and scope.function and scope.owner is not UNKNOWN and bound.node in scope.function.args.args[:1]:
        return UNKNOWN if scope.owner is None else scope.owner
    made = ((names.assigned(each), has_run) for each, has_run in names.bindings_before(use))
    definition = rivals.settled(made, UNKNOWN)
    pending = getattr(_state, "names", ())
    if not definition or pending.count(name) >= _MOST_UPDATES:
        return UNKNOWN
    _state.names = (*pending, name)
    try:
        return definition.value
    finally:
        _state.names = pending


def _call(call: Expr) -> Any:
    if call.node.keywords:
        return UNKNOWN
    if call.called in ("size", "dim") and call.receiver and is_a(call.receiver.value, TENSOR):
        shape = shape_of(call.receiver.value)
        if shape is None:
            return UNKNOWN
        if call.called == "dim":
            return len(shape)
        return item(shape, call.arguments[0].value) if call.arguments else shape
    if call.called == "len" and call.callee is len and len(call.arguments) == 1:
        size = length(call.arguments[0].value)
        return UNKNOWN if size is None else size
    if call.called in SPLITS and call.receiver and type(text := call.receiver.value) is str and len(text) < 1000:
        return _apply(getattr(text, call.called), [argument.value for argument in call.arguments])
    callee = call.callee
    if any(callee is (resolve(pure) if isinstance(pure, str) else pure) for pure in _PURE_FUNCTIONS):
        values = [argument.value for argument in call.arguments]
        return UNKNOWN if any(type(value) is range for value in values) else _apply(callee, values)
    return UNKNOWN


def _apply(function: Any, values: list[Any]) -> Any:
    if function is None or not all(map(is_plain, values)):
        return UNKNOWN
    try:
        return function(*values)
    except Exception:  # this may be the very operation that failed
        return UNKNOWN


def _could_explode(kind: type, values: list[Any]) -> bool:
    if kind is ast.Pow:
        return type(values[1]) is int and values[1] > 128
    is_repetition = kind is ast.Mult and any(length(value) is not None for value in values)
    return is_repetition and any(type(value) is int and value > 1000 for value in values)
