"""The cards for a `%%bash` or `%%script` cell, from what it has printed and the status that it has ended with."""

from __future__ import annotations

import os
import re
import signal
from collections.abc import Iterator
from dataclasses import replace

from trainwatch.kernel.commands import LAUNCHER, Ended, cards_of
from trainwatch.logs.scripts import Complaint, Script, complaints
from trainwatch.model.diagnosis import Diagnosis, Error, Fact, Span
from trainwatch.model.phrases import shortened
from trainwatch.notebook.source import Source
from trainwatch.spelling.nearest import clear_nearest

_COMPLAINT = "Shell error"
_LONGEST_QUOTE = 200
_MOST_NEIGHBOURS = 5000
# The rule, the headline and the advice.
_WORDS = {
    "command": (
        "command-not-found",
        "The shell cannot find the command `{}`",
        "Check its spelling, or install it. The cell has the kernel's `PATH`, and does not read `~/.bashrc`.",
    ),
    "file": (
        "file-missing",
        "`{}` does not exist, as seen from where the command ran",
        "Print `pwd` and `ls` before that command. A `cd` in another cell does not last; `%cd` does.",
    ),
    "permission": (
        None,
        "The script has no permission for `{}`",
        "Look at it with `ls -l`. A script needs `chmod +x`.",
    ),
    "variable": (
        None,
        "The shell variable `{}` is not set",
        "The cell sees neither Python's variables nor those of another cell's shell. Set it with `%env`.",
    ),
    "syntax": (None, "The shell cannot parse the script", "Look for an open quote, bracket or block up to that line."),
}


def script_cards(source: Source, script: Script, status: int, output: str, errors: str) -> list[Diagnosis]:
    """The last error comes first, as the status is that of the last command. Only a failed cell always has a card."""
    errors = re.sub("[\u2018\u2019]", "'", errors)  # some tools quote as the locale does
    said = list(complaints(script, errors))
    text = f"{output}\n\n{errors}" if status else errors
    command = "\n".join(script.lines.values()) if "python" not in script.program else ""
    read = [card for card in cards_of(Ended(command, status, text)) if _is_of_use(card, said)]
    cards = [_placed(card, source, script, status, said) for card in read]
    if status:
        own = {each.name: each for each in said if each.trouble != "signal"}.values()
        cards += (_of_complaint(each, source, script) for each in own)
        cards.sort(key=lambda card: _printed_at(card, text), reverse=True)
        survived = {Error(_COMPLAINT, each.text) for each in own if _may_be_survived(each, script, status, errors)}
        if not cards or cards[0].error in survived:
            cards.insert(0, _of_status(source, script, status, errors, said))
    facts = (Fact("exit status", _in_words(status)),) if status else ()
    return [_with_facts(card, facts if card is cards[0] else ()) for card in cards]


def _with_facts(card: Diagnosis, facts: tuple[Fact, ...]) -> Diagnosis:
    details = tuple(fact for fact in card.details if fact.label != "exit status")
    return replace(card, evidence=(*card.evidence, *facts), details=details)


def _is_of_use(card: Diagnosis, said: list[Complaint]) -> bool:
    """A log's reading takes a short text for one message, and lacks the name and the line that a complaint has."""
    is_said = card.rule == "command-not-found" and any(each.trouble in ("command", "file") for each in said)
    return card.error is not None and not is_said


def _printed_at(card: Diagnosis, text: str) -> int:
    """The end, for what only the status tells."""
    message = card.error.message[:40] if card.error else ""
    found = re.finditer(r"\s+".join(map(re.escape, message.split())), text) if message else ()
    return max((each.start() for each in found), default=len(text))


def _may_be_survived(complaint: Complaint, script: Script, status: int, errors: str) -> bool:
    """A script goes on after a command has failed, so a complaint need not be why it has failed."""
    tool = re.split(r"[: ]", complaint.text)[0]
    if not errors.strip().rpartition("\n")[2].startswith(tool) or _signal_of(status):
        return True
    if re.search(r"\|\| *(?:true|:|echo)", script.lines.get(complaint.line or 0, "")):
        return True
    is_earlier = None not in (complaint.line, script.last_command) and complaint.line != script.last_command
    return is_earlier and complaint.trouble not in ("syntax", "variable")


