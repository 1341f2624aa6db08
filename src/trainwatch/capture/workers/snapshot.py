"""Evidence taken inside a worker: the frames of its error, with their variables, as bytes for the kernel.

Data travels by value, up to a limit. What the kernel has too, such as the dataset, travels as its path from a root.
Everything else arrives as `UNKNOWN`. Neither side runs code of the user's.
"""

from __future__ import annotations

import contextlib
import io
import marshal
import pickle
import sys
import types
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from trainwatch.capture.stack import Entry, StandIn, entries
from trainwatch.libraries.decoders import decoder_of, input_of
from trainwatch.libraries.loaders import ITERATOR, PASSED_ERROR, TRAVELLING
from trainwatch.libraries.pytorch import children
from trainwatch.libraries.wrapping import NOTE
from trainwatch.notebook.history import is_user_file
from trainwatch.values import (
    ARRAY,
    FRAME,
    MODULE,
    SERIES,
    TENSOR,
    UNKNOWN,
    fields,
    is_a,
    library_of,
    resolve,
    type_name,
)

_VERSION = 1
_MOST_BYTES = 16 << 20
_MOST_OBJECTS = 50_000
_MOST_LANDMARKS = 5000
_MOST_FRAMES = 60
_SCALARS = {int, float, bool, complex, str, bytes, type(None)}
_CONTAINERS = {list, tuple, dict, set, frozenset, range, slice, bytearray}
_DATA_LIBRARIES = {"numpy", "pandas", "PIL", "pathlib", "datetime", "collections", "functools"}
_DATA_OF_TORCH = {"Size", "dtype", "device", "layout", "TypedStorage", "UntypedStorage"}
# A rank's loader. A real iterator would try to stop its workers when it is collected.
_STOOD_IN_FOR = (ITERATOR, PASSED_ERROR)
_ROUTINES = {"function", "builtin_function_or_method", "cython_function_or_method"}


@dataclass(frozen=True)
class Snapshot:
    error: BaseException
    frames: list[Entry]
    is_whole: bool  # whether nothing was left out for its size


def take(error: BaseException, traceback: Any, dataset: Any = None) -> bytes:
    frames = list(entries(traceback))[-_MOST_FRAMES:]
    modules = sorted({_module_of(frame) for frame in frames if _is_users(frame)})
    packer = _Packer({id(value): path for path, value in _landmarks(dataset, modules).items()})
    state = (type(error), error.args, {name: getattr(error, name, None) for name in ("name", "obj", "filename")})
    slot = packer.add(state)
    # The user's own variables come first, as the room may run out.
    slots = {
        frame: {name: packer.add(value) for name, value in _variables(frame).items()}
        for frame in sorted(frames, key=_is_users)[::-1]
        if frame.f_locals is not frame.f_globals
    }
    places = [(marshal.dumps(f.f_code), _module_of(f), f.f_lineno, f.f_lasti, slots.get(f, {})) for f in frames]
    return marshal.dumps((_VERSION, modules, slot, places, packer.packed, packer.is_whole))


def restore(data: bytes, dataset: Any = None) -> Snapshot | None:
    version, modules, slot, places, packed, is_whole = marshal.loads(data)
    landmarks = _landmarks(dataset, modules)
    values = [_unpack(each, landmarks) for each in packed]
    if version != _VERSION or values[slot] is UNKNOWN or values[slot][0] is UNKNOWN:
        return None
    kind, arguments, details = values[slot]
    if library_of(kind) == "builtins":
        error = kind(*arguments)
    else:  # its constructor may take anything
        error = next(base for base in kind.__mro__ if library_of(base) == "builtins").__new__(kind)
        error.args = arguments
    for name, value in details.items():
        if value is not None and value is not UNKNOWN:
            setattr(error, name, value)
    frames = []
    for code, module, line, offset, slots in places:
        namespace = fields(sys.modules.get(module)) or {"__name__": module}
        frames.append(Entry(marshal.loads(code), namespace, {n: values[s] for n, s in slots.items()}, line, offset))
    return Snapshot(error, frames, is_whole)


def _variables(frame: Entry) -> Mapping[str, Any]:
    """A decoder's open file and its half-read image cannot travel, so what they were reading does."""
    if decoder_of(_module_of(frame), frame.f_code.co_name):
        return {**frame.f_locals, NOTE: input_of(frame.f_locals)}
    return frame.f_locals


def _module_of(frame: Entry) -> str:
    return str(frame.f_globals.get("__name__")).replace("__mp_main__", "__main__")


def _is_users(frame: Entry) -> bool:
    return _module_of(frame) == "__main__" or is_user_file(frame.f_code.co_filename)


