"""Test whether the objects could be one Gaussian cloud, whose graph has cuts like any other."""

import numpy as np
from scipy.special import ndtr

from .._features import Features
from .._linalg import Rows, principal_components, random_start
from .._scaling import PROJECTED, unprojected

_DIMENSIONS = (1, 2, 4, 8)  # leading principal components that are tested together
_LEVEL = 0.002  # for each of those tests
_BLOCK = 256


def looks_gaussian(features: Features, max_sample: int | None) -> bool:
    """Say whether z-scored views pass for Gaussian. Views scaled otherwise never do."""
    heavy = features.weights > 0.01 * features.weights.max()
    views = [view for view, is_heavy in zip(features.views, heavy, strict=True) if is_heavy]
    if any(view.scaler.kind not in PROJECTED or view.rows.sparse.nnz for view in views):
        return False
    sample = np.flatnonzero(features.present(slice(None))[:, heavy].all(axis=1))[:max_sample]
    if len(sample) < 8:
        return False
    parts = []
    for view, weight in zip(views, features.weights[heavy], strict=True):
        rows, shrink = unprojected(view.scaler, view.rows[sample])
        parts.append(rows.dense[:, :-1] * (np.sqrt(weight) / shrink[:, None]).astype(np.float32))
    scores = _leading_scores(np.hstack(parts))
    sizes = {min(size, scores.shape[1], len(sample) // 4) for size in _DIMENSIONS}
    return all(size and _henze_zirkler(scores[:, :size]) > _LEVEL for size in sorted(sizes))


def _leading_scores(x: np.ndarray) -> np.ndarray:
    """Return whitened principal components. Of a Gaussian they are Gaussian, however wide x is."""
    found = principal_components(Rows.of(x), random_start(len(x), _DIMENSIONS[-1]))
    return found.scores * np.float32(np.sqrt(len(x)))


def _henze_zirkler(y: np.ndarray) -> float:
    """Return the p-value of Henze and Zirkler's test of normality, for whitened rows."""
    n, r = y.shape
    b = ((2 * r + 1) * n / 4) ** (2 / (r + 4)) / 2  # the square of their smoothing parameter
    squares = (y * y).sum(axis=1)
    pairs = 0.0
    for first in range(0, n, _BLOCK):
        part = slice(first, first + _BLOCK)
        gaps = squares[part, None] + squares - 2 * (y[part] @ y.T)
        pairs += np.exp(np.maximum(gaps * np.float32(-b / 2), -60)).sum(dtype=float)
    a, w = 1 + 2 * b, (1 + b) * (1 + 3 * b)
    singles = np.exp(-b / (2 + 2 * b) * squares.astype(float)).sum()
    statistic = pairs / n - 2 * (1 + b) ** (-r / 2) * singles + n * a ** (-r / 2)

    mean = 1 - a ** (-r / 2) * (1 + r * b / a + r * (r + 2) * b**2 / (2 * a**2))
    variance = 2 * (
        (1 + 4 * b) ** (-r / 2)
        + a**-r * (1 + 2 * r * b**2 / a**2 + 3 * r * (r + 2) * b**4 / (4 * a**4))
        - 2 * w ** (-r / 2) * (1 + 3 * r * b**2 / (2 * w) + r * (r + 2) * b**4 / (2 * w**2))
    )
    spread = np.log1p(variance / mean**2)  # the statistic is close to log-normal
    return float(ndtr((np.log(mean / max(statistic, 1e-12)) - spread / 2) / np.sqrt(spread)))
