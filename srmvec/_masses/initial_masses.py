"""Rank each object's clusters, and start the dense solvers from nested sets of the best."""

from typing import NamedTuple

import numpy as np
from scipy import sparse as sp

from .._kernels.nested import nested_sets
from .._utils import greatest_entries

_DEEPEST = 32  # clusters in a nested set
_MOST_WITH_ALL_PAIRS = 10
_OVERLAP = 0.01  # of the smaller cluster's objects, as mass on the pair


class Ranked(NamedTuple):
    """Each object's most possible clusters, best first, and their possibilities."""

    order: np.ndarray
    levels: np.ndarray

    @classmethod
    def of(cls, possibility: np.ndarray | sp.csr_array) -> "Ranked":
        """Rank as many clusters as a nested set may need."""
        stored = sp.csr_array(possibility)
        depth = min(max(np.diff(stored.indptr).max(), 2), _DEEPEST)
        return cls(*greatest_entries(stored, min(depth + 1, stored.shape[1])))

    @classmethod
    def of_memberships(cls, shares: sp.csr_array) -> "Ranked":
        """Take a cluster to be possible as far as it has half of an object."""
        return cls.of((2 * shares).minimum(1))


def possibilities(distances: np.ndarray) -> np.ndarray:
    """Rate each cluster from 1, for the nearest, to 0, for one that is further by 1 or more."""
    closeness = np.maximum(1 - (distances - distances.min(axis=1, keepdims=True)), 0, dtype=float)
    return closeness * closeness * (3 - 2 * closeness)


def contrast(distances: np.ndarray) -> float:
    """Return how much further the other clusters are than its own, for a typical member."""
    excess = distances - distances.min(axis=1, keepdims=True)
    return float(np.quantile(excess.sum(axis=1), 0.75)) / max(distances.shape[1] - 1, 1)


class NestedSets:
    """A family of focal sets, arranged to find the set of any object's best clusters."""

    def __init__(self, focal: np.ndarray) -> None:
        (self._f, u), sizes = focal.shape, focal.sum(axis=1)
        self._depth = max(sizes[:-1].max(), 2)
        # A set is looked up by the sum of its clusters' random codes.
        codes = np.random.default_rng(0).integers(2**64, size=(u,), dtype=np.uint64)
        known, (sets, clusters) = np.zeros(self._f, np.uint64), focal.nonzero()
        np.add.at(known, sets, codes[clusters])
        by_code = np.argsort(known)
        large = np.flatnonzero(sizes > 2) if self._f < 1 << u else np.array([self._f - 1])
        holds = np.zeros((u, -(-len(large) // 64) * 64), dtype=bool)
        holds[:, : len(large)] = focal[large].T
        words = np.packbits(holds, axis=1, bitorder="little").view("<u8").astype(np.uint64)
        self._tables = codes, known[by_code], by_code, words, large

    def masses(self, ranked: Ranked) -> sp.csr_array:
        """Give each object's j most possible clusters the drop in possibility to the next.

        If that set is not focal, a pair's mass is split between its clusters and a larger set's
        goes to the smallest focal set that holds it. With no possible cluster, nothing is known.
        """
        order, levels = ranked
        n, depth = len(order), min(self._depth, order.shape[1] - 1)
        sets = np.full((n, depth + 1), self._f - 1, dtype=np.intp)
        found = sets[:, :depth].copy()
        nested_sets(order, levels, *self._tables, found)
        sets[:, :depth] = found
        drops = -np.diff(levels[:, : depth + 1], axis=1, append=0)
        drops[levels[:, 0] == 0, -1] = 1
        if (split := np.flatnonzero(sets[:, min(depth, 1)] < 0)).size:
            drops[split, 1] /= 2
            drops[split, 0] += drops[split, 1]
            sets[split, 1] = 1 + order[split, 1]
        stored = drops > 0
        starts = np.append(0, stored.sum(axis=1).cumsum())
        masses = sp.csr_array((drops[stored], sets[stored], starts), (n, self._f))
        masses.sum_duplicates()
        return masses


def overlapping_pairs(ranked: Ranked, u: int) -> str | np.ndarray:
    """Return all the pairs of a few clusters, or those that objects really hesitate between."""
    if u <= _MOST_WITH_ALL_PAIRS:
        return "pairs"
    order, levels = ranked
    on_pair = levels[:, 1] - levels[:, 2]
    torn = on_pair > 0
    codes, which = np.unique(np.sort(order[torn, :2], axis=1) @ (u, 1), return_inverse=True)
    pairs, on_pair = np.column_stack(np.divmod(codes, u)), on_pair[torn]
    sizes = np.maximum(np.bincount(order[:, 0], minlength=u), 1)
    overlap = np.bincount(which, on_pair) / sizes[pairs].min(axis=1)
    overlap[which[on_pair > 0.5]] += _OVERLAP  # one object that is torn between them will do
    best = np.argsort(-overlap, kind="stable")[: 3 * u]
    return pairs[best[overlap[best] >= _OVERLAP]]
