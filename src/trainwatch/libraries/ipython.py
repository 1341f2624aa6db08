"""IPython and ipykernel."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from types import FrameType, ModuleType
from typing import Any, NamedTuple

OWN_NAMES = frozenset({"In", "Out", "_ih", "_oh", "_dh", "exit", "quit", "get_ipython"})  # in the user's namespace
_GENERATED = re.compile(r"_+|_i+|_i?\d+|__\w+__")


class Script(NamedTuple):
    module: ModuleType
    argv: tuple[str, ...]


def script_started_by(frame: FrameType) -> Script | None:
    """If this is the frame of `%run`."""
    if frame.f_code.co_name != "run" or frame.f_globals.get("__name__") != "IPython.core.magics.execution":
        return None
    own = frame.f_locals
    is_main = own.get("name") == "__main__" and all(name in own for name in ("main_mod", "filename", "args"))
    return Script(own["main_mod"], (own["filename"], *own["args"])) if is_main else None


def is_own_name(name: str) -> bool:
    """Whether IPython or Python has put it there, as with `_`, `_7` and `__builtins__`."""
    return name in OWN_NAMES or bool(_GENERATED.fullmatch(name))


def outputs(namespace: Mapping[str, Any]) -> dict[int, Any]:
    """The displayed results, even where the user has rebound `Out`."""
    found = namespace.get("_oh")
    return found if type(found) is dict else {}


def first_folder(namespace: Mapping[str, Any]) -> Any:
    """The working folder that the kernel started in, or None."""
    folders = namespace.get("_dh")
    return folders[0] if type(folders) is list and folders else None


def exit_code(namespace: Mapping[str, Any]) -> Any:
    """Of the last `!command`."""
    return namespace.get("_exit_code", 0)


def native_pipe(stream: Any) -> int | None:
    """The descriptor from which ipykernel reads what native code prints."""
    return getattr(stream, "_fid", None)


def close_silently(comm: Any) -> None:
    """Or else it would announce its end when it is collected."""
    comm._closed = True


def note_loaded(shell: Any, module: Any) -> None:
    """Tells `%autoreload` that a module has its file's new code. A reload would run its top level again."""
    reloader = getattr(shell.magics_manager.registry.get("AutoreloadMagics"), "_reloader", None)
    if module.__name__ in getattr(reloader, "modules_mtimes", ()):
        reloader.modules_mtimes[module.__name__] = os.stat(module.__file__).st_mtime  # type: ignore[union-attr]
