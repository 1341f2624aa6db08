"""The card as plain text, for a terminal. It carries the whole explanation."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator

from trainwatch.model.diagnosis import Diagnosis, Patch
from trainwatch.plan.request import Request
from trainwatch.render import wording

HEADING = "--- trainwatch"  # begins the line above a card that `trainwatch run` prints


def card_text(diagnosis: Diagnosis, commands: bool = True) -> str:
    """Without `commands` it names no magic, which suits output outside IPython."""
    lines = [diagnosis.title, *(textwrap.indent(line, "  ") for line in _body(diagnosis) if line)]
    for number, patch in enumerate(diagnosis.patches, 1):
        suffix = f" {number}" if len(diagnosis.patches) > 1 else ""
        lines.append(f"Fix{suffix}: {patch.title}")
        lines += [textwrap.indent(line, "  ") for line in _patch(patch, commands) if line]
        if commands and patch.status != "checking":
            lines.append(f"  To apply it: %trainwatch apply{suffix}")
    if diagnosis.choices:
        lines.append(wording.above_choices(diagnosis))
    for number, choice in enumerate(diagnosis.choices, len(diagnosis.patches) + 1):
        lines.append(f"Choice {number}: {choice.title}")
        lines += [textwrap.indent(line, "  ") for line in _patch(choice, commands, is_choice=True) if line]
        if commands:
            lines.append(f"  To take it: %trainwatch apply {number}")
    if diagnosis.advice:
        lines.append(f"Advice: {diagnosis.advice}")
    if diagnosis.details:
        lines += ["Details:", *(textwrap.indent(f"{fact.label}: {fact.value}", "  ") for fact in diagnosis.details)]
    return wording.printable("\n".join(lines))


def changes_text(request: Request, message: str, cells_updated: bool) -> str:
    texts = [f"\n# {change.new.label}\n{change.new.text}" for change in request.cells]
    return wording.printable("\n".join([wording.outcome(request, message, cells_updated), *texts]))


def _body(diagnosis: Diagnosis) -> Iterator[str]:
    yield diagnosis.explanation
    yield from (f"{fact.label}: {fact.value}" for fact in diagnosis.evidence)
    yield " -> ".join(
        f"{stage.name} {'fails' if stage.shape is None else wording.shape(stage.shape)}" for stage in diagnosis.stages
    )
    if diagnosis.failed_at and diagnosis.failed_at != diagnosis.culprit:
        yield f"failed in {wording.place(diagnosis.failed_at)}: {diagnosis.failed_at.source}"
    if diagnosis.culprit:
        yield f"{wording.place(diagnosis.culprit)}: {diagnosis.culprit.source}".removesuffix(": ")


def _patch(patch: Patch, can_apply: bool, is_choice: bool = False) -> Iterator[str]:
    for hunk in patch.diff:
        yield wording.place(hunk)
        yield from (f"- {line.rstrip()}" for line in hunk.removed)
        yield from (f"+ {line.rstrip()}" for line in hunk.added)
    if patch.gives:
        yield f"gives: {patch.gives}"
    if patch.status == "unverified" and patch.trial:
        yield patch.trial  # it begins with the status
    else:
        yield ": ".join(filter(None, (wording.status(patch, is_choice), patch.trial)))
    if can_apply:
        yield wording.consequences(patch)
    yield wording.losses(patch) if can_apply else patch.cost
