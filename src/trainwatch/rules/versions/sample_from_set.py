"""`random.sample` is given a set, or the keys of a dict, which it took until Python 3.11.

The patch makes a tuple of it, as the function itself used to.
"""

from __future__ import annotations

from trainwatch.rules import Crash, Finding, Fix, edits, rule
from trainwatch.values import is_a, type_name

_SETS: tuple[type, ...] = (set, frozenset, type({}.keys()), type({}.items()))


@rule("sample-from-set")
def sample_from_set(crash: Crash) -> Finding | None:
    population, given = crash.site.argument("population", 0), crash.frames[-1]["population"]
    if crash.site.called != "sample" or population is None or not is_a(given, *_SETS):
        return None
    return Finding(
        f"{population} is a `{type_name(given)}`, and since Python 3.11 `random.sample` needs a sequence",
        "This is a version problem. Older versions made a tuple of it.",
        population,
        [Fix("Make a tuple of it", [edits.wrap(population, "tuple(")], is_port=True)],
    )
