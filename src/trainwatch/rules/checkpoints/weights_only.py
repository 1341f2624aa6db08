"""`torch.load` refuses a file that holds more than tensors, as it does by default since torch 2.6.

Loading such a file can run code, so a choice is offered only for a file that this notebook has saved itself, or
one that names nothing but plain data, such as arrays and parsed arguments.
"""

from __future__ import annotations

import ast
import re
import sys

from trainwatch.rules import Crash, Expr, Finding, Mismatch, costs, rule
from trainwatch.values import path_of

_DATA = re.compile(
    r"argparse\.Namespace|types\.SimpleNamespace|collections\.(defaultdict|deque)|datetime\.\w+|pathlib\.\w*Path"
    r"|numpy\.(ndarray|dtype|_?core\.multiarray\.(_reconstruct|scalar))|builtins\.(int|float|list|dict|range|slice|frozenset)"
)


@rule("weights-only")
def weights_only(crash: Crash) -> Finding | None:
    file = crash.site.argument("f", 0)
    if crash.site.called != "load" or file is None:
        return None
    path, refused = _path(file), re.search(r"GLOBAL ([\w.]+)", crash.message)
    saves = (call for call in crash.calls("save") if (to := call.argument("f", 1)) and _path(to) == path)
    save = next(saves, None) if path else None
    is_harmless = save or (path and _names_only_data(path))
    cost = "Loading then runs whatever code the file holds, so keep this to your own files."
    return Finding(
        f"{f'`{path}`' if path else file} holds {f'a `{refused[1]}`' if refused else 'objects'}, "
        "and `torch.load` accepts only weights",
        "`weights_only=True` is the default since torch 2.6."
        + (f" The file was written in {save.where}." if save else ""),
        culprit=crash.site,
        mismatches=[Mismatch.setting(crash.site, weights_only=False).costing(costs.safety(cost))]
        if is_harmless
        else [],
        advice="If you trust the file's source, pass `weights_only=False`. It can run any code as it loads.",
    )


def _names_only_data(path: str) -> bool:
    """torch lists what the pickle names, and runs none of it."""
    try:
        named = sys.modules["torch"].serialization.get_unsafe_globals_in_checkpoint(path)
    except Exception:  # an older format, or a pickle that it cannot read
        return False
    return all(map(_DATA.fullmatch, named))


def _path(file: Expr) -> str | None:
    """Also of a file that is opened in the call, or by a `with` around it."""
    blocks = (node for node in file.source.ancestors(file.node) if isinstance(node, ast.With))
    items = (each for block in blocks for each in block.items if getattr(each.optional_vars, "id", "") == file.text)
    made = next((file.at(each.context_expr) for each in items), file)
    return path_of((made.argument("file", 0) or made).value if made.called == "open" else file.value)
