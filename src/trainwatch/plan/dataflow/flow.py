"""`Flow`: the effects of any statement of the notebook, its files or their dead frames."""

from __future__ import annotations

import ast
import sys
import types
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from trainwatch.libraries.static import class_dict
from trainwatch.notebook import syntax
from trainwatch.notebook.history import Notebook, is_user_file
from trainwatch.notebook.source import Source
from trainwatch.origin.command_line import PARSING
from trainwatch.plan.dataflow.effects import EDIT, Context, Effects, Var
from trainwatch.plan.dataflow.holders import ATOMS, Holders, is_users_class
from trainwatch.plan.dataflow.refs import Scope, all_sources
from trainwatch.plan.dataflow.tracing import Tracer
from trainwatch.plan.revision import DEFINITIONS, Pair, Revision
from trainwatch.values import is_a

# Gives a function the value that an expression has on copies. It answers None where that cannot be done.
OnCopies = Callable[[Context, ast.expr, Callable[[Any], Any]], Any]


class _Reading(NamedTuple):
    """The effects of some code, and what they depend on."""

    effects: Effects
    context: Context
    met: dict[Source, set[ast.AST]]  # the statements and functions on the way
    skipped: set[ast.AST]  # those of them that were left out
    patch: object | None  # None unless it changes one of them


