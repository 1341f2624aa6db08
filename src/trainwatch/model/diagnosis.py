"""What a card says, as frozen data. It holds no frame, no live value and no whole cell."""

from __future__ import annotations

import json
import re
from dataclasses import asdict, dataclass
from typing import Any, Literal

from trainwatch.model import FORMAT_VERSION
from trainwatch.model.costs import Cost
from trainwatch.model.phrases import sentences

Status = Literal["checking", "verified", "unverified"]


@dataclass(frozen=True)
class Error:
    type: str
    message: str

    @property
    def is_out_of_memory(self) -> bool:
        """torch also speaks of memory in "copy the tensor to host memory first", and of its formats."""
        return bool(re.search(r"(?i)(?<!pinned_)memory(?! first| access| location|.format)", self.type + self.message))


@dataclass(frozen=True)
class Fact:
    label: str
    value: str


@dataclass(frozen=True)
class CellRef:
    cell: int | None  # the execution count; None for a cell that has not run
    cell_id: str | None


@dataclass(frozen=True)
class Span:
    """One line of a cell or of a file."""

    cell: int | None
    cell_id: str | None
    file: str | None
    line: int
    source: str


@dataclass(frozen=True)
class Edit:
    """Replaces the code points from `start` to `end` of a cell as typed, or of a file."""

    cell: int | None
    cell_id: str | None
    file: str | None
    start: int
    end: int
    new: str
    checksum: str  # of the whole text before the edit


@dataclass(frozen=True)
class Hunk:
    """Neighbouring lines that a patch changes, for display."""

    cell: int | None
    cell_id: str | None
    file: str | None
    line: int
    removed: tuple[str, ...]
    added: tuple[str, ...]


@dataclass(frozen=True)
class Hindrance:
    """The statement in doubt, where a click can only edit the text."""

    statement: Span
    reason: str  # completes "The statement ..."


@dataclass(frozen=True)
class Cache:
    """The answers that a function's wrappers keep, or else those in a dict of its own, or in a file."""

    place: Span  # of the function, or of the test for the file
    function: str = ""  # its dotted name
    table: str = ""  # the name of the dict
    file: str = ""


@dataclass(frozen=True)
class Patch:
    title: str
    status: Status
    edits: tuple[Edit, ...] = ()
    rerun: tuple[CellRef, ...] = ()  # the cells whose statements run, in order; the failed cell comes last
    diff: tuple[Hunk, ...] = ()
    trial: str = ""  # what the trial ran, or why it could not finish
    untried: str = ""  # why no trial has run at all
    costs: tuple[Cost, ...] = ()
    gives: str = ""  # what a choice came to in the trial
    resets: tuple[str, ...] = ()  # names of trained objects that a click replaces
    seconds: float | None = None  # how long the statements that run again took last time
    shim: str | None = None  # the name of a shim to install first
    runs: tuple[Span, ...] = ()  # the statements that run before the failed cell goes on
    resumes: Span | None = None  # the statement that it goes on with
    kept_epochs: float | None = None  # where that is a trainer's fit, which goes on after so many
    overwrites: tuple[str | None, ...] = ()  # the files that are written again; None where a name is not known
    doubt: Hindrance | None = None
    starts: tuple[CellRef, ...] = ()  # cells that the fix wants run, or run to their end
    remakes: tuple[str, ...] = ()  # variables that it wants made anew
    further_faults: tuple[Span, ...] = ()  # other statements that it mends, and that cannot have passed
    clears: tuple[Cache, ...] = ()
    redoes: tuple[Span, ...] = ()  # where nothing has raised: the statements whose work it does again
    stops: bool = False  # whether the cell is still running, so that a click has to stop it
    frees: tuple[str, ...] = ()  # where no statement runs: the variables whose autograd graphs a click drops

    @property
    def cost(self) -> str:
        return sentences(*(each.text for each in self.costs))

    @property
    def needs_consent(self) -> bool:
        return any(cost.needs_consent for cost in self.costs)


@dataclass(frozen=True)
class Stage:
    """One step in the picture of shapes through a model."""

    name: str
    shape: tuple[int, ...] | None  # of its output; None where it failed


@dataclass(frozen=True)
class Diagnosis:
    """One fault. In its sentences, text between backticks is code."""

    rule: str | None
    error: Error | None
    title: str
    explanation: str = ""
    evidence: tuple[Fact, ...] = ()
    culprit: Span | None = None
    patches: tuple[Patch, ...] = ()
    advice: str = ""  # what to do where no button can
    failed_at: Span | None = None
    stages: tuple[Stage, ...] = ()
    details: tuple[Fact, ...] = ()  # folded away on the card
    picture: str | None = None  # a chart: a PNG, as a data URI
    stack: tuple[Span, ...] = ()  # the user's last frames, outermost first, and the library's that raised
    is_pasted: bool = False  # whether its places and versions are those of a text, and not of this process
    choices: tuple[Patch, ...] = ()  # rivals, guesses and fixes that lose something
    # These stay in the kernel.
    thumbnail: str | None = None  # a PNG of the user's data, which no output may hold
    follows: int | None = None  # the cell whose failure led to this one
    stated_versions: str = ""  # those that a pasted text names
    native_call: str | None = None  # it has ended the trial, and the user may allow it

    @property
    def offers(self) -> tuple[Patch, ...]:
        """In the order that `%trainwatch apply N` counts them."""
        return (*self.patches, *self.choices)

    def to_dict(self) -> dict[str, Any]:
        """The JSON form that `docs/formats.md` describes."""
        data = json.loads(json.dumps(asdict(self)))
        del data["thumbnail"], data["follows"], data["stated_versions"], data["native_call"]
        # A program that reads only the title and the explanation still learns what to do.
        data["explanation"] = " ".join(filter(None, (self.explanation, self.advice)))
        for entry, offer in zip((*data["patches"], *data["choices"]), self.offers):
            entry["cost"] = offer.cost
        return {"version": FORMAT_VERSION, **data}
