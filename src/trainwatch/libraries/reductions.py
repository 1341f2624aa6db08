"""Whether a loss is a mean or a sum over its batch, from the end of its graph."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

_PASSES_ON = re.compile("(Add|Sub|Rsub|Neg|Mul|ToCopy|Squeeze|View|Alias|Clone)Backward")
_BY_ARGUMENT = {1: "mean", 2: "sum"}
_MOST_NODES = 50
_NOTHING_IGNORED = (-100, 2**64 - 100)  # the default of `ignore_index`, which some versions give without its sign


@dataclass(frozen=True)
class Reduction:
    kind: str  # "mean" or "sum"
    is_uneven: bool  # whether class weights or left-out targets give each batch another divisor


def reduction_of(loss: Any, rows: int, is_a_trainers: bool = False) -> Reduction | None:
    """None for a mix of both, and for anything else. A trainer divides the loss before its backward pass."""
    first: Any = getattr(loss, "grad_fn", None)
    while is_a_trainers and type(first).__name__.startswith("Div"):
        first = first.next_functions[0][0]
    kinds, is_uneven, waiting = set(), False, [first]
    for number, node in enumerate(waiting):
        name = type(node).__name__
        if number > _MOST_NODES:
            return None
        if _PASSES_ON.match(name):
            waiting += [each for each, _ in node.next_functions if each]
        elif name.startswith("Mean"):
            kinds.add("mean")
        elif name.startswith("Sum"):  # a penalty on the weights is summed over no batch
            shape = getattr(node, "_saved_self_sym_sizes", None) or getattr(node, "_saved_self_sizes", ())
            kinds.add("sum" if tuple(shape[:1]) == (rows,) else "other")
        else:
            kinds.add(_BY_ARGUMENT.get(getattr(node, "_saved_reduction", 0), "other"))
            is_uneven |= name.startswith("NllLoss") and _is_uneven(node)
    return Reduction(kinds.pop(), is_uneven) if kinds in ({"mean"}, {"sum"}) else None


def _is_uneven(node: Any) -> bool:
    return node._saved_weight is not None or node._saved_ignore_index not in _NOTHING_IGNORED
