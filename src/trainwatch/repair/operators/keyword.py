"""Sets, adds or removes options of a call, or of the call that built an object."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping

from trainwatch.capture.crash import Crash
from trainwatch.evidence.code.settings import place_to_change
from trainwatch.model.phrases import capital, listing
from trainwatch.notebook import syntax
from trainwatch.notebook.source import position
from trainwatch.origin.expr import Expr, Piece
from trainwatch.plan import edits
from trainwatch.plan.edits import Change
from trainwatch.repair.fix import Fix
from trainwatch.repair.mismatch import ABSENT, Mismatch

# Of built-in functions, which have no signature to ask.
_POSITIONS = {("array", "dtype"): 1, ("asarray", "dtype"): 1, ("astype", "dtype"): 0}


def meet(crash: Crash, mismatch: Mismatch) -> Iterator[Fix]:
    operand = mismatch.operand
    call = operand if isinstance(operand.node, ast.Call) else crash.construction(operand.value) or operand.setting
    if isinstance(call.node, ast.Call):
        words, changes = setting(call, mismatch.needs)
        if changes:
            yield Fix(capital(listing(words)), changes)


def meet_named(crash: Crash, mismatch: Mismatch) -> Iterator[Fix]:
    named = mismatch.needs
    changes = [edits.wrap(given, f"{name}=", "") for name, given in named.items()]
    yield Fix(f"Write {listing(f'`{name}=`' for name in named)}", changes)


def meet_unnamed(crash: Crash, mismatch: Mismatch) -> Iterator[Fix]:
    call = mismatch.operand
    if all(node.arg for node in call.node.keywords):
        keywords = map(call.at, call.node.keywords)
        changes = [edits.replace(each, each.text.partition("=")[2].lstrip()) for each in keywords]
        yield Fix(f"Leave out {listing(f'`{name}=`' for name in call.keywords)}", changes)


def setting(call: Expr, needs: Mapping[str, object]) -> tuple[list[str], list[Change]]:
    """What is done, in words, and the changes. An option that has its value already is left alone."""
    words, changes, added, removed = [], [], [], []
    for name, value in needs.items():
        given = call.argument(name, _POSITIONS.get((call.called, name)))
        if value is ABSENT:
            removed += [name] if name in call.keywords else []
        elif given is None:
            added.append(f"{name}={_text(value)}")
        elif not _has(given, value):
            place = _where_decided(given, value)
            words.append(f"set `{name}` to `{_text(value, place)}`")
            changes.append(edits.replace(place, _text(value, place)))
    if added:
        words.append(f"pass `{', '.join(added)}`")
    if removed:
        words.append(f"remove {listing(f'`{name}`' for name in removed)}")
    return words, changes + _with_keywords(call, added, removed)


def _text(value: object, like: Expr | None = None) -> str:
    if isinstance(value, type):
        return value.__name__
    if isinstance(value, range):
        return repr(value).replace("(0, ", "(") if value.step == 1 else repr(value)
    return value.text if isinstance(value, Expr) else edits.literal(value, like)


def _has(given: Expr, value: object) -> bool:
    return given.text == _text(value) or (type(given.value) is type(value) and repr(given.value) == repr(value))


def _where_decided(given: Expr, value: object) -> Expr:
    """A command line's word, or the user's setting if nothing else reads it. Other callers may rely on a default."""
    place = place_to_change(given, everywhere=isinstance(given.setting, Piece))
    is_default = place.parent is not None and isinstance(place.parent.node, ast.arguments)
    is_own_setting = syntax.is_literal(place.node) and not place.part and not is_default
    return place if is_own_setting and not isinstance(value, Expr) else given


def _with_keywords(call: Expr, added: list[str], removed: list[str]) -> list[Change]:
    """The commas between the arguments that stay, and the comments beside them, are kept."""
    source, new = call.source, ", ".join(added)
    if not removed:
        return [edits.add_argument(call, new)] if added else []
    given = sorted([*call.node.args, *call.node.keywords], key=position)
    kept = [node for node in given if getattr(node, "arg", None) not in removed]
    first, _ = source.extent(given[0])
    if not kept:
        return [Change(source, first, source.extent(call.node)[1] - 1, new)]
    changes = [Change(source, first, source.extent(kept[0])[0], "")] if kept[0] is not given[0] else []
    for node in given[given.index(kept[0]) :]:
        if node not in kept:
            start, end = source.extent(node)
            changes.append(Change(source, source.text.rindex(",", 0, start), end, ""))
    return [*changes, edits.add_argument(call, new)] if added else changes
