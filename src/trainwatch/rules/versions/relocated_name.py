"""The code asks a library for a name or a module that the installed version does not have there.

The new place is read from the library's own files, the standard library and the aliases of Python 2. The patch mends
all such names of the import, and the same import in the project's other files. A place that only the name speaks for
is a choice.
"""

from __future__ import annotations

import ast
import re
import sys
import types
from typing import Any

from trainwatch.evidence.code.access import failed_access
from trainwatch.evidence.code.homes import package_of, submodule_with, twin_of
from trainwatch.evidence.code.modules import IMPORTS, is_installed
from trainwatch.evidence.imports.lost import is_library, is_standard
from trainwatch.evidence.imports.place import Place
from trainwatch.evidence.imports.uses import uses_of
from trainwatch.evidence.imports.whereabouts import account_of, is_sure, places_of, version_name, wanted_by
from trainwatch.model.phrases import listing, sentences
from trainwatch.origin import names
from trainwatch.plan.edits import Change
from trainwatch.repair.remedies.pins import pin_for, with_pins
from trainwatch.repair.remedies.relocations import Relocation, code_around, missed_by
from trainwatch.repair.rewriting.imports import reference
from trainwatch.rules import Crash, Expr, Finding, Fix, Mismatch, costs, edits, rule
from trainwatch.spelling.nearest import nearest
from trainwatch.values import attribute, fields, is_a

_OLDER = "The code may have been written for another version."
_MOST_NAMES = 3


@rule("relocated-name")
def relocated_name(crash: Crash) -> Finding | None:
    if crash.raised_in_library and missed_by(crash):
        return _between_libraries(crash, missed_by(crash))
    if isinstance(crash.site.node, IMPORTS):
        return _imported(crash, crash.site)
    if isinstance(crash.error, ImportError):
        return _withdrawn(crash)
    access = failed_access(crash)
    if access is None or not is_a(access.value, types.ModuleType) or "partially initialized" in crash.message:
        return None
    module = str(fields(access.value).get("__name__"))
    if not is_library(module):
        return None
    finding = None if is_standard(module) else _looked_up(access.expr, access.value, module)
    finding = finding or _elsewhere(crash, access.expr, module)
    return finding and with_pins(crash, finding, package_of(module))


def _is_a_slip(module: str, name: str) -> bool:
    """Other rules correct a spelling."""
    return bool(nearest(name, fields(sys.modules.get(module))))


def _between_libraries(crash: Crash, missed: str) -> Finding | None:
    """No edit of the user's code helps. `importlib` only passes on a name that the user has given it."""
    user, (module, _, name) = crash.frames[-1].module, missed.rpartition(".")
    if not module or is_standard(user) or package_of(user) == package_of(module) or not is_library(module):
        return None
    finding = Finding(
        f"{version_name(user)} imports `{name}` from `{module}`, and {version_name(module)} has none",
        f"These two versions do not fit each other. The import is in `{user}`, line {crash.frames[-1].line}.",
        crash.site,
        advice=f"Upgrade `{package_of(user)}`, or install the version of `{package_of(module)}` that it was made for.",
    )
    return with_pins(crash, finding, package_of(user if pin_for(crash, package_of(user)) else module))


def _imported(crash: Crash, statement: Expr) -> Finding | None:
    missed = missed_by(crash)
    if crash.raised_in_library or "." not in missed or not is_library(missed):
        return None
    relocation = Relocation(crash, statement)
    lost = {wanted_by(statement.node, alias): places for alias, places in relocation.lost.items()}
    is_placed = any(map(is_sure, lost.values()))
    if not lost or (not is_placed and (is_standard(missed) or _is_a_slip(*missed.rsplit(".", 1)))):
        return None
    (module, name), places = next(iter(lost.items()))
    if is_sure(places) and len(lost) == 1:
        title = f"In {version_name(module)}, `{module}.{name}` is `{places[0]}`"
        accounts = [places[0].why]
    else:
        is_a_module = isinstance(crash.error, ModuleNotFoundError)
        what = f"module `{missed}`" if is_a_module else f"{listing(f'`{each}`' for _, each in lost)} in `{module}`"
        title = f"{version_name(module)} has no {what}"
        accounts = [account_of(*wanted, places) for wanted, places in lost.items()][:_MOST_NAMES]
    finding = Finding(title, sentences(_OLDER, *dict.fromkeys(accounts)), statement, relocation.fixes())
    return with_pins(crash, finding, package_of(module))


