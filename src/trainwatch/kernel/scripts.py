"""Listens to a `%%bash`, `%%sh` or `%%script` cell, and gives it its cards when it fails."""

from __future__ import annotations

import contextlib
import re
from typing import Any

from trainwatch.kernel.cards import Cards
from trainwatch.kernel.commands import LAUNCHER, MOST_CARDS, Tail, listening
from trainwatch.kernel.recorder import Recorder
from trainwatch.libraries.static import type_name
from trainwatch.notebook.history import Notebook, Run


class Scripts:
    def __init__(self, shell: Any, notebook: Notebook, recorder: Recorder, cards: Cards) -> None:
        self.shell, self.notebook, self.recorder, self.cards = shell, notebook, recorder, cards
        self._listening = contextlib.ExitStack()
        self._heard: tuple[Run, Tail, Tail] | None = None
        self._explained: int | None = None  # the id of the last cell's error

    def start(self) -> None:
        self.recorder.on_start.append(self._listen)
        self.recorder.on_end.append(self._explain)

    def stop(self) -> None:
        self.recorder.on_start.remove(self._listen)
        self.recorder.on_end.remove(self._explain)
        self._listening.close()

    def has_explained(self, error: BaseException) -> bool:
        return id(error) == self._explained

    def _listen(self, run: Run) -> None:
        # A terminal would print the cell's own traceback to the same streams.
        if run.source.text.lstrip().startswith("%%") and getattr(self.shell, "kernel", None) is not None:
            from trainwatch.logs.scripts import script_of

            if script_of(run.source.text):
                self._heard = run, Tail(), Tail()
                self._listening.enter_context(listening(*self._heard[1:]))

    def _explain(self, run: Run, error: BaseException | None) -> None:
        self._explained = None
        if self._heard is None or self._heard[0] is not run:
            return
        (_, output, errors), self._heard = self._heard, None
        self._listening.close()
        if error is None:
            self._show(run, 0, "", errors.text)
        elif type_name(error) == "CalledProcessError":
            if not isinstance(error.__context__, KeyboardInterrupt):  # from IPython 9 on, an interrupt raises it too
                self._show(run, vars(error)["returncode"], output.text, errors.text)
            self._explained = id(error)

    def _show(self, run: Run, status: int, output: str, errors: str) -> None:
        from trainwatch.logs.scripts import script_of

        script, text = script_of(run.source.text), run.source.text
        # The cell passes if its last command does, whatever has become of a program before that.
        has_crashed = "Traceback" in errors and re.search(LAUNCHER, text) and "||" not in text
        if script is None or not (status or has_crashed):
            return
        from trainwatch.kernel.script_cards import script_cards
        from trainwatch.values.secrets import masked, secrets_in

        kept = (self.notebook.namespace.get(script.variable_for(stream) or "") for stream in ("out", "err"))
        output, errors = (own if type(own) is str else heard for own, heard in zip(kept, (output, errors)))
        secrets = secrets_in(list(self.notebook.namespace.items()))
        cards = script_cards(run.source, script, status, output, errors)[:MOST_CARDS]
        self.cards.show_all([masked(card, secrets, ("rule",)) for card in cards])
