"""The outputs of a saved notebook, as one log."""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Iterator
from typing import Any

from trainwatch.logs.decoding import in_pieces
from trainwatch.logs.report import Unreadable

_START = re.compile(r'\s*\{\s*"(?:cells|nbformat\w*|metadata)"\s*:')
_LARGEST = 32_000_000  # characters, without images
_BASE64 = re.compile(r"(?<![A-Za-z0-9+/])([A-Za-z0-9+/]{8})[A-Za-z0-9+/]{500,}")  # its start may end an escape


def unpacked(pieces: Iterator[str]) -> Iterator[str]:
    """The pieces as they are, unless they make a notebook. A broken one is read as the text that it is."""
    head = list(itertools.islice(pieces, 1))
    if head and _START.match(head[0]):
        head = _without_images(itertools.chain(head, pieces))
        try:
            cells = json.loads("".join(head))["cells"]
            log = "".join(_printed(output) for cell in cells for output in cell.get("outputs", ())) or "No output."
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            pass
        else:
            return in_pieces(log)
    return itertools.chain(head, pieces)


def _without_images(pieces: Iterator[str]) -> list[str]:
    kept, size = [], 0
    for piece in pieces:
        kept.append(_BASE64.sub(r"\1", piece))
        size += len(kept[-1])
        if size <= _LARGEST:
            continue
        if any('"cell_type"' in piece for piece in kept):
            raise Unreadable(
                f"This notebook is over the limit of {_LARGEST // 10**6} MB, not counting its images. "
                "Save the output of the failed cell as a text file, which may have any size."
            )
        break
    return kept


def _printed(output: dict[str, Any]) -> str:
    if output.get("output_type") != "error":
        return "".join(output.get("text", ""))
    # Colab saves "ignored" as the message, so the traceback has the first word.
    text = "\n".join(output.get("traceback") or [f"{output.get('ename')}: {output.get('evalue')}"])
    return f"\n{text}\n```\n"  # the fence ends the message
