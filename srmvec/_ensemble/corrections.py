"""Correct the chart's clusters where the truth is plain, and the partitioners cannot see it.

They never give one cluster, and they favour even sizes: so they cut a large cluster to pieces, and
miss a small one beside it. They also hold identical rows as one object.
"""

import numpy as np
from scipy.cluster.hierarchy import fcluster, single
from scipy.spatial.distance import squareform

from .._graph import Learned
from .._utils import (
    VALLEY_LEVEL,
    cluster_means,
    nearest_prototypes,
    parted_groups,
    valley_p_value,
)
from .._validation import TOO_FEW, Points, gaussian_p_value
from .ensemble import Ensemble

_GAUSSIAN_LEVEL = 0.01  # of the p-value, above which objects pass for one Gaussian
_SMOOTHED_LEVEL = 1e-7  # of a valley in smoothed values, whose noise lies in patches
_MOST_GROUPS = 24  # the largest. Among more, the partitioners neither cut nor hide a small one
_MANY_TIMES = 10  # as many copies as nearly any other object has
_USUAL = 0.95  # the share of the objects that "nearly any other" means
_LEAST_SHARE = 0.005  # of all rows


def corrected(ensemble: Ensemble, labels: np.ndarray, n_threads: int) -> np.ndarray:
    """Return the landmarks' labels after all the corrections."""
    learned = ensemble.learned
    copies = np.bincount(learned.order.positions + 1)[1 : len(labels) + 1]
    if (points := ensemble.points(n_threads)) is not None:
        leaves = ensemble.forest(n_threads).density.leaves
        seed = learned.params.random_state
        if learned.features.link_say:
            labels = _with_thin_layers(points, labels, leaves)
        else:
            valleys = ensemble.valleys(labels, n_threads)
            labels = plain_clusters(points, labels, valleys, leaves, seed)
        labels = _with_repeated_outliers(learned, copies, labels)
    # Repeated values are each a cluster, as categories are, if they are too few for a graph; or if
    # they form no groups, and have a column each.
    n_columns = 0 if labels.any() else sum(view.rows.width for view in learned.features.views)
    if np.median(copies) > 2 and len(copies) <= max(learned.params.n_neighbors, n_columns):
        return np.arange(len(labels))
    return np.unique(labels, return_inverse=True)[1]


def plain_clusters(
    points: Points, labels: np.ndarray, valleys: np.ndarray, leaves: np.ndarray, seed: int
) -> np.ndarray:
    """Take each group of clusters that no valley parts, and divide it at its own valleys.

    If every part then passes for one Gaussian, the parts replace the group's clusters, under new
    numbers. `leaves` are small communities of the objects.
    """

    def is_gaussian(part: np.ndarray) -> bool:
        x = points.testable(part)
        count = len(np.unique(labels[part]))
        p_value = gaussian_p_value(x, seed, enough=_GAUSSIAN_LEVEL, n_clusters=count)
        return p_value >= _GAUSSIAN_LEVEL

    groups = parted_groups(valleys)[labels]
    plain = labels.copy()
    for group in np.argsort(-np.bincount(groups), kind="stable")[:_MOST_GROUPS]:
        members = np.flatnonzero(groups == group)
        parts = _divided_at_valleys(points.x, members, leaves)
        is_new = len(parts) > 1 or np.ptp(labels[members]) > 0
        # What stands in for missing data is a mean, and can set a part apart.
        follows_gaps = len({points.is_complete[part].mean() > 1 / 2 for part in parts}) > 1
        if is_new and not follows_gaps and all(map(is_gaussian, parts)):
            for part in parts:
                plain[part] = plain.max() + 1
    return np.unique(plain, return_inverse=True)[1]


def _with_thin_layers(points: Points, labels: np.ndarray, leaves: np.ndarray) -> np.ndarray:
    """Divide smoothed clusters, which never pass for Gaussians, at very clear valleys."""
    divided = labels.copy()
    for cluster in np.unique(labels):
        members = np.flatnonzero(labels == cluster)
        for part in _divided_at_valleys(points.x, members, leaves, _SMOOTHED_LEVEL):
            divided[part] = divided.max() + 1
    return divided


def _divided_at_valleys(
    x: np.ndarray, members: np.ndarray, leaves: np.ndarray, most: float = VALLEY_LEVEL
) -> list[np.ndarray]:
    """Divide some objects at their widest gap if it is a valley, and each side likewise.

    The partitioners can see large parts for themselves. To overrule them, the valley must be the
    clearer the larger the parts are; or else the seed would decide on a shallow one.
    """
    side = _sides_of_widest_gap(x[members], leaves[members])
    level = VALLEY_LEVEL ** np.sqrt(min(side.sum(), (~side).sum()) / TOO_FEW)
    if valley_p_value(x[members], side, ~side) >= min(level, most):
        return [members]
    halves = members[side], members[~side]
    return [part for half in halves for part in _divided_at_valleys(x, half, leaves, most)]


def _sides_of_widest_gap(x: np.ndarray, leaves: np.ndarray) -> np.ndarray:
    """Cut the longest link in the spanning tree of the leaves' means, which objects follow."""
    _, leaves, sizes = np.unique(leaves, return_inverse=True, return_counts=True)
    x = x - x.mean(axis=0)
    means = cluster_means(x, leaves)[sizes >= TOO_FEW]  # the mean of fewer is too noisy
    if len(means) < 2 or not x.size:
        return np.zeros(len(x), bool)
    halves = np.square(means).sum(axis=1) / 2
    squares = squareform(halves[:, None] + halves - means @ means.T, checks=False)
    sides = fcluster(single(np.maximum(squares, 0)), 2, "maxclust")
    return sides[nearest_prototypes(x, means, euclidean=True)] == 1


def _with_repeated_outliers(learned: Learned, copies: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Give a cluster to each much repeated object that is so far out that none draws on it."""
    least = max(_MANY_TIMES * np.quantile(copies, _USUAL), _LEAST_SHARE * copies.sum())
    drawn_on = learned.graph.transitions.sum(axis=0)
    is_alone = (copies >= least) & (drawn_on <= np.quantile(drawn_on, 1 - _USUAL))
    return np.where(is_alone, labels.max() + 1 + np.arange(len(labels)), labels)
