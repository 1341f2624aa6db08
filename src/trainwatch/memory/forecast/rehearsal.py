"""One run of a step on fake tensors, in the sandbox."""

from __future__ import annotations

import contextlib
import gc
import sys
import traceback
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from types import FrameType
from typing import Any, cast

from trainwatch.libraries.dispatch import item_writes_shown
from trainwatch.machine.addresses import free_ram
from trainwatch.memory.forecast.calls import Calls
from trainwatch.memory.forecast.copies import FakeCopier
from trainwatch.memory.forecast.dispatch import Dispatch
from trainwatch.memory.forecast.fakes import Fakes
from trainwatch.memory.forecast.kernels import CPU, Kernels
from trainwatch.memory.forecast.ledger import Ledger
from trainwatch.memory.forecast.loaders import Loaders
from trainwatch.memory.forecast.optimizers import Enough, Update
from trainwatch.memory.forecast.resizing import Finder, Resizing, names_a_batch_size
from trainwatch.memory.forecast.result import ForecastError, Refusal
from trainwatch.memory.forecast.subjects import Subject
from trainwatch.memory.forecast.trace import Trace, summarise
from trainwatch.memory.forecast.trainers import Trainers
from trainwatch.memory.forecast.training import AS_IT_IS, Training, Variant
from trainwatch.memory.forecast.trust import ModelCopier
from trainwatch.memory.forecast.void import check_room
from trainwatch.notebook.history import Notebook
from trainwatch.notebook.source import INSTRUMENTED
from trainwatch.sandbox import Budget, Sandbox, Stop
from trainwatch.sandbox.natives import Unseen

_AMPLE = 2**32


class OtherDevice(BaseException):
    """Ends a rehearsal on the CPU when the step uses a tensor on this device, or asks for one."""


@dataclass(frozen=True)
class Rehearsal:
    subject: Subject
    kernels: Kernels | None  # None is the CPU, until the step shows that it is meant for another device
    budget: Budget  # of all its runs
    batch: tuple[Any, ...] = ()  # real tensors
    blas_workspace: int = 0
    batch_setting: int | None = None  # of the loader or in the code, once a run has shown it
    finder: Finder = names_a_batch_size  # of the places in the code that have that number
    # What one run has worked out for the next.
    plans: dict[Any, Any] = field(default_factory=dict)
    updates: dict[Any, Update] = field(default_factory=dict)

    @property
    def device(self) -> str:
        return (self.kernels or CPU).device

    def run(self, size: int | None = None, variant: Variant = AS_IT_IS) -> Trace:
        """With `size`, the batch has that many rows."""
        readers = self.budget.permits.readers
        while True:
            known = len(readers)
            try:
                with Performance(self, size, variant) as performance:
                    return performance.trace()
            except ForecastError:
                if len(readers) == known:  # the next sandbox lets a new one read samples
                    raise


class Performance:
    """One run. The copies that it has made live as long as the `with` block."""

    def __init__(self, rehearsal: Rehearsal, size: int | None, variant: Variant) -> None:
        if free_ram() < _AMPLE:
            gc.collect(0)  # the run before has left its fakes in cycles
        self._rehearsal, kernels = rehearsal, rehearsal.kernels or CPU
        given = min(map(len, rehearsal.batch), default=None)
        rows = {id(tensor): len(tensor) * (size or given) // given for tensor in rehearsal.batch} if given else {}
        self._size = size or given
        self._notes: dict[str, str] = {}
        self._devices: set[str] = set()
        self._names: dict[str, Any] = {}
        self._failure = ""
        self.ending: BaseException | None = None  # what has ended it early, with its frames
        dispatch = Dispatch(Fakes(Ledger(kernels.granule)), kernels, rehearsal.plans, self._note)
        setting = rehearsal.batch_setting
        resizing = Resizing(setting, size, rehearsal.finder) if setting and size else None
        self.training = Training(dispatch, variant, rehearsal.updates, resizing)
        self.box = Sandbox(
            rehearsal.subject.notebook,
            rehearsal.budget,
            self.training,
            lambda guard: FakeCopier(guard, dispatch, rows, self._meet),
            ModelCopier,
        )
        self._copier = cast(FakeCopier, self.box.arrays)
        self.training.leaves = self._copier.leaves
        self.loaders = Loaders(self._copier, self.training)

    def __enter__(self) -> Performance:
        with contextlib.ExitStack() as stack:
            stack.push(self)
            outcome = self.box.run(self._play)
            if outcome.error:
                raise outcome.error
            self._failure = self._failure or outcome.stopped or ""
            if self._failure and self.training.updates < 2 and not self.training.has_ended_a_loop:
                raise ForecastError(f"The step cannot be forecast, because {self._failure}.{_way_on(outcome.stopped)}")
            stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self.ending = None
        self.box.__exit__()

    def trace(self) -> Trace:
        notes = list(self._notes.values())
        if self._failure:
            shown = "the training steps" if self.training.backwards else "its first loop, and has no training step"
            notes.append(f"The forecast leaves out what follows {shown}, because {self._failure}.")
        names, workspace = {**self.box.names(), **self._names}, self._rehearsal.blas_workspace
        found = summarise(self.training, self._copier, self.loaders, names, self._size, workspace)
        return replace(found, devices=frozenset(self._devices), notes=tuple(notes), has_failed=bool(self._failure))

    def _play(self) -> None:
        box, training, dispatch = self.box, self.training, self.training.dispatch
        for follower in (training, self.loaders, Trainers(self._meet, self._rehearsal.device == "cuda")):
            follower.follow(box.undo, box.guard)
        for mode in (dispatch, Calls(dispatch, training.backward, self._meet), item_writes_shown()):
            box.undo.enter_context(mode)
        try:
            check_room()
            self._rehearsal.subject.play(box, training, self._names)
        except Enough as ending:
            self.ending = ending
        except (Exception, SystemExit, Refusal, Stop) as error:
            line = _users_line(box.as_notebook(), reversed(list(traceback.walk_tb(error.__traceback__))))
            self._failure = (box.guard.reason or _reason(error)) + (line and f" ({line})")

    def _note(self, text: str) -> None:
        if text not in self._notes:
            line = _users_line(self.box.as_notebook(), traceback.walk_stack(sys._getframe()))
            self._notes[text] = text.format(line=line or "the step")

    def _meet(self, device: str) -> None:
        self._devices.add(device)
        if self._rehearsal.kernels is None and device not in ("cpu", "meta"):
            raise OtherDevice(device)


def _way_on(reason: str | None) -> str:
    return f" If it only reads, allow it: `%trainwatch allow {reason.call}`." if isinstance(reason, Unseen) else ""


def _reason(error: BaseException) -> str:
    if isinstance(error, (Refusal, Stop)):
        return str(error)
    message = str(error).strip().partition("\n")[0].rstrip(".")[:300]
    return f"on fake tensors it raises {type(error).__name__}: {message}"


def _users_line(notebook: Notebook, frames: Iterable[tuple[FrameType, int]]) -> str:
    """The innermost of the user's lines, as in "line 3 of cell 7"."""
    for frame, line in frames:
        name = frame.f_code.co_filename
        if name.startswith(INSTRUMENTED) and (source := notebook.compiled.get(name)):
            label = source.label if source.file or source.cell else "this cell"
            return f"line {line} of {label}"
    return ""
