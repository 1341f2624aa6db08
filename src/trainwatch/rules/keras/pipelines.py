"""A `tf.data` pipeline or an image loader cannot give its batches."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterator
from pathlib import Path

from trainwatch.evidence.keras.feeds import Feed, pipeline_of
from trainwatch.evidence.keras.running import running
from trainwatch.evidence.keras.use import model_use, running_pipeline
from trainwatch.evidence.provenance import quoted
from trainwatch.libraries import keras
from trainwatch.model.phrases import count
from trainwatch.rules import Crash, Finding, Fix, Mismatch, costs, edits, rule
from trainwatch.values import fields, is_a, path_of

_MOST_FILES = 20_000


@rule("tf-batch-shapes")
def batch_shapes(crash: Crash) -> Finding | None:
    """A pipeline batches samples of different shapes. To pad each batch is a choice."""
    data = running_pipeline(crash)
    dataset = data.expr if data else None
    batch = next((step for step in pipeline_of(dataset) if step.called == "batch"), None) if dataset else None
    if dataset is None or batch is None or "batch" not in crash.message:
        return None
    resizes_later = any("esiz" in step.text.partition(batch.text)[2] for step in pipeline_of(dataset))
    cause = "They are resized only after they are batched." if resizes_later else ""
    cost = costs.guess("Each sample is filled up with zeros to the largest of its batch.")
    fixes = [] if resizes_later else [Fix("Use `padded_batch`", [edits.rename(batch, "padded_batch")], cost=cost)]
    title = f"The samples of {dataset} differ in shape, and `batch` can only stack equal ones"
    return Finding(title, cause, batch, fixes, advice="Resize or pad each sample before `batch`.")


@rule("keras-no-data")
def no_data(crash: Crash) -> Finding | None:
    """A loader finds no images, as they are not in one subfolder for each class. The card says where they are."""
    use = model_use(crash)
    feed: Feed | None = use.feed if use else None
    is_empty = feed is not None and is_a(feed.x.value, keras.IMAGE_ITERATOR) and fields(feed.x.value).get("n") == 0
    loader = feed.loader if feed and is_empty else crash.site if "from_directory" in crash.site.called else None
    given = loader and loader.argument("directory", 0)
    folder = path_of(crash.observe(given))
    if loader is None or given is None or folder is None or not os.path.isdir(folder) or not running(crash).frames:
        return None
    title = f"`{loader.called}` finds no files in the subfolders of {quoted(folder)}"
    direct = list(itertools.islice(_files_in(folder), _MOST_FILES))
    if not direct:
        return Finding(title, "The folder has no files of its own either.", given)
    cause = f"It takes each subfolder for a class, and the {count(len(direct), 'file')} lie directly in the folder."
    cost = costs.guess("The samples then have no labels.")
    needs = [Mismatch.setting(loader, labels=None).costing(cost)] if "dataset" in loader.called else []
    return Finding(title, cause, given, advice="Pass the folder above it, if this one is a class.", mismatches=needs)


def _files_in(folder: str) -> Iterator[Path]:
    return (each for each in Path(folder).iterdir() if each.is_file() and not each.name.startswith("."))
