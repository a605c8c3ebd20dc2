"""How far an object lies outside every cluster, which a graph of nearest neighbours cannot see.

In each view, an object is measured to the nearest line segment between two clusters' means, so
that one which lies between clusters is not taken for an outlier.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._linalg import Rows
from .._views import Scaler, Space, unprojected

_RAMP = (3.0, 7.0)  # spreads beyond the median over which an object turns into an outlier
_LEAST_SPREAD = 0.1  # as a share of the median


@dataclass(frozen=True, eq=False)
class Extent:
    """The clusters in one view: their means as axes, the means' Gram matrix, and their radii."""

    means: np.ndarray
    gram: np.ndarray
    median: np.ndarray
    spread: np.ndarray


def measure_extents(space: Space, objects: np.ndarray, labels: np.ndarray) -> tuple[Extent, ...]:
    """Describe the clusters of these objects, view by view."""
    u, extents = labels.max() + 1, []
    for view in space.views:
        rows, present = view.rows[objects], view.present[objects]
        flat, shrink = unprojected(view.scaler, rows)
        members = np.zeros((len(objects), u), np.float32)
        members[np.arange(len(objects)), labels] = present
        # The projection has shrunk far objects, so they barely move these means.
        members /= np.maximum(shrink.astype(np.float32) @ members, 1e-9)
        means = flat.combine(members)
        gram = (members.T @ flat.along(means)).astype(float)
        nearest, gaps = _gaps(view.scaler, rows, means, gram)
        bulk = np.zeros((u, 2))
        if present.any():
            bulk[:] = np.quantile(gaps[present], [0.5, 0.9])
        for cluster in np.unique(nearest[present]):
            own = np.quantile(gaps[present & (nearest == cluster)], [0.5, 0.9])
            bulk[cluster] = np.maximum(bulk[cluster], own)
        spread = np.maximum(bulk[:, 1] - bulk[:, 0], _LEAST_SPREAD * bulk[:, 0] + 0.01)
        extents.append(Extent(means, gram, bulk[:, 0].copy(), spread))
    return tuple(extents)


def outlier_scores(
    space: Space, extents: Sequence[Extent], views: Sequence[Rows], present: np.ndarray
) -> np.ndarray:
    """Return the weighted share of each object's views in which it is far from every cluster."""
    far = np.zeros(present.shape)
    for s, (view, extent, rows) in enumerate(zip(space.views, extents, views, strict=True)):
        nearest, gaps = _gaps(view.scaler, rows, extent.means.astype(float), extent.gram)
        far[:, s] = np.interp(
            (gaps - extent.median[nearest]) / extent.spread[nearest], _RAMP, (0, 1)
        )
    weights = present * space.weights
    return (far * weights).sum(axis=1) / np.maximum(weights.sum(axis=1), 1e-300)


def _gaps(
    scaler: Scaler, rows: Rows, means: np.ndarray, gram: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each object's nearest mean, and its distance to the segments from that mean."""
    flat, shrink = unprojected(scaler, rows)
    lengths = gram.diagonal()
    to_means = lengths - 2 * flat.along(means) / shrink[:, None]
    nearest = to_means.argmin(axis=1)
    least = to_means.min(axis=1)
    apart = np.maximum(lengths[:, None] + lengths - 2 * gram, 1e-12)[nearest]
    along = np.clip((least[:, None] - to_means + apart) / (2 * apart), 0, 1)
    squares = flat.squared_norms() / shrink**2 + least - (along**2 * apart).max(axis=1)
    return nearest, np.sqrt(np.maximum(squares, 0))
