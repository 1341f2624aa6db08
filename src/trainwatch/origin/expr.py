"""`Expr`: a piece of the user's code, together with what its names mean there."""

from __future__ import annotations

import ast
import inspect
import re
import types
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from trainwatch.model.diagnosis import Span
from trainwatch.notebook import syntax
from trainwatch.notebook.history import Notebook
from trainwatch.notebook.source import Source
from trainwatch.origin import names, reading, trail
from trainwatch.origin.texts import Text
from trainwatch.values import MODULE, UNKNOWN, attribute, fields, is_a, is_subclass, library_of


@dataclass(eq=False)
class Scope:
    """A cell's top level, or one call of a function: a live frame, or a call that has returned."""

    notebook: Notebook
    source: Source
    globals: Mapping[str, Any]
    function: syntax.Function | None = None
    locals: Mapping[str, Any] | None = None  # only a live frame has them
    line: int | None = None  # where a live frame stands
    caller: Expr | None = None  # the user's code that led here
    is_direct: bool = True  # whether the arguments of `caller` are this function's arguments
    owner: Any = UNKNOWN  # `self`
    loop_variables: Mapping[str, Any] = field(default_factory=dict)  # of a live comprehension
    column: int = 0  # where on `line` its statement begins

    def at(self, node: ast.AST, part: tuple[Any, ...] = ()) -> Expr:
        return Expr(node, self, part)

    @property
    def chain(self) -> list[Scope]:
        """The scopes of the calls that led here, outermost first, and then this one."""
        return [*self.caller.scope.chain, self] if self.caller else [self]

    def top_level(self, source: Source, namespace: Mapping[str, Any] | None = None) -> Scope:
        if namespace is None:
            namespace = self.globals if source.file else self.notebook.namespace
        return Scope(self.notebook, source, namespace)

    def enter(self, function: Any, caller: Expr | None, owner: Any = UNKNOWN, unwraps: bool = True) -> Scope | None:
        """The inside of one of the user's functions or methods; None for any other value."""
        if is_a(function, types.MethodType):
            function, owner = function.__func__, function.__self__
        while unwraps and is_a(function, types.FunctionType) and "__wrapped__" in fields(function):
            function = fields(function)["__wrapped__"]
        source = self.notebook.source_of(function.__code__) if is_a(function, types.FunctionType) else None
        if source is None:
            return None
        code = function.__code__
        node = syntax.function_at(source.tree, code.co_name, code.co_firstlineno + source.shift(code))
        namespace = function.__globals__ if source.file else self.notebook.namespace
        return Scope(self.notebook, source, namespace, node, caller=caller, owner=owner) if node else None

    def everything(self) -> list[Expr]:
        """All nodes of this function or cell, in the order of the text."""
        return [self.at(node) for node in syntax.walk_scope(self.function or self.source.tree)]

    def definition_of(self, name: str) -> Expr | None:
        """What a name was last assigned."""
        return names.current_definition(self, name)


