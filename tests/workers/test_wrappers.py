"""The wrappers change no behaviour, and unloading takes them all away."""

import pytest
from photos import IMPORTS

STATE = """
import concurrent.futures.process, multiprocessing.pool, sys, threading
def state():
    names = ["torch.utils.data.dataloader", "torch.multiprocessing.spawn", "multiprocessing.pool"]
    owners = [sys.modules[name] for name in (*names, "concurrent.futures.process", "concurrent.futures._base")]
    owners += [each for module in owners for each in vars(module).values() if isinstance(each, type)]
    routines = lambda owner: {n: v for n, v in vars(owner).items() if callable(v) or type(v) is staticmethod}
    threads = {thread for thread in threading.enumerate() if thread.name != "QueueFeederThread"}
    return [*map(routines, owners), threading.excepthook, sys.stderr.echo, list(sys.meta_path), threads]
"""

BEHAVIOUR = """
import pickle, re, traceback
class Noisy(Dataset):
    def __len__(self): return 9
    def __getitem__(self, i): return torch.tensor([i, random.random(), torch.rand(())])
def inverse(n): return 1 / n
def failure(call):
    try:
        call()
    except Exception as error:
        return traceback.format_exc(), sorted(vars(error)), b"trainwatch" in pickle.dumps(error)
def behaviour():
    torch.manual_seed(0)
    loader = DataLoader(Noisy(), 2, shuffle=True, num_workers=2, persistent_workers=True)
    seen = [batch.tolist() for _ in range(2) for batch in loader], torch.rand(()).item()
    errors = [failure(lambda: list(DataLoader([0], num_workers=1, collate_fn=inverse)))]
    with mp.Pool(2) as pool, ProcessPoolExecutor(1) as executor:
        values = pool.map(inverse, {1, 2}), list(pool.imap(inverse, iter([4, 5]), 2)), pool.starmap(pow, [(2, 3)])
        mapped = executor.map(inverse, [0])
        executor.shutdown()  # a future that is still running raises from another line than a finished one
        errors += [failure(lambda: pool.map(inverse, [1, 0])), failure(lambda: list(mapped))]
        errors += [failure(lambda: pool.imap(inverse, [1], 0))]
    assert all(errors)
    return seen, values, errors
"""


@pytest.mark.long
def test_results_random_streams_and_errors_are_the_same_and_nothing_stays_behind(bare_kernel):
    bare_kernel.check(IMPORTS + STATE + BEHAVIOUR)
    bare_kernel.check("without = behaviour()\nbefore = state()")
    bare_kernel.check("%load_ext trainwatch")
    bare_kernel.check("assert state()[:-4] != before[:-4]\nwatched = behaviour()\nassert watched == without, watched")
    assert bare_kernel.run("list(DataLoader([None]))").card
    bare_kernel.check("%unload_ext trainwatch")
    bare_kernel.check(
        "*now, threads = state()\nassert now == before[:-1], [(a, b) for a, b in zip(now, before) if a != b]\n"
        "assert threads <= before[-1], threads - before[-1]"
    )


def test_a_library_that_is_imported_later_is_wrapped_then(wiped):
    wiped.check("%unload_ext trainwatch\nimport sys; sys.modules.pop('concurrent.futures.process', None)")
    wiped.check("%load_ext trainwatch\nassert 'concurrent.futures.process' not in sys.modules")
    wiped.check(
        "import importlib\nprocess = importlib.import_module('concurrent.futures.process')\n"
        "assert hasattr(process._ExceptionWithTraceback.__init__, '__wrapped__')\n"
        "assert 'exec_module' not in vars(process.__spec__.loader)"
    )


def test_a_finished_task_keeps_no_argument_alive(wiped):
    wiped.check(IMPORTS + "import weakref")
    wiped.check(
        "data = np.ones(3)\ngone = weakref.ref(data)\npool = mp.Pool(1)\njob = pool.apply_async(np.sum, (data,))\n"
        "assert job.get() == 3\npool.close(); pool.join()\ndel data\nassert gone() is None"
    )
