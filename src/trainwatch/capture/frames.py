"""The frames of a traceback, each with the user's expression that it stands at."""

from __future__ import annotations

import ast
import dataclasses
import inspect
import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from types import CodeType, TracebackType
from typing import Any

from trainwatch.libraries.pytorch import DEFAULT_DEVICE_MODE, MODULE_CALLS
from trainwatch.notebook import syntax
from trainwatch.notebook.history import Notebook
from trainwatch.notebook.places import failing_node, statement_column
from trainwatch.notebook.source import Source, position
from trainwatch.origin.expr import Expr, Scope
from trainwatch.sandbox.namespaces import visible_names
from trainwatch.values import UNKNOWN

_COMPREHENSIONS = {"<listcomp>", "<dictcomp>", "<setcomp>", "<genexpr>"}
# Library frames that pass their arguments on unchanged.
_PLUMBING = {*MODULE_CALLS, "inner", "decorate_context", "wrapper", "__call__"}
_MOST_FRAMES = 120  # a RecursionError has thousands


@dataclass(frozen=True, eq=False)
class Frame:
    code: CodeType
    module: str
    line: int
    locals: Mapping[str, Any]
    expr: Expr | None  # None in a library

    @property
    def function(self) -> str:
        return self.code.co_name

    def __getitem__(self, name: str) -> Any:
        return self.locals.get(name, UNKNOWN)


def read_frames(traceback: TracebackType | None, notebook: Notebook) -> list[Frame]:
    """Outermost first, from the user's first frame on."""
    entries = []
    while traceback is not None:
        entries.append(traceback)
        traceback = traceback.tb_next
    if len(entries) > _MOST_FRAMES:
        del entries[_MOST_FRAMES // 2 : -_MOST_FRAMES // 2]
    frames: list[Frame] = []
    for entry in entries:
        frame = entry.tb_frame
        module = str(frame.f_globals.get("__name__"))
        source = notebook.source_of(frame.f_code)
        expr = _expression(entry, source, notebook, frames) if source else None
        if not module.startswith("trainwatch.") and module != DEFAULT_DEVICE_MODE:
            frames.append(Frame(frame.f_code, module, entry.tb_lineno, frame.f_locals, expr))
    return frames[next((index for index, frame in enumerate(frames) if frame.expr), 0) :]


def sites_inside_magics(frames: list[Frame]) -> list[Expr]:
    """Where the user's frames stand, less the frame of a cell that only calls `%%time`."""
    own = [(frame.code.co_filename, frame.expr) for frame in frames if frame.expr]
    is_timed = len(own) > 1 and own[1][0].startswith("<timed ")
    return [expr for _, expr in own[is_timed:]]


def _expression(entry: TracebackType, source: Source, notebook: Notebook, outer: list[Frame]) -> Expr | None:
    frame, code = entry.tb_frame, entry.tb_frame.f_code
    node = failing_node(entry, source)
    if node is None:
        return None
    node = _generator_call(node, entry, notebook) or node
    between = list(itertools.takewhile(lambda other: other.expr is None, reversed(outer)))
    caller = outer[-len(between) - 1].expr if len(between) < len(outer) else None
    functions = [a for a in source.ancestors(node) if isinstance(a, syntax.FUNCTIONS) and _is_in_body(a, node)]
    function = functions[0] if functions else None
    if code.co_name in _COMPREHENSIONS and caller and (caller.source, caller.scope.function) == (source, function):
        variables = {**caller.scope.loop_variables, **frame.f_locals}
        return dataclasses.replace(caller.scope, loop_variables=variables).at(node)
    is_comprehension = code.co_name in _COMPREHENSIONS
    is_method = bool(function and isinstance(source.parents.get(function), ast.ClassDef) and code.co_argcount)
    return Scope(
        notebook,
        source,
        visible_names(frame.f_globals),
        function,
        locals=frame.f_locals if frame.f_locals is not frame.f_globals else None,
        line=position(node)[0],
        column=statement_column(source, node, position(node)[0]),
        caller=caller,
        is_direct=all(other.function in _PLUMBING for other in between) and not is_comprehension,
        owner=frame.f_locals.get(code.co_varnames[0])
        if is_method and code.co_varnames[0] in ("self", "cls")
        else UNKNOWN,
        loop_variables=frame.f_locals if is_comprehension else {},
    ).at(node)


def _generator_call(node: ast.AST, entry: TracebackType, notebook: Notebook) -> ast.AST | None:
    """`folds.split(X, y)` works only once `for`, `next` or `list` asks for an item, and Python then blames those."""
    is_consumer = isinstance(node, ast.For) or syntax.called_name(node) in ("next", "list")
    below = entry.tb_next
    while is_consumer and below and not notebook.source_of(code := below.tb_frame.f_code):
        if code.co_flags & inspect.CO_GENERATOR:
            calls = (each for each in ast.walk(getattr(node, "iter", node)) if syntax.called_name(each) == code.co_name)
            if call := next(calls, None):
                return call
        below = below.tb_next
    return None


def _is_in_body(function: syntax.Function, node: ast.AST) -> bool:
    first = function.body if isinstance(function, ast.Lambda) else function.body[0]
    return position(node)[:2] >= position(first)[:2]


def below_the_user(frames: list[Frame]) -> list[Frame]:
    """The library's frames that the user's innermost call has led to."""
    return frames[max((index + 1 for index, frame in enumerate(frames) if frame.expr), default=0) :]
