"""The user's cells and files, as far as names go: which variable a name is, and which function a call calls."""

from __future__ import annotations

import ast
import types
from collections import OrderedDict, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple, Union

from trainwatch.libraries import static
from trainwatch.libraries.static import UNKNOWN
from trainwatch.memory.kept.stores import EVERY
from trainwatch.model.diagnosis import Span
from trainwatch.notebook import syntax
from trainwatch.notebook.history import Notebook, read_user_file
from trainwatch.notebook.source import Source
from trainwatch.plan.dataflow.flow import users_modules
from trainwatch.plan.dataflow.holders import ATOMS
from trainwatch.values import is_a, is_subclass

Definition = Union[ast.FunctionDef, ast.AsyncFunctionDef]
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
ATTRIBUTE, RESULT = "<attribute>", "<result>"  # as scopes: of any object, and of any function of that name


class Variable(NamedTuple):
    scope: object  # a function or a comprehension, a file's path, "" for the notebook, or one of the two above
    name: str


Ref = tuple[Any, ...]  # a `Variable`, and the keys that lead into it


class Site(NamedTuple):
    source: Source
    node: Any

    def at(self, node: ast.AST) -> Site:
        return Site(self.source, node)

    @property
    def parent(self) -> Any:
        return self.source.parents.get(self.node)

    @property
    def function(self) -> Any:
        return next((node for node in self.source.ancestors(self.node) if isinstance(node, syntax.FUNCTIONS)), None)

    @property
    def span(self) -> Span:
        return self.source.span(self.node.lineno)


class Code:
    def __init__(self, notebook: Notebook, with_unrun: bool = False) -> None:
        self._namespace = notebook.namespace
        self._modules = {module.__file__ or "": vars(module) for _, module in users_modules()}
        cells = [run.source for run in notebook.latest_runs() if run.source.key not in notebook.deleted]
        files = filter(None, map(read_user_file, self._modules))
        self.sources = [*cells[::-1], *files, *(notebook.unrun() if with_unrun else ())]
        self._words: dict[Source, dict[str, list[ast.AST]]] = {}

    def named(self, name: str) -> Iterator[Site]:
        """The names, attributes, definitions and imports that are spelt so."""
        for source in self.sources:
            if name in source.words:
                if source not in self._words:
                    self._words[source] = _by_name(source)
                yield from (Site(source, node) for node in self._words[source].get(name, ()))

    def mentions(self, variable: Variable) -> Iterator[Site]:
        for site in self.named(variable.name):
            is_use = isinstance(site.node, (ast.Name, ast.Attribute))
            if is_use and (variable.scope == RESULT or self.variable(site) == variable):
                yield site

    def variable(self, site: Site) -> Variable | None:
        """None for a method that is being called."""
        node = site.node
        if isinstance(node, ast.Attribute):
            if isinstance(site.parent, ast.Call) and site.parent.func is node:
                return None
            owner = self.live(site.at(node.value))
            file = static.fields(owner).get("__file__") if type(owner) is types.ModuleType else None
            return self.global_variable(file, node.attr) if file in self._modules else Variable(ATTRIBUTE, node.attr)
        scope = _scope(site)
        return Variable(scope, node.id) if scope else self.global_variable(site.source.file or "", node.id)

    def global_variable(self, file: str, name: str) -> Variable:
        """One that was imported is that of its module."""
        value = self._table(file).get(name)
        homes = (home for home, table in self._modules.items() if table.get(name) is value)
        return Variable(file if type(value) in ATOMS else next(homes, file), name)

    def ref(self, site: Site) -> Ref | None:
        node = site.node
        if isinstance(node, (ast.Name, ast.Attribute)):
            variable = self.variable(site)
            return (variable,) if variable else None
        if isinstance(node, ast.Subscript):
            whole, key = node.value, node.slice
        elif syntax.called_name(node) in ("setdefault", "get") and isinstance(node.func, ast.Attribute) and node.args:
            whole, key = node.func.value, node.args[0]
        else:
            return None
        outer = self.ref(site.at(whole))
        return outer if outer is None or isinstance(key, ast.Slice) else (*outer, key_of(key))

    def live(self, site: Site) -> Any:
        """The present value of a global, or of an attribute of one."""
        node = site.node
        if isinstance(node, ast.Attribute):
            own = static.fields(self.live(site.at(node.value)))
            layers = own["_modules"] if type(own.get("_modules")) in (dict, OrderedDict) else {}
            return own.get(node.attr, layers.get(node.attr, UNKNOWN))
        if isinstance(node, ast.Name) and not _scope(site):
            return self._table(site.source.file or "").get(node.id, UNKNOWN)
        return UNKNOWN

    def tuple_fields(self, call: Site) -> tuple[str, ...]:
        """Those of the named tuple that it makes, if it plainly makes one."""
        if not isinstance(call.node, ast.Call) or any(isinstance(each, ast.Starred) for each in call.node.args):
            return ()
        cls = self.live(call.at(call.node.func))
        names = static.class_dict(cls).get("_fields") if is_subclass(cls, tuple) else None
        return names if type(names) is tuple else ()

    def callees(self, call: Site) -> list[Site]:
        """The user's functions that it may call. For a class that is its `__init__`."""
        function, found = call.node.func, []
        owner = self.live(call.at(function.value)) if isinstance(function, ast.Attribute) else UNKNOWN
        for site in self.named(syntax.called_name(call.node)):
            if isinstance(site.node, ast.ClassDef):
                found += [site.at(node) for node in site.node.body if getattr(node, "name", "") == "__init__"]
            elif isinstance(site.node, DEFINITIONS) and _may_belong(site, function, owner):
                found.append(site)
        return found

    def callers(self, function: Site) -> Iterator[Site]:
        is_constructor = function.node.name == "__init__" and isinstance(function.parent, ast.ClassDef)
        for site in self.named(function.parent.name if is_constructor else function.node.name):
            is_called = isinstance(site.parent, ast.Call) and site.parent.func is site.node
            if is_called and function in self.callees(site.at(site.parent)):
                yield site.at(site.parent)

    def _table(self, file: str) -> dict[str, Any]:
        return self._modules.get(file, self._namespace)


