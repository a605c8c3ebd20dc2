"""The line segments between the clusters' means in one view, and how far objects are from them."""

from typing import NamedTuple

import numpy as np

from .._features import Scaler, unprojected
from .._utils import Rows

_BLOCK_ENTRIES = 1 << 16  # distances to means, which then stay in the cache


class Segments(NamedTuple):
    """The means as axes, their squared norms, and the length of the segment between each two."""

    means: np.ndarray
    squared_norms: np.ndarray
    lengths: np.ndarray

    @classmethod
    def between(cls, means: np.ndarray, gram: np.ndarray) -> "Segments":
        """Join each two means, which have this Gram matrix."""
        squared_norms = gram.diagonal().copy()
        squared_lengths = squared_norms[:, None] + squared_norms - 2 * gram
        lengths = np.sqrt(np.maximum(squared_lengths, 1e-12))
        return cls(means, squared_norms, lengths)

    def gaps(self, scaler: Scaler, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Return each object's nearest mean, and its distance to the segments from that mean."""
        flat, shrink = unprojected(scaler, rows)
        n = len(rows)
        nearest = np.empty(n, np.intp)
        squares = flat.squared_norms() / shrink**2
        axes = self.means.astype(float, order="C")
        entries = rows.dense.shape[1] + rows.sparse.nnz // max(n, 1)
        step = max(_BLOCK_ENTRIES // max(len(self.lengths), entries // 4), 16)
        for part in (slice(first, first + step) for first in range(0, n, step)):
            # These are the squared distances to the means, less the object's own squared norm.
            to_means = flat[part].along(axes)
            to_means *= -2 / shrink[part, None]
            to_means += self.squared_norms
            nearest[part] = to_means.argmin(axis=1)
            least = to_means.min(axis=1)
            along = _furthest_along(least[:, None] - to_means, self.lengths[nearest[part]])
            squares[part] += least - along**2
        return nearest, np.sqrt(np.maximum(squares, 0))


def _furthest_along(leads: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Say how far each object is along any segment from its nearest mean, by the law of cosines.

    `leads` has its squared distance to that mean, less that to each other. It is overwritten.
    """
    leads /= lengths
    leads += lengths
    return leads.max(axis=1) / 2
