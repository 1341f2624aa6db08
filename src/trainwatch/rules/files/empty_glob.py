"""A search for files finds none, so what is built from it is empty or `None`.

The search is a glob, or a folder's listing with a filter. It may lie in a function that has returned, or is cached.
The card gives the pattern as it was filled in, the first folder that is missing, and where such files are. The patch
goes to the project's folder, or corrects the folder, the depth or the extension, where only one change finds files.
"""

from __future__ import annotations

import ast
import fnmatch
import functools
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from trainwatch.evidence.caches import caches_at
from trainwatch.evidence.code.conditions import loops_around
from trainwatch.evidence.code.feeds import feeds, live_value, traced_value
from trainwatch.evidence.code.history import is_mentioned
from trainwatch.evidence.emptiness import is_nothing, is_something, may_be_for_emptiness, may_carry_emptiness
from trainwatch.evidence.files.folders import archive_with, beside, best_of, contents, nearby
from trainwatch.evidence.files.paths import first_missing, pieces_of, shown
from trainwatch.evidence.projects import home_of
from trainwatch.evidence.searches import GLOBS, LISTINGS, Search, fixed_part, is_before_a_filter, search_at
from trainwatch.model.phrases import capital, count, listing, sentences
from trainwatch.notebook import syntax
from trainwatch.repair.remedies.caches import clearing
from trainwatch.repair.remedies.folders import advice_to_move, move_to
from trainwatch.repair.remedies.listings import IMAGES
from trainwatch.repair.remedies.paths import redirect
from trainwatch.rules import Crash, Expr, Finding, Fix, edits, rule
from trainwatch.values import is_a, length


@rule("empty-glob")
def empty_glob(crash: Crash) -> Finding | None:
    if not may_be_for_emptiness(crash) or not is_mentioned(crash, "|".join((*GLOBS, *LISTINGS))):
        return None
    fed = feeds(crash, lambda feed: may_carry_emptiness(feed) or is_before_a_filter(feed))
    searches = [search for feed in fed if (search := search_at(crash, feed))]
    empty = [search for search in searches if not any(search.files())]
    search = next((each for each in empty if not _has_got_files_otherwise(crash, each, len(searches) > 1)), None)
    if search is None:
        return None
    call, patterns = search.call, listing((f"`{shown(each)}`" for each in search.patterns), 3, "or")
    title, source = f"{patterns} matches no file, so {_result(crash, search)}", f"That is {call} in {call.where}."
    caches = [cached for code in search.feed.way for cached in caches_at(crash, code)]
    literals = [piece for piece in pieces_of(call) if piece.node.value in search.patterns[0]]
    culprit = next(iter(literals), call)
    if home := home_of(call, lambda folder: any(search.files(folder))):
        cause = f"It finds files in the project's folder, `{home}`, and the notebook works in another."
        fix = clearing(caches, move_to(crash, home, call))
        return Finding(title, sentences(source, cause), culprit, [fix], advice=advice_to_move(home))
    options = _alternatives(search)
    edit = _edit(search, best_of(search.patterns[0], list(options)))
    kept = f"{capital(caches[0].name)} holds the empty answer, and has to be cleared then." if caches else ""
    return Finding(
        title,
        sentences(source, _folder(search), _whereabouts(search, options)),
        culprit=edit[0] if edit else culprit,
        fixes=[clearing(caches, edit[1])] if edit else [],
        evidence={} if options or os.path.isabs(search.patterns[0]) else {"working directory": os.getcwd()},
        advice=sentences("Put the files there, or correct the pattern.", kept),
    )


def _has_got_files_otherwise(crash: Crash, search: Search, has_others: bool) -> bool:
    """A search may be one of several that add up, or look for something optional. Only running the code tells."""
    way = search.carriers
    is_repeated = any(loops_around(search.call)) or search.call.enclosing(*syntax.COMPREHENSIONS)
    is_joined = has_others or is_repeated or any(isinstance(code.node, ast.BinOp) for code in way)
    known = next((place for place, code in enumerate(way) if is_nothing(live_value(code))), None)
    if any(is_something(live_value(code)) for code in way[:known] if not is_a(code.value, dict, tuple)):
        return True
    if known is not None and not is_joined:
        return False
    return any(is_something(traced_value(crash, code)) for code in way[:known] if code.node is not crash.site.node)


def _result(crash: Crash, search: Search) -> str:
    """The empty variable that is nearest to the failure, or else the call of the function that has searched."""
    variables = (code for code in search.feed.way[::-1] if isinstance(code.node, (ast.Name, ast.Attribute)))
    caller = search.call.scope.caller if search.call.scope.locals is None else None
    for code in filter(None, (*variables, caller)):
        if is_nothing(value := traced_value(crash, code) if code is caller else live_value(code)):
            return f"{code} is {'empty' if length(value) == 0 else f'`{value}`'}"
    return "there is nothing to work on"


