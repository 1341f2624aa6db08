"""The weights, their gradients and the optimizer's state do not fit by themselves, whatever the batch."""

from __future__ import annotations

from functools import partial
from typing import Any

from trainwatch.evidence.networks.layers import weights_in
from trainwatch.memory.shortage.request import Shortage
from trainwatch.memory.shortage.ways_out import with_ways_out
from trainwatch.model.phrases import format_bytes
from trainwatch.rules import Crash, Finding
from trainwatch.rules.memory import memory_rule
from trainwatch.values import OPTIMIZER, fields, is_a, type_name

_TWO_MOMENTS = tuple(f"torch.optim.{name}" for name in ("Adam", "AdamW", "NAdam", "RAdam", "Adamax", "Adadelta"))


@memory_rule("model-too-large")
def model_too_large(crash: Crash, shortage: Shortage) -> Finding | None:
    optimizer = max(crash.variables(OPTIMIZER).values(), key=_trained_bytes, default=None)
    model = max(shortage.holders, key=lambda holder: holder.parts.get("parameters", 0), default=None)
    if model is None or not (weights := model.parts.get("parameters", 0)):
        return None
    trained = min(_trained_bytes(optimizer), weights) if optimizer is not None else 0
    state = trained * _copies(optimizer) if trained else 0
    # While it steps, an optimizer needs up to one more copy for its temporaries.
    needed = weights + trained + state + (trained if crash.site.called == "step" else 0)
    if needed < 0.85 * shortage.capacity and not (crash.site.called == "step" and needed > 0.5 * shortage.capacity):
        return None
    evidence = {"weights": weights, "gradients": trained, f"state of `{type_name(optimizer)}`": state}
    return Finding(
        f"`{model.name}` needs {format_bytes(weights + trained + state)} of {shortage.place} before any activation",
        "None of that depends on the batch, so a smaller batch would not help.",
        crash.site,
        evidence={**{name: format_bytes(size) for name, size in evidence.items() if size}, **shortage.facts},
        advice="Train fewer weights (freeze layers, or use adapters), keep them in 16 bits, "
        "or use an optimizer with less state.",
        completion=partial(with_ways_out, crash, shortage),
    )


def _trained_bytes(optimizer: Any) -> int:
    return sum(weight.numel() * weight.element_size() for weight in weights_in(optimizer) if weight.requires_grad)


def _copies(optimizer: Any) -> int:
    """How many tensors of each weight's size it keeps."""
    if is_a(optimizer, *_TWO_MOMENTS):
        return 2
    has_momentum = bool(fields(optimizer).get("defaults", {}).get("momentum"))
    return has_momentum + is_a(optimizer, "torch.optim.RMSprop", "torch.optim.Adagrad")
