"""Whatever the notebook holds or does, the error stays as it is, and the card comes."""

import os
import random
import time

import pytest
from kernels import CARD, start_kernel

HOSTILE = """
import collections, itertools, threading, traceback
import numpy as np, pandas as pd, torch
touched = []
def trap(name):
    def method(self, *args):
        touched.append((name, traceback.format_stack(limit=4)))
        raise RuntimeError("called " + name)
    return method
TRAPS = "__repr__ __str__ __len__ __bool__ __iter__ __getitem__ __getattr__ __eq__ __contains__ __dir__ __reduce_ex__"
traps = {name: trap(name) for name in TRAPS.split()}
traps.update({name: property(trap(name)) for name in ("shape", "dtype", "columns", "device", "__class__")})
traps["__hash__"] = lambda self: 1
Meta = type("Meta", (type,), {name: trap("meta " + name) for name in ("__len__", "__iter__", "__bool__")})
shy = Meta("Shy", (), traps)()
shy_list = type("ShyList", (list,), traps)([1])
shy_dict = type("ShyDict", (dict,), traps)(a=1)
shy_array = np.ones(2).view(type("ShyArray", (np.ndarray,), {"__repr__": trap("array"), "shape": traps["shape"]}))
stream = (touched.append("generator") for _ in range(9))
cycle = []; cycle.append({"self": cycle, "shy": shy})
odd = [torch.eye(3).to_sparse(), torch.empty(10**6, 10**6, device="meta"), torch.ones(1).expand(10**6, 10**6)]
odd += [np.broadcast_to(1.0, (10**6, 10**6)), range(10**30), itertools.count(), threading.Lock(), 10**9999]
def fails(*values):
    return {}["absent"]
"""
HOSTILE_CRASHES = [
    "fails(shy, shy_list, shy_dict, shy_array, stream, cycle, *odd)",
    "shy + 1",
    "shy_dict()",
    "shy_lisst",
    "fails(shy, colour=shy_list)",
    "cycle[3]",
    "stream[0]",
    "stream.shape",
    "a, b = cycle",
    "odd[1] @ torch.empty(3, 3, device='meta')",
    "odd[2].view(7, 7)",
    "odd[3].reshape(7, 7)",
    "odd[0].view(9)",
    "torch.nn.Linear(3, 3)(odd[1])",
]


def assert_has_its_card(result, name):
    assert result.reply["ename"] == name
    assert result.card["error"]["type"] == name
    assert "/trainwatch/" not in result.printed, result.printed


def test_reading_evidence_runs_no_code_of_a_value(wiped):
    wiped.check(HOSTILE)
    for cell in HOSTILE_CRASHES:
        result = wiped.run(f"{cell}\npass")  # IPython itself looks at the first name of a single line
        assert_has_its_card(result, result.reply["ename"])
        wiped.check("assert not touched, touched")
    wiped.check("del shy, shy_list, shy_dict, shy_array, cycle")


def test_an_object_that_hangs_does_not_hold_up_the_card(wiped):
    wiped.check("import time\nclass Slow:\n    __repr__ = __len__ = __getattr__ = lambda *args: time.sleep(600)")
    assert_has_its_card(wiped.run("slow = Slow()\nslow + 1", timeout=60), "TypeError")
    wiped.check("del slow")


@pytest.mark.parametrize(
    ("cell", "name", "line"),
    [
        ("def down(n):\n    return down(n + 1)\ndown(0)", "RecursionError", "down("),
        ("x = 1\nif x = 1: pass", "SyntaxError", "if x = 1"),
        ("import asyncio\nasync def work():\n    [][0]\nawait work()", "IndexError", "[][0]"),
        ("%%time\nsizes = {'a': 1}\nsizes['A']", "KeyError", "sizes["),
        ("größe = {'長さ': 1}  # é\nprint('é', größe['長さ '])", "KeyError", "größe["),
        ("error = ValueError('x' * 10**6)\nerror.__cause__ = error\nraise error", "ValueError", "raise error"),
    ],
)
def test_unusual_failures(wiped, cell, name, line):
    result = wiped.run(cell)
    assert_has_its_card(result, name)
    assert line in result.card["culprit"]["source"]


def test_a_group_is_explained_by_its_first_error(wiped):
    if not wiped.run("ExceptionGroup").ok:
        pytest.skip("Python 3.11 brought exception groups")
    wiped.check("async def work(row):\n    return row['Label']")
    result = wiped.run(
        "import asyncio\nasync with asyncio.TaskGroup() as tasks:\n    tasks.create_task(work({'label': 1}))"
    )
    assert (result.reply["ename"], result.card["error"]["type"]) == ("ExceptionGroup", "KeyError")
    assert "'label'" in result.text and "row['Label']" in result.card["culprit"]["source"]


def test_a_fault_that_only_text_rules_know_gets_what_its_message_proves(wiped):
    wiped.check("import subprocess, sys\ncommand = [sys.executable, '-c', 'raise SystemExit(3)']")
    result = wiped.run("subprocess.check_call(command)")
    assert result.card["rule"] == "command-failed" and "ended with status 3" in result.card["title"]
    assert "list of 3 items" in result.text and "Likely" not in result.text


