"""The line of a cell that changes the working folder. Its path is absolute, so a second run changes nothing."""

from __future__ import annotations

import ast
import contextlib
import os
import re
from pathlib import Path

_BARE = r"[\w/:.+-]+"
_QUOTED = r'[^"\\${}]+'  # IPython fills in `$name` and `{name}`, also between quotes
_LINE = re.compile(rf'%cd (?:({_BARE})|"({_QUOTED})")|os\.chdir\((.+)\)')


def lines_into(folder: str) -> list[str]:
    """`%cd`, or plain Python for a path that the magic would not take as text."""
    path = Path(os.path.abspath(folder)).as_posix()
    if re.fullmatch(_BARE, path):
        return [f"%cd {path}"]
    if re.fullmatch(_QUOTED, path) and path.isprintable():
        return [f'%cd "{path}"']
    return ["import os", f"os.chdir({path!r})"]


def folder_of(line: str) -> str | None:
    """Where such a line leads; None for any other line."""
    found = _LINE.fullmatch(line)
    if found is None:
        return None
    path = found[1] or found[2]
    with contextlib.suppress(ValueError, SyntaxError, TypeError):
        path = path or ast.literal_eval(found[3])
    return path if type(path) is str and os.path.isabs(path) and os.path.isdir(path) else None
