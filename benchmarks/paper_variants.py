"""The variants of the method that only the paper's experiments need.

Each `*_pos` and `*_masses` function, and `fixed_rho`, is a context in which one private step of the
package is replaced, so that every other step is the package's own.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from importlib import import_module
from typing import Any
from unittest.mock import patch

import numpy as np
from scipy import sparse as sp
from sklearn.cluster import KMeans, SpectralClustering, kmeans_plusplus
from sklearn.metrics.pairwise import euclidean_distances

import srmvec
from srmvec._ensemble import spectrum_of
from srmvec._masses import dense_stress
from srmvec._masses.solvers import Solution, adaptive_steps
from srmvec._masses.stress import Stress, cheapest_stress
from srmvec._paper.chart import rows_for_centers
from srmvec._paper.peaks import dempster_graph
from srmvec._params import Params

_CHART = import_module("srmvec._paper.chart")
_STARTS = 10
_HIGHEST_POS = 0.99


def sum_pos() -> AbstractContextManager:
    """Make Pos the sum of the supporters' masses."""
    return _combining(lambda heads, masses, n: np.bincount(heads, masses, n))


def product_pos() -> AbstractContextManager:
    """Make Pos the product of the supporters' masses, or 0 without supporters."""

    def product(heads: np.ndarray, masses: np.ndarray, n: int) -> np.ndarray:
        products = (np.bincount(heads, minlength=n) > 0).astype(float)
        np.multiply.at(products, heads, masses)
        return products

    return _combining(product)


def random_masses() -> AbstractContextManager:
    """Start from random masses. Each centre is still held in its own cluster."""
    fit_from = dense_stress.solve

    def solve(stress: Stress, start: np.ndarray, *others: Any) -> Solution:
        return fit_from(stress, _draw(*start.shape), *others)

    return patch.object(dense_stress, "solve", solve)


def unguided_masses() -> AbstractContextManager:
    """Start from random masses, and do not hold the centres."""

    def solve(
        stress: Stress,
        start: np.ndarray,
        pinned: np.ndarray,
        params: Params,
        progress: Any,
    ) -> Solution:
        limits: dict[str, Any] = {"max_iter": params.max_iter, "tol": params.tol}
        return adaptive_steps(stress, _draw(*start.shape), pinned[:0], **limits, progress=progress)

    return patch.object(dense_stress, "solve", solve)


def fixed_rho() -> AbstractContextManager:
    """Match conflicts to distances as they are, with a slope of 1 and no intercept."""
    return patch.object(dense_stress, "cheapest_stress", partial(cheapest_stress, rho=(1.0, 0.0)))


def embedding(result: srmvec.Clustering) -> np.ndarray:
    """Return each object's z, where 1 - z_i . z_j is the distance that the partition matched."""
    learned = result.affinity._learned
    positions = learned.order.positions
    edges = learned.graph.edges
    spectrum = spectrum_of(edges, result.n_clusters, 1)
    z = rows_for_centers(spectrum, edges, positions[result.centers])
    return np.where(positions[:, None] >= 0, z[positions], 0).astype(float)


def spectral(z: np.ndarray, u: int) -> np.ndarray:
    """Run spectral clustering on the similarity 1 - d, where it is positive."""
    model = SpectralClustering(u, affinity="precomputed", random_state=0)
    return model.fit_predict(np.maximum(z @ z.T, 0))


def kernel_kmeans(z: np.ndarray, u: int) -> np.ndarray:
    """Run k-means with the kernel 1 - d, whose feature space is z itself."""
    return KMeans(u, n_init=_STARTS, random_state=0).fit_predict(z)


def kernel_fuzzy_cmeans(z: np.ndarray, u: int) -> np.ndarray:
    """Run fuzzy c-means, with exponent 2, in the same feature space. Keep the best start."""

    def run(seed: int) -> tuple[float, np.ndarray]:
        prototypes, cost = kmeans_plusplus(z, u, random_state=seed)[0], np.inf
        for _ in range(100):
            closeness = 1 / np.maximum(euclidean_distances(z, prototypes, squared=True), 1e-12)
            weights = (closeness / closeness.sum(axis=1, keepdims=True)) ** 2
            prototypes = weights.T @ z / weights.sum(axis=0)[:, None]
            before, cost = cost, (weights / closeness).sum()
            if before - cost < 1e-5 * cost:
                break
        return cost, closeness.argmax(axis=1)

    return min(map(run, range(_STARTS)), key=lambda outcome: outcome[0])[1]


def _draw(n: int, f: int) -> np.ndarray:
    return np.random.default_rng(0).dirichlet(np.ones(f), n)


def _combining(rule: Callable[[np.ndarray, np.ndarray, int], np.ndarray]) -> AbstractContextManager:
    """Replace Dempster's rule by another, scaled to stay below 1."""

    def log_complement(w: sp.csr_array, z: np.ndarray, n_threads: int) -> np.ndarray:
        links = w.tocoo()
        lengths = np.maximum(1 - np.einsum("ij,ij->i", z[links.row], z[links.col], dtype=float), 0)
        masses = -np.expm1(-links.data) * np.exp(-lengths / max(lengths.mean(), 1e-9))
        # The masses must be the package's own, or more than the rule would differ.
        if lengths.mean() > 1e-3:  # below this, they are mostly rounding error
            restated = np.bincount(links.col, np.log1p(-masses), len(z))
            np.testing.assert_allclose(restated, dempster_graph(w, z, n_threads), 1e-2, 1e-3)
        pos = rule(links.col, masses, len(z))
        return np.log1p(-_HIGHEST_POS * pos / pos.max())

    return patch.object(_CHART, "dempster_graph", log_complement)
