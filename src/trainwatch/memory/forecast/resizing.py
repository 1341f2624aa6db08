"""Another batch size, for the loader and for the code that has sized other things by the same setting."""

from __future__ import annotations

import ast
import re
from typing import Any, NamedTuple

_SETTING = re.compile(r"(?i).*batch[_-]?(?:size|sz).*|bsz?")


class Resizing(NamedTuple):
    old: int
    new: int

    def applied_to(self, value: Any) -> Any:
        return self.new if type(value) is int and value == self.old else value


def names_a_batch_size(node: ast.AST) -> bool:
    """As `BATCH_SIZE`, `self.args.batch_size` and `config["batch_size"]` do."""
    if isinstance(node, ast.Subscript):
        name = node.slice.value if isinstance(node.slice, ast.Constant) else None
    else:
        name = node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else None
    return isinstance(name, str) and bool(_SETTING.fullmatch(name))
