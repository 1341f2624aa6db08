"""The loops and tests that decide whether a piece of code runs."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from trainwatch.notebook import syntax
from trainwatch.origin.expr import Expr


def loops_around(code: Expr) -> Iterator[Expr]:
    """What each loop around it goes through."""
    return (code.at(outer.iter) for _, outer in _nesting(code) if isinstance(outer, ast.For))


def tests_before(code: Expr) -> Iterator[tuple[Expr, bool]]:
    """Each simple test on the way to it, with the outcome that lets it run. A comprehension has its own tests too."""
    for loop in getattr(code.node, "generators", ()):
        for test in loop.ifs:
            yield from simple_tests(code.at(test), True)
    for inner, outer in _nesting(code):
        if isinstance(outer, ast.If) and inner is not outer.test:
            yield from simple_tests(code.at(outer.test), inner in outer.body)
        elif isinstance(outer, ast.For) and inner in outer.body:
            for earlier in outer.body[: outer.body.index(inner)]:
                if isinstance(earlier, ast.If) and isinstance(earlier.body[-1], ast.Continue):
                    yield from simple_tests(code.at(earlier.test), False)


def simple_tests(test: Expr, outcome: bool) -> Iterator[tuple[Expr, bool]]:
    """The parts between `and`, `or` and `not`. For `not in`, the outcome is that of `in`."""
    node = test.node
    if isinstance(node, ast.BoolOp):
        for operand in test.operands:
            yield from simple_tests(operand, outcome)
    elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        yield from simple_tests(test.operands[0], not outcome)
    else:
        is_negated = isinstance(node, ast.Compare) and isinstance(node.ops[0], (ast.NotIn, ast.NotEq))
        yield test, outcome != is_negated


def _nesting(code: Expr) -> Iterator[tuple[ast.AST, ast.AST]]:
    inner = code.node
    for outer in code.source.ancestors(inner):
        if isinstance(outer, syntax.FUNCTIONS):
            return
        yield inner, outer
        inner = outer
