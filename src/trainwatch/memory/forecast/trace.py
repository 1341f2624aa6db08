"""What one rehearsal showed, as plain numbers and names."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch

from trainwatch.libraries import static
from trainwatch.memory.forecast import ledger
from trainwatch.memory.forecast.copies import FakeCopier
from trainwatch.memory.forecast.ledger import Ledger
from trainwatch.memory.forecast.loader_cost import LoaderCost
from trainwatch.memory.forecast.loaders import Loaders
from trainwatch.memory.forecast.resizing import Finder
from trainwatch.memory.forecast.result import Layer
from trainwatch.memory.forecast.training import Training
from trainwatch.values import is_a

_LAYERS = 5
_GROWING = (ledger.BATCH, ledger.ACTIVATIONS, ledger.TEMPORARIES, ledger.WORKSPACE)
_MOMENTS = {"backward": "in the backward pass", "optimizer": "in the optimizer's step", "update": "after backward"}


@dataclass(frozen=True)
class Trace:
    batch: int | None
    batch_setting: int | None  # of the loader that gives the batch
    timeline: list[int]  # the bytes in use during each operation or optimizer step
    parts: dict[str, int]
    moment: str
    layers: tuple[Layer, ...]
    accumulating: int  # the peak, were the gradients kept from one step to the next
    growing: int  # of the peak, what should grow with the batch
    existing: int  # of the peak, what the process holds already
    growth: int
    loaders: tuple[LoaderCost, ...]
    beside: int  # on the CPU, the loaders need room in the same memory
    backwards: int
    updates: int
    was_mixed: bool
    uses_batch: bool
    likely_batch: tuple[Any, ...]  # the real tensors that are as long as the model's input
    input_shape: tuple[int, ...]  # of the first model
    numbers: dict[Finder, set[int]]  # those in the code that may be the batch size
    products: list[int]  # the bytes of each matrix product in its forward passes
    changes_rate: bool  # from the first step to the second
    works_on_weights: bool  # between those steps, beside the optimizer. torch 1 does not show that it does not.
    devices: frozenset[str] = frozenset()
    notes: tuple[str, ...] = ()
    has_failed: bool = False  # after its steps
    is_cut_by_the_code: bool = False  # whether a number in the code makes the batch, and no loader

    @property
    def rows(self) -> int:
        return self.batch or 0

    @property
    def peak(self) -> int:
        return max(self.timeline)

    @property
    def needs(self) -> list[int]:
        return [used + self.beside for used in self.timeline]


def summarise(
    training: Training,
    copier: FakeCopier,
    loaders: Loaders,
    names: dict[str, Any],
    batch: int | None,
    blas_workspace: int,
) -> Trace:
    book = training.ledger
    likely_batch = _likely_batch(training, copier)
    book.settle()
    timeline = book.timeline()
    growth, later = _growth(training, timeline)
    fixed = {ledger.KEPT: later}
    if on_cuda := training.dispatch.kernels.device == "cuda":
        fixed["cuBLAS workspace"] = blas_workspace * len(training.dispatch.multiplying)
    extra, top = sum(fixed.values()), timeline.index(max(timeline))
    paths = _paths(names, training.models)
    phase, layer = book.moments[top]
    place = f", in `{paths[id(layer)]}`" if id(layer) in paths else ""
    called = {id(value): name for name, value in names.items()}
    costs = dict.fromkeys(replace(cost, name=called.get(key, cost.name)) for key, cost in loaders.costs.items())
    return Trace(
        batch=batch or (loaders.batch.rows if loaders.batch else None),
        batch_setting=loaders.batch.setting if loaders.batch and not batch else None,
        timeline=[used + extra for used in _with_whole_updates(book, timeline)],
        parts=dict((book.by_role(top) + Counter(fixed)).most_common()),
        moment=_MOMENTS.get(phase, "in the forward pass") + place,
        layers=_layers(book, top, paths),
        accumulating=_accumulating(book, timeline) + extra,
        growing=sum(size for role, size in book.by_role(top).items() if role in _GROWING),
        existing=timeline[0],
        growth=growth,
        loaders=tuple(costs),
        beside=0 if on_cuda else sum(cost.bytes - cost.batch_bytes for cost in costs),
        backwards=training.backwards,
        updates=training.updates,
        was_mixed=training.was_mixed,
        uses_batch=any(id(real) in copier.rows for _, real in copier.originals),
        likely_batch=likely_batch,
        input_shape=next(iter(training.first_inputs), ()),
        numbers=training.numbers,
        products=training.dispatch.products,
        changes_rate=_differ(training.optimizers.rates[:2]),
        works_on_weights=not training.optimizers.visible or _differ(training.optimizers.writes_with_weights[:2]),
    )


def _differ(values: list[Any]) -> bool:
    return values[:1] != values[-1:]


def _with_whole_updates(book: Ledger, timeline: list[int]) -> Iterator[int]:
    """An optimizer's step counts as one moment, as it does in the rehearsals that only book it."""
    for phase, moments in itertools.groupby(zip(book.moments, timeline), key=lambda moment: moment[0][0]):
        used = [used for _, used in moments]
        yield from [max(used)] if phase == "optimizer" else used


