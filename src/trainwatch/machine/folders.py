"""Where trainwatch keeps its own files."""

from __future__ import annotations

import os
import sys
from pathlib import Path


def cache_folder() -> Path:
    usual = {"win32": os.environ.get("LOCALAPPDATA") or "~/AppData/Local", "darwin": "~/Library/Caches"}
    base = os.environ.get("XDG_CACHE_HOME") or usual.get(sys.platform, "~/.cache")
    return Path(os.path.expanduser(base), "trainwatch")
