"""A patch may put a magic before the failing statement."""

import pytest

from trainwatch.notebook.source import Source
from trainwatch.plan.edits import insert_magic


def test_the_click_runs_the_magic_once_and_goes_on(wiped):
    wiped.check("import os\nturns = []")
    wiped.plant("turns.append", "size =", "%env TILE_SIZE=8\nsize =")
    assert not wiped.run("turns.append(1)\nsize = os.environ['TILE_SIZE']").ok
    wiped.check("%trainwatch apply")
    assert wiped.evaluate("(turns, size)") == ([1], "8")
    wiped.check("%trainwatch undo")
    assert wiped.evaluate("'TILE_SIZE' in os.environ") is False


def test_a_search_for_files_runs_again_in_the_new_folder(wiped):
    (wiped.folder / "project").mkdir()
    (wiped.folder / "project" / "a.txt").touch()
    wiped.plant("glob.glob", "names =", f"%cd {(wiped.folder / 'project').as_posix()}\nnames =")
    wiped.check("import glob, os\nnames = glob.glob('*.txt')")
    assert not wiped.run("first = names[0]").ok
    wiped.check("%trainwatch apply")
    assert wiped.evaluate("first") == "a.txt"
    wiped.check("%trainwatch undo")
    assert wiped.evaluate("os.getcwd()") == str(wiped.folder)


@pytest.mark.parametrize(
    ("text", "line", "expected"),
    [
        ("a = 1\nfor n in a:\n    b = n", 3, "a = 1\n%pwd\nfor n in a:\n    b = n"),
        ("a = (1,\n     2); b = 3", 2, "%pwd\na = (1,\n     2); b = 3"),
        ("%%time\r\n@wrap\r\ndef f(): pass", 3, "%%time\r\n%pwd\r\n@wrap\r\ndef f(): pass"),
        ("  a = 1\n  b = 2", 2, "  a = 1\n  %pwd\n  b = 2"),
    ],
)
def test_the_magic_gets_a_line_of_its_own_at_the_top_level(text, line, expected):
    change = insert_magic(Source(text), line, "%pwd")
    assert change.source.edited([(change.start, change.end, change.new)]).text == expected