@dataclass(eq=False)
class Expr:
    """An expression or a statement. `str()` gives its text between backticks, for a sentence."""

    node: Any
    scope: Scope
    # Which part of the value is meant, as in `a, b = expr`: indices, keys, and `names.ITEM` for any element.
    part: tuple[Any, ...] = ()

    def __str__(self) -> str:
        text = " ".join(self.text.split())
        return f"`{text if len(text) <= 70 else text[:67] + '...'}`"

    @property
    def source(self) -> Source:
        return self.scope.source

    @property
    def text(self) -> str:
        return self.source.segment(self.node)

    @property
    def span(self) -> Span:
        # In a chain of calls over several lines, the last call's line is the one that matters.
        callee = self.node.func if isinstance(self.node, ast.Call) else None
        return self.source.span(getattr(callee, "end_lineno", None) or getattr(self.node, "lineno", 1))

    @property
    def where(self) -> str:
        return f"{self.source.label}, line {self.span.line}"

    @cached_property
    def value(self) -> Any:
        """The live value, or `UNKNOWN` if reading it would run code. `Crash.observe` may know more."""
        return reading.read(self)

    def at(self, node: ast.AST, part: tuple[Any, ...] = ()) -> Expr:
        return Expr(node, self.scope, part)

    def piece(self, value: Any, start: int, end: int, **rest: Any) -> Piece:
        """A value that is written inside this string."""
        return Piece(ast.copy_location(ast.Constant(value), self.node), self.scope, (), self.node, start, end, **rest)

    @property
    def whole(self) -> Expr:
        """Without `part`: the loader, where this stands for one of its batches."""
        return self.at(self.node) if self.part else self

    # Around it

    @property
    def parent(self) -> Expr | None:
        node = self.source.parents.get(self.node)
        return self.at(node) if node else None

    def enclosing(self, *kinds: type[ast.AST]) -> Expr | None:
        """The nearest node of one of these kinds, itself included."""
        nodes: list[Any] = [self.node, *self.source.ancestors(self.node)]
        return next((self.at(node) for node in nodes if isinstance(node, kinds)), None)

    @property
    def statement(self) -> Expr:
        return self.enclosing(ast.stmt) or self

    @property
    def label(self) -> str:
        """For a sentence: the name that it is assigned to, or else its own text."""
        parent = self.parent
        is_assigned = parent and isinstance(parent.node, (ast.Assign, ast.AnnAssign)) and parent.node.value is self.node
        if parent and is_assigned and not self.part:
            return str(self.at(getattr(parent.node, "target", None) or parent.node.targets[0]))
        return str(self)

    def walk(self) -> list[Expr]:
        """Itself and all nodes inside it, in the order of the text."""
        return [self, *map(self.at, syntax.walk_scope(self.node))]

    # As a call

    @property
    def called(self) -> str:
        """The last name of what is called; empty if this is no call."""
        return syntax.called_name(self.node)

    @property
    def callee(self) -> Any:
        return self.at(self.node.func).value if isinstance(self.node, ast.Call) else UNKNOWN

    @property
    def receiver(self) -> Expr | None:
        """`x` in `x.view(-1)`, `x.shape` and `x[0]`. A module such as `torch` is no receiver of a call."""
        if isinstance(self.node, (ast.Attribute, ast.Subscript)):
            return self.at(self.node.value)
        if isinstance(self.node, ast.Call) and isinstance(self.node.func, ast.Attribute):
            receiver = self.at(self.node.func.value)
            return None if is_a(receiver.value, types.ModuleType) else receiver
        return None

    @property
    def arguments(self) -> list[Expr]:
        """The positional ones."""
        return [self.at(node) for node in self.node.args] if isinstance(self.node, ast.Call) else []

    @property
    def keywords(self) -> dict[str, Expr]:
        given = self.node.keywords if isinstance(self.node, ast.Call) else ()
        return {keyword.arg: self.at(keyword.value) for keyword in given if keyword.arg}

    def argument(self, name: str, position: int | None = None) -> Expr | None:
        """An argument, by keyword or position. Without `position`, the callee's signature tells it."""
        if name in self.keywords:
            return self.keywords[name]
        if position is None and name in (parameters := positional_parameters(self.callee)):
            position = parameters.index(name)
        if position is None or position >= len(self.arguments):
            return None
        starred = any(isinstance(argument.node, ast.Starred) for argument in self.arguments[: position + 1])
        return None if starred else self.arguments[position]

    def parameter_of(self, given: Expr) -> str:
        """The name under which this call passes one of its arguments; empty if there is no signature to ask."""
        named = [*zip(positional_parameters(self.callee), self.arguments), *self.keywords.items()]
        return next((name for name, each in named if each.node is given.node), "")

    @property
    def operands(self) -> list[Expr]:
        """What goes into this call or operator."""
        if isinstance(self.node, ast.Call):
            spread = [part for a in self.arguments for part in map(self.at, getattr(a.node, "elts", [a.node]))]
            return [*filter(None, [self.receiver]), *spread, *self.keywords.values()]
        if isinstance(self.node, ast.For):
            return [self.at(self.node.iter)]
        return [self.at(node) for node in ast.iter_child_nodes(self.node) if isinstance(node, ast.expr)]

    def inside(self) -> Scope | None:
        """The user's function that this calls: `forward` for a module, `__init__` for a class."""
        callee = self.callee
        if is_a(callee, type):
            return self.scope.enter(attribute(callee, "__init__"), self, owner=None)
        method = attribute(callee, "forward" if is_a(callee, MODULE) else "__call__")
        return self.scope.enter(callee, self) or self.scope.enter(method, self)

    def builds(self, *kinds: type | str) -> bool:
        """Whether this calls the constructor of one of these classes."""
        return not self.part and is_subclass(self.callee, *kinds)

    # Where its value came from

    def trail(self) -> Iterator[Expr]:
        """Itself, then each step back to where its data came from: through assignments, calls, loops and loaders."""
        return trail.trail(self, through_computation=True)

    def aliases(self) -> list[Expr]:
        """Itself, then each step back that is the very same value: assignments, arguments, attributes, returns."""
        return list(trail.trail(self, through_computation=False))

    @property
    def setting(self) -> Expr:
        """The expression that made this value: `10` in `num_classes = 10`, for an argument three calls away."""
        return self.aliases()[-1]


@dataclass(eq=False)
class Piece(Expr):
    """A value inside a string, such as the 128 of `"--size=128"`. It passes for a literal, and is edited like one."""

    host: Any = None  # the node of the string
    start: int = 0
    end: int = 0
    letters: Text = ()
    use: Expr | None = None  # the code that reads it, as `args.size` does
    option: str = ""  # of a command line
    # Where the command line leaves the option out: its default, and what has to be written around a value.
    default: Expr | None = None
    around: tuple[str, str] = ("", "")

    def __str__(self) -> str:
        return f"`{self.value!r}`"

    @property
    def text(self) -> str:
        return self.use.text if self.use else repr(self.value)

    @property
    def span(self) -> Span:
        return self.source.span(self.source.line_at(self.start))

    @property
    def where(self) -> str:
        return f"{self.default.where}, as the default of `{self.option}`" if self.default else super().where

    @property
    def parent(self) -> Expr:
        return self.at(self.host)

    def enclosing(self, *kinds: type[ast.AST]) -> Expr | None:
        return self.parent.enclosing(*kinds)

    def spelling(self, code: str) -> str | None:
        """What to write in its place for this value; None for other code, and for what a string cannot simply hold."""
        try:
            value = ast.literal_eval(code)
        except (ValueError, SyntaxError):
            return None
        kinds = (str,) if type(self.value) is str else (int, type(self.value))
        spaces = "" if " " in str(self.value) else " "
        if type(value) not in kinds or re.search(rf"""[\x00-\x1f"'\\{{}}$%{spaces}]|^$""", str(value)):
            return None
        return f"{self.around[0]}{value}{self.around[1]}"


def positional_parameters(callee: Any) -> list[str]:
    is_library_class = is_a(callee, type) and library_of(type(callee)) in ("builtins", "abc", "typing")
    if is_a(callee, MODULE):
        callee = attribute(callee, "forward")
    if not (is_library_class or is_a(callee, types.FunctionType, types.MethodType, types.BuiltinFunctionType)):
        return []
    try:
        parameters = inspect.signature(callee).parameters.values()
    except (TypeError, ValueError):
        return []
    return [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
