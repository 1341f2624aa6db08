"""The user's classes: where one is defined, and what its constructors set."""

from __future__ import annotations

import ast
import types
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from trainwatch.origin import branches, names, rivals
from trainwatch.values import UNKNOWN, attribute

if TYPE_CHECKING:
    from trainwatch.origin.expr import Expr, Scope


def set_by_class(scope: Scope, owner: Any, name: str, call: Expr | None) -> Expr | None:
    """The value of `self.name = ...` in the owner's constructors, unless another method has set it anew."""
    classes = (call.callee if owner is None and call else type(owner)).__mro__
    held = UNKNOWN if owner is None else attribute(owner, name)
    constructors = list(_constructors(scope, classes, owner, call))
    first = rivals.settled((each for init in constructors for each in _stores(init, name)), held)
    if first and (held is UNKNOWN or rivals.gives(first, held)):
        return first
    later = [
        made for method in _methods(scope, classes, owner, name, constructors) for made, _ in _stores(method, name)
    ]
    if first and not rivals.is_refuted(first, held):  # `self.rows = self.rows[:10]` leaves its origin as it is
        later = [made for made in later if made is None or f".{name}" not in made.text]
    return rivals.settled(((made, False) for made in (*later, *filter(None, [first]))), held)


def _constructors(scope: Scope, classes: tuple[type, ...], owner: Any, call: Expr | None) -> Iterator[Scope]:
    for cls in classes:
        if init := scope.enter(vars(cls).get("__init__"), call, owner):
            yield init
            call = next((expr for expr in init.everything() if expr.called == "__init__"), None)


def _methods(scope: Scope, classes: tuple[type, ...], owner: Any, name: str, inits: list[Scope]) -> Iterator[Scope]:
    """The others that mention a name. One that a constructor calls gets its arguments from there."""
    for cls in classes:
        for key, member in list(vars(cls).items()):
            is_relevant = type(member) is types.FunctionType and name in member.__code__.co_names
            if is_relevant and key != "__init__":
                calls = [each for init in inits for each in init.everything() if each.called == key]
                yield from filter(None, [scope.enter(member, calls[0] if len(calls) == 1 else None, owner)])


def _stores(method: Scope, name: str) -> Iterator[rivals.Rival]:
    for store in reversed(method.everything()):
        is_store = isinstance(store.node, ast.Attribute) and isinstance(store.node.ctx, ast.Store)
        if is_store and store.node.attr == name and isinstance(store.node.value, ast.Name):
            made = names.assigned(store)
        elif store.called == "register_buffer" and len(store.arguments) > 1 and store.arguments[0].value == name:
            made = store.arguments[1]
        else:
            continue
        if (has_run := branches.has_run(store)) is not False:
            yield made, bool(has_run)


def class_definition(scope: Scope, cls: type) -> Expr | None:
    """The `class` statement of one of the user's classes."""
    for member in list(vars(cls).values()):
        if (inner := scope.enter(member, None)) and inner.function:
            return inner.top_level(inner.source).at(inner.function).enclosing(ast.ClassDef)
    in_notebook = vars(cls).get("__module__") == "__main__" and scope.notebook.runs
    found = in_notebook and scope.top_level(scope.notebook.runs[-1].source).definition_of(cls.__name__)
    return found if found and isinstance(found.node, ast.ClassDef) else None
