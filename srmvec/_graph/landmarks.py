"""Choose landmarks that cover the data: rare kinds get more than their share, common ones less."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from .._features import Features, Order
from .._utils import (
    CellIndex,
    Rows,
    cluster_means,
    in_threads,
    leaves_of,
    mean_directions,
    nearest_prototypes,
    neighbors_of,
    unit_rows,
    weighted_links,
)

BATCH = 1 << 12  # objects that one thread handles at a time
POOL = 10  # objects that each landmark is chosen from, at the most
LEAST_POOL = 2  # with fewer, a random sample misses no kind that the pool would show
_FAIR = 10  # one landmark in so many is left as it was drawn, to lead the order as a fair sample
_NEIGHBORS = 10
_ALIKE = 0.5  # squared radii, within which two cells' means are of one kind


class Cover(NamedTuple):
    """The objects with the landmarks first, and whom each landmark may draw on, if that is set."""

    features: Features
    order: Order
    near: np.ndarray | None


def batches(start: int, stop: int) -> list[slice]:
    """Divide a range of objects, in the same way for any number of threads."""
    return [slice(first, min(first + BATCH, stop)) for first in range(start, stop, BATCH)]


def cover(features: Features, order: Order, n_neighbors: int, n_threads: int) -> Cover:
    """Choose the landmarks from a pool of the first objects, which must be in random order."""
    m, n = features.n_landmarks, len(order.rows)
    if n < LEAST_POOL * m or not features.joint.squared_norms().any():
        return Cover(features, order, None)
    pool = _coordinates(features, min(n, POOL * m), n_threads)
    cells = _cells(pool, m, n_threads)
    is_other = np.ones(n, dtype=bool)
    is_other[np.argsort(_turns(pool, cells, m // _FAIR), kind="stable")[:m]] = False
    objects = np.argsort(is_other, kind="stable")
    means = _local_means(pool, cells, objects[:m], n_threads)
    near = neighbors_of(Rows.of(means), means, n_neighbors, n_threads)
    return Cover(features.among(objects, m, n_threads), order.permuted(objects), near)


def _coordinates(features: Features, count: int, n_threads: int) -> np.ndarray:
    """Return the first objects as unit rows in the leading principal components."""
    components = features.components(n_threads)

    def project(batch: slice) -> np.ndarray:
        return unit_rows(components.coordinates_of(features.joined(batch)))

    return np.vstack(list(in_threads(project, batches(0, count), n_threads)))


def _cells(pool: np.ndarray, m: int, n_threads: int) -> np.ndarray:
    """Divide the pool by k-means, from the small communities of its first m objects."""
    near = neighbors_of(Rows.of(pool[:m]), pool[:m], _NEIGHBORS, n_threads)
    links = weighted_links(near, np.ones(near.shape, np.float32), m)
    cells = leaves_of(links + links.T)
    for size in math.isqrt(m * len(pool)), len(pool):  # a part will do to steady the means
        nearest = partial(nearest_prototypes, prototypes=mean_directions(pool[: len(cells)], cells))
        found = in_threads(nearest, (pool[batch] for batch in batches(0, size)), n_threads)
        cells = np.unique(np.concatenate(list(found)), return_inverse=True)[1]
    return cells


def _turns(pool: np.ndarray, cells: np.ndarray, n_fair: int) -> np.ndarray:
    """Say when each object would be drawn, if each kind gave landmarks as the root of its size.

    A kind is a cell with those like it, since noise splits a common kind into many cells.
    Equal numbers from each kind would fill in the valleys between kinds.
    """
    sizes = np.bincount(cells)
    means = cluster_means(pool, cells)
    lengths = np.einsum("ij,ij->i", means, means)
    is_alike = lengths[:, None] + lengths - 2 * means @ means.T <= _ALIKE * (1 - lengths)[:, None]
    np.fill_diagonal(is_alike, True)
    crowding = np.sqrt(np.einsum("ij,j->i", is_alike, sizes))
    turns = np.empty(len(cells))
    turns[np.argsort(cells, kind="stable")] = np.arange(len(cells))
    turns = (turns - (sizes.cumsum() - sizes)[cells] + 0.5) * (crowding / sizes)[cells]
    turns[:n_fair] = 0
    return turns


def _local_means(
    pool: np.ndarray, cells: np.ndarray, landmarks: np.ndarray, n_threads: int
) -> np.ndarray:
    """Return the mean of as many nearest objects as each landmark stands for.

    With few landmarks of a kind, noise would decide whose neighbours they are. Means have less.
    """
    search, k = CellIndex(Rows.of(pool), cells), len(pool) // len(landmarks)

    def mean(batch: slice) -> np.ndarray:
        near = search.query(Rows.of(pool[landmarks[batch]]), k)
        return unit_rows(weighted_links(near, np.ones(near.shape, np.float32), len(pool)) @ pool)

    return np.vstack(list(in_threads(mean, batches(0, len(landmarks)), n_threads)))
