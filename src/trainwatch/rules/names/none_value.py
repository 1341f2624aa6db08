"""A value is `None`. The card follows it back to the default, lookup, search or call that gave it."""

from __future__ import annotations

import ast

from trainwatch.evidence import quotes
from trainwatch.evidence.code.nones import none_operand, route
from trainwatch.evidence.provenance import came_from
from trainwatch.model.phrases import sentences
from trainwatch.notebook import syntax
from trainwatch.origin.names import assigned
from trainwatch.origin.trail import is_before
from trainwatch.repair.remedies.skipping import why_skipped
from trainwatch.rules import Crash, Expr, Finding, Mismatch, rule
from trainwatch.spelling.nearest import meant_key
from trainwatch.values import UNKNOWN, is_a, is_plain, item

_ONLY_SHOWS = {"print", "display", "show", "info", "summary", "backward", "step", "zero_grad", "to_csv", "save"}


@rule("none-value")
def none_value(crash: Crash) -> Finding | None:
    none = none_operand(crash)
    if none is None:
        return None
    steps = route(none)
    made, call = steps[-1], next((step for step in steps if step.inside()), None)
    via = f"{call} in {call.where} returned it." if call and call is not made else ""
    if isinstance(made.node, ast.Constant):
        cause, culprit = _literal(steps)
        return _never_replaced(crash, none, made) or Finding(f"{none} is None", sentences(via, cause), culprit)
    if made.called == "get" and made.arguments and made.receiver and is_a(made.receiver.value, dict):
        return _lookup(crash, none, made, via)
    start = None if _reason(crash, made) else next(filter(None, map(_started_as_none, steps)), None)
    if start and (finding := _never_replaced(crash, none, start)):
        return finding
    if made.called == "read" and made.receiver and is_a(made.receiver.value, "cv2.VideoCapture"):
        return _no_frame(none, made, made.receiver)
    cause = f"It comes from {made} in {made.where}." if made is not none else ""
    return Finding(f"{none} is None", sentences(via, cause, _reason(crash, made)), call or made)


def _no_frame(none: Expr, read: Expr, video: Expr) -> Finding:
    if not video.value.isOpened():
        cause = sentences("OpenCV raises no error for that.", came_from(video))
        return Finding(f"{none} is None, because {video} has no video open", cause, video.setting)
    cause = f"{read} in {read.where} gives False and None after the last frame."
    frame = next((each for each in read.statement.walk() if each.text == none.aliases()[-2].text), None)
    needs = [Mismatch.presence(frame).doubted()] if frame and read.enclosing(ast.For, ast.While) else []
    return Finding(f"{none} is None, because {video} has no more frames", cause, read, mismatches=needs)


def _started_as_none(use: Expr) -> Expr | None:
    """The `None` that a function's variable begins with, where only a branch assigns it again."""
    function = use.scope.function if isinstance(use.node, ast.Name) else None
    bound = [use.at(node) for node in syntax.bindings(function).get(use.text, ())] if function else []
    start = assigned(bound[0]) if len(bound) == 2 and bound[1].enclosing(ast.If) else None
    return start if start and start.text == "None" else None


def _never_replaced(crash: Crash, none: Expr, start: Expr) -> Finding | None:
    """`best = None`, and a later line under a condition that was to replace it."""
    names = [each for each in start.statement.walk() if syntax.bound_name(each.node)]
    name = next((each.text for each in names if (made := assigned(each)) and made.node is start.node), None)
    stores = [e for e in start.scope.everything() if name and syntax.bound_name(e.node) == name and is_before(start, e)]
    skip = why_skipped(crash, stores[0]) if len(stores) == 1 else None
    if skip is None:
        return None
    title = f"{none} is still None, because `{stores[0].span.source[:70]}` never ran"
    return Finding(title, skip.reason, skip.culprit, skip.fixes, mismatches=skip.mismatches)


def _literal(steps: list[Expr]) -> tuple[str, Expr]:
    made, parent = steps[-1], steps[-1].parent
    if parent and isinstance(parent.node, ast.arguments) and (call := steps[-2].scope.caller):
        return f"{steps[-2]} keeps its default None, because {call} in {call.where} does not pass it.", call
    return f"It is set by `{made.span.source[:80]}` in {made.where}, and no other value has replaced it.", made


def _lookup(crash: Crash, none: Expr, get: Expr, via: str) -> Finding:
    key, holder = get.arguments[0], get.at(get.node.func.value)
    keys, title = list(dict.keys(holder.value)), f"{none} is None, because {holder} has no such key"
    if key.value is None and len(key.aliases()) > 1 and isinstance(key.setting.node, ast.Constant):
        cause, culprit = _literal(key.aliases())
        return Finding(title, sentences(f"{get} in {get.where} looks up None.", cause), culprit)
    if not is_plain(key.value) or item(holder.value, key.value) is not UNKNOWN:
        return Finding(f"{none} is None", sentences(via, f"It comes from {get} in {get.where}."), get)
    allows = quotes.names_in(crash, holder.value, holder)
    wanted, held = quotes.value_of(crash, key, key.value), quotes.shown_list(keys, allows, 8) or "none"
    cause = f"{get} in {get.where} does not find {wanted}. The keys are {held}."
    near = meant_key(key.value, keys) if type(key.value) is str else None
    if near is None or not allows(near) or not isinstance(key.setting.node, ast.Constant):
        return Finding(title, sentences(via, cause), get)
    return Finding(title, sentences(via, cause), key.setting, mismatches=[Mismatch.name(key, [near])])


def _reason(crash: Crash, made: Expr) -> str:
    if made.called in ("match", "search", "fullmatch") and made.arguments:
        text = made.arguments[0 if made.receiver else min(1, len(made.arguments) - 1)].value
        return (
            f"The pattern does not match {quotes.cell(crash, text)}."
            if type(text) is str
            else "The pattern does not match."
        )
    if made.called == "getenv" or ".environ.get" in made.text:
        return "That environment variable is not set in this kernel."
    if made.called in ("find", "select_one") or "default" in made.keywords:
        return "That search found nothing."
    if getattr(made.node, "attr", "") == "grad":
        return "A tensor has a gradient only after `backward`, and only if it is a leaf that the loss depends on."
    return f"`{made.called}` is called for its effect and returns None." if made.called in _ONLY_SHOWS else ""
