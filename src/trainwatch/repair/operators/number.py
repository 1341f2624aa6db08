"""Sets a number where it was decided: a setting, the size of a new array, or a layer's width or padding."""

from __future__ import annotations

import ast
import math
from collections.abc import Iterator

from trainwatch.capture.crash import Crash, Operand
from trainwatch.evidence.code.settings import (
    VARIABLES,
    holds,
    layer_argument,
    other_parameters,
    place_to_change,
    setting_name,
)
from trainwatch.evidence.data import nested_shape
from trainwatch.evidence.networks.layers import model_argument
from trainwatch.evidence.networks.stages import Stage, layers_in, maker_of, model_input, size_operands
from trainwatch.evidence.networks.tensors import FACTORIES
from trainwatch.notebook import syntax
from trainwatch.origin import names, objects
from trainwatch.origin.expr import Expr, Piece
from trainwatch.origin.trail import is_before
from trainwatch.plan import edits
from trainwatch.repair.fix import Fix
from trainwatch.repair.hypotheses import as_hypotheses, hypothesis
from trainwatch.repair.misfit import Misfit
from trainwatch.repair.mismatch import Mismatch, Reach
from trainwatch.values import UNKNOWN, Role, attribute, is_a, length, shape_of
from trainwatch.values.weights import is_trained, widths_of

_SIZED = (*FACTORIES, "repeat", "expand", "arange", "eye", "interpolate", "linspace")
_RANDOM = ("randn", "rand", "normal")


def meet(crash: Crash, mismatch: Mismatch) -> Iterator[Fix]:
    """The nearest number that is allowed. One that is computed and falls short by 1 stays computed."""
    given, (low, high), old = mismatch.operand, mismatch.needs, crash.observe(mismatch.operand)
    if not is_a(old, Role.NUMBER):
        old = low if low > -math.inf else high
    new, made, reach = min(max(old, low), high), given.setting, mismatch.reach
    keyword = getattr(given.parent and given.parent.node, "arg", None)
    grown = given if reach is Reach.HERE else made
    is_counted = not grown.part and not syntax.is_literal(grown.node) and reach is not Reach.UNKNOWN
    if new == old + 1 and high == math.inf and is_counted:
        yield Fix(f"Add 1 to {grown}, as an index counts from 0", [edits.replace(grown, f"{grown.text} + 1")])
        return
    what = f"`{keyword}`" if keyword else str(given)
    if keyword is None and syntax.is_literal(given.node):
        what = f"the {given.text}"
    fixes = resize(given, new, what, everywhere=reach is Reach.EVERYWHERE, is_local=reach is Reach.HERE)
    if mismatch.needs_proof:
        fixes = as_hypotheses(fixes, f"It fits where {setting_name(given) or what} is {new}, not {old}.")
    yield from fixes[:1] if mismatch.cost else fixes  # a choice is listed once


def meet_count(crash: Crash, mismatch: Mismatch) -> Iterator[Fix]:
    data, axis = mismatch.needs
    size = f"{edits.atom(data)}.shape[{axis}]" if axis else f"len({data.text})"
    number, has = mismatch.operand, nested_shape(crash.observe(data))
    cause = f"{number} fixes axis {axis} at {crash.observe(number)}, and {data} has {has[axis]} there." if has else ""
    name = getattr(number.parent and number.parent.node, "arg", None)
    yield hypothesis(
        f"Set `{name}` to `{size}`" if name else f"Use `{size}` for {number}", cause, edits.replace(number, size)
    )


def sized(crash: Crash, misfit: Misfit) -> Iterator[Fix]:
    """Changes the number that gave an array the wrong size beside its partner: a literal, or a padding."""
    axes = misfit.wrong_axes
    if not axes or misfit.partner is None:
        return
    maker = maker_of(misfit.stages, misfit.has[axes[0]])
    if maker and maker.expr.called in _SIZED:
        yield from _fixed_size(crash, misfit, maker, axes, misfit.partner)
    if axes[0] >= 2 and misfit.needs[-1]:
        yield from _padding(crash, misfit)


