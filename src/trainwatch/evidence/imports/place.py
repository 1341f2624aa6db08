"""`Place`: where a lost name is now, and the import that takes it from there."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Place:
    module: str = ""  # empty for a value that needs no import
    name: str = ""  # in that module, or else the code for the value; empty for the module itself
    why: str = ""  # a sentence of evidence
    doubt: str = ""  # a sentence on why it may be another thing than the one that is meant
    defaults: str = ""  # the keywords with which it does what the old one did by default

    def __str__(self) -> str:
        return ".".join(filter(None, (self.module, self.name))).removeprefix("builtins.")


LEFT_OUT = Place()


def bound_text(alias: ast.alias) -> str:
    """What the code writes for it: `a.b` after `import a.b`."""
    return alias.asname or alias.name


def with_defaults(bound: str, defaults: str) -> list[str]:
    """The statements that give a successor the old defaults, for all cells that use the name."""
    return ["from functools import partial", f"{bound} = partial({bound}, {defaults})"] if defaults else []


def statements_for(statement: Any, places: Mapping[ast.alias, Place]) -> list[str]:
    """Those that bind the names of an import, with some of them taken from a new place."""
    groups: dict[str | None, list[str]] = {}
    lines, after = [], []
    for alias in statement.names:
        place, bound = places.get(alias), bound_text(alias)
        if place is None:
            groups.setdefault(getattr(statement, "module", None), []).append(ast.unparse(alias))
        elif place.module and (place.name or bound == "*"):
            name = place.name or bound
            groups.setdefault(place.module, []).append(name if name == bound else f"{name} as {bound}")
            after += with_defaults(bound, place.defaults)
        elif place.module:
            lines += _module_imports(place.module, bound)
        elif place.name:
            after.append(f"{bound} = {place.name}")
    for module, names in groups.items():
        lines.append(f"from {module} import {', '.join(names)}" if module else f"import {', '.join(names)}")
    return [*lines, *after]


def _module_imports(module: str, bound: str) -> list[str]:
    package = bound.partition(".")[0]
    if "." not in bound:
        return [f"import {module}" if module == bound else f"import {module} as {bound}"]
    # `import a.b` has also bound `a`.
    return [f"import {each}" for each in (package, module) if not module.startswith(f"{each}.")]
