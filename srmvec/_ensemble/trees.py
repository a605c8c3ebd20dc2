"""Trees over the small communities of a graph, which can be cut at any count."""

from typing import NamedTuple

import numpy as np
from scipy import sparse as sp

from .._utils import (
    Tree,
    agglomerate,
    cluster_sums,
    inside_weights,
    mean_directions,
    quotient,
    require_memory,
)

TIE = 1e-3  # of the density of a random graph: enough for the coordinates to join components


class Hierarchy(NamedTuple):
    """Each object's small community, which is its leaf, and a tree over the leaves."""

    leaves: np.ndarray
    tree: Tree

    @property
    def size(self) -> int:
        """The number of leaves."""
        return len(self.tree.costs) + 1

    def cut(self, count: int) -> np.ndarray:
        """Return each object's cluster, where `count` are left; or its leaf, if they are fewer."""
        return self.tree.cut(min(count, self.size))[self.leaves]


def graph_hierarchy(
    edges: sp.csr_array, leaves: np.ndarray, coordinates: np.ndarray, *, by_density: bool
) -> Hierarchy:
    """Merge the leaves by their links, and where they have none, by their coordinates.

    The densest pair merges first, as in the method Paris; or else the pair that leaves the least
    normalised cut.
    """
    count = leaves.max() + 1
    require_memory(2 * count**2 * np.float64().nbytes, f"A tree of {count}", "lower max_landmarks")
    links = quotient(edges, leaves).tocoo()
    volumes = np.bincount(links.row, links.data, count) + 1e-9
    # Every two leaves get a faint link, in proportion to 1 + the cosine of their means.
    means = np.column_stack([np.ones(count), mean_directions(coordinates, leaves)])
    weighted = means * volumes[:, None]
    sums = (weighted * (TIE / 2 / volumes.sum())) @ weighted.T
    sums[links.row, links.col] += links.data
    return Hierarchy(leaves, agglomerate(sums, volumes, by_density))


def density_gaps(edges: sp.csr_array, hierarchy: Hierarchy) -> np.ndarray:
    """Return, by count, the log of how much denser the tree's next cut is than its last."""
    leaves, tree = hierarchy
    volumes = np.bincount(leaves, edges.sum(axis=1)) + 1e-12
    inside = np.bincount(leaves, inside_weights(edges, leaves))
    through_a_leaf = np.median(inside / volumes**2) / 2
    densities = np.append(-tree.costs[::-1], through_a_leaf) * volumes.sum()
    # The faint links that join components must not make a gap among themselves.
    return np.append([0, 0], np.diff(np.log(densities + 3 * TIE)))


def ward_hierarchy(z: np.ndarray, leaves: np.ndarray) -> Hierarchy:
    """Merge the leaves by Ward's method."""
    sums = cluster_sums(z, leaves).astype(float)
    return Hierarchy(leaves, agglomerate(sums @ sums.T, np.bincount(leaves), by_density=False))
