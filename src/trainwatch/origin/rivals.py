"""Which of several assignments made a value. The live value decides, and where it cannot, none is named."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Optional

from trainwatch.notebook import syntax
from trainwatch.values import UNKNOWN, is_plain

if TYPE_CHECKING:
    from trainwatch.origin.expr import Expr

# What an assignment gives, or None where that cannot be told, and whether it has surely run.
Rival = tuple[Optional["Expr"], bool]

_SCALARS = (bool, int, float, str, bytes, type(None))
_MOST_RIVALS = 12


def settled(newest_first: Iterable[Rival], held: Any) -> Expr | None:
    """`held` is the live value, or `UNKNOWN`."""
    rivals: dict[object, Expr | None] = {}
    for made, has_run in newest_first:
        rivals.setdefault(made and (made.statement.text, made.text), made)  # a cell may have run many times
        if has_run or len(rivals) == _MOST_RIVALS:
            break
    possible = list(rivals.values())
    if len(possible) > 1 and held is not UNKNOWN:
        possible = [made for made in possible if made is None or not _differs(made.value, held)]
    if len(possible) > 1:
        possible = [made for made in possible if made and gives(made, held)]
    return possible[0] if len(possible) == 1 else None


def gives(made: Expr, held: Any) -> bool:
    """Whether the live value bears this origin out."""
    if held is UNKNOWN:
        return False
    is_equal = is_plain(held) and is_plain(made.value) and repr(made.value) == repr(held)
    return is_equal or made.value is held or (not made.part and made.callee is type(held))


def is_refuted(made: Expr, held: Any) -> bool:
    """Whether it is a literal that the live value is not. Anything else may just have changed since."""
    if held is UNKNOWN or made.part or not syntax.is_literal(made.node):
        return False
    is_comparable = held is None or made.value is None or (type(held) in _SCALARS and type(made.value) in _SCALARS)
    return is_comparable and _differs(made.value, held)


def _differs(value: Any, held: Any) -> bool:
    if value is UNKNOWN or held is UNKNOWN:
        return False
    if type(value) in _SCALARS and type(held) in _SCALARS:
        return bool(value != held) and repr(value) != repr(held)
    return type(value) is not type(held)
