"""What the code of a file or a notebook is sure to ask of other modules."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from trainwatch.evidence.code.modules import IMPORTS
from trainwatch.evidence.imports.lost import is_guarded
from trainwatch.evidence.imports.uses import dotted_name
from trainwatch.notebook import syntax
from trainwatch.notebook.source import Source


@dataclass
class Requests:
    imports: list[tuple[Source, ast.Import | ast.ImportFrom]] = field(default_factory=list)
    # The longest chains such as `np.linalg.norm`, each with its full name, `numpy.linalg.norm`.
    attributes: list[tuple[Source, ast.Attribute, str]] = field(default_factory=list)
    supplied: set[str] = field(default_factory=set)  # the names that it sets on a module, or asks about first


def requests_of(code: Sequence[Source]) -> Requests:
    requests, chains = Requests(), list[tuple[Source, ast.Attribute]]()
    meanings: dict[str, set[str]] = defaultdict(set)
    for source, node in ((each, node) for each in code for node in ast.walk(each.tree)):
        if isinstance(node, IMPORTS):
            is_sure = not getattr(node, "level", 0) and not is_guarded(source, node)
            requests.imports += [(source, node)] if is_sure else []
            for name, meaning in _bound_by(node):
                meanings[name].add(meaning if is_sure else "")
        elif isinstance(node, ast.Attribute) and not isinstance(node.ctx, ast.Load):
            requests.supplied.add(dotted_name(node))
        elif isinstance(node, ast.Attribute) and not isinstance(source.parents[node], ast.Attribute):
            chains.append((source, node))
        elif isinstance(node, ast.Call) and syntax.called_name(node) in ("setattr", "hasattr") and node.args[1:]:
            requests.supplied.add(f"{dotted_name(node.args[0])}.{getattr(node.args[1], 'value', '')}")
        elif not isinstance(node, ast.alias) and (bound := syntax.bound_name(node)):
            meanings[bound].add("")
    sure = {name: meaning for name, (meaning, *others) in meanings.items() if meaning and not others}

    def in_full(written: str) -> str:
        first, dot, rest = written.partition(".")
        return sure[first] + dot + rest if first in sure else ""

    requests.supplied = set(map(in_full, requests.supplied))
    named = ((source, node, in_full(dotted_name(node))) for source, node in chains)
    requests.attributes = [(each, node, full) for each, node, full in named if full and not is_guarded(each, node)]
    return requests


def _bound_by(statement: ast.Import | ast.ImportFrom) -> Iterator[tuple[str, str]]:
    for alias in statement.names:
        name = syntax.bound_name(alias) or ""
        if isinstance(statement, ast.ImportFrom):
            yield name, f"{statement.module}.{alias.name}"
        else:
            yield name, alias.name if alias.asname else name
