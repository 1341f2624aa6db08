"""A forecast as HTML and as text. Both say the same."""

from __future__ import annotations

from trainwatch.memory.forecast import ledger
from trainwatch.memory.forecast.offers import table_of
from trainwatch.memory.forecast.result import Forecast, Layer, Way
from trainwatch.memory.units import MIB
from trainwatch.model.diagnosis import Fact
from trainwatch.model.phrases import format_bytes
from trainwatch.render import charts, wording
from trainwatch.render.charts import BLUE, box, bullet
from trainwatch.render.html import GREEN, QUIET, RED, facts_html, frame, prose

_CHART = charts.Chart(
    {
        ledger.ACTIVATIONS: f"rgb({BLUE})",
        ledger.BATCH: charts.TEAL,
        ledger.TEMPORARIES: charts.LIME,
        ledger.WORKSPACE: charts.ORANGE,
        ledger.KEPT: f"rgb({RED})",
    }
)
_WORTH_A_WORD = MIB // 16


def forecast_text(forecast: Forecast) -> str:
    width = max((len(layer.name) for layer in forecast.layers), default=0)
    lines = [_title(forecast), *filter(None, [_verdict(forecast)])]
    lines.append(f"  At the peak, {forecast.moment}: {', '.join(_legend(forecast).values())}")
    lines += [f"  {x.name:{width}}  {format_bytes(x.bytes):>10}  {_contents(x)}" for x in forecast.layers]
    lines += [f"  {row.label}: {row.value}" for row in _ways_out(forecast)]
    lines += [f"* {remark}" for remark in (*_remarks(forecast), *forecast.notes)]
    return wording.printable("\n".join(lines))


def forecast_html(forecast: Forecast) -> str:
    whole = max(forecast.peak, forecast.capacity or 0, 1)
    layers = ((layer.name, format_bytes(layer.bytes), layer.parts, _contents(layer)) for layer in forecast.layers)
    content = [
        box(prose(_title(forecast)), "font-size:15px;font-weight:600"),
        box(prose(_verdict(forecast)), "margin-bottom:8px"),
        _CHART.overview(forecast.parts, whole, _legend(forecast)),
        box(prose(f"The peak comes {forecast.moment}."), f"margin-top:8px;{QUIET}"),
        _CHART.table(layers, "margin-top:4px"),
        facts_html(_ways_out(forecast)),
        box("".join(map(bullet, _remarks(forecast))), "margin-top:8px"),
        *(box(prose(note), f"margin-top:4px;font-size:12px;{QUIET}") for note in forecast.notes),
    ]
    return frame("".join(content), {None: BLUE, True: GREEN, False: RED}[forecast.fits], "tw-forecast")


def _title(forecast: Forecast) -> str:
    batch = f" with a batch of {forecast.batch:,}" if forecast.batch else ""
    device = "the CPU" if forecast.device == "cpu" else "CUDA"
    return f"Forecast: a peak of {format_bytes(forecast.peak)} on {device}{batch}"


def _verdict(forecast: Forecast) -> str:
    if forecast.capacity is None or forecast.usable is None:
        return "There is no GPU here to compare it with. Give a capacity, such as 16GiB, to learn what fits."
    room = f"{format_bytes(forecast.capacity)}, of which {format_bytes(forecast.usable)} is safe to use"
    subject = "With its loaders it" if forecast.beside >= _WORTH_A_WORD else "It"
    verdict = f"{subject} {'fits' if forecast.fits else 'does not fit'} in {room}."
    if forecast.largest_batch is None:
        return verdict
    if not forecast.largest_batch:
        return f"{verdict} A smaller batch does not help."
    return f"{verdict} The largest batch that fits is {forecast.largest_batch:,}."


def _legend(forecast: Forecast) -> dict[str, str]:
    parts = forecast.parts.items()
    return {name: f"{name} {format_bytes(size)}" for name, size in parts if size >= forecast.peak / 1000}


def _contents(layer: Layer) -> str:
    return layer.kind + (f", with {format_bytes(layer.activations)} of activations" if layer.activations else "")


def _ways_out(forecast: Forecast) -> tuple[Fact, ...]:
    return table_of(forecast) if forecast.ways and forecast.fits is False else ()


def _remarks(forecast: Forecast) -> list[str]:
    remarks = [] if _ways_out(forecast) else [_saving(way, forecast) for way in forecast.ways]
    if forecast.growth >= _WORTH_A_WORD:
        counted = (
            "counts one pass over the loader" if ledger.KEPT in forecast.parts else "rises with every further step"
        )
        remarks.insert(
            0,
            f"Each step leaves {format_bytes(forecast.growth)} behind, so the peak {counted}. "
            "A tensor that is kept without `.item()` or `.detach()` keeps its graph too.",
        )
    return remarks + [str(loader) for loader in forecast.loaders]


def _saving(way: Way, forecast: Forecast) -> str:
    saved = forecast.peak - way.peak
    if saved < forecast.peak / 100:
        return f"{way.change} would save nothing."
    amount = f"{format_bytes(saved)} ({saved / forecast.peak:.0%})"
    return f"{way.change} would save {amount}, for a peak of {format_bytes(way.peak)}."
