"""Where the user decided a number, and what else depends on it."""

from __future__ import annotations

import ast
import math
import re

from trainwatch.capture.crash import Crash
from trainwatch.notebook import syntax
from trainwatch.origin import hugging_face, names, vision
from trainwatch.origin.expr import Expr, Piece
from trainwatch.values import UNKNOWN, Role, attribute, is_a, is_plain

VARIABLES = (ast.Name, ast.Attribute, ast.Subscript)
_RECURRENT = ("input_size", "hidden_size", "num_layers")  # their constructors take `*args`
_NO_WIDTH = re.compile(r"(?i)batch|epoch|step|seed|kernel|stride|pad|layers|depth")


def layer_argument(crash: Crash, layer: object, name: str) -> Expr | None:
    """What the user passed as `name` when a layer was built. For one built in a loop, the item of the list of sizes."""
    call = crash.construction(layer)
    position = _RECURRENT.index(name) if is_a(layer, Role.RECURRENT) and name in _RECURRENT else None
    given = call and call.argument(name, position)
    if call is None and name.startswith("out_") and (classes := vision.class_count(crash.scope, layer)):
        return classes
    if given is None and crash.library_model:
        return hugging_face.config_argument(crash.scope, crash.library_model["self"], layer, name)
    if given is None or given.value is not UNKNOWN or not given.enclosing(ast.For, *syntax.COMPREHENSIONS):
        return given
    listed = [item for item in _listed_sizes(given) if item.value == attribute(layer, name)]
    return listed[-1 if name.startswith("out") else 0] if listed else given


def _listed_sizes(size: Expr) -> list[Expr]:
    """`n` and `64` for `widths[i]`, after `widths = [n, 64]`."""
    for step in size.trail():
        lists = [each for each in step.whole.walk() if isinstance(each.node, (ast.List, ast.Tuple))]
        if items := [item for each in lists for item in each.operands if type(item.value) is int]:
            return items
    return []


def holds(expr: Expr | None, *choices: object) -> bool:
    """Whether it is one of these numbers or texts. `==` would raise on a tensor, and run the code of another object."""
    return expr is not None and is_plain(expr.value) and expr.value in choices


def setting_name(argument: Expr) -> str | None:
    """The outermost name that a value goes by: `num_classes`, `cfg.hidden`, `--hidden`."""
    steps = argument.aliases()
    if isinstance(steps[-1], Piece) and steps[-1].option:
        return f"`{steps[-1].option}`"
    named = [step for step in steps if isinstance(step.node, VARIABLES) and not step.part]
    return str(named[-1]) if named else None


def settings_in(size: Expr, depth: int = 3) -> list[Expr]:
    """The named numbers that a size is computed from: `heads` and `width` for `width // heads`."""
    made = size.setting
    if isinstance(made.node, (ast.BinOp, ast.Tuple, ast.List)) and not syntax.is_literal(made.node) and depth:
        return [found for operand in made.operands for found in settings_in(operand, depth - 1)]
    return [size] if type(size.value) is int and setting_name(size) and syntax.is_literal(made.node) else []


def stated(settings: list[Expr]) -> str:
    """Such as "`width` is 30. `heads` is 4."."""
    return " ".join(list(dict.fromkeys(f"{setting_name(each)} is {each.value}." for each in settings))[:3])


def place_to_change(argument: Expr, *, everywhere: bool = False) -> Expr:
    """The step furthest back whose change reaches this argument only, or with `everywhere` all its other uses too."""
    *way, end = argument.aliases()
    steps = [*(step for step in way if not step.part), end]  # `config` lies between `config["width"]` and its value
    if everywhere and not end.part and (syntax.is_literal(end.node) or _is_passed(end)):
        return end
    for step, behind in zip(steps, steps[1:]):
        is_computed = behind is end and not syntax.is_literal(behind.node) and not _is_passed(behind)
        if behind.part or is_computed or uses_of(step) > 1:
            return step
    return end


def _is_passed(size: Expr) -> bool:
    """Whether it is written out as an argument, as in `Net(len(words))`."""
    return size.parent is not None and isinstance(size.parent.node, (ast.Call, ast.keyword))


def uses_of(name: Expr) -> int:
    """How often the code around reads this name or attribute."""
    if not isinstance(name.node, VARIABLES):
        return 1
    is_local = (
        isinstance(name.node, ast.Name) and name.scope.function and name.text in syntax.bindings(name.scope.function)
    )
    cells = [run.source for run in name.scope.notebook.latest_runs() if name.text in run.source.text]
    trees = [name.scope.function] if is_local else [source.tree for source in {name.source, *cells}]
    reads = (node for tree in trees if tree for node in ast.walk(tree) if type(node) is type(name.node))
    return sum(isinstance(getattr(n, "ctx", None), ast.Load) and ast.dump(n) == ast.dump(name.node) for n in reads)


def other_parameters(place: Expr) -> dict[str, int]:
    """The other sizes that the function around this place was given."""
    nodes = place.scope.function.args.args if place.scope.function else []
    given = {node.arg: names.assigned(place.at(node)) for node in nodes if node.arg != place.text}
    sizes = {name: expr.value for name, expr in given.items() if expr and not _NO_WIDTH.search(name)}
    return {name: size for name, size in sizes.items() if type(size) is int}


def nearest_divisor(width: int, parts: int) -> int:
    divisors = {each for n in range(1, math.isqrt(width) + 1) if width % n == 0 for each in (n, width // n)}
    return min(divisors - {1}, key=lambda n: (abs(n - parts), -n), default=1)
