"""`Finding`: what is wrong, the line to change, and the fixes to try."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from trainwatch.model.diagnosis import Diagnosis, Patch, Span
from trainwatch.origin.expr import Expr
from trainwatch.repair.fix import Fix
from trainwatch.repair.mismatch import Mismatch


@dataclass(frozen=True)
class Finding:
    title: str
    explanation: str = ""
    culprit: Expr | Span | None = None  # the line to change
    fixes: Sequence[Fix] = ()  # best first
    evidence: Mapping[str, str] = field(default_factory=dict)
    advice: str = ""  # shown where no patch is
    shows_shapes: bool = False  # whether the card draws the shapes through the model
    details: Mapping[str, str] = field(default_factory=dict)
    picture: str | None = None  # of a sample
    follows: int | None = None  # the cell whose failure led to this one
    mismatches: Sequence[Mismatch] = ()  # the operators work out the fixes for these, which follow `fixes`
    alternatives: Sequence[Patch] = ()  # choices that are never tried, and stand beside whatever the search finds
    completion: Callable[[Diagnosis], Diagnosis] | None = None  # slow work on the card, which keeps its own time


Lead = tuple[str, Expr, list[Fix]]  # a cause, the line to change and the fixes: what follows a finding's title
