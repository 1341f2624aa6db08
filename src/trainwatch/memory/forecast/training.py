"""Follows the training in a rehearsal: which layer runs, in which phase, and when a loop has shown enough."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch

from trainwatch.memory.forecast import ledger, precision
from trainwatch.memory.forecast.dispatch import Dispatch
from trainwatch.memory.forecast.optimizers import Optimizers, Update
from trainwatch.memory.forecast.resizing import Resizing, names_a_batch_size
from trainwatch.memory.forecast.shapes import tensors_in
from trainwatch.sandbox import Observer
from trainwatch.sandbox.guard import Guard
from trainwatch.sandbox.tripwires import replaced

_ROUNDS = 3  # the first makes the optimizer's state, the second holds it, and the third shows what piles up
_MOST_ACCUMULATED = 128


class Training(Observer):
    def __init__(self, dispatch: Dispatch, mixed: bool, updates: dict[Any, Update], resizing: Resizing | None) -> None:
        self.dispatch, self.fakes, self.ledger = dispatch, dispatch.fakes, dispatch.ledger
        self.mixed = mixed  # add mixed precision, to see what that would save
        self.resizing = resizing
        self.has_loaded = False
        self.has_ended_a_loop = False  # and no model has run since
        self.was_mixed = False
        self.models: dict[int, Any] = {}  # the modules that the step itself calls
        self.first_inputs: list[int] = []  # the lengths of what the first of them received
        self.leaves: dict[int, Any] = {}
        self.backwards = 0
        self.optimizers = Optimizers(dispatch, self._label_for, updates)
        self.rounds: list[tuple[list[int], int]] = []  # of each loop that we ended: when its rounds began, and the rest
        self._owners: dict[int, Any] = {}  # the layer of each parameter

    def follow(self, stack: contextlib.ExitStack, guard: Guard) -> None:
        stack.enter_context(precision.restored())
        stack.enter_context(replaced(guard, "torch.nn.modules.module.Module.__call__", self._call))
        stack.enter_context(replaced(guard, "torch.amp.autocast_mode.autocast.__init__", precision.on_cpu))
        self.optimizers.follow(stack, guard)

    @property
    def updates(self) -> int:
        return max(self.optimizers.steps.values(), default=0) if self.optimizers.visible else self.backwards

    def backward(self, call: Callable[[], Any]) -> Any:
        if self.ledger.phase == "backward":
            return call()
        if self.mixed:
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
        return self.resizing is not None and names_a_batch_size(node)

    def in_place_of(self, value: Any) -> Any:
        return self.resizing.applied_to(value) if self.resizing else value

    def loop(self, source: Any, node: Any, items: Iterable[Any], frame: Any) -> Iterable[Any]:
        return self.limited(items)

    def limited(self, items: Iterable[Any], batches: int | None = None) -> Iterator[Any]:
        """The first few items, if the loop over them trains or they are a loader's. Otherwise all of them."""
        iterator, moments = iter(items), []
        backwards, updates = self.backwards, self.updates
        for done in itertools.count():
            trained, updated = self.backwards - backwards, self.updates - updates
            if trained or batches is not None:
                moments.append(self.ledger.now + 1)
                self.ledger.tick()
            shown = updated >= _ROUNDS or (updated >= 2 and done >= _ROUNDS) or trained >= _MOST_ACCUMULATED
            if shown or (batches is not None and not trained and done >= _ROUNDS):
                self.rounds.append((moments, max((batches or 0) - done, 0)))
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
            self.was_mixed = self.was_mixed or precision.is_mixed()
            if self.mixed:
                precision.set_mixed(True)
        if id(model) in self.models:
            return
        self.models[id(model)] = model
        self.first_inputs = self.first_inputs or [len(x) for x in tensors_in(inputs) if x.dim()]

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
