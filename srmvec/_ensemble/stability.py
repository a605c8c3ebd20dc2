"""How well each cluster is found again when the objects are resampled."""

import math

import numpy as np
from scipy import sparse as sp

from .._utils import contingency, in_threads, leaves_of, lloyd, refine
from .graphs import bootstrapped, compact, smoothed, walk
from .trees import Hierarchy, graph_hierarchy

_RESAMPLES = 24  # with which two seeds agree to about 0.03
_OBJECTS_PER_COARSENESS = 150  # larger clusters can do with larger leaves, which are faster
_DRAWN = 0.7  # the share of the objects in each


def stability(
    edges: sp.csr_array,
    coordinates: np.ndarray,
    labels: np.ndarray,
    own_count: int,
    seed: int,
    n_threads: int,
) -> np.ndarray:
    """Return each cluster's mean Jaccard index with its best match in a resample (Hennig, 2007).

    A resample is cut into as many clusters as `labels` has, and into the data's `own_count`. So a
    cluster is not blamed for a count that was imposed, or that a merge elsewhere has changed.
    """
    sizes = np.bincount(labels)
    if len(sizes) == 1:
        return np.ones(1)

    counts = {len(sizes), own_count}
    edges = compact(edges)
    z = smoothed(coordinates, walk(edges))

    def resample(rng: np.random.Generator) -> np.ndarray:
        kept = _drawn(labels, rng)
        graph = bootstrapped(edges[kept][:, kept], rng)
        trees = _trees(graph, z[kept], max(counts))

        def best_at(count: int) -> np.ndarray:
            partitions = _partitions(graph, z[kept], trees, count)
            return max((_best_jaccard(labels[kept], other) for other in partitions), key=np.sum)

        return np.max([best_at(count) for count in counts], axis=0)

    generators = np.random.default_rng(seed).spawn(_RESAMPLES)
    return np.mean(list(in_threads(resample, generators, n_threads)), axis=0)


def _drawn(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw some of the objects, and at least one of each cluster."""
    shuffled = rng.permutation(len(labels))
    firsts = shuffled[np.unique(labels[shuffled], return_index=True)[1]]
    return np.union1d(shuffled[: math.ceil(_DRAWN * len(labels))], firsts)


def _trees(edges: sp.csr_array, z: np.ndarray, count: int) -> list[Hierarchy]:
    """Build the graph's two trees, with leaves that are fine enough for so many clusters."""
    leaves = leaves_of(edges, coarseness=max(len(z) / count / _OBJECTS_PER_COARSENESS, 1))
    return [graph_hierarchy(edges, leaves, z, by_density=rule) for rule in (True, False)]


def _partitions(
    edges: sp.csr_array, z: np.ndarray, trees: list[Hierarchy], count: int
) -> list[np.ndarray]:
    """Cut each tree, and run k-means from the last cut."""
    cuts = [tree.cut(count) for tree in trees]
    refined = [refine(edges, cut, resolution=0, keep_count=True) for cut in cuts]
    return [*refined, lloyd(z, cuts[-1], edges)]


def _best_jaccard(labels: np.ndarray, other: np.ndarray) -> np.ndarray:
    table = contingency(labels, other)
    unions = table.sum(axis=0) + table.sum(axis=1, keepdims=True) - table
    return (table / unions).max(axis=1)
