"""Where the installed library keeps a name that the code looks for in another of its modules."""

from __future__ import annotations

import sys
import types
from typing import Any

from trainwatch.evidence.code.modules import is_installed, public_submodules
from trainwatch.libraries.keras import TF_KERAS
from trainwatch.libraries.static import class_module
from trainwatch.values import UNKNOWN, fields, is_a

_TF_KERAS = "tensorflow.keras"
INNER = {"src", "legacy", "compat", "experimental", "python", "tests", "testing", "externals"}


def package_of(module: str) -> str:
    """Keras is one library under both of its names."""
    return "keras" if _real(module).startswith(TF_KERAS) else module.partition(".")[0]


def in_keras(module: str) -> str:
    """`keras.utils` for `tensorflow.keras.utils`; any other name as it is."""
    return _real(module).replace(TF_KERAS, "keras", 1)


def lacks(module: str, name: str) -> bool:
    """Whether `from module import name` is sure to fail. The library has to be loaded."""
    loaded = _loaded(module)
    if loaded is None:
        return package_of(module) in sys.modules and not is_installed(_real(module))
    is_lazy = "__getattr__" in fields(loaded) or (
        type(loaded) is not types.ModuleType and "__all__" not in fields(loaded)
    )
    return not (is_lazy or _has(module, name) or is_installed(f"{_real(module)}.{name}"))


def home_of(module: str, name: str) -> str | None:
    """The same place in `tensorflow.keras`, the nearest module above, or the one public module with that name."""
    if twin := twin_of(module, name):
        return twin
    parts = module.split(".")
    above = (".".join(parts[:size]) for size in range(len(parts) - 1, module.startswith(_TF_KERAS), -1))
    if nearest := next((each for each in above if _has(each, name)), None):
        return nearest
    package = package_of(module)
    public = (each for each in public_submodules({package}) if INNER.isdisjoint(each.split(".")))
    homes = [each for each in public if _exports(each, name)]
    if len({id(_value(each, name)) for each in homes}) != 1:
        return None
    return f"tensorflow.{homes[0]}" if module.startswith(_TF_KERAS) else homes[0]


def twin_of(module: str, name: str) -> str | None:
    """`tensorflow.keras` has kept much that `keras` has dropped."""
    twin = f"tensorflow.{module}"
    return twin if module.startswith("keras.") and _has(twin, name) and is_installed("tensorflow") else None


def submodule_with(module: Any, name: str) -> str | None:
    """The path from a module to the one thing of this name directly below it: `math.log`, or `random.normal`."""
    own, (first, _, rest) = fields(module), name.partition("_")
    below = {key: each for key, each in own.items() if is_a(each, types.ModuleType) and key[0] != "_"}
    package = str(own.get("__name__")).partition(".")[0]
    below = {key: each for key, each in below.items() if str(fields(each).get("__name__")).startswith(f"{package}.")}
    if first in below and callable(fields(below[first]).get(rest)):
        return f"{first}.{rest}"
    found = {key: fields(each).get(name) for key, each in below.items() if key not in INNER}
    found = {key: value for key, value in found.items() if callable(value)}
    return f"{min(found, key=len)}.{name}" if len(set(map(id, found.values()))) == 1 else None


def _real(module: str) -> str:
    return TF_KERAS + module.removeprefix(_TF_KERAS) if f"{module}.".startswith(f"{_TF_KERAS}.") else module


def _loaded(module: str) -> Any:
    """Most parts of `tensorflow.keras` are those of `keras` itself."""
    return next(filter(None, map(sys.modules.get, (module, _real(module), in_keras(module)))), None)


def _value(module: str, name: str) -> Any:
    return fields(_loaded(module)).get(name, UNKNOWN)


def _has(module: str, name: str) -> bool:
    """A lazy module has a name only in its `__all__` until that is asked for."""
    listed = _value(module, "__all__")
    return _value(module, name) is not UNKNOWN or (type(listed) in (list, tuple) and name in listed)


def _exports(module: str, name: str) -> bool:
    """A plain module also holds whatever it has imported for itself."""
    value = _value(module, name)
    if not is_a(value, type, types.FunctionType):
        return False
    origin = class_module(value) if is_a(value, type) else str(value.__module__)
    return origin == module or (_value(module, "__path__") is not UNKNOWN and package_of(origin) == package_of(module))
