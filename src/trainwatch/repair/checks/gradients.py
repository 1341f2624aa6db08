"""What a `backward` has left behind."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from trainwatch.libraries.autograd import nodes_of
from trainwatch.values import is_a


@dataclass(frozen=True, eq=False)
class Backward:
    weights: list[Any]  # those that have got a gradient
    is_finite: bool


def after_backward(loss: Any, is_scaled: bool) -> Backward:
    """A `GradScaler` lets gradients overflow on purpose."""
    leaves = (getattr(node, "variable", None) for node in nodes_of(loss))
    weights: list[Any] = [leaf for leaf in leaves if is_a(leaf, "torch.nn.Parameter")]
    gradients = [] if is_scaled else [weight.grad for weight in weights if weight.grad is not None]
    numbers = (each.detach() for each in (loss, *gradients) if not each.is_sparse and not each.is_meta)
    return Backward(weights, all(each.isfinite().all() for each in numbers))
