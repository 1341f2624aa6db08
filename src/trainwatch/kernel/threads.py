"""Gives a card to a thread or a pool's worker that dies, at once: the cell may wait for it, and never end."""

from __future__ import annotations

import os
import sys
import threading
import traceback
import types
from dataclasses import replace
from typing import Any

from trainwatch.capture.workers import native
from trainwatch.faults import contained
from trainwatch.kernel.cards import Cards
from trainwatch.kernel.recorder import Recorder
from trainwatch.libraries.pools import LostWorker
from trainwatch.notebook.history import Notebook, Run

_MOST_CARDS = 3  # while one cell runs


class Threads:
    def __init__(self, notebook: Notebook, recorder: Recorder, cards: Cards) -> None:
        self.notebook, self.recorder, self.cards = notebook, recorder, cards
        self._listener = native.Listener()
        self._shown: set[tuple[str, int]] = set()  # the causes that have had a card since the cell began
        self._lock = threading.Lock()
        self._is_active = False
        self._pid = os.getpid()  # a forked worker inherits the hook

    def start(self) -> None:
        self._listener.start()
        self._previous, threading.excepthook = threading.excepthook, self._died
        self._is_active = True
        self.recorder.on_start.append(self._reset)

    def stop(self) -> None:
        self._is_active = False
        if threading.excepthook == self._died:
            threading.excepthook = self._previous
        self.recorder.on_start.remove(self._reset)
        self._listener.stop()

    def _reset(self, run: Run) -> None:
        self._shown.clear()
        native.forget()

    def _died(self, report: Any) -> None:
        self._previous(report)
        with contained:
            if self._is_active and isinstance(report.exc_value, Exception) and os.getpid() == self._pid:
                with self._lock:
                    self._explain(report.exc_value, getattr(report.thread, "name", "a thread"))

    def lost_worker(self, loss: LostWorker) -> None:
        """Called on a thread of the pool. The card points at the line on which the cell waits."""
        from trainwatch.model.diagnosis import Fact

        with contained, self._lock:
            cause = ("exit code", loss.process.exitcode)
            if self._is_active and os.getpid() == self._pid and cause not in self._shown:
                from trainwatch import engine

                self._shown.add(cause)
                native.catch_up()
                card = engine.diagnose_beside_cell(loss.with_traceback(_main_stack()), self.notebook)
                if card.rule:
                    fate = Fact(
                        "pool", "It never runs a dead worker's task again. If a cell waits for one, interrupt it."
                    )
                    self.cards.show(replace(card, error=None, evidence=(*card.evidence, fate)))

    def _explain(self, error: Exception, thread: str) -> None:
        from trainwatch import engine
        from trainwatch.model.diagnosis import Fact
        from trainwatch.values.secrets import mask, secrets_in

        places = [(frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__)]
        users = [(code.co_filename, line) for code, line in places if self.notebook.source_of(code)]
        if not users or users[-1] in self._shown or len(self._shown) >= _MOST_CARDS:
            return
        self._shown.add(users[-1])
        native.catch_up()
        card = engine.diagnose_beside_cell(error, self.notebook)
        fate = f"`{thread}` has died."
        if self.recorder.running:
            fate += " The cell is still running: if it waits for this thread, interrupt it."
        facts = {fact.label: fact for fact in card.evidence}
        if printed := native.complaint(native.heard()):
            secrets = secrets_in(list(self.notebook.namespace.items()))
            facts["native output"] = Fact("native output", f"`{mask(printed, secrets)}`")
        self.cards.show(replace(card, evidence=(*facts.values(), Fact("thread", fate))))


def _main_stack() -> types.TracebackType | None:
    stack = None
    for frame, line in traceback.walk_stack(sys._current_frames()[threading.main_thread().ident or 0]):
        stack = types.TracebackType(stack, frame, frame.f_lasti, line)
    return stack
