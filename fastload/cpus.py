"""How many threads this process can keep busy."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from pathlib import Path


def default_threads() -> int:
    """The CPUs that affinity and cgroup quota allow, shared among this host's ranks."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = _quotas(Path("/sys/fs/cgroup"), _words(Path("/proc/self/cgroup")))
    return max(1, min([cpus, *quotas]) // int(os.environ.get("LOCAL_WORLD_SIZE") or 1))


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []


def _quotas(mount: Path, memberships: list[str]) -> Iterator[int]:
    """The CPU limit of this process's cgroup and of each one above it, in either version."""
    for membership in memberships:
        controllers, _, group = membership.partition(":")[2].partition(":")
        if controllers and "cpu" not in controllers.split(","):
            continue
        own = Path(group.lstrip("/"))
        for folder in (mount / controllers / level for level in (own, *own.parents)):
            names = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
            limit = [word for name in names for word in _words(folder / name)]
            if len(limit) == 2 and limit[0].isdigit():
                yield math.ceil(int(limit[0]) / int(limit[1]))
