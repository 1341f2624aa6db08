"""torch's dispatcher and its choice of kernels, for the forecast and the trial. Without them, importing this fails."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch._C import DisableTorchFunction as DisableTorchFunction
from torch.utils._mode_utils import no_dispatch as no_dispatch
from torch.utils._python_dispatch import TorchDispatchMode

from trainwatch.libraries.wrapping import Wrapping

CAN_FORBID_ACCESS = hasattr(torch._C, "_set_throw_on_mutable_data_ptr")  # from torch 2.3 on
_broadcast = getattr(torch._C, "_infer_size", torch.broadcast_shapes)  # the public one imports SymPy


class DispatchMode(TorchDispatchMode):  # type: ignore[misc]
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # the default imports torch's compiler, which takes seconds


@contextlib.contextmanager
def indexing_shown() -> Iterator[None]:
    """torch 1 hides `x[indices]` from a function mode. It shows the operator, where a dispatch mode calls that."""

    class Calling(DispatchMode):
        def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            return operator(*args, **(kwargs or {}))

    def construct(cls: type, *args: Any, **kwargs: Any) -> Any:
        """There `torch.Tensor(data)` fails under any dispatch mode."""
        with no_dispatch():
            return torch._C._TensorBase.__new__(cls, *args, **kwargs)

    wrapping = Wrapping()
    try:
        wrapping.replace(torch.Tensor, "__new__", staticmethod(construct))
        with Calling():
            yield
    finally:
        wrapping.undo()


@contextlib.contextmanager
def item_writes_shown() -> Iterator[None]:
    """torch 1 hides `x[indices] = y` from a function mode too, and checks its shapes before any operator runs."""
    real = torch.Tensor.__setitem__

    def write(tensor: Any, *rest: Any) -> None:
        if torch.overrides.has_torch_function((tensor,)):
            torch.overrides.handle_torch_function(real, (tensor,), tensor, *rest)
        else:
            real(tensor, *rest)

    wrapping = Wrapping()
    try:
        if torch.__version__.startswith("1."):
            wrapping.replace(torch.Tensor, "__setitem__", write)
        yield
    finally:
        wrapping.undo()


def schema_of(operation: Any) -> Any:
    return operation._schema


def storage_key(storage: Any) -> int:
    """The same for all Python objects that stand for one storage."""
    return int(storage._cdata)


def has_own_kernels(tensor: Any) -> bool:
    """Whether it is of a subclass that computes by itself, and may have no storage."""
    return type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__


def forbid_native_access(tensor: Any) -> None:
    """A C++ extension or a pickler that asks for the address of its storage then gets an error."""
    torch._C._set_throw_on_mutable_data_ptr(tensor)


def broadcast(shapes: Iterable[Any]) -> Any:
    return functools.reduce(_broadcast, shapes, torch.Size())


def uses_onednn() -> bool:
    return bool(torch.backends.mkldnn.enabled)


def convolves_with_onednn(x: Any, w: Any, *settings: Any) -> bool:
    """Where torch does not tell, it is taken to use oneDNN if it may."""
    try:
        backend = torch._C._select_conv_backend(x, w, None, *settings).name
    except (AttributeError, TypeError):
        return uses_onednn() and torch.backends.mkldnn.is_available()
    return not backend.startswith(("Slow", "Nnpack", "Winograd", "Xnnpack", "Empty"))


def emulates_bfloat16() -> bool:
    """On AVX-512 without bfloat16 instructions, oneDNN sums a product in float32 and converts it afterwards."""
    has_avx512, has_bfloat16 = (getattr(torch.cpu, f"_is_avx512{part}_supported", bool) for part in ("", "_bf16"))
    if not has_avx512() or has_bfloat16() or not torch.backends.mkldnn.is_available():
        return False
    return uses_onednn() and bool(getattr(torch.ops.mkldnn, "_is_mkldnn_bf16_supported", bool)())


def unfused_attention(*args: Any, **options: Any) -> Any:
    """`NotImplemented` where torch has no such kernel by itself."""
    kernel = getattr(torch.ops.aten, "_scaled_dot_product_attention_math", None)
    return NotImplemented if kernel is None else kernel(*args, **options)[0]
