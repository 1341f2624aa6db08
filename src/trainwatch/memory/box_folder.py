"""Where the black boxes lie."""

from __future__ import annotations

from pathlib import Path

from trainwatch.machine.folders import cache_folder


def box_folder() -> Path:
    return cache_folder() / "black-box"


def has_records() -> bool:
    """Whether some kernel is in a slow cell, or has died in one."""
    try:
        return any(box_folder().iterdir())
    except OSError:
        return False
