"""Memory is full, and no single request is to blame. The card names who holds it, and the line that fills it."""

from __future__ import annotations

from functools import partial

from trainwatch.memory.shortage.batch import running_batch
from trainwatch.memory.shortage.holders import additions_to, largest
from trainwatch.memory.shortage.operands import data_operands, described
from trainwatch.memory.shortage.request import Shortage
from trainwatch.memory.shortage.ways_out import with_ways_out
from trainwatch.model.phrases import format_bytes
from trainwatch.rules import Crash, Finding
from trainwatch.rules.memory import memory_rule


@memory_rule("memory-full")
def memory_full(crash: Crash, shortage: Shortage) -> Finding | None:
    top = shortage.holders[0] if shortage.holders else None
    advice = "`%gpumem` lists all holders, and `%gpumem free` releases what no variable needs."
    batch = running_batch(crash)
    ways_out = partial(with_ways_out, crash, shortage) if batch and not batch.is_loading else None
    if top is None or top.bytes < max(shortage.requested, shortage.capacity / 10):
        if not shortage.requested:
            return None if shortage.device == "cpu" else _by_the_figures(crash, shortage, advice)
        evidence = {**shortage.facts, **described(data_operands(crash, shortage)), **largest(shortage, 3)}
        title = f"{crash.site} needs {format_bytes(shortage.requested)}, and {shortage.place} has no room for it"
        return Finding(title, "", crash.site, evidence=evidence, advice=advice, completion=ways_out)
    addition = next(additions_to(crash, top), None) if top.length else None
    return Finding(
        f"{shortage.place} is full, and `{top.mostly or top.name}` holds {format_bytes(top.bytes)} of it",
        "It grows with every item that is added, so a smaller batch would not help." if addition else "",
        addition.source.span(addition.node.lineno) if addition else crash.site,
        evidence={**shortage.facts, **largest(shortage, 3)},
        advice=f"Keep less of it{' there, or move each item to the CPU' * (shortage.device != 'cpu')}. {advice}",
        completion=None if addition else ways_out,
    )


def _by_the_figures(crash: Crash, shortage: Shortage, advice: str) -> Finding:
    """A library or the driver has failed, and did not say what it asked for."""
    sizes = {"free": shortage.free, "in tensors": shortage.held, "cached by torch": shortage.cached}
    is_cached = (shortage.cached or 0) > shortage.capacity / 10
    return Finding(
        f"{shortage.place} has no room left for {crash.site}",
        "Only torch's own tensors can use its cache, and `%gpumem free` hands it back." if is_cached else "",
        crash.site,
        evidence={**shortage.facts, **{name: format_bytes(size) for name, size in sizes.items() if size}},
        advice=advice,
    )