def _landmarks(dataset: Any, modules: list[str]) -> dict[str, Any]:
    """The objects that both processes can find, by a path that ends in the name of their class."""
    queue = [("dataset", dataset)]
    for module in modules:
        queue += [(f"{module}:{n}", v) for n, v in list(fields(sys.modules.get(module)).items()) if n[:1] != "_"]
    found: dict[str, Any] = {}
    for path, value in queue:
        if type(value) in _SCALARS or is_a(value, types.ModuleType) or len(found) > _MOST_LANDMARKS:
            continue
        found[f"{path} {type_name(value)}"] = value
        if path.count("/") > 5 or is_a(value, type, FRAME, SERIES):
            continue
        if type(value) in (list, tuple, dict):
            parts: Any = (value.items() if type(value) is dict else enumerate(value)) if len(value) < 30 else ()
        else:
            parts = [(name, part) for name, part in fields(value).items() if name[:1] != "_"]
            layers = children(value) if is_a(value, MODULE) else {}
            parts += layers.items() if len(layers) < 30 else ()
        queue += [(f"{path}/{key}", part) for key, part in parts if type(key) in (str, int)]
    return found


class _Packer:
    """Pickles each value by itself, so that one that cannot travel costs no other."""

    def __init__(self, paths: Mapping[int, str]) -> None:
        self.paths = paths
        self.packed: list[bytes] = []
        self.is_whole = True
        self._slots: dict[int, int] = {}
        self._bytes, self._objects = _MOST_BYTES, _MOST_OBJECTS

    def add(self, value: Any) -> int:
        if id(value) not in self._slots:
            self._slots[id(value)], buffer, data = len(self.packed), io.BytesIO(), b""
            with contextlib.suppress(Exception):
                _Pickler(buffer, self).dump(value)
                data = buffer.getvalue()
            self.packed.append(data)
        return self._slots[id(value)]

    def has_room(self, size: int, objects: int = 0) -> bool:
        if size > self._bytes or objects > self._objects:
            self.is_whole = False
            return False
        self._bytes, self._objects = self._bytes - size, self._objects - objects
        return True


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO, packer: _Packer) -> None:
        super().__init__(file, 4)
        self._packer = packer

    def persistent_id(self, value: Any) -> str | None:
        """A path for what the kernel can find, an empty one for what is left out, and None for what is pickled."""
        if type(value) in _SCALARS:
            return "" if type(value) is str and len(value) > 1000 and not self._packer.has_room(len(value)) else None
        if id(value) in self._packer.paths:
            return self._packer.paths[id(value)]
        if is_a(value, types.ModuleType):
            return f"={value.__name__}"
        if is_a(value, type) or type_name(value) in _ROUTINES:
            return "" if "<" in value.__qualname__ else None
        if type(value) in _CONTAINERS:
            fits = type(value) in (range, slice) or self._packer.has_room(0, len(value))
        elif library_of(type(value)) in _DATA_LIBRARIES:
            fits = self._packer.has_room(_size(value))
        else:
            is_torch_data = library_of(type(value)) == "torch" and type_name(value) in _DATA_OF_TORCH
            fits = is_torch_data or is_a(value, TENSOR, *_STOOD_IN_FOR) or _is_made_of_fields(value)
        return None if fits else ""

    def reducer_override(self, value: Any) -> Any:
        if is_a(value, TENSOR):  # a view would bring its whole storage
            fits = value.device.type == "cpu" and self._packer.has_room(value.numel() * value.element_size())
            plain = value.detach().clone() if fits else value.detach().to("meta")
            return plain.requires_grad_(value.requires_grad).__reduce_ex__(4)
        if is_a(value, *_STOOD_IN_FOR):
            kept = {name: each for name, each in fields(value).items() if name in TRAVELLING}
            return _blank, (StandIn,), kept, None, None, _fill
        if _is_made_of_fields(value):
            return _blank, (type(value),), dict(fields(value)), None, None, _fill
        return NotImplemented


def _size(value: Any) -> int:
    if is_a(value, "PIL.Image.Image"):
        return int(value.width * value.height * len(value.mode))
    return int(value.nbytes) if is_a(value, ARRAY) else 0


def _is_made_of_fields(value: Any) -> bool:
    kind: Any = type(value)
    is_users = kind.__module__ == "__main__" or is_user_file(
        str(fields(sys.modules.get(kind.__module__)).get("__file__"))
    )
    is_simple = kind.__new__ is object.__new__ and not hasattr(kind, "__del__") and value is not UNKNOWN
    return is_simple and (is_users or is_a(value, MODULE, "torch.utils.data.Dataset"))


def _blank(kind: Any) -> Any:
    return object.__new__(kind)


def _fill(value: Any, state: dict[str, Any]) -> None:
    fields(value).update(state)


def _unpack(data: bytes, landmarks: Mapping[str, Any]) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, path: str) -> Any:
            return resolve(path[1:]) if path[:1] == "=" else landmarks.get(path, UNKNOWN)

        def find_class(self, module: str, name: str) -> Any:
            module = module.replace("__mp_main__", "__main__")
            if module.partition(".")[0] not in sys.modules:
                raise ImportError(module)  # evidence imports no library
            return super().find_class(module, name)

    try:
        return Unpickler(io.BytesIO(data)).load()
    except Exception:
        return UNKNOWN
