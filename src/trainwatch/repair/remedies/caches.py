"""Empties the caches that would keep a repair from taking effect."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from trainwatch.evidence.caches import Cached
from trainwatch.model import costs
from trainwatch.model.phrases import listing, sentences
from trainwatch.repair.fix import Fix


def clearing(caches: Sequence[Cached], fix: Fix | None = None) -> Fix:
    """Beside another fix, if one is given. To delete anything on disk is a choice."""
    if fix and not caches:
        return fix
    names = listing(dict.fromkeys(each.name for each in caches))
    fix = replace(fix, title=f"{fix.title}, and clear {names}") if fix else Fix(f"Clear {names}", is_port=True)
    on_disk = listing(dict.fromkeys(_content(each) for each in caches if each.is_on_disk))
    cost = costs.files(sentences(fix.cost.text if fix.cost else "", f"It deletes {on_disk}.")) if on_disk else fix.cost
    return replace(fix, clears=tuple(dict.fromkeys(each.cache for each in caches)), cost=cost)


def _content(cached: Cached) -> str:
    return cached.name if cached.cache.file else f"all that {cached.name} has stored on disk"
