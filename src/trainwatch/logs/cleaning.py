"""Takes away what terminals, loggers, mail and Markdown add to a log, and sorts its lines by rank."""

from __future__ import annotations

import html
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from trainwatch.logs.margins import split_margins

_ESCAPE = r"(?:\x1b|\\(?:u001[bB]|x1[bB]|033|e)|\^\[|[\ufffd\u241b\u2190]|#033)"
_COLOUR = re.compile(
    rf"\x1b\][^\x07\x1b\n]{{0,500}}(?:\x07|\x1b\\)|\x1b\(B|{_ESCAPE}\[[\d;?]{{0,30}}[A-Za-z]"
    rf"|\[\d\d?(?:;\d{{1,3}}){{0,8}}m(?!\])"
)
_TAG = re.compile(r"<a href=[^>\n]{1,600}>|</a>|</?(?:pre|code|details|summary|p|b)>|</?(?:span|font)\b[^>\n]{0,200}>")
# Colab makes a link of each frame's file, and a paste into GitHub keeps it.
_LINK = re.compile(
    r"\[((?:In ?\[\d+\]|[^\[\]\n]){1,400})\]\((?:https?://localhost|https://[\w.-]{1,200}colab|vscode-"
    r"|file:)[^)\s]{0,800}\)"
)
_TYPOGRAPHY = {
    **dict.fromkeys("\u2018\u2019", "'"),
    **dict.fromkeys("\u201c\u201d", '"'),
    **dict.fromkeys("\xa0\u202f\u2009\u3000\u2502", " "),
    **dict.fromkeys("\ufeff\u200b\u200e\u200f\xad\0\b", ""),
    **dict.fromkeys("\r\u2028\x85\x0c", "\n"),
    "\u2771": "-->",  # Rich's mark on the failing line
    "\u2026": "...",
}
_JSON_LINE = re.compile(
    r'(?m)^[ \t]*(?:[\[,]?\{.{0,300}?"(?:data|log|message|msg)": ?)?"((?:[^"\\\n]|\\.)*)"(?:,|,?".*|[,}].*)?$'
)
_JSON_ESCAPES = {"n": "\n", "r": "\n", "t": "\t", "u003c": "<", "u003e": ">"}

_CLOCK = r"\d\d:\d\d:\d\d(?:[.,]\d{1,9})?"
_STAMP = rf"(?P<date>\d{{4}}[-/]\d\d[-/]\d\d|\d\d/\d\d/\d{{4}}|[A-Z][a-z]{{2}} [ \d]\d)?[T ]?(?P<clock>{_CLOCK})"
_RANK = r"\[(?:rank|default) ?(?P<rank>\d{1,7})\]:|\[\d+,(?P<mpi>\d{1,7})\]<std(?:err|out)>:"
_STAMP_OR_RANK = re.compile(f"{_STAMP}|{_RANK}")
# These need not repeat: quoting, exception groups, pytest, a time stamp and a rank.
_KNOWN_MARGIN = re.compile(
    r"(?: {0,8}(?:>(?!>> )|[|](?= |$)|E(?=   )"
    rf"|\[?{_STAMP}(?:Z| ?[+-]\d\d:?\d\d| UTC| [AP]M)?\]?:?|{_RANK})[ \t]?){{0,8}}"
)
_TAG_IN_LINE = re.compile(r"(?<=[^\n:])(?=\[rank\d{1,7}\]:)")
_GLOG = re.compile(rf"\[?[EWIF](?:\d{{4}})?(?P<date>\d{{3,4}}) (?P<clock>{_CLOCK})")
_SRUN = re.compile(r" {0,4}(?P<rank>\d{1,5}): ")
_PROGRESS = re.compile(
    r"(?:(?!Error|File ).){0,80}?(?:\d%\|[^|]{0,300}\|[^\[]{0,40}\[[^\]]{0,300}\]|\dit \[[^\]]{0,200}\])"
    r"| *\d+/\d+ (?:\[[=>.]+\]|\u2501+)(?:(?!Traceback|---|[A-Z]\w{2,30}Error: [A-Za-z']).)*"
)


@dataclass
class Stream:
    """The lines of one rank, or those of none."""

    lines: list[str] = field(default_factory=list)
    times: list[str] = field(default_factory=list)  # for each line, the latest time stamp up to it

    def add(self, line: str, time: str) -> None:
        self.lines.append(line)
        self.times.append(time or (self.times[-1] if self.times else ""))

    def time_of(self, fragment: str) -> str:
        if not self.times or not self.times[-1]:
            return ""
        return next((time for line, time in zip(self.lines, self.times) if fragment in line), "")


