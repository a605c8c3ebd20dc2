"""Spherical k-means from given centres."""

import numpy as np
from scipy import sparse as sp

from .rows import unit_rows

_ROUNDS = 10


def kmeans(z: np.ndarray, centers: np.ndarray, refine: bool) -> np.ndarray:
    """Join each object to its nearest centre or, with `refine`, to the nearest cluster's mean."""
    own = np.arange(len(centers))
    prototypes, labels = z[centers], np.full(len(z), -1)
    for turn in range(_ROUNDS * refine + 1):
        before, labels = labels, (z @ prototypes.T).argmax(axis=1)
        labels[centers] = own
        if turn == _ROUNDS * refine or (labels == before).all():
            break
        prototypes = mean_directions(z, labels)
    return labels


def mean_directions(z: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the unit mean of each cluster."""
    return unit_rows(cluster_sums(z, labels))


def cluster_sums(z: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the sum of each cluster's rows."""
    n, count = len(z), labels.max() + 1
    return sp.csc_array((np.ones(n, z.dtype), labels, np.arange(n + 1)), (count, n)) @ z
