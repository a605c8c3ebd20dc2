"""Unlike ways to divide the landmarks into a given number of clusters.

A partitioner takes the `Sources`, a count and the rows z that suit it, and returns labels. It may
find fewer clusters than were asked for, but never more.
"""

from collections.abc import Callable

import numpy as np

from .._utils import kmeans, lloyd, nearest_prototypes, refine, unit_rows
from .diffusion import MOST_SPECTRAL, diffusion_rows, with_regression
from .sources import Sources
from .trees import ward_hierarchy

_MOST_SINGLE_LEAVES = 4000  # objects, for a tree over them all


def rows_for(sources: Sources, count: int) -> np.ndarray:
    """Return unit rows in which so many clusters are compact."""
    if not _is_spectral(sources, count):
        return sources.smoothed
    z = diffusion_rows(sources.spectrum, count)
    if sources.components is None:
        return z
    return with_regression(z, sources.spectrum, sources.components, count)


def density_cut(sources: Sources, count: int, z: np.ndarray) -> np.ndarray:
    """Cut the tree of link densities, which suits curves and clusters of unequal size."""
    return _with_most_links(sources, sources.density_tree.cut(count))


def normalised_cut(sources: Sources, count: int, z: np.ndarray) -> np.ndarray:
    """Cut the tree of normalised cuts, which sets apart whatever few links leave."""
    return _with_most_links(sources, sources.cut_tree.cut(count))


def second_cut(sources: Sources, count: int, z: np.ndarray) -> np.ndarray:
    """Cut the second graph's tree and raise its modularity, which suits text."""
    return refine(sources.second, sources.second_tree.cut(count), resolution=1, keep_count=True)


def kmeans_from_cut(sources: Sources, count: int, z: np.ndarray) -> np.ndarray:
    """Run k-means from the normalised cut, which suits clusters that overlap."""
    return _kmeans(sources, z, sources.cut_tree.cut(count))


def kmeans_from_second(sources: Sources, count: int, z: np.ndarray) -> np.ndarray:
    """Run k-means from the cut of the second graph; or, for many clusters, from its Ward's tree.

    A cut into many leaves some clusters far too large, and k-means has no way to split them.
    """
    tree = sources.second_tree if count <= MOST_SPECTRAL else sources.second_ward_tree
    return _kmeans(sources, z, tree.cut(count))


def kmeans_from_pivots(sources: Sources, count: int, z: np.ndarray) -> np.ndarray:
    """Run k-means from the most unlike objects; or from Ward's tree, if z has too few columns."""
    if _is_spectral(sources, count):
        labels = nearest_prototypes(z, z[_pivots(z, count)])
        if len(np.unique(labels)) == count:
            return _kmeans(sources, z, labels)
    return _kmeans(sources, z, sources.ward_tree.cut(count))


Partitioner = Callable[[Sources, int, np.ndarray], np.ndarray]
PARTITIONERS: list[Partitioner] = [
    density_cut,
    normalised_cut,
    second_cut,
    kmeans_from_cut,
    kmeans_from_second,
    kmeans_from_pivots,
]


def finer_than_leaves(sources: Sources, count: int) -> np.ndarray:
    """Divide the objects into more clusters than any tree has leaves."""
    z = sources.smoothed
    if len(z) > _MOST_SINGLE_LEAVES:
        return kmeans(z, np.arange(count), refine=True)
    return ward_hierarchy(z, np.arange(len(z))).cut(count)


def _is_spectral(sources: Sources, count: int) -> bool:
    return count <= MOST_SPECTRAL and sources.spectrum.shows(count)


def _with_most_links(sources: Sources, labels: np.ndarray) -> np.ndarray:
    """Move each object to the cluster of most of its links. Small clusters stay small."""
    return refine(sources.edges, labels, resolution=0, keep_count=True)


def _kmeans(sources: Sources, z: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Among many clusters, let an object join only one that it links to, which is cheaper."""
    return lloyd(z, start, sources.edges if start.max() >= MOST_SPECTRAL else None)


def _pivots(z: np.ndarray, count: int) -> list[int]:
    """Choose rows one by one, each furthest from the span of those before: QR with pivoting."""
    # The lengths are 1 or 0. As computed, their rounding would choose the first pivot.
    remaining = z.any(axis=1) * 1.0
    directions = np.empty((0, z.shape[1]), z.dtype)
    pivots: list[int] = []
    for _ in range(count):
        pivots.append(int(remaining.argmax()))
        pivot = z[pivots[-1:]]
        direction = unit_rows(pivot - pivot @ directions.T @ directions)
        remaining -= (z @ direction[0]) ** 2
        directions = np.vstack([directions, direction])
    return pivots
