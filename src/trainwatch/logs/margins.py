"""Finds what a logger, a launcher or a container has put before each line, from its repetition alone.

The phrases of a traceback begin their lines, so what stands before them is a sample of the margin. In a text without
any, it is what all lines begin with. The samples give a pattern: its punctuation is fixed, and its fields may vary.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from trainwatch.logs.foreign import error_in
from trainwatch.logs.markers import ERROR_NAME

_WIDEST = 300
_MOST_STACKED = 3  # of margins that stand before different sets of lines; those of the same lines count as one
_MOST_KINDS = 4
_MOST_SAMPLES = 200

_FIELD = r"<?\w[\w./]*>?"
_TOKEN = re.compile(rf"{_FIELD}|\S")
_LEVEL = r"(?:(?i:trace|debug|info|notice|success|warn(?:ing)?|err(?:or)?|critical|fatal)|[DIWEF]\d{4,8})"
_FROM_A_LOGGER = re.compile(rf"\d:\d\d:\d|\b{_LEVEL}\b")
_PHRASE = re.compile(
    r"(?P<flush>(?<![\w.])(?:Original )?Traceback \(most recent call last\):|(?<![-\w])-{1,6}> \d|Cell In ?\["
    r"|(?<![\w.])\w{1,60} +Traceback \(most recent call last\)(?!:)"
    r"|Exception in thread \"|Caused by: |\bError in [\w.$:]+\(|Calls: \w|Execution halted)"
    r"|File \"[^\"]+\", line \d|File \S+:\d+, in |\+ Exception Group Traceback|\+-[+-]-{8}|\bat [\w.$]+\(\w+\.\w+:\d"
    rf"|(?P<error>(?<![\w.]){ERROR_NAME}: )"
)
_HINTS = re.compile(r"Traceback|File |-> |Cell In|Error|Exception|\+-|at \w+\.|Calls: |halted")


class _Sample(NamedTuple):
    line: int
    text: str  # with the space after it
    is_flush: bool = False  # whether the phrase after it is never indented
    is_sure: bool = True  # source code and sentences name errors too


def split_margins(lines: list[str]) -> list[tuple[str, str]]:
    """Each line as its margin, which may be empty, and the rest."""
    rests = lines
    for _ in range(_MOST_STACKED):
        patterns = _before_phrases(rests) + _before_all(rests)
        if not patterns:
            break
        margin = re.compile("|".join(patterns))
        rests = [line[found.end() :] if (found := margin.match(line, 0, _WIDEST)) else line for line in rests]
    return [(line[: len(line) - len(rest)], rest) for line, rest in zip(lines, rests)]


def _before_phrases(lines: list[str]) -> list[str]:
    """A margin stands before two phrases, and goes on in the line after one of them."""
    kinds: dict[tuple[str, ...], list[_Sample]] = defaultdict(list)
    for sample in _samples(lines):
        kinds[_punctuation(sample.text)].append(sample)
    repeated = [samples for samples in kinds.values() if len(samples) > 1 and any(each.is_sure for each in samples)]
    commonest = sorted(repeated, key=len, reverse=True)[:_MOST_KINDS]
    patterns: list[str] = []
    for samples in sorted(commonest, key=lambda samples: len(_punctuation(samples[0].text))):
        if any(re.match(shorter, samples[0].text) for shorter in patterns):
            continue  # the rest of it is the program's own text, or the next round's margin
        pattern = re.compile(_pattern(samples))
        following = (line for each in samples if each.is_sure for line in _next_line(lines, each.line))
        if any(pattern.match(line, 0, _WIDEST) for line in following):
            patterns.append(pattern.pattern)
    return patterns[::-1]


def _samples(lines: list[str]) -> Iterator[_Sample]:
    for number, line in enumerate(lines):
        phrase = _HINTS.search(line, 0, _WIDEST) and _PHRASE.search(line, 0, 2 * _WIDEST)
        if phrase and phrase.start() < _WIDEST and (before := line[: phrase.start()]).strip():
            yield _Sample(number, before, is_flush=bool(phrase["flush"]), is_sure=not phrase["error"])


def _next_line(lines: list[str], number: int) -> list[str]:
    return [line for line in lines[number + 1 : number + 3] if line.strip()][:1]


def _before_all(lines: list[str]) -> list[str]:
    """For scores, or native errors. Lines may share their own first words too, as in `class 3: recall 0.9`."""
    errors = [line for line in lines if "Error" in line or "error" in line or "Exception" in line][:20]
    chosen = [line[:_WIDEST] for line in lines[:_MOST_SAMPLES] + errors if line.strip()]
    for ends in _shared_ends(chosen)[::-1] if len(set(chosen)) > 2 else ():
        parts = [(line[:end], line[end:]) for line, end in zip(chosen, ends)]
        is_set_off = _FROM_A_LOGGER.search(parts[0][0]) and parts[0][0].endswith((" -", "|", "]"))
        first_words = {_shape(word) for _, rest in parts for word in _TOKEN.findall(rest)[:1]}
        if (errors or is_set_off) and len(first_words - {"0", "0.0", "nan", "inf"}) > 1:
            samples = [_Sample(0, margin + " " * (rest[:1] in " \t")) for margin, rest in parts]
            pattern = re.compile(_pattern(samples))
            if all(error_in(pattern.sub("", line[:_WIDEST]).strip()) for line in errors if error_in(line[:_WIDEST])):
                return [pattern.pattern]
    return []


def _shared_ends(lines: list[str]) -> list[list[int]]:
    """For each place up to which the lines begin alike, where that is in each of them."""
    places = []
    for tokens in zip(*map(_TOKEN.finditer, lines)):
        if len({_shape(token[0]) for token in tokens}) == 1:
            places.append([token.end() for token in tokens])
        elif not (all(_is_field(token[0]) for token in tokens) and _FROM_A_LOGGER.search(lines[0], 0, tokens[0].end())):
            break
    return places


def _pattern(samples: Sequence[_Sample]) -> str:
    """A word may vary if it does in the samples. In a logger's margin all may, as other modules log too."""
    texts = [sample.text for sample in samples[:_MOST_SAMPLES]]
    words_vary = bool(_FROM_A_LOGGER.search(texts[0]))
    pattern = rf"^(?![ \t]*{ERROR_NAME}:)"
    for tokens in zip(*map(_TOKEN.findall, texts)):
        shape, *others = {_shape(token) for token in tokens}
        is_word = shape != _LEVEL and re.search(r"[^\W\d]{2}", shape)
        if others or (is_word and words_vary):
            part = _FIELD
        else:
            part = shape if shape == _LEVEL else re.escape(shape).replace("0", r"\d+")
        pattern += rf"[ \t]*{part}" + (r"(?![\w./])" if _is_field(tokens[0]) else "")
    if all(text[-1].isspace() for text in texts):
        gap = max((len(each.text) - len(each.text.rstrip()) for each in samples if each.is_flush), default=1)
        pattern += rf"(?:[ \t]{{1,{gap}}}|$)"
    return pattern


def _punctuation(margin: str) -> tuple[str, ...]:
    return tuple("" if _is_field(token) else token for token in _TOKEN.findall(margin))


def _is_field(token: str) -> bool:
    return len(token) > 1 or token.isalnum() or token == "_"


def _shape(token: str) -> str:
    return _LEVEL if re.fullmatch(_LEVEL, token) else re.sub(r"\d+", "0", token)
