"""The calls into native code that the user has allowed. A cloned project cannot bring a list of its own."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from trainwatch.machine.folders import cache_folder
from trainwatch.model.refusal import Refused

_VERSION = 1


@dataclass
class Permits:
    """For one diagnosis, scan or forecast."""

    allowed: frozenset[str] = frozenset()  # each as its package and its own name: `h5py.File`
    is_requested: bool = False  # whether the user has asked for this work, which may then import and read samples
    refused: list[str] = field(default_factory=list)  # the calls that have ended a trial, and could be allowed
    readers: set[str] = field(default_factory=set)  # the packages whose native code reads the samples
    is_reading_samples: bool = False

    @classmethod
    def of_the_project(cls, is_requested: bool = False) -> Permits:
        with contextlib.suppress(Refused):
            return cls(frozenset(allowed_calls()), is_requested)
        return cls(frozenset(), is_requested)

    @property
    def packages(self) -> frozenset[str]:
        return frozenset(call.partition(".")[0] for call in self.allowed)

    @contextlib.contextmanager
    def reading_samples(self) -> Iterator[None]:
        """A native call in this block adds its package to `readers`, and the next sandbox lets it run here."""
        before, self.is_reading_samples = self.is_reading_samples, self.is_requested
        try:
            yield
        finally:
            self.is_reading_samples = before

    def attempts(self) -> Iterator[None]:
        """Yields once, and again after each attempt that has found a new reader."""
        known = None
        while known != self.readers:
            known = set(self.readers)
            yield


def allowed_calls() -> list[str]:
    """Those of the working folder."""
    projects = _projects()
    return list(projects.get(_project(), ())) if projects else []


def keep(calls: list[str]) -> None:
    """From now on these are the allowed calls of the working folder."""
    projects = {**_projects(), _project(): sorted(set(calls))}
    text = json.dumps(
        {"version": _VERSION, "projects": {key: each for key, each in projects.items() if each}}, indent=1
    )
    draft = _file().with_suffix(f".{os.getpid()}")
    try:
        draft.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(text, "utf-8")
        draft.replace(_file())
    except OSError as error:
        raise Refused(f"The answer cannot be kept in {_file()}: {error.strerror}.") from error


def _file() -> Path:
    return cache_folder() / "allowed-calls.json"


def _project() -> str:
    try:
        return os.path.realpath(os.getcwd())
    except OSError as error:
        raise Refused("The working folder is gone.") from error


def _projects() -> dict[str, list[str]]:
    try:
        projects = json.loads(_file().read_bytes())["projects"]
        return {folder: [call for call in calls if type(call) is str] for folder, calls in projects.items()}
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise Refused(f"{_file()} cannot be read as a list of allowed calls. Mend or delete it.") from error
