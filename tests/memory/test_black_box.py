import contextlib
import json
import time

import psutil
import pytest
from kernels import start_kernel

from trainwatch.memory.black_box import BlackBox
from trainwatch.memory.box_folder import box_folder
from trainwatch.notebook.history import Notebook

TRAIN = "import time\ndef train():\n    data = b'x' * 2**27\n    time.sleep(60)\n\ntrain()"


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def records(home, containing=""):
    with contextlib.suppress(OSError):
        return [path for path in (home / "cache").rglob("*.json") if containing in path.read_text()]


def has_ended(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


def card_on_load(home, notebook):
    with start_kernel(home, JPY_SESSION_NAME=notebook) as kernel:
        return kernel.check("%load_ext trainwatch").card


def test_a_killed_kernel_is_reported_once_and_only_to_its_notebook(tmp_path):
    with start_kernel(tmp_path, JPY_SESSION_NAME="a.ipynb") as kernel:
        kernel.check("%load_ext trainwatch")
        kernel.send(TRAIN)
        [record] = wait_until(lambda: records(tmp_path, "time.sleep(60)"))
        assert (record.stat().st_mode & 0o777, record.parent.stat().st_mode & 0o777) == (0o600, 0o700)
        assert card_on_load(tmp_path, "a.ipynb") is None, "it is still running"
    wait_until(lambda: has_ended(kernel.pid))
    assert card_on_load(tmp_path, "b.ipynb") is None
    card = card_on_load(tmp_path, "a.ipynb")
    assert (card["rule"], card["culprit"]["cell"], card["culprit"]["line"]) == ("black-box", 2, 4)
    assert card["picture"] and "No shortage of RAM was seen" in card["advice"]
    assert records(tmp_path) == []


def test_a_cell_that_ends_leaves_nothing_and_nor_does_a_restart(kernel, tmp_path):
    kernel.run("import time\ntime.sleep(0.3)\nraise KeyboardInterrupt")
    assert records(tmp_path) == []
    kernel.send(TRAIN)
    wait_until(lambda: records(tmp_path))
    kernel.client.shutdown(restart=True)
    wait_until(lambda: not records(tmp_path))


@pytest.fixture
def box(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    box_folder().mkdir(parents=True)
    return BlackBox(Notebook({}))


def test_a_record_from_a_container_that_is_gone_says_that_ram_ran_out(box):
    span = {"cell": 4, "cell_id": "a", "file": None, "line": 2, "source": "fit()"}
    content = {"version": 1, "host": "gone", "pid": 1, "started": 0, "time": 1e9, "stack": [span, span], "workers": 0}
    content |= {"curve": [[0, 2**28], [9, 2**31]], "total": 2**31, "available": 2**24, "container": True}
    box._path.write_text(json.dumps(content))
    assert box.recover().title == "The last kernel died in cell 4 as RAM ran out"
    assert box.recover() is None


@pytest.mark.parametrize("text", ["", "{", "[]", '{"version": 1}', '{"version": 9, "host": "gone", "time": 0}'])
def test_a_damaged_record_is_dropped_in_silence(box, text):
    box._path.write_text(text)
    assert box.recover() is None and not box._path.exists()


def test_the_folder_is_bounded(box):
    for index in range(50):
        (box_folder() / f"other-{index}.json").write_text("{}")
    box.recover()
    assert len(list(box_folder().iterdir())) == 20
