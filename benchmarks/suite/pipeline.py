"""Each stage of the method, and the whole fit, through the public functions."""

from collections.abc import Callable
from functools import partial
from typing import Any

import srmvec
from srmvec.metrics import ari

from . import datasets, fits
from .base import Workload, require_threads, views_of

Call = Callable[[], Any]


class AffinityStage(Workload):
    """From the views to the affinity."""

    param_names = ("storage", "n")
    params = (("dense", "sparse"), (1_000, 5_000))

    def prepare(self, storage: str, n: int) -> Call:
        """Draw the views."""
        return partial(srmvec.learn_affinity, views_of(storage, n))


class ChartStage(Workload):
    """From the affinity to the chart, eigenvectors included."""

    param_names = ("u", "told")
    params = ((5, 30), (True, False))

    def prepare(self, u: int, told: bool) -> Call:
        """Learn a fresh affinity, since one that has been charted keeps its eigenvectors."""
        affinity = srmvec.learn_affinity(views_of("dense", 3_000, u))
        return partial(srmvec.decision_chart, affinity, n_clusters=u if told else None)


class PartitionStage(Workload):
    """From the centres to the masses, on the candidates that the chart left."""

    param_names = ("u", "focal_sets")
    params = ((4, 8), ("full", "pairs", "singletons"))

    def prepare(self, u: int, kind: str) -> Call:
        """Find the centres."""
        affinity = srmvec.learn_affinity(views_of("dense", 2_000, u))
        centers = srmvec.decision_chart(affinity, n_clusters=u).centers
        return partial(srmvec.credal_partition, affinity, centers, focal_sets=kind)


class WholeFit(Workload):
    """An untold fit. The largest is beyond `max_landmarks`."""

    param_names = ("data", "threads")
    params = ((("dense", 2_000), ("dense", 30_000), ("sparse", 2_000)), (1, 2))

    def prepare(self, data: tuple[str, int], threads: int) -> Call:
        """Draw the views."""
        require_threads(threads)
        return partial(srmvec.cluster, views_of(*data), n_threads=threads)


class GraphKinds(Workload):
    """From the views to each kind of graph."""

    param_names = ("graph",)
    params = (("auto", "neighbors", "subspaces"),)

    def prepare(self, graph: str) -> Call:
        """Draw the views."""
        return partial(srmvec.learn_affinity, views_of("dense", 5_000), graph=graph)


class LargeSets:
    """An untold fit of real data. Without the data, it is skipped."""

    param_names = ("data",)
    params = (("Hdigit.mat", "clinc150-22500.npz", "MIBI-breast-DCIS.mat", "hashtags-BAL.mat"),)
    timeout = 300

    def setup(self, name: str) -> None:
        """Read the data."""
        if not (path := fits.DATA / "large" / name).is_file():
            raise NotImplementedError(f"there is no {path}: set SRMVEC_DATA")
        self.views, self.truth = datasets.load(path, 0)

    def time_fit(self, _: str) -> None:
        """Fit once."""
        srmvec.cluster(self.views, progress=False)

    def track_ari(self, _: str) -> float:
        """Score one fit."""
        return ari(self.truth, srmvec.cluster(self.views, progress=False).labels)
