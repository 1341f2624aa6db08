"""`Crash`: all that a rule may ask about one failure."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from trainwatch.capture.frames import Frame, below_the_user, read_frames
from trainwatch.capture.trace import Step, Trace, can_evaluate, evaluable, record
from trainwatch.libraries.adapters.protocol import Widths
from trainwatch.libraries.pytorch import base_of
from trainwatch.notebook.history import Notebook
from trainwatch.notebook.source import Source
from trainwatch.origin import building, hugging_face, objects
from trainwatch.origin.expr import Expr, Scope
from trainwatch.origin.names import ITEM
from trainwatch.sandbox import Allowance, Outcome, Sandbox
from trainwatch.values import (
    MODULE,
    TENSOR,
    TRANSFORMER,
    UNKNOWN,
    Role,
    attribute,
    dtype_of,
    is_a,
    item,
    of_kind,
    shape_of,
    type_name,
)
from trainwatch.values.disarming import disarmed
from trainwatch.values.privacy import Privacy
from trainwatch.values.weights import widths_of

_WRAP_A_MODEL = ("peft.", "accelerate.", "transformers.pipelines.")
_LONGEST_MESSAGE = 20_000
_TRACE_MEMORY = 256 << 20  # the card waits for these copies


@dataclass(frozen=True, eq=False)
class Operand:
    """A value that went into the failing call, with the user's expression for it where there is one."""

    value: Any
    expr: Expr | None
    role: str  # what to call it without an expression

    def __str__(self) -> str:
        return str(self.expr or ("the " * (not self.role.startswith("item ")) + self.role))

    @property
    def shape(self) -> tuple[int, ...]:
        return shape_of(self.value) or ()

    @property
    def dtype(self) -> str | None:
        return dtype_of(self.value)

    def trail(self) -> list[Expr]:
        return list(self.expr.trail()) if self.expr else []


@dataclass(frozen=True, eq=False)
class LayerCall:
    """A module whose `forward` was running."""

    module: Any
    name: str  # such as `model.head[1]`
    input: Operand
    frame: Frame
    call: Expr | None  # the user's call that led into it, perhaps by way of a `Sequential`

    def __str__(self) -> str:
        return f"`{self.name}`"

    @property
    def widths(self) -> Widths:
        return widths_of(self.module)

    @property
    def expects(self) -> Any:
        """The number of features that it was built for; their shape, for a layer that takes several axes."""
        return attribute(self.module, self.widths.takes)


def message_of(error: BaseException | None) -> str:
    try:
        return str(error)[:_LONGEST_MESSAGE]
    except Exception:
        return ""


