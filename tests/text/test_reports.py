"""Whole reports, where the answer needs more than the error's own line."""

import pytest

import trainwatch

EMPTY = """\
Traceback (most recent call last):
  File "masks.py", line 12, in load
    low = np.array(cv2.imread(path)).min()
ValueError: zero-size array to reduction operation minimum which has no identity
"""
SCALAR = """\
Traceback (most recent call last):
  File "pad.py", line 8, in collate
    {}
TypeError: expected np.ndarray (got numpy.float32)
"""
MXNET = "Error in exec$update() : Incompatible attr in node  at 0-th output: expected [{}], got [{}]\n\n"
CUDA = "C:\\Program Files\\NVIDIA GPU Computing Toolkit\\CUDA\\v{}\\bin;"


def only(text):
    (found,) = trainwatch.explain(text)
    return found


def test_an_empty_array_after_libpngs_line_is_the_symptom_of_a_truncated_file():
    found = only(f"step 80\nlibpng error: Read Error\n{EMPTY}")
    assert (found.rule, found.culprit.line) == ("damaged-sample", 12)
    assert "truncated" in found.title and "symptom" in found.explanation and "cv2.imread" in found.advice
    assert only(EMPTY).rule == "empty-array"


def test_a_decoders_line_from_long_before_is_another_fault():
    text = "libpng error: Read Error\n" + "step 80\n" * 50 + EMPTY
    assert [each.rule for each in trainwatch.explain(text)] == ["damaged-sample", "empty-array"]


def test_a_loop_over_one_flat_array_is_named_with_its_shape():
    found = only(SCALAR.format("parts = [torch.from_numpy(w) for w in waves]") + "\nwaves.shape gives (640,)")
    assert found.title == "`waves` is one 1-D array, so each `w` is a scalar and not an array"
    assert "not a version problem" in found.explanation and found.evidence[0].value == "(640,)"
    assert "1-D" not in only(SCALAR.format("label = torch.from_numpy(score)")).title


def test_a_factor_that_holds_over_runs_is_called_so():
    assert only(MXNET.format(5, 15) + MXNET.format(20, 60)).title.endswith(
        "3 times as many rows as the batch in every run"
    )
    assert "times" not in only(MXNET.format(5, 15) + MXNET.format(20, 15)).title


def test_a_second_cuda_on_the_path_follows_the_error():
    error = "ai.djl.engine.EngineException: Check failed: interp should be 1 for using Resize on GPU.\n\nPath: "
    resize, cudas = trainwatch.explain(error + CUDA.format("12.1") + CUDA.format("11.3"))
    assert "-Dai.djl.default_engine=PyTorch" in resize.advice
    assert (cudas.rule, cudas.title[-13:]) == ("several-cudas", "12.1 and 11.3")
    assert only(error + CUDA.format("12.1") * 2).rule == "mxnet-gpu-resize"


@pytest.mark.parametrize(
    "scores",
    [
        "val negatives: accuracy 9890/9900\nval positives: accuracy {}/100\n",
        "precision recall f1-score support\n\n"
        "ok 0.99 1.00 0.99 9900\nfraud 0.30 0.{:02} 0.05 100\n\naccuracy 0.99 10000",
    ],
)
def test_a_high_accuracy_that_hides_a_rare_class(scores):
    assert "hides that only 3 of 100" in only(scores.format(3)).title
    assert trainwatch.explain(scores.format(71)) == []


def test_a_loss_that_stays_nan():
    assert only("loss: 0.71\nloss: 9.50\nloss: nan\nloss: nan\n").title.endswith("9.50")
    assert trainwatch.explain("loss: nan\nloss: 0.71\nloss: 0.52\n") == []


def test_a_package_list_that_contradicts_the_error_is_another_environment():
    found = only(f"Python: 3.10.4\nnumpy: 1.26.0\n{EMPTY}\nI also tried Python 3.8:\nnumpy==1.19.5\npandas==1.1.0")
    assert found.details[0].value == "python 3.10.4, numpy 1.26.0"


FILLER = "saved a checkpoint\n" * 10_000


@pytest.mark.parametrize("shift", [0, 8297])
def test_a_long_log_keeps_its_last_finite_loss(shift):
    text = "." * shift + "\n" + "loss 0.5\n" * 10_000 + "loss 987.0\n" + "loss nan val_loss 0.25\n" * 10_000
    assert only(text).title.endswith("987.0")
    assert only(text + FILLER).title.endswith("987.0")
    assert trainwatch.explain(text + "loss 0.4\n" + FILLER) == []


def test_a_long_log_keeps_its_last_scores_and_its_search_path():
    scores = "val negatives: accuracy 9890/9900\n" + FILLER + "val positives: accuracy {}/100\n" + FILLER
    assert "only 3 of 100" in only(scores.format(71) + scores.format(3)).title
    assert trainwatch.explain(scores.format(3) + scores.format(71)) == []
    path = f"Path: {CUDA.format('12.1')}{CUDA.format('11.3')}\n"
    assert trainwatch.explain(FILLER + path + FILLER + EMPTY)[-1].rule == "several-cudas"


def test_megabytes_of_errors_do_not_hide_the_last_loss():
    skipped = ("loss 0.5 " + "." * 2000 + "\nOSError: sample 7 was skipped\n") * 600
    assert trainwatch.explain(skipped + FILLER + "loss 3e+20\nloss nan\nloss nan\n")[-1].title.endswith("3e+20")
