"""Runs a script on copies, as `%run` would."""

from __future__ import annotations

import os
import shlex
import sys
from collections.abc import Callable
from typing import NamedTuple

from trainwatch.notebook.history import read_user_file
from trainwatch.notebook.source import Source
from trainwatch.sandbox.box import Sandbox

_PLAIN_OPTIONS = {"-i", "-t", "-e"}


class Script(NamedTuple):
    source: Source
    arguments: list[str]
    shares_variables: bool


def script_of(line: str) -> Script | None:
    """None for any other line, and for one that IPython would fill in, or run in a debugger or as a module."""
    if line.split()[:1] != ["%run"] or set(line) & set("${*?\\"):
        return None
    words = shlex.split(line)[1:]
    options = []
    while words and words[0] in _PLAIN_OPTIONS:
        options.append(words.pop(0))
    source = words and read_user_file(os.path.abspath(words[0].removesuffix(".py") + ".py"))
    return Script(source, words, "-i" in options) if source else None


def run_script(box: Sandbox, script: Script, version_of: Callable[[Source], Source]) -> None:
    """It belongs inside `box.run`."""
    source = version_of(script.source)
    own = {"__name__": "__main__", "__file__": source.file}
    namespace = box.namespace if script.shares_variables else box.shadow_of(own)
    namespace.update(own)
    box.undo.callback(setattr, sys, "argv", sys.argv)
    sys.argv = box.copy(sys).argv = list(script.arguments)
    try:
        for statement in source.tree.body:
            exec(box.compile(source, statement), namespace)
    except SystemExit as ending:
        if ending.code:
            raise
    box.namespace.update({name: value for name, value in namespace.items() if not name.startswith("__")})
