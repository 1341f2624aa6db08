"""A worker or a rank failed, and only the text of its traceback is left.

That happens when a spawned worker's error does not come back in a replay. The card gives the user's line in it.
"""

from __future__ import annotations

import re

from trainwatch.capture.workers.remote import work_of
from trainwatch.capture.workers.study import study_of
from trainwatch.evidence import quotes
from trainwatch.evidence.loading.image_search import refused_in_a_worker
from trainwatch.evidence.loading.samples import holder_name
from trainwatch.model.diagnosis import Span
from trainwatch.model.phrases import capital, sentences
from trainwatch.notebook.history import read_user_file
from trainwatch.repair.work import last_line, rank_list
from trainwatch.rules import Crash, Finding, rule


@rule("worker-error")
def worker_error(crash: Crash) -> Finding | None:
    work, study = work_of(crash), study_of(crash)
    if work.has_frames or not work.traceback or refused_in_a_worker(crash):
        return None
    line = _users_line(crash, work.traceback) or crash.site
    if work.ranks and work.ranks[0].lost_its_peer:
        lost, silent = ([end for end in work.ranks if end.lost_its_peer is has_lost] for has_lost in (True, False))
        left = [end for end in silent if end.exit_code == 0]
        if left:
            cause = f"{capital(rank_list(left))} finished without an error, and so never joined this collective call."
        else:
            cause = f"{capital(rank_list(silent))} had reported no error when torch stopped it." if silent else ""
        advice = "Every rank has to make the same collective calls. Look at what the others did before this one."
        return Finding(f"{capital(rank_list(lost))} lost the connection to another rank", cause, line, advice=advice)
    sample, batch = work.sample, ""
    if sample and sample.batch:
        batch = f"Its batch holds {quotes.keys(crash, sample.batch, 9)} of {holder_name(crash, sample)}."
    if study and study.obstacle:
        batch += f" It was not loaded again, because {study.obstacle}."
    elif batch:
        batch += " The error did not come back when they were loaded again."
    explanation = sentences(f"It raised `{last_line(work.traceback)}`.", batch.strip())
    return Finding(f"The error comes from {work.worker}", explanation, line)


def _users_line(crash: Crash, traceback: str) -> Span | None:
    for name, number in reversed(re.findall(r'File "(.+)", line (\d+)', traceback)):
        if source := crash.notebook.compiled.get(name) or read_user_file(name):
            return source.span(int(number) + source.skipped_lines)
    return None
