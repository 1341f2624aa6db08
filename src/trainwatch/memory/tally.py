"""The running count of what one name holds."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

_ROOTS = ("", "")  # a key that counts the tensors with a graph, so that sampling scales that number too


@dataclass(eq=False)
class Tally:
    name: str
    sizes: dict[tuple[str, str], float] = field(default_factory=lambda: defaultdict(float))  # by device and kind
    total: float = 0
    estimated: bool = False
    shares_with: set[str] = field(default_factory=set)
    roots: list[Any] = field(default_factory=list)  # of autograd graphs, still to be walked
    sampled: list[Sequence[Any]] = field(default_factory=list)  # the items among which there are more such roots

    @property
    def graphs(self) -> int:
        return round(self.sizes.get(_ROOTS, 0))

    @property
    def weight(self) -> float:
        """For comparing members. Graphs are measured later, so each stands for a few megabytes."""
        return self.total + self.sizes.get(_ROOTS, 0) * 2**22

    def parts(self) -> dict[str, dict[str, int]]:
        """For each device, the bytes by kind, largest first."""
        found: dict[str, dict[str, int]] = defaultdict(dict)
        for size, kind, device in sorted(((round(n), kind, on) for (on, kind), n in self.sizes.items()), reverse=True):
            if size and (device, kind) != _ROOTS:
                found[device][kind] = size
        return found

    def add_root(self, node: object) -> None:
        self.roots.append(node)
        self.sizes[_ROOTS] += 1

    def add(self, device: str, kind: str, size: float) -> None:
        self.sizes[device, kind] += size
        self.total += size

    def absorb(self, other: Tally) -> None:
        """Takes over its bytes, and its share in those of others."""
        for (device, kind), size in other.sizes.items():
            if (device, kind) != _ROOTS:
                self.add(device, kind, size)
        self.estimated |= other.estimated
        self.shares_with |= other.shares_with

    def extrapolate(self, earlier: dict[tuple[str, str], float], times: float) -> None:
        """Adds, so many times over, what has been added since `sizes` was `earlier`."""
        self.estimated = True
        for key, size in list(self.sizes.items()):
            rest = (size - earlier.get(key, 0)) * times
            self.sizes[key] += rest
            self.total += rest if key != _ROOTS else 0
