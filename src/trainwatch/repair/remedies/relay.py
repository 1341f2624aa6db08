"""Passes on the error and the patch of a cell that failed earlier."""

from __future__ import annotations

import ast
import re
from dataclasses import replace

from trainwatch.capture.crash import Crash
from trainwatch.evidence.code.history import error_of, failing_statement, runs_with, statements
from trainwatch.evidence.code.missing_names import UNDEFINED, Fate, trace_of
from trainwatch.evidence.code.modules import is_installed
from trainwatch.model.diagnosis import CellRef, Error, Patch
from trainwatch.model.phrases import listing, sentences
from trainwatch.notebook.history import Run, read_user_file
from trainwatch.notebook.source import Source
from trainwatch.plan.edits import Change
from trainwatch.repair.finding import Finding
from trainwatch.repair.fix import Fix
from trainwatch.repair.mismatch import Mismatch
from trainwatch.repair.policy import fixes_of
from trainwatch.values import type_name

_ROOM = 1100  # of a card's 1,200 characters; the rest is for the patch's title
_LONGEST_MESSAGE = 200


def relay(crash: Crash, run: Run, state: str, link: str) -> Finding:
    """`state` says what is wrong now, and `link` what `run` would have done about it."""
    chain = _chain(crash, run)
    return replace(_finding(crash, chain, state, link), follows=chain[-1].source.cell)


def _finding(crash: Crash, chain: list[Run], state: str, link: str) -> Finding:
    *waiting, first = chain
    cells, card, label = [each.source for each in reversed(chain)], first.diagnosis, first.source.label
    stop = first.source.span(first.failed_line or 1)
    if waiting:
        link += f" It could not, because {listing([each.source.label for each in chain[1:]])} had failed before it."
    again = f"Run {listing([cell.label for cell in cells])} again"
    unrun = Mismatch.unrun(crash.site, cells)
    error = card.error if card else _error_on_copies(crash, first)
    if error is None:
        interrupted = first.seconds is not None and bool(first.source.tree.body)
        return Finding(
            f"{state}, because {label} {'was interrupted' if interrupted else 'did not finish'}",
            link,
            culprit=stop,
            mismatches=[unrun if interrupted else unrun.doubted()],
            advice=f"{again}, and let it finish.",
        )
    title = f"{state}, because {label} failed with `{error.type}`"
    message = _short(error.message, _LONGEST_MESSAGE).replace("`", "'")
    stopped = f"{link} {label.capitalize()} stopped at `{_short(stop.source, 90)}`"
    account = f"{stopped}, with `{message or error.type}`."
    if change := _change_since(crash, first, error):
        rerun = fixes_of(crash, Finding(title, mismatches=[unrun if _is_resolved(crash, error) else unrun.doubted()]))
        fixes = [*rerun, *patch_of(crash, first, cells)]
        return Finding(title, f"{account} {change}", culprit=stop, fixes=fixes, advice=f"{again}.")
    if card and card.rule:
        account = sentences(f"{stopped}.", f"{card.title}.", card.explanation)
    explanation = _short(account, _ROOM - len(title))
    evidence, room = {}, _ROOM - len(title) - len(explanation)
    for fact in card.evidence if card else ():
        if (room := room - len(fact.label) - len(fact.value) - 2) > 0:
            evidence[fact.label] = fact.value
    # A re-run alone can help only where the cause lay outside the cell, or is not known.
    fixes = patch_of(crash, first, cells)
    retries = card is None or error.type == "FileNotFoundError"
    return Finding(
        title,
        explanation,
        culprit=(card and card.culprit) or stop,
        fixes=fixes,
        mismatches=[unrun.doubted()] if retries and not fixes else [],
        evidence=evidence,
        advice=sentences(card.advice if card else "", f"Once {label} passes, run the cells after it again."),
    )


def _chain(crash: Crash, run: Run) -> list[Run]:
    """This run, the failed one that it was waiting for, and so on back to the first."""
    chain = [run]
    while earlier := _awaited(crash, chain[-1]):
        chain.append(earlier)
    return chain


def _awaited(crash: Crash, run: Run) -> Run | None:
    card, failing = run.diagnosis, failing_statement(crash, run)
    if failing is None or (card and card.follows is None):
        return None
    named = re.search(UNDEFINED, card.error.message) if card and card.error else None
    for name in [named[1]] if named else sorted(failing.reads - crash.notebook.namespace.keys()):
        trace = trace_of(crash, name, run)
        if trace and trace.fate is Fate.FAILED and name not in crash.notebook.namespace:
            return trace.run
    if card is None or named:
        return None
    runs = crash.notebook.latest_runs()
    earlier = (each for each in reversed(runs[: runs.index(run)] if run in runs else []) if each.failed_line)
    return next((each for each in earlier if each.source.cell == card.follows), None)


def _error_on_copies(crash: Crash, run: Run) -> Error | None:
    """The error of a cell that failed before trainwatch was loaded."""
    if run.seconds is not None:
        return None
    error = error_of(crash, run.source, run.source.tree.body)
    return Error(type_name(error), str(error)) if error else None


def _is_resolved(crash: Crash, error: Error) -> bool:
    if name := re.search(UNDEFINED, error.message):
        return name[1] in crash.notebook.namespace
    module = re.match(r"No module named '([\w.]+)'$", error.message)
    return bool(module and is_installed(module[1]))


def _change_since(crash: Crash, run: Run, error: Error) -> str:
    """Why the old card may no longer hold."""
    if _is_resolved(crash, error):
        return "What it lacked is there now, but the cell has not run again."
    failing, runs = failing_statement(crash, run), crash.notebook.runs
    reads = failing.reads if failing else frozenset()
    for later in runs_with(runs[runs.index(run) + 1 :], reads):
        made = (s for s in statements(crash, later) if not s.is_pending and isinstance(s.node, ast.Assign))
        if names := reads & {name for statement in made for name in statement.binds}:
            return f"Since then {later.source.label} has assigned `{min(names)}` anew."
    return ""


def patch_of(crash: Crash, run: Run, cells: list[Source]) -> list[Fix]:
    """The patch or the choices on a run's card, as fixes for this crash."""
    offers = run.diagnosis.offers if run.diagnosis else ()
    return [fix for patch in offers for fix in _relayed(crash, patch, run, cells)]


def _relayed(crash: Crash, patch: Patch, run: Run, cells: list[Source]) -> list[Fix]:
    """There is none where a text that it edits has changed."""
    changes = []
    for edit in patch.edits:
        source = read_user_file(edit.file) if edit.file else _cell(crash, CellRef(edit.cell, edit.cell_id))
        if source is None or source.checksum != edit.checksum:
            return []
        changes.append(Change(source, edit.start, edit.end, edit.new))
    others = [cell for ref in patch.starts if (cell := _cell(crash, ref))]
    title = f"{patch.title}, and run {run.source.label} again"
    cost = max(patch.costs, key=lambda each: each.needs_consent, default=None)
    return [
        Fix(
            title,
            changes,
            [*others, *cells],
            patch.remakes,
            cost,
            untried=patch.untried,
            is_traced=True,
            shim=patch.shim,
            clears=patch.clears,
        )
    ]


def _cell(crash: Crash, ref: CellRef) -> Source | None:
    unrun = (cell for cell in crash.notebook.unrun() if ref.cell is None and cell.cell_id == ref.cell_id)
    return next(unrun, None) or crash.notebook.find(ref.cell, ref.cell_id)


def _short(text: str, most: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= most else f"{text[: most - 1]}…"
