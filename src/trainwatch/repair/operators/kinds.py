"""The table of conversions: from which values, to which kind, by which code, and what that loses."""

from __future__ import annotations

import ast
import enum
import io
import math
import re
import sys
import types
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from trainwatch.evidence.plain import number_type
from trainwatch.evidence.tables.frames import WINDOWS
from trainwatch.libraries.others import ARRAY_FUNCTION, FILE
from trainwatch.model import costs
from trainwatch.origin.expr import Expr, Piece
from trainwatch.plan import edits
from trainwatch.plan.edits import Change
from trainwatch.repair.rewriting.imports import import_from, imported, wrapped_in
from trainwatch.values import (
    ARRAY,
    ARRAYS,
    FRAME,
    INDEX,
    LOADER,
    MODULE,
    SERIES,
    TENSOR,
    UNKNOWN,
    Role,
    is_a,
    is_iterator,
    is_on_cpu,
    shape_of,
    type_name,
)

FUNCTIONS = (types.FunctionType, types.MethodType, types.BuiltinFunctionType, ARRAY_FUNCTION)
VIEWS: tuple[type, ...] = (type({}.keys()), type({}.values()), type({}.items()))
LAZY = (*VIEWS, types.GeneratorType, map, zip, filter, enumerate, reversed)

_SEQUENCES = (list, tuple)
_PATH = "pathlib.PurePath"
_HOMES = {"np": "numpy", "pd": "pandas", "torch": "torch", "math": "math", "Path": "pathlib", "Image": "PIL"}
_LIBRARY = re.compile(rf"\b({'|'.join(_HOMES)})\b")


class Where(enum.Enum):
    USE = enum.auto()  # other lines need the value as it is
    EITHER = enum.auto()  # where it was made, if its other uses allow that
    ORIGIN = enum.auto()  # the new value serves wherever the old one did


@dataclass(frozen=True)
class Conversion:
    kind: str
    sources: tuple[type | str, ...]
    code: str | Callable[[Expr], list[Change]]  # `@` is the operand; a function gives nothing where it does not apply
    title: str  # with braces for the operand
    when: Callable[[Any], object] = lambda value: True
    where: Where = Where.USE
    cost: costs.Cost | None = None

    def takes(self, value: object) -> bool:
        """Never by a library that the user has not imported."""
        libraries = _LIBRARY.findall(self.code) if isinstance(self.code, str) else ()
        is_at_hand = all(_HOMES[name] in sys.modules for name in libraries)
        return is_at_hand and is_a(value, *self.sources) and bool(self.when(value))

    def applied_to(self, expr: Expr) -> list[Change]:
        if not isinstance(self.code, str):
            return self.code(expr)
        code, imports = self.code, []
        for usual in dict.fromkeys(_LIBRARY.findall(code)):
            if usual.istitle():
                imports += import_from(expr, _HOMES[usual], usual)
            else:
                alias, needed = imported(expr, _HOMES[usual], usual)
                code, imports = code.replace(f"{usual}.", f"{alias}."), imports + needed
        before, after = code.split("@")
        is_enclosed = before.endswith(("(", "[", ", ")) and after.startswith((")", "]", ","))
        is_bare_tuple = isinstance(expr.node, ast.Tuple) and not expr.text.startswith("(")
        operand = expr.text if is_enclosed and not is_bare_tuple else edits.atom(expr)
        return [*imports, edits.replace(expr, before + operand + after)]


def _of(*kinds: type | str) -> Callable[[Any], bool]:
    return lambda items: type(items) in _SEQUENCES and bool(items) and all(is_a(each, *kinds) for each in items[:1000])


def _is_single(value: Any) -> bool:
    return math.prod(shape_of(value) or ()) == 1


def _is_flat(value: Any) -> bool:
    return len(shape_of(value) or ()) == 1


def _holds_singles(items: Any) -> bool:
    return _of(TENSOR)(items) and all(map(_is_single, items[:1000]))


def _spells_numbers(items: Any) -> bool:
    return _of(str)(items) and all(map(number_type, items))


def _is_gray_batch(images: Any) -> bool:
    return bool(images.ndim == 4 and images.shape[1] == 1)


def _is_only_read(file: Any) -> bool:
    """What was written to a file may not have reached the disk yet."""
    return is_a(file, io.BufferedReader, io.TextIOWrapper) and getattr(file, "mode", "") in ("r", "rt", "rb")


