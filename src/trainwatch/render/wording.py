"""The sentences that the HTML card and the plain one share. Text between backticks is code."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from trainwatch.model.diagnosis import Diagnosis, Hindrance, Hunk, Patch, Span
from trainwatch.model.phrases import duration, listing, sentences, shortened
from trainwatch.plan.request import Request

_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

_STATUS = {"checking": "being tried", "verified": "verified", "unverified": "not verified"}


def above_choices(diagnosis: Diagnosis) -> str:
    if diagnosis.patches:
        return "There is another way, at a cost."
    kinds = {cost.kind for choice in diagnosis.choices for cost in choice.costs}
    if kinds == {"training"}:
        return "Each of these changes the training, so nothing is preselected."
    if kinds <= {"environment"}:
        return "This has a cost, so it is not preselected."
    return "Only you can tell what is meant here, so nothing is preselected."


def printable(text: str) -> str:
    """Spells out the characters that would steer a terminal or reorder a line."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def place(where: Span | Hunk) -> str:
    if where.file:
        name = _file_name(where.file)
    else:
        name = "a cell that has not run" if where.cell is None else f"cell {where.cell}"
    return f"{name}, line {where.line}"


def shape(sizes: Sequence[int]) -> str:
    return str(tuple(sizes))


def status(patch: Patch, is_choice: bool = False) -> str:
    """A choice that passes the trial may still mean something else, so it is not called verified."""
    if patch.untried:
        return "not tried"
    return "runs" if is_choice and patch.status == "verified" else _STATUS[patch.status]


def button_labels(diagnosis: Diagnosis) -> list[str]:
    labels = []
    for number, offer in enumerate(diagnosis.offers, 1):
        is_choice = number > len(diagnosis.patches)
        label = _action(offer, f"choice {number}" if is_choice else "fix")
        if is_choice and (offer.doubt or offer.resets or offer.stops or offer.frees):
            label = f"Choice {number}: {label.lower()}"
        elif not is_choice and diagnosis.patches[1:]:
            label = f"{label} {number}"
        labels.append(label if offer.status == "verified" else f"{label} ({status(offer)})")
    return labels


def _action(patch: Patch, name: str) -> str:
    if patch.doubt:
        return "Stop and edit" if patch.stops else "Edit only"
    if patch.stops:
        return "Stop, apply and retrain"
    if patch.frees:
        return "Apply and free"
    return "Apply and retrain" if patch.resets else f"Apply {name}"


def consequences(patch: Patch) -> str:
    """What a click will run."""
    said = []
    took = f" ({duration(patch.seconds)} last time)" if patch.seconds and patch.seconds >= 0.5 else ""
    if patch.stops:
        said.append("Stops the run.")
    if patch.runs and patch.resumes:
        said.append(f"Runs {places(patch.runs)}{took}. Then goes on from {place(patch.resumes)}.")
    elif patch.runs:
        said.append(f"Runs {places(patch.runs)}{took}.")
    elif patch.resumes and patch.resumes.source.startswith("%run "):
        said.append(f"Runs the script of {place(patch.resumes)} from its start{took}.")
    elif patch.resumes:
        said.append(f"Goes on from {place(patch.resumes)}{took}. Nothing before it runs again.")
    if patch.frees:
        said.append(f"Every value in {_quoted(patch.frees)} stays. Nothing runs again.")
    if patch.kept_epochs is not None:
        epochs = "epoch" if patch.kept_epochs == 1 else "epochs"
        said.append(f"The trainer keeps the {patch.kept_epochs:g} {epochs} that it has done.")
    if files := dict.fromkeys(_file_name(edit.file) for edit in patch.edits if edit.file):
        said.append(f"Changes {_quoted(files)} on disk.")
    if patch.shim:
        said.append("Installs a shim until the kernel restarts.")
    return sentences(*said)


def losses(patch: Patch) -> str:
    """What a click gives up, or why it cannot run."""
    said = []
    if patch.doubt:
        said.append(f"A click changes the text and runs nothing, because {hindrance(patch.doubt)}.")
    if patch.resets:
        said.append(f"Replaces the trained {_quoted(patch.resets)}.")
    if named := [name for name in patch.overwrites if name]:
        said.append(f"Writes {_quoted(named)} again.")
    if None in patch.overwrites:
        said.append(f"Writes the {'other ' if named else ''}files of those statements again.")
    if patch.resets or patch.overwrites:
        said.append("Undo reverses that.")
    if None in patch.overwrites and patch.redoes:
        said.append("Files of the first run whose names do not come again stay where they are.")
    return sentences(patch.cost, *said)


def hindrance(doubt: Hindrance) -> str:
    return f"`{shortened(doubt.statement.source, 70)}` ({place(doubt.statement)}) {doubt.reason}"


def applied(patch: Patch, doubt: Hindrance | None, not_kept: Sequence[str]) -> str:
    if doubt:
        return f"The text is changed. Nothing has run, because {hindrance(doubt)}. What to run now is your choice."
    too_large = f"Undo cannot bring back {_quoted(map(_file_name, not_kept))}, for lack of room." if not_kept else ""
    changed = "; ".join(dict.fromkeys(map(place, patch.diff)))
    return "Fix applied.\n" + sentences(sentence(f"{patch.title} ({changed})" if changed else patch.title), too_large)


def undone(overtaken: Sequence[str], not_kept: Sequence[str]) -> str:
    later = (
        f"Later cells have assigned {listing(f'`{name}`' for name in overtaken)}, and that stays." if overtaken else ""
    )
    too_large = f"There was no room to keep {_quoted(map(_file_name, not_kept))}." if not_kept else ""
    return sentences("Fix undone.", later, too_large)


def freed(patch: Patch, came_back: str) -> str:
    room = came_back or "The kernel keeps that room for what it allocates next."
    return sentences(applied(patch, None, ()), f"The graphs of {_quoted(patch.frees)} are dropped.", room)


def undone_without_graphs() -> str:
    return "Fix undone. The values are as they were, but their graphs are gone: only a new run makes those again."


def outcome(request: Request, message: str, cells_updated: bool) -> str:
    """Heads the texts that apply or undo shows."""
    is_behind = request.cells and not cells_updated
    return sentences(message, "Copy the text below into the notebook to keep it." if is_behind else "")


def places(spans: Sequence[Span]) -> str:
    """Such as "cell 2, lines 1 and 4; train.py, line 9"."""
    lines: dict[str, list[str]] = {}
    for span in spans:
        home, _, line = place(span).rpartition(", line ")
        lines.setdefault(home, []).append(line)
    return "; ".join(f"{home}, line{'s' if each[1:] else ''} {listing(each, 8)}" for home, each in lines.items())


def _quoted(names: Iterable[str]) -> str:
    return listing([f"`{name}`" for name in names], None)


def _file_name(path: str) -> str:
    return re.split(r"[\\/]", path)[-1]


def sentence(text: str) -> str:
    return text and text[0].upper() + text[1:] + ("" if text.endswith((".", ":")) else ".")
