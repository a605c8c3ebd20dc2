"""The fitted state of a result: whole, for saving; or as a function that places new objects."""

from typing import NamedTuple

import numpy as np
from scipy import sparse as sp

from .._affinity import Learned
from .._features import match_views
from .._input import Views
from .._knowledge import Knowledge
from .._partition import Model, predict_masses
from .._runtime import check_type, single_blas
from .affinity import Affinity
from .chart import DecisionChart
from .clustering import Clustering
from .partition import CredalPartition


class FittedState(NamedTuple):
    """What a result holds beyond its public attributes."""

    learned: Learned
    model: Model
    knowledge: Knowledge
    contradicted: np.ndarray


def fitted_state(result: Clustering) -> FittedState:
    """Return what saving needs."""
    check_type("result", result, Clustering)
    return FittedState(
        result.affinity._learned, result._model, result._knowledge, result._contradicted
    )


def restore(
    state: FittedState,
    centers: np.ndarray,
    chart: DecisionChart,
    partition: CredalPartition,
    *derived: np.ndarray | None,
) -> Clustering:
    """Undo `fitted_state`. `derived` are the linkage, stability and valleys, or None for each."""
    affinity = Affinity._of(state.learned, chart.ids)
    return Clustering(centers, affinity, chart, partition, *state[1:], *derived)


class Predictor(NamedTuple):
    """Gives masses to new objects."""

    learned: Learned
    model: Model

    def __call__(
        self, views: Views, n_threads: int, progress: bool | None, *, check_cohort: bool = True
    ) -> sp.csr_array:
        with single_blas():
            return predict_masses(*self, views, n_threads, progress, check_cohort=check_cohort)

    def check(self, views: Views) -> None:
        """Refuse views that are not the fitted ones."""
        match_views(self.learned.features, views)

    def portable(self) -> "Predictor":
        """Keep only what new objects need, to be sent to another process."""
        return Predictor(self.learned.of_landmarks(), self.model)


def predictor(result: Clustering) -> Predictor:
    """Return what `predict` and `srmvec.distributed` need."""
    state = fitted_state(result)
    if not state.learned.features.views:
        raise ValueError("a result from a precomputed matrix has no views to compare objects in")
    return Predictor(state.learned, state.model)
