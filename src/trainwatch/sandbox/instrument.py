"""Rewrites code with calls to the sandbox in it. Every node keeps its place in the text."""

from __future__ import annotations

import ast
from typing import Any

from trainwatch.notebook.source import Source, position
from trainwatch.notebook.syntax import called_name, names_in_text, root_name
from trainwatch.notebook.trees import placed
from trainwatch.sandbox import allocations
from trainwatch.sandbox.observer import Observer

HOOKS = "__trainwatch__"
OWNER = "__trainwatch_owner__"  # `attributes.owner_for`

_TRACED = (
    ast.Name,
    ast.Attribute,
    ast.Subscript,
    ast.Call,
    ast.BinOp,
    ast.UnaryOp,
    ast.Compare,
    ast.ListComp,
    ast.JoinedStr,
)
_SIMPLE = (ast.Assign, ast.AnnAssign, ast.AugAssign, ast.Import, ast.ImportFrom, ast.Return, ast.Continue, ast.Pass)
_LEFT_ALONE = {"annotation", "returns", "pattern"}
_CHECKED_BODIES = (ast.For, ast.While, ast.ExceptHandler, ast.FunctionDef)


class Rewriter:
    """Without an observer, the code does not depend on the sandbox that runs it."""

    def __init__(self, observer: Observer | None, checks_calls: bool) -> None:
        self.places: list[tuple[Source, Any]] = []  # the hooks get a number in it
        self.observer, self._shortens_loops = observer or Observer(), observer is not None
        self._checks_calls = checks_calls

    def rewrite(self, source: Source, node: Any) -> Any:
        """An instrumented copy of a node, or of a list of nodes."""
        if isinstance(node, list):
            return [new for old in node for new in self._with_marks(source, old, self.rewrite(source, old))]
        if not isinstance(node, ast.AST) or not node._fields:
            return node
        parts = {
            name: part if name in _LEFT_ALONE else self.rewrite(source, part) for name, part in ast.iter_fields(node)
        }
        new: Any = ast.copy_location(type(node)(**parts), node)
        loads = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
        if isinstance(node, _CHECKED_BODIES):
            has_docstring = isinstance(node, ast.FunctionDef) and ast.get_docstring(node, clean=False) is not None
            new.body.insert(int(has_docstring), _statement(_hook(node, "check")))
        if isinstance(node, ast.For) and self._shortens_loops:
            new.iter = _hook(node.iter, "loop", self._place(source, node), new.iter)
        if (maker := called_name(node)) in allocations.MAKERS and not self._makes_a_fake(node):
            _check_sizes(new, maker)
        if isinstance(node, ast.Call) and (names := names_in_text(node)):  # a library looks for them among the globals
            copying: Any = ast.parse(f"__builtins__.with_copies_of({names})").body[0]
            new.keywords.append(ast.keyword(None, placed(copying, node, is_forced=True).value))
        if isinstance(node, ast.Call) and self._checks_calls:
            new.func = _hook(node.func, "callee", new.func)
        if isinstance(node, ast.Subscript) and not loads and self._checks_calls:
            new.value = _hook(node.value, "container", new.value)
        if isinstance(node, ast.ClassDef):
            new.decorator_list.append(_hook(node, "own").func)
        if isinstance(node, ast.Attribute) and not loads:
            new.value = _hook(node.value, "target", new.value)
        if isinstance(node, ast.Attribute) and loads:
            owner = ast.Call(ast.Name(OWNER, ast.Load()), [new.value, ast.Constant(node.attr)], [])
            new.value = ast.copy_location(owner, node.value)
        if loads and self._can_trace(node) and self.observer.traces(source, node):
            new = _hook(node, "seen", self._place(source, node), new)
        return new

    def _makes_a_fake(self, call: Any) -> bool:
        is_torchs = root_name(call.func) == "torch" or called_name(call) in ("expand", "repeat")
        return self.observer.has_fake_tensors and is_torchs

    def _can_trace(self, node: ast.AST) -> bool:
        return isinstance(node, _TRACED) or (self.observer.traces_constants and isinstance(node, ast.Constant))

    def _with_marks(self, source: Source, old: Any, new: Any) -> list[Any]:
        if isinstance(old, ast.Delete):  # a global is copied when it is first read, and only then can it be deleted
            names = [target for target in old.targets if isinstance(target, ast.Name)]
            note = ast.parse(f"__builtins__.deleted.update({[name.id for name in names]})").body[0]
            reads = (_statement(ast.copy_location(ast.Name(name.id, ast.Load()), name)) for name in names)
            return [*reads, new, placed(note, old, is_forced=True)]
        if isinstance(old, ast.Assign) and self.observer.has_substitute(source, old):
            new = self._with_substitute(source, old, new)
        begun = []
        if isinstance(old, _SIMPLE) and self.observer.traces(source, old):
            begun = [_statement(_hook(old, "seen", self._place(source, old), ast.Constant(None)))]
        if not self._is_watched(source, old):
            return [*begun, new]
        if isinstance(new, ast.Return):
            new.value = _hook(old, "passed", *filter(None, [new.value]))
            return [*begun, new]
        if isinstance(new, (ast.For, ast.While, ast.With)):
            new.body.insert(0, _statement(_hook(old, "passed")))
        return [*begun, new, _statement(_hook(old, "passed"))]

    def _with_substitute(self, source: Source, old: ast.Assign, new: ast.Assign) -> ast.Try:
        instead = ast.Assign(new.targets, _hook(old, "substitute", self._place(source, old)))
        handler = ast.ExceptHandler(_hook(old, "Stop").func, None, [ast.copy_location(instead, old)])
        return ast.copy_location(ast.Try([new], [ast.copy_location(handler, old)], [], []), old)

    def _is_watched(self, source: Source, node: Any) -> bool:
        """By its place, as code that goes on after a failure is made of copies of the nodes."""
        if self.observer.watched is None or not isinstance(node, ast.stmt):
            return False
        home, watched = self.observer.watched
        return (source.key, type(node), position(node)) == (home.key, type(watched), position(watched))

    def _place(self, source: Source, node: ast.AST) -> ast.expr:
        self.places.append((source, node))
        return ast.Constant(len(self.places) - 1)


def _hook(at: ast.AST, name: str, *args: ast.expr) -> ast.Call:
    function = ast.copy_location(ast.Attribute(ast.Name(HOOKS, ast.Load()), name, ast.Load()), at)
    return ast.copy_location(ast.Call(function, list(args), []), at)


def _check_sizes(call: ast.Call, maker: str) -> None:
    """The arguments pass through a hook, so that the call itself gets no frame around it."""
    call.args = [ast.Starred(_hook(call, "sized", ast.Constant(maker), *call.args), ast.Load())]
    for keyword in call.keywords:
        if keyword.arg in allocations.SIZE_KEYWORDS:
            checked = _hook(keyword.value, "sized", ast.Constant(keyword.arg), keyword.value)
            keyword.value = ast.Subscript(checked, ast.Constant(0), ast.Load())


def _statement(value: ast.expr) -> ast.stmt:
    return ast.copy_location(ast.Expr(value), value)
