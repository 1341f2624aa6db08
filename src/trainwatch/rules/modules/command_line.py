"""`argparse` refuses a command line that the notebook has written: a flag, a choice or a value, or one that is missing.

The patch corrects the spelling of a flag or a choice, or the form of a value, in the string where it stands.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from trainwatch.evidence.code.parsing import Parsing, failed_parsing
from trainwatch.model.phrases import capital, listing, sentences
from trainwatch.origin import command_line, texts
from trainwatch.origin.command_line import Word
from trainwatch.plan.edits import Change
from trainwatch.repair.rewriting.expressions import rewritten
from trainwatch.rules import Crash, Expr, Finding, Fix, edits, rule
from trainwatch.spelling.nearest import equally_near
from trainwatch.spelling.same import is_spelling

_FLAG = re.compile(r"--?[A-Za-z][\w-]*")
_BAD_VALUE = re.compile(
    r"argument (?P<name>\S+): invalid (?P<kind>choice|\w+ value): '?(?P<word>.*?)'?(?: \(choose .*)?$"
)
_MOST_LISTED = 8


@rule("command-line")
def refused_command_line(crash: Crash) -> Finding | None:
    parsing = failed_parsing(crash)
    if parsing is None or parsing.reads_the_kernels_line:
        return None
    line = command_line.parsed_by(parsing.call)
    words = list(line.words) if line else []
    if isinstance(crash.error, TypeError):
        return _no_text(words)
    if not parsing.complaint:
        return None
    place = words[-1].letters[0].host if words and words[-1].letters else crash.sites[0]
    place = line.opening.host if line and line.opening else place
    finding = _one_string(parsing) or _flags(parsing, words) or _value(parsing, words)
    return finding or _missing(parsing, place) or _refused(parsing, words, place)


def _no_text(words: list[Word]) -> Finding | None:
    items = [word.item for word in words if word.item and type(word.item.value) is not str and not _is_built(word.item)]
    if not items:
        return None
    changes = [
        edits.replace(item, edits.literal(item.text)) if item.text == repr(item.value) else edits.wrap(item, "str(")
        for item in items
    ]
    title = f"A command line holds only strings, and {items[0]} is none"
    cause = "argparse makes each value from its text."
    return Finding(title, cause, items[0], [Fix("Pass it as a string", changes, needs_proof=True)])


def _is_built(item: Expr) -> bool:
    """A string that `%` or `format` makes, whose value cannot be read."""
    return item.called == "format" or bool(item.operands and type(item.operands[0].value) is str)


def _one_string(parsing: Parsing) -> Finding | None:
    given = parsing.call.argument("args", 0)
    if given is None or type(given.value) is not str:
        return None
    title = f"argparse needs a list of words, but {given} is one string"
    cells = [step for step in given.aliases() if not step.source.file and not step.part]
    place = cells[0] if cells else given
    fixes = [] if re.search("[\"']", given.value) else [Fix("Split it", [edits.append(place, ".split()")])]
    return Finding(title, "It takes each letter for a word.", place, fixes, advice="Split it with `shlex.split`.")


def _flags(parsing: Parsing, words: list[Word]) -> Finding | None:
    """A misspelt flag that is required is reported as missing."""
    slips = [
        (word, typed, meant)
        for word, typed, meant in _unknown_flags(parsing, words)
        if parsing.complaint.startswith("unrecognized") or any(each.rstrip("=") in parsing.complaint for each in meant)
    ]
    changes = [[_respelling(word, typed, each) for each in meant] for word, typed, meant in slips]
    if not slips or not all(change for each in changes for change in each):
        return None
    _, typed, meant = slips[0]
    others = [each[0] for each in changes[1:] if len(each) == 1 and each[0]]
    also = [f"`{each[0]}`" for _, _, each in slips[1:] if len(each) == 1]
    fixes = [
        Fix(f"Write {listing([f'`{flag}`', *also])}", [change, *others], is_rival=len(meant) > 1, is_traced=True)
        for flag, change in zip(meant, changes[0])
        if change
    ]
    title = f"There is no option `{typed}`; the nearest is {listing([f'`{each}`' for each in meant], joiner='or')}"
    if typed.endswith(" "):
        title = f"`{typed.strip()}` and its value are in one string, which argparse takes for one word"
    return Finding(title, _options(parsing), fixes[0].changes[0].span, fixes)


def _unknown_flags(parsing: Parsing, words: list[Word]) -> Iterator[tuple[Word, str, list[str]]]:
    flags = parsing.flags
    for word in words:
        if str(word) == "--":
            return
        typed = found[0] if (found := _FLAG.match(str(word))) else ""
        if typed in flags and re.fullmatch(r" \S+", str(word)[len(typed) :]):
            yield word, f"{typed} ", [f"{typed}="]
        elif typed and typed not in flags and not (typed[:2] == "--" and any(each.startswith(typed) for each in flags)):
            by_name = {flag.lstrip("-"): flag for flag in flags}
            if meant := _meant(typed.lstrip("-"), list(by_name)):
                yield word, typed, [by_name[name] for name in meant]


def _meant(typed: str, names: list[str]) -> list[str]:
    if typed in names:
        return [typed]
    return [name for name in equally_near(typed, names) or names if is_spelling(typed, name)]


def _respelling(word: Word, typed: str, new: str) -> Change | None:
    found = texts.respelt(word.letters[: len(typed)], new)
    return found and rewritten(*found)


def _value(parsing: Parsing, words: list[Word]) -> Finding | None:
    said = _BAD_VALUE.match(parsing.complaint)
    action = parsing.action(said["name"]) if said else None
    if said is None or action is None:
        return None
    name, typed = max(action.option_strings or [action.dest], key=len), said["word"]
    name = "The command" if name.startswith("==") else f"`{name}`"
    if said["kind"] == "choice":
        choices = list(action.choices) if type(action.choices) in (list, tuple, set, dict, type({}.keys())) else []
        meant = _meant(typed, [each for each in choices if type(each) is str])
        title = f"{name} has no choice `{typed}`" + (f"; the nearest is `{meant[0]}`" if len(meant) == 1 else "")
        cause = f"It takes {listing((f'`{each}`' for each in choices), _MOST_LISTED, 'or')}." if choices else ""
    else:
        meant = _as_number(typed, action.type)
        needs = "a whole number" if action.type is int else "a number" if action.type is float else ""
        title, cause = f"{name} takes {needs or 'another value'}, but is given `{typed}`", ""
    places = _places(words, typed, action)
    changes = {new: texts.respelt(places[0], new) for new in meant} if len(places) == 1 else {}
    fixes = [
        Fix(f"Write `{new}`", [rewritten(*found)], is_rival=len(meant) > 1, is_traced=True)
        for new, found in changes.items()
        if found
    ]
    written = (texts.piece_of(places[0], typed) or places[0][0].host.setting) if places else parsing.call
    return Finding(title, cause, written, fixes)


def _places(words: list[Word], typed: str, action: Any) -> list[texts.Text]:
    """Where a value is written. Another option may have the same one."""
    found: list[texts.Text] = []
    flag = ""
    for word in words:
        flag = named[0] if (named := _FLAG.match(str(word))) else flag
        is_its = not action.option_strings or (flag and any(each.startswith(flag) for each in action.option_strings))
        if typed and is_its and str(word) in (typed, f"{flag}={typed}"):
            found.append(word.letters[-len(typed) :])
    return found


def _as_number(typed: str, kind: object) -> list[str]:
    """The same number in a form that `int` or `float` reads."""
    if kind is int and re.fullmatch(r"\d{1,12}(\.0|(\.\d+)?[eE]\+?\d)", typed) and float(typed).is_integer():
        return [str(int(float(typed)))]
    if kind is int and re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", typed):
        return [typed.replace(",", "")]
    return [typed.replace(",", ".")] if kind is float and re.fullmatch(r"0,\d+|\d+,\d{1,2}", typed) else []


def _missing(parsing: Parsing, place: Expr) -> Finding | None:
    named = parsing.complaint.partition("arguments are required: ")[2]
    if not named:
        return None
    missing = listing(f"`{name}`" for name in named.split(", "))
    action = parsing.action(named.split(", ")[0])
    helps = f"Its help says: {action.help.rstrip('.')}." if action and type(action.help) is str else ""
    cause = sentences(f"The parser in {parsing.call.where} requires it.", helps[:200])
    return Finding(f"The command line lacks {missing}", cause, place, advice=f"Pass a value for {missing}.")


def _refused(parsing: Parsing, words: list[Word], place: Expr) -> Finding:
    named = re.split(r"[\s=:/]+", parsing.complaint)
    word = next((each for each in words if each.letters and str(each).partition("=")[0] in named), None)
    written = word and (texts.piece_of(word.letters, str(word)) or word.item)
    extra = parsing.complaint.partition("unrecognized arguments: ")[2]
    title = f"The parser has no place for `{extra[:80]}`" if extra else capital(parsing.complaint[:160])
    return Finding(title, _options(parsing), written or place)


def _options(parsing: Parsing) -> str:
    own = [max(action.option_strings, key=len) for action in parsing.actions if action.option_strings]
    shown = listing((f"`{flag}`" for flag in own if flag != "--help"), _MOST_LISTED)
    return f"The parser in {parsing.call.where} has {shown}." if shown else ""
