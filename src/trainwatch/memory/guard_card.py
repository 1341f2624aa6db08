"""The card of a cell that the RAM guard interrupted."""

from __future__ import annotations

from collections.abc import Iterator

from trainwatch import values
from trainwatch.capture.crash import Crash
from trainwatch.capture.workers.samples import iteration_of
from trainwatch.evidence.loading.workers import running_loader
from trainwatch.memory import curve
from trainwatch.memory.census import Holder, census
from trainwatch.memory.growth import additions
from trainwatch.memory.guard import Guard, Stop
from trainwatch.memory.guard_batch import with_batch
from trainwatch.memory.shortage.holders import holder_fact
from trainwatch.model.diagnosis import Diagnosis, Fact, Span
from trainwatch.model.phrases import duration, format_bytes
from trainwatch.notebook.history import Notebook
from trainwatch.repair.isolation import isolated
from trainwatch.sandbox.watchdog import watchdog


def guard_card(guard: Guard, stop: Stop, changed: set[str], crash: Crash | None) -> Diagnosis:
    """`changed` names the variables that are new or longer. There is no `crash` if the cell caught the interrupt."""
    sample, notebook = stop.sample, guard.notebook
    grown = sample.own - guard.start
    in_workers = sample.workers - guard.workers_at_start
    if crash and in_workers >= grown / 2 and (iteration := iteration_of(crash)).workers:
        iteration.stop_workers(running_loader(crash))  # the interrupt has not reached them, and they would load on
    holders = [holder for holder in census(notebook.namespace) if holder.device == "cpu"]
    grew = [holder for holder in holders if holder.bytes > grown / 10 and _is_new(holder, changed)][:3]
    top = grew[0] if grew and in_workers < grown / 2 else None

    if top:
        title = f"`{top.mostly or top.name}` grew to {format_bytes(top.bytes)}"
    else:
        title = f"{'Worker processes' if in_workers >= grown / 2 else 'RAM use'} grew by {format_bytes(grown)}"
    if stop.ram_limit:
        limit = stop.ram_limit
        reason = f"The kernel's {format_bytes(sample.own)} passed the `ram_limit` of {format_bytes(limit)}."
    else:
        limit, whose = sample.own + sample.host.available, "container" if sample.host.container else "machine"
        left = f"{format_bytes(sample.host.available)} of the {whose}'s {format_bytes(sample.host.total)}"
        reason = f"Only {left} was left, and the kernel was about to be killed."
    outcome = "The kernel and its variables are intact." if crash else "The cell caught the interrupt."

    points = [(0.0, guard.start), *((each.seconds, each.own) for each in guard.cell.samples)]
    use = f"{format_bytes(guard.start)} to {format_bytes(sample.own)} in {duration(sample.seconds)}"
    facts = [Fact("RAM in this cell", use), *map(holder_fact, grew)]
    if in_workers >= grown / 10:
        facts += [Fact("worker processes", format_bytes(sample.workers)), *_loaders(notebook)]
    card = Diagnosis(
        rule="ram-guard",
        error=None,
        title=f"{title}, so the RAM guard interrupted the cell",
        explanation=f"{reason} {outcome}",
        evidence=tuple(facts),
        culprit=(top and _adding_line(top, stop, notebook)) or stop.spans[-1],
        advice=_advice(top, in_workers >= grown / 2),
        failed_at=stop.spans[-1],
        details=(Fact("to turn the guard off", "`%config Trainwatch.ram_guard = False`"),),
        picture=curve.picture(points, limit),
    )
    is_kept = top is not None and (top.place != "traceback" or top.autograd_bytes < top.bytes / 2 or top.graphs > 2)
    if crash is None or is_kept:
        return card
    with watchdog():
        return isolated(lambda _: with_batch(card, crash, in_workers >= grown / 2), crash, share=1) or card


def _is_new(holder: Holder, changed: set[str]) -> bool:
    return holder.name in changed or holder.place in ("traceback", "module")


def _adding_line(holder: Holder, stop: Stop, notebook: Notebook) -> Span | None:
    running = [notebook.find(span.cell, span.cell_id) for span in reversed(stop.spans) if not span.file]
    for source in filter(None, (*running, *(run.source for run in reversed(notebook.latest_runs())))):
        for addition in additions(holder, source):
            return source.span(addition.node.lineno)
    return None


def _loaders(notebook: Notebook) -> Iterator[Fact]:
    for name, value in list(notebook.namespace.items())[-1000:]:
        own = values.fields(value) if values.is_a(value, values.LOADER) and not name.startswith("_") else {}
        if own.get("num_workers"):
            ahead = f"{own.get('prefetch_factor')} batches of {own.get('batch_size')} ahead"
            yield Fact(f"`{name}`", f"{own['num_workers']} workers, each {ahead}")


def _advice(holder: Holder | None, workers: bool) -> str:
    if workers:
        return "Use fewer workers or a smaller batch. Each worker has its own copy of any cache that the dataset fills."
    if holder is None:
        return (
            "No variable holds it, so it may be a result that the line was still building. Compute that in parts. "
            "`%gpumem free` gives back what nothing needs, and lists the rest."
        )
    if holder.autograd_bytes > holder.bytes / 2:
        cure = "Store `.item()` or `.detach()` of each result, or compute them under `torch.no_grad()`."
        if holder.place in ("variable", "module"):
            return f"{cure} `%gpumem` offers to free the graphs and keep the values, where no cell needs the graphs."
    elif "cache" in holder.parts:
        cure = "Give the `lru_cache` a smaller `maxsize`."
    else:
        cure = "Keep less of it at a time: reduce each result as it comes, or write it to disk."
    if holder.place == "traceback":
        return f"{cure} `%gpumem free` gives the memory back."
    return (
        f"{cure} `del {holder.name}`, then `%gpumem free`, gives the memory back."
        if holder.place == "variable" and "cache" not in holder.parts
        else cure
    )
