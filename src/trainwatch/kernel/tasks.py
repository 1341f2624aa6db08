"""Gives a card to the tasks of an executor or a pool that fail, and whose errors nobody reads.

While its future lives, an error may yet be read. It counts once that is dropped, the cell stalls or the cell ends.
"""

from __future__ import annotations

import gc
import os
import threading
import time
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING

from trainwatch.capture.workers import stalls
from trainwatch.capture.workers.signals import undisturbed
from trainwatch.capture.workers.unread import Kind, Unread
from trainwatch.faults import contained
from trainwatch.kernel.cards import Card, Cards
from trainwatch.kernel.recorder import Recorder
from trainwatch.kernel.settings import Settings
from trainwatch.libraries.futures import Maker, Slip
from trainwatch.memory.collector import collector_paused
from trainwatch.notebook.history import Notebook, Run, is_user_file

if TYPE_CHECKING:
    from trainwatch.model.diagnosis import Diagnosis

_MOST_CARDS = 3  # for one cell
_LOOK_SECONDS = 0.25
_SECONDS_PER_SLIP = 2e-4  # more between two looks, so that they never take 1% of the time
_STALLED_LOOKS = 4


@dataclass(eq=False)
class _Shown:
    card: Card
    diagnosis: Diagnosis  # without the count
    count: int
    cell: str


class Tasks:
    def __init__(self, notebook: Notebook, recorder: Recorder, cards: Cards, settings: Settings) -> None:
        self.notebook, self.recorder, self.cards, self.settings = notebook, recorder, cards, settings
        self._unread = Unread(self._is_users)
        self._shown: dict[Kind, _Shown] = {}
        self._lock = threading.Lock()  # for making cards
        self._looking = threading.Lock()  # held for as long as the thread that looks is there
        self._looker: threading.Thread | None = None
        self._stopped = threading.Event()
        self._has_news = self._was_interrupted = False
        self._pid = os.getpid()  # a forked worker inherits the wrappers

    def start(self) -> None:
        self.recorder.on_start.append(self._on_start)
        self.recorder.on_end.append(self._on_end)

    def stop(self) -> None:
        self._stopped.set()
        self.recorder.on_start.remove(self._on_start)
        self.recorder.on_end.remove(self._on_end)
        if self._looker and self._looker.is_alive():
            self._looker.join()
        for kind in self._unread.kinds:
            kind.take_error()

    @property
    def _is_active(self) -> bool:
        return not self._stopped.is_set()

    def failed(self, error: BaseException, maker: Maker) -> Slip | None:
        """Called on a thread of the executor or the pool, before any other can have the error."""
        is_ours = self._is_active and os.getpid() == self._pid and self._is_users(maker.code.co_filename)
        is_stopped = self._was_interrupted and isinstance(error, BrokenExecutor)  # the interrupt has ended a worker
        if not is_ours or is_stopped or not isinstance(error, Exception):
            return None
        slip, self._has_news = self._unread.add(error, maker), True
        if self._looking.acquire(blocking=False):
            with contained:
                self._looker = threading.Thread(target=self._look, name="trainwatch-tasks", daemon=True)
                self._looker.start()
        return slip

    def _is_users(self, file: str) -> bool:
        return file in self.notebook.compiled or file.startswith("<timed ") or is_user_file(file)

    def _on_start(self, run: Run) -> None:
        """Tasks that go on failing from cell to cell stay on their first card."""
        self._was_interrupted = False
        if self._unread.kinds:
            with self._lock:
                is_again = any(shown.cell == run.source.key for shown in self._shown.values())
                is_settled = not self._unread.waiting() and all(kind.error is None for kind in self._unread.kinds)
                if is_settled and (is_again or not self._shown or not stalls.has_tasks_at_work()):
                    self._unread.forget()
                    self._shown.clear()

    def _on_end(self, run: Run, error: BaseException | None) -> None:
        self._was_interrupted = isinstance(error, KeyboardInterrupt)
        if not self._unread.kinds:
            return
        with self._lock:
            self._unread.give_up_waiting()
            for kind in self._unread.kinds:
                # The cell's own error tells of a broken executor, and an interrupt breaks it.
                if isinstance(kind.error, BrokenExecutor) and isinstance(error, (BrokenExecutor, KeyboardInterrupt)):
                    kind.take_error()
            if any(kind.error is not None for kind in self._unread.kinds):
                import trainwatch.engine  # noqa: F401 (first, as in the hook)
                from trainwatch.sandbox import interrupts

                with interrupts.deferred(), undisturbed(), collector_paused(then_collect_young=True):
                    self._show(self._unread.kinds, has_ended=True)
            self._update_counts()

    def _look(self) -> None:
        """The thread ends when no error is left to decide on."""
        while True:
            with contained:
                self._look_while_errors_wait()
            self._looking.release()
            if not (self._is_active and self._has_news and self._looking.acquire(blocking=False)):
                return

    def _look_while_errors_wait(self) -> None:
        stalled = waiting = 0
        while self._is_active and (self._has_news or waiting):
            self._has_news = False
            self._stopped.wait(_LOOK_SECONDS + waiting * _SECONDS_PER_SLIP)
            with self._lock:
                waiting = len(self._unread.waiting())
                is_stalled = stalls.has_stalled(lambda code: self._is_users(code.co_filename))
                stalled = stalled + 1 if is_stalled and waiting else 0
                if stalled == _STALLED_LOOKS or not self.recorder.busy:
                    self._unread.give_up_waiting()
                    stalled = 0
                due = time.monotonic() - _LOOK_SECONDS  # a cell that ends by then can have the fuller card
                shown = len(self._shown)
                self._show([kind for kind in self._unread.kinds if kind.began < due], is_stalled=is_stalled)
                if len(self._shown) > shown and gc.isenabled():
                    gc.collect()  # a diagnosis refers to the task's values from within cycles
                self._update_counts()
                self._has_news |= any(kind.error is not None for kind in self._unread.kinds)

    def _show(self, kinds: list[Kind], has_ended: bool = False, is_stalled: bool = False) -> None:
        for kind in kinds:
            error = None if kind.error is None else kind.take_error()
            if error is not None and self._is_active and len(self._shown) < _MOST_CARDS:
                with contained:
                    from trainwatch.kernel.task_cards import task_card, with_count, with_stall

                    diagnosis = task_card(error, kind, self.notebook, self.settings if has_ended else None)
                    diagnosis = with_stall(diagnosis) if is_stalled else diagnosis
                    run, count = self.notebook.runs[-1], kind.count
                    card = self.cards.show_for(run, with_count(diagnosis, count, kind.maker, self.notebook))
                    self._shown[kind] = _Shown(card, diagnosis, count, run.source.key)

    def _update_counts(self) -> None:
        for kind, shown in self._shown.items():
            if shown.count != kind.count:
                from trainwatch.kernel.task_cards import with_count

                shown.count = kind.count
                self.cards.update(shown.card, with_count(shown.diagnosis, shown.count, kind.maker, self.notebook))
