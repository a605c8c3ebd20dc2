"""Test whether the density dips between two clusters, as it does nowhere in a cloud of one mode."""

from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import cophenet, fcluster, single, ward
from scipy.linalg import orth
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.spatial.distance import cdist, squareform
from scipy.special import bdtr

from .._kernels.fisher import held_out_places
from .kmeans import cluster_means
from .threads import in_threads

VALLEY_LEVEL = 0.05  # of an adjusted p-value, below which a valley counts as shown
_NEIGHBORS = 2  # nearest clusters that each is tested against, besides those of a spanning tree
_FOLDS = 3
_RIDGE = 1e-5  # of the total scatter, which even very many objects leave on each column
_FRINGE = 0.1  # the share of a cluster that lies outside its core, towards the other cluster
_STRETCHES = 4  # equal parts of the gap between two cores. Any run of them may be the valley
_WINDOWS = np.column_stack(np.triu_indices(_STRETCHES + 1, 1)) / _STRETCHES  # those runs
_CORE = 0.55  # the share that follows. A bent continuum, seen along a line, piles up beyond it
_TINY = 12  # objects. A cluster with fewer is small, and a core takes as many if it can
_SMALL = 0.75  # times the size of each of a cluster's nearest
_WARD_SAMPLE = 400  # objects
_WARD_COUNTS = (2, 4, 8)


class Valley(NamedTuple):
    """The adjusted p-value of the clearest valley, and the groups that valleys part."""

    p_value: float
    groups: np.ndarray


def valley_p_values(x: np.ndarray, labels: np.ndarray, n_threads: int = 1) -> np.ndarray:
    """Return, for each two clusters, an adjusted p-value against "no valley parts them".

    Neighbouring clusters are tested. Two clusters are parted only if every chain of neighbours
    between them crosses a valley. The rows of `x` must be in random order.
    """
    x = (x - x.mean(axis=0)).astype(np.float32)
    pooled = _with_small_ones_pooled(x, labels)
    return _p_values(x, pooled[labels], n_threads)[np.ix_(pooled, pooled)]


