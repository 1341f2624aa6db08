"""Each kind of traceback gives its error, its place and its order."""

import json
import traceback

import pytest
from pastes import IPYTHON_7, IPYTHON_8, ONE_ERROR, PLAIN, QUOTING, WORKER

import trainwatch
from trainwatch.logs import read_text


def errors(text):
    return [(each.error.type, each.error.message) for each in trainwatch.explain(text)]


def site(text):
    culprit = trainwatch.explain(text)[0].culprit
    return culprit.cell or culprit.file, culprit.line, culprit.source


def test_the_culprit_is_the_innermost_line_of_the_users_code():
    assert site(PLAIN) == ("/home/ada/birds/train.py", 61, "scores = self.head(features)")
    assert site(IPYTHON_7) == (12, 4, "model.fit(images, labels, epochs=3)")
    assert site(IPYTHON_8) == (4, 7, "return forest.predict(rows)")
    assert site(WORKER) == ("C:\\work\\data.py", 17, "path = self.paths[index]")


def test_a_reading_fills_its_sentences_from_the_message():
    (found,) = trainwatch.explain(PLAIN)
    assert found.rule == "linear-width"
    assert "needs 3136 features but receives 1568" in found.title


def test_an_error_without_a_rule_still_gets_a_diagnosis():
    (found,) = trainwatch.explain(
        'Traceback (most recent call last):\n  File "a.py", line 1, in f\n    g()\nzoo.Oops: ha'
    )
    assert (found.rule, found.error.type, found.error.message) == (None, "Oops", "ha")


@pytest.mark.parametrize("name", ONE_ERROR)
def test_one_error_is_read(name):
    text, *error = ONE_ERROR[name]
    assert errors(text) == [tuple(error)]


def test_a_healthy_log_has_no_error():
    log = (
        "MeanAbsoluteError: 0.31 - loss: 0.2\ntrain error: 0.1\nlib.py:3: UserWarning: slow\n"
        "    except KeyError:\n    raise ValueError('no')\n0 tests failed\n"
    )
    assert trainwatch.explain(log) == []


def test_a_message_alone_is_read_only_if_it_is_unmistakable():
    assert trainwatch.explain("mat1 and mat2 shapes cannot be multiplied (2x3 and 4x5)")[0].rule == "linear-width"
    assert trainwatch.explain("'price'") == []


def test_a_chain_gives_its_root_cause_first():
    try:
        try:
            {}["depth"]
        except KeyError as error:
            raise RuntimeError("the settings are incomplete") from error
    except RuntimeError:
        text = traceback.format_exc()
    assert errors(text) == [("KeyError", "'depth'"), ("RuntimeError", "the settings are incomplete")]


def test_a_cause_inside_a_library_is_no_fault_of_its_own():
    inner = (
        'Traceback (most recent call last):\n  File "/env/site-packages/x.py", line 2, in f\n    g()\nTypeError: odd\n'
    )
    (found,) = trainwatch.explain(
        f"{inner}\nDuring handling of the above exception, another exception occurred:\n\n{PLAIN}"
    )
    assert (found.error.type, found.evidence[0].value) == ("RuntimeError", "TypeError: odd")


def test_a_group_gives_its_members():
    text = """\
  + Exception Group Traceback (most recent call last):
  |   File "a.py", line 9, in <module>
  |     run()
  | ExceptionGroup: tasks failed (2 sub-exceptions)
  +-+---------------- 1 ----------------
    | Traceback (most recent call last):
    |   File "a.py", line 2, in load
    |     int(text)
    | ValueError: bad row
    +---------------- 2 ----------------
    | OSError: disk gone
    +------------------------------------
"""
    assert errors(text) == [("ValueError", "bad row"), ("OSError", "disk gone")]


def test_a_pools_error_comes_once_with_the_workers_line():
    text = '''multiprocessing.pool.RemoteTraceback:
"""
Traceback (most recent call last):
  File "job.py", line 3, in work
    return 1 / size
ZeroDivisionError: division by zero
"""

The above exception was the direct cause of the following exception:

Traceback (most recent call last):
  File "job.py", line 8, in <module>
    pool.map(work, sizes)
ZeroDivisionError: division by zero
'''
    assert errors(text) == [("ZeroDivisionError", "division by zero")]
    assert site(text) == ("job.py", 3, "return 1 / size")


@pytest.mark.parametrize("rule", QUOTING)
def test_the_error_inside_a_keras_message_is_read(rule):
    (found,) = trainwatch.explain(QUOTING[rule])
    assert (found.rule, found.culprit.source) == (rule, "model.fit(x, y)")


def test_a_saved_notebook_gives_the_errors_of_its_outputs():
    outputs = [
        {"output_type": "error", "ename": "NotFittedError", "evalue": "ignored", "traceback": IPYTHON_8.splitlines()},
        {"output_type": "stream", "text": PLAIN.splitlines(keepends=True)},
    ]
    cells = [{"cell_type": "markdown", "source": "ValueError: only prose"}, {"cell_type": "code", "outputs": outputs}]
    assert errors(json.dumps({"cells": cells}, indent=1)) == errors(IPYTHON_8) + errors(PLAIN)


def test_a_notebook_over_the_limit_is_read_without_its_images_or_refused(monkeypatch):
    def notebook(output):
        error = {"output_type": "error", "traceback": IPYTHON_8.splitlines()}
        return json.dumps({"cells": [{"cell_type": "code", "outputs": [output] * 200 + [error]}]})

    monkeypatch.setattr("trainwatch.logs.notebooks._LARGEST", 1_000_000)
    image = {"output_type": "display_data", "data": {"image/png": "iVBORw0K+/" * 1000 + "=\n"}}
    assert errors(notebook(image)) == errors(IPYTHON_8)
    with pytest.raises(ValueError, match="over the limit of 1 MB"):
        errors(notebook({"output_type": "stream", "text": "step 1 ok\n" * 1000}))


def test_the_same_message_at_another_line_is_another_fault():
    assert len(read_text(PLAIN + PLAIN.replace("32x", "16x")).failures) == 1
    assert len(read_text(PLAIN + PLAIN.replace("line 61", "line 75")).failures) == 2


def test_secrets_are_masked(monkeypatch):
    monkeypatch.setenv("STORE_PASSWORD", "plum-jam-77")
    token = "hf_" + "a1B2" * 8
    text = PLAIN.replace("self.head(features)", f"login('{token}')") + "\nOSError: plum-jam-77 was refused"
    shown = json.dumps([each.to_dict() for each in trainwatch.explain(text)])
    assert "was refused" in shown
    assert token not in shown
    assert "plum-jam-77" not in shown
