"""torch's modules, tensors and compiler."""

from __future__ import annotations

import sys
import types
from typing import Any

from trainwatch.libraries.static import UNKNOWN, fields

# Base classes, for `is_a`.
CONV = "torch.nn.modules.conv._ConvNd"
TRANSPOSED_CONV = "torch.nn.modules.conv._ConvTransposeNd"
BATCH_NORM = "torch.nn.modules.batchnorm._BatchNorm"
RUNNING_NORM = "torch.nn.modules.batchnorm._NormBase"  # batch and instance norms
LOSS = "torch.nn.modules.loss._Loss"
SUMMARY_WRITER = "torch.utils.tensorboard.writer.SummaryWriter"
SCHEDULERS = ("torch.optim.lr_scheduler.LRScheduler", "torch.optim.lr_scheduler._LRScheduler")

# Functions, by the names that their frames have.
MODULE_CALLS = ("_wrapped_call_impl", "_call_impl", "_fn")
GRAD_MODE_WRAPPER = "decorate_context"  # around a function with `@torch.no_grad()`
MISSING_FORWARD = "_forward_unimplemented"
PARSE_TO = "_parse_to"  # reads the arguments of `Module.to`
DEFAULT_DEVICE_MODE = "torch.utils._device"  # after `set_default_device`, every call passes through this module

# For the sandbox to replace.
SET_PRINTING = "torch._tensor_str.set_printoptions"
START_CUDA = "torch.cuda._lazy_init"
CHECK_GPU_BALANCE = "torch.nn.parallel.data_parallel._check_balance"
OPEN_EVENT_FILE = "_get_file_writer"  # of a `SummaryWriter`
# The tables of hooks that every layer or optimizer calls.
GLOBAL_HOOKS = (
    *(f"torch.optim.optimizer._global_optimizer_{when}_hooks" for when in ("pre", "post")),
    *(
        f"torch.nn.modules.module._global_{kind}_hooks"
        for kind in ("forward_pre", "forward", "backward_pre", "backward")
    ),
)
BACKWARD_CLASS = "_backward_cls"  # made with each `autograd.Function`, whose `backward` it calls

# Operations, by the names under which a function mode sees them.
PACK = "_pack_padded_sequence"
UNPACK = "_pad_packed_sequence"
CAN_SHARE_DATA = "_has_compatible_shallow_copy_type"
SCALER_KERNELS = ("_amp_foreach_non_finite_check_and_unscale_", "_amp_update_scale_")
FOR_EACH = ("_foreach_", "_fused_")  # how the names of operations on many tensors at once begin

COMPILER = ("torch._dynamo", "torch._inductor")
COMPILED = "torch._dynamo.eval_frame.OptimizedModule"
ORIGINAL = "_orig_mod"  # the child under which that class keeps the user's model
_COMPILED_CALLS = "torch._dynamo.eval_frame"

_BOOKKEEPING = ("_hooks", "_with_kwargs", "_always_called", "_buffers_set")  # how the names of those fields end


def is_bookkeeping(field: str) -> bool:
    """Whether it is one of the dozen tables that every module has, and that hold none of its data."""
    return field.startswith("_") and field.endswith(_BOOKKEEPING)


def children(module: Any) -> dict[str, Any]:
    return dict(fields(module).get("_modules", {}))


def own_weights(module: Any) -> dict[str, Any]:
    """Not those of its layers. A bias that it was built without is there, as None."""
    return dict(fields(module).get("_parameters", {}))


def own_buffers(module: Any) -> dict[str, Any]:
    return dict(fields(module).get("_buffers", {}))


def registered(module: Any) -> dict[str, Any]:
    """All that `Module.__getattr__` can find."""
    return {**own_weights(module), **own_buffers(module), **children(module)}


def own_state(module: Any) -> dict[str, Any]:
    """Its own entries of a `state_dict()`, without running that method's hooks."""
    left_out = fields(module).get("_non_persistent_buffers_set", ())
    tensors = {**own_weights(module), **own_buffers(module)}
    return {name: tensor for name, tensor in tensors.items() if tensor is not None and name not in left_out}


def has_forward_hooks(module: Any) -> bool:
    return bool(vars(module).get("_forward_hooks") or vars(module).get("_forward_pre_hooks"))


def is_initialised(module: Any) -> bool:
    """Whether `Module.__init__` has run. Its one public field tells, so no change of torch's can accuse the user."""
    return "_modules" in fields(module) or "training" in fields(module)


def times_written(tensor: Any) -> int:
    try:
        return int(tensor._version)
    except (AttributeError, RuntimeError):  # one that was made in inference mode keeps no count
        return 0


def base_of(tensor: Any) -> Any:
    """The tensor that it is a view of, or else itself."""
    base = getattr(tensor, "_base", None)
    return tensor if base is None else base


def stored_values(sparse: Any) -> int | None:
    try:
        return int(sparse._nnz())
    except (AttributeError, RuntimeError):  # a dense tensor has the method, and refuses it
        return None


def compiled_function(value: Any) -> Any:
    """The function that `torch.compile` made this one from; `UNKNOWN` for any other value."""
    is_wrapper = type(value) is types.FunctionType and value.__globals__.get("__name__") == _COMPILED_CALLS
    return fields(value).get("_torchdynamo_orig_callable", UNKNOWN) if is_wrapper else UNKNOWN


def enters_compiled_code(module: str, code: types.CodeType) -> bool:
    """The wrapper that switches the compiler off lies in the same module, and has had the same name."""
    return module == _COMPILED_CALLS and "cleanups" in code.co_varnames


def default_device() -> Any:
    """What `torch.set_default_device` or `with torch.device(...)` has chosen, or None. torch is not asked."""
    return fields(sys.modules.get(DEFAULT_DEVICE_MODE)).get("CURRENT_DEVICE")
