"""Lets the libraries' conducts take part in a run."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

from trainwatch.libraries.conducts import conducts_in_use
from trainwatch.sandbox import policy
from trainwatch.sandbox.guard import Guard
from trainwatch.sandbox.observer import Observer
from trainwatch.sandbox.scratch import Scratch
from trainwatch.sandbox.tripwires import replaced
from trainwatch.values import is_a

T = TypeVar("T")


class Conducting:
    """It puts the sandbox's questions to the conducts, and is the `Run` that they work with."""

    def __init__(
        self,
        guard: Guard,
        scratch: Scratch,
        observer: Observer,
        copy: Callable[[Any], Any],
        rebuilt: Callable[[Any], Any],
        remember: Callable[[Any, Any], Any],
    ) -> None:
        self._guard, self._scratch, self._observer = guard, scratch, observer
        self._copy, self._rebuilt, self._remember = copy, rebuilt, remember
        self._conducts = conducts_in_use()
        self.method_names = {name for conduct in self._conducts for name in conduct.methods}
        self.short_cuts: set[str] = set()
        self.undo = contextlib.ExitStack()

    def prepare(self) -> None:
        for conduct in self._conducts:
            conduct.prepare(self)

    def copier_for(self, value: Any) -> Callable[[Any], Any] | None:
        owner = next((conduct for conduct in self._conducts if is_a(value, *conduct.copies)), None)
        return functools.partial(owner.copy, run=self) if owner else None

    def stand_in(self, dotted: str, real: Any) -> Any:
        answers = (conduct.stand_in(dotted, real, self) for conduct in self._conducts)
        return next((answer for answer in answers if answer is not None), None)

    def method(self, owner: Any, name: str) -> Any:
        answers = (conduct.method(owner, name, self) for conduct in self._conducts if name in conduct.methods)
        return next((answer for answer in answers if answer is not None), None)

    # The `Run`

    def copy(self, value: T) -> T:
        return self._copy(value)  # type: ignore[no-any-return]

    def rebuilt(self, value: T) -> T:
        return self._rebuilt(value)  # type: ignore[no-any-return]

    def remember(self, original: Any, copy: T) -> T:
        self._remember(original, copy)
        return copy

    def allows(self, dotted: str) -> bool:
        return policy.allows(dotted)

    def spares(self, short_cut: str) -> None:
        self.short_cuts.add(short_cut)

    def stop(self, reason: str) -> NoReturn:
        self._guard.stop(reason)

    def replace(self, dotted: str, substitute: Callable[..., Any]) -> None:
        self.undo.enter_context(replaced(self._guard, dotted, substitute))

    def to_write(self, path: Any) -> str:
        return self._scratch.to_write(path, keeps_content=False)

    def to_read(self, path: Any) -> Any:
        return self._scratch.to_read(path)

    @property
    def is_quick(self) -> bool:
        return self._observer.is_quick

    def cut_short(self) -> None:
        self._observer.was_cut = True

    def takes_turn(self, loop: str, may_differ: bool = True) -> bool:
        self._guard.check()
        return self._observer.takes_turn(loop, may_differ)
