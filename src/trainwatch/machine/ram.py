"""Host RAM: what this process and its workers hold, and how much is left before the system kills one of them."""

from __future__ import annotations

import functools
import os
import re
from dataclasses import dataclass
from pathlib import Path

import psutil

PROC = "/proc/self"
# Mapped files up to this size are taken for the libraries' code. The rest is data, which the system drops at need.
_LIBRARIES = 256 * 2**20
_BYTES_PER_TABLE_BYTE = 512  # an entry of 8 bytes maps a page of 4 KiB


@dataclass(frozen=True)
class Ram:
    total: int
    available: int
    container: bool = False  # whether a cgroup sets the total

    @property
    def used(self) -> int:
        return self.total - self.available


def ram() -> Ram:
    """The machine's RAM, or the container's where that is less."""
    machine = psutil.virtual_memory()
    total, available = machine.total, machine.available
    for group in _groups(PROC):
        limit = group.limit()
        if limit is not None and limit < machine.total:
            total, available = min(total, limit), min(available, max(limit - group.usage(), 0))
    return Ram(total, available, total < machine.total)


def spare_swap() -> int:
    """The swap that this process may still use."""
    try:
        free = psutil.swap_memory().free
    except (OSError, RuntimeError):  # Windows with its performance counters off
        return 0
    allowed = (group.spare_swap() for group in _groups(PROC))
    return min([free, *(spare for spare in allowed if spare is not None)])


def most_at_once() -> int:
    """No larger request can be met, however much is freed: all RAM and swap, or the limit on the address space."""
    most = psutil.virtual_memory().total + spare_swap()
    if hasattr(psutil, "RLIMIT_AS") and (limit := psutil.Process().rlimit(psutil.RLIMIT_AS)[0]) > 0:
        return min(most, limit)
    return most


def resident() -> int:
    """This process's RSS, less the data files that it has mapped. It takes microseconds."""
    fields = _text(f"{PROC}/statm").split()
    if not fields:
        return psutil.Process().memory_info().rss
    page = os.sysconf("SC_PAGE_SIZE")
    rss, shared = int(fields[1]) * page, int(fields[2]) * page
    if shared <= _LIBRARIES:
        return rss
    return rss - max(_table(f"{PROC}/status").get("RssFile", 0) * 1024 - _LIBRARIES, 0)


def may_have_workers() -> bool:
    """It takes a microsecond. Where the system cannot tell so quickly, the answer is yes."""
    try:
        if hasattr(os, "waitid"):  # raises at once where there is no child, and reaps none
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except OSError:
        return False
    return True


def workers() -> tuple[int, int]:
    """How many child processes there are, and what they add to `resident()`.

    A forked worker's RSS repeats the pages that it shares with its parent, so they are counted by PSS.
    """
    try:
        children = psutil.Process().children(recursive=True) if may_have_workers() else []
    except (psutil.Error, OSError):
        return 0, 0
    if not children:
        return 0, 0
    own = _table(f"{PROC}/smaps_rollup")
    shared_with_them = (own["Anonymous"] - own["Pss_Anon"]) * 1024 if "Pss_Anon" in own else 0
    proportional, private = map(sum, zip(*map(_shares, children)))
    return len(children), max(proportional - shared_with_them, private)


def _shares(process: psutil.Process) -> tuple[int, int]:
    """Its PSS without mapped files, and what it alone holds."""
    sizes = _table(f"{os.path.dirname(PROC)}/{process.pid}/smaps_rollup")
    if "Pss_Anon" in sizes:
        return (sizes["Pss_Anon"] + sizes["Pss_Shmem"]) * 1024, sizes["Private_Dirty"] * 1024
    try:
        private = process.memory_full_info().uss  # elsewhere workers are spawned, and share little
    except (psutil.Error, OSError):  # it has just ended, or is not ours to read
        private = 0
    return private, private


@dataclass(frozen=True)
class _Group:
    """A control group, of version 1 or 2, that may limit this process."""

    folder: str
    unified: bool

    def limit(self) -> int | None:
        return self._number("memory.max" if self.unified else "memory.limit_in_bytes")

    def usage(self) -> int:
        """Without the page cache and the cached names and inodes of files, which go before anything is killed."""
        usage = self._number("memory.current" if self.unified else "memory.usage_in_bytes") or 0
        stat, prefix = _table(f"{self.folder}/memory.stat"), "" if self.unified else "total_"
        pages = stat.get(f"{prefix}inactive_file", 0) + stat.get(f"{prefix}active_file", 0)
        return max(usage - pages - self._reclaimable_slab(stat), 0)

    def _reclaimable_slab(self, stat: dict[str, int]) -> int:
        if self.unified:
            return stat.get("slab_reclaimable", 0)
        # Version 1 has one figure for all kernel memory. Of what stays, only the page tables grow with a training.
        page_tables = (stat.get("total_rss", 0) + stat.get("total_mapped_file", 0)) // _BYTES_PER_TABLE_BYTE
        return max((self._number("memory.kmem.usage_in_bytes") or 0) - page_tables, 0)

    def spare_swap(self) -> int | None:
        if self.unified:
            allowed, used = self._number("memory.swap.max"), self._number("memory.swap.current")
        else:
            both, limit = self._number("memory.memsw.limit_in_bytes"), self.limit()
            allowed = None if both is None or limit is None else both - limit
            used = _table(f"{self.folder}/memory.stat").get("total_swap")
        return None if allowed is None else max(allowed - (used or 0), 0)

    def _number(self, name: str) -> int | None:
        text = _text(f"{self.folder}/{name}").strip()
        return int(text) if text.isdigit() and int(text) < 2**62 else None  # "max" and 2**63 mean no limit


@functools.cache
def _groups(proc: str) -> tuple[_Group, ...]:
    """This process's group and those above it, as far as they set a limit."""
    groups = []
    mounts = re.findall(r"(?m)^\S+ \S+ \S+ (\S+) (\S+) .* - (cgroup2?) \S+ (\S+)$", _text(f"{proc}/mountinfo"))
    for controllers, path in re.findall(r"(?m)^\d+:([^:]*):(.*)$", _text(f"{proc}/cgroup")):
        unified = not controllers
        for root, mount, kind, options in mounts:
            if kind == "cgroup2" if unified else "memory" in controllers.split(",") and "memory" in options.split(","):
                # A container sees its own group at the mount point.
                inside = Path(os.path.relpath(path, root) if path.startswith(root) else "")
                groups += [_Group(str(mount / part), unified) for part in (inside, *inside.parents)]
    return tuple(group for group in groups if group.limit() is not None)


def _table(path: str) -> dict[str, int]:
    return {name: int(number) for name, number in re.findall(r"(?m)^(\w+):?\s+(\d+)", _text(path))}


def _text(path: str) -> str:
    """In as few system calls as can be: after each, the guard's thread has to win the GIL back from the cell."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except OSError:
        return ""
    try:
        data = os.read(descriptor, 1 << 16)
        while len(data) > 2048 and (more := os.read(descriptor, 1 << 16)):  # a long one comes page by page
            data += more
        return data.decode(errors="replace")
    except OSError:
        return ""
    finally:
        os.close(descriptor)
