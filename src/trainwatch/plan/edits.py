"""Small edits to the user's code. They leave all other text, comments and magics as they are."""

from __future__ import annotations

import ast
import itertools
import json
import re
from dataclasses import dataclass
from typing import Any

from trainwatch.model.diagnosis import Span
from trainwatch.notebook.source import Source, position
from trainwatch.origin.expr import Expr, Piece

_BINDS_TIGHTLY = (ast.Name, ast.Attribute, ast.Subscript, ast.Call, ast.List, ast.ListComp, ast.Dict)
_IMPORTS = (ast.Import, ast.ImportFrom)
_PREAMBLE = re.compile(r"#!|\s*#.*coding[:=]")  # these lines work only at the very top of a file


@dataclass(frozen=True)
class Change:
    """New text for the code points from `start` to `end`."""

    source: Source
    start: int
    end: int
    new: str

    @property
    def span(self) -> Span:
        return self.source.span(self.source.line_at(self.start))


def replace(expr: Expr, new: str) -> Change:
    if isinstance(expr, Piece):
        return _in_a_string(expr, new)
    return Change(expr.source, *expr.source.extent(expr.node), new)


def _in_a_string(piece: Piece, new: str) -> Change:
    """Code that is no plain value goes where the piece is read. Failing that, the change is empty."""
    if (written := piece.spelling(new)) is not None:
        return Change(piece.source, piece.start, piece.end, written)
    return replace(piece.use, new) if piece.use else Change(piece.source, piece.start, piece.start, "")


def atom(expr: Expr) -> str:
    """Its text, in brackets if an operator or a dot next to it would bind to only a part."""
    if isinstance(expr, Piece) and expr.use:
        return atom(expr.use)
    return expr.text if isinstance(expr.node, _BINDS_TIGHTLY) else f"({expr.text})"


def append(expr: Expr, suffix: str) -> Change:
    """`append(x, ".float()")`, `append(x, "[0]")`."""
    return replace(expr, atom(expr) + suffix)


def after(call: Expr, suffix: str) -> Change:
    """Like `append` for a call or an index, but it leaves that text free for other changes."""
    _, end = call.source.extent(call.node)
    return Change(call.source, end, end, suffix)


def wrap(expr: Expr, before: str, after: str = ")") -> Change:
    """`wrap(x, "np.array(")`."""
    return replace(expr, before + expr.text + after)


def rename(expr: Expr, new: str) -> Change:
    """Changes the last name of a call, an attribute or a name: `view` in `x.view(-1)`."""
    node: Any = expr.node.func if isinstance(expr.node, ast.Call) else expr.node
    _, end = expr.source.extent(node)
    return Change(expr.source, end - len(getattr(node, "attr", None) or node.id), end, new)


def literal(value: object, like: Expr | None = None) -> str:
    """Python text for a plain value. A string gets the quotes of `like`, and stays a string whatever it holds."""
    if not isinstance(value, str):
        return repr(value)
    text = json.dumps(value, ensure_ascii=False)
    wants_single = like is not None and like.text.endswith("'") and not re.search("[\"']", value)
    return f"'{text[1:-1]}'" if wants_single else text


def set_argument(call: Expr, name: str, new: str, position: int | None = None) -> Change:
    """Replaces an argument, or adds it by keyword."""
    if given := call.argument(name, position):
        return replace(given, new)
    return add_argument(call, f"{name}={new}")


def add_argument(call: Expr, new: str) -> Change:
    source, given = call.source, sorted([*call.node.args, *call.node.keywords], key=position)
    _, end = source.extent(call.node)
    if not given:
        return Change(source, end - 1, end - 1, new)
    start, last = source.extent(given[-1])
    if last == end:  # a generator expression shares the call's brackets
        return Change(source, start, end, f"({source.text[start:end]}, {new})")
    closing = re.match(r"[\s)]*\)", source.text[last : end - 1])
    last += closing.end() if closing else 0
    return Change(source, last, last, f", {new}")


