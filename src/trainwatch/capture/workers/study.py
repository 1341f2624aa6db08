"""Sets the failing sample beside its neighbours: its file, and the first value in which it differs from them."""

from __future__ import annotations

import ast
import os
import re
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from trainwatch.capture.crash import Crash
from trainwatch.capture.decoding import holder_of_cell, undecoded, undecoded_in
from trainwatch.capture.workers import native
from trainwatch.capture.workers.layout import layout
from trainwatch.capture.workers.remote import work_of
from trainwatch.capture.workers.replay import Load, Replay, Seen, replaying
from trainwatch.capture.workers.samples import Sample, odd_one
from trainwatch.libraries.decoders import row_of
from trainwatch.libraries.vision import decoded_by, listed_file
from trainwatch.notebook import syntax
from trainwatch.origin.expr import Expr
from trainwatch.values import TENSOR, UNKNOWN, is_a, path_of, type_name
from trainwatch.values.images import IMAGE_SUFFIXES, image_defect

_NEIGHBOURS = 6


@dataclass(frozen=True)
class Difference:
    expr: Expr
    here: str
    usually: str


@dataclass(eq=False)
class Study:
    file: str | None = None
    damage: str | None = None  # completes "The file ..."
    is_missing: bool = False
    printed: str | None = None  # by native code
    differences: list[Difference] = field(default_factory=list)  # in the order in which they arise
    passing: dict[int, Load] = field(default_factory=dict)  # the neighbours that load, by index
    failing: int = 0  # how many of them fail too
    loads_now: bool = False  # whether the sample itself loaded when it was tried again
    obstacle: str | None = None  # why nothing could be loaded again
    size: int | None = None  # of the dataset

    @property
    def is_common(self) -> bool:
        """Whether the fault is not this sample's own."""
        return self.failing > len(self.passing)


def study_of(crash: Crash) -> Study | None:
    """None unless the crash happened while a sample was being loaded."""
    work = work_of(crash)
    if work.sample and work.study is None:
        work.sample = _with_index(crash, _with_image(crash, work.sample))
        work.study = _study(crash, work.sample)
    study: Study | None = work.study
    return study


def studied_sample(crash: Crash) -> Sample | None:
    """The sample, with its index if only the study can tell that."""
    return work_of(crash).sample if study_of(crash) else None


def _with_image(crash: Crash, sample: Sample) -> Sample:
    """Some datasets load a batch at once. The image that it was decoding tells the sample."""
    image = undecoded_in(crash) if sample.index is None and sample.batch else None
    if image is None:
        return sample
    if image.cell and holder_of_cell(crash) is sample.samples.holder:
        row = row_of(sample.samples.holder, image.cell)
        return replace(sample, index=row) if row in sample.batch else sample
    with replaying(crash.notebook, crash.allowance.for_code(1 / 4)) as replay:
        for index in sample.batch:
            error = replay.run(lambda copy: sample.samples.load(copy, index)).outcome.error  # noqa: B023 - called at once
            again = undecoded(error, error.__traceback__) if error else None
            if again and again.path and again.path == image.path:
                return replace(sample, index=index)
    return sample


def _with_index(crash: Crash, sample: Sample) -> Sample:
    """In a small batch no layout may have the majority. The samples around it then tell which is the odd one."""
    is_split = sample.collating and len({layout(each) for each in sample.collating}) == 2
    if sample.index is not None or sample.in_share or not is_split:
        return sample
    study = Study()
    with replaying(crash.notebook, crash.allowance.for_code(1 / 4)) as replay:
        _load_all(replay, sample, study)
    others = {at: load.outcome.value for at, load in study.passing.items() if at not in sample.batch}
    odd = odd_one([*sample.batch, *[None] * len(others)], [*sample.collating, *others.values()])
    return replace(sample, index=odd)


def _study(crash: Crash, sample: Sample) -> Study:
    study, own = Study(), Load()
    if sample.samples.holder is not None and not sample.in_share:
        with replaying(crash.notebook, crash.allowance.for_code(1 / 2)) as replay:
            own = _load_all(replay, sample, study)
    study.loads_now = own.passed and own.outcome.value is not UNKNOWN and sample.collating is None
    is_faithful = sample.collating is not None or type_name(own.outcome.error) == crash.type
    seen = own.seen if is_faithful and own.seen else dict(_in_frames(sample))
    others = [load.seen for load in study.passing.values()]
    odd = list(_differences(seen, others)) if sample.index is not None and not study.is_common else []
    odd = [(node, usually) for node, usually in odd if not usually.endswith(seen[node].description)]
    scope = crash.scope
    study.differences = [Difference(scope.top_level(seen[n].source).at(n), seen[n].description, u) for n, u in odd]
    if (image := undecoded_in(crash)) and image.path:
        study.file, study.damage = image.path, image.defect.account if image.defect else None
    else:
        study.file = file_of(seen, others, odd[0][0] if odd else None, crash.error)
        study.file = study.file or path_of(listed_file(sample.samples.holder, sample.index))
        is_decoded = any(is_a(decoded_by(frame.locals), "PIL.Image.Image", TENSOR) for frame in sample.frames)
        study.damage, study.is_missing = (None, False) if is_decoded else damage_of(study.file)
    # The cell's output may be about any earlier sample. That of the replay is about this one.
    printed = own.printed or (native.heard() if study.damage and not is_faithful else "")
    study.printed = native.complaint(printed) if study.damage or not study.file else None
    return study


