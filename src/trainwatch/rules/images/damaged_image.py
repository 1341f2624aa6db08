"""Pillow or torchvision cannot decode an image. The card names its file, and says what it holds or how it is damaged.

For an image in a Hugging Face dataset it gives the row too. For an `ImageFolder`, to leave the file out is a choice.
"""

from __future__ import annotations

from typing import Any

from trainwatch.capture.decoding import Undecoded, holder_of_cell, undecoded_in
from trainwatch.evidence.loading.image_search import refused_in_a_worker
from trainwatch.libraries import decoders
from trainwatch.origin.objects import name_of
from trainwatch.repair.remedies.image_folders import running_folder, without_file
from trainwatch.rules import Crash, Finding, rule
from trainwatch.values.images import UNDECODABLE, image_defect


@rule("damaged-image")
def damaged_image(crash: Crash) -> Finding | None:
    image = undecoded_in(crash) or _searched(crash)
    if image is None or image.defect is None:
        return None
    row = _row(crash, image.cell) if image.cell else None
    if image.path:
        advice = "Fetch the file again." if image.defect.kind == "damaged" else "Read only the image files."
        return Finding(
            f"{image.decoder} cannot read '{image.path}', which {image.defect.account}",
            f"It is in {row}." if row else "",
            crash.site,
            without_file(crash, running_folder(crash), image.path),
            advice=advice,
        )
    if image.cell is None:
        return None
    name = f" '{image.cell['path']}'" if image.cell["path"] else ""
    return Finding(
        f"{image.decoder} cannot read the image{name} in {row or 'the dataset'}",
        f"It {image.defect.account}.",
        crash.site,
        advice="Build the dataset again from a whole file, or leave that row out with `select`.",
    )


def _searched(crash: Crash) -> Undecoded | None:
    path = next(iter(refused_in_a_worker(crash)), None)
    if path is None:
        return None
    return Undecoded("Pillow", path, image_defect(path) or UNDECODABLE, {"bytes": None, "path": path})


def _row(crash: Crash, cell: dict[str, Any]) -> str | None:
    """A number is of use only with the name of the dataset, as each shuffle and split counts anew."""
    dataset = holder_of_cell(crash)
    name = None if dataset is None or not crash.sites else name_of(crash.sites[0].scope, dataset)
    row = decoders.row_of(dataset, cell) if name else None
    return None if row is None else f"row {row} of `{name}`"
