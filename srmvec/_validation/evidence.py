"""Test clusters for valleys, and objects against one Gaussian, in coordinates that suit both."""

from typing import NamedTuple

import numpy as np
from scipy import sparse as sp
from scipy.cluster.hierarchy import ward
from scipy.special import chdtri, stdtr
from scipy.stats import shapiro

from .._features import PROJECTED, Features, View, unprojected
from .._utils import Rows, in_threads, parted_groups, shared_slices, side_by_side, valley_p_values

_MANY_GAPS = 0.2  # of a view's columns
_SAMPLE = 300  # objects, for Ward's tree and for the step of a column
_FEWEST = 8  # objects
_MOST_OBJECTS = 2000
TOO_FEW = 5  # objects, too few to be shown to be a cluster
_OUTLIER_LEVEL = 0.001  # the chance that a Gaussian has an object so far out
_LEADING = 6  # components whose shapes are tested
_ROTATIONS = 12  # in each round
_ROUNDS = 4
_CLOSE_CALL = (1e-6, 0.1)  # p-values that are worth another round
_COARSER = 4  # from one count at which Ward's clusters are tested to the next


class Points(NamedTuple):
    """The landmarks' coordinates, in random order, and which landmarks lack little or no data."""

    x: np.ndarray
    is_complete: np.ndarray

    def testable(self, members: np.ndarray) -> np.ndarray:
        """Return the members' rows, less those with a mean in place of a view, if they are few."""
        complete = members[self.is_complete[members]]
        return self.x[complete if 2 * len(complete) > len(members) else members]


def points_of(features: Features, seed: int, n_threads: int) -> Points:
    """Place the landmarks along the features' components, as they were before the projection.

    The projection onto the sphere bends a Gaussian, and can give a heavy tail a second mode.
    """
    landmarks = slice(features.n_landmarks)
    components = features.components(n_threads)
    axes = components.axes * np.sqrt(components.variances)

    def flat(objects: slice) -> Rows:
        return side_by_side([_flat(view, objects) for view in features.views], features.weights)

    parts = shared_slices(features.n_landmarks)
    x = np.vstack(list(in_threads(lambda part: flat(part).along(axes), parts, n_threads)))
    sample = flat(slice(min(_SAMPLE, len(x)))).dense
    x += _dither(sample, axes[: sample.shape[1]], len(x), np.random.default_rng(seed))
    counted = features.measured.weights > 0
    lacks_view = ~features.present(landmarks)[:, counted].all(axis=1)
    has_gaps = np.any([_has_gaps(view, landmarks) for view in features.measured.views], axis=0)
    return Points(x, ~(lacks_view | has_gaps))


def _has_gaps(view: View, objects: slice) -> np.ndarray:
    """Mark the objects with many unknown entries, which the scaling put exactly at the mean."""
    dense = view.rows.dense[objects]
    if view.scaler.kind not in PROJECTED or view.rows.sparse.nnz:
        return np.zeros(len(dense), bool)
    at_mean = np.count_nonzero(dense == 0, axis=1)
    return at_mean - at_mean.min() > _MANY_GAPS * dense.shape[1]


def _flat(view: View, objects: slice) -> Rows:
    if view.scaler.kind not in PROJECTED:
        return view.rows[objects]
    rows, shrink = unprojected(view.scaler, view.rows[objects])
    stretch = (1 / shrink).astype(np.float32)[:, None]
    sparse = sp.csr_array(rows.sparse.multiply(stretch))
    return Rows(rows.dense * stretch * np.abs(rows.signs), sparse, rows.signs)


