"""Gets from a value that lacks an attribute to its own word for that, to a part of it, or to a kind that has it."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from trainwatch.capture.crash import Crash, Operand
from trainwatch.evidence.code.access import Access, has
from trainwatch.notebook import syntax
from trainwatch.origin.expr import Expr
from trainwatch.plan import edits
from trainwatch.plan.edits import Change
from trainwatch.repair.fix import Fix
from trainwatch.repair.mismatch import Mismatch
from trainwatch.repair.operators import conversion, part, spelling, steps
from trainwatch.repair.operators.access import meet as other_access
from trainwatch.repair.rewriting.imports import imported
from trainwatch.values import ARRAY, FRAME, MODULE, SERIES, TENSOR, Role, is_a

# Steps towards what the value already is.
_ALREADY_DONE: dict[type | str, set[str]] = {
    ARRAY: {"numpy", "to_numpy", "values", "toarray", "todense", "cpu", "detach", "iloc"},
    list: {"tolist", "to_list"},
    float: {"item", "cpu", "detach", "numpy"},
    int: {"item"},
    str: {"decode"},
}
_OWN_WORDS: dict[type | str, dict[str, str]] = {
    TENSOR: {"copy": "clone"},
    ARRAY: {"clone": "copy", "to_list": "tolist"},
    set: {"append": "add"},
    list: {"add": "append"},
}
_OLD_VIEWS = {"iteritems": "items", "itervalues": "values", "iterkeys": "keys"}
_FOR_ONE_NUMBER = {"reshape", "astype", "round", "flatten", "ravel"}


def meet(crash: Crash, mismatch: Mismatch) -> Iterator[Fix]:
    access: Access = mismatch.needs
    yield from _in_its_own_words(crash, access)
    yield from part.with_attribute(access.holder, access.value, access.name)
    kinds = Mismatch.kind(
        Operand(access.value, access.holder, "operand"), *_kinds_with(access.name, access.value, access.holder)
    )
    yield from (replace(fix, needs_proof=True) for fix in conversion.meet(crash, kinds))


def _in_its_own_words(crash: Crash, access: Access) -> Iterator[Fix]:
    value, name, holder, call = access.value, access.name, access.holder, access.call
    if any(is_a(value, kind) and name in names for kind, names in _ALREADY_DONE.items()):
        yield from steps.meet(crash, Mismatch.spare(call or access.expr))
    for kind, words in _OWN_WORDS.items():
        if is_a(value, kind) and name in words:
            yield from spelling.meet(crash, Mismatch.name(access.expr, [words[name]]))
    if is_a(value, dict):
        yield from _without_python_2(access)
        yield from other_access(crash, Mismatch.access(access.expr))
    if call is None:
        return
    if is_a(value, TENSOR) and name == "astype" and call.arguments:
        dtype = call.arguments[0].text.strip("'\"").rpartition(".")[2]
        torch, imports = imported(call, "torch", "torch")
        new = f"{edits.atom(holder)}.to({torch}.{'int64' if dtype == 'int' else dtype})"
        yield Fix("Cast with `.to`", [*imports, edits.replace(call, new)], needs_proof=True)
    is_a_statement = call.statement.text == call.text and not call.scope.function
    is_filled_vector = is_a(value, ARRAY) and value.ndim == 1 and value.size
    if name == "append" and is_filled_vector and is_a_statement and call.arguments:
        np, imports = imported(holder, "numpy", "np")
        change = edits.replace(call, f"{holder.text} = {np}.append({holder.text}, {call.arguments[0].text})")
        yield Fix(f"Use `{np}.append`, which returns a new array", [*imports, change], needs_proof=True)


def _without_python_2(access: Access) -> Iterator[Fix]:
    """Every call of that method in the cell or file, as `six.iteritems(d)` is none."""
    expr, name = access.expr, access.name
    calls = [expr.at(node) for node in ast.walk(expr.source.tree) if syntax.called_name(node) == name]
    calls = [each for each in calls if isinstance(each.node.func, ast.Attribute)]
    if name in _OLD_VIEWS:
        changes = [edits.rename(each, _OLD_VIEWS[name]) for each in (expr, *calls) if not each.arguments]
        yield Fix(f"Write `{_OLD_VIEWS[name]}`", changes, is_port=True)
    elif name == "has_key" and (tests := [each for each in calls if len(each.arguments) == 1]):
        yield Fix("Test with `in`", list(map(_as_membership, tests)), is_port=True)


def _as_membership(call: Expr) -> Change:
    key, parent = call.arguments[0], call.source.parents[call.node]
    sought = key.text if isinstance(key.node, ast.Constant) else edits.atom(key)
    new = f"{sought} in {edits.atom(call.at(call.node.func.value))}"
    return edits.replace(call, new if isinstance(parent, (ast.stmt, ast.BoolOp)) else f"({new})")


def _kinds_with(name: str, value: Any, holder: Expr) -> list[str]:
    """The kinds that have the attribute, and that this value may have been taken for."""
    if is_a(value, ARRAY):
        return _kinds_for_an_array(name, value, holder)
    if is_a(value, "pathlib.PurePath"):
        owners = {"text": "builtins.str"}
    elif type(value) is str:
        owners = {"path": "pathlib.Path"}
    elif is_a(value, FRAME):
        owners = {"series": SERIES, "array": ARRAY}
    elif is_a(value, Role.COLUMN, Role.IMAGE) or (type(value) in (int, float) and name in _FOR_ONE_NUMBER):
        owners = {"array": ARRAY}
    elif type(value) in (list, tuple) and not any(type(each) is str or is_a(each, TENSOR) for each in value[:100]):
        owners = {"array": ARRAY} if has(ARRAY, name) else {"tensor": TENSOR}
    else:
        owners = {}
    return [kind for kind, cls in owners.items() if has(cls, name)]


def _kinds_for_an_array(name: str, array: Any, holder: Expr) -> list[str]:
    if name in ("index", "count") or (name == "append" and not array.size):
        return ["list"]
    if name in ("save", "convert", "crop", "show"):
        return ["image"]
    if has(TENSOR, name) and (not has(SERIES, name) or _works_with_torch(holder)):
        return ["tensor"]
    if array.ndim == 1 and has(SERIES, name):
        return ["series"]
    return ["labelled frame"] if has(FRAME, name) else []


def _works_with_torch(holder: Expr) -> bool:
    values = (each.value for each in holder.scope.everything() if isinstance(each.node, ast.Name))
    return any(is_a(value, TENSOR, MODULE) or value is sys.modules["torch"] for value in values)
