"""What it would take to install a pinned version, as far as that shows without a network."""

from __future__ import annotations

import sys

from packaging.utils import canonicalize_name

from trainwatch.evidence.project.pin import Pin, of_pip
from trainwatch.evidence.project.pins import Standing, headers, installed_distributions
from trainwatch.model.phrases import listing, sentences

_PYTHON = "Python {}.{}".format(*sys.version_info)
# The first release with builds for Python 3.9, 3.10 and so on.
_FIRST_BUILDS = {
    "numpy": "1.19 1.21 1.23 1.26 2.1 2.3",
    "scipy": "1.5 1.7 1.9 1.11 1.14 1.16",
    "pandas": "1.1 1.3 1.5 2.1 2.2 2.3",
    "scikit-learn": "0.24 1.0 1.1 1.3 1.5 1.7",
    "torch": "1.7 1.10 1.13 2.2 2.5 2.9",
    "torchvision": "0.8 0.11 0.15 0.17 0.21 0.24",
    "tensorflow": "2.5 2.8 2.12 2.16 2.20 2.22",
}
_KERNEL = {"ipykernel", "ipython", "jupyter-client", "jupyter-core", "jupyter-trainwatch"}


def install_line(pin: Pin) -> str:
    """Double quotes mean the same to every shell."""
    is_one_word = not set(str(pin)) & set("<>*!~[,")
    return f"pip install {pin}" if is_one_word else f'pip install "{pin}"'


def obstacle(standing: Standing) -> str:
    """Why the pinned version cannot be installed here; empty if nothing speaks against a try."""
    pin = standing.pin
    if pin.name == "python":
        return "Another Python needs another environment."
    if pin.source and not (pin.source == "conda" and standing.version):
        return f"The project takes it from {pin.source}, and pip's usual index may have another package of that name."
    firsts = _FIRST_BUILDS.get(pin.name.removesuffix("-gpu").removesuffix("-cpu"), "").split()
    if firsts and not pin.allows_one_of(f">={firsts[: sys.version_info.minor - 8][-1]}"):
        return f"That version has no build for {_PYTHON}, so it needs an environment with an older Python."
    if _KERNEL.intersection(_needing_another(pin)) or (pin.name in _KERNEL and standing.version):
        return "The kernel itself runs on another version of it."
    return ""


def risks(standing: Standing) -> str:
    others = [f"`{name}`" for name in _needing_another(standing.pin)]
    wheel = (standing.distribution and standing.distribution.read_text("WHEEL")) or "none-any"
    return sentences(
        f"It may break {listing(others, 4)}, for which that version is out of range." if others else "",
        "" if "none-any" in wheel else f"It has compiled code, and that version may have no build for {_PYTHON}.",
    )


def _needing_another(pin: Pin) -> list[str]:
    """The installed packages that rule the pinned version out."""
    found = []
    for name, each in sorted(installed_distributions().items()) if pin.versions else ():
        named = (text for text in headers(each, "Requires-Dist") if canonicalize_name(text).startswith(pin.name))
        needs = (need for need in map(of_pip, named) if need and need.name == pin.name)
        found += [name] if not all(pin.allows_one_of(need.versions) for need in needs) else []
    return found
