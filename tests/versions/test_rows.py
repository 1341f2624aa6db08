"""Rows of the tables whose releases or wordings are easy to get wrong. Each was seen in the release that it names."""

import subprocess
import sys

import pytest

import trainwatch
from trainwatch.machine.versions import removals
from trainwatch.machine.versions.clashes import clashes_on


def paste(error, code="f()", before="", file="train.py"):
    frame = f'Traceback (most recent call last):\n  File "{file}", line 7, in f\n    {code}'
    return trainwatch.explain(f"{before}\n{frame}\n{error}")[0]


@pytest.mark.parametrize(
    ("platform", "torch", "cure"),
    [
        ("linux", "2.2.2", "2.3"),
        ("linux", "2.3.0", None),
        ("win32", "2.2.2", "2.4.1"),
        ("win32", "2.4.0+cu121", "2.4.1"),
        ("win32", "2.4.1", None),
    ],
)
def test_torch_works_with_numpy_2_later_on_windows(platform, torch, cure):
    versions = {"torch": torch, "numpy": "2.0.1"}
    assert [clash.fixed_in for clash in clashes_on(platform) if clash.holds(versions.get)] == ([cure] if cure else [])


def test_the_live_table_is_that_of_this_system():
    code = "import sys; sys.platform = 'win32'; from trainwatch.machine.versions.clashes import CLASHES; print(CLASHES)"
    assert "'2.4.1'" in subprocess.check_output([sys.executable, "-c", f"import trainwatch; {code}"], text=True)


def test_a_pasted_clash_goes_by_the_system_of_the_text():
    error, versions = "RuntimeError: Numpy is not available", "torch==2.3.1\nnumpy==2.0.0"
    card = paste(error, before=versions, file=r"C:\Users\ada\train.py")
    assert card.title.startswith("On Windows") and card.advice.startswith("Upgrade to torch 2.4.1 or later")
    assert paste(error, before=versions, file="/home/ada/train.py").rule != "version-clash"


@pytest.mark.parametrize(
    ("name", "lacking", "having"),
    [
        ("get_cmap", ["3.9.0", "3.11.0"], ["3.8.4", "3.9.1", "3.10.8"]),
        ("bool", ["1.24.0", "1.26.4"], ["1.23.5", "2.0.0"]),
        ("CuDNNLSTM", ["2.4.3", "2.13.1", "3.0.0"], ["2.3.1", "2.6.0", "2.12.0"]),
        ("progress_bar_refresh_rate", ["1.7.0", "1.9.5", "2.0.0"], ["1.6.5"]),
        ("terminate_on_nan", ["1.7.0"], ["1.6.5"]),
        ("test_dataloaders", ["1.6.0"], ["1.5.10"]),
        ("every_n_val_epochs", ["1.6.0"], ["1.5.10"]),
        ("gpus", ["2.0.0"], ["1.9.5"]),
    ],
)
def test_an_entry_holds_for_just_the_releases_that_lack_it(monkeypatch, name, lacking, having):
    for version in (*lacking, *having):
        monkeypatch.setattr(removals, "current", lambda library, version=version: version)
        assert any(removals.in_force(name)) == (version in lacking), version


@pytest.mark.parametrize(
    ("stated", "title", "pin"),
    [
        ("matplotlib 3.9.0", "matplotlib 3.9.0 removed", "`matplotlib>=3.9.1,<3.11`"),
        ("matplotlib 3.11.0", "matplotlib 3.11 removed", "`matplotlib<3.11`"),
    ],
)
def test_get_cmap_was_removed_twice(stated, title, pin):
    card = paste("AttributeError: module 'matplotlib.cm' has no attribute 'get_cmap'", before=stated)
    assert card.title.startswith(title) and pin in card.advice and "matplotlib.pyplot.get_cmap" in card.explanation


@pytest.mark.parametrize(
    ("code", "error", "says"),
    [
        ("plt.hist(x, normed=True)", "AttributeError: 'Rectangle' object has no property 'normed'", "`density=`"),
        ("s.astype(kind)", "TypeError: Casting to unit-less dtype 'datetime64' is not supported.", "datetime64[ns]"),
        ("df.dropna(1)", "TypeError: dropna() takes 1 positional argument but 2 were given", "`axis=`"),
        ("df.pivot(a, b)", "TypeError: pivot() takes 1 positional argument but 3 were given", "`index=`"),
        ("s.str.split(a, 1)", "TypeError: split() takes from 1 to 2 positional arguments but 3 were given", "`n=`"),
        (
            "Trainer(weights_summary=None)",
            "TypeError: __init__() got an unexpected keyword argument 'weights_summary'",
            "pin `pytorch_lightning<1.7`",
        ),
    ],
)
def test_a_row_is_found_in_the_words_of_its_release(code, error, says):
    card = paste(error, code)
    assert card.rule == "removed-api" and says in f"{card.explanation} {card.advice}"


def test_a_split_of_the_users_own_is_not_taken_for_that_of_pandas():
    error = "TypeError: split() takes from 1 to 2 positional arguments but 3 were given"
    assert paste(error, "train, test = split(x, y, 0.8)").rule != "removed-api"