class Flow:
    def __init__(
        self, notebook: Notebook, frames: Iterable[Context] = (), on_copies: OnCopies = lambda *_: None
    ) -> None:
        self.notebook, self.on_copies = notebook, on_copies
        self.modules = dict(users_modules())
        tables = [table for frame in frames for table in (frame.globals, frame.locals) if table is not None]
        self.holders = Holders([notebook.namespace, *map(vars, self.modules.values()), *tables])
        self._revisions: dict[Source, Revision] = {}
        self._edited: dict[str, tuple[Source, Source]] = {}
        self._readings: dict[object, list[_Reading]] = {}

    def revised(self, versions: Iterable[tuple[Source, Source]]) -> Flow:
        """The same notebook with a patch in view. What has been found out about its objects and code is shared."""
        flow = Flow.__new__(Flow)
        vars(flow).update(vars(self), _revisions={}, _edited={old.key: (old, new) for old, new in versions})
        return flow

    def edits_code(self) -> bool:
        """Whether an edited text may have functions."""
        return any(not old.words.isdisjoint(("def", "lambda")) for old, _ in self._edited.values())

    def revisions(self) -> list[Revision]:
        return [self.revision_of(old) for old, _ in self._edited.values()]

    def edits_a_function(self) -> bool:
        changed = (node for old, _ in self._edited.values() for node in self.revision_of(old).changed)
        return any(isinstance(node, DEFINITIONS) for node in changed)

    def revision_of(self, source: Source) -> Revision:
        """A function may stem from an earlier run of its cell, with the same text and a tree of its own."""
        if source not in self._revisions:
            old, new = self._edited.get(source.key, (None, source))
            self._revisions[source] = Revision(source, new if old and old.text == source.text else source)
        return self._revisions[source]

    def effects(self, nodes: Iterable[ast.AST], context: Context, skipped: Collection[ast.AST] = ()) -> Effects:
        """Of statements or expressions, one after the other. Those in `skipped` are taken to have never run."""
        nodes = tuple(nodes)
        readings = self._readings.setdefault((nodes, context.source, id(context.globals), id(context.locals)), [])
        for reading in reversed(readings):
            if reading.patch is self._patch_of(reading.met) and reading.skipped == _among(reading.met, skipped):
                return reading.effects
        readings.append(self._read(nodes, context, skipped))
        return readings[-1].effects

    def _read(self, nodes: Iterable[ast.AST], context: Context, skipped: Collection[ast.AST]) -> _Reading:
        tracer, scope = Tracer(self, skipped), Scope(context)
        revision = self.revision_of(context.source)
        for node in nodes:
            is_edited = isinstance(node, ast.stmt) and revision.is_reworded(Pair(node, node))
            tracer.ambient = frozenset([EDIT] if is_edited else [])
            if isinstance(node, ast.expr):
                scope.results.append(tracer.expression(node, scope))
            else:
                tracer.statement(node, scope)
        tracer.effects.keeps.update(*map(all_sources, (*tracer.bound.values(), *scope.results)))
        return _Reading(tracer.effects, context, tracer.met, _among(tracer.met, skipped), self._patch_of(tracer.met))

    def _patch_of(self, met: dict[Source, set[ast.AST]]) -> object | None:
        """Code that a patch leaves alone is read once for all patches."""
        is_changed = any(not self.revision_of(source).changed.isdisjoint(nodes) for source, nodes in met.items())
        return self._edited if is_changed else None

    def top_level(self, source: Source) -> Context:
        module = next((each for each in self.modules.values() if source.file and each.__file__ == source.file), None)
        return Context(source, vars(module) if module else self.notebook.namespace)

    def definition(self, function: types.FunctionType) -> tuple[syntax.Function, Source] | None:
        code = function.__code__
        source = self.notebook.source_of(code)
        node = source and syntax.function_at(source.tree, code.co_name, code.co_firstlineno + source.shift(code))
        return (node, source) if node and source else None

    def methods_named(self, name: str) -> list[types.FunctionType]:
        members = (class_dict(cls).get(name) for cls in self._classes)
        return [member for member in members if type(member) is types.FunctionType]

    def defined_as(self, name: str) -> list[Any]:
        """The user's classes and functions of this name."""
        found = {id(table[name]): table[name] for table in self.holders.tables.values() if name in table}.values()
        classes = [each for each in found if is_a(each, type) and is_users_class(each)]
        return classes or [each for each in found if type(each) is types.FunctionType and self.definition(each)]

    @cached_property
    def _classes(self) -> list[type]:
        values = (value for table in self.holders.tables.values() for value in list(table.values()))
        return list({id(value): value for value in values if is_a(value, type) and is_users_class(value)}.values())

    def words_for(self, variables: Collection[Var]) -> set[str]:
        """A cell without any of these words cannot use one of the variables. Asking that needs no syntax tree."""
        aliases = {var for each in variables for var in self.holders.sharing(self.holders.value(each))}
        names = {var.name for var in (*variables, *aliases)}
        return names | set(PARSING if "argv" in names else ()) | self._names_with_code

    @cached_property
    def _names_with_code(self) -> set[str]:
        names = {name for name, value in list(self.notebook.namespace.items()) if self._has_code(value)}
        return names | {name.rpartition(".")[2] for name in self.modules}

    def _has_code(self, value: Any) -> bool:
        if is_a(value, types.ModuleType):
            return any(value is module for module in self.modules.values())
        functions = () if type(value) in ATOMS else self.holders.reach(value)
        return any(type(each) is types.FunctionType and self.notebook.source_of(each.__code__) for each in functions)


def _among(met: dict[Source, set[ast.AST]], nodes: Collection[ast.AST]) -> set[ast.AST]:
    return {node for node in nodes for each in met.values() if node in each}


def users_modules() -> Iterator[tuple[str, types.ModuleType]]:
    """In the order in which their imports ended."""
    modules = sys.modules.copy()
    return ((name, modules[name]) for name in _users_names(tuple(map(id, modules.values()))) if name in modules)


@lru_cache(maxsize=1)
def _users_names(loaded: tuple[int, ...]) -> list[str]:
    """There are thousands of modules, so they are looked through again only when others are `loaded`."""
    found = []
    for name, module in list(sys.modules.items()):
        names = vars(module) if type(module) is types.ModuleType and name != "__main__" else {}
        if type(file := names.get("__file__")) is str and names.get("__spec__") and is_user_file(file):
            found.append(name)
    return found