def _fixed_size(crash: Crash, misfit: Misfit, maker: Stage, axes: list[int], partner: Operand) -> list[Fix]:
    call, has, needs = maker.expr, misfit.operand.shape, misfit.needs
    given = size_operands(call)
    is_by_axis = maker.after == has and len(given) >= len(has)
    sizes = [(axis, each) for axis in axes for each in (given[axis : axis + 1] if is_by_axis else given)]
    sizes = list({each.node: (axis, each) for axis, each in sizes if holds(each, has[axis])}.values())
    if not sizes:
        return []
    axis, size = sizes[0]
    cause = f"{call} fixes that size at {has[axis]}, whatever the size of {partner}."
    if getattr(call.scope.function, "name", "") == "__init__":
        return _table(crash, misfit, size, axis, partner, cause)
    read = [read_from(crash, partner, call, axis + len(partner.shape) - len(has)) for axis, _ in sizes]
    is_noise = axis == 0 and len(has) == len(partner.shape) and call.source is crash.site.source and has[0] > 1
    is_sample_data = call.called in _RANDOM and not is_noise
    if is_sample_data or (not all(read) and (axis == 0 or len(sizes) > 1)):
        return []
    if not all(read):
        return as_hypotheses(resize(size, needs[axis], "that size"), cause)
    changes = [edits.replace(each, text) for (_, each), text in zip(sizes, read)]
    return [hypothesis(f"Take the size from the data, where it is {needs[axis]}", cause, *changes)]


def read_from(crash: Crash, partner: Operand, place: Expr, axis: int) -> str:
    """Code that gives one of the partner's sizes at this place; empty if no variable there has it."""
    for step in partner.trail()[:10]:
        bound = names.binding(step) if isinstance(step.node, ast.Name) and step.scope is place.scope else None
        if bound and (bound.source is not place.source or is_before(bound, place)):
            shape = shape_of(crash.observe(step.whole)) or ()
            if shape[axis : axis + 1] == partner.shape[axis : axis + 1]:
                return f"{step.text}.shape[{axis}]"
    return ""


def _table(crash: Crash, misfit: Misfit, size: Expr, axis: int, partner: Operand, cause: str) -> list[Fix]:
    """A table of positions, made once by the constructor."""
    has, needs, trail = misfit.operand.shape[axis], misfit.needs[axis], misfit.operand.trail()
    table = next((step for step in trail if isinstance(step.node, ast.Attribute)), None)
    is_upper_bound = has > needs + 1
    is_causal = any(step.called in ("tril", "triu") for step in trail)
    if table and partner.expr and has > needs and (is_causal or (is_upper_bound and axis < len(misfit.needs) - 1)):
        pairs = enumerate(zip(misfit.operand.shape, misfit.needs), -len(misfit.needs))
        cuts = [f":{edits.atom(partner.expr)}.shape[{at}]" if old != new else ":" for at, (old, new) in pairs]
        cut = edits.append(table, f"[{', '.join(cuts)}]")
        return [hypothesis(f"Use the first {needs} positions of {table}", f"{table} holds all {has} positions.", cut)]
    if (layer := crash.layer()) and is_trained(crash.notebook, layer.module):
        return []
    if needs == has + 1 and not isinstance(size.node, ast.Constant):
        return [hypothesis("Add one position", cause, edits.replace(size, f"{size.text} + 1"))]
    return as_hypotheses(resize(size, needs, "its size", everywhere=True), cause)


def width_fixes(crash: Crash, stages: list[Stage], has: int, needs: int) -> list[Fix]:
    """Builds the layer whose width is `has` with the width `needs`."""
    maker = maker_of(stages, has)
    for layer in reversed(layers_in(maker)) if maker else ():
        parameter = widths_of(layer).gives
        is_open = attribute(layer, parameter) == has and not is_trained(crash.notebook, layer)
        if is_open and (argument := layer_argument(crash, layer, parameter)):
            cause = f"`{crash.name_of(layer)}` is built with `{parameter}={has}`."
            return as_hypotheses(resize(argument, needs, f"`{parameter}`"), cause)
    return []


