"""What the watch promises whatever the fault: it changes nothing, keeps nothing, and its click and its silence hold."""

import subprocess
import sys

import pytest
from kernels import BUTTONS, CARD
from silent import DATA, MODEL, TORCH, TRAIN, WEIGHTS, Case, patched, run_all

pytestmark = pytest.mark.long
UNCLEARED = Case("uncleared", [("        opt.zero_grad()\n", "")]).texts
STATE = f"{WEIGHTS}, torch.get_rng_state().tolist(), __import__('random').getstate()"
WRAPPED = (
    "['trainwatch' in repr(vars(cls).get(name)) for cls, name in "
    "((torch.Tensor, 'backward'), (nn.Module, '__call__'), (torch.Tensor, '__sub__'))]"
)
# It ends when the test lets it, and until then it has steps for a late sample to see.
ENDLESS = """
import os, time
done = 0
while done < 8 or not os.path.exists("enough"):
    loss = lossf(net(X), y)
    loss.backward()
    opt.step()
    done += 1
    time.sleep(0.001)
after = True
"""


def until_its_buttons(kernel, cell):
    kernel.check(DATA, "data")
    kernel.check(MODEL, "model")
    request = kernel.send(cell, "train")
    result = kernel.collect(request, until=lambda result: result.shown(BUTTONS))
    assert not result.reply, "the cell has ended"
    return request, result


def ask_to_stop(kernel, buttons, cells):
    content = {"card": buttons["card"], "index": 0, "cells": [{"id": key, "text": text} for key, text in cells.items()]}
    kernel.client.control_channel.send(kernel.client.session.msg("trainwatch_stop_request", content))
    return kernel.client.get_control_msg(timeout=60)["content"]["reason"]


@pytest.mark.parametrize("texts", [TORCH, UNCLEARED], ids=["healthy", "with a card and a trial"])
def test_a_watched_run_ends_as_an_unwatched_one(wiped, texts):
    assert len(run_all(wiped, texts)) == (texts is UNCLEARED)
    watched = wiped.evaluate(STATE)
    try:
        assert not run_all(wiped, {"off": "%config Trainwatch.watch = False", **texts})
        assert "The watch is off" in wiped.check("%trainwatch").printed
        assert not wiped.evaluate("hasattr(torch.optim.Optimizer.__init__, '__wrapped__')")
    finally:
        wiped.check("%config Trainwatch.watch = True")
    assert wiped.evaluate(STATE) == watched


def test_no_wrapper_is_in_the_path_of_a_step_between_samples(wiped):
    loop = (
        "seen = []\n"
        "for step in range(600):\n"
        "    opt.zero_grad()\n"
        "    lossf(net(X), y).backward()\n"
        "    opt.step()\n"
        f"    seen.append({WRAPPED})"
    )
    run_all(wiped, {"data": DATA, "model": MODEL, "train": loop})
    seen = wiped.evaluate("seen")
    assert seen[0] == [True] * 3 and [False] * 3 in seen[:300]
    assert wiped.evaluate(WRAPPED) == [False] * 3


def test_no_batch_graph_or_model_is_kept_alive(wiped):
    cell = """
import gc, weakref
def train():
    model = Net()
    optimizer, alive = torch.optim.SGD(model.parameters(), 0.1), []
    for step in range(3):
        batch = X + step
        out = model(batch)
        optimizer.zero_grad()
        lossf(out, y).backward()
        optimizer.step()
        refs = [weakref.ref(batch), weakref.ref(out)]
        del batch, out
        alive += [ref() is not None for ref in refs]
    return any(alive), weakref.ref(model), weakref.ref(model.head.bias)
gc.disable()
try:
    has_kept, model, bias = train()
    has_kept_the_model = model() is not None
    gc.collect()
    has_kept_a_weight = bias() is not None
finally:
    gc.enable()
"""
    run_all(wiped, {"data": DATA, "model": MODEL, "train": cell})
    assert wiped.evaluate("has_kept, has_kept_the_model, has_kept_a_weight") == (False, False, False)
    assert "3 steps in torch" in wiped.check("%trainwatch").printed.splitlines()[-1]


