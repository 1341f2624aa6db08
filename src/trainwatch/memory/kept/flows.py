"""How values get into a variable or a container, and under which other names a container goes."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from trainwatch.memory.kept.code import DEFINITIONS, Code, Ref, Site, Variable, key_of, parameters_for
from trainwatch.memory.kept.stores import EVERY, Steps
from trainwatch.notebook import syntax

APPENDS = {"append", "appendleft", "insert"}
EXTENDS = {"extend", "extendleft", "update"}
_COPIES = {"list", "tuple", "dict", "deque", "sorted"}
_LONGEST = 8  # a ref, which a cycle of names would let grow

Way = Literal["assigned", "collected", "summed"]


class Flow(NamedTuple):
    target: Ref
    value: Site
    way: Way


def matches(keys: Steps, others: Steps) -> bool:
    """As far as both go."""
    return all(one is EVERY or other is EVERY or one == other for one, other in zip(keys, others))


def flows_into(code: Code, variable: Variable) -> Iterator[Flow]:
    for site in code.mentions(variable):
        while (outer := _holder_of(site)) is not None:
            site = site.at(outer)
        if target := code.ref(site):
            yield from _flows(site, target)
    for site in code.named(getattr(variable.scope, "name", "")):
        if site.node is variable.scope:
            yield from (Flow((variable,), given, "assigned") for given in arguments_for(code, site, variable.name))


def arguments_for(code: Code, function: Site, parameter: str) -> Iterator[Site]:
    for call in code.callers(function):
        for argument in (*call.node.args, *call.node.keywords):
            if parameters_for(function, call.node, argument) == [parameter]:
                yield call.at(argument.value if isinstance(argument, ast.keyword) else argument)


def results_of(code: Code, call: Site) -> list[Site]:
    """What the user's function returns."""
    functions = (each for each in code.callees(call) if each.node.name != "__init__")
    returns = (function.at(node) for function in functions for node in syntax.walk_scope(function.node))
    return [site.at(site.node.value) for site in returns if isinstance(site.node, ast.Return) and site.node.value]


def members(code: Code, value: Site, key: Any) -> list[tuple[Site, bool]] | None:
    """What a display puts under a key, and whether a comprehension collects it. None for any other expression."""
    node = value.node
    if isinstance(node, (ast.ListComp, ast.GeneratorExp, ast.DictComp)):
        return [(value.at(node.value if isinstance(node, ast.DictComp) else node.elt), True)]
    if isinstance(node, (ast.List, ast.Tuple)) and not any(isinstance(each, ast.Starred) for each in node.elts):
        pairs = list(enumerate(node.elts))
    elif isinstance(node, ast.Dict) and all(node.keys):
        pairs = list(zip(map(key_of, node.keys), node.values))
    elif syntax.called_name(node) == "dict" and not node.args and all(each.arg for each in node.keywords):
        pairs = [(each.arg, each.value) for each in node.keywords]
    elif names := code.tuple_fields(value):
        named = [(names.index(each.arg), each.value) for each in node.keywords if each.arg in names]
        pairs = [*enumerate(node.args), *named]
    else:
        return None
    return [(value.at(member), False) for own, member in pairs if matches((own,), (key,))]


def without_copying(value: Site) -> Site:
    """`losses` for `list(losses)` and `losses.copy()`, which hold the same tensors."""
    node, name = value.node, syntax.called_name(value.node)
    if name == "copy" and isinstance(node.func, ast.Attribute) and not node.args:
        return value.at(node.func.value)
    return value.at(node.args[0]) if name in _COPIES and node.args else value