def streams(passage: str) -> dict[int | None, Stream]:
    text = _plain(passage)
    found: dict[int | None, Stream] = {}
    by_srun = _is_labelled_by_srun(text)
    was_dated = False
    for margin, line in _lines(text, by_srun):
        rank, date, clock = _rank_and_time(margin, line)
        label = _SRUN.match(margin) if by_srun else None
        if ("%|" in line or "it [" in line or "/" in line[:12]) and (bar := _PROGRESS.match(line)):
            line = line[bar.end() :]
            if not line.strip():
                continue
        rank = int(label["rank"]) if label and rank is None else rank
        stream = found.get(rank) or found.setdefault(rank, Stream())
        if date and not was_dated:
            stream.add("", "")  # a logger's line is no part of the message above it
        was_dated = bool(date)
        stream.add(line.rstrip(), clock and f"{date} {clock.replace(',', '.')}".strip())
    return found


def _plain(text: str) -> str:
    if re.search(r'\\n *File \\?"|\A\{"(?:log|message)":|\\u001b\[|most recent call last\):?\\n', text):
        text = _JSON_LINE.sub(lambda line: line[1].removesuffix("\\n"), text)
        text = re.sub(r'\\(u003[ce]|[nrt"\'\\])', lambda each: _JSON_ESCAPES.get(each[1], each[1]), text)
    text = _COLOUR.sub("", text.replace("\r\r\n", "\n").replace("\r\n", "\n"))
    if text.count("\n\n") > 3 and not re.search(r"[^\n]\n[^\n]", text):  # every line end is doubled
        text = text.replace("\n\n", "\n")
    text = re.sub(r"<br ?/?>\n?", "\n", _TAG.sub("", text))
    text = _LINK.sub(r"\1", text) if "](" in text else text
    if re.search("&(?:quot|lt|gt|#39|#x27|nbsp);", text):
        text = re.sub(r"&#?\w{2,6};", lambda entity: html.unescape(entity[0]), text)
    for character, plain in _TYPOGRAPHY.items():
        text = text.replace(character, plain)
    if "**" in text:
        text = re.sub(r"(?<![\w*])\*\*([a-z]{2,20})\*\*(?![\w*])", r"__\1__", text)
        text = re.sub(r"\*\*(\w{1,60}(?:Error|Exception)\b[^*\n]{0,2000})\*\*", r"\1", text)
    if "\\_\\_" in text or "\\<" in text:
        text = re.sub(r"\\([_<>*\[\]])", r"\1", text)
    if "init" in text:  # Markdown takes the underscores of `__init__` for emphasis
        text = re.sub(r"init(?<!\winit)(?=\(\) (?:got|missing|takes|call|should)|\.py\b)", "__init__", text)
    return text


def _lines(text: str, by_srun: bool) -> Iterator[tuple[str, str]]:
    """The margin of each line, and the line itself. A rank may begin its line before another has ended its own."""
    for margin, rest in split_margins(text.split("\n")):
        if by_srun and not margin and (label := _SRUN.match(rest)):
            margin, rest = label[0], rest[label.end() :]
        for line in _TAG_IN_LINE.split(rest) if "[rank" in rest else [rest]:
            known = _KNOWN_MARGIN.match(line)
            end = known.end() if known else 0
            yield margin + line[:end], line[end:]
            margin = ""


def _rank_and_time(margin: str, line: str) -> tuple[int | None, str, str]:
    """The rank, the date and the time of day."""
    rank, date, clock = None, "", ""
    for found in _STAMP_OR_RANK.finditer(margin):
        if number := found["rank"] or found["mpi"]:
            rank = int(number)
        else:
            date, clock = found["date"] or "", found["clock"]
    if not clock and (glog := _GLOG.match(line)):
        clock = glog["clock"]
    return rank, date, clock


def _is_labelled_by_srun(text: str) -> bool:
    """`srun --label` numbers lines by rank. Line numbers look the same, but do not repeat."""
    labels = Counter(re.findall(r"(?m)^ {0,4}(\d{1,5}): .{0,200}?(?:File \"|Traceback \(|\[rank)", text))
    return bool(labels) and sum(labels.values()) >= 2 * len(labels)
