"""The Python code of a library that we do not know. It is recompiled with the same checks as the user's."""

from __future__ import annotations
import __future__

import ast
import builtins
import functools
import linecache
import os
import sys
import types
from typing import Any

from trainwatch.libraries.static import class_dict
from trainwatch.notebook.source import Source
from trainwatch.sandbox.instrument import Rewriter
from trainwatch.values import fields

# These pass any call on to native code.
_BRIDGES = ("ctypes", "mmap")
_HEAP_TYPE = 1 << 9
_OF_ANY_CLASS = ("__dict__", "__weakref__")
_NATIVE_MEMBERS = (types.MethodDescriptorType, types.WrapperDescriptorType, types.GetSetDescriptorType)


def is_bridge(module: str) -> bool:
    return module.lstrip("_").partition(".")[0] in _BRIDGES


def is_python_class(cls: type) -> bool:
    if not cls.__flags__ & _HEAP_TYPE:
        return False
    members = [member for name, member in class_dict(cls).items() if name not in _OF_ANY_CLASS]
    return not any(_is_native_member(member, cls) for member in members)


def _is_native_member(member: Any, cls: type) -> bool:
    if type(member) is types.BuiltinFunctionType:
        return member.__self__ is cls  # a `__new__` in C
    return issubclass(type(member), _NATIVE_MEMBERS) and member.__objclass__ is cls


def poses_as_builtin(value: Any, module: str, name: str) -> bool:
    """Native code that names no module of its own counts as part of `builtins`."""
    if module != "builtins" or vars(builtins).get(name) is value:
        return False
    if issubclass(type(value), type):
        return bool(value.__flags__ & _HEAP_TYPE) or name.startswith("Swig")
    return type(value) is types.BuiltinFunctionType and value.__qualname__.partition(".")[0] not in vars(builtins)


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
