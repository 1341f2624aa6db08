"""A failed `%%bash` cell gets a card that reads its output, and is otherwise as without trainwatch."""

import os
import sys
import time

import pytest
from kernels import CARD

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="a POSIX shell")

PYTHON = f"{sys.executable} -S"
KILL = f"{PYTHON} -c 'import os; os.kill(os.getpid(), 9)'"


@pytest.fixture
def kernel(wiped):
    (wiped.folder / "train.py").write_text("print('epoch 1')\nsizes = [1, 2]\nprint(sizes[2])\n")
    (wiped.folder / "run.sh").write_text("echo\ntorchrunn\n")
    return wiped


def cards(result):
    assert "/trainwatch/" not in result.printed, result.printed
    return [data[CARD] for data in result.bundles(CARD)]


def line_in_the_cell(card):
    span = card["failed_at"]
    return span["line"] if span and span["file"] is None else None


FAILING = {
    "traceback": (f"%%bash\necho\n{PYTHON} train.py", "index-out-of-range", 3, "train.py, line 3"),
    "kept output": (f"%%bash --err e\n{PYTHON} train.py\n", "index-out-of-range", 2, "train.py, line 3"),
    "python": (f"%%script {PYTHON}\nx = {{}}\nx['b']", "missing-key", 3, "x['b']"),
    "here document": (f"%%bash\necho\n{PYTHON} - <<END\npass\nimport torchh\nEND", "module-missing", 5, "`torchh`"),
    "command": ("\n%%bash\necho torchrunn\ntorchrunn a", "command-not-found", 4, "the command `torchrunn`"),
    "command in sh": ("%%sh\necho\ntorchrunn a", "command-not-found", 3, "the command `torchrunn`"),
    "command in a file": ("%%bash\necho\necho\nbash run.sh", "command-not-found", 4, "the command `torchrunn`"),
    "inner shell": ("%%bash\necho $HOME\nbash -c torchrunn", "command-not-found", 3, "the command `torchrunn`"),
    "file": ("%%bash\nset -e\ncat trian.py\necho", "file-missing", 3, "nearest name: `train.py`"),
    "script": (f"%%script bash\necho\n{PYTHON} fit.py", "file-missing", 3, "fit.py` does not exist"),
    "folder": ("%%sh\nset -e\nD=gone\ncd $D\necho", "file-missing", 4, "`gone` does not exist"),
    "permission": ("%%bash\n./run.sh", None, 2, "no permission for `./run.sh`"),
    "variable": ("%%bash\nset -u\necho $rate\necho", None, 3, "`rate` is not set"),
    "syntax": ("%%bash\nif true; then\nfi\necho", None, 3, "cannot parse"),
    "killed": (f"%%bash\nset -e\n{KILL}\necho", "process-killed", 3, "137, which a shell gives when SIGKILL"),
    "killed in sh": (f"%%sh\necho\n{KILL}", "process-killed", 3, "SIGKILL"),
    "exit": ("%%bash\necho 'no GPU' >&2\nexit 3\necho", None, 3, "last on stderr: `no GPU`"),
    "silent": ("%%bash\necho\ngrep -q zebra \\\n  train.py", None, 3, "exit status 1"),
    "line unknown": ("%%bash\nset -e\nfalse\necho", None, None, "`set -x`"),
}


@pytest.mark.parametrize(("cell", "rule", "line", "words"), FAILING.values(), ids=FAILING)
def test_the_card_has_the_cause_and_the_line(kernel, cell, rule, line, words):
    result = kernel.run(cell)
    assert result.reply["ename"] == "CalledProcessError"
    assert [(card["rule"], line_in_the_cell(card)) for card in cards(result)] == [(rule, line)], result.text
    assert words in result.text


@pytest.mark.parametrize("end", ["grep -q zebra train.py", "echo 'no GPU' >&2; exit 3"])
def test_an_error_that_the_script_has_survived_is_not_why_it_failed(kernel, end):
    found = cards(kernel.run(f"%%bash\nrm old.txt\n{end}"))
    assert [(card["rule"], line_in_the_cell(card)) for card in found] == [(None, 3), ("file-missing", 2)]


@pytest.mark.parametrize(
    ("body", "rules"),
    [
        (f"{PYTHON} train.py\necho done", ["index-out-of-range"]),
        (f"{PYTHON} train.py || true", []),
        (f"{PYTHON} train.py 2> log.txt\ncat log.txt", []),
        ("rm old.txt\necho done", []),
    ],
    ids=["crashed", "expected", "an old log", "harmless"],
)
def test_a_cell_that_passes_gets_a_card_only_for_a_crash(kernel, body, rules):
    assert [card["rule"] for card in cards(kernel.check(f"%%bash\n{body}"))] == rules


def test_the_output_and_the_reply_are_the_same(kernel):
    def seen(result):
        streams = [message["content"] for message in result.messages if message["msg_type"] == "stream"]
        texts = ["".join(each["text"] for each in streams if each["name"] == name) for name in ("stdout", "stderr")]
        return texts, result.error, result.reply["traceback"]

    cell = f"%%bash\n{PYTHON} train.py"
    kernel.check("import sys\nstreams = sys.stdout, sys.stderr")
    watched = kernel.run(cell)
    kernel.check("assert streams == (sys.stdout, sys.stderr)\n%unload_ext trainwatch")
    plain = kernel.run(cell)
    kernel.check("%load_ext trainwatch")
    assert (seen(plain), plain.card) == (seen(watched), None)


def test_a_secret_in_the_script_is_masked(kernel):
    token = "hf_" + "abcdefgh" * 4
    assert token not in str(cards(kernel.run(f"%%bash\nhf_login --token {token}")))


def test_an_interrupted_script_gets_no_card(kernel):
    request = kernel.send("%%bash\ntouch started\nexec sleep 20")
    kernel.collect(request, until=lambda _: _appears(kernel.folder / "started"))
    kernel.interrupt()
    assert not cards(kernel.collect(request))


def _appears(path):
    while not os.path.exists(path):
        time.sleep(0.01)
    return True
