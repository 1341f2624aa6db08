"""Questions to NVIDIA's driver. Any call into it may be refused, be missing from an older driver, or never return."""

from __future__ import annotations

import _thread
import contextlib
import mmap
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

T = TypeVar("T")

SECONDS = 5.0  # without persistence mode, the driver first has to wake each GPU
_ROOM_FOR_A_THREAD = 2**27  # of address space, for its stack and its heap
_LARGEST_PID = 2**24
_LEAST_RESERVE, _LARGEST_RESERVE = 2**25, 2**30  # an H100's is 480 MiB

_asking: set[int] = set()  # by process id, as a fork does not inherit the thread


class NoAnswer(Exception):
    """The message says why."""


@dataclass(frozen=True)
class Driver:
    version: str
    cuda: str  # the newest CUDA that it supports
    gpus: int


@dataclass(frozen=True)
class GpuProcess:
    pid: int  # in a container, as the host numbers it
    bytes: int | None  # Windows does not say


@dataclass(frozen=True)
class Card:
    uuid: str = ""
    model: str = ""
    total: int = 0
    used: int = 0
    processes: tuple[GpuProcess, ...] = ()
    problem: str = ""  # why it has no figures
    generation: int | None = None  # the major number of its compute capability


def driver() -> Driver:
    return _ask(_driver)


def cards() -> list[Card]:
    """Those that this process has access to, in the order of the bus."""
    return _ask(_cards)


def _ask(question: Callable[[Any], T]) -> T:
    """The question runs on a thread, because not even Ctrl-C ends a call into a driver that hangs."""
    if (pid := os.getpid()) in _asking:
        raise NoAnswer("it is still busy with an earlier question")
    try:
        import pynvml  # 20 ms, so only on request
    except (ImportError, MemoryError) as error:
        raise NoAnswer(str(error)) from None
    answers: list[T] = []
    errors: list[str] = []
    under_way = _thread.allocate_lock()

    def converse() -> None:
        try:
            _asking.add(pid)
            pynvml.nvmlInit()  # NVML counts these, so the user's own session outlasts our shutdown
            try:
                answers.append(question(pynvml))
            finally:
                pynvml.nvmlShutdown()
        except Exception as error:  # not all of pynvml's errors are an `NVMLError`
            errors.append(str(error))
        finally:
            _asking.discard(pid)
            under_way.release()

    under_way.acquire()
    try:
        # Memory may be full. A thread would then die as it begins, and `Thread.start` would wait for it for ever.
        mmap.mmap(-1, _ROOM_FOR_A_THREAD).close()
        _thread.start_new_thread(converse, ())
    except (OSError, RuntimeError, MemoryError):
        converse()
    under_way.acquire(timeout=SECONDS)
    if not answers:
        raise NoAnswer(errors[0] if errors else f"it has been silent for {SECONDS:g} s")
    return answers[0]


def _driver(nvml: Any) -> Driver:
    major, rest = divmod(nvml.nvmlSystemGetCudaDriverVersion(), 1000)
    return Driver(_text(nvml.nvmlSystemGetDriverVersion()), f"{major}.{rest // 10}", nvml.nvmlDeviceGetCount())


def _cards(nvml: Any) -> list[Card]:
    found = []
    for index in range(nvml.nvmlDeviceGetCount()):
        try:
            found.append(_card(nvml, nvml.nvmlDeviceGetHandleByIndex(index)))
        except nvml.NVMLError as error:
            if error.value != nvml.NVML_ERROR_NO_PERMISSION:  # such a card is another job's, and CUDA does not count it
                found.append(Card(problem=str(error)))
    return found


def _card(nvml: Any, handle: Any) -> Card:
    uuid, model = _text(nvml.nvmlDeviceGetUUID(handle)), "NVIDIA GPU"
    with contextlib.suppress(nvml.NVMLError, UnicodeError):  # under WSL, some drivers garble the name
        model = _text(nvml.nvmlDeviceGetName(handle))
    with contextlib.suppress(nvml.NVMLError):  # most cards have no such mode
        if nvml.nvmlDeviceGetMigMode(handle)[0] == nvml.NVML_DEVICE_MIG_ENABLE:
            return Card(uuid, model, problem="MIG divides it")  # the figures would be those of all its parts
    try:
        memory = nvml.nvmlDeviceGetMemoryInfo(handle)
    except nvml.NVMLError as error:
        return Card(uuid, model, problem=str(error))
    processes = _processes(nvml, handle, memory.total)
    reserve = _reserve(nvml, handle, memory.used - sum(process.bytes or 0 for process in processes))
    total, used = memory.total - reserve, max(memory.used - reserve, 0)  # as CUDA counts them
    return Card(uuid, model, total, used, processes, generation=_generation(nvml, handle))


def _reserve(nvml: Any, handle: Any, unlisted: int) -> int:
    """What the driver keeps for itself. NVML's first struct counts it as used."""
    with contextlib.suppress(Exception):
        return int(nvml.nvmlDeviceGetMemoryInfo(handle, nvml.nvmlMemory_v2).reserved)
    # A driver or a pynvml from before release 510 does not tell. What no process has is then taken for it.
    return unlisted if _LEAST_RESERVE <= unlisted <= _LARGEST_RESERVE else 0


def _generation(nvml: Any, handle: Any) -> int | None:
    with contextlib.suppress(Exception):
        return int(nvml.nvmlDeviceGetCudaComputeCapability(handle)[0])
    return None


def _processes(nvml: Any, handle: Any, total: int) -> tuple[GpuProcess, ...]:
    """The plain name calls the newest version that pynvml knows, which an older driver lacks."""
    for name in ("nvmlDeviceGetComputeRunningProcesses", "nvmlDeviceGetComputeRunningProcesses_v2"):
        with contextlib.suppress(Exception):
            found = tuple(GpuProcess(each.pid, each.usedGpuMemory) for each in getattr(nvml, name)(handle))
            # Where pynvml and the driver disagree on the size of an entry, the fields come out shuffled.
            if all(0 < each.pid < _LARGEST_PID and (each.bytes or 0) <= total for each in found):
                return found
    return ()


def _text(value: str | bytes) -> str:
    """Early releases of pynvml give bytes."""
    return value.decode() if isinstance(value, bytes) else value
