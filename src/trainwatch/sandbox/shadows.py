"""The sandbox's versions of namespaces, modules, functions and classes."""

from __future__ import annotations

import ast
import builtins
import contextlib
import dis
import enum
import functools
import sys
import types
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from typing import Any

from trainwatch.libraries.others import ABC_REGISTRY
from trainwatch.libraries.pytorch import BACKWARD_CLASS
from trainwatch.libraries.static import class_bases, class_dict, class_module, class_name, class_qualname
from trainwatch.notebook.history import is_user_file
from trainwatch.notebook.source import MAGIC, Source
from trainwatch.plan.revision import nested_codes
from trainwatch.sandbox import attributes, following, policy
from trainwatch.sandbox.copying import Copying
from trainwatch.sandbox.instrument import HOOKS, OWNER
from trainwatch.values import fields, is_a

_MADE_BY_TYPE = {"__dict__", "__weakref__", ABC_REGISTRY, BACKWARD_CLASS, "__abstractmethods__", "__del__", HOOKS}
_REAL = "__trainwatch_real__"


class _FirstRead(dict[str, Any]):
    """Serves as `__builtins__`, where Python looks for every name that the shadow's globals do not hold yet."""

    def __init__(self, copier: Copying, shadow: dict[str, Any], real: Mapping[str, Any]) -> None:
        self.copier, self.shadow, self.real = copier, shadow, real
        self.deleted: set[str] = set()  # instrumented code adds to it
        hooks = copier.hooks
        self.guarded = {
            OWNER: functools.partial(attributes.owner_for, copier),
            "getattr": functools.partial(attributes.get_attribute, copier),
            "globals": lambda: _Globals(shadow, self),
            "vars": functools.partial(_variables_of, copier),
            "setattr": lambda owner, name, value: setattr(hooks.target(owner), name, value),
            "delattr": lambda owner, name: delattr(hooks.target(owner), name),
            MAGIC: lambda: copier.guard.stop("the code uses a magic or a shell command"),
        }
        # C code reads these from the dict itself.
        self.update({HOOKS: hooks, "__import__": self._import, "__build_class__": builtins.__build_class__})

    def _import(self, name: str, *how: Any, **options: Any) -> Any:
        # C code that imports for itself passes an empty list, and needs the real module.
        if how[2:3] == ([],):
            return builtins.__import__(name, *how)
        return self.copier.imports.statement(name, *how, **options)

    def with_copies_of(self, names: list[str]) -> dict[str, Any]:
        """Copies these globals now. It gives no keywords, so that it can stand in a call."""
        for name in names:
            if name in self.real and name not in self.shadow and name not in self.deleted:
                self.__missing__(name)
        return {}

    def __missing__(self, name: str) -> Any:
        if name in self.real and name not in self.deleted:
            self.shadow[name] = self.copier.copy(self.real[name])
            return self.shadow[name]
        self[name] = self.guarded.get(name) or self.copier.copy(vars(builtins)[name])
        return self[name]


class _Globals(MutableMapping[str, Any]):
    """What `globals()` gives. It has the names that have not been read yet too."""

    def __init__(self, shadow: dict[str, Any], behind: _FirstRead) -> None:
        self._shadow, self._behind = shadow, behind

    def __getitem__(self, name: str) -> Any:
        self._behind.with_copies_of([name])
        return self._shadow[name]

    def __setitem__(self, name: str, value: Any) -> None:
        self._shadow[name] = value

    def __delitem__(self, name: str) -> None:
        self._behind.with_copies_of([name])
        self._behind.deleted.add(name)
        del self._shadow[name]

    def __iter__(self) -> Iterator[str]:
        unread = (name for name in self._behind.real if name not in self._behind.deleted)
        return iter(dict.fromkeys([*unread, *self._shadow]))

    def __len__(self) -> int:
        return sum(1 for _ in self)


def _variables_of(copier: Copying, *owner: Any) -> Any:
    """Stands in for `vars`."""
    if not owner:
        return sys._getframe(1).f_locals
    return attributes.get_attribute(copier, owner[0], "__dict__") if is_a(owner[0], ShadowModule) else vars(*owner)


def fill_namespace(copier: Copying, shadow: dict[str, Any], real: Mapping[str, Any]) -> dict[str, Any]:
    """Makes `shadow` a namespace that copies each of the real names when it is first read."""
    shadow.update({name: real[name] for name in ("__name__", "__package__", "__file__") if name in real})
    shadow["__builtins__"] = _FirstRead(copier, shadow, real)
    copier.namespaces.append(shadow)
    return shadow


def visible_names(namespace: Mapping[str, Any]) -> Mapping[str, Any]:
    """A namespace with the names that it would copy on first read. A real one is returned as it is."""
    behind = namespace.get("__builtins__")
    if type(behind) is not _FirstRead:
        return namespace
    return {name: value for name, value in {**behind.real, **namespace}.items() if name != "__builtins__"}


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
