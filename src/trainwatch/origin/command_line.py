"""The words of a command line that a notebook puts together: in a list, a string, `*argv`, `sys.argv` or `%run`."""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from trainwatch.notebook import syntax
from trainwatch.notebook.source import MAGIC, position
from trainwatch.origin import branches, names, stores, texts
from trainwatch.origin.texts import Letter, Text

if TYPE_CHECKING:
    from trainwatch.origin.expr import Expr

PARSING = ("parse_args", "parse_known_args", "parse_intermixed_args", "parse_known_intermixed_args")

_CHANGING = ("append", "extend", "insert", "remove", "pop", "clear")
_RUN = re.compile(r"%run\s(?P<words>(?:\\\r?\n|[^\r\n])*)")
_RUN_UNIT = re.compile(r"\\\r?\n|\$\{?(?P<bare>\w+)\}?|\{(?P<braced>\w+)\}|.")
_DEEPEST = 12


@dataclass(frozen=True, eq=False)
class Word:
    letters: Text
    item: Expr | None = None  # where it is an item of a list, or an argument

    def __str__(self) -> str:
        return texts.spelt(self.letters)


@dataclass(frozen=True, eq=False)
class Opening:
    """A place in a cell at which one more word can be written."""

    host: Expr
    offset: int
    before: str
    after: str = ""


@dataclass(frozen=True, eq=False)
class Line:
    words: tuple[Word, ...] = ()
    opening: Opening | None = None


def parsed_by(call: Expr) -> Line | None:
    """What a call of `parse_args` reads; None unless all of it is known."""
    given = call.argument("args", 0)
    if given is not None and not (isinstance(given.setting.node, ast.Constant) and given.setting.value is None):
        return _line(given, _DEEPEST)
    whole = _system_line(call)
    return whole and replace(whole, words=whole.words[1:])


def _line(expr: Expr, depth: int) -> Line | None:
    steps = expr.aliases()
    end = next((at for at, step in enumerate(steps) if _is_system_line(step)), len(steps) - 1)
    line = _made(steps[end], depth - 1) if depth and not steps[end].part else None
    for step in reversed(steps[: end + 1]):
        if line and isinstance(step.node, ast.Name) and (bound := names.binding(step)):
            line = _changed(line, bound, step, depth - 1)
    return line


def _is_system_line(expr: Expr) -> bool:
    return getattr(expr.node, "attr", "") == "argv" and expr.receiver is not None and expr.receiver.value is sys


def _made(made: Expr, depth: int) -> Line | None:
    node = made.node
    if _is_system_line(made):
        return _system_line(made)
    if isinstance(node, (ast.List, ast.Tuple)):
        return _listed(made, made.operands, depth)
    if isinstance(node, (ast.BinOp, ast.AugAssign)) and isinstance(node.op, ast.Add):
        return _joined(_line(each, depth) for each in made.operands)
    if isinstance(node, ast.Subscript) and type(cut := made.at(node.slice).value) is slice:
        whole = _line(made.at(node.value), depth)
        return whole and Line(whole.words[cut], whole.opening if cut.stop is None else None)
    if (made.callee is list or made.callee is tuple or made.called in ("copy", "deepcopy")) and len(made.operands) == 1:
        return _line(made.operands[0], depth)
    if made.called == "split" and (words := texts.split(made)) is not None:
        is_at_spaces = len(made.operands) == 1 or made.operands[1].text[1:-1] == " "
        return _of_string(words, texts.text_of(made.operands[0]) if is_at_spaces else None)
    return _gathered(made, depth) if isinstance(node, ast.Name) else None


def _gathered(use: Expr, depth: int) -> Line | None:
    """What a function has got as `*argv`."""
    bound, function, call = names.binding(use), use.scope.function, use.scope.caller
    if (
        not (bound and function and call and call.called and use.scope.is_direct)
        or bound.node is not function.args.vararg
    ):
        return None
    named = len(names.positional_names(use.scope))
    if len(call.arguments) < named or any(isinstance(each.node, ast.Starred) for each in call.arguments[:named]):
        return None
    return _listed(call, call.arguments[named:], depth)


def _listed(holder: Expr, items: list[Expr], depth: int) -> Line | None:
    line = _joined(_item(item, depth) for item in items)
    if line is None or holder.source.file:
        return line
    written = holder.arguments if holder.called else items
    quote = '"' if '"' in holder.text or "'" not in holder.text else "'"
    if written:
        opening = Opening(holder, holder.source.extent(written[-1].node)[1], f", {quote}", quote)
    elif holder.keywords or isinstance(holder.node, ast.Tuple):
        return line
    else:
        opening = Opening(holder, holder.source.extent(holder.node)[1] - 1, quote, quote)
    return _joined([line, Line((), opening)])


