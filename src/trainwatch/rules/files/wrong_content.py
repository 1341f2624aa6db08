"""A file is empty, or holds something other than its reader expects: a web page for a download, an archive for text.

The card tells that from the file's first bytes.
"""

from __future__ import annotations

import os
import re

from trainwatch.evidence.code.nodes import library_called
from trainwatch.evidence.files.opened import opened
from trainwatch.rules import Crash, Finding, Mismatch, costs, rule
from trainwatch.values.images import image_format, other_format

_FAILED_DOWNLOADS = ("a web page", "a Git LFS pointer")
_READERS = {"a pickle": "read_pickle", "a Parquet file": "read_parquet"}
_PACKED = (".gz", ".zip", ".bz2", ".xz", ".zst")  # pandas unpacks these


@rule("wrong-content")
def wrong_content(crash: Crash) -> Finding | None:
    file = opened(crash)
    if file is None:
        return None
    if not file.start.strip():
        advice = "Write or fetch it again. A file is emptied as soon as it is opened with mode `w`."
        return Finding(f"{file} is empty", culprit=file.call, advice=advice)
    kind = other_format(file.start) or ((image := image_format(file.start)) and f"a {image} image")
    if kind == "a ZIP archive" and crash.type == "BadZipFile":
        cause = "It begins like a ZIP archive, but lacks the directory at its end."
        return Finding(f"{file} is cut short", cause, file.call, advice="Fetch it again.")
    is_expected = file.call.called.startswith("read_") and file.path.endswith(_PACKED)
    is_checkpoint = kind == "a ZIP archive" and "torch" in map(library_called, (file.call, crash.site))
    is_its_reader = crash.site.called == "load" and kind in ("a pickle", "a NumPy array")
    if not kind or is_expected or is_checkpoint or is_its_reader or file.call.called == _READERS.get(kind):
        return None
    is_download = kind in _FAILED_DOWNLOADS
    advice = "Fetch the real file: the download gave this in its place." if is_download else "Use a reader for that."
    title = f"{file} is {kind}, which `{crash.site.called or file.call.called}` cannot read"
    reader = "read_excel" if file.path.endswith((".xlsx", ".xls")) else _READERS.get(kind)
    cost = costs.guess("A pickle can run any code as it loads.") if kind == "a pickle" else None
    is_a_table = reader and library_called(file.call) == "pandas" and not is_download
    needs = [Mismatch.function(file.call, f"pandas.{reader}").costing(cost).doubted()] if is_a_table else []
    return Finding(title, culprit=file.call, advice=advice, mismatches=needs)


@rule("unreadable-content")
def unreadable_content(crash: Crash) -> Finding | None:
    """Any other reader fails on a file that is empty, or is a web page or a pointer in place of the data."""
    file = opened(crash) if crash.raised_in_library and re.search("read|load|open", crash.site.called) else None
    if file is None or file.call.node is not crash.site.node or getattr(crash.error, "errno", None):
        return None
    kind = other_format(file.start) if file.start else "empty (0 bytes)"
    if file.start and kind not in _FAILED_DOWNLOADS:
        return None
    title = f"`{file.path}` is {kind}, so `{crash.site.called}` cannot read it"
    return Finding(title, culprit=file.call, advice="Write or fetch it again.")


@rule("file-cut-short")
def file_cut_short(crash: Crash) -> Finding | None:
    """A reader reaches the end of a file before the end of its data, as after a download or a save that broke off."""
    file = opened(crash)
    if file is None or not file.start:
        return None
    size = os.path.getsize(file.path)
    cause = f"It ends after {size} bytes, in the middle of its data, as when a download or a save breaks off."
    return Finding(f"`{file.path}` is incomplete", cause, file.call, advice="Write or fetch it again.")
