"""A CUDA kernel has failed an assertion, after which every CUDA call in the process fails until a restart.

The error surfaces at some later call, and cuBLAS or cuDNN may report it as a failure of their own. The card touches no
CUDA value: it compares the sizes of the model's layers with the integers that are still on the CPU.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from trainwatch.capture.workers import native
from trainwatch.evidence.code.settings import layer_argument, place_to_change
from trainwatch.evidence.networks.devices import device_of
from trainwatch.evidence.networks.tensors import without_subsets
from trainwatch.machine import devices
from trainwatch.origin import objects
from trainwatch.rules import Crash, Finding, rule
from trainwatch.values import ARRAYS, LOADER, MODULE, Role, attribute, children, fields, is_a, numbers_of
from trainwatch.values.weights import layers_of

_RESTART = "Restart the kernel: until then every CUDA call fails, whatever is edited."
_LATE = "CUDA reports it at a later call, so the traceback may point at an innocent line."
_ASSERT = "device-side assert"
_IGNORED = -100
_OF_A_LABEL, _OF_A_PROBABILITY = "n_classes", "_val >= zero"  # as in `t >= 0 && t < n_classes`


@rule("device-side-assert")
def device_side_assert(crash: Crash) -> Finding | None:
    lasting = crash.message if _ASSERT in crash.message else devices.lasting_error()
    found = re.search(r"\] Assertion `(.{1,160}?)` failed", native.heard())  # it goes to stderr, and into no exception
    if not (lasting or found):
        return None
    assertion = found[1] if found else ""
    evidence = {"the assertion": f"`{assertion}`"} if assertion else {}
    if _OF_A_PROBABILITY in assertion:
        operand = "a target" if "target" in assertion else "an input"
        return Finding(
            f"Binary cross-entropy got {operand} that is NaN or outside 0 to 1",
            f"On the GPU that fails an assertion. {_LATE} {_RESTART}",
            evidence=evidence,
            advice="`BCELoss` takes probabilities, and targets from 0 to 1. For raw scores use `BCEWithLogitsLoss`.",
        )
    how = "failed an assertion" if assertion or _ASSERT in lasting else "has failed"
    return _out_of_range(crash, assertion, evidence) or Finding(
        f"A CUDA kernel {how}, and the kernel needs a restart",
        f"{_LATE} The data that is still on the CPU does not show the cause. {_RESTART}",
        evidence=evidence,
        advice="Then run one batch on the CPU, or with `CUDA_LAUNCH_BLOCKING=1`: the fault shows on its own line.",
    )


def _out_of_range(crash: Crash, assertion: str, evidence: dict[str, str]) -> Finding | None:
    models = [frame["self"] for frame in crash.frames if is_a(frame["self"], MODULE)]
    layers = [layer for model in (*models, *crash.variables(MODULE).values()) for layer in layers_of(model)]
    tables = [layer for layer in layers if is_a(layer, Role.EMBEDDING)]
    heads = [layers_of(model)[-1] for model in crash.variables(MODULE).values() if children(model)]
    heads = [layer for layer in heads if is_a(layer, Role.LINEAR) and layer.out_features > 1]
    head, table = (max(found, key=_size, default=None) for found in (heads, tables))
    integers = list(_integers(crash))
    # Labels come one to a sample, and token ids in rows. So may the ids of users or samples, but those go far higher.
    near = [numbers for _, numbers in integers if head and numbers.ndim == 1 and numbers.max() <= 2 * _size(head)]
    for name, numbers in integers:
        is_label = any(numbers is each for each in near) or (numbers.ndim == 1 and not near and not tables)
        layer = head if is_label else table
        low, high = numbers[numbers != _IGNORED].min(initial=0), numbers.max()
        is_ruled_out = not is_label and _OF_A_LABEL in assertion
        if layer is not None and not is_ruled_out and (low < 0 or high >= _size(layer)):
            setting, noun = ("out_features", "classes") if is_label else ("num_embeddings", "rows")
            argument = layer_argument(crash, layer, setting)
            return Finding(
                f"`{name}` holds {low if low < 0 else high}, but `{crash.name_of(layer)}` has {_size(layer)} {noun}",
                f"On the GPU an index outside 0 to {_size(layer) - 1} fails an assertion. {_LATE} {_RESTART}",
                place_to_change(argument) if argument and low >= 0 else None,
                evidence=evidence,
                advice="Number the values from 0, and give the layer one more than the largest.",
            )
    return None


def _size(layer: Any) -> int:
    return int(fields(layer).get("out_features") or fields(layer)["num_embeddings"])


def _integers(crash: Crash) -> Iterator[tuple[str, Any]]:
    """The integer data of the loaders, and CPU variables that the failing cell mentions."""
    found: dict[str, Any] = {}
    for name, loader in crash.variables(LOADER).items():
        own = fields(without_subsets(attribute(loader, "dataset")))
        found |= {f"{name}.dataset.{key}": own[key] for key in ("targets", "labels", "y", "x", "X") if key in own}
        found |= {f"{name}.dataset.tensors[{index}]": part for index, part in enumerate(own.get("tensors", ()))}
    code = (each for site in crash.sites for each in site.scope.everything())
    moved = {call.receiver.text for call in code if call.called in ("to", "cuda") and call.receiver}
    found |= {name: value for name, value in crash.variables(*ARRAYS).items() if name in moved}
    for name, value in found.items():
        numbers = numbers_of(value) if device_of(value) in (None, "cpu") else None
        if numbers is not None and numbers.size and numbers.dtype.kind == "i":
            yield objects.name_of(crash.scope, value) or name, numbers
