"""Code in the sandbox sets `sys.argv` on a copy of `sys`, where `argparse` would not look."""

from __future__ import annotations

import argparse
import contextlib
import sys
from typing import Any

from trainwatch.sandbox.copying import Copying
from trainwatch.sandbox.tripwires import replaced_in


def parse_the_copied_line(stack: contextlib.ExitStack, copier: Copying) -> None:
    def parse(real: Any, parser: Any, args: Any = None, namespace: Any = None) -> Any:
        return real(parser, vars(copier.copy(sys)).get("argv", sys.argv)[1:] if args is None else args, namespace)

    for name in ("parse_args", "parse_known_args"):
        stack.enter_context(replaced_in(copier.guard, argparse.ArgumentParser, name, parse))