def remove_argument(call: Expr, argument: Expr) -> Change:
    source, given = call.source, sorted([*call.node.args, *call.node.keywords], key=position)
    index = next(i for i, node in enumerate(given) if argument.node in (node, getattr(node, "value", None)))
    start, end = source.extent(given[index])
    if index + 1 < len(given):
        return Change(source, start, source.extent(given[index + 1])[0], "")
    if index:
        return Change(source, source.text.rindex(",", 0, start), end, "")
    return Change(source, start, source.extent(call.node)[1] - 1, "")


def insert_before(expr: Expr, *lines: str) -> Change:
    """New statements before the one that holds `expr`."""
    statement = expr.statement
    decorators = getattr(statement.node, "decorator_list", None)
    source, indent = expr.source, _indent(statement)
    start = source.offset(decorators[0].lineno) + len(indent or "") if decorators else source.extent(statement.node)[0]
    separator = "; " if indent is None else newline_of(source) + indent
    return Change(source, start, start, "".join(line + separator for line in lines))


def insert_magic(cell: Source, line: int, *lines: str) -> Change:
    """New lines before the top-level statement on a line of a cell. A magic needs a line of its own."""
    for statement in reversed(cell.tree.body):
        first = min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))
        if first <= line <= (statement.end_lineno or 0):
            line = first
    start = cell.offset(line)
    return Change(cell, start, start, "".join(" " * cell.margin + text + newline_of(cell) for text in lines))


def insert_after(expr: Expr, *lines: str) -> Change:
    """New statements after the one that holds `expr`, and after its comment."""
    statement, source = expr.statement, expr.source
    indent, (_, end) = _indent(statement), source.extent(statement.node)
    rest = re.compile(r"[^\r\n]*").match(source.text, end)
    if indent is None or rest is None or re.match(r"\s*;\s*[^\s#]", rest[0]):
        return Change(source, end, end, "".join("; " + line for line in lines))
    return Change(source, rest.end(), rest.end(), "".join(newline_of(source) + indent + line for line in lines))


def remove_statement(expr: Expr) -> Change:
    statement, source = expr.statement, expr.source
    node, parent = statement.node, source.parents[statement.node]
    start, end = source.offset(node.lineno), source.offset(node.end_lineno + 1)
    is_alone_on_its_lines = source.text[start:end].strip() == statement.text
    block = next(part for _, part in ast.iter_fields(parent) if isinstance(part, list) and node in part)
    if is_alone_on_its_lines and (len(block) > 1 or parent is source.tree):
        return Change(source, start, end, "")
    return replace(statement, "pass")


def insert_at_top(source: Source, *lines: str) -> Change:
    """New statements after the imports that a cell or file begins with, and below all that has to come first."""
    newline, indent, body = newline_of(source), " " * source.margin, source.tree.body
    imports = itertools.takewhile(lambda node: isinstance(node, _IMPORTS) or _is_docstring(node), body)
    first = [node for node in body if _is_future(node) or (node is body[0] and _is_docstring(node))]
    last = max([*imports, *first], key=body.index, default=None)
    if last and not any(node.lineno == last.end_lineno for node in body[body.index(last) + 1 :]):
        line = last.end_lineno or 1
        end = source.offset(line) + len(source.lines[line - 1].rstrip("\r\n"))
        return Change(source, end, end, "".join(newline + indent + text for text in lines))
    if first:  # other code follows on its line
        _, end = source.extent(first[-1])
        return Change(source, end, end, "".join(f"; {text}" for text in lines))
    preamble = [number for number, text in enumerate(source.lines[:2], 1) if _PREAMBLE.match(text)]
    start = source.offset(max([source.skipped_lines, *preamble]) + 1)
    return Change(source, start, start, "".join(indent + text + newline for text in lines))


def _is_future(node: ast.stmt) -> bool:
    return isinstance(node, ast.ImportFrom) and node.module == "__future__"


def _is_docstring(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _indent(statement: Expr) -> str | None:
    """None where other code comes first on the line."""
    source = statement.source
    before = source.text[source.offset(statement.node.lineno) : source.extent(statement.node)[0]]
    return None if before.strip() else before


def newline_of(source: Source) -> str:
    return "\r\n" if "\r\n" in source.text else "\n"
