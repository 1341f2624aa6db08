"""A loss that is not finite, that grows, or that stays where a constant answer would have it."""

from __future__ import annotations

import math
from collections.abc import Iterator

from trainwatch.watch.measures import chance_of, entropy_of
from trainwatch.watch.record import Record, Training

_GROWTH = 100
_FEWEST_SCORES = 14


def not_finite(record: Record) -> Iterator[Training]:
    """One bad loss alone may be a step that the code or a scaler skips."""
    for training in record.trainings:
        last = [loss for _, loss in training.curve[-3:]]
        is_lost = len(last) == 3 and not any(map(math.isfinite, last))
        if (is_lost or training.has_broken_weights) and not _is_a_sweep(training):
            yield training


def diverging(record: Record) -> Iterator[Training]:
    for training in record.trainings:
        if training.has_rivals or len(training.curve) < 4 or _is_a_sweep(training):
            continue
        first = training.curve[0][1]
        if len(training.curve) >= 12 and _runs_below_zero(training):
            yield training
        elif first > 0 and not training.curve[-1][1] <= _GROWTH * first:
            finite = [loss for _, loss in training.curve if math.isfinite(loss)]
            # One spike is none, unless the loss has overflowed after it.
            last = finite[-3:] if len(finite) == len(training.curve) else finite[-1:]
            if last and min(last) > _GROWTH * first and min(finite) > 0 and _is_lasting(training, finite):
                yield training


def _runs_below_zero(training: Training) -> bool:
    """A likelihood or a distance that is maximised by mistake has no floor."""
    return max(loss for _, loss in training.curve[-3:]) < -1e6 * max(abs(training.curve[0][1]), 1)


def _is_lasting(training: Training, finite: list[float]) -> bool:
    """It overflows, or goes on growing. Adam's first steps, or another task, may throw a loss up just once."""
    first_leap = next(loss for loss in finite if loss > 10 * finite[0])
    return len(finite) < len(training.curve) or (len(finite) >= 12 and min(finite[-3:]) >= 10 * first_leap)


def _is_a_sweep(training: Training) -> bool:
    """A range test raises the rate by a factor at each step, until the loss blows up."""
    rates = training.learning_rates
    if len(rates) < 8 or rates[0] <= 0 or rates != sorted(rates):
        return False
    return rates[-1] > 30 * rates[0] and rates[len(rates) // 2] < rates[-1] / 4


def at_chance(record: Record) -> Iterator[Training]:
    """Every model begins there. So it counts when the cell has ended, after a long time, or with an extreme rate."""
    for training in record.trainings:
        if training.has_rivals or not (record.has_ended or is_long(training) or rate_excess(training)):
            continue
        if len(training.scores) >= _FEWEST_SCORES and not _is_a_sweep(training):
            recent = training.scores[len(training.scores) // 2 :]
            if sum(score.loss for score in recent) / len(recent) >= 0.98 * chance_of(recent) > 0:
                yield training
        elif training.library == "keras" and training.steps >= 24 and not _is_a_sweep(training):
            last = min((loss for _, loss in training.curve[-2:]), default=0)
            if last >= 0.96 * entropy_of(training.labels) > 0:
                yield training


def is_long(training: Training) -> bool:
    return training.seconds >= 60 and training.likely_steps >= 1000


def usual_rate(training: Training) -> tuple[str, float | None]:
    """The optimizer's class, and the rate that it usually takes."""
    kind = training.optimizer.kind if training.optimizer else training.optimizer_kind
    return kind, 0.01 if kind == "SGD" else 0.001 if kind.lower().startswith(("adam", "rms", "nadam")) else None


def rate_excess(training: Training) -> int:
    """1 for a constant rate that is a hundred times the usual one, -1 for a thousandth of it, and else 0."""
    rates, (_, usual) = training.learning_rates, usual_rate(training)
    if usual is None or len(rates) != 1:
        return 0
    return 1 if rates[0] >= 99 * usual else -1 if rates[0] <= usual / 999 else 0


def has_fallen(training: Training) -> bool:
    losses = [loss for _, loss in training.curve]
    last = losses[-max(len(losses) // 4, 1) :]
    return bool(losses) and sum(last) / len(last) < losses[0]
