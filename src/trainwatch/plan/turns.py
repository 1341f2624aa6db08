"""Which turn a `for` loop was in, and how it can go on. The error has destroyed its iterator."""

from __future__ import annotations

import ast
import itertools
import sys
import time
import types
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from trainwatch.libraries.passes import failed_pass
from trainwatch.libraries.pytorch import base_of
from trainwatch.libraries.streams import Streams, read_streams, set_streams
from trainwatch.notebook import syntax
from trainwatch.notebook.source import position
from trainwatch.plan.dataflow.calls import GENERATORS
from trainwatch.plan.dataflow.effects import Effects, Kind
from trainwatch.plan.dataflow.flow import Flow
from trainwatch.plan.dataflow.holders import is_users_class
from trainwatch.plan.halt import Frame, live_value
from trainwatch.plan.relays import relayed
from trainwatch.plan.space import Space
from trainwatch.values import ARRAY, FRAME, LOADER, SERIES, TENSOR, UNKNOWN, attribute, is_a, is_iterator, is_plain

_LONGEST_SEARCH = 1.0  # seconds
_MOST_DRAWN = 100_000

Rest = Callable[[Space], Iterable[Any]]


@dataclass
class Turn:
    """A loop goes on by evaluating its iterable again, and skipping the turns that it has taken."""

    index: int | None = None  # counted from 0
    can_go_on: bool = True
    # The parts of the iterable that would not come out the same, each with what is left of it.
    rests: dict[ast.expr, Rest] = field(default_factory=dict)


