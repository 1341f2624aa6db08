"""TensorFlow cannot decode a file of a `tf.data` pipeline. The card names it, and says how it is damaged.

To skip its batch is a choice.
"""

from __future__ import annotations

from trainwatch.capture.decoding import paths_behind
from trainwatch.evidence.keras.feeds import pipeline_of
from trainwatch.evidence.keras.use import running_pipeline
from trainwatch.evidence.loading.image_search import search
from trainwatch.libraries import decoders, keras
from trainwatch.model.phrases import count, listing, sentences
from trainwatch.rules import Crash, Finding, Fix, costs, edits, rule
from trainwatch.values import is_a
from trainwatch.values.images import IMAGE_SUFFIXES, image_defect

_ADVICE = "Fetch such files again, or take them out of the data."
_TELLING = 200  # the texts of a column that tell whether it has the images


@rule("tf-bad-image")
def bad_image(crash: Crash) -> Finding | None:
    if crash.site.called.startswith("decode_"):
        bad = search(crash, list(dict.fromkeys(paths_behind(crash.site))), decoders.tensorflow_complaint).bad
        return Finding(_title(bad[0]), culprit=crash.site, advice=_ADVICE) if len(bad) == 1 else None
    dataset = running_pipeline(crash)
    if dataset is None or not is_a(dataset.value, keras.DATASET):
        return None
    columns = filter(_lists_images, decoders.text_columns(dataset.value))
    files = list(dict.fromkeys(path for column in columns for path in column))
    found = search(crash, files, decoders.tensorflow_complaint)
    if not found.bad:
        return None
    first, *others = found.bad
    cause = sentences(
        f"{dataset.expr} lists {count(len(files), 'file')}.",
        f"The first {found.seen} were checked." if found.seen < len(files) else "",
        f"The same error comes from {listing((f'{path!r}' for path in others), 4)}." if others else "",
    )
    cost = costs.rows("Each batch that holds such a file may be left out.")
    fix = Fix("Skip what cannot be decoded", [edits.append(dataset.expr, ".ignore_errors()")], cost=cost)
    source = next(
        (step for step in pipeline_of(dataset.expr) if "from_" in step.called or "list_" in step.called), None
    )
    return Finding(_title(first), cause, source or dataset.expr, [fix], advice=_ADVICE)


def _lists_images(texts: list[str]) -> bool:
    return 2 * sum(text.lower().endswith(IMAGE_SUFFIXES) for text in texts[:_TELLING]) >= len(texts[:_TELLING])


def _title(path: str) -> str:
    defect = image_defect(path)
    return f"'{path}' {defect.account}" if defect else f"TensorFlow cannot decode '{path}'"
