"""How well each cluster is found again when the objects are resampled."""

import math

import numpy as np
from scipy import sparse as sp

from .._utils import contingency, graph_tree, in_threads, k_means, leaves_of, refine

_RESAMPLES = 24  # with which two seeds agree to about 0.03
_KEPT = 0.7  # the share of the objects in each
_OBJECTS_PER_COARSENESS = 150  # larger clusters can do with larger leaves, which are faster


def cluster_stability(
    edges: sp.csr_array,
    z: np.ndarray,
    labels: np.ndarray,
    own_count: int,
    seed: int,
    n_threads: int,
) -> np.ndarray:
    """Return each cluster's mean Jaccard index with its best match in a resample (Hennig, 2007).

    A resample is cut into as many clusters as `labels` has, and into the data's `own_count`. So a
    cluster is not blamed for a count that was imposed, or that a merge elsewhere has changed.
    """
    if not labels.any():
        return np.ones(1)
    counts = {int(labels.max()) + 1, own_count}
    edges = edges.astype(np.float32)

    def resample(rng: np.random.Generator) -> np.ndarray:
        kept = _sample(labels, rng)
        rows = z[kept]
        graph = edges[kept][:, kept]
        leaves = leaves_of(graph, max(len(kept) / max(counts) / _OBJECTS_PER_COARSENESS, 1))
        trees = [graph_tree(graph, leaves, rows, by_density=rule) for rule in (True, False)]

        def best_at(count: int) -> np.ndarray:
            cuts = [tree.cut(count) for tree in trees]
            partitions = [refine(graph, cut, 0, keep_count=True) for cut in cuts]
            partitions.append(k_means(rows, cuts[-1], edges=graph))
            return max((_best_jaccard(labels[kept], other) for other in partitions), key=np.sum)

        return np.max([best_at(count) for count in counts], axis=0)

    generators = np.random.default_rng(seed).spawn(_RESAMPLES)
    return np.mean(list(in_threads(resample, generators, n_threads)), axis=0)


def _sample(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Choose some of the objects, and at least one of each cluster."""
    shuffled = rng.permutation(len(labels))
    firsts = shuffled[np.unique(labels[shuffled], return_index=True)[1]]
    return np.union1d(shuffled[: math.ceil(_KEPT * len(labels))], firsts)


def _best_jaccard(labels: np.ndarray, other: np.ndarray) -> np.ndarray:
    table = contingency(labels, other)
    unions = table.sum(axis=0) + table.sum(axis=1, keepdims=True) - table
    return (table / unions).max(axis=1)
