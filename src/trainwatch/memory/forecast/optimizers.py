"""Follows optimizers. Their steps are most of a rehearsal's operations, and the batch has no say in them, so later
steps and rehearsals book what the first ones saw."""

from __future__ import annotations

import contextlib
import sys
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from trainwatch.libraries.dispatch import DisableTorchFunction
from trainwatch.memory.forecast import ledger
from trainwatch.memory.forecast.dispatch import Dispatch
from trainwatch.memory.forecast.shapes import tensors_in
from trainwatch.sandbox.guard import Guard

_MOST_STEPS = 12  # for loops that we cannot end, such as `while`


class Enough(BaseException):
    """Ends a rehearsal that has seen all that it needs."""


class Update(NamedTuple):
    kept: int
    passing: int  # the most that it holds beyond that


class Optimizers:
    def __init__(self, dispatch: Dispatch, label: Callable[[Any, str, Any], None], seen: dict[Any, Update]) -> None:
        self.dispatch, self.ledger, self.label, self.seen = dispatch, dispatch.ledger, label, seen
        self.steps: Counter[int] = Counter()  # of each optimizer
        self._module = sys.modules["torch.optim.optimizer"]
        self.visible = hasattr(self._module, "register_optimizer_step_pre_hook")  # since torch 2.0
        self.rates: list[list[Any]] = []  # at each step
        self.writes_with_weights: list[int] = []  # how many there had been at each step
        self._had_state: dict[int, bool] = {}
        self._kinds: set[Any] = set()
        self._under_way = contextlib.ExitStack()

    def follow(self, stack: contextlib.ExitStack, guard: Guard) -> None:
        if self.visible:
            before = self._module.register_optimizer_step_pre_hook(
                lambda *a: self._before(*a) if guard.is_watching else None
            )
            after = self._module.register_optimizer_step_post_hook(
                lambda *a: self._after(a[0]) if guard.is_watching else None
            )
            for undo in (before.remove, after.remove, self._under_way.close):
                stack.callback(undo)

    def _before(self, optimizer: Any, args: Any, kwargs: Any) -> None:
        self.ledger.phase = "optimizer"
        self.rates.append([rate for group in optimizer.param_groups if type(rate := group.get("lr")) is float])
        self.writes_with_weights.append(self.dispatch.writes_with_weights)
        self._label_state(optimizer)
        if self.dispatch.kernels.device == "cuda":  # there it updates all parameters at once unless told otherwise
            for group in optimizer.param_groups:
                if group.get("foreach", False) is None and not group.get("fused") and not group.get("differentiable"):
                    group["foreach"] = True
        has_closure = any(callable(value) for value in (*args[1:], *kwargs.values()))
        if has_closure or not type(optimizer).__module__.startswith("torch.optim."):
            return  # it may run the model, or the user's code
        self._under_way.enter_context(DisableTorchFunction())
        groups = optimizer.param_groups
        trained = tuple(tuple(p.grad is not None for p in group["params"]) for group in groups)
        had_state = self._had_state.setdefault(id(optimizer), bool(optimizer.state))
        kind = list(self._had_state).index(id(optimizer)), type(optimizer), trained, had_state
        key = kind, kind in self._kinds  # only the first step of a kind makes state
        if kind in self._kinds and isinstance(optimizer, (torch.optim.Adam, torch.optim.AdamW)):
            self.seen.setdefault(key, Update(0, self.seen[kind, False].passing))  # it makes all of that up front
        self._kinds.add(kind)
        if key in self.seen:
            self._under_way.callback(setattr, optimizer, "param_groups", groups)
            optimizer.param_groups = []
            self.ledger.tick()
            self.ledger.open(self.seen[key].kept).role = ledger.OPTIMIZER
            self.ledger.workspace(self.seen[key].passing)
        else:
            self.ledger.tick()
            self._under_way.callback(self._remember, key, self.ledger.now)

    def _remember(self, key: Any, start: int) -> None:
        self.ledger.tick()
        before, *during = self.ledger.timeline()[start:]
        self.seen[key] = Update(during[-1] - before, max(during) - during[-1])

    def _after(self, optimizer: Any) -> None:
        self._label_state(optimizer)
        self._under_way.close()
        self.ledger.phase = "forward"
        self.steps[id(optimizer)] += 1
        if self.steps[id(optimizer)] >= _MOST_STEPS:
            raise Enough

    def _label_state(self, optimizer: Any) -> None:
        with self.dispatch.paused():
            for parameter, state in optimizer.state.items():
                for tensor in tensors_in(state):
                    self.label(tensor, ledger.OPTIMIZER, parameter)
