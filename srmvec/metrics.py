"""Measure how well two clusterings of the same objects agree.

A blank or -1 is no label. An object without a class is left out. One without a cluster counts as
alone, so that no method scores by leaving hard objects out. Classes of just -1 and 1 are classes.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.stats import entropy

from ._input import as_labels, plain_values
from ._masses import BLOCK_ENTRIES, meeting_mass, meets_of
from ._result import CredalPartition
from ._utils import agreement

__all__ = ["accuracy", "ari", "credal_rand_index", "nmi"]


def accuracy(truth: ArrayLike, labels: ArrayLike) -> float:
    """Return the share of objects that are right under the best matching of clusters to classes.

    The matching is one to one, so objects in clusters that are left over, or in none, are wrong.

    Parameters
    ----------
    truth, labels : (n,) array_like
        Each object's class and cluster, as numbers or text, in the same order. An object whose
        class is blank or -1 is left out, and one whose cluster is so counts as alone.

    Returns
    -------
    float
        At most 1, which means the same partition.
    """
    classes, clusters = _classified(truth, labels)
    counts = _contingency(classes, clusters + 1)[:, 1:]
    # Each class may instead take a cluster of its own that holds nothing, so a matching exists.
    gains = sparse.hstack([counts + (counts > 0), sparse.eye_array(counts.shape[0])], format="csr")
    matched = gains[min_weight_full_bipartite_matching(gains, maximize=True)]
    return float((matched - 1).sum() / len(classes))


def nmi(truth: ArrayLike, labels: ArrayLike) -> float:
    """Return the mutual information, divided by the arithmetic mean of the two entropies.

    Parameters
    ----------
    truth, labels : (n,) array_like
        Each object's class and cluster, as numbers or text, in the same order. An object whose
        class is blank or -1 is left out, and one whose cluster is so counts as alone.

    Returns
    -------
    float
        From 0, for independent partitions, to 1 for the same one.
    """
    classes, clusters = _classified(truth, labels)
    table = _contingency(classes, np.unique(_alone(clusters), return_inverse=True)[1])
    if table.nnz == table.shape[0] == table.shape[1]:  # the same, even if both entropies are 0
        return 1.0
    separate = entropy(table.sum(axis=0)) + entropy(table.sum(axis=1))
    return max(0.0, float(2 * (1 - entropy(table.data) / separate)))


def ari(truth: ArrayLike, labels: ArrayLike) -> float:
    """Return the Rand index, adjusted for chance (Hubert and Arabie, 1985).

    Parameters
    ----------
    truth, labels : (n,) array_like
        Each object's class and cluster, as numbers or text, in the same order. An object whose
        class is blank or -1 is left out, and one whose cluster is so counts as alone.

    Returns
    -------
    float
        Near 0 for independent partitions, and 1 for the same one.
    """
    classes, clusters = _classified(truth, labels)
    return agreement(classes, _alone(clusters))


def credal_rand_index(a: CredalPartition | ArrayLike, b: CredalPartition | ArrayLike) -> float:
    """Return the Rand index of two credal partitions, by Jousselme's distance.

    Each pair of objects gets a mass function on {same cluster, different clusters}. The product
    of the two objects' masses on sets A and B goes to the empty set if A or B is empty, to "same"
    if they are one and the same singleton, to "different" if they are disjoint, and otherwise to
    the whole frame. The index is 1 minus the mean, over all pairs of distinct objects, of the
    distance ``sqrt(d @ J @ d / 2)``. Here ``d`` is the difference between the pair's mass functions
    in `a` and `b`, and ``J`` holds the Jaccard similarities of the four sets, with 1 between the
    empty set and itself. For two vectors of labels this is the plain Rand index.

    Time grows as the square of n, and memory as n.

    Parameters
    ----------
    a, b : CredalPartition or (n,) array_like
        Partitions or hard labels of the same objects, in the same order. Their numbers of
        clusters may differ. An object whose label is blank or -1 counts as alone.

    Returns
    -------
    float
        Between 0 and 1; it is 1 if they say the same of every pair.

    References
    ----------
    T. Denoeux, S. Li and S. Sriboonchitta, "Evaluating and comparing soft partitions: an approach
    based on Dempster-Shafer theory", IEEE Transactions on Fuzzy Systems 26(3), 2018.
    """
    n, in_a = _pair_masses(a, "a")
    n_b, in_b = _pair_masses(b, "b")
    _check_same_length(n, n_b)
    ids = [x.ids for x in (a, b) if isinstance(x, CredalPartition) and x.ids is not None]
    if len(ids) == 2 and not np.array_equal(ids[0], ids[1]):
        raise ValueError("the partitions' IDs differ in order or content: fit both in one order")
    if n == 1:
        return 1.0
    total = 0.0
    step = max(1, BLOCK_ENTRIES // n)
    for start in range(0, n, step):
        rows = slice(start, start + step)
        later = slice(start, n)
        empty, same, apart = in_a(rows, later) - in_b(rows, later)
        either = -(empty + same + apart)
        squared = empty**2 + same**2 + apart**2 + either * (either + same + apart)
        total += np.triu(np.sqrt(squared / 2), 1).sum()
    return float(1 - total / (n * (n - 1) / 2))


def _pair_masses(
    partition: CredalPartition | ArrayLike, name: str
) -> tuple[int, Callable[[slice, slice], np.ndarray]]:
    """Return n, and a function for the masses on (empty, same, different) of a block of pairs."""
    if not isinstance(partition, CredalPartition):
        codes = _alone(_codes(partition, name))

        def hard(i: slice, j: slice) -> np.ndarray:
            same = codes[i, None] == codes[j]
            return np.array([np.zeros_like(same), same, ~same], dtype=float)

        return len(codes), hard

    masses = partition.masses
    singles = partition.belief
    nonempty = masses @ partition.focal_sets.any(axis=1)
    meeting = meeting_mass(masses, meets_of(partition.focal_sets), n_threads=1)

    def credal(i: slice, j: slice) -> np.ndarray:
        neither_empty = np.outer(nonempty[i], nonempty[j])
        apart = neither_empty - meeting[i] @ masses[j].T
        return np.array([1 - neither_empty, singles[i] @ singles[j].T, apart])

    return len(masses), credal


def _codes(labels: ArrayLike, name: str) -> np.ndarray:
    """Return the labels as 0, 1, 2, ..., and -1 for no label."""
    values = np.asarray(labels, dtype=None if hasattr(labels, "dtype") else object)
    if values.ndim == 2 and 1 in values.shape:  # as MATLAB stores a vector
        values = values.ravel()
    if values.ndim != 1 or not values.size:
        raise ValueError(f"{name} must hold one label for each object, got shape {values.shape}")
    if values.dtype.kind in "biuf":
        distinct, places = np.unique(values, return_inverse=True)
    else:
        distinct, places = values, np.arange(len(values))
    plain = plain_values(distinct)
    spelled = plain if set(plain) == {-1, 1} else as_labels(plain)
    number_of = {label: k for k, label in enumerate(dict.fromkeys([None, *spelled]), -1)}
    return np.array([number_of[label] for label in spelled])[places]


def _alone(codes: np.ndarray) -> np.ndarray:
    """Give each object without a label a new one of its own."""
    return np.where(codes < 0, codes.max() + np.cumsum(codes < 0), codes)


def _check_same_length(first: int, second: int) -> None:
    if first != second:
        raise ValueError(f"the partitions must be of the same objects, got {first} and {second}")


def _contingency(classes: np.ndarray, clusters: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array((np.ones_like(classes), (classes, clusters)))


def _classified(truth: ArrayLike, labels: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Return the classes and the clusters of the objects that have a class."""
    first: Any = getattr(truth, "index", None)
    second = getattr(labels, "index", None)
    if hasattr(first, "equals") and hasattr(second, "equals") and not first.equals(second):
        raise ValueError("truth and labels have different indexes: pass truth.loc[labels.index]")
    classes = _codes(truth, "truth")
    clusters = _codes(labels, "labels")
    _check_same_length(len(classes), len(clusters))
    is_known = classes >= 0
    if not is_known.any():
        raise ValueError("truth has no label: every one is blank or -1")
    return classes[is_known], clusters[is_known]
