"""Read the limits that a container or a batch scheduler sets through Linux control groups."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

_MOUNT = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")


def cpu_quota() -> float:
    """Return how many CPUs' worth of time the process may use; infinite if unlimited."""
    quotas = _read("", "cpu.max"), _read("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    return min((time / period for found in quotas for time, period in found), default=math.inf)


def memory_quota() -> float:
    """Return how many bytes the process may use; infinite if unlimited."""
    quotas = _read("", "memory.max"), _read("memory", "memory.limit_in_bytes")
    return min((size for found in quotas for (size,) in found), default=math.inf)


def _read(controller: str, *files: str) -> Iterator[list[int]]:
    """Yield the numbers in `files` for our group and each ancestor that sets a limit.

    Version 2 of control groups has one hierarchy, whose controller is "".
    """
    lines = _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else []
    for _, controllers, path in (line.split(":", 2) for line in lines):
        if controller in controllers.split(","):
            group = PurePosixPath(path.lstrip("/"))
            for folder in (_MOUNT / controller / level for level in (group, *group.parents)):
                with suppress(OSError):
                    words = " ".join((folder / name).read_text() for name in files).split()
                    if words[0].isdigit():  # no limit reads "max" or "-1"
                        yield [int(word) for word in words]
