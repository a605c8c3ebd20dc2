"""Refuse work that cannot fit in memory, before any of it is allocated."""

import ctypes
import os
import sys

from .cgroup import memory_quota
from .messages import Message

_UNITS = ("bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB")
_TRIFLE = 1 << 20  # bytes, which are not worth reading the limits for


def require_memory(n_bytes: float, what: str, remedy: str) -> None:
    """Raise MemoryError, reading "<what> needs <size> ...: <remedy>", if `n_bytes` cannot fit."""
    if n_bytes > _TRIFLE and n_bytes > (limit := memory_limit()):
        need = f"about {_readable(n_bytes)}" if n_bytes < 2**70 else "over 1,000 EiB"
        template = "{} needs {} of memory, and this process may use {}: {}"
        raise MemoryError(Message(template, what, need, _readable(limit), remedy))


def memory_limit() -> float:
    """Return the least of physical memory, the cgroup limit and the address-space limit."""
    if sys.platform == "win32":
        kibibytes = ctypes.c_ulonglong()
        known = ctypes.windll.kernel32.GetPhysicallyInstalledSystemMemory(ctypes.byref(kibibytes))
        return 1024 * kibibytes.value if known else sys.maxsize
    import resource

    limit = min(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), memory_quota())
    address_space = resource.getrlimit(resource.RLIMIT_AS)[0]
    return limit if address_space == resource.RLIM_INFINITY else min(limit, address_space)


def _readable(n_bytes: float) -> str:
    power = max(int(n_bytes).bit_length() - 1, 0) // 10
    return f"{n_bytes / 1024**power:.1f} {_UNITS[power]}"
