"""What a loader's workers copy and cache. The classes are module-level, as a spawned worker needs."""

import functools
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from torch.utils.data import ConcatDataset, DataLoader, Dataset, IterableDataset, Subset

import trainwatch
from trainwatch.model.phrases import format_bytes

pytestmark = pytest.mark.long

MIB = 2**20
ROWS = 1024
ENTRY = 2**16  # bytes, so that the entries of all rows take 64 MiB
TABLE = {}


def cost_of(dataset, method="fork", **settings):
    def step(loader):
        for _ in loader:
            torch.ones(1) + 1

    settings = {"num_workers": 2, "shuffle": not isinstance(dataset, IterableDataset), **settings}
    context = method if settings["num_workers"] else None
    [cost] = trainwatch.forecast(step, DataLoader(dataset, 8, multiprocessing_context=context, **settings)).loaders
    return cost


def near(tolerance=0.1, **sizes):
    """In MiB. Two underscores stand for a dot."""
    return {name.replace("__", "."): pytest.approx(size * MIB, rel=tolerance) for name, size in sizes.items()}


class Rows(Dataset):
    def __len__(self):
        return ROWS


class Reviews(Dataset):
    def __init__(self):
        count = 20_000
        self.texts = [f"{row:0199}" for row in range(count)]  # 240 or 256 bytes each
        self.drafts = [f"{row:0199}" for row in range(count)]
        self.labels = [("good" * 50, "bad" * 50)[row % 2] for row in range(count)]
        self.array, self.tensor = np.zeros((count, 105)), torch.zeros(count, 105)

    def __len__(self):
        return len(self.texts)

    def __getitem__(self, index):
        return len(self.texts[index] + self.labels[index]), self.array[index].sum(), self.tensor[index]


def test_a_forked_worker_copies_the_objects_that_it_reads_and_no_buffer():
    cost = cost_of(Reviews())
    assert dict(cost.copies) == near(Reviews__texts=4.9) and not cost.caches
    assert f"Each worker comes to copy {format_bytes(cost.copies[0].bytes)} of `Reviews.texts`." in str(cost)
    assert cost.bytes == 7 * cost.batch_bytes + cost.worker_bytes + 2 * cost.copies[0].bytes


def test_a_small_subset_touches_few_pages():
    assert not cost_of(Subset(Reviews(), list(range(0, 20_000, 200)))).copies


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_a_spawned_worker_gets_all_but_the_tensors(method):
    assert dict(cost_of(Reviews(), method).copies) == near(Reviews__array=16, Reviews__texts=5, Reviews__drafts=5)


class Mapped(Rows):
    def __init__(self, path):
        self.rows = np.memmap(path, "uint8", "w+", shape=(ROWS, 8192))

    def __getitem__(self, index):
        return self.rows[index].sum(dtype=float)


class Reopened(Mapped):
    def __getstate__(self):
        return {**vars(self), "rows": None}


def test_a_mapped_file_becomes_a_copy_unless_the_pickle_leaves_it_out(tmp_path):
    assert dict(cost_of(Mapped(tmp_path / "a"), "spawn").copies) == near(Mapped__rows=8)
    assert not cost_of(Mapped(tmp_path / "b")).copies and not cost_of(Reopened(tmp_path / "c"), "spawn").copies


class Table(Dataset):
    def __init__(self):
        texts = pd.Series([f"{row:0199}" for row in range(20_000)], dtype=object)
        self.frame = pd.DataFrame({"text": texts, "x": np.zeros(20_000)})

    def __len__(self):
        return len(self.frame)

    def __getitem__(self, index):
        return len(self.frame.iloc[index]["text"])


def test_a_column_of_objects_is_copied():
    assert dict(cost_of(Table()).copies) == near(Table__frame=4.9)


