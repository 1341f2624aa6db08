"""One budget holds for a whole diagnosis."""

import sys

import pytest

from trainwatch.sandbox import Allowance

PEAK = "__import__('resource').getrusage(0).ru_maxrss >> 10"  # in MiB, on Linux
LIMITED = """
import numpy as np, torch
from trainwatch.machine import ram
a = np.ones(3)
get_ipython().run_line_magic("config", f"Trainwatch.ram_limit = {ram.resident() + (100 << 20)}")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the unit of the peak")
def test_the_trial_keeps_to_the_ram_limit(kernel):
    kernel.check(LIMITED)
    kernel.run("a.shaep")
    before = kernel.evaluate(PEAK)
    growths = ("[np.ones(1 << 20) for _ in range(60)]", "np.ones(60_000_000)", "torch.rand(size=(10_000, 10_000))")
    growths += ("torch.zeros(1, 1).expand(-1, 10**8).contiguous()",)
    for growth in growths:
        (patch,) = kernel.run(f"a.shaep\nbig = {growth}").card["patches"]
        assert "needs more than" in patch["trial"] and "MiB" in patch["trial"]
    assert kernel.run("view = torch.zeros(1).expand(10**6, 10**5)\nview @ torch.ones(3)").card["rule"]
    assert kernel.evaluate(PEAK) - before < 200


def test_no_part_gets_more_time_than_is_left():
    allowance = Allowance(seconds=10)
    assert allowance.for_code(1).seconds == 10
    with allowance.for_step(1) as step:
        step.started -= 9  # as if it had taken that long
    assert allowance.for_code(1).seconds <= 3


def test_a_card_says_when_it_withholds_a_patch_for_its_size(kernel):
    kernel.check("import numpy as np\n%config Trainwatch.trial_memory = '64MiB'\nsizes = [1, 2]")
    result = kernel.run("half = sizes.mean() + np.ones(30_000_000).sum()")
    assert not result.card["patches"] and "needs more than" in result.text, result.text


ENDLESS_VERDICT = """
import time
from trainwatch.repair.trial import Trial
def judge(trial, *args):
    while True:
        time.sleep(0.01)
Trial._judge = judge
"""


def test_a_sure_patch_outlives_the_time_of_the_whole_diagnosis(kernel):
    kernel.check("import math\n%config Trainwatch.trial_seconds = 1")
    kernel.evaluate(f"exec({ENDLESS_VERDICT!r}, {{}})")
    [patch] = kernel.run("math.sqtr(4)").card["patches"]
    assert (patch["title"], patch["trial"]) == ("Write `sqrt`", "Not verified, because the trial ran out of time.")
