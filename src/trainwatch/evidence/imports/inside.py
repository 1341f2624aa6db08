"""A lost name that is still somewhere in its package, also in a module that is not loaded."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass

from trainwatch.evidence.code.conventions import OFTEN_WRITTEN_BY_HAND
from trainwatch.evidence.code.homes import INNER, home_of, twin_of
from trainwatch.evidence.code.modules import is_installed, offers
from trainwatch.evidence.imports.contents import contents_of, lines_with, modules_in, origin_of
from trainwatch.evidence.imports.lost import is_standard
from trainwatch.evidence.imports.place import Place
from trainwatch.evidence.imports.uses import Uses
from trainwatch.spelling.words import words_of

_MOST_FILES_READ = 6
_ONLY_THE_NAME = "Only the name says that it is the same thing."


@dataclass(frozen=True)
class Definition:
    module: str
    home: str  # the shortest way to import it
    node: ast.AST

    @property
    def is_code(self) -> bool:
        return isinstance(self.node, (ast.ClassDef, ast.FunctionDef))


def exported_place(module: str, name: str, uses: Uses) -> Place | None:
    """By what public modules offer. The live ones also show what is compiled or lazy."""
    home = home_of(module, name) or _listed_above(module, name)
    if home is None:
        return None
    is_above = module.startswith(f"{home}.")
    if home == twin_of(module, name) or _is_kin(module, home) or (is_above and _is_distinctive(name)):
        return Place(home, name)
    public = [each for each in definitions_of(module, name) if not _is_hidden(each.home)]
    is_sure = _is_distinctive(name) and len(public) < 2 and all(uses.fit(each.node) for each in public)
    return Place(home, name, doubt="" if is_sure else _ONLY_THE_NAME)


def definitions_of(module: str, name: str) -> list[Definition]:
    """Those near the old module come first."""
    defines = re.compile(rf"(?: {{4}})?(?:class|def|async def) {name}\b|{name}\b[^=(]*=[^=]")
    lines = lines_with(module.partition(".")[0], name)
    likely = [each for each in lines if each != module and any(map(defines.match, lines[each]))]
    likely.sort(key=lambda each: (not _is_kin(module, each), not any(line[0] != " " for line in lines[each])))
    found = []
    for each in likely[:_MOST_FILES_READ]:
        if node := contents_of(each).defined.get(name):
            parts = each.split(".")
            above = (".".join(parts[:size]) for size in range(1, len(parts) + 1))
            found.append(Definition(each, next(a for a in above if origin_of(a, name) == (each, name)), node))
    return found


def defined_places(module: str, name: str, uses: Uses) -> list[Place]:
    """One without a doubt, or else all."""
    found = definitions_of(module, name)
    kin = [each for each in found if _is_kin(module, each.module) or _is_kin(module, each.home)]
    # Any other module's variable of that name is its own affair.
    found = [each for each in found if each in kin or each.is_code or not name.islower()]
    public = [each for each in found if not _is_hidden(each.home)]
    best = kin if len(kin) == 1 else public if len(public) == 1 and _are_twins(found) else found
    places = []
    for each in best:
        if not uses.fit(each.node):
            doubt = "The code calls it with arguments that this one does not take."
        elif best[1:]:
            doubt = f"The library has {len(best)} things of this name."
        elif each not in kin and _is_hidden(each.home) and not _is_hidden(module):
            doubt = "The library does not make that module public."
        else:
            doubt = "" if each in kin or (each.is_code and _is_distinctive(name)) else _ONLY_THE_NAME
        places.append(Place(each.home, name, f"`{each.module}` defines it.", doubt))
    return places


def private_twin(module: str, name: str, uses: Uses) -> Place | None:
    twin = f"{module}._{name}"
    if uses.calls or not is_installed(twin) or not all(offers(twin, used) for used in uses.attributes):
        return None
    return Place(twin, why="The library has made that module private.")


def module_places(module: str, name: str, uses: Uses) -> list[Place]:
    """The modules of that name, if they have all that the code takes from it."""
    if uses.calls or is_standard(module):
        return []
    old, package = f"{module}.{name}", module.partition(".")[0]
    named = [each for each in modules_in(package) if each.rpartition(".")[2].lstrip("_") == name.lstrip("_")]
    fitting = [each for each in named if each not in (old, module) and all(offers(each, n) for n in uses.attributes)]
    is_sure = len(fitting) == 1 and bool(uses.attributes) and (_is_hidden(old) or not _is_hidden(fitting[0]))
    why = "That module has all that the code takes from it." if uses.attributes else ""
    return [Place(each, why=why, doubt="" if is_sure else _ONLY_THE_NAME) for each in fitting]


def borrowed_place(module: str, name: str) -> Place | None:
    """The library's other modules take it from another library, so this one may have done so too."""
    package = module.partition(".")[0]
    lines = lines_with(package, name)
    likely = [each for each in lines if any("import " in line for line in lines[each])][:_MOST_FILES_READ]
    sources = {contents_of(each).imported.get(name, (package, name)) for each in likely}
    foreign = sorted(home for home, old in sources if old == name and home.partition(".")[0] not in (package, ""))
    foreign = [home for home in foreign if is_installed(home) and not is_standard(home)]
    if not foreign:
        return None
    is_sure = _is_distinctive(name) and len({origin_of(home, name) or home for home in foreign}) == 1
    why = f"The library's other modules take it from `{foreign[0]}`."
    return Place(foreign[0], name, why, "" if is_sure else _ONLY_THE_NAME)


def _listed_above(module: str, name: str) -> str | None:
    """The nearest package around it that offers the name, and has not just imported it for itself."""
    package, parts = module.partition(".")[0], module.split(".")
    for above in (".".join(parts[:size]) for size in range(len(parts) - 1, 0, -1)):
        contents = contents_of(above)
        is_its_own = contents.imported.get(name, ("", ""))[0].startswith(f"{package}.")
        if contents.binds(name) and (is_its_own or name in contents.listed):
            return above
    return None


def _is_kin(old: str, new: str) -> bool:
    """One lies in the other, or the old one was split, has moved, or imports from the new. The top is no kin."""
    if "." not in old or "." not in new:
        return False
    if f"{_plain(old)}.".startswith(f"{_plain(new)}.") or _plain(new).startswith((f"{old}.", f"{old}_")):
        return True
    if not is_installed(old):
        return _plain(old).rpartition(".")[2] == _plain(new).rpartition(".")[2]
    return not modules_in(old) and new in (source for source, _ in contents_of(old).imported.values())


def _is_distinctive(name: str) -> bool:
    return len(words_of(name)) > 1 or (name[:1].isupper() and name not in OFTEN_WRITTEN_BY_HAND)


def _is_hidden(module: str) -> bool:
    return any(part in INNER or part.startswith("_") for part in module.split(".")[1:])


def _are_twins(found: list[Definition]) -> bool:
    """A library keeps an older copy of a class in a hidden module of the same name."""
    return len({_plain(each.module).rpartition(".")[2] for each in found}) == 1


def _plain(module: str) -> str:
    return module.replace("._", ".")
