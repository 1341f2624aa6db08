"""The loss and the gradients are finite, the optimizer holds the live weights, and samples stay apart."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from typing import Any

from trainwatch.model import costs
from trainwatch.repair.checks.objection import Objection
from trainwatch.repair.checks.witness import Seen, Witness
from trainwatch.sandbox import Sandbox
from trainwatch.values import OPTIMIZER, TENSOR, Role, attribute, is_a, of_kind, shape_of

_MOVES_AXES = re.compile(r"\b(?:view|reshape|flatten|permute|transpose|(?:un)?squeeze|batch_first|cat|stack|T)\b|\[")
_LOSS = re.compile(r"_loss$|cross_entropy")


def check_backward(witness: Witness, box: Sandbox) -> None:
    step = witness.backward
    if step is None:
        return
    if not step.is_finite:
        raise Objection("the loss or its gradients would not be finite")
    stepped = [call.input.value for call in witness.calls() if call.called == "step" and call.input]
    optimizers = [*(each for _, each in of_kind(box.names(), OPTIMIZER)), *(e for e in stepped if is_a(e, OPTIMIZER))]
    held = {id(weight) for each in optimizers for group in each.param_groups for weight in group["params"]}
    if optimizers and step.weights and held.isdisjoint(map(id, step.weights)):
        raise Objection("the optimizer would hold none of the weights that get a gradient")


def empty_batch(witness: Witness) -> Seen | None:
    """A layer or a loss whose first call has had no rows."""
    calls = (call for call in witness.calls() if is_a(call.callee, Role.NETWORK) or _LOSS.search(call.called))
    return next((call for call in calls if call.arguments and call.arguments[0].shape[:1] == (0,)), None)


def lost_gradients(witness: Witness) -> Iterator[costs.Cost]:
    """A weight or an output that has to pass through NumPy on its way to the loss no longer learns from it."""
    for call in witness.calls() if witness.backward else ():
        leaves_torch = call.called in ("numpy", "item", "tolist")
        # `loss.data[0]` had no gradient either.
        had_none = (
            leaves_torch and call.input and any(f"{call.input.text}.data[" in old.text for old, _ in witness.rewrites)
        )
        if leaves_torch and not had_none and any(each.is_added and _has_a_graph(each.input) for each in _chain(call)):
            yield costs.guess(f"{call} has a bearing on the loss, and no gradient flows through it.")
            return


def _chain(call: Seen | None) -> Iterator[Seen]:
    while call and call.called:
        yield call
        call = call.input


def _has_a_graph(tensor: Seen | None) -> bool:
    return tensor is not None and is_a(tensor.value, TENSOR) and bool(tensor.value.requires_grad)


def check_batch_order(witness: Witness, box: Sandbox) -> None:
    """Where the patch moves axes inside a model: in `eval()`, a permuted batch gives a permuted output."""
    if not any(each.is_in_a_class and _MOVES_AXES.search(each.text) for each in witness.edited_statements()):
        return
    call = next(filter(_runs_a_model, witness.calls()), None)
    if call and box.run(lambda: _mixes_samples(call.callee, call.arguments[0].value)).value is True:
        raise Objection(f"{call} would mix the samples of a batch: in another order they give other results")


def _runs_a_model(call: Seen) -> bool:
    is_model = is_a(call.callee, Role.NETWORK) and not is_a(call.callee, Role.LOSS) and not call.is_in_a_class
    return is_model and len(call.operands) == 1 and is_a(call.operands[0].value, TENSOR)


def _mixes_samples(model: Any, batch: Any) -> bool:
    def output(given: Any) -> Any:
        result = model(given)
        return result[0] if type(result) is tuple else result

    is_time_first = any(attribute(layer, "batch_first") is False for layer in model.modules())
    with sys.modules["torch"].no_grad():
        model.eval()
        first = output(batch)
        # Noise or a state that is carried on would hide the answer.
        if batch.dim() < 2 or not is_a(first, TENSOR) or not _is_close(first, output(batch)):
            return False
        sizes = shape_of(first) or ()
        axes = [(a, b) for a in range(1 + is_time_first) for b in range(len(sizes[:2])) if batch.shape[a] == sizes[b]]
        return bool(axes) and not any(_is_close(output(batch.roll(1, a)), first.roll(1, b)) for a, b in axes)


def _is_close(one: Any, other: Any) -> bool:
    return bool((one.float() - other.float()).abs().max() <= 1e-3 * one.float().abs().max() + 1e-7)
