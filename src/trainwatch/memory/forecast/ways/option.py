"""`Option`: one form of a way out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from trainwatch.memory.forecast.training import Variant
from trainwatch.plan.edits import Change


@dataclass(frozen=True)
class Option:
    """It holds no value of the rehearsal."""

    title: str
    cost: str
    changes: Sequence[Change] = ()
    rehearsed_as: Sequence[Change] = ()  # where these changes have the same peak, and show it in fewer steps
    variant: Variant | None = None  # gives its peak without a patch
    peak: int | None = None  # where that is known already
