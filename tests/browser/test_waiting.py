"""The cells that a crash has kept from running."""

import pytest
from lab import BUILD, LOAD, PANEL, TRAIN
from playwright.sync_api import expect

pytestmark = [pytest.mark.xdist_group("browser"), pytest.mark.long]


def logs(*names):
    return [f"log.append({name!r})" for name in names]


def test_run_all_goes_on_without_the_cells_that_were_run_or_deleted_and_stops_at_an_edited_one(lab):
    lab.crash(LOAD, BUILD, TRAIN, *logs("a", "run since", "deleted", "b", "edited", "behind it"))
    lab.run(4)
    lab.set_text(7, "log.append('half written')")
    lab.on_cell(5, "delete-cell")
    lab.page.evaluate(f"{PANEL}.content.scrollToItem(2)")
    lab.click("Apply fix")
    assert lab.evaluate("log") == "['build', 'run since', 'train', 'a', 'b']"
    lab.sees("A cell that was waiting has been edited since.")


def test_queued_cells_follow_in_their_order_after_a_second_crash_and_only_once(lab):
    cell = "print('one')\nassert width == 4\nprint('two')\nassert width > 9\nprint('three')"
    lab.create(LOAD, BUILD, cell, *logs("a", "not queued", "b"))
    with lab.busy():
        lab.start(0, 1, 2, 5, 3)
    lab.settle()
    lab.evaluate("plant([('three', '> 9', '> 1')])")
    lab.click("Apply fix")
    assert lab.shown(2) == ["one\ntwo\n", "AssertionError", "card", "[Apply fix]", "Fix applied.", "[Undo]"]
    assert lab.evaluate("log") == "['build']"

    lab.click("Apply fix")
    assert lab.shown(2) == ["one\ntwo\nthree\n", "Fix applied.", "[Undo]"]
    assert lab.evaluate("log") == "['build', 'b', 'a']"

    lab.click("Undo")
    lab.click("Apply fix")
    assert (lab.shown(2)[0], lab.evaluate("log")) == ("one\ntwo\nthree\n", "['build', 'b', 'a']")

    lab.click("Undo")
    lab.click("Undo")
    assert (lab.shown(2), lab.texts[2]) == (["one\n", "AssertionError", "card", "[Apply fix]"], cell)


def test_nothing_follows_an_edit_alone_or_a_later_run_of_the_failed_cell(lab):
    build = "import subprocess, sys\nwidth = 3  # größe\ndone = subprocess.run([sys.executable, '-V', str(width)])"
    lab.crash(LOAD, build, "assert done.args[-1] == '4'", *logs("next"))
    lab.click("Edit only")
    lab.sees("Nothing has run, because")
    assert lab.texts[1] == build.replace("3", "4")
    assert lab.shown(2)[1:] == ["[Undo]"]
    assert lab.evaluate("width, log") == "(3, [])"
    expect(lab.page.locator(".jp-Cell.jp-mod-dirty")).to_have_count(1)

    lab.click("Undo")
    lab.set_text(1, BUILD)
    lab.set_text(2, TRAIN)
    lab.run_all()
    lab.run(2)
    lab.click("Apply fix")
    assert lab.evaluate("log") == "['build', 'train']"


def test_a_cell_that_is_run_again_while_it_goes_on_shows_only_its_new_run(lab):
    wait = """
import os, time
assert width == 4
print('going on', flush=True)
while not os.path.exists('on'): time.sleep(0.02)"""
    lab.crash(LOAD, BUILD, wait, *logs("next"))
    lab.button("Apply fix").click()
    expect(lab.output(2)).to_have_text("going on")
    lab.start(2)
    lab.file("on").touch()
    lab.settle()
    assert (lab.shown(2), lab.evaluate("log")) == (["going on\n"], "['build']")
    expect(lab.prompt(2)).to_have_text("[4]:")


def test_a_cell_that_awaits_goes_on_and_a_waiting_cell_that_fails_has_the_rest_behind_it(lab):
    cell = "import asyncio\nassert width == 4\nawait asyncio.sleep(0)\nlog.append('awaited')"
    lab.crash(LOAD, BUILD, cell, "import time\ntime.sleep(0.3)\nassert width > 9  # again", *logs("last"))
    lab.evaluate("plant([('again', '> 9', '> 1')])")
    lab.click("Apply fix")
    lab.click("Apply fix")
    assert lab.evaluate("log") == "['build', 'awaited', 'last']"