def _placed(card: Diagnosis, source: Source, script: Script, status: int, said: list[Complaint]) -> Diagnosis:
    """With the cell's own lines for code that stands in it, and else with the line that has started the program."""
    here_document = script.only_line(rf"{LAUNCHER}.*<<")
    offset = script.offset if "python" in script.program else here_document

    def in_cell(span: Span) -> Span:
        return source.span(span.line + offset) if span.file == "<stdin>" and offset else span

    stack = tuple(map(in_cell, card.stack))
    culprit, failed_at = (span and in_cell(span) for span in (card.culprit, card.failed_at))
    if culprit is None or culprit.file:
        line = next(filter(None, _starters(card, script, status, said)), None)
        failed_at = source.span(line) if line else failed_at
    return replace(card, culprit=culprit or failed_at, failed_at=failed_at, stack=stack)


def _starters(card: Diagnosis, script: Script, status: int, said: list[Complaint]) -> Iterator[int | None]:
    """The lines that may have started what has failed, the surest first."""
    if not card.stack:
        yield from (each.line for each in reversed(said) if each.trouble == "signal")
        kind = card.error.type if card.error else ""
        if kind in ("Killed", "Fatal error") and _signal_of(status):
            yield _ending_line(script, status)
        elif kind == "pip error":
            yield script.only_line(r"\bpip[\d.]* install")
    for span in card.stack:
        name = os.path.basename(span.file or "")
        yield script.only_line(rf"{LAUNCHER}.*(?<![\w.-]){re.escape(name)}\b") if name else None
    if card.stack and not any(re.search(r"\.sh\b|\bmake\b", line) for line in script.commands.values()):
        yield script.only_line(LAUNCHER)
    yield script.only_line("")


def _of_complaint(complaint: Complaint, source: Source, script: Script) -> Diagnosis:
    rule, title, advice = _WORDS[complaint.trouble]
    span = source.span(complaint.line) if complaint.line else None
    evidence = [Fact("it printed", _quoted(complaint.text))]
    if complaint.trouble == "file" and (near := _near_file(complaint.name, script)):
        evidence.append(Fact("nearest name", f"`{near}`"))
    error = Error(_COMPLAINT, complaint.text)
    return Diagnosis(
        rule, error, title.format(complaint.name), "", tuple(evidence), span, advice=advice, failed_at=span
    )


def _near_file(path: str, script: Script) -> str | None:
    """The script starts in the kernel's folder. Once it has left that, only a full path can be followed."""
    folder, name = os.path.split(path)
    has_moved = any(re.search(r"\b(?:cd|pushd) ", line) and path not in line for line in script.commands.values())
    if (has_moved and not os.path.isabs(path)) or os.path.lexists(path):
        return None
    try:
        with os.scandir(folder or ".") as entries:
            near = clear_nearest(name, [entry.name for entry, _ in zip(entries, range(_MOST_NEIGHBOURS))])
    except (OSError, ValueError):
        return None
    return near and os.path.join(folder, near)


def _of_status(source: Source, script: Script, status: int, errors: str, said: list[Complaint]) -> Diagnosis:
    signalled = (each.line for each in reversed(said) if each.trouble == "signal" and _signal_of(status))
    line = next(signalled, None) or _ending_line(script, status)
    last = errors.strip().rpartition("\n")[2].strip()
    span = source.span(line) if line else None
    return Diagnosis(
        None,
        Error("CalledProcessError", f"The script returned the exit status {status}."),
        f"The script has ended with the exit status {status}",
        "Its output does not show the cause for certain. The status is that of the last command that ran.",
        (Fact("last on stderr", _quoted(last)),) if last else (),
        span,
        advice="" if span else "Begin the script with `set -x`, which prints each command before it runs.",
        failed_at=span,
    )


def _ending_line(script: Script, status: int) -> int | None:
    return script.only_line(rf"\bexit\W+{status}\b") or script.last_command


def _quoted(line: str) -> str:
    return "`" + shortened(line.replace("`", "'"), _LONGEST_QUOTE) + "`"


def _signal_of(status: int) -> str | None:
    return next((each.name for each in signal.Signals if status in (-each.value, 128 + each.value)), None)


def _in_words(status: int) -> str:
    name = _signal_of(status)
    if name is None:
        return str(status)
    return (
        f"{status}: {name} has ended it" if status < 0 else f"{status}, which a shell gives when {name} ends a command"
    )
