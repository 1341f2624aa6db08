"""Finds and empties the caches that a patch names."""

from __future__ import annotations

import contextlib
import functools
import os
import types
from typing import Any

from trainwatch.libraries.caches import layers_of, memos_of
from trainwatch.model.diagnosis import Cache
from trainwatch.notebook.history import Notebook
from trainwatch.values import UNKNOWN, attribute, is_a, resolve


def function_named(dotted: str, notebook: Notebook) -> Any:
    """In the sandbox, `__main__` is not the notebook."""
    module, *path = dotted.split(".")
    if module != "__main__":
        return resolve(dotted)
    return functools.reduce(attribute, path[1:], notebook.namespace.get(path[0], UNKNOWN))


def clear(cache: Cache, notebook: Notebook) -> None:
    function = function_named(cache.function, notebook)
    if cache.file:
        with contextlib.suppress(FileNotFoundError):
            os.remove(cache.file)
    elif cache.table:
        table_of(function, cache.table).clear()
    else:
        for memo in memos_of(function):
            memo.clear()


def table_of(function: Any, name: str) -> dict[Any, Any]:
    """The dict that a function, or a wrapper of it, knows by this name. It is empty where there is none."""
    for layer in (each for each in layers_of(function) if type(each) is types.FunctionType):
        code = layer.__code__
        cells = zip(code.co_freevars, layer.__closure__ or ())
        known = {free: cell.cell_contents for free, cell in cells if cell != types.CellType()}
        known.update(zip(code.co_varnames[: code.co_argcount][::-1], (layer.__defaults__ or ())[::-1]))
        table: Any = known.get(name, layer.__globals__.get(name) if name in code.co_names else None)
        if is_a(table, dict):
            return table  # type: ignore[no-any-return]
    return {}
