"""`Pin`: one package that a project asks for, and the notations for it."""

from __future__ import annotations

import re
from dataclasses import dataclass

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion

_CONDA_NAMES = {
    "pytorch": "torch",
    "pytorch-cpu": "torch",
    "pytorch-gpu": "torch",
    "opencv": "opencv-python",
    "py-opencv": "opencv-python",
    "py-xgboost": "xgboost",
    "pytables": "tables",
    "matplotlib-base": "matplotlib",
    "msgpack-python": "msgpack",
}
_NAME = r"[A-Za-z0-9][\w.-]*"


@dataclass(frozen=True)
class Pin:
    """All of its text has passed `packaging`, so it holds no option, address or character that a shell would act on."""

    name: str  # as pip knows it
    versions: str = ""  # such as `>=1.14,<2`; empty for any
    extras: str = ""
    source: str = ""  # where it comes from, unless that is pip's usual index
    is_needed: bool = True  # not for a constraint, nor for what may be no Python package
    file: str = ""
    line: int = 0

    def __str__(self) -> str:
        return f"{self.name}{f'[{self.extras}]' if self.extras else ''}{self.versions}"

    @property
    def where(self) -> str:
        return f"{self.file}, line {self.line}"

    def allows(self, version: str) -> bool:
        try:
            return SpecifierSet(self.versions).contains(version, prereleases=True)
        except InvalidVersion:
            return True  # an old package's version says nothing for certain

    def allows_one_of(self, versions: str) -> bool:
        """If two ranges meet, they do so at one of their ends or just above it."""
        ends = re.findall(r"\d+(?:\.\d+)*", f"{self.versions},{versions}")
        tried = ["0.0.1", *(end + more for end in ends for more in ("", ".0.0.1"))]
        return any(self.allows(each) and each in SpecifierSet(versions) for each in tried)


def of_pip(text: str) -> Pin | None:
    """None also where its marker leaves this machine out."""
    if egg := re.search(rf"[#&]egg=({_NAME})", text):
        return Pin(canonicalize_name(egg[1]), source="an address of its own")
    try:
        # A build such as `+cu110` is no other version.
        wanted = Requirement(re.sub(r"(?<=\d)\+[\w.]+", "", text).replace("===", "=="))
        if wanted.marker and not wanted.marker.evaluate({"extra": ""}):
            return None
    except (InvalidRequirement, ValueError, LookupError):
        return None
    versions = ",".join(sorted(map(str, wanted.specifier), reverse=True))
    if not re.fullmatch(r"[\w.*!<>=~,]*", versions, re.ASCII) or wanted.name.endswith((".whl", ".zip", ".gz")):
        return None
    source = "an address of its own" if wanted.url else ""
    return Pin(canonicalize_name(wanted.name), versions, ",".join(sorted(wanted.extras)), source)


def of_conda(text: str) -> Pin | None:
    """`pytorch=1.4=py3.7_0`, `conda-forge::numpy >=1.16,<2`, or the address of a package's file."""
    file = re.fullmatch(rf"\w+://\S+/({_NAME})-(\d[\w.]*)-[^-/]+\.(?:conda|tar\.bz2)(?:#\w+)?", text)
    found = file or re.fullmatch(rf"(?:\S+::)?({_NAME}) *((?:[<>=!~]=?)?[^\s=]*(?:(?<=[<>!~])=[^\s=]*)*).*", text)
    if found is None:
        return None
    name, versions = _CONDA_NAMES.get(found[1], found[1]), found[2]
    if start := re.fullmatch(r"=?(\d[\d.]*?)(?:\.?\*)?", versions):
        versions = f"=={start[1]}" if start[1].count(".") > 1 and "*" not in versions else f"=={start[1]}.*"
    pin = of_pip(name + versions) or of_pip(name)
    return pin and Pin(pin.name, pin.versions, source="conda", is_needed=False)


def of_table(name: str, entry: object) -> Pin | None:
    """An entry of Poetry or of a Pipfile: a text, or a table with one."""
    table = entry if isinstance(entry, dict) else {"version": entry if isinstance(entry, str) else "*"}
    if table.get("optional"):
        return None
    if table.keys() & {"git", "url", "path", "file", "source"}:
        return of_pip(f"{name} @ file:elsewhere")
    extras = f"[{','.join(map(str, table['extras']))}]" if isinstance(table.get("extras"), list) else ""
    markers = [f"({table['markers']})"] if "markers" in table else []
    markers += [f"sys_platform == '{table['platform']}'"] if "platform" in table else []
    marker = f"; {' and '.join(markers)}" if markers else ""
    versions = "" if "python" in table else _poetry_range(str(table.get("version", "*")))
    return of_pip(name + extras + versions + marker)


def _poetry_range(text: str) -> str:
    if "|" in text:
        return ""
    parts = []
    for sign, version in re.findall(r"([<>=!~^]*)\s*(\d[\w.*]*)", text):
        if sign not in ("^", "~"):
            parts.append(f"{'==' if sign in ('', '=') else sign}{version}")
            continue
        numbers = [int(each) for each in re.findall(r"\d+", version)[:3]]
        first = next((place for place, number in enumerate(numbers) if number), len(numbers) - 1)
        raised = first if sign == "^" else min(1, len(numbers) - 1)
        parts += [f">={version.removesuffix('.*')}", f"<{'.'.join(map(str, [*numbers[:raised], numbers[raised] + 1]))}"]
    return ",".join(parts)
