"""A project from some years ago, run from a notebook through strings. It gets going by clicks alone."""

import numpy as np
import SimpleITK as sitk
from kernels import PRESS_SCAN, SCAN

FILES = {
    "requirements.txt": "diskcache==3.1.1\nSimpleITK\n",
    "bones/__init__.py": "",
    "bones/store.py": """
from diskcache import FanoutCache
from diskcache.core import TextType

def shelf(name):
    assert isinstance(name, TextType)
    return FanoutCache("shelves/" + name, shards=2)
""",
    "bones/volumes.py": """
import functools, glob
import SimpleITK, torch
from .store import shelf

slabs = shelf("slabs")

@functools.lru_cache(maxsize=1)
def headers():
    return sorted(glob.glob("imaging/ward*/*.mhd"))

@slabs.memoize()
def slab(header):
    return SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(header))

class Slabs(torch.utils.data.Dataset):
    def __init__(self):
        self.headers = list(headers())
        assert self.headers

    def __len__(self):
        return len(self.headers)

    def __getitem__(self, index):
        return torch.from_numpy(slab(self.headers[index])).float(), index % 2, self.headers[index]
""",
    "bones/fit.py": """
import argparse, torch
from .volumes import Slabs

class Fitting:
    def __init__(self, words):
        parser = argparse.ArgumentParser()
        parser.add_argument("--rounds", type=int, default=1)
        parser.add_argument("--group", type=int, default=2)
        self.options = parser.parse_args(words)
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.net = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(60, 2)).to(self.device)
        self.sgd = torch.optim.SGD(self.net.parameters(), 0.1)

    def go(self):
        loader = torch.utils.data.DataLoader(Slabs(), self.options.group, num_workers=1)
        for number in range(self.options.rounds):
            for group in loader:
                self.step(group)
            print("round", number, "is done")

    def step(self, group):
        voxels, labels, _ = group
        self.sgd.zero_grad()
        loss = torch.nn.functional.cross_entropy(self.net(voxels.to(self.device)), labels.to(self.device))
        loss.backward()
        self.sgd.step()
""",
}
LAUNCH = """
import importlib
def launch(target, *words):
    module, _, name = target.rpartition(".")
    getattr(importlib.import_module(module), name)(list(words)).go()
"""
FIT = "launch('bones.fit.Fitting', '--rounds=2')"


def add_scans(project):
    (project / "imaging/ward1").mkdir(parents=True)
    for number in range(4):
        sitk.WriteImage(sitk.GetImageFromArray(np.ones((4, 4, 4), "int16")), project / f"imaging/ward1/{number}.mhd")


def click(kernel, result, rule, status="verified"):
    assert result.card["rule"] == rule and result.card["patches"][0]["status"] == status, result.text
    return kernel.run("%trainwatch apply")


def test_from_the_first_failure_to_a_finished_round(kernel):
    project = kernel.folder / "project"
    for name, text in FILES.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)
    kernel.check("import diskcache, SimpleITK, torch" + LAUNCH)

    result = click(kernel, kernel.run(FIT), "module-elsewhere", "unverified")  # the data is still missing
    assert "diskcache==3.1.1" in result.text
    result = click(kernel, result, "relocated-name", "unverified")
    assert result.card["rule"] == "empty-glob" and "imaging/ward*/*.mhd" in result.text

    add_scans(project)
    result = click(kernel, kernel.run(FIT), "stale-cache")
    result = click(kernel, result, "linear-width")
    assert result.ok and "round 1 is done" in result.printed
    assert "round 0 is done" in click(kernel, kernel.run(FIT.replace("rounds", "ruonds")), "command-line").printed

    files = {path: path.read_bytes() for path in project.rglob("*") if path.is_file() and "shelves" not in path.parts}
    forecast = kernel.check(f"%%gpumem --device cuda --capacity 8GiB\n{FIT}")
    assert "The largest batch that fits" in forecast.shown("text/plain")
    assert all(path.read_bytes() == content for path, content in files.items())

    kernel.check("import bones.volumes; bones.volumes.slabs.clear()")
    (project / "imaging/ward1/2.raw").write_bytes(bytes(10))
    damaged = kernel.run(FIT)
    assert damaged.card["rule"] == "companion-file" and "2.raw" in damaged.card["title"]
    scanned = kernel.check(PRESS_SCAN)
    [bad] = scanned.shown(SCAN)["bad"]
    assert bad["index"] == 2 and "`2.raw`, has 10 of the 128 bytes" in bad["problem"]
