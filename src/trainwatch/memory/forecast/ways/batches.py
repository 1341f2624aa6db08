"""A smaller batch, with accumulation where the updates can stay what they were."""

from __future__ import annotations

import ast
import math
from collections.abc import Callable

from trainwatch.libraries import hugging_face
from trainwatch.libraries.lightning import DATA_MODULE, LIGHTNING_MODULE, TRAINER
from trainwatch.libraries.reductions import Reduction, reduction_of
from trainwatch.memory.forecast.resizing import names_a_batch_size
from trainwatch.memory.forecast.ways.accumulation import accumulating
from trainwatch.memory.forecast.ways.option import Option
from trainwatch.memory.forecast.ways.scene import Scene
from trainwatch.origin.building import builder
from trainwatch.origin.expr import Expr, Scope
from trainwatch.plan import edits
from trainwatch.plan.edits import Change
from trainwatch.repair.remedies.batches import LoaderSetting, loader_setting
from trainwatch.values import LOADER, attribute, is_a, length

_LEAVES_DIVISION = "model_accepts_loss_kwargs"
_PER_DEVICE = "per_device_train_batch_size"


def split_of(batch: int, fits: Callable[[int], bool]) -> int:
    """The most rows that fit. Equal parts come first, unless they are less than half as large. 0 if none fits."""
    sizes = dict.fromkeys(math.ceil(batch / pieces) for pieces in range(2, batch + 1))
    largest = next(filter(fits, sizes), 0)
    return next((rows for rows in range(largest, largest // 2, -1) if not batch % rows), largest)


def title_of(batch: int, rows: int) -> str:
    return f"Accumulating {math.ceil(batch / rows)} batches of {rows}"


def smaller_batches(scene: Scene, batch: int, rows: int, peak: int) -> list[Option]:
    pieces, title = math.ceil(batch / rows), title_of(batch, rows)
    setting = _setting(scene)
    if setting and setting.value == batch and rows >= setting.times:
        smaller = edits.replace(setting.place, str(rows // setting.times))
    elif scene.training_arguments:
        smaller = edits.set_argument(scene.training_arguments, _PER_DEVICE, str(rows))
    else:
        return [Option(title, "", peak=peak)]
    others = " Other training with this batch size gets the smaller one too." if _trains_elsewhere(scene) else ""
    options = []
    reduction = None if scene.pairs_rows else reduction_of(scene.survey.loss, batch, is_a_trainers=not scene.step)
    if reduction and (changes := _accumulation(scene, setting, reduction, pieces)):
        # A third batch meets the same gradients as the second.
        shorter = [smaller, *_accumulation(scene, setting, reduction, 2)]
        options.append(Option(title, _cost(scene, batch, rows, reduction) + others, [smaller, *changes], shorter))
    cost = f"Each update sees fewer samples, and an epoch has {pieces} times as many updates.{others}"
    return [*options, Option(f"A batch of {rows}", cost, [smaller]), Option(title, "", peak=peak)]


def _cost(scene: Scene, batch: int, rows: int, reduction: Reduction) -> str:
    said = [f"Each update sees {'about ' if batch % rows else ''}as many samples as before."]
    if (samples := length(attribute(scene.loader, "dataset"))) is None or samples % batch:
        said.append("The last one of an epoch may differ.")
    if reduction.is_uneven and reduction.kind == "mean":
        said.append("Each small batch is averaged over its own targets, which weighs them a little differently.")
    if scene.model is not None and any(getattr(each, "track_running_stats", False) for each in scene.model.modules()):
        said.append(f"Batch normalisation sees {rows} at a time.")
    if scene.step:
        said.append("What the loop counts or sums by the batch changes with their number.")
    return " ".join(said)


def _trains_elsewhere(scene: Scene) -> bool:
    """Whether the notebook has a second place that trains."""
    calls = [each for each in scene.code_of_the_notebook() if each.called in ("backward", "fit", "train")]
    trainers = (each for each in calls if each.receiver and is_a(each.receiver.value, *TRAINER, hugging_face.TRAINER))
    return len([*trainers, *(each for each in calls if each.called == "backward")]) > 1


def _setting(scene: Scene) -> LoaderSetting | None:
    crash = scene.crash
    if arguments := scene.training_arguments:
        return _number(arguments.argument(_PER_DEVICE))
    if scene.loader is None:  # the code cuts its own batches
        code = scene.step.loops[0].walk() if scene.step and scene.step.loops else []
        code += [node for each in code if each.called and (inside := each.inside()) for node in inside.everything()]
        return next((_number(each) for each in code if names_a_batch_size(each.source, each.node)), None)
    for method in _methods(scene, "train_dataloader"):
        made = [each for each in method.everything() if each.builds(LOADER)]
        return _number(made[0].argument("batch_size", 1)) if len(made) == 1 else None
    return loader_setting(crash, scene.loader, "batch_size")


def _number(given: Expr | None) -> LoaderSetting | None:
    values = (each.value for each in given.aliases()) if given else ()
    return next((LoaderSetting(given, value) for value in values if given and type(value) is int), None)


def _methods(scene: Scene, name: str) -> list[Scope]:
    """Those that the user has written for the module and the data of Lightning's fit."""
    fits = (frame for frame in scene.crash.frames if frame.function == "fit" and frame.expr is None)
    owners = (
        value for frame in fits for value in frame.locals.values() if is_a(value, *DATA_MODULE, *LIGHTNING_MODULE)
    )
    found: list[Scope] = []
    for owner in owners:
        made = scene.crash.construction(owner) or _given_to_fit(scene, owner)
        found += filter(None, [scene.crash.scope.enter(attribute(owner, name), made)])
    return found


def _given_to_fit(scene: Scene, owner: object) -> Expr | None:
    given = (builder(each) for site in scene.crash.sites if site.called == "fit" for each in site.operands)
    return next((call for call in given if call and call.callee is type(owner)), None)


def _accumulation(scene: Scene, setting: LoaderSetting | None, reduction: Reduction, pieces: int) -> list[Change]:
    is_mean = reduction.kind == "mean"
    if arguments := scene.training_arguments:
        divided = _divided_by_the_trainer(scene, is_mean)
        return [] if divided is None else [*_multiplied(arguments, "gradient_accumulation_steps", pieces), *divided]
    if (trainer := scene.lightning_trainer) and is_mean:  # it divides each loss
        # Lightning counts a schedule in updates, so one that the code has sized by its batches would not end.
        code = [each for method in _methods(scene, "configure_optimizers") for each in method.everything()]
        is_sized = any(each.called == "len" or names_a_batch_size(each.source, each.node) for each in code)
        counts_batches = any(isinstance(each.node, ast.keyword) and each.node.arg == "steps_per_epoch" for each in code)
        return [] if is_sized or counts_batches else _multiplied(trainer, "accumulate_grad_batches", pieces)
    return accumulating(scene, scene.step, setting, pieces, is_mean) if scene.step and setting else []


def _divided_by_the_trainer(scene: Scene, is_mean: bool) -> list[Change] | None:
    """`Trainer` leaves the division to a model that takes any keyword, although many such models do not divide."""
    trainer = next(frame["self"] for frame in scene.crash.frames if is_a(frame["self"], hugging_face.TRAINER))
    if attribute(trainer, _LEAVES_DIVISION) is not True:
        return [] if is_mean else None
    if not is_mean:  # the model has divided its sum by the targets of all the batches
        return []
    call = next(site for site in scene.crash.sites if site.called == "train")
    if call.receiver is None or call.receiver.value is not trainer:
        return None
    return [
        edits.insert_before(call, f"{call.receiver.text}.{_LEAVES_DIVISION} = False  # so that it divides the loss")
    ]


def _multiplied(call: Expr, name: str, pieces: int) -> list[Change]:
    given = call.argument(name)
    if given is None:
        return [edits.add_argument(call, f"{name}={pieces}")]
    if isinstance(given.node, ast.Constant):
        return [edits.replace(given, str(given.value * pieces))]
    return [edits.replace(given, f"{edits.atom(given)} * {pieces}")]
