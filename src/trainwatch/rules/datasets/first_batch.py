"""A batch is taken from a loader with `.next()`, with an index, or with `next` but without `iter`.

torch 1.13 removed the `next` method that older tutorials call.
"""

from __future__ import annotations

import ast

from trainwatch.rules import Crash, Finding, Fix, Mismatch, edits, rule
from trainwatch.values import LOADER, is_a


@rule("first-batch")
def first_batch(crash: Crash) -> Finding | None:
    for expr in crash.site.walk():
        node, holder = expr.node, expr.receiver
        call = expr.parent if isinstance(node, ast.Attribute) and node.attr == "next" else None
        if call and holder and call.called == "next" and "LoaderIter" in crash.message:
            fix = Fix("Call `next` on the iterator", [edits.replace(call, f"next({holder.text})")], is_port=True)
            cause = "torch removed that method in version 1.13. The built-in `next` does the same."
            return Finding(f"{holder} has no method `next`", cause, expr, [fix])
        if expr.called == "next" and expr.arguments and is_a((loader := expr.arguments[0]).value, LOADER):
            # In a loop or a function, a new iterator for each call would give the first batch again and again.
            is_once = not expr.enclosing(ast.For, ast.While, ast.FunctionDef, ast.ListComp)
            needs = [Mismatch.kind(loader, "iterator")] if is_once else []
            advice = f"Make `batches = iter({loader.text})` once, and call `next(batches)` for each batch."
            return Finding(
                f"{loader} is a loader, and `next` needs an iterator", "", expr, advice=advice, mismatches=needs
            )
        is_indexed = isinstance(node, ast.Subscript) and "subscriptable" in crash.message
        if is_indexed and holder and is_a(holder.value, LOADER):
            advice = f"`{holder.text}.dataset[i]` is one sample, and `next(iter({holder.text}))` the first batch."
            return Finding(f"{holder} is a loader, which cannot be indexed", "", expr, advice=advice)
    return None
