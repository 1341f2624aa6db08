"""A library that the sandbox has no entry for. The tests install their own, with `ctypes` for its native code."""

import textwrap

import pytest
from kernels import BUTTONS, PRESS_SCAN, SCAN

LIBRARY = """
import ctypes, functools, os, pickle, sqlite3, threading
import numpy as np
import torch

_native = ctypes.CDLL(ctypes.util.find_library("c") or "msvcrt")
calls, _lock, _local = [], threading.Lock(), threading.local()


class Counter:
    total = 0

    def __del__(self):
        pass

    def add(self):
        global latest
        with _lock:
            Counter.total += 1
            calls.append(1)
            latest = self


def read_volume(path):
    with open(path, "rb") as file:
        return np.full(6, _native.atoi(file.read()), "float32")


def halved(volume):
    return volume / _native.abs(-2)


def write_volume(path):
    _native.remove(os.fsencode(path))


def open_volume(path, mode="r"):
    if _native.abs(1) and mode == "w":
        write_volume(path)


def remembered(function):
    @functools.wraps(function)
    def wrapper(*key):
        if not hasattr(_local, "store"):
            _local.store = sqlite3.connect("memo.db", isolation_level=None)
            _local.store.execute("create table if not exists memo (key primary key, value)")
        row = _local.store.execute("select value from memo where key = ?", [pickle.dumps(key)]).fetchone()
        if row:
            return pickle.loads(row[0])
        value = function(*key)
        _local.store.execute("insert into memo values (?, ?)", [pickle.dumps(key), pickle.dumps(value)])
        return value

    return wrapper


def mark_layers():
    torch.nn.Linear.mark = 1


def dump_rows(path):
    np.ones(2).tofile(path)


def wait_for_upload():
    threading.Event().wait()


def expect_own_class(counter):
    assert hasattr(type(counter), "__del__")


class Broken(Exception):
    def __init__(self):
        calls.append(0)


class Sign(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x.sign()

    @staticmethod
    def backward(context, gradient):
        calls.append(2)
        return gradient


def set_threads(count):
    calls.append(_native.abs(count))
"""
SETUP = """
import ctypes.util, os, pathlib, sys
import numpy as np, torch
from torch import nn
from torch.utils.data import DataLoader, Dataset
sys.path.insert(0, {installed!r})
sys.modules.pop("voxelio", None)
import voxelio
for index in range(4):
    pathlib.Path(f"{{index}}.vox").write_text(str(index))

def state():
    files = {{path.name: path.read_bytes() for path in pathlib.Path().iterdir() if path.is_file()}}
    return repr((files, voxelio.calls, voxelio.Counter.total, hasattr(voxelio, "latest"), hasattr(nn.Linear, "mark")))
"""
APP = """
class Volumes(Dataset):
    def __init__(self, length):
        self.length = length
    def __len__(self):
        return 4
    def __getitem__(self, index):
        volume = voxelio.halved(voxelio.read_volume(f"{index}.vox"))
        return torch.from_numpy(volume[: self.length]), index % 2

def counted(batches):
    yield from enumerate(batches)

class App:
    def __init__(self, width, length):
        self.model, self.length = nn.Linear(width, 2), length
    def main(self):
        batches = counted(DataLoader(Volumes(self.length), batch_size=2))
        for number, (x, y) in batches:
            nn.functional.cross_entropy(self.model(x), y).backward()
"""


def with_the_library(kernel):
    installed = kernel.folder.parent / "site-packages"
    installed.mkdir()
    (installed / "voxelio.py").write_text(LIBRARY)
    kernel.check(SETUP.format(installed=str(installed)))
    return kernel


@pytest.fixture
def lab(wiped):
    return with_the_library(wiped)


def trial_of(result):
    assert "/trainwatch/" not in result.printed, result.printed
    return result.card["patches"][0]["trial"]


