import textwrap

from crashes import Case, cases, judge, near_miss, run_cells, verify

TABLE = """
import pandas as pd
df = pd.DataFrame({"id": [1, 2, 3, 4], "sex": ["m", "f", "f", "m"], "age": [30, 41, 25, 60]})
"""
NET = """
import torch
from torch import nn
x = torch.rand(8, 4)
"""


@cases(
    Case(
        "missing-import",
        "from numpy.random import rand\n---\nn = randint(0, 1)",
        check="assert 'numpy' in repr(randint.__self__.__class__)",
    ),
    Case(
        "missing-import",
        "import numpy\n---\nn = randint(0, 1)",
        says=("from random import", "from numpy.random import"),
        check="assert n in (0, 1)",
        choice=1,
    ),
    Case(
        "earlier-cell-failed",
        """
        sizes = [3, 4]
        total = np.sum(sizes)
        ---
        half = total / 2
        ---
        unrelated = undefined_thing
        ---
        def report():
            return half + 1
        answer = report()
        """,
        says=("`half` was never assigned", "`np` was never imported", "had failed before it"),
        culprit="np.sum",
        check="assert answer == 4.5",
    ),
    Case(
        "earlier-cell-failed",
        """
        def area(r)
            return 3 * r * r
        ---
        size = area(2)
        """,
        says=("`SyntaxError`", "colon"),
        culprit="def area",
        check="assert size == 12",
    ),
    Case(
        "earlier-cell-failed",
        "ratio = scale / 2\n---\nscale = 8\n---\nprint(ratio)",
        says=("is there now",),
        check="assert ratio == 4",
    ),
    Case(
        "earlier-cell-failed",
        "n = 0\nrate = 1 / n\n---\nrate = rate * 2\n---\nrate + 1",
        says=("`ZeroDivisionError`",),
    ),
    Case(
        "earlier-cell-failed",
        """
        import os
        if not os.path.exists("flag"):
            open("flag", "w").close()
            raise KeyboardInterrupt
        weights = [1]
        ---
        weights[0]
        """,
        says=("was interrupted",),
        check="assert weights == [1]",
    ),
    near_miss("earlier-cell-failed", "a = 1 / 0\n---\nprint(something_else)"),
    Case(
        "left-unfinished",
        'df["log_age"] = np.log(df.age)\n---\ntop = df["log_age"].max()',
        says=("`df` has no `log_age`", "`np` was never imported"),
        culprit="np.log",
        check="assert 4 < top < 4.2",
        prelude=TABLE,
    ),
    Case(
        "left-unfinished",
        "losses = []\nfor step in range(3):\n    losses.append(sqrt(step))\n---\nbest = min(losses)",
        says=("`losses` is still empty", "`NameError`"),
        check="assert best == 0 and len(losses) == 3",
    ),
    Case(
        "left-unfinished",
        """
        from sklearn.linear_model import LinearRegression
        fitter = LinearRegression()
        ---
        fitter.fit(df[["id"]], dff.age)
        ---
        guess = fitter.predict(df[["id"]])
        """,
        says=("`fitter` was never fitted",),
        prelude=TABLE,
    ),
    Case(
        "left-unfinished",
        'df["sex"] = np.where(df.sex == "m", 0, 1)\n---\nmatrix = df.to_numpy(dtype=float)',
        says=("`df` is out of date",),
        check="assert matrix[:, 1].sum() == 2",
        prelude=TABLE,
    ),
    Case(
        "left-unfinished",
        'df.to_csv("clean.csv", index=false)\n---\nagain = pd.read_csv("clean.csv")',
        says=("`clean.csv` was never written",),
        check="assert again.shape == (4, 3)",
        prelude=TABLE,
    ),
    near_miss("left-unfinished", 'df["log_age"] = np.log(df.age)\n---\ndf["height"]', prelude=TABLE),
    Case(
        "name-deleted",
        "raw, spare = [1, 2], 0\n---\nn = len(raw)\ndel raw, spare\n---\nfirst = raw[0]",
        culprit="del raw",
        check="assert first == 1 and 'spare' not in dir()",
    ),
    Case(
        "name-deleted",
        "raw = [1, 2]\n---\nn = len(raw)\ndel raw\n---\nn = len(raw)\ndel raw",
        says=("earlier run of this cell",),
        check="assert n == 2",
    ),
    Case(
        "assignment-skipped",
        """
        solver = "Adam"
        ---
        if solver == "adam":
            rate = 0.001
        elif solver == "sgd":
            rate = 0.1
        ---
        step = rate * 2
        """,
        says=("`solver` is 'Adam'",),
        culprit='solver = "Adam"',
        check="assert step == 0.002",
    ),
    Case(
        "assignment-skipped",
        "batches = []\nfor batch in batches:\n    loss = batch\nprint(loss)",
        says=("`batches` had no turn",),
        culprit="batches = []",
    ),
    Case(
        "assignment-skipped",
        "try:\n    import no_such_thing\nexcept ImportError:\n    pass\n---\nno_such_thing.run()",
        says=("ModuleNotFoundError",),
    ),
    Case("undefined-name", "for n in range(2):\n    seen.append(n)", check="assert seen == [0, 1]"),
    Case("undefined-name", "for a in range(2):\n    for b in range(2):\n        total += b"),
    Case("undefined-name", "class CFG:\n    size = 4\n---\nn = size * 2", check="assert n == 8"),
    Case("undefined-name", "x = x.to(device)", check="assert x.device == device", prelude=NET),
    near_miss("misspelt-name", "net = Net()"),
    Case("missing-import", "n = Counter('aa')", says=("collections",), check="assert n['a'] == 2", prelude=NET),
    Case(
        "wrong-super",
        "class Coder(nn.Module):\n    def __init__(self):\n        super(Net, self).__init__()\n---\nnet = Coder()",
        check="assert net.training",
        prelude=NET,
    ),
    Case(
        "wrong-super",
        "class A: pass\nclass B:\n    def __init__(self):\n        super(A, self).__init__()\n---\nb = B()",
        check="assert type(b) is B",
    ),
    near_miss("wrong-super", "class A:\n    def __init__(self):\n        super(A, this).__init__()\nA()"),
    Case("broken-syntax", "n = 1\npip install tqdm", says=("`%pip`",)),
    Case(
        "never-filled",
        "rows = []\nfor name in ['gone']:\n    try:\n        rows.append(open(name))\n"
        "    except OSError:\n        pass\n---\nrows[0]",
        says=("FileNotFoundError",),
    ),
    Case(
        "empty-glob",
        "import os\nfound = []\nfor _, _, names in os.walk('pics'):\n    found += names\n---\nmax(found)",
        says=("`pics` does not exist",),
    ),
    Case("never-filled", "pics = [n for n in ['a.png'] if n.endswith('jpg')]\n---\npics[0]", says=("'a.png'",)),
    near_miss("never-filled", "rows = []\nfor n in range(2):\n    rows.append(n)\n---\nrows[2]"),
    Case("used-before-defined", "y = twice(2)\ndef twice(n):\n    return 2 * n", check="assert y == 4"),
    Case(
        "missing-import",
        """
        class Net(nn.Linear):
            def chances(self, x):
                return F.softmax(self(x), 1)
        net = Net(4, 2)
        opt = torch.optim.SGD(net.parameters(), 0.1)
        ---
        net(x).sum().backward()
        opt.step()
        net.mark = object()
        kept = id(net.mark)
        ---
        p = net.chances(x)
        """,
        says=("import torch.nn.functional as F",),
        check="assert p.shape == (8, 2) and len(get_ipython().user_ns) and id(net.mark) == kept",
        prelude=NET,
    ),
    Case(
        "missing-import",
        "import sklearn\n---\nmodel = KNeighborsClassifier(n_neighbors=1).fit([[0], [1]], [0, 1])",
        says=("from sklearn.neighbors import KNeighborsClassifier",),
        check="assert model.predict([[1]]) == [1]",
    ),
    Case("missing-import", "stamp = time.time()", says=("`import time`",), check="assert stamp > 0"),
    Case("missing-import", "stamp = datetime.now()", says=("from datetime import",), check="assert stamp.year"),
    Case("missing-import", "gpd.read_file('a.shp')", says=("%pip install geopandas",)),
    near_miss("missing-import", "tree.predict([[1]])"),
    near_miss("missing-import", "import torch\n---\nGenerator(100)"),
    near_miss("missing-import", "import torch\n---\nprint(T, data)"),
    Case(
        "missing-self",
        """
        class Scaler:
            def __init__(self, factor):
                self.offset = 1
            def apply(self, n):
                return n * factor + offset
        ---
        out = Scaler(3).apply(2)
        """,
        says=("only inside `Scaler.__init__`",),
        check="assert out == 7",
    ),
    Case("missing-quotes", "ages = df[age]", check="assert len(ages) == 4", prelude=TABLE),
    Case("foreign-name", 'flags = {"a": true, "b": null}', check="assert flags == {'a': True, 'b': None}"),
    Case("misspelt-name", "X_train = [1]\n---\nn = len(x_train)", says=("only in case",), check="assert n == 1"),
    Case("abbreviated-name", "valid_loader = [1]\n---\nn = len(val_dataloader)", check="assert n == 1"),
    near_miss("misspelt-name", "X_val = X_train = model = mse = 1\n---\nprint(y_val)"),
    near_miss("misspelt-name", "X_train = 1\n---\nprint(X_train_s)"),
    near_miss("misspelt-name", "mse = model = 1\n---\nprint(rmse, model2)"),
    Case(
        "name-is-local",
        "def fit():\n    history = [1, 2]\n---\nfit()\n---\nlast = history[-1]",
        says=("local variable of `fit`",),
        check="assert last == 2",
    ),
    Case(
        "name-is-local",
        "def fit():\n    a, curve = 0, [1, 2]\n    return a, curve\nfit()\n---\nlast = curve[-1]",
        culprit="fit()",
        check="assert last == 2",
    ),
    Case("undefined-name", "print(mystery)", says=("No cell that has run defines `mystery`",)),
    Case("undefined-name", "a = 1\n# width = 3\n---\nb = width * 2", says=("commented out",)),
    Case("undefined-name", "%%timeit -n1 -r1\nwidth = 3\n---\nwidth", says=("`%%timeit` keeps no",)),
    Case(
        "unbound-local",
        "best = 0\ndef note(score):\n    if score > best:\n        best = score\n---\nnote(3)",
        check="assert best == 3",
    ),
    Case(
        "unbound-local",
        "def pick(kind):\n    if kind == 'relu':\n        n = 1\n    return n\n---\nn = pick('ReLU')",
        culprit="pick('ReLU')",
        check="assert n == 1",
    ),
    Case(
        "name-shadowed",
        "sum = 0\nfor n in (1, 2):\n    sum += n\n---\nhalf = sum / 2\n---\ntotal = sum([4, 5])",
        says=("the builtin `sum`",),
        culprit="sum = 0",
        check="assert (total, half) == (9, 1.5)",
    ),
    Case(
        "name-shadowed",
        "import time\n---\nfor time in (1, 2):\n    last = time\n---\nnow = time.time()",
        culprit="for time",
        check="assert last == 2 and now > 2",
    ),
    Case(
        "name-shadowed",
        "def score(n):\n    return n / 2\n---\nscore = score(4)\nprint(score)\n---\nscore = score(4)\nprint(score)",
        check="assert score(2) == 1 and score_value == 2",
    ),
    Case(
        "name-shadowed",
        """
        import torch.nn.functional as F
        def act(x):
            B, F = x.shape
            return F.relu(x).view(B * F)
        ---
        y = act(x)
        """,
        culprit="B, F",
        check="assert y.shape == (32,)",
        prelude=NET,
    ),
    near_miss("name-shadowed", "size = 3\n---\nsize()"),
    Case(
        "library-function-overwritten",
        "import colorsys\ncolorsys.rgb_to_hsv = 'x'\n---\ncolorsys.rgb_to_hsv(0, 0, 0)",
        culprit="= 'x'",
    ),
    Case(
        "cell-run-twice",
        "\n---\n".join(['df = df.drop(columns="id")\ndf["age"] = df["age"] * 2'] * 2),
        says=("second run",),
        check="assert df.age.max() == 120",
        prelude=TABLE,
    ),
    Case(
        "cell-run-twice",
        """
        df["sex"] = df["sex"].map({"m": 0, "f": 1})
        ---
        df["sex"] = df["sex"].map({"m": 0, "f": 1})
        ---
        codes = df["sex"].astype(int)
        """,
        says=("twice",),
        check="assert codes.sum() == 2",
        prelude=TABLE,
    ),
    near_miss("cell-run-twice", 'df = df.copy()\n---\ndf = df.copy()\n---\ndf["height"]', prelude=TABLE),
    near_miss("cell-run-twice", 'df = df.drop(columns="x")\n---\ndf = df.drop(columns="x")', prelude=TABLE),
    Case(
        "outdated-instance",
        """
        class Meter:
            pass
        ---
        meter = Meter()
        ---
        class Meter:
            def read(self):
                return 5
        ---
        value = meter.read()
        """,
        says=("Only the new version has `read`",),
        check="assert value == 5",
    ),
    near_miss("outdated-instance", "class A: pass\n---\na = A()\n---\nclass A: pass\n---\na.read()"),
    Case(
        "outdated-optimizer",
        """
        net = nn.Linear(4, 1)
        ---
        opt = torch.optim.SGD(net.parameters(), 0.1)
        ---
        net = nn.Linear(4, 1, bias=False)
        ---
        net(x).sum().backward()
        size = opt.param_groups[0]["params"][0].grad.norm()
        """,
        check="assert opt.param_groups[0]['params'][0] is net.weight",
        prelude=NET,
    ),
    Case(
        "iterator-used-up",
        "stream = iter([1, 2])\n---\nseen = []\nfor _ in range(5):\n    seen.append(next(stream))",
        says=("2 items", "5 turns"),
        check="assert seen == [1, 2, 1, 2, 1]",
        choice=1,
    ),
    Case(
        "iterator-used-up",
        "sizes = map(len, ['a', 'bb'])\n---\nlow = min(sizes)\n---\nhigh = max(sizes)",
        culprit="map(len",
        check="assert (low, high) == (1, 2)",
    ),
    near_miss("iterator-used-up", "stream = iter([])\n---\nnext(stream)"),
    Case("broken-syntax", "name = \u201cadam\u201d", check="assert name == 'adam'"),
    Case("broken-syntax", "n = 1\nif n = 1:\n    n = 2", check="assert n == 2"),
    Case("broken-syntax", "n = 1\n  m = 2", check="assert m == 2"),
    Case("broken-syntax", "n = 1\nprint 'n is', n", check="assert n == 1"),
    Case("broken-syntax", "n = (1,\nm = 2"),
    Case(
        "undefined-name",
        """
        from sklearn.dummy import DummyRegressor
        x_train, x_test, y_test = [[0]], [[1]], [2]
        base = DummyRegressor().fit(x_train, [5])
        ---
        pairs = list(zip(y_test, y_hat))
        """,
        says=("`y_test`",),
    ),
    Case("abbreviated-name", "train_df = [1]\n---\nfirst = train[0]", check="assert first == 1"),
    Case(
        "name-is-local",
        "def split():\n    low, high = 1, 2\n    return low, high\n---\ntop = high",
        says=("never called",),
        check="assert top == 2",
    ),
    Case(
        "never-filled",
        """
        import torch
        loader = torch.utils.data.DataLoader([1, 2], 4, drop_last=True)
        ---
        sums = []
        for batch in loader:
            sums.append(batch.sum())
        top = max(sums)
        """,
        says=("2 samples",),
        check="assert top == 3",
    ),
    Case(
        "earlier-cell-failed",
        "step = 2\n  count = 0\n---\ncount += step",
        says=("`IndentationError`",),
        culprit="count = 0",
        check="assert count == 2",
    ),
    near_miss("earlier-cell-failed", "def area(r)\n    size = r * r\n---\nprint(size)"),
    Case(
        "assignment-skipped",
        """
        top = 0
        for depth, score in enumerate([-3.0, -1.0, -2.0]):
            if score > top:
                top = score
                chosen = depth
        ---
        print(chosen)
        """,
        says=("`top` starts at 0",),
        culprit="top = 0",
        check="assert chosen == 1",
    ),
    Case(
        "name-is-local",
        """
        def measure(values):
            spread = max(values) - min(values)
            return sum(values)
        measure([1, 5])
        ---
        half = spread / 2
        """,
        check="assert half == 2",
    ),
    Case(
        "broken-syntax",
        "rate = 2\nNote that the rate is set above.\ntwice = 2 * rate",
        says=("is a sentence",),
        check="assert twice == 4",
    ),
    Case(
        "undefined-name",
        "def fit():\n    return {'loss': [1]}\nfit()\n---\nlosses = history['loss']",
        says=("no variable takes it", "It is still in `Out["),
        culprit="fit()",
    ),
)
def test_rule(wiped, case):
    verify(wiped, case)


