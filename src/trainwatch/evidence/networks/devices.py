"""The device that a value is on, and the user's names for it."""

from __future__ import annotations

import ast
import re
import sys
from typing import Any

from trainwatch.libraries import placement
from trainwatch.libraries.pytorch import registered
from trainwatch.machine import devices
from trainwatch.origin.expr import Expr
from trainwatch.values import MODULE, TENSOR, is_a

_GPU_NAME = re.compile(r"(?:cuda|mps)(?::\d*)?")


def names_a_gpu(node: ast.AST) -> bool:
    """`"cuda:0"`, or `f"cuda:{index}"`."""
    text = node.values[0] if isinstance(node, ast.JoinedStr) and node.values else node
    return isinstance(text, ast.Constant) and type(text.value) is str and bool(_GPU_NAME.fullmatch(text.value))


def device_variable(where: Expr, device: str) -> str | None:
    """A global that names this device, such as `DEVICE`, and that no local hides."""
    for name, value in where.scope.globals.items():
        is_device = is_a(value, "torch.device") or (type(value) is str and "dev" in name.lower())
        is_hidden = name in (where.scope.locals or {}) and (where.scope.locals or {})[name] is not value
        is_this_one = is_device and str(value) in (device, device.removesuffix(":0"))
        if is_this_one and not name.startswith("_") and not is_hidden:
            return name
    return None


def device_of(value: Any) -> str | None:
    """Of a tensor, or of a module's first weight. It reads no value, so it is safe after a device-side assert."""
    if is_a(value, TENSOR):
        return placement.device_of(value)
    if is_a(value, MODULE):
        return next(filter(None, map(device_of, registered(value).values())), None)
    return None


def why_no_gpu() -> tuple[str, str]:
    """The end of a title, and the advice."""
    gpus = devices.gpus()
    if sys.modules["torch"].backends.cuda.is_built():
        return "torch finds none and has only the CPU", gpus.why_none or "The driver is older than this torch needs."
    if gpus.found:
        return f"this torch is a CPU-only build, although the machine has a {gpus.found[0].model}", (
            "Install a CUDA build of torch, and restart the kernel."
        )
    return "this torch is a CPU-only build", "Run on the CPU, or on a machine with a GPU and a CUDA build of torch."
