"""No cell here can take more than 600 MiB, whatever the guard does."""

import sys

import pytest

from trainwatch.machine.ram import Ram
from trainwatch.memory import guard
from trainwatch.memory.units import MIB
from trainwatch.memory.watcher import Sample, Watched
from trainwatch.notebook.history import Notebook, Run
from trainwatch.notebook.source import Source

SETUP = """\
import pickle, time, numpy as np, torch
from trainwatch.machine import ram
def allow(mib):
    get_ipython().run_line_magic("config", f"Trainwatch.ram_limit = '{ram.resident() // 2**20 + mib}MiB'")
"""
LEAK = """\
chunks = []
for step in range(75):
    chunks.append(np.ones(2**20))
    time.sleep(0.02)
"""


@pytest.fixture
def kernel(kernel):
    kernel.check(SETUP)
    return kernel


def test_a_cell_past_the_limit_is_warned_then_interrupted_and_its_variables_live(kernel):
    kernel.check("dataset = np.ones(2**23)\nallow(200)")
    request = kernel.send(LEAK)
    result = kernel.collect(request)
    assert result.reply["ename"] == "KeyboardInterrupt"
    [warning] = [message for message in result.messages if "and rising" in message["content"].get("text", "")]
    assert warning["parent_header"]["msg_id"] == request
    card = result.card
    assert card["rule"] == "ram-guard" and card["title"].startswith("`chunks` grew") and "dataset" not in result.text
    assert (card["culprit"]["line"], card["picture"][:15]) == (3, "data:image/png;")
    # Above the limit now, but steady.
    assert kernel.check("time.sleep(0.4)\nassert 20 < len(chunks) < 75 and dataset.all()").card is None


def test_the_guard_can_be_turned_off_and_refuses_a_limit_that_is_no_size(kernel):
    kernel.check("allow(20)\n%config Trainwatch.ram_guard = False")
    assert kernel.check("data = np.ones(2**24)\ntime.sleep(0.4)").printed == ""
    assert "such as" in str(kernel.run("%config Trainwatch.ram_limit = 'lots'").messages)


def test_a_full_container_stops_a_leak_in_a_function_even_without_posix_signals(kernel):
    kernel.check(
        "import signal\ndel signal.pthread_kill\n"
        "total = ram.resident() + 400 * 2**20\nram.spare_swap = lambda: 0\n"
        "ram.ram = lambda: ram.Ram(total, max(total - ram.resident(), 0), container=True)"
    )
    result = kernel.run("def collect():\n" + "".join(f"    {line}\n" for line in LEAK.splitlines()) + "collect()")
    assert result.reply["ename"] == "KeyboardInterrupt"
    assert result.card["title"].startswith("`chunks in collect()` grew") and "container's" in result.text
    assert "%gpumem free" in result.card["advice"]


@pytest.mark.parametrize(
    ("save", "load"),
    [
        ("torch.save(Slow(), 'model.pt')", "torch.load('model.pt', weights_only=False)"),
        ("with open('state', 'wb') as file:\n    pickle.dump(Slow(), file)", "pickle.load(open('state', 'rb'))"),
    ],
)
def test_the_interrupt_waits_for_a_checkpoint(kernel, save, load):
    kernel.check(
        "class Slow:\n    def __reduce__(self):\n"
        "        globals()['extra'] = np.ones(2**24)\n        time.sleep(0.5)\n        return int, (7,)\nallow(60)"
    )
    result = kernel.run(f"{save}\ntime.sleep(60)")
    assert result.card["failed_at"]["source"] == "time.sleep(60)"
    kernel.check(f"assert {load} == 7")


def test_a_swallowed_interrupt_is_repeated_and_explained(kernel):
    kernel.check("allow(60)")
    result = kernel.check(
        "kept, caught = [], 0\nwhile caught < 2:\n    try:\n        while len(kept) < 75:\n"
        "            kept.append(np.ones(2**20))\n            time.sleep(0.02)\n        time.sleep(10)\n        break\n"
        "    except KeyboardInterrupt:\n        caught += 1\nassert caught == 2"
    )
    assert "The cell caught the interrupt" in result.card["explanation"]


def test_growth_in_workers_counts(kernel):
    work = "def work():\n    data = np.ones(2**25)\n    time.sleep(60)"
    kernel.check(f"import multiprocessing\n{work}\nallow(120)")
    result = kernel.run(
        "worker = multiprocessing.get_context('fork').Process(target=work)\nworker.start()\nworker.join()"
    )
    assert result.card["title"].startswith("Worker processes grew")


