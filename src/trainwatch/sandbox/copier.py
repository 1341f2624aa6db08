"""Copies any value for a run. Unlike `copy.deepcopy` it runs no user code, and it copies code too."""

from __future__ import annotations

import ast
import collections
import contextlib
import copyreg
import dataclasses
import functools
import os
import sys
import types
import weakref
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from trainwatch.libraries import others
from trainwatch.libraries.static import class_dict, class_module, class_name, library_of, mro, slots
from trainwatch.notebook.history import Notebook, is_standard_module
from trainwatch.notebook.source import Source
from trainwatch.sandbox import attributes, compiled, contents, following, locks, policy, pools, shadows, standins
from trainwatch.sandbox.arrays import ArrayCopier
from trainwatch.sandbox.conducting import Conducting
from trainwatch.sandbox.databases import Databases
from trainwatch.sandbox.guard import Barrier, Guard
from trainwatch.sandbox.hooks import Hooks
from trainwatch.sandbox.imports import Imports
from trainwatch.sandbox.namespaces import fill_namespace, visible_names
from trainwatch.sandbox.scratch import Scratch
from trainwatch.values import (
    ARRAY,
    FRAME,
    INDEX,
    MODULE,
    OPTIMIZER,
    SERIES,
    TENSOR,
    UNKNOWN,
    fields,
    is_a,
    resolve,
    type_name,
)

T = TypeVar("T")

_ATOMS = {id(type(atom)) for atom in (0, 0.0, True, 0j, "", b"", range(0), None, ..., NotImplemented, object())}
_IMMUTABLE: tuple[str | type, ...] = (
    *("numpy.generic", "numpy.dtype", "torch.dtype", "torch.device", "torch.Size", "torch.memory_format"),
    *("torch.layout", "pathlib.PurePath", "re.Pattern", "enum.Enum", "datetime.date", "datetime.timedelta"),
    *("decimal.Decimal", "types.GenericAlias", "typing.TypeVar", "types.CodeType", *others.IMMUTABLES),
    *map(type, (sys.version_info, sys.float_info, sys.flags)),
)
_SCALAR_VALUES: dict[type, Any] = {str: str.__str__, int: int.__int__, float: float.__float__}
_BASES = (collections.OrderedDict, dict, list, set, tuple, frozenset, *_SCALAR_VALUES)
_ROUTINES = {
    *("builtin_function_or_method", "ufunc", others.ARRAY_FUNCTION_NAME, "cython_function_or_method"),
    *("fused_cython_function", "method_descriptor", "wrapper_descriptor", "method-wrapper", "builtin_method"),
}
_DATA = (TENSOR, ARRAY, FRAME, SERIES, INDEX, "PIL.Image.Image")
_UNCOPYABLE = (others.FILE, "matplotlib.artist.Artist", "types.GeneratorType", "types.FrameType")
# The run shares these with the kernel, and `isolation` puts their state back.
_GLOBAL_GENERATORS = (*others.GLOBAL_GENERATORS, "torch.default_generator")


