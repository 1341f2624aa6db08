"""An origin is a statement that has run, and that the live value bears out."""

import textwrap

import pytest
from crashes import run_cells

# The first operand of the failing line, and the line and text of its setting.
ORIGIN = """
def origin():
    import sys
    from trainwatch.capture.crash import Crash
    from trainwatch.frontends.watch import Trainwatch
    made = Crash(sys.last_value, Trainwatch.active.notebook).site.operands[0].setting
    return made.text
def opaque(value):
    return [each for each in [value]].pop()
"""
DEFAULTED = "def g(argv=None):\n    {}\n    argv / 0\n"
MODEL = """
class Job:
    def __init__(self, fast):
        self.size = None
        if fast:
            self.rate = 10
        else:
            self.rate = 1
    def prepare(self):
        self.size = 64
    def reset(self):
        self.size = 0
"""

ORIGINS = [
    (DEFAULTED.format("if argv is None: argv = ['a']") + "g(['b'])", "['b']"),
    (DEFAULTED.format("if argv is None: argv = ['a']") + "g()", "['a']"),
    (DEFAULTED.format("if not argv: argv = ['a']") + "g({'b': 1})", "{'b': 1}"),
    (DEFAULTED.format("argv = argv or ['a']") + "g(['b'])", "['b']"),
    (DEFAULTED.format("argv = argv or ['a']") + "g()", "['a']"),
    (DEFAULTED.format("if isinstance(argv, str): argv = [argv]") + "g(['b'])", "['b']"),
    (DEFAULTED.format("if opaque(False): argv = ['a']") + "g(['b'])", "['b']"),
    ("if opaque(True):\n    n = 3\nelse:\n    n = 4\nn / 0", "3"),
    ("if opaque(True):\n    n = sum([1])\nelse:\n    n = sum([2])\nn / 0", "n"),
    ("try:\n    n = sum([1])\nexcept ValueError:\n    n = 5\nn / 0", "sum([1])"),
    ("try:\n    n = sum(1)\nexcept TypeError:\n    n = 5\nn / 0", "5"),
    ("best = None\nfor each in []:\n    best = sum(each)\nbest / 0", "None"),
    ("n = 0\nfor i in range(3):\n    if i == 1:\n        n = 7\nn / 0", "7"),
    ("n = 1\nfor i in range(3):\n    n / (1 - i)\n    n = 9", "9"),
    ("n = 1\ndef bump():\n    global n\n    n = 2\nbump()\nn / 0", "n"),
    ("def size(small):\n    if small:\n        return 8\n    return 512\nn = size(True)\nn / 0", "8"),
    ("config = {'n': 1}\nif config['n'] > 5:\n    config['n'] = 5\nconfig['n'] / 0", "1"),
    ("config = {'n': 1}\nconfig.update(n=2)\nconfig['n'] / 0", "config"),
    (MODEL + "job = Job(True)\njob.rate / 0", "10"),
    (MODEL + "job = Job(True)\njob.size / 0", "None"),
    (MODEL + "job = Job(True)\njob.prepare()\njob.size / 0", "64"),
    (MODEL + "job = Job(True)\ndef use():\n    job.rate / 0\nuse()\njob.rate = 10 * 1", "10"),
]


@pytest.mark.parametrize(("cells", "origin"), ORIGINS, ids=range(len(ORIGINS)))
def test_the_origin_has_run(wiped, cells, origin):
    wiped.check(ORIGIN)
    assert not run_cells(wiped, textwrap.dedent(cells)).ok
    assert wiped.evaluate("origin()") == origin
