"""Edits that make an `ImageFolder` pass over some of its files or folders."""

from __future__ import annotations

import multiprocessing
import os
from typing import Any

from trainwatch.capture.crash import Crash
from trainwatch.libraries import vision
from trainwatch.model import costs
from trainwatch.notebook import syntax
from trainwatch.origin.expr import Expr
from trainwatch.plan import edits
from trainwatch.repair.fix import Fix
from trainwatch.repair.rewriting.imports import import_from, with_os
from trainwatch.values import is_a

_NO_CLASSES = (".", "__")  # `.ipynb_checkpoints`, `__MACOSX`, `__pycache__`


def is_hidden(name: str) -> bool:
    return name.startswith(_NO_CLASSES)


def folder_calls(crash: Crash) -> list[Expr]:
    return [call for call in crash.calls("ImageFolder") if call.builds(vision.IMAGE_FOLDER)]


def folder_call(crash: Crash, dataset: Any) -> Expr | None:
    if not is_a(dataset, vision.IMAGE_FOLDER):
        return None
    calls = folder_calls(crash)
    return crash.construction(dataset) or (calls[0] if len(calls) == 1 else None)


def running_folder(crash: Crash) -> Any:
    """The `ImageFolder` that was loading a sample, inside whatever wraps it; or None."""
    return next((frame["self"] for frame in reversed(crash.frames) if is_a(frame["self"], vision.IMAGE_FOLDER)), None)


def taking_only(crash: Crash, call: Expr, test: str) -> list[edits.Change]:
    """`test` is about a `path`. A check of the user's own takes the place of the one by extension."""
    if call.argument("is_valid_file"):
        return []
    change = edits.add_argument(call, f"is_valid_file=lambda path: is_image_file(path) and {test}")
    imports = import_from(call, "torchvision.datasets.folder", "is_image_file")
    return [*imports, *(with_os(crash, call, change) if "os." in test else [change])]


def without_file(crash: Crash, dataset: Any, file: str) -> list[Fix]:
    call, end = folder_call(crash, dataset), os.path.join(*file.split(os.sep)[-2:])
    changes = taking_only(crash, call, f"not path.endswith({edits.literal(os.sep + end)})") if call else []
    return [Fix("Leave that file out", changes, cost=costs.rows("One sample is lost.", 1))] if changes else []


def without_hidden(call: Expr) -> Fix:
    test = f"not name.startswith(({', '.join(map(edits.literal, _NO_CLASSES))}))"
    return with_classes(call, "Take no hidden folder for a class", "VisibleImageFolder", test)


def with_classes(call: Expr, title: str, cls: str, test: str, cost: costs.Cost | None = None) -> Fix:
    """Only the folders whose `name` passes the test."""
    found = f"names = [name for name in super().find_classes(directory)[0] if {test}]"
    return subclassed(call, title, cls, [found, "return names, {name: i for i, name in enumerate(names)}"], cost)


def subclassed(call: Expr, title: str, cls: str, body: list[str], cost: costs.Cost | None) -> Fix:
    """`ImageFolder` has no setting for its classes. It asks its method `find_classes`."""
    function = call.at(call.node.func)
    top = call.at(next(node for node in call.source.tree.body if syntax.contains(node, call.node)))
    lines = [f"class {cls}({function.text}):", "    def find_classes(self, directory):"]
    definition = edits.insert_before(top, *lines, *(f"        {line}" for line in body), "")
    if cost is None and multiprocessing.get_all_start_methods()[0] != "fork":
        cost = costs.note("For a loader with workers, the class has to move to a `.py` file.")
    return Fix(title, [definition, edits.replace(function, cls)], cost=cost)
