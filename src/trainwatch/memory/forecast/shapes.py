"""What an operation returns, from torch's meta kernels."""

from __future__ import annotations

import functools
from typing import Any, Callable, NamedTuple

import torch

from trainwatch.libraries.dispatch import broadcast, schema_of
from trainwatch.memory.forecast.fakes import Layout

_UNDECLARED_VIEWS = {"_unsafe_view", "unsafe_split", "unsafe_split_with_sizes", "unsafe_chunk"}
_RESHAPE_IN_PLACE = {"as_strided_", "detach_", "set_", "squeeze_", "t_", "transpose_", "unsqueeze_"}
_PLAIN = {int, float, bool, type(None)}
_METADATA = {"is_same_size", "is_pinned", "is_set_to", "_fused_sdp_choice", "_has_same_storage_numel"}
# They update running statistics, though their schemas do not say so.
_UNDECLARED_WRITES = {"native_batch_norm": (3, 4), "batch_norm_update_stats": (1, 2), "rrelu_with_noise": (1,)}


class Operation(NamedTuple):
    name: str
    namespace: str
    free: bool  # it touches no values, so it can run as it is
    written: tuple[tuple[int, str], ...]  # position and name of each argument that it writes
    returned: tuple[tuple[int, str], ...]  # those of them that it returns
    has_results: bool  # it returns something new
    pointwise: bool
    is_random: bool  # it takes a generator


@functools.cache
def describe(func: Any) -> Operation:
    schema = schema_of(func)
    namespace, name = schema.name.split("::")
    written = tuple(
        (index, argument.name)
        for index, argument in enumerate(schema.arguments)
        if (argument.alias_info and argument.alias_info.is_write) or index in _UNDECLARED_WRITES.get(name, ())
    )
    aliases = [result.alias_info for result in schema.returns if result.alias_info]
    views = bool(aliases) and not written and name != "lift_fresh"
    free = views or namespace == "profiler" or name in _UNDECLARED_VIEWS | _RESHAPE_IN_PLACE | _METADATA
    has_results = len(schema.returns) > len(aliases) or name == "lift_fresh"
    pointwise = namespace == "aten" and getattr(torch.Tag, "pointwise", None) in func.tags
    is_random = any("Generator" in str(argument.type) for argument in schema.arguments)
    return Operation(name, namespace, free, written, written[: len(aliases)], has_results, pointwise, is_random)


def tensors_in(value: Any) -> list[Any]:
    found = []
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, (list, tuple)) else [value]:
        if type(item) in _PLAIN:
            continue
        if isinstance(item, torch.Tensor):
            found.append(item)
        elif isinstance(item, (list, tuple, dict)) and item:
            found += tensors_in(item)
    return found


def mapped(value: Any, kind: Any, change: Callable[[Any], Any]) -> Any:
    """An operation's arguments or results, with each `kind` in them changed."""
    if isinstance(value, kind):
        return change(value)
    if isinstance(value, (list, tuple)):
        items = [mapped(item, kind, change) for item in value]
        return items if isinstance(value, list) else tuple(items)
    if isinstance(value, dict):
        return {key: mapped(item, kind, change) for key, item in value.items()}
    return value


def signature(value: Any, floats: bool) -> Any:
    """A key that is equal for calls which give the same layouts. Most floats, like a step size, have no say."""
    if isinstance(value, torch.Tensor):
        return value.shape, value.stride(), value.dtype
    if isinstance(value, (list, tuple)):
        return tuple([item if type(item) is int or item is None else signature(item, floats) for item in value])
    if isinstance(value, float) and not floats:
        return float
    return type(value), value  # 1 and True promote differently


def on_meta(func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """The results of the call, as meta tensors."""
    args, kwargs = mapped((args, kwargs), torch.Tensor, _meta)
    if any(argument.name == "device" and argument.kwarg_only for argument in schema_of(func).arguments):
        kwargs["device"] = torch.device("meta")
    return func(*args, **kwargs)


def in_miniature(func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """The same for a pointwise operation, and faster: the real kernel runs with axes of length two."""
    full = broadcast(tensor.shape for tensor in tensors_in((args, kwargs)))

    def enlarged(result: Any) -> Any:
        strides, step = [0] * len(full), 1
        for axis in _fastest_first(result):
            strides[axis], step = step, step * max(full[axis], 1)
        return torch.empty_strided(full, strides, dtype=result.dtype, device="meta")

    small_args, small_kwargs = mapped((args, kwargs), torch.Tensor, _miniature)
    return mapped(func(*small_args, **small_kwargs), torch.Tensor, enlarged)


def _fastest_first(tensor: Any) -> list[int]:
    return sorted(range(tensor.dim()), key=lambda axis: (tensor.stride(axis), tensor.shape[axis] > 1, -axis))


def _miniature(tensor: Any) -> Any:
    shape, strides, step = [min(size, 2) for size in tensor.shape], [0] * tensor.dim(), 1
    for axis in _fastest_first(tensor):
        if tensor.stride(axis):
            strides[axis], step = step, step * max(shape[axis], 1)
    return torch.ones(step, dtype=tensor.dtype).as_strided(shape, strides)


def meta(*shape: int, dtype: Any) -> Any:
    return torch.empty(shape, dtype=dtype, device="meta")


def layouts(results: Any) -> Any:
    if isinstance(results, Layout):
        return results
    return mapped(results, torch.Tensor, lambda result: Layout.of(result) if result.is_meta else result)


def _meta(tensor: Any) -> Any:
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")
