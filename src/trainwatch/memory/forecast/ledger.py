"""The book of a rehearsal: which blocks of memory were alive during which operations."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

PARAMETERS = "parameters"
GRADIENTS = "gradients"
OPTIMIZER = "optimizer state"
BATCH = "batch"
ACTIVATIONS = "activations"
TEMPORARIES = "temporaries"
WORKSPACE = "kernel workspace"
OTHER = "other tensors"
KEPT = "kept by later steps"


@dataclass(eq=False)
class Block:
    """One storage, alive for the operations `born <= n < died`."""

    size: int
    born: int
    role: str
    layer: Any = None
    died: int | None = None
    counted: bool = True  # false for what lies on another device, or was copied and never used
    placed: bool = False  # it is known to be on the device: the code named that, or it comes from what is there
    waits: bool = False  # it was made before the training, and is on the device if a step uses it
    is_read: bool = False
    hollow: bool = False  # it has not even address space, so nothing may touch its bytes
    backed: bool = False  # it has bytes of its own
    exact: bool = False  # and they hold what a real run would


class Ledger:
    def __init__(self, granule: int) -> None:
        self.granule = granule
        self.blocks: list[Block] = []
        self.moments: list[tuple[str, Any]] = [("setup", None)]  # the phase and layer of each operation
        self.phase = "forward"
        self.layer: Any = None
        self.counting = True
        self.placing = False
        self._last_step = 0  # the latest moment of a loader, a backward pass or an update
        self._overwritten: list[tuple[Block, int]] = []

    @property
    def now(self) -> int:
        return len(self.moments) - 1

    def tick(self) -> None:
        if self.phase != "loading":
            self.moments.append((self.phase, self.layer))
        if self.phase != "forward":
            self._last_step = self.now

    def open(self, size: int) -> Block:
        role = ACTIVATIONS if self.phase == "forward" else TEMPORARIES
        self.blocks.append(Block(-(-size // self.granule) * self.granule, self.now, role, self.layer))
        self.blocks[-1].counted, self.blocks[-1].placed = self.counting, self.placing
        return self.blocks[-1]

    def close(self, block: Block) -> None:
        block.died = self.now + 1

    def workspace(self, size: int) -> None:
        """Memory that the current operation takes, beyond its results, and gives back."""
        if size > 0:
            block = self.open(size)
            block.role = WORKSPACE
            self.close(block)

    def end_setup(self, has_host: bool) -> None:
        """What was made since the last step is no activation. Most of it is data, which lies on the host."""
        for block in self.blocks:
            if block.born > self._last_step and block.role in (ACTIVATIONS, WORKSPACE) and block.layer is None:
                block.role = OTHER
                if has_host and block.counted and not block.placed:
                    block.counted, block.waits = False, True

    def may_overwrite(self, block: Block) -> None:
        """If nothing outlives the current operation to hold `block`, a real run writes the result into it."""
        self._overwritten.append((block, self.now))

    def settle(self) -> None:
        """End the book: what is freed from here on was freed by us, not by the step."""
        for block, moment in self._overwritten:
            if block.died == moment + 1:
                block.died = moment
        end = self.now + 1
        self.blocks = [
            Block(block.size, block.born, block.role, block.layer, end if block.died is None else block.died)
            for block in self.blocks
            if block.counted
        ]

    def timeline(self, without: str | None = None) -> list[int]:
        """The bytes in use during each operation, less the blocks of one role."""
        changes = [0] * (self.now + 2)
        for block in self.blocks:
            if block.role != without and block.counted:
                changes[block.born] += block.size
                changes[-1 if block.died is None else block.died] -= block.size
        return list(itertools.accumulate(changes[:-1]))

    def alive(self, moment: int) -> Iterator[Block]:
        return (b for b in self.blocks if b.counted and b.born <= moment and (b.died is None or moment < b.died))

    def by_role(self, moment: int) -> Counter[str]:
        sizes: Counter[str] = Counter()
        for block in self.alive(moment):
            sizes[block.role] += block.size
        return sizes