def supply(kernel, **cells):
    kernel.supply({name: textwrap.dedent(text) for name, text in cells.items()})


def test_a_diagnosis_stands_in_for_the_message_of_the_earlier_error(wiped):
    text = run_cells(wiped, "total = np.sum([1])\n---\nprint(total)").text
    assert "`np` was never imported" in text
    assert "name 'np' is not defined" not in text


def test_an_edit_that_has_not_run_is_run_with_the_cells_that_depend_on_it(wiped):
    cells = {"a": "def build():\n    return [1, 2]", "b": "sizes = build()", "c": "last = sizes[2]"}
    wiped.check(cells["a"], "a")
    wiped.check(cells["b"], "b")
    supply(wiped, **{**cells, "a": cells["a"].replace("2", "5")})
    assert wiped.run(cells["c"], "c").card["rule"] != "edit-not-run"  # this edit would not help

    supply(wiped, **{**cells, "a": cells["a"].replace("2", "2, 3")})
    result = wiped.run(cells["c"], "c")
    judge(wiped, "edit-not-run", result)
    assert "it now has: `return [1, 2, 3]`" in result.text
    assert [ref["cell_id"] for ref in result.card["patches"][0]["rerun"]] == ["b", "c"]  # `build` is swapped
    wiped.check("%trainwatch apply")
    wiped.check("assert last == 3")


