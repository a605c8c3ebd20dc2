"""Choose the scale of the embedding by the partition that it gives."""

import numpy as np
from scipy import sparse as sp

from .._linalg import kmeans, modularity
from .embedding import Basis, Embedding, embed


def best_embedding(basis: Basis, edges: sp.csr_array, centers: np.ndarray) -> Embedding:
    """Embed at the scale where the landmarks nearest to each centre make the best partition."""
    trials = (embed(basis, len(centers), scale) for scale in basis.scales(len(centers)))
    return max(trials, key=lambda each: _merit(edges, kmeans(each.z, centers, refine=False)))


def _merit(edges: sp.csr_array, labels: np.ndarray) -> float:
    """Rate partitions of one size. Modularity alone would spend centres on small cliques."""
    # Rounded, so that one partition under different names ties with itself.
    return round(modularity(edges, labels) * _balance(labels) ** 0.5, 10)


def _balance(labels: np.ndarray) -> float:
    """Return the effective number of clusters, by entropy, as a share of their number."""
    shares = np.maximum(np.bincount(labels), 1e-9) / len(labels)
    return float(np.exp(-shares @ np.log(shares)) / len(shares))
