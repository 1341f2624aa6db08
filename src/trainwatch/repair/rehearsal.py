"""One run of a plan on copies."""

from __future__ import annotations

import ast
import contextlib
import io
import math
import sys
import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from types import CodeType
from typing import Any

from trainwatch.capture.crash import Crash
from trainwatch.capture.workers.shortcut import failing_batch_first
from trainwatch.libraries.passes import Pass
from trainwatch.libraries.trainers.protocol import PausedFit
from trainwatch.notebook.folder_change import folder_of
from trainwatch.notebook.history import Notebook
from trainwatch.notebook.source import INSTRUMENTED, Source
from trainwatch.plan.dataflow.holders import has_graph
from trainwatch.plan.executor import Execution, Step
from trainwatch.plan.plan import Plan
from trainwatch.repair.loops import Loops
from trainwatch.sandbox import Budget, Outcome, Sandbox
from trainwatch.sandbox.arrays import MANY_ROWS, ArrayCopier
from trainwatch.sandbox.caches import with_answers, without_answers
from trainwatch.sandbox.guard import sheltered
from trainwatch.sandbox.natives import library_at_work, package_of
from trainwatch.sandbox.scripts import run_script, script_of
from trainwatch.sandbox.tripwires import replaced
from trainwatch.sandbox.twins import Twins
from trainwatch.sandbox.working_folder import work_in
from trainwatch.values import ARRAY, Role, base_property, is_a, is_iterator

_DISPLAY_MAGICS = ("%matplotlib", "%config", "%load_ext", "%autoreload")


class Copies:
    """The sandbox as a `Space`."""

    def __init__(self, box: Sandbox) -> None:
        self._box = box

    def own(self, value: Any) -> Any:
        return self._box.copy(value)

    def namespace(self, real: dict[str, Any]) -> dict[str, Any]:
        return self._box.shadow_of(real)

    def compile(self, source: Source, statement: ast.stmt) -> CodeType:
        return self._box.compile(source, statement)

    def reopened(self, file: Any, newline: str | None) -> Any:
        return self._box.stand_in(file, io.StringIO() if isinstance(file, io.TextIOBase) else io.BytesIO())

    def rest_of(self, loader: Any, begun: Pass) -> Iterable[Any]:
        return self.own(loader)  # type: ignore[no-any-return]  # to ask for the real order would use it up

    def going_on(self, fit: PausedFit) -> Callable[..., Any]:
        return fit.rehearse


@dataclass(eq=False)
class Rehearsal:
    box: Sandbox
    loops: Loops
    outcome: Outcome = field(default_factory=Outcome)
    steps: list[Step] = field(default_factory=list)
    done: int = 0  # of the steps
    has_resumed: bool = False  # whether the statement that had failed is through
    twin_bytes: int = 0  # what their real weights take
    passes_at_backward: int = -1  # how often the failing line had passed when `backward` last returned

    @property
    def has_twins(self) -> bool:
        return self.twin_bytes > 0

    @property
    def has_fewer_rows(self) -> bool:
        return self.box.arrays.has_cut

    @property
    def has_spared(self) -> bool:
        """Whether it has left out rows or weights, so that an error may be its own."""
        return self.has_twins or self.has_fewer_rows

    def __enter__(self) -> Rehearsal:
        return self

    def __exit__(self, *error: object) -> None:
        """The copies go now, as the next attempt shares their budget. The error's frames hold them in a cycle."""
        self.box.__exit__()
        self.loops.twins = self.loops.held.box = None
        self.outcome = replace(self.outcome, error=None)
        if self.loops.witness:
            self.loops.witness.forget()


def rehearse(
    crash: Crash,
    notebook: Notebook,
    plan: Plan,
    loops: Loops,
    budget: Budget,
    shortened: frozenset[int],
    is_quick: bool,
) -> Rehearsal:
    """It runs the patched code unless `notebook` is that of the crash. A quick one spares what is large."""
    twins, most_rows = (Twins(), MANY_ROWS) if is_quick else (None, math.inf)
    box = Sandbox(notebook, budget, loops, lambda guard: ArrayCopier(guard, shortened, twins, most_rows))
    is_patched = notebook is not crash.notebook
    rehearsal, loops.copy, loops.twins = Rehearsal(box, loops), box.copy, twins
    loops.is_quick, loops.held.box = is_quick, box

    def backward(real: Any, *args: Any, **kwargs: Any) -> None:
        real(*args, **kwargs)
        rehearsal.passes_at_backward = loops.passes
        if loops.witness and args and not _is_called_by_the_user():
            loops.witness.note_backward(args[0])

    def version_of(source: Source) -> Source:
        return plan.flow.revision_of(source).new if is_patched else source

    def run() -> None:
        box.import_files_as(version_of)
        for cache in plan.request.clears:
            (without_answers if is_patched else with_answers)(box, cache, crash.notebook)
        execution = Execution(plan, Copies(box), is_patched)
        box.undo.callback(execution.close)
        rehearsal.steps = [*execution.recomputing, *execution.resuming]
        for step in rehearsal.steps:
            line = step.source.span(step.statement.lineno).source
            if not line.startswith(_DISPLAY_MAGICS):
                with execution.ready_for(step):
                    is_under_way = plan.halt.script and plan.goes_on_inside and step is execution.resuming[0]
                    if not is_under_way and (script := script_of(line)):
                        run_script(box, script, version_of)
                    elif folder := folder_of(line):
                        work_in(box, folder)
                        if loops.witness:
                            loops.witness.note(step.source, step.statement, None)
                    else:
                        exec(box.compile(step.source, step.statement), step.namespace)
            rehearsal.done += 1
            rehearsal.has_resumed = rehearsal.done > len(execution.recomputing)

    shortcut = failing_batch_first(crash, box.guard, loops.jumps)
    reading = replaced(box.guard, "pandas.read_csv", box.arrays.read_table) if is_quick else contextlib.nullcontext()
    with sheltered(), replaced(box.guard, "torch.autograd.backward", backward), shortcut, reading:
        rehearsal.outcome = box.run(run)
    if package := _doubtful_library(crash, rehearsal.outcome.error):
        reason = f"the code fails inside `{package}`, which may not work on copies"
        rehearsal.outcome = Outcome(stopped=reason, warnings=rehearsal.outcome.warnings)
    rehearsal.twin_bytes = twins.spared_bytes if twins else 0
    return rehearsal


def _doubtful_library(crash: Crash, error: BaseException | None) -> str | None:
    """An unknown library that has raised the error, and that the crash did not go through."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)] if error else []
    packages = [package_of(frame) for frame in library_at_work(reversed(frames))]
    met = {frame.module.partition(".")[0] for frame in crash.frames}
    return next((package for package in packages[-1:] if package not in met), None)


def _is_called_by_the_user() -> bool:
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    caller = next(
        each for each in frames if not each.f_globals.get("__name__", "").startswith(("torch.", "trainwatch."))
    )
    return caller.f_code.co_filename.startswith(INSTRUMENTED)


def has_no_copy(value: Any) -> bool:
    holds_figures = is_a(value, ARRAY) and base_property(value, ARRAY, "dtype").kind == "O"
    return has_graph(value) or holds_figures or is_iterator(value) or is_a(value, Role.DRAWING)
