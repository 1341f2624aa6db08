"""Gives back the memory that no variable needs."""

from __future__ import annotations

import contextlib
import gc
from dataclasses import dataclass
from typing import Any

from trainwatch.libraries import ipython
from trainwatch.machine import devices, heap, ram
from trainwatch.memory.census import Holder, census
from trainwatch.memory.history import PINNED
from trainwatch.memory.roots import output_aliases, pinned_frames
from trainwatch.memory.units import KIB

_WORTH_IT = 64 * KIB  # smaller results stay in `Out`


@dataclass(frozen=True)
class Released:
    returned: dict[str, int]  # by device, as the system or the driver measures it
    holders: tuple[Holder, ...]  # what was let go


def release(shell: Any) -> Released:
    """Lets go of large results in `Out` and of the last traceback's locals, then empties the allocators' caches."""
    before, dropped = held(), []
    for _ in range(5):  # dropping one holder can leave its bytes with the next
        spare = [holder for holder in census(shell.user_ns) if _is_spare(holder)]
        if not spare:
            break
        dropped += spare
        _drop_outputs(shell, {holder.name for holder in spare})
        _clear_traceback()
    release_traceback()
    return Released(returned_since(before), tuple(dropped))


def release_traceback() -> None:
    _clear_traceback()
    give_back()


def give_back() -> None:
    """Hands the system and the driver what has been freed."""
    gc.collect()
    devices.empty_caches()
    heap.trim()


def _is_spare(holder: Holder) -> bool:
    return holder.place in ("output", "traceback") and holder.bytes >= _WORTH_IT


def held() -> dict[str, int]:
    return {"cpu": ram.resident(), **{gpu.name: gpu.allocator.reserved for gpu in devices.gpus().found}}


def returned_since(before: dict[str, int]) -> dict[str, int]:
    after = held()
    return {device: max(size - after.get(device, 0), 0) for device, size in before.items()}


def _drop_outputs(shell: Any, names: set[str]) -> None:
    """IPython keeps a displayed value in `Out`, under up to four names, in its hidden namespace and in its hook."""
    outputs = ipython.outputs(shell.user_ns)
    doomed = {id(value) for count, value in outputs.items() if f"Out[{count}]" in names}
    for name in output_aliases(shell.user_ns, outputs):
        if id(shell.user_ns[name]) in doomed:
            for namespace in (shell.user_ns, shell.user_ns_hidden):
                if name.strip("_"):
                    namespace.pop(name, None)
                else:
                    namespace[name] = ""  # as in a new kernel
    for name in ("_", "__", "___"):
        if id(getattr(shell.displayhook, name, None)) in doomed:
            setattr(shell.displayhook, name, "")
    if id(getattr(shell.last_execution_result, "result", None)) in doomed:
        shell.last_execution_result.result = None
    for count in [count for count, value in outputs.items() if id(value) in doomed]:
        del outputs[count]


def _clear_traceback() -> None:
    PINNED.clear()
    for frame in pinned_frames():
        with contextlib.suppress(RuntimeError):  # it is still running
            frame.clear()
            frame.f_locals  # noqa: B018 (before Python 3.13, reading it refreshes a second copy of the locals)
