"""What a value costs a worker. That differs from its size, and depends on how the worker comes by it."""

from __future__ import annotations

import enum
import gc
import itertools
import mmap
import sys
import types
from collections.abc import Iterable, Sequence
from typing import Any

import torch

from trainwatch.libraries import others, static
from trainwatch.libraries.storage import array_owner
from trainwatch.memory import objects
from trainwatch.memory.forecast.fakes import storage_id, storage_of
from trainwatch.values import ARRAY, is_a

PAGE = mmap.PAGESIZE
_EFFORT = 400  # objects to visit for one value
_MOST_VISITS = 4000  # containers, in all
_DEPTH = 12
_TENSOR = 400  # bytes of a tensor's own objects
_OWN_REFERENCES = 10  # of an object with one owner: the kernel's, the sandbox's and those of this module
_ATOMS = {str, bytes, int, float, complex}
_SKIPPED = (type, types.ModuleType, types.FunctionType, types.MethodType, types.BuiltinFunctionType, type(None), bool)


class Way(enum.Enum):
    FORKED = enum.auto()  # it copies the pages on which it counts a reference, and shares all buffers
    PICKLED = enum.auto()  # it gets a copy of all but tensors, which go through shared memory
    KEPT = enum.auto()  # it has made the value itself


class Scale:
    """Weighs each object once. Of a large container it weighs a sample."""

    def __init__(self, way: Way, known: Iterable[Any] = ()) -> None:
        """The memory of `known` values is there already, so neither they nor views of them weigh anything."""
        self._way, self._visits = way, 0
        self._seen: dict[int, Any] = {}  # held, so that no id is used twice
        for value in known:
            for each in (value, *(value[:8] if type(value) is tuple else ())):
                self._seen[id(each)] = self._seen[_memory_of(each)[0]] = each

    def weigh(self, value: Any, effort: int = _EFFORT, depth: int = _DEPTH) -> float:
        kind = type(value)
        if kind in _ATOMS:
            return self._atom(value)
        if id(value) in self._seen or not depth or issubclass(kind, _SKIPPED) or self._visits > _MOST_VISITS:
            return 0
        self._visits += 1
        self._seen[id(value)] = value
        if issubclass(kind, torch.Tensor):
            return self._tensor(value)
        if kind in (list, tuple, dict):
            return self._container(value, effort, depth)
        if is_a(value, ARRAY):
            return self._array(value, effort, depth)
        if is_a(value, "PIL.Image.Image"):
            return self._image(value)
        if static.library_of(kind) == "pyarrow":
            return self._arrow(value)
        if static.library_of(kind) in ("IPython", "ipykernel", "logging", "threading", "trainwatch", "weakref"):
            return 0
        return self._container(value, effort, depth)

    def _atom(self, value: Any) -> float:
        size = _rounded(sys.getsizeof(value))
        if self._way is Way.PICKLED and type(value) in (int, float):  # a pickle repeats a number wherever it stands
            return 0 if type(value) is int and -5 <= value <= 256 else size
        if self._way is Way.FORKED:
            size = min(size, PAGE)  # the count is in its header
        # A sample would not show that labels or token ids are few objects in many places.
        references = sys.getrefcount(value)
        return size if references <= _OWN_REFERENCES else size * 2 / references

    def _container(self, value: Any, effort: int, depth: int) -> float:
        kind = type(value)
        has_table = self._way is Way.FORKED and issubclass(kind, (list, dict, set))  # which a reader does not write
        size = _rounded((kind.__basicsize__ if has_table else objects.sizer(kind)(value)) + 16)
        if issubclass(kind, dict):
            count = dict.__len__(value)
            pairs = list(itertools.islice(dict.items(value), _sample_size(count, effort)))
            share = max(effort // max(len(pairs), 1), 8)
            weights = (self.weigh(key, share, depth - 1) + self.weigh(item, share, depth - 1) for key, item in pairs)
            return size + (sum(weights) * count / len(pairs) if pairs else 0)
        return size + self._items(value if kind in (list, tuple) else gc.get_referents(value), effort, depth)

    def _items(self, items: Sequence[Any], effort: int, depth: int) -> float:
        if not (taken := _sample_size(len(items), effort)):
            return 0
        # The few members of an object or a record differ, and any one may hold all the data.
        share = max(effort // taken, 8) if taken < len(items) else effort
        weights = (self.weigh(item, share, depth - 1) for item in itertools.islice(objects.spread(items), taken))
        return sum(weights) * len(items) / taken

    def _tensor(self, tensor: Any) -> float:
        if tensor.layout != torch.strided or self._way is Way.PICKLED:
            return _TENSOR
        if self._way is Way.FORKED:  # its objects lie between the buffers
            return min(_TENSOR + tensor.numel() * tensor.element_size(), PAGE)
        return _TENSOR + self._memory(tensor)

    def _array(self, array: Any, effort: int, depth: int) -> float:
        size: float = _rounded(type(array).__basicsize__ + 16 * array.ndim)
        if self._way is not Way.FORKED:  # a pickle spells out a view, and a mapped file too
            size += array.nbytes if self._way is Way.PICKLED else self._memory(array)
        if array.dtype.kind != "O":
            return size
        columns = array if array.ndim == 2 and len(array) <= 64 else [array]  # a table has a row for each column
        return size + sum(self._items(column.flat, effort // len(columns), depth) for column in columns)

    def _memory(self, value: Any) -> int:
        """A view keeps all that it is a view of."""
        key, size = _memory_of(value)
        is_new = key == id(value) or key not in self._seen
        self._seen[key] = value
        return size if is_new else 0

    def _image(self, image: Any) -> float:
        pixels = others.loaded_pixels(image)
        if pixels is None or self._way is Way.FORKED:
            return 1000
        return 1000 + int(pixels.size[0] * pixels.size[1]) * (1 if pixels.mode in ("1", "L", "P") else 4)

    def _arrow(self, table: Any) -> float:
        """A buffer that cannot be changed is a mapped file, which `datasets` sends by its name."""
        if self._way is Way.FORKED or not is_a(table, "pyarrow.lib.Table", "pyarrow.lib.ChunkedArray"):
            return 0
        columns = [column for column in getattr(table, "columns", [table]) if column.num_chunks]
        return sum(c.nbytes for c in columns if any(b is not None and b.is_mutable for b in c.chunk(0).buffers()))


def _memory_of(value: Any) -> tuple[int, int]:
    """A key for the memory behind a tensor or an array, and its size."""
    if issubclass(type(value), torch.Tensor) and value.layout == torch.strided:
        return storage_id(value), storage_of(value).nbytes()
    while is_a(value, ARRAY):
        buffer, base = array_owner(value)
        if buffer:
            return id(value), buffer.size
        if not is_a(base, ARRAY):  # a mapped file is the system's to drop
            return id(base), 0 if is_a(base, mmap.mmap) else value.nbytes
        value = base
    return id(value), 0


def _sample_size(count: int, effort: int) -> int:
    return count if count <= 12 else min(count, max(effort // 12, 4))


def _rounded(size: int) -> int:
    return -(-size // 16) * 16  # as Python's allocator does
