"""The object behind `%load_ext trainwatch`: its settings, and the parts that it starts and stops."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from traitlets import Bool, Float
from traitlets.config import Configurable

from trainwatch.capture.workers.wrappers import Wrappers
from trainwatch.faults import contained
from trainwatch.frontends.gpumem import MemoryMagics
from trainwatch.frontends.link import Link
from trainwatch.frontends.magics import Magics
from trainwatch.frontends.settings import ByteSize
from trainwatch.kernel.allowing import Allowing
from trainwatch.kernel.cards import Button, Card, Cards
from trainwatch.kernel.commands import Commands
from trainwatch.kernel.doctor import ClashNotices
from trainwatch.kernel.hook import Hook
from trainwatch.kernel.memory import Memory
from trainwatch.kernel.recorder import Recorder
from trainwatch.kernel.repairs import Repairs
from trainwatch.kernel.report import report_button
from trainwatch.kernel.rescue import Rescue
from trainwatch.kernel.scan import Scans
from trainwatch.kernel.scripts import Scripts
from trainwatch.kernel.settings import Settings
from trainwatch.kernel.tasks import Tasks
from trainwatch.kernel.threads import Threads
from trainwatch.kernel.warm_up import WarmUp
from trainwatch.kernel.watching import Watching, intended_button
from trainwatch.notebook.history import Notebook

if TYPE_CHECKING:
    from trainwatch.model.diagnosis import Diagnosis


class Part(Protocol):
    """One job in a shell. `stop` takes away all that `start` put in place."""

    def start(self) -> None: ...

    def stop(self) -> None: ...


class Trainwatch(Configurable):
    """Explains a failed training cell, and repairs it."""

    active: ClassVar[Trainwatch | None] = None  # a process has one shell

    trial_seconds = Float(2.0, min=0, help="How long patches may be tried after a crash.").tag(config=True)
    trial_memory = ByteSize(2 << 30, help="How much memory the trial's copies may take.").tag(config=True)
    undo_memory = ByteSize(4 << 30, help="How much Undo may keep of what clicks change.").tag(config=True)
    ram_guard = Bool(True, help="Warn of a cell that is filling RAM, and interrupt it in time.").tag(config=True)
    ram_limit = ByteSize(None, allow_none=True, help="The most RAM for the kernel and its workers.").tag(config=True)
    black_box = Bool(True, help="Record slow cells, to tell where a killed kernel was.").tag(config=True)
    watch = Bool(True, help="Sample a running training, for the faults that raise nothing.").tag(config=True)

    def __init__(self, shell: Any) -> None:
        super().__init__(parent=shell)
        self.shell = shell
        settings = self._live_settings()
        self.notebook = notebook = Notebook(shell.user_ns)
        self.recorder = recorder = Recorder(shell, notebook)
        rescue, scans = Rescue(notebook), Scans(shell, notebook, settings)
        report = functools.partial(report_button, shell, notebook)
        allowing = Allowing(notebook, lambda run, error: hook.explain_again(run, error))
        makers: list[Callable[[Diagnosis], Iterable[Button]]] = [
            allowing.buttons,
            scans.buttons,
            rescue.buttons,
            intended_button,
            report,
        ]
        self.cards = cards = Cards(shell, notebook, makers, self._widget_bar)
        self.watching = watching = Watching(notebook, recorder, cards, settings)
        scripts = Scripts(shell, notebook, recorder, cards)
        # `diagnose` is looked up late, as tests replace it.
        hook = Hook(recorder, cards, rescue, lambda error: self.diagnose(error), scripts.has_explained)
        self.repairs = repairs = Repairs(shell, notebook, recorder, cards, settings)
        self.link = Link(shell, notebook, recorder, cards, repairs)
        threads = Threads(notebook, recorder, cards)
        tasks = Tasks(notebook, recorder, cards, settings)
        memory = Memory(shell, notebook, recorder, cards, settings)
        self.parts: list[Part] = [
            recorder,
            repairs,
            self.link,
            Magics(shell, notebook, cards, repairs, rescue, allowing, watching),
            Wrappers(threads.lost_worker, tasks.failed),
            threads,
            memory,  # before the hook, so that the guard never interrupts a diagnosis
            MemoryMagics(shell, notebook, memory),
            Commands(shell, notebook, recorder, cards),  # before the hook, as a command fails before its cell does
            scripts,  # before the hook, which asks it
            watching,  # before the hook, so that no sample is open during a diagnosis
            tasks,  # before the hook, so that the cell's own card is the last
            hook,
            ClashNotices(shell, recorder),  # after the hook, so as not to repeat a card
            WarmUp(shell, recorder, self._load_widgets),
        ]

    def start(self) -> None:
        Trainwatch.active = self
        self.shell.configurables.append(self)
        for part in self.parts:
            with contained:
                part.start()

    def stop(self) -> None:
        stops = [part.stop for part in reversed(self.parts)]
        for stop in (*stops, self.cards.stop):  # they have nothing to start
            with contained:
                stop()
        self.shell.configurables.remove(self)
        Trainwatch.active = None

    def diagnose(self, error: BaseException) -> Iterator[Diagnosis]:
        """The card at once, and then its updates."""
        from trainwatch import engine

        return engine.diagnose(
            error, self.notebook, seconds=self.trial_seconds, memory=self.trial_memory, ram_limit=self.ram_limit
        )

    def _live_settings(self) -> Settings:
        names = self.trait_names(config=True)
        settings = Settings(**{name: getattr(self, name) for name in names})
        self.observe(lambda change: setattr(settings, change.name, change.new), names)
        return settings

    def _widget_bar(self, card: Card) -> dict[str, Any]:
        if self.link.connected:
            return {}
        from trainwatch.frontends.widgets import button_bar  # ipywidgets is slow to import

        return button_bar(self.shell, self.recorder, self.cards, self.repairs, card)

    def _load_widgets(self) -> None:
        if hasattr(self.shell, "kernel") and not self.link.connected:
            importlib.import_module("trainwatch.frontends.widgets")
