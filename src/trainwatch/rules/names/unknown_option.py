"""The user's own code refuses a name that is nearly one which it knows: a registry's key, or a branch of an `if`.

The patch corrects the spelling where the name is written.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from trainwatch.evidence import quotes
from trainwatch.model.phrases import listing
from trainwatch.rules import Crash, Expr, Finding, Mismatch, rule
from trainwatch.spelling.nearest import equally_near
from trainwatch.values import is_a

_MOST_NAMES = 5000


@rule("unknown-option")
def unknown_option(crash: Crash) -> Finding | None:
    statement = crash.site.statement
    if not isinstance(statement.node, (ast.Raise, ast.Assert)) or crash.raised_in_library:
        return None
    known: dict[str, tuple[Expr, list[str]]] = {}
    for given, holder in (pair for test in _tests(crash, statement) for pair in _lookups(test)):
        if type(given.value) is str and not isinstance(given.node, ast.Constant):
            known.setdefault(given.text, (given, []))[1].extend(_names_in(crash, holder))
    for given, names in known.values():
        written, close = given.setting, equally_near(given.value, names)
        if close and given.value not in names and isinstance(written.node, ast.Constant) and not written.part:
            nearest = listing([f"`{each}`" for each in close[:3]], joiner="or")
            cause = f"The check in {statement.where} knows {listing((f'`{name}`' for name in names), 8)}."
            title = f"`{given.value}` is no known value of {given}; the nearest is {nearest}"
            return Finding(title, cause, written, mismatches=[Mismatch.name(given, close)])
    return None


def _tests(crash: Crash, statement: Expr) -> Iterator[Expr]:
    """The code whose outcome has led to a `raise` or an `assert`."""
    if isinstance(statement.node, ast.Assert):
        yield statement.at(statement.node.test)
        return
    inner, outer = statement, statement.parent
    if outer and isinstance(outer.node, ast.ExceptHandler) and isinstance(crash.error.__context__, KeyError):
        yield from map(statement.at, statement.source.parents[outer.node].body)  # type: ignore[attr-defined]
    if outer and isinstance(outer.node, ast.FunctionDef):  # after branches that each return
        branches = (node for each in outer.node.body if isinstance(each, ast.If) for node in ast.walk(each))
        yield from (outer.at(node.test) for node in branches if isinstance(node, ast.If))
    while outer and isinstance(outer.node, ast.If) and (inner is statement or inner.node in outer.node.orelse):
        yield outer.at(outer.node.test)
        inner, outer = outer, outer.parent


def _lookups(code: Expr) -> Iterator[tuple[Expr, Expr]]:
    """Each name that it looks for, with what that is looked for in."""
    for each in code.walk():
        node = each.node
        if isinstance(node, ast.Compare) and isinstance(node.ops[0], (ast.In, ast.NotIn, ast.Eq)):
            yield each.operands[0], each.operands[1]
        elif isinstance(node, ast.Subscript):
            yield each.at(node.slice), each.at(node.value)
        elif isinstance(node, ast.Name) and each.value is None:
            made = each.setting
            if made.called == "get" and made.receiver and made.arguments:
                yield made.arguments[0], made.receiver


def _names_in(crash: Crash, holder: Expr) -> list[str]:
    if isinstance(holder.node, (ast.Constant, ast.Set)):
        return [each.value for each in holder.walk() if isinstance(each.node, ast.Constant) and type(each.value) is str]
    holder = holder.receiver if holder.called == "keys" and holder.receiver else holder
    table = holder.value
    if not (is_a(table, dict) or type(table) in (list, tuple, set, frozenset)) or len(table) > _MOST_NAMES:
        return []
    allows = quotes.names_in(crash, table, holder)
    return [name for name in table if type(name) is str and allows(name)]
