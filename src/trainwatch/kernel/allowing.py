"""The button that allows a native call for the project, and tries again."""

from __future__ import annotations

import functools
import re
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from trainwatch.kernel.cards import Button
from trainwatch.model.phrases import listing
from trainwatch.model.refusal import Refused
from trainwatch.notebook.history import Notebook, Run

if TYPE_CHECKING:
    from trainwatch.model.diagnosis import Diagnosis


class Allowing:
    def __init__(self, notebook: Notebook, explain: Callable[[Run, BaseException], None]) -> None:
        self.notebook, self.explain = notebook, explain

    def buttons(self, diagnosis: Diagnosis) -> Iterator[Button]:
        if call := diagnosis.native_call:
            yield Button(f"Try with {call} allowed", functools.partial(self.allow, call))

    def allow(self, call: str | None) -> None:
        """Without a name it is the call on the last cell's card."""
        from trainwatch.sandbox import permits

        run = self.notebook.runs[-1] if self.notebook.runs else None
        wanted = run.diagnosis.native_call if run and run.diagnosis else None
        call = call or wanted
        if call is None:
            raise Refused("The last cell's card names no call to allow. Name one, as in `%trainwatch allow h5py.File`.")
        if not re.fullmatch(r"\w+\.\w+", call):
            raise Refused("A call is named by its package and its own name, as in `%trainwatch allow h5py.File`.")
        permits.keep([*permits.allowed_calls(), call])
        print(f"`{call}` may now run in the trials of this folder. `%trainwatch disallow` takes that back.")
        error = getattr(sys, "last_value", None)
        if run and call == wanted and isinstance(error, BaseException) and id(error) == run.error_id:
            self.explain(run, error)
        else:
            print("It counts from the next run of the cell.")

    def disallow(self) -> None:
        from trainwatch.sandbox import permits

        calls = permits.allowed_calls()
        if not calls:
            raise Refused("No call is allowed in this folder.")
        permits.keep([])
        print(f"No longer allowed in this folder: {listing(f'`{call}`' for call in calls)}.")
