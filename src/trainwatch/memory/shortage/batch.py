"""The batch that was being loaded, or going through a model, when memory ran out."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from typing import Any

from trainwatch.capture.crash import Crash
from trainwatch.capture.workers.remote import work_of
from trainwatch.evidence.loading.workers import running_loader
from trainwatch.evidence.networks.tensors import loader_of
from trainwatch.libraries.loaders import COLLATE
from trainwatch.libraries.passes import batches_given
from trainwatch.memory.shortage.request import Shortage
from trainwatch.origin import names
from trainwatch.origin.expr import Expr
from trainwatch.repair.remedies.batches import cautious
from trainwatch.values import MODULE, attribute, is_a, shape_of


@dataclass(frozen=True)
class Batch:
    rows: int
    call: Expr  # of the model or of `backward`, or else the place that waits for the loader
    loader: Any = None
    is_loading: bool = False
    is_whole: bool = True  # whether the failing code works on all of it, and not on one sample

    @property
    def is_first(self) -> bool:
        return batches_given(self.loader) == (0 if self.is_loading else 1)

    def fitting(self, shortage: Shortage) -> int:
        """At most half the rows, and so few that the request leaves room for its like; 0 if one row is too many."""
        if self.is_loading:  # the model will need many times as much
            per_row = shortage.requested / self.rows if self.is_whole else shortage.requested
            is_to_blame = per_row < shortage.capacity / 8 < per_row * self.rows
            return cautious(self.rows) if is_to_blame else 0
        rows = 1 << (self.rows // 2).bit_length() >> 1
        while rows and shortage.requested / self.rows * rows > shortage.capacity / 16:
            rows //= 2
        return rows or int(self.rows > 1 and shortage.requested / self.rows < shortage.capacity / 2)


def running_model(crash: Crash) -> Expr | None:
    """The outermost running call of a module."""
    return next((site for site in crash.sites if is_a(site.callee, MODULE)), None)


def running_batch(crash: Crash) -> Batch | None:
    loading = running_loader(crash)
    if type(size := attribute(loading, "batch_size")) is int:
        is_collating = any(frame.module == COLLATE for frame in crash.frames)
        is_collating |= "collate.py" in work_of(crash).traceback
        return Batch(size, crash.site, loading, is_loading=True, is_whole=is_collating)
    site = crash.site
    is_moving = site.called in ("to", "cuda") and site.receiver is not None and loader_of(site.receiver) is not None
    call = running_model(crash) or (site if site.called == "backward" or is_moving else None)
    if call is None:
        return None
    loader = _loader_around(crash)
    if type(size := attribute(loader, "batch_size")) is int:
        return Batch(size, call, loader)
    entry = next((frame for frame in crash.frames if frame.function == "forward" and frame.code.co_argcount > 1), None)
    shape = shape_of(entry[entry.code.co_varnames[1]]) if entry else None
    return Batch(shape[0], call) if shape and len(shape) > 1 else None


def _loader_around(crash: Crash) -> Any:
    for site in reversed(crash.sites):
        for loop in (node for node in site.source.ancestors(site.node) if isinstance(node, ast.For)):
            # A generator of the user's may stand between, and then only the loop's variables lead to the loader.
            items = (names.assigned(each) for each in site.at(loop.target).walk() if isinstance(each.node, ast.Name))
            for part in (*site.at(loop.iter).walk(), *filter(None, items)):
                if isinstance(part.node, ast.expr) and (loader := loader_of(part)) is not None:
                    return loader
    return None
