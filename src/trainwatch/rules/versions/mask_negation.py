"""`1 - mask` inverted a mask while comparisons gave bytes. They now give booleans, and the patch uses `~`."""

from __future__ import annotations

import ast

from trainwatch.rules import Crash, Finding, Fix, edits, rule
from trainwatch.values import TENSOR, dtype_of, is_a


@rule("mask-negation")
def mask_negation(crash: Crash) -> Finding | None:
    site = crash.site
    if not isinstance(site.node, ast.BinOp) or not isinstance(site.node.op, ast.Sub):
        return None
    one, mask = site.operands
    if one.text != "1" or not is_a(value := crash.observe(mask), TENSOR) or dtype_of(value) != "bool":
        return None
    new = f"~{edits.atom(mask)}"
    return Finding(
        f"{mask} is a mask of booleans, which cannot be subtracted",
        "Before torch 1.2 a comparison gave bytes, and `1 - mask` was the opposite mask.",
        site,
        [Fix("Invert it with `~`", [edits.replace(site, new)], is_port=True)],
    )
