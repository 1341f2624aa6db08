"""From an exception to a diagnosis: runs the rules, each isolated and timed, and has their fixes tried."""

from __future__ import annotations

import itertools
import linecache
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from trainwatch.capture.compiled import uncompiled
from trainwatch.capture.comprehensions import recover_loop_variables
from trainwatch.capture.crash import Crash
from trainwatch.capture.frames import sites_inside_magics
from trainwatch.capture.gate import Gate
from trainwatch.capture.groups import first_of_group
from trainwatch.capture.stages import stages
from trainwatch.capture.workers import scan
from trainwatch.capture.workers.remote import unwrapped
from trainwatch.capture.workers.samples import iteration_of
from trainwatch.evidence.code.turn import failing_turn
from trainwatch.evidence.versions import no_known_clash
from trainwatch.faults import contained
from trainwatch.logs.matching import selected_faults
from trainwatch.machine.versions.clashes import clashes_with_message
from trainwatch.machine.versions.removals import matches
from trainwatch.memory.collector import collector_paused
from trainwatch.model.diagnosis import Diagnosis, Error, Fact, Patch, Span
from trainwatch.notebook.history import Notebook
from trainwatch.repair import offering, policy
from trainwatch.repair.fallback import by_message, operands_only, text_only_readings
from trainwatch.repair.isolation import isolated
from trainwatch.repair.search import Search
from trainwatch.repair.work import with_work
from trainwatch.rules import Expr, Finding, Fix, Rank, checks, rules_for
from trainwatch.sandbox.budget import Allowance
from trainwatch.sandbox.watchdog import watchdog

_LONGEST_MESSAGE = 2000
_MOST_FRAMES = 4


@dataclass(frozen=True)
class Found:
    rule: str | None
    finding: Finding
    rank: Rank | None  # None where no rule has confirmed the fault


def diagnose(
    error: BaseException,
    notebook: Notebook,
    *,
    seconds: float = 2.0,
    memory: int = 2 << 30,
    ram_limit: int | None = None,
) -> Iterator[Diagnosis]:
    """Yields the card at once, and again when the trial has ended."""
    # In a kernel with torch, a full garbage collection takes ten times as long as a card.
    with collector_paused(), watchdog():
        crash, found = _examine_at_its_source(Crash(error, notebook, Allowance(seconds, memory, ram_limit)))
        gate = Gate(crash)
        card = _card(crash, found[0])
    has_fixes = any(each.finding.fixes or each.finding.mismatches for each in found)
    is_repairable = has_fixes or any(each.finding.completion for each in found) or _may_vary(crash, found)
    if is_repairable or found[0].finding.shows_shapes:
        checking = (Patch("Trying a patch", "checking"),) if is_repairable else ()
        yield gate.shareable(replace(card, patches=checking, advice=""))
        with watchdog():
            card = _completed(card, crash, found)
    for completion in (each.finding.completion for each in found if each.rule == card.rule):
        with contained:
            card = completion(card) if completion else card
    alternatives = next((each.finding.alternatives for each in found if each.rule == card.rule), ())
    if has_fixes or found[0].rank is None:
        card = offering.with_native_call(card, crash)
    card = gate.shareable(replace(card, choices=(*card.choices, *alternatives)))
    yield replace(card, advice="") if card.patches else card


def diagnose_beside_cell(error: BaseException, notebook: Notebook) -> Diagnosis:
    """For a thread. Running any code would race the cell, so there is no trial and no patch."""
    with watchdog():
        crash, (best, *_) = _examine_at_its_source(Crash(error, notebook, Allowance(seconds=0)))
        sure = [fix for fix in _fixes(crash, best)[:1] if not (fix.needs_proof or fix.is_choice or fix.is_rival)]
        advice = best.finding.advice or "".join(f"{fix.title}." for fix in sure)
        card = replace(_card(crash, best), advice=advice)
    return Gate(crash).shareable(card)


def warm_up() -> None:
    """Reads the tables of messages, and imports the rules for a missing name or key, ahead of the first crash.

    Those errors have the quickest tracebacks. To import all rules would slow every traceback: IPython walks
    `sys.modules` for each frame.
    """
    for fault in selected_faults({"Exception", "NameError", "KeyError"}, "name 'x' is not defined"):
        checks.get(fault.name)
    for error in ("ValueError", "TypeError", "RuntimeError"):
        selected_faults({error}, "")
        list(text_only_readings(error, ""))
    list(matches("", ""))
    clashes_with_message("")


