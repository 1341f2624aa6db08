"""A checksum of all that an expression can read in a run: its variables, the user's code behind them, and so on.

Of the user's objects it takes only the attributes that this code names. An app's loader thus leaves out its model.
"""

from __future__ import annotations

import ast
import gc
import hashlib
import types
from collections.abc import Callable, Iterator
from typing import Any

from trainwatch.libraries.static import attributes, class_dict, class_name, mro
from trainwatch.notebook import syntax
from trainwatch.sandbox import Sandbox
from trainwatch.sandbox.guard import Barrier
from trainwatch.sandbox.natives import hooks_of
from trainwatch.sandbox.shadows import is_users_class
from trainwatch.values import ARRAY, MODULE, TENSOR, UNKNOWN, fields, is_a, is_iterator, numbers_of, type_name

_MOST_VALUES = 200_000
_ATOMS = (int, float, complex, str, bytes, range, type(None), "pathlib.PurePath", "numpy.generic", "torch.dtype")
_READ_BY_NAME = (types.ModuleType, types.SimpleNamespace, "argparse.Namespace")
_READS_ALL = {"__dict__", "vars", "asdict", "astuple", "getattr"}
_BY_CHANCE = ("torch.utils.data.Subset", "indices")  # a wider model draws more numbers before the split


class _Unreadable(Exception):
    pass


def checksum_of_inputs(
    expression: ast.expr, scope: ast.AST, variable: Callable[[str], Any], box: Sandbox
) -> str | None:
    """`scope` is the function or cell around the expression. None where an input cannot be read."""
    inputs = _Inputs(box)
    try:
        inputs.add_expression(expression, scope, variable)
        return inputs.checksum()
    except _Unreadable:
        return None


class _Inputs:
    def __init__(self, box: Sandbox) -> None:
        self._box = box
        self._sum = hashlib.sha256()
        self._waiting: list[Any] = []
        self._met: dict[int, Any] = {}
        self._named: set[str] = set()  # the attributes that the code reads
        self._unnamed: list[tuple[str, Any]] = []  # the members that it has not named so far

    def add_expression(self, expression: ast.expr, scope: ast.AST, variable: Callable[[str], Any]) -> None:
        for name in self._note_code(expression):
            value = variable(name)
            if not is_iterator(value):
                self._waiting.append(value)
                continue
            # An iterator is used up, but the line that made it tells what it went over.
            made = list(_assignments(scope, name))
            if len(made) != 1 or made[0].lineno >= expression.lineno:
                raise _Unreadable
            self.add_expression(made[0].value, scope, variable)

    def checksum(self) -> str:
        while self._waiting:
            while self._waiting:
                self._add(self._waiting.pop())
            if self._named & _READS_ALL:
                self._named.update(name for name, _ in self._unnamed if not name.startswith("_"))
            self._waiting = [member for name, member in self._unnamed if name in self._named]
            self._unnamed = [(name, member) for name, member in self._unnamed if name not in self._named]
        return self._sum.hexdigest()

    def _note(self, text: str) -> None:
        self._sum.update(text.encode(errors="replace") + b"\0")

    def _note_code(self, node: ast.AST) -> list[str]:
        """Gives the variables that it reads."""
        self._note(ast.dump(node))
        parts = list(ast.walk(node))
        self._named.update(part.attr for part in parts if isinstance(part, ast.Attribute))
        self._named.update(_READS_ALL & set(map(syntax.called_name, parts)))
        texts = [part.value for part in parts if isinstance(part, ast.Constant) and type(part.value) is str]
        self._named.update(texts)
        self._waiting += texts
        return sorted({part.id for part in parts if isinstance(part, ast.Name)})

    def _add(self, value: Any) -> None:
        if is_a(value, *_ATOMS) and not is_users_class(type(value)):
            if self._box.has_written(value):
                raise _Unreadable
            self._note(repr(value))
        elif type(value) is not Barrier and id(value) not in self._met:
            self._met[id(value)] = value
            if len(self._met) > _MOST_VALUES or is_iterator(value):
                raise _Unreadable
            self._note(class_name(value) if is_a(value, type) else type_name(value))
            self._waiting += self._parts(value)

    def _parts(self, value: Any) -> Iterator[Any]:
        if is_a(value, types.FunctionType):
            yield from self._parts_of_function(value)
        elif is_a(value, type):
            self._offer_members(value, is_called=True)
        elif is_a(value, ARRAY, TENSOR):
            numbers = numbers_of(value)
            if numbers is None:
                raise _Unreadable
            self._note(f"{value.shape} {value.dtype}")
            yield numbers.tolist() if numbers.dtype.hasobject else hashlib.sha256(numbers.tobytes()).digest()
        elif is_a(value, dict):
            yield from (part for pair in dict.items(value) for part in pair)
        elif is_a(value, list, tuple, set, frozenset):
            yield from value
        elif is_a(value, *_READ_BY_NAME) or is_users_class(type(value)):
            self._offer_members(type(value), is_called=False)
            self._unnamed += sorted(attributes(value).items(), key=lambda pair: pair[0])
            yield from attributes(value).values() if is_a(value, MODULE) else ()
        elif own := attributes(value):
            kind, random_part = _BY_CHANCE
            yield from (member for name, member in own.items() if not (name == random_part and is_a(value, kind)))
        else:  # a method, a partial, a property
            yield from (part for part in gc.get_referents(value) if part is not type(value))

    def _offer_members(self, cls: type, is_called: bool) -> None:
        for base in filter(is_users_class, mro(cls)):
            for name, member in class_dict(base).items():
                is_special = name.startswith("__") or name == "forward"  # a library calls these
                if is_special and is_a(member, types.FunctionType) and (is_called or name != "__init__"):
                    self._waiting.append(member)
                else:
                    self._unnamed.append((name, member))

    def _parts_of_function(self, function: types.FunctionType) -> Iterator[Any]:
        code, hooks = function.__code__, hooks_of(function.__globals__)
        self._note(code.co_name)
        if hooks:
            yield from (cell for name, cell in zip(code.co_freevars, function.__closure__ or ()) if name != "__class__")
        yield fields(function).get("__wrapped__")
        if source := hooks and hooks.sources.get(code.co_filename):
            node = syntax.function_at(source.tree, code.co_name, code.co_firstlineno)
            if node is None:
                raise _Unreadable
            names = (name for name in self._note_code(node) if name not in syntax.local_names(node))
            yield from (global_of(function.__globals__, name) for name in names)
            yield function.__defaults__, function.__kwdefaults__


def _assignments(scope: ast.AST, name: str) -> Iterator[ast.Assign]:
    for node in syntax.walk_scope(scope):
        if isinstance(node, ast.Assign) and name in map(syntax.bound_name, node.targets):
            yield node


def global_of(namespace: dict[str, Any], name: str) -> Any:
    try:
        return namespace[name] if name in namespace else namespace["__builtins__"][name]
    except KeyError:
        return UNKNOWN
