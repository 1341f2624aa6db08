"""The attempts for one crash share what they find out, and each still gets the plan that it would get alone."""

from crashes import TORCH, run_cells

CELLS = """
data = torch.rand(8, 5)
---
def scale(x):
    return x * 2
---
scaled = scale(data)
---
net = nn.Linear(4, 1)
---
for turn in range(2):
    out = net(scaled)
"""
PLANS = """
import sys
from trainwatch.capture.crash import Crash
from trainwatch.frontends.watch import Trainwatch
from trainwatch.plan.request import Request, Rewrite
from trainwatch.repair.trial import Trial
from trainwatch.sandbox import Allowance

def new_trial():
    notebook = Trainwatch.active.notebook.with_sources([])
    del notebook.runs[max(index for index, run in enumerate(notebook.runs) if run.failed_line) + 1 :]
    return Trial(Crash(sys.last_value, notebook, Allowance(30, 100 << 20)))

def planned(trial, old, new):
    cell = next(run.source for run in trial.crash.notebook.runs if old in run.source.text)
    start = cell.text.index(old)
    return trial.planner.plan(Request((Rewrite(cell, cell.edited([(start, start + len(old), new)])),)))

def plans(*edits):
    trial = new_trial()
    return [[entry.context.source.segment(entry.old) for entry in planned(trial, *edit).again] for edit in edits]

def verdict(*edit):
    trial = new_trial()
    with trial.attempt(planned(trial, *edit), True) as found:
        return type(found).__name__, found.status
"""


def test_a_plan_does_not_depend_on_the_patches_that_were_planned_before(wiped):
    wiped.check(TORCH)
    run_cells(wiped, CELLS)
    wiped.check(PLANS)
    edits = [("Linear(4", "Linear(5"), ("x * 2", "x[:, :4]"), ("net(scaled)", "net(scaled[:, :4])"), ("8, 5", "8, 4")]
    alone = [wiped.evaluate(f"plans({edit})")[0] for edit in edits]
    assert alone[1] == ["scaled = scale(data)"] and alone[2] == []
    assert wiped.evaluate(f"plans(*{edits + edits[::-1]})") == alone + alone[::-1]


def test_a_verdict_tells_whether_only_size_stands_in_the_way(wiped):
    wiped.run("import os, numpy as np\nnp.ones(3).maen()")
    wiped.check(PLANS)
    assert wiped.evaluate("verdict('3).maen', '10**8).mean')") == ("TooLarge", "unverified")
    assert wiped.evaluate("verdict('3).maen', 'os.dup(1)).mean')") == ("Verdict", "unverified")
