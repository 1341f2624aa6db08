"""Torch's cache has room enough, but in pieces that are each too small for the request."""

from __future__ import annotations

import os
import sys

from trainwatch.memory.shortage.request import Shortage
from trainwatch.model.phrases import format_bytes
from trainwatch.rules import Crash, Finding
from trainwatch.rules.memory import memory_rule


@memory_rule("fragmented-cache")
def fragmented_cache(crash: Crash, shortage: Shortage) -> Finding | None:
    cached = shortage.cached or 0
    if not shortage.requested or cached < max(shortage.requested, shortage.capacity / 8):
        return None
    return Finding(
        f"torch has {format_bytes(cached)} unused on {shortage.device}, "
        f"but no piece of {format_bytes(shortage.requested)}",
        f"Tensors held {format_bytes(shortage.held)}. The rest of torch's memory lies in gaps between them, "
        "as happens when sizes vary from step to step. `empty_cache` cannot return such gaps.",
        evidence=shortage.facts,
        advice=_advice(crash, shortage),
    )


def _advice(crash: Crash, shortage: Shortage) -> str:
    if setting := _setting(crash, shortage):
        return f"Restart the kernel, and run {setting}. Padding batches to a few sizes also helps."
    return "Restart the kernel, and pad the batches to a few sizes."


def _setting(crash: Crash, shortage: Shortage) -> str:
    """Empty where no setting of the allocator is known to help, or where it is in force already."""
    is_rocm = "HIP out of memory" in crash.message
    variable = "PYTORCH_HIP_ALLOC_CONF" if is_rocm else "PYTORCH_CUDA_ALLOC_CONF"
    command, newer, older = "`%env {}={}` before importing torch", "expandable_segments:True", "max_split_size_mb:128"
    can_expand = sys.platform != "win32" and not is_rocm  # ROCm can from its release 7 only
    given = os.environ.get(variable) or os.environ.get("PYTORCH_ALLOC_CONF", "")
    if not shortage.device.startswith("cuda") or (newer if can_expand else "max_split_size_mb") in given:
        return ""
    if can_expand:
        return f"{command.format(variable, newer)} (before torch 2.1: `{older}`)"
    return command.format(variable, older)
