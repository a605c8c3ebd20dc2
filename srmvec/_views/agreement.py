"""Weigh each view by how far another view, which is not a copy of it, confirms its neighbours."""

from collections.abc import Sequence

import numpy as np

from .._linalg import Rows, most_similar, similarities
from .scaling import scale_view

_NEIGHBORS = 15
_COPY_OVERLAP = 0.8  # share of neighbours, beyond chance, that makes two views the same view
_CONFIRMED = 0.05  # until some agreement reaches this, the views' own structure counts too
_NOISE = 0.03  # of the greatest weight; a view with less gets none


def agreement_weights(views: Sequence[Rows], present: np.ndarray, n_threads: int) -> np.ndarray:
    """Return weights that sum to 1. Copies of a view share the weight of one."""
    n, p = present.shape
    k = min(_NEIGHBORS, n // 4)
    if p == 1 or k < 2:
        return np.full(p, 1 / p)
    near = np.full((p, n, k), -1, dtype=np.intp)
    for s, view in enumerate(views):
        rows = np.flatnonzero(present[:, s])
        if len(rows) > k:
            near[s, rows] = rows[
                most_similar(view[rows], view[rows], k, n_threads, in_pool=True)[0]
            ]

    shares = np.array([_shares(views[s], s, present[:, s], near, n_threads) for s in range(p)])
    copies = _overlaps(near) > _COPY_OVERLAP
    weights = np.where(copies, 0, np.maximum(shares + shares.T, 0) / 2).max(axis=1)
    if weights.max() < _CONFIRMED:
        structure = [_structure(view[present[:, s]], k, n_threads) for s, view in enumerate(views)]
        unknown = max(_CONFIRMED - max(structure), 0)  # if no view shows any, they count alike
        weights += (_CONFIRMED - weights.max()) * (np.array(structure) + unknown)
    # Sparse views confirm each other far more strongly than they confirm any other kind. The root
    # evens out the views that clearly count, and the ramp keeps it from raising the rest.
    weights /= max(weights.max(), 1e-12)
    weights = np.minimum(np.sqrt(weights), 4 * weights)
    weights = np.where(weights < _NOISE, 0, weights) / copies.sum(axis=1)
    return weights / weights.sum()


def _shares(
    view: Rows, own: int, present: np.ndarray, near: np.ndarray, n_threads: int
) -> np.ndarray:
    """Measure how similar each view's neighbours are in this view, from chance (0) to its own (1).

    Three standard errors are taken off, so that a view of noise earns nothing by luck.
    """
    chance = view.along(view.combine(present[:, None] / max(present.sum(), 1)))
    gains, errors = np.zeros(len(near)), np.zeros(len(near))
    for t, theirs in enumerate(near):
        usable = present[:, None] & (theirs >= 0) & present[theirs]
        excess = (similarities(view, view, np.maximum(theirs, 0), n_threads) - chance) * usable
        counted = usable.any(axis=1)
        if counted.sum() > 1:
            means = excess.sum(axis=1)[counted] / usable.sum(axis=1)[counted]
            gains[t], errors[t] = means.mean(), means.std() / np.sqrt(len(means))
    return (gains - 3 * errors) / gains[own] if gains[own] > 1e-9 else np.zeros(len(near))


def _overlaps(near: np.ndarray) -> np.ndarray:
    p, n, k = near.shape
    overlaps = np.eye(p)
    for s, t in zip(*np.triu_indices(p, 1), strict=True):
        both = np.sort(np.hstack([near[s], near[t]]), axis=1)
        shared = ((both[:, 1:] == both[:, :-1]) & (both[:, 1:] >= 0)).sum()
        share = shared / max(np.count_nonzero(both >= 0) / 2, 1)
        overlaps[s, t] = overlaps[t, s] = (share - k / n) / (1 - k / n)
    return overlaps


def _structure(view: Rows, k: int, n_threads: int) -> float:
    """Say how surely neighbours are closer than in Gaussian noise of the same shape, 0 to 1."""
    n = len(view)
    if view.sparse.nnz or n <= k:
        return float(n > k)
    noise = np.random.default_rng(0).standard_normal((n, max(view.width - 1, 1)))
    reference = scale_view(noise, np.ones(n, dtype=bool), "standard")[1]
    own, chance = (
        np.log(np.maximum(1 - most_similar(x, x, k, n_threads, in_pool=True)[1].mean(axis=1), 1e-7))
        for x in (view, reference)
    )
    standard_errors = (chance.mean() - own.mean()) / max(chance.std() * np.sqrt(2 / n), 1e-9)
    # Objects share neighbours, so chance alone reaches four of these errors: the ramp starts flat.
    return float(np.clip((standard_errors - 3) / 12, 0, 1) ** 2)