@pytest.mark.parametrize(
    "line, ending",
    [
        ("voxelio.Counter().add(); assert voxelio.Counter.total == len(voxelio.calls) == 1", "end of the cell"),
        ("voxelio.dump_rows('0.vox'); assert os.path.getsize('0.vox') == 16", "end of the cell"),
        ("assert voxelio.remembered(abs)(-1) == voxelio.remembered(str)(-1) == 1", "end of the cell"),
        ("voxelio.Broken(); voxelio.Sign.apply(torch.ones(1, requires_grad=True)).backward()", "end of the cell"),
        ("import inspect; inspect.getmodule(voxelio.halved).calls.append(3)", "end of the cell"),
        ("import pickle; pickle.loads(b'cunread\\nPart\\n.')", "a library would import `unread`"),
        ("voxelio.mark_layers()", "changes a class"),
        ("voxelio.write_volume('0.vox')", "`voxelio.write_volume`, which may write"),
        ("voxelio.read_volume('0.vox')", "`voxelio.read_volume` runs native code"),
        ("voxelio.wait_for_upload()", "wait for another thread"),
        ("voxelio.expect_own_class(voxelio.Counter())", "fails inside `voxelio`"),
    ],
)
def test_its_python_code_is_judged_by_what_it_does(lab, line, ending):
    (lab.folder / "unread.py").write_text("open('0.vox', 'w')")
    lab.check("sys.path.insert(0, os.getcwd())")
    before = lab.evaluate("state()")
    account = trial_of(lab.run(f"np.ones(1).shaep\n{line}"))
    assert account.startswith("On copies") and ending in account
    assert lab.evaluate("state()") == before


def test_a_cache_on_disk_is_read_with_the_users_own_classes_and_stays_as_it_was(lab):
    (lab.folder / "places.py").write_text("import collections\nPlace = collections.namedtuple('Place', 'x y')\n")
    lab.check("sys.path.insert(0, os.getcwd()); sys.modules.pop('places', None); from places import Place")
    lab.check("@voxelio.remembered\ndef at(place):\n    return Place(voxelio.halved(place.x), 0)\nat(Place(4, 0))")
    before = lab.evaluate("state()")
    result = lab.run("np.ones(1).shaep\nassert type(at(Place(4, 0))) is Place\nat(Place(6, 0))")
    assert "`voxelio.halved` runs native code" in trial_of(result) and lab.evaluate("state()") == before
    assert "end of the cell" in trial_of(lab.run("np.ones(1).shaep\nassert at(Place(4, 0)).x == 2"))


def test_a_database_takes_no_write_of_a_trial(lab):
    lab.check(
        "import sqlite3\nlog = sqlite3.connect('log.db', isolation_level=None)\n"
        "log.executescript('pragma journal_mode = wal; create table runs (n); insert into runs values (1)')"
    )
    index = (lab.folder / "log.db-shm").read_bytes()
    add = "np.ones(1).shaep\nwith sqlite3.connect('log.db') as db:\n    db.execute('insert into runs values (2)')\n"
    count = "assert len(sqlite3.connect('log.db').execute('select * from runs').fetchall()) == 2"
    assert "end of the cell" in trial_of(lab.run(add + count))
    assert (lab.folder / "log.db-shm").read_bytes() == index
    assert "another database" in trial_of(lab.run(add + "db.execute(\"vacuum into 'copy.db'\")"))
    assert lab.evaluate("(log.execute('select * from runs').fetchall(), os.path.exists('copy.db'))") == ([(1,)], False)


def test_the_batch_of_the_dead_frames_stands_in_for_a_loader_that_may_not_run(lab):
    lab.check(APP)
    result = lab.run("App(5, 6).main()")
    assert result.card["patches"][0]["diff"][0]["added"] == ["App(6, 6).main()"]
    assert "already loaded" in trial_of(result) and "through `backward`" in trial_of(result)
    assert "Try with" not in str(result.shown(BUTTONS))


def test_a_value_that_a_dead_frame_had_loaded_stands_in_for_its_statement(lab):
    cell = """
        def run(width):
            x = torch.from_numpy(voxelio.read_volume("1.vox"))
            model = nn.Linear(width, 2)
            model(x).sum().backward()
        run(5)
    """
    assert "already loaded" in trial_of(lab.run(textwrap.dedent(cell)))


def test_no_held_batch_stands_in_where_the_patch_changes_what_is_loaded(kernel):
    with_the_library(kernel).check(APP)
    statuses = {
        "App(6, 6)": "verified",
        "App(6, 5)": "unverified",  # it would pass on the old batch, and fail on its own
        "Volumes.__len__ = lambda self: 3\nApp(6, 6)": "unverified",
    }
    for new, status in statuses.items():
        kernel.evaluate(f"__import__('proposed').propose(('App(5, 6)', {new!r}))")
        assert [each["status"] for each in kernel.run("App(5, 6).main()").card["patches"]] == [status]


