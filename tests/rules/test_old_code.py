"""Code that was written for Python 2, or for the first versions of torch."""

import pytest
from crashes import TORCH, Case, cases, near_miss, verify

from trainwatch.notebook.source import Source
from trainwatch.repair.rewriting import python2


@cases(
    Case(
        "variable-type",
        """
        from torch.autograd import Variable
        def cut(state):
            if type(state) == Variable:
                return Variable(state.data)
            return tuple(cut(part) for part in state)
        kept = cut((torch.ones(2, 3), torch.ones(2, 3)))
        """,
        culprit="type(state)",
        check="assert kept[1].shape == (2, 3)",
    ),
    near_miss("variable-type", "list(torch.tensor(1))"),
    Case(
        "legacy-function",
        """
        class Reversed(torch.autograd.Function):
            def forward(self, x):
                return x.clone()
            def backward(self, gradient):
                return -gradient
        x = torch.ones(2, requires_grad=True)
        ---
        Reversed()(x).sum().backward()
        """,
        check="assert x.grad.tolist() == [-1, -1]",
    ),
    Case(
        "legacy-function",
        """
        class Scaled(torch.autograd.Function):
            def __init__(self, factor):
                self.factor = factor
            def forward(self, x):
                return x * self.factor
        Scaled(2)(torch.ones(2))
        """,
        says=("further arguments",),
    ),
    Case(
        "tensor-as-size",
        """
        classes = torch.tensor([0, 2, 1]).max() + 1
        ---
        bias = nn.Parameter(torch.Tensor(classes))
        """,
        culprit="max()",
        check="assert bias.shape == (3,)",
    ),
    Case(
        "sample-from-set",
        "import random\ndrawn = [random.sample(unseen, 2) for unseen in [{3, 4}]]",
        says=("Python 3.11",),
        check="assert sorted(drawn[0]) == [3, 4]",
    ),
    near_miss("sample-from-set", "import random\nrandom.sample(5, 2)"),
    Case(
        "gpu-required",
        """
        options = {"with_gpu": True}
        ---
        def prepare(settings):
            if settings["with_gpu"]:
                assert torch.cuda.is_available()
            return "ready"
        state = prepare(options)
        """,
        culprit="options =",
        check="assert state == 'ready' and options == {'with_gpu': False}",
    ),
    Case("gpu-required", "if not torch.cuda.is_available():\n    raise RuntimeError('No GPU')", says=("insists",)),
    near_miss("gpu-required", "assert torch.ones(1).is_cuda"),
    Case(
        "weights-only",
        """
        import argparse, shutil
        torch.save({"settings": argparse.Namespace(width=3), "mean": np.ones(2)}, "made.pt")
        shutil.copy("made.pt", "prepared.pt")
        ---
        data = torch.load("prepared.pt")
        """,
        check="assert data['settings'].width == 3",
        choice=1,
    ),
    near_miss("tensor-as-size", "nn.Parameter(torch.tensor(3))"),
    Case(
        "mask-negation",
        "x = torch.tensor([3.0, -1, 2])\nrest = x[1 - (x > 0)]",
        check="assert rest.tolist() == [-1]",
    ),
    near_miss("mask-negation", "x = torch.ones(2)\n(x > 0) - (x > 1)"),
    Case(
        "tensor-division",
        "x = torch.arange(6.0).view(2, 3)\nrow = x.argmax() / 3\n---\nbest = x[row]",
        culprit="/ 3",
        check="assert best.tolist() == [3, 4, 5]",
    ),
    near_miss("tensor-division", "torch.ones(3)[torch.ones(1) / 2]"),
    Case(
        "not-a-scalar",
        """
        table, criterion = torch.ones(2, 2), nn.MSELoss()
        def later():
            loss = criterion(table, table)
            return loss.data[0], table.data[0]
        def first():
            loss = criterion(table, table * 2)
            share = table.mean()
            return loss.data[0], share[0], table[0]
        ---
        numbers = first()
        """,
        check="assert numbers[:2] == (1, 1) and numbers[2].shape == (2,) == later()[1].shape",
    ),
    Case(
        "foreign-name",
        """
        def unused():
            return xrange(2)
        sizes = {i: i for i in xrange(3)}
        known = not sizes.has_key(5), sizes.iteritems()
        """,
        check="assert known[0] and len(known[1]) == 3 and unused() == range(2)",
    ),
    Case(
        "no-terminal",
        """
        import os
        lines, columns = os.popen("stty size").read().split()
        """,
        check="import shutil; assert columns == shutil.get_terminal_size().columns",
        status="unverified",
    ),
    near_miss("no-terminal", "lines, columns = ''.split()"),
    Case(
        "implicit-relative",
        """
        import pathlib
        pathlib.Path("older").mkdir()
        for name, text in {"__init__": "", "sizes": "WIDTH = 3", "nets": "from sizes import WIDTH"}.items():
            pathlib.Path(f"older/{name}.py").write_text(text)
        ---
        from older import nets
        """,
        check="assert nets.WIDTH == 3",
    ),
    Case(
        "weights-only",
        """
        with open("whole.pt", "wb") as file:
            torch.save(nn.Linear(2, 2), file)
        ---
        with open("whole.pt", "rb") as file:
            net = torch.load(file)
        """,
        check="assert type(net) is nn.Linear",
        choice=1,
    ),
    near_miss("implicit-relative", "import no_such_neighbour"),
    Case(
        "broken-syntax",
        """
        import pathlib
        pathlib.Path("dated.py").write_text("MODE = 0644\\ndef mode():\\n    print 'mode',\\n    return MODE\\n")
        ---
        import dated
        """,
        says=("Line 1 of `dated.py`",),
        check="assert dated.mode() == 420",
    ),
)
def test_rule(wiped, case):
    verify(wiped, case, TORCH)


