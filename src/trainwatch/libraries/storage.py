"""The memory behind tensors, arrays and autograd nodes."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Container, Iterator
from typing import Any, NamedTuple, NoReturn

from trainwatch.libraries.autograd import stage_release
from trainwatch.libraries.static import type_name

_SPARSE_PARTS = {
    "coo": ("_indices", "_values"),
    **dict.fromkeys(("csr", "bsr"), ("crow_indices", "col_indices", "values")),
    **dict.fromkeys(("csc", "bsc"), ("ccol_indices", "row_indices", "values")),
}


class Buffer(NamedTuple):
    device: str
    address: int
    size: int


def overrides_off() -> contextlib.AbstractContextManager[Any]:
    """Keeps the `__torch_function__` of subclasses and modes out of what is read below."""
    switch = getattr(sys.modules.get("torch._C"), "DisableTorchFunction", contextlib.nullcontext)
    return switch()


class TensorReader:
    """Reads through the descriptors of torch's C class, which no subclass can replace."""

    def __init__(self) -> None:
        self._torch = sys.modules["torch"]
        self._base = base = self._torch.Tensor.__mro__[1]
        self._storage = getattr(base, "untyped_storage", None) or base._storage
        self._saved_names: dict[type, list[str]] = {}
        self.grad_fn = base.grad_fn.__get__

    def is_tensor(self, value: object) -> bool:
        return issubclass(type(value), self._base)

    def buffers(self, tensor: Any) -> list[Buffer]:
        try:
            storage = self._storage(tensor)
            device = str(storage.device)
            # A fake tensor has a meta storage, and a mapped file is the system's to drop.
            if device == "meta" or getattr(storage, "filename", None):
                return []
            return [Buffer(device, storage.data_ptr(), storage.nbytes())]
        except RuntimeError:  # sparse, or a subclass that wraps other tensors
            return [buffer for part in self._sparse_parts(tensor) for buffer in self.buffers(part)]

    def grad(self, tensor: Any) -> Any:
        # Asking any other tensor for its gradient makes torch warn.
        keeps = self._base.is_leaf.__get__(tensor) or self._base.retains_grad.__get__(tensor)
        return self._base.grad.__get__(tensor) if keeps else None

    def _sparse_parts(self, tensor: Any) -> Iterator[Any]:
        if type(tensor) is self._torch.Tensor or type(tensor) is self._torch.nn.Parameter:
            names = _SPARSE_PARTS.get(str(tensor.layout).removeprefix("torch.sparse_"), ())
            with contextlib.suppress(AttributeError, RuntimeError):
                yield from [getattr(tensor.detach(), name)() for name in names]

    def inputs(self, node: Any) -> list[Any]:
        """The nodes that autograd visits after this one."""
        return [following for following, _ in self._read(node, "next_functions") or () if following is not None]

    def chain(self, root: Any, end: int, fence: Container[int], most: int) -> tuple[list[Any], list[Any]]:
        """The nodes that always the first input leads to, or always the last, and the inputs beside that way."""
        links, sides = [root], []
        try:
            for _ in range(most):
                edges = list(object.__getattribute__(links[-1], "next_functions"))
                while edges and edges[end][0] is None:
                    del edges[end]
                if not edges:
                    break
                following = edges.pop(end)[0]
                sides += edges
                if id(following) in fence:
                    break
                links.append(following)
        except (RuntimeError, AttributeError):
            pass
        finally:
            stage_release(links)
        return links, [side for side, _ in sides if side is not None]

    def slots(self, node: Any) -> list[str]:
        """The names of the places in which a node can save tensors."""
        kind = type(node)
        if kind not in self._saved_names:
            self._saved_names[kind] = [name for name in type.__dir__(kind) if name.startswith("_raw_saved_")]
        return self._saved_names[kind]

    def is_released(self, node: Any) -> bool:
        """Whether a backward pass has freed what it had saved, so that no other can go through it."""
        return any(self._unpack(node, name) is None for name in self.slots(node))

    def saved(self, node: Any) -> list[Any]:
        """What a node keeps for the backward pass, which is nothing once that has run."""
        found = []
        for name in self.slots(node):
            slots = self._read(node, name) or ()
            slots = slots if type(slots) is tuple else (slots,)
            if all(hasattr(type(slot), "data") for slot in slots):
                found += [self._read(slot, "data") for slot in slots]  # as packed, so no hook runs
            else:
                found += self._unpack(node, name) or ()
        return list(filter(self.is_tensor, found))

    @staticmethod
    def _read(owner: Any, name: str) -> Any:
        try:
            return object.__getattribute__(owner, name)
        except (RuntimeError, AttributeError):
            return None

    @staticmethod
    def _unpack(node: Any, slot: str) -> tuple[Any, ...] | None:
        """An old torch can only unpack, which may call a hook such as checkpointing's. That call is refused.

        None stands for a slot that `backward` has freed.
        """
        if sys.getprofile() is not None:
            return ()
        name = "saved_tensors" if slot.endswith("_tensors") else slot[len("_raw") :]
        try:
            sys.setprofile(lambda frame, event, argument: event == "call" and _refuse())
            value = object.__getattribute__(node, name)
        except (RuntimeError, AttributeError) as error:
            return None if "a second time" in str(error) else ()
        finally:
            sys.setprofile(None)
        return value if type(value) is tuple else (value,)


def _refuse() -> NoReturn:
    raise RuntimeError("the census runs no hook")


def array_owner(array: Any) -> tuple[Buffer | None, Any]:
    """The array's own memory, or else the object that it is a view of."""
    ndarray = sys.modules["numpy"].ndarray
    base = ndarray.base.__get__(array)
    if base is not None and type_name(base) != "PyCapsule":  # a capsule stands for a C library's memory
        return None, base
    address = ndarray.__array_interface__.__get__(array)["data"][0]
    return Buffer("cpu", address, ndarray.nbytes.__get__(array)), None


def array_objects(array: Any) -> Any:
    """The Python objects in an array of `dtype=object`, as a sequence."""
    ndarray = sys.modules["numpy"].ndarray
    if ndarray.dtype.__get__(array).kind != "O" or ndarray.base.__get__(array) is not None:
        return ()
    return ndarray.view(array, ndarray).ravel("K")