def _examine_at_its_source(crash: Crash) -> tuple[Crash, list[Found]]:
    """A worker's error is examined in the worker's frames. Whatever the finding, it names the sample or the rank."""
    isolated(lambda _: iteration_of(crash).let_workers_end(), crash)
    crash = isolated(lambda _: uncompiled(unwrapped(first_of_group(crash))), crash) or crash
    isolated(recover_loop_variables, crash)
    found = examine(crash)
    isolated(scan.offer, crash)
    return crash, [_with_work(crash, each) for each in found]


def _with_work(crash: Crash, found: Found) -> Found:
    return replace(found, finding=isolated(lambda _: with_work(crash, found.finding), crash) or found.finding)


def examine(crash: Crash) -> list[Found]:
    """The findings of the highest rank that has any, the one with the most evidence first."""
    for rank, rules in itertools.groupby(rules_for(crash), key=lambda rule: rule.rank):
        found = [Found(rule.name, finding, rank) for rule in rules if (finding := isolated(rule.check, crash))]
        if found:
            return sorted(found, key=lambda each: policy.weight(crash, each.finding), reverse=True)
    name, finding = isolated(by_message, crash) or (None, isolated(operands_only, crash))
    return [Found(name, finding or Finding(f"`{crash.type}`"), None)]


def _card(crash: Crash, found: Found) -> Diagnosis:
    finding = found.finding
    said = " ".join([finding.title, finding.explanation, *finding.evidence.values()])
    turn = isolated(lambda _: failing_turn(crash, said), crash) or {}
    return Diagnosis(
        found.rule,
        Error(crash.type, crash.message[:_LONGEST_MESSAGE]),
        finding.title,
        finding.explanation,
        _facts({**finding.evidence, **turn}),
        finding.culprit.span if isinstance(finding.culprit, Expr) else finding.culprit,
        advice=finding.advice,
        failed_at=crash.site.span if crash.sites else None,
        details=_facts({**finding.details, **crash.notes, **(isolated(no_known_clash, crash) or {})}),
        thumbnail=finding.picture,
        follows=finding.follows,
        stack=_stack(crash),
    )


def _stack(crash: Crash) -> tuple[Span, ...]:
    spans = list(dict.fromkeys(site.span for site in sites_inside_magics(crash.frames)))[-_MOST_FRAMES:]
    if crash.raised_in_library:
        file, line = crash.frames[-1].code.co_filename, crash.frames[-1].line
        spans.append(Span(None, None, file, line, linecache.getline(file, line).strip()[:200]))
    return tuple(spans)


def _completed(card: Diagnosis, crash: Crash, found: list[Found]) -> Diagnosis:
    """The fixes of all findings are pooled, and the card goes to the finding whose fix holds."""
    pool = [(each, fix) for each in found for fix in _fixes(crash, each)] if crash.notebook.runs else []
    fixes, search = [fix for _, fix in pool], Search(crash, lambda further: _fixes(further, examine(further)[0]))
    offers = isolated(lambda _: search.offers(fixes), crash, share=1) if fixes else []
    if offers is None:
        offers = [] if crash.allowance.has_time_left else search.offers_so_far()
    winner = next((each for each, fix in pool if offers and offers[0].is_made_from(fix)), found[0])
    if winner is not found[0]:
        card = _card(crash, winner)
    if winner.finding.shows_shapes:
        card = replace(card, stages=isolated(stages, crash) or ())
    if not offers:
        card = offering.with_refusal(card, fixes, search.objections)
        return (_may_vary(crash, found) and offering.with_variations(card, crash)) or card
    may_have_a_rival = _may_vary(crash, found) and not offers[0].is_choice
    rivalled = offering.with_rival(card, crash, offers[0]) if may_have_a_rival else None
    return rivalled or offering.with_offers(card, offers, [fix for each, fix in pool if each is winner])


def _may_vary(crash: Crash, found: list[Found]) -> bool:
    """An earlier mistake that a rule has confirmed leaves nothing to guess."""
    is_settled = found[0].rank is Rank.ROOT_CAUSE and policy.is_traced(crash, found[0].finding)
    return not is_settled and bool(crash.notebook.runs) and policy.may_vary(crash)


def _fixes(crash: Crash, found: Found) -> list[Fix]:
    if not found.finding.mismatches:
        return list(found.finding.fixes)
    return isolated(lambda _: policy.fixes_of(crash, found.finding), crash) or list(found.finding.fixes)


def _facts(pairs: Mapping[str, str]) -> tuple[Fact, ...]:
    return tuple(Fact(label, value) for label, value in pairs.items())