def _dither(sample: np.ndarray, axes: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """Return n rows of Gaussian noise along `axes`, of half a step in each of the sample's columns.

    That is the least which closes the valleys between a column's values. A continuous column has
    next to no step.
    """
    values = np.sort(sample, axis=0)
    gaps = np.diff(values, axis=0)
    is_step = gaps > 1e-5 * np.abs(values).max(axis=0, initial=0)
    steps = np.ma.median(np.ma.array(gaps, mask=~is_step), axis=0).filled(0) if gaps.size else 0
    spread = (axes.T * (steps / 2)).astype(float)
    variances, directions = np.linalg.eigh(spread @ spread.T)
    root = directions * np.sqrt(np.maximum(variances, 0)) @ directions.T
    return rng.standard_normal((n, len(root)), np.float32) @ root.astype(np.float32)


def valleys_between(points: Points | None, labels: np.ndarray, n_threads: int = 1) -> np.ndarray:
    """Return the adjusted p-value of a valley between each two clusters; NaN without points."""
    if points is None:
        return np.full((labels.max() + 1,) * 2, np.nan)
    return valley_p_values(points.x, labels, n_threads)


def evidence_of(valleys: np.ndarray) -> str:
    """Say whether valleys part all of the clusters, some or none, or could not be sought."""
    if len(valleys) == 1:
        return "none"
    if np.isnan(valleys).all():
        return "untested"
    n_groups = parted_groups(valleys).max() + 1
    if n_groups == 1:
        return "weak"
    return "distinct" if n_groups == len(valleys) else "partial"


def gaussian_p_value(
    x: np.ndarray, seed: int, *, enough: float = 0.0, n_clusters: int = 1
) -> float:
    """Return the p-value of rows that are in random order, or the first bound below `enough`.

    A Gaussian sample stays one if its objects are mixed by a random rotation, which keeps its
    covariance. So its principal components are random directions among the objects, whatever that
    covariance is, and however many columns there are. Both tests here rest on that alone.

    `n_clusters` is how many the rows may hold instead. A sample of fewer objects has next to no two
    of one cluster, and would pass for a Gaussian however plain the clusters are.
    """
    scores = _without_outliers(_principal_scores(x[:_MOST_OBJECTS]))
    if len(scores) < _FEWEST or not scores.shape[1]:
        return 1.0
    p_value = 2 * shape_p_value(scores)
    if p_value >= enough:
        sample = scores[: max(_SAMPLE, n_clusters)]
        p_value = min(p_value, 2 * tightness_p_value(sample, seed))
    return min(p_value, 1.0)


def shape_p_value(scores: np.ndarray) -> float:
    """Test each leading component by Shapiro and Wilk. The k-th gets a share 1/k of the level."""
    p_values = np.array([shapiro(column).pvalue for column in scores.T[:_LEADING]])
    shares = 1 / np.arange(1, len(p_values) + 1)
    return float((p_values * shares.sum() / shares).min())


def tightness_p_value(scores: np.ndarray, seed: int) -> float:
    """Test whether Ward's clusters are tighter than in rotated data, as SigClust and sc-SHC do.

    This finds many small clusters, whose leading components may each look Gaussian. A few rotations
    can lie close together by chance, so a close call gets more, or the seed would decide it.
    """
    rng = np.random.default_rng(seed)
    scores = _principal_scores(scores)
    spread = np.linalg.norm(scores, axis=0)
    observed = _log_scatter(scores)
    rotated = []
    for _ in range(_ROUNDS):
        for noise in rng.standard_normal((_ROTATIONS, *scores.shape)):
            rotated.append(_log_scatter(np.linalg.qr(noise - noise.mean(axis=0))[0] * spread))
        error = np.std(rotated, axis=0, ddof=1) * np.sqrt(1 + 1 / len(rotated))
        t = (observed - np.mean(rotated, axis=0)) / np.maximum(error, 1e-9)
        p_value = float(stdtr(len(rotated) - 1, t.min()) * len(t))
        if not _CLOSE_CALL[0] < p_value < _CLOSE_CALL[1]:
            break
    return p_value


def _log_scatter(x: np.ndarray) -> np.ndarray:
    """Return the log of the sum of squares within 4, 16, 64, ... of Ward's clusters."""
    within = np.cumsum(ward(x)[:, 2] ** 2)[::-1]
    counts = _COARSER ** np.arange(1, np.log(len(x) / 2) // np.log(_COARSER) + 1, dtype=np.intp)
    return np.log(within[counts - 1] + 1e-300)


def _principal_scores(x: np.ndarray) -> np.ndarray:
    centred = x - x.mean(axis=0, dtype=float) if len(x) else x
    variances, axes = np.linalg.eigh(centred.T @ centred)
    kept = np.flatnonzero(variances > 1e-5 * variances.max(initial=0))[::-1]
    return centred @ axes[:, kept]


def _without_outliers(scores: np.ndarray) -> np.ndarray:
    """Drop a few objects that no Gaussian would have: they are outliers, not a sign of clusters."""
    leading = scores[:, :_LEADING]
    if not leading.size:
        return scores
    squares = np.square(leading / leading.std(axis=0)).sum(axis=1)
    is_far = squares > chdtri(leading.shape[1], _OUTLIER_LEVEL / len(scores))
    return _principal_scores(scores[~is_far]) if 0 < is_far.sum() <= TOO_FEW else scores
