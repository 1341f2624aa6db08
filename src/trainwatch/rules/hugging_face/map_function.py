"""The function for `Dataset.map` does not fit `batched`, or returns no dict.

With `batched=True` it gets a list for each column, and returns lists that all have one length.
"""

from __future__ import annotations

import ast
from dataclasses import replace

from trainwatch.evidence.hugging_face.metrics import returns_of
from trainwatch.evidence.hugging_face.steps import function_in
from trainwatch.evidence.provenance import a_kind
from trainwatch.libraries.hugging_face import DATASET, MAPPING, SPLITS, TOKENIZER
from trainwatch.model.phrases import listing
from trainwatch.origin.expr import Scope
from trainwatch.repair.operators.keyword import setting
from trainwatch.rules import ABSENT, Crash, Expr, Finding, Fix, costs, edits, rule
from trainwatch.values import UNKNOWN, is_a


@rule("map-function")
def map_function(crash: Crash) -> Finding | None:
    frame = next((each for each in crash.frames if each.function == MAPPING), None)
    call = next((site for site in reversed(crash.sites) if site.called in ("map", "filter")), None)
    function = function_in(call) if call else None
    if frame is None or call is None or function is None:
        return None
    name = f"`{getattr(function.function, 'name', 'lambda')}`"
    checked = crash.frame("validate_function_output")
    result = checked["processed_inputs"] if checked else None
    if result is UNKNOWN:  # it has stayed in a worker
        return None
    if checked and not is_a(result, "collections.UserDict", dict):
        title = f"{name} returns {a_kind(result)}, and `map` needs a dict of columns"
        return Finding(
            title, "", returns_of(function)[-1], _as_column(function), advice="Return it under a column's name."
        )
    if "required positional" in crash.message and crash.frames[-1].function == "apply_function":
        return _more_parameters(crash, call, function, name)
    if frame["batched"] is not True:
        return None
    if lengths := map_function.parts(crash):
        return _other_length(call, function, name, lengths)
    if checked:
        title = f"{name} returns one value for a whole batch, where `map` needs a list with one for each row"
    elif (column := _whole_column(crash)) is not None:
        title = f"{column} is a list with the values of a whole batch, and {name} takes it for one value"
    else:
        return None
    return Finding(title, "`map` has `batched=True`.", call, [_row_by_row(call)])


def _more_parameters(crash: Crash, call: Expr, function: Scope, name: str) -> Finding | None:
    if function.function is None:
        return None
    signature = function.function.args
    more = [each.arg for each in signature.args[1 : len(signature.args) - len(signature.defaults)]]
    tokenizers = list(crash.variables(TOKENIZER))
    meant = {
        key: key if key in crash.variables() else tokenizers[0] if key == "tokenizer" and len(tokenizers) == 1 else ""
        for key in more
    }
    fixes = []
    if more and more[0] in ("idx", "index", "indices", "i"):
        fixes = [Fix("Pass the positions of the rows", [edits.set_argument(call, "with_indices", "True")])]
    elif more and all(meant.values()):
        given = ", ".join(f'"{key}": {value}' for key, value in meant.items())
        fixes = [Fix("Pass them in `fn_kwargs`", [edits.set_argument(call, "fn_kwargs", f"{{{given}}}")])]
    title = f"`{call.called}` passes only the rows, and {name} also needs {listing(f'`{key}`' for key in more)}"
    return Finding(title, "", call, fixes, advice="Pass the other arguments in `fn_kwargs`.")


def _row_by_row(call: Expr) -> Fix:
    changes = setting(call, {"batched": ABSENT, "batch_size": ABSENT})[1]
    return Fix("Call it for one row at a time", changes, needs_proof=True)


def _whole_column(crash: Crash) -> Expr | None:
    """An operand that is `rows["text"]`, where the error is about its being a list."""
    for operand in crash.site.operands if "list" in crash.message else ():
        for step in operand.aliases():
            rows = step.receiver.value if isinstance(step.node, ast.Subscript) and step.receiver else UNKNOWN
            if is_a(rows, "datasets.formatting.formatting.LazyBatch"):
                return step
    return None


def _as_column(function: Scope) -> list[Fix]:
    returned = returns_of(function)[-1]
    keys = {
        each.node.slice.value
        for each in function.everything()
        if isinstance(getattr(each.node, "slice", None), ast.Constant)
    }
    key = "input_ids" if returned.setting.called == "encode" else keys.pop() if len(keys) == 1 else None
    if type(key) is not str:
        return []
    cost = costs.guess(f"The result becomes the column `{key}`.")
    return [Fix(f"Return it as `{key}`", [edits.wrap(returned, f"{{{edits.literal(key)}: ", "}")], cost=cost)]


def _other_length(call: Expr, function: Scope, name: str, lengths: dict[str, str]) -> Finding:
    column, got, expected = (lengths[key] for key in ("column", "got", "expected"))
    title = f"With {name}, a batch has {got} rows in `{column}` and {expected} in another column"
    code = function.everything()
    encode = next((e for e in code if e.called == "encode" and e.receiver and is_a(e.receiver.value, TOKENIZER)), None)
    if encode and encode.receiver and encode.arguments:
        options = [f"{key}={value.text}" for key, value in encode.keywords.items() if key != "is_split_into_words"]
        new = f'{encode.receiver.text}({", ".join([encode.arguments[0].text, *options])})["input_ids"]'
        cause = "With `batched=True` it gets a list of texts, and `encode` makes one list of ids from them all."
        return Finding(title, cause, encode, [Fix("Tokenize each text of the batch", [edits.replace(encode, new)])])
    source = call.receiver
    fixes = []
    if source and is_a(source.value, DATASET, SPLITS):
        split = f"[{edits.literal(next(iter(dict.keys(source.value))))}]" if is_a(source.value, SPLITS) else ""
        change = edits.set_argument(call, "remove_columns", f"{source.text}{split}.column_names")
        cost = costs.columns("Only the columns that the function returns are left.")
        fixes.append(Fix("Drop the old columns", [change], cost=cost))
    if not any("return_overflowing_tokens" in each.keywords or each.called in ("range", "extend") for each in code):
        row_by_row = replace(_row_by_row(call), cost=costs.guess("The function is written for a single row."))
        fixes.insert(0 if "1" in (got, expected) else 1, row_by_row)
    cause = "With `batched=True` the number of rows may change only if no old column is kept beside the new ones."
    return Finding(title, cause, call, fixes)
