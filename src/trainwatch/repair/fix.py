"""`Fix`: a repair that a rule proposes. Only the trial turns it into a `Patch`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from trainwatch.model.costs import Cost
from trainwatch.model.diagnosis import Cache, Span
from trainwatch.notebook.source import Source
from trainwatch.plan.edits import Change


@dataclass(frozen=True)
class Fix:
    title: str
    changes: Sequence[Change] = ()
    starts: Sequence[Source] = ()  # cells whose present text has to run, or to run to its end
    remakes: Sequence[str] = ()  # variables to make anew, although no text changes for them
    cost: Cost | None = None  # what it guesses or gives up
    needs_proof: bool = False  # shown only if the trial verifies it
    cause: str = ""  # what its success proves; the card says so, and blames its line, once it is verified
    untried: str = ""  # why no trial may run, to complete "Not tried, because ..."
    shim: str | None = None
    is_rival: bool = False  # the evidence ranks it no lower than the finding's other rivals
    is_traced: bool = False  # the notebook shows that the name which it puts in stands for the missing one
    is_port: bool = False  # it gives the code what it had where it was written, so a later fault is not its doing
    twins: Sequence[Span] = ()  # further statements that it mends, which cannot have passed either
    gives: str = ""  # what it comes to, where the rule can say that better than the trial
    clears: Sequence[Cache] = ()  # the statements that have had their answers run again
    proposed: Fix | None = field(default=None, compare=False)  # as it was before the checks added to it

    @property
    def is_choice(self) -> bool:
        return self.cost is not None and self.cost.needs_consent

    def edited_sources(self) -> dict[Source, Source]:
        """The new version of each cell or file that it changes."""
        by_source = defaultdict(list)
        for change in dict.fromkeys(self.changes):
            by_source[change.source].append((change.start, change.end, change.new))
        return {source: source.edited(changes) for source, changes in by_source.items()}
