"""Watches torch's functions before they become kernels: moves between devices, backward passes, reads of values."""

from __future__ import annotations

import functools
import inspect
import types
from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from trainwatch.libraries.pytorch import PARSE_TO
from trainwatch.memory.forecast import unknown
from trainwatch.memory.forecast.dispatch import Dispatch
from trainwatch.memory.forecast.fakes import BACKED_LIMIT
from trainwatch.memory.forecast.kernels import cuda_functions
from trainwatch.memory.forecast.kernels.base import size
from trainwatch.memory.forecast.result import Refusal
from trainwatch.model.phrases import format_bytes
from trainwatch.values import ACCELERATORS

# Written in Python, and they call others that we need to see.
_LOOKED_INTO = {"multi_head_attention_forward", "backward", "grad"}
_COMPOSITES = {"linear", "scaled_dot_product_attention"}
_READS = {"numpy", "tolist", "__array__"}
# They reach a tensor's bytes, or hand them out, without an operation that `Dispatch` would see.
_TOUCHES = {
    *(*_READS, "__repr__", "__format__", "__dlpack__", "__reduce_ex__", "apply_", "map_", "map2_", "share_memory_"),
    *("data_ptr", "const_data_ptr"),
}


class Calls(TorchFunctionMode):  # type: ignore[misc]
    def __init__(
        self, dispatch: Dispatch, backward: Callable[[Any, Callable[[], Any]], Any], meet: Callable[[str], None]
    ) -> None:
        super().__init__()
        self.dispatch, self.fakes, self.backward = dispatch, dispatch.fakes, backward
        self.on_cuda = dispatch.kernels.device == "cuda"
        self.meet = meet  # hears of each device that the step asks for
        self._has_named_gpu = False

    def __torch_function__(self, func: Any, kinds: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if name == "__get__" or self.dispatch.is_paused:
            return func(*args, **kwargs)
        if name in ("to", "cuda", "cpu", "pin_memory") and isinstance(args[0], torch.Tensor):
            return self._move(name, *args, **kwargs)
        if name == "__deepcopy__":
            return _deep_copy(*args)
        if name == PARSE_TO:
            args = tuple(map(self._here, args))
        if (device := kwargs.get("device")) is not None:
            made = self._call(name, func, args, {**kwargs, "device": self._here(device)})
            return made if self._is_host(device) else self._placed(made)
        if name == "__setitem__" and self.dispatch.bends_batches:
            return self._store(func, *args)
        return self._call(name, func, args, kwargs)

    def _call(self, name: str, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if name in _READS:
            self._read(args[0])
        if name in _TOUCHES:
            args = [self._touchable(each) for each in args]
        if name == "__set__" and isinstance(args[0], torch.nn.Parameter) and not self._is_ours(args[0]):
            raise Refusal("it changes a parameter that is out of reach of a copy, such as a library's global")
        if name in _LOOKED_INTO and isinstance(func, types.FunctionType):
            with self:
                call = functools.partial(_without_override_check(inspect.unwrap(func)), *args, **kwargs)
                return call() if name == "multi_head_attention_forward" else self.backward(args[0], call)
        if self.on_cuda and (result := cuda_functions.call(name, func, args, kwargs)) is not NotImplemented:
            return result
        self.dispatch.in_composite = name in _COMPOSITES
        try:
            return func(*args, **kwargs)
        finally:
            self.dispatch.in_composite = False

    def _touchable(self, value: Any) -> Any:
        with self.dispatch.paused():
            is_hollow = isinstance(value, torch.Tensor) and (block := self.fakes.block(value)) and block.hollow
            return torch.zeros((), dtype=value.dtype).expand(value.shape) if is_hollow else value

    def _store(self, func: Any, table: Any, *rest: Any) -> None:
        """A table with a place for each sample has none for the rows that we have added. A write takes no memory."""
        try:
            func(table, *rest)
        except (RuntimeError, IndexError):
            if block := self.fakes.block(table):
                block.exact = False

    def _placed(self, tensor: Any) -> Any:
        with self.dispatch.paused():
            if isinstance(tensor, torch.Tensor) and (block := self.fakes.block(tensor)):
                block.placed = True
        return tensor

    def _is_host(self, device: Any) -> bool:
        """On a laptop `device` is the CPU, and still means the planned GPU. So does `x.device`, as fakes are there."""
        return self._has_named_gpu and isinstance(device, str) and device == "cpu"

    def _is_ours(self, tensor: Any) -> bool:
        with self.dispatch.paused():
            lazy = isinstance(tensor, torch.nn.parameter.UninitializedTensorMixin)
            return lazy or not tensor.numel() or tensor.is_meta or self.fakes.block(tensor) is not None

    def _here(self, device: Any) -> Any:
        """Every fake tensor is on the CPU."""
        kind = "cuda" if type(device) is int else str(device) if isinstance(device, (str, torch.device)) else ""
        if not kind.startswith(ACCELERATORS):
            return device
        self.meet(kind.partition(":")[0])
        self._has_named_gpu = True
        return "cpu"

    def _move(self, name: str, tensor: Any, *args: Any, **kwargs: Any) -> Any:
        if name == "pin_memory":
            return tensor
        leaves = name == "cpu" or self._is_host(args[0] if args else kwargs.get("device"))
        if name != "to":
            self._here(name)
            args, kwargs = ("cpu",), {k: v for k, v in kwargs.items() if k == "memory_format"}
        args = (*map(self._here, args[:1]), *args[1:])
        kwargs = {k: self._here(v) if k == "device" else v for k, v in kwargs.items()}
        names_device = "device" in kwargs or (args and isinstance(args[0], (str, torch.device)))
        block = self.fakes.block(tensor)
        if not (self.on_cuda and names_device and block):
            return tensor.to(*args, **kwargs)
        if block.counted != leaves:
            moved = tensor.to(*args, **kwargs)
        else:
            with self.dispatch.from_host(onto_device=not leaves):
                moved = tensor.to(*args, **{**kwargs, "copy": True})
        return moved if leaves else self._placed(moved)

    def _read(self, tensor: Any) -> None:
        block = self.fakes.block(tensor)
        if block and not block.exact:
            if size(tensor) > BACKED_LIMIT:
                raise Refusal(
                    f"it takes {format_bytes(size(tensor))} of values out of torch, and fake tensors hold none"
                )
            self.dispatch.note(unknown.READ)


def _deep_copy(tensor: Any, copies: dict[int, Any]) -> Any:
    """torch's own would allocate a real storage."""
    if id(tensor) not in copies:
        copies[id(tensor)] = tensor.detach().clone().requires_grad_(tensor.requires_grad)
    return copies[id(tensor)]


@functools.cache
def _without_override_check(function: types.FunctionType) -> Callable[..., Any]:
    """The function as it runs when no mode is active, so that it can run inside ours."""
    checks = ("has_torch_function", "has_torch_function_unary", "has_torch_function_variadic")
    scope = {**function.__globals__, **dict.fromkeys(checks, lambda *args: False)}
    plain = types.FunctionType(function.__code__, scope, function.__name__, function.__defaults__, function.__closure__)
    plain.__kwdefaults__ = function.__kwdefaults__
    return plain
