"""Another batch size, for the loader and for the code that cuts its batches or sizes other things by that number."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from trainwatch.notebook.source import Source
from trainwatch.notebook.syntax import called_name

Finder = Callable[[Source, Any], bool]  # whether a node may stand for the batch size

_SETTING = re.compile(r"(?i).*batch[_-]?(?:size|sz).*|bsz?")
_DRAWS_ROWS = {"randint", "integers", "choice", "sample", "multinomial"}


class Resizing(NamedTuple):
    old: int
    new: int
    finder: Finder

    def applied_to(self, value: Any) -> Any:
        return self.new if type(value) is int and value == self.old else value


def names_a_batch_size(source: Source, node: Any) -> bool:
    """As `BATCH_SIZE`, `self.args.batch_size` and `config["batch_size"]` do."""
    if isinstance(node, ast.Subscript):
        name = node.slice.value if isinstance(node.slice, ast.Constant) else None
    else:
        name = node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else None
    return isinstance(name, str) and bool(_SETTING.fullmatch(name))


def cuts_a_batch(source: Source, node: Any) -> bool:
    """As `n` does in `X[i : i + n]`, `range(0, len(X), n)`, `X.split(n)` and `randint(len(X), (n,))`."""
    is_number = isinstance(node, ast.Constant) and type(node.value) is int
    if not is_number and not isinstance(node, (ast.Name, ast.Attribute, ast.Subscript)):
        return False
    parent = source.parents.get(node)
    if isinstance(parent, ast.BinOp):
        return (is_number or node is parent.right) and isinstance(source.parents[parent], ast.Slice)
    if isinstance(parent, ast.Slice):
        return node is parent.upper and parent.lower is None
    if isinstance(parent, ast.Tuple) and len(parent.elts) == 1:
        node, parent = parent, source.parents[parent]
    if isinstance(parent, ast.keyword):
        return parent.arg in ("size", "k", "num_samples") and called_name(source.parents[parent]) in _DRAWS_ROWS
    if not isinstance(parent, ast.Call) or parent.args[-1:] != [node]:
        return False
    name = called_name(parent)
    return (
        name == "split"
        or (name == "range" and len(parent.args) == 3)
        or (name in _DRAWS_ROWS and parent.args[1:] != [])
    )


FINDERS = (names_a_batch_size, cuts_a_batch)  # the surer one first
