"""Gives each failed cell its card."""

from __future__ import annotations

import asyncio
import bdb
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from IPython.core.error import UsageError

from trainwatch.capture.workers.signals import undisturbed
from trainwatch.kernel.cards import Cards
from trainwatch.kernel.recorder import Recorder
from trainwatch.kernel.repairs import CellFailed
from trainwatch.kernel.rescue import Rescue
from trainwatch.memory.collector import collector_paused
from trainwatch.model.refusal import Refused
from trainwatch.notebook.history import Run

if TYPE_CHECKING:
    from trainwatch.model.diagnosis import Diagnosis

_STOPPED_BY_THE_USER = (asyncio.CancelledError, bdb.BdbQuit)


class Hook:
    def __init__(
        self,
        recorder: Recorder,
        cards: Cards,
        rescue: Rescue,
        diagnose: Callable[[BaseException], Iterable[Diagnosis]],
        has_card: Callable[[BaseException], bool],
    ) -> None:
        self.has_card = has_card
        self.recorder, self.cards, self.rescue, self.diagnose = recorder, cards, rescue, diagnose

    def start(self) -> None:
        self.recorder.on_end.append(self._on_end)

    def stop(self) -> None:
        self.recorder.on_end.remove(self._on_end)

    def explain_again(self, run: Run, error: BaseException) -> None:
        self._explain(run, error, self.cards.renew)

    def _on_end(self, run: Run, error: BaseException | None) -> None:
        if isinstance(error, KeyboardInterrupt):
            self.rescue.mention(error)
        elif error is not None and not (
            isinstance(error, _STOPPED_BY_THE_USER) or is_refusal(error) or self.has_card(error)
        ):
            self._explain(run, error, self.cards.show_updates)

    def _explain(self, run: Run, error: BaseException, show: Callable[[Iterable[Diagnosis]], Diagnosis | None]) -> None:
        import trainwatch.engine  # noqa: F401 (first, as for a thread's card: the two then take turns)
        from trainwatch.sandbox import interrupts

        # A diagnosis refers to the user's objects from within cycles, which must go when it ends.
        with interrupts.deferred(), undisturbed(), collector_paused(then_collect_young=True):
            run.diagnosis = show(self.rescue.noted(error, self.diagnose(error)))


def is_refusal(error: object) -> bool:
    return isinstance(error, UsageError) and isinstance(error.__cause__, (Refused, CellFailed))
