"""The code asks for a GPU, and this torch has none to give.

The patch makes the request depend on `torch.cuda.is_available()`, or uses the notebook's own device variable, so the
same notebook still runs on a GPU where there is one.
"""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator

from trainwatch.evidence.networks.devices import device_variable, names_a_gpu, why_no_gpu
from trainwatch.repair.rewriting.portable import conditions, portable
from trainwatch.rules import Crash, Expr, Finding, Fix, Mismatch, costs, rule

_COST = "Here the code runs on the CPU, which is slower."


@rule("no-gpu")
def no_gpu(crash: Crash) -> Finding | None:
    torch, site = sys.modules.get("torch"), crash.site
    wants_mps = "mps" in crash.message.lower()
    if torch is None or not crash.sites or (torch.backends.mps if wants_mps else torch.cuda).is_available():
        return None
    inside = f" in `{site.scope.function.name}`" if isinstance(site.scope.function, ast.FunctionDef) else ""
    request = "`.cuda()`" if site.called == "cuda" else str(site)
    variable = device_variable(site, "cpu")
    culprit, cause, fixes, needs = site, "", [], []
    literals = (alias for part in _arguments(crash) for alias in _all_steps(part) if names_a_gpu(alias.node))
    if uncalled := _uncalled_check(crash):
        culprit, needs = uncalled, [Mismatch.kind(uncalled, "result")]
        cause = f"{uncalled} in {uncalled.where} lacks its brackets: it is the function itself, which counts as true."
    elif (literal := next(literals, None)) and literal.span != site.span:
        culprit, cause = literal, f"The device is set to {literal.text} in {literal.where}."
    elif variable:
        cause = f"`{variable}` is already cpu, but this line does not use it."
    near = [culprit.source, *(each.source for each in crash.sites)]
    for sources in (near, [*near, *(run.source for run in crash.notebook.latest_runs())]):
        if changes := portable(crash, sources, variable):
            title = f"Use `{variable}` in place of the GPU" if variable else "Use the GPU only where there is one"
            fixes.append(Fix(title, changes, cost=costs.note(_COST), is_port=True))
    why, advice = ("this torch has only the CPU", "Run on the CPU.") if wants_mps else why_no_gpu()
    title = f"{request}{inside} asks for {'an Apple' if wants_mps else 'a CUDA'} GPU, but {why}"
    return Finding(title, cause, culprit, fixes, {"torch": str(torch.__version__)}, advice, mismatches=needs)


def _arguments(crash: Crash) -> Iterator[Expr]:
    return (operand for site in reversed(crash.sites) for operand in site.operands)


def _uncalled_check(crash: Crash) -> Expr | None:
    """The `is_available` that should have kept the code off the GPU."""
    places = (*reversed(crash.sites), *(alias for part in _arguments(crash) for alias in _all_steps(part)))
    tests = (test.setting for place in places for test in conditions(place))
    return next((test for test in tests if getattr(test.node, "attr", "") == "is_available"), None)


def _all_steps(expr: Expr) -> list[Expr]:
    """Back to where its value was set, and on into a `torch.device(...)` there."""
    made = expr.aliases()
    return [*made, *(_all_steps(made[-1].arguments[0]) if made[-1].called == "device" and made[-1].arguments else ())]
