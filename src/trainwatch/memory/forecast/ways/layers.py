"""The ways out that change the model: activation checkpointing, and a frozen backbone."""

from __future__ import annotations

import functools
import importlib
import math
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import nn

from trainwatch.libraries.pytorch import has_forward_hooks
from trainwatch.memory.forecast.training import Variant
from trainwatch.memory.forecast.ways.option import Option
from trainwatch.memory.forecast.ways.scene import Scene
from trainwatch.model.phrases import listing
from trainwatch.plan import edits
from trainwatch.plan.edits import Change
from trainwatch.repair.rewriting.imports import reference
from trainwatch.values import TRANSFORMER, is_a

Lines = Callable[[str], list[str]]  # the statements to add, for a name of the model

_CHECKPOINTS = "torch.utils.checkpoint"
_RECOMPUTES = "Each step runs the forward pass twice, which takes about a third longer."
_OWN_FLAGS = ("gradient_checkpointing", "activation_checkpointing")
_OF_A_HEAD = (nn.Linear, nn.BatchNorm1d, nn.LayerNorm)
_LARGEST_BLOCK = 1 / 4  # of all activations; they come back for its backward pass


def checkpointing(scene: Scene) -> list[Option]:
    model, title = scene.model, "Activation checkpointing"
    if model is None or any(is_a(each, nn.DataParallel) for each in model.modules()):  # replicas share a `forward`
        return []
    cost = _RECOMPUTES
    if any(getattr(layer, "track_running_stats", False) for layer in model.modules()):
        cost += " Batch normalisation counts each batch twice in its running statistics."
    if any(map(has_forward_hooks, model.modules())):
        cost += " Forward hooks run twice."
    if is_a(model, TRANSFORMER) and model.supports_gradient_checkpointing:
        if any(vars(layer).get(flag) is True for layer in model.modules() for flag in _OWN_FLAGS):
            return []
        word = "activation" if hasattr(model, "activation_checkpointing_enable") else "gradient"  # it was renamed
        own = _option(scene, title, cost, lambda name: [f"{name}.{word}_checkpointing_enable()"])
        if arguments := scene.training_arguments:
            changes = [edits.set_argument(arguments, f"{word}_checkpointing", "True")]
            return [Option(title, cost, changes, variant=own.variant)]
        return [own]
    whole = scene.survey.held_by(model)
    # The finest blocks save the most. But one may change its input in place, or take a list that grows later.
    found = dict.fromkeys(tuple(_blocks(scene, model, "", share * whole)) for share in (_LARGEST_BLOCK, 1))
    writers = [functools.partial(_around_blocks, scene, paths) for paths in found if paths]
    writers += [functools.partial(_in_segments, *each) for each in _flat_stack(scene)]
    return [_option(scene, title, cost, lines, ("functools", _CHECKPOINTS)) for lines in writers]


def frozen_backbone(scene: Scene) -> list[Option]:
    head = _head(scene, scene.model, "") if scene.model is not None else {}
    if not head or not all(weight.requires_grad for part in head.values() for weight in part.parameters()):
        return []

    def lines(name: str) -> list[str]:
        return [f"{name}.requires_grad_(False)", *(f"{name}{path}.requires_grad_(True)" for path in head)]

    name = scene.crash.name_of(scene.model)
    learning = listing([f"`{name}{path}`" for path in head])
    cost = f"Only {learning} would learn. That suits a pretrained model, and usually costs accuracy."
    return [_option(scene, "A frozen backbone", cost, lines)]


def _option(scene: Scene, title: str, cost: str, lines: Lines, modules: tuple[str, ...] = ()) -> Option:
    changes: list[Change] = []
    if place := scene.place_for_the_model():
        name, statement = place
        if "functools" in modules and reference(statement, "functools", changes) != "functools":
            changes.append(edits.insert_at_top(statement.source, "import functools"))
        if _CHECKPOINTS in modules:
            changes.append(edits.insert_at_top(statement.source, f"import {_CHECKPOINTS}"))
        changes.append(edits.insert_before(statement, *lines(name)))
    number = next(index for index, each in enumerate(scene.models) if each is scene.model)
    importlib.import_module(_CHECKPOINTS)
    return Option(title, cost, changes, variant=Variant(prepare=functools.partial(_run, lines("model"), number)))


def _run(lines: list[str], wanted: int, number: int, model: Any) -> None:
    if number == wanted:
        exec("\n".join(lines), {"model": model, "torch": torch, "functools": functools})


