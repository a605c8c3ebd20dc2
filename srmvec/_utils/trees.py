"""Trees over clusters, built from the sums of a similarity within and between them."""

from typing import NamedTuple

import numpy as np

from .._kernels.merging import merge
from .threads import short_slices


class Tree(NamedTuple):
    """Each merge's (kept, absorbed) leaves, and its cost."""

    pairs: np.ndarray
    costs: np.ndarray

    def cut(self, count: int) -> np.ndarray:
        """Return each leaf's cluster, where `count` are left."""
        parent = np.arange(len(self.pairs) + 1)
        kept, absorbed = self.pairs[: len(parent) - count].T
        parent[absorbed] = kept
        while not np.array_equal(above := parent[parent], parent):
            parent = above
        return np.unique(parent, return_inverse=True)[1]


def agglomerate(sums: np.ndarray, volumes: np.ndarray, by_density: bool) -> Tree:
    """Merge the densest pair first, as Paris does; or else the pair that loses least association.

    The second is Ward's method if the similarity is an inner product, and merging by normalised
    cut if it is a graph. `sums` may be overwritten.
    """
    m = len(volumes)
    state = np.ascontiguousarray(sums, dtype=float), np.maximum(volumes, 1e-12, dtype=float)
    best = np.full(m, -1, dtype=np.intp), np.full(m, -np.inf)
    tree = Tree(np.empty((m - 1, 2), dtype=np.intp), np.empty(m - 1))
    for part in short_slices(m - 1, 500 * m):
        merge(*state, by_density, *best, tree.pairs[part], tree.costs[part])
    return tree