@cases(
    Case(
        "yaml-loader",
        "import yaml\n---\nsettings = yaml.load('rate: 0.5')",
        check="assert settings == {'rate': 0.5}",
    ),
)
def test_yaml(wiped, case):
    pytest.importorskip("yaml")
    verify(wiped, case)


def test_a_port_is_offered_although_a_later_fault_has_no_fix(wiped):
    result = wiped.run("import torch\nloss = torch.ones(()).data[0]\nraise ValueError('a fault of its own')")
    assert [patch["status"] for patch in result.card["patches"]] == ["unverified"] and "meets another" in result.text
    assert "ValueError" in wiped.run("%trainwatch apply").error
    assert wiped.evaluate("loss") == 1


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('print "a # b", 1,  # c', 'print("a # b", 1, end=" ")  # c'),
        ("print >>log, (1,\r\n  2)", "print((1,\r\n  2), file=log)"),
        ("print >> log", "print(file=log)"),
        ("if a <> 10L: print; print'x'", "if a != 10: print(); print('x')"),
        ("print (a), \\\n  3", "print((a), \\\n  3)"),
        ('raise KeyError, "a, b" % (1, 2)', 'raise KeyError("a, b" % (1, 2))'),
        ("except (A, B), error:", "except (A, B) as error:"),
        ("mode = 0755, ur'a'", "mode = 0o755, r'a'"),
    ],
)
def test_python_2_is_rewritten(old, new):
    source = Source(old)
    assert source.edited((each.start, each.end, each.new) for each in python2.modernised(source)).text == new


@pytest.mark.parametrize(
    "text",
    [
        'print("a")',
        "print ('a')  # print b",
        "show = print",
        "'''\nprint 1\n'''",
        "x = 1e-05, 0.01, 00, 10.05",
        "hooks = {'show': print}",
        "hooks = {\n  'show': print\n}",
        "def f(\n  print = 1): pass",
        "show = lambda text: print(text), 1",
        "run(lambda text: print(text))",
    ],
)
def test_python_3_is_left_alone(text):
    assert not python2.modernised(Source(text))
