"""Tries a patch: on copies, the plan with the old code must fail as the cell did, and with the new code pass."""

from __future__ import annotations

import ast
import contextlib
import dataclasses
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from trainwatch.capture.crash import Crash, message_of
from trainwatch.machine.versions import shims
from trainwatch.model.costs import Cost
from trainwatch.notebook.history import Notebook
from trainwatch.notebook.source import Source
from trainwatch.origin.trail import is_before
from trainwatch.plan.halt import read_halt
from trainwatch.plan.plan import Plan
from trainwatch.plan.preview import cells_of
from trainwatch.repair.checks import Objection, Witness, check_run
from trainwatch.repair.checks.training import empty_batch
from trainwatch.repair.loops import Loops
from trainwatch.repair.planning import planner_for
from trainwatch.repair.rehearsal import Rehearsal, has_no_copy, rehearse
from trainwatch.repair.results import Result, result_of
from trainwatch.repair.sameness import is_same_fault
from trainwatch.sandbox.arrays import FEWER_ROWS
from trainwatch.sandbox.guard import Shortage
from trainwatch.sandbox.natives import Unseen
from trainwatch.values import type_name
from trainwatch.values.privacy import Privacy

# These say nothing about the patch: the unpatched code failed before it could meet them.
_UNRELATED_WARNINGS = re.compile("Deprecation|Future|Convergence|Resource|Import|UndefinedMetric|Pandas")
_UNRELATED_ADVICE = re.compile("deprecated|was removed|DataLoader will create|pin_memory")
_BROADCAST_WARNING = "Using a target size"


@dataclass(frozen=True)
class Verdict:
    status: Literal["verified", "unverified", "failed", "objected"]  # the last has passed, and a check has refused it
    account: str  # what was run, or why not
    next_crash: Crash | None = None  # a second fault that the patched code met
    losses: tuple[Cost, ...] = ()
    result: Result = dataclasses.field(default_factory=Result)


class TooLarge(Verdict):
    """It is unverified only for the size of the data, the model or the work."""


class HasTrained(Verdict):
    """It has failed, but only after a trainer's steps, none of which the old code got through."""


class GotFurther(Verdict):
    """It has failed, but only after the failing statement had passed."""


