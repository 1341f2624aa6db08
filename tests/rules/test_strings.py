"""Values that are written inside strings: on a command line, in a dotted name, or in a format."""

import pytest
from crashes import Case, cases, near_miss, run_cells, verify

APP = """
import argparse, sys, torch

class ChunkApp:
    def __init__(self, words=None):
        if words is None:
            words = sys.argv[1:]
        parser = argparse.ArgumentParser()
        parser.add_argument("-r", "--row-count", type=int, default=6)
        parser.add_argument("--width", type=int, default=9)
        parser.add_argument("--method", choices=["median", "mean"], default="mean")
        parser.add_argument("--table")
        parser.add_argument("--score", action="store_true")
        parser.add_argument("--verbose", action="store_true")
        self.options = parser.parse_args(words)

    def main(self):
        if self.options.table:
            open(self.options.table).close()
        if self.options.score:
            torch.nn.Linear(self.options.width, 2)(torch.ones(4, 3))
        return self.options
"""
SCRIPT = """
import argparse, torch

def score(width):
    layer = torch.nn.Linear(width, 2)
    return layer(torch.ones(4, 3))

parser = argparse.ArgumentParser()
parser.add_argument("--width", type=int, default=9)
result = score(**vars(parser.parse_args()))
"""
PROJECT = f"""
import argparse, importlib, os, sys
from pathlib import Path
import torch
for name in [name for name in sys.modules if name.startswith("lab3")]:
    del sys.modules[name]
Path("lab3").mkdir(exist_ok=True)
Path("lab3/chunking.py").write_text({APP!r})
Path("scoring.py").write_text({SCRIPT!r})
Path("scores.csv").write_text("1")
sys.path_importer_cache.clear()
sys.path.insert(0, os.getcwd())
sys.argv = ["ipykernel_launcher.py", "-f", "kernel.json"]

def load(module, member):
    found = __import__(module)
    for part in module.split(".")[1:]:
        found = getattr(found, part)
    try:
        return getattr(found, member)
    except AttributeError:
        raise ImportError("cannot load it")

def run(app, *words):
    words = list(words)
    words.insert(0, "--verbose")
    app_class = load(*app.rsplit(".", 1))
    return app_class(words).main()
"""
RUN = "options = run('lab3.chunking.ChunkApp', {})"


