"""The code uses a name of TensorFlow 1 that is now only under `tf.compat.v1`.

Much of that works only with graphs and sessions, so there is no patch. A name with a new home, such as `tf.log`,
gets one from `relocated-name`.
"""

from __future__ import annotations

import re

from trainwatch.evidence.code.access import failed_access
from trainwatch.evidence.code.homes import submodule_with
from trainwatch.evidence.imports.whereabouts import version_name
from trainwatch.repair.remedies.pins import with_pins
from trainwatch.repair.rewriting.imports import reference
from trainwatch.rules import Crash, Finding, rule
from trainwatch.values import UNKNOWN, fields, resolve


@rule("tensorflow-one")
def tensorflow_one(crash: Crash) -> Finding | None:
    access = failed_access(crash)
    path = access and re.fullmatch(r"tensorflow(?:\._api\.v2)?((?:\.\w+)*)", str(fields(access.value).get("__name__")))
    if not access or not path:
        return None
    use, name = access.expr, access.expr.node.attr
    kept = f"compat.v1{path[1]}.{name}"
    if resolve(f"tensorflow.{kept}") is UNKNOWN or submodule_with(access.value, name):
        return None
    new = f"{reference(use, 'tensorflow', [])}.{kept}"
    finding = Finding(
        f"{use} is from TensorFlow 1, and {version_name('tensorflow')} has it only as `{new}`",
        "This is a version problem. Much of `compat.v1` works only with graphs and sessions, so no edit is offered.",
        use,
        advice="Port this code to TensorFlow 2, or run it with `tf.compat.v1` after `disable_eager_execution()`.",
    )
    return with_pins(crash, finding, "tensorflow")
