"""Follows a value back, one step at a time, to the line that decided it."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from trainwatch.notebook import syntax
from trainwatch.notebook.source import position
from trainwatch.origin import attributes, branches, building, frameworks, names, options, rivals, stores, texts
from trainwatch.origin.names import ITEM, select
from trainwatch.origin.names import returned as returned  # rules follow a trail with it
from trainwatch.values import ARRAYS, UNKNOWN, Role, attribute, is_a, is_plain

if TYPE_CHECKING:
    from trainwatch.origin.expr import Expr

_LONGEST = 60
_MAKES_NEW_DATA = {"range", "len", "dict", "SimpleNamespace", "Namespace"}


def trail(start: Expr, *, through_computation: bool) -> Iterator[Expr]:
    step: Expr | None = start
    seen: set[tuple[object, ...]] = set()
    held = UNKNOWN  # the live value, which each step that is the very same value has to fit
    while step and len(seen) < _LONGEST:
        key = (step.node, step.part, step.scope.caller and step.scope.caller.node)
        if key in seen:
            return
        seen.add(key)
        yield step
        held = step.value if held is UNKNOWN else held
        same = _same_value(step, held)
        if same and rivals.is_refuted(same, held):
            same = _from_an_earlier_turn(step, held)
            if same is None:
                return
        step, held = (same, held) if same else (_ingredient(step) if through_computation else None, UNKNOWN)


def _same_value(expr: Expr, held: Any) -> Expr | None:
    node = expr.node
    if isinstance(node, ast.Name):
        return _settled(_assignments(expr), expr, held)
    if isinstance(node, ast.Attribute) and node.attr != "__dict__":
        return _settled(attributes.definitions(expr), expr, held)
    if isinstance(node, ast.Subscript):
        return _settled(_stored_items(expr), expr, held)
    if isinstance(node, (ast.IfExp, ast.BoolOp)):
        chosen = branches.chosen_operand(expr)
        return chosen and select(chosen, expr.part)
    if isinstance(node, ast.Attribute) or expr.callee is vars:
        is_one_entry = len(expr.part) == 1 and type(expr.part[0]) is str and expr.operands
        return options.option_behind(expr.operands[0], expr.part[0], held) if is_one_entry else None
    if isinstance(node, ast.Call) and not is_a(expr.callee, type):
        return texts.dotted_part(expr) or _settled(names.returns(expr.inside()), expr, held)
    if isinstance(node, ast.List) and not node.elts and expr.part and (added := appended(expr)):
        return select(added, expr.part[1:])
    return None


def _settled(found: Iterable[rivals.Rival], use: Expr, held: Any) -> Expr | None:
    return rivals.settled(((made and select(made, use.part), has_run) for made, has_run in found), held)


def _assignments(use: Expr) -> Iterator[rivals.Rival]:
    for bound, has_run in names.bindings_before(use):
        yield names.assigned(bound) or frameworks.fed(bound), has_run


def _from_an_earlier_turn(use: Expr, held: Any) -> Expr | None:
    """The assignment further down in a loop, where the one above the loop does not give the live value."""
    loop = use.enclosing(ast.For, ast.While) if isinstance(use.node, ast.Name) else None
    bound = [use.at(node) for node in syntax.bindings(loop.node).get(use.node.id, ())] if loop else []
    later = (each for each in bound if not is_before(each.statement, use))
    made = _settled(((names.assigned(each), False) for each in later), use, held)
    return None if made is None or rivals.is_refuted(made, held) else made


def _before_its_updates(use: Expr) -> Expr | None:
    """Whether or not `x = x.float()` has run, the data of `x` comes from the assignment before it."""
    first = (
        (made, has_run)
        for made, has_run in _assignments(use)
        if has_run or made is None or use.node.id not in (getattr(each.node, "id", None) for each in made.walk())
    )
    made = _settled(first, use, UNKNOWN)
    return None if made is None or syntax.is_literal(made.node) else made


def appended(made: Expr) -> Expr | None:
    """What the only `append` adds to the list that this statement starts."""
    statement = made.statement.node
    if not isinstance(statement, ast.Assign):
        return None
    target = statement.targets[0]
    pairs = [(target, statement.value), *zip(getattr(target, "elts", ()), getattr(statement.value, "elts", ()))]
    name = next((made.at(node).text for node, value in pairs if value is made.node), None)
    nodes = made.scope.everything()
    calls = [e for e in nodes if e.called == "append" and e.receiver and e.receiver.text == name and is_before(made, e)]
    return calls[0].arguments[0] if len(calls) == 1 and calls[0].arguments else None


def _stored_items(expr: Expr) -> Iterator[rivals.Rival]:
    """`table[key] = value` further up, or the element of a tuple or dict."""
    holder, key = expr.at(expr.node.value), expr.at(expr.node.slice).value
    if type(key) not in (int, str):
        return
    if type(key) is str and holder.value is not UNKNOWN:
        for store in stores.stores_before(expr, key):
            is_ours = isinstance(store.node, ast.Subscript) and store.receiver and store.receiver.value is holder.value
            if is_ours and store.at(store.node.slice).value == key:
                yield from stores.if_it_may_have_run(store, expr)
    if is_a(holder.value, dict, tuple, list) or holder.value is UNKNOWN:
        yield select(holder, (key,)), True


def _ingredient(expr: Expr) -> Expr | None:
    """The main input of a computation."""
    node, part = expr.node, expr.part
    if isinstance(node, ast.Name):
        return _before_its_updates(expr)
    if isinstance(node, ast.Call):
        return _argument(expr)
    if isinstance(node, (ast.Attribute, ast.Subscript, ast.Starred)):
        return select(expr.at(node.value), part)
    if isinstance(node, ast.AugAssign):
        return select(expr.at(node.target), part)
    if isinstance(node, (ast.ListComp, ast.GeneratorExp)):
        return select(expr.at(node.elt), part[1:])
    if isinstance(node, ast.Yield) and node.value:
        return select(expr.at(node.value), part[1:])
    if isinstance(node, (ast.List, ast.Tuple)) and node.elts:
        return select(expr.at(node.elts[0]), part[1:])
    if isinstance(node, (ast.BinOp, ast.UnaryOp, ast.Compare)):
        data = [operand for operand in expr.operands if not is_plain(operand.value)] or expr.operands
        return select(next((o for o in data if not syntax.is_literal(o.node)), data[0]), part)
    return None


def _argument(call: Expr) -> Expr | None:
    name, part, arguments = call.called, call.part, call.arguments
    if name in _MAKES_NEW_DATA:
        return None
    if is_a(call.callee, type) and (call.inside() or call.scope.enter(attribute(call.callee, "__getitem__"), call)):
        return _sample(call)
    if name in ("zip", "TensorDataset") and len(part) > 1 and type(part[1]) is int and part[1] < len(arguments):
        return select(arguments[part[1]], (ITEM, *part[2:]) if name == "zip" else ())
    if name == "enumerate" and arguments:
        return select(arguments[0], (ITEM, *part[2:])) if part[:2] == (ITEM, 1) else None
    if name == "train_test_split" and part and type(part[0]) is int and part[0] // 2 < len(arguments):
        return select(arguments[part[0] // 2], part[1:])
    if name == "next":
        part = (ITEM, *part)
    elif name == "random_split" or is_a(call.callee, Role.NETWORK):
        part = part[1:] if name == "random_split" else ()
    receiver = call.receiver
    is_about_receiver = receiver and (
        not arguments or receiver.value is UNKNOWN or is_a(receiver.value, *ARRAYS, Role.NETWORK, str, list, dict)
    )
    if is_about_receiver and not is_a(call.callee, Role.NETWORK) and not name.endswith("transform"):
        return receiver and select(receiver, part)
    first = next(iter([*arguments, *call.keywords.values()]), None)
    return first and select(first, part)


def _sample(construction: Expr) -> Expr | None:
    """What `__getitem__` of the user's dataset returns."""
    dataset = building.built_by(construction)
    scope = construction.scope.enter(attribute(construction.callee, "__getitem__"), construction, dataset)
    if scope is None or not construction.part:
        return None
    scope.is_direct = False
    sample = returned(scope)
    return sample and select(sample, construction.part[1:])


def is_before(first: Expr, second: Expr) -> bool:
    """Whether `first` ends before `second` begins, in one cell or file."""
    return first.source is second.source and position(first.node)[2:] <= position(second.node)[:2]
