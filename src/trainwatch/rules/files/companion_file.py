"""A header file is there, but the file with its data is missing or cut short: `.mhd` and `.raw`, `.nhdr`, `.hdr`.

The header tells that file's name and size. The reader's error names only the header, and may call it missing.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from trainwatch.capture.workers import native
from trainwatch.evidence.files.folders import entries
from trainwatch.evidence.files.opened import opened
from trainwatch.model.phrases import count, sentences
from trainwatch.rules import Crash, Finding, rule
from trainwatch.values import path_of
from trainwatch.values.companions import Companion, companion_of

_FROM_THE_CODE = (TypeError, AttributeError, NameError, LookupError, ImportError, SyntaxError)
_QUOTED_OR_WORD = re.compile(r'"([^"\n]+)"|\'([^\'\n]+)\'|: ([^:\n]+\.\w+)\b|(\S+\.\w+)')
_MOST_HEADERS = 200


@rule("companion-file")
def companion_file(crash: Crash) -> Finding | None:
    if isinstance(crash.error, _FROM_THE_CODE) or not crash.sites:
        return None
    companion = next((each for each in _companions(crash) if each.defect), None)
    if companion is None:
        return None
    is_missing, header = companion.size is None, os.path.basename(companion.header)
    role, subject = f", the data of `{header}`,", "The header is there, but its data file"
    if companion.path == companion.header:
        role, subject = "", "It is there, but"
    printed = native.line_with(companion.size, companion.needed) if companion.size and companion.needed else None
    return Finding(
        f"`{companion.path}`{role} is {'missing' if is_missing else 'cut short'}",
        sentences(f"{subject} {companion.defect}.", _others(companion)),
        culprit=crash.site,
        evidence={"native output": f"`{printed}`"} if printed else {},
        advice="Download or unpack that file again, or take this sample out of the data.",
    )


def _companions(crash: Crash) -> Iterator[Companion]:
    """Of the headers that the failing call was given or names, and of the data files that it has read by itself."""
    is_reader = re.search("(?i)read|load|open", crash.site.called)
    operands = crash.site.operands if crash.site.called else []
    given = (path_of(crash.observe(each) if is_reader else each.value) for each in operands)
    named = ("".join(groups) for groups in _QUOTED_OR_WORD.findall(crash.message[:2000]))
    for path in dict.fromkeys(filter(None, (*given, *named))):
        yield from filter(None, [companion_of(path) if os.path.isfile(path) else None])
        yield from _described(path)
    if "reshape" in crash.message and (file := opened(crash)):
        yield from _described(file.path)


def _described(data: str) -> Iterator[Companion]:
    """What the headers of the same stem say of a data file."""
    stem = os.path.splitext(data)[0]
    for companion in filter(None, (companion_of(stem + end) for end in (".mhd", ".nhdr", ".hdr"))):
        if os.path.abspath(companion.path) == os.path.abspath(data):
            yield companion


def _others(companion: Companion) -> str:
    """Their sizes alone are compared, which takes no time."""
    folder, name = os.path.split(companion.header)
    headers = [each for each in entries(folder) if each.name.endswith(os.path.splitext(name)[1]) and each.name != name]
    others = [found for each in headers[:_MOST_HEADERS] if (found := companion_of(each.path))]
    broken = sum(each.size is None or each.size < (each.needed or 1) for each in others)
    return f"Data is lacking for {broken} of the {count(len(others), 'other header')} there too." if broken else ""
