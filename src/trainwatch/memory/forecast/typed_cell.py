"""A `%%gpumem` cell as it stands in the notebook, so that a way out can be a patch to it."""

from __future__ import annotations

import re
from dataclasses import replace

from trainwatch.memory.forecast.offers import rehearsed_patch, with_ways
from trainwatch.memory.forecast.result import Forecast
from trainwatch.model.diagnosis import Diagnosis, Patch
from trainwatch.notebook.history import Notebook
from trainwatch.notebook.source import Source
from trainwatch.plan.halt import Halt
from trainwatch.repair.candidate import Candidate
from trainwatch.repair.fix import Fix
from trainwatch.repair.planning import planner_for
from trainwatch.values.secrets import masked, secrets_in

_MAGIC = re.compile(r"(\s*)(%%gpumem[^\r\n]*)")
_EXPLANATION = "A click changes the text, and does not run this cell. Run it again for a new forecast."


class TypedCell:
    def __init__(self, notebook: Notebook, text: str) -> None:
        """`text` is what IPython gives the magic. Called from code, that is all there is, and nothing is patched."""
        self._notebook = notebook
        run = notebook.runs[-1] if notebook.runs else None
        magic = _MAGIC.match(run.source.text) if run else None
        is_typed = run and magic and run.source.text[magic.end() :].split() == text.split()
        self._run = run if is_typed else None
        # Spaces in place of the magic keep every place in the text.
        self.body = Source(_MAGIC.sub(_blanked, self._run.source.text, count=1) if self._run else f"\n{text}")

    def patch_of(self, fix: Fix) -> Patch | None:
        if self._run is None:
            return None
        cell = self._run.source
        changes = [replace(change, source=cell) if change.source is self.body else change for change in fix.changes]
        candidate = Candidate().then(replace(fix, changes=changes))
        request = replace(candidate.request, redoes=(cell.span(1),))  # as for any cell that has not failed
        plan = planner_for(self._notebook, Halt(self._run)).plan(request)
        return rehearsed_patch(candidate, plan, self._notebook)

    def card(self, forecast: Forecast) -> Diagnosis:
        has_patch = any(way.patch for way in forecast.ways)
        card = with_ways(Diagnosis("does-not-fit", None, "The ways out", _EXPLANATION if has_patch else ""), forecast)
        return masked(
            card, secrets_in(self._notebook.namespace.items()), ("edits", "cell_id", "file", "rule", "status")
        )


def _blanked(magic: re.Match[str]) -> str:
    return magic[1] + " " * len(magic[2])
