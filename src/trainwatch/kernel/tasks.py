"""Gives a card to the tasks of an executor or a pool that fail, and whose errors nobody reads.

While its future lives, an error may yet be read. It counts once that is dropped, the cell stalls or the cell ends.
"""

from __future__ import annotations

import os
import threading
import time
import traceback
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from trainwatch.capture.workers import native, stalls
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
    from trainwatch.model.diagnosis import Diagnosis, Span

_MOST_CARDS = 3  # for one cell
_LOOK_SECONDS = 0.25
_SECONDS_PER_SLIP = 2e-4  # more between two looks, so that they never take 1% of the time
_STALLED_LOOKS = 4
_LONGEST_ERROR = 200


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
        self._has_news = self._is_active = self._was_interrupted = False
        self._pid = os.getpid()  # a forked worker inherits the wrappers

    def start(self) -> None:
        self._is_active = True
        self.recorder.on_start.append(self._on_start)
        self.recorder.on_end.append(self._on_end)

    def stop(self) -> None:
        self._is_active = False
        self.recorder.on_start.remove(self._on_start)
        self.recorder.on_end.remove(self._on_end)
        for kind in self._unread.kinds:
            kind.take_error()

    def failed(self, error: BaseException, maker: Maker) -> Slip | None:
        """Called on a thread of the executor or the pool, before any other can have the error."""
        is_ours = self._is_active and os.getpid() == self._pid and self._is_users(maker.code.co_filename)
        is_stopped = self._was_interrupted and isinstance(error, BrokenExecutor)  # the interrupt has ended a worker
        if not is_ours or is_stopped or not isinstance(error, Exception):
            return None
        slip, self._has_news = self._unread.add(error, maker), True
        if self._looking.acquire(blocking=False):
            with contained:
                threading.Thread(target=self._look, name="trainwatch-tasks", daemon=True).start()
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
                    self._show(self._unread.kinds, self.settings.trial_seconds)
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
            time.sleep(_LOOK_SECONDS + waiting * _SECONDS_PER_SLIP)
            with self._lock:
                waiting = len(self._unread.waiting())
                is_stalled = stalls.has_stalled(lambda code: self._is_users(code.co_filename))
                stalled = stalled + 1 if is_stalled and waiting else 0
                if stalled == _STALLED_LOOKS or not self.recorder.busy:
                    self._unread.give_up_waiting()
                    stalled = 0
                due = time.monotonic() - _LOOK_SECONDS  # a cell that ends by then can have the fuller card
                self._show([kind for kind in self._unread.kinds if kind.began < due], 0, is_stalled)
                self._update_counts()
                self._has_news |= any(kind.error is not None for kind in self._unread.kinds)

    def _show(self, kinds: list[Kind], seconds: float, is_stalled: bool = False) -> None:
        from trainwatch.model.diagnosis import Fact

        for kind in kinds:
            error = None if kind.error is None else kind.take_error()
            if error is not None and self._is_active and len(self._shown) < _MOST_CARDS:
                with contained:
                    diagnosis = self._diagnose(error, kind, seconds)
                    if is_stalled:
                        fate = Fact("cell", "It is still running. If it waits for such a task, interrupt it.")
                        diagnosis = replace(diagnosis, evidence=(*diagnosis.evidence, fate))
                    run, count = self.notebook.runs[-1], kind.count
                    card = self.cards.show_for(run, self._counted(diagnosis, kind.maker, count))
                    self._shown[kind] = _Shown(card, diagnosis, count, run.source.key)

    def _update_counts(self) -> None:
        for kind, shown in self._shown.items():
            if shown.count != kind.count:
                shown.count = kind.count
                self.cards.update(shown.card, self._counted(shown.diagnosis, kind.maker, shown.count))

    def _diagnose(self, error: BaseException, kind: Kind, seconds: float) -> Diagnosis:
        from trainwatch import engine
        from trainwatch.model.diagnosis import Fact
        from trainwatch.model.phrases import shortened

        native.catch_up()
        card = None if kind.has_users_frames or isinstance(error, BrokenExecutor) else self._from_its_text(error)
        card = card or engine.diagnose_beside_cell(error, self.notebook)
        if not kind.has_users_frames:
            card = replace(card, culprit=card.culprit or self._place(kind.maker))
        said = f"{card.error.type}: {card.error.message}".partition("\n")[0] if card.error else ""
        facts = [Fact("error", f"`{shortened(said, _LONGEST_ERROR)}`")] if said else []  # no traceback shows it
        return replace(card, evidence=(*card.evidence, *facts))

    def _from_its_text(self, error: BaseException) -> Diagnosis | None:
        """A library's function was the task, or it never ran. No line of the user's is there to examine."""
        from trainwatch.logs import read_text
        from trainwatch.text_engine import diagnose_report
        from trainwatch.values.secrets import masked, secrets_in

        text = "".join(traceback.format_exception(type(error), error, error.__traceback__))
        card = next(iter(diagnose_report(read_text(text))), None)
        secrets = secrets_in(list(self.notebook.namespace.items()))
        return card and masked(replace(card, is_pasted=False, details=(), stated_versions=""), secrets, ("rule",))

    def _counted(self, diagnosis: Diagnosis, maker: Maker, count: int) -> Diagnosis:
        from trainwatch.model.diagnosis import Fact
        from trainwatch.render.wording import place

        span = self._place(maker)
        owner = f"the `{maker.kind}`" + (f" from {place(span)}" if span else "")
        text = f"{count} tasks of {owner} have failed in this way, and no code has read their errors."
        if count == 1:
            text = f"1 task of {owner} has failed in this way, and no code has read its error."
        return replace(diagnosis, evidence=(*diagnosis.evidence, Fact("tasks", text)))

    def _place(self, maker: Maker) -> Span | None:
        source = self.notebook.source_of(maker.code)
        return source.span(maker.line + source.skipped_lines) if source else None
