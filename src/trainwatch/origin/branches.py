"""Whether a statement under an `if`, a `try` or a loop has run. Each answer is True, False, or None for unknown."""

from __future__ import annotations

import ast
import functools
import sys
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from trainwatch.libraries.static import class_member
from trainwatch.notebook import syntax
from trainwatch.values import TENSOR, UNKNOWN, attribute, is_a, is_plain, item, length, resolve

if TYPE_CHECKING:
    from trainwatch.origin.expr import Expr

END = sys.maxsize  # the line at which code stands that has run to its end

_state = threading.local()


def has_run(expr: Expr, line: int = END) -> bool | None:
    """On the way to a later line of its cell or function."""
    answers = []
    for owner, block in _blocks_around(expr):
        if not _holds(block, line):
            answers.append(False if _leaves(block, line) else _was_entered(expr, owner, block, line))
            if answers[-1] is False:
                return False
    return None if None in answers else True


def _blocks_around(expr: Expr) -> Iterator[tuple[Any, list[ast.stmt]]]:
    inner = expr.node
    for outer in expr.source.ancestors(inner):
        if isinstance(outer, (*syntax.FUNCTIONS, ast.Module)):
            return
        yield from ((outer, block) for name in ("body", "orelse") if inner in (block := _block(outer, name)))
        inner = outer


def _block(owner: ast.AST, name: str) -> list[ast.stmt]:
    block = getattr(owner, name, None)
    return block if type(block) is list else []


def _holds(block: list[ast.stmt], line: int) -> bool:
    return bool(block) and block[0].lineno <= line <= (block[-1].end_lineno or 0)


def _leaves(block: list[ast.stmt], line: int) -> bool:
    """Whether no way leads from it to that line."""
    return isinstance(block[-1], ast.Raise) or (line != END and isinstance(block[-1], ast.Return))


def _was_entered(expr: Expr, owner: Any, block: list[ast.stmt], line: int) -> bool | None:
    if isinstance(owner, ast.If):
        return _was_chosen(expr, owner, block, line)
    if isinstance(owner, ast.Try):
        is_past_it = _holds(owner.orelse, line)
        is_handling = any(_holds(handler.body, line) for handler in owner.handlers)
        always_leave = all(_leaves(handler.body, line) for handler in owner.handlers)
        return True if is_past_it or (always_leave and not is_handling) else None
    if isinstance(owner, ast.For) and block is owner.body:
        return None if _may_be_empty(expr.at(owner)) else True
    return True if isinstance(owner, ast.stmt) else None  # the rest are the clauses of `except` and `match`


def _may_be_empty(loop: Expr) -> bool:
    variables, name = loop.scope.locals, syntax.bound_name(loop.node.target)
    is_unbound = variables is not None and name is not None and name not in variables
    return is_unbound or _once(loop.at(loop.node.iter), lambda items: length(items.value)) == 0


def _was_chosen(expr: Expr, choice: ast.If, block: list[ast.stmt], line: int) -> bool | None:
    other = choice.orelse if block is choice.body else choice.body
    if _holds(other, line):
        return False
    if other and line > choice.lineno and _leaves(other, line):
        return True
    if _changes_what_it_tests(choice):
        return None
    name = syntax.bound_name(expr.node)
    is_tested = name in _names_in(choice.test)
    if is_tested and expr.scope.function and name not in syntax.local_names(expr.scope.function):
        return None  # a global, whose earlier value is gone
    outcome = _once(expr.at(choice.test), truth)
    if outcome is None:
        return None
    is_chosen = bool(outcome == (block is choice.body))
    # The live values are those of the last turn.
    return None if _may_stem_from_an_earlier_turn(expr, choice) and (is_tested or not is_chosen) else is_chosen


def _once(expr: Expr, read: Any) -> Any:
    """To read a test asks which branches have run, also its own. That one is unknown, and each other is read once."""
    is_outermost = getattr(_state, "answers", None) is None
    answers = _state.answers = {} if is_outermost else _state.answers
    key = (expr.node, expr.scope.caller and expr.scope.caller.node)
    try:
        if key not in answers:
            answers[key] = None
            answers[key] = read(expr)
        return answers[key]
    finally:
        if is_outermost:
            _state.answers = None


