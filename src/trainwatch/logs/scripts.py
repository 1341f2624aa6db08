"""A `%%bash` or `%%script` cell as lines of commands, and what its shell and its tools have complained of."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

Trouble = Literal["command", "file", "permission", "variable", "syntax", "signal"]

_HEAD = re.compile(r"(?:\s*%%time\b.*\n)?\s*%%(?P<magic>bash|sh|script|python[23]?|perl|ruby|pypy)\b(?P<options>.*)\n")
# `bash: line 3: ` or `sh: 3: `. Inside a function bash names `main` or `environment`. A script's own name is no shell.
_SHELL = re.compile(r"(?:(?:\S*/)?(?:ba|da|k|z)?sh|main|environment):(?: line)? ?(?P<line>\d+): (?P<said>.*)")
_NAME = r"['\"]?(?P<name>[^'\":]+)['\"]?"
_ABSENT = "No such file or directory"
_TROUBLES: tuple[tuple[Trouble, str], ...] = (
    ("command", r"(?:^|: )(?P<name>[^\s:]+): (?:command )?not found$"),
    ("command", r"command not found: (?P<name>\S+)$"),
    ("file", rf"can't open file {_NAME}: \[Errno 2\]"),
    ("file", r"(?:can't cd to|cannot (?:open|create)) (?P<name>[^':]+)(?:$|: No such file$|: Directory nonexistent)"),
    ("file", r"cannot find or open (?P<name>[^,]+),"),
    ("file", rf"'(?P<name>[^']+)'(?: for reading)?: {_ABSENT}$"),
    ("file", rf"(?:^|: )(?P<name>[^'\":]+): (?:Cannot open: )?{_ABSENT}$"),
    ("permission", rf"(?:^|: |(?=')){_NAME}: Permission denied$"),
    ("variable", r"(?P<name>\w+): (?:unbound variable|parameter not set)$"),
    ("syntax", r"^(?P<name>(?i:syntax error).*|unexpected EOF while.*)"),
    ("signal", r"^ *\d+ (?:Killed|Segmentation fault|Aborted|Terminated|Bus error|Illegal instruction)\b(?P<name>)"),
)
_TOOL = re.compile(r"[\w./+-]+(?: \(child\))?: ")  # a tool begins its complaint with its name
_MAY_END_EARLY = re.compile(
    r"(?m)(?<![\w./-])(?:set|exit|exec|source|kill|trap)(?![\w./(-])|^\s*\. |\A.* -\w*[eu]|:\?|<<"
)
_CLOSES_A_BLOCK = re.compile(r"\s*(?:(?:fi|done|esac)\b|[})\"'])")
_INNER_SHELL = re.compile(r"sh +-\w*c\b|\| *\w*sh\b")
_LAST_LINES = 200


@dataclass(frozen=True)
class Script:
    program: str  # such as `bash`, or what follows `%%script`
    options: str
    lines: dict[int, str]  # by their numbers in the cell
    offset: int  # how many lines of the cell come before it

    @property
    def commands(self) -> dict[int, str]:
        return {number: line for number, line in self.lines.items() if line.strip()[:1] not in ("", "#")}

    @property
    def last_command(self) -> int | None:
        """The line whose status a shell's script has, if nothing in it can end it sooner."""
        text = "\n".join([self.options, *self.commands.values()])
        if not (self.commands and re.match(r"\S*sh\b", self.program)) or _MAY_END_EARLY.search(text):
            return self.only_line("")
        number = max(self.commands)
        while self.lines.get(number - 1, "").endswith("\\"):
            number -= 1
        return None if _CLOSES_A_BLOCK.match(self.lines[number]) else number

    def only_line(self, pattern: str) -> int | None:
        numbers = [number for number, line in self.commands.items() if re.search(pattern, line)]
        return numbers[0] if len(numbers) == 1 else None

    def line_with(self, word: str) -> int | None:
        return self.only_line(_as_a_word(word))

    def variable_for(self, stream: str) -> str | None:
        """The one that `--out` or `--err` names."""
        found = re.search(rf"--{stream}[ =](\w+)", self.options)
        return found[1] if found else None


@dataclass(frozen=True)
class Complaint:
    trouble: Trouble
    name: str  # of the command, the file or the variable
    text: str
    line: int | None  # of the cell


def script_of(cell: str) -> Script | None:
    """None for a cell of Python."""
    if (head := _HEAD.match(cell)) is None:
        return None
    offset = head[0].count("\n")
    program = head["options"].strip() if head["magic"] == "script" else head["magic"]
    return Script(program, head["options"], dict(enumerate(cell[head.end() :].split("\n"), offset + 1)), offset)


def complaints(script: Script, errors: str) -> Iterator[Complaint]:
    """In the order in which they were printed."""
    for text in (line.strip() for line in errors.splitlines()[-_LAST_LINES:] if len(line) < 1000):
        shell = _SHELL.fullmatch(text)
        if not _TOOL.match(text) or re.match(r"[\w.]*(?:Error|Exception|Warning):", text):
            continue
        matches = ((trouble, re.search(pattern, shell["said"] if shell else text)) for trouble, pattern in _TROUBLES)
        trouble, found = next((each for each in matches if each[1]), ("file", None))
        if found and (shell or trouble in ("file", "permission") or re.search(r": (?:line )?\d+: ", text)):
            name = found["name"]
            is_a_path = trouble == "command" and "/" in name
            yield Complaint("file" if is_a_path else trouble, name, text, _line(script, trouble, name, text))


def _line(script: Script, trouble: Trouble, name: str, text: str) -> int | None:
    """A shell that the script has started counts its own lines, so the number has to fit."""
    shell = _SHELL.fullmatch(text)
    number = int(shell["line"]) + script.offset if shell else 0
    line, has_inner_shell = script.lines.get(number), any(map(_INNER_SHELL.search, script.lines.values()))
    if trouble in ("syntax", "signal"):
        return number if line and not has_inner_shell else None
    if line and (re.search(_as_a_word(name), line) or ("$" in line and not has_inner_shell)):
        return number
    words = name, name.rpartition("/")[2] or name, *([] if shell else [text.partition(":")[0]])  # the last is the tool
    return next(filter(None, map(script.line_with, words)), None)


def _as_a_word(text: str) -> str:
    return rf"(?<![\w.-]){re.escape(text)}(?![\w.-])"
