"""Reads the objects of transformers, datasets and peft from their own tables. None of their methods is called."""

from __future__ import annotations

import re
import sys
from collections.abc import Mapping
from typing import Any

from trainwatch.libraries.static import UNKNOWN, fields, lineage

DATASET = "datasets.arrow_dataset.Dataset"
SPLITS = "datasets.dataset_dict.DatasetDict"
TRAINER = "transformers.trainer.Trainer"
TRAINER_CHECKPOINTS = ("_save_checkpoint", "_load_best_model")  # its methods
TOKENIZER = "transformers.tokenization_utils_base.PreTrainedTokenizerBase"
ENCODING = "transformers.tokenization_utils_base.BatchEncoding"
OUTPUT = "transformers.utils.generic.ModelOutput"
MAPPING = "_map_single"  # the function behind `Dataset.map`
ADAPTED = "peft.peft_model.PeftModel"

_MOST_NUMBERS = 30_000_000  # in one column of lists, to be searched for its extremes
_MISMATCH = re.compile(r"size mismatch for (\S+): [^[]*\[([\d, ]*)\][^[]*\[([\d, ]*)\]")


def table_of(dataset: Any) -> Any:
    """The Arrow table behind a `Dataset`, with the rows that `select` has left out; None for any other value."""
    is_dataset = "datasets.Dataset" in lineage(type(dataset))
    return fields(fields(dataset).get("_data")).get("table") if is_dataset else None


def columns_of(dataset: Any) -> list[str]:
    table = table_of(dataset)
    return [] if table is None else list(table.column_names)


def shown_columns(dataset: Any) -> list[str]:
    """Those that `set_format` has left in a row."""
    own = fields(dataset)
    chosen = None if own.get("_output_all_columns") else own.get("_format_columns")
    return [name for name in columns_of(dataset) if chosen is None or name in chosen]


def row_count(dataset: Any) -> int:
    chosen = chosen_rows(dataset)
    return len(table_of(dataset) if chosen is None else chosen)


def column_of(dataset: Any, name: str) -> Any:
    """As an Arrow array, in the order of the data set."""
    column, chosen = table_of(dataset).column(name), chosen_rows(dataset)
    return column if chosen is None else column.take(chosen)


def chosen_rows(dataset: Any) -> Any:
    """The numbers of its rows in its table; None if it has them all, in their order."""
    table = fields(fields(dataset).get("_indices")).get("table")
    return None if table is None else table.column(0)


def format_of(dataset: Any) -> str | None:
    """Such as `torch`; `custom` for a transform, and None for plain lists."""
    return fields(dataset).get("_format_type")


def telling_rows(dataset: Any, name: str, most_classes: int) -> list[int]:
    """The rows at which a column is likeliest to fail: a gap, the extremes of length and value, each class."""
    arrow, compute = sys.modules["pyarrow"], sys.modules["pyarrow.compute"]
    kind, types = table_of(dataset).schema.field(name).type, arrow.types
    is_list = types.is_list(kind) or types.is_large_list(kind)
    is_text = types.is_string(kind) or types.is_large_string(kind)
    if not (is_list or is_text or types.is_integer(kind) or types.is_floating(kind) or types.is_boolean(kind)):
        return []
    column = column_of(dataset, name)

    def extremes(values: Any) -> list[int]:
        ends = compute.min_max(values)
        return [compute.index(values, ends[end]).as_py() for end in ("max", "min")]

    rows = [compute.index(column.is_null(), True).as_py()] if column.null_count else []
    if is_list:
        rows += extremes(compute.list_value_length(column))
        numbers = compute.list_flatten(column)
        if types.is_integer(kind.value_type) and 0 < len(numbers) < _MOST_NUMBERS:
            owners = compute.list_parent_indices(column)
            rows += [owners[place].as_py() for place in extremes(numbers) if place >= 0]
    else:
        rows += extremes(compute.binary_length(column) if is_text else column)
        if not is_text or column.nbytes < 100 * len(column):  # longer texts are no classes
            classes = compute.unique(column).drop_null()
            rows += [compute.index(column, each).as_py() for each in classes if len(classes) <= most_classes]
    return [row for row in dict.fromkeys(rows) if row >= 0]


def tokens_in(tokenizer: Any) -> int | None:
    """With those that were added."""
    backend: Any = fields(tokenizer).get("_tokenizer")
    if "tokenizers.Tokenizer" in lineage(type(backend)):
        return int(backend.get_vocab_size(with_added_tokens=True))
    return len(tokenizer) if lineage(type(tokenizer))[0].startswith("transformers.") else None


def special_token(tokenizer: Any, name: str) -> Any:
    """Such as `pad_token`. It is None where the tokenizer has none."""
    own = fields(tokenizer)
    return own["_special_tokens_map"].get(name) if "_special_tokens_map" in own else own.get(f"_{name}", UNKNOWN)


def checkpoint_of(value: Any) -> str:
    """The name or folder that a tokenizer or a model was loaded from; empty if it was built."""
    name = fields(value).get("name_or_path")
    return name if type(name) is str else ""


def setting_of(model: Any, name: str) -> Any:
    """From its config."""
    own = fields(fields(model).get("config"))
    if name == "num_labels" and type(own.get("id2label")) is dict:
        return len(own["id2label"])
    return own.get(name, UNKNOWN)


def mismatched_weights(
    variables: Mapping[str, Any], message: str
) -> list[tuple[str, tuple[int, ...], tuple[int, ...]]]:
    """Each with its saved shape and the model's: from a frame of `from_pretrained`, or else from torch's message."""
    if keys := fields(variables.get("loading_info")).get("mismatched_keys"):
        return sorted((name, tuple(saved), tuple(built)) for name, saved, built in keys)
    shapes = (found.groups() for found in _MISMATCH.finditer(message))
    return [(name, _shape(saved), _shape(built)) for name, saved, built in shapes]


def _shape(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", text)))
