"""The card as HTML.

An untrusted notebook drops `<style>`, SVG and `var()`, so the looks are inline. Translucent backgrounds and the
theme's own text colour suit light and dark alike.
"""

from __future__ import annotations

import itertools
import re
import textwrap
from collections.abc import Sequence
from html import escape
from urllib.parse import quote

from trainwatch.model.diagnosis import Diagnosis, Fact, Hunk, Patch, Span, Stage
from trainwatch.model.phrases import sentences
from trainwatch.notebook.source import STAND_IN
from trainwatch.plan.request import Request
from trainwatch.render import wording

RED, GREEN, AMBER, GREY = "229,72,77", "46,160,90", "224,150,20", "128,128,128"
_MONO = "font-family:Menlo,Consolas,DejaVu Sans Mono,monospace;font-size:12px"
QUIET = "opacity:0.75"
_CODE = re.compile(r"`([^`\n]+)`")
_PNG = re.compile(r"data:image/png;base64,[A-Za-z0-9+/=]+")
_MOST_STAGES = 8

# Where styles are allowed: a long traceback scrolls, showing its end, so that the card is in view, also
# behind a half-drawn figure; and buttons whose kernel is gone leave no "model not found" behind.
_STYLE = """<style>
@media screen{.jp-OutputArea-child:has(~ * .tw-card):has(+ * :is(.tw-card,img)) > [data-mime-type$="stderr"]
{max-height:12em;overflow:auto;display:flex;flex-direction:column-reverse;& > pre{flex:none}}}
.jp-OutputArea-child:has(.tw-card) + .jp-OutputArea-child > .lm-Panel.jp-OutputArea-output:not(:has(*)){display:none}
</style>"""


def card_html(diagnosis: Diagnosis) -> str:
    patched = {
        _line(hunk, offset)
        for patch in diagnosis.patches[:1]
        for hunk in patch.diff
        for offset in range(len(hunk.removed))
    }
    culprit, failed_at = diagnosis.culprit, diagnosis.failed_at
    role = "Failed" if culprit == failed_at else "Cause"  # of such a line, often no more than that is known
    several = len(diagnosis.patches) > 1
    parts = [
        _div(prose(diagnosis.title), "font-size:15px;font-weight:600"),
        _div(prose(diagnosis.explanation), "margin-top:2px"),
        facts_html(diagnosis.evidence),
        _stages(diagnosis.stages),
        _picture(diagnosis.picture),
        _span(role, culprit) if culprit and _line(culprit) not in patched else "",
        _span("Failed", failed_at) if failed_at and not culprit else "",
        *(_section(_patch(patch, f"Fix {n}" if several else "Fix")) for n, patch in enumerate(diagnosis.patches, 1)),
        _choices(diagnosis),
        _section(f"<b>Advice</b>&ensp;{prose(diagnosis.advice)}") if diagnosis.advice else "",
        _details(diagnosis),
    ]
    return frame("".join(parts), RED if diagnosis.rule else GREY, "tw-card") + _STYLE


def changes_html(request: Request, message: str, cells_updated: bool) -> str:
    """The new text of each cell. One click on a text selects all of it."""
    parts = [_div(prose(wording.outcome(request, message, cells_updated)))]
    for change in request.cells:
        style = f"{_MONO};margin:4px 0 0;padding:6px 8px;white-space:pre-wrap;user-select:all;{_tint(GREY, 0.1)}"
        text = f'<pre style="{style}">\n{_text(change.new.text)}</pre>'
        summary = f"<summary>Text of {_text(change.new.label)}</summary>"
        parts.append(f'<details{"" if cells_updated else " open"} style="margin-top:6px">{summary}{text}</details>')
    return frame("".join(parts), GREY, "tw-changes")


def copyable_html(text: str, note: str) -> str:
    style = f"{_MONO};margin:6px 0 0;padding:6px 8px;white-space:pre-wrap;user-select:all;{_tint(GREY, 0.1)}"
    heading = _div(prose(f"One click selects it all. {note}"), f"font-size:12px;{QUIET}")
    return frame(f'{heading}<pre style="{style}">\n{_text(text)}</pre>', GREY, "tw-report")


