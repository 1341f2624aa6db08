"""What the memory tools cost: `%gpumem` on a million objects, and the RAM guard and black box on a running cell.

Also how near its size of kept graphs comes to the growth of the process.

python benchmarks/memory.py [watcher] [census] [graphs]
"""

import multiprocessing
import os
import statistics
import sys
import tempfile
import threading
import time

import psutil
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from traitlets.config import Config

NAMESPACES = {
    "a list of floats": "data = [i + 0.5 for i in range(N)]",
    "a dict of strings": "data = {i: str(i) for i in range(N)}",
    "a list of small dicts": "data = [{'x': i, 'y': None} for i in range(N)]",
    "lists of 1,000": "data = [[i + 0.5 for i in range(1000)] for _ in range(N // 1000)]",
    "a list of tensors": "data = list(torch.zeros(N, 2))",
    "instances and arrays": "class Row: pass\ndata = [Row() if i % 2 else np.ones(2) for i in range(N)]",
    "variables": "globals().update({f'data{i}': i + 0.5 for i in range(N)})",
}
# Each step leaves ten objects: a tensor and nine nodes.
KEEPING = """
data = {}
for step in range(N // 10):
    loss = torch.nn.functional.mse_loss(model(x).tanh(), x[:, :1])
    loss.backward()
    {}
"""
NAMESPACES["losses with graphs"] = KEEPING.format("[]", "data.append(loss)")
NAMESPACES["a sum with its graph"] = KEEPING.format("0", "data += loss")
SIZES = (250_000, 500_000, 1_000_000)
LAYERS = """
from torch import nn
def mlp(depth, width):
    return nn.Sequential(*(layer for _ in range(depth) for layer in (nn.Linear(width, width), nn.ReLU())))
def cnn():
    return nn.Sequential(nn.Conv2d(1, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(8, 8, 3))
def transformer():
    return nn.TransformerEncoder(nn.TransformerEncoderLayer(16, 2, 32), 2, enable_nested_tensor=False)
"""
APPEND = "loss.backward(); optimizer.step(); kept.append(loss)"
# The model, its input's shape, the steps, and what ends each.
LEAKS = {
    "one layer": ("nn.Linear(8, 8)", (16, 8), 12_000, APPEND),
    "an MLP of 3 layers": ("mlp(3, 32)", (32, 32), 4000, APPEND),
    "an MLP of 40 layers": ("mlp(40, 16)", (8, 16), 500, APPEND),
    "the same, summed": ("mlp(40, 16)", (8, 16), 500, "loss.backward(); optimizer.step(); total += loss"),
    "a transformer": ("transformer()", (8, 4, 16), 500, APPEND),
    "a CNN": ("cnn()", (16, 1, 28, 28), 1500, APPEND),
    "a wide MLP": ("mlp(2, 256)", (128, 256), 1500, APPEND),
    "a batch of 2,048": ("mlp(2, 64)", (2048, 64), 800, APPEND),
    "no backward": ("mlp(3, 32)", (32, 32), 2000, "kept.append(loss)"),
}
TRAINING = """
model = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.ReLU(), torch.nn.Linear(64, 1))
optimizer, x = torch.optim.SGD(model.parameters(), 1e-3), torch.ones(32, 64)
for step in range(STEPS):
    optimizer.zero_grad()
    model(x).square().mean().backward()
    optimizer.step()
"""


def seconds(shell, code, cell_id=None):
    with capture_output():
        start = time.perf_counter()
        result = shell.run_cell(code, store_history=True, cell_id=cell_id)
        elapsed = time.perf_counter() - start
    result.raise_error()
    return elapsed


def census_times(shell):
    """Processor time, which other work on the machine changes less. A ratio up to 2 is growth no faster than theirs."""
    print("%gpumem, median of 7: processor time with 250,000, 500,000 and a million objects; ratios; wall time")
    for name, code in NAMESPACES.items():
        medians = []
        for size in SIZES:
            seconds(shell, code.replace("(N", f"({size}"), cell_id="data")
            times, walls = [], []
            for _ in range(7):
                start = time.thread_time()
                walls.append(seconds(shell, "%gpumem"))
                times.append(time.thread_time() - start)
            medians.append(statistics.median(times))
            for variable in [variable for variable in shell.user_ns if variable.startswith("data")]:
                del shell.user_ns[variable]
        ratios = "".join(f"{after / before:6.2f}" for before, after in zip(medians, medians[1:]))
        figures = "".join(f"{median * 1000:6.0f} ms" for median in medians)
        print(f"  {name:24}{figures}{ratios}{statistics.median(walls) * 1000:6.0f} ms", flush=True)


