"""`trainwatch run` is Python with a card at the end, also under torchrun."""

import json
import os
import socket
import subprocess
import sys

import pytest

from trainwatch.frontends.cli import main

RUN = ["-m", "trainwatch", "run"]
MISSPELT = """\
import sys

class Meter:
    def __init__(self):
        self.total = 0
    def add(self, value):
        return self.totl + value

if __name__ == "__main__":
    print(sys.argv[1:])
    Meter().add(1)
"""
JOB = """\
import torch
import torch.distributed as dist
from torch import nn

dist.init_process_group("gloo")
model = nn.parallel.DistributedDataParallel(nn.Linear(6, 4))
labels = torch.tensor([0, 1, 2, 7 if dist.get_rank() == 1 else 3])
nn.functional.cross_entropy(model(torch.rand(4, 6)), labels).backward()
"""


@pytest.fixture
def python(tmp_path):
    def run(script, *arguments):
        (tmp_path / "train.py").write_text(script)
        environment = {**os.environ, "TRAINWATCH_DEBUG": "1", "OMP_NUM_THREADS": "1"}
        command = [sys.executable, *arguments]
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=300)

    return run


def test_a_crash_keeps_its_output_and_status_and_gets_a_tried_fix(python, tmp_path):
    (tmp_path / "difflib.py").write_text("raise SystemExit('this is not the library')")
    plain, watched = (python(MISSPELT, *start, "train.py", "--", "-m", "--help") for start in ([], RUN))
    assert (watched.returncode, watched.stdout) == (1, plain.stdout)
    traceback, _, card = watched.stderr.partition("\n--- trainwatch ---\n")
    assert traceback == plain.stderr
    assert "+         return self.total + value" in card and "  verified: " in card
    assert "%trainwatch" not in card and "Re-runs" not in card
    assert (tmp_path / "train.py").read_text() == MISSPELT


@pytest.mark.parametrize(
    "script",
    [
        "import sys; sys.exit(7)",
        "raise KeyboardInterrupt",
        "import sys, multiprocessing as mp\ndef f(x): return -x\nif __name__ == '__main__':\n"
        "    with mp.get_context('spawn').Pool(1) as pool: print(pool.map(f, [1]), __file__, sys.path[0])",
    ],
    ids=["exit", "interrupt", "spawned workers"],
)
def test_without_a_crash_it_ends_as_python_does(python, script):
    plain, watched = (python(script, *start, "train.py") for start in ([], RUN))
    assert (watched.returncode, watched.stdout, watched.stderr) == (plain.returncode, plain.stdout, plain.stderr)


def test_a_module_runs_and_its_dead_thread_gets_a_card(python):
    script = "import threading\nsizes = {'rows': 1}\nthreading.Thread(target=lambda: sizes['row']).start()"
    done = python(script, *RUN, "-m", "train")
    assert done.returncode == 0 and "'rows'" in done.stderr.partition("--- trainwatch ---")[2]


@pytest.mark.parametrize(("arguments", "cause"), [([], "Give a script"), (["x.py"], "no Python script")])
def test_a_missing_script_is_named(python, arguments, cause):
    done = python("", *RUN, *arguments)
    assert done.returncode == 2 and cause in done.stderr


@pytest.mark.long
def test_of_three_real_ranks_the_one_with_a_bad_label_is_named(python, tmp_path, capsys):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = str(free.getsockname()[1])
    launcher = ["-m", "torch.distributed.run", "--nproc_per_node=3", "--master_addr=127.0.0.1", f"--master_port={port}"]
    done = python(JOB, *launcher, "--log_dir=logs", "--tee=3", *RUN, "train.py")
    assert done.returncode == 1
    (own_log,) = tmp_path.glob("logs/*/attempt_0/1/stderr.log")
    card = own_log.read_text().partition("--- trainwatch, rank 1 ---")[2]
    assert "7" in card.splitlines()[1] and "train.py, line 8" in card

    (tmp_path / "console.txt").write_text(done.stdout + done.stderr)
    for logs in ("logs", "console.txt"):
        assert main(["explain", "--json", str(tmp_path / logs)]) == 0
        (found,) = json.loads(capsys.readouterr().out)
        assert (found["rule"], found["title"][:20]) == ("label-range", "Rank 1 failed first:")
        assert found["evidence"][1]["value"].startswith(("2 ranks", "rank ", "2 other"))
