"""In a log, the line of a failed assertion explains whatever error CUDA, cuBLAS or cuDNN raised after it."""

from __future__ import annotations

import re

from trainwatch.logs import Failure, Report
from trainwatch.logs.readings import quoted
from trainwatch.rules import Finding, reader

_LINE = "CUDA assertion"  # the type of a `Failure` that is such a line
# By the words of the condition: what it proves, and what to print.
_MEANINGS = (
    (
        "n_classes",
        "A label lies outside the model's classes",
        "the smallest and largest label: with n outputs they must lie in 0 to n - 1",
    ),
    (
        "_val >= (?:zero|0)",
        "Binary cross-entropy got a value that is NaN or outside 0 to 1",
        "the range of its inputs and targets",
    ),
    (
        "srcSelectDimSize|index out of bounds|ind ?>= ?0",
        "An index lies outside an embedding or a tensor",
        "the smallest and largest id: with n rows they must lie in 0 to n - 1",
    ),
)


@reader("device-side-assert")
def assert_in_text(found: re.Match[str], failure: Failure, report: Report) -> Finding | None:
    lines = [failure] if failure.type == _LINE else [each for each in report.failures if each.type == _LINE]
    line = next((each for each in lines if _is_of_one_process(each, failure)), None)
    if line is None:
        return None
    condition = line.message.rpartition("Assertion ")[2].removesuffix(" failed").strip("`")
    meanings = ((title, shown) for words, title, shown in _MEANINGS if re.search(words, condition))
    title, shown = next(meanings, ("A CUDA kernel failed an assertion", ""))
    return Finding(
        title,
        "On the GPU that shows at a later call, and in that call's words, so the traceback may point at an innocent "
        "line. Every CUDA call then fails until the process or the kernel is restarted.",
        evidence={"the assertion": f"`{quoted(condition)}`"},
        advice=f"Restart, and print {shown}." if shown else "Restart, and run one batch on the CPU.",
    )


def _is_of_one_process(line: Failure, failure: Failure) -> bool:
    """Native code writes past the tags that name a rank, so a line without one may be any rank's."""
    return not (line.ranks and failure.ranks) or bool(line.ranks & failure.ranks)
