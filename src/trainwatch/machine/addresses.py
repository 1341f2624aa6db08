"""The limit on the address space that `ulimit -v` sets."""

from __future__ import annotations

import psutil

from trainwatch.machine import ram


def spare_addresses() -> int | None:
    """None without a limit. Only Linux and FreeBSD have one."""
    process = psutil.Process()
    if hasattr(psutil, "RLIMIT_AS") and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        return int(max(limit - process.memory_info().vms, 0))
    return None


def has_spare_addresses(size: int) -> bool:
    spare = spare_addresses()
    return spare is None or spare >= size


def free_ram() -> int:
    """The address space may end before the RAM does."""
    spare, available = spare_addresses(), ram.ram().available
    return available if spare is None else min(spare, available)
