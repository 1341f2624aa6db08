"""`trainwatch doctor`: version problems before any crash."""

from __future__ import annotations

import os
import sys

from trainwatch.machine.versions.installed import loaded, named, on_disk
from trainwatch.render import wording

_LISTED = ("torch", "numpy", "pandas", "scikit-learn", "scipy", "pillow", "tensorboard", "protobuf")


def doctor(folder: str | None = None) -> int:
    """The status is 1 if there is a problem."""
    from trainwatch.evidence.project.audit import Audit
    from trainwatch.machine.versions.doctor import find_driver, problems, torch_build

    root = os.path.abspath(os.path.expanduser(folder or os.curdir))
    if not os.path.isdir(root):
        raise NotADirectoryError(f"`{folder}` is not a folder. Give the folder of a project.")
    driver, build, audit = find_driver(), torch_build(), Audit(root)
    found = [*problems(driver), *audit.problems]
    gpu = f"NVIDIA driver {driver.version} supports CUDA {driver.cuda}" if driver else "No NVIDIA driver answers"
    lines = [
        f"{named('python', loaded('python'))} at {sys.executable}",
        ", ".join(named(library, version) for library in _LISTED if (version := on_disk(library))),
        gpu + (f"; torch is a {build} build" if build else ""),
        audit.extent,
    ]
    report = [
        f"{len(found) or 'No'} problem{'s' * (len(found) > 1)} found.",
        *(f"- {p.what}\n  {p.cure}" for p in found),
        *(f"\n{note}" for note in audit.notes),
    ]
    print(wording.printable("\n".join([*filter(None, lines), "", *report])))
    return int(bool(found))
