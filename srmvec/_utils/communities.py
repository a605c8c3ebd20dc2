"""Communities of high modularity in a symmetric graph, by Louvain's method."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse as sp

from .._kernels.communities import LANES, inside_by_partition, move_nodes, weight_inside
from .rows import kernel_parts

_MOST_SWEEPS = 5
_OBJECTS_PER_RESOLUTION = 100
_LEAST_RESOLUTION = 8


def louvain(edges: sp.csr_array, resolution: float) -> np.ndarray:
    """Move nodes, then the communities that they form, and so on; and last the nodes again."""
    labels, graph = np.arange(edges.shape[0]), edges
    while True:
        coarser = refine(graph, np.arange(graph.shape[0]), resolution)
        if coarser.max() + 1 == graph.shape[0]:
            return refine(edges, labels, resolution)
        labels, graph = coarser[labels], quotient(graph, coarser)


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
    """Move single nodes while that raises the modularity. Labels come back as 0, 1, 2, ..."""
    labels = labels.astype(np.intp)
    volumes = (edges @ np.ones(len(labels), edges.dtype)).astype(float)
    parts = kernel_parts(edges)
    sizes = np.bincount(labels)
    leads = np.full(len(labels), -1.0)  # so the first sweep visits every node
    state = labels, np.bincount(labels, volumes), sizes, np.zeros(len(sizes)), leads
    rate = resolution / max(volumes.sum(), 1e-300)
    for _ in range(_MOST_SWEEPS):
        if move_nodes(*parts, volumes, rate, keep_count, *state) <= len(labels) // 500:
            break
    return (np.cumsum(sizes > 0) - 1)[labels]


def quotient(edges: sp.csr_array, labels: np.ndarray) -> sp.csr_array:
    """Return the graph of the communities, with the weight inside each on the diagonal."""
    n, count = len(labels), labels.max() + 1
    members = sp.csc_array((np.ones(n, edges.dtype), labels, np.arange(n + 1)), (count, n)).tocsr()
    return members @ sp.csr_array((edges.data, labels[edges.indices], edges.indptr), (n, count))


def inside_weights(edges: sp.csr_array, labels: np.ndarray) -> np.ndarray:
    """Return the weight of each node's links to its own community."""
    inside = np.empty(len(labels))
    weight_inside(*kernel_parts(edges), labels.astype(np.intp, copy=False), inside)
    return inside


def modularity(edges: sp.csr_array, labels: np.ndarray) -> float:
    """Return the share of the graph's weight within clusters, less the share expected by chance."""
    return float(modularities(edges, [labels])[0])


def modularities(edges: sp.csr_array, partitions: Sequence[np.ndarray]) -> np.ndarray:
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
        found[first : first + LANES] = (inside / total - by_chance)[: len(some)]
    return found
