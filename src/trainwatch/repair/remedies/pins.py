"""What the project's own pins add to the card of a version problem: which differ, and the choice to install one."""

from __future__ import annotations

import ast
import os
import sys
from dataclasses import replace

from trainwatch.capture.crash import Crash
from trainwatch.evidence.code.modules import IMPORTS
from trainwatch.evidence.once import once_per_crash
from trainwatch.evidence.project.installing import install_line, obstacle, risks
from trainwatch.evidence.project.pins import Standing, project_around, standings
from trainwatch.faults import log_fault
from trainwatch.model import costs
from trainwatch.model.diagnosis import Patch
from trainwatch.model.phrases import listing, sentences
from trainwatch.notebook.source import Source
from trainwatch.plan import edits
from trainwatch.plan.halt import read_halt
from trainwatch.plan.slices import Doubt
from trainwatch.repair.candidate import Candidate, patch_of
from trainwatch.repair.finding import Finding
from trainwatch.repair.fix import Fix
from trainwatch.repair.planning import planner_for
from trainwatch.repair.trial import Verdict

_MOST_OTHERS = 8
_UNTRIED = "it changes the environment"
_NEEDS_A_RESTART = "replaces a library that this kernel has loaded"
_COST = "The line needs the network, and may change other packages of this environment too. Undo does not uninstall."


def pin_for(crash: Crash, module: str) -> Standing | None:
    """The project's entry for the library with this module, if another version is installed, or none."""
    unmet = (each for each in _standings(crash) if each.differs or not each.version)
    return next((each for each in unmet if each.supplies(module)), None)


def with_pins(crash: Crash, finding: Finding, module: str, removed_in: str = "") -> Finding:
    """For a finding that blames the version of a library. A pin from `removed_in` on does not explain it."""
    try:
        return _with_pins(crash, finding, module, removed_in)
    except (OSError, ValueError) as error:  # an odd file of the project or the environment must not cost the finding
        log_fault(error)
        return finding


def _with_pins(crash: Crash, finding: Finding, module: str, removed_in: str) -> Finding:
    blamed = pin_for(crash, module)
    if blamed and removed_in and not blamed.pin.allows_one_of(f"<{removed_in}"):
        blamed = None
    if others := [each for each in _standings(crash) if each.differs and each is not blamed]:
        others.sort(key=lambda each: not each.version)
        differing = listing((f"`{each.pin}` ({each.version or 'not'} installed)" for each in others), _MOST_OTHERS)
        finding = replace(finding, details={**finding.details, "other pins that differ": differing})
    if blamed is None:
        return finding
    evidence = {**finding.evidence, "the project asks for": str(blamed)}
    if reason := obstacle(blamed):
        return replace(finding, evidence={**evidence, "no installation is offered": reason})
    choice = _installation(crash, blamed, is_loaded=bool(blamed.version) and module.partition(".")[0] in sys.modules)
    if choice is None:
        return replace(finding, evidence={**evidence, "to install that": f"`{install_line(blamed.pin)}`"})
    return replace(finding, evidence=evidence, alternatives=[choice])


@once_per_crash
def _standings(crash: Crash) -> list[Standing]:
    """Of the project that the failing file lies in, or else of the working folder's."""
    folders = [os.path.dirname(site.source.file) for site in reversed(crash.sites) if site.source.file]
    projects = filter(None, map(project_around, dict.fromkeys([*folders, os.curdir])))
    return next(filter(None, map(standings, projects)), [])


def _installation(crash: Crash, standing: Standing, is_loaded: bool) -> Patch | None:
    """New files under a loaded library would mix two versions. The line then goes on top, for the next kernel."""
    notebook, line = crash.notebook, f"%{install_line(standing.pin)}"
    if not crash.sites or not notebook.runs or notebook.runs[-1].source.file:
        return None
    failed = notebook.runs[-1]
    cell = (_first_with_imports(crash) if is_loaded else None) or failed.source
    if line in cell.text or not cell.tree.body:
        return None
    number = cell.tree.body[0].lineno if is_loaded else failed.failed_line or cell.tree.body[0].lineno
    restart = "After the click, restart the kernel and run all cells." if is_loaded else ""
    title, change = f"Install the project's version with `{line}`", edits.insert_magic(cell, number, line)
    cost = costs.environment(sentences(_COST, risks(standing), restart))
    candidate = Candidate().then(Fix(title, [change], cost=cost, untried=_UNTRIED))
    plan = planner_for(notebook, read_halt(notebook, failed, crash.error, crash.stack)).plan(candidate.request)
    if is_loaded:
        edited = plan.flow.top_level(candidate.versions[cell.key][1])
        plan = replace(plan, doubt=Doubt(edited, edited.source.tree.body[0], _NEEDS_A_RESTART))
    return patch_of(candidate, plan, Verdict("unverified", f"Not tried, because {_UNTRIED}."))


def _first_with_imports(crash: Crash) -> Source | None:
    """Of the cells that have not been edited since they ran."""
    ran = {run.source.key: run.source for run in crash.notebook.latest_runs()}
    present = [cell for cell in crash.notebook.document if cell.key in ran and ran[cell.key].text == cell.text]
    cells = [ran[cell.key] for cell in present] if crash.notebook.document else list(ran.values())
    mentioning = (cell for cell in cells if "import" in cell.words)
    return next((cell for cell in mentioning if any(isinstance(node, IMPORTS) for node in ast.walk(cell.tree))), None)
