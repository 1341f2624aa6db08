"""What a forecast says of a loader. Plain data, like `result`."""

from __future__ import annotations

from dataclasses import dataclass

from trainwatch.model.phrases import count, format_bytes


@dataclass(frozen=True)
class LoaderCost:
    """The host RAM of a DataLoader, which is no part of the peak."""

    name: str
    workers: int
    batch_bytes: int
    batches: int  # in flight at one time
    worker_bytes: int  # of all workers, without their batches

    @property
    def bytes(self) -> int:
        return self.batch_bytes * self.batches + self.worker_bytes

    def __str__(self) -> str:
        text = f"`{self.name}` needs about {format_bytes(self.bytes)} of host RAM: "
        text += f"{self.batches} batches of {format_bytes(self.batch_bytes)}"
        if not self.workers:
            return f"{text}."
        return f"{text} in flight, and {format_bytes(self.worker_bytes)} for {count(self.workers, 'worker')}."
