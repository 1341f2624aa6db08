"""Gives a card to a shell command that fails in a cell, such as `!python train.py`, from what it printed."""

from __future__ import annotations

import collections
import contextlib
import functools
import re
import signal
import sys
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from trainwatch.faults import contained
from trainwatch.kernel.cards import Cards
from trainwatch.kernel.recorder import Recorder
from trainwatch.libraries import ipython
from trainwatch.libraries.wrapping import Wrapping, hide_the_catching_frame
from trainwatch.notebook.history import Notebook, Run

if TYPE_CHECKING:
    from trainwatch.model.diagnosis import Diagnosis

_MOST_TEXT = 4_000_000  # the last characters of a command's output
_LAST_WORDS = 300  # characters in which the shell may have told of the signal itself
MOST_CARDS = 3  # for one cell
LAUNCHER = r"\b(?:python[\d.]*|torchrun|accelerate|deepspeed)(?:\.exe)?[\"']? "
# What a shell prints for a command that a signal has ended. IPython shows only the status.
_SIGNALS = {
    "SIGKILL": "Killed",
    "SIGSEGV": "Segmentation fault",
    "SIGILL": "Illegal instruction",
    "SIGBUS": "Bus error",
    "SIGABRT": "Aborted (core dumped)",
}


class _Tee:
    """Stands in for `sys.stdout` or `sys.stderr`."""

    def __init__(self, stream: Any, kept: Tail) -> None:
        self._stream, self._kept = stream, kept

    def write(self, text: str) -> Any:
        written = self._stream.write(text)
        self._kept.add(text)
        return written

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class Tail:
    def __init__(self) -> None:
        self.pieces: collections.deque[str] = collections.deque()
        self._size = 0

    def add(self, text: str) -> None:
        if text:
            self.pieces.append(text[-_MOST_TEXT:])
            self._size += len(self.pieces[-1])
        while self._size > 2 * _MOST_TEXT:
            self._size -= len(self.pieces.popleft())

    @property
    def text(self) -> str:
        return "".join(self.pieces)


@contextlib.contextmanager
def listening(output: Tail, errors: Tail) -> Iterator[None]:
    tees: Any = _Tee(sys.stdout, output), _Tee(sys.stderr, errors)
    with contextlib.redirect_stdout(tees[0]), contextlib.redirect_stderr(tees[1]):
        yield


@dataclass(frozen=True)
class Ended:
    command: str
    status: int
    output: str


class Commands:
    def __init__(self, shell: Any, notebook: Notebook, recorder: Recorder, cards: Cards) -> None:
        self.shell, self.notebook, self.recorder, self.cards = shell, notebook, recorder, cards
        self._failed: list[Ended] = []
        self._threads: set[int] = set()  # those that are running a command
        self._wrapping = Wrapping()

    def start(self) -> None:
        shell = self.shell
        if getattr(shell, "kernel", None) is not None:  # in a terminal the command writes past Python
            self._wrapping.replace(shell, "system", self._watched(shell.system))
            self._wrapping.replace(shell, "var_expand", self._deeper(shell.var_expand))
        self.recorder.on_end.append(self._explain)

    def stop(self) -> None:
        self.recorder.on_end.remove(self._explain)
        self._wrapping.undo()

    def _deeper(self, real: Any) -> Any:
        """`{name}` is looked up a fixed number of frames up, and each of the two wrappers adds one."""

        def var_expand(cmd: str, depth: int = 0, *args: Any, **options: Any) -> Any:
            return real(cmd, depth + 1 + (threading.get_ident() in self._threads), *args, **options)

        return var_expand

    def _watched(self, real: Any) -> Any:
        @functools.wraps(real)
        def system(cmd: str, *args: Any, **options: Any) -> Any:
            self._threads.add(threading.get_ident())
            try:
                with self._listening(cmd):
                    return real(cmd, *args, **options)
            except BaseException as error:
                hide_the_catching_frame(error)
                raise
            finally:
                self._threads.discard(threading.get_ident())

        return system

    @contextlib.contextmanager
    def _listening(self, command: str) -> Iterator[None]:
        if threading.current_thread() is not threading.main_thread():  # the streams are not its alone
            yield
            return
        kept = Tail()
        try:
            with listening(kept, kept):
                yield
        finally:
            with contained:
                self._note(command, ipython.exit_code(self.shell.user_ns), kept)

    def _note(self, command: str, status: int, kept: Tail) -> None:
        is_piped = re.search(rf"{LAUNCHER}.*\|", command)  # `python train.py | tee log` has the status of `tee`
        if (status or is_piped) and self.recorder.running and len(self._failed) < MOST_CARDS:
            self._failed.append(Ended(command, status, kept.text))

    def _explain(self, run: Run, error: BaseException | None) -> None:
        failed, self._failed = self._failed, []
        if failed and not isinstance(error, KeyboardInterrupt):
            from trainwatch.values.secrets import masked, secrets_in

            secrets = secrets_in(self.notebook.namespace.items())
            cards = {card.title: masked(card, secrets, ("rule",)) for ended in failed for card in cards_of(ended)}
            self.cards.show_all(list(cards.values())[:MOST_CARDS])


def cards_of(ended: Ended) -> Iterator[Diagnosis]:
    from trainwatch.logs import Unreadable, read_text
    from trainwatch.model.diagnosis import Fact
    from trainwatch.render.text import HEADING
    from trainwatch.text_engine import diagnose_report

    if ended.status in (-signal.SIGINT, 128 + signal.SIGINT) or f"\n{HEADING}" in ended.output:
        return  # the user has stopped it, or it has its card
    number = ended.status - 128 if ended.status > 128 else -ended.status  # a shell adds 128
    last_words = (words for name, words in _SIGNALS.items() if number == getattr(signal, name, None))
    last_words = (words for words in last_words if words.split()[0] not in ended.output[-_LAST_WORDS:])
    try:
        report = read_text(f"{ended.output}\n\n{''.join(last_words)}")
    except Unreadable:
        return
    ends_in_error = any(f.frames and (f.type == "ChildFailedError" or not f.after.strip()) for f in report.failures)
    if not (ended.status or ends_in_error) or any(f.type == "KeyboardInterrupt" for f in report.failures):
        return
    facts = [Fact("exit status", str(ended.status))] if ended.status else []
    if re.search(LAUNCHER, ended.command):
        start = "`-m trainwatch run` before the script's name"
        facts.append(Fact("live values", f"This card is read from the output. For one from live values, put {start}."))
    for card in diagnose_report(report):
        yield replace(card, details=(*card.details, *facts), is_pasted=False)
