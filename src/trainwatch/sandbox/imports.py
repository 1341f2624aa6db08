"""Imports in a run. A file of the user's that the kernel has not imported is executed for this sandbox alone."""

from __future__ import annotations

import ast
import contextlib
import functools
import importlib
import importlib.machinery
import importlib.util
import sys
import types
from collections.abc import Callable, Iterable, Iterator, Mapping
from importlib.machinery import ModuleSpec
from typing import Any

from trainwatch.libraries.static import fields
from trainwatch.notebook.history import is_standard_module, is_user_file, read_user_file
from trainwatch.notebook.source import Source
from trainwatch.sandbox import following, policy
from trainwatch.sandbox.copying import Copying
from trainwatch.sandbox.guard import Guard


class Imports:
    def __init__(self, copier: Copying) -> None:
        self._copier = copier
        self.version_of: Callable[[Source], Source] = lambda source: source  # of a file, as a patch would leave it
        self.made: dict[str, types.ModuleType] = {}
        self.table = _Table(self)
        self.rebuilt: set[str] = set()  # the modules of the classes and functions that have been copied

    def module(self, name: str, package: str | None = None) -> Any:
        """Stands in for `importlib.import_module`."""
        name = importlib.util.resolve_name(name, package)
        if name in self.made:
            return self.made[name]
        if name in sys.modules:
            return self._copier.copy(sys.modules[name])
        above, _, last = name.rpartition(".")
        parent = self.module(above) if above else None
        if name in self.made or name in sys.modules:  # the package has imported it
            return self.module(name)
        spec = self._find(name)
        if spec is None:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        module = self._load(spec)
        if parent is not None:
            setattr(parent, last, module)
        return module

    def statement(self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        """Stands in for `__import__`, with its keywords."""
        name = importlib.util.resolve_name("." * level + name, globals.get("__package__") if level else None)
        module, members = self.module(name), fromlist or ()
        original = fields(self.made.get(name) or sys.modules[name])
        if "*" in members:
            public = [each for each in original if not each.startswith("_")]
            members = vars(module).setdefault("__all__", list(original.get("__all__", public)))
        for member in members:
            if member not in original and "__path__" in original and self._find(f"{name}.{member}"):
                self.module(f"{name}.{member}")
        return module if fromlist else self.module(name.partition(".")[0])

    @contextlib.contextmanager
    def by_name(self) -> Iterator[None]:
        """`pickle` finds a class through `sys.modules`, where it has to meet the run's own."""
        names = (name for name in self.rebuilt - {"__main__"} if name in sys.modules and not policy.allows(name))
        with lent({**{name: _View(sys.modules[name], self._copier) for name in names}, **self.made}):
            yield

    def _find(self, name: str) -> ModuleSpec | None:
        above = name.rpartition(".")[0]
        if not above:
            folders = self._copier.copy(sys.path)  # the run may have added to its own
            return importlib.util.find_spec(name) or importlib.machinery.PathFinder.find_spec(name, folders)
        folders = fields(self.made.get(above) or sys.modules[above]).get("__path__")
        with lent(self.made):  # a folder without `__init__.py` looks its parent up
            return importlib.machinery.PathFinder.find_spec(name, folders) if folders else None

    def _load(self, spec: ModuleSpec) -> Any:
        if spec.origin is None:  # a folder without `__init__.py`
            return self._execute(spec, [])
        if source := read_user_file(spec.origin):
            return self._execute(spec, _compiled(self.version_of(source), self._copier.hooks.compile))
        if self._may_import(spec.name):
            return self._copier.copy(importlib.import_module(spec.name))
        if spec.name.partition(".")[0] in sys.modules and self._copier.is_followed(spec.name):
            gate = self._copier.hooks.gate
            if source := following.read(spec.origin):
                compile_one = functools.partial(following.compiled, checks_calls=bool(gate.opened))
                return self._execute(spec, _compiled(source, compile_one))
            gate.stop_at_import()
        return self._copier.guard.stop(f"the code imports `{spec.name}`, which this kernel has not imported yet")

    def _may_import(self, name: str) -> bool:
        """For the kernel, where it then stays."""
        package = name.partition(".")[0]
        if is_standard_module(package):
            return policy.allows(name) or policy.follows(name)
        is_known = policy.allows(name) or package in self._copier.hooks.gate.opened
        return (is_known and package in sys.modules) or self._copier.guard.budget.permits.is_requested

    def _execute(self, spec: ModuleSpec, statements: Iterable[tuple[ast.stmt, types.CodeType]]) -> types.ModuleType:
        module = types.ModuleType(spec.name)
        names = vars(module)
        names.update(__package__=spec.parent, __file__=spec.origin)
        if spec.submodule_search_locations is not None:
            with lent(self.made):
                names["__path__"] = list(spec.submodule_search_locations)
        self._copier.remember(module, module)
        self._copier.adopt(names)
        self.made[spec.name] = module
        try:
            for statement, code in statements:
                looks_it_up = isinstance(statement, ast.ClassDef)  # as `dataclasses` does
                with lent({spec.name: module} if looks_it_up else {}):
                    exec(code, names)
        except BaseException:
            del self.made[spec.name]
            raise
        return module


def _compiled(
    source: Source, compile_one: Callable[[Source, ast.stmt], types.CodeType]
) -> Iterator[tuple[ast.stmt, types.CodeType]]:
    if not source.tree.body:
        compile(source.text, str(source.file), "exec")  # for its SyntaxError
    return ((statement, compile_one(source, statement)) for statement in source.tree.body)


class _Table(Mapping[str, Any]):
    """What the code gets for `sys.modules`."""

    def __init__(self, imports: Imports) -> None:
        self._imports = imports

    def __getitem__(self, name: str) -> Any:
        if name not in self._imports.made and name not in sys.modules:
            raise KeyError(name)
        return self._imports.module(name)

    def __setitem__(self, name: str, module: Any) -> None:
        self._imports.made[name] = module

    def __iter__(self) -> Iterator[str]:
        return iter({**sys.modules, **self._imports.made})

    def __len__(self) -> int:
        return len({**sys.modules, **self._imports.made})


@contextlib.contextmanager
def without_real_imports(guard: Guard) -> Iterator[None]:
    """A library may import a file of the user's, as `pickle` does. It would run for real, and with no tripwire."""
    loader = importlib.machinery.SourceFileLoader
    real, was_own = loader.exec_module, "exec_module" in vars(loader)

    def exec_module(self: Any, module: types.ModuleType) -> None:
        if guard.is_watching and is_user_file(self.path):
            guard.stop(f"a library would import `{module.__name__}`, which this kernel has not imported yet")
        real(self, module)

    try:
        setattr(loader, "exec_module", exec_module)  # noqa: B010 (a method)
        yield
    finally:
        if was_own:
            setattr(loader, "exec_module", real)  # noqa: B010
        else:
            delattr(loader, "exec_module")


class _View(types.ModuleType):
    """A real module, with the copies that the run has made of its members. Other threads see it as it is."""

    def __init__(self, real: types.ModuleType, copier: Copying) -> None:
        super().__init__(fields(real)["__name__"])

        def look_up(name: str) -> Any:
            member = getattr(real, name)
            return copier.copy(member) if copier.guard.is_watching and copier.has_copied(member) else member

        vars(self).update(__file__=fields(real).get("__file__"), __getattr__=look_up)


_loans: list[dict[str, Any]] = []  # what each has displaced, the latest last


@contextlib.contextmanager
def lent(modules: Mapping[str, types.ModuleType]) -> Iterator[None]:
    """Puts modules into `sys.modules`. It also ends the loans within it, whose own end a stop may have cut short."""
    depth = len(_loans)
    _loans.append({name: sys.modules.get(name) for name in modules})
    try:
        sys.modules.update(modules)
        yield
    finally:
        while len(_loans) > depth:
            for name, real in _loans[-1].items():
                if real is None:
                    sys.modules.pop(name, None)
                else:
                    sys.modules[name] = real
            _loans.pop()
