"""Workers that die, or that cannot be given their work."""

import signal

import pytest
from crashes import Case, cases, near_miss, verify
from photos import IMPORTS

from trainwatch.capture.workers.signals import undisturbed

pytestmark = pytest.mark.long

DOOMED = """
class Doomed(Dataset):
    def __len__(self): return 8
    def __getitem__(self, i):
        if i == 3:
            os.kill(os.getpid(), 9)
        return i
"""


@cases(
    Case(
        "killed-worker",
        "doomed = Doomed()\nlist(DataLoader(doomed, 4, num_workers=1))",
        says=("DataLoader worker", "killed by SIGKILL", "RAM"),
    ),
    Case(
        "killed-worker",
        "loader = DataLoader(Doomed(), batch_size=4, num_workers=1)\n---\nbatches = list(loader)",
        says=("Choice 1: Set `batch_size` to 1", "Choice 2: Set `batch_size` to 2"),
    ),
    Case(
        "killed-worker",
        "def load(i): return Doomed()[i]\nwith ProcessPoolExecutor(1) as pool:\n    list(pool.map(load, range(8)))",
        says=("A worker of the executor ended abruptly",),
    ),
    near_miss("killed-worker", "raise RuntimeError('DataLoader worker (pid 7) is killed by signal: Killed.')"),
    near_miss("killed-worker", "list(DataLoader([1, 2], num_workers=1, collate_fn=lambda _: os.close(9999)))"),
    Case(
        "unimportable-in-worker",
        """
        class Squares(Dataset):
            def __len__(self): return 3
            def __getitem__(self, i): return i * i
        ---
        loader = DataLoader(Squares(), 3, num_workers=1, multiprocessing_context="spawn", persistent_workers=True)
        ---
        batches = list(loader)
        """,
        says=("cannot import `Squares`", "`.py` file"),
        culprit="num_workers=1",
        check="assert batches[0].tolist() == [0, 1, 4]",
        status="unverified",
    ),
    Case(
        "unimportable-in-worker",
        """
        def double(n): return 2 * n
        with ProcessPoolExecutor(1, mp.get_context("spawn")) as pool: pool.submit(double, 1).result()
        """,
        says=("cannot import `double`",),
        culprit="def double",
    ),
    Case(
        "unimportable-in-worker",
        """
        def first(batch): return batch[0]
        ---
        batches = list(DataLoader([1], collate_fn=first, num_workers=1, multiprocessing_context="forkserver"))
        """,
        says=("cannot import `first`", "forkserver"),  # the default from Python 3.14 on
        check="assert batches == [1]",
        status="unverified",
    ),
    near_miss(
        "unimportable-in-worker",
        'with ProcessPoolExecutor(1, mp.get_context("spawn")) as pool:\n    pool.submit(os._exit, 1).result()',
    ),
    Case(
        "unpicklable-function",
        """
        loader = DataLoader([1, 2], 2, collate_fn=lambda batch: batch, num_workers=1, multiprocessing_context="spawn")
        ---
        batches = list(loader)
        """,
        says=("cannot send a lambda",),
        culprit="lambda batch",
        check="assert batches == [[1, 2]]",
        status="unverified",
    ),
    Case(
        "unpicklable-function",
        """
        def scaled(by):
            def scale(n): return n * by
            with mp.Pool(1) as pool:
                return pool.map(scale, [1])
        scaled(2)
        """,
        says=("`scale`, which is defined inside a function",),
    ),
    near_miss("unpicklable-function", "import pickle\npickle.dumps(lambda: 0)"),
)
def test_rule(wiped, case):
    verify(wiped, case, IMPORTS + DOOMED)


def test_only_the_text_of_a_spawned_workers_error_is_left(wiped):
    (wiped.folder / "moody.py").write_text(
        "import multiprocessing\ndef work(n):\n    if multiprocessing.parent_process():\n        raise OSError('busy')"
    )
    wiped.check("import os, sys; sys.path.insert(0, os.getcwd())")
    cells = "import moody\nwith mp.get_context('spawn').Pool(1) as pool:\n    pool.map(moody.work, [1])"
    verify(wiped, Case("worker-error", cells, says=("`OSError: busy`",), culprit="raise OSError"), IMPORTS)


def test_the_workers_of_a_failed_loader_end_by_themselves(wiped):
    """Otherwise torch waits 5 s for each in some later garbage collection, and then terminates it."""
    wiped.check(IMPORTS + "import gc\nbefore = set(mp.active_children())")
    assert wiped.run("for batch in DataLoader([1] * 9 + [None] * 31, 4, num_workers=2): pass").card
    # A terminated worker exits with 0 too, so here it is killed instead.
    wiped.check("workers = set(mp.active_children()) - before\nfor each in workers: each.terminate = each.kill")
    wiped.run("raise ValueError")  # now IPython lets go of the first error
    wiped.check("gc.collect(); gc.collect()\nassert [each.exitcode for each in workers] == [0, 0], workers")


def test_a_dying_worker_does_not_cut_the_diagnosis_short(wiped):
    wiped.check(IMPORTS + "from trainwatch.capture.workers.signals import undisturbed\nimport signal, time")
    wiped.check(
        "batches = iter(DataLoader([1], num_workers=1))\nnext(batches)\nhandler = signal.getsignal(signal.SIGCHLD)\n"
        "with undisturbed():\n    batches._workers[0].kill()\n    time.sleep(0.3)\n    batches._workers[0].join()\n"
        "assert signal.getsignal(signal.SIGCHLD) is handler"
    )


def test_windows_has_no_such_signal(monkeypatch):
    monkeypatch.delattr(signal, "SIGCHLD")
    with pytest.raises(KeyError), undisturbed():
        raise KeyError
