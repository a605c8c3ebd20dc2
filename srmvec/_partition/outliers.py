"""How far an object lies outside every cluster, which a graph of nearest neighbours cannot see.

In each view, an object is measured to the nearest line segment between two clusters' means, so
that one which lies between clusters is not taken for an outlier.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse as sp

from .._affinity import Learned
from .._linalg import Rows, nearest_similarity, side_by_side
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


def far_views(
    space: Space, extents: Sequence[Extent], views: Sequence[Rows]
) -> tuple[np.ndarray, np.ndarray]:
    """Say for each object and view how far out it is: from 0 to 1, and in the usual distances."""
    far, radii = np.zeros((2, len(views[0]) if views else 1, len(views)))
    for s, (view, extent, rows) in enumerate(zip(space.views, extents, views, strict=False)):
        nearest, gaps = _gaps(view.scaler, rows, extent.means.astype(float), extent.gram)
        excess = (gaps - extent.median[nearest]) / extent.spread[nearest]
        far[:, s] = np.interp(excess, _RAMP, (0, 1))
        radii[:, s] = gaps / (extent.median[nearest] + 0.01)
    return far, radii


def outlier_scores(space: Space, far: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Return the weighted share of each object's views in which it is far from every cluster."""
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


def novelty(
    learned: Learned, views: Sequence[Rows], links: sp.csr_array, n_threads: int
) -> np.ndarray:
    """Rate from 0 to 1 how much less like any landmark an object is than they are like each other.

    In many dimensions every object is about as far from the clusters' means, so that only this
    can tell a new kind.
    """
    space = learned.space

    def likeness(rows: Rows, own: sp.csr_array) -> np.ndarray:
        lengths = np.maximum(rows.squared_norms(), 1e-9)  # less than 1, where views are imputed
        return nearest_similarity(rows, space.joint, own, n_threads) / lengths

    sample = slice(min(space.n_landmarks, learned.settings.max_sample or space.n_landmarks))
    usual = likeness(space.joint[sample], learned.graph.links[sample])
    limit = min(np.quantile(usual, 0.01), 0.7 * np.median(usual))
    own = likeness(side_by_side(views, space.weights), links)
    return np.interp(own, (0.8 * limit, 1.2 * limit), (1, 0)) if limit > 0 else np.zeros(len(own))
