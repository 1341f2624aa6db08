"""Who set an attribute: a later line, a constructor, its caller, a class body or `argparse`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from trainwatch.notebook import syntax
from trainwatch.origin import building, frameworks, names, options, rivals
from trainwatch.origin.classes import class_definition, set_by_class
from trainwatch.origin.stores import if_it_may_have_run, stores_before
from trainwatch.values import UNKNOWN, fields, is_a

if TYPE_CHECKING:
    from trainwatch.origin.expr import Expr, Scope


def definitions(use: Expr) -> Iterator[rivals.Rival]:
    """What `owner.name` may have been set to, newest first."""
    holder, name = use.at(use.node.value), use.node.attr
    for store in stores_before(use, name):
        if getattr(store.node, "attr", None) == name and store.receiver:
            is_own = store.scope is use.scope and store.receiver.text == holder.text
            if is_own or (holder.value is not UNKNOWN and store.receiver.value is holder.value):
                yield from if_it_may_have_run(store, use)
    yield _first_definition(use, holder), True


def _first_definition(use: Expr, holder: Expr) -> Expr | None:
    """By its class, by its constructor's caller, or by `argparse`."""
    name, scope, owner = use.node.attr, use.scope, holder.value
    if is_a(owner, options.NAMESPACE) and not holder.setting.builds(options.NAMESPACE):
        return options.option_behind(holder, name, use.whole.value, use.whole)
    is_self = bool(scope.function and scope.owner is not UNKNOWN and holder.text == "self")
    if owner is UNKNOWN and is_self and scope.caller and is_a(scope.caller.callee, type):
        return set_by_class(scope, None, name, scope.caller)
    if owner is UNKNOWN and not is_self and options.is_parsed(holder):
        return options.option_behind(holder, name, UNKNOWN, use.whole)
    if owner is UNKNOWN:
        return None if is_self else _of_passing_object(holder.setting, name)
    if is_a(owner, "types.ModuleType"):
        return None
    if is_a(owner, type):
        return _class_attribute(scope, owner, name)
    if prepared := frameworks.set_up(scope, owner, name):
        return prepared
    is_library_object = not class_definition(scope, type(owner))
    if is_library_object and name not in fields(owner):
        return None
    call = None if is_self else building.builder(holder)
    if not (call and call.callee is type(owner)):
        call = building.construction(scope, owner)
    given = set_by_class(scope, owner, name, call) or (call and call.argument(name))
    return given or _class_attribute(scope, type(owner), name)


def _of_passing_object(call: Expr, name: str) -> Expr | None:
    """For `build(Settings(width=8))`, where no variable has kept the object."""
    if call.part or not is_a(call.callee, type) or not class_definition(call.scope, call.callee):
        return None
    given = set_by_class(call.scope, None, name, call) or call.argument(name)
    is_unpacked = any(keyword.arg is None for keyword in call.node.keywords)
    return given or (None if is_unpacked else _class_attribute(call.scope, call.callee, name))


def _class_attribute(scope: Scope, cls: type, name: str) -> Expr | None:
    for base in cls.__mro__:
        if (definition := class_definition(scope, base)) and name in syntax.bindings(definition.node):
            return names.assigned(definition.at(syntax.bindings(definition.node)[name][-1]))
    return None
