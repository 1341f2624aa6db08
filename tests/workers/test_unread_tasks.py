"""A task that fails, and whose error nobody reads, gets the card that its fault would get in a cell."""

import textwrap

import pytest
from kernels import CARD
from photos import IMPORTS, with_photos

TASKS = """
import asyncio, multiprocessing.pool, shutil, time, weakref
from concurrent.futures import FIRST_EXCEPTION, wait
model = torch.nn.Linear(8, 2)
def predict(rows):
    return model(torch.ones(rows, 5)).sum().item()
def inverse(n):
    return 1 / n
"""


@pytest.fixture
def kernel(wiped):
    wiped.check(IMPORTS + TASKS)
    return wiped


def cards(result):
    """The last version of each."""
    assert "/trainwatch/" not in result.printed, result.printed
    shown = (message["content"] for message in result.messages if CARD in message["content"].get("data", {}))
    return list({each["transient"]["display_id"]: each["data"] for each in shown}.values())


def run(kernel, cell):
    return cards(kernel.check(textwrap.dedent(cell)))


UNREAD = {
    "forgotten": "with ThreadPoolExecutor(2) as pool:\n    for n in range(9): pool.submit(predict, n)",
    "map": "with ThreadPoolExecutor(2) as pool:\n    pool.map(predict, range(9))",
    "map in processes": "with ProcessPoolExecutor(1) as pool:\n    pool.map(predict, range(9))",
    "wait": "with ProcessPoolExecutor(1) as pool:\n    jobs = [pool.submit(predict, n) for n in range(9)]\n"
    "    wait(jobs, return_when=FIRST_EXCEPTION)",
    "apply_async": "pool = mp.Pool(1)\nfor n in range(9): pool.apply_async(predict, [n])\npool.close(); pool.join()",
    "imap": "pool = mp.pool.ThreadPool(1)\njobs = pool.imap(predict, range(9))\npool.close(); pool.join()",
}


@pytest.mark.parametrize("cell", UNREAD.values(), ids=UNREAD)
def test_like_failures_get_one_card_with_their_count(kernel, cell):
    (data,) = run(kernel, cell)
    assert (data[CARD]["rule"], data[CARD]["culprit"]["source"]) == ("linear-width", "model = torch.nn.Linear(8, 2)")
    assert "9 tasks of the" in data["text/plain"] and "line 1 have failed" in data["text/plain"]
    assert not run(kernel, "pass")


@pytest.mark.parametrize("executor", ["ThreadPoolExecutor", "ProcessPoolExecutor"])
def test_the_card_names_the_item_and_its_file(wiped, executor):
    with_photos(wiped, cut=[5]).check("def load(path):\n    Image.open(path).load()")
    (data,) = run(wiped, f"with {executor}(1) as pool:\n    pool.map(load, paths)")
    for words in ("Item 5 of `paths`", "`img/05.png` is a truncated PNG", "1 task of"):
        assert words in data["text/plain"]


def test_values_that_the_task_has_lost_are_computed_again_on_copies(kernel):
    kernel.check("calls = []\ndef join(n):\n    calls.append(n)\n    torch.cat([torch.rand(n, 3), torch.rand(n, 4)])")
    (data,) = run(kernel, "wait([ThreadPoolExecutor(1).submit(join, 1)])\nstate = torch.get_rng_state()")
    assert (data[CARD]["rule"], data[CARD]["patches"]) == ("joined-sizes", [])
    kernel.check("assert calls == [1] and state.equal(torch.get_rng_state())")


def test_each_fault_gets_its_card_each_time_that_the_cell_runs(kernel):
    kernel.check("pool = ThreadPoolExecutor(1)")
    for _ in range(2):
        found = run(kernel, "wait([pool.submit(predict, 1), pool.submit(inverse, 0)])")
        assert [data[CARD]["error"]["type"] for data in found] == ["RuntimeError", "ZeroDivisionError"]


@pytest.mark.parametrize(
    ("task", "rule"),
    [
        ("lambda: 1", "unpicklable-function"),
        ("shutil.copy, 'gone.txt', 'here.txt'", "file-missing"),
        ("os._exit, 1", "killed-worker"),
    ],
)
def test_a_task_without_a_line_of_the_users_points_at_the_executor(kernel, task, rule):
    (data,) = run(kernel, f"pass\nwith ProcessPoolExecutor(1) as pool:\n    wait([pool.submit({task})])")
    assert (data[CARD]["rule"], data[CARD]["culprit"]["source"]) == (rule, "with ProcessPoolExecutor(1) as pool:")


FEED = "def feed():\n    for n in (2, 1, 0): ready.put(inverse(n))\n"


