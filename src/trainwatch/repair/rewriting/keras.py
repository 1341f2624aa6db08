"""Edits to the code of a Keras model: its input's shape, its layers and its loss."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence

from trainwatch.evidence.code.settings import place_to_change
from trainwatch.evidence.data import Data
from trainwatch.evidence.keras.code import ModelCode
from trainwatch.evidence.keras.losses import Coding, coding_of, loss_setting, metric_settings, written_name
from trainwatch.evidence.keras.running import tensor_shape
from trainwatch.libraries.keras import Shape
from trainwatch.origin.expr import Expr
from trainwatch.plan import edits
from trainwatch.plan.edits import Change
from trainwatch.repair.rewriting.arrays import as_array
from trainwatch.repair.rewriting.expressions import rewritten
from trainwatch.repair.rewriting.imports import import_from
from trainwatch.sandbox.namespaces import visible_names
from trainwatch.values import ARRAY, attribute, is_a, of_kind, resolve

_PREFIXES = {"sparse": "sparse_categorical", "categorical": "categorical", "binary": "binary"}
_CODING = re.compile(r"(?i)sparse_?categorical|categorical|binary")


def keras_name(near: Expr, dotted: str) -> tuple[str, list[Change]]:
    """The user's way to write such as `layers.Flatten`, and the import to add if there is none."""
    part, name = dotted.split(".")
    wanted, variables = resolve(f"keras.{dotted}"), visible_names(near.scope.globals)
    if variables.get(name) is wanted:
        return name, []
    modules = {alias: module for alias, module in of_kind(variables, "types.ModuleType") if not alias.startswith("_")}
    for alias, module in modules.items():
        if attribute(module, name) is wanted:
            return f"{alias}.{name}", []
    packages = {str(attribute(module, "__name__")).rpartition(".")[2]: alias for alias, module in modules.items()}
    if "keras" in packages:
        return f"{packages['keras']}.{dotted}", []
    if "tensorflow" in packages:
        return f"{packages['tensorflow']}.keras.{dotted}", []
    return name, import_from(near, f"keras.{part}", name)


def declaring(declared: Expr, shape: Shape) -> list[Change]:
    """Another shape for `Input` or `input_shape`. Sizes that are right keep their text."""
    keyword = declared.parent
    if keyword and getattr(keyword.node, "arg", None) == "input_dim":
        return _sized([declared], shape) if len(shape) == 1 else [edits.replace(keyword, f"input_shape={shape}")]
    place, old = place_to_change(declared), declared.value
    whole = tuple(old) if type(old) in (tuple, list) else None
    if isinstance(place.node, (ast.Tuple, ast.List)) and whole is not None and len(whole) == len(place.operands):
        texts = [each.text for each in place.operands]
        if len(whole) == len(shape):
            return _sized(place.operands, shape)
        for start, end in ((0, len(whole)), (1, len(whole)), (0, len(whole) - 1)):
            for before in range(len(shape) - (end - start) + 1):
                if shape[before : before + end - start] == whole[start:end] and end > start:
                    sizes = [*map(str, shape[:before]), *texts[start:end], *map(str, shape[before + end - start :])]
                    return [edits.replace(place, f"({', '.join(sizes)}{',' * (len(sizes) == 1)})")]
    if getattr(place.node, "attr", None) == "shape" and whole and whole[1:] == shape:
        return [edits.append(place, "[1:]")]
    return [edits.replace(place, str(shape))]


def _sized(sizes: Sequence[Expr], shape: Shape) -> list[Change]:
    return [resized(size, new) for size, new in zip(sizes, shape) if size.value not in (new, None) and new is not None]


def resized(size: Expr, new: int) -> Change:
    """Another axis where the size is read from an array that has one of this size, and else the number."""
    place = place_to_change(size)
    shape = place.receiver.value if isinstance(place.node, ast.Subscript) and place.receiver else None
    if type(shape) is tuple and new in shape[1:] and isinstance(place.node.slice, ast.Constant):
        return edits.replace(place.at(place.node.slice), str(shape.index(new, 1)))
    return edits.replace(place, str(new))


def layer_before(built: Expr, name: str) -> list[Change]:
    """Puts in a layer without arguments, in the style of the code. Nothing where that is not known."""
    text, imports = keras_name(built, f"layers.{name}")
    around = built.parent
    if around and isinstance(around.node, (ast.List, ast.Tuple)):
        start, _ = built.source.extent(built.node)
        indent = built.source.text[built.source.offset(built.node.lineno) : start]
        return [
            *imports,
            Change(built.source, start, start, f"{text}(), " if indent.strip() else f"{text}(),\n{indent}"),
        ]
    if around and around.called == "add" and around.receiver:
        return [*imports, edits.insert_before(around, f"{around.receiver.text}.add({text}())")]
    if around and getattr(around.node, "func", None) is built.node and around.arguments:
        return [*imports, edits.wrap(around.arguments[0], f"{text}()(")]
    return []


def recoding(code: ModelCode, coding: Coding) -> list[Change]:
    """The loss for labels in this coding, and the metrics with it. Nothing where the loss is not written out."""
    loss = loss_setting(code)
    changes = renamed_for(loss, coding) if loss else []
    metrics = (each for each in metric_settings(code) if coding_of(written_name(each)) not in (None, coding))
    return changes and [*changes, *(change for each in metrics for change in renamed_for(each, coding))]


def renamed_for(written: Expr, coding: Coding) -> list[Change]:
    old = written_name(written)
    new = name_for(old, coding)
    part = "losses" if is_a(resolve(f"keras.losses.{old}"), type, "types.FunctionType") else "metrics"
    if not new:
        return []
    if isinstance(written.node, ast.Constant):
        return [rewritten(written, new)]
    named = written.at(getattr(written.node, "func", written.node))
    if isinstance(named.node, ast.Attribute):
        return [edits.rename(written, new)]
    text, imports = keras_name(written, f"{part}.{new}")
    return [*imports, edits.replace(named, text)]


def name_for(name: str, coding: Coding) -> str:
    """`SparseCategoricalAccuracy` for `CategoricalAccuracy`. Empty where Keras has no such one."""
    is_class = name[:1].isupper()
    if re.match(r"(?i)(sparse_?)?top_?k", name):
        plain = re.sub(r"(?i)^sparse_?", "", name)
        new = {"sparse": ("Sparse" if is_class else "sparse_") + plain, "categorical": plain}.get(coding, "")
    else:
        prefix = _PREFIXES[coding].title().replace("_", "") if is_class else _PREFIXES[coding]
        new = _CODING.sub(prefix, name, count=1) if _CODING.match(name) else ""
    exists = any(callable(resolve(f"keras.{part}.{new}")) for part in ("losses", "metrics"))
    return new if new and exists else ""


def shifted(labels: Expr, first: int) -> Change:
    """Labels that count from `first` count from 0."""
    node = labels.node
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add) and getattr(node.right, "value", None) == first:
        return edits.replace(labels, labels.operands[0].text)
    return edits.replace(labels, f"{edits.atom(labels)} {'-' if first > 0 else '+'} {abs(first)}")


def rearranged(data: Data, suffix: str) -> list[Change]:
    """Adds an index or a call of NumPy's. The tensors of a back end take only an index."""
    if data.expr.part:
        return []
    if tensor_shape(data.value) is None or data.is_data:
        return as_array(data, suffix) if suffix[0] == "[" or not is_a(data.value, "torch.Tensor") else []
    return [edits.append(data.expr, suffix)] if suffix[0] == "[" or is_a(data.value, ARRAY) else []
