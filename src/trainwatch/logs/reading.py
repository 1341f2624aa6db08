"""Reads text, a stream or many files into one report, in which each fault stands once."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

from trainwatch.logs import cleaning, decoding, markers, notebooks, sieve, tracebacks
from trainwatch.logs.report import Failure, Report, Unreadable

_MOST_FAULTS = 100
_MOST_REPEATS = 20_000
_MOST_TEXT = 1_000_000
_LOG_NAME = re.compile(r"(?i)\.(?:log|txt|out|err|stdout|stderr|[oe]?\d+)$|^[^.]+$")
_RANK_IN_PATH = re.compile(r"(?i)(?:rank|worker(?:log)?|task|proc)[-_.= ]?(\d{1,7})|attempt_\d+/(\d{1,7})/")


def read_text(text: str) -> Report:
    reader = _Reader()
    reader.read(decoding.pieces_of_text(text))
    return reader.report()


def read_stream(file: IO[bytes]) -> Report:
    reader = _Reader()
    reader.read(decoding.pieces_of_file(file))
    return reader.report()


def read_paths(paths: Sequence[Path]) -> Report:
    """A folder stands for the logs in it and below it. Among several files, a number in the path is the rank."""
    files = list(dict.fromkeys(file for path in paths for file in (_logs_in(path) if path.is_dir() else [path])))
    reader = _Reader()
    for file, rank in zip(files, _ranks(files)):
        try:
            with file.open("rb") as stream:
                reader.read(decoding.pieces_of_file(stream), rank)
        except Unreadable as error:
            if file in paths:
                raise Unreadable(f"{file}: {error}") from None
    return reader.report()


def _logs_in(folder: Path) -> list[Path]:
    files = (file for file in folder.rglob("*") if _LOG_NAME.search(file.name) and file.is_file())
    found = [file for file in files if not any(part.startswith(".") for part in file.relative_to(folder).parts)]
    if not found:
        raise Unreadable(f"{folder} holds no log. A log's name ends in .log, .txt, .out, .err or a number.")
    return sorted(found, key=lambda file: re.sub(r"\d+", lambda number: number[0].zfill(12), file.as_posix()))


def _ranks(files: list[Path]) -> list[int | None]:
    """What follows a word such as `rank`, or else the one number that counts the files from 0."""
    if len(files) < 2:
        return [None] * len(files)
    named = [_RANK_IN_PATH.findall(file.as_posix()) for file in files]
    ranks = [int("".join(found[-1])) if found else None for found in named]
    if len(set(ranks) - {None}) > 1:
        return ranks
    numbers = [[int(number) for number in re.findall(r"\d{1,9}", file.as_posix())][::-1] for file in files]
    for place in range(max(map(len, numbers))):
        ranks = [each[place] if place < len(each) else None for each in numbers]
        distinct = set(ranks) - {None}
        if len(distinct) > 1 and distinct == set(range(len(distinct))):
            return ranks
    return [None] * len(files)


class _Reader:
    def __init__(self) -> None:
        self._report = Report()
        self._texts: list[str] = []
        self._size = 0

    def read(self, pieces: Iterator[str], rank: int | None = None) -> None:
        passages, left_out = sieve.passages(notebooks.unpacked(pieces))
        self._report.is_partial |= left_out
        if rank is not None:
            self._report.ranks.add(rank)
        has_enough = self._size >= _MOST_TEXT  # of what stands around errors, from earlier files
        if has_enough:
            passages = [part for part in map(sieve.narrowed, passages) if part]
        for passage in passages:
            for tag, stream in cleaning.streams(passage).items():
                lines = markers.structured(stream.lines)
                if not has_enough:
                    self._texts.append("\n".join(lines))
                    self._size += len(self._texts[-1])
                self._read_stream(stream, lines, rank if tag is None else tag)

    def report(self) -> Report:
        self._report.text = "\n".join(self._texts)
        if not self._report.text.strip():
            raise Unreadable("The text is empty. Give a log, a traceback or a saved notebook.")
        return self._report

    def _read_stream(self, stream: cleaning.Stream, lines: list[str], rank: int | None) -> None:
        if rank is not None:
            self._report.ranks.add(rank)
        timed: set[Failure] = set()
        failures = tracebacks.failures_in(lines)
        for number, failure in enumerate(failures, 1):
            if len(self._report.failures) == _MOST_FAULTS and number < len(failures):
                self._report.is_partial = True
                continue
            failure.rank = rank
            first = next((known for known in self._report.failures if known.is_same_fault(failure)), failure)
            if first not in timed and len(timed) < _MOST_FAULTS:
                timed.add(first)
                failure.time = stream.time_of("".join(failure.lines[:1])[:40] or failure.type)
            self._add(failure, first)

    def _add(self, failure: Failure, first: Failure) -> None:
        failures = self._report.failures
        if first is failure:
            if len(failures) == _MOST_FAULTS:  # the error that ended the run comes last, so that place stays open
                self._report.is_partial = True
                failures.pop()
            failures.append(failure)
        elif failure.frames and not first.frames:  # a title or a sentence has quoted it before
            failure.repeats, first.repeats = [first, *first.repeats], []
            failures[failures.index(first)] = failure
        elif len(first.repeats) < _MOST_REPEATS:
            first.repeats.append(Failure(failure.type, [failure.message[:400]], rank=failure.rank, time=failure.time))
