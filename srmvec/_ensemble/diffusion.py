"""Diffusion on W: unit rows z in which a given number of clusters are compact."""

from typing import NamedTuple

import numpy as np
from scipy import sparse as sp

from .._utils import Components, gram, lowest_eigenpairs, require_memory, tall_product, unit_rows

MOST_SPECTRAL = 24  # clusters that the eigenvectors always serve, at two each
_FADE = 4  # the power by which eigenvectors beyond the count lose their weight
_NEGLIGIBLE = 0.01  # the weight of an eigenvector that is left out
_BYTES_PER_ENTRY = 64  # of the eigenvectors, while they are found
_COMPONENTS_PER_CLUSTER = 5  # that the regression may use
_RIDGE = 0.3  # of the regression, as a share of the first variance that the clusters do not need
_CURVED = 0.04  # the eigenvalue beyond the clusters' own, below which they count as curves


class Spectrum(NamedTuple):
    """The lowest eigenvalues of W's normalised Laplacian, and their eigenvectors as columns."""

    values: np.ndarray
    vectors: np.ndarray

    def shows(self, count: int) -> bool:
        """Say whether it tells so many clusters: it cannot join the components of a graph."""
        return count < len(self.values) and self.values[count] > 0


def spectrum_of(edges: sp.csr_array, count: int, n_threads: int) -> Spectrum:
    """Return enough eigenpairs for so many clusters."""
    n = edges.shape[0]
    size = min(2 * max(MOST_SPECTRAL, count), n)
    what = f"Embedding {n} objects for {count} clusters"
    remedy = "ask for fewer clusters, or lower max_landmarks"
    require_memory(_BYTES_PER_ENTRY * n * size, what, remedy)
    return Spectrum(*lowest_eigenpairs(edges, size, n_threads))


def diffusion_rows(spectrum: Spectrum, count: int) -> np.ndarray:
    """Weigh the eigenvectors so that about `count` of them count, and make the rows unit."""
    values = spectrum.values
    last = max(min(count, len(values) - 1), 1)
    cutoff = max(values[last - 1 : last + 1].mean(), 1e-6)
    weights = (1 / (1 + (values / cutoff) ** _FADE)).astype(np.float32)
    kept = np.count_nonzero(weights > _NEGLIGIBLE)
    return unit_rows(spectrum.vectors[:, :kept] * weights[:kept])


def with_regression(
    z: np.ndarray, spectrum: Spectrum, components: Components, count: int
) -> np.ndarray:
    """Add to z its ridge regression on the components.

    The graph follows any shape, and the regression pools evidence that is spread too thinly for
    neighbours to show, as in text. It fades where walks mix slowly, as they do along a curve.
    """
    used = slice(_COMPONENTS_PER_CLUSTER * count)
    variances = components.variances[used]
    scores = components.scores[:, used]
    ridge = _RIDGE * variances[count - 1 : count].sum()
    mixing = min(spectrum.values[count] / _CURVED, 1) ** 2
    slopes = gram(scores, z) * (mixing * variances / (variances + ridge))[:, None]
    return unit_rows(z + tall_product(scores, slopes.astype(np.float32)))
