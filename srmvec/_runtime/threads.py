"""Decide how kernels run: on how many threads, for how long, and with BLAS adding none."""

import math
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from numbers import Integral

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that threadpoolctl can find it)
from threadpoolctl import ThreadpoolController

from .._kernels.build_info import OPENMP
from .cgroup import cpu_quota

_MOST_THREADS = 64  # as many as the OpenBLAS in SciPy's wheels is built to serve
_FLOPS_PER_CALL = 4e9  # a fraction of a second on one core
_IMPORTING_PROCESS = os.getpid()

_lock = threading.Lock()
_holders: list[int] = []  # one thread identifier per open `single_blas`
_limit = ExitStack()


def resolve_threads(n_threads: int | None) -> int:
    """Return the number of threads to run; None or -1 asks for all that the process may use."""
    if n_threads is None:
        n_threads = -1
    if isinstance(n_threads, bool) or not isinstance(n_threads, Integral):
        raise TypeError(f"n_threads must be an integer or None, not {n_threads!r}")
    if n_threads < 1 and n_threads != -1:
        raise ValueError(f"n_threads must be at least 1, or None for every core, not {n_threads}")
    # GNU OpenMP hangs in a forked child if the parent had started its threads.
    if not OPENMP or os.getpid() != _IMPORTING_PROCESS:
        return 1
    return min(_available_threads() if n_threads == -1 else int(n_threads), _MOST_THREADS)


def _available_threads() -> int:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    asked = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if asked.isdecimal() and int(asked) > 0:
        cores = min(cores, int(asked))
    return math.ceil(min(cores, cpu_quota()))


def short_slices(count: int, flops_each: float) -> list[slice]:
    """Split `count` items evenly among kernel calls that are short enough to let Ctrl-C in.

    The split ignores the thread count, so sums over it are the same on any number of threads.
    """
    calls = min(math.ceil(count * flops_each / _FLOPS_PER_CALL), count)
    return [slice(count * k // calls, count * (k + 1) // calls) for k in range(calls)]


@contextmanager
def single_blas() -> Iterator[None]:
    """Hold BLAS at one thread. The limit is process-wide, so the last to leave lifts it."""
    holder = threading.get_ident()
    with _lock:
        if not _holders:
            _limit.enter_context(_blas().limit(limits=1))
        _holders.append(holder)
    try:
        yield
    finally:
        with _lock:
            _holders.remove(holder)
            if not _holders:
                _limit.close()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _forget_other_threads() -> None:
    """Only the forking thread lives on in a child, so no other will release what it held."""
    global _lock
    _lock = threading.Lock()
    _holders[:] = [holder for holder in _holders if holder == threading.get_ident()]
    if not _holders:
        _limit.close()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_forget_other_threads)