def _elsewhere(crash: Crash, use: Expr, module: str) -> Finding | None:
    """A name that a module never had looks the same, so a guess counts only where the project pins another version."""
    name = use.node.attr
    if is_installed(f"{module}.{name}") or _is_a_slip(module, name):
        return None
    places = places_of(module, name, uses_of(use.text, code_around(crash, use.source)))
    if not is_sure(places) and not pin_for(crash, package_of(module)):
        return None
    fixes = [fix for place in places if (fix := _written_out(use, place))]
    if is_sure(places):
        title = f"In {version_name(module)}, `{module}.{name}` is `{places[0]}`"
        return Finding(title, sentences(_OLDER, places[0].why), use, fixes)
    title = f"{version_name(module)} has no `{name}` in `{module}`"
    return Finding(title, sentences(_OLDER, account_of(module, name, places)), use, fixes)


def _written_out(use: Expr, place: Place) -> Fix | None:
    changes: list[Change] = []
    if place.defaults or not is_a(use.scope.globals.get(str(place).partition(".")[0], sys), types.ModuleType):
        return None  # a variable has that name
    if place.module in ("", "builtins"):
        new = f"({place})" if place.name.startswith("lambda") else str(place)
    else:
        new = f"{reference(use, place.module, changes)}.{place.name}".rstrip(".")
    changes += [edits.replace(each, new) for each in _twins(use)]
    cost = costs.guess(place.doubt) if place.doubt else None
    return Fix(f"Write `{new}` for {use}", changes, cost=cost, is_traced=True)


def _looked_up(use: Expr, owner: Any, module: str) -> Finding | None:
    holder, name = use.at(use.node.value), use.node.attr
    if twin := twin_of(module, name):
        title = f"In {version_name(module)}, `{name}` is only in `{twin}`"
        alias = names.binding(holder) if isinstance(holder.node, ast.Name) else None
        if alias and isinstance(alias.node, ast.alias):
            return Finding(title, _OLDER, alias, mismatches=[Mismatch.meaning(alias, twin)])
        changes: list[Change] = []
        new = reference(use, "tensorflow", changes) + twin.removeprefix("tensorflow")
        changes += [edits.replace(each.at(each.node.value), new) for each in _twins(use)]
        return Finding(title, _OLDER, use, [Fix(f"Write `{new}.{name}`", changes)])
    if end := _end_in(owner, use):
        ends = [each for each in (_end_in(owner, twin) for twin in _twins(use)) if each]
        changes = [edits.replace(each, f"{holder.text}.{each.node.attr}") for each in ends]
        new = f"{holder.text}.{end.node.attr}"
        title = f"In {version_name(module)}, {holder} has no `{name}`, and has `{end.node.attr}` itself"
        return Finding(title, _OLDER, use, [Fix(f"Write `{new}`", changes, needs_proof=name != "experimental")])
    if path := submodule_with(owner, name):
        fix = Fix(f"Write `{holder.text}.{path}`", [edits.rename(each, path) for each in _twins(use)], needs_proof=True)
        return Finding(f"In {version_name(module)}, {holder} has no `{name}`, but has `{path}`", _OLDER, use, [fix])
    return None


def _withdrawn(crash: Crash) -> Finding | None:
    """A module is still there, and its classes only raise an error that names it."""
    found = re.search(r"`[\w.]+\.(\w+)` is not supported in", crash.message)
    use = next((each for each in crash.site.walk() if found and getattr(each.node, "attr", "") == found[1]), None)
    if found is None or use is None:
        return None
    holder, called = use.at(use.node.value), crash.site.called
    changes = [edits.replace(each, holder.text) for each in _twins(use)]
    fix = Fix(f"Write `{holder.text}.{called}`", changes, needs_proof=not callable(attribute(holder.value, called)))
    return Finding(f"{version_name(crash.frames[-1].module)} no longer supports {use}", _OLDER, use, [fix])


def _twins(use: Expr) -> list[Expr]:
    same = (use.at(node) for node in ast.walk(use.source.tree) if getattr(node, "attr", "") == use.node.attr)
    return [each for each in same if each.text == use.text]


def _end_in(owner: Any, use: Expr) -> Expr | None:
    """`layers.experimental.preprocessing.Rescaling`, from its `layers.experimental`, if `layers` has `Rescaling`."""
    outer = use.parent
    while outer and isinstance(outer.node, ast.Attribute):
        if is_a(fields(owner).get(outer.node.attr), type, types.FunctionType, types.ModuleType):
            return outer
        outer = outer.parent
    return None
