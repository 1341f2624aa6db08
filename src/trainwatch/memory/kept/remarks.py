"""What the report says of a holder of graphs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from trainwatch.memory.census import Holder
from trainwatch.memory.graphs import GAPS, NODES
from trainwatch.memory.growth import additions
from trainwatch.memory.history import History
from trainwatch.memory.kept.leaks import MANY_GRAPHS, Leak, keeps_graphs
from trainwatch.memory.units import MIB
from trainwatch.model.diagnosis import Span
from trainwatch.model.phrases import format_bytes, listing, sentences, shortened
from trainwatch.notebook.history import Notebook

_CURE = "Store `.item()` or `.detach()` instead, or compute under `torch.no_grad()`."


def with_gaps(holders: list[Holder], leaks: Sequence[Leak], history: History, idle: int) -> list[Holder]:
    """Each step's nodes lie among its freed activations, which then can neither be used whole nor be given back.

    A holder of many steps is charged with the freed heap that has come in the cells that filled it, and is still there.
    """
    filled, found = {name for leak in leaks for name in leak.holders}, []
    gains = list(history.idle_gains)
    for holder in sorted(holders, key=lambda holder: -holder.autograd_bytes):
        has_steps = holder.graphs >= MANY_GRAPHS or holder.name in filled
        if holder.device == "cpu" and keeps_graphs(holder) and has_steps:
            gaps = min(sum(size for names, size in gains if holder.name in names), idle)
            gains = [gain for gain in gains if holder.name not in gain[0]]
            if gaps >= MIB:
                parts = dict(sorted({**holder.parts, GAPS: gaps}.items(), key=lambda part: -part[1]))
                holder, idle = replace(holder, bytes=holder.bytes + gaps, parts=parts, estimated=True), idle - gaps
        found.append(holder)
    return sorted(found, key=lambda holder: -holder.bytes)


def line_of(holder: Holder, leaks: Sequence[Leak], notebook: Notebook | None) -> Span | None:
    """Where the values could not be followed, a line that adds to something of its name."""
    if own := [line for leak in leaks if holder.name in leak.holders for line in leak.lines]:
        return own[0]
    runs = notebook.latest_runs() if notebook and holder.graphs > 1 else []
    found = (each for run in reversed(runs) for each in additions(holder, run.source) if each.may_keep_a_graph)
    return next((each.source.span(each.node.lineno) for each in found), None)


def text_for(holder: Holder, leaks: Sequence[Leak], line: Span | None) -> str:
    own = [leak for leak in leaks if holder.name in leak.holders]
    graphs = f"{holder.graphs:,} autograd graphs" if holder.graphs > 1 else "an autograd graph"
    kinds = {"activations": holder.graph_bytes, "nodes": holder.parts.get(NODES, 0)}
    kinds["freed heap between them"] = holder.parts.get(GAPS, 0)
    least = max(kinds.values()) / 50
    sizes = listing(f"{format_bytes(size)} of {kind}" for kind, size in kinds.items() if size >= least)
    return sentences(
        f"`{holder.mostly or holder.name}` keeps {graphs} alive, with {sizes}.",
        f"{_quoted(line)} fills it." if line else "",
        *dict.fromkeys(map(_obstacle, own)) if own else [_CURE],
    )


def _obstacle(leak: Leak) -> str:
    if leak.needs.graphs:
        needs = "needs" if leak.needs.is_certain else "may need"
        return f"No patch is offered, as {_quoted(leak.needs.graphs)} {needs} the graphs."
    return "" if leak.tensors else _CURE


def _quoted(line: Span) -> str:
    home = line.file.replace("\\", "/").rpartition("/")[2] if line.file else f"cell {line.cell}"
    place = f"{home}, line {line.line}" if line.file or line.cell else "in a cell that has not run"
    return f"`{shortened(line.source, 70)}` ({place})"
