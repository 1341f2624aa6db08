"""A file is not at its path, and nothing nearby can stand for it.

The card says how much of the path exists and what is there, whether the path belongs to another machine, and whether an
archive nearby holds the file.
"""

from __future__ import annotations

import glob
import os
import re

from trainwatch.evidence.files.folders import archive_with, contents, nearby, parts_of
from trainwatch.evidence.files.paths import first_missing, shown, wanted_path
from trainwatch.libraries.others import START_PROGRAM
from trainwatch.model.phrases import sentences
from trainwatch.rules import Crash, Finding, rule
from trainwatch.values import path_of

_HOSTS = {
    "/content/drive": "It belongs to Google Drive as Colab mounts it.",
    "/content/gdrive": "It belongs to Google Drive as Colab mounts it.",
    "/content": "It belongs to Google Colab.",
    "/kaggle": "It belongs to Kaggle.",
    "../input": "That is where Kaggle attaches data.",
}
_HOMES = ("/home", "/Users", "/mnt", "/media", "/Volumes")  # every machine has its own folders in these


@rule("file-missing")
def file_missing(crash: Crash) -> Finding | None:
    wanted = wanted_path(crash)
    if wanted is None or not parts_of(wanted.path) or crash.frame(START_PROGRAM):
        return None
    path, gap = shown(wanted.path), first_missing(wanted.path)
    name, folder, culprit = parts_of(path)[-1], os.path.dirname(gap), wanted.culprit or crash.site
    everything = [] if wanted.is_written else nearby(wanted.path)
    if archive := archive_with(glob.escape(name), everything):
        title = f"`{name}` is still inside the archive `{archive}`"
        advice = f"Unpack it: `shutil.unpack_archive({archive!r})`."
        return Finding(title, f"`{path}` does not exist.", culprit, advice=advice)
    hosts = (text for start, text in _HOSTS.items() if path.startswith(f"{start}/") and not os.path.isdir(start))
    host = next(hosts, "")
    searched = "" if wanted.is_written else f"A search below the working directory found no `{name}`."
    drive = re.match(r"[A-Za-z]:(?=[\\/])", path)
    if (drive and not os.path.exists(drive[0])) or (path.startswith("/") and gap != path and folder in ("/", *_HOMES)):
        return Finding(
            f"`{path}` is an absolute path from another machine, or from a disk that is not mounted",
            sentences(f"Not even `{drive[0] if drive else gap}` exists here.", host, searched),
            culprit,
            advice=f"Give a path on this machine{'' if wanted.is_written else f', after copying `{name}` to it'}.",
        )
    is_folder_missing = gap.rstrip("/") != wanted.path.rstrip("/")
    return Finding(
        f"`{path}` does not exist" + (f", nor does the folder `{shown(gap)}`" if is_folder_missing else ""),
        sentences(host, contents(folder, os.path.basename(gap)), searched),
        culprit,
        evidence={} if os.path.isabs(path) else {"working directory": os.getcwd()},
        advice=f"Correct the path, or put `{name}` there.",
    )


@rule("folder-for-file")
def folder_for_file(crash: Crash) -> Finding | None:
    """A folder is opened as a file, or a file is listed as a folder."""
    path = path_of(getattr(crash.error, "filename", None))
    is_file = isinstance(crash.error, NotADirectoryError)
    if path and is_file and not os.path.exists(path):
        path = os.path.dirname(first_missing(path))
    if not path or not (os.path.isfile(path) if is_file else os.path.isdir(path)):
        return None
    if isinstance(crash.error, PermissionError) and (os.name != "nt" or crash.site.called in ("listdir", "scandir")):
        return None  # only Windows says that of opening a folder
    title = f"`{path}` is a {'file, not a folder' if is_file else 'folder, not a file'}"
    given = next((operand for operand in crash.site.operands if path_of(crash.observe(operand))), crash.site)
    return Finding(title, "" if is_file else contents(path), given.setting, advice="Correct the path.")
