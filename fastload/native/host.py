"""The CPUs and memory that this process may use."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from pathlib import Path

from fastload.libraries import _torch

_MOUNT, _MEMBERSHIPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def default_threads() -> int:
    """The CPUs that affinity and cgroup quota allow, shared among this host's ranks."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = _quotas(_MOUNT, _words(_MEMBERSHIPS))
    return max(1, min([cpus, *quotas]) // _local_ranks())


def _local_ranks() -> int:
    """Where the launcher does not say, a host is taken to have a rank for each GPU."""
    if given := os.environ.get("LOCAL_WORLD_SIZE"):
        return int(given)
    world = (_torch.rank_and_world() or (0, 1))[1]
    return min(world, _torch.gpu_count() or world) if world > 1 else 1


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []


def memory() -> int:
    """The host's bytes, or its cgroup's limit if that is less."""
    files = ["memory.max"], ["memory.limit_in_bytes"]
    limits = (words[0] for words in _limits(_MOUNT, _words(_MEMBERSHIPS), "memory", *files))
    return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *limits])


def _quotas(mount: Path, memberships: list[str]) -> Iterator[int]:
    files = ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
    for quota, period in _limits(mount, memberships, "cpu", *files):
        yield math.ceil(quota / period)


def _limits(
    mount: Path, memberships: list[str], controller: str, v2_files: list[str], v1_files: list[str]
) -> Iterator[list[int]]:
    """The numbers that are set for this process's cgroup, and for each one above it."""
    for membership in memberships:
        controllers, _, group = membership.partition(":")[2].partition(":")
        if controllers and controller not in controllers.split(","):
            continue
        own, files = Path(group.lstrip("/")), v1_files if controllers else v2_files
        for folder in (mount / controllers / level for level in (own, *own.parents)):
            words = [word for name in files for word in _words(folder / name)]
            if words and all(word.isdigit() for word in words):
                yield list(map(int, words))
