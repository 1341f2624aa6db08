"""The Python code of a library that we do not know. It is recompiled with the same checks as the user's."""

from __future__ import annotations
import __future__

import ast
import builtins
import functools
import linecache
import os
import re
import sys
import types
from typing import Any

from trainwatch.libraries.static import class_dict
from trainwatch.notebook.history import is_users_module
from trainwatch.notebook.source import Source
from trainwatch.sandbox import policy
from trainwatch.sandbox.instrument import Rewriter
from trainwatch.values import HEAP_TYPE, fields

# These pass any call on to native code.
_BRIDGES = ("ctypes", "mmap")
_UNLISTED_TYPES = re.compile(r"\w*iterator|o?dict_(keys|values|items)|PyCapsule|NoneType|NotImplementedType|ellipsis")
_OF_ANY_CLASS = ("__dict__", "__weakref__")
_NATIVE_MEMBERS = (types.MethodDescriptorType, types.WrapperDescriptorType, types.GetSetDescriptorType)


def is_bridge(module: str) -> bool:
    return module.lstrip("_").partition(".")[0] in _BRIDGES


def is_python_class(cls: type) -> bool:
    if not cls.__flags__ & HEAP_TYPE:
        return False
    members = [member for name, member in class_dict(cls).items() if name not in _OF_ANY_CLASS]
    return not any(_is_native_member(member, cls) for member in members)


def _is_native_member(member: Any, cls: type) -> bool:
    if type(member) is types.BuiltinFunctionType:
        return member.__self__ is cls  # a `__new__` in C
    return issubclass(type(member), _NATIVE_MEMBERS) and member.__objclass__ is cls


@functools.lru_cache(maxsize=1024)
def home_of(native: Any) -> str | None:
    """The module of a native class or function. One that names none counts as part of `builtins`, and is looked for."""
    module, name = getattr(native, "__module__", None) or "builtins", native.__name__
    is_a_class = issubclass(type(native), type)
    owner = name if is_a_class else getattr(native, "__qualname__", name).partition(".")[0]
    if module != "builtins" or _is_pythons_own(native if is_a_class else vars(builtins).get(owner)):
        return module
    homes = (each for each, held in list(sys.modules.items()) if fields(held).get(name) is native)
    installed = [each for each in homes if not is_users_module(each)]
    return min(installed, key=lambda each: (not policy.allows(each), not _is_extension(each), len(each)), default=None)


def _is_pythons_own(value: Any) -> bool:
    if value is None:
        return False
    listed = any(value is each for module in (builtins, types) for each in vars(module).values())
    return listed or (issubclass(type(value), type) and bool(_UNLISTED_TYPES.fullmatch(value.__name__)))


def _is_extension(module: str) -> bool:
    return not str(fields(sys.modules.get(module)).get("__file__")).endswith(".py")


def source_of(function: types.FunctionType) -> Source | None:
    """None for code that the library has generated, or has shipped without its text."""
    file = function.__code__.co_filename
    if file.startswith("<frozen "):
        file = str(fields(sys.modules.get(file[8:-1])).get("__file__"))
    return read(file)


@functools.lru_cache(maxsize=32)
def read(file: str) -> Source | None:
    is_python = file.endswith(".py") and os.path.isfile(file)
    return Source("".join(linecache.getlines(file)), file=file) if is_python else None


@functools.lru_cache(maxsize=512)
def compiled(source: Source, statement: ast.stmt, checks_calls: bool) -> types.CodeType:
    """Under the library's own file name, and once for all sandboxes."""
    tree = ast.Module(Rewriter(None, checks_calls).rewrite(source, [statement]), [])
    flags: int = __future__.annotations.compiler_flag
    code: types.CodeType = compile(ast.fix_missing_locations(tree), str(source.file), "exec", flags)
    return code
