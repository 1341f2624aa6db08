"""What the user's code gets when it reads an attribute.

The classes of libraries are shared with the kernel, so what they hold has not been through the copier.
"""

from __future__ import annotations

import types
from typing import Any

from trainwatch.libraries.static import attributes, class_dict, class_member, class_module, mro
from trainwatch.notebook.history import is_users_module
from trainwatch.sandbox import locks, policy, writers
from trainwatch.sandbox.copying import Copying
from trainwatch.sandbox.instrument import HOOKS
from trainwatch.values import UNKNOWN, fields, is_a, is_subclass

_CHECKED = policy.EFFECTFUL_METHODS | writers.METHOD_NAMES


def get_attribute(copier: Copying, owner: Any, name: str, *default: Any) -> Any:
    """Stands in for `getattr`."""
    if default and name in _CHECKED and not hasattr(owner, name):
        return default[0]
    return getattr(owner_for(copier, owner, name), name, *default)


def owner_for(copier: Copying, owner: Any, name: str) -> Any:
    """The object to read `name` from. That is `owner` itself for most, so that an error arises in the user's frame."""
    if name == "__dict__" and is_a(owner, types.ModuleType):  # a shadow holds only what has been read so far
        for member in dir(owner):
            getattr(owner, member)
    found = _shared_member(copier, owner, name)
    if found is UNKNOWN and (name in _CHECKED or name in copier.conducts.method_names):
        found = _checked_method(copier, owner, name)
    return owner if found is UNKNOWN else types.SimpleNamespace(**{name: found})


def _shared_member(copier: Copying, owner: Any, name: str) -> Any:
    """A copy of a class's list or table, or of what the user has put into a library's class."""
    is_class = issubclass(type(owner), type)
    cls = owner if is_class else type(owner)
    key = (id(cls), name)
    if key not in copier.class_members:
        copier.class_members[key] = cls, _member_to_copy(copier, cls, name)
    member = copier.class_members[key][1]
    if member is UNKNOWN or (not is_class and name in fields(owner)):
        return UNKNOWN
    copy = copier.copy(member)
    bind = class_member(type(copy), "__get__")
    return copy if bind is UNKNOWN else bind(copy, None if is_class else owner, cls)


def _member_to_copy(copier: Copying, cls: type, name: str) -> Any:
    home = next((base for base in mro(cls) if name in class_dict(base)), None)
    if home is None or HOOKS in class_dict(home):
        return UNKNOWN
    member = class_dict(home)[name]
    if is_a(member, list, dict, set):
        return member
    if is_a(member, property, classmethod, staticmethod):
        parts = [member.fget if is_a(member, property) else member.__func__]
    else:  # a pandas accessor has the user's class in a field
        parts = [member, *attributes(member).values()]
    return member if any(_is_real(copier, part) for part in parts) else UNKNOWN


def _is_real(copier: Copying, value: Any) -> bool:
    """Whether it is a function, class or instance of the user's that belongs to the kernel."""
    if is_a(value, types.FunctionType):
        return bool(copier.notebook.source_of(value.__code__)) and not copier.hooks.is_instrumented(value)
    cls = value if is_a(value, type) else type(value)
    return is_users_module(class_module(cls)) and HOOKS not in class_dict(cls)


def _checked_method(copier: Copying, owner: Any, name: str) -> Any:
    takes_a_tensor = name == "from_pretrained" and is_subclass(owner, "torch.nn.Embedding", "torch.nn.EmbeddingBag")
    if takes_a_tensor or is_a(owner, types.ModuleType, locks.Lock, *locks.SHARED):
        return UNKNOWN
    is_overridden = copier.hooks.is_instrumented(class_member(type(owner), name))
    if not is_overridden and (conducted := copier.conducts.method(owner, name)) is not None:
        return conducted
    if not is_overridden and (redirected := writers.redirected_method(copier.scratch, owner, name)):
        return redirected
    if name not in policy.EFFECTFUL_METHODS:
        return UNKNOWN
    found = getattr(owner, name)
    if copier.hooks.is_instrumented(found) or not (callable(found) or name.startswith("__")):
        return found  # the user's own, or a setting that happens to be called `save`
    return copier.barrier(f"the code calls `{name}`, which would leave a trace")
