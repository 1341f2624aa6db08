"""The sandbox's versions of modules, functions and classes."""

from __future__ import annotations

import ast
import contextlib
import dis
import enum
import functools
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

from trainwatch.libraries.others import ABC_REGISTRY
from trainwatch.libraries.pytorch import BACKWARD_CLASS
from trainwatch.libraries.static import class_bases, class_dict, class_module, class_name, class_qualname
from trainwatch.notebook.history import is_user_file
from trainwatch.notebook.source import Source
from trainwatch.plan.revision import nested_codes
from trainwatch.sandbox import following, policy
from trainwatch.sandbox.copying import Copying
from trainwatch.sandbox.instrument import HOOKS
from trainwatch.sandbox.namespaces import fill_namespace
from trainwatch.values import fields, is_a

_MADE_BY_TYPE = {"__dict__", "__weakref__", ABC_REGISTRY, BACKWARD_CLASS, "__abstractmethods__", "__del__", HOOKS}
_REAL = "__trainwatch_real__"


class ShadowModule(types.ModuleType):
    """Hands out copies of a module's attributes, and keeps what is assigned to it."""

    def __getattr__(self, name: str) -> Any:
        copier, real = vars(self)[_REAL]
        is_computed = name not in vars(real) and "__getattr__" in vars(real)
        if is_computed and not (policy.allows(real.__name__) or _package(real.__name__) in copier.hooks.gate.opened):
            return copier.copy(vars(real)["__getattr__"])(name)
        value = vars(self)[name] = copier.copy(getattr(real, name))
        return value

    def __dir__(self) -> list[str]:
        return list({**vars(vars(self)[_REAL][1]), **vars(self)}.keys() - {_REAL, "__wrapped__"})


ShadowModule.__name__ = "module"  # so that an error reads as it does with the real one


def shadow_module(copier: Copying, real: Any) -> types.ModuleType:
    shadow = copier.remember(real, ShadowModule(fields(real).get("__name__", "")))
    vars(shadow).update({_REAL: (copier, real), "__wrapped__": real})
    if "__file__" in fields(real):  # an ImportError names it
        shadow.__file__ = real.__file__
    name = str(fields(real).get("__name__"))
    if not (_is_users_module(real) or copier.is_followed(name)):
        return shadow
    copier.remember(vars(real), vars(shadow))
    fill_namespace(copier, vars(shadow), vars(real))
    return shadow


def _package(module: str) -> str:
    return module.partition(".")[0]


def _is_users_module(module: Any) -> bool:
    return is_user_file(str(fields(module).get("__file__")))


def is_users_class(cls: type) -> bool:
    name = class_module(cls)
    return name == "__main__" or HOOKS in class_dict(cls) or _is_users_module(sys.modules.get(name))


def shadow_class(copier: Copying, real: type) -> Any:
    try:
        return _rebuilt_class(copier, real)
    except (TypeError, AttributeError, LookupError, ValueError):  # a library's metaclass has rules of its own
        return copier.barrier(f"the code uses the class `{class_name(real)}`, which cannot be copied")


def _rebuilt_class(copier: Copying, real: type) -> Any:
    members = {name: member for name, member in class_dict(real).items() if name not in _MADE_BY_TYPE}
    header: dict[str, Any] = {name: members.pop(name) for name in ("__module__", "__slots__") if name in members}
    bases = tuple(copier.copy(base) for base in class_bases(real))
    if unknown := next((old for old, new in zip(class_bases(real), bases) if not is_a(new, type)), None):
        if copier.is_followed(class_module(real)) and copier.is_followed(class_module(unknown)):
            return copier.hooks.gate.barrier(_package(class_module(real)), class_name(real))
        return copier.copy(unknown)
    if "__orig_bases__" in members:
        header["__orig_bases__"] = members.pop("__orig_bases__")
    metaclass = copier.copy(type(real))
    if copier.has_copied(real):  # by way of a base class or a metaclass that refers to it
        return copier.copy(real)
    if not is_a(metaclass, type):
        return metaclass
    shadow: Any = copier.remember(real, copier.hooks.own(_empty_class(metaclass, class_name(real), bases, header)))
    copier.imports.rebuilt.add(class_module(real))
    type.__setattr__(shadow, "__qualname__", class_qualname(real))
    # Methods come first, as an instance among the members may be hashed when it is copied.
    for name, member in sorted(members.items(), key=lambda pair: not is_a(pair[1], types.FunctionType)):
        if type(member) is not types.MemberDescriptorType:
            type.__setattr__(shadow, name, copier.copy(member))
    if "__abstractmethods__" in class_dict(real):  # the shadow was made before it had the methods
        shadow.__abstractmethods__ = class_dict(real)["__abstractmethods__"]
    return shadow


