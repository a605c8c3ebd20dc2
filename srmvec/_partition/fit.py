"""From centres to a credal partition: the last step of the method."""

from typing import Any, NamedTuple

import numpy as np

from .._affinity import BATCH, Learned
from .._distance import Embedding
from .._linalg import side_by_side
from .._runtime import ConvergenceWarning, progress_bar, warn
from .._settings import Settings
from .._views import telling_shares
from .families import choose_focal, require_room_for_masses
from .focal import FocalKind
from .initial_masses import nested_masses
from .model import Model, anchor_weight, cluster_axes, cluster_possibilities
from .outliers import far_views, measure_extents, novelty, outlier_scores
from .solvers import Solution, adaptive_steps, projected_gradient
from .stress import Stress, cheapest_stress


class Plan(NamedTuple):
    """What masses are fitted to.

    `centers` are rows. Without `prototypes`, the squares of the landmarks' z are memberships.
    `linkage` nests the clusters. `fixed` has a cluster for each row that is known, or else -1.
    """

    centers: np.ndarray
    embedding: Embedding
    prototypes: np.ndarray | None
    linkage: np.ndarray
    fixed: np.ndarray


def fit_partition(
    learned: Learned,
    plan: Plan,
    kind: FocalKind | None,
    settings: Settings,
    n_threads: int,
    progress: bool | None,
) -> tuple[Solution, Model]:
    """Fit the landmarks and the centres together, and extend the fit to every other object.

    The solution has masses for each of the user's rows.
    """
    space, links, positions = learned.space, learned.graph.links, learned.order.positions
    if isinstance(kind, str):
        require_room_for_masses(
            len(positions), space.n_landmarks, len(plan.centers), kind, settings
        )
    (n_distinct, m), embedding, centers = links.shape, plan.embedding, positions[plan.centers]
    fitted = np.union1d(np.arange(m), centers)
    pinned, z = np.searchsorted(fitted, centers), embed_objects(learned, embedding, fitted)
    possibility = cluster_possibilities(z, cluster_axes(embedding.z, plan.prototypes))
    focal = choose_focal(kind, possibility, len(positions), settings, plan.linkage)
    stress, anchor = (
        cheapest_stress(z, focal, n_threads),
        anchor_weight(len(pinned), plan.prototypes is None),
    )
    solution = solve(stress, nested_masses(possibility, focal), pinned, anchor, settings, progress)

    labels = possibility.argmax(axis=1)
    labels[pinned] = np.arange(len(pinned))
    extents = measure_extents(space, fitted, labels) if settings.departures.outliers else ()
    telling = telling_shares(space, labels[:m], settings.max_sample, n_threads)
    model = Model(
        embedding, plan.prototypes, focal, solution.masses[:m], solution.rho, extents, telling
    )
    masses = np.zeros((n_distinct + 1, len(focal)))
    masses[:m] = model.masses
    starts = [*range(0, m, BATCH), *range(m, n_distinct, BATCH), n_distinct]
    for batch in progress_bar(list(map(slice, starts, starts[1:])), "Masses", progress):
        views, present = space.rows(batch), space.present(batch)
        outlying = outlier_scores(space, far_views(space, extents, views)[0], present)
        if batch.start >= m:
            masses[batch] = model.extend(space, links[batch], views, n_threads)
            if extents:
                outlying = np.maximum(outlying, novelty(learned, views, links[batch], n_threads))
        model.discount(masses[batch], space, outlying, present)
    masses[centers] = solution.masses[pinned]
    masses[-1, -1] = 1  # position -1 is for objects with no data
    by_row = np.empty((len(positions), len(focal)))
    for first in range(0, len(by_row), BATCH):  # in pieces, to let Ctrl-C in
        by_row[first : first + BATCH] = masses[positions[first : first + BATCH]]
    known = np.flatnonzero(plan.fixed >= 0)
    by_row[known] = np.arange(len(focal)) == 1 + plan.fixed[known, None]
    return solution._replace(masses=by_row), model


def embed_objects(learned: Learned, embedding: Embedding, objects: np.ndarray) -> np.ndarray:
    """Return the z of the landmarks, and then of those of `objects` that are no landmarks."""
    space, others = learned.space, objects[objects >= learned.space.n_landmarks]
    if not others.size:
        return embedding.z
    joint = side_by_side(space.rows(others), space.weights)
    extended = embedding.extend(learned.graph.links[others], joint)
    return np.vstack([embedding.z, extended], dtype=np.float32)


def solve(
    stress: Stress,
    start: np.ndarray,
    pinned: np.ndarray,
    anchor: float,
    settings: Settings,
    progress: bool | None,
) -> Solution:
    """Minimise the stress from `start`, with each centre's mass all on its own cluster."""
    u, f = len(pinned), start.shape[1]
    if settings.solver == "softmax" and u > 1:
        start = 0.9 * start + 0.1 / f  # a softmax cannot leave zero
    start[pinned] = 0
    start[pinned, 1 + np.arange(u)] = 1
    held = pinned if u > 1 else np.arange(len(start))
    limits: dict[str, Any] = {"max_iter": settings.max_iter, "tol": settings.tol}
    if settings.solver == "softmax":
        solution = adaptive_steps(stress, start, held, **limits, progress=progress)
    else:
        solution = projected_gradient(
            stress, start, held, anchor_weight=anchor, **limits, progress=progress
        )
    if not solution.converged:
        message = f"the credal partition did not converge in {settings.max_iter} iterations"
        warn(f"{message}: raise max_iter or tol", ConvergenceWarning)
    return solution
