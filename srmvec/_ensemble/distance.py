"""The distance d of two objects: the weighted share of the draws that part them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .search import BasePartition

TEMPERATURE = 0.03  # a draw that scores this much less has 1/e of the weight
_MOST_DRAWS = 24  # the others have next to no weight


class Distance(NamedTuple):
    """d, which is never stored as a matrix.

    Objects that no draw parts are one point. `points` has each landmark's point, and column i of
    `labels` has point i's cluster in each draw. The draws' `weights` sum to 1.
    """

    labels: np.ndarray
    weights: np.ndarray
    points: np.ndarray

    @classmethod
    def of(cls, draws: Sequence[BasePartition]) -> "Distance":
        """Weigh draws, which come best first, by a softmax of their scores."""
        scores = np.array([draw.score for draw in draws[:_MOST_DRAWS]])
        weights = np.exp((scores - scores[0]) / TEMPERATURE)
        weights = weights[weights > 1 / _MOST_DRAWS**2]
        labels = np.array([draw.labels for draw in draws[: len(weights)]], np.intc)
        points = np.zeros(labels.shape[1], np.intp)
        for own in labels:
            cells = points * (own.max() + 1) + own
            _, firsts, points = np.unique(cells, return_index=True, return_inverse=True)
        return cls(
            labels.take(firsts, axis=1), (weights / weights.sum()).astype(np.float32), points
        )

    def between(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Return d for each pair of landmarks first[i] and second[i]."""
        parted = self.labels[:, self.points[first]] != self.labels[:, self.points[second]]
        return np.einsum("t,ti->i", self.weights, parted)
