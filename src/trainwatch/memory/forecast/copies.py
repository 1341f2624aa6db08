"""How the sandbox copies for a forecast: tensors become fakes, and large arrays read-only views."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import torch

from trainwatch.libraries.dispatch import has_own_kernels
from trainwatch.memory.forecast import ledger
from trainwatch.memory.forecast.dispatch import Dispatch
from trainwatch.memory.forecast.fakes import SMALL, Layout, storage_id, storage_of
from trainwatch.sandbox.arrays import ArrayCopier
from trainwatch.sandbox.guard import Guard
from trainwatch.values import ARRAY, is_a

_SMALL_FLOATS = 2**16  # larger ones are data, not something to steer by


class FakeCopier(ArrayCopier):
    """`rows` gives another length along axis 0 to each real tensor with that id. Those are the batch."""

    def __init__(self, guard: Guard, dispatch: Dispatch, rows: dict[int, int], meet: Callable[[str], None]) -> None:
        super().__init__(guard)
        self.dispatch, self.fakes, self.rows = dispatch, dispatch.fakes, rows
        self.meet = meet  # hears of each real tensor's device
        self.leaves: dict[int, Any] = {}  # what can get a gradient
        self.originals: list[tuple[Any, Any]] = []  # each fake, and its real tensor
        self._storages: dict[int, Any] = {}

    def copy(self, value: Any, copy: Callable[[Any], Any]) -> Any:
        if is_a(value, torch.nn.parameter.UninitializedTensorMixin):
            return super().copy(value, copy)
        if is_a(value, torch.Tensor):
            with self.dispatch.paused():
                return self.tensor(value, copy)
        if is_a(value, ARRAY) and value.nbytes > SMALL and not value.dtype.hasobject:
            view = value.view(sys.modules["numpy"].ndarray)
            view.flags.writeable = False
            return view
        return super().copy(value, copy)

    def tensor(self, tensor: Any, copy: Callable[[Any], Any]) -> Any:
        if tensor.layout != torch.strided or tensor.is_quantized or getattr(tensor, "is_nested", False):
            return tensor.detach()  # an operation on it is refused
        self.meet(tensor.device.type)
        is_weight = is_a(tensor, torch.nn.Parameter)
        if id(tensor) in self.rows:
            fake = self._adopted(self.resized(tensor, self.rows[id(tensor)]), tensor, ledger.BATCH)
        else:
            fake = self._adopted(
                self._sharing_storage(tensor), tensor, ledger.PARAMETERS if is_weight else ledger.OTHER
            )
        trains = tensor.requires_grad
        fake = torch.nn.Parameter(fake, trains) if is_weight else fake.requires_grad_(trains)
        vars(fake).update({name: copy(member) for name, member in vars(tensor).items()})
        if tensor.requires_grad:
            self.leaves[id(fake)] = fake
        grad = tensor.grad if tensor.is_leaf else None
        if grad is not None and grad.shape == fake.shape and grad.layout == torch.strided:
            # Not through `copy`, which would keep it alive after `zero_grad`.
            fake.grad = self._adopted(self.fakes.new(Layout.of(grad)), grad, ledger.GRADIENTS)
        self.originals.append((fake, tensor))
        return fake

    def resized(self, tensor: Any, rows: int) -> Any:
        """A fake of `tensor` with that many rows. Where it keeps values, they repeat."""
        like = torch.empty_like(tensor, device="meta")
        dense = like.stride(0) * len(like) == like.numel()
        shape = (rows, *tensor.shape[1:])
        stride = like.stride() if dense else torch.empty(shape, device="meta").stride()
        layout = Layout.of(torch.empty_strided(shape, stride, dtype=tensor.dtype, device="meta"))
        if not self._keeps_values(tensor, layout.nbytes):
            return self.fakes.new(layout)
        return self.fakes.new(layout, tensor.detach()[:rows].cpu()[torch.arange(rows) % len(tensor)])

    def _sharing_storage(self, tensor: Any) -> Any:
        layout = Layout.of(tensor)
        if self._keeps_values(tensor, layout.nbytes):
            return self.fakes.new(layout, tensor.detach().cpu())
        whole = storage_of(tensor).nbytes()
        if tensor.is_meta or not whole or whole > 2 * layout.nbytes:  # a slice of a data set counts as the slice
            return self.fakes.new(layout)
        key, layout = storage_id(tensor), layout._replace(nbytes=whole, offset=tensor.storage_offset())
        if key not in self._storages:
            self._storages[key] = self.fakes.new(layout)
            return self._storages[key]
        view = torch.empty(0, dtype=tensor.dtype)
        return view.set_(storage_of(self._storages[key]), layout.offset, layout.shape, layout.stride)

    def _keeps_values(self, tensor: Any, nbytes: int) -> bool:
        block = self.fakes.block(tensor)
        if tensor.is_meta or tensor.requires_grad or has_own_kernels(tensor) or (block and not block.exact):
            return False
        limit = _SMALL_FLOATS if tensor.is_floating_point() else SMALL
        return nbytes <= 1024 or (nbytes <= limit and self.fakes.backed_bytes + nbytes <= self.fakes.most_backed // 2)

    def _adopted(self, fake: Any, real: Any, role: str) -> Any:
        """It was there before the step. Unless it is the model's, it counts only once the step uses it."""
        if block := self.fakes.block(fake):
            block.born, block.role, block.layer = 0, role, None
            on_host = role == ledger.BATCH and self.dispatch.kernels.device != real.device.type
            block.counted = role != ledger.OTHER and not on_host
        return fake

    def _spend(self, data: Any, size: int) -> None:
        super()._spend(None, size)  # a forecast never shortens data
