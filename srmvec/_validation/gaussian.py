"""Test objects against one Gaussian of the same covariance.

A Gaussian sample stays one if its objects are mixed by a random rotation, which keeps its
covariance. So its principal components are random directions among the objects, whatever that
covariance is, and however many columns there are. Both tests below rest on that alone.
"""

import numpy as np
from scipy.cluster.hierarchy import ward
from scipy.special import chdtri, stdtr
from scipy.stats import shapiro

_FEWEST = 8  # objects
_MOST_OBJECTS = 2000
_MOST_STRAYS = 5  # objects, too few to be shown to be a cluster
_STRAY_LEVEL = 0.001  # the chance that a Gaussian has an object so far out
_LEADING = 6  # components whose shapes are tested
_WARD_OBJECTS = 300
_ROTATIONS = 12


def gaussian_p_value(
    x: np.ndarray, seed: int, *, enough: float = 0.0, n_clusters: int = 1
) -> float:
    """Return the p-value of rows that are in random order, or the first bound below `enough`.

    `n_clusters` is how many the rows may hold instead. A sample of fewer objects has next to no two
    of one cluster, and would pass for a Gaussian however plain the clusters are.
    """
    scores = _without_strays(_principal_scores(x[:_MOST_OBJECTS]))
    if len(scores) < _FEWEST or not scores.shape[1]:
        return 1.0
    p_value = 2 * shape_p_value(scores)
    if p_value >= enough:
        sample = scores[: max(_WARD_OBJECTS, n_clusters)]
        p_value = min(p_value, 2 * tightness_p_value(sample, seed))
    return min(p_value, 1.0)


def shape_p_value(scores: np.ndarray) -> float:
    """Test each leading component by Shapiro and Wilk. The k-th gets a share 1/k of the level."""
    p_values = np.array([shapiro(column).pvalue for column in scores.T[:_LEADING]])
    shares = 1 / np.arange(1, len(p_values) + 1)
    return float((p_values * shares.sum() / shares).min())


def tightness_p_value(scores: np.ndarray, seed: int) -> float:
    """Test whether Ward's clusters are tighter than in rotated data, as SigClust and sc-SHC do.

    This finds many small clusters, whose leading components may each look Gaussian.
    """
    rng = np.random.default_rng(seed)
    scores = _principal_scores(scores)
    spread = np.linalg.norm(scores, axis=0)
    rotated = []
    for _ in range(_ROTATIONS):
        noise = rng.standard_normal(scores.shape)
        rotated.append(_log_scatter(np.linalg.qr(noise - noise.mean(axis=0))[0] * spread))
    error = np.std(rotated, axis=0, ddof=1) * np.sqrt(1 + 1 / _ROTATIONS)
    t = (_log_scatter(scores) - np.mean(rotated, axis=0)) / np.maximum(error, 1e-9)
    return float(stdtr(_ROTATIONS - 1, t.min()) * len(t))


def _log_scatter(x: np.ndarray) -> np.ndarray:
    """Return the log of the sum of squares within 4, 16, 64, ... of Ward's clusters."""
    within = np.cumsum(ward(x)[:, 2] ** 2)[::-1]
    counts = 4 ** np.arange(1, np.log(len(x) / 2) // np.log(4) + 1, dtype=np.intp)
    return np.log(within[counts - 1] + 1e-300)


def _principal_scores(x: np.ndarray) -> np.ndarray:
    centred = x - x.mean(axis=0, dtype=float) if len(x) else x
    variances, axes = np.linalg.eigh(centred.T @ centred)
    kept = np.flatnonzero(variances > 1e-5 * variances.max(initial=0))[::-1]
    return centred @ axes[:, kept]


def _without_strays(scores: np.ndarray) -> np.ndarray:
    """Drop a few objects that no Gaussian would have: they are outliers, not a sign of clusters."""
    leading = scores[:, :_LEADING]
    if not leading.size:
        return scores
    squares = np.square(leading / leading.std(axis=0)).sum(axis=1)
    is_stray = squares > chdtri(leading.shape[1], _STRAY_LEVEL / len(scores))
    return _principal_scores(scores[~is_stray]) if 0 < is_stray.sum() <= _MOST_STRAYS else scores
