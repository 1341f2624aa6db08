"""Watches the memory of a shell's cells: the RAM guard, the black box, and the history of what grows."""

from __future__ import annotations

import atexit
import contextvars
import itertools
import sys
from typing import Any, TypeVar

from trainwatch.faults import contained
from trainwatch.kernel.cards import Cards
from trainwatch.kernel.settings import Settings
from trainwatch.memory.black_box import BlackBox
from trainwatch.memory.collector import collector_paused
from trainwatch.memory.guard import Guard, Stop
from trainwatch.memory.history import History
from trainwatch.memory.watcher import LONGEST_PAUSE, Sample, Watched, Watcher
from trainwatch.model.diagnosis import Diagnosis
from trainwatch.notebook.history import Notebook, Run
from trainwatch.values.secrets import masked, secrets_in

T = TypeVar("T")


class MemoryWatch:
    def __init__(self, shell: Any, notebook: Notebook, cards: Cards, settings: Settings) -> None:
        self.shell, self.notebook, self.cards, self.settings = shell, notebook, cards, settings
        self._guard: Guard | None = None
        self._recovered = False
        self._context = contextvars.copy_context()
        self.history = History(shell.user_ns)
        self._box = BlackBox(notebook)
        self._watcher = Watcher(self._look)
        self._watcher.start()
        atexit.register(self._box.erase)

    def stop(self) -> None:
        self._watcher.stop()
        self._box.erase()
        atexit.unregister(self._box.erase)

    def begin(self, run: Run) -> None:
        if self.settings.ram_guard or self.settings.black_box:
            self._context = contextvars.copy_context()  # ipykernel finds the cell of an output in it
            self._watcher.begin(run, self.history.latest["cpu"])
        if not self._recovered and self.settings.black_box:
            self._recovered = True
            if card := self._box.recover():
                self._show(card)

    def _show(self, card: Diagnosis) -> None:
        self.cards.show(self.masked(card))

    def masked(self, shown: T) -> T:
        variables = list(itertools.islice(self.shell.user_ns.items(), 5000))
        kept = ("picture", "cell_id", "file", "rule", "edits", "status", "frees")
        return masked(shown, secrets_in(variables), kept)

    def end(self, run: Run, error: BaseException | None) -> None:
        cell = self._watcher.end()
        self._box.erase()
        guard, self._guard = self._guard, None
        if guard and guard.stop and guard.cell is cell:
            with contained:
                self._explain(guard, guard.stop, error)
        self.history.record(run)

    def _explain(self, guard: Guard, stop: Stop, error: BaseException | None) -> None:
        from trainwatch.capture.crash import Crash
        from trainwatch.memory.guard_card import guard_card
        from trainwatch.sandbox.budget import Allowance

        # A diagnosis refers to the user's objects from within cycles, which must go when it ends.
        with collector_paused(then_collect_young=True):
            allowance = Allowance(self.settings.trial_seconds, self.settings.trial_memory, self.settings.ram_limit)
            crash = None if error is None else Crash(error, self.notebook, allowance)
            self._show(guard_card(guard, stop, self.history.changed(), crash))

    def _look(self, cell: Watched, sample: Sample) -> float:
        """Runs on the watcher's thread."""
        pause = LONGEST_PAUSE
        with contained:
            if self.settings.ram_guard:
                guard = self._guard
                if guard is None or guard.cell is not cell:
                    guard = self._guard = Guard(cell, self.notebook, self._warn)
                pause = guard.look(sample, self.settings.ram_limit or None)
        with contained:
            if self.settings.black_box and not self.shell.exit_now:
                self._box.record(cell, sample)
            else:
                self._box.erase()
        return pause

    def _warn(self, text: str) -> Any:
        return self._context.run(sys.stderr.write, text)