def frame(content: str, colour: str, name: str) -> str:
    style = (
        f"max-width:860px;box-sizing:border-box;margin:6px 0 2px;padding:10px 14px;line-height:1.5;font-size:13px;"
        f"border:1px solid rgba({GREY},0.3);border-left:4px solid rgb({colour});border-radius:6px;"
        f"overflow-wrap:anywhere;{_tint(GREY, 0.04)}"
    )
    return f'<div class="{name} tex2jax_ignore mathjax_ignore" style="{style}">{content}</div>'


def prose(text: str) -> str:
    """Escapes a sentence, and sets what is between backticks as code."""
    style = f"font-size:0.92em;padding:1px 4px;border-radius:4px;color:inherit;{_tint(GREY, 0.16)}"
    pieces = [_text(piece) for piece in _CODE.split(text)]
    pieces[1::2] = [f'<code style="{style}">{piece}</code>' for piece in pieces[1::2]]
    return "".join(pieces).replace("\n", "<br>")


def _text(text: str) -> str:
    # Alone in an element, a dollar sign cannot open a formula.
    return escape(wording.printable(text)).replace("$", "<span>$</span>")


def _div(content: str, style: str = "") -> str:
    return content and f'<div style="{style}">{content}</div>'


def _tint(colour: str, strength: float) -> str:
    return f"background-color:rgba({colour},{strength})"


def _section(content: str) -> str:
    return _div(content, f"margin-top:10px;padding-top:8px;border-top:1px solid rgba({GREY},0.25)")


def _line(where: Span | Hunk, offset: int = 0) -> tuple[object, ...]:
    return where.cell, where.file, where.line + offset


def facts_html(facts: Sequence[Fact]) -> str:
    rows = "".join(f'<div style="{QUIET}">{prose(fact.label)}</div><div>{prose(fact.value)}</div>' for fact in facts)
    return _div(rows, "display:grid;grid-template-columns:fit-content(40%) 1fr;gap:2px 14px;margin-top:6px")


def _stages(stages: Sequence[Stage]) -> str:
    boxes = [_stage(stage) for stage in stages]
    if len(boxes) > _MOST_STAGES:
        boxes[1 : 2 - _MOST_STAGES] = [_div(f"{len(boxes) - _MOST_STAGES + 1} more", QUIET)]
    arrow = _div("&rarr;", "opacity:0.5;padding:0 5px")
    return _div(arrow.join(boxes), "display:flex;flex-wrap:wrap;align-items:center;gap:4px 0;margin-top:8px")


def _stage(stage: Stage) -> str:
    colour, size = (RED, "fails") if stage.shape is None else (GREY, wording.shape(stage.shape))
    style = f"padding:2px 8px;text-align:center;line-height:1.4;border-radius:5px;border:1px solid rgba({colour},0.45)"
    content = _div(_text(stage.name), f"font-size:11px;{QUIET}") + _div(size, _MONO)
    return _div(content, f"{style};{_tint(colour, 0.16 if stage.shape is None else 0.07)}")


def _picture(uri: str | None) -> str:
    if not uri or not _PNG.fullmatch(uri):
        return ""
    return _div(f'<img src="{uri}" alt="A picture of the evidence" style="max-width:100%">', "margin-top:8px")


def _place(where: Span | Hunk) -> str:
    label = _text(wording.place(where))
    if not where.cell_id or where.cell_id.startswith(STAND_IN):
        return f'<span style="{QUIET}">{label}</span>'
    target = quote(where.cell_id, safe="", errors="replace")
    return f'<a class="tw-link tw-line-{where.line}" href="#cell-id={target}">{label}</a>'


def _span(label: str, span: Span) -> str:
    source = f'<span style="{_MONO}">{_text(span.source)}</span>'
    return _div(f"<b>{label}</b>&ensp;{_place(span)}&ensp;{source}", "margin-top:8px")


