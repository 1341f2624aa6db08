"""A call passes a keyword that the function does not have. The card lists the real ones.

The patch takes the successor that the installed library shows: by its docstring, its signature or the constructor of
the object. As a choice, the keyword is left out, or a function that takes no keywords gets their values by position.
"""

from __future__ import annotations

import inspect
import re

from trainwatch.evidence.code.accepted import accepted_by, call_with, keyword_in
from trainwatch.evidence.code.access import attributes_of
from trainwatch.evidence.code.nodes import library_called
from trainwatch.evidence.code.signatures import called
from trainwatch.evidence.code.successors import synonym
from trainwatch.evidence.provenance import a_kind, came_from
from trainwatch.model.phrases import sentences
from trainwatch.repair.remedies.keywords import leaving_out, mend, mend_for_a_step, renamed_key, spread_key
from trainwatch.repair.remedies.pins import with_pins
from trainwatch.rules import Crash, Expr, Finding, Fix, Mismatch, costs, edits, rule
from trainwatch.spelling.nearest import clear_nearest
from trainwatch.spelling.words import words_of
from trainwatch.values import ARRAY, FRAME, TENSOR, Role, is_a, resolve


@rule("unknown-keyword")
def unknown_keyword(crash: Crash) -> Finding | None:
    call, target, wrong = crash.site, called(crash), unknown_keyword.parts(crash).get("keyword", "")
    if finding := _of_a_library(crash, wrong):
        return finding
    if not wrong:
        return None
    is_in_a_dict = f"{{'{wrong}':" in crash.message
    known = target.names if target else list(accepted_by(call, crash).parameters) if is_in_a_dict else _accepted(crash)
    if target is None and not is_in_a_dict:  # torch lists all keywords of the call, the right ones too
        wrong = next((name for name in call.keywords if name in crash.message and name not in known), "")
    if not wrong or wrong in known or not (target or known):
        return None
    if finding := _meant_for_the_frame(crash, call, wrong):
        return finding
    near = _meant(wrong, [name for name in known[len(call.arguments) if target else 0 :] if name not in call.keywords])
    if target is None and near is None and not is_in_a_dict:
        return None
    keyword = next((node for node in call.node.keywords if node.arg == wrong), None)
    mismatches = [Mismatch.name(call.at(keyword), [near])] if near and keyword else []
    if target and target.takes_only_by_position:
        order = costs.guess("The values go in the order in which they are written.")
        near, mismatches = None, [Mismatch.positions(call).costing(order).doubted()]
    title = f"`{target.name if target else call.called}` has no parameter `{wrong}`"
    spread = "" if keyword else "The keyword comes from a dict that is passed with `**`."
    dicts = (call.at(node.value) for node in call.node.keywords if node.arg is None)
    holder = next((each for each in dicts if is_a(each.value, dict) and wrong in dict.keys(each.value)), None)
    if holder:
        spread = sentences(f"The keyword is a key of {holder}, which is passed with `**`.", came_from(holder))
    cause = sentences(target.takes if target else "", spread)
    fixes = [_without(holder, wrong)] if holder and not near else []
    if holder and near and (key := spread_key(crash, call, wrong)):
        fixes = [renamed_key(key, near)]
    if keyword and is_in_a_dict and not near:
        fixes = [leaving_out(call, wrong)]
    title += f"; it is called `{near}`" if near else ""
    finding = Finding(title, cause, call.at(keyword or call.node), fixes, mismatches=mismatches)
    accepted = accepted_by(call, crash)
    return with_pins(crash, finding, accepted.library) if accepted.is_of_a_library and not near else finding


def _of_a_library(crash: Crash, wrong: str) -> Finding | None:
    """Where it takes more than the nearest spelling of one keyword. An old name may also leave a new one missing."""
    if wrong and (found := mend_for_a_step(crash, wrong)):
        return Finding(f"The `fit` of that step has no parameter `{wrong}`", found[1].account, found[0], found[1].fixes)
    call = call_with(crash, wrong) if wrong else crash.site
    if call is None or not call.called or not (accepted := accepted_by(call, crash)).is_of_a_library:
        return None
    refused = [name for name in call.keywords if name == wrong or f"'{name}':" in crash.message]
    mending = mend(crash, call, refused)
    if mending is None or (mending.only_respells and mending.steps[0].new == _meant(wrong, accepted.free_in(call))):
        return None
    if not wrong and not any(f"'{step.new}'" in crash.message for step in mending.steps if step.new):
        return None
    first = wrong or mending.steps[0].old
    title = f"`{call.called}` has no parameter `{first}` in {accepted.version}"
    return with_pins(crash, Finding(title, mending.account, keyword_in(call, first), mending.fixes), accepted.library)


def _without(holder: Expr, key: str) -> Fix:
    rest = f"{{k: v for k, v in {edits.atom(holder)}.items() if k != {edits.literal(key)}}}"
    cost = costs.guess(f"The value of `{key}` then has no effect.")
    return Fix(f"Pass {holder} without `{key}`", [edits.replace(holder, rest)], cost=cost, needs_proof=True)


def _meant(wrong: str, free: list[str]) -> str | None:
    near = clear_nearest(wrong, free) or synonym(wrong, free)
    return None if near and "not" in set(words_of(near)) ^ set(words_of(wrong)) else near


def _accepted(crash: Crash) -> list[str]:
    """The keywords of a call that has no signature to read: a plot's, an array's or a tensor's."""
    last, call = crash.frames[-1], crash.site
    if is_a(artist := last["self"], Role.DRAWING):
        return [name.removeprefix("set_") for name in attributes_of(artist) if name.startswith("set_")]
    if "expected" in (listed := crash.message.partition(" but ")[2]):
        return re.findall(r"(\w+)(?: = \w+)?[,)]", listed)
    if is_a(crash.observe(call.receiver), TENSOR) or library_called(call) == "torch":
        function = getattr(resolve("torch"), call.called, None)  # its signatures are only in its docstring
        return re.findall(r"(\w+)(?:=\w+)?[,)]", " ".join(re.findall(rf"{call.called}\(.*", function.__doc__ or "")))
    function = resolve(f"numpy.{call.called}")
    is_method = call.receiver and is_a(crash.observe(call.receiver), ARRAY) and callable(function)
    return list(inspect.signature(function).parameters)[1:] if is_method else []


def _meant_for_the_frame(crash: Crash, call: Expr, wrong: str) -> Finding | None:
    part = call.receiver
    value = crash.observe(part)
    method = getattr(resolve(FRAME), call.called, None) if is_a(value, Role.COLUMN) else None
    if part is None or method is None or wrong not in inspect.signature(method).parameters:
        return None
    fixes = []
    table = part.receiver
    if table and is_a(table.value, FRAME) and wrong == "by" and call.text.startswith(table.text):
        new = table.text + call.text[len(part.text) :] + part.text[len(table.text) :]
        fixes = [Fix(f"Sort {table} first", [edits.replace(call, new)], needs_proof=True)]
    cause = f"`{wrong}=` belongs to `DataFrame.{call.called}`, which has columns to choose from."
    return Finding(f"{part} is {a_kind(value)}, whose `{call.called}` has no `{wrong}`", cause, call, fixes)
