"""Follows kept values through all the user's code, to learn whether anything needs their graphs.

It takes no account of order, so it errs on the side of a need.
"""

from __future__ import annotations

import ast
import builtins
import re
import types
from collections.abc import Iterable
from dataclasses import dataclass

from trainwatch.libraries import static
from trainwatch.libraries.static import UNKNOWN
from trainwatch.memory.kept import flows
from trainwatch.memory.kept.code import DEFINITIONS, RESULT, Code, Site, Variable, parameters_for
from trainwatch.memory.kept.kinds import CUTTING_FUNCTIONS, CUTTING_MEMBERS
from trainwatch.model.diagnosis import Span
from trainwatch.notebook import syntax
from trainwatch.notebook.source import MAGIC
from trainwatch.values import is_a

_USES_A_GRAPH = re.compile(r".*backward|(?:.*_)?grad|grad_fn|is_leaf|register_hook|jacobian|hessian")
# A library calls these, and differentiates what they return.
_HOOKS = {"forward", "__call__", "training_step", "training_step_end", "train_step", "compute_loss"}
_HARMLESS_LIBRARIES = {"builtins", "collections", "itertools", "math", "statistics", "json", "pickle", "copy", "torch"}
_HARMLESS_LIBRARIES |= {"numpy", "pandas", "scipy", "sklearn", "matplotlib", "seaborn", "plotly", "tqdm", "logging"}
_HARMLESS_LIBRARIES |= {"torchvision", "torchmetrics", "wandb", "mlflow", "tensorboardX", "IPython"}
_HARMLESS_METHODS = {"plot", "semilogy", "scatter", "hist", "imshow", "format", "join", "write", "writerow", "info"}
_HARMLESS_METHODS |= {"add_scalar", "add_scalars", "log", "log_dict", "set_postfix", "set_description", "display"}
_FILLS = flows.APPENDS | flows.EXTENDS | {"add", "put", "setdefault"}
_OF_CONTAINERS = _FILLS | {"clear", "pop", "popleft", "items", "keys", "values", "get", "copy", "index"}
_TAKE_NUMBERS = {"builtins", "collections", "math", "statistics", "numpy", "pandas", "matplotlib", "seaborn", "tqdm"}
_ENDS = (ast.Compare, ast.FormattedValue, ast.Slice)
_REFLECTS = {"eval", "exec", "getattr", "globals", "locals", "vars"}


@dataclass(frozen=True)
class Needs:
    graphs: Span | None  # a line that needs them, or may
    is_certain: bool
    tensors: bool  # whether a plain number might not do


def needs_of(code: Code, values: Iterable[Site], variables: Iterable[Variable]) -> Needs:
    """`code` has to include the cells that have not run."""
    spread = _Spread(code)
    for variable in variables:
        spread.reach(variable)
    for value in values:
        spread.climb(value)
    while spread.pending and not spread.certain:
        spread.visit(spread.pending.pop())
    return Needs(next(iter(spread.certain or spread.doubts), None), bool(spread.certain), spread.needs_tensors)


