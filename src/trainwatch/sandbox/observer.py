"""`Observer`: what the owner of a sandbox learns of a run, and how it steers it."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from types import FrameType
from typing import Any

from trainwatch.notebook.source import Source
from trainwatch.values import UNKNOWN


class Observer:
    """Watches a run. The default sees nothing and changes nothing."""

    watched: tuple[Source, ast.stmt] | None = None  # the statement that `passed` reports on
    is_quick = False  # whether the run may spare what is large
    was_cut = False
    has_fake_tensors = False  # whether torch's tensors take no memory
    traces_constants = False  # whether `traces` is asked about them too

    def traces(self, source: Source, node: ast.expr | ast.stmt) -> bool:
        """Whether `seen` is called for this node."""
        return False

    def seen(self, source: Source, node: Any, value: Any) -> None:
        """An expression gave a value, or a simple statement has begun."""

    def in_place_of(self, value: Any) -> Any:
        """What a traced expression gives."""
        return value

    def passed(self) -> None:
        """The watched statement ran without an error."""

    def loop(self, source: Source, node: ast.For, items: Iterable[Any], frame: FrameType) -> Iterable[Any]:
        """What a `for` loop iterates over in place of `items`."""
        return items

    def has_substitute(self, source: Source, node: ast.Assign) -> bool:
        """Whether `substitute` is asked if the run stops in this statement."""
        return False

    def substitute(self, source: Source, node: Any, frame: FrameType) -> Any:
        """A value to assign, with which the run goes on. `UNKNOWN` lets it stop."""
        return UNKNOWN

    def takes_turn(self, loop: str, may_differ: bool = True) -> bool:
        """Whether a loop inside a library's trainer may take another step."""
        return True
