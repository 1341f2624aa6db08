"""An import names a module that this kernel does not have.

It may be a notebook, a slip for an installed package, or part of Colab or Kaggle. Otherwise the card gives the
`%pip install` line, with the name that pip knows. Where the project lists the package, to install that is a choice.
"""

from __future__ import annotations

import ast
import itertools
import os
import pkgutil
import re
import sys

from trainwatch.evidence.code import conventions as usual
from trainwatch.evidence.code.history import reads_of
from trainwatch.evidence.code.modules import IMPORTS, is_installed, spec_of
from trainwatch.model.phrases import sentences
from trainwatch.notebook import syntax
from trainwatch.repair.remedies.pins import pin_for, with_pins
from trainwatch.rules import Crash, Expr, Finding, Mismatch, rule
from trainwatch.spelling.nearest import clear_nearest

_OWN_FILES = re.compile(r"utils?|helpers?|models?|config|data(set)?|src|train|common")
_THIS_PYTHON = {"this kernel's Python": sys.executable}
_WELL_KNOWN = [*usual.PACKAGES, *(module.partition(".")[0] for modules in usual.ALIASES.values() for module in modules)]


@rule("module-missing")
def module_missing(crash: Crash) -> Finding | None:
    named, site = re.match(r"No module named '([\w.]+)'$", crash.message), crash.site
    if named is None or is_installed(module := named[1]):
        return None
    importer = _importer(crash)
    is_direct = isinstance(site.node, IMPORTS) and importer is None
    if service := next((usual.HOSTED[name] for name in usual.HOSTED if name in (module, *site.text.split())), None):
        return Finding(
            f"`{module}` is not installed: {site} works only on {service}",
            f"This kernel runs elsewhere, and `%pip install` cannot supply what {service} provides.",
            culprit=site,
            mismatches=[Mismatch.needless(site)] if is_direct and _is_unused(crash, site) else [],
            advice="Remove the lines that use it, and read the data from a local path.",
        )
    if "." not in module and pin_for(crash, module):
        title = f"`{module}` is not installed in this kernel's environment"
        return with_pins(crash, Finding(title, "The project lists it.", site, evidence=_THIS_PYTHON), module)
    if is_direct and (finding := _own_notebook(site, module) or _misspelt(site, module)):
        return finding
    if "." in module and usual.distribution_of(module) == usual.distribution_of(module.partition(".")[0]):
        return None  # the package is there, so this is a matter of its version
    if is_direct and _OWN_FILES.fullmatch(module):
        return Finding(
            f"There is no `{module}.py` or `{module}/` on the import path",
            "By its name it is a project's own file, which `pip install` does not supply. No folder nearby has it.",
            culprit=site,
            advice="Copy the file next to the notebook, or add its folder to `sys.path`.",
        )
    if is_direct and site.source.file:
        importer = site.source.label
    distribution, command = usual.distribution_of(module), usual.install_command(module)
    return Finding(
        f"`{module}` is not installed in this kernel's environment",
        sentences(
            importer and f"`{importer}` needs it.",
            distribution and f"Its package is called `{distribution}`.",
            f"If it is a published package, {command} installs it." if not distribution else f"{command} installs it.",
            "The `!pip` in this notebook may have installed into another Python."
            if _ran_shell_pip(crash, distribution or module)
            else "",
        ),
        culprit=site,
        evidence=_THIS_PYTHON,
        advice=f"Run {command}, then the import again."
        + ("" if distribution else " Check the name on the package's own page first."),
    )


def _is_unused(crash: Crash, site: Expr) -> bool:
    names = [syntax.bound_name(alias) for alias in site.node.names]
    return not site.source.file and all(name and name != "*" and not reads_of(crash, name) for name in names)


def _importer(crash: Crash) -> str | None:
    """The library whose own import failed, if one runs below the user's line."""
    below = itertools.takewhile(lambda frame: frame.expr is None, reversed(crash.frames))
    packages = (frame.module.partition(".")[0] for frame in below)
    return next((name for name in packages if name != "importlib"), None)


def _ran_shell_pip(crash: Crash, name: str) -> bool:
    return any(re.search(rf"!\s*pip3? install .*{re.escape(name)}", run.source.text) for run in crash.notebook.runs)


def _own_notebook(site: Expr, module: str) -> Finding | None:
    if not os.path.isfile(f"{module}.ipynb"):
        return None
    title = f"`{module}.ipynb` is a notebook, which `import` cannot load"
    return Finding(title, culprit=site, advice=f"Use `%run {module}.ipynb`, or move its code to `{module}.py`.")


def _meant(module: str) -> str | None:
    """The module that this one is a slip or an old name for."""
    if module == "pytorch" or module in usual.NOW_STANDARD:
        return usual.NOW_STANDARD.get(module, "torch")
    package, dot, last = module.rpartition(".")
    spec = spec_of(package) if package else None
    folders = list(spec.submodule_search_locations or []) if spec else [os.getcwd()]
    known = [info.name for info in pkgutil.iter_modules(folders) if not info.name.startswith("_")]
    known += [] if package else [name for name in _WELL_KNOWN if len(name) > 4 or name == last.lower()]
    meant = clear_nearest(last, set(known))
    # Another beginning makes another real package: `mglearn` and `tslearn` are no slips for `sklearn`.
    if meant is None or meant[0].lower() != last[0].lower():
        return None
    # So does one letter more: `torchx`, `tensorflowjs`.
    is_own_package = not package and (last.startswith(meant) or usual.distribution_of(last))
    return None if is_own_package else package + dot + meant


def _misspelt(site: Expr, module: str) -> Finding | None:
    right, written = _meant(module), re.search(rf"\b{re.escape(module)}\b", site.text)
    if not (right and written and is_installed(right)):
        return None
    cause = ""
    if module in usual.PYTHON_2:
        cause = f"Python 3 calls it `{right}`."
    elif module in usual.BACKPORTS:
        cause = f"`{module}` is a backport of the standard `{right}` for older Pythons."
    elif "." not in module:
        command = usual.install_command(module)
        cause = f"The names are close. If `{module}` is a package of its own, {command} installs it."
    aliases = [site.at(node) for node in site.node.names if isinstance(site.node, ast.Import)]
    named = next((each for each in aliases if f"{each.node.name}.".startswith(f"{module}.")), site)
    # Other cells may use an old name too.
    keeps_its_name = module in usual.NOW_STANDARD and named is not site
    mismatch = (
        Mismatch.meaning(named, right) if keeps_its_name else Mismatch.name(named, [right + _below(named, module)])
    )
    return Finding(f"There is no module `{module}`, but `{right}` is installed", cause, site, mismatches=[mismatch])


def _below(named: Expr, module: str) -> str:
    """`.pyplot`, where `matplotlb` of `matplotlb.pyplot` is missing."""
    return str(getattr(named.node, "module", None) or named.node.name).removeprefix(module)