def _names_in(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


@functools.lru_cache(maxsize=1024)
def _changes_what_it_tests(choice: ast.If) -> bool:
    """As `if self.table is None: self.table = ...` does. The test would now come out the other way."""
    changed: list[ast.AST] = []
    for node in ast.walk(choice):
        if isinstance(node, (ast.Attribute, ast.Subscript)) and not isinstance(node.ctx, ast.Load):
            changed.append(node if isinstance(node, ast.Attribute) else node.value)
        elif isinstance(node, ast.Expr) and syntax.called_name(node.value) in ("append", "add", "extend", "update"):
            changed += ast.iter_child_nodes(node.value.func)  # type: ignore[attr-defined]
    tested = (node for node in ast.walk(choice.test) if isinstance(node, (ast.Name, ast.Attribute)))
    return bool(changed) and not set(map(ast.unparse, changed)).isdisjoint(map(ast.unparse, tested))


def _may_stem_from_an_earlier_turn(expr: Expr, choice: ast.If) -> bool:
    loops = (owner for owner, _ in _blocks_around(expr.at(choice)) if isinstance(owner, (ast.For, ast.While)))
    loop = next(loops, None)
    if loop is None or _names_in(choice.test).isdisjoint(syntax.bindings(loop)):
        return False
    bound = syntax.bindings(loop).get(syntax.bound_name(expr.node) or "", ())
    statements = (expr.at(node).statement.node for node in bound)
    return not any(each.lineno < choice.lineno and (each is loop or each in loop.body) for each in statements)


def truth(test: Expr) -> bool | None:
    """How a condition comes out."""
    node = test.node
    if isinstance(node, ast.BoolOp):
        deciding, outcomes = isinstance(node.op, ast.Or), [truth(each) for each in test.operands]
        return deciding if deciding in outcomes else None if None in outcomes else not deciding
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        outcome = truth(test.operands[0])
        return None if outcome is None else not outcome
    if isinstance(node, ast.Compare) and len(node.ops) == 1 and isinstance(node.ops[0], (ast.Is, ast.IsNot)):
        left, right = (each.value for each in test.operands)
        is_known = left is not UNKNOWN and right is not UNKNOWN and (right is None or type(right) is bool)
        return (left is right) == isinstance(node.ops[0], ast.Is) if is_known else None
    if isinstance(node, ast.Compare) and len(node.ops) == 1 and isinstance(node.ops[0], (ast.In, ast.NotIn)):
        outcome = _contains(test.operands[1].value, test.operands[0].value)
        return None if outcome is None else outcome == isinstance(node.ops[0], ast.In)
    return _truth_of(_asked(test) if test.called else test.value)


def _contains(holder: Any, member: Any) -> bool | None:
    if not is_plain(member):
        return None
    if type(holder) is dict:
        return item(holder, member) is not UNKNOWN
    is_readable = type(holder) in (list, tuple) or type(holder) is type(member) is str
    return member in holder if is_readable and is_plain(holder) else None


def _asked(call: Expr) -> Any:
    """The answers to the usual questions of an `if`."""
    callee, values = call.callee, [each.value for each in call.arguments]
    if callee is UNKNOWN or any(value is UNKNOWN for value in values):
        return call.value
    if callee is isinstance and len(values) == 2:
        kinds = values[1] if type(values[1]) is tuple else (values[1],)
        if is_a(values[0], *(kind for kind in kinds if is_a(kind, type))):
            return True
        return False if all(type(kind) is type for kind in kinds) else UNKNOWN
    if callee is resolve("torch.is_tensor") and values:
        return is_a(values[0], TENSOR)
    if callee is resolve("torch.cuda.is_available"):  # to call it would start the driver
        return attribute(resolve("torch.cuda"), "is_initialized")() or UNKNOWN
    return call.value


def _truth_of(value: Any) -> bool | None:
    if value is UNKNOWN:
        return None
    if is_plain(value):
        return bool(value)
    if class_member(type(value), "__bool__") is not UNKNOWN:
        return None
    if class_member(type(value), "__len__") is UNKNOWN:
        return True
    size = length(value)
    return None if size is None else size > 0


def chosen_operand(expr: Expr) -> Expr | None:
    """The one that `a if test else b`, `a or b` or `a and b` gives."""
    if isinstance(expr.node, ast.IfExp):
        outcome = truth(expr.at(expr.node.test))
        return None if outcome is None else expr.at(expr.node.body if outcome else expr.node.orelse)
    *first, last = expr.operands
    for operand in first:
        outcome = truth(operand)
        if outcome is None or outcome == isinstance(expr.node.op, ast.Or):
            return None if outcome is None else operand
    return last
