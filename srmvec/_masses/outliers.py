"""How badly an object fits the clusters, which a graph of nearest neighbours cannot see.

An object may be far out. In each view it is measured to the nearest line segment between two
clusters' means, so that one which lies between clusters is not taken for an outlier.

Or it may be unlike its nearest landmark. In many dimensions every object is about as far from the
means, so that only this can tell a one-off, or a new kind.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse as sp

from .._features import Features, Scaler, View, unprojected
from .._graph import Learned
from .._utils import Rows, nearest_similarity
from .table import BLOCK_ENTRIES

_FAR = (3.0, 7.0)  # spreads beyond the median over which an object turns into an outlier
_BULK = (0.5, 0.9)  # the quantiles of the gaps between which their spread is measured
_LEAST_SPREAD = 0.1  # as a share of the median
_LEAST_GAP = 0.01  # that counts as one, among rows of length 1

# Of the usual likeness. On short texts, less misses most one-offs, and more adds mostly others.
_ONE_OFF = 0.55
_FENCE = 1.5  # Tukey's, in interquartile ranges. It spares the shallow cells of sparse counts
_UNSEEN = 0.7  # of the usual likeness, for an object that also falls short of nearly all landmarks
RARE = 0.01  # the share of the landmarks that counts as hardly any
_MARGIN = 0.2  # either side of the least likeness, over which an object turns into an outlier


@dataclass(frozen=True, eq=False)
class Extent:
    """The clusters in one view: their means as axes, the means' Gram matrix, and their radii."""

    means: np.ndarray
    gram: np.ndarray
    median: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, view: View, labels: np.ndarray) -> "Extent":
        """Measure the clusters of the landmarks."""
        rows = view.rows[: len(labels)]
        present = view.present[: len(labels)]
        u = labels.max() + 1
        flat, shrink = unprojected(view.scaler, rows)
        # The projection has shrunk far objects, so they barely move these means.
        weights = present / np.maximum(np.bincount(labels, shrink * present), 1e-9)[labels]
        members = sp.csr_array((weights.astype(np.float32), (labels, np.arange(len(labels)))))
        centres = Rows(members @ flat.dense, members @ flat.sparse, flat.signs)
        means = np.vstack([(centres.dense * flat.signs).T, centres.sparse.T.toarray()])
        gram = centres.along(means).astype(float)
        unmeasured = cls(means, gram, np.zeros(u), np.zeros(u))
        nearest, gaps = (each[present] for each in unmeasured.gaps(view.scaler, rows))
        bulk = np.full((u, 2), np.quantile(gaps, _BULK) if gaps.size else 0.0)
        for k in np.unique(nearest):
            bulk[k] = np.maximum(bulk[k], np.quantile(gaps[nearest == k], _BULK))
        median, upper = bulk.T.copy()
        spread = np.maximum(upper - median, _LEAST_SPREAD * median + _LEAST_GAP)
        return cls(means, gram, median, spread)

    def gaps(self, scaler: Scaler, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Return each object's nearest mean, and its distance to the segments from that mean."""
        flat, shrink = unprojected(scaler, rows)
        n = len(rows)
        nearest = np.empty(n, np.intp)
        squares = flat.squared_norms() / shrink**2
        axes = self.means.astype(float, order="C")
        entries = rows.dense.shape[1] + rows.sparse.nnz // max(n, 1)
        step = max(BLOCK_ENTRIES // max(len(self.gram), entries), 1)
        for part in (slice(first, first + step) for first in range(0, n, step)):
            # These are the squared distances to the means, less the object's own squared norm.
            to_means = flat[part].along(axes)
            to_means *= -2 / shrink[part, None]
            to_means += self.gram.diagonal()
            nearest[part] = to_means.argmin(axis=1)
            least = to_means.min(axis=1)
            # The law of cosines says how far the object is along each segment.
            lengths = self._lengths[nearest[part]]
            along = least[:, None] - to_means
            along /= lengths
            along += lengths
            squares[part] += least - (along.max(axis=1) / 2) ** 2
        return nearest, np.sqrt(np.maximum(squares, 0))

    def far(self, scaler: Scaler, rows: Rows, likeliest: np.ndarray) -> np.ndarray:
        """Say how far out each object is, from 0 to 1.

        One that is near enough to the mean of its `likeliest` cluster is compared with no other.
        """
        flat, shrink = unprojected(scaler, rows)
        squares = flat.squared_norms() / shrink**2 + self.gram.diagonal()[likeliest]
        squares -= 2 * flat.along_own(self.means, likeliest) / shrink
        is_beyond = squares > (self.median + _FAR[0] * self.spread).min() ** 2
        far = np.zeros(len(rows))
        if is_beyond.any():
            nearest, gaps = self.gaps(scaler, rows[is_beyond])
            excess = (gaps - self.median[nearest]) / self.spread[nearest]
            far[is_beyond] = np.interp(excess, _FAR, (0, 1))
        return far

    def radii(self, scaler: Scaler, rows: Rows) -> np.ndarray:
        """Return how far out each object is, as a multiple of its cluster's median."""
        nearest, gaps = self.gaps(scaler, rows)
        return gaps / (self.median[nearest] + _LEAST_GAP)

    @cached_property
    def _lengths(self) -> np.ndarray:
        squared_norms = self.gram.diagonal()
        return np.sqrt(np.maximum(squared_norms[:, None] + squared_norms - 2 * self.gram, 1e-12))


class Misfit(NamedTuple):
    """How far out some objects are, from 0 to 1: in each view, and in all.

    `scores` rank them: outliers last, and the others by their likeness to a landmark.
    """

    far: np.ndarray
    outlying: np.ndarray
    scores: np.ndarray


def judge(
    features: Features,
    extents: Sequence[Extent],
    views: Sequence[Rows],
    present: np.ndarray,
    likeliest: np.ndarray,
    likeness: np.ndarray,
    least: np.ndarray,
) -> Misfit:
    """Judge objects by their views, and by the `least` likeness that each cluster allows."""
    has_data = present.any(axis=1)
    measured = list(zip(extents, features.views, views, strict=False))
    far = np.zeros((len(likeliest), len(views)))
    for s, (extent, view, rows) in enumerate(measured):
        far[:, s] = extent.far(view.scaler, rows, likeliest)
    weights = present * features.measured.weights  # one view of components speaks for them all
    outlying = (far * weights).sum(axis=1) / np.maximum(weights.sum(axis=1), 1e-300)

    least = least[likeliest]
    ratios = np.divide(likeness, least, out=np.full(len(least), np.inf), where=least > 0)
    unlike = np.interp(ratios, (1 - _MARGIN, 1 + _MARGIN), (1, 0)) * has_data
    if extents and (some := np.flatnonzero(unlike)).size:
        # An object between two clusters has few like it too, but is no farther out than most.
        radii = [extent.radii(view.scaler, rows[some]) for extent, view, rows in measured]
        unlike[some] *= features.weights @ radii > 1
        outlying = np.maximum(outlying, unlike)
    return Misfit(far, outlying, (1 - likeness + 2 * outlying) * has_data)


def likeness_of(rows: Rows, landmarks: Rows, links: sp.csr_array, n_threads: int) -> np.ndarray:
    """Return each object's greatest similarity to a landmark that it draws on, from 0 to 1."""
    lengths = np.maximum(rows.squared_norms(), 1e-9)  # less than 1, where views are imputed
    nearest = nearest_similarity(rows, landmarks, links, n_threads)
    return np.minimum(nearest / lengths, 1).astype(float)


def landmark_likeness(learned: Learned, n_threads: int) -> np.ndarray:
    """Return how like each landmark is to its nearest other; 0 for a precomputed matrix."""
    features = learned.features
    m = features.n_landmarks
    if not features.views:
        return np.zeros(m)
    rows = features.joint
    return likeness_of(rows, rows, learned.graph.links[:m], n_threads)


def least_for_landmarks(likeness: np.ndarray, labels: np.ndarray, u: int) -> np.ndarray:
    """Return, for each cluster, the likeness below which a member is a one-off.

    It is far below what is usual both in all the data and in that cluster, which may be diffuse.
    """
    lower, upper = np.quantile(likeness, [0.25, 0.75])
    least = np.full(u, min(_ONE_OFF * np.median(likeness), lower - _FENCE * (upper - lower)))
    for k in np.unique(labels):
        least[k] = min(least[k], _ONE_OFF * np.median(likeness[labels == k]))
    return least


def least_for_others(likeness: np.ndarray) -> float:
    """Return a likeness that hardly any landmark falls short of.

    The landmarks themselves cannot be held to it, since some would fall short in any data.
    """
    return float(min(np.quantile(likeness, RARE), _UNSEEN * np.median(likeness)))
