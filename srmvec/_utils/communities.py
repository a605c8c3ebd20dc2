"""Partitions of a symmetric graph: Louvain's communities, trees over them, and their agreement.

Labels are always 0, 1, 2, ...
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse as sp

from .._kernels.communities import LANES, inside_by_partition, move_nodes, weight_inside
from .._kernels.merging import merge
from .._kernels.together import count_pairs
from .kmeans import cluster_sums, mean_directions
from .memory import require_memory
from .rows import kernel_parts
from .threads import short_slices

_MOST_SWEEPS = 5
_SETTLED = 500  # a sweep that moves only one node in so many is the last
_OBJECTS_PER_RESOLUTION = 100
_LEAST_RESOLUTION = 8
_FAINT = 1e-4  # of the density of a random graph: enough for the coordinates to join components


def louvain(edges: sp.csr_array, resolution: float) -> np.ndarray:
    """Move nodes, then the communities that they form, and so on; and last the nodes again."""
    labels = np.arange(edges.shape[0])
    graph = edges
    while True:
        coarser = refine(graph, np.arange(graph.shape[0]), resolution)
        if coarser.max() + 1 == graph.shape[0]:
            return refine(edges, labels, resolution)
        labels = coarser[labels]
        graph = quotient(graph, coarser)


def shuffled_louvain(
    edges: sp.csr_array, resolution: float, rng: np.random.Generator
) -> np.ndarray:
    """Visit the nodes in a random order, so that two runs do not share the accidents of one."""
    order = rng.permutation(edges.shape[0])
    return louvain(edges[order][:, order], resolution)[np.argsort(order)]


def leaves_of(edges: sp.csr_array, coarseness: float = 1.0) -> np.ndarray:
    """Return communities so small that few of them straddle two clusters."""
    resolution = max(edges.shape[0] / _OBJECTS_PER_RESOLUTION / coarseness, _LEAST_RESOLUTION)
    leaves = louvain(edges, resolution)
    # Objects with no links would each be a leaf, and a cluster.
    unlinked = np.diff(edges.indptr) == 0
    leaves[unlinked] = leaves[unlinked.argmin()]
    return np.unique(leaves, return_inverse=True)[1]


def refine(
    edges: sp.csr_array, labels: np.ndarray, resolution: float, keep_count: bool = False
) -> np.ndarray:
    """Move single nodes while that raises the modularity."""
    labels = labels.astype(np.intp)
    volumes = (edges @ np.ones(len(labels), edges.dtype)).astype(float)
    parts = kernel_parts(edges)
    sizes = np.bincount(labels)
    leads = np.full(len(labels), -1.0)  # so the first sweep visits every node
    state = labels, np.bincount(labels, volumes), sizes, np.zeros(len(sizes)), leads
    rate = resolution / max(volumes.sum(), 1e-300)
    for _ in range(_MOST_SWEEPS):
        if move_nodes(*parts, volumes, rate, keep_count, *state) <= len(labels) // _SETTLED:
            break
    return (np.cumsum(sizes > 0) - 1)[labels]


def quotient(edges: sp.csr_array, labels: np.ndarray) -> sp.csr_array:
    """Return the graph of the communities, with the weight inside each on the diagonal."""
    n = len(labels)
    members = sp.csr_array((np.ones(n, edges.dtype), labels, np.arange(n + 1)))
    to_communities = sp.csr_array((edges.data, labels[edges.indices], edges.indptr), members.shape)
    return members.T.tocsr() @ to_communities


def inside_weights(edges: sp.csr_array, labels: np.ndarray) -> np.ndarray:
    """Return the weight of each node's links to its own community."""
    inside = np.empty(len(labels))
    weight_inside(*kernel_parts(edges), labels.astype(np.intp, copy=False), inside)
    return inside


def modularity(edges: sp.csr_array, labels: np.ndarray) -> float:
    """Return the share of the graph's weight within clusters, less the share expected by chance."""
    return float(modularities(edges, [labels])[0])