class _Spread:
    def __init__(self, code: Code) -> None:
        self._code = code
        self._reached: set[Variable] = set()
        self.pending: list[Variable] = []
        self.certain: list[Span] = []
        self.doubts: list[Span] = []
        self.needs_tensors = False

    def reach(self, variable: Variable) -> None:
        if variable not in self._reached:
            self._reached.add(variable)
            self.pending.append(variable)

    def visit(self, variable: Variable) -> None:
        for site in self._code.mentions(variable):
            if isinstance(site.node.ctx, ast.Load):
                self.climb(site)
        if isinstance(variable.scope, str):
            self.doubts += self._unreadable_uses(variable.name)

    def _unreadable_uses(self, name: str) -> list[Span]:
        """Under another name, in a string that is evaluated, in a magic, or in a cell that is not Python."""
        found = [site.source.span(site.parent.lineno) for site in self._code.named(name) if _is_renamed(site.node)]
        word = re.compile(rf"\b{re.escape(name)}\b")
        for source in (each for each in self._code.sources if name in each.words):
            lines = [] if source.tree.body else list(range(1, len(source.lines) + 1))
            if "%" in source.text or not source.words.isdisjoint(_REFLECTS):
                calls = (node for node in source.parents if isinstance(node, ast.Call))
                lines += [call.lineno for call in calls if getattr(call.func, "id", "") in (MAGIC, *_REFLECTS)]
            found += [span for span in map(source.span, lines) if word.search(span.source.partition("#")[0])]
        return found

    def climb(self, site: Site) -> None:
        """From a value outwards, for as long as the expressions around it still carry its graph."""
        while self._hands_on(site, site.parent):
            site = site.at(site.parent)

    def _hands_on(self, site: Site, parent: ast.AST) -> bool:
        node = site.node
        if isinstance(parent, ast.Attribute):
            self.needs_tensors |= parent.attr not in _OF_CONTAINERS
            if _USES_A_GRAPH.fullmatch(parent.attr):
                self.certain.append(site.at(parent).span)
            return parent.attr not in CUTTING_MEMBERS
        if isinstance(parent, ast.Call):
            return parent.func is node or self._passed(site.at(parent), node)
        if isinstance(parent, (ast.For, ast.AsyncFor, ast.comprehension)):
            if parent.iter is node:
                self._store(site.at(parent.target))
            return False
        if isinstance(parent, (ast.Assign, ast.AugAssign, ast.AnnAssign, ast.NamedExpr)):
            for target in getattr(parent, "targets", None) or [parent.target]:  # type: ignore[union-attr]
                if target is not node:
                    self._store(site.at(target))
            return isinstance(parent, ast.NamedExpr)
        if isinstance(parent, (ast.Return, ast.Yield, ast.YieldFrom)):
            self._returned(site)
            return False
        if isinstance(parent, (ast.arguments, ast.withitem)) or type(parent).__name__ == "Match":
            self.doubts.append(site.span)
            return False
        is_a_test = getattr(parent, "test", None) is node or getattr(parent, "slice", None) is node
        return isinstance(parent, (ast.expr, ast.keyword)) and not isinstance(parent, _ENDS) and not is_a_test

    def _store(self, target: Site) -> None:
        node = target.node
        if isinstance(node, (ast.Tuple, ast.List, ast.Starred)):
            for part in [node.value] if isinstance(node, ast.Starred) else node.elts:
                self._store(target.at(part))
        elif ref := self._code.ref(target):
            is_filled = isinstance(node, ast.Subscript) or isinstance(target.parent, (ast.Attribute, ast.AugAssign))
            for variable in flows.aliases(self._code, ref) if is_filled else [ref[0]]:
                self.reach(variable)
        else:
            self.doubts.append(target.span)

    def _returned(self, site: Site) -> None:
        function = site.function
        if not isinstance(function, DEFINITIONS) or function.name in _HOOKS or function.name.startswith("__"):
            self.doubts.append(site.span)
            return
        result = Variable(RESULT, function.name)
        is_a_method = isinstance(site.at(function).parent, ast.ClassDef)
        if is_a_method and not any(self._code.mentions(result)):  # so a library calls it
            self.doubts.append(site.span)
        self.reach(result)

    def _passed(self, call: Site, argument: ast.AST) -> bool:
        """Whether the call's result may carry the graph."""
        function, name = call.node.func, syntax.called_name(call.node)
        if _USES_A_GRAPH.fullmatch(name):
            self.certain.append(call.span)
            return False
        if self._code.tuple_fields(call):
            return True
        callees = self._code.callees(call)
        for callee in callees:
            for parameter in parameters_for(callee, call.node, argument):
                self.reach(Variable(callee.node, parameter))
        library = self._library(call.at(function))
        if isinstance(function, ast.Attribute) and (name in _FILLS or name.endswith("_")):
            owner = call.at(function.value)
            if type(self._code.live(owner)) is not types.ModuleType:
                self._store(owner)
                is_foreign = not callees and library not in ("", *_HARMLESS_LIBRARIES)
                self.doubts += [call.span] if is_foreign else []
                self.needs_tensors |= name.endswith("_") or library not in ("", "builtins", "collections")
                return name not in _FILLS
        if callees:
            return any(callee.node.name == "__init__" for callee in callees)
        if library == "builtins" and isinstance(function, ast.Name) and name in CUTTING_FUNCTIONS:
            self.needs_tensors |= name in ("isinstance", "type")
            return False
        is_harmless = library in _HARMLESS_LIBRARIES and "autograd" not in ast.unparse(function)
        if name in ("map", "setattr", *_REFLECTS) or not (is_harmless or name in _HARMLESS_METHODS):
            self.doubts.append(call.span)
        self.needs_tensors |= library not in _TAKE_NUMBERS and name not in ("tensor", *_HARMLESS_METHODS)
        return True

    def _library(self, function: Site) -> str:
        """Empty where it is not known."""
        node, value = function.node, self._code.live(function)
        if isinstance(node, ast.Attribute) and (value is UNKNOWN or is_a(value, types.BuiltinFunctionType)):
            return self._library(function.at(node.value))
        if value is UNKNOWN:
            return self._imported(node.id) if isinstance(node, ast.Name) else ""
        if is_a(value, types.ModuleType):
            return str(static.fields(value).get("__name__")).partition(".")[0]
        if type(value) in (types.FunctionType, types.BuiltinFunctionType):
            return str(value.__module__).partition(".")[0]
        return static.library_of(value if is_a(value, type) else type(value))

    def _imported(self, name: str) -> str:
        """A cell that has not run may bring its own imports."""
        for source in (each for each in self._code.sources if name in each.words):
            for node in syntax.bindings(source.tree).get(name, ()):
                if isinstance(node, ast.alias):
                    return str(getattr(source.parents[node], "module", None) or node.name).partition(".")[0]
        return "builtins" if hasattr(builtins, name) else ""


def _is_renamed(node: ast.AST) -> bool:
    return isinstance(node, ast.alias) and node.asname not in (None, node.name)