class Trial:
    """All attempts for one crash. They share one budget."""

    def __init__(self, crash: Crash, is_brief: bool = False) -> None:
        """A brief one is for many guesses: it cuts loops short sooner, and the failing line has to run again."""
        self.crash, notebook = crash, crash.notebook
        self.planner = planner_for(
            notebook, read_halt(notebook, notebook.runs[-1], crash.error, crash.stack), crash.allowance
        )
        self.budget = crash.allowance.for_code(1)
        self._is_brief = is_brief
        self._patience = self.budget.seconds / (100 if is_brief else 4)
        self._shortened: frozenset[int] = frozenset()
        self._is_quick = True  # until the fault turns out to need all rows and the true weights
        self._unpatched: dict[object, tuple[Loops, str | None]] = {}

    @contextlib.contextmanager
    def attempt(self, plan: Plan, has_own_ideas: bool) -> Iterator[Verdict]:
        """The verdict's `next_crash` lives as long as the `with` block.

        A patch without ideas of its own only makes the user's code run, so what that code then does is not checked.
        """
        if any(old.tree.body and not new.tree.body and new.text.strip() for old, new in plan.request.rewrites):
            yield Verdict("failed", "The patched code is not valid Python.")
            return
        plan, before, obstacle = self._failing_plan(plan)
        with shims.applied(plan.request.shim or ""), contextlib.ExitStack() as boxes:
            replay = self._patched(plan, before, boxes, has_own_ideas)
            verdict = self._judge(replay, plan, before, obstacle)
            yield verdict if replay.outcome.error is not None else _checked(verdict, replay, self.crash.privacy)

    def _failing_plan(self, plan: Plan) -> tuple[Plan, Loops, str | None]:
        """The click's own plan if it fails as the cell did, or else the first wider one that does."""
        tried = []
        for each in self.planner.rehearsals(plan, has_no_copy):
            tried.append((each, *self._reproduce(each)))
            if tried[-1][2] is None and not _uses_lost_value(each):
                return tried[-1]
        return next((each for each in tried if each[2] is None), tried[0])

    def _patched(self, plan: Plan, before: Loops, boxes: contextlib.ExitStack, has_own_ideas: bool) -> Rehearsal:
        """A later line may fail only for a short cut: it misses skipped turns, a row or a twin's gradient."""
        notebook = self.crash.notebook.with_sources(new for _, new in plan.request.rewrites)
        sources = [*cells_of(plan), *(site.source for site in self.crash.sites)]

        def rehearsed(patience: float, jumps: bool, is_quick: bool) -> Rehearsal:
            loops = Loops(self.crash, plan, patience, jumps, before)
            loops.witness = Witness(plan.request.rewrites, sources, looks_further=has_own_ideas)
            return boxes.enter_context(self._rehearse(notebook, plan, loops, is_quick))

        quick = rehearsed(self.budget.seconds / 4, before.jumps, self._is_quick)
        loops, has_spared = quick.loops, self._is_quick and quick.has_spared
        fails_later = quick.outcome.error is not None and loops.passes > before.passes
        fails_later &= quick.twin_bytes < self.budget.memory / 4  # with gradients and moments, more would not fit
        backward = loops.witness and loops.witness.backward
        has_odd_numbers = quick.has_twins and backward and not backward.is_finite
        if not has_odd_numbers and not (fails_later and (loops.was_cut or has_spared)):
            return quick
        whole = rehearsed(math.inf, jumps=False, is_quick=False)
        return whole if quick.has_twins or (whole.outcome.error is None and not whole.outcome.stopped) else quick

    def _reproduce(self, plan: Plan) -> tuple[Loops, str | None]:
        """The unpatched run, and what kept it from giving the same error."""
        key = (
            len(plan.slices),
            bool(plan.progress.known or plan.progress.fit_calls),
            bool(plan.request.remakes),
            plan.request.clears,
            *(entry.old for entry in plan.again if entry.old),
        )
        if isinstance(self.crash.error, SyntaxError) and not self.crash.sites:
            return Loops(self.crash, plan, 0, False), None  # the cell does not compile, so there is nothing to run
        if key not in self._unpatched:
            was_long = (self.crash.notebook.runs[-1].seconds or 0) > self.budget.seconds / 2
            for jumps in (was_long, not was_long):
                loops = Loops(self.crash, plan, self._patience, jumps)
                replay = self._rehearse(self.crash.notebook, plan, loops, self._is_quick)
                with replay:
                    obstacle = None if self._is_same(replay) else _obstacle(replay)
                if obstacle and self._is_quick and replay.has_spared and not replay.outcome.stopped:
                    self._is_quick = False
                    self._unpatched.pop(key, None)
                    return self._reproduce(plan)
                loops.has_run_backward = replay.passes_at_backward >= 0
                loops.warned = {str(warning.message) for warning in replay.outcome.warnings}
                self._unpatched[key] = loops, obstacle
                if obstacle is None or replay.outcome.stopped or not loops.was_cut:
                    break
        return self._unpatched[key]

    def _is_same(self, replay: Rehearsal) -> bool:
        return is_same_fault(self.crash, replay.outcome.error, replay.box.as_notebook())

    def _rehearse(self, notebook: Notebook, plan: Plan, loops: Loops, is_quick: bool) -> Rehearsal:
        loops.watched = self._failing_statement(plan, is_patched=notebook is not self.crash.notebook)
        replay = rehearse(self.crash, notebook, plan, loops, self.budget, self._shortened, is_quick)
        stopped = replay.outcome.stopped
        if isinstance(stopped, Unseen) and (notebook is self.crash.notebook or not self._is_brief):
            self.budget.permits.refused.append(stopped.call)
        too_long = replay.box.arrays.too_long
        if too_long and too_long not in self._shortened:
            with replay:
                self._shortened |= {too_long}
            return self._rehearse(notebook, plan, loops, is_quick)
        return replay

    def _failing_statement(self, plan: Plan, is_patched: bool) -> tuple[Source, ast.stmt] | None:
        if not self.crash.sites:
            return None
        site = self.crash.site
        revision = plan.flow.revision_of(site.source)
        statement = revision.partner(site.statement.node) if is_patched else site.statement.node
        return statement and (site.source, statement)

    def _judge(self, replay: Rehearsal, plan: Plan, before: Loops, obstacle: str | None) -> Verdict:
        outcome = replay.outcome
        if outcome.error is not None:
            if obstacle and not self._is_same(replay) and obstacle not in (_PASSED, _PASSED_ON_FEWER):
                return _unverified(obstacle)
            if replay.has_twins and replay.loops.passes > before.passes:
                return dataclasses.replace(_unverified(_FAILS_ON_TWINS), next_crash=self._next_crash(replay))
            account = f"The patched code fails with `{type_name(outcome.error)}`."
            further = self._next_crash(replay)
            is_stuck = self._is_stuck(replay, before) and not (further and self._is_at_a_twin(further))
            is_past_the_steps = replay.passes_at_backward == before.passes and not before.has_run_backward
            kind: type[Verdict] = Verdict
            if is_past_the_steps and not is_stuck and not obstacle and self._is_in_a_trainer:
                kind = HasTrained
            elif not is_stuck and (replay.loops.passes > before.passes or self._is_past_the_fault(further)):
                kind = GotFurther
            return kind("failed", account, None if is_stuck else further)
        if self._is_brief and replay.loops.watched and not replay.loops.passes:
            return Verdict("objected", "the failing line would no longer run")
        new_warnings = [
            str(warning.message)
            for warning in outcome.warnings
            if str(warning.message) not in before.warned and not _UNRELATED_WARNINGS.search(warning.category.__name__)
        ]
        new_warnings = [message for message in new_warnings if not _UNRELATED_ADVICE.search(message)]
        if any(_BROADCAST_WARNING in message for message in new_warnings):
            return Verdict("objected", "the loss would compare tensors of different shapes")
        if outcome.stopped and not self._got_through(replay, plan, before):
            obstacle = obstacle or outcome.stopped
        if replay.loops.missed_the_failing_item:
            obstacle = obstacle or Shortage("the first batches pass, but the failing one lies beyond the trial's time")
        if new_warnings:
            obstacle = obstacle or f"the patched code warns: {new_warnings[0].splitlines()[0][:160].rstrip('.')}"
        if obstacle:
            return _unverified(obstacle)
        return Verdict("verified", self._account(replay))

    @property
    def _is_in_a_trainer(self) -> bool:
        return self.crash.site.called == "train" and self.crash.raised_in_library

    def _is_past_the_fault(self, further: Crash | None) -> bool:
        """Without having passed its statement: that is a check which is now left out, or loads a file that fails."""
        if isinstance(self.crash.error, SyntaxError):
            return True
        if further is None or not further.sites:
            return False
        failing = self.crash.site.statement
        if isinstance(failing.node, (ast.Assert, ast.Raise)):
            return further.site.statement.text != failing.text
        files = {site.source.file for site in self.crash.sites}
        is_deeper = any(site.source.file not in files for site in further.sites)
        return isinstance(self.crash.error, ImportError) and is_deeper

    def _is_stuck(self, replay: Rehearsal, before: Loops) -> bool:
        has_got_further = replay.loops.passes > before.passes
        return not has_got_further and message_of(replay.outcome.error) == self.crash.message and self._is_same(replay)

    def _is_at_a_twin(self, further: Crash) -> bool:
        """The same slip stands twice in one statement, and the patch has mended the first."""
        first, second = self.crash.site, further.site
        beside = (each for each in first.statement.walk() if each.text == second.text and each.called)
        return bool(first.called) and any(is_before(first, each) and each.text not in first.text for each in beside)

    def _got_through(self, replay: Rehearsal, plan: Plan, before: Loops) -> bool:
        """Whether a run that was stopped had passed the failing line, and the `backward` after it."""
        has_passed = replay.loops.passes > before.passes or replay.has_resumed
        rest = [(step.stands_for, plan.flow.top_level(step.source)) for step in replay.steps[replay.done :]]
        awaits_backward = any(node and plan.flow.effects([node], context).has_backward for node, context in rest)
        failing = self.crash.site.statement
        ends_with_it = "backward" in (self.crash.site if hasattr(failing.node, "body") else failing).text
        has_run_backward = replay.passes_at_backward >= before.passes + (not ends_with_it)
        is_after_training = bool(plan.slices[1:]) and plan.slices[0].entries[-1].did.has_backward
        has_own_ideas = replay.loops.witness is None or replay.loops.witness.looks_further
        return has_passed and (has_run_backward or not awaits_backward or is_after_training or not has_own_ideas)

    def _next_crash(self, replay: Rehearsal) -> Crash | None:
        error, notebook = replay.outcome.error, replay.box.as_notebook()
        if error is None or replay.done >= len(replay.steps):
            return None
        failed = replay.steps[replay.done]
        passed = {step.source.key for step in replay.steps[: replay.done]} - {failed.source.key}
        runs = [
            dataclasses.replace(r, failed_line=None) if r.source.key in passed else r for r in notebook.latest_runs()
        ]
        index = next((index for index, run in enumerate(runs) if run.source.key == failed.source.key), None)
        if index is None:
            return None
        notebook.runs = runs[: index + 1]
        crash = Crash(error, notebook, self.crash.allowance)
        line = crash.sites[0].node.lineno if crash.sites else failed.statement.lineno
        notebook.runs[-1] = dataclasses.replace(runs[index], failed_line=line, failed_column=0, failed_at=None)
        return crash

    def _account(self, replay: Rehearsal) -> str:
        data = f"copies of {_FIRST_ROWS}" if replay.has_fewer_rows else "copies of your data"
        if replay.has_twins:
            data += ", with made-up weights in the large layers"
        data += "".join(f", with {each}" for each in sorted(replay.box.short_cuts))
        through = ", through `backward`" if replay.passes_at_backward >= 0 else ""
        if replay.outcome.stopped:
            extent = f"passes the failing line{through}. The trial ended there, because {replay.outcome.stopped}"
        else:
            extent = f"runs to the end of the cell{through}" + (
                ", with loops cut short" if replay.loops.was_cut else ""
            )
        return f"On {data}, the old code fails in the same way and the new code {extent}."


