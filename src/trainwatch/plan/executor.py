"""Carries out a plan in any space: swap, recompute, resume."""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from trainwatch.libraries.norms import batches_seen, next_update_skipped
from trainwatch.libraries.pytorch import BATCH_NORM
from trainwatch.libraries.streams import Streams, read_streams, set_streams
from trainwatch.libraries.trainers.protocol import StoppedFit
from trainwatch.notebook.history import Run, Trace
from trainwatch.notebook.source import Source
from trainwatch.plan.continuation import SLOTS, Continuation
from trainwatch.plan.halt import levels_of
from trainwatch.plan.plan import Plan
from trainwatch.plan.space import Space
from trainwatch.plan.swap import swap
from trainwatch.values import is_a


@dataclass(frozen=True, eq=False)
class Step:
    """One top-level statement to run."""

    source: Source
    statement: ast.stmt
    namespace: dict[str, Any] = field(repr=False)
    run: Run | None  # that of its cell
    stands_for: ast.stmt | None  # the statement of `source` that it is, or is the rest of
    start: Streams | None = None  # the random state that it began with before
    end: Streams | None = None
    begun: Trace | None = None  # of the part that has run, where it is the rest of a statement


class Execution:
    """It holds what the steps need of the dead frames, and not the plan."""

    def __init__(self, plan: Plan, space: Space, is_patched: bool = True) -> None:
        if is_patched:
            swap(plan.flow, space)
        if plan.halt.fit:
            _put_in_order(plan.halt.fit, space)
        code = Continuation(plan, space, is_patched)
        self._slots, self._norms = code.slots, [space.own(layer) for layer in _norms_that_have_counted(plan)]
        self._closing, self._namespaces = contextlib.ExitStack(), code.namespaces
        self._end: Streams = {}
        self.recomputing: list[Step] = []
        # What a patch asks for has no old version that could show the error.
        is_asked_for = plan.request.remakes or plan.request.clears
        for entry, statement in code.before(plan.slices[0]) if is_patched or not is_asked_for else ():
            is_own = statement is entry.new or statement is entry.old
            trace = entry.trace if entry.trace and is_own else Trace(0)
            source, namespace = code.source_of(entry.context), space.namespace(entry.context.globals)
            step = Step(
                source, statement, namespace, entry.run, statement if is_own else None, trace.before, trace.after
            )
            self.recomputing.append(step)
        running = plan.slices[0].entries[-1]
        source, namespace = code.source_of(running.context), space.namespace(running.context.globals)
        whole = plan.flow.revision_of(running.context.source).partner(running.old) if running.old else None
        start = _streams_for_resuming(plan)
        begun = running.trace if plan.goes_on_inside else None
        self.resuming = [
            Step(source, each, namespace, running.run, whole, start, None, begun) for each in code.running(0)
        ]
        for pair in plan.rest(0):
            self.resuming += [Step(source, each, namespace, running.run, each) for each in code.version(pair)]

    @contextlib.contextmanager
    def ready_for(self, step: Step) -> Iterator[None]:
        """Gives a step the random state that it had. Where nothing was drawn since the last, the stream goes on."""
        if step.start:
            set_streams({name: state for name, state in step.start.items() if self._end.get(name) != state})
            self._end = step.end or {}
        while self._norms:
            self._closing.enter_context(next_update_skipped(self._norms.pop()))
        for namespace in (step.namespace, *self._namespaces):
            namespace[SLOTS] = self._slots
        try:
            yield
        finally:
            for namespace in (step.namespace, *self._namespaces):
                namespace.pop(SLOTS, None)

    def close(self) -> None:
        self._closing.close()
        self._slots.clear()  # they refer to themselves


def _put_in_order(fit: StoppedFit, space: Space) -> None:
    for owner, name, value in fit.lost_fields:
        setattr(space.own(owner), name, space.own(value))
    for results in fit.unfinished_lists:
        space.own(results).clear()


def _norms_that_have_counted(plan: Plan) -> list[Any]:
    """Those that have seen the batch which runs again. In a model that failed halfway, they are ahead of the rest."""

    def counts(models: Iterable[Any]) -> dict[Any, int]:
        parts = (part for model in models for part in plan.flow.holders.reach(model))
        return {part: count for part in parts if is_a(part, BATCH_NORM) and (count := batches_seen(part)) is not None}

    running, passed = counts(plan.halt.running_layers), counts(_layers_passed(plan))
    behind = min([*running.values(), *(count - 1 for count in passed.values() if count)], default=0)
    entries = (*plan.again, plan.restart)
    repeated = (model for entry in entries for key, model in entry.did.forwards.items() if key in entry.will.forwards)
    fit = plan.halt.fit
    trained = [fit.model] if fit and fit.has_run_forward and not fit.has_begun else []
    return [norm for norm, count in counts([*repeated, *trained]).items() if count > (behind if norm in running else 0)]


def _layers_passed(plan: Plan) -> Iterator[Any]:
    """Those that the user's `forward` methods had called when they failed."""
    for frame in (*plan.halt.frames, *plan.halt.beyond):
        for level in levels_of(frame) if getattr(frame.function, "name", None) == "forward" else ():
            yield from plan.flow.effects(level.before, level.context).forwards.values()


def _streams_for_resuming(plan: Plan) -> Streams:
    trace = plan.slices[0].entries[-1].trace
    then = trace and (trace.after if plan.goes_on_inside else trace.before)
    is_overtaken = plan.has_later_work and not plan.goes_on_inside  # later cells have had the numbers that followed
    return then if then and not is_overtaken else read_streams()
