"""What the user's code hears from `torch.cuda` in a plan for CUDA: there is one GPU, whatever this machine has.

So it takes the branches that it would take there. Torch itself still gets the true answers.
"""

from __future__ import annotations

import contextlib
import types
from typing import Any

import torch

_PROPERTIES = types.SimpleNamespace(name="GPU", major=9, minor=0, total_memory=80 * 2**30)  # as calibrated
_ANSWERS = {
    "is_available": True,
    "is_bf16_supported": True,
    "device_count": 1,
    "current_device": 0,
    "set_device": None,
    "get_device_name": _PROPERTIES.name,
    "get_device_capability": (_PROPERTIES.major, _PROPERTIES.minor),
    "get_device_properties": _PROPERTIES,
    "mem_get_info": (_PROPERTIES.total_memory,) * 2,
    "memory_summary": "",
    "device": contextlib.nullcontext(),
}


def stand_in(module: str, name: str) -> Any:
    """None for a function or class that stays as it is."""
    if module not in ("torch.cuda", "torch.cuda.memory"):
        return None
    if name in _ANSWERS:
        return lambda *args, **kwargs: _ANSWERS[name]
    return getattr(torch, name, None) if name.endswith("Tensor") else None  # as in `x.type(torch.cuda.FloatTensor)`