def _padding(crash: Crash, misfit: Misfit) -> Iterator[Fix]:
    """Convolutions that shave off a border, or transposed ones that fall short of doubling a size."""
    lacking, scale, changes, named = misfit.needs[-1] - misfit.operand.shape[-1], 1, [], []
    layers = (layer for stage in misfit.stages for layer in reversed(layers_in(stage)))
    for layer in (each for each in layers if is_a(each, Role.CONVOLUTION)):
        built, stride = crash.construction(layer), layer.stride[-1]
        reach = layer.dilation[-1] * (layer.kernel_size[-1] - 1)
        if built is None or type(layer.padding) is str or (stride > 1 and not is_a(layer, Role.TRANSPOSED_CONVOLUTION)):
            return
        if is_a(layer, Role.TRANSPOSED_CONVOLUTION):
            padding, spare = math.ceil((reach + 1 - stride) / 2), (reach + 1 - stride) % 2
            gained = 2 * (layer.padding[-1] - padding) + spare - layer.output_padding[-1]
            options = {"padding": padding, "output_padding": spare}
        else:
            gained, options = (reach // 2 - layer.padding[-1]) * 2, {"padding": reach // 2}
        if gained:
            wrong = {name: size for name, size in options.items() if getattr(layer, name)[-1] != size}
            changes += [edits.set_argument(built, name, str(size)) for name, size in wrong.items()]
            named.append(f"`{crash.name_of(layer)}`")
        lacking, scale = lacking - gained * scale, scale * stride
        if lacking == 0 and not is_trained(crash.notebook, layer):
            cause = f"The padding of {' and '.join(named[::-1][:3])} does not fit the kernel size."
            yield hypothesis(f"Set the padding so that the size comes out as {misfit.needs[-1]}", cause, *changes)
            return


def input_size_fixes(crash: Crash, *ratios: float) -> list[Fix]:
    """Scales the setting for the size of the model's input."""
    _, setting = model_input(crash)
    if setting is None:
        return []
    sizes = [int(size) for ratio in ratios if (size := round(setting.value * ratio, 6)) % 1 == 0]
    cause = f"The model fits another {setting_name(setting)} than {setting.value}."
    return [fix for size in sizes for fix in as_hypotheses(resize(setting, size, "", everywhere=True)[:1], cause)]


def as_trained(crash: Crash, has: tuple[int, ...], needs: int) -> Iterator[Fix]:
    """Makes the input of a trained model fit its linear layer. `has` is one sample there, before it is flattened."""
    given = model_argument(crash)
    shape = given.shape
    old: tuple[int, ...]
    if len(shape) == 4 and len(has) == 3:
        old, size = shape[2:], round(shape[3] / has[2] * math.sqrt(needs / has[0]))
    elif len(shape) == 2 and shape[1:] == has:
        old, size = has, needs
    else:
        return
    for step in given.trail():
        is_sized = step.called in (("resize", "interpolate", *_RANDOM) if len(shape) == 4 else ("randn",))
        sizes = [each for each in size_operands(step)[-len(old) :] if is_sized and holds(each, *old)]
        if sizes:
            changes = [edits.replace(each, str(size)) for each in sizes]
            yield hypothesis(f"Give it the size {size} of the training data", f"{step.whole} sets the size.", *changes)
            return
        if step.called == "open" and len(shape) == 4:
            change = edits.append(step, f".resize(({size}, {size}))")
            yield hypothesis(f"Resize the image to {size} x {size}", "Nothing resizes the image.", change)


def resize(
    argument: Expr,
    size: int,
    what: str,
    *,
    factors: tuple[int, ...] = (),
    everywhere: bool = False,
    is_local: bool = False,
) -> list[Fix]:
    """Fixes that make an argument `size`. A product stays a product where its `factors` are known.

    `is_local` says that the setting is right, and this use of it leaves something out.
    """
    fixes = []
    first = argument if is_local else place_to_change(argument, everywhere=everywhere)
    for place in {each.node: each for each in (first, argument)}.values():
        if sibling := _other_collection(place, size):
            fixes.append(sibling)
            continue
        is_product = isinstance(place.node, ast.BinOp) and len(factors) > 1 and math.prod(factors) == size
        spelt = None if factors else _in_parameters(place, size)
        new = spelt or (" * ".join(map(str, factors)) if is_product else str(size))
        name = setting_name(argument) if isinstance(place, Piece) or place.node is argument.setting.node else None
        title = f"Set {name or what} to " + (f"`{spelt}`, which is {size}" if spelt else str(size))
        fixes.append(Fix(title, [edits.replace(place, new)]))
    return fixes


def _other_collection(place: Expr, size: int) -> Fix | None:
    """`len(english)` for `len(french)`, where that is the one collection of its kind with this length."""
    if place.called != "len" or not place.arguments or place.arguments[0].value is UNKNOWN:
        return None
    given = place.arguments[0]
    while isinstance(given.node, ast.Name) and (bound := names.binding(given)) and isinstance(bound.node, ast.arg):
        given = names.assigned(bound) or bound
    fitting = [
        name
        for scope, name, value in objects.variables(given.scope)
        if type(value) is type(given.value) and length(value) == size and scope.function in (None, given.scope.function)
    ]
    if len(fitting) != 1:
        return None
    return Fix(f"Use `{fitting[0]}`, which has {size}", [edits.replace(given, fitting[0])])


def _in_parameters(place: Expr, size: int) -> str | None:
    """A size in terms of the constructor's own parameters, such as `2 * hidden` or `noise + embedding`."""
    if not isinstance(place.node, VARIABLES) or place.scope.function is None or type(place.value) is not int:
        return None
    others = other_parameters(place)
    spellings = [name for name, value in others.items() if value == size]
    spellings = spellings or [f"{place.text} + {name}" for name, value in others.items() if place.value + value == size]
    if len(spellings) == 1:
        return spellings[0]
    return f"2 * {place.text}" if 2 * place.value == size else None
