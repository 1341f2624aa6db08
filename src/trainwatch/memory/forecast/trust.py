"""What a rehearsal may run beyond the sandbox's list: the packages that models come from, and stand-ins for logs."""

from __future__ import annotations

import builtins
import functools
import glob
import io
import os
import sys
import types
from collections import OrderedDict
from typing import Any

import torch

from trainwatch.libraries import others
from trainwatch.memory.forecast import gpu
from trainwatch.memory.forecast.copies import FakeCopier
from trainwatch.memory.forecast.result import Refusal
from trainwatch.sandbox import shadows
from trainwatch.sandbox.compiled import original_of
from trainwatch.sandbox.copier import Copier
from trainwatch.sandbox.guard import Barrier
from trainwatch.sandbox.standins import Silent
from trainwatch.values import UNKNOWN, is_a, resolve

# Calls that only record a run. A forecast goes on without them.
_RECORDERS = ("torch.serialization.save", "torch.utils.tensorboard.", "wandb.", "mlflow.", "neptune.")
_SAFE = (
    *("torch.nn.attention.", "torch.backends.cuda.sdp_kernel", "torch.jit.is_", "torch.backends.cudnn.version"),
    *("torch.backends.cudnn.is_", "torch.distributed.is_", "torch.distributed.distributed_c10d.is_"),
)
# NumPy computes for real, and nothing stops one of its calls. These write every element of the shape that they get.
_FILLERS = ("ones", "full", *(f"random.{name}" for name in ("rand", "randn", "random", "normal", "uniform", "randint")))
_MOST_FILLED = 2**26


class ModelCopier(Copier):
    """Where the user has asked for the forecast, the packages that define models or optimizers are trusted.

    The tripwires still hold inside them.
    """

    arrays: FakeCopier

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        classes = _subclasses(torch.nn.Module) | _subclasses(torch.optim.Optimizer)
        packages = {_package(cls.__module__) for cls in classes} - {"torch", "trainwatch"}
        self._trusted = set(filter(_is_installed, packages)) if self.guard.budget.permits.is_requested else set()
        found = {name.rpartition(".")[2]: resolve(f"numpy.{name}") for name in _FILLERS}
        self._fillers = {id(function): name for name, function in found.items() if function is not UNKNOWN}

    def copy(self, value: Any) -> Any:
        copy, filler = super().copy(value), self._fillers.get(id(value))
        return functools.partial(_fill_if_small, filler, copy) if filler else copy

    def _module(self, module: Any) -> Any:
        if _package(getattr(module, "__name__", "")) in self._trusted:
            return _TrustedModule(self, module)
        return super()._module(module)

    def _class(self, cls: type) -> Any:
        if _package(cls.__module__) in self._trusted:
            return self.conducts.stand_in(f"{cls.__module__}.{cls.__name__}", cls) or cls
        if _package(cls.__module__) not in sys.modules:  # made by `exec` or `runpy`
            return shadows.shadow_class(self, cls)
        return super()._class(cls)

    def _function(self, function: types.FunctionType) -> Any:
        home = str(function.__globals__.get("__name__"))
        if _package(home) in self._trusted:
            if conducted := self.conducts.stand_in(f"{home}.{function.__name__}", function):
                return conducted
            return shadows.shadow_function(self, function, None) if function.__closure__ else function
        if function is builtins.open:
            return _open_to_read
        has_source = self.notebook.source_of(function.__code__)
        is_users = has_source or home == "__main__" or (home not in sys.modules and not home.startswith("namedtuple_"))
        copy = super()._function(function) if has_source or not is_users else None
        if is_users and (copy is None or type(copy) is Barrier):  # typed at a prompt, or edited since: it runs as it is
            return shadows.shadow_function(self, function, None, is_users=True)
        return copy

    def _from_library(self, value: Any, module: str, name: str) -> Any:
        dotted = f"{module}.{name}"
        if dotted.startswith(_RECORDERS):
            return Silent if isinstance(value, type) else Silent()
        if dotted in others.OPEN:
            return _open_to_read
        if self.arrays.dispatch.kernels.device == "cuda" and (answer := gpu.stand_in(module, name)):
            return answer
        if dotted.startswith("torch.cuda.memory.") and name.endswith(("_allocated", "_reserved", "_stats")):
            return lambda *args, **kwargs: 0
        return value if dotted.startswith(_SAFE) else super()._from_library(value, module, name)

    def _refused(self, value: Any) -> Any:
        return Silent() if is_a(value, io.IOBase, others.FILE) and _is_output(value) else super()._refused(value)

    def _instance(self, value: Any) -> Any:
        if type(value) in (dict, OrderedDict, set) and not value and not getattr(value, "__dict__", None):
            return type(value)()  # each module has a dozen empty tables of hooks
        dotted = f"{type(value).__module__}.{type(value).__name__}"
        if dotted.startswith(_RECORDERS):
            return Silent()
        if (original := original_of(value)) is not UNKNOWN:
            return self.copy(original)
        if is_a(value, torch.jit.ScriptModule):
            return self.barrier("the model is compiled with TorchScript, and such a model cannot be copied")
        return super()._instance(value)


class _TrustedModule(types.ModuleType):
    """Reads through to a trusted package, and keeps what is assigned to it."""

    def __init__(self, copier: Copier, real: Any) -> None:
        super().__init__(real.__name__)
        vars(self).update(__wrapped__=real, __getattr__=lambda name: copier.copy(getattr(real, name)))


def _open_to_read(file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
    return Silent() if set(mode) & set("wax") else builtins.open(file, mode, *args, **kwargs)


def _fill_if_small(name: str, fill: Any, /, *args: Any, **kwargs: Any) -> Any:
    given = args[2:] if name in ("normal", "uniform", "randint") else args
    shape = args if name in ("rand", "randn") else kwargs.get("size", kwargs.get("shape", given[0] if given else None))
    if shape is not None and (count := int(sys.modules["numpy"].prod(shape, dtype=float))) > _MOST_FILLED:
        raise Refusal(f"NumPy would really allocate {count:,} numbers, and only torch's tensors can be faked")
    return fill(*args, **kwargs)


def _is_output(file: Any) -> bool:
    return not file.closed and file.writable() and not file.readable()


def _package(module: Any) -> str:
    return str(module).partition(".")[0]


def _subclasses(cls: type) -> set[type]:
    found: set[type] = set()
    waiting = [cls]
    while waiting:
        fresh: set[type] = set(type.__subclasses__(waiting.pop())) - found
        found |= fresh
        waiting += fresh
    return found


@functools.cache
def _is_installed(package: str) -> bool:
    """Whether pip or conda put it there. What lies elsewhere is the user's own code, and is copied."""
    path = getattr(sys.modules.get(package), "__file__", None)
    if package == "__main__" or not path:
        return False
    folder = os.path.dirname(os.path.dirname(path) if os.path.basename(path) == "__init__.py" else path)
    has_record = glob.glob(os.path.join(glob.escape(folder), f"{package}-*.dist-info"))
    return folder.endswith(("site-packages", "dist-packages")) or bool(has_record)
