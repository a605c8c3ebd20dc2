"""How like its nearest landmark an object is.

In many dimensions every object is about as far from the clusters' means, so that only this can
tell a one-off, or a new kind.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse as sp

from .._features import Features
from .._graph import Learned
from .._utils import Rows, nearest_similarity, side_by_side

# Of the usual likeness. On short texts, less misses most one-offs, and more adds mostly others.
_ONE_OFF = 0.55
_FENCE = 1.5  # Tukey's, in interquartile ranges. It spares the shallow cells of sparse counts
_UNSEEN = 0.7  # of the usual likeness, for an object that also falls short of nearly all landmarks
_RARE = 0.01
_RAMP = (0.8, 1.2)  # times the least likeness, over which an object ceases to be an outlier


def likeness_of(features: Features, views: Sequence[Rows], links: sp.csr_array) -> np.ndarray:
    """Return each object's greatest similarity to a landmark that it draws on, from 0 to 1."""
    return _likeness(side_by_side(views, features.weights), features.joint, links, 1)


def landmark_likeness(learned: Learned, n_threads: int) -> np.ndarray:
    """Return how like each landmark is to its nearest other; 0 for a precomputed matrix."""
    features = learned.features
    m = features.n_landmarks
    if not features.views:
        return np.zeros(m)
    rows = features.packed(n_threads)
    return _likeness(rows, rows, learned.graph.links[:m], n_threads)


def least_for_landmarks(likeness: np.ndarray, labels: np.ndarray, u: int) -> np.ndarray:
    """Return, for each cluster, the likeness below which a member is a one-off.

    It is far below what is usual both in all the data and in that cluster, which may be diffuse.
    """
    lower, median, upper = np.quantile(likeness, [0.25, 0.5, 0.75])
    least = np.full(u, min(_ONE_OFF * median, lower - _FENCE * (upper - lower)))
    for k in np.unique(labels):
        least[k] = min(least[k], _ONE_OFF * np.median(likeness[labels == k]))
    return least


def least_for_others(likeness: np.ndarray) -> float:
    """Return a likeness that hardly any landmark falls short of.

    The landmarks themselves cannot be held to it, since some would fall short in any data.
    """
    return float(min(np.quantile(likeness, _RARE), _UNSEEN * np.median(likeness)))


def shortfall(likeness: np.ndarray, least: np.ndarray) -> np.ndarray:
    """Rate from 0 to 1 how far each object is below its `least` likeness."""
    ratios = np.divide(likeness, least, out=np.full(len(likeness), np.inf), where=least > 0)
    return np.interp(ratios, _RAMP, (1, 0))


def _likeness(rows: Rows, landmarks: Rows, links: sp.csr_array, n_threads: int) -> np.ndarray:
    lengths = np.maximum(rows.squared_norms(), 1e-9)  # less than 1, where views are imputed
    nearest = nearest_similarity(rows, landmarks, links, n_threads)
    return np.minimum(nearest / lengths, 1).astype(float)
