"""A cache still gives the answer from before the data was mended.

It may be an `lru_cache`, a disk cache such as diskcache's or joblib's, or a dict or a file that the code keeps itself.
On copies, the function without its cache has to give another answer. The patch clears the cache and changes no text.
Where that deletes anything on disk, it is a choice.
"""

from __future__ import annotations

import os
from collections.abc import Iterator

from trainwatch.evidence.caches import Cached, answers, caches_at
from trainwatch.evidence.code.feeds import Feed, feeds
from trainwatch.evidence.code.history import effects_of, is_mentioned
from trainwatch.evidence.emptiness import may_be_for_emptiness, may_carry_emptiness
from trainwatch.evidence.files.folders import entries
from trainwatch.evidence.searches import fixed_part
from trainwatch.model.diagnosis import Error
from trainwatch.model.phrases import capital
from trainwatch.plan.dataflow.effects import FILES, FOLDER
from trainwatch.repair.cures import is_cured_by
from trainwatch.repair.remedies.caches import clearing
from trainwatch.rules import Crash, Finding, rule
from trainwatch.sandbox.caches import with_answers, without_answers
from trainwatch.values import path_of

_MOST_CACHES = 3
_SIGNS = r"(?i)cache|\bmemo(?!ry_)|\bexists\b|is_?file|\bif .* in (\w+):\s+(return )?\1\["
_FROM_THE_CODE = (NameError, ImportError, SyntaxError, RecursionError)


@rule("stale-cache")
def stale_cache(crash: Crash) -> Finding | None:
    is_about_data = (
        not isinstance(crash.error, _FROM_THE_CODE) and not Error(crash.type, crash.message).is_out_of_memory
    )
    if not is_about_data or not is_mentioned(crash, _SIGNS):
        return None
    fed = list(feeds(crash))
    found = {cached.cache: (cached, feed) for feed in reversed(fed) for cached in caches_at(crash, feed.expr)}
    for cached, feed in list(found.values())[::-1][:_MOST_CACHES]:
        sign = _older_than_its_data(crash, cached, fed) if cached.cache.file else _other_answer(crash, cached, feed)
        if sign:
            return Finding(
                f"{capital(cached.name)} still holds an old answer",
                sign,
                culprit=cached.cache.place,
                fixes=[clearing([cached])],
                advice=f"Clear {cached.name}, and run the cell again.",
            )
    return None


def _other_answer(crash: Crash, cached: Cached, feed: Feed) -> str | None:
    kept = answers(crash, cached, with_answers)
    fresh = answers(crash, cached, without_answers) if kept else []
    old, new = next(((old, new) for old, new in zip(kept, fresh) if old != new), (None, None))
    if old is None or new is None:
        return None
    explains_it = old.is_empty and not new.is_empty and may_be_for_emptiness(crash) and _is_empty_all_the_way(feed)
    if not explains_it and not _is_cure(crash, cached):
        return None
    now = "other values" if old.description == new.description else new.description
    return f"{cached.use} in {cached.use.where} gets what was stored: {old.description}. Without the cache: {now}."


def _is_empty_all_the_way(feed: Feed | None) -> bool:
    return feed is None or (may_carry_emptiness(feed) and _is_empty_all_the_way(feed.into))


def _older_than_its_data(crash: Crash, cached: Cached, fed: list[Feed]) -> str | None:
    written = os.stat(cached.cache.file).st_mtime_ns
    for path in _sources(fed):
        status = os.stat(path)
        if max(status.st_mtime_ns, status.st_ctime_ns) > written and os.path.abspath(path) != cached.cache.file:
            cause = f"`{path}` has changed since it was written. On copies, the cell passes once the file is made anew."
            return cause if _is_cure(crash, cached) else None
    return None


def _sources(fed: list[Feed]) -> Iterator[str]:
    """The files that the feeding code names, and those in the folders that it names."""
    named = (fixed_part(path) for feed in fed if (path := path_of(feed.expr.value)))
    for path in dict.fromkeys(path for path in named if path.strip("./") and os.path.exists(path)):
        yield from [path] if os.path.isfile(path) else (each.path for each in entries(path) if os.path.exists(each))


def _is_cure(crash: Crash, cached: Cached) -> bool:
    """A cache may be there to hold on to a random draw or a trained model. A dict may be a register, and no cache."""
    effects = effects_of(crash, cached.use.statement if cached.cache.file else cached.use)
    reads_files = any(part.var in (FILES, FOLDER.var) for part in effects.reads)
    if effects.is_random or effects.is_training or (cached.cache.table and not reads_files):
        return False
    return is_cured_by(crash, clearing([cached]))
