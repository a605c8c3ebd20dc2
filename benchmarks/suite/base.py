"""What the asv benchmarks have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from srmvec._utils.threads import resolve_threads, single_blas

from . import datasets


class Workload(ABC):
    """A call whose time and peak memory asv measures, for each combination of `params`."""

    # One call to each setup, since a call may fill a cache or converge in place.
    number = 1
    warmup_time = 0
    timeout = 300

    @abstractmethod
    def prepare(self, *params: Any) -> Callable[[], Any]:
        """Do what is not to be timed, and return the call."""

    def setup(self, *params: Any) -> None:
        """Prepare the call."""
        self.call = single_blas()(self.prepare(*params))

    def time_call(self, *_: Any) -> None:
        """Measure the call's time."""
        self.call()

    def peakmem_call(self, *_: Any) -> None:
        """Measure the process's peak memory, preparation included."""
        self.call()


def views_of(storage: str, n: int, u: int = 10) -> list[Any]:
    """Return "dense" or "sparse" views of n objects in u clusters."""
    if storage == "dense":
        return datasets.synthetic(n, u)[0]
    return datasets.text_like(n, 3, 5_000, u, 0)[0]


def require_threads(n_threads: int) -> None:
    """Skip a benchmark that would run on fewer threads than it names, as after a fork."""
    if resolve_threads(n_threads) < n_threads:
        raise NotImplementedError("threads need OpenMP, and asv's spawn launch method")
