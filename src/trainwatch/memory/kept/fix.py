"""The card for kept graphs, and what its click does to the values."""

from __future__ import annotations

import ast
import sys
from collections.abc import Sequence
from typing import Any

from trainwatch.libraries.storage import overrides_off
from trainwatch.memory.census import Holder
from trainwatch.memory.kept.code import Site
from trainwatch.memory.kept.leaks import Leak
from trainwatch.memory.kept.stores import Store, is_plain_tensor
from trainwatch.model import costs
from trainwatch.model.diagnosis import Diagnosis, Patch
from trainwatch.model.phrases import format_bytes, listing
from trainwatch.notebook.source import Source
from trainwatch.plan.diff import edits_between, hunks_between

RULE = "kept-graphs"
_BINDS_TIGHTLY = (ast.Name, ast.Attribute, ast.Subscript, ast.Call)
_UNTRIED = "A trial would have to train again."
_SPENT = "`backward` has used these graphs up. Undo gives back the text and the tensors, and not the graphs."
_UNSPENT = (
    "`backward` has not used all of these graphs, and no cell that the kernel knows of does. "
    "After a click none can, and Undo does not bring them back."
)


def offers(leaks: Sequence[Leak]) -> list[tuple[Patch, list[Leak]]]:
    """A patch for the graphs that nothing can use any more, and a choice if a cell yet to be written could."""
    mendable = [leak for leak in leaks if leak.can_be_mended]
    spent = [leak for leak in mendable if leak.is_spent]
    found = [(_patch(spent, costs.note(_SPENT)), spent)] if spent else []
    if len(spent) < len(mendable):
        found.append((_patch(mendable, costs.state(_UNSPENT)), mendable))
    return found


def card_for(leaks: Sequence[Leak], holders: Sequence[Holder]) -> Diagnosis | None:
    """None where there is nothing to click: the report has said the rest."""
    found = offers(leaks)
    freed = [holder for holder in holders if found and holder.name in found[-1][0].frees]
    if not freed:
        return None
    names = list(dict.fromkeys(f"`{holder.mostly or holder.name}`" for holder in freed))
    size = format_bytes(sum(holder.bytes for holder in freed))
    return Diagnosis(
        rule=RULE,
        error=None,
        title=f"{listing(names, 3)} keep{'' if names[1:] else 's'} each step's autograd graph, about {size} in all",
        explanation="A result holds a node for every operation that led to it, even after `backward`.",
        culprit=found[0][1][0].lines[0],
        patches=tuple(patch for patch, _ in found if not patch.needs_consent),
        choices=tuple(patch for patch, _ in found if patch.needs_consent),
    )


def _patch(leaks: list[Leak], cost: costs.Cost) -> Patch:
    changes: dict[Source, list[tuple[int, int, str]]] = {}
    for leak in leaks:
        for value in leak.tensors:
            changes.setdefault(value.source, []).extend(_followed_by(value, _cure(leak)))
    versions = [(old, old.edited(each)) for old, each in changes.items()]
    cures = listing(dict.fromkeys(f"`{_cure(leak)}`" for leak in leaks), joiner="or")
    return Patch(
        title=f"Keep {cures} of each result, and free the graphs",
        status="unverified",
        edits=tuple(edit for old, new in versions for edit in edits_between(old, new)),
        diff=tuple(hunk for old, new in versions for hunk in hunks_between(old, new)),
        untried=_UNTRIED,
        costs=(cost,),
        frees=tuple(sorted({name for leak in leaks for name in leak.holders})),
    )


def _cure(leak: Leak) -> str:
    return ".item()" if leak.number_type else ".detach()"


def _followed_by(value: Site, call: str) -> list[tuple[int, int, str]]:
    start, end = value.source.extent(value.node)
    if isinstance(value.node, _BINDS_TIGHTLY):
        return [(end, end, call)]
    return [(start, start, "("), (end, end, f"){call}")]


class Freed:
    """Gives the stores what the patched lines would have put there. It keeps no tensor."""

    def __init__(self) -> None:
        self._numbers: list[tuple[Store, Any, list[float]]] = []

    def free(self, leaks: Sequence[Leak]) -> None:
        for store, dtype in [(store, leak.number_type) for leak in leaks for store in leak.stores]:
            with overrides_off():
                if dtype:
                    self._to_numbers(store, dtype)
                else:
                    store.convert(_detached)

    def _to_numbers(self, store: Store, dtype: Any) -> None:
        made: list[float] = []

        def number(value: Any) -> Any:
            if not is_plain_tensor(value):
                return value
            made.append(value.item())
            return made[-1]

        self._numbers.append((store, dtype, made))
        store.convert(number)

    def restore(self) -> None:
        """The numbers become tensors again. Those that later cells have added stay as they are."""
        for store, dtype, made in self._numbers:
            _to_tensors(store, dtype, set(map(id, made)))


def _detached(value: Any) -> Any:
    """It does not ask for `grad_fn`: see `autograd.stage_release`."""
    return value.detach() if is_plain_tensor(value) and not value.is_leaf else value


def _to_tensors(store: Store, dtype: Any, numbers: set[int]) -> None:
    tensor = sys.modules["torch"].tensor
    store.convert(lambda value: tensor(value, dtype=dtype, device="cpu") if id(value) in numbers else value)