def _item(item: Expr, depth: int) -> Line | None:
    if isinstance(item.node, ast.Starred):
        return _line(item.at(item.node.value), depth)
    text = texts.text_of(item)
    return None if text is None else Line((Word(text, item),))


def _joined(lines: Iterable[Line | None]) -> Line | None:
    """A new word goes into the outermost call, which is this run's alone, and there to the end."""
    words: list[Word] = []
    openings: list[Opening] = []
    for line in lines:
        if line is None:
            return None
        words += line.words
        openings += filter(None, [line.opening])
    return Line(tuple(words), min(reversed(openings), key=lambda each: len(each.host.scope.chain), default=None))


def _of_string(words: list[Text], whole: Text | None) -> Line:
    last = next((letter for letter in reversed(whole or ()) if not letter.char.isspace()), None)
    is_open = last is not None and last.start >= 0 and not last.host.source.file
    return Line(tuple(map(Word, words)), Opening(last.host, last.end, " ") if last and is_open else None)


def _changed(line: Line, bound: Expr, use: Expr | None, depth: int) -> Line | None:
    """After the calls of `append` and its like that lie between the assignment of a list and its use."""
    name = getattr(bound.node, "arg", None) or bound.text
    scopes = [bound.scope]
    if use and not _is_beside(use, bound):
        scopes.append(use.scope)
    for call in (each for scope in scopes for each in scope.everything() if each.called in _CHANGING):
        ends_at = position(use.node)[:2] if use and _is_beside(call, use) else (branches.END, 0)
        begins_at = position(bound.node)[:2] if _is_beside(call, bound) else (0, 0)
        if call.receiver and call.receiver.text == name and begins_at < position(call.node)[:2] < ends_at:
            has_run = branches.has_run(call, ends_at[0])
            after = _after(line, call, depth) if has_run else line
            if has_run is None or after is None:
                return None
            line = after
    return line


def _is_beside(one: Expr, other: Expr) -> bool:
    return one.source is other.source and one.scope.function is other.scope.function


def _after(line: Line, call: Expr, depth: int) -> Line | None:
    given = call.arguments
    if call.called in ("append", "extend") and len(given) == 1:
        return _joined([line, (_item if call.called == "append" else _line)(given[0], depth)])
    if call.called == "insert" and len(given) == 2 and type(at := given[0].value) is int:
        return _joined([replace(line, words=line.words[:at]), _item(given[1], depth), Line(line.words[at:])])
    return None


def _system_line(use: Expr) -> Line | None:
    """`sys.argv`, with the program's name. That of the kernel itself is written nowhere."""
    script = _script_line(use) if use.scope.chain[0].source.file else None
    for store in stores.stores_before(use, "argv"):
        if script and not store.source.file:
            break
        if store.text in ("sys.argv", "sys.argv[:]", "sys.argv[1:]") and (made := names.assigned(store)):
            is_plain_store = made.node is not store.statement.node
            line = _line(made, _DEEPEST) if is_plain_store and branches.has_run(store) else None
            line = _joined([Line((Word(()),)), line]) if store.text.endswith("[1:]") else line
            return line and _changed(line, store, None, _DEEPEST)
    return script


def _script_line(use: Expr) -> Line | None:
    """That of the `%run` which has failed."""
    run = use.scope.notebook.runs[-1]
    top, source = use.scope.top_level(run.source), run.source
    magics = [each for each in top.everything() if each.called == MAGIC and each.span.source.startswith("%run")]
    if len(magics) > 1:
        running = source.tree.body[: len(run.traces)][-1:]
        magics = [each for each in magics if syntax.top_statement(source, each.node) in running]
    written = _RUN.search(source.text, source.offset(magics[0].node.lineno)) if len(magics) == 1 else None
    if written is None:
        return None
    letters: list[Letter] = []
    for unit in _RUN_UNIT.finditer(source.text, *written.span("words")):
        made = top.definition_of(unit[unit.lastgroup]) if unit.lastgroup else None
        if unit.lastgroup and (made is None or (filled := texts.text_of(made)) is None):
            return None
        letters += filled if made and filled else [Letter(unit[0][-1], magics[0], *unit.span())]
    words = texts.shell_words(tuple(letters))
    while words and texts.spelt(words[0]).startswith("-"):  # those of `%run` itself
        del words[0]
    line = _of_string(words, None)
    return replace(line, opening=Opening(magics[0], written.start() + len(written[0].rstrip()), " "))
