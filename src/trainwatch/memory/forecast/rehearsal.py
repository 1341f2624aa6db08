"""One run of a step on fake tensors, in the sandbox."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Iterable
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

from trainwatch.libraries.dispatch import item_writes_shown
from trainwatch.memory.forecast.calls import Calls
from trainwatch.memory.forecast.copies import FakeCopier
from trainwatch.memory.forecast.dispatch import Dispatch
from trainwatch.memory.forecast.fakes import Fakes
from trainwatch.memory.forecast.kernels import CPU, Kernels
from trainwatch.memory.forecast.ledger import Ledger
from trainwatch.memory.forecast.loaders import Loaders
from trainwatch.memory.forecast.optimizers import Enough, Update
from trainwatch.memory.forecast.resizing import Resizing
from trainwatch.memory.forecast.result import ForecastError, Refusal
from trainwatch.memory.forecast.subjects import Subject
from trainwatch.memory.forecast.trace import Trace, summarise
from trainwatch.memory.forecast.training import Training
from trainwatch.memory.forecast.trust import ModelCopier
from trainwatch.notebook.history import Notebook
from trainwatch.notebook.source import INSTRUMENTED
from trainwatch.sandbox import Budget, Sandbox, Stop
from trainwatch.sandbox.natives import Unseen
from trainwatch.sandbox.permits import Permits

SECONDS = 60.0


class OtherDevice(BaseException):
    """Ends a rehearsal on the CPU when the step uses a tensor on this device, or asks for one."""


@dataclass(frozen=True)
class Rehearsal:
    subject: Subject
    kernels: Kernels | None  # None is the CPU, until the step shows that it is meant for another device
    batch: tuple[Any, ...] = ()  # real tensors
    blas_workspace: int = 0
    batch_setting: int | None = None  # of the loader that gives the batch, once a run has shown it
    # What one run has worked out for the next.
    plans: dict[Any, Any] = field(default_factory=dict)
    updates: dict[Any, Update] = field(default_factory=dict)
    permits: Permits = field(default_factory=lambda: Permits.of_the_project(is_requested=True))

    def run(self, size: int | None = None, mixed: bool = False) -> Trace:
        """With `size`, the batch has that many rows."""
        while True:
            readers = len(self.permits.readers)
            try:
                return self._run(size, mixed)
            except ForecastError:
                if len(self.permits.readers) == readers:  # the next sandbox lets a new one read samples
                    raise

    def _run(self, size: int | None, mixed: bool) -> Trace:
        given = min(map(len, self.batch), default=None)
        rows = {id(tensor): len(tensor) * (size or given) // given for tensor in self.batch} if given else {}
        notes: dict[str, str] = {}
        devices: set[str] = set()

        def note(text: str) -> None:
            if text not in notes:
                notes[text] = text.format(line=where(traceback.walk_stack(sys._getframe())) or "the step")

        def where(frames: Iterable[tuple[FrameType, int]]) -> str:
            return _users_line(box.as_notebook(), frames)

        def meet(device: str) -> None:
            devices.add(device)
            if self.kernels is None and device not in ("cpu", "meta"):
                raise OtherDevice(device)

        kernels = self.kernels or CPU
        dispatch = Dispatch(Fakes(Ledger(kernels.granule)), kernels, self.plans, note)
        resizing = Resizing(self.batch_setting, size) if self.batch_setting and size else None
        training = Training(dispatch, mixed, self.updates, resizing)
        calls = Calls(dispatch, training.backward, meet)
        names: dict[str, Any] = {}
        failure = ""

        def play() -> None:
            nonlocal failure
            training.follow(box.undo, box.guard)
            loaders.follow(box.undo, box.guard)
            box.undo.enter_context(dispatch)
            box.undo.enter_context(calls)
            box.undo.enter_context(item_writes_shown())
            try:
                self.subject.play(box, training, names)
            except Enough:
                pass
            except (Exception, SystemExit, Refusal, Stop) as error:
                line = where(reversed(list(traceback.walk_tb(error.__traceback__))))
                failure = (box.guard.reason or _reason(error)) + (line and f" ({line})")

        notebook, budget = self.subject.notebook, Budget(SECONDS, permits=self.permits)
        with Sandbox(
            notebook, budget, training, lambda guard: FakeCopier(guard, dispatch, rows, meet), ModelCopier
        ) as box:
            copier: Any = box.arrays
            training.leaves = copier.leaves
            loaders = Loaders(copier, training)
            outcome = box.run(play)
            if outcome.error:
                raise outcome.error
            if failure := failure or outcome.stopped or "":
                if training.updates < 2 and not training.has_ended_a_loop:
                    raise ForecastError(f"The step cannot be forecast, because {failure}.{_way_on(outcome.stopped)}")
                shown = "the training steps" if training.backwards else "its first loop, and has no training step"
                notes[failure] = f"The forecast leaves out what follows {shown}, because {failure}."
            names = {**box.names(), **names}
            noted = tuple(notes.values())
            return summarise(training, copier, loaders, names, devices, noted, size or given, self.blas_workspace)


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
