"""Against folders of package metadata. No GPU is at hand, so the driver is a stand-in."""

import json
import sys
import types

import pynvml
import pytest

import trainwatch.evidence.project.audit  # noqa: F401 (before the path is cut)
from trainwatch.evidence.project import files
from trainwatch.frontends.doctor import doctor


@pytest.fixture
def examine(tmp_path, monkeypatch, capsys):
    site = tmp_path / "site-packages"
    site.mkdir()

    def run(*packages, build="None", driver_cuda=None, library=(), project=()):
        write(tmp_path / "project", {"README": "", **dict(project)})
        write(site, dict(library))
        for name, version, *needs in packages:
            folder = site / f"{name.replace('-', '_')}-{version}.dist-info"
            folder.mkdir()
            lines = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {text}" for text in needs)]
            (folder / "METADATA").write_text("\n".join(lines))
        (site / "torch").mkdir()
        (site / "torch" / "version.py").write_text(f"cuda: Optional[str] = {build}\nhip = None\n")
        with monkeypatch.context() as patch:
            patch.setitem(sys.modules, "pynvml", nvml(driver_cuda))
            patch.setattr(sys, "path", [str(site), *(p for p in sys.path if "-packages" not in p)])
            return doctor(str(tmp_path / "project")), capsys.readouterr().out

    return run


def write(folder, texts):
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def nvml(cuda):
    def start():
        if cuda is None:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_LIBRARY_NOT_FOUND)

    return types.SimpleNamespace(
        NVMLError=pynvml.NVMLError,
        nvmlInit=start,
        nvmlShutdown=lambda: None,
        nvmlSystemGetDriverVersion=lambda: b"500.1",
        nvmlSystemGetCudaDriverVersion=lambda: cuda,
        nvmlDeviceGetCount=lambda: 1,
    )


def test_clashes_and_broken_requirements(examine):
    needs = ("torch==2.1.0", "absent>=1", "plot; extra == 'all'", "old; python_version < '3'", "not a requirement")
    status, text = examine(("torch", "1.13.1+cu117"), ("numpy", "1.26.0"), ("torchvision", "0.16.0", *needs))
    assert status == 1 and "3 problems found" in text
    assert "torch 1.13.1+cu117 does not work with NumPy 1.26.0" in text
    assert "needs `torch==2.1.0`, but 1.13.1+cu117 is installed" in text and "`absent>=1`, but it is not" in text


@pytest.mark.parametrize(
    ("build", "driver_cuda", "problem"),
    [
        ("'12.1'", 11080, "built for CUDA 12.1, but driver 500.1 supports only CUDA 11.8"),
        ("'10.2'", 10010, "supports only CUDA 10.1"),
        ("None", 12040, "built for the CPU only"),
        ("'12.8'", 12020, None),
        ("'11.8'", 13000, None),
        ("'12.1'", None, None),
    ],
)
def test_the_build_against_the_driver(examine, build, driver_cuda, problem):
    status, text = examine(("torch", "2.3.0"), ("numpy", "2.0.0"), build=build, driver_cuda=driver_cuda)
    assert (problem or "No problem found") in text and status == bool(problem)


LIBRARY = {
    "larder/__init__.py": "raise SystemExit('imported')\nfrom .core import *\nfrom . import plugins",
    "larder/core.py": "class Shelf: pass",
    "larder/units.py": "def to_grams(ounces): pass",
    "larder/lazy.py": "def __getattr__(name): pass",
    "larder/made.py": "globals().update(made_up=1)",
    "larder/plugins.py": "from . import core\ncore.planted = 1",
    "larder/fast.py": "from ._compiled import *",
    "spaces/inner/part.py": "WIDTH = 1",
}
SOUND = """
import larder, helpers, spaces.inner.part
from larder import Shelf, units
from larder.core import planted
from larder.lazy import anything
from larder.made import made_up
from larder.fast import kernel
from . import sibling
from typing import TYPE_CHECKING
try:
    from larder.core import Old
except ImportError:
    import absent
if TYPE_CHECKING:
    from larder.core import Typed
if sys.version_info < (3,):
    import cPickle
larder.extra = 1
print(larder.extra, larder.Shelf.anything, spaces.inner.part.WIDTH, hasattr(larder, "new") and larder.new)
def show(units):
    import optional
    return units.anything
"""


def test_all_faults_of_a_project_at_once(examine):
    cells = [{"cell_type": "code", "source": ["%matplotlib inline\n", "import larder.core as c\n", "c.to_grams(1)"]}]
    project = {
        "requirements.txt": "larder==1.2\nweigh-bridge==2\nunused",
        "train.py": "import weigh_bridge\nfrom larder.core import Shelf, text_type\nimport larder.gone",
        "notebooks/look.ipynb": json.dumps({"cells": cells}),
    }
    status, text = examine(("larder", "3.0"), library=LIBRARY, project=project)
    assert status == 1 and "5 problems found" in text and "larder" not in sys.modules
    assert "train.py, line 2: larder 3.0 has no `larder.core.text_type`" in text
    assert "Write `from larder.core import Shelf; text_type = str`" in text and "has no `larder.gone`" in text
    assert "look.ipynb, cell 1, line 3" in text and "Write `larder.units.to_grams`" in text
    assert "`pip install weigh-bridge==2`" in text and "`larder==1.2` (requirements.txt, line 1), but 3.0" in text


def test_no_alarm_for_what_may_work(examine):
    project = {"train.py": SOUND, "lib/helpers.py": "", "env/pyvenv.cfg": "", "env/bin/tool.py": "import absent"}
    status, text = examine(("larder", "3.0"), library=LIBRARY, project={**project, "requirements.txt": "larder>=2"})
    assert status == 0 and "Checked 2 files" in text, text


def test_it_names_its_limit_and_what_it_cannot_read(examine, monkeypatch):
    monkeypatch.setattr(files, "MOST_FILES", 2)
    _, text = examine(project={"a.py": "import os\nprint 'old'", "b.ipynb": "{", "c.py": "import absent"})
    assert "Not all was checked" in text and "Python 3: a.py and b.ipynb" in text and "absent" not in text
