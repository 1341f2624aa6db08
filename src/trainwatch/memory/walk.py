"""Adds up the memory that can be reached from a value. What one walk has counted, no later one counts again."""

from __future__ import annotations

import functools
import itertools
import types
from collections.abc import Callable, Sequence
from typing import Any

from trainwatch.libraries import others, static
from trainwatch.libraries.pytorch import is_bookkeeping
from trainwatch.libraries.storage import Buffer, TensorReader, array_objects, array_owner
from trainwatch.memory import objects
from trainwatch.memory.claims import Claims
from trainwatch.memory.graphs import GraphWalk
from trainwatch.memory.tally import Tally
from trainwatch.memory.units import MIB

OBJECTS = "Python objects"
_TENSOR = 360  # what torch allocates for a tensor beside its numbers, by malloc's count
_FEW = 32  # so many members are all visited
_DEPTH = 40
_SCAN = 1_200_000  # so many items of large containers have their types looked at
# Through these lies the whole interpreter.
_FENCED = {"IPython", "ipykernel", "traitlets", "zmq", "tornado", "asyncio", "logging", "threading", "trainwatch"}
_OPAQUE = (types.ModuleType, types.CodeType, types.FrameType, types.TracebackType, types.BuiltinFunctionType)
_PURPOSES = {
    "torch.Optimizer": "optimizer state",
    "pandas.NDFrame": "data frames",
    f"functools.{others.CACHED_FUNCTION}": "cache",
}

Reader = Callable[[Any, str, int], None]


class Alike(list[Any]):
    """Values that are known to be of one type, so that a sample of them is enough."""


class ClassMembers(list[Any]):
    """Stands for a class in one of the user's files, which the walk does not enter by way of its instances."""


