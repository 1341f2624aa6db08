"""What code does with a name. That tells the object which it means from another of the same name."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from dataclasses import dataclass, field

from trainwatch.notebook.source import Source


@dataclass
class Uses:
    count: int = 0
    attributes: set[str] = field(default_factory=set)
    calls: list[ast.Call] = field(default_factory=list)

    def fit(self, definition: ast.AST) -> bool:
        """Whether a function or a class would take the arguments of each call."""
        is_class = isinstance(definition, ast.ClassDef)
        function = next(iter(definition.body), None) if isinstance(definition, ast.ClassDef) else definition
        if not isinstance(function, ast.FunctionDef):
            return True
        return all(_takes(function.args, call, skipped=int(is_class)) for call in self.calls)


def dotted_name(node: ast.AST) -> str:
    """`a.b.c`; empty for any other expression."""
    if isinstance(node, ast.Attribute):
        return (inner := dotted_name(node.value)) and f"{inner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def nodes_named(source: Source, dotted: str) -> list[ast.AST]:
    is_mentioned = dotted.rpartition(".")[2] in source.words
    return [node for node in ast.walk(source.tree) if dotted_name(node) == dotted] if is_mentioned else []


def uses_of(dotted: str, sources: Iterable[Source]) -> Uses:
    uses = Uses()
    for source in sources:
        for node in nodes_named(source, dotted):
            outer = source.parents[node]
            uses.count += 1
            if isinstance(outer, ast.Attribute):
                uses.attributes.add(outer.attr)
            elif isinstance(outer, ast.Call) and outer.func is node:
                uses.calls.append(outer)
    return uses


def _takes(parameters: ast.arguments, call: ast.Call, skipped: int) -> bool:
    keywords = {each.arg for each in call.keywords}
    if None in keywords or any(isinstance(each, ast.Starred) for each in call.args):
        return True
    slots = [each.arg for each in (*parameters.posonlyargs, *parameters.args)][skipped:]
    required = slots[len(call.args) : max(len(slots) - len(parameters.defaults), 0)]
    known = {*slots[len(call.args) :], *(each.arg for each in parameters.kwonlyargs)}
    has_room = len(call.args) <= len(slots) or parameters.vararg is not None
    return has_room and keywords.issuperset(required) and (keywords <= known or parameters.kwarg is not None)
