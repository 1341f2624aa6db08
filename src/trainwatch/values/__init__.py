"""Reads live values without running user code: no `__repr__`, `__len__`, property or `__getattr__` of theirs."""

from __future__ import annotations

import functools
import math
import os
import sys
import types
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

from trainwatch.libraries.adapters import CLASSES
from trainwatch.libraries.adapters.protocol import Role as Role
from trainwatch.libraries.others import FILE, TUPLE_FIELD, bare_table
from trainwatch.libraries.placement import device_of
from trainwatch.libraries.pytorch import COMPILED, ORIGINAL, registered
from trainwatch.libraries.pytorch import children as children
from trainwatch.libraries.static import UNKNOWN as UNKNOWN
from trainwatch.libraries.static import class_member, class_name
from trainwatch.libraries.static import fields as fields
from trainwatch.libraries.static import library_of as library_of
from trainwatch.libraries.static import type_name as type_name
from trainwatch.libraries.storage import overrides_off
from trainwatch.values.disarming import disarmed as disarmed
from trainwatch.values.inert import are_inert, are_scalars, has_inert_labels

# For code that goes on to use one library's own interface. Other code asks for a `Role`.
TENSOR = "torch.Tensor"
MODULE = "torch.nn.Module"
TRANSFORMER = "transformers.modeling_utils.PreTrainedModel"
OPTIMIZER = "torch.optim.Optimizer"
LOADER = "torch.utils.data.DataLoader"
ARRAY = "numpy.ndarray"
FRAME = "pandas.DataFrame"
SERIES = "pandas.Series"
INDEX = "pandas.Index"
ACCELERATORS = ("cuda", "mps", "xpu")
ARRAYS = (Role.DENSE_ARRAY, Role.SPARSE_ARRAY, Role.TABLE, Role.COLUMN)  # all that has a shape

_READABLE_LIBRARIES = {"torch", "torchvision", "numpy", "pandas", "scipy", "PIL", "pathlib"}
_CHEAP_PROPERTIES = {
    *("shape", "dtype", "dtypes", "device", "ndim", "size", "columns", "index", "name", "mode", "width", "height"),
    *("requires_grad", "grad_fn", "is_leaf", "parent", "stem", "suffix"),
}
_DICT_VIEWS: tuple[Any, ...] = (type({}.keys()), type({}.values()), type({}.items()))
_CONTAINERS = (list, tuple, dict, set, frozenset, str, bytes, range, deque, *_DICT_VIEWS)
_MODULE_LISTS = ("torch.nn.Sequential", "torch.nn.ModuleList")


HEAP_TYPE = 1 << 9
_is_base: Callable[[Any, Any], bool] = type.__subclasscheck__  # it reads the MRO, and asks no metaclass
_classes: dict[str, Any] = {}  # by their dotted names, as a diagnosis asks for them thousands of times


def resolve(dotted: str) -> Any:
    """The object with this dotted name, if the user has imported its library."""
    parts = dotted.split(".")
    for split in range(len(parts), 0, -1):
        if (found := sys.modules.get(".".join(parts[:split]))) is not None:
            for name in parts[split:]:
                found = attribute(found, name)
            return found
    return UNKNOWN


def is_a(value: object, *kinds: type | str) -> bool:
    """Like `isinstance`, but takes roles and dotted names too, and never asks the value for its `__class__`."""
    cls: Any = type(value)
    is_c_type = type(cls) is type and not cls.__flags__ & HEAP_TYPE
    return _is_c_type_a(cls, kinds) if is_c_type else is_subclass(cls, *kinds)


@functools.lru_cache(maxsize=4096)
def _is_c_type_a(cls: type, kinds: tuple[type | str, ...]) -> bool:
    """Most variables are of such types. Remembering the user's own classes would keep them alive."""
    return is_subclass(cls, *kinds)


def is_subclass(cls: object, *kinds: type | str) -> bool:
    if not issubclass(type(cls), type):
        return False
    for kind in kinds:
        for each in CLASSES[kind] if type(kind) is Role else (kind,):
            base = _classes.get(each) or _class(each) if type(each) is str else each
            if issubclass(type(base), type) and _is_base(base, cls):
                return True
    return False


def of_kind(variables: Mapping[str, Any], *kinds: type | str) -> list[tuple[str, Any]]:
    """The variables of these kinds. It asks once for each class, as there may be thousands of variables."""
    pairs = list(variables.items())
    classes = {id(type(value)): type(value) for _, value in pairs}
    fitting = {key for key, cls in classes.items() if is_subclass(cls, *kinds)}
    return [pair for pair in pairs if id(type(pair[1])) in fitting] if fitting else []


