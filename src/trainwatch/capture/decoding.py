"""The image on which a decoder has failed. Its frames tell, whichever datasets and wrappers lie around it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from trainwatch.capture.crash import Crash, message_of
from trainwatch.capture.stack import Entry, entries
from trainwatch.libraries import decoders
from trainwatch.origin.expr import Expr
from trainwatch.values import is_a, path_of
from trainwatch.values.images import UNDECODABLE, Defect, content_defect, image_defect

# These words are about the data, also where its structure shows no damage, as in a TIFF.
_BAD_DATA = re.compile(r"(?i)truncated|(broken|unrecognized) data stream|broken PNG|corrupt")
_MOST_VARIABLES = 2000


@dataclass(frozen=True, eq=False)
class Undecoded:
    decoder: str
    path: str | None  # None where no file in reach has these bytes
    defect: Defect | None
    cell: dict[str, Any] | None = None  # where a `datasets.Dataset` has it


def undecoded(error: BaseException, stack: Any, site: Expr | None = None) -> Undecoded | None:
    """None unless a decoder has raised the error. `site` is the user's call that has led to it."""
    if not is_a(error, OSError, SyntaxError, RuntimeError) or (isinstance(error, OSError) and error.errno):
        return None
    frames = list(entries(stack))[::-1]
    inputs = ((decoders.decoder_of(*_place(frame)), frame) for frame in frames)
    found = ((decoder, decoders.input_of(frame.f_locals)) for decoder, frame in inputs if decoder)
    decoder, given = next((each for each in found if each[1] is not None), ("", None))
    if given is None:
        return None
    cell = next(filter(None, (decoders.stored_image(*_place(frame), frame.f_locals) for frame in frames)), None)
    path: str | None
    if isinstance(given, str):
        path, defect = given, image_defect(given)
    else:
        near = () if cell else _paths_near(frames, site)
        path, defect = next((each for each in near if _holds(each, given)), None), content_defect(given)
    if defect is None and _BAD_DATA.search(message_of(error)):
        defect = UNDECODABLE
    return Undecoded(decoder, path, defect, cell)


def undecoded_in(crash: Crash) -> Undecoded | None:
    return undecoded(crash.error, crash.stack, crash.site if crash.sites else None)


def holder_of_cell(crash: Crash) -> Any:
    """The innermost `datasets.Dataset` whose method was running, or None."""
    return next((frame["self"] for frame in reversed(crash.frames) if is_a(frame["self"], "datasets.Dataset")), None)


def paths_behind(site: Expr) -> Iterator[str]:
    """Those that the arguments of a call have, or were made from."""
    for argument in (*site.arguments, *site.keywords.values()):
        for step in (argument, *argument.trail()):
            yield from filter(None, (path_of(part.value) for part in step.walk()))


def _place(frame: Entry) -> tuple[str, str]:
    return str(frame.f_globals.get("__name__")), frame.f_code.co_name


def _paths_near(frames: list[Entry], site: Expr | None) -> Iterator[str]:
    if site:
        yield from paths_behind(site)
    for frame in frames:
        values = list(frame.f_locals.values())[-_MOST_VARIABLES:]
        yield from filter(None, (path_of(value) for value in values if is_a(value, str, "pathlib.PurePath")))


def _holds(path: str, data: bytes) -> bool:
    try:
        if not os.path.isfile(path) or os.path.getsize(path) != len(data):
            return False
        with open(path, "rb") as file:
            return file.read() == data
    except OSError:
        return False
