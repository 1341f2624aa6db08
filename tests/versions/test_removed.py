import importlib
import inspect
import re
import warnings

import pytest
from crashes import Case, cases, judge, near_miss, run_cells, verify

import trainwatch
from trainwatch.machine.versions.installed import current
from trainwatch.machine.versions.kinds import Name
from trainwatch.machine.versions.removals import RELEASES

PRELUDE = """
import numpy as np
import pandas as pd
df = pd.DataFrame({"a": [1.0, None, 3.0], "b": [4, 5, 6]})
X, y = np.arange(16.0).reshape(8, 2), np.array([0, 1] * 4)
"""
LIBRARY = """
import importlib, os, sys
def install(name, text):
    os.makedirs("site-packages", exist_ok=True)
    with open(f"site-packages/{name}.py", "w") as file:
        file.write(text)
    sys.path.append(os.path.abspath("site-packages"))
    importlib.invalidate_caches()
"""


def removed(cells, check=None, **rest):
    return Case("removed-api", cells, check=check, **rest)


@cases(
    removed(
        "def scale(v):\n    return v.astype(np.float) / np.int(2)\n---\nhalf = scale(y)\nlow = np.Inf",
        "assert half[1] == 0.5 and low > 1e300",
        says=("NumPy 1.24 removed `numpy.float`", f"NumPy {current('numpy')}"),
        culprit="np.float",
    ),
    removed("float = 3\n---\nv = np.float('2')", "assert v == 2.0"),
    removed("from numpy import NaN, ones", "assert NaN != NaN and ones"),
    removed("n = np.asscalar(y[:2].sum() + y[1:2])", "assert n == 2"),
    removed("span = X.ptp()", "assert span == 15"),
    removed("hits = np.less(y, 1, dtype=int).sum()", "assert hits == 4"),
    removed(
        "log = pd.DataFrame()\nfor i in range(3):\n    log = log.append({'epoch': i}, ignore_index=True)",
        "assert list(log.epoch) == [0, 1, 2] == list(log.index)",
    ),
    removed("both = df.append([df, df]).reset_index()", "assert len(both) == 9"),
    removed("more = df.append(df.iloc[0])", "assert more.shape == (4, 2)"),
    removed("for i in range(2):\n    df.append({'a': i}, ignore_index=True)", says=("`pd.concat`",)),
    removed("names = [name for name, _ in df.iteritems()]", "assert names == ['a', 'b']"),
    removed("last = df.ix[:, -1]", "assert last.name == 'b'"),
    removed("cell = df.ix[2, 'b']", "assert cell == 6"),
    removed("cell = df.ix[2, 1]", says=("`.iloc` by position",)),
    removed("rest = df.drop(['a'], 1)\nwide = pd.concat([df, df], 1)", "assert rest.shape == (3, 1) < wide.shape"),
    removed("df['a'] = df['a'].fillna(method='ffill', limit=1)", "assert list(df.a) == [1, 1, 3]"),
    removed("step = '15T'\n---\nt = pd.date_range('2020', periods=2, freq=step)", "assert t[1].minute == 15"),
    removed("day = pd.datetime(2020, 1, 2).day", "assert day == 2"),
    removed("from sklearn.cross_validation import train_test_split", "assert train_test_split(y)"),
    removed(
        "from sklearn.preprocessing import PolynomialFeatures as P\n---\nn = ['id'] + P(1).fit(X).get_feature_names()",
        "assert n == ['id', '1', 'x0', 'x1']",
    ),
    removed(
        "from sklearn.preprocessing import OneHotEncoder\nhot = OneHotEncoder(**{'sparse': False})",
        "assert not hot.sparse_output",
        says=("sparse_output",),
    ),
    removed("from sklearn.externals import joblib", "assert joblib.dump"),
    removed("from sklearn.metrics import f1_score, plot_roc_curve", "assert f1_score and plot_roc_curve"),
    removed("from sklearn.datasets import load_boston", says=("scikit-learn 1.2",)),
    removed(
        "from sklearn.preprocessing import OneHotEncoder as H\n---\nhot = H(sparse=False).fit_transform(y[:, None])",
        "assert hot.shape == (8, 2) and type(hot) is np.ndarray",
    ),
    removed(
        "from sklearn.metrics import mean_squared_error\n---\nrmse = mean_squared_error([0], [3], squared=False)",
        "assert rmse == 3",
    ),
    removed(
        "from sklearn.linear_model import SGDClassifier\nm = SGDClassifier(loss='log')\n---\nm.fit(X, y)",
        "assert m.predict_proba(X).shape == (8, 2)",
        culprit="loss='log'",
    ),
    removed("from sklearn.linear_model import Ridge\nm = Ridge(normalize=True)", says=("StandardScaler",)),
    removed(
        "from PIL import Image\nsmall = Image.new('L', (4, 4)).resize((2, 2), Image.ANTIALIAS)",
        "assert small.size == (2, 2)",
    ),
    removed(
        "import torch\nsgd = torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=1)\n---\n"
        "plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(sgd, verbose=True, patience=2)",
        "assert plateau.patience == 2",
    ),
    removed("from collections import OrderedDict, Iterable", "assert isinstance(OrderedDict(), Iterable)"),
    near_miss("removed-api", "np.floot"),
    near_miss("removed-api", "y.append(1)"),
    near_miss("removed-api", "def fillna(table): pass\nfillna(df, method='ffill')"),
    near_miss("removed-api", "def drop(table): pass\ndrop(df, 1)"),
    near_miss("removed-api", "class Series: pass\nSeries().iteritems()"),
    near_miss("removed-api", "import time\ntime.clock_of_mine"),
)
def test_rule(wiped, case):
    verify(wiped, case, PRELUDE)


