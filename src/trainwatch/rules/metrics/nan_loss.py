"""The loss in a log becomes NaN and stays so."""

from __future__ import annotations

from trainwatch.logs import Report
from trainwatch.logs.landmarks import LOSS
from trainwatch.rules import Finding, notice


@notice("nan-in-log")
def stays_nan(report: Report) -> Finding | None:
    losses = [loss.lower() for loss in LOSS.findall(report.text)]
    if len(losses) < 2 or not set(losses[-2:]) <= {"nan", "inf"}:
        return None
    finite = [loss for loss in losses if loss not in ("nan", "inf")]
    if not finite:
        return Finding(
            "The loss is not a number in every line that reports it",
            "Likely: The inputs or labels hold NaN, or the labels are outside the range that the loss takes.",
            advice="Count the NaNs in one batch, and print the smallest and largest label.",
        )
    return Finding(
        f"The loss stops being a number, after a last value of {finite[-1]}",
        "Likely: The learning rate is too high, half precision overflows, or one batch holds NaN.",
        advice="Print the norm of the gradients at each step. A rise points at the learning rate, a jump at a batch.",
    )
