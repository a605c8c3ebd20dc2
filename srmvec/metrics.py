"""Measure how well two clusterings of the same objects agree."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.optimize import linear_sum_assignment

from ._masses import meeting_mass, meets_of
from ._result import CredalPartition
from ._utils import adjusted_rand

__all__ = ["accuracy", "ari", "credal_rand_index", "nmi"]

_BLOCK_ENTRIES = 1 << 18


def accuracy(truth: ArrayLike, labels: ArrayLike) -> float:
    """Return the share of objects that are right under the best matching of clusters to classes.

    The matching is one to one, so objects in clusters that are left over count as wrong.

    Parameters
    ----------
    truth, labels : (n,) array_like
        Each object's class and cluster, as numbers or text, in the same order.

    Returns
    -------
    float
        At most 1, which means the same partition.
    """
    table = _contingency(truth, labels).toarray()
    return float(table[linear_sum_assignment(table, maximize=True)].sum() / table.sum())


def nmi(truth: ArrayLike, labels: ArrayLike) -> float:
    """Return the mutual information, divided by the arithmetic mean of the two entropies.

    Parameters
    ----------
    truth, labels : (n,) array_like
        Each object's class and cluster, as numbers or text, in the same order.

    Returns
    -------
    float
        From 0, for independent partitions, to 1 for the same one.
    """
    table = _contingency(truth, labels)
    if table.nnz == table.shape[0] == table.shape[1]:  # the same, even if both entropies are 0
        return 1.0
    separate = _entropy(table.sum(axis=0)) + _entropy(table.sum(axis=1))
    return max(0.0, 2 * (1 - _entropy(table.data) / separate))


def ari(truth: ArrayLike, labels: ArrayLike) -> float:
    """Return the Rand index, adjusted for chance (Hubert and Arabie, 1985).

    Parameters
    ----------
    truth, labels : (n,) array_like
        Each object's class and cluster, as numbers or text, in the same order.

    Returns
    -------
    float
        Near 0 for independent partitions, and 1 for the same one.
    """
    table = _contingency(truth, labels)
    return adjusted_rand(table.data, table.sum(axis=1), table.sum(axis=0))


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
        clusters may differ.

    Returns
    -------
    float
        Between 0 and 1; it is 1 if they say the same of every pair.

    References
    ----------
    T. Denoeux, S. Li and S. Sriboonchitta, "Evaluating and comparing soft partitions: an approach
    based on Dempster-Shafer theory", IEEE Transactions on Fuzzy Systems 26(3), 2018.
    """
    (n, in_a), (n_b, in_b) = _pair_masses(a, "a"), _pair_masses(b, "b")
    _check_same_length(n, n_b)
    ids = [x.ids for x in (a, b) if isinstance(x, CredalPartition) and x.ids is not None]
    if len(ids) == 2 and not np.array_equal(ids[0], ids[1]):
        raise ValueError("the partitions' IDs differ in order or content: fit both in one order")
    if n == 1:
        return 1.0
    total, step = 0.0, max(1, _BLOCK_ENTRIES // n)
    for start in range(0, n, step):
        rows, later = slice(start, start + step), slice(start, n)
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
        codes = _codes(partition, name)

        def hard(i: slice, j: slice) -> np.ndarray:
            same = codes[i, None] == codes[j]
            return np.array([np.zeros_like(same), same, ~same], dtype=float)

        return len(codes), hard

    masses, singles = partition.masses, partition.belief
    nonempty = masses @ partition.focal_sets.any(axis=1)
    meeting = meeting_mass(masses, meets_of(partition.focal_sets), n_threads=1)

    def credal(i: slice, j: slice) -> np.ndarray:
        neither_empty = np.outer(nonempty[i], nonempty[j])
        apart = neither_empty - meeting[i] @ masses[j].T
        return np.array([1 - neither_empty, singles[i] @ singles[j].T, apart])

    return len(masses), credal


def _codes(labels: ArrayLike, name: str) -> np.ndarray:
    """Return the labels as 0, 1, 2, ..."""
    values = np.asarray(labels)
    if values.ndim == 2 and 1 in values.shape:  # as MATLAB stores a vector
        values = values.ravel()
    if values.ndim != 1 or not values.size:
        raise ValueError(f"{name} must hold one label for each object, got shape {values.shape}")
    try:
        classes, codes = np.unique(values, return_inverse=True)
        if not any(label is None or label != label for label in classes):
            return codes
    except TypeError:
        pass
    raise ValueError(
        f"{name} has missing labels, or mixes text and numbers: score only the labelled objects"
    )


def _check_same_length(first: int, second: int) -> None:
    if first != second:
        raise ValueError(f"the partitions must be of the same objects, got {first} and {second}")


def _contingency(truth: ArrayLike, labels: ArrayLike) -> sparse.csr_array:
    first: Any = getattr(truth, "index", None)
    second = getattr(labels, "index", None)
    if hasattr(first, "equals") and hasattr(second, "equals") and not first.equals(second):
        raise ValueError("truth and labels have different indexes: pass truth.loc[labels.index]")
    rows, columns = _codes(truth, "truth"), _codes(labels, "labels")
    _check_same_length(len(rows), len(columns))
    return sparse.coo_array((np.ones(len(rows), dtype=np.int64), (rows, columns))).tocsr()


def _entropy(counts: np.ndarray) -> float:
    shares = counts / counts.sum()
    return float(-shares @ np.log(shares))
