"""Where a lost name is now. A thing of the same name may be another thing, so each place states its doubt."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from trainwatch.evidence.code.conventions import distribution_of
from trainwatch.evidence.code.homes import in_keras, package_of
from trainwatch.evidence.code.modules import is_installed
from trainwatch.evidence.imports import inside
from trainwatch.evidence.imports.contents import modules_in
from trainwatch.evidence.imports.lost import is_gone, is_lost, is_standard, listed
from trainwatch.evidence.imports.outside import is_for_compatibility, outside
from trainwatch.evidence.imports.place import Place, bound_text
from trainwatch.evidence.imports.uses import Uses, uses_of
from trainwatch.machine.versions.installed import current, library_named, named
from trainwatch.model.phrases import listing
from trainwatch.notebook.source import Source

_HAS_A_RIVAL = "Another thing has the same name."

Whereabouts = dict[ast.alias, list[Place]]


def version_name(module: str) -> str:
    """For a sentence: `NumPy 2.1.0`, or `Python 3.11.4` for a standard module."""
    library = "python" if is_standard(module) else library_named(package_of(module))
    return named(library, current(library) or current(distribution_of(module) or library))


def wanted_by(statement: Any, alias: ast.alias) -> tuple[str, str]:
    """The module, and the name in it. `import a.b` and `from a.b import *` want the `b` of `a`."""
    module = getattr(statement, "module", None)
    if module and alias.name != "*":
        return module, alias.name
    parent, _, name = (module or alias.name).rpartition(".")
    return parent, name


def lost_in(statement: Any, code: Sequence[Source], missed: str = "") -> Whereabouts:
    """The names of an import that are not there. `missed` is the dotted name that an error has reported."""
    lost = {}
    for alias in statement.names if not getattr(statement, "level", 0) else ():
        module, name = wanted_by(statement, alias)
        wants_a_module = isinstance(statement, ast.Import) or alias.name == "*"
        is_reported = bool(missed) and f"{module}.{name}.".startswith(f"{missed}.")
        if module and (is_reported or (is_gone(f"{module}.{name}") if wants_a_module else is_lost(module, name))):
            places = places_of(module, name, uses_of(bound_text(alias), code))
            lost[alias] = [each for each in places if not (wants_a_module and each.name)]
    return lost


def places_of(module: str, name: str, uses: Uses) -> list[Place]:
    """One without a doubt, or any number with one."""
    entry = listed(in_keras(module), name)
    if entry and (entry.new or not is_for_compatibility(f"{module}.{name}")):
        home, _, new = entry.new.partition(":")
        is_usable = home and "." not in new and is_installed(home)
        return [Place(home, new, entry.note, defaults=entry.defaults)] if is_usable else []
    foreign = outside(module, name, uses)
    if foreign and not foreign.doubt:
        is_settled = is_for_compatibility(module) or is_standard(module)
        if is_settled or not any(each.is_code for each in inside.definitions_of(module, name)):
            return [foreign]
        rivals = [*inside.defined_places(module, name, uses), foreign]
        return [replace(each, doubt=each.doubt or _HAS_A_RIVAL) for each in rivals]
    own = _own_places(module, name, uses)
    return own if is_sure(own) else [*own, *filter(None, [foreign])]


def is_sure(places: Sequence[Place]) -> bool:
    return len(places) == 1 and not places[0].doubt


def account_of(module: str, name: str, places: Sequence[Place]) -> str:
    """A sentence on what has become of it. Without a place, the table may know of the name or of its module."""
    if is_sure(places):
        return f"`{name}` stands for `{places[0]}`."
    if places:
        return f"{listing((f'`{place}`' for place in places), 3, 'or')} may be meant. {places[0].doubt}"
    parent, _, last = in_keras(module).rpartition(".")
    entry = listed(in_keras(module), name) or listed(parent, last)
    if entry and (entry.note or entry.successor):
        return entry.note or f"`{entry.successor}` replaces `{entry.dotted}`."
    return f"No other place was found for `{name}`."


def _own_places(module: str, name: str, uses: Uses) -> list[Place]:
    exported = inside.exported_place(module, name, uses)
    if exported and not exported.doubt:
        return [exported]
    places = inside.defined_places(module, name, uses)
    if not places and (only := exported or inside.borrowed_place(module, name)):
        places = [only]
    is_a_thing = any(each.is_code for each in inside.definitions_of(module, name))
    if not is_a_thing and (twin := inside.private_twin(module, name, uses)):
        return [twin]
    if is_sure(places):
        return places
    modules = inside.module_places(module, name, uses)
    if is_sure(modules) and not places:
        return modules
    return _merged_into(module, name, uses) or [*places, *(replace(m, doubt=m.doubt or _HAS_A_RIVAL) for m in modules)]


def _merged_into(module: str, name: str, uses: Uses) -> list[Place]:
    """The one module that now has all that the code takes from a lost one."""
    if uses.calls or not name.islower() or (is_installed(module) and not modules_in(module)):
        return []
    found = [places_of(f"{module}.{name}", each, Uses()) for each in sorted(uses.attributes)]
    homes = {places[0].module if is_sure(places) and places[0].name in uses.attributes else "" for places in found}
    is_one = len(homes) == 1 and all(homes)
    return [Place(homes.pop(), why="That module has all that the code takes from it.")] if is_one else []
