"""Finds the expressions that have filled a store, and tells which of them are certain to be tensors."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass, replace

from trainwatch.memory.kept import flows, kinds
from trainwatch.memory.kept.code import ATTRIBUTE, DEFINITIONS, Code, Ref, Site, Variable, key_of
from trainwatch.memory.kept.stores import EVERY, Field, Steps, Store
from trainwatch.notebook import syntax

_REDUCES = {"sum", "mean", "stack", "cat", "max", "min"}
_MOST_STEPS = 200


@dataclass(frozen=True)
class _Path:
    """What lay between the store and an expression."""

    way: flows.Way = "assigned"
    is_computed: bool = False  # the store holds a mean or a sum of such values
    is_by_any_key: bool = False  # the line fills the other keys of a dictionary too
    is_a_part: bool = False  # the store holds its rows, or it is a row of the store


@dataclass(frozen=True)
class Filler:
    value: Site
    is_tensor: bool
    is_one_item: bool  # it stands in a collection as it is, so a number could take its place


def ref_of(code: Code, store: Store) -> Ref:
    ref: Ref = (code.global_variable(store.file, store.steps[0]),)
    for step in store.steps[1:]:
        ref = (Variable(ATTRIBUTE, step.name),) if type(step) is Field else (*ref, step)
    return ref


def fillers_of(code: Code, store: Store) -> list[Filler]:
    trace = _Trace(code)
    trace.follow(ref_of(code, store), _Path())
    if not trace.found:
        return []
    is_uniform, fillers = store.is_uniform(), []
    for value, path in trace.found.items():
        is_one_item = path.way == "collected" and not path.is_computed and not path.is_a_part
        is_one_item = is_one_item and not kinds.changes_later(code, value)
        parameters = kinds.deciding_parameters(value)
        if kinds.is_tensor(code, value, is_uniform):
            fillers.append(Filler(value, True, is_one_item))
        elif parameters:
            passed = [Filler(each, True, False) for each in _tensors_passed(code, value, parameters)]
            fillers += passed or [Filler(value, False, False)]
        else:  # where nothing else has filled the store, its items show what this expression gives
            is_alone = len(trace.found) == 1 and not trace.has_gaps and not path.is_computed and not path.is_a_part
            is_shown = is_alone and (store.widened().is_uniform() if path.is_by_any_key else is_uniform)
            has_branches = any(isinstance(node, (ast.IfExp, ast.BoolOp)) for node in ast.walk(value.node))
            fillers.append(Filler(value, is_shown and not has_branches, is_one_item))
    return fillers


def _tensors_passed(code: Code, value: Site, parameters: set[str]) -> Iterator[Site]:
    """A meter or a logger takes numbers too, so the place to mend is its caller."""
    for name in sorted(parameters) if isinstance(value.function, DEFINITIONS) else ():
        for given in flows.arguments_for(code, value.at(value.function), name):
            parts = [part for part, _ in flows.members(code, given, EVERY) or [(given, False)]]
            open_parts = (part for part in parts if not kinds.has_no_graph(part.node))
            yield from (part for part in open_parts if kinds.is_tensor(code, part, trusts_globals=True))


class _Trace:
    def __init__(self, code: Code) -> None:
        self._code = code
        self._seen: set[object] = set()
        self.found: dict[Site, _Path] = {}
        self.has_gaps = False  # whether something may have got in by a way that was not followed

    def follow(self, ref: Ref, path: _Path, goes_back: bool = True) -> None:
        """Back to where a container came from, and on to where it went. Back from there would lead to strangers."""
        if not self._is_first((ref, goes_back)):
            return
        for target, value, way in flows.flows_into(self._code, ref[0]):
            if not flows.matches(target, ref) or (way == "assigned" and not goes_back and len(target) == 1):
                continue
            is_loose = any(own is EVERY and key is not EVERY for own, key in zip(target, ref))
            onward = replace(path, way=path.way if way == "assigned" else way)
            onward = replace(onward, is_by_any_key=path.is_by_any_key or is_loose)
            if len(target) <= len(ref):
                is_joined = way == "summed" and len(target) < len(ref)  # `losses += [loss]`
                self._value(value, ref[len(target) :], replace(onward, way="collected") if is_joined else onward)
            elif way != "assigned" and not path.is_computed:  # `losses[step] = loss`, into a tensor
                self._value(value, (), replace(onward, is_a_part=True))
        for other in flows.later_names(self._code, ref):
            self.follow(other, path, goes_back=False)

    def _is_first(self, visit: object) -> bool:
        self.has_gaps |= len(self._seen) > _MOST_STEPS
        is_first = visit not in self._seen and len(self._seen) <= _MOST_STEPS
        self._seen.add(visit)
        return is_first

    def _value(self, value: Site, keys: Steps, path: _Path) -> None:
        """The tensors lie under these keys of it."""
        if not self._is_first((value, keys)):
            return
        value = flows.without_copying(value) if keys else value
        node = value.node
        if keys and (members := flows.members(self._code, value, keys[0])) is not None:
            for member, is_collected in members:
                self._value(member, keys[1:], replace(path, way="collected") if is_collected else path)
        elif kinds.has_no_graph(node):
            return
        elif not keys and path.way != "assigned" and node in value.source.parents:
            self.found.setdefault(value, path)
        elif keys == (EVERY,) and path.way != "assigned" and kinds.is_tensor(self._code, value, True):
            self.found.setdefault(value, replace(path, is_a_part=True))  # `rows.extend(out)`
        elif ref := self._code.ref(value):
            self.follow((*ref, *keys), path)
        elif isinstance(node, ast.Subscript):
            self._value(value.at(node.value), (key_of(node.slice), *keys), path)
        elif isinstance(node, ast.Call) and (results := flows.results_of(self._code, value)):
            for result in results:
                self._value(result, keys, path)
        elif not keys and (operands := _operands(node)):
            self._computed(value, operands, path)
        else:
            self.has_gaps = True

    def _computed(self, value: Site, operands: list[ast.expr], path: _Path) -> None:
        """The mean of a sum, such as `total / count`, is as good a witness of what was summed as the sum itself."""
        is_scaled = isinstance(value.node, ast.BinOp) and isinstance(value.node.op, ast.Div)
        for operand in operands[:1] if is_scaled else operands:
            onward = path if is_scaled else replace(path, is_computed=True)
            for keys in [()] if isinstance(value.node, ast.BinOp) else [(), (EVERY,)]:
                self._value(value.at(operand), keys, onward)


def _operands(node: ast.AST) -> list[ast.expr]:
    if isinstance(node, ast.BinOp):
        return [node.left, node.right]
    if isinstance(node, ast.Call) and syntax.called_name(node) in _REDUCES:
        return node.args[:1] or ([node.func.value] if isinstance(node.func, ast.Attribute) else [])
    return []
