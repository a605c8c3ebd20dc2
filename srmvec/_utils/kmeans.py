"""Spherical k-means from given centres."""

import numpy as np
from scipy import sparse as sp

from .._kernels.lloyd import add_rows, nearest_linked, nearest_of_all
from .rows import kernel_parts, unit_rows
from .threads import short_slices

_ROUNDS = 10
_REFINING_ROUNDS = 4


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


def cluster_means(z: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the mean of each cluster's rows, as float32. No cluster may be empty."""
    return cluster_sums(z, labels) / np.bincount(labels)[:, None].astype(np.float32)


def cluster_sums(z: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the sum of each cluster's rows, as float32."""
    sums = np.zeros((labels.max() + 1, z.shape[1]), np.float32)
    add_rows(np.ascontiguousarray(z, np.float32), labels.astype(np.intp, copy=False), sums)
    return sums


def nearest_prototypes(z: np.ndarray, prototypes: np.ndarray) -> np.ndarray:
    """Return each row's prototype of greatest inner product."""
    z, prototypes = (np.ascontiguousarray(x, np.float32) for x in (z, prototypes))
    labels = np.empty(len(z), np.intp)
    for part in short_slices(len(z), 2 * prototypes.size + 1):
        nearest_of_all(z[part], prototypes, labels[part])
    return labels


def lloyd(z: np.ndarray, labels: np.ndarray, edges: sp.csr_array | None = None) -> np.ndarray:
    """Improve a partition of unit rows by a few rounds of k-means, and empty no cluster.

    With `edges`, a row may only join a cluster that it links to, so the count costs nothing.
    """
    count = labels.max() + 1
    for _ in range(_REFINING_ROUNDS):
        means = mean_directions(z, labels)
        if edges is None:
            moved = nearest_prototypes(z, means)
        else:
            moved = np.empty(len(z), np.intp)
            nearest_linked(*kernel_parts(edges)[:2], z, means, labels, moved)
        while (emptied := np.bincount(moved, minlength=count) == 0).any():
            moved = np.where(emptied[labels], labels, moved)
        labels, changes = moved, np.count_nonzero(moved != labels)
        if changes <= len(labels) // 500:
            break
    return labels
