"""Choose the scale of the embedding by the partition that it gives."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np
from scipy import sparse as sp

from .embedding import Basis, Embedding, embed

_Kept = TypeVar("_Kept")


def best_scale(
    basis: Basis,
    edges: sp.csr_array,
    n_clusters: int,
    attempt: Callable[[Embedding], Iterable[tuple[np.ndarray, _Kept]]],
) -> tuple[float, np.ndarray, _Kept]:
    """Return the scale, the labels and whatever else `attempt` yielded for the best partition."""
    trials = (
        (scale, *trial)
        for scale in basis.scales(n_clusters)
        for trial in attempt(embed(basis, n_clusters, scale))
    )
    return max(trials, key=lambda trial: merit(edges, trial[1][: edges.shape[0]]))


def modularity(edges: sp.csr_array, labels: np.ndarray) -> float:
    """Return the share of the graph's weight within clusters, less the share expected by chance."""
    if not edges.nnz:
        return 0.0
    inside = edges.data @ (np.repeat(labels, np.diff(edges.indptr)) == labels[edges.indices])
    volumes = np.bincount(labels, edges.sum(axis=1))
    return float(inside / volumes.sum() - (volumes @ volumes) / volumes.sum() ** 2)


def merit(edges: sp.csr_array, labels: np.ndarray) -> float:
    """Rate partitions of one size. Modularity alone would spend centres on small cliques."""
    # Rounded, so that one partition under different names ties with itself.
    return round(modularity(edges, labels) * balance(labels) ** 0.5, 10)


def balance(labels: np.ndarray) -> float:
    """Return the effective number of clusters, by entropy, as a share of their number."""
    shares = np.maximum(np.bincount(labels), 1e-9) / len(labels)
    return float(np.exp(-shares @ np.log(shares)) / len(shares))
