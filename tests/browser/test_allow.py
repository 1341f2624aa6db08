import pytest

pytestmark = pytest.mark.xdist_group("browser")

READER = """
import ctypes, ctypes.util
native = ctypes.CDLL(ctypes.util.find_library("c") or "msvcrt")
def read(path):
    return native.atoi(open(path, "rb").read())
"""


def test_the_card_that_follows_an_allowed_call_has_a_button_that_works(lab):
    lab.file("site-packages").mkdir()
    lab.file("site-packages/gauges.py").write_text(READER)
    lab.file("gauge.txt").write_text("16")
    load = "%load_ext trainwatch\n%config Trainwatch.trial_seconds = 30"
    imports = "import math, sys\nsys.path.append('site-packages')\nimport gauges"
    lab.crash(load, imports, "side = gauges.read('gauge.txt') + math.sqtr(16)\nprint(side)")
    lab.click("Try with gauges.read allowed")
    lab.sees("runs to the end of the cell")
    assert lab.shown(2) == ["AttributeError", "card", "[Apply fix]"]
    lab.click("Apply fix")
    assert "math.sqrt(16)" in lab.texts[2] and lab.shown(2)[:2] == ["20.0\n", "Fix applied."]