class TurnFinder:
    def __init__(self, flow: Flow, frame: Frame, loop: ast.For, start: Streams | None) -> None:
        """`start` is the random state that the loop began with, where that is known."""
        self._flow, self._frame, self._context, self._loop, self._start = flow, frame, frame.context, loop, start
        self._body = flow.effects(loop.body, frame.context)
        self._turn = Turn()
        self._indices: list[set[int]] = []  # the turns that each part of the iterable allows
        self._needs_index = False

    def find(self) -> Turn:
        self._follow(self._loop.iter, self._item(self._loop.target))
        allowed = set.intersection(*self._indices) if self._indices else set()
        self._turn.index = min(allowed) if len(allowed) == 1 else None
        self._turn.can_go_on &= self._turn.index is not None or not self._needs_index
        return self._turn

    def _item(self, target: ast.expr) -> Any:
        """What the loop's variables were given, as far as this turn has left them alone."""
        if isinstance(target, (ast.Tuple, ast.List)) and not any(isinstance(e, ast.Starred) for e in target.elts):
            return tuple(map(self._item, target.elts))
        if not isinstance(target, ast.Name):
            return UNKNOWN
        source, failing = self._context.source, self._frame.place.node
        around = itertools.takewhile(lambda node: node is not self._loop, (failing, *source.ancestors(failing)))
        reached = max(position(node)[2:] for node in (failing, *around) if node is failing or _is_loop(node))
        binders = syntax.bindings(self._loop).get(target.id, ())
        is_rebound = any(node is not target and position(node)[:2] < reached for node in binders)
        return UNKNOWN if is_rebound else live_value(target, self._context)

    def _follow(self, node: ast.expr, item: Any) -> None:
        callee = live_value(node.func, self._context) if isinstance(node, ast.Call) else None
        arguments: list[ast.expr] = getattr(node, "args", []) if callee else []
        is_plain_call = bool(arguments) and not any(isinstance(each, ast.Starred) for each in arguments)
        if is_plain_call and callee is enumerate:
            counter, inner = _unpacked(item, 2)
            start = [*arguments[1:], *(keyword.value for keyword in getattr(node, "keywords", ()))]
            self._count(counter, start[0] if start else None, None)
            self._follow(arguments[0], inner)
        elif is_plain_call and callee is zip:
            for argument, part in zip(arguments, _unpacked(item, len(arguments))):
                self._follow(argument, part)
        elif is_plain_call and _is_progress_bar(callee) and syntax.called_name(node) != "trange":
            self._follow(arguments[0], item)
        elif callee is itertools.islice and len(arguments) == 2:
            self._follow(arguments[0], item)
            self._turn.can_go_on &= self._is_steady(arguments[1])
        elif callee is itertools.count and not getattr(node, "keywords", ()):
            self._count(item, *[*arguments, None, None][:2])
        elif is_plain_call and (callee is range or _is_progress_bar(callee)):
            self._count(item, arguments[0] if arguments[1:] else None, arguments[2] if arguments[2:] else None)
            self._turn.can_go_on &= self._is_steady(node)
        elif loader := self._relayed_loader(node):
            self._needs_index = True
            self._follow_loader(loader, live_value(loader, self._context))
        else:
            self._follow_items(node, item)

    def _relayed_loader(self, node: ast.expr) -> ast.expr | None:
        items = relayed(node, self._context, self._flow) if isinstance(node, ast.Call) else None
        return items if items and is_a(live_value(items, self._context), LOADER) and self._is_steady(items) else None

    def _count(self, number: Any, start: ast.expr | None, step: ast.expr | None) -> None:
        self._needs_index = True
        first, stride = (self._evaluated(node) if node else usual for node, usual in ((start, 0), (step, 1)))
        if all(type(each) is int for each in (number, first, stride)):
            self._indices.append({(number - first) // stride})

    def _follow_items(self, node: ast.expr, item: Any) -> None:
        value = live_value(node, self._context) if self._is_steady(node) else UNKNOWN
        value = attribute(value, "iterable") if is_a(value, "tqdm.std.tqdm") else value
        if is_iterator(value):  # a variable has kept it where it was
            self._turn.rests[node] = lambda space: space.own(value)
            self._turn.can_go_on &= not has_ended(value)  # as it has after a click that was undone
            return
        self._needs_index = True
        if is_a(value, LOADER):
            self._follow_loader(node, value)
        elif not self._follow_split(node, item):
            self._turn.can_go_on &= self._is_steady(node) and (self._search(node, item) or self._draw_again(node, item))

    def _follow_loader(self, node: ast.expr, loader: Any) -> None:
        code, source = self._frame.code, self._context.source
        names = (
            [code.co_filename] if code else [n for n, each in self._flow.notebook.compiled.items() if each is source]
        )
        shift = source.shift(code) if code else source.skipped_lines
        lines = range(self._loop.lineno - shift, position(self._loop.iter)[2] - shift + 1)
        begun = next(filter(None, (failed_pass(loader, name, lines, self._frame.id) for name in names)), None)
        is_twice = any(ast.dump(other) == ast.dump(node) for other in self._turn.rests)
        if begun is None or is_twice:
            self._turn.can_go_on = False
        else:
            self._indices.append({begun.turns - 1})
            self._turn.rests[node] = lambda space: space.rest_of(loader, begun)

    def _follow_split(self, node: ast.expr, piece: Any) -> bool:
        """A piece of `torch.randperm(n).split(size)` is a view, and so still has the whole order."""
        if syntax.called_name(node) != "split" or not is_a(piece, TENSOR) or piece.ndim != 1:
            return False
        call: Any = node
        size, whole = self._evaluated(call.args[0]) if len(call.args) == 1 else None, base_of(piece)
        if type(size) is not int or whole is piece or syntax.called_name(call.func.value) != "randperm":
            return False
        index = piece.storage_offset() // size
        self._indices.append({index})
        self._turn.rests[node] = lambda space: space.own(whole).split(size)[index + 1 :]
        return True

    def _search(self, node: ast.expr, item: Any) -> bool:
        """Goes through the items again. Tells whether that gives the same ones each time."""
        effects = self._flow.effects([ast.List([ast.Starred(node, ast.Load())], ast.Load())], self._context)
        streams = read_streams()
        try:
            items = self._evaluated(node)
            if items is UNKNOWN or is_users_class(type(items)) or is_a(items, LOADER):
                found = self._flow.on_copies(self._context, node, lambda copies: _matching(copies, item))
                is_fixed = (
                    not (effects.is_random or effects.prints or self._uses_a_stream(effects)) and effects.is_repeatable
                )
            else:
                found = _labelled(node, self._context, item) or _matching(items, item)
                is_fixed = read_streams() == streams
        except Exception:
            return False
        finally:
            set_streams(streams)
        self._indices += [found] if found and is_fixed else []
        return is_fixed and found != set()

    def _draw_again(self, node: ast.expr, item: Any) -> bool:
        """A loop that is a statement of the cell gets its random items again, if it drew them all at its start."""
        streams = read_streams()
        try:
            set_streams(self._start or {})
            iterator = iter(self._evaluated(node) if self._start else None)  # type: ignore[arg-type]
            items, drawn = [next(iterator)], read_streams()
            items += itertools.islice(iterator, _MOST_DRAWN)
            found = _matching(items, item) if read_streams() == drawn and len(items) <= _MOST_DRAWN else None
        except Exception:
            return False
        finally:
            set_streams(streams)
        if found:
            self._indices.append(found)
            self._turn.rests[node] = lambda space: space.own(items[(self._turn.index or 0) + 1 :])
        return bool(found)

    def _uses_a_stream(self, effects: Effects) -> bool:
        holders = self._flow.holders
        used = (part for read in effects.reads for part in holders.reach(holders.value(read.var)))
        return any(is_a(part, *GENERATORS, LOADER) or is_iterator(part) for part in used)

    def _is_steady(self, node: ast.expr) -> bool:
        """Whether evaluating it again is harmless, and the loop has left alone what it is made from."""
        effects, body = self._flow.effects([node], self._context), self._body
        grown = {
            part.var for part in body.changed(Kind.ADD) if type(self._flow.holders.value(part.var)) in (list, dict)
        }
        is_reference = live_value(node, self._context) is not UNKNOWN
        moved = body.binds | body.deletes | (set() if is_reference else grown)
        stored = {each.attr for each in ast.walk(self._loop) if isinstance(each, ast.Attribute) and _is_stored(each)}
        stored |= {part.key for part in body.changed(Kind.SET, Kind.ADD) if part.key}
        names = {getattr(each, "attr", None) or getattr(each, "value", None) for each in ast.walk(node)}
        is_moved = any(part.var in moved for part in effects.reads) or not stored.isdisjoint(names)
        return effects.is_repeatable and not is_moved

    def _evaluated(self, node: ast.expr) -> Any:
        """Only where no code of the user's runs, and no generator of theirs moves on."""
        if (value := live_value(node, self._context)) is not UNKNOWN:
            return value if self._is_steady(node) else UNKNOWN
        effects = self._flow.effects([node], self._context)
        is_harmless = not (effects.calls_user_code or effects.writes or effects.prints or self._uses_a_stream(effects))
        if not is_harmless or not self._is_steady(node):
            return UNKNOWN
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                variables = {**self._context.globals, **(self._context.locals or {})}
                return eval(compile(ast.Expression(node), "<iterable>", "eval"), variables)
        except Exception:
            return UNKNOWN


def has_ended(value: Any) -> bool:
    """An error that passes through a generator ends it for good."""
    return type(value) is types.GeneratorType and value.gi_frame is None


def _is_loop(node: ast.AST) -> bool:
    return isinstance(node, (ast.For, ast.While))


def _is_stored(node: ast.Attribute) -> bool:
    return not isinstance(node.ctx, ast.Load)


def _is_progress_bar(callee: Any) -> bool:
    return (
        callable(callee) and str(attribute(callee, "__module__") if is_a(callee, type) else _home(callee))[:4] == "tqdm"
    )


def _home(function: Any) -> object:
    return function.__module__ if is_a(function, "types.FunctionType") else None


def _unpacked(item: Any, count: int) -> tuple[Any, ...]:
    return item if type(item) is tuple and len(item) == count else (UNKNOWN,) * count


def _labelled(node: Any, context: Any, item: Any) -> set[int] | None:
    """Going through the rows of a large table would take too long."""
    table: Any = live_value(node.func.value, context) if syntax.called_name(node) == "iterrows" else None
    label = _unpacked(item, 2)[0]
    return {table.index.get_loc(label)} if is_a(table, FRAME) and table.index.is_unique and is_plain(label) else None


def _matching(items: Iterable[Any], item: Any) -> set[int] | None:
    """The places of the items that it may be; None if they are too many to go through."""
    deadline, found = time.monotonic() + _LONGEST_SEARCH, set()
    for index, each in enumerate(items):
        if _is_same(each, item):
            found.add(index)
        if time.monotonic() > deadline:
            return None
    return found


def _is_same(made: Any, kept: Any) -> bool:
    if kept is UNKNOWN or made is kept:
        return True
    if type(kept) is tuple and (type(made) in (tuple, list, str) or is_a(made, tuple, ARRAY, TENSOR)):
        return len(made) == len(kept) and all(map(_is_same, made, kept))
    if type(made) is not type(kept):
        return False
    if is_a(kept, TENSOR):
        return bool(made.data_ptr() == kept.data_ptr() if base_of(made) is base_of(kept) else made.equal(kept))
    if is_a(kept, ARRAY):
        is_view = made.base is not None and made.base is kept.base
        numpy = sys.modules["numpy"]
        return bool(made.ctypes.data == kept.ctypes.data if is_view else numpy.array_equal(made, kept))
    if is_a(kept, FRAME, SERIES):
        return bool(made.equals(kept))
    is_comparable = is_plain(kept) or (type(kept) is dict and is_plain(list(kept.values())))
    return is_comparable and bool(made == kept)


class Going:
    """Serves a loop that goes on: its first turn is the rest of the one that had failed."""

    def __init__(self, skipped: int) -> None:
        self.item: Any = None
        self.is_first = True
        self._skipped = skipped

    def over(self, items: Iterable[Any]) -> Iterator[Any]:
        return itertools.chain([None], itertools.islice(items, self._skipped, None))

    def takes_first(self) -> bool:
        was_first, self.is_first = self.is_first, False
        return was_first


class Padded:
    """What is left of an iterable, behind a blank for each item that is gone."""

    def __init__(self, gone: int, rest: Iterable[Any]) -> None:
        self._gone, self._rest = gone, rest

    def __iter__(self) -> Iterator[Any]:
        return itertools.chain(itertools.repeat(None, self._gone), self._rest)

    def __len__(self) -> int:  # for a progress bar
        return self._gone + len(self._rest)  # type: ignore[arg-type]
