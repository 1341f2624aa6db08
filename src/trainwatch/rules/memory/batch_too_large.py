"""Memory runs out while a batch is loaded or goes through the model, and nothing else that is held explains it.

A training step gets the forecast's ways out: accumulation, mixed precision, checkpointing and a frozen backbone.
Otherwise the fix lowers the loader's batch size, also on a command line. A whole data set that goes through at once
for prediction is split into parts.
"""

from __future__ import annotations

from functools import partial

from trainwatch.evidence.networks.tensors import gradient_free
from trainwatch.memory.shortage.batch import Batch, running_batch
from trainwatch.memory.shortage.holders import largest, lasting
from trainwatch.memory.shortage.request import Shortage
from trainwatch.memory.shortage.ways_out import with_ways_out
from trainwatch.model.phrases import format_bytes, sentences
from trainwatch.repair.remedies.batches import UNTRIED, loader_setting, smaller_batch
from trainwatch.repair.rewriting.imports import imported
from trainwatch.rules import Crash, Finding, Fix, edits
from trainwatch.rules.memory import memory_rule
from trainwatch.values import TENSOR, attribute, is_a


@memory_rule("batch-too-large")
def batch_too_large(crash: Crash, shortage: Shortage) -> Finding | None:
    batch, fixed = running_batch(crash), lasting(shortage)
    if batch is None or not (rows := batch.fitting(shortage)) or fixed > 0.6 * shortage.capacity:
        return None
    setting = loader_setting(crash, batch.loader, "batch_size")
    if setting:
        culprit, fixes, needs = setting.place, [], [smaller_batch(setting, rows)]
    else:
        culprit, fixes, needs = batch.call, _in_parts(batch, rows), []
    held = f"Weights, gradients, optimizer state and other variables hold {format_bytes(fixed)}."
    growing = "The activations come on top, and grow with the batch."
    if batch.is_loading:
        growing = "Memory ran out while the batch was being loaded."
    source = f"`{crash.name_of(batch.loader)}`" if batch.loader is not None else str(batch.call)
    return Finding(
        f"A batch of {batch.rows} from {source} does not fit in {shortage.place}"
        if batch.loader is not None
        else f"{source} takes {batch.rows} rows at once, which does not fit in {shortage.place}",
        sentences(setting.origin if setting else "", held, growing),
        culprit,
        fixes,
        {**shortage.facts, **largest(shortage, 2)},
        advice=f"Feed the model at most {rows} rows at a time. `%%gpumem` forecasts the largest batch that fits.",
        mismatches=needs,
        completion=None if batch.is_loading else partial(with_ways_out, crash, shortage),
    )


def _in_parts(batch: Batch, rows: int) -> list[Fix]:
    """Only under `no_grad`: otherwise the graphs of all parts stay, and nothing is saved."""
    call = batch.call
    if not (gradient_free(call) and len(call.arguments) == 1 and not call.keywords):
        return []
    data, model = call.arguments[0], call.at(call.node.func)
    if not is_a(data.value, TENSOR) or attribute(model.value, "training") is not False:
        return []
    torch, imports = imported(call, "torch", "torch")
    new = f"{torch}.cat([{model.text}(part) for part in {edits.atom(data)}.split({rows})])"
    return [Fix(f"Predict {rows} rows at a time", [*imports, edits.replace(call, new)], untried=UNTRIED)]
