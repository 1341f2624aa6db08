import sys

import pytest
from playwright.sync_api import expect

pytestmark = [
    pytest.mark.xdist_group("browser"),
    pytest.mark.skipif(sys.version_info < (3, 10), reason="the old name is still there"),
]

INSTALL = """
%load_ext trainwatch
import collections, os, sys
os.makedirs("site-packages", exist_ok=True)
with open("site-packages/ancient.py", "w") as file:
    file.write("import collections\\ndef is_list(v): return isinstance(v, collections.Sequence)")
sys.path.append(os.path.abspath("site-packages"))
import ancient
"""


@pytest.mark.parametrize("page", ["lab", "plain_lab"])
def test_a_click_installs_a_shim_and_undo_removes_it(request, page):
    lab = request.getfixturevalue(page)
    lab.create(INSTALL, "print('answer', ancient.is_list([]))")
    lab.run_all()
    lab.button("Apply fix").click()
    expect(lab.output(1)).to_contain_text("answer True")
    lab.button("Undo").click()
    lab.sees("Fix undone.")
    assert lab.evaluate("hasattr(collections, 'Sequence')") == "False"
