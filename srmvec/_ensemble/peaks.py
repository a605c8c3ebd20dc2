"""Pos and Sep on the draws' distance, as calls to the kernels."""

import numpy as np

from .._kernels.together import combine_drawn, nearest_drawn
from .._utils import short_slices
from .distance import Distance

FOLLOWING = 4  # the power of 1 - d by which an object follows another, as in the kernel


def followers_of(distance: Distance, copies: np.ndarray, n_threads: int) -> np.ndarray:
    """Sum (1 - d)^4 over all objects, for each landmark. Each stands for so many `copies`."""
    labels = distance.labels
    weights = np.bincount(distance.points, copies).astype(np.float32)
    followers = np.empty(len(weights))
    for part in short_slices(len(weights), 2 * labels.size):
        combine_drawn(
            labels, distance.weights, weights, part.start, part.stop, followers, n_threads
        )
    return followers[distance.points]


def nearest_before(
    distance: Distance, points: np.ndarray, n_candidates: int, n_threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each point's greatest 1 - d with an earlier one, and the first place that has it.

    Only the first `n_candidates` of `points` are compared with.
    """
    labels = distance.labels.take(points, axis=1)
    together = np.zeros(len(points), np.float32)
    nearest = np.zeros(len(points), np.intp)
    for part in short_slices(len(points), 2 * n_candidates * len(labels)):
        span = n_candidates, part.start, part.stop
        nearest_drawn(labels, distance.weights, *span, together, nearest, n_threads)
    return together, nearest
