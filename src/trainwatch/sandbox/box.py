"""The sandbox itself: a shadow of the notebook's namespace, and guarded runs in it."""

from __future__ import annotations

import ast
import contextlib
import os
import warnings
from collections import ChainMap
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import CodeType
from typing import Any, TypeVar

from trainwatch.notebook.history import Notebook, is_user_file
from trainwatch.notebook.source import Source
from trainwatch.sandbox import interrupts
from trainwatch.sandbox.arrays import ArrayCopier
from trainwatch.sandbox.budget import Budget
from trainwatch.sandbox.command_line import parse_the_copied_line
from trainwatch.sandbox.copier import Copier
from trainwatch.sandbox.guard import Guard, Stop, sheltered
from trainwatch.sandbox.hooks import Hooks
from trainwatch.sandbox.imports import lent, without_real_imports
from trainwatch.sandbox.isolation import isolate
from trainwatch.sandbox.monkeypatches import call_copies_of_patches
from trainwatch.sandbox.namespaces import fill_namespace, visible_names
from trainwatch.sandbox.observer import Observer
from trainwatch.sandbox.scratch import is_path
from trainwatch.sandbox.tripwires import set_tripwires
from trainwatch.values import UNKNOWN

T = TypeVar("T")

_LONGEST_PATH = 1000


@dataclass(frozen=True)
class Outcome:
    """A run gave a value, raised an error, or was stopped."""

    value: Any = UNKNOWN
    error: BaseException | None = None
    stopped: str | None = None  # completes "The trial stopped because ..."
    warnings: tuple[warnings.WarningMessage, ...] = ()


class Sandbox:
    """Use it in a `with` block. `copy`, `execute` and `evaluate` belong inside `run`:

    with Sandbox(notebook, Budget(0.5)) as box:
        outcome = box.run(lambda: box.copy(dataset)[17])
    """

    def __init__(
        self,
        notebook: Notebook,
        budget: Budget,
        observer: Observer | None = None,
        arrays: Callable[[Guard], ArrayCopier] = ArrayCopier,
        copier: type[Copier] = Copier,
    ) -> None:
        self.guard = Guard(budget)
        self.arrays = arrays(self.guard)
        self.undo = contextlib.ExitStack()  # what an action enters here is left after the run, where no Stop can land
        self._hooks = Hooks(self.guard, observer or Observer())
        self._copier = copier(notebook, self.guard, self._hooks, self.arrays)
        self.namespace: dict[str, Any] = self._copier.namespace(notebook.namespace)

    def __enter__(self) -> Sandbox:
        return self

    def __exit__(self, *error: object) -> None:
        self._copier.release()
        self.arrays.twins = None  # it holds weights

    def run(self, action: Callable[[], Any]) -> Outcome:
        """Calls `action` under all guards. Only the user's own interrupt comes through as an exception."""
        value, error = UNKNOWN, None
        self.guard.reason = None
        if not self.guard.budget.seconds:  # beside a running cell, even putting the random states back would do harm
            return Outcome(stopped="there is no time for it")
        with interrupts.deferred(), sheltered(), contextlib.ExitStack() as stack:
            caught = stack.enter_context(warnings.catch_warnings(record=True))
            warnings.simplefilter("always")
            call_copies_of_patches(stack, self._copier)
            parse_the_copied_line(stack, self._copier)
            isolate(stack, self.guard, self.namespace)
            stack.enter_context(lent({}))
            stack.enter_context(without_real_imports(self.guard))
            set_tripwires(stack, self.guard, stack.enter_context(self._copier.scratch))
            if self.arrays.twins is not None:
                self.arrays.twins.take_over(stack, self.guard)
            stack.enter_context(self._copier.conducts.undo)
            self._copier.conducts.prepare()
            stack.enter_context(self.undo)
            try:
                value = self.guard.watch(action)
            except (Exception, SystemExit, Stop) as raised:
                error = raised
        try:
            if self.guard.reason:
                return Outcome(stopped=self.guard.reason, warnings=tuple(caught or ()))
            return Outcome(value, error, warnings=tuple(caught or ()))
        finally:
            del error  # its traceback holds this frame

    @property
    def short_cuts(self) -> set[str]:
        """Those that a library's conduct has taken."""
        return self._copier.conducts.short_cuts

    def copy(self, value: Any) -> Any:
        return self._copier.copy(value)

    def has_written(self, path: Any) -> bool:
        """Whether a value is the path of a file in the scratch folder."""
        is_plausible = is_path(path) and "\0" not in str(path) and len(str(path)) < _LONGEST_PATH
        return is_plausible and os.path.isfile(self._copier.scratch.version_of(path) or "")

    def shadow_of(self, namespace: Mapping[str, Any]) -> dict[str, Any]:
        """Of the notebook's globals, or of a module's."""
        return self._copier.namespace(namespace)  # type: ignore[no-any-return]

    def stand_in(self, real: Any, substitute: T) -> T:
        """From now on this is the copy of that object."""
        return self._copier.remember(real, substitute)

    def import_files_as(self, version_of: Callable[[Source], Source]) -> None:
        """A file that the kernel has not imported is then read as a patch would leave it."""
        self._copier.imports.version_of = version_of

    def compile(self, source: Source, statement: ast.stmt) -> CodeType:
        return self._hooks.compile(source, statement)

    def execute(self, source: Source, statement: ast.stmt) -> None:
        """Runs a top-level statement of a cell."""
        exec(self._hooks.compile(source, statement), self.namespace)

    def evaluate(self, source: Source, node: ast.expr, *scopes: Mapping[str, Any]) -> Any:
        """An expression's value, with its names copied from the first of `scopes` that has them."""
        names = fill_namespace(self._copier, {}, ChainMap(*scopes))  # type: ignore[arg-type]
        return eval(self._hooks.compile(source, node), names)

    def originals(self) -> dict[int, Any]:
        """The real objects, by the ids of their copies."""
        return self._copier.originals()

    def names(self) -> dict[str, Any]:
        """The globals that the run has read or bound, in the notebook and in the user's modules."""
        users = (names for names in self._copier.namespaces[::-1] if not _is_a_librarys(names))
        return {name: value for names in users for name, value in names.items()}

    def as_notebook(self) -> Notebook:
        """The notebook as this sandbox has left it, to diagnose an error that was raised in here."""
        copier, names = self._copier, visible_names(self.namespace).items()
        variables = {name: copier.copy(value) if copier.has_copied(value) else value for name, value in names}
        notebook = copier.notebook.with_sources([], variables)
        notebook.compiled.update(self._hooks.sources)
        return notebook


def _is_a_librarys(names: dict[str, Any]) -> bool:
    return names.get("__name__", "__main__") != "__main__" and not is_user_file(str(names.get("__file__")))