def _empty_class(metaclass: Any, name: str, bases: tuple[type, ...], header: dict[str, Any]) -> Any:
    """The user's metaclasses and `__init_subclass__` do not run again: what they did is copied with the members."""
    if issubclass(metaclass, enum.EnumMeta):
        return type.__new__(metaclass, name, bases, header)
    with _without_subclass_hooks(bases):
        if HOOKS not in vars(metaclass):
            return metaclass(name, bases, header)
        inherited = next(base for base in metaclass.__mro__ if HOOKS not in vars(base) and issubclass(base, type))
        return inherited.__new__(metaclass, name, bases, header)


@contextlib.contextmanager
def _without_subclass_hooks(bases: tuple[type, ...]) -> Iterator[None]:
    name = "__init_subclass__"
    owners = [cls for base in bases for cls in base.__mro__ if HOOKS in vars(cls) and name in vars(cls)]
    with contextlib.ExitStack() as stack:
        for cls in owners:
            stack.callback(type.__setattr__, cls, name, vars(cls)[name])
            type.__setattr__(cls, name, classmethod(lambda *args: None))
        yield


def shadow_function(copier: Copying, real: types.FunctionType, source: Source | None, is_users: bool = False) -> Any:
    """The user's function recompiled, or a library's wrapper around copies of what it wraps."""
    code = _instrumented(real.__code__, source, copier.compiled) if source else real.__code__
    is_users = is_users or source is not None or real.__globals__ is copier.notebook.namespace
    return _rebuilt(copier, real, code, has_own_globals=is_users)


def followed_function(copier: Copying, real: types.FunctionType) -> Any:
    """That of an unknown library, recompiled where its text can be had."""
    source = following.source_of(real)
    compiled = functools.partial(following.compiled, checks_calls=bool(copier.hooks.gate.opened))
    code = _instrumented(real.__code__, source, compiled) if source else real.__code__
    return _rebuilt(copier, real, code, has_own_globals=True)


def _rebuilt(copier: Copying, real: types.FunctionType, code: types.CodeType | None, has_own_globals: bool) -> Any:
    if code is None:
        return copier.barrier(f"the source of `{real.__name__}` has changed since it ran")
    scope = copier.namespace(real.__globals__) if has_own_globals else real.__globals__
    if copier.has_copied(real):
        return copier.copy(real)
    cells = dict(zip(real.__code__.co_freevars, real.__closure__ or ()))
    fresh = [name for name, cell in cells.items() if not copier.has_copied(cell)]
    closure = {name: copier.remember(cells[name], types.CellType()) for name in fresh}
    ordered = tuple(copier.copy(cells[name]) for name in code.co_freevars)
    shadow = copier.remember(real, types.FunctionType(code, scope, real.__name__, None, ordered))
    for name, cell in closure.items():
        if cells[name] != types.CellType():  # an empty cell equals only another empty one
            cell.cell_contents = copier.copy(cells[name].cell_contents)
    shadow.__defaults__, shadow.__kwdefaults__ = copier.copy(real.__defaults__), copier.copy(real.__kwdefaults__)
    copier.imports.rebuilt.add(str(real.__module__))
    shadow.__qualname__, shadow.__module__ = real.__qualname__, real.__module__
    vars(shadow).update(copier.copy(dict(vars(real))))
    return shadow


def _instrumented(
    code: types.CodeType, source: Source, compiled: Callable[[Source, ast.stmt], types.CodeType]
) -> types.CodeType | None:
    line = code.co_firstlineno + source.shift(code)
    statement = next((node for node in source.tree.body if line <= (node.end_lineno or 0)), None)
    if statement is None:
        return None
    matches = [
        new
        for new in nested_codes(compiled(source, statement))
        if (new.co_name, new.co_firstlineno, new.co_freevars) == (code.co_name, line, code.co_freevars)
        and (code.co_name != "<lambda>" or _vocabulary(code) <= _vocabulary(new))
    ]
    return min(matches, key=lambda new: len(_vocabulary(new))) if matches[1:] else next(iter(matches), None)


def _vocabulary(code: types.CodeType) -> set[Any]:
    """Tells apart the lambdas of one line."""
    small_ints = [step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_SMALL_INT"]  # from 3.14 on
    constants = [constant for constant in code.co_consts if isinstance(constant, (int, float, str))]
    return {*code.co_names, *code.co_varnames, *constants, *small_ints}
