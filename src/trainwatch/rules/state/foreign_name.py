"""A name from JSON, from Python 2 or from a script means nothing in a notebook: `true`, `xrange`, `__file__`.

The patch writes what Python 3 has in its place.
"""

from __future__ import annotations

import ast

from trainwatch.evidence.code.missing_names import missing_name
from trainwatch.notebook import syntax
from trainwatch.rules import Crash, Expr, Finding, Fix, Mismatch, edits, rule

_OTHER_LANGUAGES = {"true": "True", "false": "False", "null": "None", "TRUE": "True", "FALSE": "False", "none": "None"}
_PYTHON_2 = {
    "xrange": "range",
    "raw_input": "input",
    "unicode": "str",
    "basestring": "str",
    "long": "int",
    "unichr": "chr",
}


@rule("foreign-name")
def foreign_name(crash: Crash) -> Finding | None:
    use = missing_name(crash)
    if use is None:
        return None
    name = use.node.id
    if name == "__file__":
        is_for_its_folder = any(word in use.statement.text for word in ("dirname", ".parent"))
        change = edits.replace(use, '"./notebook.ipynb"')
        return Finding(
            "A notebook has no `__file__`",
            "Python sets it only for a script or a module. A notebook starts in its own folder, which is `Path.cwd()`.",
            culprit=use,
            fixes=[Fix("Put in a file name in the working directory", [change])] if is_for_its_folder else [],
            advice="Use `Path.cwd()` for the notebook's folder.",
        )
    if _is_from_python_2(use):
        everywhere = (use.at(node) for node in ast.walk(use.source.tree) if getattr(node, "id", None) == name)
        changes = [edits.replace(each, _PYTHON_2[name]) for each in everywhere if _is_from_python_2(each)]
        fixes = [Fix(f"Write `{_PYTHON_2[name]}`", changes, is_port=True)]
        return Finding(f"{use} is `{_PYTHON_2[name]}` in Python 3", f"{use} belongs to Python 2.", use, fixes)
    new = _OTHER_LANGUAGES.get(name)
    if new is None:
        return None
    return Finding(
        f"{use} is `{new}` in Python 3",
        f"{use} belongs to other languages, such as JSON.",
        culprit=use,
        mismatches=[Mismatch.name(use, [new])],
    )


def _is_from_python_2(use: Expr) -> bool:
    """It is called or tested for, and is no variable of the function around it."""
    function = use.enclosing(ast.FunctionDef)
    is_own = function is not None and use.node.id in syntax.local_names(function.node)
    return use.node.id in _PYTHON_2 and isinstance(use.source.parents[use.node], (ast.Call, ast.Tuple)) and not is_own
