"""How far an object lies outside every cluster, which a graph of nearest neighbours cannot see.

In each view, an object is measured to the nearest line segment between two clusters' means, so
that one which lies between clusters is not taken for an outlier.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse as sp

from .._features import Features, Scaler, View, unprojected
from .._utils import Rows, in_threads
from .segments import Segments

_RAMP = (3.0, 7.0)  # spreads beyond the median over which an object turns into an outlier
_LEAST_SPREAD = 0.1  # as a share of the median


@dataclass(frozen=True, eq=False)
class Extent:
    """The clusters in one view: their means as axes, the means' Gram matrix, and their radii."""

    means: np.ndarray
    gram: np.ndarray
    median: np.ndarray
    spread: np.ndarray

    @cached_property
    def segments(self) -> Segments:
        """The segments between the means."""
        return Segments.between(self.means, self.gram)


def measure_extents(features: Features, labels: np.ndarray, n_threads: int) -> tuple[Extent, ...]:
    """Describe the clusters of the landmarks, view by view."""
    return tuple(in_threads(lambda view: _extent(view, labels), features.views, n_threads))


def _extent(view: View, labels: np.ndarray) -> Extent:
    rows = view.rows[: len(labels)]
    present = view.present[: len(labels)]
    u = labels.max() + 1
    flat, shrink = unprojected(view.scaler, rows)
    # The projection has shrunk far objects, so they barely move these means.
    shares = present / np.maximum(np.bincount(labels, shrink * present), 1e-9)[labels]
    members = sp.csr_array((shares.astype(np.float32), (labels, np.arange(len(labels)))))
    centres = Rows(members @ flat.dense, members @ flat.sparse, flat.signs)
    means = np.vstack([(centres.dense * flat.signs).T, centres.sparse.T.toarray()])
    gram = centres.along(means).astype(float)
    segments = Segments.between(means, gram)
    nearest, gaps = (each[present] for each in segments.gaps(view.scaler, rows))
    bulk = np.zeros((u, 2))
    if present.any():
        bulk[:] = np.quantile(gaps, [0.5, 0.9])
        sizes = np.bincount(nearest, minlength=u)
        places = (sizes.cumsum() - sizes)[:, None] + np.outer(sizes - 1, [0.5, 0.9])
        own = np.interp(places, np.arange(len(gaps)), gaps[np.lexsort((gaps, nearest))])
        bulk = np.maximum(bulk, own * (sizes > 0)[:, None])
    spread = np.maximum(bulk[:, 1] - bulk[:, 0], _LEAST_SPREAD * bulk[:, 0] + 0.01)
    return Extent(means, gram, bulk[:, 0].copy(), spread)


def far_views(
    features: Features, extents: Sequence[Extent], views: Sequence[Rows], likeliest: np.ndarray
) -> np.ndarray:
    """Say for each object and view how far out it is, from 0 to 1.

    One that is near enough to the mean of its `likeliest` cluster is compared with no other.
    """
    far = np.zeros((len(likeliest), len(views)))
    for s, (view, extent, rows) in enumerate(zip(features.views, extents, views, strict=False)):
        flat, shrink = unprojected(view.scaler, rows)
        squares = flat.squared_norms() / shrink**2 + extent.gram.diagonal()[likeliest]
        squares -= 2 * flat.along_own(extent.means, likeliest) / shrink
        beyond = squares > (extent.median + _RAMP[0] * extent.spread).min() ** 2
        if beyond.any():
            nearest, gaps = extent.segments.gaps(view.scaler, rows[beyond])
            excess = (gaps - extent.median[nearest]) / extent.spread[nearest]
            far[beyond, s] = np.interp(excess, _RAMP, (0, 1))
    return far


def usual_distances(scaler: Scaler, extent: Extent, rows: Rows) -> np.ndarray:
    """Return how far out each object is in one view, as a multiple of its cluster's median."""
    nearest, gaps = extent.segments.gaps(scaler, rows)
    return gaps / (extent.median[nearest] + 0.01)


def is_peripheral(
    features: Features, extents: Sequence[Extent], views: Sequence[Rows]
) -> np.ndarray:
    """Mark the objects that are farther out than most. One between two clusters is not."""
    each = zip(features.views, extents, views, strict=True)
    distances = [usual_distances(view.scaler, extent, rows) for view, extent, rows in each]
    return np.column_stack(distances) @ features.weights > 1


def outlier_scores(features: Features, far: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Return the weighted share of each object's views in which it is far from every cluster."""
    weights = present * features.measured.weights  # one view of components speaks for them all
    return (far * weights).sum(axis=1) / np.maximum(weights.sum(axis=1), 1e-300)