def _load_all(replay: Replay, sample: Sample, study: Study) -> Load:
    samples, index = sample.samples, sample.index
    own = Load() if index is None else replay.run(lambda copy: samples.load(copy, index))
    if not samples.is_stream and sample.has_position and not own.outcome.stopped:
        size = replay.run(lambda copy: len(samples.holder if type(samples.holder) is list else copy(samples.holder)))
        study.size, study.obstacle = size.outcome.value if size.passed else None, size.outcome.stopped
    study.obstacle = own.outcome.stopped or study.obstacle
    middle = next((each for each in (index, *sample.batch) if type(each) is int), None)
    if middle is not None and not study.obstacle:
        around = range(max(middle - _NEIGHBOURS, 0), min(middle + _NEIGHBOURS + 1, study.size or middle))
        for other in sorted((each for each in around if each != index), key=lambda at: abs(at - middle))[:_NEIGHBOURS]:
            load = replay.run(lambda copy: samples.load(copy, other))  # noqa: B023 - it is called at once
            if load.outcome.stopped:
                break
            if load.passed:
                study.passing[other] = load
            else:
                study.failing += 1
    return own


def _in_frames(sample: Sample) -> Iterator[tuple[ast.AST, Seen]]:
    """What can be read without running anything: the values of the expressions up to the failing one."""
    for site in (frame.expr for frame in sample.frames if frame.expr):
        for expr in site.scope.everything():
            is_read = isinstance(getattr(expr.node, "ctx", ast.Load()), ast.Load) and isinstance(expr.node, ast.expr)
            has_run = is_read and expr.node.lineno <= site.node.end_lineno and not isinstance(expr.node, ast.Constant)
            if has_run and expr.value is not UNKNOWN:
                yield expr.node, Seen.of(expr.source, expr.value)


def _differences(seen: dict[ast.AST, Seen], others: Sequence[dict[ast.AST, Seen]]) -> Iterator[tuple[ast.AST, str]]:
    """The expressions on which the neighbours agree and the sample does not. A kind says more than a size."""
    for aspect in ("kind", "size"):
        for node, value in seen.items():
            usual = [other[node] for other in others if node in other]
            alike = [
                each for each in usual if getattr(each, aspect) == statistics.mode(getattr(u, aspect) for u in usual)
            ]
            if aspect == "kind":
                is_usual = 3 * len(alike) >= 2 * len(usual) > 0
            else:
                is_usual = len(alike) == len(usual) > 1 and value.kind == alike[0].kind
            if is_usual and getattr(value, aspect) != getattr(alike[0], aspect):
                is_uniform = len({each.description for each in usual}) == 1
                yield node, alike[0].description if is_uniform else f"typically {alike[0].description}"


def file_of(
    seen: dict[ast.AST, Seen], others: Sequence[dict[ast.AST, Seen]], odd: ast.AST | None, error: BaseException | None
) -> str | None:
    """Of the sample's files: the one that is damaged, or else the last that was named before things went wrong."""
    if named := path_of(error.filename) if isinstance(error, OSError) else None:
        return named
    shared = {each.file for other in others for each in other.values()}
    files: list[str] = []
    before: list[str] = []
    for node, value in seen.items():
        # A name that is not on the disk may be only a part of a path, unless it is what was read.
        is_read = re.search("read|open|load", syntax.called_name(value.source.parents.get(node)))
        if value.file and value.file not in shared and (is_read or os.path.lexists(value.file)):
            files.append(value.file)
        before = files[:] if node is odd else before
    likeliest = [*files, *before][::-1]
    damaged = (file for file in likeliest if error and _is_image(file) and image_defect(file))
    return next(damaged, None) or next((file for file in likeliest if os.path.lexists(file)), None)


def damage_of(file: str | None) -> tuple[str | None, bool]:
    """What is wrong with a file, and whether that is its absence."""
    if file is None:
        return None, False
    if not os.path.exists(file):
        return "does not exist", True
    if _is_image(file):
        defect = image_defect(file)
        return defect.account if defect else None, False
    return "is empty (0 bytes)" if os.path.isfile(file) and not os.path.getsize(file) else None, False


def _is_image(file: Any) -> bool:
    return str(file).lower().endswith(IMAGE_SUFFIXES)