def modularities(
    edges: sp.csr_array, partitions: Sequence[np.ndarray], resolution: float = 1.0
) -> np.ndarray:
    """Return the modularity of each partition. Several share one pass over the graph."""
    found = np.zeros(len(partitions))
    for first in range(0, len(partitions) if edges.nnz else 0, LANES):
        some = partitions[first : first + LANES]
        labels = np.zeros((edges.shape[0], LANES), np.intc)
        labels.T[: len(some)] = some
        inside = np.zeros(LANES)
        volumes = np.zeros((LANES, labels.max() + 1))
        inside_by_partition(*kernel_parts(edges), labels, inside, volumes)
        total = volumes[0].sum()
        by_chance = np.square(volumes / total).sum(axis=1)
        found[first : first + LANES] = (inside / total - resolution * by_chance)[: len(some)]
    return found


class Tree(NamedTuple):
    """Each object's leaf; and each merge's (kept, absorbed) leaves, and its cost."""

    leaves: np.ndarray
    pairs: np.ndarray
    costs: np.ndarray

    @property
    def n_leaves(self) -> int:
        """The number of leaves."""
        return len(self.costs) + 1

    def cut(self, count: int) -> np.ndarray:
        """Return each object's cluster, where `count` are left; or its leaf, if they are fewer."""
        parent = np.arange(self.n_leaves)
        kept, absorbed = self.pairs[: max(self.n_leaves - count, 0)].T
        parent[absorbed] = kept
        while not np.array_equal(above := parent[parent], parent):
            parent = above
        return np.unique(parent, return_inverse=True)[1][self.leaves]


def graph_tree(
    edges: sp.csr_array, leaves: np.ndarray, coordinates: np.ndarray, *, by_density: bool
) -> Tree:
    """Merge the leaves by their links, and where they have none, by their coordinates.

    The densest pair merges first, as in the method Paris, at a cost of minus that density over a
    random graph's. Or else the pair merges that leaves the least normalised cut.
    """
    count = leaves.max() + 1
    require_memory(2 * count**2 * np.float64().nbytes, f"A tree of {count}", "lower max_landmarks")
    links = quotient(edges, leaves).tocoo()
    volumes = np.bincount(links.row, links.data, count) + 1e-9
    total = volumes.sum()
    # Every two leaves get a faint link, in proportion to 4 + the cosine of their means.
    means = np.column_stack([np.full(count, 2), mean_directions(coordinates, leaves)])
    weighted = means * (volumes / total)[:, None]
    sums = (_FAINT * weighted) @ weighted.T
    sums[links.row, links.col] += links.data / total
    return agglomerate(leaves, sums, volumes / total, by_density)


def ward_tree(z: np.ndarray, leaves: np.ndarray) -> Tree:
    """Merge the leaves by Ward's method."""
    sums = cluster_sums(z, leaves).astype(float)
    return agglomerate(leaves, sums @ sums.T, np.bincount(leaves) * 1.0, by_density=False)


def agglomerate(
    leaves: np.ndarray, sums: np.ndarray, volumes: np.ndarray, by_density: bool
) -> Tree:
    """Build a tree from the sums of a similarity between leaves. The arrays are overwritten."""
    m = len(volumes)
    partners = np.full(m, -1, np.intp)
    least = np.full(m, -np.inf)
    pairs = np.empty((m - 1, 2), np.intp)
    costs = np.empty(m - 1)
    for part in short_slices(m - 1, m * m):
        merge(sums, volumes, by_density, partners, least, pairs[part], costs[part])
    return Tree(leaves, pairs, costs)


def contingency(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Count the objects that have each pair of labels."""
    shape = int(first.max()) + 1, int(second.max()) + 1
    cells = first.astype(np.intp) * shape[1] + second
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)


def agreement(first: np.ndarray, second: np.ndarray) -> float:
    """Return the adjusted Rand index of two partitions."""
    return float(agreements([first, second])[0, 1])


def agreements(partitions: Sequence[np.ndarray]) -> np.ndarray:
    """Return the adjusted Rand index of each two partitions."""
    labels = np.array(partitions, np.intc)
    both = np.empty((len(labels), len(labels)))
    count_pairs(labels, labels.max() + 1, both)
    own = both.diagonal()
    n = labels.shape[1]
    by_chance = np.outer(own, own) / max(n * (n - 1) / 2, 1)
    most = (own[:, None] + own) / 2
    return np.divide(both - by_chance, most - by_chance, np.ones_like(both), where=both < most)
