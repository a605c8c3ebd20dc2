"""Euclidean distances between components. Unlike cosines, they need no common origin."""

import numpy as np


def squared_distances(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return the squared distance from each row of `left` to each row of `right`."""
    distances = left @ (-2 * right.T)
    distances += np.square(left).sum(axis=1)[:, None]
    distances += np.square(right).sum(axis=1)
    return np.maximum(distances, 0, out=distances)


def nearest(x: np.ndarray, pool: np.ndarray) -> np.ndarray:
    """Return each row's nearest row of `pool`, holding about a pool's worth of rows at a time."""
    blocks = np.array_split(x, len(x) // len(pool) + 1)
    return np.concatenate([squared_distances(block, pool).argmin(axis=1) for block in blocks])
