"""Several versions of CUDA are on one search path, so a library may load parts of each."""

from __future__ import annotations

import re

from trainwatch.logs import Report
from trainwatch.logs.landmarks import CUDA_FOLDER
from trainwatch.model.phrases import listing
from trainwatch.rules import Finding, notice

_SEARCH_PATH = re.compile(
    r"(?m)(?:^|\s)(Path|PATH|LD_LIBRARY_PATH|java\.library\.path) ?[:=]((?:.|\n(?![\w.()]+ ?[:=] ))*)"
)


@notice("several-cudas")
def on_one_path(report: Report) -> Finding | None:
    for name, path in _SEARCH_PATH.findall(report.text) if report.failures and CUDA_FOLDER.search(report.text) else ():
        versions = list(dict.fromkeys(CUDA_FOLDER.findall(path[:10_000])))
        if len(versions) > 1:
            return Finding(
                f"Several CUDA versions are on the path: {listing(versions)}",
                f"`{name}` lists {versions[0]} first. A library can then load parts of different versions. The text "
                "does not show that this caused the error.",
                advice="Keep only the version that the engine was built for on the path.",
            )
    return None