def _choices(diagnosis: Diagnosis) -> str:
    if not diagnosis.choices:
        return ""
    box = f"flex:1 1 280px;min-width:0;padding:8px 10px;border-radius:6px;border:1px solid rgba({GREY},0.35)"
    numbered = enumerate(diagnosis.choices, len(diagnosis.patches) + 1)
    boxes = "".join(_div(_patch(choice, f"Choice {n}", is_choice=True), box) for n, choice in numbered)
    row = _div(boxes, "display:flex;flex-wrap:wrap;gap:8px;margin-top:6px")
    return _section(_div(wording.above_choices(diagnosis)) + row)


def _patch(patch: Patch, label: str, is_choice: bool = False) -> str:
    notes = sentences(wording.sentence(patch.trial), wording.consequences(patch))
    return (
        _div(f"<b>{label}</b>&ensp;{prose(patch.title)}&ensp;{_badge(patch, is_choice)}")
        + "".join(map(_hunk, patch.diff))
        + _div(patch.gives and f"<b>Gives</b>&ensp;{prose(patch.gives)}", "margin-top:6px")
        + _div(prose(wording.losses(patch)), f"margin-top:6px;padding:3px 8px;border-radius:4px;{_tint(AMBER, 0.18)}")
        + _div(prose(notes), f"margin-top:6px;font-size:12px;{QUIET}")
    )


def _badge(patch: Patch, is_choice: bool) -> str:
    """Only a verified patch gets the tick and the green."""
    text, look = wording.status(patch, is_choice), _tint(GREY, 0.25)
    if patch.status == "unverified":
        look = f"border:1px dashed rgb({AMBER});{_tint(AMBER, 0.25)}"
    elif patch.status == "verified" and not is_choice:
        text, look = f"&#10003; {text}", _tint(GREEN, 0.25)
    style = "padding:1px 8px;border-radius:9px;font-size:11px;font-weight:600;white-space:nowrap"
    return f'<span style="{style};{look}">{text}</span>'


def _hunk(hunk: Hunk) -> str:
    lines = textwrap.dedent("\n".join(line.rstrip() for line in (*hunk.removed, *hunk.added))).split("\n")
    removed, added = lines[: len(hunk.removed)], lines[len(hunk.removed) :]
    paired = len(removed) == len(added)
    rows = [_row("-", RED, line, added[n] if paired else line) for n, line in enumerate(removed)]
    rows += [_row("+", GREEN, line, removed[n] if paired else line) for n, line in enumerate(added)]
    return _div(_div(_place(hunk), "font-size:12px") + "".join(rows), "margin-top:4px")


def _row(sign: str, colour: str, line: str, other: str) -> str:
    """A line of the diff, with the words marked in which it differs from its counterpart."""
    words, others = (re.findall(r"\w+|\W", text) for text in (line, other))
    start = _shared(words, others)
    end = len(words) - _shared(words[start:][::-1], others[start:][::-1])
    before, changed, after = (_text("".join(part)) for part in (words[:start], words[start:end], words[end:]))
    marked = changed and f'<span style="border-radius:2px;{_tint(colour, 0.32)}">{changed}</span>'
    return _div(
        f"{sign} {before}{marked}{after}", f"{_MONO};padding:1px 8px;white-space:pre-wrap;{_tint(colour, 0.12)}"
    )


def _shared(words: list[str], others: list[str]) -> int:
    return len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], zip(words, others))))


def _details(diagnosis: Diagnosis) -> str:
    culprit, failed_at = diagnosis.culprit, diagnosis.failed_at
    facts = [*diagnosis.details, *([Fact("rule", diagnosis.rule)] if diagnosis.rule else [])]
    content = (_span("Failed", failed_at) if culprit and failed_at and failed_at != culprit else "") + facts_html(facts)
    if any(patch.status != "checking" for patch in diagnosis.offers):
        apply = "%trainwatch apply N" if diagnosis.choices else "%trainwatch apply"
        content += _div(prose(f"Without buttons, run `{apply}` and `%trainwatch undo`."), "margin-top:6px")
    summary = f'<summary style="cursor:pointer;{QUIET}">Details</summary>'
    return content and f'<details style="margin-top:6px;font-size:12px">{summary}{content}</details>'
