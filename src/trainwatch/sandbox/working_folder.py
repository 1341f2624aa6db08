"""Lets a run work in another folder. A process has only one, so it is put back, and no other thread may be at work."""

from __future__ import annotations

import os
import re
import sys
import sysconfig
import threading
import traceback
from os import chdir  # the real one: a run finds a tripwire in `os`
from types import FrameType

from trainwatch.sandbox.box import Sandbox

# Their threads open no file by a relative path.
_KERNELS_OWN = re.compile(r"ipykernel|IPython|jupyter_client|zmq|tornado|anyio|trainwatch|tqdm|debugpy|.*pydev.*")
_STANDARD = (os.path.join(sysconfig.get_path("stdlib"), ""), "<frozen ")


def work_in(box: Sandbox, folder: str) -> None:
    """Until the run ends. It belongs inside `box.run`."""
    others = (frame for thread, frame in sys._current_frames().items() if thread != threading.get_ident())
    if any(map(_may_use_files, others)):
        box.guard.stop("another thread is running, and would find itself in the new folder too")
    box.undo.callback(_go_back, os.getcwd(), dict(sys.path_importer_cache))
    chdir(folder)


def _may_use_files(top: FrameType) -> bool:
    return not all(_is_plumbing(frame) for frame, _ in traceback.walk_stack(top))


def _is_plumbing(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    is_standard = file.startswith(_STANDARD) and "-packages" not in file
    return is_standard or bool(_KERNELS_OWN.fullmatch(str(frame.f_globals.get("__name__")).partition(".")[0]))


def _go_back(folder: str, finders: dict[str, object]) -> None:
    """Python remembers what a relative entry of `sys.path` has led to."""
    chdir(folder)
    for entry in sys.path_importer_cache.keys() - finders.keys():
        del sys.path_importer_cache[entry]
