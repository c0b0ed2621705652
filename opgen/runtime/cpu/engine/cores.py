"""Counts the cores that the process can keep busy."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

_MEMBERSHIPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def usable_cores() -> int:
    """Returns how many cores the process may use, or its CPU quota rounded up if that is less."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *map(math.ceil, _quotas())])


def _quotas() -> Iterator[float]:
    """Yields the quota in cores of each Linux control group that holds the process and has one."""
    for folder, names in _groups():
        # A group with no quota lacks the files, or has "max" or -1 in them.
        with suppress(OSError, ValueError):
            quota, period = map(int, " ".join((folder / n).read_text() for n in names).split())
            if quota > 0:
                yield quota / period


def _groups() -> Iterator[tuple[Path, tuple[str, ...]]]:
    """Yields the folder and the quota files of each of the process's groups and their ancestors.

    In a container, the root folder is the container's own group.
    """
    with suppress(OSError):
        for line in os.fsdecode(_MEMBERSHIPS.read_bytes()).splitlines():
            _, controllers, path = line.split(":", 2)
            group = PurePosixPath(path.lstrip("/"))
            for folder in (group, *group.parents):
                if not controllers:
                    yield _CGROUPS / folder, ("cpu.max",)
                elif "cpu" in controllers.split(","):
                    yield _CGROUPS / "cpu" / folder, ("cpu.cfs_quota_us", "cpu.cfs_period_us")
