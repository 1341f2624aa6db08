"""The notebook or the kernel is no longer as the card found it."""

import pytest
from lab import APPLIED, BUILD, CRASHED, FIXED, LOAD, PANEL, TRAIN
from playwright.sync_api import expect

pytestmark = [pytest.mark.xdist_group("browser"), pytest.mark.long]

NEXT = "log.append('next')"


def test_an_edited_split_deleted_or_locked_cell_stops_the_click_and_a_moved_one_does_not(lab):
    def refused(reason):
        texts = lab.texts
        lab.click("Apply fix")
        lab.sees(reason)
        assert (lab.texts, lab.evaluate("width, log")) == (texts, "(3, ['build'])")

    lab.crash(LOAD, BUILD, TRAIN)
    lab.set_text(1, "width = 30")
    refused("Cell 2 has changed since the patch was made. Run the failed cell again for a new card.")
    lab.set_text(1, BUILD)

    lab.on_cell(1, "delete-cell")
    refused("Cell 2 is no longer there.")
    lab.command("notebook:undo-cell-action")

    lab.page.evaluate(f"{PANEL}.content.widgets[1].model.setMetadata('editable', false)")
    refused("is read-only. Make it editable, and click again.")
    lab.page.evaluate(f"{PANEL}.content.widgets[1].model.deleteMetadata('editable')")

    lab.page.evaluate(f"{PANEL}.content.widgets[2].editor.setCursorPosition({{line: 1, column: 0}})")
    lab.on_cell(2, "split-cell-at-cursor")
    refused("Cell 3 has changed since the patch was made.")
    lab.on_cell(2, "delete-cell")
    lab.set_text(2, TRAIN)
    assert lab.shown(2) == CRASHED

    lab.on_cell(2, "move-cell-up")
    lab.click("Apply fix")
    assert (lab.shown(1), lab.texts) == (APPLIED, [LOAD, TRAIN, FIXED])


def test_a_click_waits_for_a_busy_kernel_and_looks_at_the_cells_again(lab):
    lab.crash(LOAD, BUILD, TRAIN, NEXT)
    with lab.busy():
        lab.button("Apply fix").click()
        lab.sees("Waiting for the kernel…")
        expect(lab.button("Apply fix")).to_be_disabled()
        lab.set_text(1, "width = 31")
    lab.sees("A cell has changed since the click, so nothing was done.")
    assert (lab.shown(2), lab.texts[1], lab.evaluate("width")) == (CRASHED, "width = 31", "3")

    lab.set_text(1, BUILD)
    with lab.busy():
        lab.button("Apply fix").click()
        lab.start(3)  # it is ahead of the fix in the queue, and must not follow it too
    lab.settle()
    assert (lab.shown(2), lab.evaluate("log")) == (APPLIED, "['build', 'next', 'train']")


def test_a_card_from_an_earlier_kernel_does_nothing_and_its_waiting_cells_are_forgotten(lab):
    lab.crash(LOAD, BUILD, TRAIN, NEXT)
    lab.restart()
    for load_again in (False, True):
        if load_again:
            lab.run(0)
            lab.run(1)
        lab.click("Apply fix")
        lab.sees("This card is from an earlier session. Run the cell again for a new one.")
        assert (lab.shown(2), lab.texts[1]) == (CRASHED, BUILD)
    lab.run(2)
    lab.click("Apply fix")
    assert lab.evaluate("log") == "['build', 'train']"


def test_notebook_7_and_jupyterlab_on_one_kernel_each_edit_once_and_nothing_runs_twice(lab, new_lab):
    lab.create(LOAD, BUILD, TRAIN, NEXT, "log.append('last')")
    second = new_lab(app="notebook")
    second.open(lab.name)
    second.run_all()
    lab.run(3)
    second.click("Apply fix")
    assert (second.shown(2), second.evaluate("log")) == (APPLIED, "['build', 'next', 'train', 'last']")
    lab.settle()
    assert lab.texts[1] == second.texts[1] == FIXED
    second.click("Undo")
    second.sees("Undo would lose that work")

    # Now both tabs have the card, and both click before the kernel answers either.
    second.set_text(1, BUILD)
    second.run_all()
    second.command("docmanager:save")
    lab.page.evaluate(f"{PANEL}.context.revert()")
    with lab.busy():
        for tab in (second, lab):
            tab.button("Apply fix").click()
            tab.flush()
    for tab in (second, lab):
        tab.settle()
        expect(tab.button("Undo")).to_be_visible()
        expect(tab.button("Apply fix")).to_be_hidden()
        assert tab.texts[1] == FIXED
    # Only the tab that ran all knows of the waiting cells, and either click may have been the first.
    assert lab.evaluate("log") in ("['build', 'train', 'next', 'last']", "['build', 'train']")