def _class(dotted: str) -> Any:
    found = resolve(dotted) if dotted.partition(".")[0] in sys.modules else UNKNOWN
    if found is not UNKNOWN:
        _classes[dotted] = found
    return found


def attribute(value: Any, name: str) -> Any:
    if value is UNKNOWN:
        return UNKNOWN
    own = fields(value)
    if is_a(value, types.ModuleType):
        return own[name] if name in own else attribute(own.get("__wrapped__", UNKNOWN), name)
    if name in _CHEAP_PROPERTIES and _is_readable(value) and _is_data_descriptor(class_member(type(value), name)):
        return getattr(value, name)
    found = _static_attribute(value, name)
    if found is UNKNOWN:
        return _dynamic_attribute(value, name)
    if name in own and own[name] is found and type(found) is not classmethod:
        return found.__func__ if type(found) is staticmethod else found
    if is_a(found, types.FunctionType, types.MethodDescriptorType):
        # Without the type, CPython 3.11 crashes on some methods of C types, such as `re.Pattern.match`.
        return found if is_a(value, type) else found.__get__(value, type(value))
    if type(found) is staticmethod:
        return found.__func__
    if type(found) is classmethod and type(found.__func__) is types.FunctionType:
        return types.MethodType(found.__func__, value if is_a(value, type) else type(value))
    if type(found) is types.MemberDescriptorType or type_name(found) == TUPLE_FIELD:
        try:
            return found.__get__(value, type(value))
        except (AttributeError, TypeError):
            return UNKNOWN
    return found if class_member(type(found), "__get__") is UNKNOWN else UNKNOWN


def _static_attribute(value: Any, name: str) -> Any:
    """Unlike `inspect.getattr_static` it neither hashes a class nor asks its metaclass."""
    inherited = class_member(type(value), name)
    if is_a(value, type):
        own = class_member(value, name)
        return inherited if own is UNKNOWN else own
    return inherited if _is_data_descriptor(inherited) else dict.get(fields(value), name, inherited)


def _is_data_descriptor(member: Any) -> bool:
    return all(class_member(type(member), name) is not UNKNOWN for name in ("__get__", "__set__"))


def _dynamic_attribute(value: Any, name: str) -> Any:
    """What the `__getattr__` of a known library would find."""
    if is_a(value, MODULE) and name in (members := registered(value)):
        return members[name]
    if is_a(value, COMPILED):
        return attribute(children(value).get(ORIGINAL, UNKNOWN), name)
    return item(value, name) if is_a(value, FRAME) else UNKNOWN


def item(value: Any, key: Any) -> Any:
    """`value[key]`, where that is cheap and runs only library code."""
    if not is_plain(key):
        return UNKNOWN
    try:
        if is_a(value, dict):
            return _entry(value, key)
        for sequence in (list, tuple, str):
            if is_a(value, sequence):
                return sequence.__getitem__(value, key)
        if is_a(value, *_MODULE_LISTS):
            return list(children(value).values())[key]
        if is_a(value, "torch.nn.ModuleDict"):
            return children(value)[key]
        if _is_readable(value) and is_a(value, FRAME, SERIES):
            return bare_table(value)[key] if has_inert_labels(value) else UNKNOWN
        if _is_readable(value) and is_a(value, ARRAY):
            return value[key]
        if _is_readable(value) and is_a(value, TENSOR) and is_on_cpu(value) and type(key) is not str:
            return value[key]
    except Exception:  # a wrong key is often the very fault
        return UNKNOWN
    return UNKNOWN


def _entry(table: Any, key: Any) -> Any:
    """A lookup compares the key with those in the table, and theirs may be the user's `__eq__`."""
    if are_inert(dict.keys(table)):
        return dict.get(table, key, UNKNOWN)
    return next((member for other, member in dict.items(table) if is_plain(other) and other == key), UNKNOWN)


def is_plain(value: object, depth: int = 3) -> bool:
    """A number, a text, a path or a small container of them: Python's operators on it are harmless."""
    kind = type(value)
    if kind is list or kind is tuple or is_a(value, "torch.Size"):
        parts: Any = value
        return depth > 0 and len(parts) <= 1000 and all(is_plain(part, depth - 1) for part in parts)
    if kind is slice:
        return all(is_plain(getattr(value, end)) for end in ("start", "stop", "step"))
    if (are_scalars([value]) and kind is not complex) or kind is range or value is ...:
        return True
    return _is_readable(value) and is_a(value, "numpy.generic", "pathlib.PurePath") and are_inert([value])


def is_iterator(value: Any) -> bool:
    """Whether reading it uses it up. A file that is open for writing is no such thing."""
    is_file = is_a(value, FILE) and library_of(type(value)) == library_of(resolve(FILE))
    mode = getattr(value, "mode", "") if is_file else attribute(value, "mode")
    is_written = is_a(value, FILE) and type(mode) is str and set(mode) & set("wax+")
    return class_member(type(value), "__next__") is not UNKNOWN and not is_written


