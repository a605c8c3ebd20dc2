"""Each step of a fit on its own, on data that are large enough for a shortlist."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import srmvec
from srmvec._ensemble import Ensemble, best_partitions, partitions_at
from srmvec._ensemble.chart import find_peaks
from srmvec._ensemble.search import search_counts
from srmvec._features import leading_components, scale_view
from srmvec._graph.graph import candidates, reconstruct_others
from srmvec._masses import memberships_in
from srmvec._masses.stress import fit_memberships
from srmvec._params import Params
from srmvec._validation import valleys_between

from .base import Workload, views_of

Call = Callable[[], Any]

N = 6_000
U = 30


def _work() -> Ensemble:
    return srmvec.learn_affinity(views_of("dense", N, U))._ensemble


def _best_labels(work: Ensemble) -> np.ndarray:
    return partitions_at(work, U, Params(), 1)[0].labels


def _shares(work: Ensemble) -> Call:
    return partial(memberships_in, work, _best_labels(work), Params(), 1)


def _neighbours(work: Ensemble) -> Call:
    return partial(candidates, work.learned.features, work.learned.params, 1, False)


def _chart(work: Ensemble) -> Call:
    return partial(find_peaks, work, best_partitions(work, Params(), 1), "all", 5, 1)


def _stress(work: Ensemble) -> Call:
    focal = srmvec.focal_sets(U, "pairs")
    return partial(fit_memberships, _shares(work)(), focal, Params(), 1, False)


def _other_objects(work: Ensemble) -> Call:
    return partial(reconstruct_others, work.learned, work.learned.features.rows(slice(N)))


_STEPS: dict[str, Callable[[Ensemble], Call]] = {
    "components": lambda work: partial(leading_components, work.learned.features.joint),
    "neighbours": _neighbours,
    "spectrum and trees": lambda work: partial(work.forest, 1),
    "draws": lambda work: partial(search_counts, work.forest(1), 1, False),
    "chart": _chart,
    "valleys": lambda work: partial(valleys_between, work.points(), _best_labels(work)),
    "shares": _shares,
    "stress": _stress,
    "other objects": _other_objects,
}


class Step(Workload):
    """One step, on one thread, with all that it needs done before."""

    param_names = ("step",)
    params = (tuple(_STEPS),)

    def prepare(self, step: str) -> Call:
        """Learn the affinity, and run the earlier steps."""
        return _STEPS[step](_work())


class Scaling(Workload):
    """To choose, fit and apply a view's scaling."""

    param_names = ("storage",)
    params = (("dense", "sparse"),)

    def prepare(self, storage: str) -> Call:
        """Draw one view."""
        return partial(scale_view, views_of(storage, N)[0].astype(float), np.ones(N, bool), "auto")


class Placing(Workload):
    """To give new objects their masses."""

    def prepare(self) -> Call:
        """Fit the objects that are then placed."""
        views = views_of("dense", N, U)
        return partial(srmvec.predict, srmvec.cluster(views), views)
