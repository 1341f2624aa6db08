"""What the code shows of an expression: that it has no graph, that it is a tensor, or that its caller decides."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator

from trainwatch.memory.kept.code import DEFINITIONS, Code, Site, is_method
from trainwatch.notebook import syntax
from trainwatch.notebook.source import position
from trainwatch.plan.dataflow.holders import has_graph
from trainwatch.values import MODULE, is_a

# What these give of a tensor has no graph.
CUTTING_MEMBERS = {"item", "detach", "tolist", "numpy", "data", "shape", "size", "numel", "dim", "device", "dtype"}
CUTTING_FUNCTIONS = {"float", "int", "len", "bool", "str", "repr", "format", "print", "range", "isinstance", "type"}
_EMPTY = {"list", "dict", "deque", "defaultdict", "OrderedDict", "zeros", "empty", "tensor"}
_GIVE_TENSORS = {"mean", "sum", "cpu", "clone", "float", "double", "to", "squeeze", "view", "reshape", "flatten"}
_HAND_ON = {"items", "values", "get", "pop", "zip", "enumerate", "list", "sum", "max", "min"}


def has_no_graph(node: ast.AST) -> bool:
    """Arithmetic counts if it has one such operand, as nobody cuts one side of a product and means the other."""
    if isinstance(node, ast.BinOp):
        sides = [side for side in (node.left, node.right) if not isinstance(side, ast.Constant)]
        return not sides or has_no_graph(sides[0]) or any(_is_cut(side, ("item", "detach")) for side in sides)
    name = syntax.called_name(node)
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and name in CUTTING_FUNCTIONS:
        return True
    return syntax.is_literal(node) or name in _EMPTY or _is_cut(node, tuple(CUTTING_MEMBERS))


def _is_cut(node: ast.AST, members: tuple[str, ...]) -> bool:
    while isinstance(node, (ast.Call, ast.Attribute, ast.Subscript)):
        if isinstance(node, ast.Attribute) and node.attr in members:
            return True
        node = node.func if isinstance(node, ast.Call) else node.value
    return False


def is_tensor(code: Code, site: Site, trusts_globals: bool) -> bool:
    """A global's present value may stem from another cell, so it counts only with `trusts_globals`."""
    node = site.node
    if isinstance(node, (ast.BinOp, ast.UnaryOp)):
        operands = (each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr))
        return any(is_tensor(code, site.at(each), trusts_globals) for each in operands)
    if isinstance(node, ast.Call):
        if isinstance(node.func, ast.Attribute) and node.func.attr in _GIVE_TENSORS:
            return is_tensor(code, site.at(node.func.value), trusts_globals)
        return _gives_a_loss(code, site)
    variable = code.variable(site) if isinstance(node, ast.Name) else None
    if variable is None:
        return False
    uses = [use for use in code.mentions(variable) if use.source is site.source]
    stores = [use for use in uses if isinstance(use.node.ctx, ast.Store)]
    given = [use.at(use.parent.value) for use in stores if isinstance(use.parent, ast.Assign)]
    if any(has_no_graph(value.node) and not syntax.is_literal(value.node) for value in given):
        return False  # `loss = loss.item()`
    is_a_loss = len(given) == len(stores) > 0 and all(_gives_a_loss(code, value) for value in given)
    return is_a_loss or any(map(_starts_backward, uses)) or (trusts_globals and has_graph(code.live(site)))


def changes_later(code: Code, value: Site) -> bool:
    """After `loss /= 4` a kept tensor has the new value, and a kept number the old."""
    variable = code.variable(value) if isinstance(value.node, (ast.Name, ast.Attribute)) else None
    for use in code.mentions(variable) if variable else ():
        is_in_place = isinstance(use.node.ctx, ast.Store) and isinstance(use.parent, ast.AugAssign)
        is_in_place = is_in_place or getattr(use.parent, "attr", "").endswith("_")
        if is_in_place and use.source is value.source and position(use.node) > position(value.node):
            return True
    return False


def _gives_a_loss(code: Code, call: Site) -> bool:
    """One of torch's own criteria. A model may return anything."""
    if not isinstance(call.node, ast.Call):
        return False
    function = call.node.func
    if isinstance(function, ast.Attribute) and code.live(call.at(function.value)) is sys.modules["torch.nn.functional"]:
        return function.attr.endswith("_loss") or "cross_entropy" in function.attr
    callee = code.live(call.at(function))
    return is_a(callee, MODULE) and type(callee).__module__ == "torch.nn.modules.loss"


def _starts_backward(use: Site) -> bool:
    """`loss.backward()`, `scaler.scale(loss).backward()` and `accelerator.backward(loss)`."""
    if syntax.called_name(use.parent) == "scale":
        use = use.at(use.parent)
    return getattr(use.parent, "attr", "") == "backward" or syntax.called_name(use.parent).endswith("backward")


def deciding_parameters(value: Site) -> set[str]:
    """Those of its function that it is, or is taken out of. One caller may pass a tensor, and another a number."""
    function = value.function
    if function is None:
        return set()
    is_bound = isinstance(function, DEFINITIONS) and is_method(value.at(function))
    itself = [*function.args.posonlyargs, *function.args.args][:1] if is_bound else []
    found, seen, pending = set(), set(), list(_handed_on(value.node))
    while pending:
        if (name := pending.pop()) in seen:
            continue
        seen.add(name)
        loops = (node for node in value.source.ancestors(value.node) if isinstance(node, syntax.COMPREHENSIONS))
        pending += [each for loop in loops for part in loop.generators for each in _taken_from(part, name)]
        for binding in syntax.bindings(function).get(name, ()):
            if isinstance(binding, ast.arg):
                found |= set() if binding in itself else {name}
            else:
                statement = next(node for node in value.source.ancestors(binding) if isinstance(node, ast.stmt))
                pending += _handed_on(getattr(statement, "iter", None) or getattr(statement, "value", None))
    return found


def _taken_from(loop: ast.comprehension, name: str) -> Iterator[str]:
    if any(syntax.bound_name(node) == name for node in ast.walk(loop.target)):
        yield from _handed_on(loop.iter)


def _handed_on(node: ast.AST | None) -> Iterator[str]:
    """The names whose types decide that of an expression."""
    if isinstance(node, ast.Name):
        yield node.id
    elif isinstance(node, (ast.Subscript, ast.Attribute)):
        yield from _handed_on(node.value)
    elif isinstance(node, (ast.BinOp, ast.UnaryOp, ast.IfExp, ast.Tuple)) or syntax.called_name(node) in _HAND_ON:
        assert node
        for child in ast.iter_child_nodes(node):
            yield from _handed_on(child)
