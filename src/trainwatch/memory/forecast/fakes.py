"""Fake tensors: ordinary CPU tensors whose storage is address space that nobody touches, or only a length.

Being ordinary, they take the same paths through torch and through other libraries as real ones do. Small ones whose
values can steer a step (masks, lengths, counters) get bytes of their own and are computed for real.
"""

from __future__ import annotations

import weakref
from typing import Any, NamedTuple

import torch

from trainwatch.libraries.dispatch import forbid_native_access, storage_key
from trainwatch.machine.addresses import free_ram
from trainwatch.memory.forecast.ledger import Block, Ledger
from trainwatch.memory.forecast.void import REACH, Void

SMALL = 2**22  # the largest tensor that is computed for real
BACKED_LIMIT = 2**26  # and all of those together


class Layout(NamedTuple):
    shape: tuple[int, ...]
    stride: tuple[int, ...]
    dtype: Any
    nbytes: int
    offset: int = 0

    @classmethod
    def of(cls, tensor: Any) -> Layout:
        """The layout of `tensor` in a storage that holds nothing else."""
        shape, stride = tuple(tensor.shape), tensor.stride()
        span = 1 + sum((size - 1) * step for size, step in zip(shape, stride)) if tensor.numel() else 0
        return cls(shape, stride, tensor.dtype, span * tensor.element_size())


def storage_of(tensor: Any) -> Any:
    return tensor.untyped_storage() if hasattr(tensor, "untyped_storage") else tensor.storage().untyped()


def storage_id(tensor: Any) -> int:
    return storage_key(storage_of(tensor))


class Fakes:
    """Makes fake tensors, and enters the life of each storage in the ledger."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.backed_bytes, self.most_backed = 0, min(BACKED_LIMIT, free_ram() // 8)
        self._owned: dict[int, tuple[Block, Any]] = {}
        self._void = Void()
        self.has_hollow = False

    def block(self, tensor: Any) -> Block | None:
        """None for a tensor that is not ours, and so must never be written."""
        entry = self._owned.get(storage_id(tensor)) if tensor.layout == torch.strided else None
        return entry[0] if entry else None

    def affords(self, nbytes: int) -> bool:
        return nbytes <= 1024 or (nbytes <= SMALL and self.backed_bytes + nbytes <= self.most_backed)

    def new(self, layout: Layout, values: Any = None, backed: bool = False) -> Any:
        """A fake tensor. With `values` it holds those, and with `backed` it has room for some."""
        tensor = torch.empty(0, dtype=layout.dtype, device="cpu")
        if not layout.nbytes:
            return tensor.new_empty_strided(layout.shape, layout.stride)
        storage = self._storage(layout.nbytes, backed or values is not None, exact=values is not None)
        tensor.set_(storage, layout.offset, layout.shape, layout.stride)
        if self.has_hollow and self._owned[storage_key(storage)][0].hollow:
            forbid_native_access(tensor)
        if values is not None:
            _without_repeats(tensor).copy_(_without_repeats(values, like=tensor))
        return tensor

    def within_reach(self, view: Any) -> Any:
        """A small view of a hollow tensor moves to its start, as torch reads single numbers without asking us."""
        block = self.block(view)
        if not (block and block.hollow) or view.numel() * view.element_size() > REACH:
            return view
        is_spread = Layout.of(view).nbytes > REACH
        strides = torch.empty(view.shape, device="meta").stride() if is_spread else view.stride()
        return view.as_strided(view.shape, strides, 0)

    def _storage(self, nbytes: int, backed: bool, exact: bool) -> Any:
        pages = memoryview(bytearray(nbytes)) if backed else self._void.pages(nbytes)
        buffer = self._void.hollow(nbytes) if pages is None else pages
        storage = storage_of(torch.frombuffer(buffer, dtype=torch.uint8))
        block, key = self.ledger.open(nbytes), storage_key(storage)
        block.backed, block.exact, block.hollow = backed, exact, pages is None
        self.backed_bytes += nbytes * backed
        self.has_hollow |= block.hollow

        def freed(_: Any) -> None:  # the storage is the only holder of its buffer
            self.ledger.close(block)
            self.backed_bytes -= nbytes * backed
            self._owned.pop(key, None)

        self._owned[key] = block, weakref.ref(buffer, freed)
        return storage


def _without_repeats(tensor: Any, like: Any = None) -> Any:
    """An expanded tensor cannot be written, so take each of its elements once."""
    strides = (tensor if like is None else like).stride()
    return tensor[tuple(slice(None) if step else slice(1) for step in strides)] if 0 in strides else tensor