LOADING = """\
import argparse, multiprocessing
class Slices(torch.utils.data.Dataset):
    def __len__(self): return 100
    def __getitem__(self, index):
        time.sleep(30 if index == 99 else 0.02)  # a whole batch stays in memory until the guard has looked
        return torch.ones(2**19)
def first_batch(*words):
    parser = argparse.ArgumentParser()
    parser.add_argument("--batch-size", type=int)
    parser.add_argument("--workers", type=int, default=0)
    options = parser.parse_args(words)
    loader = torch.utils.data.DataLoader(Slices(), options.batch_size, num_workers=options.workers, collate_fn=len)
    for size in loader:
        return size
allow(120)
"""


@pytest.mark.parametrize(("workers", "words"), [(0, "its first batch of 100"), (2, "`--workers` is 2")])
def test_a_batch_that_fills_memory_is_made_smaller_by_a_click(kernel, workers, words):
    if workers and sys.platform != "linux":
        pytest.skip("the dataset has to be forked")
    kernel.check(LOADING + "multiprocessing.set_start_method('fork', force=True)" * bool(workers))
    result = kernel.run(f"size = first_batch('--batch-size=100', '--workers={workers}')")
    assert result.card["rule"] == "ram-guard" and words in result.text, result.text
    assert result.card["choices"][0]["title"] == "Set `--batch-size` to 16"
    kernel.check("assert not multiprocessing.active_children()\nallow(400)")
    kernel.check("%trainwatch apply 1")
    assert kernel.evaluate("size") == 16


def test_a_leak_in_a_loop_is_not_blamed_on_the_batch(kernel):
    kernel.check("allow(100)\nkept = []\nmodel = torch.nn.Identity()")
    kernel.check("model.forward = lambda x: (kept.append(np.ones(2**20)), time.sleep(0.02))")
    card = kernel.run("for x in torch.utils.data.DataLoader(range(240), 4):\n    model(x)").card
    assert card["rule"] == "ram-guard" and not card["choices"] and "batch" not in card["explanation"]


@pytest.mark.parametrize(("had_workers", "is_stopped"), [(False, True), (True, False)])
def test_a_new_worker_that_is_past_the_limit_at_the_first_sample_is_stopped(monkeypatch, had_workers, is_stopped):
    acted = []
    monkeypatch.setattr(guard.Guard, "_interrupt", lambda self, sample, limit: acted.append(limit) or True)
    cell = Watched(Run(Source("")), 100 * MIB, had_workers)
    cell.add(sample := Sample(0.1, 100 * MIB, 300 * MIB, Ram(8000 * MIB, 7000 * MIB)))
    guard.Guard(cell, Notebook({}), lambda text: None).look(sample, 200 * MIB)
    assert bool(acted) == is_stopped


def interrupts(monkeypatch, own, others, swap=0):
    """The sample at which the guard acts in a container of 2000 MiB, given the MiB in use every tenth of a second."""
    monkeypatch.setattr(guard.ram, "spare_swap", lambda: swap * MIB)
    monkeypatch.setattr(guard.sys, "platform", "linux")
    cell, judge, acted = Watched(Run(Source("")), kernel_at_start=own[0] * MIB), None, []
    monkeypatch.setattr(guard.Guard, "_interrupt", lambda self, sample, limit: acted.append(sample.own // MIB) or True)
    for tick, (mine, theirs) in enumerate(zip(own, others)):
        cell.add(sample := Sample(0.1 * (tick + 1), mine * MIB, 0, Ram(2000 * MIB, (2000 - mine - theirs) * MIB)))
        judge = judge or guard.Guard(cell, Notebook({}), lambda text: None)
        judge.look(sample, None)
    assert len(cell.samples) <= 240
    return acted[0] if acted else None


def test_only_a_cell_that_is_using_up_the_last_ram_is_stopped(monkeypatch):
    assert 1900 < interrupts(monkeypatch, range(500, 2000), [0] * 1500) < 1990
    assert 1600 < interrupts(monkeypatch, range(500, 2000, 100), [0] * 15) < 1950
    assert interrupts(monkeypatch, [1960, 1965] * 500, [0] * 1000) is None, "high but steady"
    assert interrupts(monkeypatch, [*range(500, 1800, 50), *[1800] * 50], [0] * 99) is None, "a large load that fits"
    assert interrupts(monkeypatch, [500] * 150, range(0, 1500, 10)) is None, "another process"
    assert interrupts(monkeypatch, range(500, 2000, 10), [0] * 150, swap=4000) is None, "swap is left"
