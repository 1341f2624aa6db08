"""The card for the tasks of an executor or a pool that have failed in one way, and that nobody has read."""

from __future__ import annotations

import traceback
from concurrent.futures import BrokenExecutor
from dataclasses import replace

from trainwatch import engine
from trainwatch.capture.workers import native
from trainwatch.capture.workers.unread import Kind
from trainwatch.kernel.settings import Settings
from trainwatch.libraries.futures import Maker
from trainwatch.logs import read_text
from trainwatch.model.diagnosis import Diagnosis, Fact, Span
from trainwatch.model.phrases import shortened
from trainwatch.notebook.history import Notebook
from trainwatch.render.wording import place
from trainwatch.text_engine import diagnose_report
from trainwatch.values.secrets import masked, secrets_in

_LONGEST_ERROR = 200


def task_card(error: BaseException, kind: Kind, notebook: Notebook, settings: Settings | None) -> Diagnosis:
    """With `settings`, the rules may run code on copies. That would race a cell that has not ended."""
    native.catch_up()
    card = None if kind.has_users_frames or isinstance(error, BrokenExecutor) else _from_its_text(error, notebook)
    card = card or engine.diagnose_beside_cell(error, notebook)
    if not kind.has_users_frames:
        card = replace(card, culprit=card.culprit or _line_of(kind.maker, notebook))
    elif settings:
        card = _as_in_a_cell(card, error, notebook, settings)
    if card.error is None:
        return card
    said = f"{card.error.type}: {card.error.message}".partition("\n")[0]  # no traceback shows it
    return _with(card, Fact("error", f"`{shortened(said, _LONGEST_ERROR)}`"))


def with_stall(card: Diagnosis) -> Diagnosis:
    return _with(card, Fact("cell", "It is still running. If it waits for such a task, interrupt it."))


def with_count(card: Diagnosis, count: int, maker: Maker, notebook: Notebook) -> Diagnosis:
    line = _line_of(maker, notebook)
    owner = f"the `{maker.kind}`" + (f" from {place(line)}" if line else "")
    text = f"{count} tasks of {owner} have failed in this way, and no code has read their errors."
    if count == 1:
        text = f"1 task of {owner} has failed in this way, and no code has read its error."
    return _with(card, Fact("tasks", text))


def _as_in_a_cell(card: Diagnosis, error: BaseException, notebook: Notebook, settings: Settings) -> Diagnosis:
    """The version before the trial, as no cell could go on from a patch. It lacks the advice that a patch replaces."""
    versions = engine.diagnose(
        error, notebook, seconds=settings.trial_seconds, memory=settings.trial_memory, ram_limit=settings.ram_limit
    )
    fuller = next(versions)
    advice = fuller.advice or (card.advice if card.rule == fuller.rule else "")
    return replace(fuller, patches=(), choices=(), advice=advice)


def _from_its_text(error: BaseException, notebook: Notebook) -> Diagnosis | None:
    """A library's function was the task, or it never ran. No line of the user's is there to examine."""
    text = "".join(traceback.format_exception(type(error), error, error.__traceback__))
    card = next(iter(diagnose_report(read_text(text))), None)
    secrets = secrets_in(list(notebook.namespace.items()))
    return card and masked(replace(card, is_pasted=False, details=(), stated_versions=""), secrets, ("rule",))


def _line_of(maker: Maker, notebook: Notebook) -> Span | None:
    source = notebook.source_of(maker.code)
    return source.span(maker.line + source.skipped_lines) if source else None


def _with(card: Diagnosis, fact: Fact) -> Diagnosis:
    return replace(card, evidence=(*card.evidence, fact))
