"""k-means, and its two halves: the clusters' means, and each row's nearest mean."""

import numpy as np
from scipy import sparse as sp

from .._kernels.lloyd import add_rows, nearest_linked, nearest_of_all
from .rows import kernel_parts, unit_rows
from .threads import short_slices

_SETTLED = 500  # a round that moves only one row in so many is the last


def k_means(
    z: np.ndarray,
    labels: np.ndarray,
    *,
    edges: sp.csr_array | None = None,
    pinned: np.ndarray | None = None,
    rounds: int = 4,
    euclidean: bool = False,
) -> np.ndarray:
    """Improve a partition by Lloyd's algorithm, and empty no cluster.

    Parameters
    ----------
    z, labels
        The rows, and the cluster that each starts in.
    edges
        A graph. A row may then only join a cluster that it links to, so the count costs nothing.
    pinned
        Rows that stay in their clusters.
    rounds
        The most to run.
    euclidean
        Compare rows by distance, not by angle. It does not go with `edges`.
    """
    count = labels.max() + 1
    for _ in range(rounds):
        means = cluster_means(z, labels) if euclidean else mean_directions(z, labels)
        if edges is None:
            moved = nearest_prototypes(z, means, euclidean=euclidean)
        else:
            moved = np.empty(len(z), np.intp)
            nearest_linked(*kernel_parts(edges)[:2], z, means, labels, moved)
        if pinned is not None:
            moved[pinned] = labels[pinned]
        while (emptied := np.bincount(moved, minlength=count) == 0).any():
            moved = np.where(emptied[labels], labels, moved)
        changes = np.count_nonzero(moved != labels)
        labels = moved
        if changes <= len(labels) // _SETTLED:
            break
    return labels


def nearest_prototypes(
    z: np.ndarray, prototypes: np.ndarray, *, euclidean: bool = False
) -> np.ndarray:
    """Return each row's prototype of greatest inner product, or else of least distance."""
    if euclidean:  # the nearest p has the greatest z . p - p . p / 2
        z = np.column_stack([z, np.ones(len(z), np.float32)])
        prototypes = np.column_stack([prototypes, np.square(prototypes).sum(axis=1) / -2])
    z = np.ascontiguousarray(z, np.float32)
    prototypes = np.ascontiguousarray(prototypes, np.float32)
    labels = np.empty(len(z), np.intp)
    for part in short_slices(len(z), 2 * prototypes.size + 1):
        nearest_of_all(z[part], prototypes, labels[part])
    return labels


def nearest_centers(z: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """Join each row to the most similar of the rows `centers`, and each of those to itself."""
    labels = nearest_prototypes(z, z[centers])
    labels[centers] = np.arange(len(centers))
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
