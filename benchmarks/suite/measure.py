"""Clocks and gauges: time, peak memory, the wait for Ctrl-C, and the machine they ran on."""

import pickle
import platform
import resource
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_info

from srmvec._utils.threads import resolve_threads

GIB = 1 << 30
LONG = 8.0  # seconds, beyond which a warm-up changes little
TICK = 0.01  # seconds between signals

_CHILD = """
import pickle, sys
sys.path.append(sys.argv[1])
answer, sys.stdout = sys.stdout.buffer, sys.stderr
pickle.dump(pickle.load(sys.stdin.buffer)(), answer)
answer.flush()
"""


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    """Return the seconds that one call takes, and its result."""
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def best_after(first: float, work: Callable[[], Any]) -> float:
    """Return the `first` time if it is long; else take it as a warm-up for two or three more."""
    if first > LONG:
        return first
    return min(timed(work)[0] for _ in range(2 if first > LONG / 4 else 3))


def best_in_turn(*works: Callable[[], Any], repeats: int = 7) -> list[float]:
    """Return each short work's best time. They take turns, so a busy spell slows them all."""
    times: list[list[float]] = [[] for _ in works]
    for _ in range(1 + repeats):
        for work, record in zip(works, times, strict=True):
            time.sleep(0.2)  # idle BLAS threads spin for a while, and would slow the next work
            record.append(timed(work)[0])
    return [min(record[1:]) for record in times]


def peak_gib() -> float:
    """Return the most memory that this process has had resident."""
    if sys.platform == "linux":  # where getrusage starts from the parent's peak
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / (1 << 20)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / GIB


def in_fresh_process(function: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """Call `function` in a new interpreter, so that its peak memory is its own."""
    # Not multiprocessing, whose children could not import this package when asv has loaded it.
    command = [sys.executable, "-P", "-c", _CHILD, str(Path(__file__).resolve().parents[1])]
    call = pickle.dumps(partial(function, *args, **options))
    done = subprocess.run(command, input=call, stdout=subprocess.PIPE, check=True)
    return pickle.loads(done.stdout)


class Wait:
    """The longest time that Python went without handling a signal, and where that ended."""

    def __init__(self) -> None:
        self.seconds, self.place, self._last = 0.0, "", time.perf_counter()

    def _handle(self, _: int, frame: Any) -> None:
        now = time.perf_counter()
        if now - self._last > self.seconds:
            while frame.f_back and not frame.f_globals.get("__name__", "").startswith("srmvec"):
                frame = frame.f_back
            self.seconds = now - self._last
            self.place = f"{frame.f_globals.get('__name__')}.{frame.f_code.co_name}"
        self._last = now


@contextmanager
def longest_wait() -> Iterator[Wait]:
    """Send a steady stream of signals, which Python handles just when it would handle Ctrl-C."""
    wait = Wait()
    previous = signal.signal(signal.SIGALRM, wait._handle)
    signal.setitimer(signal.ITIMER_REAL, TICK, TICK)
    try:
        yield wait
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


def machine() -> str:
    """Describe the hardware and the software in one line."""
    processor = platform.processor()
    if sys.platform == "linux":
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        processor = next((x.split(": ")[1] for x in lines if x.startswith("model name")), processor)
    pools = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
    blas = sorted({f"{pool['internal_api']} {pool['version']}" for pool in pools})
    packages = [f"{name} {version(name)}" for name in ("srmvec", "numpy", "scipy", "scikit-learn")]
    software = ", ".join([f"Python {platform.python_version()}", *packages, *blas])
    system = f"{platform.system()} {platform.machine()}"
    return f"{processor}, {resolve_threads(None)} thread(s), {system}; {software}."


def print_table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> None:
    """Print a Markdown table, each row as soon as it is measured."""
    header = list(header)
    print("|", " | ".join(header), "|")
    print("|" + "---|" * len(header), flush=True)
    for row in rows:
        print("|", " | ".join(row), "|", flush=True)
    print()
