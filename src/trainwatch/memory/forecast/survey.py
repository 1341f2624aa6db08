"""What a forward pass shows of the model and the code, for the ways out."""

from __future__ import annotations

import sys
import traceback
from collections import Counter
from types import CodeType
from typing import Any

import torch

from trainwatch.memory.forecast import ledger
from trainwatch.memory.forecast.ledger import Ledger


class Survey:
    def __init__(self) -> None:
        self.called: dict[int, Any] = {}  # the layers, in the order of their first calls
        self.first_lines: dict[CodeType, int] = {}  # where each function stood when it first led to a trained model
        self.activations: Counter[int] = Counter()  # of each layer itself, by its id
        self.loss: Any = None

    def note_call(self, layer: Any, is_outermost: bool) -> None:
        if not torch.is_grad_enabled():
            return
        self.called.setdefault(id(layer), layer)
        if is_outermost and any(weight.requires_grad for weight in layer.parameters()):
            for frame, line in traceback.walk_stack(sys._getframe()):
                self.first_lines.setdefault(frame.f_code, line)

    def end(self, book: Ledger, loss: Any) -> None:
        self.loss = loss
        for block in book.alive(book.now + 1):
            if block.role == ledger.ACTIVATIONS:
                self.activations[id(block.layer)] += block.size

    def held_by(self, module: Any) -> int:
        """The activations of a module and of all that is in it."""
        return sum(self.activations[id(layer)] for layer in module.modules())
