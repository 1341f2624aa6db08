"""The ways out on a card: a table of their peaks, and each patch as a choice."""

from __future__ import annotations

from dataclasses import replace

from trainwatch.memory.forecast.result import Forecast, Way
from trainwatch.model.diagnosis import Diagnosis, Fact, Patch
from trainwatch.model.phrases import format_bytes
from trainwatch.notebook.history import Notebook
from trainwatch.plan.plan import Plan
from trainwatch.repair.candidate import Candidate, patch_of
from trainwatch.repair.trial import Verdict

_REHEARSED = "Not verified on real values. On fake tensors, the patched code runs."


def rehearsed_patch(candidate: Candidate, plan: Plan, notebook: Notebook) -> Patch | None:
    """None where a function stems from a version of its cell that has since been replaced."""
    for old, _ in candidate.versions.values():
        latest = old if old.file else notebook.find(old.cell, old.cell_id)
        if latest is None or latest.text != old.text:
            return None
    return patch_of(candidate, plan, Verdict("unverified", _REHEARSED))


def table_of(forecast: Forecast) -> tuple[Fact, ...]:
    room = f"a peak of {format_bytes(forecast.peak)}, where {format_bytes(forecast.usable or 0)} is safe to use"
    has_patches = any(way.patch for way in forecast.ways)
    rows = (_outcome(way) + ("; no patch" if has_patches and not way.patch else "") for way in forecast.ways)
    return Fact("As it is", room), *map(Fact, (way.change for way in forecast.ways), rows)


def with_ways(card: Diagnosis, forecast: Forecast) -> Diagnosis:
    choices = tuple(replace(way.patch, gives=_outcome(way)) for way in forecast.ways if way.patch)
    return replace(card, evidence=(*card.evidence, *table_of(forecast)), choices=choices or card.choices)


def _outcome(way: Way) -> str:
    return f"a peak of {format_bytes(way.peak)}, which {'fits' if way.fits else 'does not fit'}"
