"""Strings, letter by letter: where in the user's code each letter is written, or which value it was formatted from."""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from trainwatch.values import is_plain

if TYPE_CHECKING:
    from trainwatch.origin.expr import Expr, Piece

_STRING = re.compile(
    r"""#.*|(?P<prefix>[A-Za-z]{0,2})(?P<quote>'''|\"\"\"|'|")(?P<body>(?:\\[\s\S]|[^\\])*?)(?P=quote)"""
)
_FIELD = r"\{\{|\}\}|(?P<field>\{(?:[^{}]|\{[^{}]*\})*\})|"
_ESCAPE = r"\\\r?\n|\\[\\'\"nt]|"
_ESCAPED = {"\\n": "\n", "\\t": "\t", "\\\n": "", "\\\r\n": "", "\r\n": "\n"}
_SHELL_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|\S)+""")
SPLITS = ("split", "rsplit", "partition", "rpartition")
_LONGEST = 4000
_DEEPEST = 8


class Letter(NamedTuple):
    char: str
    host: Expr  # the literal, or the value that was formatted
    start: int = -1  # its place in the host's cell or file, if it is written there
    end: int = -1


Text = tuple[Letter, ...]


def spelt(text: Text) -> str:
    return "".join(letter.char for letter in text)


def text_of(expr: Expr, depth: int = _DEEPEST) -> Text | None:
    """What `str` makes of a value; None if that is not known."""
    made = expr.setting
    written = _written(made, depth - 1) if depth and not made.part else None
    value = expr.value
    if not is_plain(value):
        return written
    if written is not None and spelt(written) == str(value):
        return written
    return _formatted(expr)


def _formatted(expr: Expr) -> Text | None:
    is_short = is_plain(expr.value) and len(str(expr.value)) <= _LONGEST
    return tuple(Letter(char, expr) for char in str(expr.value)) if is_short else None


def _written(made: Expr, depth: int) -> Text | None:
    node = made.node
    if letters := getattr(made, "letters", None):
        return letters if type(made.value) is str else None
    if isinstance(node, ast.JoinedStr) or (isinstance(node, ast.Constant) and type(node.value) is str):
        return _joined(_scanned(made, depth)) if len(made.text) <= _LONGEST else None
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        is_text = not any(type(each.value) in (int, float) for each in made.operands)
        return _joined(text_of(each, depth) for each in made.operands) if is_text else None
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod):
        template, given = made.operands
        return _filled(template, r"%[sd]", given.operands if isinstance(given.node, ast.Tuple) else [given], depth)
    if made.called == "format" and made.receiver:
        return _filled(made.receiver, r"\{\}", made.arguments, depth)
    return text_of(made.arguments[0], depth) if made.callee is str and made.arguments else None


def _joined(texts: Iterator[Text | None]) -> Text | None:
    parts = list(texts)
    return None if None in parts else tuple(letter for part in parts for letter in part or ())


def _scanned(literal: Expr, depth: int) -> Iterator[Text | None]:
    """The tree has no places inside a string, nor for the strings that stand side by side in one literal."""
    source = literal.source
    fields = (literal.at(node) for node in getattr(literal.node, "values", ()) if isinstance(node, ast.FormattedValue))
    for string in _STRING.finditer(source.text, *source.extent(literal.node)):
        prefix = (string["prefix"] or "").lower()
        units = (_FIELD if "f" in prefix else "") + ("" if "r" in prefix else _ESCAPE) + r"\r\n|[\s\S]"
        for unit in re.compile(units).finditer(source.text, *string.span("body")) if string["quote"] else ():
            if unit.lastgroup == "field":
                yield _field(next(fields, None), depth)
            else:
                yield tuple(Letter(char, literal, *unit.span()) for char in _ESCAPED.get(unit[0], unit[0][-1]))


def _field(field: Expr | None, depth: int) -> Text | None:
    if field is None:
        return None
    is_bare = field.node.conversion < 0 and field.node.format_spec is None
    return text_of(field.at(field.node.value), depth) if is_bare else _formatted(field)


def _filled(template: Expr, place: str, values: Sequence[Expr], depth: int) -> Text | None:
    text = text_of(template, depth)
    places = list(re.finditer(place, spelt(text or ())))
    if text is None or not places or len(places) != len(values):
        return None
    parts: list[Text | None] = []
    end = 0
    for found, value in zip(places, values):
        parts += [text[end : found.start()], text_of(value, depth)]
        end = found.end()
    return _joined(iter([*parts, text[end:]]))


def split(call: Expr) -> list[Text] | None:
    """What a call of `split`, `rsplit`, `partition`, `rpartition` or `shlex.split` gives."""
    if call.called not in SPLITS or not call.operands or (text := text_of(call.operands[0])) is None:
        return None
    if call.receiver is None:
        return shell_words(text) if call.text.startswith("shlex.") else None
    values = [each.value for each in call.arguments]
    if call.keywords or not all(type(value) in (str, int) for value in values):
        return None
    whole, parts, end = spelt(text), [], 0
    gap = len(values[0]) if values and call.called.endswith("split") else 0
    for part in getattr(whole, call.called)(*values):
        start = whole.index(part, end)
        parts.append(text[start : start + len(part)])
        end = start + len(part) + gap
    return parts


def shell_words(text: Text) -> list[Text]:
    words = []
    for word in _SHELL_WORD.finditer(spelt(text)):
        quoted = re.finditer(r""""[^"]*"|'[^']*'""", word[0])
        quotes = {at for each in quoted for at in (each.start(), each.end() - 1)}
        words.append(tuple(letter for at, letter in enumerate(text[slice(*word.span())]) if at not in quotes))
    return words


def piece_of(text: Text, value: Any, use: Expr | None = None, option: str = "") -> Piece | None:
    """These letters as an expression of their own, if they are written in one place."""
    is_unbroken = all(one.end == other.start for one, other in zip(text, text[1:]))
    if not text or text[0].start < 0 or not is_unbroken:
        return None
    return text[0].host.piece(value, text[0].start, text[-1].end, letters=text, use=use, option=option)


def respelt(text: Text, new: str) -> tuple[Piece, str] | None:
    """The one written piece whose change turns a text into another, and what it has to become."""
    end = 0
    for _, letters in itertools.groupby(text, key=lambda letter: letter.host.node):
        start, end = end, end + len(list(letters))
        before, after = spelt(text[:start]), spelt(text[end:])
        fits = new.startswith(before) and new.endswith(after) and len(before + after) <= len(new)
        if fits and (piece := piece_of(text[start:end], spelt(text[start:end]))):
            return piece, new[len(before) : len(new) - len(after)]
    return None


def dotted_part(expr: Expr) -> Piece | None:
    """The `Net` of `"models.Net".rsplit(".", 1)[1]`. Other texts that are split are data, which no patch rewrites."""
    is_at_a_dot = (
        bool(expr.arguments) and type(expr.arguments[0].value) is str and expr.arguments[0].value in (".", ":")
    )
    if not is_at_a_dot or len(expr.part) != 1 or type(index := expr.part[0]) is not int:
        return None
    parts = split(expr) or []
    text = parts[index] if -len(parts) <= index < len(parts) else ()
    return piece_of(text, spelt(text)) if re.fullmatch(r"[^\W\d][\w.]*", spelt(text)) else None
