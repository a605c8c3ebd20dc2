"""From centres to a credal partition: the last step of the method."""

from typing import Any

import numpy as np

from .._affinity import BATCH, Learned, reconstruct_others
from .._distance import Basis, Embedding, best_scale, embed
from .._linalg import kmeans, mean_directions, side_by_side
from .._runtime import ConvergenceWarning, progress_bar, require_memory, warn
from .._settings import Settings
from .._views import Views, match_views, scale_new
from .families import choose_focal
from .focal import FocalKind
from .initial_masses import nested_masses, possibilities
from .model import ANCHOR, Model, cluster_axes
from .outliers import measure_extents
from .solvers import Solution, adaptive_steps, projected_gradient
from .stress import Stress, cheapest_stress


def fit_partition(
    learned: Learned,
    basis: Basis,
    rows: np.ndarray,
    kind: FocalKind | None,
    settings: Settings,
    n_threads: int,
    progress: bool | None,
) -> tuple[Solution, Model]:
    """Fit the landmarks and the centres together, and extend the fit to every other object.

    The solution has masses for each of the user's rows.
    """
    space, links, positions = learned.space, learned.graph.links, learned.order.positions
    (n_distinct, m), departures = links.shape, settings.departures
    centers = positions[rows]
    fitted = np.union1d(np.arange(m), centers)
    pinned = np.searchsorted(fitted, centers)
    embedding, z, labels = best_embedding(learned, basis, fitted, pinned)
    prototypes = mean_directions(z, labels) if departures.mean_prototypes else z[pinned]
    possibility = possibilities(z @ cluster_axes(embedding.z, prototypes))
    focal = choose_focal(kind, possibility, len(positions), settings)
    stress = cheapest_stress(z, focal, n_threads)
    solution = solve(stress, nested_masses(possibility, focal), pinned, settings, progress)

    extents = measure_extents(space, fitted, labels) if departures.outliers else ()
    model = Model(embedding, prototypes, focal, solution.masses[:m], solution.rho, extents)
    masses = np.zeros((n_distinct + 1, len(focal)))
    masses[:m] = model.masses
    starts = [*range(0, m, BATCH), *range(m, n_distinct, BATCH), n_distinct]
    for batch in progress_bar(list(map(slice, starts, starts[1:])), "Masses", progress):
        views = space.rows(batch)
        if batch.start >= m:
            masses[batch] = model.extend(space, links[batch], views, n_threads)
        model.discount(masses[batch], space, views, space.present(batch))
    masses[centers] = solution.masses[pinned]
    masses[-1, -1] = 1  # position -1 is for objects with no data
    by_row = np.empty((len(positions), len(focal)))
    for first in range(0, len(by_row), BATCH):  # in pieces, to let Ctrl-C in
        by_row[first : first + BATCH] = masses[positions[first : first + BATCH]]
    return solution._replace(masses=by_row), model


def predict_masses(
    learned: Learned, model: Model, given: Views, n_threads: int, progress: bool | None
) -> np.ndarray:
    """Return the masses of new objects."""
    space, n, f = learned.space, len(given.present), len(model.focal)
    matched, need = match_views(space, given), 8 * f * (n + 7 * min(n, BATCH))
    require_memory(need, f"Predicting {n} objects", "predict fewer at a time")
    masses = np.empty((n, f))
    for first in progress_bar(range(0, n, BATCH), "Predicting", progress):
        batch = slice(first, min(first + BATCH, n))
        views, present = scale_new(space, matched, batch, n_threads)
        links = reconstruct_others(views, space, learned.settings, n_threads)
        masses[batch] = model.extend(space, links, views, n_threads)
        model.discount(masses[batch], space, views, present)
    return masses


def best_embedding(
    learned: Learned, basis: Basis, fitted: np.ndarray, pinned: np.ndarray
) -> tuple[Embedding, np.ndarray, np.ndarray]:
    """Cluster around the centres at the scale of most merit. Return the embedding, z and labels."""
    space, departures, u = learned.space, learned.settings.departures, len(pinned)

    def z_of(embedding: Embedding) -> np.ndarray:
        if not (others := fitted[space.n_landmarks :]).size:
            return embedding.z
        joint = side_by_side(space.rows(others), space.weights)
        extended = embedding.extend(learned.graph.links[others], joint)
        return np.vstack([embedding.z, extended], dtype=np.float32)

    def attempt(embedding: Embedding) -> list[tuple[np.ndarray, None]]:
        return [(kmeans(z_of(embedding), pinned, departures.kmeans), None)]

    best, labels, _ = best_scale(basis, learned.graph.edges, u, attempt)
    # Coarser scales bring in the doubt between clusters that might as well be one.
    embedding = embed(basis, u, *((0.5, 1.0, best, best) if departures.coarse_scales else (best,)))
    return embedding, z_of(embedding), labels


def solve(
    stress: Stress, start: np.ndarray, pinned: np.ndarray, settings: Settings, progress: bool | None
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
        anchor = ANCHOR / u
        solution = projected_gradient(
            stress, start, held, anchor_weight=anchor, **limits, progress=progress
        )
    if not solution.converged:
        message = f"the credal partition did not converge in {settings.max_iter} iterations"
        warn(f"{message}: raise max_iter or tol", ConvergenceWarning)
    return solution
