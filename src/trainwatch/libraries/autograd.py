"""Reads the graph behind a loss, before `backward` has freed it."""

from __future__ import annotations

import collections
import contextlib
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from trainwatch.libraries.wrapping import NOTE

_REARRANGES = re.compile("View|Unsafe|Reshape|Squeeze|Unsqueeze|Permute|Transpose|T$|Select|Slice|Clone|ToCopy|Alias")
_CRITERIA = {
    "NllLoss": "classes",
    "NllLoss2D": "classes",
    "BinaryCrossEntropyWithLogits": "logits",
    "BinaryCrossEntropy": "probabilities",
    "MseLoss": "squares",
}
_COMPARES = {"MseLoss", "SmoothL1Loss", "HuberLoss", "Sub"}
_NEAR_THE_LOSS = 10  # nodes
_STAGE = 250  # nodes


@dataclass(frozen=True)
class Criterion:
    """One of torch's own losses. It holds the graph, so it is not kept."""

    kind: str  # what it takes its input for: one of the values of `_CRITERIA`
    node: Any

    @property
    def input(self) -> Any:
        return _saved(self.node, "self")

    @property
    def target(self) -> Any:
        return _saved(self.node, "target")

    @property
    def is_weighted(self) -> bool:
        return any(_saved(self.node, name) is not None for name in ("weight", "pos_weight"))

    @property
    def is_reduced(self) -> bool:
        """Or else the code goes on to weigh each sample's loss."""
        return bool(self.node._saved_reduction)

    @property
    def made_by(self) -> list[str]:
        """The last two operations before it, the nearer first."""
        first = _behind(self.node)
        return [_name(first), _name(_behind(first))]

    @property
    def is_across_the_batch(self) -> bool:
        """Whether the `log_softmax` right before it has taken the first of two axes."""
        before = self.node.next_functions[0][0]
        return _name(before) == "LogSoftmax" and before._saved_dim == 0 and self.input.dim() == 2


@dataclass
class Graph:
    weights: list[Any] = field(default_factory=list)  # the leaves, those nearest to the loss first
    tags: set[int] = field(default_factory=set)
    has_two_softmaxes: bool = False  # the second on the probabilities of the first
    broadcast: int = 0  # the n of an (n, 1) that a loss has compared with an (n,)


def read_graph(loss: Any, reads_tags: bool) -> Graph:
    graph = Graph()
    for node in nodes_of(loss):
        name = type(node).__name__
        if name == "AccumulateGrad":
            graph.weights.append(node.variable)
            continue
        if reads_tags:
            graph.tags.update(node.metadata.get(NOTE, ()))
        if name.startswith("LogSoftmax"):
            graph.has_two_softmaxes |= _comes_from_a_softmax(node)
        elif name.startswith(("Mse", "Smooth", "Huber", "Sub")) and _name(node) in _COMPARES:
            graph.broadcast = graph.broadcast or _broadcast(node)
    return graph


def only_criterion(loss: Any) -> Criterion | None:
    found = [node for node, _ in zip(_nodes(loss), range(_NEAR_THE_LOSS)) if _name(node) in _CRITERIA]
    return Criterion(_CRITERIA[_name(found[0])], found[0]) if len(found) == 1 else None


def tag(output: Any, number: int) -> None:
    """`read_graph` then tells whether a loss came from this output. Nothing is kept alive."""
    output.grad_fn.metadata.setdefault(NOTE, []).append(number)


def scale_of(loss: Any) -> Any:
    """The tensor by which a `GradScaler` has multiplied it, or None."""
    scale: Any = _saved(loss.grad_fn, "other") if _name(loss.grad_fn) == "Mul" else None
    return scale if hasattr(scale, "numel") and scale.numel() == 1 and not scale.requires_grad else None


def nodes_of(loss: Any) -> list[Any]:
    """Those nearest to the loss first."""
    nodes = list(_nodes(loss))
    stage_release(nodes)
    return nodes


def stage_release(nodes: list[Any]) -> None:
    """Call it with the nodes that have been read, in the order in which they were reached from the first.

    A recent torch keeps the Python object of each, and then frees them by recursion: some 60,000 in a row overflow
    the stack. So the first, which keeps them alive anyway, holds some directly, and lets them go one by one.
    """
    if len(nodes) > _STAGE:
        with contextlib.suppress(AttributeError, RuntimeError):  # the node of a custom function may be dead
            notes = object.__getattribute__(nodes[0], "metadata")
            notes[f"trainwatch {len(nodes)}"] = nodes[:0:-_STAGE]  # a list lets its last item go first


def _nodes(loss: Any) -> Iterator[Any]:
    pending, seen = collections.deque(filter(None, [loss.grad_fn])), {None, loss.grad_fn}
    while pending:
        node = pending.popleft()
        yield node
        for earlier, _ in node.next_functions:
            if earlier not in seen:
                seen.add(earlier)
                pending.append(earlier)


def _name(node: Any) -> str:
    return type(node).__name__.partition("Backward")[0]


def _behind(node: Any) -> Any:
    """What has computed its first input."""
    while node is not None and node.next_functions:
        node = node.next_functions[0][0]
        if not _REARRANGES.match(_name(node)):
            return node
    return None


def _comes_from_a_softmax(node: Any) -> bool:
    """Also as the mean of several."""
    node = _behind(node)
    while _name(node) in ("Mean", "Stack", "Add", "Div"):
        node = _behind(node)
    return _name(node) == "Softmax"


def _saved(node: Any, name: str) -> Any:
    """To unpack a tensor that a hook has packed would run that hook, and a checkpoint's runs the model."""
    if getattr(getattr(node, f"_raw_saved_{name}", None), "unpack_hook", None):
        return None
    try:
        return getattr(node, f"_saved_{name}", None)
    except RuntimeError:  # it was freed or overwritten, as `backward` is about to say
        return None


def _broadcast(node: Any) -> int:
    """torch's losses expand both sides first. The one that has a graph still knows its own size."""
    for earlier, _ in node.next_functions:
        if _name(earlier) == "Expand":
            own = tuple(getattr(earlier, "_saved_self_sym_sizes", None) or earlier._saved_self_sizes)
            rows, both = math.prod(own), _expanded_shape(node, earlier)
            if rows > 1 and own in ((rows,), (rows, 1)) and both == (rows, rows):
                return rows
    return 0


def _expanded_shape(node: Any, expand: Any) -> tuple[int, ...]:
    if (given := _saved(node, "self")) is not None:
        return tuple(given.shape)
    return next((tuple(each.shape) for each in getattr(expand, "_input_metadata", ())), ())
