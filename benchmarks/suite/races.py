"""The outcome of timing our code beside a peer."""

from typing import NamedTuple


class Race(NamedTuple):
    """Our seconds, the other side's seconds, and the peak memory of both in GiB."""

    ours: float
    theirs: float
    peak: float
