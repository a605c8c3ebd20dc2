"""The masses that the centres suggest, from which the stress is minimised."""

import numpy as np

_DEEPEST = 32  # clusters in a nested set
_MOST_WITH_ALL_PAIRS = 10
_OVERLAP = 0.01  # of the smaller cluster's objects, as mass on the pair


def possibilities(distances: np.ndarray) -> np.ndarray:
    """Rate each cluster from 1, for the nearest, to 0, for one that is further by 1 or more."""
    closeness = np.maximum(1 - (distances - distances.min(axis=1, keepdims=True)), 0, dtype=float)
    return closeness * closeness * (3 - 2 * closeness)


def contrast(distances: np.ndarray) -> float:
    """Return how much further the other clusters are than its own, for a typical member."""
    excess = distances - distances.min(axis=1, keepdims=True)
    return float(np.quantile(excess.sum(axis=1), 0.75)) / max(distances.shape[1] - 1, 1)


def nested_masses(possibility: np.ndarray, focal: np.ndarray) -> np.ndarray:
    """Give each object's j most possible clusters the drop in possibility to the next.

    If that set is not focal, a pair's mass is split between its clusters and a larger set's goes
    to the smallest focal set that holds it.
    """
    (n, u), sizes = possibility.shape, focal.sum(axis=1)
    depth = min(max(min(sizes[:-1].max(), _DEEPEST), 2), u - 1)
    order = np.argsort(-possibility, axis=1, kind="stable")[:, : depth + 1]
    levels = np.take_along_axis(possibility, order, axis=1)
    # A set is looked up by the sum of its clusters' random codes.
    codes = np.random.default_rng(0).integers(2**64, size=(u,), dtype=np.uint64)
    known = np.zeros(len(focal), dtype=np.uint64)
    for cluster, code in enumerate(codes):
        known[focal[:, cluster]] += code
    by_code = np.argsort(known)

    masses, rows = np.zeros((n, len(focal))), np.arange(n)
    masses[:, -1] = levels[:, -1]
    large = (
        np.flatnonzero(sizes > 2) if u > 2 and len(focal) < 1 << u else np.array([len(focal) - 1])
    )
    holds, holding = np.ascontiguousarray(focal[large].T), np.ones((n, len(large)), dtype=bool)
    for j, sought in enumerate(np.cumsum(codes[order[:, :-1]], axis=1).T):
        holding &= holds[order[:, j]]
        drop = levels[:, j] - levels[:, j + 1]
        found = by_code[np.searchsorted(known[by_code], sought) % len(focal)]
        unlisted = drop * (known[found] != sought)
        masses[rows, found] += drop - unlisted
        if j == 1:
            masses[rows[:, None], 1 + order[:, :2]] += unlisted[:, None] / 2
        elif unlisted.any():
            masses[rows, large[holding.argmax(axis=1)]] += unlisted
    return masses


def overlapping_pairs(possibility: np.ndarray) -> str | np.ndarray:
    """Return every pair of a few clusters; of many, those that objects really hesitate between."""
    u = possibility.shape[1]
    if u <= _MOST_WITH_ALL_PAIRS:
        return "pairs"
    order = np.argsort(-possibility, axis=1, kind="stable")[:, :3]
    levels = np.take_along_axis(possibility, order, axis=1)
    pairs, which = np.unique(np.sort(order[:, :2], axis=1), axis=0, return_inverse=True)
    on_pair, which = levels[:, 1] - levels[:, 2], which.ravel()
    sizes = np.maximum(np.bincount(order[:, 0], minlength=u), 1)
    overlap = np.bincount(which, on_pair) / sizes[pairs].min(axis=1)
    overlap[which[on_pair > 0.5]] += _OVERLAP  # one object that is torn between them will do
    best = np.argsort(-overlap, kind="stable")[: 3 * u]
    return pairs[best[overlap[best] >= _OVERLAP]]