def watcher_cost(shell):
    """The thread's own processor time bounds what it takes from the cell, and is steadier than the wall clock."""
    [thread] = [thread for thread in threading.enumerate() if thread.name == "trainwatch-memory"]
    clock = time.pthread_getcpuclockid(thread.ident)
    before = time.clock_gettime(clock)
    elapsed = seconds(shell, TRAINING.replace("STEPS", "40_000"))
    share = (time.clock_gettime(clock) - before) / elapsed
    print(f"The watcher's processor time in a loop of {elapsed:.0f} s: {share:.2%}")

    ratios = []
    for pair in range(16):
        times = {}
        for on in (True, False) if pair % 2 else (False, True):
            seconds(shell, f"%config Trainwatch.ram_guard = {on}\n%config Trainwatch.black_box = {on}")
            times[on] = seconds(shell, TRAINING.replace("STEPS", "4000"))
        ratios.append(times[True] / times[False])
    low, middle, high = statistics.quantiles(ratios)
    print(f"Wall time with guard and black box over without, 16 pairs: {middle:.3f} (quartiles {low:.3f}, {high:.3f})")


def quick_cell_cost():
    from trainwatch.frontends.watch import Trainwatch
    from trainwatch.kernel.memory import Memory

    watch = Trainwatch.active
    watch.ram_guard = watch.black_box = True
    [memory], run = [part for part in watch.parts if isinstance(part, Memory)], watch.notebook.runs[-1]
    start = time.thread_time()
    for _ in range(10_000):
        memory._begin(run)
        memory._end(run, None)
    print(f"Added to a quick cell: {(time.thread_time() - start) * 100:.0f} microseconds")


def graph_size(name):
    model, shape, steps, ending = LEAKS[name]
    shell = new_shell()
    seconds(shell, f"{LAYERS}\nmodel, x, kept, total = {model}, torch.randn{shape}, [], 0")
    seconds(shell, "optimizer = torch.optim.SGD(model.parameters(), 1e-3)")
    loop = "for step in range({}):\n    optimizer.zero_grad(); loss = model(x).square().mean(); {}"
    seconds(shell, loop.format(30, "loss.backward(); optimizer.step()"))
    before = psutil.Process().memory_info().rss
    seconds(shell, loop.format(steps, ending))
    growth = psutil.Process().memory_info().rss - before
    with capture_output() as shown:
        shell.run_cell("%gpumem", store_history=True)
    holders = shown.outputs[0].data["application/vnd.trainwatch.memory+json"]["holders"]
    holder = next(holder for holder in holders if holder["name"] in ("kept", "total"))
    size, gaps = holder["bytes"], holder["parts"].get("heap gaps", 0)
    print(f"  {name:24}{growth / 2**20:6.1f} MiB{size / 2**20:6.1f} MiB{size / growth - 1:+6.0%}{gaps / size:6.0%}")


def graph_sizes():
    print("Kept graphs, each in a new process: its growth, the holder's size, the error, and the share of heap gaps")
    for name in LEAKS:
        process = multiprocessing.get_context("spawn").Process(target=graph_size, args=(name,))
        process.start()
        process.join()


def new_shell():
    shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
    seconds(shell, "import numpy as np, torch\ntorch.set_num_threads(1)\n%load_ext trainwatch")
    return shell


def main():
    parts = sys.argv[1:] or ["watcher", "census", "graphs"]
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(XDG_CACHE_HOME=folder, IPYTHONDIR=folder)
        print(f"{psutil.cpu_count()} cores, load {psutil.getloadavg()[0]:.1f}")
        if "graphs" in parts:  # first, as a shell takes the place of `__main__`
            graph_sizes()
        shell = new_shell()
        seconds(shell, TRAINING.replace("STEPS", "10"))
        if "watcher" in parts:
            watcher_cost(shell)
            quick_cell_cost()
        if "census" in parts:
            census_times(shell)


if __name__ == "__main__":
    main()
