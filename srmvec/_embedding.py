"""Distances from the affinity: unit rows z, with d_ij = 1 - z_i . z_j. D is never stored."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse as sp

from ._affinity import Affinity
from ._blocks import gram, tall_product, whitener
from ._memory import require_memory
from ._rows import Rows, unit_rows
from ._spectrum import lowest_modes

_FEWEST_MODES = 48
_WIDE_GAP = 0.4
_CLIQUE = 6  # objects; a mode that lives on fewer, and on under 1% of all, is no cluster
_CURVED = 0.04  # the eigenvalue beyond the clusters' own, below which they count as curves
_LEAST_LINEAR = 0.03  # enough to join components of the graph to the most similar cluster
_RIDGE = 0.3  # of the regression, as a share of the first variance that the clusters do not need


@dataclass(frozen=True, eq=False)
class Basis:
    """The landmarks' smoothest modes on the graph, and their principal components.

    `components` are orthonormal, and equal ``rows.along(axes) - offset``.
    """

    values: np.ndarray
    modes: np.ndarray
    variances: np.ndarray
    components: np.ndarray
    axes: np.ndarray
    offset: np.ndarray

    def continuity(self, n_clusters: int) -> float:
        """Compare the clusters' last eigenvalue with the next: near 0 at a gap, else near 1."""
        if n_clusters >= len(self.values):
            return 1.0
        last, following = self.values[n_clusters - 1 : n_clusters + 1] + 0.01
        return float(last / following)

    def mixing(self, n_clusters: int) -> float:
        """Rate how fast walks mix within the clusters: near 0 along curves, and at most 1."""
        return min(float(self.values[min(n_clusters, len(self.values) - 1)] / _CURVED) ** 2, 1.0)

    def has_wide_gap(self, n_clusters: int) -> bool:
        """Say whether the spectrum leaves no doubt that so many groups stand apart."""
        if n_clusters >= len(self.values):
            return False
        last, following = self.values[n_clusters - 1 : n_clusters + 1]
        if self.continuity(n_clusters) >= _WIDE_GAP and last + 1e-6 >= following / 30:
            return False
        # A few near-duplicates that cling to each other make a gap too.
        sizes = 1 / (np.square(np.square(self.modes[:, :n_clusters]))).sum(axis=0)
        return bool(sizes.min() >= min(_CLIQUE, len(self.modes) / 100))

    def reaches(self, n_clusters: int) -> tuple[float, ...]:
        """Return the scales worth trying, in modes per cluster. A wide gap settles the matter."""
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

    def place(self, links: sp.csr_array, rows: Rows) -> np.ndarray:
        """Return z for objects with these rows of W and these joint rows."""
        z = unit_rows(links @ self.diffused)
        if self.slopes.size:
            z += (rows.along(self.axes.astype(float)) - self.offset) @ self.slopes
        return unit_rows(z)


def basis_for(affinity: Affinity, n_clusters: int, n_threads: int) -> Basis:
    """Return a basis that serves up to `n_clusters`. Sizes come in steps, and are kept."""
    size = _FEWEST_MODES
    while size < 2 * n_clusters + 10:
        size += size // 2
    m = affinity._links.shape[1]
    size = min(size, m)
    if size not in affinity._bases:
        what = f"Embedding {m} objects for {n_clusters} clusters"
        require_memory(64 * m * size, what, "ask for fewer clusters, or lower max_landmarks")
        values, modes = lowest_modes(affinity._edges, size, n_threads)
        space = affinity._space if affinity._settings.departs else None
        rows = space.joint if space else Rows.of(np.empty((m, 0)))
        affinity._bases[size] = Basis(values, modes, *_principal_components(rows, modes))
    return affinity._bases[size]


def embed(basis: Basis, n_clusters: int, *reaches: float) -> Embedding:
    """Embed at the scale of `reach` modes per cluster, or at the mean of several such scales."""
    size = 3 * n_clusters + 10
    values = basis.values[:size]
    energy = np.zeros(len(values))
    for reach in reaches:
        k = max(min(round(reach * n_clusters), len(values) - 1), 1)
        cutoff = max(values[k - 1 : k + 1].mean(), 1e-6)
        squares = (1 + (values / cutoff) ** 4) ** -2.0
        energy += squares / squares.sum()
    fade = np.sqrt(energy).astype(np.float32)
    fade[fade < 1e-6] = 0  # or their products would be denormal, which is slow
    diffused = unit_rows(basis.modes[:, :size] * fade)

    variances, components = basis.variances[:size], basis.components[:, :size]
    slopes = gram(components, diffused).astype(np.float32)
    if variances.size:
        ridge = _RIDGE * variances[n_clusters - 1] if n_clusters <= len(variances) else 0
        slopes *= (variances / (variances + ridge))[:, None]
        slopes *= max(basis.mixing(n_clusters), _LEAST_LINEAR)  # a plane would cut across curves
    z = unit_rows(diffused + tall_product(components, slopes))
    return Embedding(z, diffused, basis.axes[:, :size], basis.offset[:size], slopes)


def _principal_components(rows: Rows, start: np.ndarray) -> tuple[np.ndarray, ...]:
    """Approximate the centred rows' Gram matrix on the span that it makes of `start`."""
    noise = np.random.default_rng(0).standard_normal((len(rows), 8), np.float32)
    images = np.hstack([start, noise / np.float32(np.sqrt(len(rows)))])
    for _ in range(2):
        images -= images.mean(axis=0)
        probes = tall_product(images, whitener(gram(images, images, precise=True), 1e-10)[1])
        probes -= probes.mean(axis=0)
        axes = rows.combine(probes)
        images = rows.along(axes)
        offset = images.mean(axis=0)
        images -= offset
    to_features = whitener(gram(probes, images), 1e-5)[1]
    features = tall_product(images, to_features)
    variances, to_components = whitener(gram(features, features), 1e-5)
    turn = to_features @ to_components
    return variances, tall_product(features, to_components), tall_product(axes, turn), offset @ turn
