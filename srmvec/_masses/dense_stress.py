"""Fit masses on every focal set to the distances of an embedding, as the paper does."""

from typing import Any

import numpy as np

from .._params import Params
from .initial_masses import NestedSets, Ranked, contrast, possibilities
from .solvers import Solution, adaptive_steps, projected_gradient
from .stress import SLOPES, Stress, cheapest_stress

_ANCHOR = 10  # over the number of clusters, as the stress's own hold on the masses falls
_EVEN_START = 0.1  # the share of the mass that starts evenly spread: a softmax cannot leave 0


def rank_by_distance(z: np.ndarray, centers: np.ndarray) -> Ranked:
    """Rank each object's clusters by its distance to their centres.

    Distances are in units of the usual contrast, or diffuse data would all be put down to doubt.
    """
    distances = -z @ z[centers].T
    return Ranked.of(possibilities(distances / float(np.clip(contrast(distances), *SLOPES))))


def fit_embedding(
    z: np.ndarray,
    ranked: Ranked,
    centers: np.ndarray,
    focal: np.ndarray,
    params: Params,
    n_threads: int,
    progress: bool | None,
) -> Solution:
    """Minimise the stress for d_ij = 1 - z_i . z_j, from the masses that `ranked` suggests."""
    start = NestedSets(focal).masses(ranked).toarray()
    return solve(cheapest_stress(z, focal, n_threads), start, centers, params, progress)


def solve(
    stress: Stress, start: np.ndarray, pinned: np.ndarray, params: Params, progress: bool | None
) -> Solution:
    """Minimise the stress from `start`, with each centre's mass all on its own cluster."""
    u = len(pinned)
    if params.solver == "softmax" and u > 1:
        start = (1 - _EVEN_START) * start + _EVEN_START / start.shape[1]
    start[pinned] = 0
    start[pinned, 1 + np.arange(u)] = 1
    held = pinned if u > 1 else np.arange(len(start))
    limits: dict[str, Any] = {"max_iter": params.max_iter, "tol": params.tol}
    if params.solver == "softmax":
        return adaptive_steps(stress, start, held, **limits, progress=progress)
    return projected_gradient(
        stress, start, held, anchor_weight=_ANCHOR / u, **limits, progress=progress
    )
