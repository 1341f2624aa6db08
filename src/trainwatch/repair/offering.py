"""Puts on a card what the search has found: a patch, choices, or why there is neither."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import replace

from trainwatch.capture.crash import Crash
from trainwatch.model.diagnosis import Diagnosis, Fact, Span
from trainwatch.model.phrases import sentences
from trainwatch.plan.edits import Change
from trainwatch.repair import policy
from trainwatch.repair.exploring import Explored, explore
from trainwatch.repair.fix import Fix
from trainwatch.repair.isolation import isolated
from trainwatch.repair.search import Offer, as_choice
from trainwatch.repair.variations.variation import Support, Variation


def with_offers(card: Diagnosis, offers: list[Offer], fixes: list[Fix]) -> Diagnosis:
    """`fixes` are all that the card's finding has led to."""
    fix = offers[0].fixes[0]
    is_proof = offers[0].patch.status == "verified" and len(offers) == 1
    if is_proof and fix.changes and (fix.cause or _overturns(fix, fixes, card.culprit)):
        card = replace(card, culprit=fix.changes[0].span, explanation=sentences(card.explanation, fix.cause))
    elif fix.changes and _is_in_the_same_statement(fix.changes[0], card.culprit):
        card = replace(card, culprit=fix.changes[0].span)
    return _showing(card, offers)


def _is_in_the_same_statement(change: Change, culprit: Span | None) -> bool:
    """In a chain of calls over several lines, the line to change is the one that the patch changes."""
    if culprit is None or change.source.span(culprit.line) != culprit:
        return False
    simple = (node for node in ast.walk(change.source.tree) if isinstance(node, ast.stmt) and not hasattr(node, "body"))
    return any(node.lineno <= culprit.line < change.span.line <= (node.end_lineno or 0) for node in simple)


def with_rival(card: Diagnosis, crash: Crash, offer: Offer) -> Diagnosis | None:
    """Where another edit passes too and the evidence ranks it no lower, the user chooses."""
    rival = _explored(crash, lambda: policy.rivals(crash, offer.fixes))
    if rival is None or rival.offers[0].patch.edits == offer.patch.edits != ():
        return None
    if rival.offers[0].result.is_same_as(offer.result):
        return None
    return _showing(replace(card, culprit=rival.best.place.expr.span), [rival.offers[0], as_choice(offer)])


def with_variations(card: Diagnosis, crash: Crash) -> Diagnosis | None:
    """The best one names the line to change, unless a rule has traced the fault and nothing speaks against that."""
    explored = _explored(crash, lambda: policy.variations(crash, card.culprit))
    if explored is None:
        return None
    if explored.best.support >= Support.NOTEBOOK or card.culprit == card.failed_at:
        card = replace(card, culprit=explored.best.place.expr.span)
    return _showing(card, explored.offers)


def with_refusal(card: Diagnosis, fixes: list[Fix], objections: list[str]) -> Diagnosis:
    if objections:
        return replace(card, evidence=(*card.evidence, Fact("not offered", objections[0])))
    if fixes:
        tried = Fact("tried", f"{fixes[0].title}. The trial did not confirm it, so it is not offered.")
        return replace(card, details=(*card.details, tried))
    return card


def with_native_call(card: Diagnosis, crash: Crash) -> Diagnosis:
    """Names the call that has kept the trial from a verdict, if the user can allow it."""
    refused = crash.allowance.permits.refused
    if not refused or any(offer.status == "verified" for offer in card.offers):
        return card
    words = f"`{refused[0]}` was not run. If it only reads, `%trainwatch allow` lets the trials in this folder run it."
    return replace(card, native_call=refused[0], evidence=(*card.evidence, Fact("native code", words)))


def _explored(crash: Crash, variations: Callable[[], list[Variation]]) -> Explored | None:
    return isolated(lambda _: explore(crash, variations()), crash, share=1)


def _showing(card: Diagnosis, offers: list[Offer]) -> Diagnosis:
    patches = tuple(offer.patch for offer in offers)
    return replace(card, choices=patches) if offers[0].is_choice else replace(card, patches=patches)


def _overturns(winner: Fix, fixes: list[Fix], culprit: Span | None) -> bool:
    """Whether the trial has preferred a later fix to those that would have changed the culprit."""
    at_culprit = [fix for fix in fixes if any(change.span == culprit for change in fix.changes)]
    return winner != fixes[0] and bool(at_culprit) and winner not in at_culprit
