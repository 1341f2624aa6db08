"""The words that the version rules share, for a live error and a pasted one."""

from __future__ import annotations

from collections.abc import Callable

from trainwatch.capture.crash import Crash
from trainwatch.logs import Failure
from trainwatch.logs.versions import versions_of
from trainwatch.machine.versions.clashes import CLASHES, clashes_with_message
from trainwatch.machine.versions.installed import library_named, loaded, named, replacement
from trainwatch.machine.versions.kinds import ComparisonDtype, Value
from trainwatch.machine.versions.removals import RELEASES, Match, matches
from trainwatch.model.phrases import listing, sentences

YES = "This is a version problem."

VersionOf = Callable[[str], "str | None"]


def removal_title(match: Match) -> str:
    return f"{named(match.release.library, match.release.version)} removed {match.subject}"


def succession(match: Match, message: str) -> str:
    """What to use now."""
    removal = match.removal
    if isinstance(removal, Value):
        successor = removal.replacement(removal.refused(message) or "")
    else:
        successor = "" if isinstance(removal, ComparisonDtype) else removal.successor
    return sentences(successor and f"`{successor}` replaces it.", removal.note)


def pin(match: Match) -> str:
    library, version = match.release.library, match.release.version
    requirement = match.release.pin or f"{library}<{version}"
    return f"use a Python before {version}" if library == "python" else f"pin `{requirement}`"


def versions_fact(label: str, version_of: VersionOf, *libraries: str) -> dict[str, str]:
    known = [named(library, version) for library in dict.fromkeys(libraries) if (version := version_of(library))]
    return {label: listing(known)} if known else {}


def no_known_clash(crash: Crash) -> dict[str, str]:
    """The verdict for an error from inside the libraries that the tables cover, where no entry fits."""
    covered = {each.library for each in RELEASES} | {clash.library for clash in CLASHES}
    involved = [name for frame in crash.frames if not frame.expr and (name := library_named(frame.module)) in covered]
    is_known = clashes_with_message(crash.message) or any(matches(crash.message, crash.site.text[:2000]))
    if is_known or any(map(replacement, set(involved))):
        return {}
    versions = versions_fact("", loaded, *involved)
    return {"version problem": f"none known for this error with {versions['']}"} if versions else {}


def second_environment(failure: Failure, library: str) -> str:
    """A list of packages below an error may be of a later attempt, and seem to rule out the cause."""
    version = versions_of(failure).other.get(library)
    return f"The list further down, with {named(library, version)}, is of a second environment." if version else ""
