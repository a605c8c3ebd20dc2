"""Correct a partition where the tests show plain clusters: Gaussians with valleys between them.

The draws favour even sizes. So they cut a large cluster to pieces, and miss a small one beside it.
"""

import numpy as np
from scipy.cluster.hierarchy import fcluster, single
from scipy.spatial.distance import squareform

from .._utils import VALLEY_LEVEL, cluster_means, nearest_prototypes, valley_p_value
from .._validation import Points, gaussian_p_value, unparted_groups

_GAUSSIAN_LEVEL = 0.01  # of the p-value, above which objects pass for one Gaussian
_MOST_GROUPS = 24  # the largest. Among more, the draws neither cut nor hide a small one
_LEAST_LEAF = 5  # objects; the mean of fewer is too noisy to say where a gap is


def plain_clusters(
    points: Points, labels: np.ndarray, valleys: np.ndarray, leaves: np.ndarray, seed: int
) -> np.ndarray:
    """Take each group of clusters that no valley parts, and divide it at its own valleys.

    If every part then passes for one Gaussian, the parts replace the group's clusters. `leaves`
    are small communities of the objects.
    """
    groups = unparted_groups(valleys)[labels]
    plain = labels.copy()
    for group in np.argsort(-np.bincount(groups), kind="stable")[:_MOST_GROUPS]:
        members = np.flatnonzero(groups == group)
        parts = divided_at_valleys(points.x, members, leaves)
        is_new = len(parts) > 1 or np.ptp(labels[members]) > 0
        if not is_new or _follow_gaps(points, parts):
            continue
        if all(is_gaussian(points, part, labels, seed) for part in parts):
            for part in parts:
                plain[part] = plain.max() + 1
    return np.unique(plain, return_inverse=True)[1]


def _follow_gaps(points: Points, parts: list[np.ndarray]) -> bool:
    """Say whether missing data set a part apart: what stands in for them is a mean."""
    is_complete = [2 * points.is_complete[part].sum() > len(part) for part in parts]
    return any(is_complete) and not all(is_complete)


def is_gaussian(points: Points, members: np.ndarray, labels: np.ndarray, seed: int) -> bool:
    """Say whether some objects pass for one Gaussian. Those that lack a view are left out."""
    x = points.x[points.testable(members)]
    count = len(np.unique(labels[members]))
    return gaussian_p_value(x, seed, enough=_GAUSSIAN_LEVEL, n_clusters=count) >= _GAUSSIAN_LEVEL


def divided_at_valleys(x: np.ndarray, members: np.ndarray, leaves: np.ndarray) -> list[np.ndarray]:
    """Divide some objects at their widest gap if it is a valley, and each side likewise."""
    side = _sides_of_widest_gap(x[members], leaves[members])
    if valley_p_value(x[members], side, ~side) >= VALLEY_LEVEL:
        return [members]
    halves = members[side], members[~side]
    return [part for half in halves for part in divided_at_valleys(x, half, leaves)]


def _sides_of_widest_gap(x: np.ndarray, leaves: np.ndarray) -> np.ndarray:
    """Cut the longest link in the spanning tree of the leaves' means, which objects follow."""
    leaves = np.unique(leaves, return_inverse=True)[1]
    sizes = np.bincount(leaves)
    x = x - x.mean(axis=0)
    means = cluster_means(x, leaves)[sizes >= _LEAST_LEAF]
    if len(means) < 2 or not x.size:
        return np.zeros(len(x), bool)
    # With these columns added, the greatest inner product is with the nearest mean.
    halves = np.square(means).sum(axis=1) / 2
    lifted = np.column_stack([x, np.ones(len(x), np.float32)])
    nearest = nearest_prototypes(lifted, np.column_stack([means, -halves]))
    squares = squareform(halves[:, None] + halves - means @ means.T, checks=False)
    return fcluster(single(np.maximum(squares, 0)), 2, "maxclust")[nearest] == 1
