"""Follows the training in a rehearsal: which layer runs, in which phase, and when a loop has shown enough."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch

from trainwatch.memory.forecast import ledger, precision
from trainwatch.memory.forecast.dispatch import Dispatch
from trainwatch.memory.forecast.optimizers import Enough, Optimizers, Update
from trainwatch.memory.forecast.resizing import FINDERS, Finder, Resizing
from trainwatch.memory.forecast.shapes import tensors_in
from trainwatch.memory.forecast.survey import Survey
from trainwatch.sandbox import Observer
from trainwatch.sandbox.guard import Guard
from trainwatch.sandbox.tripwires import replaced

_ROUNDS = 3  # the first makes the optimizer's state, the second holds it, and the third shows what piles up
_MOST_ACCUMULATED = 128
_INFERENCE = "torch.autograd.grad_mode.inference_mode"


@dataclass
class Rounds:
    """Of a loop that was cut short."""

    moments: list[int]  # at which they began
    skipped: int = 0


class Variant(NamedTuple):
    """How a run differs from the step as it is written."""

    is_mixed: bool = False
    prepare: Callable[[int, Any], None] | None = None  # gets each model that the step calls, and its number
    is_survey: bool = False  # it ends before the first backward pass


AS_IT_IS = Variant()


class Training(Observer):
    has_fake_tensors = traces_constants = True

    def __init__(
        self, dispatch: Dispatch, variant: Variant, updates: dict[Any, Update], resizing: Resizing | None
    ) -> None:
        self.dispatch, self.fakes, self.ledger = dispatch, dispatch.fakes, dispatch.ledger
        self.variant, self.survey = variant, Survey() if variant.is_survey else None
        self.resizing = resizing
        self.has_loaded = False
        self.has_ended_a_loop = False  # and no model has run since
        self.was_mixed = False
        self.models: dict[int, Any] = {}  # the modules that the step itself calls
        self.first_inputs: list[tuple[int, ...]] = []  # the shapes of what the first of them received
        self.numbers: dict[Finder, set[int]] = {finder: set() for finder in FINDERS}  # each may be the batch size
        self.leaves: dict[int, Any] = {}
        self.backwards = 0
        self.optimizers = Optimizers(dispatch, self._label_for, updates)
        self.rounds: list[Rounds] = []
        self._updates_before: dict[str, int] = {}  # each loop of a trainer
        self._owners: dict[int, Any] = {}  # the layer of each parameter

    def follow(self, stack: contextlib.ExitStack, guard: Guard) -> None:
        stack.enter_context(precision.restored())
        stack.enter_context(replaced(guard, "torch.nn.modules.module.Module.__call__", self._call))
        stack.enter_context(replaced(guard, "torch.amp.autocast_mode.autocast.__init__", precision.on_cpu))
        stack.enter_context(replaced(guard, f"{_INFERENCE}.__enter__", _enter_without_gradients))
        stack.enter_context(replaced(guard, f"{_INFERENCE}.__exit__", _leave_without_gradients))
        self.optimizers.follow(stack, guard)

    @property
    def updates(self) -> int:
        return max(self.optimizers.steps.values(), default=0) if self.optimizers.visible else self.backwards

    def backward(self, loss: Any, call: Callable[[], Any]) -> Any:
        if self.ledger.phase == "backward":
            return call()
        if self.survey:
            self.survey.end(self.ledger, loss)
            raise Enough
        if self.variant.is_mixed:
            precision.set_mixed(False)
        self.ledger.phase = "backward"
        try:
            return call()
        finally:
            self.ledger.phase = "update"
            self.backwards += 1
            with self.dispatch.paused():
                for leaf in self.leaves.values():
                    self._label_for(leaf.grad, ledger.GRADIENTS, leaf)

    def traces(self, source: Any, node: Any) -> bool:
        return any(finder(source, node) for finder in ([self.resizing.finder] if self.resizing else FINDERS))

    def seen(self, source: Any, node: Any, value: Any) -> None:
        if type(value) is int and not self.backwards:
            for finder in FINDERS:
                if finder(source, node):
                    self.numbers[finder].add(value)

    def takes_turn(self, loop: str, may_differ: bool = True) -> bool:
        has_shown = self.updates - self._updates_before.setdefault(loop, self.updates) >= _ROUNDS
        self.has_ended_a_loop |= has_shown
        return not has_shown

    def in_place_of(self, value: Any) -> Any:
        return self.resizing.applied_to(value) if self.resizing else value

    def loop(self, source: Any, node: Any, items: Iterable[Any], frame: Any) -> Iterable[Any]:
        return self.limited(items)

    def limited(self, items: Iterable[Any], batches: int | None = None) -> Iterator[Any]:
        """The first few items, if the loop over them trains or they are a loader's. Otherwise all of them."""
        iterator, seen = iter(items), Rounds([])
        backwards, updates = self.backwards, self.updates
        # A trainer ends its own epochs, so that it still validates.
        is_a_trainers = batches is not None and bool(self._updates_before)
        if is_a_trainers:
            self.rounds.append(seen)
        for done in itertools.count():
            trained, updated = self.backwards - backwards, self.updates - updates - _ROUNDS * is_a_trainers
            seen.skipped = max((batches or 0) - done, 0)
            if trained or batches is not None:
                seen.moments.append(self.ledger.now + 1)
                self.ledger.tick()
            shown = updated >= _ROUNDS or (updated >= 2 and done >= _ROUNDS) or trained >= _MOST_ACCUMULATED
            if shown or (batches is not None and not trained and done >= _ROUNDS):
                self.rounds += [] if is_a_trainers else [seen]
                self.has_ended_a_loop = True
                return
            try:
                yield next(iterator)  # with no name for it here, it is freed when the loop drops it
            except StopIteration:
                return

    def _call(self, real: Any, module: Any, *args: Any, **kwargs: Any) -> Any:
        outer = self.ledger.layer
        is_new = outer is None and id(module) not in self.models
        if outer is None and self.ledger.phase != "backward":
            self._enter_model(module, (args, kwargs))
        if self.survey:
            self.survey.note_call(module, is_outermost=outer is None)
        self.was_mixed = self.was_mixed or precision.is_mixed()  # accelerate turns it on inside the model's call
        self.ledger.layer = module
        try:
            return real(module, *args, **kwargs)
        finally:
            self.ledger.layer = outer
            if is_new:  # only now has a lazy layer its weights
                with self.dispatch.paused():
                    self._label_weights(module)

    def _enter_model(self, model: Any, inputs: Any) -> None:
        if self.ledger.phase != "loading":
            self.ledger.phase, self.has_ended_a_loop = "forward", False
            if self.variant.is_mixed:
                precision.set_mixed(True)
        if id(model) in self.models:
            return
        if self.variant.prepare:
            self.variant.prepare(len(self.models), model)
        self.models[id(model)] = model
        if self.ledger.phase != "loading":
            self.first_inputs = self.first_inputs or [tuple(x.shape) for x in tensors_in(inputs) if x.dim()]

    def _label_weights(self, model: Any) -> None:
        for layer in model.modules():
            for parameter in layer.parameters(recurse=False):
                self._owners.setdefault(id(parameter), layer)
                self._label(parameter, ledger.PARAMETERS, layer)
                self.leaves[id(parameter)] = parameter
            for buffer in layer.buffers(recurse=False):
                self._label(buffer, ledger.PARAMETERS, layer)

    def _label_for(self, tensor: Any, role: str, parameter: Any) -> None:
        self._label(tensor, role, self._owners.get(id(parameter)))

    def _label(self, tensor: Any, role: str, layer: Any) -> None:
        if tensor is None or isinstance(tensor, torch.nn.parameter.UninitializedTensorMixin):
            return
        if block := self.fakes.block(tensor):
            block.role, block.layer, block.counted = role, layer, True


def _enter_without_gradients(real: Any, context: Any) -> None:
    """It takes the same memory. In the real mode, torch would hide the kernels behind `linear` or `item`."""
    context.had_gradients = torch.is_grad_enabled()
    torch.set_grad_enabled(not context.mode)


def _leave_without_gradients(real: Any, context: Any, *error: Any) -> None:
    torch.set_grad_enabled(context.had_gradients)
