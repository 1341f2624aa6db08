"""`torch.Tensor(n)` is given a tensor of one number as its size, and takes it for its data.

Before torch 0.4, `max()` and `sum()` gave plain numbers. The patch makes it an `int` where it is computed.
"""

from __future__ import annotations

import sys

from trainwatch.rules import Crash, Finding, Fix, edits, rule
from trainwatch.values import TENSOR, dtype_of, is_a, shape_of


@rule("tensor-as-size")
def tensor_as_size(crash: Crash) -> Finding | None:
    torch = sys.modules.get("torch")
    for call in crash.site.walk() if torch else ():
        if (
            torch
            and len(call.arguments) == 1
            and any(call.callee is each for each in (torch.Tensor, torch.FloatTensor))
        ):
            size = call.arguments[0]
            if is_a(size.value, TENSOR) and shape_of(size.value) == () and dtype_of(size.value) == "int64":
                made = size.setting
                return Finding(
                    f"{size} is a tensor, so {call} takes it for its data and not for a size",
                    f"It comes from {made}. Before torch 0.4, `max()` and `sum()` gave plain numbers.",
                    made,
                    [Fix("Make it a plain number", [edits.wrap(made, "int(")], is_port=True)],
                )
    return None
