"""Weigh each view by the evidence that it holds structure, and by how plain that structure is."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse as sp
from scipy.sparse.csgraph import connected_components
from scipy.special import chdtri

from .._linalg import (
    VALLEY,
    Rows,
    leading_coordinates,
    lowest_eigenpairs,
    most_similar,
    own_valley,
    similarities,
    unit_rows,
    weighted_links,
)
from .._scaling import Scaler, flattened

_NEIGHBORS = 15
_COPY_OVERLAP = 0.8  # share of neighbours, beyond chance, that makes two views the same view
_CONFIRMED = 0.05  # until some agreement reaches this, ties among a view's own columns count too
_NOISE = 0.03  # of the greatest relevance; a view with less gets no weight
_EIGENVALUES = 10


class Weighing(NamedTuple):
    """Weights that sum to 1, and a number for each set of views that agree among themselves."""

    weights: np.ndarray
    camps: np.ndarray


def weigh_views(
    views: Sequence[Rows], scalers: Sequence[Scaler], present: np.ndarray, n_threads: int
) -> Weighing:
    """Weigh the views on a sample of the objects. Copies of a view share the weight of one."""
    n, p = present.shape
    k = min(_NEIGHBORS, n // 4)
    if p == 1 or k < 2:
        return Weighing(np.full(p, 1 / p), np.zeros(p, dtype=int))
    near, clarity = np.full((p, n, k), -1, dtype=np.intp), np.full(p, np.nan)
    coordinates, flat = [], []
    for s, (view, scaler) in enumerate(zip(views, scalers, strict=True)):
        rows = np.flatnonzero(present[:, s])
        own = view[rows]
        flat.append(flattened(scaler, own))
        found = leading_coordinates(flat[s]) if len(rows) > k else np.empty((len(rows), 0))
        coordinates.append(np.zeros((n, found.shape[1])))
        coordinates[s][rows] = found
        if len(rows) > k:
            among = most_similar(own, own, k, n_threads, in_pool=True)[0]
            near[s, rows], clarity[s] = rows[among], _clarity(own, among, n_threads)

    shares = np.array([_shares(views[s], s, present[:, s], near, n_threads) for s in range(p)])
    overlaps = _overlaps(near)
    copies, shares = overlaps > _COPY_OVERLAP, np.maximum(shares + shares.T, 0) / 2
    relevance = np.where(copies, 0, shares).max(axis=1)
    if relevance.max() < _CONFIRMED:
        tied = np.array([_dependence(view, k, n_threads) for view in flat])
        clustered = np.array(
            [_clustered(x[has]) for x, has in zip(coordinates, present.T, strict=True)]
        )
        structure = np.maximum(tied, clustered)
        unknown = max(_CONFIRMED - structure.max(), 0)  # if no view shows any, they count alike
        relevance += (_CONFIRMED - relevance.max()) * (structure + unknown)
    # Sparse views confirm each other far more strongly than they confirm any other kind. The root
    # evens out the views that clearly count, and the ramp keeps it from raising the rest.
    relevance /= max(relevance.max(), 1e-12)
    relevance = np.minimum(np.sqrt(relevance), 4 * relevance)
    for s in np.flatnonzero(
        relevance < 0.5
    ).tolist():  # clusters count even if no other view has them
        relevance[s] = max(relevance[s], _clustered(coordinates[s][present[:, s]]))
    clarity[np.isnan(clarity)] = np.nanmin(clarity, initial=1)
    weights = np.where(relevance < _NOISE, 0, relevance * clarity) / copies.sum(axis=1)
    # By chance, two views share about k^2 neighbours in all, give or take k.
    agree = (overlaps * n > 8) | (shares > _CONFIRMED / 2) | _correlated(coordinates, present)
    return Weighing(weights / weights.sum(), connected_components(agree, directed=False)[1])


def _clarity(view: Rows, near: np.ndarray, n_threads: int) -> float:
    """Rate a view by its own graph of neighbours.

    Where it has clusters, walks stay long in them and neighbours are mutual. A view of few
    dimensions has widely spread similarities, which would outvote the others at an equal weight.
    """
    n, k = near.shape
    links = weighted_links(near, np.full((n, k), 1 / k), n)
    values = lowest_eigenpairs(links + links.T, min(_EIGENVALUES, n // 4) + 1, n_threads)[0]
    persistence, mutual = (
        1 - values[1:].sum() / max(len(values) - 1, 1),
        links.multiply(links.T).nnz / links.nnz,
    )
    others = (np.arange(n)[:, None] + np.arange(1, k + 1)) % n  # the objects are in random order
    spread = similarities(view, view, others, n_threads).std()
    return float(max(persistence, 0.1) ** 3 * max(mutual, 0.1) / max(spread, 0.01) ** 0.75)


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


def _correlated(coordinates: list[np.ndarray], present: np.ndarray) -> np.ndarray:
    """Mark the pairs of views whose components correlate, or that share too few objects to tell."""
    marked = np.ones((len(coordinates),) * 2, dtype=bool)
    for s, t in zip(*np.triu_indices(len(coordinates), 1), strict=True):
        both = present[:, s] & present[:, t]
        first, second = (coordinates[v][both] for v in (s, t))
        if both.sum() >= 50 and first.size and second.size:
            first, second = (
                unit_rows(np.sign(x.T - np.median(x, axis=0)[:, None])) for x in (first, second)
            )
            # Each is nearly a squared standard normal, if the rows are matched at random.
            squares = both.sum() * (first @ second.T) ** 2
            marked[s, t] = marked[t, s] = squares.sum() > chdtri(squares.size, 0.01)
    return marked


def _clustered(coordinates: np.ndarray) -> float:
    """Say how surely a view has a valley between two of its own clusters, from 0 to 1."""
    return float(np.clip(own_valley(coordinates)[0] / VALLEY * 2 - 2, 0, 1))


def _dependence(view: Rows, k: int, n_threads: int) -> float:
    """Say how surely neighbours are closer than if each column were shuffled, from 0 to 1."""
    n, rng = len(view), np.random.default_rng(0)
    if n <= k:
        return 0.0
    if view.sparse.nnz:
        given = view.sparse
        shuffled = sp.csr_array(
            (np.ones(given.nnz), rng.permutation(given.indices), given.indptr),
            given.shape,
            copy=True,
        )
        shuffled.sum_duplicates()
        pair = [
            (x != 0).multiply(np.maximum(np.diff(x.indptr), 1)[:, None] ** -0.5).tocsr()
            for x in (given, shuffled)
        ]
        if given.nnz > n * given.shape[1] / 5:  # so full that only the values can tell
            pair = [unit_rows(x) for x in (given.toarray(), rng.permuted(given.toarray(), axis=0))]
    else:
        given = view.dense[:, view.signs > 0]
        pair = [unit_rows(x) for x in (given, rng.permuted(given, axis=0))]
    own, chance = (
        np.log(np.maximum(1 - most_similar(x, x, k, n_threads, in_pool=True)[1].mean(axis=1), 1e-7))
        for x in map(Rows.of, pair)
    )
    standard_errors = (chance.mean() - own.mean()) / max(chance.std() * np.sqrt(2 / n), 1e-9)
    # Objects share neighbours, so chance alone reaches four of these errors: the ramp starts flat.
    return float(np.clip((standard_errors - 3) / 12, 0, 1) ** 2)
