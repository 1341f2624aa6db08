"""Old code on a library that trainwatch has never heard of, and the pins of the project around it."""

import pytest
from crashes import Case, cases, near_miss, run_cells, verify

LIBRARY = """
import importlib, os, sys
from pathlib import Path
def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    importlib.invalidate_caches()
write({f"venv/site-packages/{name}": text for name, text in {
    "pantry-3.0.dist-info/METADATA": "Name: pantry\\nVersion: 3.0\\n",
    "pantry/__init__.py": "from .core import Shelf",
    "pantry/core.py": "import io\\nRAW = 1\\nclass Shelf: pass",
    "pantry/compat.py": "",
    "pantry_plus.py": "from pantry.core import Gone",
    "pantry/units.py": "def to_grams(ounces): return 28 * ounces\\ndef load(path): return 'units'",
    "pantry/tools/__init__.py": "",
    "pantry/tools/_sieves.py": "def sift(flour): return flour[::2]",
    "pantry/jars.py": "def make_label(): return 'jar'",
    "pantry/tins.py": "def make_label(): return 'tin'",
}.items()})
for name in [name for name in sys.modules if name.startswith(("pantry", "kitchen"))]:
    del sys.modules[name]
sys.path[:] = [os.getcwd(), os.path.abspath("venv/site-packages"), *(p for p in sys.path if "venv/site" not in p)]
"""
PROJECT = {
    "requirements.txt": "pantry==1.2\nnumpy<1\n",
    "kitchen/__init__.py": "",
    "kitchen/store.py": "from pantry.core import BytesType, RAW, BytesIO, Gone\nPACKED = BytesIO(BytesType(RAW))",
    "kitchen/app.py": "from kitchen.store import PACKED\ndef main(): return PACKED.read()",
    "kitchen/later.py": "from pantry.core import BytesType\nKIND = BytesType",
    "kitchen/ready.py": "try:\n    from pantry.core import BytesType\nexcept ImportError:\n    pass",
}


@cases(
    Case(
        "relocated-name",
        "from pantry.core import TextType, RAW, BytesIO as Buffer, os",
        says=("pantry 3.0 has no `TextType`, `BytesIO` and `os` in `pantry.core`",),
        check="assert (TextType, RAW, Buffer().read(), os.sep) == (str, 1, b'', os.path.sep)",
    ),
    Case(
        "relocated-name",
        "from pantry.compat import range, string_types, cPickle, xrange\nfrom pantry.extern.packaging import version",
        check="assert xrange is range and string_types == (str,) and cPickle.dumps and version.parse",
    ),
    Case("relocated-name", "from pantry.core import to_grams\nn = to_grams(2)", check="assert n == 56"),
    Case("relocated-name", "from pantry.tools.sieves import sift", check="assert sift('ab') == 'a'"),
    Case("relocated-name", "import pantry.tools.units\nn = pantry.tools.units.to_grams(1)", check="assert n == 28"),
    Case("relocated-name", "import pantry.core\n---\nkind = pantry.core.BytesType", check="assert kind is bytes"),
    # The same name is not enough: a common word, two of a name, other arguments, a class that may have been its own.
    Case("relocated-name", "from pantry.core import load", choice=1, check="assert load(0) == 'units'"),
    Case("relocated-name", "from pantry.core import make_label", choice=2, check="assert make_label() == 'tin'"),
    Case("relocated-name", "from pantry.core import to_grams\ndef weigh(): to_grams(1, 'lb')", says=("not take",)),
    Case("relocated-name", "from pantry.core import Counter", says=("`collections.Counter` may be meant",)),
    Case("relocated-name", "import sklearn.nothing_like_it", says=("has no module `sklearn.nothing_like_it`",)),
    Case("relocated-name", "from pantry.tools.sieves import *", check="assert sift"),
    Case("relocated-name", "import pantry_plus", says=("pantry_plus imports `Gone` from `pantry.core`",)),
    Case("removed-api", "from torch._six import string_classes, inf", check="assert inf > 1e300 and string_classes"),
    near_miss("relocated-name", "from pantry.core import Shelff"),
    near_miss("relocated-name", "import pantry\n---\npantry.load"),
    near_miss("relocated-name", "write({'kitchen.py': ''})\n---\nfrom kitchen import BytesIO"),
)
def test_rule(wiped, case):
    verify(wiped, case, LIBRARY)