def _is_no_share(number: Any) -> bool:
    """`int` would turn each probability into 0."""
    return math.isfinite(number) and not 0 < abs(number) < 1


def _floor_division(made: Expr) -> list[Change]:
    if not isinstance(made.node, ast.BinOp) or not isinstance(made.node.op, ast.Div):
        return []
    if not all(is_a(each.value, Role.INTEGER) for each in made.operands):
        return []
    slash = made.source.text.index("/", made.source.extent(made.node.left)[1])
    return [Change(made.source, slash, slash + 1, "//")]


def _unquoted(made: Expr) -> list[Change]:
    if isinstance(made, Piece):
        return []  # a word of a command line is text, with or without quotes
    return [edits.replace(made, made.value.strip())] if isinstance(made.node, ast.Constant) else []


def _without_its_comma(made: Expr) -> list[Change]:
    is_bare = isinstance(made.node, ast.Tuple) and made.text.endswith(",")
    return [edits.replace(made, made.text[:-1].rstrip())] if is_bare else []


def _without_its_brackets(made: Expr) -> list[Change]:
    return [edits.replace(made, edits.atom(made.operands[0]))] if isinstance(made.node, ast.List) else []


def _advanced(items: Expr) -> list[Change]:
    return [edits.insert_before(items, f"next({items.text})")] if isinstance(items.node, ast.Name) else []


def _as_empty_list(made: Expr) -> list[Change]:
    return [edits.replace(made, "[]")] if made.called == "array" else []


def _with_its_labels(made: Expr) -> list[Change]:
    """A scaler or an imputer keeps the rows and the columns of the frame that it is given."""
    step = made.receiver
    if made.called not in ("transform", "fit_transform") or not made.arguments or step is None:
        return []
    if not re.search("Scaler|Imputer", step.called or type_name(step.value)):
        return []
    given = edits.atom(made.arguments[0])
    return wrapped_in(made, "pandas.DataFrame", f", columns={given}.columns, index={given}.index)")


_ARRAY, _TENSOR, _LIST = "Make an array of {}", "Make a tensor of {}", "Make a list of {}"
_TEXT, _NUMBERS = "Turn {} into text", "Turn {} into numbers"
_SECOND_COLUMN = "Take column 1 of {}"
_NUMERIC = _of(Role.NUMBER, list, tuple, ARRAY)
_AS_FLOAT32 = "dtype=torch.float32)"
_DAYS_ARE_MEANT = costs.guess("It assumes that days are meant.")
_NO_TRANSPARENCY = costs.values("Transparency is lost.")
_NO_TEXT = costs.guess("Those rows stay, with no text.")
_EACH_ITEM_COUNTS = costs.guess("Each item then counts on its own, and not each list as a whole.")
_MORE_MEMORY = costs.note("Dense data takes more memory.")