def test_an_error_in_a_sampled_step_has_no_frame_of_the_watch(wiped):
    run_all(wiped, {"data": DATA, "model": MODEL})
    result = wiped.run(TRAIN.replace("net(xb), yb", "net(xb[:, : 6 - epoch]), yb"))
    files = wiped.evaluate("[f.filename for f in __import__('traceback').extract_tb(__import__('sys').last_traceback)]")
    assert result.card["rule"] == "linear-width" and not any("trainwatch/watch" in file for file in files)


def test_a_model_is_traced_and_saved_as_without_the_watch(wiped):
    cell = """
import io, warnings
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always", torch.jit.TracerWarning)
    traced = torch.jit.trace(net, X)
torch.save(net, saved := io.BytesIO())
"""
    run_all(wiped, {**TORCH, "trace": cell})
    assert wiped.evaluate("[str(w.message) for w in caught if w.category is torch.jit.TracerWarning]") == []
    assert wiped.evaluate("b'trainwatch' in saved.getvalue()") is False


def test_no_table_alias_or_pickle_takes_hold_of_a_wrapper(wiped):
    taking = "taken = torch.Tensor.eq, torch.Tensor.__eq__, torch.Tensor.backward, nn.Module.__call__"
    later = f"import pickle\nearlier = pickle.loads(pickle.dumps(taken))\n{taking}\nassert taken == earlier"
    run_all(wiped, {**TORCH, "taking": f"assert all({WRAPPED})\n{taking}", "later": later})


def test_a_profiler_and_a_function_mode_see_none_of_the_watchs_work(wiped):
    cell = """
class Counting(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        names.append(function.__name__)
        return function(*args, **kwargs or {})
names, net = [], Net()
with Counting():
    lossf(net(X), y).backward()
with torch.autograd.profiler.profile() as profile:
    lossf(net(X), y).backward()
seen = [name for name in names if name not in ("__get__", "numel")], len(profile.function_events)
"""
    run_all(wiped, {"data": DATA, "model": MODEL, "count": cell})
    watched = wiped.evaluate("seen")
    run_all(wiped, {"off": "%config Trainwatch.watch = False", "count": cell, "on": "%config Trainwatch.watch = True"})
    assert wiped.evaluate("seen") == watched


def test_the_card_comes_while_the_cell_runs_and_its_click_stops_and_retrains(wiped):
    request, early = until_its_buttons(wiped, ENDLESS)
    buttons, cells = early.shown(BUTTONS), {"data": DATA, "model": MODEL, "train": ENDLESS}
    assert early.card["patches"][0]["status"] == "verified" and "Stops the run. Runs cell" in early.text
    assert (buttons["buttons"][0]["label"], buttons["buttons"][0]["stops"]) == ("Stop, apply and retrain", True)

    assert "has changed" in ask_to_stop(wiped, buttons, {**cells, "train": "pass"})
    assert ask_to_stop(wiped, buttons, cells) == ""
    stopped = wiped.collect(request)
    assert stopped.reply["ename"] == "KeyboardInterrupt"
    assert not stopped.card["patches"][0]["stops"] and stopped.card["patches"][0]["resets"] == ["net"]

    (wiped.folder / "enough").touch()
    wiped.check("%trainwatch apply")
    result = "net.head.weight.tolist(), done, after"
    clicked = wiped.evaluate(result)
    assert not run_all(wiped, patched(cells, stopped.card["patches"][0]))
    assert wiped.evaluate(result) == clicked


def test_a_late_fault_is_seen_by_a_late_sample(wiped):
    cell = ENDLESS.replace("net(X)", "net(X * (1 if done < 400 else float('nan')))").replace(
        "    loss.b", "    opt.zero_grad()\n    loss.b"
    )
    request, early = until_its_buttons(wiped, cell)
    (wiped.folder / "enough").touch()
    assert early.card["rule"] == "loss-not-finite" and early.card["picture"].startswith("data:image/png")
    assert wiped.collect(request).ok


def test_later_cells_follow_the_retraining_and_undo_brings_all_back(wiped):
    texts = {**UNCLEARED, "later": "last = scores[-1] + net.head.bias.sum().item()\nprint('last', last)"}
    (shown,) = run_all(wiped, texts)
    before = wiped.evaluate(f"{WEIGHTS}, last")
    assert "last " in wiped.check("%trainwatch apply").printed
    after = wiped.evaluate(f"{WEIGHTS}, last")
    wiped.check("%trainwatch undo")
    assert wiped.evaluate(f"{WEIGHTS}, last") == before != after
    run_all(wiped, patched(texts, shown[CARD]["patches"][0]))
    assert wiped.evaluate(f"{WEIGHTS}, last") == after


