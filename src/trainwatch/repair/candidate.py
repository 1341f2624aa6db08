"""`Candidate`: the fixes that are tried together, and the patch that they become."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Mapping
from dataclasses import dataclass

from trainwatch.capture.crash import Crash
from trainwatch.model.costs import Cost
from trainwatch.model.diagnosis import Patch, Span
from trainwatch.notebook.source import Source
from trainwatch.plan.diff import edits_between, hunks_between, moved_line
from trainwatch.plan.edits import Change
from trainwatch.plan.halt import is_certain
from trainwatch.plan.plan import Plan
from trainwatch.plan.preview import previewed
from trainwatch.plan.request import Request, Rewrite
from trainwatch.repair.checks.names import only_respells
from trainwatch.repair.fix import Fix
from trainwatch.repair.trial import Verdict

_ONE_CALL = re.compile(r"(\.\w+(\([^()\n]{0,30}\))?){1,2}")
_WRAPPER = re.compile(r"[\w.]+\(\.\.\.\)")
_NAMES_A_MEANS = re.compile(r" with |`\.|\(\)?`|\)`")


@dataclass(frozen=True)
class Candidate:
    """One fix, or the fixes of several faults in a row."""

    fixes: tuple[Fix, ...] = ()
    versions: Mapping[str, tuple[Source, Source]] = dataclasses.field(default_factory=dict)  # first and last, by key
    faults: tuple[Span, ...] = ()  # the further ones that cannot have passed, in the first versions

    def then(self, fix: Fix) -> Candidate:
        versions = dict(self.versions)
        for old, new in fix.edited_sources().items():
            versions[old.key] = (versions.get(old.key, (old,))[0], new)
        twins = (
            self._at_first(old, span.line)
            for old in fix.edited_sources()
            for span in fix.twins
            if old.span(span.line) == span
        )
        return Candidate((*self.fixes, fix), versions, (*self.faults, *twins))

    def meeting(self, crash: Crash) -> Candidate:
        """It has met a further fault."""
        site = crash.site
        if not crash.sites or not is_certain(crash.error, site.node):
            return self
        return dataclasses.replace(self, faults=(*self.faults, self._at_first(site.source, site.statement.node.lineno)))

    def _at_first(self, source: Source, line: int) -> Span:
        first, last = self.versions.get(source.key, (source, source))
        return first.span(moved_line(last, first, line) if source.text == last.text else 0)

    @property
    def needs_proof(self) -> bool:
        return any(fix.needs_proof for fix in self.fixes)

    @property
    def has_own_ideas(self) -> bool:
        return not all(map(only_respells, self.fixes))

    @property
    def request(self) -> Request:
        return Request(
            tuple(Rewrite(*versions) for versions in self.versions.values()),
            tuple({cell.key: cell for fix in reversed(self.fixes) for cell in fix.starts}.values()),
            tuple(dict.fromkeys(name for fix in self.fixes for name in fix.remakes)),
            " ".join(dict.fromkeys(fix.shim for fix in self.fixes if fix.shim)) or None,
            self.faults,
            clears=tuple(dict.fromkeys(cache for fix in self.fixes for cache in fix.clears)),
        )


def _title(fix: Fix) -> str:
    """A title in plain words also names the call that the fix adds, so that it can be followed without the diff."""
    added = {edit.new for old, new in fix.edited_sources().items() for edit in edits_between(old, new)}
    for calls in (added, set(map(_added_by, fix.changes))):
        call = calls.pop() if len(calls) == 1 else ""
        if _WRAPPER.fullmatch(call) and (name := f"`{call.removesuffix('(...)')}`") in fix.title:
            return fix.title.replace(name, f"`{call}`")
        if (_ONE_CALL.fullmatch(call) or _WRAPPER.fullmatch(call)) and not _NAMES_A_MEANS.search(fix.title):
            return f"{fix.title} with `{call}`"
    return fix.title


def _added_by(change: Change) -> str:
    """`.float()` or `list(...)`: the new text without the old one that it keeps."""
    old = change.source.text[change.start : change.end]
    if change.new.endswith(f"({old})"):
        return change.new.removesuffix(f"({old})") + "(...)"
    return change.new.removeprefix(f"({old})").removeprefix(old)


def patch_of(candidate: Candidate, plan: Plan, verdict: Verdict) -> Patch:
    first, *others = dict.fromkeys(map(_title, candidate.fixes))
    versions = candidate.versions.values()
    patch = Patch(
        title=", then ".join([first, *(title[0].lower() + title[1:] for title in others)]),
        status="verified" if verdict.status == "verified" else "unverified",
        edits=tuple(edit for old, new in versions for edit in edits_between(old, new)),
        diff=tuple(hunk for old, new in versions for hunk in hunks_between(old, new)),
        trial=verdict.account,
        further_faults=candidate.faults,
        untried=candidate.fixes[-1].untried,
        costs=_costs(candidate, verdict),
    )
    return previewed(patch, plan)


def _costs(candidate: Candidate, verdict: Verdict) -> tuple[Cost, ...]:
    """A loss that the trial has counted stands in place of the one that a rule has foreseen."""
    counted = {cost.kind for cost in verdict.losses}
    stated = (fix.cost for fix in candidate.fixes if fix.cost and fix.cost.kind not in counted)
    return tuple(dict.fromkeys((*stated, *verdict.losses)))