class InDict(Rows):
    def __init__(self):
        self.kept = {}

    def __getitem__(self, index):
        return self.kept.setdefault(index, torch.ones(ENTRY // 4))


class InSlots(Rows):
    def __init__(self):
        self.kept = [None] * ROWS

    def __getitem__(self, index):
        self.kept[index] = np.ones(ENTRY, "uint8")
        return self.kept[index]


class InGlobal(Rows):
    def __getitem__(self, index):
        return TABLE.setdefault(f"{index}.png", np.ones(ENTRY, "uint8"))


class InLru(Rows):
    @functools.lru_cache(maxsize=128)  # noqa: B019
    def load(self, index):
        return np.ones(ENTRY, "uint8")

    def __getitem__(self, index):
        return self.load(index)


@functools.cache
def shard(number):
    return np.ones((64, ENTRY), "uint8")


class Sharded(Rows):
    def __getitem__(self, index):
        return shard(index // 64)[index % 64]


class Views(InDict):
    def __init__(self):
        self.kept, self.rows = {}, np.zeros((ROWS, ENTRY), "uint8")

    def __getitem__(self, index):
        return self.kept.setdefault(index, self.rows[index])


class FilledOnce(InDict):
    def __getitem__(self, index):
        if not self.kept:
            self.kept.update({f"word {number}": np.ones(ENTRY, "uint8") for number in range(32)})
        return index


@pytest.mark.parametrize(
    ("make", "settings", "sizes"),
    [
        (InDict, {}, {"InDict__kept": 32}),
        (InDict, {"num_workers": 0}, {"InDict__kept": 64}),
        (InDict, {"persistent_workers": True}, {"InDict__kept": 64}),
        (InDict, {"persistent_workers": True, "shuffle": False}, {"InDict__kept": 32}),
        (lambda: Subset(InDict(), list(range(0, ROWS, 4))), {}, {"InDict__kept": 8}),
        (lambda: ConcatDataset([InDict(), InDict()]), {}, {"InDict__kept": 64}),
        (InSlots, {}, {"InSlots__kept": 32}),
        (InGlobal, {}, {"TABLE": 32}),
        (InLru, {}, {"InLru__load": 8}),
        (Sharded, {}, {"shard": 64}),
        (Sharded, {"shuffle": False}, {"shard": 64}),
        (Sharded, {"shuffle": False, "sampler": list(range(ROWS - 1, -1, -1))}, {"shard": 64}),
        (Views, {}, {}),
        (FilledOnce, {}, {"FilledOnce__kept": 2}),
    ],
)
def test_a_cache_grows_to_what_its_worker_reads(make, settings, sizes):
    tolerance = 0.2 if make is Sharded else 0.1  # the ends of a shard are found only roughly
    assert dict(cost_of(make(), **settings).caches) == near(tolerance, **sizes)


def test_the_users_caches_stay_empty():
    dataset = InDict()
    text = str(cost_of(ConcatDataset([dataset]), num_workers=0))
    cost_of(InGlobal()), cost_of(Sharded())
    assert not dataset.kept and not TABLE and shard.cache_info().misses == 0
    assert "The kernel caches up to 64.5 MiB in `InDict.kept`." in text


class Stream(IterableDataset):
    def __init__(self):
        self.texts = [f"{row:0199}" for row in range(20_000)]

    def __iter__(self):
        return map(len, self.texts)


def test_each_worker_reads_all_of_a_stream():
    assert dict(cost_of(Stream()).copies) == near(Stream__texts=4.9)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux gives the PSS")
@pytest.mark.parametrize(
    ("dataset", "settings"),
    [
        ("cached shards", "fork"),
        pytest.param("texts", "fork", marks=pytest.mark.long),
        pytest.param("a dict as cache", "fork, persistent", marks=pytest.mark.long),
        pytest.param("an array", "spawn", marks=pytest.mark.long),
    ],
)
def test_the_forecast_is_within_30_percent_of_the_pss_of_real_workers(dataset, settings):
    script = Path(__file__).parents[2] / "benchmarks/loader_ram.py"
    commands = ([sys.executable, script, side, dataset, settings] for side in ("--forecast", "--real"))
    told, real = (json.loads(subprocess.check_output(command)) for command in commands)
    assert told["bytes"] == pytest.approx(real, rel=0.3)
