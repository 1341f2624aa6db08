"""The names on the left of an assignment or a `for` do not match the number of values.

The fix adds `.items()` or `enumerate`, or gives the spare values the name `_`. Where the names of a returned tuple
match those on the left, they decide which value goes where.
"""

from __future__ import annotations

import ast
from typing import Any

from trainwatch.evidence import quotes
from trainwatch.evidence.code.operands import unpacking as unpacked_at
from trainwatch.evidence.plain import is_integer
from trainwatch.evidence.provenance import a_value, came_from
from trainwatch.model.phrases import count, sentences
from trainwatch.origin.names import ITEM
from trainwatch.rules import Crash, Expr, Finding, Fix, Mismatch, Operand, costs, edits, rule
from trainwatch.values import ARRAY, LOADER, TENSOR, UNKNOWN, is_a, item, length


@rule("unpacking")
def unpacking(crash: Crash) -> Finding | None:
    if (pair := unpacked_at(crash.site)) is None or crash.raised_in_library:
        return None
    target, source = pair
    whole, wanted = source.whole, len(target.node.elts)
    if source.part == (ITEM,) and wanted == 2 and (finding := _loop_without_pairs(target, whole)):
        return finding
    written = next((step for step in _route(source) if isinstance(step.node, ast.Tuple) and not step.part), None)
    value = UNKNOWN if written else _value(crash, source)
    size = len(written.node.elts) if written else length(value)
    if size is None or size == wanted:
        return None
    subject = f"each item of {whole}" if source.part else str(whole)
    title = f"{target} takes {count(wanted, 'value')}, but {subject} has {size}"
    if written:
        cause = f"They come from {written} in {written.where}."
        return Finding(title, cause, target, _with_blanks(target, [each.text for each in written.operands]))
    made = source.setting
    if made.called in ("split", "rsplit") and type(text := crash.observe(made.receiver)) is str:
        return Finding(title, f"The text that is split {quotes.reads(crash, text)}.", target)
    if made.receiver and (made.called == "size" or getattr(made.node, "attr", "") == "shape"):
        is_image = is_a(made.receiver.value, ARRAY) and (wanted, size) == (2, 3) and value[2] in (1, 3, 4)
        needs = [Mismatch.kind(Operand(value, made, "shape"), "plane")] if is_image else []
        cause = sentences(f"{made.receiver} has shape {tuple(value)}.", came_from(made.receiver))
        return Finding(title, cause, target, mismatches=needs)
    is_a_batch = any(is_a(step.whole.value, LOADER) or step.whole.builds(LOADER) for step in whole.aliases())
    is_a_batch |= is_a(item(value, 0), TENSOR)  # it may have come through a generator
    fixes = _with_blanks(target, [""] * size) if is_a_batch and type(value) is list else []
    keys = ""
    if type(value) is dict and value:
        first = quotes.shown(next(iter(value)), quotes.names_in(crash, value, whole))
        keys = f"Unpacking a dict gives its keys, such as {first}."
    return Finding(title, sentences(f"It is {a_value(value)}.", keys, came_from(whole)), target, fixes)


def _route(source: Expr) -> list[Expr]:
    """A loop passes on the tuples of a dataset's `__getitem__`; other computations make new values."""
    is_loaded = any(is_a(step.whole.value, LOADER, "torch.utils.data.Dataset") for step in source.walk())
    is_collated = is_loaded and any("collate_fn" in step.keywords for step in source.trail())
    return list(source.trail()) if is_loaded and not is_collated else source.aliases()


def _value(crash: Crash, source: Expr) -> Any:
    whole, part = source.whole, source.part
    if whole.called == "enumerate" and part[:2] == (ITEM, 1):
        whole, part = whole.arguments[0], (ITEM, *part[2:])
    while whole.called == "tqdm" and whole.arguments:
        whole = whole.arguments[0]
    value = crash.observe(whole)
    for key in part:
        if key is ITEM and type(value) in (list, tuple):  # the odd one out, if the items differ
            sizes = [length(each) for each in value]
            value = next((each for each, size in zip(value, sizes) if size != sizes[0]), item(value, 0))
        elif key is ITEM and value is not UNKNOWN:
            value = crash.run(lambda box, items=value: next(iter(box.copy(items)))).value  # type: ignore[misc]
        else:
            value = item(value, key)
    return value


def _loop_without_pairs(target: Expr, whole: Expr) -> Finding | None:
    if is_a(whole.value, dict) and all(type(key) is str for key in dict.keys(whole.value)):
        cause = f"A loop over a dict gives its keys alone, and {target} needs a key and a value."
        return Finding(
            f"{whole} is a dict, and `.items()` is missing", cause, target, mismatches=[Mismatch.kind(whole, "pairs")]
        )
    counts = getattr(target.node.elts[0], "id", "") in ("i", "idx", "index", "step", "batch_idx")
    is_numbered = type(first := item(whole.value, 0)) in (tuple, list) and is_integer(item(first, 0))
    if counts and not is_numbered and whole.called != "enumerate" and "enumerate" not in whole.setting.text:
        cause = f"{target} needs a count and an item, and a loop over {whole} gives the items alone."
        numbered = Mismatch.kind(whole, "numbered").doubted()
        return Finding(f"The loop over {whole} has no `enumerate`", cause, target, mismatches=[numbered])
    return None


def _with_blanks(target: Expr, given: list[str]) -> list[Fix]:
    names = [each.text for each in target.operands]
    if len(given) < len(names) or any(name.startswith("*") for name in names):
        return []
    is_named = all(name in given for name in names)
    if is_named:
        new = [name if name in names else "_" for name in given]
    elif any(name in given and given.index(name) != place for place, name in enumerate(names)):
        return []
    else:
        new = names + ["_"] * (len(given) - len(names))
    text = f"({', '.join(new)})" if target.text.startswith("(") else ", ".join(new)
    return [
        Fix(
            f"Unpack into `{text}`",
            [edits.replace(target, text)],
            needs_proof=True,
            cost=None if is_named else costs.guess("It takes the first items. Others may be meant."),
        )
    ]
