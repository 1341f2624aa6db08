"""A project's pins against what is installed."""

from __future__ import annotations

import os
import re
import sys
import tempfile
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from packaging.utils import canonicalize_name

from trainwatch.evidence.code.conventions import distribution_of
from trainwatch.evidence.project.pin import Pin
from trainwatch.evidence.project.pin_files import pins_in
from trainwatch.machine.versions.installed import loaded

_FARTHEST = 5  # folders above a file or a notebook
# One library is published in several builds, and any of them will do.
_BUILD = re.compile(r"-(?:cpu|gpu|headless|binary|macos|simd|intel|rocm|contrib)\b")
_OLD_NAMES = {"sklearn": "scikit-learn", "pil": "pillow"}


@dataclass(frozen=True)
class Standing:
    pin: Pin
    version: str | None  # that is installed
    distribution: metadata.Distribution | None = None

    def __str__(self) -> str:
        state = f"{self.version} is installed" if self.version else "it is not installed"
        return f"`{self.pin}` ({self.pin.where}), but {state}"

    @property
    def differs(self) -> bool:
        return not self.pin.allows(self.version) if self.version else self.pin.is_needed

    def supplies(self, module: str) -> bool:
        package = module.partition(".")[0]
        own = canonicalize_name(package)
        usual = _library(distribution_of(module) or own)
        if _library(self.pin.name) in (usual, own, f"py{own}", f"python-{own}", f"{own}-python", f"{own}-py"):
            return True
        files = (self.distribution and self.distribution.read_text("RECORD")) or ""
        return f"\n{package}/__init__.py," in f"\n{files}" or f"\n{package}.py," in f"\n{files}"


def project_around(folder: str) -> str | None:
    """The nearest folder that lists packages or is a repository. The home folder is no project of those in it."""
    start = Path(os.path.abspath(folder))
    shared = (Path(os.path.expanduser("~")), Path(tempfile.gettempdir()), Path(start.anchor))
    for each in [start, *start.parents][: _FARTHEST + 1]:
        if each in shared and each != start:
            break
        if pins_in(str(each)) or os.path.exists(each / ".git"):
            return str(each)
    return None


def standings(folder: str) -> list[Standing]:
    pins = pins_in(folder)
    installed = installed_distributions() if pins else {}
    builds = {_library(name): each for name, each in installed.items()}
    found = []
    for pin in pins:
        each = installed.get(pin.name) or builds.get(_library(pin.name))
        version = loaded("python") if pin.name == "python" else _version(each) if each else None
        found.append(Standing(pin, version, each))
    return found


def installed_distributions() -> dict[str, metadata.Distribution]:
    """By the names of their folders, since to parse the metadata of all takes a second."""
    found: dict[str, metadata.Distribution] = {}
    for folder in sys.path:
        for path in Path(folder).glob("*.*-info"):
            found.setdefault(canonicalize_name(path.stem.partition("-")[0]), metadata.Distribution.at(path))
    return found


def headers(distribution: metadata.Distribution, name: str) -> list[str]:
    text = distribution.read_text("METADATA") or distribution.read_text("PKG-INFO") or ""
    return re.findall(rf"(?m)^{name}: *(.*\S)", text.partition("\n\n")[0])


def _version(distribution: metadata.Distribution) -> str | None:
    return next(iter(headers(distribution, "Version")), None)


def _library(name: str) -> str:
    return _BUILD.sub("", _OLD_NAMES.get(name, name))
