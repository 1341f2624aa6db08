"""The files in which projects list their packages, as people save them."""

import pytest

from trainwatch.evidence.project.installing import install_line
from trainwatch.evidence.project.pin_files import pins_in

REQUIREMENTS = """\
# for training
-r more/base.txt
-f https://example.org/wheels
Scikit_Learn[alldeps] == 0.22  # the last that worked
torch==1.7.0+cu110 \\
    --hash=sha256:00ff
pywin32==227; sys_platform == "amiga"
-e git+https://example.org/tool.git#egg=tool
.
./wheels/thing-1.0-py3-none-any.whl
"""
ENVIRONMENT = """\
channels:
  - pytorch
dependencies:
- python=3.7
- pytorch::pytorch=1.4=py3.7_cuda10.1_0
- numpy >=1.16,<1.18  # for torch
- "scipy==1.4.1"
- pip:
  - tqdm==4.40.0
- pillow 6.2.1 py37_0
"""
POETRY = """\
[tool.poetry.dependencies]
attrs = "^0.19.1"
pandas = {version = "~1.1", extras = ["xml"]}
tqdm = "4.40.0"
rich = {version = "*", optional = true}
"""
EXPLICIT = "@EXPLICIT\nhttps://example.org/linux-64/scikit-learn-0.22.1-py37_0.tar.bz2#00ff\n"


@pytest.mark.parametrize(
    ("name", "text", "pins"),
    [
        ("requirements.txt", REQUIREMENTS, "h5py<3:1 scikit-learn[alldeps]==0.22:4 torch==1.7.0:5 tool:8"),
        ("requirements.txt", "pytorch=1.4.0=py3.7_0", "torch==1.4.0:1"),
        (
            "environment.yml",
            ENVIRONMENT,
            "python==3.7.*:4 torch==1.4.*:5 numpy>=1.16,<1.18:6 scipy==1.4.1:7 pillow==6.2.1:10 tqdm==4.40.0:9",
        ),
        ("spec-file.txt", EXPLICIT, "scikit-learn==0.22.1:2"),
        ("pyproject.toml", '[project]\ndependencies = [\n  "timm==0.3.2",\n]', "timm==0.3.2:3"),
        ("pyproject.toml", POETRY, "attrs>=0.19.1,<0.20:2 pandas[xml]>=1.1,<1.2:3 tqdm==4.40.0:4"),
        ("Pipfile", '[packages]\nkeras = "==2.2.4"\nh5py = "*"', "keras==2.2.4:2 h5py:3"),
        ("setup.cfg", "[options]\ninstall_requires =\n    gym<0.22  # 100%\n", "gym<0.22:3"),
        ("setup.py", "NEEDS = ['gym<0.22', other]\nraise SystemExit\nsetup(install_requires=NEEDS)", "gym<0.22:1"),
        ("pyproject.toml", "[project", ""),
        ("pyproject.toml", "project = 3", ""),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_each_kind_of_file(tmp_path, name, text, pins, encoding):
    (tmp_path / "more").mkdir()
    (tmp_path / "more" / "base.txt").write_text("h5py<3\n-r ../requirements.txt")
    (tmp_path / name).write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert [f"{pin}:{pin.line}" for pin in pins_in(str(tmp_path))] == pins.split()


def test_only_a_name_and_versions_reach_the_command(tmp_path):
    lines = ["a===1$(id)", "b==1 && id", "c==1 --target /", "d @ https://me:secret@example.org/d.zip", "e<2", "--user"]
    (tmp_path / "requirements.txt").write_text("\n".join(lines))
    pins = pins_in(str(tmp_path))
    assert [install_line(pin) for pin in pins if not pin.source] == ["pip install c==1", 'pip install "e<2"']
    assert "secret" not in repr(pins)
