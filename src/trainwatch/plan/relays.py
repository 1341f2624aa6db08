"""A generator of the user's that only hands on the items of an argument, as one that logs the progress does."""

from __future__ import annotations

import ast
import types

from trainwatch.notebook import syntax
from trainwatch.plan.dataflow.effects import Context
from trainwatch.plan.dataflow.flow import Flow
from trainwatch.plan.halt import live_value


def relayed(call: ast.Call, context: Context, flow: Flow) -> ast.expr | None:
    """That argument. The generator gives one item for each, and looks at none, so it can be led through blanks."""
    callee = live_value(call.func, context)
    function = callee.__func__ if type(callee) is types.MethodType else callee
    definition = flow.definition(function) if type(function) is types.FunctionType else None
    loop = _only_loop(definition[0]) if definition else None
    if definition is None or loop is None:
        return None
    is_counted = syntax.called_name(loop.iter) == "enumerate" and isinstance(loop.target, ast.Tuple)
    given, item = (loop.iter.args[0], loop.target.elts[-1]) if is_counted else (loop.iter, loop.target)  # type: ignore[attr-defined]
    if not isinstance(given, ast.Name) or not isinstance(item, ast.Name):
        return None
    is_rebound = any(not isinstance(node, ast.arg) for node in syntax.bindings(definition[0]).get(given.id, ()))
    uses = [node for node in ast.walk(definition[0]) if getattr(node, "id", None) == item.id and node is not item]
    result = next(node for node in ast.walk(loop) if isinstance(node, ast.Yield)).value
    is_handed_on = len(uses) == 1 and uses[0] in (result, *getattr(result, "elts", ()))
    names = [each.arg for each in definition[0].args.args][function is not callee :]
    arguments = dict(zip(names, call.args)) | {each.arg: each.value for each in call.keywords if each.arg}
    if not is_handed_on or given.id not in arguments or is_rebound:
        return None
    effects = flow.effects([ast.List([ast.Starred(call, ast.Load())], ast.Load())], context)
    return arguments[given.id] if effects.is_repeatable and not effects.is_random else None


def _only_loop(function: syntax.Function) -> ast.For | None:
    """The loop at its top level, each turn of which reaches its only `yield`."""
    nodes = list(syntax.walk_scope(function))
    yields = [node for node in nodes if isinstance(node, (ast.Yield, ast.YieldFrom))]
    if len(yields) != 1 or isinstance(yields[0], ast.YieldFrom) or any(isinstance(n, ast.Continue) for n in nodes):
        return None
    loops = (node for node in getattr(function, "body", ()) if isinstance(node, ast.For))
    return next((loop for loop in loops if any(getattr(each, "value", None) is yields[0] for each in loop.body)), None)
