"""Stops a write, a process or a connection from inside an allowed library. Reads see the scratch folder.

These are wrappers and not an audit hook, because an audit hook can never be removed.
"""

from __future__ import annotations

import contextlib
import errno
import functools
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any

from trainwatch.libraries.others import CAPTURED_OPEN, path_accessor
from trainwatch.sandbox import listings
from trainwatch.sandbox.guard import Guard, is_importing
from trainwatch.sandbox.scratch import Scratch
from trainwatch.values import UNKNOWN, fields, resolve

# With the number of paths that each takes. Inside the scratch folder they may go on.
_FILE_CHANGES = {
    **dict.fromkeys(["os.remove", "os.unlink", "os.rmdir", "os.truncate", "os.chmod", "os.utime"], 1),
    **dict.fromkeys(["os.rename", "os.replace"], 2),
}
_EFFECTS = {
    "change a file": ["os.link", "os.symlink"],
    "start a process": [
        "os.fork",
        "os.system",
        "subprocess.Popen.__init__",
        "multiprocessing.process.BaseProcess.start",
    ],
    "start a thread": ["threading.Thread.start"],
    "open a connection": ["socket.socket.__init__", "socket.getaddrinfo"],
    "open a database": ["sqlite3.dbapi2.connect"],
    "change the environment": ["os.putenv", "os.unsetenv", "os.chdir"],
}
_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND


def replaced(guard: Guard, dotted: str, substitute: Callable[..., Any]) -> contextlib.AbstractContextManager[None]:
    """Inside the guarded run, `substitute(real, *args)` answers calls of a function, if that exists."""
    path, _, name = dotted.rpartition(".")
    return replaced_in(guard, resolve(path), name, substitute)


@contextlib.contextmanager
def replaced_in(guard: Guard, owner: Any, name: str, substitute: Callable[..., Any]) -> Iterator[None]:
    real = UNKNOWN if owner is UNKNOWN else vars(owner).get(name, UNKNOWN)
    if real is UNKNOWN:
        yield
        return

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        is_ours = guard.is_watching and not is_importing(sys._getframe())
        return substitute(real, *args, **kwargs) if is_ours else real(*args, **kwargs)

    vars(wrapper).update(stands_for=real, guard=guard)
    try:
        setattr(owner, name, wrapper)
        yield
    finally:
        setattr(owner, name, real)


def set_tripwires(stack: contextlib.ExitStack, guard: Guard, scratch: Scratch) -> None:
    def refusal(effect: str) -> Callable[..., Any]:
        return lambda *args, **kwargs: guard.stop(f"the code would {effect}")

    wires = {name: refusal(effect) for effect, names in _EFFECTS.items() for name in names}
    wires.update({name: functools.partial(_change, scratch, paths) for name, paths in _FILE_CHANGES.items()})
    wires.update({name: functools.partial(substitute, scratch) for name, substitute in _FILE_ACCESS.items()})
    for name, substitute in wires.items():
        stack.enter_context(replaced(guard, name, substitute))
    if (accessor := path_accessor()) is not UNKNOWN:
        stack.callback(vars(accessor).clear)
        wrappers = {fields(wrapper).get("stands_for"): wrapper for wrapper in map(resolve, wires)}
        bound = {name: real for name, real in vars(type(accessor)).items() if callable(real)}
        vars(accessor).update({name: wrappers[real] for name, real in bound.items() if real in wrappers})


def _change(scratch: Scratch, paths: int, real: Any, /, *args: Any, **kwargs: Any) -> Any:
    if len(args) < paths or not all(map(scratch.holds, args[:paths])):
        scratch.guard.stop("the code would change a file")
    return real(*args, **kwargs)


def _make_folder(scratch: Scratch, real: Any, /, path: Any, *args: Any, **kwargs: Any) -> Any:
    """A library makes sure of its cache folder before it reads from it."""
    if kwargs.get("dir_fd") is None and os.path.isdir(path):
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), path)
    return _change(scratch, 1, real, path, *args, **kwargs)


def _open(scratch: Scratch, real: Any, /, file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
    if not isinstance(file, int) and not set(mode) & set("wax+"):
        return real(scratch.to_read(file), mode, *args, **kwargs)
    if not scratch.holds(file):
        scratch.guard.stop("the code would write a file")
    opened = real(file, mode, *args, **kwargs)
    scratch.count_writes_of(opened)
    return opened


def _open_descriptor(scratch: Scratch, real: Any, /, path: Any, flags: int, *args: Any, **kwargs: Any) -> Any:
    if not flags & _WRITE_FLAGS:
        return _look(scratch, real, path, flags, *args, **kwargs)
    if not scratch.holds(path):
        scratch.guard.stop("the code would write a file")
    return real(path, flags, *args, **kwargs)


def _look(scratch: Scratch, real: Any, /, path: Any, *args: Any, **kwargs: Any) -> Any:
    return real(scratch.to_read(path) if kwargs.get("dir_fd") is None else path, *args, **kwargs)


_FILE_ACCESS: dict[str, Any] = {
    **dict.fromkeys(["builtins.open", "io.open", *CAPTURED_OPEN], _open),
    "os.open": _open_descriptor,
    "os.mkdir": _make_folder,
    **dict.fromkeys(["os.stat", "os.lstat", "os.access"], _look),
    "os.listdir": listings.listdir,
    "os.scandir": listings.scandir,
}
