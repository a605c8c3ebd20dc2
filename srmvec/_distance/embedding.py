"""Distances from the affinity: unit rows z, with d_ij = 1 - z_i . z_j. D is never stored."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse as sp

from .._affinity import Learned
from .._linalg import (
    Components,
    Rows,
    gram,
    lowest_eigenpairs,
    principal_components,
    random_start,
    tall_product,
    unit_rows,
)
from .._runtime import require_memory

_FEWEST_EIGENVECTORS = 48
_COMPONENTS = 92  # at the least, besides the few that `principal_components` adds
_WIDE_GAP = 0.4
_CLIQUE = 6  # objects; an eigenvector on fewer, and on under 1% of all, is no cluster
_CURVED = 0.04  # the eigenvalue beyond the clusters' own, below which they count as curves
_LEAST_LINEAR = 0.03  # enough to join components of the graph to the most similar cluster
_RIDGE = 0.3  # of the regression, as a share of the first variance that the clusters do not need


@dataclass(frozen=True, eq=False)
class Basis:
    """The landmarks' lowest eigenpairs on the graph, and their principal components."""

    values: np.ndarray
    vectors: np.ndarray
    components: Components

    def eigenvalue_ratio(self, n_clusters: int) -> float:
        """Compare the clusters' last eigenvalue with the next: near 0 at a gap, else near 1."""
        if n_clusters >= len(self.values):
            return 1.0
        last, following = self.values[n_clusters - 1 : n_clusters + 1] + 0.01
        return float(last / following)

    def mixing(self, n_clusters: int) -> float:
        """Rate how fast walks mix within the clusters: near 0 along curves, and at most 1."""
        return min(float(self.values[min(n_clusters, len(self.values) - 1)] / _CURVED) ** 2, 1.0)

    def has_wide_gap(self, n_clusters: int) -> bool:
        """Say whether the spectrum leaves no doubt that so many clusters stand apart."""
        if n_clusters >= len(self.values):
            return False
        last, following = self.values[n_clusters - 1 : n_clusters + 1]
        if self.eigenvalue_ratio(n_clusters) >= _WIDE_GAP and last + 1e-6 >= following / 30:
            return False
        # A few near-duplicates that cling to each other make a gap too.
        sizes = 1 / (np.square(np.square(self.vectors[:, :n_clusters]))).sum(axis=0)
        return bool(sizes.min() >= min(_CLIQUE, len(self.vectors) / 100))

    def scales(self, n_clusters: int) -> tuple[float, ...]:
        """Return the scales worth trying, in eigenvectors per cluster; one, at a wide gap."""
        return (1.0,) if self.has_wide_gap(n_clusters) else (1.0, 1.4, 2.0, 3.0)


@dataclass(frozen=True, eq=False)
class Embedding:
    """The landmarks' z, and how to find the z of any other object.

    z is the direction of `diffused` plus its ridge regression on the views, which is
    ``(rows.along(axes) - offset) @ slopes``. The graph follows any shape, and the regression pools
    evidence that is spread too thinly for neighbours to show.
    """

    z: np.ndarray
    diffused: np.ndarray
    axes: np.ndarray
    offset: np.ndarray
    slopes: np.ndarray

    @classmethod
    def of(cls, z: np.ndarray) -> "Embedding":
        """Take a given z, which other objects follow through their links alone."""
        return cls(z, z, np.empty((0, 0)), np.empty(0), np.empty((0, z.shape[1])))

    def extend(self, links: sp.csr_array, rows: Rows) -> np.ndarray:
        """Return z for objects with these rows of W and these joint rows."""
        z = unit_rows(links @ self.diffused)
        if self.slopes.size:
            z += (rows.along(self.axes.astype(float)) - self.offset) @ self.slopes
        return unit_rows(z)


class Bases:
    """The bases of one graph. Sizes come in steps, and each is computed once."""

    def __init__(self, learned: Learned) -> None:
        self._source = learned
        self._by_size: dict[int, Basis] = {}

    def serving(self, n_clusters: int, n_threads: int) -> Basis:
        """Return a basis that serves up to `n_clusters`."""
        features, edges = self._source.features, self._source.graph.edges
        size, m = _FEWEST_EIGENVECTORS, features.n_landmarks
        while size < 2 * n_clusters + 10:
            size += size // 2
        if (size := min(size, m)) not in self._by_size:
            what = f"Embedding {m} objects for {n_clusters} clusters"
            require_memory(64 * m * size, what, "ask for fewer clusters, or lower max_landmarks")
            values, vectors = lowest_eigenpairs(edges, size, n_threads)
            regress = self._source.settings.departures.regression
            rows = features.joint if regress else Rows.of(np.empty((m, 0)))
            self._by_size[size] = Basis(values, vectors, leading_components(rows, vectors))
        return self._by_size[size]


def leading_components(rows: Rows, vectors: np.ndarray) -> Components:
    """Return the principal components, found from the eigenvectors and enough random columns."""
    more = random_start(len(vectors), max(_COMPONENTS - vectors.shape[1], 0))
    return principal_components(rows, np.hstack([vectors, more]))


def embed(basis: Basis, n_clusters: int, scale: float) -> Embedding:
    """Embed at a scale of so many eigenvectors per cluster."""
    size = 3 * n_clusters + 10
    values = basis.values[:size]
    k = max(min(round(scale * n_clusters), len(values) - 1), 1)
    cutoff = max(values[k - 1 : k + 1].mean(), 1e-6)
    fade = (1 / (1 + (values / cutoff) ** 4)).astype(np.float32)
    fade[fade < 1e-6] = 0  # or their products would be denormal, which is slow
    diffused = unit_rows(basis.vectors[:, :size] * fade)

    variances, components, axes, offset = (part[..., :size] for part in basis.components)
    slopes = gram(components, diffused).astype(np.float32)
    if variances.size:
        ridge = _RIDGE * variances[n_clusters - 1] if n_clusters <= len(variances) else 0
        slopes *= (variances / (variances + ridge))[:, None]
        slopes *= max(basis.mixing(n_clusters), _LEAST_LINEAR)  # a plane would cut across curves
    z = unit_rows(diffused + tall_product(components, slopes))
    return Embedding(z, diffused, axes, offset, slopes)
