"""A click on the card of `%gpumem`: it changes the texts and frees the graphs, and runs none of the user's code."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from trainwatch.kernel.click import note_files_loaded
from trainwatch.kernel.live import Live
from trainwatch.kernel.recorder import Recorder
from trainwatch.memory import release
from trainwatch.memory.kept.fix import Freed, offers
from trainwatch.memory.kept.leaks import Leak, leaks_of
from trainwatch.model.diagnosis import Patch
from trainwatch.model.refusal import Refused
from trainwatch.notebook.history import Notebook, Run
from trainwatch.plan.dataflow.flow import Flow
from trainwatch.plan.request import Request
from trainwatch.plan.swap import swap, swappable
from trainwatch.plan.texts import write_files
from trainwatch.plan.undo.journal import Journal
from trainwatch.render import wording

RUN_AGAIN = "Run `%gpumem` again for a new card."


class MemoryClick:
    size = 0  # of what it keeps for Undo

    def __init__(self, shell: Any, notebook: Notebook, recorder: Recorder, request: Request, patch: Patch) -> None:
        """Nothing changes yet. The fix is found anew, and has to be the one that the card has shown."""
        self._shell, self._notebook, self._recorder, self.request = shell, notebook, recorder, request
        self._leaks = _leaks_behind(patch, notebook)
        self._codes: list[tuple[Any, Any]] = []
        self._runs: dict[Run, Run] = {}  # those that it has put in the history, and the one that each replaces
        self._freed = Freed()
        self._is_written = False

    def carry_out(self) -> dict[str, int]:
        """What has come back, by device."""
        before = release.held()
        try:
            self._edit()  # first, as a function is found by the text that its file has
            self._write(self.request)
            self._is_written = True
            self._freed.free(self._leaks)
        except BaseException:
            self.undo()
            raise
        release.give_back()
        return release.returned_since(before)

    def _edit(self) -> None:
        """The functions get their new code, and the cells count as having had their new text from the start."""
        flow, runs = Flow(self._notebook).revised(self.request.rewrites), self._notebook.runs
        self._codes = [(function, function.__code__) for function, *_ in swappable(flow)]
        swap(flow, Live(self._shell, self._notebook, Journal(0)))
        for old in self._notebook.latest_runs():
            revision = flow.revision_of(old.source)
            if revision.new is not old.source:
                node = old.failed_at and revision.partner(old.failed_at.node)
                place = replace(old.failed_at, node=node) if old.failed_at and node else None
                new = runs[runs.index(old)] = replace(old, source=revision.new, failed_at=place)
                self._runs[new] = old
                self._recorder.stand_in_for(revision.new)

    def undo(self) -> None:
        if self._is_written:
            self._write(self.request.inverse())
        for function, code in self._codes:
            function.__code__ = code
        self._notebook.runs[:] = [self._runs.get(run, run) for run in self._notebook.runs]
        self._freed.restore()

    def obstacle_to_undo(self) -> str | None:
        """Undo overwrites no value, so it can lose no later work."""
        return None

    def let_go(self) -> None:
        """It holds no tensor."""

    def said_after_undo(self) -> str:
        return wording.undone_without_graphs()

    def _write(self, request: Request) -> None:
        write_files(request.files)
        note_files_loaded(self._shell, request)


def _leaks_behind(patch: Patch, notebook: Notebook) -> list[Leak]:
    leaks = leaks_of(notebook, patch.frees)
    for offer, mended in offers(leaks):
        if set(offer.edits) == set(patch.edits) and (patch.needs_consent or not offer.needs_consent):
            return mended
    for line in filter(None, (leak.needs.graphs for leak in leaks)):
        raise Refused(f"Nothing has changed, because `{line.source}` may need the graphs.")
    raise Refused(f"What is kept has changed since this card was made. {RUN_AGAIN}")
