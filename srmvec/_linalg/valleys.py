"""Test for a valley in the density between clusters, which no featureless cloud has."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist

from .components import principal_components, random_start
from .kmeans import cluster_sums
from .rows import Rows

VALLEY = 4.0  # standard errors; chance stays below this, though the clusters fit the same objects
_OBJECTS_PER_AXIS = 50  # with fewer, clusters could be fitted to the gaps that chance leaves
_MOST_AXES = 20
_TREE_SAMPLE = 400


def leading_coordinates(rows: Rows) -> np.ndarray:
    """Return as many principal components as the test can bear, at their own spread."""
    count = int(np.clip(len(rows) // _OBJECTS_PER_AXIS, 2, _MOST_AXES))
    found = principal_components(rows, random_start(len(rows), count))
    return (found.scores * np.sqrt(found.variances))[:, :count]


def deepest_valley(x: np.ndarray, labels: np.ndarray) -> float:
    """Say by how many standard errors the density dips between two neighbouring clusters.

    `labels` may be of the first objects only. A cylinder through the two means is cut into three
    equal lengths. In a log-concave density, such as a Gaussian or a uniform one, the middle holds
    no fewer objects than the emptier end.
    """
    sizes = np.bincount(labels)
    if np.count_nonzero(sizes) < 2 or not x.size:
        return 0.0
    means = (cluster_sums(x[: len(labels)], labels) / np.maximum(sizes, 1)[:, None])[sizes > 0]
    sizes, squares, deepest = sizes[sizes > 0] * len(x) // len(labels), (x * x).sum(axis=1), 0.0
    products = means @ x.T
    for a, b in zip(*minimum_spanning_tree(cdist(means, means)).nonzero(), strict=True):
        axis = means[b] - means[a]
        along = (products[b] - products[a] - means[a] @ axis) / (axis @ axis)
        inside = np.flatnonzero(np.abs(along - 0.5) < 0.75)
        across = (squares - 2 * products[a] - along**2 * (axis @ axis))[inside]
        nearest = along[inside[np.argsort(across, kind="stable")[: sizes[a] + sizes[b]]]]
        # Narrow lengths find the gap between close clusters, and wide ones hold more objects.
        for half in (0.125, 0.25):
            first, middle, last = (np.abs(nearest[:, None] - (0, 0.5, 1)) < half).sum(axis=0)
            deepest = max(
                deepest, (min(first, last) - middle) / np.sqrt(min(first, last) + middle + 1)
            )
    return float(deepest)


def own_valley(x: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the deepest valley among a few of Ward's partitions, and that one's first labels."""
    some = x[:_TREE_SAMPLE]
    if not some.size or len(np.unique(some.round(5), axis=0)) <= min(len(some) / 2, 30):
        return 0.0, np.zeros(len(some), int)  # the gaps between a few values are no evidence
    tree = ward(some)
    cuts = (fcluster(tree, count, "maxclust") - 1 for count in (2, 3, 5, 8, 16))
    return max(((deepest_valley(x, labels), labels) for labels in cuts), key=lambda cut: cut[0])