def test_a_shim_changes_nothing_before_the_click_and_can_be_undone(wiped):
    wiped.check(PRELUDE + LIBRARY)
    text = "import numpy as np\n__version__ = '0.4'\ndef zeros(t): return np.zeros(len(dict(t.iteritems())), np.int)"
    crash = run_cells(wiped, f"install('grids', {text!r})\nimport grids\n---\ngrid = grids.zeros(df)")
    assert "`grids` uses `DataFrame.iteritems`, which pandas 2.0 removed" in crash.text and "grids 0.4" in crash.text
    wiped.check("assert not hasattr(df, 'iteritems')")
    [patch] = crash.card["patches"]
    assert (patch["status"], patch["edits"], patch["shim"]) == ("verified", [], "names:pandas names:numpy")
    wiped.check("%trainwatch apply")
    wiped.check("assert grid.tolist() == [0, 0]")
    wiped.check("%trainwatch undo")
    wiped.check("assert not hasattr(df, 'iteritems') and 'int' not in vars(np)")


def test_unloading_removes_a_shim_from_the_one_module_that_had_it(wiped):
    wiped.check(PRELUDE + LIBRARY)
    text = "import numpy\ndef filled(v): return numpy.greater(v, 0, dtype=numpy.int32).sum()"
    run_cells(wiped, f"install('bins', {text!r})\nimport bins\n---\nn = bins.filled(y)")
    wiped.check("%trainwatch apply")
    wiped.check("assert n == 4 and type(np.greater) is np.ufunc")
    wiped.check("%reload_ext trainwatch\nassert bins.numpy is np")


def test_a_package_that_was_replaced_after_its_import(wiped):
    wiped.check(
        LIBRARY
        + """
def upgrade(version, text):
    install("fastmath", f"__version__ = {version!r}\\n{text}")
    os.makedirs("site-packages/fastmath-1.dist-info", exist_ok=True)
    with open("site-packages/fastmath-1.dist-info/METADATA", "w") as file:
        file.write(f"Name: fastmath\\nVersion: {version}\\n")
upgrade("1.0", "")
import fastmath"""
    )
    assert wiped.run("from fastmath import cube").card["rule"] != "package-replaced"
    wiped.check("upgrade('2.0', 'cube = 3')")
    crash = wiped.run("from fastmath import cube")
    judge(wiped, "package-replaced", crash)
    assert "fastmath 1.0 loaded, but 2.0 has been installed since" in crash.text and "Restart" in crash.text


def test_a_known_clash_of_the_loaded_versions(kernel):
    """The versions are stand-ins, and the message is torch's."""
    kernel.check("import numpy, torch\ntorch.__version__, numpy.__version__ = '2.2.0', '2.0.0'")
    verify(kernel, Case("version-clash", "raise RuntimeError('Numpy is not available')", says=("torch 2.3 or later",)))


