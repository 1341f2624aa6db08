"""What the RAM guard's card says and offers where a loader's batches have filled memory."""

from __future__ import annotations

from dataclasses import replace

from trainwatch.capture.crash import Crash
from trainwatch.capture.gate import Gate
from trainwatch.memory.shortage.batch import running_batch
from trainwatch.model.diagnosis import Diagnosis
from trainwatch.model.phrases import count, sentences
from trainwatch.repair import offering, policy
from trainwatch.repair.finding import Finding
from trainwatch.repair.remedies.batches import less_at_once, loader_setting
from trainwatch.repair.search import Search


def with_batch(card: Diagnosis, crash: Crash, is_in_workers: bool) -> Diagnosis:
    """Growth in the kernel after the first batch is no fault of the batch, as that one has fitted."""
    batch = running_batch(crash)
    if batch is None or batch.loader is None:
        return card
    workers = batch.loader.num_workers if is_in_workers else 0
    if not (workers or batch.is_first) or (is_in_workers and not workers):
        return card
    name = f"`{crash.name_of(batch.loader)}`"
    if workers:
        doing = f"{name} has {count(workers, 'worker')}, and each loads whole batches of {batch.rows} ahead."
    elif batch.is_loading:
        doing = f"{name} was still loading its first batch of {batch.rows}."
    else:
        doing = f"The first batch of {batch.rows} from {name} was in {batch.call}."
    options = ("batch_size", "num_workers") if workers else ("batch_size",)
    settings = [each for option in options if (each := loader_setting(crash, batch.loader, option))]
    card = replace(
        card,
        explanation=sentences(doing, *(each.origin for each in settings), card.explanation),
        culprit=settings[0].place.span if settings else card.culprit,
        advice=card.advice if workers else "Use a smaller batch. `%%gpumem` forecasts the largest that fits.",
    )
    fixes = policy.fixes_of(crash, Finding("", mismatches=less_at_once(crash, batch.loader, bool(workers))))
    offers = Search(crash, lambda _: ()).offers(fixes) if fixes else []
    return Gate(crash).shareable(offering.with_offers(card, offers, fixes) if offers else card)