def _folder(search: Search) -> str:
    fixed = _fixed_folder(search.patterns[0])
    if os.path.isdir(fixed or "."):
        return contents(fixed)
    gap = first_missing(fixed)
    return sentences(
        f"The folder `{shown(gap)}` does not exist.", contents(os.path.dirname(gap), os.path.basename(gap))
    )


def _fixed_folder(pattern: str) -> str:
    return fixed_part(os.path.dirname(pattern))


def _whereabouts(search: Search, options: dict[str, int]) -> str:
    if options:
        return listing([f"`{other}` matches {count(size, 'file')}" for other, size in options.items()], 3) + "."
    folder, name = os.path.split(search.patterns[0])
    extension = os.path.splitext(name)[1]
    if not extension:
        return ""
    if archive := archive_with(name, nearby(folder)):
        return f"Such files are still inside the archive `{archive}`."
    others = search.count(kind := os.path.join(folder, f"*{extension}"))
    rest = f"`{kind}` matches {count(others, 'other file')}." if others else ""
    return sentences(f"A search below the working directory and beside it found no `{shown(name)}`.", rest)


def _alternatives(search: Search) -> dict[str, int]:
    """Patterns that differ in one way, with how many files each matches."""
    for patterns in _variants(search):
        sizes = {pattern: search.count(pattern) for pattern, _ in Counter(patterns).most_common(8)}
        if found := {pattern: size for pattern, size in sizes.items() if size}:
            return found
    return {}


def _variants(search: Search) -> Iterator[list[str]]:
    """The surest kind first."""
    pattern = search.patterns[0]
    (folder, last), fixed = os.path.split(pattern), _fixed_folder(pattern)
    stem, extension = os.path.splitext(last)
    yield [os.path.expanduser(pattern)] if pattern.startswith("~") else []
    yield [pattern] if "**" in pattern and not search.is_deep else []
    if not extension:
        return
    akin = IMAGES if extension.lower() in IMAGES else {extension.lower()}
    yield [os.path.join(folder, stem + end) for each in sorted(akin) for end in (each, each.upper())]
    rest = pattern[len(fixed) :].lstrip("/")
    for look in (functools.partial(nearby, pattern), beside):
        matching = [path for path in look() if fnmatch.fnmatchcase(os.path.basename(path), last)]
        below = [path[len(fixed) + 1 :] for path in matching if fixed and path.startswith(f"{fixed}/")]
        yield [f"{fixed}/{'*/' * path.count('/')}{last}" for path in below] if folder == fixed else []
        yield ["/".join([*_root_of(path, fixed, rest), rest]) for path in matching]
        yield [os.path.join(os.path.dirname(path), last) for path in matching]


def _root_of(path: str, fixed: str, rest: str) -> list[str]:
    """The folders of a file's path that stand in the place of `fixed`. Below `**`, a namesake tells where they end."""
    folders = path.split("/")[: -1 - rest.replace("**/", "").count("/")]
    name = os.path.basename(fixed)
    return folders[: folders.index(name) + 1] if "**" in rest and name in folders else folders


def _edit(search: Search, better: str | None) -> tuple[Expr, Fix] | None:
    call, pattern = search.call, search.patterns[0]
    if better is None:
        return None
    if better == pattern:
        return call, Fix("Pass `recursive=True`", [edits.set_argument(call, "recursive", "True")], needs_proof=True)
    is_other_name = os.path.basename(better) != os.path.basename(pattern)
    if call.called in LISTINGS and not is_other_name and fixed_part(better) == fixed_part(pattern):
        return None  # a listing cannot go a folder deeper
    edit = redirect(search.filter if search.filter and is_other_name else call, pattern, better)
    return edit and (edit[0], _with_twins(*edit, _fixed_folder(pattern), _fixed_folder(better)))


def _with_twins(piece: Expr, fix: Fix, old: str, new: str) -> Fix:
    """Other patterns in the same cell or file may begin with the same missing folder."""
    changes = list(fix.changes)
    for other in map(piece.at, ast.walk(piece.source.tree)) if old and not os.path.exists(old) else ():
        text = other.node.value if isinstance(other.node, ast.Constant) else None
        if type(text) is str and text.startswith(f"{old}/") and other.node is not piece.node:
            edit = redirect(other, text, os.path.join(new, text[len(old) + 1 :]))
            changes += edit[1].changes if edit else []
    return replace(fix, changes=changes)
