"""Decide how kernels run: on how many threads, for how long, and with BLAS adding none."""

import math
import os
import platform
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that threadpoolctl can find it)
from threadpoolctl import ThreadpoolController

from .._kernels.build_info import AVX2_DISPATCH, OPENMP
from .._process import IMPORTING_PROCESS
from .memory import cpu_quota
from .messages import check_whole

SLOW = 20  # flops that BLAS does in the time of one step of a loop over scattered entries
_MOST_THREADS = 64  # as many as the OpenBLAS in SciPy's wheels is built to serve
_FLOPS_PER_CALL = 4e9  # a fraction of a second on one core
_ROWS_PER_PIECE = 1000  # at the least. With fewer, threads mostly wait for the GIL

_lock = threading.Lock()
_holders: list[int] = []  # one thread identifier per open `single_blas`
_before: list[int] = []  # the threads of each BLAS before the first holder came

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def resolve_threads(n_threads: int | None) -> int:
    """Return the number of threads to run; None or -1 asks for all that the process may use."""
    is_all = n_threads is None or n_threads == -1
    count = _available_threads() if is_all else check_whole("n_threads", n_threads, 1)
    # GNU OpenMP hangs in a forked child if the parent had started its threads.
    if not OPENMP or os.getpid() != IMPORTING_PROCESS:
        return 1
    return min(count, _MOST_THREADS)


def _available_threads() -> int:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    asked = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if asked.isdecimal() and int(asked) > 0:
        cores = min(cores, int(asked))
    # A limit that the user set through threadpoolctl.
    limits = [library.num_threads for library in _libraries("openmp")]
    return math.ceil(min(cores, cpu_quota(), *limits))


def show_config() -> None:
    """Print the versions, the OpenMP support, the default thread count and the BLAS in use."""
    print(f"srmvec: {version('srmvec')}")
    print(f"Python: {platform.python_version()} on {platform.system()} {platform.machine()}")
    print(f"NumPy: {version('numpy')}")
    print(f"SciPy: {version('scipy')}")
    print(f"OpenMP: {f'yes ({OPENMP})' if OPENMP else 'no, this is a serial build'}")
    print(f"AVX2 dispatch: {'yes' if AVX2_DISPATCH else 'no'}")
    print(f"Threads: {resolve_threads(None)}")
    libraries = _libraries("blas")
    for blas in libraries:
        print(f"BLAS: {blas.internal_api} {blas.version} ({blas.filepath})")
    if not libraries:
        print("BLAS: none that threadpoolctl can control")


def short_slices(count: int, flops_each: float) -> list[slice]:
    """Split `count` items evenly among kernel calls that are short enough to let Ctrl-C in.

    The split ignores the thread count, so sums over it are the same on any number of threads.
    """
    return even_slices(count, min(math.ceil(count * flops_each / _FLOPS_PER_CALL), count))


def shared_slices(count: int) -> list[slice]:
    """Split some thousands of rows into pieces for threads, in the same way for any number."""
    return even_slices(count, 2 * (count // (2 * _ROWS_PER_PIECE)) or 1)


def even_slices(count: int, pieces: int) -> list[slice]:
    """Split `count` items into so many pieces of nearly one length."""
    return [slice(count * k // pieces, count * (k + 1) // pieces) for k in range(pieces)]


def in_threads(
    work: Callable[[_Item], _Result], items: Iterable[_Item], n_threads: int
) -> Iterator[_Result]:
    """Yield the result for each item, in order. After Ctrl-C, no further item is begun."""
    if n_threads == 1 or len(items := list(items)) == 1:
        yield from map(work, items)
    else:
        with ThreadPoolExecutor(n_threads) as pool:
            yield from pool.map(work, items)


def two_at_a_time(calls: Sequence[Callable[[], Any]], n_threads: int) -> list[Any]:
    """Make unlike calls, each of which may use `inner_threads`, and return their results.

    This thread makes the first, which should be the longest, and then any that another thread has
    not begun. So the first can be interrupted, and warns at the user's line.
    """
    if n_threads == 1:
        return [call() for call in calls]
    pool = ThreadPoolExecutor(1)
    try:
        waiting = {k: pool.submit(calls[k]) for k in range(1, len(calls))}
        made = {0: calls[0]()}
        made |= {k: calls[k]() for k in waiting if waiting[k].cancel()}
        return [made[k] if k in made else waiting[k].result() for k in range(len(calls))]
    finally:
        pool.shutdown(cancel_futures=True)


def inner_threads(n_threads: int) -> int:
    """Return the threads that each of two calls may use."""
    return max(n_threads // 2, 1)


@contextmanager
def single_blas() -> Iterator[None]:
    """Hold BLAS at one thread. The limit is process-wide, so the last to leave lifts it."""
    holder = threading.get_ident()
    with _lock:
        if not _holders:
            _before[:] = [library.num_threads for library in _libraries("blas")]
            _set_blas([1] * len(_before))
        _holders.append(holder)
    try:
        yield
    finally:
        with _lock:
            _holders.remove(holder)
            if not _holders:
                _set_blas(_before)


def _set_blas(counts: list[int]) -> None:
    for library, count in zip(_libraries("blas"), counts, strict=True):
        # From threadpoolctl 3.8, OpenBLAS heeds only the thread that set it first, until that lets
        # go. But the last holder to leave is often not the first that came.
        let_go = getattr(library, "clear_controlling_thread", lambda force: None)
        let_go(force=True)
        library.set_num_threads(count)
        let_go(force=True)


@cache
def _libraries(api: str) -> list[Any]:
    return ThreadpoolController().select(user_api=api).lib_controllers


def _forget_other_threads() -> None:
    """Only the forking thread lives on in a child, so no other will release what it held."""
    global _lock
    _lock = threading.Lock()
    was_held = bool(_holders)
    _holders[:] = [holder for holder in _holders if holder == threading.get_ident()]
    if was_held and not _holders:
        _set_blas(_before)


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_forget_other_threads)