def later_names(code: Code, ref: Ref) -> Iterator[Ref]:
    """The same place by way of the variables and parameters that a container on the way to it is handed to."""
    for site in code.mentions(ref[0]):
        while (outer := _holder_of(site)) is not None:
            site = site.at(outer)
        own, parent = code.ref(site) or ref, site.parent
        if len(own) >= len(ref) or len(ref) > _LONGEST or not matches(own, ref):
            continue
        takers: list[Ref | None] = []
        if isinstance(parent, ast.Assign):
            takers += [code.ref(site.at(target)) for target in parent.targets]
        argument = site.at(parent) if isinstance(parent, ast.keyword) else site
        if isinstance(call := argument.parent, ast.Call) and call.func is not argument.node:
            for function in code.callees(site.at(call)):
                takers += [(Variable(function.node, name),) for name in parameters_for(function, call, argument.node)]
        yield from ((*taker, *ref[len(own) :]) for taker in takers if taker)


def aliases(code: Code, ref: Ref) -> set[Variable]:
    """The variables through which the items of a container may be reached."""
    found, pending = set(), [ref]
    while pending:
        variable = pending.pop()[0]
        if variable not in found:
            found.add(variable)
            given = (flow.value for flow in flows_into(code, variable) if flow.target == (variable,))
            pending += filter(None, map(code.ref, given))
    return found


def _holder_of(site: Site) -> ast.AST | None:
    """`history["loss"]` for its `history`."""
    parent = site.parent
    if isinstance(parent, ast.Subscript) and parent.value is site.node:
        return parent
    call = site.at(parent).parent
    is_lookup = isinstance(parent, ast.Attribute) and parent.attr in ("setdefault", "get")
    return call if is_lookup and isinstance(call, ast.Call) and call.func is parent and call.args else None


def _flows(site: Site, target: Ref) -> Iterator[Flow]:
    node, parent = site.node, site.parent
    above = site.at(parent).parent
    if isinstance(parent, ast.Attribute) and isinstance(above, ast.Call) and above.func is parent and above.args:
        if parent.attr in APPENDS:
            yield Flow((*target, EVERY), site.at(above.args[-1]), "collected")
        elif parent.attr in EXTENDS:
            yield Flow(target, site.at(above.args[-1]), "collected")
    elif not isinstance(getattr(node, "ctx", None), ast.Store):
        return
    elif isinstance(parent, ast.AugAssign):
        if isinstance(parent.op, (ast.Add, ast.Sub)):
            yield Flow(target, site.at(parent.value), "summed" if _repeats(site, parent.value) else "assigned")
    elif isinstance(parent, (ast.Assign, ast.AnnAssign, ast.NamedExpr)) and parent.value:
        added = _added(node, parent.value)
        if added and _repeats(site, added):
            yield Flow(target, site.at(added), "summed")
        else:
            yield Flow(target, site.at(parent.value), "collected" if target[-1] is EVERY else "assigned")
    elif isinstance(parent, ast.Tuple) and isinstance(above, ast.Assign):
        picked = ast.Subscript(above.value, ast.Constant(parent.elts.index(node)), ast.Load())
        yield Flow(target, site.at(picked), "assigned")


def _added(target: ast.expr, value: ast.expr) -> ast.expr | None:
    """The new part in `total = total + loss`, in a moving average, and in `kept = torch.cat([kept, out])`."""
    operands = []
    if isinstance(value, ast.BinOp) and isinstance(value.op, ast.Add):
        operands = [value.left, value.right]
    elif isinstance(value, ast.Call) and syntax.called_name(value) in ("cat", "concat", "hstack", "vstack"):
        operands = getattr(value.args[0], "elts", []) if value.args else []
    others = [operand for operand in operands if not _mentions(operand, target)]
    return others[0] if len(operands) == 2 and len(others) == 1 else None


def _repeats(target: Site, value: ast.expr) -> bool:
    """Whether a sum goes on over steps. `x += layer(x)` is a part of one step."""
    if _mentions(value, target.node):
        return False
    for node in target.source.ancestors(target.node):
        if isinstance(node, (ast.For, ast.While)):
            return True
        if isinstance(node, DEFINITIONS):
            return not isinstance(target.node, ast.Name) or target.node.id not in syntax.local_names(node)
    return False


def _mentions(whole: ast.expr, part: ast.expr) -> bool:
    text = ast.unparse(part)
    return any(type(node) is type(part) and ast.unparse(node) == text for node in ast.walk(whole))
