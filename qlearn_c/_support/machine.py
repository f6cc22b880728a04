"""The memory and cores that this process may use, which a container can hold below the host's."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path

if sys.platform == "linux":
    import resource

_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def _groups(controller: str) -> Iterator[Path]:
    """The folders of this process's control groups, version 1 or 2, and of their ancestors."""
    with contextlib.suppress(OSError):
        for line in _MEMBERSHIP.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                own = Path(path.lstrip("/"))
                mount = _CGROUPS / controller if controllers else _CGROUPS
                yield from (mount / each for each in (own, *own.parents))


def _limit(folder: Path, *names: str) -> float:
    """A file's number, or a quota over its period. No file, `max` and -1 all mean no limit."""
    try:
        quota, *period = (int(w) for name in names for w in (folder / name).read_text().split())
    except (OSError, ValueError):
        return math.inf
    return quota / math.prod(period) if quota > 0 else math.inf


def _installed_memory() -> int:
    if sys.platform == "win32":
        status = (ctypes.c_uint64 * 8)(64)  # a MEMORYSTATUSEX, which starts with its own size
        ctypes.windll.kernel32.GlobalMemoryStatusEx(status)
        return int(status[1])
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


@functools.cache
def _physical_memory() -> int:
    names = ("memory.max", "memory.limit_in_bytes")
    limits = [_limit(folder, name) for folder in _groups("memory") for name in names]
    return int(min([_installed_memory(), *limits]))


def _address_space_left() -> float:
    """Returns the bytes that `ulimit -v` and `ulimit -d` still allow."""
    if sys.platform != "linux":  # macOS does not enforce them, and Windows has none
        return math.inf
    left = math.inf
    for kind, column in ((resource.RLIMIT_AS, 0), (resource.RLIMIT_DATA, 5)):
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            pages = int(Path("/proc/self/statm").read_text().split()[column])
            left = min(left, max(0, limit - pages * resource.getpagesize()))
    return left


def memory() -> int:
    """Returns the most bytes that a job may take."""
    return int(min(_physical_memory(), _address_space_left()))


@functools.cache
def _cpu_quota() -> float:
    files = (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"])
    return min((_limit(g, *names) for g in _groups("cpu") for names in files), default=math.inf)


def cores() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return math.ceil(min(usable or 1, _cpu_quota()))
