"""Mixed precision."""

from __future__ import annotations

import ast

import torch

from trainwatch.memory.forecast.training import Variant
from trainwatch.memory.forecast.ways.option import Option
from trainwatch.memory.forecast.ways.scene import Scene, Step, block_of, optimizer_of
from trainwatch.plan import edits
from trainwatch.plan.dataflow.holders import has_graph
from trainwatch.plan.edits import Change
from trainwatch.repair.rewriting.blocks import indent_all_under
from trainwatch.repair.rewriting.imports import reference

TITLE = "Mixed precision"
VARIANT = Variant(is_mixed=True)


def mixed_precision(scene: Scene) -> list[Option]:
    kind = "bfloat16" if scene.has_bfloat16 else "float16"
    cost = f"The forward pass computes in {kind}, so the numbers differ a little."
    if scene.device == "cpu":
        cost += " On most CPUs that is slower."
    return [Option(TITLE, cost, _changes(scene), variant=VARIANT)]


def _changes(scene: Scene) -> list[Change]:
    if trainer := scene.lightning_trainer:
        return [edits.set_argument(trainer, "precision", '"bf16-mixed"' if scene.has_bfloat16 else '"16-mixed"')]
    if arguments := scene.training_arguments:
        return [edits.set_argument(arguments, "bf16" if scene.has_bfloat16 else "fp16", "True")]
    return _with_autocast(scene, scene.step) if scene.step and scene.step.forward else []


def _with_autocast(scene: Scene, step: Step) -> list[Change]:
    changes: list[Change] = []
    name, backward = reference(step.backward, "torch", changes), step.backward.statement
    header = f'with {name}.autocast("{scene.device}", dtype={name}.{"bfloat16" if scene.has_bfloat16 else "float16"}):'
    loss = step.loss.text
    if step.forward[0].node is backward.node:  # as in `criterion(model(x), y).backward()`
        loss = scene.free_name("loss", backward)
        indent = "\t" if "\n\t" in backward.source.text else "    "
        block = [edits.insert_before(backward, header, f"{indent}{loss} = {step.loss.text}")]
    else:
        block = indent_all_under(step.forward, header)
        if block and (kept := _read_later(step)):
            block.append(edits.insert_after(step.forward[-1], *(f"{each} = {each}.float()" for each in kept)))
    if scene.has_bfloat16:
        return [*changes, *block, edits.replace(step.loss, loss)] if block else []
    scaling = _scaling(scene, step, name, loss)
    return [*changes, *scaling, *block] if block and scaling else []


def _read_later(step: Step) -> list[str]:
    """The outputs that other lines use. NumPy, for one, has no bfloat16."""
    inside = [each for statement in step.forward for each in statement.walk()]
    bound = (each for each in inside if isinstance(each.node, ast.Name) and isinstance(each.node.ctx, ast.Store))
    namespace = step.loss.scope.locals or step.loss.scope.globals
    outputs = [each.text for each in bound if has_graph(namespace.get(each.text)) and namespace[each.text].dim()]
    nodes = {each.node for each in inside}
    outside = (each.node for each in step.loss.scope.everything() if each.node not in nodes)
    read = {node.id for node in outside if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
    return [name for name in dict.fromkeys(outputs) if name in read and namespace[name].dtype == torch.float32]


def _scaling(scene: Scene, step: Step, name: str, loss: str) -> list[Change]:
    """Small gradients vanish in float16 unless the loss is scaled. A scaler has to outlive the steps."""
    optimizer = optimizer_of(step.update) if step.update else None
    if not (step.update and optimizer and step.loops) or step.update.arguments:
        return []
    scaler = scene.free_name("scaler", step.backward)
    home = "amp" if hasattr(torch.amp, "GradScaler") else "cuda.amp"
    first, last = step.backward.statement.node.lineno, step.update.node.lineno
    between = [each for each in block_of(step.update.statement) if first < each.node.lineno < last]
    reads_gradients = any(isinstance(node.node, (ast.Call, ast.Attribute)) for each in between for node in each.walk())
    return [
        edits.insert_before(step.loops[-1], f"{scaler} = {name}.{home}.GradScaler()"),
        edits.replace(step.loss, f"{scaler}.scale({loss})"),
        *([edits.insert_after(step.backward, f"{scaler}.unscale_({optimizer.text})")] if reads_gradients else []),
        edits.replace(step.update, f"{scaler}.step({optimizer.text})"),
        edits.insert_after(step.update, f"{scaler}.update()"),
    ]