# Within a kind, the best comes first.
CONVERSIONS = (
    Conversion("array", _SEQUENCES, "np.array(@)", _ARRAY, _of(Role.NUMBER, str, list, tuple, ARRAY), Where.EITHER),
    Conversion("array", _SEQUENCES, "np.array([each.item() for each in @])", _ARRAY, _holds_singles),
    Conversion("array", (Role.NUMBER, Role.IMAGE, range), "np.array(@)", _ARRAY),
    Conversion("array", LAZY, "np.array(list(@))", _ARRAY),
    Conversion("array", (FRAME, SERIES, INDEX), "@.to_numpy()", _ARRAY),
    Conversion("array", (TENSOR,), "@.detach().cpu().numpy()", _ARRAY),
    Conversion("array", (Role.SPARSE_ARRAY,), "@.toarray()", "Make {} dense", cost=_MORE_MEMORY),
    Conversion("arrays", _SEQUENCES, "[each.detach().cpu().numpy() for each in @]", "Make arrays of {}", _of(TENSOR)),
    Conversion("own array", (ARRAY,), "@.copy()", "Copy {} first"),
    Conversion("own array", (FRAME, SERIES), "@.to_numpy(copy=True)", _ARRAY),
    Conversion("detached", (TENSOR,), "@.detach()", "Detach {} first", is_on_cpu),
    Conversion("detached", (TENSOR,), "@.detach().cpu()", "Detach {} first", lambda tensor: not is_on_cpu(tensor)),
    Conversion("dense", (Role.SPARSE_ARRAY,), "@.toarray()", "Make {} dense", cost=_MORE_MEMORY),
    Conversion("dense", (TENSOR,), "@.to_dense()", "Make {} dense", lambda t: t.is_sparse, cost=_MORE_MEMORY),
    Conversion("tensor", (ARRAY, Role.NUMBER), "torch.as_tensor(@)", _TENSOR),
    Conversion("tensor", _SEQUENCES, "torch.as_tensor(@)", _TENSOR, _of(Role.NUMBER, list, tuple), Where.EITHER),
    Conversion("tensor", _SEQUENCES, "torch.as_tensor(np.array(@))", _TENSOR, _of(ARRAY)),
    Conversion("tensor", _SEQUENCES, "torch.stack(@)", "Make one tensor of {}", _of(TENSOR)),
    Conversion("tensor", (FRAME, SERIES), "torch.tensor(@.to_numpy())", _TENSOR),
    Conversion("float tensor", (ARRAY, Role.NUMBER), f"torch.as_tensor(@, {_AS_FLOAT32}", _TENSOR),
    Conversion("float tensor", _SEQUENCES, f"torch.as_tensor(@, {_AS_FLOAT32}", _TENSOR, _NUMERIC),
    Conversion("float tensor", (FRAME, SERIES), f"torch.tensor(@.to_numpy(), {_AS_FLOAT32}", _TENSOR),
    Conversion("stacked", _SEQUENCES, "torch.stack(@)", "Make one tensor of {}", _of(TENSOR)),
    Conversion("stacked", _SEQUENCES, "np.stack(@)", "Stack {} into one array", _of(ARRAY)),
    Conversion("stacked", (SERIES, ARRAY), "np.stack(list(@))", "Stack {} into one array", lambda v: v.dtype == object),
    Conversion("parameter", (TENSOR,), "torch.nn.Parameter(@)", "Make an `nn.Parameter` of {}"),
    Conversion("number", (TENSOR, ARRAY, SERIES), "@.item()", "Take the one value of {}", _is_single),
    Conversion("number", (str,), _unquoted, "Write {} without quotes", number_type, Where.ORIGIN),
    Conversion("number", (str,), "int(@)", "Convert {} with `int`", lambda text: number_type(text) is int),
    Conversion("number", (str,), "float(@)", "Convert {} with `float`", lambda text: number_type(text) is float),
    Conversion("float", (str,), _unquoted, "Write {} without quotes", number_type, Where.ORIGIN),
    Conversion("float", (str,), "float(@)", "Convert {} with `float`", number_type),
    Conversion("float", (Role.INTEGER,), "float(@)", "Convert {} with `float`"),
    Conversion("integer", (Role.FLOAT,), _floor_division, "Divide with `//`", where=Where.ORIGIN),
    Conversion("integer", (Role.FLOAT,), "int(@)", "Round {} down with `int`", _is_no_share, Where.ORIGIN),
    Conversion("integer", (TENSOR, ARRAY), "int(@.item())", "Take the one value of {}", _is_single),
    Conversion("integer", (str,), _unquoted, "Write {} without quotes", number_type, Where.ORIGIN),
    Conversion("integer", (str,), "int(@)", "Convert {} with `int`", lambda text: number_type(text) is int),
    Conversion("ceiling", (Role.FLOAT,), "math.ceil(@)", "Round {} up", where=Where.ORIGIN),
    Conversion("integers", _SEQUENCES, "tuple(map(int, @))", "Round {} down to whole numbers", _of(Role.NUMBER)),
    Conversion("numbers", _SEQUENCES, "list(map(float, @))", _NUMBERS, _spells_numbers),
    Conversion("numbers", _SEQUENCES, "[each.item() for each in @]", _NUMBERS, _holds_singles),
    Conversion("numbers", (SERIES,), "pd.to_numeric(@)", _NUMBERS, lambda column: column.dtype.kind == "O"),
    Conversion("numbers", (ARRAY,), "@.astype(float)", _NUMBERS, lambda array: array.dtype.kind in "OUS"),
    Conversion("count", (*_SEQUENCES, dict, str, LOADER, *ARRAYS), "len(@)", "Take the length of {}"),
    Conversion("range", (Role.INTEGER,), "range(@)", "Count up to {} with `range`"),
    Conversion("text", (bytes,), "@.decode()", "Decode {} to text"),
    Conversion("text", (object,), "str(@)", _TEXT, lambda value: value is not UNKNOWN and not is_a(value, str, bytes)),
    Conversion("texts", (SERIES, INDEX), "@.astype(str)", _TEXT),
    Conversion("texts", (*_SEQUENCES, *LAZY, set, range, ARRAY), "list(map(str, @))", "Turn the items of {} into text"),
    Conversion("stem", (str,), '@.split(".")[0]', "Cut the extension off {}"),
    Conversion("contents", (str, _PATH), "Path(@).read_text()", "Read the file at {}"),
    Conversion("bytes", (str,), "@.encode()", "Encode {} to bytes"),
    Conversion("path", (str,), "Path(@)", "Make a `Path` of {}"),
    Conversion("path", (FILE,), "@.name", "Pass the path of {}", _is_only_read),
    Conversion("checkpoint", (str, _PATH), "torch.load(@)", "Load the file at {}"),
    Conversion("documents", (SERIES, list), '[" ".join(words) for words in @]', "Join the tokens of each document"),
    Conversion("complete text", (SERIES,), '@.fillna("")', "Treat missing text as empty", cost=_NO_TEXT),
    Conversion("list", (*VIEWS, range), "list(@)", _LIST, where=Where.ORIGIN),
    Conversion("list", (object,), "list(@)", _LIST, is_iterator, Where.ORIGIN),
    Conversion("list", (tuple, set, frozenset, dict, deque), "list(@)", _LIST),
    Conversion("list", (ARRAY,), _as_empty_list, "Collect the items in a list", lambda a: not a.size, Where.ORIGIN),
    Conversion("list", (ARRAY, TENSOR, SERIES, INDEX), "@.tolist()", _LIST),
    Conversion("tuple", (list, set, ARRAY), "tuple(@)", "Make a tuple of {}"),
    Conversion("listed", (object,), "[@]", "Put {} in a list"),
    Conversion("one cell", (Role.NUMBER, str), "[[@]]", "Make {} one sample of one feature"),
    Conversion("unpacked", (*_SEQUENCES, *LAZY, INDEX), "*@", "Unpack {} with `*`"),
    Conversion("unpacked", (dict,), "**@", "Unpack {} with `**`"),
    Conversion("item", (tuple,), _without_its_comma, "Remove the comma", lambda items: len(items) == 1, Where.ORIGIN),
    Conversion("item", (list,), _without_its_brackets, "Remove the brackets of {}", lambda items: len(items) == 1),
    Conversion("item", _SEQUENCES, "@[0]", "Take the one item of {}", lambda items: len(items) == 1),
    Conversion("item", (types.GeneratorType,), "next(@)", "Take the first item of {}"),
    Conversion("last", (list, ARRAY, TENSOR), "@[-1]", "Take the last value of {}"),
    Conversion("mean", (ARRAY, TENSOR, SERIES, *WINDOWS), "@.mean()", "Take the mean of {}"),
    Conversion("mean", (list,), "np.mean(@)", "Take the mean of {}", _of(Role.NUMBER)),
    Conversion("sum", (ARRAY, TENSOR, SERIES, *WINDOWS), "@.sum()", "Take the sum of {}"),
    Conversion("probabilities", (TENSOR,), "@.softmax(-1)", "Apply `softmax` to {} first"),
    Conversion("positive class", (ARRAY, TENSOR), "@[:, 1]", _SECOND_COLUMN),
    Conversion("positive class", (FRAME,), "@.iloc[:, 1]", _SECOND_COLUMN),
    Conversion("positive class", _SEQUENCES, "np.asarray(@)[:, 1]", _SECOND_COLUMN),
    Conversion("plane", (tuple,), "@[:2]", "Take height and width only"),
    Conversion("cells", (ARRAY,), "@.flat", "Count through all of {}"),
    Conversion("rest", (list,), "@[1:]", "Start after the first item of {}"),
    Conversion("rest", (object,), _advanced, "Read the first item of {} beforehand", is_iterator),
    Conversion("rest", (object,), "list(@)[1:]", "Start after the first item of {}", is_iterator),
    Conversion("numbered", (object,), "enumerate(@)", "Count the items of {} with `enumerate`"),
    Conversion("inverse", (dict,), "{value: key for key, value in @.items()}", "Turn {} the other way round"),
    Conversion("iterator", (LOADER, *_SEQUENCES, *VIEWS, range), "iter(@)", "Make an iterator of {}"),
    Conversion("pairs", (dict, SERIES), "@.items()", "Take the pairs of {}"),
    Conversion("series", (FRAME,), "@.iloc[:, 0]", "Take the one column of {}", lambda table: table.shape[1] == 1),
    Conversion("series", (INDEX,), "@.to_series()", "Make a Series of {}"),
    Conversion("series", (ARRAY,), "pd.Series(@)", "Make a Series of {}", _is_flat),
    Conversion("series", (list,), "pd.Series(@)", "Make a Series of {}", _of(Role.NUMBER, str)),
    Conversion("labelled frame", (ARRAY,), _with_its_labels, "Keep {} a DataFrame", where=Where.ORIGIN),
    Conversion("frame", (SERIES,), "@.to_frame()", "Make a DataFrame of {}"),
    Conversion("frame", (ARRAY, list, dict), "pd.DataFrame(@)", "Make a DataFrame of {}"),
    Conversion("category", (SERIES,), '@.astype("category")', "Make {} categorical"),
    Conversion("codes", (SERIES,), '@.astype("category").cat.codes', "Number the labels of {}"),
    Conversion("codes", (ARRAY, INDEX, *_SEQUENCES), "np.unique(@, return_inverse=True)[1]", "Number the labels of {}"),
    Conversion("frequencies", (SERIES,), "@.value_counts()", "Count how often each value of {} occurs"),
    Conversion("exploded", (SERIES,), "@.explode()", "Take the items out of the lists", cost=_EACH_ITEM_COUNTS),
    Conversion("distinct columns", (FRAME,), "@.loc[:, lambda frame: ~frame.columns.duplicated()]", "Keep one of each"),
    Conversion("stripped", (SERIES, INDEX), "@.str.strip()", "Strip the spaces off {}"),
    Conversion("numeric columns", (FRAME,), '@.select_dtypes("number")', "Take only the columns of numbers of {}"),
    Conversion("text labels", (FRAME,), "@.rename(columns=str)", "Turn the names of the columns into text"),
    Conversion("unindexed", (FRAME, SERIES), "@.reset_index()", "Make the index of {} a column again"),
    Conversion("dates", (SERIES, INDEX), "pd.to_datetime(@)", "Read {} as dates", lambda v: v.dtype.kind == "O"),
    Conversion("dates", (str, "datetime.date"), "pd.Timestamp(@)", "Make a `Timestamp` of {}"),
    Conversion("years", (SERIES,), "@.dt.year", "Take the year of {}"),
    Conversion("years", (INDEX,), "@.year", "Take the year of {}"),
    Conversion("duration", (Role.INTEGER,), 'pd.Timedelta(@, "D")', "Count {} in days", cost=_DAYS_ARE_MEANT),
    Conversion("image", (ARRAY,), "Image.fromarray(@)", "Make a Pillow image of {}", lambda a: a.dtype == "uint8"),
    Conversion("image", (str, _PATH), "Image.open(@)", "Open the image at {}"),
    Conversion("rgb", (Role.IMAGE,), '@.convert("RGB")', "Convert {} to RGB", cost=_NO_TRANSPARENCY),
    Conversion("rgb", (TENSOR,), "@.repeat(1, 3, 1, 1)", "Repeat the gray channel", _is_gray_batch),
    Conversion("figure", (ARRAY,), "@.flat[0].figure", "Ask the figure that holds the axes"),
    Conversion("frame maker", (Role.ESTIMATOR,), '@.set_output(transform="pandas")', "Have it return a DataFrame"),
    Conversion("instance", (type,), "@()", "Make an instance of {}", where=Where.ORIGIN),
    Conversion("result", FUNCTIONS, "@()", "Call {}", where=Where.ORIGIN),
    Conversion("weights", (MODULE,), "@.parameters()", "Pass the weights of {}"),
    Conversion("state", (MODULE,), "@.state_dict()", "Pass the state of {}"),
)
