"""One sample's file is damaged, so that reading it fails, or gives `None` and a later line fails.

The card names the file, the damage and what the image library printed. The file has to be replaced. For an
`ImageFolder`, to leave it out is a choice.
"""

from __future__ import annotations

import ast
import re

from trainwatch.capture.workers.study import studied_sample, study_of
from trainwatch.evidence.loading.samples import neighbours, sample_name
from trainwatch.logs import Failure, Report
from trainwatch.model.phrases import capital, sentences
from trainwatch.repair.remedies.image_folders import running_folder, without_file
from trainwatch.rules import Crash, Finding, reader, rule


@rule("damaged-sample")
def damaged_sample(crash: Crash) -> Finding | None:
    sample, study = studied_sample(crash), study_of(crash)
    if not (sample and study and study.damage) or study.is_missing or study.is_common or study.loads_now:
        return None
    odd = next(iter(study.differences), None)
    lead = f"{odd.expr} gives {odd.here} for it, and then " if odd and odd.expr.node is not crash.site.node else ""
    failing = crash.site.at(crash.site.node.iter) if isinstance(crash.site.node, ast.For) else crash.site
    folder, others = running_folder(crash), "" if sample.index is None else neighbours(study)
    return Finding(
        f"{capital(sample_name(crash, sample))} fails because its file is damaged",
        sentences(f"`{study.file}` {study.damage}.", f"{lead}{failing} raises `{crash.type}`.", others),
        culprit=odd.expr if odd else crash.site,
        fixes=without_file(crash, sample.samples.holder if folder is None else folder, study.file or ""),
        advice="Download or export that file again, or take it out of the data. Other files may be damaged too.",
    )


_DECODER = re.compile(
    r"libpng error: (?P<cut>Read Error|PNG input buffer is incomplete|Not enough image data)"
    r"|libpng error: (?:IDAT|bad adaptive)[^\n]{0,40}|(?P<jpeg>Premature end of JPEG file)"
)


@reader("damaged-sample")
def after_the_decoder(found: re.Match[str], failure: Failure, report: Report) -> Finding | None:
    """The decoder's own line, or an error about a missing image that comes straight after one."""
    is_symptom = failure.language != "native"
    near = "\n".join(failure.before.split("\n")[-12:]) if is_symptom else f"{failure.type}: {failure.message}"
    if not (said := _DECODER.search(near)):
        return None
    kind = "JPEG" if said["jpeg"] else "PNG"
    symptom = "the empty array" if "zero-size" in failure.message else f"the `{failure.type}`"
    return Finding(
        f"A {kind} file is {'truncated' if said['cut'] or said['jpeg'] else 'damaged'}, so it cannot be decoded",
        sentences(
            f"The decoder printed `{said[0]}`, and the reader then gives `None` or an empty image.",
            f"So {symptom} that follows is only the symptom." if is_symptom else "",
            "Likely: A download, a copy or a conversion was cut short.",
        ),
        advice="To find the file, read every image and label file once: "
        "`[p for p in paths if cv2.imread(p) is None]`. Then make or fetch those files again.",
    )