def test_an_intended_line_gets_no_card_until_that_is_taken_back(wiped):
    assert run_all(wiped, UNCLEARED)
    assert "no such card again" in wiped.check("%trainwatch intended").printed
    assert not run_all(wiped, UNCLEARED)
    wiped.check("%trainwatch intended none")
    assert run_all(wiped, UNCLEARED)
    wiped.run("1 / 0")
    assert "nothing to silence" in wiped.run("%trainwatch intended").printed


def test_a_starving_loader_gets_its_measured_share_and_its_setting(wiped):
    slow = (
        "import time\n"
        "class Slow(TensorDataset):\n"
        "    def __getitem__(self, i):\n"
        "        time.sleep(0.05)\n"
        "        return super().__getitem__(i)\n"
        "learn = DataLoader(Slow(X, y))\n"
    )
    loop = (
        "for i, (xb, yb) in zip(range(7), learn):\n"
        "    opt.zero_grad()\n"
        "    lossf(net(xb), yb).backward()\n"
        "    opt.step()"
    )
    forking = "import multiprocessing; multiprocessing.set_start_method('fork', force=True)\n"
    (shown,) = run_all(wiped, {"data": forking + DATA + slow, "model": MODEL, "train": loop})
    card = shown[CARD]
    assert card["rule"] == "loader-starves-model" and "% of each step" in card["title"]
    assert "DataLoader(Slow(X, y), num_workers=" in card["choices"][0]["diff"][0]["added"][0]


def test_a_script_is_watched_unless_that_is_turned_off(tmp_path):
    (tmp_path / "train.py").write_text("".join(UNCLEARED.values()))
    (tmp_path / "quiet.py").write_text("import sys, types; sys.exit('trainwatch' in str(sys.meta_path[1]))")
    command = [sys.executable, "-m", "trainwatch", "run", "--trial-seconds", "20"]
    ended = subprocess.run([*command, "train.py"], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "+         opt.zero_grad()" in ended.stderr and "verified: On copies" in ended.stderr, ended.stderr
    codes = [subprocess.run([*command, *flags, "quiet.py"], cwd=tmp_path).returncode for flags in ([], ["--no-watch"])]
    assert codes == [1, 0]


@pytest.mark.parametrize(
    "changes, rule",
    [
        ([("    net.eval()\n", "")], "validation-in-training-mode"),
        ([("    net.train()\n", "")], "training-in-evaluation-mode"),
        (
            [
                ("lossf =", "import torch.optim.lr_scheduler as schedules\nlossf ="),
                ("scores = []", "scores, cycle = [], schedules.OneCycleLR(opt, 0.1, 2 * len(learn))"),
                ("    net.eval()\n", "    cycle.step()\n    net.eval()\n"),
            ],
            "schedule-too-slow",
        ),
    ],
)
def test_what_shows_only_after_an_epoch_is_seen_when_the_first_sample_is_long_over(wiped, changes, rule):
    long_epochs = [
        ("DataLoader(rest, 24, shuffle=True)", "DataLoader(rest + rest + rest, 2)"),
        ("range(4)", "range(2)"),
    ]
    assert [each[CARD]["rule"] for each in run_all(wiped, Case("", [*long_epochs, *changes]).texts)] == [rule]


def test_an_evaluation_without_a_loader_is_seen_after_a_long_loop(wiped):
    cell = "for step in range(300):\n    opt.zero_grad()\n    lossf(net(X[:99]), y[:99]).backward()\n    opt.step()\n"
    shown = run_all(wiped, {"data": DATA, "model": MODEL, "train": f"{cell}right = net(X[99:]).argmax(1) == y[99:]"})
    assert [each[CARD]["rule"] for each in shown] == ["validation-in-training-mode"]


def test_a_very_deep_graph_can_still_be_freed(kernel):
    """torch frees by recursion the nodes that Python has seen."""
    kernel.check("import torch\nnet = torch.nn.Linear(2, 1)\noptimizer = torch.optim.SGD(net.parameters(), 1e-9)")
    kernel.check(
        "total = net(torch.ones(2)).sum()\nfor _ in range(200_000):\n    total = total * 1.0\ntotal.backward()"
    )
    kernel.check("optimizer.step()\ndel total")
    assert kernel.evaluate("net.bias.grad.item()") == 1