def test_the_button_runs_the_unrun_cells_that_a_name_needs(wiped):
    cells = {"a": "base = 2", "b": "other = 1 / 0", "c": "size = base * 3", "d": "area = size**2", "e": "print(area)"}
    supply(wiped, **cells)
    result = wiped.run(cells["d"], "d")
    judge(wiped, "cell-not-run", result)
    assert [ref["cell_id"] for ref in result.card["patches"][0]["rerun"]] == ["a", "c", "d"]
    [patch] = wiped.run(cells["e"], "e").card["patches"]
    assert [ref["cell_id"] for ref in patch["rerun"]] == ["a", "c", "d", "e"]
    assert patch["status"] == "verified"
    wiped.check("%trainwatch apply")
    wiped.check("assert area == 36")


def test_a_definition_further_down_is_told_from_none_at_all(wiped):
    supply(wiped, a="print(late)", b="late = 1", c="print(never)")
    assert "Run All will fail" in wiped.run("print(late)", "a").text
    assert "No cell of the notebook defines `never`" in wiped.run("print(never)", "c").text


def test_a_failed_cell_that_was_edited_since_is_run_in_its_new_form(wiped):
    wiped.run("total = np.sum([1])", "a")
    supply(wiped, a="total = 7", b="half = total / 2")
    assert "since it was edited" in wiped.run("half = total / 2", "b").text
    wiped.check("%trainwatch apply")
    wiped.check("assert half == 3.5")


def test_a_cell_that_failed_before_loading_gives_its_error(bare_kernel):
    bare_kernel.run("n = 0\nrate = 1 / n")
    result = run_cells(bare_kernel, "%load_ext trainwatch\n---\nprint(rate)")
    assert "`ZeroDivisionError`" in result.text or "may not have finished" in result.text  # IPython 9 notes errors