@pytest.mark.parametrize(
    "loop",
    [
        "for length in (6, 5, 6):\n    x = torch.from_numpy(voxelio.read_volume('1.vox')[:length])",
        "for x, y in DataLoader(Volumes(6) + Volumes(5), batch_size=4):",
    ],
)
def test_a_value_of_a_later_turn_stands_in_for_no_earlier_one(lab, loop):
    lab.check(APP)
    card = lab.run(f"model = nn.Linear(6, 2)\n{loop}\n    loss = model(x).sum()\n    loss.backward()").card
    assert "verified" not in [each["status"] for each in card["patches"] + card["choices"]]


def test_a_long_query_ends_with_the_time(lab):
    endless = "with recursive n(i) as (select 1 union all select i + 1 from n) select max(i) from n"
    lab.check("import sqlite3\n%config Trainwatch.trial_seconds = 0.5")
    result = lab.run(f"np.ones(1).shaep\nsqlite3.connect(':memory:').execute({endless!r})")
    lab.check("%config Trainwatch.trial_seconds = 10")
    assert "more than 0.5 s" in trial_of(result)


FAULT_AT_A_READ = "volume = voxelio.halved(voxelio.read_volume('0.vox')) + np.oens(6)"


def test_a_native_call_is_tried_once_it_is_allowed_and_the_folder_remembers(lab):
    result = lab.run(FAULT_AT_A_READ)
    assert "`voxelio.read_volume` runs native code" in trial_of(result)
    assert "Try with voxelio.read_volume allowed" in [each["label"] for each in result.shown(BUTTONS)["buttons"]]
    assert "end of the cell" in trial_of(lab.check("%trainwatch allow"))
    assert "end of the cell" in trial_of(lab.run(FAULT_AT_A_READ))
    lab.check("os.mkdir('other'); os.chdir('other'); pathlib.Path('0.vox').write_text('1')")
    assert "runs native code" in trial_of(lab.run(FAULT_AT_A_READ))
    lab.check("os.chdir('..')\n%trainwatch disallow")
    assert "runs native code" in trial_of(lab.run(FAULT_AT_A_READ))
    lab.check("%trainwatch allow")
    lab.check("%trainwatch apply")


@pytest.mark.parametrize(
    "line, ending",
    [
        ("voxelio.open_volume('0.vox')", "end of the cell"),
        ("voxelio.open_volume('0.vox', 'w')", "may write"),
        ("voxelio.set_threads(1)", "`voxelio.set_threads` runs native code"),
        ("list(map(voxelio.write_volume, ['0.vox']))", "may write"),
        ("voxelio.read_volume('0.vox')", "`voxelio.read_volume` runs native code"),
    ],
)
def test_an_allowed_call_opens_no_way_to_write(lab, line, ending):
    lab.check("%trainwatch allow voxelio.open_volume")
    assert ending in trial_of(lab.run(f"np.ones(1).shaep\n{line}"))
    assert (lab.folder / "0.vox").exists()


def test_a_damaged_list_of_allowed_calls_is_named_and_kept(lab):
    lab.check("%trainwatch allow voxelio.read_volume")
    [file] = lab.folder.parent.parent.glob("**/trainwatch/allowed-calls.json")
    text = file.read_text()
    file.write_text("{")
    try:
        assert "allowed-calls.json cannot be read" in lab.run("%trainwatch allow voxelio.halved").printed
        assert "runs native code" in trial_of(lab.run("np.ones(1).shaep\nvoxelio.read_volume('0.vox')"))
        assert file.read_text() == "{"
    finally:
        file.write_text(text)


def test_a_scan_reads_samples_as_the_loader_does(lab):
    lab.check(APP + "os.remove('1.vox'); os.remove('3.vox'); volumes = Volumes(6)")
    lab.run("list(DataLoader(volumes))")
    scanned = lab.check(PRESS_SCAN)
    found = scanned.shown(SCAN)
    assert found["scanned"] == 4 and [bad["index"] for bad in found["bad"]] == [1, 3]


def test_a_forecast_reads_samples_as_the_loader_does_and_makes_no_other_native_call(lab):
    lab.check(APP)
    forecast = lab.check("%%gpumem --capacity 1GiB\nApp(6, 6).main()")
    assert "The largest batch that fits" in forecast.shown("text/plain")
    refusal = lab.run("%%gpumem\nvoxelio.open_volume('0.vox')\nApp(6, 6).main()")
    assert "`%trainwatch allow voxelio.open_volume`" in refusal.printed + str(refusal.error)