def test_a_secret_in_a_variable_is_never_shown(wiped):
    wiped.check("import os\nhf_token = os.urandom(12).hex()\nconfig = {'password': os.urandom(6).hex()}")
    secrets = wiped.check("print(hf_token, config['password'])").printed.split()
    for cell in ("{}[hf_token]", "int(config['password'] + 'x')", "open(f'/{hf_token}')", "hf_token + 1"):
        shown = str(wiped.run(cell).bundles(CARD))
        assert "title" in shown and not any(secret in shown for secret in secrets), cell


def test_debug_still_finds_the_frames(wiped):
    assert wiped.run("def step(width):\n    return {}[width]\nstep(41)").card
    wiped.check("import sys, traceback\n*_, (frame, _) = traceback.walk_tb(sys.last_traceback)")
    wiped.check("assert frame.f_locals == {'width': 41}")


def test_with_autoreload_and_the_traceback_hook_of_rich(kernel):
    kernel.check("%load_ext autoreload\n%autoreload 2\nimport sys; sys.path.insert(0, '')")
    (kernel.folder / "helpers.py").write_text("def first(row):\n    return 1\n")
    kernel.check("import helpers, rich.traceback\nrich.traceback.install();")
    (kernel.folder / "helpers.py").write_text("def first(row):\n    return row['Label']\n")
    os.utime(kernel.folder / "helpers.py", (time.time() + 5,) * 2)
    result = kernel.run("helpers.first({'label': 1})")
    assert_has_its_card(result, "KeyError")
    assert result.card["culprit"]["source"] == "return row['Label']"


@pytest.mark.parametrize("fault", ["raise ValueError", "while True: pass"])
def test_a_broken_rule_costs_only_its_own_finding(kernel, fault):
    kernel.check(
        "%env TRAINWATCH_DEBUG=\n%config Trainwatch.trial_seconds = 0.5\n"
        "from added import add_rule\n"
        f"def broken(crash):\n    {fault}\n"
        "add_rule('broken', 'KeyError', broken)"
    )
    result = kernel.run("row = {'label': 1}\nrow['Label']")
    assert result.card["rule"] not in (None, "broken") and result.printed == ""


INTERRUPTER = """
import builtins, gc, os, random, signal, sys, threading, warnings, torch
from trainwatch.frontends.watch import Trainwatch
calls, moment = [0], None
def count(frame, event, value):
    calls[0] += 1
    if calls[0] == moment:
        sys.setprofile(None)
        signal.raise_signal(signal.SIGINT)
def interrupted(versions):
    calls[0] = 0
    sys.setprofile(count)
    try:
        return show(versions)
    finally:
        sys.setprofile(None)
cards = Trainwatch.active.cards
show, cards.show_updates = cards.show_updates, interrupted
def state():
    shared = builtins.open, os.remove, threading.Thread.start, torch.autograd.backward, sys.stdout, warnings.filters[:]
    hooks = len(torch.nn.modules.module._global_forward_hooks), signal.getsignal(signal.SIGINT), gc.isenabled()
    return shared, hooks, random.getstate(), torch.get_rng_state().tolist()
"""


def test_ctrl_c_at_any_moment_of_a_diagnosis_leaves_the_kernel_as_it_was(kernel):
    kernel.check(f"%xmode Minimal\n%env TRAINWATCH_DEBUG=\n{INTERRUPTER}")
    kernel.check("net = torch.nn.Linear(3, 1)")
    crash = "net(torch.ones(2, 4)).sum().backward()"
    assert all(kernel.run(crash).card["patches"] for _ in range(2))
    calls = int(kernel.check("before = state(); print(calls[0])").printed)
    patches = []
    for moment in random.Random(0).sample(range(100, calls - 100), 30):
        kernel.check(f"assert state() == before, (moment, state()[:2], before[:2]); moment = {moment}")
        result = kernel.run(crash)
        assert result.reply["ename"] == "RuntimeError"
        patches += [patch["status"] for patch in result.card["patches"]]
    kernel.check("assert state() == before; moment = None")
    assert patches.count("verified") < 20 and "checking" not in patches
    assert "verified: On copies" in kernel.run(crash).text


def test_old_cards_give_up_their_widgets(wiped):
    count = "print(len(get_ipython().kernel.comm_manager.comms))"
    counts = []
    for _ in range(2):
        for _ in range(55):
            wiped.run("raise OSError")
        counts.append(wiped.check(count).printed)
    assert counts[0] == counts[1]


def test_a_home_folder_that_takes_no_file(tmp_path):
    (tmp_path / "file").touch()  # permissions would not stop root
    with start_kernel(tmp_path, XDG_CACHE_HOME=str(tmp_path / "file/cache"), TRAINWATCH_DEBUG="") as kernel:
        assert kernel.check("%load_ext trainwatch").printed == ""
        result = kernel.run("import time\ntime.sleep(1.5)\ntime.slep")
        assert result.card["rule"] and result.printed == ""


@pytest.mark.parametrize(
    "cell",
    [
        "import re\npattern = re.compile(r'(\\d+)_')\npattern.match('cat.jpg').group(1)",
        "import array\nnumbers = array.array('b')\nnumbers.extend([1]).count(1)",
        "import queue\njobs = queue.SimpleQueue()\njobs.put(None)\njobs.get().name",
    ],
)
def test_looking_up_a_method_of_a_c_type_leaves_the_kernel_alive(kernel, cell):
    assert_has_its_card(kernel.run(cell, timeout=30), "AttributeError")
