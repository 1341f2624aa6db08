"""Every kernel here has a limit on its address space, so the errors are real and the machine is never short."""

import re

import pytest
from crashes import WIDE, Case, cases, judge, near_miss, run_cells, verify

pytest.importorskip("resource")

LIMITED = """
import numpy as np, pandas as pd, psutil, resource, scipy.sparse, torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
from trainwatch.machine import ram
torch.manual_seed(0)
def limit(room, at_start=psutil.Process().memory_info().rss):
    now = psutil.Process().memory_info()  # threads reserve heaps of 64 MiB by chance, so only what is filled counts
    resource.setrlimit(resource.RLIMIT_AS, (now.vms - (now.rss - at_start) + room, resource.RLIM_INFINITY))
shell = get_ipython()
shell.events.register("pre_run_cell", lambda info: limit(2**29))
# IPython itself needs some room to report the error.
shell.showtraceback = lambda *a, show=shell.showtraceback, **k: limit(2**30) or show(*a, **k)
ram.ram = lambda: ram.Ram(2**29, 2**29)  # the libraries' share of the address space is not RAM
%config Trainwatch.ram_guard = False
"""


ONE_REQUEST = [
    Case(
        "sparse-made-dense",
        """
        clicks = scipy.sparse.eye(50_000, 5_000_000, format="csr")
        ---
        def totals(table):
            return np.asarray(table.todense()).sum(axis=1)
        per_user = totals(clicks)
        """,
        says=("`todense` turns a sparse 50000 x 5000000 matrix", "50,000 stored values"),
        culprit="todense",
        check="assert per_user.sum() == 50_000",
    ),
    Case(
        "sparse-made-dense",
        """
        from sklearn.preprocessing import OneHotEncoder
        encoder = OneHotEncoder(sparse_output=False)
        ---
        codes = encoder.fit_transform(np.arange(100_000)[:, None])
        """,
        culprit="sparse_output=False",
        check="assert codes.nnz == 100_000",
    ),
    Case(
        "absurd-broadcast",
        """
        target = torch.arange(300_000.0)
        output = nn.Identity()(target[:, None])
        ---
        error = ((output - target) ** 2).mean()
        """,
        says=("`output` (300000, 1) and `target` (300000,) broadcast to (300000, 300000)",),
        check="assert error == 0",
    ),
    Case(
        "absurd-broadcast",
        """
        queries, keys = np.zeros((1500, 1000)), np.ones((1000, 1000))
        nearest = np.sqrt(((queries[:, None, :] - keys[None, :, :]) ** 2).sum(axis=-1)).min(axis=1)
        """,
        says=("(1500, 1000, 1000)", "`cdist`"),
    ),
    Case(
        "square-of-rows",
        "samples = np.random.default_rng(0).normal(size=(200_000, 3))\nspread = np.cov(samples)",
        says=("200000 x 200000", "rowvar=False"),
        check="assert spread.shape == (3, 3)",
    ),
    Case(
        "too-many-categories",
        """
        orders = pd.DataFrame({"order": [f"o{i}" for i in range(120_000)], "size": ["s", "l"] * 60_000})
        features = pd.get_dummies(orders)
        """,
        says=("120000 columns out of 'order'",),
    ),
    Case(
        "many-to-many-merge",
        """
        sales = pd.DataFrame({"shop": [1, 2] * 50_000, "amount": range(100_000)})
        shops = pd.DataFrame({"shop": [1, 2] * 50_000, "town": ["a", "b"] * 50_000})
        joined = sales.merge(shops, on="shop")
        """,
        says=("'shop' gives 5,000,000,000 rows", "`shops` has 100000 rows with 2"),
    ),
    Case(
        "absurd-allocation",
        """
        width = 3 * 1024 * 1024
        ---
        layer = nn.Linear(width, 50_000)
        """,
        says=("586 GiB", "`width`: 3145728", "would not help"),
        culprit="width = 3",
    ),
]


def test_one_request_is_too_large(kernel):
    kernel.check(LIMITED)
    for case in ONE_REQUEST:
        verify(kernel, case)


