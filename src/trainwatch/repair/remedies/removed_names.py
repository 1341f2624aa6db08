"""Rewrites the imports and the uses of a name that a module has lost."""

from __future__ import annotations

import ast
import sys
import types

from trainwatch.capture.crash import Crash
from trainwatch.evidence.code.modules import IMPORTS, is_installed
from trainwatch.evidence.code.nodes import call_of
from trainwatch.evidence.imports.place import with_defaults
from trainwatch.machine.versions.kinds import Name
from trainwatch.machine.versions.removals import RELEASES
from trainwatch.notebook import syntax
from trainwatch.origin.expr import Expr
from trainwatch.plan import edits
from trainwatch.plan.edits import Change
from trainwatch.repair.fix import Fix
from trainwatch.repair.remedies.relocations import Relocation, other_imports
from trainwatch.repair.rewriting.imports import reference, stands_for
from trainwatch.values import fields, is_a


def removed_name(crash: Crash, removal: Name, library: str) -> tuple[Expr, list[Fix]] | None:
    site = crash.site
    if isinstance(site.node, IMPORTS):
        lines = _imports(site.node, removal)
        if lines is None:
            return None
        if not removal.new or not is_installed(removal.new.partition(":")[0]):
            return site, Relocation(crash, site).fixes()
        changes = [edits.insert_before(site, *lines[:-1]), edits.replace(site, lines[-1])]
        return site, [Fix(f"Import `{removal.successor}`", [*changes, *other_imports(crash, site)])]
    use = next((each for each in site.walk() if _is_use(each, removal)), None)
    if use is None:
        return None
    changes = _replace(use, removal)
    if not changes:
        return use, []
    # Old code tends to use several such names, and each is as certain as the one that failed.
    names = [name for each in RELEASES if each.library == library for name in each.removed if isinstance(name, Name)]
    for node in ast.walk(use.source.tree):
        for name in (name for name in names if name.old == getattr(node, "attr", None) and name.new):
            changes += _replace(use.at(node), name) if _is_use(use.at(node), name) else []
    return use, [Fix(f"Write `{removal.successor}` for {use}", changes)]


def _is_use(expr: Expr, removal: Name) -> bool:
    node, module = expr.node, sys.modules.get(removal.module)
    if not isinstance(node, ast.Attribute) or node.attr != removal.old or not isinstance(node.ctx, ast.Load):
        return False
    return stands_for(expr.at(node.value).value, module) and removal.old not in fields(module)


def _replace(use: Expr, removal: Name) -> list[Change]:
    call, changes = call_of(use), list[Change]()
    if removal.call and call and len(call.arguments) == 1:
        return [edits.replace(call, removal.call.format(edits.atom(call.arguments[0])))]
    module, _, attribute = removal.new.partition(":")
    if not module or not is_installed(module):
        return []
    if removal.defaults:
        if call is None:
            return []
        missing = [each for each in removal.defaults.split(", ") if each.partition("=")[0] not in call.keywords]
        changes += [edits.add_argument(call, ", ".join(missing))] if missing else []
    if module == removal.module:
        return [*changes, edits.rename(use, attribute)]
    if module == "builtins":
        scopes = (use.scope.globals, syntax.bindings(use.scope.function or use.source.tree))
        if not any(attribute in names for names in scopes):
            return [edits.replace(use, attribute)]
    if not is_a(use.scope.globals.get(module.partition(".")[0], sys), types.ModuleType):
        return []  # the import would overwrite a variable
    new = f"{reference(use, module, changes)}.{attribute}".rstrip(".")
    return [*changes, edits.replace(use, new)]


def _imports(statement: ast.Import | ast.ImportFrom, removal: Name) -> list[str] | None:
    """The statements that bind the same names as this one. None if it does not ask for the removed name."""
    home, _, attribute = removal.new.partition(":")
    inner = f"{getattr(statement, 'module', None)}.".partition(f"{removal.dotted}.")
    if inner[1] and not inner[0] and (home or not inner[2]):
        module = f"{removal.successor}.{inner[2]}".rstrip(".")
        return [f"from {module} import {', '.join(map(ast.unparse, statement.names))}"]
    source = getattr(statement, "module", None)
    full = {alias: f"{source}.{alias.name}" if source else alias.name for alias in statement.names}
    alias = next((each for each, name in full.items() if f"{name}.".startswith(f"{removal.dotted}.")), None)
    if alias is None:
        return [] if str(source).startswith(f"{removal.dotted}.") and not home else None
    others = ", ".join(ast.unparse(each) for each in statement.names if each is not alias)
    lines = [f"from {source} import {others}" if source else f"import {others}"] if others else []
    bound = alias.asname or alias.name
    if "." in bound:  # `import a.b` is used as `a.b`, so the uses would have to change too
        return [*lines, f"import {home}"]
    first, dot, _ = attribute.partition(".")
    if dot:
        return [*lines, f"from {home} import {first}", f"{bound} = {attribute}"]
    line = f"from {home} import {attribute}" if attribute else f"import {home}"
    line += "" if bound == (attribute or home) else f" as {bound}"
    return [*lines, line, *with_defaults(bound, removal.defaults)]
