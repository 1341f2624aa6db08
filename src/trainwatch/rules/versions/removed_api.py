"""The code uses a name, a method, a parameter or an option that the installed version of a library has removed.

The patch writes what replaces it. Where another library is the one that uses it, the patch is a shim.
"""

from __future__ import annotations

import ast
import re
from dataclasses import replace

from trainwatch.capture.frames import Frame
from trainwatch.evidence.versions import YES, pin, removal_title, second_environment, succession, versions_fact
from trainwatch.libraries.static import class_name, mro
from trainwatch.logs import Failure, Report
from trainwatch.logs.versions import versions_of
from trainwatch.machine.versions.installed import current, library_named, module_of, named
from trainwatch.machine.versions.kinds import ComparisonDtype, Keyword, Member, Name
from trainwatch.machine.versions.removals import Match, matches
from trainwatch.model.phrases import sentences
from trainwatch.notebook import syntax
from trainwatch.repair.remedies.pins import with_pins
from trainwatch.repair.remedies.removals import rewrite
from trainwatch.repair.remedies.shims import package_that_uses, shim_for, user_of
from trainwatch.rules import Crash, Finding, reader, rule
from trainwatch.rules.versions.version_clash import live_clash, pasted_clash
from trainwatch.values import attribute, is_a, type_name


@rule("removed-api")
def removed_api(crash: Crash) -> Finding | None:
    if live_clash(crash):
        return None
    for match in matches(_with_bases(crash), _callees(crash)):
        library = match.release.library
        user = user_of(crash, library)
        if user is None or not match.release.holds_for(current(library)):
            continue
        if finding := _in_own_code(crash, match) or (None if user.expr else _in_a_library(crash, match, user)):
            return with_pins(crash, finding, module_of(library), match.release.version)
    return None


def _with_bases(crash: Crash) -> str:
    """A message names the object's own class, which may be the user's. It is repeated here for each base."""
    missing = re.search(r"has no attribute \W?(\w+)", crash.message)
    use = next((each for each in crash.site.walk() if missing and getattr(each.node, "attr", "") == missing[1]), None)
    holder = getattr(crash.error, "obj", None)
    if use is None or use.receiver is None:
        return crash.message
    bases = mro(type(use.receiver.value if holder is None else holder))[1:-1]
    return " ".join([crash.message, *(f"{class_name(base)} has no attribute {use.node.attr}" for base in bases)])


def _callees(crash: Crash) -> str:
    """Before Python 3.10 a message says only `__init__()`, and the user's name for a class may be another."""
    callee, site = crash.site.callee, crash.site
    own = attribute(callee, "__name__") if is_a(callee, type) else ""
    called = (syntax.called_name(node) for node in ast.walk(site.node) if not hasattr(site.node, "body"))
    owner = type_name(site.receiver.value) if site.called == "fit" and site.receiver else ""
    return " ".join([str(own), owner, *called, *(frame.function for frame in crash.frames)])


def _in_own_code(crash: Crash, match: Match) -> Finding | None:
    found = rewrite(crash, match) if crash.sites else None
    if found is None:
        return None
    place, fixes = found
    where = f"`{place.source.label}`" if place.source.file else "The code"
    return Finding(
        removal_title(match),
        sentences(YES, f"{where} was written for an older version.", succession(match, crash.message)),
        place,
        [replace(fix, is_port=True) for fix in fixes],
        versions_fact("installed", current, match.release.library),
        advice=f"Change the code, or {pin(match)}.",
        details={"source": match.release.source},
    )


def _in_a_library(crash: Crash, match: Match, user: Frame) -> Finding | None:
    # A library may just pass on the user's options, or be given a table where it expects a list.
    is_its_own_doing = isinstance(match.removal, (Name, ComparisonDtype)) or (
        isinstance(match.removal, (Member, Keyword))
        and match.removal.old != "append"
        and match.removal.old in str((user.code.co_names, user.code.co_consts))
    )
    if not is_its_own_doing:
        return None
    package, library = library_named(user.module), match.release.library
    short = match.subject.replace("`numpy.", "`np.")
    cure = f"Upgrade `{package}`, or {pin(match)}."
    return Finding(
        f"`{package}` uses {short}, which {named(library, match.release.version)} removed",
        sentences(YES, f"The fault is in `{user.module}`, line {user.line}, and not in your code.", cure),
        crash.site,
        shim_for(match, user),
        versions_fact("installed", current, package, library),
        details={"source": match.release.source},
    )


@reader("removed-api")
def removal_in_text(found: re.Match[str], failure: Failure, report: Report) -> Finding | None:
    if pasted_clash(failure):
        return None
    stated = versions_of(failure).own
    for match in matches(failure.message, " ".join(frame.source for frame in failure.frames[-8:])):
        library = match.release.library
        if library in stated and not match.release.holds_for(stated[library]):
            continue
        package = package_that_uses(failure, library)
        is_used_by_package = package and isinstance(match.removal, (Name, Member, ComparisonDtype))
        cure = f"Upgrade `{package}`" if is_used_by_package else "Change the code"
        return Finding(
            removal_title(match),
            sentences(
                YES,
                f"`{package}` still uses it." if is_used_by_package else succession(match, failure.message),
                "" if library in stated else second_environment(failure, library),
            ),
            advice=f"{cure}, or {pin(match)}.",
            details={"source": match.release.source},
        )
    return None
