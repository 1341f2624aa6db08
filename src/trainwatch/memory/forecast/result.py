"""What a forecast says. Plain data, so that it keeps no tensor alive and needs no torch."""

from __future__ import annotations

from dataclasses import dataclass, field

from trainwatch.memory.forecast.ledger import ACTIVATIONS
from trainwatch.memory.forecast.loader_cost import LoaderCost
from trainwatch.model.diagnosis import Patch


class ForecastError(RuntimeError):
    """The step cannot be forecast. The message says why."""


class Refusal(BaseException):
    """Ends a rehearsal with a reason. It is no `Exception`, so that the step's own handlers let it through."""


@dataclass(frozen=True)
class Layer:
    name: str
    kind: str
    parts: dict[str, int]  # what it holds at the peak

    @property
    def bytes(self) -> int:
        return sum(self.parts.values())

    @property
    def activations(self) -> int:
        return self.parts.get(ACTIVATIONS, 0)


@dataclass(frozen=True)
class Way:
    """One way to need less."""

    change: str
    peak: int
    fits: bool | None = None
    patch: Patch | None = None


@dataclass(frozen=True)
class Forecast:
    peak: int
    device: str
    parts: dict[str, int] = field(default_factory=dict)  # they add up to the peak
    moment: str = ""
    layers: tuple[Layer, ...] = ()
    batch: int | None = None
    capacity: int | None = None
    usable: int | None = None  # the capacity, less headroom and what is needed beside the tensors
    largest_batch: int | None = None  # 0 if none fits, None without a batch or a capacity
    ways: tuple[Way, ...] = ()
    loaders: tuple[LoaderCost, ...] = ()
    beside: int = 0  # of the loaders' RAM, what competes with the peak for the capacity
    growth: int = 0  # bytes that each step leaves behind
    notes: tuple[str, ...] = ()

    @property
    def fits(self) -> bool | None:
        return None if self.usable is None else self.peak + self.beside <= self.usable
