"""What shadows and stand-ins need of the copier, which calls them in its turn."""

from __future__ import annotations

import ast
import types
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeVar

from trainwatch.notebook.history import Notebook
from trainwatch.notebook.source import Source
from trainwatch.sandbox.conducting import Conducting
from trainwatch.sandbox.databases import Databases
from trainwatch.sandbox.guard import Guard
from trainwatch.sandbox.hooks import Hooks
from trainwatch.sandbox.scratch import Scratch

T = TypeVar("T")


class Importing(Protocol):
    rebuilt: set[str]

    def module(self, name: str, package: str | None = None) -> Any: ...

    def statement(self, name: str, *how: Any, **options: Any) -> Any: ...

    def by_name(self) -> AbstractContextManager[None]: ...


class Copying(Protocol):
    notebook: Notebook
    guard: Guard
    hooks: Hooks
    scratch: Scratch
    databases: Databases
    conducts: Conducting
    class_members: dict[tuple[int, str], tuple[type, Any]]
    namespaces: list[dict[str, Any]]
    compiled: Callable[[Source, ast.stmt], types.CodeType]

    @property
    def imports(self) -> Importing: ...

    def copy(self, value: Any) -> Any: ...

    def remember(self, original: Any, copy: T) -> T: ...

    def has_copied(self, value: Any) -> bool: ...

    def namespace(self, real: Mapping[str, Any]) -> Any: ...

    def adopt(self, names: dict[str, Any]) -> None: ...

    def is_followed(self, dotted: str) -> bool: ...

    def barrier(self, reason: str) -> Any: ...
