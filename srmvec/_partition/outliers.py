"""How far an object lies outside every cluster, which a graph of nearest neighbours cannot see.

In each view, an object is measured to the nearest line segment between two clusters' means, so
that one which lies between clusters is not taken for an outlier.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse as sp

from .._features import Features, View
from .._linalg import Rows
from .._runtime import in_threads
from .._scaling import Scaler, unprojected

_RAMP = (3.0, 7.0)  # spreads beyond the median over which an object turns into an outlier
_LEAST_SPREAD = 0.1  # as a share of the median
_BLOCK_ENTRIES = 1 << 17  # distances to means, which then stay in the cache


@dataclass(frozen=True, eq=False)
class Extent:
    """The clusters in one view: their means as axes, the means' Gram matrix, and their radii."""

    means: np.ndarray
    gram: np.ndarray
    median: np.ndarray
    spread: np.ndarray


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
    nearest, gaps = (each[present] for each in _gaps(view.scaler, rows, means, gram))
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
            nearest, gaps = _gaps(view.scaler, rows[beyond], extent.means, extent.gram)
            excess = (gaps - extent.median[nearest]) / extent.spread[nearest]
            far[beyond, s] = np.interp(excess, _RAMP, (0, 1))
    return far


def usual_distances(scaler: Scaler, extent: Extent, rows: Rows) -> np.ndarray:
    """Return how far out each object is in one view, as a multiple of its cluster's median."""
    nearest, gaps = _gaps(scaler, rows, extent.means, extent.gram)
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


def _gaps(
    scaler: Scaler, rows: Rows, means: np.ndarray, gram: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each object's nearest mean, and its distance to the segments from that mean."""
    flat, shrink = unprojected(scaler, rows)
    lengths, n = gram.diagonal(), len(rows)
    nearest, squares = np.empty(n, np.intp), flat.squared_norms() / shrink**2
    axes = means.astype(float, order="C")
    entries = rows.dense.shape[1] + rows.sparse.nnz // max(n, 1)
    step = max(_BLOCK_ENTRIES // max(len(gram), entries // 2), 16)
    for part in (slice(first, first + step) for first in range(0, n, step)):
        to_means = flat[part].along(axes)
        to_means *= -2 / shrink[part, None]
        to_means += lengths
        nearest[part] = own = to_means.argmin(axis=1)
        least = np.take_along_axis(to_means, own[:, None], axis=1)
        apart = np.maximum(lengths[own, None] + lengths - 2 * gram[own], 1e-12)
        # This is twice a segment's squared length, times the share of it that the object is along.
        along = np.maximum(least - to_means + apart, 0)
        squares[part] += least[:, 0] - (along * along / apart).max(axis=1) / 4
    return nearest, np.sqrt(np.maximum(squares, 0))
