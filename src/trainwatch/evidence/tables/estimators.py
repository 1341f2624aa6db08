"""The estimator and the data in a failing call of scikit-learn, and the lines that built, fitted and split them."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from trainwatch.capture.crash import Crash
from trainwatch.evidence.code.history import nodes_in_cells
from trainwatch.evidence.code.nodes import key_of, pairs_in
from trainwatch.evidence.data import Data, arguments, passed_through
from trainwatch.evidence.tables.cells import table_behind
from trainwatch.evidence.tables.containers import given_to_booster
from trainwatch.libraries.adapters.boosters import PACKAGES
from trainwatch.origin import names
from trainwatch.origin.expr import Expr
from trainwatch.origin.stores import stores_before
from trainwatch.origin.trail import is_before
from trainwatch.values import UNKNOWN, Role, fields, is_a, type_name

COLUMN_TRANSFORMER = "sklearn.compose.ColumnTransformer"
FITS = ("fit", "fit_transform", "fit_predict", "partial_fit")
_HELPERS = {"Pipeline": "make_pipeline", "ColumnTransformer": "make_column_transformer"}


def inputs(crash: Crash) -> list[Data]:
    """The features and the target, or a metric's two arguments. Empty outside the libraries of estimators."""
    if passed_through(crash, *PACKAGES):
        return given_to_booster(crash)
    if passed_through(crash, "statsmodels"):
        return arguments(crash)[:2][::-1]  # it takes the target first
    if not passed_through(crash, "sklearn"):
        return []
    targets = [given.node for name, given in crash.site.keywords.items() if name in ("y", "y_pred")]
    return sorted(arguments(crash), key=lambda data: data.expr.node in targets)


def estimators(crash: Crash) -> list[Any]:
    """Those that were running, outermost first: a search, its pipeline, that pipeline's step."""
    held = (frame[name] for frame in crash.frames if not frame.expr for name in ("self", "estimator"))
    return [value for value in held if is_a(value, Role.ESTIMATOR)]


def parts(estimator: Any, depth: int = 6) -> Iterator[Any]:
    """An estimator and all those inside it."""
    if is_a(estimator, Role.ESTIMATOR):
        yield estimator
        inner = [value for name, value in fields(estimator).items() if not name.endswith("_")]
    else:
        inner = list(estimator[:50]) if type(estimator) in (list, tuple) else []
    for part in inner if depth else ():
        yield from parts(part, depth - 1)


def running_part(crash: Crash, kind: str) -> Any:
    """The first estimator of this class among those that were running, or inside them; None without one."""
    return next((part for part in parts(estimators(crash)) if is_a(part, kind)), None)


def who(crash: Crash) -> str:
    """Such as "`model` (SVC)", or the function that was called."""
    running, receiver = estimators(crash), crash.site.receiver
    if running and receiver and isinstance(receiver.node, (ast.Name, ast.Attribute)):
        return f"{receiver} ({type_name(running[0])})"
    return f"`{type_name(running[0]) if running else crash.site.called}`"


def built(crash: Crash, estimator: Any) -> Expr | None:
    """The call that built an estimator, or the one that it is a clone of."""
    given = [crash.site.receiver, *crash.site.arguments]
    for root in (step for expr in given if expr for step in (expr.setting, *expr.setting.operands)):
        for call in (*root.walk(), root.setting):
            if call.callee is type(estimator):
                return call
    calls = (call for call in crash.calls(type_name(estimator)) if call.callee is type(estimator))
    helpers = crash.calls(_HELPERS[type_name(estimator)]) if type_name(estimator) in _HELPERS else iter(())
    return crash.construction(estimator) or next(calls, None) or next(helpers, None)


def fit_calls(crash: Crash, holder: Expr) -> list[Expr]:
    """The calls that fit this estimator, or one of the same name, newest cell first."""
    steps = holder.aliases()
    texts = {step.text for step in steps if isinstance(step.node, (ast.Name, ast.Attribute))}
    calls = [call for name in FITS for call in crash.calls(name) if call.receiver and call.arguments]
    same = [call for call in calls if call.receiver and call.receiver.text in texts and _ran_before(call, holder)]
    same.sort(key=moment, reverse=True)
    return [step for step in steps if step.called in FITS and step.arguments] + same


def _ran_before(call: Expr, use: Expr) -> bool:
    return bool(call.scope.function or use.scope.function) or not is_before(use, call)


def moment(expr: Expr) -> tuple[int, int, int]:
    """Sorts lines in the order in which their cells ran."""
    sources = [run.source for run in expr.scope.notebook.runs]
    return sources.index(expr.source) if expr.source in sources else -1, expr.node.lineno, expr.node.col_offset


def features_of(target: Expr) -> Expr | None:
    """`X_test` for `y_test`: the same part of the split's first argument."""
    made = target.setting
    statement = made.statement.node
    if made.called != "train_test_split" or made.part not in ((2,), (3,)) or not isinstance(statement, ast.Assign):
        return None
    targets = getattr(statement.targets[0], "elts", ())
    return made.at(targets[made.part[0] - 2]) if len(targets) == 4 else None


def grid_values(crash: Crash, parameter: str) -> Iterator[Expr]:
    """What the dicts in the running code and in the cells give for a parameter, also under its step's name."""
    running = (site.at(node) for site in crash.sites if site.source.file for node in ast.walk(site.source.tree))
    for grid in (*running, *nodes_in_cells(crash, parameter, ast.Dict)):
        for key, values in pairs_in(grid):
            if str(getattr(key.node, "value", "")).rpartition("__")[2] == parameter:
                yield values


def fitted_on(crash: Crash) -> Data | None:
    """The features that the receiver of the failing call was fitted on."""
    site = crash.site
    calls = fit_calls(crash, site.receiver) if site.receiver and site.called not in FITS else []
    return Data(calls[0].arguments[0], crash.observe(calls[0].arguments[0])) if calls else None


def before_split(crash: Crash, data: Data) -> Data:
    """The argument of `train_test_split` that this is a part of, so that one change reaches all parts."""
    made = data.made
    if made.called != "train_test_split" or len(made.part) != 1 or type(made.part[0]) is not int:
        return data
    whole = made.arguments[made.part[0] // 2]
    value = crash.observe(whole)
    return data if value is UNKNOWN else before_split(crash, Data(whole, value))


def whole_table(crash: Crash, data: Data) -> Data:
    """The frame that the data was made from, through scalers and from before the split."""
    table = table_behind(crash, before_split(crash, data))
    whole = before_split(crash, table)
    return table if whole is table else table_behind(crash, whole)


def definition(data: Data) -> Expr:
    """The place for a change that all users of the data should get: the right side of its assignment."""
    steps = data.expr.aliases()
    whole = [step for step in steps if not step.part and isinstance(step.node, ast.expr)]
    named = next((step for step in whole if not isinstance(step.node, ast.Name)), None)
    return named if named and named.scope.function in (None, data.expr.scope.function) else data.expr


def column_source(data: Data, column: Any) -> Expr | None:
    """What was last assigned to a column of this name."""
    for store in stores_before(data.expr, column) if type(column) is str else ():
        key = key_of(store).value if isinstance(store.node, ast.Subscript) else store.node.attr
        if type(key) is str and key == column:
            return names.assigned(store)
    return None