def is_on_cpu(tensor: Any) -> bool:
    """Values on an accelerator are not read: after a device-side assert, that raises."""
    return bool(base_property(tensor, TENSOR, "device").type == "cpu")


def base_property(value: Any, base: str, name: str) -> Any:
    """As the library's class has it, whatever a subclass of the user's makes of it."""
    with overrides_off():
        return class_member(resolve(base), name).__get__(value)


def _is_readable(value: object) -> bool:
    return library_of(type(value)) in _READABLE_LIBRARIES


def length(value: Any) -> int | None:
    for container in _CONTAINERS:
        if is_a(value, container):
            return int(container.__len__(value))
    if is_a(value, *_MODULE_LISTS):
        return len(children(value))
    if is_a(value, "torch.utils.data.TensorDataset"):
        return length(item(attribute(value, "tensors"), 0))
    if is_a(value, "torch.utils.data.Subset"):
        return length(attribute(value, "indices"))
    shape = shape_of(value)
    return shape[0] if shape else None


def shape_of(value: Any) -> tuple[int, ...] | None:
    if not (_is_readable(value) and is_a(value, *ARRAYS)):
        return None
    try:
        return tuple(map(int, value.shape))
    except (RuntimeError, ValueError):  # nested and uninitialised tensors have none
        return None


def dtype_of(value: Any) -> str | None:
    """Such as `float32`, for torch and NumPy alike."""
    if shape_of(value) is None or is_a(value, FRAME):
        return None
    return str(value.dtype).removeprefix("torch.")


def describe(value: Any) -> str:
    """A few words on a value. They never quote a text or a container's content, which may be secret."""
    kind, shape = type_name(value), shape_of(value)
    if value is UNKNOWN:
        return "unknown"
    if is_long_number(value):
        return f"{kind} of {int(math.log10(abs(int(value)))) + 1} digits"
    if value is None or any(type(value) is number for number in (bool, float, int)):
        return repr(value)
    if shape is not None and is_a(value, TENSOR):
        return f"{dtype_of(value)} {shape} on {device_of(value)}"
    if shape is not None and is_a(value, FRAME):
        return f"{kind} of {shape[0]} rows and {shape[1]} columns"
    if shape is not None:
        return f"{dtype_of(value)} {'array' if is_a(value, ARRAY) else kind} {shape}"
    if is_a(value, "torch.Size") or (type(value) is tuple and len(value) < 7 and all(type(n) is int for n in value)):
        return str(tuple(value))
    if _is_readable(value) and is_a(value, "numpy.number", "numpy.bool_"):
        return f"{value} ({kind})"
    if _is_readable(value) and is_a(value, "PIL.Image.Image"):
        return f"{value.mode} image of {value.width} x {value.height} pixels"
    if (size := length(value)) is not None:
        unit = "character" if is_a(value, str) else "item"
        return f"{kind} of {size} {unit}{'s' * (size != 1)}"
    if is_a(value, types.ModuleType):
        return f"module {fields(value).get('__name__')}"
    if is_a(value, type):
        return f"class {class_name(value)}"
    if is_a(value, types.FunctionType, types.BuiltinFunctionType):
        return f"function {value.__name__}"
    return kind


def is_long_number(value: Any) -> bool:
    """A whole number that may be an id or a phone number. A round one is a size."""
    if not (is_plain(value) and is_a(value, int, float, "numpy.integer", "numpy.floating")):
        return False
    if is_a(value, float, "numpy.floating"):
        return bool(10**7 <= abs(float(value)) < 10**17 and float(value).is_integer() and value % 1000)
    return abs(int(value)) >= 10**20 or (abs(int(value)) >= 10**7 and int(value) % 1000 != 0 and int(value) % 1024 != 0)


def numbers_of(value: Any, limit: int = 5_000_000) -> Any:
    """The content of a dense tensor, array or series as a NumPy array; None if it is out of reach or too big."""
    shape = shape_of(value)
    if shape is None or math.prod(shape) > limit or is_a(value, Role.SPARSE_ARRAY):
        return None
    if not is_a(value, TENSOR):
        # `asarray` would look for its protocols among a table's labels.
        return sys.modules["numpy"].asarray(value.__array__()) if are_inert([value]) else None
    try:
        return (value.float() if dtype_of(value) == "bfloat16" else value).detach().cpu().numpy()
    except (RuntimeError, TypeError):  # on a GPU that has failed, not dense, or no NumPy
        return None


def path_of(value: Any) -> str | None:
    """The text of a `str` or a `pathlib` path."""
    return os.fspath(value) if is_plain(value) and is_a(value, str, "pathlib.PurePath") else None
