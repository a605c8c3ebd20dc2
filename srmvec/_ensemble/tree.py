"""How the clusters nest."""

import numpy as np
from scipy import sparse as sp

from .trees import graph_hierarchy


def nesting(edges: sp.csr_array, coordinates: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Join the clusters by the density of their links, in SciPy's linkage format.

    The height of a merge is log(1 + 1/r), where r is that density over a random graph's.
    """
    tree = graph_hierarchy(edges, labels, coordinates, by_density=True).tree
    densities = np.maximum(-tree.costs * edges.sum(), 1e-5)
    heights = np.maximum.accumulate(np.log1p(1 / densities))
    u = len(heights) + 1
    node = np.arange(u)
    size = np.ones(u)
    merges = np.empty((u - 1, 2))
    sizes = np.empty(u - 1)
    for step, (kept, absorbed) in enumerate(tree.pairs):
        merges[step] = sorted(node[[kept, absorbed]])
        sizes[step] = size[kept] = size[kept] + size[absorbed]
        node[kept] = u + step
    return np.column_stack([merges, heights, sizes])