def _unverified(obstacle: str) -> Verdict:
    kind = TooLarge if isinstance(obstacle, Shortage) else Verdict
    return kind("unverified", f"Not verified, because {obstacle}.")


def _checked(verdict: Verdict, replay: Rehearsal, privacy: Privacy) -> Verdict:
    witness = replay.loops.witness
    if witness is None or verdict.status == "objected":
        return verdict
    if verdict.status == "verified" and witness.has_missed_the_edits:
        return Verdict("objected", "the edited line did not run in the trial")
    try:
        losses = check_run(witness, replay.box) if witness.looks_further else []
    except Objection as objection:
        return Verdict("objected", str(objection))
    if verdict.status == "verified" and witness.looks_further and (call := empty_batch(witness)):
        verdict = _unverified(f"{call} gets a batch without rows, on which any shape passes")
    result = Result() if replay.has_twins else result_of(witness, privacy)  # made-up weights give made-up numbers
    return dataclasses.replace(verdict, losses=tuple(losses), result=result)


_PASSED = "the error did not come back on CPU copies of the data"
_FAILS_ON_TWINS = Shortage("the model is too large to copy, and with made-up weights a later line fails")
_FIRST_ROWS = f"the first {FEWER_ROWS} rows of your data"
_PASSED_ON_FEWER = Shortage(f"the error did not come back on {_FIRST_ROWS}, which is too large to try whole")


def _obstacle(replay: Rehearsal) -> str:
    outcome = replay.outcome
    if outcome.error is not None:
        return f"the unpatched code fails in another way on copies, with `{type_name(outcome.error)}`"
    return outcome.stopped or (_PASSED_ON_FEWER if replay.has_fewer_rows else _PASSED)


def _uses_lost_value(plan: Plan) -> bool:
    """Whether a step would meet a value that has no true copy, such as a figure or the graph behind a loss."""
    made = {var for entry in plan.again for var in entry.will.binds}
    if plan.slices[1:] and plan.slices[0].entries[-1].did.trains:
        return False  # the turns that follow make their own
    return any(has_no_copy(plan.flow.holders.value(part.var)) for part in plan.effects.reads if part.var not in made)
