"""`view` or `reshape` asks for a shape that does not hold the tensor's values, or for a view of scattered memory.

For `view(-1, n)` before a linear layer, the patch makes `n` the size of one sample. Otherwise it
corrects a size only where the tensor or the layer before it tells what was meant, and never reshapes blindly.
"""

from __future__ import annotations

import ast
import math
from collections.abc import Iterator

from trainwatch.capture.crash import LayerCall
from trainwatch.evidence.code.settings import layer_argument, place_to_change, settings_in, stated
from trainwatch.evidence.networks.flow import data_of, producer, size_arguments
from trainwatch.evidence.networks.stages import Shape, layers_in, model_input, sized_by, stages_of
from trainwatch.evidence.networks.tensors import is_one_hot
from trainwatch.model.phrases import product, sentences
from trainwatch.repair.remedies.shapes import per_sample_fixes
from trainwatch.rules import Crash, Expr, Finding, Fix, Mismatch, Operand, edits, rule
from trainwatch.values import TENSOR, is_a, numbers_of, shape_of
from trainwatch.values.weights import is_trained


@rule("view-size")
def view_size(crash: Crash) -> Finding | None:
    if layer := crash.layer("torch.nn.Unflatten"):
        return _unflatten(crash, layer)
    call = crash.site
    data = data_of(call) if call.called in ("view", "reshape", "view_as") else None
    tensor = crash.observe(data)
    if data is None or not is_a(tensor, TENSOR):
        return None
    shape, sizes = shape_of(tensor) or (), size_arguments(call)
    if "not compatible" in crash.message:
        swap = next((step for step in data.trail() if step.called in ("transpose", "permute", "t")), None)
        cause = f"{swap or 'A transpose or a slice'} left its values out of order in memory. `reshape` copies them."
        new = call.called.replace("view", "reshape")
        copying = Fix(f"Use `{new}` for `{call.called}`", [edits.rename(call, new)], is_port=True)
        return Finding(f"{data} is not contiguous, so `view` cannot rearrange it", cause, call, [copying])
    if call.called == "view_as":
        return _view_as(crash, Operand(tensor, data, "tensor"))
    asked = tuple(crash.observe(size) for size in sizes)
    if not all(type(size) is int for size in asked):
        return None
    values = f"{product(shape[1:])} = {math.prod(shape[1:])}" if len(shape) > 2 else product(shape[1:])
    each = f"Each sample has {values} values"
    if len(asked) == 2 and asked[0] in (-1, shape[0]) and len(shape) > 2:
        title = f"{call} makes rows of {asked[1]}, but a sample has {math.prod(shape[1:])} values"
        culprit = place_to_change(sizes[1], everywhere=True)
        explanation = sentences(f"{data} has shape {shape}. {each}.", model_input(crash)[0])
        return Finding(title, explanation, culprit, per_sample_fixes(call, shape), shows_shapes=True)
    keeps_batch = len(shape) > 1 and asked[0] in (-1, shape[0])
    stages = stages_of(crash, Operand(tensor, data, "tensor"))
    is_plain = keeps_batch and -1 not in asked[1:]
    explanation = sentences(
        f"{each}, and {call} asks for {math.prod(asked[1:])}." if is_plain else f"It holds {math.prod(shape)} values.",
        stated([setting for size in sizes for setting in settings_in(size)]),
        sized_by(stages, shape[-1]) if shape else "",
    )
    mismatches = list(_own_axis(data, shape, sizes, asked))
    if is_plain and len(shape) == 2 and any(map(layers_in, stages)):
        mismatches.append(Mismatch.size(Operand(tensor, data, "tensor"), 1, math.prod(asked[1:])))
    title = f"{data} has shape {shape}, which does not fit into {asked}"
    return Finding(title, explanation, call, shows_shapes=True, mismatches=mismatches)


def _view_as(crash: Crash, tensor: Operand) -> Finding:
    other, numbers = crash.operands[-1], numbers_of(tensor.value)
    title = f"{tensor} has shape {tensor.shape}, and cannot take the shape {other.shape} of {other}"
    if tensor.expr and len(tensor.shape) == 2 and other.shape[:1] == tensor.shape[:1] and is_one_hot(numbers):
        return Finding(title, f"{tensor} is one-hot.", crash.site, mismatches=[Mismatch.indices(tensor)])
    origins = [sized_by(stages_of(crash, each), each.shape[-1]) for each in (other, tensor) if each.shape]
    return Finding(title, sentences(*origins), crash.site, mismatches=[Mismatch.agree(other, tensor)])


def _unflatten(crash: Crash, layer: LayerCall) -> Finding:
    has, sizes = layer.input.shape[layer.module.dim], tuple(layer.module.unflattened_size)
    before = producer(crash, layer)
    title = f"{layer} needs {product(sizes)} = {math.prod(sizes)} values, but receives {has}"
    culprit, needs = crash.construction(layer.module) or layer.call, math.prod(sizes)
    width = (
        before
        and not is_trained(crash.notebook, before.module)
        and layer_argument(crash, before.module, "out_features")
    )
    mismatches = [Mismatch.range(width, needs, needs).doubted()] if width else []
    return Finding(title, before.account if before else "", culprit, mismatches=mismatches)


def _own_axis(data: Expr, shape: Shape, sizes: list[Expr], asked: Shape) -> Iterator[Mismatch]:
    """A fixed number for an axis that is only meant to stay, such as the batch or the length of a sequence."""
    axis = next((axis for axis, (a, b) in enumerate(zip(shape, asked)) if a != b and (axis or b != -1)), None)
    if axis is None or asked[axis] == -1 or axis == len(shape) - 1:
        return
    rest, wanted = math.prod(shape[axis + 1 :]), math.prod(asked[axis + 1 :])
    if rest == wanted or (wanted < 0 and axis == 0 and rest % wanted == 0):
        is_cheap = isinstance(data.node, ast.Name) or -1 in asked
        yield (
            Mismatch.count(sizes[axis], data, axis)
            if is_cheap
            else Mismatch.range(sizes[axis], -1, -1).here().doubted()
        )