class Copier:
    def __init__(self, notebook: Notebook, guard: Guard, hooks: Hooks, arrays: ArrayCopier) -> None:
        self.notebook, self.guard, self.hooks, self.arrays = notebook, guard, hooks, arrays
        self.namespaces: list[dict[str, Any]] = []
        self.compiled: Callable[[Source, ast.stmt], types.CodeType] = functools.cache(hooks.compile)
        self._copies: dict[int, tuple[Any, Any]] = {}  # the original stays alive, so that its id is not reused
        self._strategies: dict[int, Callable[[Any], Any]] = {}  # by the id of a class, whose hash may be user code
        self.class_members: dict[tuple[int, str], tuple[type, Any]] = {}  # for `attributes`
        self.scratch, self.imports = Scratch(guard), Imports(self)
        self.databases = Databases(guard, self.scratch)
        self.conducts = Conducting(guard, self.scratch, hooks.observer, self.copy, self._instance, self.remember)
        for generator in map(resolve, _GLOBAL_GENERATORS):
            self.remember(generator, generator)

    def copy(self, value: Any) -> Any:
        kind = id(type(value))
        if kind in _ATOMS:
            return value
        if id(value) in self._copies:
            return self._copies[id(value)][1]
        if value is sys.modules:
            return self.remember(value, self.imports.table)
        if kind not in self._strategies:
            self._strategies[kind] = self._strategy(value)
        return self.remember(value, self._strategies[kind](value))

    def remember(self, original: Any, copy: T) -> T:
        self._copies[id(original)] = (original, copy)
        return copy

    def has_copied(self, value: Any) -> bool:
        return id(value) in self._copies

    def originals(self) -> dict[int, Any]:
        """The real objects, by the ids of their copies."""
        return {id(copy): original for original, copy in self._copies.values()}

    def namespace(self, real: Mapping[str, Any]) -> Any:
        if not self.has_copied(real):
            module = sys.modules.get(real.get("__name__", ""))
            if real is not self.notebook.namespace and fields(module) is real:
                self.copy(module)
            if not self.has_copied(real):
                fill_namespace(self, self.remember(real, {}), visible_names(real))
        return self.copy(real)

    def adopt(self, names: dict[str, Any]) -> None:
        """Makes these the globals of a module that only this sandbox has."""
        fill_namespace(self, self.remember(names, names), {})

    def is_followed(self, dotted: str) -> bool:
        return policy.follows(dotted) and not self._is_opened(dotted) and not following.is_bridge(dotted)

    def barrier(self, reason: str) -> Any:
        return Barrier(self.guard, reason)

    def release(self) -> None:
        """Breaks the cycles, so that the copies go now and not at some later garbage collection."""
        for namespace in self.namespaces:
            namespace.clear()
        self.databases.close()
        self.imports.made.clear()
        self._copies.clear()
        self._strategies.clear()
        self.class_members.clear()

    def _strategy(self, value: Any) -> Callable[[Any], Any]:
        if own := self.conducts.copier_for(value):
            return own
        table: list[tuple[bool, Callable[[Any], Any]]] = [
            (type(value) is Barrier, lambda _: self.barrier("the code uses a value that cannot be copied")),
            (value is UNKNOWN, lambda _: self.barrier("the code uses a value that stayed in another process")),
            (any(type(value) is kind for kind in (dict, collections.OrderedDict, set)), self._often_empty),
            (is_a(value, "numpy.void"), lambda record: contents.copy_record(record, self.copy)),
            (is_a(value, *_IMMUTABLE) and not self._is_rebuilt(type(value)), self._constant),
            (type(value) is slice, lambda part: slice(*map(self.copy, (part.start, part.stop, part.step)))),
            (type(value) is dataclasses.Field, self._field),
            (is_a(value, types.ModuleType), self._module),
            (is_a(value, type), self._class),
            (is_a(value, types.FunctionType), self._function),
            (is_a(value, types.MethodType), lambda m: types.MethodType(self.copy(m.__func__), self.copy(m.__self__))),
            (type_name(value) in _ROUTINES, self._routine),
            (type_name(value) == others.CACHED_FUNCTION, self._cached_function),
            (type(value) is staticmethod or type(value) is classmethod, self._unbound_method),
            (type(value) is types.CellType, self._cell),
            (type(value) is types.MappingProxyType, lambda proxy: types.MappingProxyType(self.copy(dict(proxy)))),
            (is_a(value, *locks.SHARED), lambda shared: locks.copy_of(shared, self.guard, self.copy)),
            (type(value) is property, lambda p: property(self.copy(p.fget), self.copy(p.fset), self.copy(p.fdel), "")),
            (type(value) is weakref.ref, lambda ref: ref if ref() is None else weakref.ref(self.copy(ref()))),
            (is_a(value, *_DATA), lambda data: self.arrays.copy(data, self.copy)),
            (is_a(value, MODULE), self._model),
            (is_a(value, OPTIMIZER), self._optimizer),
            (is_a(value, "logging.Logger"), lambda _: standins.Silent()),
            (is_a(value, "tqdm.std.tqdm"), lambda bar: standins.Progress(self.copy(bar.iterable))),
            (is_a(value, "torch.Generator") and value.device.type == "cpu", _torch_generator),
            (value is os.environ, dict),
            (is_a(value, *pools.POOLS), lambda pool: pools.copy_of(pool, self.copy)),
            (is_a(value, *pools.CONTEXTS), lambda context: pools.KeptContext(context, self._instance(context))),
            (is_a(value, *_UNCOPYABLE) or value is sys.stdout or value is sys.stderr, self._refused),
        ]
        return next((strategy for applies, strategy in table if applies), self._instance)

    def _is_opened(self, dotted: str) -> bool:
        return dotted.partition(".")[0] in self.hooks.gate.opened

    def _is_rebuilt(self, cls: type) -> bool:
        is_unknown = self.is_followed(f"{class_module(cls)}.{class_name(cls)}")
        return shadows.is_users_class(cls) or (is_unknown and following.is_python_class(cls))

    def _refused(self, value: Any) -> Any:
        if self.hooks.gate.shares(value):
            return value
        if value is sys.stdout or value is sys.stderr:
            return standins.Silent()
        return self.barrier(f"the code uses a `{type_name(value)}`, which cannot be copied")

    def _unbound_method(self, method: Any) -> Any:
        function = self.copy(method.__func__)
        return function if type(function) is Barrier else type(method)(function)

    def _cell(self, cell: types.CellType) -> types.CellType:
        new = self.remember(cell, types.CellType())
        if cell != types.CellType():  # an empty cell equals only another empty one
            new.cell_contents = self.copy(cell.cell_contents)
        return new

    def _constant(self, value: Any) -> Any:
        has_users_zone = is_a(value, "datetime.datetime") and shadows.is_users_class(type(value.tzinfo))
        return self._refused(value) if has_users_zone else value

    def _field(self, field: Any) -> Any:
        """A dataclass's field holds markers that count by their identity, and the user's default."""
        new = object.__new__(dataclasses.Field)
        for name, member in slots(field).items():
            is_users = name in ("default", "default_factory") and member is not dataclasses.MISSING
            setattr(new, name, self.copy(member) if is_users else member)
        return new

    def _cached_function(self, cached: Any) -> Any:
        """The copy starts with an empty cache."""
        function = self.copy(cached.__wrapped__)
        if type(function) is Barrier:
            return function
        return functools.lru_cache(**cached.cache_parameters())(function)

    def _module(self, module: Any) -> Any:
        if fields(module) is self.notebook.namespace:
            return self.barrier("the code reaches for the notebook's own module")
        return shadows.shadow_module(self, fields(module).get("__wrapped__") or module)

    def _class(self, cls: type) -> Any:
        if "__total__" in class_dict(cls):  # a `TypedDict` holds no code
            return cls
        if shadows.is_users_class(cls):
            return cls if self.hooks.owns(cls) else shadows.shadow_class(self, cls)
        is_plain_error = issubclass(cls, BaseException) and not any(map(self._has_unknown_code, mro(cls)))
        return cls if is_plain_error else self._from_library(cls, cls.__module__, cls.__name__)

    def _has_unknown_code(self, cls: type) -> bool:
        """An error of the standard library is shared all the same, as an allowed library may raise it."""
        has_methods = any(type(member) is types.FunctionType for member in class_dict(cls).values())
        return has_methods and self._is_rebuilt(cls) and not is_standard_module(library_of(cls))

    def _function(self, function: types.FunctionType) -> Any:
        code = function.__code__
        if (original := compiled.original_of(function)) is not UNKNOWN:
            return self.copy(original)
        if "stands_for" in vars(function):  # a wrapper, which may be left from an earlier sandbox
            real = vars(function)["stands_for"]
            dotted = f"{real.__module__}.{real.__name__}"
            is_usable = vars(function).get("guard") is self.guard and dotted not in others.OPEN
            return function if is_usable and policy.allows(dotted) else self.copy(real)
        if source := self.notebook.source_of(code):
            return shadows.shadow_function(self, function, source)
        if code.co_filename == "<string>" and function.__name__.startswith("__"):  # written by `dataclasses`
            return shadows.shadow_function(self, function, None)
        home = str(function.__globals__.get("__name__"))
        wraps_other_code = function.__closure__ and "<locals>" in getattr(code, "co_qualname", "<locals>")
        if home.startswith("namedtuple_") or home == "reprlib":
            return function
        if self.hooks.is_instrumented(function):
            return function
        module = function.__module__ or home
        is_decorator = wraps_other_code and (policy.allows(home) or self._is_opened(home)) and not policy.allows(module)
        allowed = self._from_library(function, module, function.__name__)
        if is_decorator or (wraps_other_code and allowed is function):
            return shadows.shadow_function(self, function, None)
        return allowed

    def _routine(self, routine: Any) -> Any:
        owner, name = getattr(routine, "__self__", None), routine.__name__
        if name.endswith("(vectorized)"):  # `numpy.frompyfunc` hides the function that it calls
            return self._refused(routine)
        if owner is not None and not is_a(owner, types.ModuleType) and type_name(owner) not in ("PyCapsule", "module"):
            owner = self.copy(owner)
            if type(owner) is Barrier or hasattr(owner, name):
                return owner if type(owner) is Barrier else attributes.get_attribute(self, owner, name)
        home = getattr(routine, "__module__", None) or getattr(routine, "__objclass__", type(routine)).__module__
        return self._from_library(routine, home, name)

    def _from_library(self, value: Any, module: str, name: str) -> Any:
        if module == "builtins" and is_a(value, type, types.BuiltinFunctionType):
            if (home := following.home_of(value)) is None:
                return self.hooks.gate.barrier(module, name)
            module = home
        dotted = f"{module}.{name}"
        replacement = standins.stand_in(dotted, value, self)
        if replacement is not None:
            return replacement
        if policy.allows(dotted):
            return value
        package = module.partition(".")[0]
        is_function = is_a(value, types.FunctionType)
        if is_function and self.is_followed(f"{value.__globals__.get('__name__')}.{name}"):
            return shadows.followed_function(self, value)
        if not policy.follows(dotted):
            return self.barrier(f"the code uses `{name}`, which is not known to be harmless")
        if self._is_opened(module):
            return self.hooks.gate.admitted(value, package, name)
        if is_a(value, type) and self._is_rebuilt(value):
            return shadows.shadow_class(self, value)
        return self.hooks.gate.barrier(package, name)

    def _often_empty(self, container: Any) -> Any:
        """Each layer of a model has a dozen empty ones."""
        return self._instance(container) if container else type(container)()

    def _model(self, model: Any) -> Any:
        if self.arrays.twins is not None:
            self.arrays.twins.weigh(model)
        return self._instance(model)

    def _optimizer(self, optimizer: Any) -> Any:
        """A twin takes no step, so its moments need no copy."""
        if self.arrays.twins is not None:
            for weight, moments in list(fields(optimizer).get("state", {}).items()):
                if self.copy(weight) in self.arrays.twins:
                    self.remember(moments, {})
        return self._instance(optimizer)

    def _instance(self, value: Any) -> Any:
        if (original := compiled.original_of(value)) is not UNKNOWN:
            return compiled.compile_nothing(self.copy(original))
        cls = self.copy(type(value))
        if type(cls) is Barrier:
            return cls
        if self.has_copied(value):  # its class holds it
            return self.copy(value)
        if not is_a(cls, type) or hasattr(cls, "__del__"):
            return self._refused(value)
        if not self._is_opened(class_module(cls)):  # such a library knows best how to copy its parts
            try:
                return self._rebuild(value, cls)
            except TypeError:  # its state is in C
                if self._is_rebuilt(type(value)):
                    return self._refused(value)
        try:
            return self._reduce(value)
        except Exception:
            return self._refused(value)

    def _rebuild(self, value: Any, cls: Any) -> Any:
        base: Any = next((base for base in _BASES if is_a(value, base)), object)
        if base is tuple or base is frozenset:
            new = base.__new__(cls, map(self.copy, base.__iter__(value)))
        elif base in _SCALAR_VALUES:
            new = base.__new__(cls, _SCALAR_VALUES[base](value))
        else:
            new = base.__new__(cls)
        self.remember(value, new)
        if is_a(value, collections.defaultdict):
            new.default_factory = self.copy(value.default_factory)
        if base is list:
            list.extend(new, map(self.copy, self.arrays.rows_of(list.copy(value))))
        elif base is set:
            set.update(new, map(self.copy, set.copy(value)))
        elif issubclass(base, dict):
            for key, member in list(base.items(value)):
                base.__setitem__(new, self.copy(key), self.copy(member))
        if fields(value):
            fields(new).update({name: self.copy(member) for name, member in list(fields(value).items())})
        for name, member in slots(value).items():
            with contextlib.suppress(AttributeError):  # it is read-only
                object.__setattr__(new, name, self.copy(member))
        return new

    def _reduce(self, value: Any) -> Any:
        """By the pickle protocol, which for a library's own class runs only that library's code."""
        reducer = copyreg.dispatch_table.get(type(value))
        recipe: Any = reducer(value) if reducer else value.__reduce_ex__(4)
        if isinstance(recipe, str):  # a singleton
            return value
        build, arguments, state, items, pairs = recipe + (None,) * (5 - len(recipe))
        new = self.remember(value, build(*map(self.copy, arguments)))
        if state is not None and hasattr(new, "__setstate__"):
            new.__setstate__(self.copy(state))
        elif state is not None:
            vars(new).update(self.copy(state))
        for member in items or ():
            new.append(self.copy(member))
        for key, member in pairs or ():
            new[self.copy(key)] = self.copy(member)
        return new


def _torch_generator(generator: Any) -> Any:
    """An old torch cannot pickle one."""
    return sys.modules["torch"].Generator().set_state(generator.get_state())
