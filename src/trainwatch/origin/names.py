"""Which assignment a name refers to: in its function, in its file, or in the cells that ran before."""

from __future__ import annotations

import ast
import itertools
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from trainwatch.notebook import syntax
from trainwatch.notebook.history import read_user_file
from trainwatch.notebook.source import position
from trainwatch.origin import branches, rivals
from trainwatch.values import UNKNOWN, fields

if TYPE_CHECKING:
    from trainwatch.origin.expr import Expr, Scope

ITEM: Any = ...  # in `Expr.part`: any element of an iterable

_END = (branches.END, 0)

Bound = tuple["Expr", bool]  # a node that binds a name, and whether it has surely run


def is_local(scope: Scope, name: str) -> bool:
    return scope.function is not None and name in syntax.bindings(scope.function)


def loop_binding(use: Expr) -> Expr | None:
    """The target of an enclosing comprehension that binds this name."""
    for outer in use.source.ancestors(use.node):
        for loop in outer.generators if isinstance(outer, syntax.COMPREHENSIONS) else ():
            targets = [node for node in ast.walk(loop.target) if syntax.bound_name(node) == use.node.id]
            if targets and not syntax.contains(loop.iter, use.node):
                return use.at(targets[0])
    return None


def binding(use: Expr) -> Expr | None:
    """The last node that may have bound a name before this use of it."""
    return _first(bindings_before(use))


def bindings_before(use: Expr) -> Iterator[Bound]:
    """Newest first, without those that are known not to have run."""
    name, scope = use.node.id, use.scope
    if looped := loop_binding(use):
        return iter([(looped, True)])
    if is_local(scope, name):
        return _in_function(scope, name, position(use.node)[:2])
    if scope.source.file:
        return _before(scope.top_level(scope.source), name, _END if scope.function else position(use.node)[:2])
    moment: Expr | None = use
    while moment and (moment.scope.function or moment.source.file):
        moment = moment.scope.caller
    return _in_cells(scope, name, moment)


def current_binding(scope: Scope, name: str) -> Expr | None:
    """The last node that may have bound the value which a name has now."""
    if is_local(scope, name):
        return _first(_in_function(scope, name, (scope.line, scope.column) if scope.line else _END))
    if scope.source.file:
        stands_at = scope.line if scope.function is None else None
        return _first(_before(scope.top_level(scope.source), name, (stands_at, scope.column) if stands_at else _END))
    return _first(_in_cells(scope, name, None))


def _first(found: Iterator[Bound]) -> Expr | None:
    return next((bound for bound, _ in found), None)


def current_definition(scope: Scope, name: str) -> Expr | None:
    bound = current_binding(scope, name)
    return bound and assigned(bound)


def is_current(use: Expr) -> bool:
    """Whether a name still has the value that it had at this use."""
    if loop_binding(use):
        return use.node.id in use.scope.loop_variables
    if is_local(use.scope, use.node.id) and use.scope.locals is None:
        return False
    statement = use.statement.node
    line, column = use.scope.line or 0, use.scope.column
    if statement.lineno <= line and (line, column) < position(statement)[2:] and not hasattr(statement, "body"):
        return True
    then, now = binding(use), current_binding(use.scope, use.node.id)
    return (then and then.node) is (now and now.node)


def _in_function(scope: Scope, name: str, limit: tuple[int, int]) -> Iterator[Bound]:
    """With nothing above it, the value is from an earlier turn of a loop."""
    above = _before(scope, name, limit)
    first = next(above, None)
    return itertools.chain([first], above) if first else _before(scope, name, _END)


def _in_cells(scope: Scope, name: str, moment: Expr | None) -> Iterator[Bound]:
    if moment:
        yield from _before(moment.scope, name, position(moment.node)[:2])
    for run in scope.notebook.binders(name, before=moment.source if moment else None):
        stopped = (run.failed_line, run.failed_column) if run.failed_line else _END
        yield from _before(scope.top_level(run.source), name, stopped)


def _before(scope: Scope, name: str, limit: tuple[int, int]) -> Iterator[Bound]:
    for node in reversed(syntax.bindings(scope.function or scope.source.tree).get(name, ())):
        bound = scope.at(node)
        if _takes_effect_at(bound) <= limit and (has_run := branches.has_run(bound, limit[0])) is not False:
            yield bound, bool(has_run)


def _takes_effect_at(bound: Expr) -> tuple[int, int]:
    if isinstance(bound.node, ast.arg):
        return (0, 0)
    walrus = bound.parent
    statement = walrus.node if walrus and isinstance(walrus.node, ast.NamedExpr) else bound.statement.node
    if isinstance(statement, ast.For):
        return position(statement.iter)[2:]
    return position(bound.node if isinstance(statement, ast.With) else statement)[2:]


