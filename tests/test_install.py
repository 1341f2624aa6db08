"""Installs trainwatch into a new environment that holds its declared dependencies and nothing else."""

import json
import os
import subprocess
import sys
import sysconfig
import venv
import zlib
from importlib import metadata
from pathlib import Path

import pytest
from kernels import start_kernel
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

pytestmark = pytest.mark.long

ROOT = Path(__file__).parents[1]
EXTENSION = ROOT / "jupyter-config" / "labextension"
WIDGET = "application/vnd.jupyter.widget-view+json"


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def dependencies(distribution, found):
    for requirement in map(Requirement, distribution.requires or ()):
        name = canonicalize_name(requirement.name)
        if name not in found and (not requirement.marker or requirement.marker.evaluate({"extra": ""})):
            found[name] = metadata.distribution(name)
            dependencies(found[name], found)
    return found


def install(source, folder):
    """The dependencies are links into this environment, which spares a download."""
    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
    run(*pip, "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", folder, source)
    venv.create(folder / "env", symlinks=True)
    python = folder / "env" / "bin" / "python"
    run(*pip, "--python", python, "install", "--no-deps", "--no-index", *folder.glob("*.whl"))
    packages = Path(sysconfig.get_path("purelib", vars={"base": folder / "env"}))
    needed = dependencies(metadata.Distribution.at(next(packages.glob("*.dist-info"))), {})
    assert not {"torch", "numpy", "pandas"} & set(needed)
    tops = {file.parts[0]: found for found in needed.values() for file in found.files}
    for top in set(tops) - {"..", "__pycache__"}:
        (packages / top).symlink_to(tops[top].locate_file(top))
    return python


@pytest.mark.parametrize("source", [str(ROOT), f"git+{ROOT.as_uri()}"], ids=["wheel", "git"])
def test_it_works_outside_the_checkout_without_torch(source, tmp_path):
    if source.startswith("git+") and not (ROOT / ".git").exists():
        pytest.skip("this copy is no git repository")
    python = install(source, tmp_path)
    shipped = tmp_path / "env" / "share" / "jupyter" / "labextensions" / "jupyter-trainwatch"
    assert (shipped / "package.json").is_file() and (shipped / "static" / "remoteEntry.js").is_file()

    environment = {**os.environ, "IPYTHONDIR": str(tmp_path / "ipython"), "PYTHONPATH": ""}
    assert "every new kernel" in run(python.with_name("trainwatch"), "enable", env=environment)
    with start_kernel(tmp_path, python, PYTHONPATH=str(ROOT / "tests")) as kernel:
        kernel.check(f"import sys, trainwatch\nassert trainwatch.__file__.startswith({str(tmp_path)!r})")
        kernel.check("assert not [name for name in dir() if '_trainwatch' in name]")
        result = kernel.run("sizes = [1, 2]\nsizes[2]")
        assert result.card["error"]["type"] == "IndexError" and result.printed == ""
        kernel.check("from planted import plant\nplant([('sizes[2]', '[2]', '[1]')])")
        assert kernel.run("sizes = [1, 2]\nsizes[2]").shown(WIDGET)
        kernel.check("%trainwatch apply")

    assert "Removed" in run(python.with_name("trainwatch"), "disable", env=environment)
    assert "not enabled" in run(python.with_name("trainwatch"), "disable", env=environment)
    assert not list((tmp_path / "ipython").rglob("*trainwatch*"))


def test_importing_and_loading_pull_in_nothing_heavy(tmp_path):
    code = """
import sys, trainwatch
assert "IPython" not in sys.modules
from IPython import InteractiveShell
InteractiveShell.instance().run_line_magic("load_ext", "trainwatch")
print(sorted({"torch", "numpy", "pandas", "ipywidgets"} & set(sys.modules)))
"""
    assert run(sys.executable, "-c", code, env={**os.environ, "IPYTHONDIR": str(tmp_path)}) == "[]\n"


def test_explain_works_in_a_plain_script(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import json, trainwatch\ntry:\n    [1, 2][2]\nexcept IndexError as error:\n"
        "    print(json.dumps([found.to_dict() for found in trainwatch.explain(error)]))"
    )
    (diagnosis,) = json.loads(run(sys.executable, script))
    assert (diagnosis["error"]["type"], diagnosis["failed_at"]["line"]) == ("IndexError", 3)


def test_the_extensions_address_changes_with_its_code():
    """Browsers keep the file for a year."""
    checksum = zlib.crc32((EXTENSION / "static" / "remoteEntry.js").read_text(encoding="utf-8").encode())
    manifest = json.loads((EXTENSION / "package.json").read_text())
    assert manifest["jupyterlab"]["_build"]["load"] == f"static/remoteEntry.js?v={checksum:08x}"