class Crash:
    def __init__(
        self, error: BaseException, notebook: Notebook, allowance: Allowance | None = None, stack: Any = None
    ) -> None:
        """`stack` replaces the error's own traceback: for a worker it has the cell's frames and the worker's."""
        self.error = error
        self.notebook = notebook
        self.allowance = allowance or Allowance()
        self.stack = stack or error.__traceback__
        self.frames = read_frames(self.stack, notebook)
        self.work: Any = None  # kept by `workers.remote.work_of`
        self.notes: dict[str, str] = {}  # on how the frames were got, for the card's details
        self._traces: dict[ast.AST, Trace] = {}

    @property
    def type(self) -> str:
        return type_name(self.error)

    @cached_property
    def message(self) -> str:
        return message_of(self.error)

    @cached_property
    def privacy(self) -> Privacy:
        """What a card on this crash may quote."""
        cells = [*(run.source for run in self.notebook.runs), *self.notebook.document]
        code = dict.fromkeys(source.text for source in (*cells, *(site.source for site in self.sites)))
        earlier = (run.diagnosis.error for run in self.notebook.latest_runs() if run.diagnosis)
        return Privacy([self.message, *(error.message for error in earlier if error), *code], self.variables())

    # Where it failed

    @cached_property
    def sites(self) -> list[Expr]:
        """Where each of the user's frames stands, outermost first."""
        return [frame.expr for frame in self.frames if frame.expr]

    @cached_property
    def site(self) -> Expr:
        """The user's innermost failing expression; the whole cell if none of its code ran."""
        if self.sites:
            return self.sites[-1]
        source = self.notebook.runs[-1].source if self.notebook.runs else Source("")
        return Scope(self.notebook, source, self.notebook.namespace).at(source.tree)

    @property
    def scope(self) -> Scope:
        return self.site.scope

    @property
    def raised_in_library(self) -> bool:
        """Whether a library's Python code ran below `site`."""
        return bool(self.frames) and self.frames[-1].expr is None

    def frame(self, *functions: str) -> Frame | None:
        """The outermost library frame below `site` that has one of these function names."""
        return next((frame for frame in below_the_user(self.frames) if frame.function in functions), None)

    def layer(self, *kinds: str) -> LayerCall | None:
        """The innermost running module of one of these roles or classes, such as `Role.LINEAR`."""
        for index, frame in reversed(list(enumerate(self.frames))):
            module = frame["self"]
            if frame.function == "forward" and is_a(module, *(kinds or (MODULE,))):
                call = next((outer.expr for outer in reversed(self.frames[:index]) if outer.expr), None)
                name = frame.code.co_varnames[1] if frame.code.co_argcount > 1 else "input"
                expr = call.argument(name, 0) if call and self._gets_first_argument(call, module) else None
                expr = expr or self.model_input(frame[name])
                return LayerCall(module, self.name_of(module), Operand(frame[name], expr, "input"), frame, call)
        return None

    @staticmethod
    def _gets_first_argument(call: Expr, module: Any) -> bool:
        entry = call.callee
        while is_a(entry, Role.SEQUENTIAL) and entry is not module:
            entry = item(entry, 0)
        return entry is module or entry is UNKNOWN

    def operand(self, frame: Frame, name: str, position: int) -> Operand:
        """A library function's parameter, with the argument in that position of the user's call."""
        given = self.model_input(frame[name]) if self.library_model else self.site.argument(name, position)
        return Operand(frame[name], given, name)

    @cached_property
    def library_model(self) -> Frame | None:
        """The outermost `forward` of a model from transformers, where that runs below `site`."""
        running = (frame for frame in below_the_user(self.frames) if frame.function == "forward")
        frame = next((each for each in running if not each.module.startswith(_WRAP_A_MODEL)), None)
        return frame if frame and is_a(frame["self"], TRANSFORMER) else None

    def model_input(self, value: Any) -> Expr | None:
        """The user's expression for a tensor that `library_model` was given, or of which `value` is a view."""
        frame = self.library_model
        if frame is None or not is_a(value, TENSOR):
            return None
        for name in frame.code.co_varnames[1 : frame.code.co_argcount]:
            if is_a(frame[name], TENSOR) and base_of(frame[name]) is base_of(value):
                return hugging_face.model_input(self.site, frame["self"], name)
        return None

    @cached_property
    def operands(self) -> list[Operand]:
        """What went into `site`. Values that the crash did not keep are computed again."""
        return [Operand(self.observe(expr), expr, "operand") for expr in self.site.operands]

    # Objects

    def name_of(self, value: object) -> str:
        """The user's name or path for an object, or else the name of its class."""
        return objects.name_of(self.scope, value) or type_name(value)

    def construction(self, value: object) -> Expr | None:
        """The user's call that built an object."""
        return building.construction(self.scope, value)

    def variables(self, *kinds: builtins.type | str) -> dict[str, Any]:
        """The variables in reach, of these kinds if any are given. Those are then safe for a rule to read."""
        if not kinds:
            return dict(self._variables)
        found = dict(of_kind(self._variables, *kinds))
        return {name: plain for name, value in found.items() if (plain := disarmed(value)) is not UNKNOWN}

    @cached_property
    def _variables(self) -> dict[str, Any]:
        return {name: value for _, name, value in objects.variables(self.scope)}

    def calls(self, name: str) -> Iterator[Expr]:
        """The calls of this name in the cells that ran, newest cell first."""
        return building.calls_named(self.scope, name)

    # Running code again, in the sandbox

    def observe(self, expr: Expr | None) -> Any:
        """An expression's value: read if possible, else computed again on copies. It may be `UNKNOWN`."""
        if expr is None:
            return UNKNOWN
        if expr.value is not UNKNOWN or not isinstance(expr.node, ast.expr):
            return expr.value
        root = evaluable(expr)
        value = self.trace(root).values.get(expr.node, UNKNOWN) if root else UNKNOWN
        for key in expr.part:
            value = item(value, 0 if key is ITEM else key)
        return value

    def trace(self, expr: Expr) -> Trace:
        """The layers, operations and values inside an expression whose names are all still current."""
        if expr.node not in self._traces:
            budget = self.allowance.for_code(1 / 2)
            budget.memory = min(budget.memory, _TRACE_MEMORY)
            self._traces[expr.node] = record(expr, budget)
        return self._traces[expr.node]

    @cached_property
    def forward_call(self) -> Expr | None:
        """The outermost running call of a model, or else the one that made an operand of `site`."""
        for site in self.sites:
            if is_a(site.callee, Role.NETWORK) and not is_a(site.callee, Role.LOSS):
                return site
        made = (step for operand in self.site.operands for step in operand.trail())
        return next((step for step in made if is_a(step.callee, Role.NETWORK) and can_evaluate(step)), None)

    @property
    def steps(self) -> list[Step]:
        """What `forward_call` did, up to its end or the error."""
        return self.trace(self.forward_call).steps if self.forward_call else []

    def run(self, action: Callable[[Sandbox], Any]) -> Outcome:
        """Runs code of the user's under all guards: `crash.run(lambda box: len(box.copy(dataset)))`."""
        with Sandbox(self.notebook, self.allowance.for_code(1 / 2)) as box:
            return box.run(lambda: action(box))
