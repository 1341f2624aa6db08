"""Follows a value through `argparse`: to its word on the command line, or else to its default.

The parser is mostly gone with the function that made it, so the options are read from the calls of `add_argument`.
"""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from trainwatch.origin import building, command_line, rivals, texts
from trainwatch.origin.command_line import PARSING, Line
from trainwatch.origin.texts import Text
from trainwatch.values import UNKNOWN, is_plain

if TYPE_CHECKING:
    from trainwatch.origin.expr import Expr, Scope

NAMESPACE = "argparse.Namespace"


@dataclass(frozen=True, eq=False)
class Option:
    call: Expr  # of `add_argument`
    names: list[str]

    @property
    def dest(self) -> object:
        if "dest" in self.call.keywords:
            return self.call.keywords["dest"].value
        return next((name for name in self.names if name[:2] == "--"), self.names[0]).lstrip("-").replace("-", "_")

    @property
    def label(self) -> str:
        return max(self.names, key=len)

    @property
    def is_flag(self) -> bool:
        return self.label.startswith("-")

    @property
    def takes_one_word(self) -> bool:
        given = self.call.keywords
        return all(name not in given or given[name].text[1:-1] == usual for name, usual in _ONE_WORD.items())

    def value_of(self, word: str, held: Any) -> Any:
        """`UNKNOWN` where the word does not give the live value."""
        kind = self.call.keywords["type"].value if "type" in self.call.keywords else str
        if kind is int or kind is float or kind is str:
            with contextlib.suppress(ValueError):
                value = kind(word)
                return value if held is UNKNOWN or (type(held) is kind and held == value) else UNKNOWN
        return word if is_plain(held) and type(held) is not bool and str(held) == word else UNKNOWN


_ONE_WORD = {"action": "store", "nargs": "?"}


def option_behind(holder: Expr, name: str, held: Any, use: Expr | None = None) -> Expr | None:
    """What has set one value of a namespace. `use` reads it, and takes an edit that no command line can hold."""
    call = _parsing(holder)
    options = _options(call) if call else _declared(holder.scope)
    option = next((each for each in options if each.dest == name), None)
    if option is None:
        return None
    default = option.call.keywords.get("default")
    line = command_line.parsed_by(call) if call and option.takes_one_word else None
    if line is None:
        return default if default and rivals.gives(default, held) else None
    if (text := _given(option, options, line, held)) is not None:
        return _written(option, text, held, use)
    if default is None or rivals.is_refuted(default.setting, held):
        return None
    return _left_out(option, default, line, use) or default


def is_parsed(holder: Expr) -> bool:
    return _parsing(holder) is not None


def _parsing(holder: Expr) -> Expr | None:
    made = holder.setting
    return made.whole if made.called in PARSING and made.part == ((0,) if "known" in made.called else ()) else None


def _options(call: Expr) -> list[Option]:
    """Those of the function that parses come first, and then those of the one that has made its parser."""
    maker = (call.receiver or call).setting
    near = [each for scope in (call.scope, maker.scope) for each in scope.everything() if each.called == "add_argument"]
    return [*filter(None, map(_option, near)), *_declared(maker.scope), *_declared(call.scope)]


def _declared(scope: Scope) -> list[Option]:
    return list(filter(None, map(_option, building.calls_named(scope, "add_argument"))))


def _option(call: Expr) -> Option | None:
    names = [each.value for each in call.arguments if type(each.value) is str]
    return Option(call, names) if names else None


def _given(option: Option, options: list[Option], line: Line, held: Any) -> Text | None:
    """The last word for it, as in argparse. A positional one is known by its value."""
    if not option.is_flag:
        alike = [word.letters for word in line.words if option.value_of(str(word), held) is not UNKNOWN]
        return alike[0] if len(alike) == 1 and held is not UNKNOWN else () if alike else None
    flags, found = {name for each in options for name in each.names}, None
    for word, following in zip(line.words, (*line.words[1:], None)):
        flag, equals, _ = str(word).partition("=")
        if flag == "--":
            break
        is_cut_short = flag[:2] == "--" and flag not in flags and any(name.startswith(flag) for name in option.names)
        if flag in option.names or is_cut_short:
            found = word.letters[len(flag) + 1 :] if equals else following.letters if following else ()
        elif flag[:2] in option.names and flag not in flags:  # `-b128`
            found = word.letters[2:]
    return found


def _written(option: Option, text: Text, held: Any, use: Expr | None) -> Expr | None:
    value = option.value_of(texts.spelt(text), held)
    if value is UNKNOWN or not text:
        return None
    host = text[0].host
    is_formatted = all(letter.host is host and letter.start < 0 for letter in text)
    if is_formatted and str(host.value) == texts.spelt(text):
        return host
    return texts.piece_of(text, value, use, option.label)


def _left_out(option: Option, default: Expr, line: Line, use: Expr | None) -> Expr | None:
    """A project's default serves all its users, so another value goes on the notebook's command line."""
    opening, source = line.opening, option.call.source
    is_order_free = source.words.isdisjoint(("add_subparsers", "REMAINDER")) and "--" not in map(str, line.words)
    if not (opening and source.file and option.is_flag and is_order_free):
        return None
    kind = option.call.keywords["type"].value if "type" in option.call.keywords else str
    if type(default.value) is not kind or kind is bool:
        return None
    around = (f"{opening.before}{option.label}=", opening.after)
    at = opening.offset
    return opening.host.piece(default.value, at, at, use=use, option=option.label, default=default, around=around)