@cases(
    Case(
        "kept-graphs",
        """
        model, x = Wide(), torch.ones(40, 1)
        ---
        class Log:
            def __init__(self):
                self.losses = []
        log = Log()
        for step in range(20):
            log.losses.append({"step": step, "loss": nn.functional.l1_loss(model(x), torch.zeros(40))})
        """,
        says=("`log.losses` keeps", "a smaller batch would not help"),
        culprit="log.losses.append",
        check="assert [float(entry['loss']) for entry in log.losses] == [2.0] * 20",
        status="unverified",
    ),
    Case(
        "kept-graphs",
        """
        def score(model):
            total = 0
            for step in range(20):
                total += model(torch.ones(40, 1)).mean()
            return total
        result = score(Wide())
        """,
        says=("`total in score()` keeps the autograd graph of every step",),
        check="assert result == 40",
        status="unverified",
    ),
    Case(
        "kept-graphs",
        """
        model = Wide()
        parts = [model(torch.ones(40, 1)).mean() for step in range(1)]
        for step in range(20):
            parts.append(model(torch.ones(40, 1)).mean())
        loss = torch.stack(parts).mean()
        loss.backward()
        """,
        says=("Call `backward` on each step's loss",),
    ),
    Case(
        "kept-graphs",
        """
        class Meter:
            def __init__(self):
                self.sum, self.count = 0, 0

            def update(self, value, n):
                self.last = value
                self.sum += value * n
                self.count += n
        ---
        meter, model = Meter(), Wide()
        for step in range(20):
            meter.update(model(torch.ones(40, 1)).mean(), 40)
        """,
        culprit="self.sum +=",
        check="assert meter.sum / meter.count == 2",
        status="unverified",
    ),
    Case(
        "evaluation-with-gradients",
        """
        model = Wide(depth=20).eval()
        ---
        scores = []
        for x in torch.ones(2, 40, 1):
            scores += model(x).tolist()
        """,
        says=("`model` is evaluated without `torch.no_grad()`",),
        check="assert scores == [2.0] * 80",
        status="unverified",
    ),
    Case(
        "batch-too-large",
        """
        config = {"batch": 64}
        ---
        model = Wide(depth=7)
        loader = DataLoader(TensorDataset(torch.ones(64, 1)), batch_size=config["batch"])
        ---
        for step, (x,) in enumerate(loader):
            model(x).mean().backward()
        """,
        says=("A batch of 64 from `loader`",),
        culprit='"batch": 64',
        check="assert config['batch'] <= 32 and step == len(loader) - 1",
        status="unverified",
        choice=1,
    ),
    Case(
        "batch-too-large",
        """
        import argparse, sys
        model = Wide(depth=7)
        def counted(batches):
            for number, batch in enumerate(batches):
                yield number, batch
        class Job:
            def __init__(self):
                parser = argparse.ArgumentParser()
                parser.add_argument("--batch-size", type=int, default=2)
                self.options, self.devices = parser.parse_args(), 2
            def loader(self):
                size = self.options.batch_size
                if self.devices > 1:
                    size *= self.devices
                return DataLoader(torch.ones(64, 1), batch_size=size)
            def main(self):
                loader = self.loader()
                for step, x in counted(loader):
                    model(x).mean().backward()
                return loader.batch_size
        ---
        sys.argv = ["job", "--batch-size", "32"]
        size = Job().main()
        """,
        says=("A batch of 64", "`--batch-size` is 32, and the loader takes 2 times that"),
        culprit="sys.argv",
        check="assert size == 2 * int(sys.argv[2]) <= 32",
        status="unverified",
        choice=1,
    ),
    Case(
        "batch-too-large",
        """
        import argparse, shlex
        class Volumes:
            def __len__(self): return 400
            def __getitem__(self, index): return torch.zeros(1).expand(2**20)
        parser = argparse.ArgumentParser()
        parser.add_argument("-b", "--batch", type=int)
        ---
        options = parser.parse_args(shlex.split("-b '400'"))
        loader = DataLoader(Volumes(), options.batch)
        shape = next(iter(loader)).shape
        """,
        says=("A batch of 400", "while the batch was being loaded"),
        culprit="shlex.split",
        check="assert shape[0] == 32",
        status="unverified",
        choice=1,
    ),
    Case(
        "model-too-large",
        """
        model = nn.Linear(2**13, 2**12)
        optimizer = torch.optim.Adam(model.parameters())
        model(torch.ones(1, 2**13)).sum().backward()
        optimizer.step()
        """,
        says=("`model` needs 512 MiB", "a smaller batch would not help"),
    ),
    Case(
        "earlier-crash-holds-memory",
        """
        def work(divisor):
            scratch = np.ones(260 * 2**20, "u1")
            return len(scratch) // divisor
        work(0)
        ---
        size = work(1)
        """,
        says=("still held 260 MiB", "`scratch in work()`"),
        check="assert size == 260 * 2**20",
        status="unverified",
    ),
    Case(
        "memory-full",
        "frames = []\nfor index in range(99):\n    frames.append(np.empty(2**26, 'u1'))",
        says=("`frames` holds",),
        culprit="frames.append",
    ),
)
def test_rule(kernel, case):
    verify(kernel, case, LIMITED + WIDE)


