"""An entry of a folder's listing that is not like the others: hidden, a folder among files, a note among images."""

from __future__ import annotations

import ast
import fnmatch
import os
from collections import Counter
from dataclasses import dataclass

from trainwatch.capture.crash import Crash
from trainwatch.evidence.files.folders import entries
from trainwatch.origin.expr import Expr
from trainwatch.plan import edits
from trainwatch.repair.fix import Fix
from trainwatch.repair.rewriting.imports import with_os
from trainwatch.values import path_of
from trainwatch.values.companions import companion_of

IMAGES = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff"}
_LISTERS = ("listdir", "iterdir", "glob", "scandir")


@dataclass(frozen=True)
class Stray:
    name: str
    kind: str  # completes "It is ..."
    listing: Expr
    fix: Fix

    @property
    def cause(self) -> str:
        return f"{self.listing} in {self.listing.where} also gives `{self.name}`, {self.kind}."


def listings(crash: Crash) -> list[Expr]:
    return [call for lister in _LISTERS for call in crash.calls(lister)]


def stray_at(crash: Crash, path: str) -> Stray | None:
    """`path` may be a bare name."""
    name = os.path.basename(path.rstrip("/"))
    for call in listings(crash) if name else ():
        folder = _folder(crash, call, path)
        if folder is not None and (found := _difference(folder, name)):
            kind, title, test = found
            return Stray(name, kind, call, _filter(crash, call, title, test))
    return None


def _folder(crash: Crash, call: Expr, path: str) -> str | None:
    """The folder of this listing, if the path is in it."""
    own, name = os.path.split(path.rstrip("/"))
    live = next((each for site in crash.sites for each in site.scope.everything() if each.node is call.node), call)
    given = live.receiver or next(iter(live.arguments), None)
    listed = path_of(crash.observe(given)) if given else "."
    if listed and call.called == "glob":
        is_match = listed != path and fnmatch.fnmatch(path, listed if call.receiver is None else f"{listed}*")
        is_match &= name.startswith(".") or not _asks_for_its_kind(crash, live, name)
        return own if is_match and os.path.lexists(path) else None
    is_inside = listed and (not own or os.path.abspath(own) == os.path.abspath(listed))
    return listed if listed and is_inside and os.path.lexists(os.path.join(listed, name)) else None


def _asks_for_its_kind(crash: Crash, call: Expr, name: str) -> bool:
    extension = os.path.splitext(name)[1]
    pattern = path_of(crash.observe(next(iter(call.arguments), None))) or ""
    return bool(extension) and pattern.endswith(extension)


def _difference(folder: str, name: str) -> tuple[str, str, str] | None:
    """What the entry is, the title of the cure, and the test that the right entries pass."""
    if name.startswith("."):
        return "a hidden entry", "Leave out hidden entries", 'not {name}.startswith(".")'
    if companion_of(os.path.join(folder, name)):
        return None  # the files beside a header are its data
    kinds = {each.name: "/" if each.is_dir() else os.path.splitext(each.name)[1].lower() for each in entries(folder)}
    own = kinds.pop(name, None)
    usual, times = next(iter(Counter(kinds.values()).most_common(1)), ("", 0))
    akin = IMAGES if usual in IMAGES else {usual}
    is_uniform = times >= 2 and sum(kind in akin for kind in kinds.values()) >= 0.6 * len(kinds)
    if not usual or own is None or own in akin or not is_uniform:
        return None
    if usual == "/":
        return "a file among folders", "Keep only the folders", "os.path.isdir({path})"
    ends = sorted(akin & set(kinds.values()))
    test = edits.literal(ends[0]) if len(ends) == 1 else f"({', '.join(map(edits.literal, ends))})"
    what = "a folder" if own == "/" else "another kind of file"
    title = f"Keep only the `{'`, `'.join(ends)}` files"
    return f"{what} among `{usual}` files", title, f"{{name}}.lower().endswith({test})"


def _filter(crash: Crash, call: Expr, title: str, test: str) -> Fix:
    outer = call.parent if call.parent and call.parent.called == "sorted" else call
    loop = outer.source.parents[outer.node]
    target = loop.target if isinstance(loop, ast.comprehension) and loop.iter is outer.node else None
    entry = getattr(target, "id", "entry")
    name, path = f"{entry}.name", entry
    if call.called == "listdir":
        name, path = entry, f"os.path.join({call.arguments[0].text}, {entry})" if call.arguments else entry
    elif call.called == "glob" and call.receiver is None:
        name = f"os.path.basename({entry})"
    test = test.replace("{name}", name).replace("{path}", path)
    if isinstance(target, ast.Name):
        change = edits.wrap(outer, "", f" if {test}")
    else:
        change = edits.wrap(call, "[entry for entry in ", f" if {test}]")
    return Fix(title, with_os(crash, call, change) if "os.path" in test else [change])