def _with_small_ones_pooled(x: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Give a small cluster the number of its nearest large one, unless a valley parts the two.

    It may be too small to show a valley on either side, and would then chain its neighbours.
    """
    sizes = np.bincount(labels)
    hosts = np.arange(len(sizes))
    if len(sizes) <= _NEIGHBORS or sizes.max() < _TINY or not x.shape[1]:
        return hosts
    means = cluster_means(x, labels)
    distances = cdist(means, means)
    beside = sizes[distances.argsort(axis=1, kind="stable")[:, 1 : _NEIGHBORS + 1]]
    is_small = sizes < np.maximum(_TINY, _SMALL * beside.min(axis=1))
    for small in np.flatnonzero(is_small):
        nearest = np.where(is_small, np.inf, distances[small]).argmin()
        pair = np.flatnonzero((labels == small) | (labels == nearest))
        if valley_p_value(x[pair], labels[pair] == small, labels[pair] == nearest) >= VALLEY_LEVEL:
            hosts[small] = nearest
    return np.unique(hosts, return_inverse=True)[1]


def _p_values(x: np.ndarray, labels: np.ndarray, n_threads: int) -> np.ndarray:
    """Test each two neighbours, among the objects that lie as near their line as they do.

    Two slices of one cloud have a waist where they meet, which the other slices fill.
    """
    count = labels.max() + 1
    if count == 1 or not x.shape[1]:
        return np.ones((count, count))
    means = cluster_means(x, labels)
    products = means @ x.T
    gram = means @ means.T
    squares = np.square(x @ orth(means.T)).sum(axis=1)  # the lengths in the span of the means
    slack = 1e-5 * squares.mean()

    def test(pair: np.ndarray) -> float:
        a, b = pair
        squared_length = max(gram[a, a] + gram[b, b] - 2 * gram[a, b], 1e-20)
        along = products[b] - products[a] + gram[a, a] - gram[a, b]
        across = squares - 2 * products[a] - along**2 / squared_length
        first = labels == a
        second = labels == b
        radius = max(_quantiles(across[own], 1 - _FRINGE / 2) for own in (first, second))
        inside = np.flatnonzero(across <= radius + slack)
        return valley_p_value(x[inside], first[inside], second[inside])

    pairs = _neighboring_pairs(means)
    found = np.fromiter(in_threads(test, pairs, n_threads), float)
    return _along_chains(pairs, _holm(found), count)


def parted_groups(p_values: np.ndarray) -> np.ndarray:
    """Give two clusters the same number unless a valley parts them. NaN shows none."""
    return connected_components(~(p_values < VALLEY_LEVEL), directed=False)[1]


def find_valley(x: np.ndarray) -> Valley:
    """Seek a valley among the first rows of `x`, in a few cuts of Ward's tree."""
    some = x[:_WARD_SAMPLE]
    best = Valley(1.0, np.zeros(len(some), np.intp))
    counts = [count for count in _WARD_COUNTS if count < len(some)]
    if not counts or not x.shape[1]:
        return best
    tree = ward(some)
    for count in counts:
        labels = fcluster(tree, count, "maxclust") - 1
        p_values = np.minimum(valley_p_values(some, labels) * len(counts), 1)
        if p_values.min() < best.p_value:
            best = Valley(float(p_values.min()), parted_groups(p_values)[labels])
    return best


def valley_p_value(x: np.ndarray, first: np.ndarray, second: np.ndarray) -> float:
    """Test the clusters that two masks mark. Other rows of `x` count towards the density too."""
    if min(first.sum(), second.sum()) < _FOLDS:
        return 1.0
    places = _places_on_line(x, first, second)
    lower = -_core(-places[first])[::-1]
    upper = _core(places[second])
    cores = np.array([lower, upper])
    if cores[0, 1] >= cores[1, 0]:
        return 1.0
    windows = cores[0, 1] * (1 - _WINDOWS) + cores[1, 0] * _WINDOWS
    places.sort()
    in_cores = places.searchsorted(cores[:, 1], "right") - places.searchsorted(cores[:, 0])
    in_windows = places.searchsorted(windows[:, 1]) - places.searchsorted(windows[:, 0], "right")
    # With one mode, a window is at least as dense as one of the cores. Were it exactly as dense,
    # the objects of both would fall into the window with its share of their length.
    lengths = np.diff(windows)
    shares = lengths / (lengths + np.diff(cores).T)
    p_values = bdtr(in_windows[:, None], in_windows[:, None] + in_cores, shares).max(axis=1)
    return min(float(p_values.min()) * len(windows), 1.0)


def _core(places: np.ndarray) -> np.ndarray:
    """Return the ends of the core of a cluster whose neighbour lies below it."""
    share = min(max(_TINY / len(places), _CORE), 1 - 2 * _FRINGE)
    return _quantiles(places, (_FRINGE, _FRINGE + share))


def _quantiles(values: np.ndarray, shares: float | tuple[float, float]) -> np.ndarray:
    """Do as `np.quantile` does, in a tenth of the time on so few values."""
    return np.interp(np.multiply(shares, len(values) - 1), np.arange(len(values)), np.sort(values))


def _places_on_line(x: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Project each fold on the line that best parts the clusters in the other folds.

    In many columns, a line that an object helped to choose would show a gap in any cloud. The line
    is Fisher's, and the fewer objects there are to a column, the more it is shrunk.
    """
    folds = np.zeros(len(x), np.intp)
    sides = np.full(len(x), -1, np.intp)
    for side, own in enumerate((first, second)):
        folds[own] = np.arange(own.sum()) % _FOLDS
        sides[own] = side
    midpoint = (first / first.sum() + second / second.sum()).astype(x.dtype) @ x / 2
    centred = np.ascontiguousarray(x - midpoint, np.float32)
    places = np.zeros(len(x))
    for fold in range(_FOLDS if x.shape[1] else 0):
        held_out_places(centred, sides, folds, fold, _RIDGE, places)
    return places


def _neighboring_pairs(means: np.ndarray) -> np.ndarray:
    """List each cluster with its nearest few, and enough other pairs to link them all."""
    distances = cdist(means, means) + 1
    linked = minimum_spanning_tree(distances).toarray() > 0
    np.fill_diagonal(distances, np.inf)
    np.put_along_axis(linked, distances.argsort(axis=1, kind="stable")[:, :_NEIGHBORS], True, 1)
    return np.argwhere(np.triu(linked | linked.T, 1))


def _holm(p_values: np.ndarray) -> np.ndarray:
    """Adjust p-values for their number, by Holm's method."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def _along_chains(pairs: np.ndarray, p_values: np.ndarray, count: int) -> np.ndarray:
    """Give each two clusters the clearest valley on the chain between them where it is least so."""
    # Single linkage finds those chains. It is run on ranks, which keep the tiniest p-values apart.
    values, ranks = np.unique(p_values, return_inverse=True)
    heights = np.full((count, count), len(values) + 1.0)
    heights[pairs[:, 0], pairs[:, 1]] = len(values) - ranks
    joined = cophenet(single(heights[np.triu_indices(count, 1)])).astype(np.intp)
    return squareform(values[len(values) - joined]) + np.eye(count)
