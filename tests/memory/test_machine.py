"""Control groups are folders that the tests make."""

import subprocess
import sys

import psutil
import pytest

from trainwatch.machine import ram
from trainwatch.memory.units import MIB


@pytest.fixture
def proc(tmp_path, monkeypatch):
    monkeypatch.setattr(ram, "PROC", str(tmp_path / "self"))

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return write


def test_a_limit_above_our_group_counts_and_the_page_cache_does_not(proc, tmp_path):
    proc(
        {
            "self/cgroup": "0::/pod/kernel",
            "self/mountinfo": f"30 25 0:26 / {tmp_path}/groups rw shared:4 - cgroup2 cgroup2 rw",
            "groups/pod/kernel/memory.max": "max",
            "groups/pod/memory.max": 512 * MIB,
            "groups/pod/memory.current": 500 * MIB,
            "groups/pod/memory.stat": f"anon 1\ninactive_file {150 * MIB}\nactive_file {50 * MIB}",
            "groups/pod/memory.swap.max": 0,
        }
    )
    assert ram.ram() == ram.Ram(512 * MIB, 212 * MIB, container=True)
    assert ram.spare_swap() == 0


def test_a_version_1_container_sees_its_group_at_the_mount_point(proc, tmp_path):
    proc(
        {
            "self/cgroup": "5:cpu:/docker/a1\n4:memory:/docker/a1",
            "self/mountinfo": f"40 36 0:36 /docker/a1 {tmp_path}/memory ro - cgroup cgroup rw,memory",
            "memory/memory.limit_in_bytes": 256 * MIB,
            "memory/memory.usage_in_bytes": 100 * MIB,
            "memory/memory.stat": f"inactive_file 0\ntotal_inactive_file {20 * MIB}",
        }
    )
    assert ram.ram() == ram.Ram(256 * MIB, 176 * MIB, container=True)


def test_the_cached_inodes_of_many_files_are_free_and_other_slab_is_not(proc, tmp_path):
    slab = f"slab_reclaimable {300 * MIB}\nslab_unreclaimable {20 * MIB}\nslab {320 * MIB}"
    proc(
        {
            "self/cgroup": "0::/",
            "self/mountinfo": f"30 25 0:26 / {tmp_path}/groups rw - cgroup2 cgroup2 rw",
            "groups/memory.max": 512 * MIB,
            "groups/memory.current": 510 * MIB,
            "groups/memory.stat": f"anon {150 * MIB}\ninactive_file {40 * MIB}\nactive_file 0\n{slab}",
        }
    )
    assert ram.ram().used == 170 * MIB


@pytest.mark.parametrize(("kernel_memory", "used"), [(300 * MIB, 513 * MIB), (MIB // 2, 812 * MIB), (0, 812 * MIB)])
def test_version_1_takes_kernel_memory_for_free_but_for_page_tables(proc, tmp_path, kernel_memory, used):
    proc(
        {
            "self/cgroup": "4:memory:/",
            "self/mountinfo": f"40 36 0:36 / {tmp_path}/memory ro - cgroup cgroup rw,memory",
            "memory/memory.limit_in_bytes": 832 * MIB,
            "memory/memory.usage_in_bytes": 832 * MIB,
            "memory/memory.kmem.usage_in_bytes": kernel_memory,
            "memory/memory.stat": f"total_rss {512 * MIB}\ntotal_inactive_file {20 * MIB}",
        }
    )
    assert ram.ram().used == used


def test_without_proc_psutil_answers(proc):
    assert (ram.ram().total, ram.ram().container) == (psutil.virtual_memory().total, False)
    assert ram.resident() == pytest.approx(psutil.Process().memory_info().rss, rel=0.05)
    code = "data = b'x' * 2**26; print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        count, size = ram.workers()
        child.communicate(b"\n")
    assert count >= 1 and size > 64 * MIB
