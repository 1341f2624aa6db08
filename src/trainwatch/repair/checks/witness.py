"""Follows the patched run, and keeps the first value of each expression that the patch bears on."""

from __future__ import annotations

import ast
import types
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from trainwatch.model.phrases import shortened
from trainwatch.notebook import syntax
from trainwatch.notebook.source import Source
from trainwatch.plan.request import Rewrite
from trainwatch.repair.checks.gradients import Backward, after_backward
from trainwatch.repair.checks.reach import lines_reached, own_lines
from trainwatch.repair.checks.tokens import Token, replacements
from trainwatch.values import TENSOR, UNKNOWN, is_a, shape_of

_NEVER_RUN = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Global, ast.Nonlocal)


class Witness:
    def __init__(self, rewrites: Sequence[Rewrite], others: Iterable[Source], looks_further: bool) -> None:
        """`others` are the further cells and files that run. Unless it `looks_further`, it sees only the edits."""
        self.backward: Backward | None = None
        self.values: dict[ast.AST, tuple[Source, Any]] = {}  # in the order in which they were computed
        self.rewrites = rewrites
        self._sources = [new for _, new in rewrites]
        self._added = {new.key: [t for _, came in replacements(old, new) for t in came] for old, new in rewrites}
        self._edited = {new.key: {new.line_at(token.start) for token in self._added[new.key]} for new in self._sources}
        sources = {source.key: source for source in (*others, *self._sources)}.values()
        self.looks_further = looks_further
        self._followed = lines_reached(sources, self._edited) if looks_further else self._lines_of_edits()
        self._begun: set[tuple[str, int]] = set()

    def follows(self, source: Source, node: ast.expr | ast.stmt) -> bool:
        return getattr(node, "lineno", None) in self._followed.get(source.key, ())

    def note(self, source: Source, node: ast.expr | ast.stmt, value: Any) -> None:
        if node in self.values:
            return
        self.values[node] = source, value
        self._begun.add((source.key, node.lineno))
        if self.backward is None and self.looks_further and syntax.called_name(node) == "backward":
            loss = Seen(self, source, node).input
            if loss and is_a(loss.value, TENSOR):  # the gradients may be gone after the next line
                self.backward = after_backward(loss.value, is_scaled=loss.called == "scale")

    def note_backward(self, loss: Any) -> None:
        """A library's trainer has called `backward`, perhaps on a scaled loss."""
        if self.backward is None and self.looks_further and is_a(loss, TENSOR):
            self.backward = after_backward(loss, is_scaled=True)

    def forget(self) -> None:
        self.values.clear()
        self.backward = None

    def seen(self, *kinds: type[ast.AST]) -> Iterator[Seen]:
        for node, (source, _) in list(self.values.items()):
            if isinstance(node, kinds):
                yield Seen(self, source, node)

    def calls(self) -> Iterator[Seen]:
        return self.seen(ast.Call)

    def edited_statements(self) -> Iterator[Seen]:
        for source in self._sources:
            for node in ast.walk(source.tree):
                if isinstance(node, ast.stmt) and self._edited[source.key].intersection(own_lines(node)):
                    yield Seen(self, source, node)

    @property
    def has_missed_the_edits(self) -> bool:
        """A signature takes effect without running, and so do a line that is gone and one that lets a text compile."""
        if any(old.text.strip() and not old.tree.body for old, _ in self.rewrites):
            return False
        edited = list(self.edited_statements())
        if not edited or any(isinstance(each.node, _NEVER_RUN) for each in edited):
            return False
        if any(each.source.span(each.node.lineno).source.startswith("%run") for each in edited):
            return False  # the trial runs the script in its place
        return not any((each.source.key, line) in self._begun for each in edited for line in own_lines(each.node))

    def added(self, source: Source) -> list[Token]:
        return self._added.get(source.key, [])

    def _lines_of_edits(self) -> dict[str, set[int]]:
        lines: dict[str, set[int]] = {source.key: set() for source in self._sources}
        for each in self.edited_statements():
            lines[each.source.key].update(own_lines(each.node))
        return lines


@dataclass(frozen=True, eq=False)
class Seen:
    """A piece of the patched code, with the value that it had in the trial."""

    witness: Witness
    source: Source
    node: Any

    def __str__(self) -> str:
        return f"`{shortened(' '.join(self.text.split()), 60)}`"

    @property
    def text(self) -> str:
        return self.source.segment(self.node)

    @property
    def value(self) -> Any:
        return self.witness.values.get(self.node, (None, UNKNOWN))[1]

    @property
    def shape(self) -> tuple[int, ...]:
        return shape_of(self.value) or ()

    @property
    def called(self) -> str:
        return syntax.called_name(self.node)

    @property
    def callee(self) -> Any:
        return self._at(self.node.func).value

    @property
    def arguments(self) -> list[Seen]:
        return [self._at(node) for node in self.node.args]

    @property
    def operands(self) -> list[Seen]:
        if isinstance(self.node, ast.Call):
            return [*self.arguments, *(self._at(keyword.value) for keyword in self.node.keywords)]
        return [self._at(node) for node in ast.iter_child_nodes(self.node) if isinstance(node, ast.expr)]

    @property
    def input(self) -> Seen | None:
        """Of a call: `x` in `x.long()` and in `np.array(x)`."""
        receiver = self._at(self.node.func.value) if isinstance(self.node.func, ast.Attribute) else None
        if receiver and not is_a(receiver.value, types.ModuleType):
            return receiver
        return next(iter(self.arguments), None)

    @property
    def is_edited(self) -> bool:
        start, end = self.source.extent(self.node)
        return any(token.start < end and start < token.end for token in self.witness.added(self.source))

    @property
    def holds_the_edit(self) -> bool:
        """Whether all words and numbers that the patch has added to its lines lie inside it."""
        start, end = self.source.extent(self.node)
        first, last = self.source.offset(self.node.lineno), self.source.offset(self.node.end_lineno + 1)
        words = [
            t for t in self.witness.added(self.source) if first <= t.start < last and (t.is_word or t.text.isalnum())
        ]
        return self.is_edited and all(start <= token.start < end for token in words)

    @property
    def is_added(self) -> bool:
        """Whether the patch has written this call."""
        _, end = self.source.extent(self.node.func)
        return any(token.end == end for token in self.witness.added(self.source))

    @property
    def has_new_options(self) -> bool:
        options = [each for each in self.operands if self.input is None or each.node is not self.input.node]
        return any(each.is_edited for each in options)

    @property
    def is_in_a_class(self) -> bool:
        classes = (node for node in ast.walk(self.source.tree) if isinstance(node, ast.ClassDef))
        return any(syntax.contains(cls, self.node) for cls in classes)

    def _at(self, node: ast.AST) -> Seen:
        return Seen(self.witness, self.source, node)
