"""Refuse work that cannot fit in memory, and read the limits that a container or scheduler sets."""

import ctypes
import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from .messages import Message

_UNITS = ("bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB")
_KIBI = 1024
_TRIFLE = _KIBI**2  # bytes, which are not worth reading the limits for
_MOUNT = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")


def require_memory(n_bytes: float, what: str, remedy: str) -> None:
    """Raise MemoryError, reading "<what> needs <size> ...: <remedy>", if `n_bytes` cannot fit."""
    if n_bytes > _TRIFLE and n_bytes > (limit := memory_limit()):
        need = f"about {_readable(n_bytes)}" if n_bytes < _KIBI ** len(_UNITS) else "over 1,000 EiB"
        template = "{} needs {} of memory, and this process may use {}: {}"
        raise MemoryError(Message(template, what, need, _readable(limit), remedy))


def memory_limit() -> float:
    """Return the least of physical memory, the cgroup limit and the address-space limit."""
    if sys.platform == "win32":
        kibibytes = ctypes.c_ulonglong()
        known = ctypes.windll.kernel32.GetPhysicallyInstalledSystemMemory(ctypes.byref(kibibytes))
        return _KIBI * kibibytes.value if known else sys.maxsize
    import resource

    limit = min(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), memory_quota())
    address_space = resource.getrlimit(resource.RLIMIT_AS)[0]
    return limit if address_space == resource.RLIM_INFINITY else min(limit, address_space)


def _readable(n_bytes: float) -> str:
    power = int(math.log(max(n_bytes, 1), _KIBI))
    return f"{n_bytes / _KIBI**power:.1f} {_UNITS[power]}"


def cpu_quota() -> float:
    """Return how many CPUs' worth of time the process may use; infinite if unlimited."""
    version_1 = _limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    return min([math.inf, *_limits("", "cpu.max"), *version_1])


def memory_quota() -> float:
    """Return how many bytes the process may use; infinite if unlimited."""
    return min([math.inf, *_limits("", "memory.max"), *_limits("memory", "memory.limit_in_bytes")])


def _limits(controller: str, *files: str) -> Iterator[float]:
    """Yield the limit of our Linux control group and each ancestor: an amount, per any period.

    Version 2 has one hierarchy, whose controller is "".
    """
    lines = _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else []
    for _, controllers, path in (line.split(":", 2) for line in lines):
        if controller in controllers.split(","):
            group = PurePosixPath(path.lstrip("/"))
            for folder in (_MOUNT / controller / level for level in (group, *group.parents)):
                with suppress(OSError):
                    amount, *period = " ".join((folder / f).read_text() for f in files).split()
                    if amount.isdigit():  # no limit reads "max" or "-1"
                        yield int(amount) / int(period[0] if period else 1)