class Walk:
    """Effort is counted in objects visited. Past it, large containers are sampled and small ones are left out."""

    def __init__(self, fences: Sequence[object] = ()) -> None:
        self._seen: dict[int, object] = {id(fence): fence for fence in fences}  # held, so that no id is used twice
        self._sampled: dict[int, object] = {}  # the items of large containers, counted but not visited
        self._owners: dict[int, str] = {}
        self._with_graph: set[int] = set()
        self._readers: dict[int, Reader] = {}
        self._claims = Claims()
        self._tally = Tally("")
        self._visits = self._stop = self._scanned = self._depth = 0
        self.heaviest: dict[int, object] = {}  # for an object, the member that makes up most of it

    @functools.cached_property
    def _tensors(self) -> TensorReader:
        return TensorReader()

    @functools.cached_property
    def _graphs(self) -> GraphWalk:
        return GraphWalk(self._tensors, self._claims)

    def close(self) -> None:
        """The readers refer back to the walk. That cycle would keep all that it saw alive until a collection."""
        self._readers.clear()

    def count(self, tally: Tally, value: object) -> None:
        effort = self._start(tally)
        self._visit(value, "", effort)

    def count_graphs(self, tallies: Sequence[Tally]) -> None:
        """Comes after `count` of all names, as a graph also saves the weights and inputs that they hold."""
        if holders := [tally for tally in tallies if tally.roots]:
            self._graphs.count(sorted(holders, key=lambda tally: -tally.graphs))  # `losses` before its last `loss`

    def _start(self, tally: Tally) -> int:
        """The effort for the next name, which shrinks as the walk goes on."""
        effort = 4000 if self._visits < 12_000 else 300 if self._visits < 30_000 else 30
        self._tally, self._stop = tally, self._visits + 4 * effort
        return effort

    def _claim(self, buffer: Buffer, kind: str) -> None:
        if buffer.size and buffer.address:
            fresh, owner = self._claims.claim(buffer, self._tally.name)
            self._tally.add(buffer.device, kind, fresh)
            if owner and buffer.size - fresh >= MIB:
                self._tally.shares_with.add(owner)

    def _visit(self, value: Any, purpose: str, effort: int) -> None:
        self._visits += 1
        key, tally = id(value), self._tally
        if key in self._seen:
            if key in self._owners:
                tally.shares_with.add(self._owners[key])
            if key in self._with_graph:  # the last `loss` is one of `losses` too
                tally.add_root(self._tensors.grad_fn(value))
            return
        if self._depth > _DEPTH:
            tally.estimated = True
            return
        self._seen[key] = value
        kind = type(value)
        reader = self._readers.get(id(kind)) or self._readers.setdefault(id(kind), self._reader(kind))
        before = tally.total
        self._depth += 1
        try:
            reader(value, purpose, effort)
        except Exception:  # an object in a state that its own library cannot read
            tally.estimated = True
        self._depth -= 1
        if tally.total - before >= MIB:
            self._owners[key] = tally.name

    def _reader(self, kind: type) -> Reader:
        names = static.lineage(kind)
        if "torch.Tensor" in names:
            return functools.partial(self._tensor, "parameters" if "torch.Parameter" in names else "")
        special = {"numpy.ndarray": self._array, "torch.Module": self._module, "builtins.function": self._function}
        special |= {"builtins.type": self._class, "PIL.Image": self._image, "trainwatch.Alike": self._alike}
        special |= {"trainwatch.ClassMembers": self._class_members}
        special |= dict.fromkeys(("pyarrow.ChunkedArray", "pyarrow.Table"), self._arrow)
        if reader := next((special[name] for name in names if name in special), None):
            return reader
        if issubclass(kind, _OPAQUE) or names[0].partition(".")[0] in _FENCED:
            return lambda value, purpose, effort: None
        size, own = objects.sizer(kind), next((_PURPOSES[name] for name in names if name in _PURPOSES), "")
        is_dict = issubclass(kind, dict)

        def read(value: Any, purpose: str, effort: int) -> None:
            self._tally.add("cpu", purpose or OBJECTS, -(-size(value) // 16) * 16)  # as Python's allocator rounds
            if is_dict and dict.__len__(value) > 1000:
                keys = list(itertools.islice(dict.keys(value), 200))
                self._sample(keys, dict.__len__(value), self._visit, purpose or own, effort)
                self._visit_all(value, list(dict.values(value)), purpose or own, effort)
            elif inside := objects.members(value):
                self._visit_all(value, inside, purpose or own, effort)

        return read

    def _tensor(self, kind: str, tensor: Any, purpose: str, effort: int) -> None:
        self._visits += 2
        buffers = self._tensors.buffers(tensor)
        for buffer in buffers:
            self._claim(buffer, kind or purpose or "tensors")
        if not kind and not purpose:  # it is most of a scalar, and nothing to a model
            self._tally.add("cpu", OBJECTS, _TENSOR)
        if not buffers:  # a subclass may only wrap other tensors, as a jagged one does
            for inner in filter(self._tensors.is_tensor, static.attributes(tensor).values()):
                self._visit(inner, kind or purpose, effort)
        if (root := self._tensors.grad_fn(tensor)) is not None:
            self._tally.add_root(root)
            self._with_graph.add(id(tensor))
        if (grad := self._tensors.grad(tensor)) is not None:
            self._visit(grad, "gradients", effort)

    def _array(self, array: Any, purpose: str, effort: int) -> None:
        self._visits += 1
        buffer, base = array_owner(array)
        if buffer is None:
            self._visit(base, purpose or "arrays", effort)
            return
        self._claim(buffer, purpose or "arrays")
        if len(items := array_objects(array)):
            self._sample(items, len(items), self._visit, purpose, effort)

    def _alike(self, items: Alike, purpose: str, effort: int) -> None:
        self._sample_items(items, purpose, effort)

    def _module(self, module: Any, purpose: str, effort: int) -> None:
        own = static.attributes(module)
        inside = [value for name, value in own.items() if not is_bookkeeping(name)]
        self._stop += 20  # a large model is worth its effort
        self._visit_all(module, inside, purpose, effort)

    def _function(self, function: Any, purpose: str, effort: int) -> None:
        self._visit_all(function, [function.__closure__, function.__defaults__, function.__dict__], purpose, effort)

    def _class(self, cls: type, purpose: str, effort: int) -> None:
        if static.class_module(cls) == "__main__":
            self._visit_all(cls, list(static.class_dict(cls).values()), purpose, effort)

    def _class_members(self, members: ClassMembers, purpose: str, effort: int) -> None:
        self._visit_all(members, list(members), purpose, effort)

    def _image(self, image: Any, purpose: str, effort: int) -> None:
        if (pixels := others.loaded_pixels(image)) is not None:
            depth = 1 if pixels.mode in ("1", "L", "P") else 2 if ";16" in pixels.mode else 4
            self._tally.add("cpu", purpose or "images", pixels.size[0] * pixels.size[1] * depth)

    def _arrow(self, table: Any, purpose: str, effort: int) -> None:
        for column in getattr(table, "columns", [table]):
            for buffer in (buffer for chunk in column.chunks[:100] for buffer in chunk.buffers()):
                if buffer is not None and buffer.is_mutable:  # the others are mapped files
                    self._claim(Buffer("cpu", buffer.address, buffer.size), purpose or "arrays")

    def _exhausted(self) -> bool:
        self._tally.estimated |= self._visits > self._stop
        return self._visits > self._stop

    def _visit_all(self, parent: object, items: list[Any], purpose: str, effort: int) -> None:
        """Takes the commonest types out one by one and samples each, so that a rare, large item is not missed."""
        while len(items) > _FEW and not self._exhausted():
            alike, items = self._split(items)
            self._sample_items(alike, purpose, effort)
        tally, start, largest = self._tally, self._tally.weight, (float(MIB), None)
        for item in items:
            if self._exhausted():
                return
            before = tally.weight
            self._visit(item, purpose, effort)
            if tally.weight - before > largest[0]:
                largest = (tally.weight - before, item)
        if largest[1] is not None and largest[0] > 0.8 * (tally.weight - start):
            self.heaviest[id(parent)] = largest[1]

    def _split(self, items: list[Any]) -> tuple[list[Any], list[Any]]:
        """Those of the commonest type, and the others. A pass over a million takes 50 ms, so they are rationed."""
        common, share = objects.commonest_type(items)
        cost = len(items) * (1 if share > 0.9 else 3)  # taking an item out costs more than passing it
        if self._scanned + cost > _SCAN:
            return items, []
        self._scanned += cost
        return items, [other for _, other in objects.take_others(items, common)]

    def _sample_items(self, items: list[Any], purpose: str, effort: int) -> None:
        """Two samples of the same items would not meet, so `train = data[:8000]` is recognised by identity."""
        if effort // 4 < len(items) <= 200_000 - len(self._sampled):
            known = len(self._sampled)
            self._sampled.update(zip(map(id, items), items))
            items = list(itertools.islice(reversed(self._sampled.values()), len(self._sampled) - known))
        roots = len(self._tally.roots)
        self._sample(items, len(items), self._visit, purpose, effort)
        if len(self._tally.roots) > roots:
            self._tally.sampled.append(items)

    def _sample(self, items: Sequence[Any], population: int, read: Reader, purpose: str, effort: int) -> None:
        """Visits items until the effort is spent. The rest are taken to cost what the later half of those did.

        The earlier half has then paid for what the items share, such as the tensor that all are rows of.
        """
        tally, start, done = self._tally, self._visits, 0
        halfway: tuple[int, dict[tuple[str, str], float]] | None = None
        for item in objects.spread(items):
            spent = self._visits - start
            if done and not halfway and (2 * spent >= effort or (population > len(items) and 2 * done >= len(items))):
                halfway = (done, dict(tally.sizes))
            elif halfway and spent >= effort and done >= 4:
                break
            if self._exhausted():
                break
            read(item, purpose, max(effort // 16, 16))
            done += 1
        if halfway and halfway[0] < done < population:
            tally.extrapolate(halfway[1], (population - done) / (done - halfway[0]))