@cases(
    Case(
        "command-line",
        RUN.format("'--row_count=4', '--metod', 'median'"),
        says=("no option `--row_count`; the nearest is `--row-count`",),
        culprit="run(",
        check="assert (options.row_count, options.method) == (4, 'median')",
    ),
    Case("command-line", RUN.format("'--method=medain'"), check="assert options.method == 'median'"),
    Case("command-line", RUN.format("'--row-count 4'"), check="assert options.row_count == 4"),
    Case("command-line", RUN.format("*'--width 1 -r 1e3'.split()"), check="assert options.row_count == 1000"),
    Case("command-line", RUN.format("'-r', 4"), says=("only strings",), check="assert options.row_count == 4"),
    Case("command-line", RUN.format("'-r', 'many'"), says=("`--row-count` takes a whole number",), culprit="many"),
    Case("command-line", RUN.format("'--colour=red'"), says=("no place for `--colour=red`",), culprit="colour"),
    Case(
        "command-line",
        """
        parser = argparse.ArgumentParser()
        parser.add_argument("--folder", required=True, help="where the scans are")
        ---
        parser.parse_args([])
        """,
        says=("lacks `--folder`", "where the scans are"),
    ),
    Case(
        "command-line",
        """
        parser = argparse.ArgumentParser()
        parser.add_subparsers().add_parser("fit").add_argument("--epochs", type=int)
        options = parser.parse_args(["fit", "--epohcs", "2"])
        """,
        check="assert options.epochs == 2",
    ),
    near_miss("command-line", "sys.exit(2)"),
    Case(
        "argparse-in-kernel",
        "from lab3.chunking import ChunkApp\noptions = ChunkApp().main()",
        culprit="ChunkApp().main()",
        check="assert options.row_count == 6",
    ),
    Case(
        "argparse-in-kernel",
        """
        Path("lab3/fit.py").write_text('''import argparse, sys
        def main(words=None):
            parser = argparse.ArgumentParser()
            parser.add_argument("--steps", type=int, default=1)
            return parser.parse_args(words or sys.argv[1:]).steps''')
        from lab3.fit import main
        ---
        steps = main()
        """,
        check="sys.argv = ['fit', '--steps=3']\nassert (steps, main(['--steps=2']), main()) == (1, 2, 3)",
    ),
    Case(
        "name-in-string",
        "options = run('lab3.chunkng.ChunkApp')",
        says=("`lab3` has no `chunkng`; the nearest name is `chunking`",),
        culprit="chunkng",
        check="assert options.verbose",
    ),
    Case("name-in-string", "options = run('lab3.chunking.ChnukApp')", culprit="ChnukApp", check="assert options"),
    Case(
        "name-in-string",
        """
        from lab3 import chunking
        target = "lab3.chunking:Chunkapp"
        ---
        module, member = target.split(":")
        app = getattr(importlib.import_module(module), member)
        """,
        culprit="target =",
        check="assert app is chunking.ChunkApp",
    ),
    Case("name-in-string", "run('lab4.chunking.ChunkApp')", says=("no module `lab4`", "There is `lab3`")),
    near_miss("name-in-string", "importlib.import_module('never_published.models')"),
    Case(
        "unknown-option",
        """
        MODELS = {"resnet": list, "densenet": dict}
        def build(name):
            maker = MODELS.get(name)
            if maker is None:
                raise ValueError("unknown model")
            return maker()
        ---
        model = build("desnenet")
        """,
        check="assert model == {}",
    ),
    Case(
        "unknown-option",
        """
        def rate(schedule):
            if schedule == "cosine":
                value = 1
            elif schedule == "linear":
                value = 2
            else:
                raise NotImplementedError
            return value
        ---
        value = rate("cosin")
        """,
        check="assert value == 1",
    ),
    near_miss("unknown-option", "name = 'vgg19'\nassert name in ('vgg11', 'vgg16')"),
    Case(
        "format-key",
        """
        def report(scores):
            return ("{} {loss/val:.1f} " + "{recall:.1f} {recall}").format("E1", **scores)
        ---
        line = report({"loss/val": 0.5, "recal": 1.0})
        """,
        says=("the nearest key is 'recal'",),
        culprit="line =",
        check="assert line == 'E1 0.5 1.0 1.0'",
    ),
    Case("format-key", "scores = dict(loss=1)\nline = '%(lsos)d' % scores", check="assert line == '1'"),
    Case("format-key", "scores = {'lsos': 1}\nline = '{loss}'.format(**scores)", check="assert scores['loss'] == 1"),
    Case("format-key", "scores = {'loss': 1}\n'{speed}'.format_map(scores)", says=("'speed', which `scores` lacks",)),
    near_miss("format-key", "scores = {}\n'{}'.format(scores['loss'])"),
)
def test_rule(wiped, case):
    verify(wiped, case, PROJECT)


SCORE = "torch.nn.Linear(options.width, 2)(torch.ones(4, 3))"
LOCAL = """
parser = argparse.ArgumentParser()
parser.add_argument("-w", "--width", type=int, default=9)
"""


@pytest.mark.parametrize(
    ("cells", "patched"),
    [
        (RUN.format("'--score', '--width=5'"), "'--width=3'"),
        (RUN.format("'--width=1', '--wi', '5', '--score'"), "'--width=1', '--wi', '3'"),
        (RUN.format("'--score'"), "'--score', '--width=3')"),
        ("size = 5\n" + RUN.format("'--score', f'--width={size}'"), "size = 3"),
        (f"{LOCAL}options = parser.parse_args('-w  5'.split())\n{SCORE}", "'-w  3'"),
        (f"{LOCAL}words = ['-w4']\nwords += ['-w5']\noptions = parser.parse_args(words)\n{SCORE}", "'-w3'"),
        (f"{LOCAL}options, _ = parser.parse_known_args([])\n{SCORE}", "default=3"),
        (f"{LOCAL}sys.argv = ['fit'] + ['-w5']\n---\noptions = parser.parse_args()\n---\n{SCORE}", "'-w3'"),
        ("%run scoring.py --width 5", "scoring.py --width 3"),
        ("%run scoring.py", "scoring.py --width=3"),
        ("%run scoring.py --widht 3", "scoring.py --width 3"),
        (RUN.format("'--table=scroes.csv'"), "'--table=scores.csv'"),
    ],
    ids=range(12),
)
def test_an_operator_sets_a_value_on_the_command_line(wiped, cells, patched):
    wiped.check(PROJECT)
    result = run_cells(wiped, cells)
    offers = [*result.card["patches"], *result.card["choices"]]
    assert offers and offers[0]["status"] == "verified" and patched in result.text, result.text
    wiped.check("%trainwatch apply 1")
    assert (wiped.folder / "lab3/chunking.py").read_text() == APP and (
        wiped.folder / "scoring.py"
    ).read_text() == SCRIPT
