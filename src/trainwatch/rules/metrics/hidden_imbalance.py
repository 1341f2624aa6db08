"""A high accuracy hides that the model finds almost none of a rare class.

It is read from counts for each class, such as `(2 of 1215)` or `2/1215`, and from scikit-learn's classification report.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from trainwatch.logs import Report
from trainwatch.logs.landmarks import CLASS, COUNTS, SCORES_HEADER
from trainwatch.rules import Finding, notice

_TABLE = re.compile(rf"{SCORES_HEADER.pattern}(.{{1,3000}}?)\s(?:accuracy|micro avg|avg / total)", re.DOTALL)
_ROW = re.compile(r"(\S[^\n]{0,40}?) +[01]\.\d+ +([01]\.\d+) +[01]\.\d+ +(\d{1,12})")


class Score(NamedTuple):
    name: str
    found: int
    total: int


@notice("hidden-imbalance")
def rare_class_missed(report: Report) -> Finding | None:
    """Only the latest scores count: a model may well start out like this."""
    scores = _from_table(report.text) or list({score.name: score for score in _from_counts(report.text)}.values())
    scores = [score for score in scores if 0 <= score.found <= score.total > 0]
    if len(scores) < 2:
        return None
    total, rare = sum(score.total for score in scores), min(scores, key=lambda score: score.total)
    accuracy = sum(score.found for score in scores) / total
    if accuracy < 0.85 or rare.total > 0.15 * total or rare.total < 10 or rare.found > 0.2 * rare.total:
        return None
    name = {"pos": "positives", "neg": "negatives"}.get(rare.name[:3].lower(), f"samples of `{rare.name}`")
    return Finding(
        f"{accuracy:.1%} correct hides that only {rare.found:,} of {rare.total:,} {name} are found",
        f"The classes are imbalanced: these are {rare.total / total:.2%} of the samples, so a model that never "
        f"predicts them scores {1 - rare.total / total:.1%}.",
        advice="Balance the batches or weight the loss, and judge the model by recall and precision.",
    )


def _from_counts(text: str) -> Iterator[Score]:
    end = 0
    for found in COUNTS.finditer(text):
        before = text[max(found.start() - 80, end) : found.start(1)]
        end = found.end()
        if names := CLASS.findall(before):
            yield Score(names[-1], int(found[1].replace(",", "")), int(found[2].replace(",", "")))


def _from_table(text: str) -> list[Score]:
    rows = _ROW.findall("".join(_TABLE.findall(text)[-1:]))
    return [Score(name, round(float(recall) * int(total)), int(total)) for name, recall, total in rows]
