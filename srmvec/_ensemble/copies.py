"""Clusters of identical rows, which all other steps hold as one object."""

import numpy as np

from .._graph import Learned
from .._utils import nearest_similarity

_MANY_TIMES = 10  # as many copies as nearly any other object has
_USUAL = 0.95  # the share of the objects that "nearly any other" means
_LEAST_SHARE = 0.005  # of all rows


def few_values(learned: Learned, is_one_cluster: bool) -> bool:
    """Say whether the rows repeat so few values that each is a cluster, as categories do.

    They are too few for a graph; or they form no groups, and have a column each.
    """
    copies = _copies(learned)
    n_columns = sum(view.rows.width for view in learned.features.views)
    most = max(learned.params.n_neighbors, n_columns * is_one_cluster)
    return bool(np.median(copies) > 2 and len(copies) <= most)


def with_repeated_strays(learned: Learned, labels: np.ndarray) -> np.ndarray:
    """Give a cluster to each much repeated object that is far from all others."""
    copies = _copies(learned)
    is_repeated = copies >= _MANY_TIMES * np.quantile(copies, _USUAL)
    is_repeated &= copies >= _LEAST_SHARE * copies.sum()
    if not is_repeated.any():
        return labels
    isolation = _isolation(learned)
    is_far = isolation > np.quantile(isolation[~is_repeated], _USUAL, method="lower")
    strays = np.flatnonzero(is_repeated & is_far)
    labels = labels.copy()
    labels[strays] = labels.max() + 1 + np.arange(len(strays))
    return np.unique(labels, return_inverse=True)[1]


def _copies(learned: Learned) -> np.ndarray:
    return np.bincount(learned.order.positions + 1)[1 : learned.features.n_landmarks + 1]


def _isolation(learned: Learned) -> np.ndarray:
    """Return how many times further each landmark is from its nearest than its neighbours are."""
    step = learned.graph.transitions
    rows = learned.features.packed()
    gaps = np.maximum(1 - nearest_similarity(rows, rows, step, 1), 1e-7)
    return np.where(np.diff(step.indptr) > 0, gaps / np.maximum(step @ gaps, 1e-7), np.inf)
