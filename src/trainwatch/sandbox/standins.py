"""Harmless replacements for calls that only talk to the user, and for those that need care in a run."""

from __future__ import annotations

import functools
import os
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

from trainwatch.libraries import others
from trainwatch.libraries.pytorch import OPEN_EVENT_FILE, SET_PRINTING, SUMMARY_WRITER
from trainwatch.sandbox import compiled, locks, pools, writers
from trainwatch.sandbox.copying import Copying
from trainwatch.sandbox.devices.arrivals import loading_into_ram
from trainwatch.sandbox.devices.gpus import Gpus
from trainwatch.values import fields

_SILENCED = {
    *("IPython.core.display_functions", "IPython.core.display", "atexit", "time.sleep", "gc.collect"),
    *("matplotlib.pyplot.show", "matplotlib.pyplot.pause", "torch.cuda.random", "torch.cuda.memory.empty_cache"),
    *("torch.cuda.synchronize", "torch.cuda.memory.reset_peak_memory_stats"),
    # Settings for speed, printing and debugging.
    *("torch.set_num_threads", "torch.set_num_interop_threads", "torch.set_float32_matmul_precision"),
    *("torch.use_deterministic_algorithms", "cv2.setNumThreads", "matplotlib.use", SET_PRINTING),
    *(f"seaborn.rcmod.{name}" for name in ("set", "set_theme", "set_style", "set_context", "set_palette")),
}
_LOGGERS = {"logging", "loguru", "tensorboardX", "visdom"}
_PICKLERS = {others.PICKLE_DUMP, others.PICKLE_DUMPS, "torch.serialization.save", "joblib.numpy_pickle.dump"}
_UNPICKLERS = {*others.UNPICKLERS, "joblib.numpy_pickle.load"}
_LOOKS = {
    f"{system}.{name}" for system in ("posix", "nt") for name in ("stat", "lstat", "access", "listdir", "scandir")
}


class Silent:
    """Accepts any call, as a logger or a display handle does, and does nothing."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def __call__(self, *args: Any, **kwargs: Any) -> Silent:
        return self

    def __getattr__(self, name: str) -> Silent:
        return self

    def __iter__(self) -> Iterator[Any]:
        return iter(())

    def __enter__(self) -> Any:
        return self

    def __exit__(self, *error: object) -> None:
        pass


class Progress(Silent):
    """A progress bar that draws nothing."""

    n = 0

    def __init__(self, iterable: Any = (), *args: Any, **kwargs: Any) -> None:
        self.iterable: list[Any] = iterable

    def __iter__(self) -> Iterator[Any]:
        return iter(self.iterable)

    def __len__(self) -> int:
        return len(self.iterable)


def stand_in(dotted: str, real: Any, copier: Copying) -> Any:
    """What a run gets in place of a library's function or class; None where there is nothing special."""
    module, _, name = dotted.rpartition(".")
    if (conducted := copier.conducts.stand_in(dotted, real)) is not None:
        return conducted
    if dotted in _SILENCED or module in _SILENCED or module.partition(".")[0] in _LOGGERS:
        return Silent if isinstance(real, type) else Silent()
    if module.startswith("tqdm"):
        return (lambda *args, **kwargs: Progress(range(*args))) if name == "trange" else Progress
    if dotted in _LOOKS:  # the wrapper that sees the scratch folder, also where the user's name for it is older
        return getattr(os, name)
    redirected = writers.redirected_function(copier.scratch, dotted, real)
    if dotted in _PICKLERS:
        return _with_own_classes(redirected or real, copier)
    if dotted in _UNPICKLERS:
        return functools.partial(_unpickle, real, copier)
    if dotted == "torch.serialization.load":
        return functools.partial(_load_checkpoint, redirected, copier)
    if redirected:
        return redirected
    if dotted == others.CONNECT_TO_SQLITE:
        return copier.databases.connect
    if dotted == others.MAKE_LOCK or real is threading.Lock:
        return functools.partial(locks.Lock, copier.guard)
    if dotted == "torch.random.manual_seed":  # the real one seeds the GPUs too
        return sys.modules["torch"].default_generator.manual_seed
    if module == "torch.cuda" and name.endswith("Tensor") and "cuda" not in Gpus.find().counts:
        return real  # old code tests for these types, and without a GPU it can make none
    if dotted == SUMMARY_WRITER:
        return _writer_without_files(real)
    if dotted == "torch.compile":
        return compiled.compile_nothing
    if dotted == "inspect.getmodule":
        return lambda *args: copier.copy(real(*args))
    if dotted == "importlib.import_module":
        return copier.imports.module
    return pools.STAND_INS.get(dotted)


def _writer_without_files(writer: type) -> type:
    """It computes each summary, which is where TensorBoard's errors arise, and then drops it."""
    dropped = (OPEN_EVENT_FILE, "flush", "close", "add_graph", "add_hparams", "add_embedding")
    return type(writer.__name__, (writer,), dict.fromkeys(dropped, Silent()))


def _load_checkpoint(
    load: Callable[..., Any], copier: Copying, file: Any, map_location: Any = None, **rest: Any
) -> Any:
    return _unpickle(load, copier, file, loading_into_ram(map_location), **rest)


def _unpickle(load: Callable[..., Any], copier: Copying, /, *args: Any, **kwargs: Any) -> Any:
    """What it returns may still refer to real classes, which the run had not met."""
    return copier.copy(_with_own_classes(load, copier)(*args, **kwargs))


def _with_own_classes(pickler: Callable[..., Any], copier: Copying) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        with copier.imports.by_name():
            return pickler(*args, **kwargs)

    vars(call)["stands_for"] = fields(pickler).get("stands_for", pickler)
    return call