def test_near_misses(kernel):
    kernel.check(LIMITED + WIDE)
    for case in [
        near_miss("sparse-made-dense", "np.zeros((10**6, 10**6))"),
        near_miss("absurd-broadcast", "np.outer(np.ones(10**6), np.ones(10**6))"),
        near_miss("square-of-rows", "np.repeat(np.ones((2000, 2)), 10**9, axis=0)"),
        near_miss("too-many-categories", "pd.DataFrame(0.0, range(10**6), range(10**6))"),
        near_miss("many-to-many-merge", "(table := pd.DataFrame({'a': range(10**5)})).merge(table, how='cross')"),
        near_miss("absurd-allocation", "raise RuntimeError()"),
        near_miss("earlier-crash-holds-memory", "np.zeros(10**12)"),
        near_miss("memory-full", "raise MemoryError"),
        near_miss("batch-too-large", "nn.Upsample(10**12)(torch.ones(2, 1, 1))"),
        near_miss("evaluation-with-gradients", "Wide(20).eval()(torch.ones(40, 1)).sum().backward()"),
        near_miss("model-too-large", "model = Wide(20)\nmodel(torch.ones(40, 1))"),
        near_miss("kept-graphs", "kept = []\nfor i in range(30):\n    kept.append(model.weight.detach().repeat(40))"),
    ]:
        verify(kernel, case)
        kernel.check("%gpumem free")


GPU = """
from trainwatch.machine import devices
import os
def run_out(message, used, processes):
    allocator, listed = devices.Allocator(2**31, 2**32), tuple(devices.GpuProcess(*each) for each in processes)
    gpu = devices.Gpu("cuda:0", "T4", 2**34, used, allocator, listed)
    devices.gpus = lambda: devices.Gpus((gpu,))
    raise RuntimeError(message)
"""
NEW = (
    "CUDA out of memory. Tried to allocate 1.00 GiB. GPU 0 has a total capacity of 16.00 GiB of which 12.00 MiB is "
    "free. Of the allocated memory {} GiB is allocated by PyTorch, and {} GiB is reserved by PyTorch but unallocated."
)
OLD = (
    "CUDA out of memory. Tried to allocate 1.00 GiB (GPU 0; 16.00 GiB total capacity; 9.00 GiB already allocated; "
    "0 bytes free; 15.00 GiB reserved in total by PyTorch)"
)
MPS = (
    "MPS backend out of memory (MPS allocated: 2.00 GB, other allocations: 1.00 MB, max allowed: 9.00 GB). "
    "Tried to allocate 20.00 GB on private pool."
)


def test_a_gpus_figures_tell_another_process_from_fragmentation(kernel):
    """NVML is a stand-in, and the messages are in torch's formats."""
    kernel.check(GPU)
    alone, shared = "[(os.getpid(), 2**34)]", "[(os.getpid(), 5 * 2**30), (77, 11 * 2**30)]"
    for message, processes, rule, words in [
        (NEW.format(4, 0.1), shared, "gpu-taken", "11.0 GiB of cuda:0, of which process 77"),
        (NEW.format(9, 6), alone, "fragmented-cache", "6.00 GiB unused on cuda:0, but no piece of 1.00 GiB"),
        (OLD, alone, "fragmented-cache", "6.00 GiB unused"),
        (NEW.format(15, 0.1), alone, "memory-full", "cuda:0 has no room"),
        (NEW.format(15, 0.1).replace("CUDA", "XPU"), alone, "memory-full", "xpu:0 has no room"),
        (MPS, alone, "absurd-allocation", "20.0 GiB, of 9.00 GiB"),
    ]:
        result = run_cells(kernel, f"run_out({message!r}, 2**34, {processes})")
        judge(kernel, rule, result, message)
        assert re.search(words, result.text), result.text


def test_a_library_that_fails_on_a_gpu_with_room(kernel):
    kernel.check(GPU)
    message = "CUDA error: CUBLAS_STATUS_NOT_INITIALIZED when calling `cublasCreate(handle)`"
    result = run_cells(kernel, f"run_out({message!r}, 2**32, [(os.getpid(), 2**32)])")
    judge(kernel, "cuda-library-start", result, message)
    assert "12.0 GiB free" in result.text
