"""The wrappers that remember a function's answers: those of functools, joblib and diskcache, and their like."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from trainwatch.libraries.others import CACHED_FUNCTION
from trainwatch.libraries.static import UNKNOWN, class_member, class_module, fields, type_name

_DEEPEST = 10  # decorators around one function

Recall = Callable[[tuple[Any, ...], dict[str, Any]], Any]


@dataclass(frozen=True)
class Memo:
    wrapper: Any
    kind: str  # as a card names it
    clear: Callable[[], object]  # it drops the answers of this function, and no others where the library allows that
    is_on_disk: bool = False
    # Where a copy of the wrapper would not have its answers: the one for some arguments, or `UNKNOWN`. It only reads.
    recall: Recall | None = None


def wrapped_by(wrapper: Any) -> Any:
    """`UNKNOWN` where it wraps nothing."""
    return fields(wrapper).get("func" if _is_joblibs(wrapper) else "__wrapped__", UNKNOWN)


def layers_of(function: Any) -> Iterator[Any]:
    """Itself, and each function further in."""
    for _ in range(_DEEPEST):
        if function is not UNKNOWN and callable(function) and not issubclass(type(function), type):
            yield function
            function = wrapped_by(function)


def innermost(function: Any) -> Any:
    return [function, *layers_of(function)][-1]


def memos_of(function: Any) -> list[Memo]:
    """The outermost first."""
    return [memo for layer in layers_of(function) if wrapped_by(layer) is not UNKNOWN and (memo := _memo(layer))]


def _memo(wrapper: Any) -> Memo | None:
    if type_name(wrapper) == CACHED_FUNCTION:
        return Memo(wrapper, "`lru_cache`", wrapper.cache_clear, recall=partial(_in_lru_cache, wrapper))
    if _is_joblibs(wrapper):
        return Memo(wrapper, "`joblib.Memory`", partial(wrapper.clear, warn=False), True, partial(_in_joblib, wrapper))
    inner = fields(wrapped_by(wrapper))  # `functools.wraps` copies these to each wrapper further out
    own = {name: value for name, value in fields(wrapper).items() if inner.get(name) is not value}
    if "__cache_key__" in own:
        return Memo(wrapper, "`diskcache`", partial(_clear_diskcache, wrapper), is_on_disk=True)
    if "cache_clear" in own or class_member(type(wrapper), "cache_clear") is not UNKNOWN:
        return Memo(wrapper, "cache", lambda: wrapper.cache_clear())
    return None


def _is_joblibs(wrapper: Any) -> bool:
    return (class_module(type(wrapper)), type_name(wrapper)) == ("joblib.memory", "MemorizedFunc")


def _in_lru_cache(wrapper: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """A call would count as a use, or run the function. The garbage collector sees each key before its answer."""
    parts, settings = gc.get_referents(wrapper), wrapper.cache_parameters()
    table = next((part for part in reversed(parts) if type(part) is dict and part is not fields(wrapper)), {})
    wanted = [*args, *(part for pair in kwargs.items() for part in pair)]
    for key, answer in list(table.items()):
        given = [part for part in (key if type(key) is tuple else [key]) if type(part) is not object]
        if settings["typed"]:
            given = given[: max(len(given) - len(args) - len(kwargs), 0)]
        if len(given) == len(wanted) and all(map(_is_same, given, wanted)):
            if settings["maxsize"] is None:
                return answer
            return next((after for part, after in zip(parts, parts[1:]) if part is key), UNKNOWN)
    return UNKNOWN


def _is_same(one: Any, other: Any) -> bool:
    """Without the `__eq__` of a class of the user's."""
    if type(one) is tuple and type(other) is tuple:
        return len(one) == len(other) and all(map(_is_same, one, other))
    is_simple = type(one) in (str, int, float, bytes) or class_module(type(one)).startswith("pathlib")
    return one is other or (is_simple and type(one) is type(other) and bool(one == other))


def _in_joblib(wrapper: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Its own test for an answer may rewrite the cache."""
    if not hasattr(wrapper, "_get_args_id"):  # before joblib 1.4
        return UNKNOWN
    call, store = [wrapper.func_id, wrapper._get_args_id(*args, **kwargs)], wrapper.store_backend
    return store.load_item(call, verbose=0) if store.contains_item(call) else UNKNOWN


def _clear_diskcache(wrapper: Any) -> None:
    """Several functions may share one cache. Each key begins with the name of its function."""
    cache = dict(zip(wrapper.__code__.co_freevars, wrapper.__closure__))["self"].cell_contents
    name = wrapper.__cache_key__()[:1]
    for key in [key for key in cache if type(key) is tuple and key[:1] == name]:
        cache.delete(key, retry=True)
