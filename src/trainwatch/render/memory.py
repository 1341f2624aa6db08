"""`%gpumem` as HTML and as text."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from trainwatch.libraries.others import CACHED_FUNCTION
from trainwatch.memory import report as parts
from trainwatch.memory.census import Holder
from trainwatch.memory.history import Use
from trainwatch.memory.report import Device, Report
from trainwatch.model.phrases import format_bytes
from trainwatch.render import charts, wording
from trainwatch.render.charts import BLUE, box, bullet
from trainwatch.render.html import GREY, QUIET, RED, frame, prose

_ROWS = 10
_CHART = charts.Chart(
    {
        parts.NAMED: f"rgb({BLUE})",
        parts.UNNAMED: f"rgba({BLUE},0.4)",
        parts.CACHED: charts.YELLOW,
        parts.CONTEXT: charts.PURPLE,
        parts.WORKERS: charts.TEAL,
        "autograd graphs": f"rgb({RED})",
        "autograd nodes": f"rgba({RED},0.7)",
        "heap gaps": f"rgba({RED},0.35)",
        "tensors": f"rgb({BLUE})",
        "arrays": charts.TEAL,
        "data frames": charts.LIME,
        "cache": charts.ORANGE,
    }
)
_PLACES = {"traceback": "pinned by the last traceback", "output": "a displayed result"}


def report_html(report: Report) -> str:
    sections = [bullet(remark.text) for remark in report.findings if remark.kind == "released"]
    sections += [_device(device, report) for device in report.devices]
    sections.append("".join(bullet(remark.text) for remark in report.findings if remark.kind != "released"))
    rule = box("", f"margin:10px 0;border-top:1px solid rgba({GREY},0.25)")
    note = box(prose(f"No GPU is shown. {report.no_gpu}"), f"margin-top:8px;font-size:12px;{QUIET}")
    return frame(rule.join(filter(None, sections)) + (note if report.no_gpu else ""), BLUE, "tw-memory")


def report_text(report: Report) -> str:
    lines = [remark.text for remark in report.findings if remark.kind == "released"]
    for device in report.devices:
        lines += [f"{_heading(device)}: {_amount(device)}", f"  {', '.join(_legend(device.parts))}"]
        shown, rest = _rows(device, report)
        width = max((len(holder.name) for holder in shown), default=0)
        lines += [f"  {each.name:{width}}  {_size(each):>10}  {_contents(each).replace('`', '')}" for each in shown]
        lines += [f"  {note}" for note in (rest, _unaccounted(device, report)) if note]
        if len(uses := _uses(device, report.history)) > 1:
            top = max(size for _, size in uses)
            lines.append(f"  {''.join('▁▂▃▄▅▆▇█'[size * 7 // top] for _, size in uses)}  {_trend(uses)}")
    lines += [f"* {remark.text}" for remark in report.findings if remark.kind != "released"]
    lines += [f"No GPU is shown. {report.no_gpu}"] if report.no_gpu else []
    return wording.printable("\n".join(lines))


def _heading(device: Device) -> str:
    return device.label if device.name == "cpu" else f"{device.name}, {device.label}"


def _amount(device: Device) -> str:
    used, total, free = map(format_bytes, (device.used, device.total, max(device.total - device.used, 0)))
    return f"{used} of {total} in use, {free} free"


def _legend(sizes: dict[str, int]) -> Iterator[str]:
    return (f"{name} {format_bytes(size)}" for name, size in sizes.items())


def _rows(device: Device, report: Report) -> tuple[list[Holder], str]:
    """The holders worth a row, and a line on the others."""
    holders = [holder for holder in report.holders if holder.device == device.name]
    shown = [holder for holder in holders[:_ROWS] if holder.bytes >= holders[0].bytes / 1000]
    rest = holders[len(shown) :]
    size = format_bytes(sum(holder.bytes for holder in rest))
    return shown, f"and {len(rest)} smaller, with {size} in all" if rest else ""


def _unaccounted(device: Device, report: Report) -> str:
    if device.name != "cpu" or not report.unaccounted:
        return ""
    own, rest = format_bytes(report.resident), format_bytes(report.unaccounted)
    share = f"{report.unaccounted / report.resident:.0%}"
    return f"Of the kernel's {own}, {rest} ({share}) is not accounted for. That includes the libraries themselves."


def _size(holder: Holder) -> str:
    return "~" * holder.estimated + format_bytes(holder.bytes)


def _contents(holder: Holder) -> str:
    large = {kind: size for kind, size in holder.parts.items() if size >= holder.bytes / 50}
    kind = "function" if holder.type == CACHED_FUNCTION else holder.type
    count = f"{holder.length or 0:,} item{'s' * (holder.length != 1)}"
    if holder.mostly:
        kind += f", mostly `{holder.mostly}`" + (f" ({count})" if holder.length else "")
    elif holder.length:
        kind += f" of {count}" if kind != "function" else f" with {count}"
    notes = [f"{kind}: {', '.join(_legend(large) if len(large) > 1 else large)}", _PLACES.get(holder.place)]
    if holder.shared_with:
        notes.append(f"shared with {', '.join(f'`{name}`' for name in holder.shared_with[:3])}")
    return "; ".join(filter(None, notes))


def _uses(device: Device, history: Sequence[Use]) -> list[tuple[int | None, int]]:
    uses = [(use.cell, use.bytes.get(device.name, 0)) for use in history]
    return uses if any(size for _, size in uses) else []


def _trend(uses: list[tuple[int | None, int]]) -> str:
    (first_cell, first), (last_cell, last) = uses[0], uses[-1]
    return f"from {format_bytes(first)} after cell {first_cell} to {format_bytes(last)} after cell {last_cell}"


def _device(device: Device, report: Report) -> str:
    heading = box(prose(_heading(device)), "font-size:15px;font-weight:600") + box(_amount(device), QUIET)
    shown, rest = _rows(device, report)
    notes = rest, _unaccounted(device, report)
    return (
        box(heading, "display:flex;flex-wrap:wrap;justify-content:space-between;align-items:baseline")
        + _CHART.overview(device.parts, device.total, dict(zip(device.parts, _legend(device.parts))))
        + _CHART.table(((each.name, _size(each), each.parts, _contents(each)) for each in shown), "margin-top:10px")
        + "".join(box(note, f"font-size:12px;margin-top:3px;{QUIET}") for note in notes if note)
        + _plot(_uses(device, report.history))
    )


def _plot(uses: list[tuple[int | None, int]]) -> str:
    if len(uses) < 2:
        return ""
    top = max(size for _, size in uses)
    columns = "".join(
        f'<div title="cell {cell}: {format_bytes(size)}" style="width:9px;margin-right:2px;'
        f'height:{max(round(32 * size / top), 1)}px;background-color:rgba({BLUE},0.6)"></div>'
        for cell, size in uses
    )
    caption = box(f"The kernel went {_trend(uses)}", f"margin-left:10px;font-size:12px;{QUIET}")
    return box(columns + caption, "display:flex;align-items:flex-end;margin-top:10px")
