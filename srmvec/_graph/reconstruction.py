"""Reconstruct each object from its most similar ones, with one set of weights for all views."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse as sp

from .._features import Features
from .._kernels.elastic_net import descend
from .._params import Params
from .._utils import (
    Rows,
    add_local_grams,
    is_worth_a_shortlist,
    neighbors_of,
    progress_bar,
    require_memory,
    short_slices,
    side_by_side,
    similarities,
    weighted_links,
)

_TOL = 1e-5  # on a reconstruction weight or a view weight
_MOST_ROUNDS = 200
_MOST_SWEEPS = 512  # in one round
_GRAM_ENTRIES = 1 << 22
_LEAST_RESIDUAL = 0.015  # below this the ridge is so weak that a curve's graph falls apart


class Reconstruction(NamedTuple):
    """W, the views' weights, their rescaled powers, and the objective after each round."""

    graph: sp.csr_array
    view_weights: np.ndarray
    shares: np.ndarray
    trace: np.ndarray
    converged: bool


class _Errors(NamedTuple):
    """The squared error own - 2 cross . w + w gram w of each object, dimension term included."""

    own: np.ndarray
    cross: np.ndarray
    gram: np.ndarray

    def total(self, w: np.ndarray) -> float:
        rebuilt = np.einsum("iab,ib->ia", self.gram, w)
        return float(self.own.sum() + np.vdot(rebuilt - 2 * self.cross, w))


def require_room_for_grams(n: int, n_views: int, params: Params) -> None:
    """Refuse a neighbourhood so large that the landmarks' Gram blocks cannot fit."""
    m = min(n, params.max_landmarks or n)
    k = min(params.n_neighbors, m - 1)
    need = 8 * m * k * (k + 6) * (n_views + 2 if params.weighting == "learned" else 1)
    require_memory(need, f"Reconstruction from {k} neighbours", "lower n_neighbors")


def candidates(
    features: Features, params: Params, n_threads: int, progress: bool | None
) -> np.ndarray:
    """Return the landmarks that each landmark may draw on."""
    k = params.n_neighbors
    is_exact = params.max_landmarks is None or not is_worth_a_shortlist(features.n_landmarks, k)
    projections = None if is_exact else features.components(n_threads).projections
    return neighbors_of(features.packed(n_threads), projections, k, n_threads, progress)


def reconstruct_landmarks(
    features: Features, near: np.ndarray, params: Params, n_threads: int, progress: bool | None
) -> Reconstruction:
    """Solve for W, in turn with the view weights if those are learned.

    Candidates and penalties are set once, so that each step lowers one objective.
    """
    (m, k), p, learned = near.shape, len(features.views), params.weighting == "learned"
    shares, used = features.weights, features.weights > 0
    mixes = np.eye(p)[used] if learned else shares[None]
    parts = [_errors(None, features, near, mix, n_threads) for mix in mixes]
    errors = _mixed(parts, shares[used]) if learned else parts[0]
    lasso, ridge = _penalties(errors, params)

    w, weights, trace, converged = np.zeros((m, k)), shares.copy(), [], False
    for turn in progress_bar(range(_MOST_ROUNDS), "Affinity", progress):
        moved = _descend(errors, lasso, ridge, min(4 << turn, _MOST_SWEEPS), w, n_threads)
        penalty = 2 * lasso @ w.sum(axis=1) + ridge @ (w * w).sum(axis=1)
        losses = np.maximum([part.total(w) + penalty for part in parts], 1e-300) / m
        if learned:
            best = (losses.min() / losses) ** (1 / (params.delta - 1))
            best /= best.sum()
            moved = max(moved, np.abs(best - weights[used]).max())
            weights[used] = best
            powers = weights**params.delta
            shares = powers / powers.sum()
            errors = _mixed(parts, shares[used])
        trace.append(powers[used] @ losses if learned else losses[0])
        if converged := bool(moved < _TOL):
            break
    return Reconstruction(weighted_links(near, w, m), weights, shares, np.array(trace), converged)


def reconstruct_from(
    views: Sequence[Rows], features: Features, near: np.ndarray, params: Params
) -> sp.csr_array:
    """Return the rows of W for objects that are not landmarks, on one thread."""
    w, step = np.zeros(near.shape), max(_GRAM_ENTRIES // near.shape[1] ** 2, 1)
    for part in (slice(first, first + step) for first in range(0, len(near), step)):
        errors = _errors([view[part] for view in views], features, near[part], features.weights, 1)
        _descend(errors, *_penalties(errors, params), _MOST_SWEEPS, w[part], 1)
    return weighted_links(near, w, features.n_landmarks)


def _errors(
    queries: Sequence[Rows] | None,
    features: Features,
    near: np.ndarray,
    mix: np.ndarray,
    n_threads: int,
) -> _Errors:
    """Sum the views' errors with the weights `mix`, for some objects or else for the landmarks."""
    n, k = near.shape
    own, cross, gram = np.zeros(n), np.zeros((n, k)), np.zeros((n, k, k))
    metrics: list[sp.csr_array | None] = [view.metric for view in features.views]
    if np.array_equal(mix, features.weights) and all(metric is None for metric in metrics):
        # One long product is faster than a short one for each view.
        queries = queries and [side_by_side(queries, mix)]
        pools = [features.joint if queries else features.packed(n_threads)]
        metrics = [None]
        mix = np.ones(1)
    else:
        pools = features.rows(slice(features.n_landmarks))
    for rows, pool, metric, weight in zip(queries or pools, pools, metrics, mix, strict=True):
        if weight and k:
            own += weight * rows.squared_norms()
            cross += weight * similarities(rows, pool, near, n_threads)
            add_local_grams(pool, near, metric, weight, gram, n_threads)
    return _Errors(own, cross, gram)


def _mixed(parts: Sequence[_Errors], shares: np.ndarray) -> _Errors:
    total = _Errors(*(np.zeros_like(term) for term in parts[0]))
    for part, share in zip(parts, shares, strict=True):
        for into, term in zip(total, part, strict=True):
            into += share * term
    return total


def _penalties(errors: _Errors, params: Params) -> tuple[np.ndarray, np.ndarray]:
    """Return each object's l1 and ridge coefficients."""
    lasso = params.alpha * errors.cross.max(axis=1, initial=0)
    ridge = np.full(len(lasso), params.ridge)
    if params.preset == "default" and errors.cross.size:
        # Near neighbours are trusted to pick among themselves; far ones are averaged.
        residual = errors.own - errors.cross[:, :5].mean(axis=1)
        ridge *= np.maximum(residual, 0) + _LEAST_RESIDUAL * errors.own
    return lasso, ridge


def _descend(
    errors: _Errors,
    lasso: np.ndarray,
    ridge: np.ndarray,
    sweeps: int,
    w: np.ndarray,
    n_threads: int,
) -> float:
    """Improve `w` in place, and return the largest move in any object's last sweep."""
    pull, change = errors.cross - lasso[:, None], np.zeros(len(w))
    for part in short_slices(len(w), 10 * sweeps * w.shape[1] ** 2):
        problem = errors.gram[part], pull[part], ridge[part]
        descend(*problem, sweeps, _TOL, w[part], change[part], n_threads)
    return float(change.max())
