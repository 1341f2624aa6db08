"""A call of `parse_args` that has failed."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from typing import Any

from trainwatch.capture.crash import Crash
from trainwatch.libraries.others import parser_actions
from trainwatch.origin.command_line import PARSING
from trainwatch.origin.expr import Expr
from trainwatch.values import is_a


@dataclass(frozen=True)
class Parsing:
    call: Expr
    actions: list[Any]  # of the parser, and of the subcommand that is given
    complaint: str
    reads_the_kernels_line: bool

    @property
    def flags(self) -> list[str]:
        return [flag for action in self.actions for flag in action.option_strings]

    def action(self, name: str) -> Any:
        """The one that a complaint calls so; None if there is none."""
        for action in self.actions:
            choices = f"{{{','.join(action.choices)}}}" if type(action.choices) is dict else None
            if name in ("/".join(action.option_strings), action.metavar, action.dest, choices):
                return action
        return None


def failed_parsing(crash: Crash) -> Parsing | None:
    call = next((site for site in reversed(crash.sites) if site.called in PARSING), None)
    frames = [
        each for each in crash.frames if each.module == "argparse" and is_a(each["self"], "argparse.ArgumentParser")
    ]
    if call is None or not frames:
        return None
    complaints = [frame["message"] for frame in crash.frames if frame.function == "error"]
    complaints += [crash.message] if is_a(crash.error, "argparse.ArgumentError") else []
    complaint = next((each for each in complaints if type(each) is str), "")
    parsers = list({id(frame["self"]): frame["self"] for frame in frames}.values())
    actions = [action for parser in parsers for action in parser_actions(parser)]
    lists = (frame[name] for frame in frames for name in ("argv", "args"))
    words = next((each for each in lists if type(each) is list), [])
    actions += _of_subcommands(actions, frames[0]["args"])
    return Parsing(call, actions, complaint, _is_the_kernels(words))


def _of_subcommands(actions: list[Any], namespace: Any) -> list[Any]:
    """What a subcommand has left over is reported once it has returned."""
    tables = [action.choices for action in actions if type(action.choices) is dict]
    parsers = [each for table in tables for each in table.values() if is_a(each, "argparse.ArgumentParser")]
    known = vars(namespace) if is_a(namespace, "argparse.Namespace") else {}
    return [action for parser in parsers for action in parser_actions(parser) if action.dest in known]


def _is_the_kernels(words: list[Any]) -> bool:
    """`words` are all that the parser has got, or those that it has left over."""
    own = [word for word in sys.argv[1:] if word == "-f" or word.startswith("--f=")]
    return bool(own) and (own[0] in words or sys.argv[-1] in words)
