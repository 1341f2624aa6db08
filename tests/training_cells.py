"""A small network with its data, and what the tests of the forecast read from a training cell."""

import re

from trainwatch.memory.units import parse_bytes

DATA = """
import copy, time
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
torch.manual_seed(0)
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
X, Y = torch.randn(128, {length}, 8), torch.randint(4, (128,))

class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.down = nn.Linear(16, 128), nn.Linear(128, 16)
    def forward(self, x):
        return x + self.down(F.gelu(self.up(x)))

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, self.head = nn.Linear(8, 16), nn.Linear(16, 4)
        self.blocks = nn.Sequential(*(Block() for _ in range(6)))
    def forward(self, x):
        return self.head(self.blocks(self.stem(x)).mean(1))
"""
LOADER = "BATCH = 64\nloader = DataLoader(TensorDataset(X, Y), batch_size=BATCH)"
MODEL = (
    "torch.manual_seed(1)\nmodel = Net().to(device)\noptimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)"
)
LOOP = """\
for epoch in range(2):
    for xb, yb in loader:
        optimizer.zero_grad()
        out = model(xb.to(device))
        loss = F.cross_entropy(out, yb.to(device))
        loss.backward()
        optimizer.step()
"""


def set_up(kernel, *more, length=64):
    """Returns the cells."""
    cells = [DATA.format(length=length), LOADER, MODEL, *more]
    for cell in cells:
        kernel.check(cell)
    return cells


def forecast(kernel, cell, options="--device cuda --capacity 2GiB"):
    result = kernel.check(f"%%gpumem {options}\n{cell}")
    assert not result.printed
    return result


def text_of(result):
    return result.bundles("text/plain")[0]["text/plain"]


def figures(result):
    """The peak, the batch and the largest batch."""
    found = re.search(r"(?s)peak of (.+?) on \D+ batch of (\d+).*largest batch that fits is ([\d,]+)", text_of(result))
    assert found and "leaves out" not in text_of(result), text_of(result)
    return parse_bytes(found[1]), int(found[2]), int(found[3].replace(",", ""))


def way(result, title):
    """The number of that choice, the choice, and its peak."""
    choices = result.card["choices"]
    found = [(number, choice) for number, choice in enumerate(choices, 1) if choice["title"].startswith(title)]
    assert found, result.text
    number, choice = found[0]
    return number, choice, parse_bytes(re.search(r"peak of (.+?),", choice["gives"])[1])


def patched(cells, choice):
    """`cells` holds each text by its execution count."""
    cells = dict(cells)
    for edit in sorted(choice["edits"], key=lambda edit: edit["start"], reverse=True):
        text = cells[edit["cell"]]
        cells[edit["cell"]] = text[: edit["start"]] + edit["new"] + text[edit["end"] :]
    return list(cells.values())