def assigned(target: Expr) -> Expr | None:
    """What a binding node receives. For a definition, an import or `+=`, that is the statement."""
    if isinstance(target.node, ast.arg):
        return _passed(target.scope, target.node.arg)
    if isinstance(target.node, ast.alias):
        return _imported(target) or target.statement
    node, part = target.node, ()
    parent: Any = target.source.parents.get(node)
    while isinstance(parent, (ast.Tuple, ast.List)):
        index = parent.elts.index(node)
        after_star = any(isinstance(element, ast.Starred) for element in parent.elts[:index])
        part = (index - len(parent.elts) if after_star else index, *part)  # type: ignore[assignment]
        node, parent = parent, target.source.parents.get(parent)
    if isinstance(parent, (ast.For, ast.comprehension)) and node is parent.target:
        return select(target.at(parent.iter), (ITEM, *part))
    if isinstance(parent, ast.withitem):
        return select(target.at(parent.context_expr), part)
    if isinstance(parent, (ast.Assign, ast.AnnAssign, ast.NamedExpr)) and parent.value is not None:
        return select(target.at(parent.value), part)
    return target.statement


def select(whole: Expr, part: tuple[Any, ...]) -> Expr:
    """A part of an expression, narrowed as far as tuples, lists and dicts in the text allow."""
    if not part and not whole.part:
        return whole
    node, part = whole.node, (*whole.part, *part)
    while part and (element := _element(node, part[0])) is not None:
        node, part = element, part[1:]
    return whole.at(node, part)


def _element(node: ast.AST, key: Any) -> ast.AST | None:
    if isinstance(node, (ast.Tuple, ast.List)) and type(key) is int and -len(node.elts) <= key < len(node.elts):
        return None if any(isinstance(element, ast.Starred) for element in node.elts) else node.elts[key]
    if isinstance(node, ast.Dict):
        pairs = zip(node.keys, node.values)
        return next((value for name, value in pairs if isinstance(name, ast.Constant) and name.value == key), None)
    if syntax.called_name(node) == "dict":
        return next((keyword.value for keyword in getattr(node, "keywords", ()) if keyword.arg == key), None)
    return None


def positional_names(scope: Scope) -> list[str]:
    """The parameters that a call fills by position, which `self` is not."""
    parameters = [*scope.function.args.posonlyargs, *scope.function.args.args] if scope.function else []
    return [parameter.arg for parameter in parameters[scope.owner is not UNKNOWN :]]


def _passed(scope: Scope, name: str) -> Expr | None:
    """The argument, or the default, that a parameter got."""
    call, signature = scope.caller, scope.function and scope.function.args
    if call is None or not signature or not scope.is_direct or not isinstance(call.node, ast.Call):
        return None
    if signature.vararg and name == signature.vararg.arg:
        return None
    positional = positional_names(scope)
    defaults: dict[str, ast.expr | None] = dict(zip(positional[::-1], signature.defaults[::-1]))
    defaults.update(zip((parameter.arg for parameter in signature.kwonlyargs), signature.kw_defaults))
    if given := call.argument(name, positional.index(name) if name in positional else len(call.arguments)):
        return given
    for index, argument in enumerate(call.arguments):
        if isinstance(argument.node, ast.Starred) and name in positional:
            return select(call.at(argument.node.value), (positional.index(name) - index,))
    for keyword in call.node.keywords:
        spread = call.at(keyword.value)
        if keyword.arg is None and (type(spread.value) is not dict or name in spread.value):
            return select(spread, (name,))
    default = defaults.get(name)
    return scope.top_level(scope.source).at(default) if default else None


def _imported(alias: Expr) -> Expr | None:
    """The assignment in the user's own file that `from config import SIZE` takes."""
    name, level = getattr(alias.statement.node, "module", None) or "", getattr(alias.statement.node, "level", 0)
    package = str(alias.scope.globals.get("__package__")).rsplit(".", level - 1)[0] if level else ""
    module = fields(sys.modules.get(f"{package}.{name}".strip(".")))
    source = read_user_file(str(module.get("__file__")))
    return alias.scope.top_level(source, module).definition_of(alias.node.name) if source else None


def returned(scope: Scope | None) -> Expr | None:
    """What a function gives back at its end; for a generator, a list of what it yields."""
    if scope is None or scope.function is None:
        return None
    if isinstance(scope.function, ast.Lambda):
        return scope.at(scope.function.body)
    exits = [node for node in syntax.walk_scope(scope.function) if isinstance(node, (ast.Return, ast.Yield))]
    if not exits or exits[-1].value is None:
        return None
    return scope.at(exits[-1] if isinstance(exits[-1], ast.Yield) else exits[-1].value)


def returns(scope: Scope | None) -> Iterator[rivals.Rival]:
    """What a call of a function may have given. The first `return` that is reached ends it."""
    if scope is None or not isinstance(scope.function, ast.FunctionDef) or syntax.is_generator(scope.function):
        yield returned(scope), True
        return
    for each in (each for each in scope.everything() if isinstance(each.node, ast.Return)):
        if (has_run := branches.has_run(each)) is not False:
            is_sure = bool(has_run) and each.enclosing(ast.For, ast.While) is None
            yield each.node.value and each.at(each.node.value), is_sure