def test_an_error_inside_a_library_that_is_no_known_version_problem_says_so(wiped):
    crash = run_cells(wiped, PRELUDE + "---\ndf.sort_values('c')")
    assert f"version problem: none known for this error with pandas {current('pandas')}" in crash.text


IN_FORCE = [each for each in RELEASES if each.holds_for(current(each.library))]


@pytest.mark.parametrize("entry", IN_FORCE, ids=lambda each: f"{each.library}-{each.version}")
def test_the_installed_library_lacks_each_old_name_and_has_its_successor(entry):
    assert entry.source
    for name in (each for each in entry.removed if isinstance(each, Name) and each.module):
        with warnings.catch_warnings(), pytest.raises((ImportError, AttributeError)) as raised:
            warnings.simplefilter("ignore")
            exec(f"from {name.module} import {name.old}")
        assert name.matches(str(raised.value).strip(), "")
        module, _, path = name.new.partition(":")
        if module:
            found = importlib.import_module(module)
            for part in filter(None, path.split(".")):
                found = inspect.getattr_static(found, part)


def paste(*frames, error, before=""):
    lines = [f'  File "{file}", line 7, in f\n    {code}' for file, code in frames]
    return trainwatch.explain("\n".join([before, "Traceback (most recent call last):", *lines, error]))[0]


NO_LOOP = "TypeError: No loop matching the specified signature and casting was found for ufunc greater"
SUMMARY = (
    "/env/lib/python3.9/site-packages/torch/utils/tensorboard/summary.py",
    "c = np.greater(n, 0, dtype=np.int32)",
)


def test_a_pasted_clash_names_the_stated_version_and_the_cure():
    card = paste(("train.py", "log()"), SUMMARY, error=NO_LOOP, before="torch==1.12.1")
    assert card.rule == "version-clash" and "torch 1.12.1" in card.title and "NumPy 1.24 or later" in card.title
    assert "torch 2.0" in card.advice


def test_a_package_list_of_a_second_environment_does_not_rule_the_clash_out():
    later = f"{NO_LOOP}\n\nNow I am on Python 3.7, with:\nnumpy==1.20.3\ntorch==1.12.1"
    card = paste(SUMMARY, error=later, before="Python 3.9.1")
    assert card.rule == "version-clash" and "NumPy 1.20.3, is of a second environment" in card.explanation


def test_pasted_code_of_the_users_own_is_not_blamed_on_torch():
    card = paste(("stats.py", SUMMARY[1]), error=NO_LOOP, before="torch==1.13.1")
    assert card.rule == "removed-api" and "torch" not in card.title
    loader = ("/env/lib/python3.9/site-packages/torch/utils/data/dataloader.py", "data = fetch()")
    assert paste(loader, ("data.py", SUMMARY[1]), error=NO_LOOP).rule == "removed-api"


@pytest.mark.parametrize(
    ("code", "error", "says"),
    [
        ("x = np.NaN", "AttributeError: `np.NaN` was removed in the NumPy 2.0 release.", "numpy.nan"),
        ("t.append(r)", "AttributeError: 'DataFrame' object has no attribute 'append'", "pandas 2.0.*pd.concat"),
        ("OneHotEncoder(sparse=0)", "TypeError: __init__() got an unexpected keyword argument 'sparse'", "sparse_out"),
        ("import a", "ModuleNotFoundError: No module named 'sklearn.grid_search'", "model_selection"),
        ("f()", "AttributeError: module 'PIL.Image' has no attribute 'ANTIALIAS'", "Pillow 10.0.*LANCZOS"),
        ("f()", "ValueError: Invalid frequency: 2H. Failed to parse", '"2h"'),
    ],
)
def test_a_pasted_removal(code, error, says):
    card = paste(("train.py", code), error=error)
    assert card.rule == "removed-api" and re.search(says, f"{card.title} {card.explanation}")


def test_a_stated_version_from_before_the_removal_rules_it_out():
    error = "AttributeError: 'DataFrame' object has no attribute 'applymap'"
    assert paste(("a.py", "f()"), error=error, before="pandas 2.1.0").rule != "removed-api"
