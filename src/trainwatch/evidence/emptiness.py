"""Whether a line failed because it was given nothing to work on."""

from __future__ import annotations

import ast
from typing import Any

from trainwatch.capture.crash import Crash
from trainwatch.evidence.code.feeds import Feed, is_own_check, live_value
from trainwatch.evidence.messages import EMPTINESS
from trainwatch.evidence.once import once_per_crash
from trainwatch.origin.expr import Expr
from trainwatch.values import ARRAY, TENSOR, Role, is_a, length


def is_about_emptiness(crash: Crash) -> bool:
    return bool(EMPTINESS.search(f"{crash.type} {crash.message}") or empty_inputs(crash))


def may_be_for_emptiness(crash: Crash) -> bool:
    """Also where the user's own check has failed, or a loop that was to set a value has never run."""
    is_unset = isinstance(crash.error, NameError) or "NoneType" in crash.message
    return is_unset or is_own_check(crash) or is_about_emptiness(crash)


def is_nothing(value: object) -> bool:
    return value is None or length(value) == 0 or (type(value) in (int, float) and value == 0)


def is_something(value: object) -> bool:
    """A table of lists is something only if one of them is."""
    if type(value) in (dict, tuple):
        parts: Any = dict.values(value) if type(value) is dict else value
        return not all(map(is_nothing, parts))
    return bool(length(value)) or (type(value) in (int, float) and value != 0)


def may_carry_emptiness(feed: Feed) -> bool:
    """Not a value that is known to hold something, unless an empty part is what was taken from it."""
    value = live_value(feed.expr)
    is_part_empty = is_a(value, dict, tuple) and feed.into is not None and is_nothing(live_value(feed.into.expr))
    return is_part_empty or not is_something(value)


@once_per_crash
def empty_inputs(crash: Crash) -> list[Expr]:
    """The empty variables that the failing expression reads, or that the failing assignment stores."""
    if not crash.sites or not isinstance(crash.error, (ValueError, IndexError, RuntimeError, ZeroDivisionError)):
        return []
    site = crash.site
    if isinstance(site.statement.node, ast.Assign) and site.node in (site.statement.node, *site.statement.node.targets):
        site = site.at(site.statement.node.value)
    parts = site.walk() if isinstance(site.node, ast.expr) else []
    names = (each for each in parts if isinstance(each.node, ast.Name))
    return [each for each in names if is_a(each.value, list, ARRAY, TENSOR, Role.TABLE) and length(each.value) == 0]
