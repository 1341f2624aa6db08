"""`parse_args()` reads the kernel's own command line, which the parser does not know.

The patch parses an empty list, so that every option takes its default. Where the code takes its arguments as a
parameter, the notebook passes that list. A required option needs a value from the user.
"""

from __future__ import annotations

import ast
import re
import sys

from trainwatch.evidence.code.parsing import failed_parsing
from trainwatch.model.phrases import listing
from trainwatch.origin import names
from trainwatch.plan.edits import Change
from trainwatch.rules import Crash, Expr, Finding, Fix, edits, rule

_ADDS_WORDS = re.compile(r"sys\.argv\s*(\+=|\.(append|extend|insert)\()")


@rule("argparse-in-kernel")
def argparse_in_kernel(crash: Crash) -> Finding | None:
    parsing = failed_parsing(crash)
    if parsing is None or not parsing.reads_the_kernels_line or not parsing.complaint:
        return None
    call = parsing.call
    title = f"`{call.called}()` reads the kernel's own command line"
    account = "argparse takes `sys.argv`, which in a notebook holds `-f` and the kernel's connection file."
    if any(_ADDS_WORDS.search(run.source.text) for run in crash.notebook.latest_runs()):
        advice = 'Set all of it, as in `sys.argv = ["train.py", "--epochs=1"]`.'
        return Finding(title, f"{account} The notebook adds to that, and leaves `-f` in.", call, advice=advice)
    required = [(action.option_strings or [action.dest])[-1] for action in parsing.actions if action.required]
    if required:
        example = ", ".join(f'"{name}", "..."' if name.startswith("-") else '"..."' for name in required)
        needs = (
            f"The parser requires {listing([f'`{name}`' for name in required])}, which a notebook has to pass itself."
        )
        advice = (
            f'Set `sys.argv = ["", {example}]` first.' if call.source.file else f"Write `{call.called}([{example}])`."
        )
        return Finding(title, f"{account} {needs}", call, advice=advice)
    change = _from_the_notebook(call) or _at_the_parser(call)
    return Finding(title, account, change.span, [Fix("Parse an empty list, so that the defaults apply", [change])])


def _from_the_notebook(call: Expr) -> Change | None:
    """`main([])`, for a parameter that the notebook's call has left at `None`."""
    given = call.argument("args", 0)
    for use in (each for step in (given.aliases() if given else ()) for each in _variables_in(step)):
        caller, bound = use.scope.caller, [each for each, _ in names.bindings_before(use)]
        is_parameter = bound and isinstance(bound[-1].node, ast.arg) and use.scope.is_direct
        is_tested_as_a_whole = use.parent is not None and isinstance(use.parent.node, ast.BoolOp)  # `[]` is false too
        passed = names.assigned(bound[-1]) if is_parameter and not is_tested_as_a_whole else None
        if passed and passed.value is None and caller and not caller.source.file:
            if isinstance(passed.parent and passed.parent.node, ast.arguments):
                return edits.add_argument(caller, f"{use.text}=[]")
            return edits.replace(passed, "[]")
    return None


def _variables_in(step: Expr) -> list[Expr]:
    return [each for each in step.walk() if isinstance(each.node, ast.Name)]


def _at_the_parser(call: Expr) -> Change:
    """Only the kernel's line gives way: a caller may pass a list, and a file may also run as a script."""
    given = call.argument("args", 0)
    if given is None:
        return edits.add_argument(call, f"args=[] if {_in_a_kernel()} else None" if call.source.file else "args=[]")
    read = given.setting
    if read.text.startswith("sys.argv"):
        return edits.replace(read, f"([] if {_in_a_kernel()} else {read.text})" if read.source.file else "[]")
    if given.text == "None" and not call.source.file:
        return edits.replace(given, "[]")
    return edits.replace(given, f"[] if {edits.atom(given)} is None and {_in_a_kernel()} else {given.text}")


def _in_a_kernel() -> str:
    """A test by the program's name is false under `%run`, where a script has a command line of its own."""
    word = next((word for word in ("ipykernel", "kernel_launcher") if word in sys.argv[0]), None)
    return f'"{word}" in __import__("sys").argv[0]' if word else '"ipykernel" in __import__("sys").modules'
