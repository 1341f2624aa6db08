"""A script that `%run` had started: how it was started, and the same surroundings for the rest of it."""

from __future__ import annotations

import contextlib
import itertools
import sys
import traceback
from types import CodeType, FrameType
from typing import Any

from trainwatch.libraries.ipython import Script, is_own_name, script_started_by

_MOST_CALLERS = 5  # between `%run` and the script


def script_behind(top_level: FrameType) -> Script | None:
    """IPython reports a script's error without the frames above it, but the script's own frame still has them."""
    for frame, _ in itertools.islice(traceback.walk_stack(top_level), _MOST_CALLERS + 1):
        script = frame.f_locals["script"] if frame.f_code is go_on.__code__ else script_started_by(frame)
        if script:
            return script if top_level.f_globals is vars(script.module) else None
    return None


def go_on(script: Script, folder: str, rest: CodeType, namespace: dict[str, Any], notebook: dict[str, Any]) -> None:
    """As `%run` does, it gives the script's variables to the notebook, also after an error."""
    before = dict(namespace)
    with contextlib.ExitStack() as stack:
        stack.callback(setattr, sys, "argv", sys.argv)
        sys.argv = list(script.argv)
        if folder not in sys.path:
            sys.path.insert(0, folder)
            stack.callback(_leave_path, folder)
        if namespace is vars(script.module):  # pickle looks there for the script's classes
            stack.callback(sys.modules.__setitem__, "__main__", sys.modules["__main__"])
            sys.modules["__main__"] = script.module
        namespace["__name__"] = "__main__"
        try:
            exec(rest, namespace)
        except SystemExit as ending:
            if ending.code:
                raise
        finally:
            changed = (name for name, value in namespace.items() if name not in before or before[name] is not value)
            notebook.update({name: namespace[name] for name in changed if not is_own_name(name)})


def _leave_path(folder: str) -> None:
    if folder in sys.path:
        sys.path.remove(folder)
