"""The names from which the census starts: variables, globals of the user's files, locals, `Out` and the traceback."""

from __future__ import annotations

import inspect
import sys
import traceback
import types
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from trainwatch.libraries import ipython, static
from trainwatch.memory import objects
from trainwatch.memory.walk import Alike, ClassMembers
from trainwatch.notebook.history import is_user_file

Place = Literal["variable", "module", "local", "output", "traceback"]

_MOST_FRAMES = 200
_NAMED = 2000  # past so many variables, those of the commonest type are counted as one
# Of several names for one storage, the first in this order gets it.
_FIRST_CLAIM = ("torch.Module", "torch.Optimizer", "pandas.NDFrame", "numpy.ndarray", "torch.Tensor")


@dataclass(frozen=True, eq=False)
class Root:
    name: str
    value: object
    place: Place
    is_named_by_user: bool = True


def rounds(namespace: Mapping[str, Any], frames: list[types.FrameType]) -> list[list[Root]]:
    """In the order in which they claim memory."""
    outputs = ipython.outputs(namespace)
    return [
        [*sorted(_variables(namespace, outputs), key=_claim_order), *_module_globals()],
        _locals(frames, "local", namespace),
        [Root(f"Out[{count}]", value, "output") for count, value in outputs.items() if type(count) is int],
        _locals([frame for frame in pinned_frames() if frame not in frames], "traceback", namespace),
    ]


def pinned_frames() -> list[types.FrameType]:
    """The frames that the last traceback keeps alive."""
    pairs = (pair for error in _last_errors() for pair in traceback.walk_tb(_field(error, "__traceback__")))
    return list(dict.fromkeys(frame for frame, _ in pairs))


def _last_errors() -> list[BaseException]:
    """The last error of the notebook, and those that led to it."""
    errors: list[BaseException] = []
    pending = [getattr(sys, "last_value", None)]
    while pending:
        error: Any = pending.pop()
        if issubclass(type(error), BaseException) and not any(error is known for known in errors):
            errors.append(error)
            pending += [_field(error, "__cause__"), _field(error, "__context__")]
    return errors


def output_aliases(namespace: Mapping[str, Any], outputs: Mapping[int, Any]) -> set[str]:
    """`_`, `_7` and the like, as far as they still stand for an entry of `Out`."""
    shown = {id(value) for value in outputs.values()}
    names = ("_", "__", "___", *(f"_{count}" for count in outputs if type(count) is int))
    return {name for name in names if name in namespace and id(namespace[name]) in shown}


def _field(error: BaseException, name: str) -> Any:
    return vars(BaseException)[name].__get__(error)


def _variables(namespace: Mapping[str, Any], outputs: Mapping[int, Any]) -> Iterator[Root]:
    names, values = list(namespace), Alike(namespace.values())
    hidden = ipython.OWN_NAMES | output_aliases(namespace, outputs)
    for _ in range(4):
        if len(names) <= _NAMED:
            break
        common = objects.commonest_type(values)[0]
        others = objects.take_others(values, common)
        yield Root(f"{len(values):,} variables of type {static.class_name(common)}", values, "variable")
        names, values = [names[index] for index, _ in others], Alike(value for _, value in others)
    for name, value in zip(names[-_NAMED:], values[-_NAMED:]):
        if type(name) is str and name not in hidden and not name.startswith("__"):
            yield Root(name, value, "variable")


def _claim_order(root: Root) -> int:
    names = static.lineage(type(root.value))
    return next((rank for rank, name in enumerate(_FIRST_CLAIM) if name in names), len(_FIRST_CLAIM))


def _module_globals() -> Iterator[Root]:
    """The globals of the user's own files, where a dataset's `lru_cache` tends to be."""
    for module_name, module in list(sys.modules.items()):
        if type(module) is types.ModuleType and module_name not in ("__main__", "__mp_main__"):
            path = vars(module).get("__file__")
            if type(path) is str and is_user_file(path):
                for name, value in list(vars(module).items())[:_NAMED]:
                    if type(name) is not str or name.startswith("__"):
                        continue
                    if issubclass(type(value), type) and static.class_module(value) == module_name:
                        value = ClassMembers(static.class_dict(value).values())
                    yield Root(f"{module_name}.{name}", value, "module")


def _locals(frames: Iterable[types.FrameType], place: Place, namespace: Mapping[str, Any]) -> list[Root]:
    """The user's come first, so that what a library only passes on goes by the user's name for it."""
    functions = [frame for frame in frames if frame.f_code.co_flags & inspect.CO_OPTIMIZED]  # no cell or class body
    roots = []
    for frame in functions[:_MOST_FRAMES]:
        is_users = frame.f_globals is namespace or is_user_file(frame.f_code.co_filename)
        for name, value in list(frame.f_locals.items()):
            roots.append(Root(f"{name} in {frame.f_code.co_name}()", value, place, is_users))
    return sorted(roots, key=lambda root: not root.is_named_by_user)
