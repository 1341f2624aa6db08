"""Two libraries have versions that are known not to work together.

The card names the smallest upgrade and the pin. Where it can, it offers a shim, which needs no restart.
"""

from __future__ import annotations

import re

from trainwatch.evidence.versions import YES, removal_title, second_environment
from trainwatch.logs import Failure, Report
from trainwatch.logs.versions import versions_of
from trainwatch.machine.versions.clashes import Clash, clashes_on, clashes_with_message
from trainwatch.machine.versions.installed import current, library_named
from trainwatch.machine.versions.removals import matches
from trainwatch.model.phrases import sentences
from trainwatch.repair.remedies.shims import package_that_uses, shim_for, user_of
from trainwatch.rules import Crash, Finding, reader, rule

# Such an error comes from compiled code, so its library has no frame of its own.
_ONLY_FROM_TORCH = "Numpy is not available|Could not infer dtype of numpy"


@rule("version-clash")
def version_clash(crash: Crash) -> Finding | None:
    clash = live_clash(crash)
    if clash is None:
        return None
    removal = next(matches(crash.message, ""), None)
    user = user_of(crash, clash.other)
    return Finding(
        clash.account(current),
        sentences(YES, f"{removal_title(removal)}." if removal else "", clash.cure),
        crash.site,
        shim_for(removal, user) if removal and user else (),
        advice="Restart the kernel after the installation.",
        details={"source": clash.source},
    )


def live_clash(crash: Crash) -> Clash | None:
    for clash in clashes_with_message(crash.message):
        user = user_of(crash, clash.other)
        is_involved = user and not user.expr and library_named(user.module) == clash.library
        if (is_involved or re.search(_ONLY_FROM_TORCH, crash.message)) and clash.holds(current):
            return clash
    return None


@reader("version-clash")
def clash_in_text(found: re.Match[str], failure: Failure, report: Report) -> Finding | None:
    clash, stated = pasted_clash(failure), versions_of(failure).own
    if clash is None:
        return None
    removal = next(matches(failure.message, ""), None)
    return Finding(
        clash.account(stated.get),
        sentences(
            YES,
            f"{removal_title(removal)}, so the error itself shows that version or a later one." if removal else "",
            "" if clash.other in stated else second_environment(failure, clash.other),
        ),
        advice=clash.cure,
        details={"source": clash.source},
    )


def pasted_clash(failure: Failure) -> Clash | None:
    stated = versions_of(failure).own
    for clash in clashes_with_message(failure.message, clashes_on(_platform(failure))):
        has_frame = package_that_uses(failure, clash.other) == clash.library
        has_line = clash.line and any(re.search(clash.line, f.source) and not f.function for f in failure.frames)
        is_certain = re.search(_ONLY_FROM_TORCH, failure.message) and clash.library in stated
        if (has_frame or has_line or is_certain) and clash.allows(stated.get(clash.library), stated.get(clash.other)):
            return clash
    return None


def _platform(failure: Failure) -> str:
    """Of the machine that the text comes from, as far as the table cares."""
    text = "\n".join([failure.before, *(frame.file or "" for frame in failure.frames)])
    return "win32" if re.search(r"\b[A-Za-z]:\\\w|\\site-packages\\|win_amd64|\bWindows[ -]\d", text) else ""
