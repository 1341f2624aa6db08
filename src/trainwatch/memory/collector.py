"""Keeps Python's garbage collector out of a block. A collection walks every large container, and runs finalizers."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def collector_paused(*, then_collect_young: bool = False) -> Iterator[None]:
    """With `then_collect_young`, the cycles that the block has made go at its end, unless the collector was off."""
    was_enabled = gc.isenabled()
    try:
        gc.disable()
        yield
    finally:
        if was_enabled:
            if then_collect_young:
                gc.collect(1)  # the block may itself have collected the youngest
            gc.enable()
