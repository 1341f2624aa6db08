"""The card of `%%gpumem` for a step that does not fit."""

import pytest
from lab import LOAD
from training_cells import DATA, LOADER, LOOP, MODEL

pytestmark = [pytest.mark.xdist_group("browser"), pytest.mark.long]

FORECAST = f"%%gpumem --capacity 16MiB\n{LOOP}"
STATE = "loader.batch_size, len(optimizer.state)"


def test_a_click_edits_both_cells_and_trains_nothing(lab):
    lab.create(LOAD, DATA.format(length=64), LOADER, MODEL, FORECAST)
    lab.run_all()
    lab.click("Apply choice 1 (not verified)")
    lab.sees("Fix applied")
    assert lab.texts[2].startswith("BATCH = 32") and lab.texts[4].startswith("%%gpumem")
    assert "(loss / 2).backward()" in lab.texts[4] and lab.evaluate(STATE) == "(32, 0)"
    lab.click("Undo")
    lab.sees("Fix undone")
    assert (lab.texts[2], lab.texts[4], lab.evaluate(STATE)) == (LOADER, FORECAST, "(64, 0)")