def _growth(training: Training, timeline: list[int]) -> tuple[int, int]:
    """What each round of a loop leaves behind, and what the batches that we skipped would add to that."""
    growth = later = 0
    for loop in training.rounds:
        used = [timeline[moment] for moment in loop.moments[-3:]]
        each = max(min((after - before for before, after in zip(used, used[1:])), default=0), 0)
        growth, later = max(growth, each), later + each * loop.skipped
    return growth, later


def _accumulating(book: Ledger, timeline: list[int]) -> int:
    """A new gradient is added to the old one and freed, so beside all old ones there is at most one layer's."""
    gradients = [block for block in book.blocks if block.role == ledger.GRADIENTS]
    others = book.timeline(without=ledger.GRADIENTS)
    held = max(used - rest for used, rest in zip(timeline, others))
    for block in gradients:
        others[block.born] += block.size if block.born else 0
    return held + max(others)


def _paths(names: dict[str, Any], models: dict[int, Any]) -> dict[int, str]:
    """The user's name for each layer, as in `model.blocks[3].fc`."""
    named = list(names.items())
    for name, owner in names.items():  # as in `trainer.model`
        if not is_a(owner, torch.nn.Module, type) and not name.startswith("_"):
            named += [(f"{name}.{key}", value) for key, value in static.attributes(owner).items()]
    roots = [(name, value) for name, value in named if is_a(value, torch.nn.Module)]
    roots.sort(key=lambda root: -len(list(root[1].modules())))
    paths: dict[int, str] = {}
    for name, root in (*roots, *((type(model).__name__, model) for model in models.values())):
        for path, layer in root.named_modules():
            steps = (f"[{step}]" if step.isdigit() else f".{step}" for step in path.split(".") if step)
            paths.setdefault(id(layer), name + "".join(steps))
    return paths


def _layers(book: Ledger, moment: int, paths: dict[int, str]) -> tuple[Layer, ...]:
    parts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for block in book.alive(moment):
        if id(block.layer) in paths:
            parts[paths[id(block.layer)], type(block.layer).__name__][block.role] += block.size
    layers = [Layer(name, kind, dict(sizes.most_common())) for (name, kind), sizes in parts.items()]
    return tuple(sorted(layers, key=lambda layer: -layer.bytes)[:_LAYERS])


def _likely_batch(training: Training, copier: FakeCopier) -> tuple[Any, ...]:
    """Targets may be flattened, so a multiple of the input's length counts too."""
    if not training.first_inputs or not training.first_inputs[0][0]:
        return ()
    rows = training.first_inputs[0][0]
    used = [
        real
        for fake, real in copier.originals
        if (block := copier.fakes.block(fake)) and block.role == ledger.OTHER and block.is_read and real.dim()
    ]
    if not any(len(real) == rows for real in used):
        return ()
    flattened = [real for real in used if not real.is_floating_point() and len(real) > rows and not len(real) % rows]
    return (*(real for real in used if len(real) == rows), *flattened)
