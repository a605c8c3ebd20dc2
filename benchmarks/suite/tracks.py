"""Quality, and speed as a ratio. A benchmark is skipped if its data or its peer is absent."""

from importlib.util import find_spec

import numpy as np

import srmvec
from srmvec.metrics import nmi

from . import fits


def _source(name: str | int) -> fits.Source:
    if isinstance(name, int):
        return name
    if not (path := fits.DATA / f"{name}.mat").is_file():
        raise NotImplementedError(f"there is no {path}: set SRMVEC_DATA")
    return path


class Quality:
    """Agreement with the labels of real data."""

    param_names = ("data", "told")
    params = (("3Sources", "BBCSport", "MSRC-v5", "Handwritten"), (True, False))
    unit = "NMI"

    def setup(self, name: str, _: bool) -> None:
        """Read the data."""
        self.views, self.truth = fits.read(_source(name))

    def track_nmi(self, _: str, told: bool) -> float:
        """Score one fit."""
        count = len(np.unique(self.truth)) if told else None
        return nmi(self.truth, srmvec.cluster(self.views, n_clusters=count).labels)


class Peers:
    """A peer's time over ours."""

    param_names = ("race",)
    params = ((("spectral", "large/Hdigit"), ("coreg", "Handwritten"), ("neighbours", 50_000)),)
    unit = "times as fast"
    timeout = 300

    def setup(self, race: tuple[str, str | int]) -> None:
        """Find the peer and the data."""
        self.peer, self.source = race[0], _source(race[1])
        if find_spec(package := fits.LIBRARIES[self.peer].split(".")[0]) is None:
            raise NotImplementedError(f"{package} is not installed")

    def track_speedup(self, _: tuple[str, str | int]) -> float:
        """Tell srmvec the count if the peer is told it."""
        ours = fits.ours(self.source, self.peer != "neighbours")
        return fits.theirs(self.source, self.peer).seconds / ours.seconds


class Untold:
    """The cost of finding the number of clusters."""

    unit = "times the time"
    timeout = 300

    def setup(self) -> None:
        """Find the data."""
        self.source = _source("Handwritten")

    def track_cost(self) -> float:
        """Divide the untold time by the told time."""
        return fits.ours(self.source).seconds / fits.ours(self.source, True).seconds