@pytest.fixture
def in_project(wiped):
    for name, text in PROJECT.items():
        (wiped.folder / name).parent.mkdir(exist_ok=True)
        (wiped.folder / name).write_text(text)
    wiped.check(LIBRARY)
    return wiped


@pytest.mark.parametrize("load", ["importlib.import_module(name)", "__import__(name, fromlist=['main'])"])
def test_an_import_deep_in_a_project(in_project, load):
    result = run_cells(in_project, f"def run(name):\n    return {load}.main()\n---\npacked = run('kitchen.app')")
    assert "`pantry==1.2` (requirements.txt, line 1), but 3.0 is installed" in result.text
    assert "other pins that differ: `numpy<1`" in result.text and result.card["culprit"]["file"].endswith("store.py")
    assert [patch["status"] for patch in result.card["patches"]] == ["verified"], result.text
    in_project.check("%trainwatch apply")
    in_project.check("import kitchen.later\nassert packed == bytes(1) and kitchen.later.KIND is bytes")
    assert (in_project.folder / "kitchen/ready.py").read_text() == PROJECT["kitchen/ready.py"]
    in_project.check("%trainwatch undo")
    assert all((in_project.folder / name).read_text() == text for name, text in PROJECT.items())


def card_with(kernel, requirements, cells):
    kernel.check(f"{LIBRARY}\nwrite({{'requirements.txt': {requirements!r}}})")
    return run_cells(kernel, cells)


def test_the_installation_of_a_loaded_library_is_only_written_down(wiped):
    result = card_with(wiped, "pantry[fast]>=1,<2", "from pantry.core import BytesIO")
    (patch,), (choice,) = result.card["patches"], result.card["choices"]
    assert patch["status"] == "verified" and choice["untried"] and choice["costs"][0]["kind"] == "environment"
    assert "restart the kernel" in choice["cost"] and "Undo does not" in choice["cost"]
    assert [edit["new"].strip() for edit in choice["edits"]] == ['%pip install "pantry[fast]>=1,<2"']
    assert "nothing has run" in str(wiped.run("%trainwatch apply 2").error)


def test_a_listed_package_is_installed_by_a_choice_and_the_cell_goes_on(wiped):
    result = card_with(wiped, "kitchen-scale==0.3", "turns = [1]\nimport kitchen_scale\nturns.append(2)")
    assert not result.card["patches"] and "`kitchen-scale==0.3` (requirements.txt, line 1)" in result.text
    assert not wiped.run("%trainwatch apply").ok
    pip = "lambda line: write({'kitchen_scale.py': f'LINE = {line!r}'})"  # no network is at hand
    wiped.check(f"get_ipython().register_magic_function({pip}, 'line', 'pip')")
    wiped.check("%trainwatch apply 1")
    wiped.check("assert kitchen_scale.LINE == 'install kitchen-scale==0.3' and turns == [1, 2]")


@pytest.mark.parametrize(
    ("requirements", "cell", "says"),
    [
        ("numpy==1.16.4", "import numpy\nnumpy.float", "has no build for Python"),
        ("numpy==1.24.1", "import numpy\nnumpy.float", "`numpy.float`"),  # that version has lost it too
        ("-i https://example.org/simple\nkitchen-timer", "import kitchen_timer", "takes it from another index"),
        ("pantry==1.2; touch x\npantry==1$(touch x)", "from pantry.core import BytesIO", "`io.BytesIO`"),
        ("pantry>=2", "from pantry.core import BytesIO", "`io.BytesIO`"),
    ],
)
def test_no_installation_is_offered(wiped, requirements, cell, says):
    result = card_with(wiped, requirements, cell)
    assert says in result.text and not result.card["choices"]


def test_a_pin_explains_an_unknown_keyword(wiped):
    result = card_with(wiped, "pantry==1.2", "from pantry.units import to_grams\nto_grams(1, rounded=True)")
    assert result.card["rule"] == "unknown-keyword"
    assert "%pip install pantry==1.2" in result.card["choices"][-1]["title"]


def test_the_doctor_in_a_notebook(in_project):
    printed = in_project.run("%trainwatch doctor").printed
    assert "later.py, line 1: pantry 3.0 has no `pantry.core.BytesType`" in printed
    assert "is not a folder" in str(in_project.run("%trainwatch doctor nowhere").error)
