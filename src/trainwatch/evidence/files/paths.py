"""The path that a call could not use, and the literals in the user's code that it was put together from."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass

from trainwatch.capture.crash import Crash
from trainwatch.evidence.once import once_per_crash
from trainwatch.origin.expr import Expr
from trainwatch.values import path_of

_ABSENCE = re.compile(r"(?i)no such file|not found|not exist|non-existent|cannot find|cannot be opened")
_WRITERS = re.compile(r"save|imsave|imwrite|to_(?!datetime)\w+|write_\w+|dump$|touch$|ExcelWriter|tofile|mkdir")
_COPIERS = {"copy", "copy2", "copyfile", "move", "rename"}
_MOST_PIECES = 200


@dataclass(frozen=True)
class Wanted:
    path: str  # as the user's code spelt it
    expr: Expr | None = None
    call: Expr | None = None

    @property
    def is_written(self) -> bool:
        return bool(self.call and self.expr and any(each.node is self.expr.node for each in writes_to(self.call)))

    @property
    def culprit(self) -> Expr | None:
        """The literal that holds the first part of the path which does not exist."""
        part = first_missing(self.path)
        pieces = [piece for piece in pieces_of(self.expr) if piece.node.value in self.path] if self.expr else []
        holding = [piece for piece in pieces if os.path.basename(part) in piece.node.value]
        return next(iter(holding), self.expr and self.expr.setting)


@once_per_crash
def wanted_path(crash: Crash) -> Wanted | None:
    """The path that the error is about, if it really is not there."""
    if not isinstance(crash.error, FileNotFoundError) and not _ABSENCE.search(crash.message):
        return None
    named = path_of(getattr(crash.error, "filename", None))
    for call in reversed(crash.sites):
        for operand in call.operands if isinstance(call.node, ast.Call) else ():
            path = path_of(crash.observe(operand))
            if path and not os.path.exists(path) and _is_about(path, named, crash.message):
                return Wanted(path, operand, call)
    return Wanted(named) if named and not os.path.exists(named) else None


def missing_path(crash: Crash) -> str | None:
    wanted = wanted_path(crash)
    return wanted.path if wanted else None


def _is_about(path: str, named: str | None, message: str) -> bool:
    if named:  # NumPy and matplotlib add an extension
        return os.path.realpath(named) in (os.path.realpath(path) + end for end in ("", ".npy", ".npz", ".png"))
    folder = os.path.dirname(os.path.normpath(path))
    is_folder_named = re.search(rf"directory:? '?(\./)?{re.escape(folder)}\b", message)
    return bool(folder and is_folder_named) or (len(path) > 3 and os.path.normpath(path) in message)


def writes_to(code: Expr) -> Iterator[Expr]:
    """The arguments in this code that may name a file which it writes."""
    for call in code.walk():
        mode = next((part.value for part in (*call.arguments[-2:], *call.keywords.values()) if _is_mode(part)), "r")
        if _WRITERS.match(call.called) or (call.called in ("open", "File", "ZipFile") and mode[0] != "r"):
            yield from call.operands
        elif call.called in _COPIERS:
            yield from call.arguments[1:2]


def tested_path(test: Expr) -> Expr | None:
    """`p` in `os.path.exists(p)` and in `p.is_file()`."""
    return next(iter(test.operands), None) if re.fullmatch("exists|is_?(file|dir)", test.called) else None


def _is_mode(argument: Expr) -> bool:
    return type(argument.value) is str and bool(re.fullmatch(r"[rwax][bt+]*", argument.value))


def first_missing(path: str) -> str:
    """The shortest beginning of a path that does not exist."""
    while (parent := os.path.dirname(path)) and parent != path and not os.path.exists(parent):
        path = parent
    return path


def pieces_of(path: Expr) -> list[Expr]:
    """The string literals that went into a path, from left to right."""
    found, pending, seen = [], [path], set[ast.AST]()
    while pending and len(seen) < _MOST_PIECES:
        step = pending.pop().setting
        if step.node in seen:
            continue
        seen.add(step.node)
        if isinstance(step.node, ast.Constant):
            found += [step] if type(step.node.value) is str and step.node.value and not step.part else []
        elif isinstance(step.node, (ast.Subscript, ast.Attribute)):
            pending.append(step.at(step.node.value))
        elif isinstance(step.node, ast.expr):
            pending += reversed(step.operands)
    return found


def shown(path: str) -> str:
    """With a tab or a line end spelt as it was typed."""
    return re.sub(r"[\x00-\x1f]", lambda found: repr(found[0])[1:-1], path)[-200:]
