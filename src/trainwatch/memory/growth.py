"""Finds the statements that add to a container or a running sum."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from trainwatch.memory.census import Holder
from trainwatch.notebook.source import Source

_ADDERS = {"append", "appendleft", "extend", "add", "insert", "update", "put"}
_KEEPS_NO_GRAPH = re.compile(r"\.(?:item|detach|tolist|numpy)\(|\.data\b|^float\(")


@dataclass(frozen=True)
class Addition:
    source: Source
    node: ast.expr | ast.stmt
    target: ast.expr
    value: ast.expr  # what is added

    @property
    def may_keep_a_graph(self) -> bool:
        is_empty = isinstance(self.value, (ast.Constant, ast.List)) and not getattr(self.value, "elts", None)
        return not is_empty and not _KEEPS_NO_GRAPH.search(ast.unparse(self.value))


def additions(holder: Holder, source: Source, members: Sequence[str] = ()) -> Iterator[Addition]:
    """Matches by the last name, as the `trainer.losses` of a cell is `self.losses` in its class."""
    path = (holder.mostly or holder.name).partition(" in ")[0]
    name = re.sub(r"\[.*?\]", "", path).rpartition(".")[2]
    for node in ast.walk(source.tree):
        if isinstance(node, (ast.expr, ast.stmt)) and (found := _target_and_value(node)):
            is_member = isinstance(found[0], ast.Attribute) and found[0].attr in members
            if is_member or _name(found[0]) == name:
                yield Addition(source, node, *found)


def _target_and_value(node: ast.AST) -> tuple[ast.expr, ast.expr] | None:
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr in _ADDERS and node.args:
        return node.func.value, node.args[-1]
    if isinstance(node, ast.AugAssign):
        return node.target, node.value
    if not isinstance(node, ast.Assign):
        return None
    target, value = node.targets[0], node.value
    if isinstance(target, ast.Subscript) or isinstance(value, (ast.ListComp, ast.DictComp)):
        return target, getattr(value, "elt", value.value if isinstance(value, ast.DictComp) else value)
    # `total = total + loss`, `kept = torch.cat([kept, out])`
    operands = [value.left, value.right] if isinstance(value, ast.BinOp) else []
    if isinstance(value, ast.Call) and value.args and isinstance(value.args[0], (ast.List, ast.Tuple)):
        operands = value.args[0].elts
    others = [operand for operand in operands if ast.unparse(operand) != ast.unparse(target)]
    return (target, others[0]) if len(operands) == 2 and len(others) == 1 else None


def _name(node: ast.expr) -> str | None:
    if isinstance(node, ast.Subscript):
        return _name(node.value)
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "setdefault":
        return _name(node.func.value)
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", None)
