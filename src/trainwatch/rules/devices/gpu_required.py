"""The code itself insists on a GPU, with an `assert` or a `raise`, and torch finds none.

Where a setting such as `use_cuda` has led there, the patch makes that setting depend on `torch.cuda.is_available()`.
"""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Iterator

from trainwatch.evidence.code.conditions import simple_tests, tests_before
from trainwatch.evidence.networks.devices import why_no_gpu
from trainwatch.plan.edits import Change
from trainwatch.repair.rewriting.imports import reference
from trainwatch.rules import Crash, Expr, Finding, Fix, costs, edits, rule


@rule("gpu-required")
def gpu_required(crash: Crash) -> Finding | None:
    torch = sys.modules.get("torch")
    if torch is None or not crash.sites or not _insists(crash.site.statement) or torch.cuda.is_available():
        return None
    why, advice = why_no_gpu()
    title = f"The code insists on a CUDA GPU, but {why}"
    switch, setting = next(_switches(crash), (None, None))
    if switch is None or setting is None:
        return Finding(title, culprit=crash.site, advice=advice)
    changes: list[Change] = []
    new = f"{reference(setting, 'torch', changes)}.cuda.is_available()"
    cost = costs.note("Here the code runs on the CPU, which is slower.")
    fix = Fix("Use the GPU only where there is one", [*changes, edits.replace(setting, new)], cost=cost, is_port=True)
    return Finding(
        title, f"{switch} has led there. It is set to True in {setting.where}.", setting, [fix], advice=advice
    )


def _insists(statement: Expr) -> bool:
    if isinstance(statement.node, ast.Assert):
        needed = list(simple_tests(statement.at(statement.node.test), True))
    else:
        needed = [(test, not outcome) for test, outcome in tests_before(statement)]
    is_a_refusal = isinstance(statement.node, (ast.Assert, ast.Raise))
    return is_a_refusal and any(test.text.endswith("cuda.is_available()") and outcome for test, outcome in needed)


def _switches(crash: Crash) -> Iterator[tuple[Expr, Expr]]:
    """The flags in the tests on the way to the failure, each with the `True` that sets it."""
    tests = (test for site in reversed(crash.sites) for test, outcome in tests_before(site.statement) if outcome)
    for part in (part for test in tests for part in test.walk() if isinstance(part.node, ast.expr)):
        if re.search(r"(?i)(cuda|gpu)\W*$", part.text) and part.value is True and part.setting.text == "True":
            yield part, part.setting
