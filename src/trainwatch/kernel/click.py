"""One click: it changes the texts, has the plan carried out in the kernel, and keeps what Undo needs."""

from __future__ import annotations

import ast
import contextlib
import inspect
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from trainwatch.kernel.live import Live
from trainwatch.kernel.recorder import Recorder
from trainwatch.kernel.statements import Stopwatch
from trainwatch.libraries import ipython
from trainwatch.machine.versions import shims
from trainwatch.memory.release import release_traceback
from trainwatch.model.refusal import Refused
from trainwatch.notebook.history import Notebook, Run, Trace, moment
from trainwatch.plan import caches
from trainwatch.plan.dataflow.effects import Kind
from trainwatch.plan.dataflow.flow import Flow, users_modules
from trainwatch.plan.executor import Execution, Step
from trainwatch.plan.plan import Plan
from trainwatch.plan.request import Request
from trainwatch.plan.revision import Revision
from trainwatch.plan.swap import swap
from trainwatch.plan.texts import write_files
from trainwatch.plan.undo.journal import Journal
from trainwatch.plan.undo.keepsake import Keepsake
from trainwatch.render import wording


class Click:
    def __init__(self, shell: Any, notebook: Notebook, recorder: Recorder, plan: Plan, budget: int) -> None:
        """Nothing changes yet."""
        self._shell, self._notebook, self._recorder = shell, notebook, recorder
        self.request, self.keepsake = plan.request, Keepsake(plan)
        self.journal = Journal(budget - self.keepsake.size)
        self.ended = moment()
        self._plan: Plan | None = plan
        self._is_written = False
        self._live, self._stopwatch = Live(shell, notebook, self.journal), Stopwatch()
        self._runs: dict[Run, Run | None] = {}  # those that it has put in the history, and the one that each replaces
        self._traces: dict[ast.stmt, Trace] = {}

    @property
    def size(self) -> int:
        return self.keepsake.size + self.journal.size

    @property
    def not_kept(self) -> list[str]:
        """The files and variables that Undo cannot bring back."""
        return [*self.journal.not_kept, *sorted(var.name for var in self.keepsake.given_up)]

    def let_go(self) -> None:
        self.keepsake.let_go()

    def said_after_undo(self) -> str:
        return wording.undone(sorted(self.keepsake.overtaken), self.not_kept)

    def edit_only(self) -> None:
        """A file's functions get their new code, so that the kernel and the disk do not part."""
        plan, self._plan = self._plan, None
        assert plan
        self.keepsake.keep_code_alone()
        with self._taken_back_on_error(), self.keepsake.taken():
            swap(plan.flow.revised(self.request.files), self._live)
            self._write(self.request, is_on=True)
            with self.journal.watching():
                self._clear_caches()

    async def carry_out(self, frees_memory: bool, on_edit: Callable[[], None]) -> BaseException | None:
        """The error that ended the failed cell anew, if one did. Before that cell goes on, an error takes all back."""
        plan, self._plan = self._plan, None
        assert plan
        failed, revisions = plan.halt.run, self._revisions(plan)
        resumed = Run(revisions[failed].new, failed.seconds)
        for file in self.keepsake.open_files:
            self.journal.note_open(file)
        if frees_memory:
            self.keepsake.spare_memory()
        with self._taken_back_on_error(), contextlib.ExitStack() as stack:
            stack.enter_context(self.keepsake.taken())
            execution = stack.enter_context(contextlib.closing(Execution(plan, self._live)))
            del plan
            self._write(self.request, is_on=True)
            on_edit()
            if frees_memory:
                release_traceback()
            for context in (self.journal.watching(), self._shell.builtin_trap, self._shell.display_trap):
                stack.enter_context(context)
            self._clear_caches()
            self._runs[resumed] = None
            self._recorder.begin(resumed)
            if error := await self._run(execution, execution.recomputing):
                self._recorder.end(None)
                raise Refused(f"The fix was taken back, as a statement that it runs again ended with {_name(error)}.")
            error = await self._run(execution, execution.resuming) or self._recorder.unreported_error()
        self._rewrite_history(revisions, resumed, failed)
        self._shell.events.trigger("post_execute")  # figures appear before a card
        self.ended = moment()
        self._recorder.end(error)
        return error

    @contextlib.contextmanager
    def _taken_back_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.undo()
            raise

    def obstacle_to_undo(self) -> str | None:
        """The later work that Undo would destroy."""
        self.keepsake.let_go()
        if path := self.journal.changed_since():
            return f"`{path}` has been written"
        later = [run for run in self._notebook.runs_since(self.ended) if run not in self._runs]
        flow = Flow(self._notebook)
        for run in later if self.keepsake.changed else ():
            body = [node for node in run.source.tree.body if node.lineno <= (run.failed_line or node.lineno)]
            effects = flow.effects(body, flow.top_level(run.source))
            for var in sorted({part.var for part in effects.changed(Kind.SET, Kind.ADD)} & self.keepsake.changed):
                return f"{run.source.label} has changed `{var.name}`"
            for var in sorted(self.keepsake.rebound & {part.var for part in effects.reads}):
                models = flow.holders.models_in(flow.holders.value(var))
                if takers := effects.binds & {each for model in models for each in flow.holders.of(model)}:
                    return f"{run.source.label} has built `{min(takers).name}` on the new `{var.name}`"
        return None

    def undo(self) -> None:
        if self._is_written:
            self._write(self.request.inverse(), is_on=False)
        self.journal.restore()
        self.keepsake.restore()
        runs = (self._runs.get(run, run) for run in self._notebook.runs)
        self._notebook.runs[:] = [run for run in runs if run]

    def _write(self, request: Request, is_on: bool) -> None:
        write_files(request.files)
        self._is_written = is_on
        note_files_loaded(self._shell, request)
        if request.shim:
            shims.switch(request.shim, on=is_on)

    def _clear_caches(self) -> None:
        for cache in self.request.clears:
            caches.clear(cache, self._notebook)

    async def _run(self, execution: Execution, steps: list[Step]) -> BaseException | None:
        for step in steps:
            code = self._live.compile(step.source, step.statement, self._shows_value(step, execution))
            with execution.ready_for(step):
                self._stopwatch.start(code)
                try:
                    result = eval(code, step.namespace)
                    if code.co_flags & inspect.CO_COROUTINE:
                        await result
                except BaseException as error:
                    self._shell.showtraceback(running_compiled_code=True)
                    return error
                finally:
                    self._note_trace(step)
        return None

    def _note_trace(self, step: Step) -> None:
        trace = self._stopwatch.stop()
        self._stopwatch.settle()
        if trace and step.stands_for:
            before = step.begun and step.begun.before
            seconds = trace.seconds + (step.begun.seconds if step.begun else 0)
            self._traces[step.stands_for] = Trace(seconds, before or trace.before, trace.after)

    def _shows_value(self, step: Step, execution: Execution) -> bool:
        if step not in execution.resuming[-1:] or not isinstance(step.statement, ast.Expr):
            return False
        is_quiet = step.source.text[step.source.extent(step.statement)[1] :].lstrip().startswith(";")
        return not is_quiet and self._shell.ast_node_interactivity != "none"

    def _revisions(self, plan: Plan) -> dict[Run, Revision]:
        """Of each cell whose text changes or whose statements run."""
        runs = [plan.halt.run, *(entry.run for entry in plan.again if entry.run and not entry.run.source.file)]
        keys = {cell.key for cell in (*(old for old, _ in self.request.cells), *self.request.starts)}
        runs += [run for run in self._notebook.latest_runs() if run.source.key in keys]
        return {run: plan.flow.revision_of(run.source) for run in runs}

    def _rewrite_history(self, revisions: dict[Run, Revision], resumed: Run, failed: Run) -> None:
        """The cells count as having had their new text from the start."""
        runs, started = self._notebook.runs, {cell.key for cell in self.request.starts}
        for old, revision in revisions.items():
            known = {revision.partner(node): trace for node, trace in old.traces_by_statement.items()}
            traces = [self._traces.get(node) or known.get(node) for node in revision.new.tree.body]
            self._recorder.stand_in_for(revision.new)
            if old is failed:
                resumed.traces = traces
                if self.request.redoes and failed.failed_line is None:  # it had ended, and keeps its place
                    runs.remove(resumed)
                    runs[runs.index(failed)], resumed.began, self._runs[resumed] = resumed, failed.began, failed
                continue
            new = replace(old, source=revision.new, traces=traces)
            if old.source.key in started:
                new.failed_line = new.failed_at = new.diagnosis = None
            elif old.failed_at:
                node = revision.partner(old.failed_at.node)
                new.failed_at = node and replace(old.failed_at, node=node)
            self._runs[new] = old if old in runs else None
            if old in runs:
                runs[runs.index(old)] = new
            else:
                new.began = failed.began
                runs.insert(runs.index(resumed), new)


def _name(error: BaseException) -> str:
    return f"`{type(error).__name__}`"


def note_files_loaded(shell: Any, request: Request) -> None:
    for _, module in users_modules():
        if any(old.file == module.__file__ for old, _ in request.files):
            ipython.note_loaded(shell, module)
