"""The difference between two versions of a text, word by word."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass

from trainwatch.notebook.source import Source
from trainwatch.plan.diff import changed_lines

_TOKEN = re.compile(r"""(?P<prefix>[rbfRBF]{0,2})(?P<string>"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')|\w+|\S""")
_FIELD_OR_TEXT = re.compile(r"\{[^{}]*\}|[^{}]+")
_OPTION = re.compile(r"--?[A-Za-z]")  # so begins a command line, whose words count one by one
_COMMAND_WORD = re.compile(r"[^\s=]+")


@dataclass(frozen=True)
class Token:
    text: str  # of a string, without its quotes
    is_string: bool
    start: int
    end: int

    @property
    def is_word(self) -> bool:
        return self.is_string or self.text.isidentifier()


def replacements(old: Source, new: Source, only_words: bool = False) -> Iterator[tuple[list[Token], list[Token]]]:
    """Each run of tokens that has gone, with those that stand in its place. Either may be empty."""
    for first, last, new_first, new_last in changed_lines(old, new):
        before, after = _tokens(old, first, last, only_words), _tokens(new, new_first, new_last, only_words)
        matcher = difflib.SequenceMatcher(None, [t.text for t in before], [t.text for t in after], autojunk=False)
        for kind, start, end, new_start, new_end in matcher.get_opcodes():
            if kind != "equal":
                yield before[start:end], after[new_start:new_end]


def _tokens(source: Source, first: int, last: int, only_words: bool) -> list[Token]:
    tokens = _tokens_between(source.text, source.offset(first + 1), source.offset(last + 1))
    return [token for token in tokens if token.is_word or not only_words]


def _tokens_between(text: str, start: int, end: int) -> Iterator[Token]:
    for found in _TOKEN.finditer(text, start, end):
        if not found["string"]:
            yield Token(found[0], False, *found.span())
        elif _OPTION.match(found["string"], 1) and "{" not in found[0]:
            words = _COMMAND_WORD.finditer(text, found.start("string") + 1, found.end() - 1)
            yield from (Token(word[0], True, *word.span()) for word in words)
        elif "f" not in found["prefix"].lower():
            yield Token(found["string"][1:-1], True, *found.span())
        else:
            for piece in _FIELD_OR_TEXT.finditer(text, found.start("string") + 1, found.end() - 1):
                if piece[0].startswith("{"):
                    yield from _tokens_between(text, *piece.span())
                else:
                    yield Token(piece[0], True, *piece.span())
