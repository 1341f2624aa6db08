"""The call in the user's code that built a live object."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from trainwatch.libraries.pytorch import ORIGINAL
from trainwatch.notebook import syntax
from trainwatch.notebook.source import Source, position
from trainwatch.origin import classes, names
from trainwatch.origin.objects import locate, name_of, variables
from trainwatch.values import LOADER, UNKNOWN, Role, attribute, fields, type_name

if TYPE_CHECKING:
    from trainwatch.origin.expr import Expr, Scope

_KEEPS_THE_OBJECT = {"to", "cuda", "cpu", "float", "double", "half", "train", "eval", "requires_grad_", "apply", "fit"}


def construction(scope: Scope, target: object) -> Expr | None:
    """The call in the user's code that built an object. No hook on construction is needed."""
    found = locate(scope, target)
    call = None
    if found:
        owner, name, route = found
        if route and (swapped := _swapped_in(owner, name, target)):
            return swapped
        parent = (owner.locals or owner.globals).get(name)
        call = builder(owner.definition_of(name))
        if parent is owner.owner and (own := _builder_of_self(owner)):
            if not route:
                return own
            call = own
        for key, child in route:
            if (inner := _child_builder(call or _search(scope, parent), parent, key)) is None:
                break
            call, parent = inner, child
        if call and call.callee is type(target) and parent is target:
            return call
    return (call and _search(call.inside() or call.scope, target, nearby=True)) or _search(scope, target)


def _builder_of_self(method: Scope) -> Expr | None:
    """`App(argv)` for the `self` of `App(argv).main()`, also where the class was looked up by its name."""
    call = method.caller if method.is_direct else None
    if call and getattr(method.function, "name", "") != "__init__":
        call = builder(call.receiver)
    if call is None or call.part or not isinstance(call.node, ast.Call):
        return None
    is_looked_up = call.callee is UNKNOWN and isinstance(call.node.func, (ast.Call, ast.Subscript))
    return call if is_looked_up or call.callee is type(method.owner) else None


def _swapped_in(scope: Scope, root: str, target: object) -> Expr | None:
    """The call in `model.fc = nn.Linear(...)`, where a cell has put that in since `model` was bound."""
    path = name_of(scope, target)
    for run in reversed(scope.notebook.runs) if scope.function is None else ():
        for statement in reversed(run.source.tree.body) if root in run.source.words else ():
            if isinstance(statement, ast.Assign) and statement.lineno < (run.failed_line or sys.maxsize):
                assigned = ast.unparse(statement.targets[0])
                if assigned == root:
                    return None
                if assigned == path:
                    call = builder(scope.top_level(run.source).at(statement.value))
                    return call if call and call.callee is type(target) else None
    return None


def builder(expr: Expr | None) -> Expr | None:
    """The call that made the object, past `.to(device)` and its like."""
    call = expr and expr.setting
    while call and call.called in _KEEPS_THE_OBJECT and call.receiver:
        call = call.receiver.setting
    return call


def _child_builder(call: Expr | None, parent: Any, key: Any) -> Expr | None:
    if call is None:
        return None
    if key == ORIGINAL and call.called == "compile":
        return builder(call.argument("model", 0))
    if type(key) is str:
        given = classes.set_by_class(call.scope, parent, key, call) or call.argument(key)
        return builder(given or _named_layer(call, key))
    layers = call.arguments if call.builds(Role.SEQUENTIAL) else call.arguments[:1] or [call]
    if len(layers) > 1 or (layers and layers[0].builds(Role.NETWORK)):
        is_spelt_out = not any(isinstance(layer.node, ast.Starred) for layer in layers)
        return builder(layers[key]) if is_spelt_out and type(key) is int and key < len(layers) else None
    listed = layers[0].at(getattr(layers[0].node, "value", layers[0].node)).setting
    if isinstance(listed.node, (ast.ListComp, ast.GeneratorExp)):
        return builder(listed.at(listed.node.elt))
    element = names.select(listed, (key if type(key) is int else key[0],))
    return None if element.part else builder(element)