@pytest.mark.parametrize(
    "start",
    [
        "ready, pool = queue.Queue(), ThreadPoolExecutor(1)",
        pytest.param("ready, pool = queue.SimpleQueue(), ThreadPoolExecutor(1)", marks=pytest.mark.long),
        pytest.param("ready, pool = mp.Queue(), ProcessPoolExecutor(1)", marks=pytest.mark.long),
    ],
)
def test_a_cell_that_hangs_on_a_queue_gets_the_card_while_it_waits(kernel, start):
    kernel.check(FEED + start)
    result = kernel.run_hung("job = pool.submit(feed)\nfor _ in range(3):\n    ready.get()\njob.result()")
    assert result.card["culprit"]["source"] == "return 1 / n" and "It is still running" in result.text
    kernel.check("pool.shutdown()")


def test_a_task_that_fails_after_its_cell_gets_its_card_then(kernel):
    kernel.check("def late():\n    while not os.path.exists('go'): time.sleep(0.01)\n    inverse(0)")
    assert not run(kernel, "job = ThreadPoolExecutor(1).submit(late)")
    (kernel.folder / "go").touch()
    assert kernel.collect(None, until=lambda result: result.card).card["error"]["type"] == "ZeroDivisionError"


READ = {
    "result": "try: job.result()\nexcept ZeroDivisionError: pass",
    "exception": "job.exception()",
    "a callback": "job.add_done_callback(id)",
    "early callback": "job.exception()\npool.submit(time.sleep, 0.05)\npool.submit(predict, 1).add_done_callback(id)",
    "the first of a map": "try: list(pool.map(inverse, [0, 0, None]))\nexcept ZeroDivisionError: pass",
    "awaited": "try: await asyncio.wrap_future(job)\nexcept ZeroDivisionError: pass",
}


@pytest.mark.parametrize("executor", ["ThreadPoolExecutor", "ProcessPoolExecutor"])
def test_an_error_that_is_read_gets_no_card(kernel, executor):
    for name, read in READ.items():
        cell = f"pool = {executor}(1)\njob = pool.submit(inverse, 0)\nwait([job])\n{read}\npool.shutdown()"
        assert not run(kernel, cell), name


def test_a_pools_error_that_is_read_gets_no_card(kernel):
    kernel.check("pool = mp.Pool(1)")
    for cell in (
        "try: pool.apply_async(inverse, [0]).get()\nexcept ZeroDivisionError: pass",
        "try: pool.map(inverse, [0, None], 1)\nexcept ZeroDivisionError: pass",
        "pool.apply_async(inverse, [0], error_callback=id).wait()",
        "job = pool.apply_async(inverse, [0])\njob.wait()\njob.successful()\npool.terminate()",
    ):
        assert not run(kernel, cell), cell


@pytest.mark.long
@pytest.mark.parametrize(
    "meanwhile",
    [
        "time.sleep(2)",
        "pool.submit(lambda: ready.put(time.sleep(2)))\nready.get()",
        "pool.submit(time.sleep, 2).result()",
    ],
)
def test_a_cell_that_waits_for_other_work_may_still_read_the_error(kernel, meanwhile):
    start = "ready, pool = queue.Queue(), ThreadPoolExecutor(1)\njob = pool.submit(inverse, 0)"
    assert not run(kernel, f"{start}\n{meanwhile}\njob.exception()")


def test_an_error_that_ends_the_cell_has_only_that_card(kernel):
    (data,) = cards(kernel.run("with ThreadPoolExecutor(2) as pool:\n    list(pool.map(inverse, [0] * 9))"))
    assert "no code has read" not in data["text/plain"]


def test_a_librarys_own_executor_gets_no_card(kernel):
    library = kernel.folder / "site-packages"
    library.mkdir()
    (library / "racing.py").write_text(
        "from concurrent.futures import ThreadPoolExecutor\n"
        "def race(task):\n    with ThreadPoolExecutor(1) as pool:\n        pool.submit(task, 0)"
    )
    assert not run(kernel, f"import sys\nsys.path.append({str(library)!r})\nimport racing\nracing.race(inverse)")


def test_the_future_is_unchanged_and_nothing_outlives_it(kernel):
    kernel.check("def fails(data):\n    return inverse(0)\npool = ThreadPoolExecutor(1)")
    assert run(kernel, "data = np.ones(3)\ngone = weakref.ref(data)\nwait([job := pool.submit(fails, data)]);")
    kernel.check(
        "import traceback\nsteps = traceback.extract_tb(job.exception().__traceback__)\n"
        "assert [step.name for step in steps][-3:] == ['run', 'fails', 'inverse']\n"
        "del data, job\nassert gone() is None"
    )


def test_a_dropped_error_is_let_go_while_the_cell_runs_and_the_count_goes_on(kernel):
    cell = """
        pool, data = ThreadPoolExecutor(1), np.ones(3)
        gone = weakref.ref(data)
        fails = lambda data: inverse(0)
        pool.submit(fails, data)
        del data
        for _ in range(1000):
            if gone() is None: break
            time.sleep(0.01)
        assert gone() is None
        wait([pool.submit(fails, 1)]);
        """
    (data,) = run(kernel, cell)
    assert "2 tasks of" in data["text/plain"]
