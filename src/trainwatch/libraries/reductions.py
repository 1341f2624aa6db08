"""Whether a loss is a mean or a sum over its batch, from the end of its graph."""

from __future__ import annotations

import re
from typing import Any

_PASSES_ON = re.compile("(Add|Sub|Rsub|Neg|Mul|ToCopy|Squeeze|View|Alias|Clone)Backward")
_BY_ARGUMENT = {1: "mean", 2: "sum"}
_MOST_NODES = 50


def reduction_of(loss: Any) -> str | None:
    """None for a mix of both, and for anything else."""
    found, waiting = set(), [getattr(loss, "grad_fn", None)]
    for number, node in enumerate(waiting):
        name, behind = type(node).__name__, [each for each, _ in getattr(node, "next_functions", ()) if each]
        if number > _MOST_NODES:
            return None
        if _PASSES_ON.match(name):
            waiting += behind
        elif name.startswith("Mean"):
            found.add("mean")
        elif name.startswith("Sum"):
            found.add("sum")
        else:
            found.add(_BY_ARGUMENT.get(getattr(node, "_saved_reduction", 0), "other"))
    return found.pop() if found in ({"mean"}, {"sum"}) else None
