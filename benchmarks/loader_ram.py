"""The forecast of a loader's host RAM against real workers. It needs Linux, which gives each process's PSS.

python benchmarks/loader_ram.py [DATASET ...]

The truth is how much the PSS of this process and its children has grown when the last batch of the last epoch arrives.
Each run has a process of its own.
"""

import functools
import json
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import psutil
import torch
from torch.utils.data import ConcatDataset, DataLoader, Dataset, TensorDataset, random_split

MIB = 2**20
IMAGE = (3, 64, 64)  # 48 KiB of floats
LOADED = {}


class Rows(Dataset):
    def __init__(self, rows, read=len):
        self.rows, self.read = rows, read

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        return self.read(self.rows[index])


class Table(Dataset):
    def __init__(self, count):
        import pandas as pd

        self.frame = pd.DataFrame({"text": pd.Series(texts(count, 2000), dtype=object), "label": np.arange(count) % 2})

    def __len__(self):
        return len(self.frame)

    def __getitem__(self, index):
        return len(self.frame["text"].iat[index])


class Images(Dataset):
    def __init__(self, count=3000):
        self.count = count

    def __len__(self):
        return self.count


class InDict(Images):
    def __init__(self, count=3000):
        self.count, self.cache = count, {}

    def __getitem__(self, index):
        if index not in self.cache:
            self.cache[index] = torch.ones(IMAGE)
        return self.cache[index]


class InSlots(Images):
    def __init__(self):
        self.count, self.slots = 3000, [None] * 3000

    def __getitem__(self, index):
        if self.slots[index] is None:
            self.slots[index] = np.ones(IMAGE, "float32")
        return self.slots[index]


class InGlobal(Images):
    def __getitem__(self, index):
        return LOADED.setdefault(f"{index}.png", np.ones(IMAGE, "float32"))


class InLru(Images):
    @functools.lru_cache(maxsize=1000)  # noqa: B019
    def __getitem__(self, index):
        return np.ones(IMAGE, "float32")


@functools.cache
def shard(number):
    return np.ones((100, *IMAGE), "float32")


class Sharded(Images):
    def __getitem__(self, index):
        return shard(index // 100)[index % 100]


def texts(count, letters):
    return [f"{index:0{letters}}" for index in range(count)]


def records(count):
    return [{"path": f"{index:080}.png", "box": [index + 0.5] * 4, "label": index % 10} for index in range(count)]


def fields_of(record):
    return len(record["path"]) + record["box"][0] + record["label"]


def token_ids(count):
    return [list(range(1000 + index, 1100 + index)) for index in range(count)]


def mapped(folder):
    np.save(folder / "rows.npy", np.ones((3000, *IMAGE), "float32"))
    return np.load(folder / "rows.npy", mmap_mode="r")


DATASETS = {
    "texts": lambda folder: Rows(texts(400_000, 200)),
    "a split of texts": lambda folder: random_split(Rows(texts(400_000, 200)), [320_000, 80_000])[0],
    "records": lambda folder: Rows(records(200_000), fields_of),
    "token ids": lambda folder: Rows(token_ids(25_000), sum),
    "a column of objects": lambda folder: Table(40_000),
    "an array": lambda folder: Rows(np.ones((3000, *IMAGE), "float32"), np.sum),
    "a memmap": lambda folder: Rows(mapped(folder), np.sum),
    "tensors": lambda folder: TensorDataset(torch.ones(3000, *IMAGE)),
    "a dict as cache": lambda folder: InDict(),
    "two with caches": lambda folder: ConcatDataset([InDict(1500), InDict(1500)]),
    "a list as cache": lambda folder: InSlots(),
    "a global cache": lambda folder: InGlobal(),
    "lru_cache(1000)": lambda folder: InLru(),
    "cached shards": lambda folder: Sharded(),
}
FORK = {"num_workers": 2, "multiprocessing_context": "fork", "shuffle": True}
SPAWN = {**FORK, "multiprocessing_context": "spawn"}
LOADERS = {
    "no workers": {"shuffle": True},
    "fork": FORK,
    "fork, 4 workers": {**FORK, "num_workers": 4},
    "fork, in order": {**FORK, "shuffle": False},
    "fork, persistent": {**FORK, "persistent_workers": True},
    "spawn": SPAWN,
    "forkserver": {**FORK, "multiprocessing_context": "forkserver"},
}
RUNS = {
    "texts": ("fork", "fork, 4 workers", "fork, in order", "spawn"),
    "a split of texts": ("fork, in order",),
    "records": ("fork",),
    "token ids": ("fork", "spawn"),
    "a column of objects": ("fork", "spawn"),
    "an array": ("fork", "spawn", "forkserver"),
    "a memmap": ("spawn",),
    "tensors": ("fork", "spawn"),
    "a dict as cache": ("no workers", "fork", "fork, persistent", "spawn"),
    "two with caches": ("fork",),
    "a list as cache": ("fork",),
    "a global cache": ("fork, in order",),
    "lru_cache(1000)": ("fork",),
    "cached shards": ("fork", "fork, in order"),
}


def pss():
    this = psutil.Process()
    return sum(process.memory_full_info().pss for process in (this, *this.children(recursive=True)))


def growth(loader):
    before, epochs = pss(), 6 if loader.persistent_workers else 1
    for _ in range(epochs):
        for number, _batch in enumerate(loader, 1):
            if number == len(loader):
                after = pss()
    return after - before


def forecast(loader):
    """What is forecast for the loader, and the processor time that the whole forecast takes."""
    import trainwatch

    def step(loader):
        for _batch in loader:
            torch.ones(1) + 1

    start = time.process_time()
    [cost] = trainwatch.forecast(step, loader).loaders
    return {"bytes": cost.bytes, "text": str(cost), "seconds": time.process_time() - start}


def one(side, dataset, settings):
    warnings.filterwarnings("ignore", "This DataLoader will create")
    with tempfile.TemporaryDirectory() as folder:
        loader = DataLoader(DATASETS[dataset](Path(folder)), batch_size=32, **LOADERS[settings])
        print(json.dumps(forecast(loader) if side == "--forecast" else growth(loader)))


def main(names):
    print("| Dataset | Loader | Forecast, MiB | Real, MiB | Error |\n|---|---|---|---|---|")
    errors = []
    for dataset in names or RUNS:
        for settings in RUNS[dataset]:
            commands = ([sys.executable, __file__, side, dataset, settings] for side in ("--forecast", "--real"))
            told, real = (json.loads(subprocess.check_output(command)) for command in commands)
            errors.append(told["bytes"] / real - 1)
            figures = f"{told['bytes'] / MIB:.0f} | {real / MIB:.0f} | {errors[-1]:+.0%}"
            print(f"| {dataset} | {settings} | {figures} |", flush=True)
    print(f"Median error {statistics.median(map(abs, errors)):.0%}, worst {max(errors, key=abs):+.0%}")


if __name__ == "__main__":
    one(*sys.argv[1:]) if sys.argv[1:2] in (["--forecast"], ["--real"]) else main(sys.argv[1:])