def _parts(scene: Scene, module: Any, path: str) -> list[tuple[str, Any]]:
    """The children that have run, in that order, each with the text that leads to it."""
    order = {key: number for number, key in enumerate(scene.survey.called)}
    found = []
    for name, child in module.named_children():
        ran = [order[id(layer)] for layer in child.modules() if id(layer) in order]
        if is_a(module, nn.ModuleDict):
            step = f"[{name!r}]"
        elif is_a(module, nn.Sequential, nn.ModuleList) and name.isdigit():
            step = f"[{list(module).index(child)}]"
        else:
            step = f".{name}" if name.isidentifier() else f".get_submodule({name!r})"
        if ran:
            found.append((min(ran), path + step, child))
    return [(text, child) for _, text, child in sorted(found, key=lambda each: each[0])]


def _is_block(module: Any) -> bool:
    return sum(1 for _ in module.children()) > 1 or any(map(_is_block, module.children()))


def _blocks(scene: Scene, module: Any, path: str, most: float) -> Iterator[str]:
    """A path that begins with a star stands for all the children there."""
    parts, whole = _parts(scene, module, path), scene.survey.held_by(scene.model)
    found: list[str] = []
    for text, child in parts:
        held = scene.survey.held_by(child)
        is_callable = id(child) in scene.survey.called and "forward" not in vars(child)
        is_too_large = held > most and any(map(_is_block, child.children()))
        if _is_block(child) and (is_too_large or not is_callable):
            found += _blocks(scene, child, text, most)
        elif _is_block(child) and 0 < held < 0.9 * whole:
            found.append(text)
    is_all = is_a(module, nn.Sequential, nn.ModuleList) and len(module) == len(parts) > 1
    yield from [f"*{path}"] if is_all and found == [text for text, _ in parts] else found


def _around_blocks(scene: Scene, paths: tuple[str, ...], name: str) -> list[str]:
    """The names of the weights stay, and to run these lines again changes nothing."""
    listed = [f"*{name}{path[1:]}" if path.startswith("*") else name + path for path in paths]
    blocks = listed[0][1:] if len(listed) == 1 and listed[0].startswith("*") else f"[{', '.join(listed)}]"
    block = scene.free_name("block", scene.crash.site)
    return [
        f"for {block} in {blocks}:",
        f"    {block}.forward = functools.partial(",
        f"        {_CHECKPOINTS}.checkpoint, type({block}).forward, {block}, use_reentrant=False",
        "    )",
    ]


def _flat_stack(scene: Scene) -> Iterator[tuple[str, int]]:
    """A `Sequential` that holds most activations, and each number of segments that begins none of them in place."""
    path, module = "", scene.model
    while type(module) is not nn.Sequential:
        parts = _parts(scene, module, path)
        if not parts:
            return
        path, module = max(parts, key=lambda part: scene.survey.held_by(part[1]))
    counts = sorted(range(2, len(module) // 2 + 1), key=lambda count: abs(count - math.sqrt(len(module))))
    for count in counts:
        starts = list(module)[:: len(module) // count][:count]
        if not any(getattr(layer, "inplace", False) for layer in starts):
            yield path, count
            return


def _in_segments(path: str, count: int, name: str) -> list[str]:
    return [
        f"{name}{path}.forward = functools.partial(",
        f"    {_CHECKPOINTS}.checkpoint_sequential, list({name}{path}), {count}, use_reentrant=False",
        ")",
    ]


def _head(scene: Scene, module: Any, path: str) -> dict[str, Any]:
    """The dense layers at the end, or else the last part if it is the smaller one."""
    parts = [(text, child) for text, child in _parts(scene, module, path) if _weights(child)]
    if not parts:
        return {}
    head: list[tuple[str, Any]] = []
    while parts and _is_dense(parts[-1][1]):
        head.insert(0, parts.pop())
    if head and parts:
        return dict(head)
    text, last = (head or parts)[-1]
    return {text: last} if 2 * _weights(last) < _weights(module) else _head(scene, last, text)


def _is_dense(module: Any) -> bool:
    """A stack of blocks that are made of such layers, as in a transformer, is no head."""
    layers = [layer for layer in module.modules() if list(layer.parameters(recurse=False))]
    return all(is_a(layer, *_OF_A_HEAD) for layer in layers) and not any(map(_is_block, module.children()))


def _weights(module: Any) -> int:
    return sum(weight.numel() for weight in module.parameters())
