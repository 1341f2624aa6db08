"""Phrases and sums over the census."""

from __future__ import annotations

from collections.abc import Iterator

from trainwatch.capture.crash import Crash
from trainwatch.memory.census import Holder
from trainwatch.memory.growth import Addition, additions
from trainwatch.memory.shortage.request import Shortage
from trainwatch.model.diagnosis import Fact
from trainwatch.model.phrases import format_bytes
from trainwatch.values import TENSOR, fields, is_a, library_of


def holder_fact(holder: Holder) -> Fact:
    size = f"{'about ' * holder.estimated}{format_bytes(holder.bytes)}"
    items = f" in {holder.length:,} items" if holder.length else ""
    return Fact(f"`{holder.mostly or holder.name}`", f"{size}{items}, mostly {next(iter(holder.parts))}")


def largest(shortage: Shortage, most: int) -> dict[str, str]:
    holders = [holder for holder in shortage.holders[:most] if holder.bytes > shortage.held / 20]
    return {fact.label: fact.value for fact in map(holder_fact, holders)}


def lasting(shortage: Shortage) -> int:
    """What is held whatever the batch."""
    holders = (holder for holder in shortage.holders if holder.place != "local")
    return sum(holder.bytes - holder.graph_bytes * (holder.graphs == 1) for holder in holders)


def additions_to(crash: Crash, holder: Holder) -> Iterator[Addition]:
    """The statements that fill it, those of the running code first."""
    # An object of the user's, such as a meter, is filled through its attributes.
    whole = None if holder.mostly or holder.length else crash.variables().get(holder.name.partition(" in ")[0])
    own = fields(whole) if library_of(type(whole)) == "__main__" else {}
    members = [name for name, value in own.items() if is_a(value, TENSOR, list, dict)]
    running = (site.source for site in reversed(crash.sites))
    for source in dict.fromkeys((*running, *(run.source for run in reversed(crash.notebook.latest_runs())))):
        yield from additions(holder, source, members)
