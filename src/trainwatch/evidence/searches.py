"""The searches for files that have fed the failure: a glob, or a folder's listing with its filter."""

from __future__ import annotations

import ast
import glob
import itertools
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from trainwatch.capture.crash import Crash
from trainwatch.evidence.code.conditions import simple_tests, tests_before
from trainwatch.evidence.code.feeds import Feed
from trainwatch.notebook import syntax
from trainwatch.origin import names
from trainwatch.origin.expr import Expr
from trainwatch.values import is_a, is_plain, path_of

GLOBS = ("glob", "iglob", "rglob")
LISTINGS = ("listdir", "scandir", "iterdir", "walk")
_MOST_COUNTED = 10_000


@dataclass(frozen=True)
class Search:
    feed: Feed
    patterns: tuple[str, ...]  # as they were filled in; a filter may allow several endings
    folder: str = ""  # the beginning of each that is no pattern, whatever characters it has
    is_deep: bool = True  # whether `**` stands for any number of folders
    filter: Expr | None = None  # the text that a listing's names are tested for
    sieve: Expr | None = None  # the loop with that test
    ignores_case: bool = False

    @property
    def call(self) -> Expr:
        return self.feed.expr

    @property
    def carriers(self) -> list[Expr]:
        """The code that passes its result on to the failure. What comes before the filter has other names too."""
        way = self.feed.way
        sieves = [self.sieve, self.call.enclosing(ast.For)] if self.sieve else []
        inside = (at for at, code in enumerate(way) for each in sieves if each and _lies_in(code, each))
        return way[max(inside, default=0) + 1 :]

    def files(self, working_folder: str = "") -> Iterator[str]:
        """What it finds now."""
        for pattern in self.patterns:
            rest = pattern[len(self.folder) :]
            rest = re.sub("[A-Za-z]", _in_any_case, rest) if self.ignores_case else rest
            whole = os.path.join(glob.escape(working_folder), glob.escape(self.folder) + rest)
            yield from glob.iglob(whole, recursive=self.is_deep)

    def count(self, pattern: str) -> int:
        """What another pattern would find."""
        other = replace(self, patterns=(pattern,), folder=fixed_part(pattern), is_deep=True)
        return sum(1 for _ in itertools.islice(other.files(), _MOST_COUNTED))


def _lies_in(code: Expr, outer: Expr) -> bool:
    return outer.node in code.source.ancestors(code.node)


def _in_any_case(letter: re.Match[str]) -> str:
    return f"[{letter[0].lower()}{letter[0].upper()}]"


def fixed_part(pattern: str) -> str:
    """The folders before the first wildcard, or all of a path without one."""
    return re.split(r"[^/\\]*[*?\[]", pattern)[0].rstrip("/")


def search_at(crash: Crash, feed: Feed) -> Search | None:
    """None for any other code, and where the pattern cannot be told."""
    call = feed.expr
    if call.called not in (*GLOBS, *LISTINGS) or call.inside():
        return None
    given = [path_of(crash.observe(each)) for each in (call.receiver, *call.arguments[:1]) if each]
    if None in given or not (given or call.called == "listdir"):
        return None
    first, *rest = map(str, given or ["."])
    if call.called in LISTINGS:
        return _listing(feed, first)
    if call.receiver:
        pattern = "".join(f"**/{each}" if call.called == "rglob" else each for each in rest)
        return Search(feed, (_joined(first, pattern),), _joined(first, ""))
    root = path_of(crash.observe(call.keywords["root_dir"])) if "root_dir" in call.keywords else ""
    is_deep = "recursive" in call.keywords and crash.observe(call.keywords["recursive"]) is not False
    return None if root is None else Search(feed, (_joined(root, first),), _joined(root, ""), is_deep)


def _joined(folder: str, rest: str) -> str:
    return rest if folder in ("", ".") else f"{folder.rstrip('/')}/{rest}"


def is_before_a_filter(feed: Feed) -> bool:
    """Then it may hold many names, of which none passes."""
    tests = (test for code in feed.way[1:] for test, outcome in tests_before(code) if outcome)
    return any(any(_name_tests(test)) for test in tests)


def _listing(feed: Feed, folder: str) -> Search:
    call, plain = feed.expr, _joined(folder, "")
    start, loop = plain + ("**/" if call.called == "walk" else ""), call.statement
    in_the_loop = loop.walk() if isinstance(loop.node, ast.For) else []
    tests = (test for code in (*feed.way, *in_the_loop) for test, outcome in tests_before(code) if outcome)
    for test in itertools.chain(tests, feed.way[1:2]):  # the second is for `fnmatch.filter`
        for part, patterns in _name_tests(test) if _is_about(test, call) else ():
            whole, ignores_case = tuple(start + each for each in patterns), "lower()" in part.statement.text
            sieve = test.enclosing(ast.For, *syntax.COMPREHENSIONS) or test
            return Search(feed, whole, plain, filter=part, sieve=sieve, ignores_case=ignores_case)
    return Search(feed, (f"{start}*",), plain)


def _is_about(test: Expr, listing: Expr) -> bool:
    """And not about the names in a folder further down."""
    subjects = (each for each in test.walk() if isinstance(each.node, ast.Name) or each.node is listing.node)
    origins = (next((step.node for step in each.trail() if step.called in LISTINGS), None) for each in subjects)
    return listing.node in origins


def _name_tests(test: Expr, depth: int = 2) -> Iterator[tuple[Expr, list[str]]]:
    """The text that a test asks of a file's name, and the patterns that say the same."""
    operands, form = test.operands, "*{}"
    if test.called == "any" and isinstance(operands[0].node, (ast.GeneratorExp, ast.ListComp)):
        yield from _name_tests(operands[0].operands[0], depth)
    elif depth and test.called and (result := names.returned(test.inside())):
        yield from (each for part, _ in simple_tests(result, True) for each in _name_tests(part, depth - 1))
    if test.called in ("fnmatch", "filter", "startswith"):
        form = "{}*" if test.called == "startswith" else "{}"
    elif isinstance(test.node, ast.Compare) and isinstance(operands[0].node, ast.Constant):
        operands, form = operands[:1], "*{}*"
    elif test.called != "endswith" and not re.match(r".*(suffix|splitext).* (==|!=|in) ", test.text):
        return
    if operands and (texts := _texts(operands[-1])):
        yield operands[-1], [form.format(text) for text in texts]


def _texts(given: Expr) -> list[str]:
    """Of a text, a collection of them, or the variable of a loop over one."""
    given = given.arguments[0] if given.called == "tuple" and given.arguments else given
    target = names.loop_binding(given) if isinstance(given.node, ast.Name) else None
    items = target and names.assigned(target)
    value = (items.whole if items else given).value
    texts = [each.value for each in given.operands] if isinstance(given.node, ast.Set) else value
    texts = list(texts) if is_a(texts, list, tuple, set) and is_plain(list(texts)) else [texts]
    return texts if all(type(text) is str for text in texts) else []