def key_of(node: ast.AST | None) -> Any:
    return node.value if isinstance(node, ast.Constant) and type(node.value) in (str, int) else EVERY


def parameters_for(function: Site, call: ast.Call, argument: ast.AST) -> list[str]:
    """The one that takes an argument or keyword of the call; all of them where a star hides which."""
    own = function.node.args
    names = [each.arg for each in (*own.posonlyargs, *own.args)]
    keywords = [*names, *(each.arg for each in own.kwonlyargs)]
    rest, options = ([each.arg] if each else [] for each in (own.vararg, own.kwarg))
    if isinstance(argument, ast.keyword) and argument.arg:
        return [argument.arg] if argument.arg in keywords else options
    if isinstance(argument, ast.keyword) or any(isinstance(each, ast.Starred) for each in call.args):
        return [*keywords, *rest, *options]
    passes_itself = isinstance(call.func, ast.Attribute) and getattr(call.func.value, "id", "")[:1].isupper()
    index = [each is argument for each in call.args].index(True) + (is_method(function) and not passes_itself)
    return names[index : index + 1] or rest


def is_method(function: Site) -> bool:
    is_static = any(getattr(each, "id", "") == "staticmethod" for each in function.node.decorator_list)
    return isinstance(function.parent, ast.ClassDef) and not is_static


def _may_belong(definition: Site, called: ast.expr, owner: Any) -> bool:
    if not isinstance(definition.parent, ast.ClassDef):
        return owner is UNKNOWN or type(owner) is types.ModuleType
    if owner is UNKNOWN:
        return isinstance(called, ast.Attribute)
    classes = static.mro(owner if is_a(owner, type) else type(owner))
    return definition.parent.name in map(static.class_name, classes)


def _scope(name: Site) -> ast.AST | None:
    """The function or comprehension whose variable it is."""
    inner = name.node
    for node in name.source.ancestors(name.node):
        if isinstance(node, syntax.FUNCTIONS):
            if inner is not node.args and name.node.id in syntax.local_names(node):  # a default is read outside
                return node
        elif isinstance(node, syntax.COMPREHENSIONS) and not syntax.contains(node.generators[0].iter, name.node):
            bound = (part for each in node.generators for part in ast.walk(each.target))
            if any(syntax.bound_name(part) == name.node.id for part in bound):
                return node
        inner = node
    return None


def _by_name(source: Source) -> dict[str, list[ast.AST]]:
    found = defaultdict(list)
    for node in source.parents:
        name = getattr(node, "id", None) or getattr(node, "attr", None) or getattr(node, "name", None)
        if name:
            found[name].append(node)
    return found