def _named_layer(call: Expr, key: str) -> Expr | None:
    """From the table that `Sequential` or `ModuleDict` is given: a dict, keywords or a list of pairs."""
    table = call.arguments[0].setting if call.arguments and call.called in ("Sequential", "ModuleDict") else None
    if table and table.called in ("OrderedDict", "dict"):
        table = table.arguments[0].setting if table.arguments else table
    if table is None or key in table.keywords:
        return table and table.keywords[key]
    pairs: list[Any] = [getattr(pair, "elts", ()) for pair in getattr(table.node, "elts", ())]
    pairs += zip(table.node.keys, table.node.values) if isinstance(table.node, ast.Dict) else ()
    return next(
        (table.at(pair[1]) for pair in pairs if len(pair) == 2 and getattr(pair[0], "value", None) == key), None
    )


def _search(scope: Scope, target: object, nearby: bool = False) -> Expr | None:
    """The one call of the object's class whose arguments agree with it."""
    name = type_name(target)
    calls = [e for e in scope.everything() if e.called == name] if nearby else calls_named(scope, name)
    fitting = [call for call in calls if call.callee is type(target) and _agrees(call, target)]
    return fitting[0] if len({call.source.text + str(position(call.node)) for call in fitting}) == 1 else None


def _agrees(call: Expr, target: object) -> bool:
    numbers = {name: value for name, value in fields(target).items() if type(value) is int}
    given = {name: argument.value for name in numbers if (argument := call.argument(name))}
    return all(value == numbers[name] for name, value in given.items() if type(value) is int)


def calls_named(scope: Scope, name: str) -> Iterator[Expr]:
    """All calls of this name in the cells, newest first, and in the files on the way to `scope`."""
    for source in _sources(scope, name):
        for node in ast.walk(source.tree):
            if syntax.called_name(node) == name:
                yield _in_place(scope, source, node)


def nodes_near(scope: Scope, word: str, kind: type[ast.AST]) -> Iterator[Expr]:
    """All nodes of a kind in the cells and files that have this word."""
    for source in _sources(scope, word):
        for node in ast.walk(source.tree):
            if isinstance(node, kind):
                yield _in_place(scope, source, node)


def _sources(scope: Scope, word: str) -> list[Source]:
    """Those with this word, of the files on the way to `scope` and of the cells."""
    files = dict.fromkeys(each.source for each in scope.chain[::-1] if each.source.file)
    cells = (run.source for run in reversed(scope.notebook.latest_runs()))
    return [source for source in (*files, *cells) if word in source.words]


def _in_place(scope: Scope, source: Source, node: ast.AST) -> Expr:
    """A node in its function's scope: the running one, or else one entered from the function's only call."""
    top = scope.top_level(source)
    function = top.at(node).enclosing(*syntax.FUNCTIONS)
    if function is None:
        return top.at(node)
    running = [each for each in scope.chain if each.function is function.node]
    if len(running) == 1:
        return running[0].at(node)
    inner = top.top_level(top.source)
    inner.function, holder = function.node, function.parent
    name = getattr(function.node, "name", "<lambda>")
    if holder and isinstance(holder.node, ast.ClassDef):
        inner.owner, name = None, holder.node.name if name == "__init__" else "<method>"
    callers = [
        top.top_level(source).at(call)
        for source in _sources(top, name)
        for call in syntax.walk_scope(source.tree)
        if syntax.called_name(call) == name
    ]
    inner.caller = callers[0] if len(callers) == 1 else None
    return inner.at(node)


def built_by(call: Expr) -> Any:
    """The live object that a constructor call made; None if it is not to be found."""
    parent = call.parent
    if parent and isinstance(parent.node, ast.Assign) and isinstance(target := parent.node.targets[0], ast.Name):
        held = (call.scope.locals or call.scope.globals).get(target.id)
        return held if type(held) is call.callee else None
    loaded = [attribute(value, "dataset") for _, _, value in variables(call.scope, LOADER)]
    fitting = [dataset for dataset in loaded if type(dataset) is call.callee]
    return fitting[0] if len(fitting) == 1 else None
