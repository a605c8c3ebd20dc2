"""From centres to a credal partition: the last step of the method."""

from typing import Any

import numpy as np
from scipy import sparse as sp

from ._affinity import BATCH, Affinity, as_affinity
from ._embedding import Embedding, basis_for, embed
from ._focal import FocalKind, count_focal_sets, focal_sets
from ._memory import require_memory
from ._model import ANCHOR, Model, cluster_axes
from ._partition import CredalPartition
from ._precomputed import check_square
from ._priors import nested_masses, overlapping_pairs, possibilities
from ._progress import progress_bar
from ._remoteness import measure_extents
from ._rows import side_by_side
from ._settings import ConvergenceWarning, Settings, from_preset, override
from ._solvers import Solution, adaptive_steps, projected_gradient
from ._stress import Stress, cheapest_stress, pairwise_stress
from ._threads import resolve_threads, single_blas
from ._trials import group, mean_directions, merit
from ._warnings import warn

ROWS_OF_IDS = "result.to_frame().index.get_indexer(ids) gives the rows of IDs"
_MOST_WITH_POWER_SET = 10  # clusters, in the paper's preset
_WORKING_COPIES = 7  # of the masses, while a solver runs


def credal_partition(
    affinity: Any,
    centers: Any,
    *,
    focal_sets: FocalKind | None = None,
    solver: str | None = None,
    max_iter: int | None = None,
    tol: float | None = None,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> CredalPartition:
    """Give each object a mass function whose conflict with the others matches their distance.

    Options that are None take the value of the affinity's preset.

    Parameters
    ----------
    affinity : Affinity, sparse matrix or square array
        From `learn_affinity`; or a sparse affinity graph; or a dense matrix of distances, which
        is rescaled and then matched pair by pair.
    centers : sequence of int
        The rows of the centres. Cluster k is the cluster of ``centers[k]``.
    focal_sets : {"auto", "full", "pairs", "singletons"} or a list of sets of clusters, optional
        See `focal_sets`. "auto", the default, has all pairs of up to 10 clusters, and beyond that
        the pairs that overlap. The paper's preset has "full" up to 10 clusters, then "pairs".
    solver : {"projected", "softmax"}, optional
        Projected gradient, anchored to the starting masses (the default); or the paper's softmax
        parameters with a step size each.
    max_iter : int, optional
        The most iterations; 1,000 in both presets.
    tol : float, optional
        The solver stops when a step would move no mass by this much ("projected"), or the stress
        falls by less than this share ("softmax"); 1e-4 in both presets.
    n_threads, progress
        As for `learn_affinity`.

    Returns
    -------
    CredalPartition

    Warns
    -----
    ConvergenceWarning
        If `max_iter` is reached first.
    """
    threads = resolve_threads(n_threads)
    options: dict[str, Any] = {"solver": solver, "max_iter": max_iter, "tol": tol}
    with single_blas():
        if isinstance(affinity, Affinity) or sp.issparse(affinity):
            affinity = as_affinity(affinity)
            settings = override(affinity._settings, **options)
            centers = check_centers(centers, affinity._slots)
            return fit_partition(affinity, centers, focal_sets, settings, threads, progress)[0]
        settings = override(from_preset("default"), **options)
        return _fit_distances(affinity, centers, focal_sets, settings, threads, progress)


def check_centers(centers: Any, slots: np.ndarray) -> np.ndarray:
    """Return the rows of the centres, if they are distinct objects that have data."""
    rows, n = np.array(centers), len(slots)
    if rows.ndim != 1 or not rows.size:
        raise ValueError(f"centers must list one or more rows, not {centers!r}")
    if rows.dtype.kind not in "iu":
        raise TypeError(
            f"centers must be integer row numbers, not values of type {rows.dtype}: {ROWS_OF_IDS}"
        )
    seen: dict[int, int] = {}
    for row in rows.tolist():
        if not 0 <= row < n:
            raise ValueError(f"centre {row} is out of range: rows run from 0 to {n - 1}")
        if slots[row] < 0:
            raise ValueError(f"centre {row} has no data in any view that counts: choose another")
        if (twin := seen.get(slots[row])) is not None:
            fault = "is repeated" if twin == row else f"is identical to centre {twin}"
            raise ValueError(f"centre {row} {fault}: each cluster needs its own object")
        seen[slots[row]] = row
    return rows.astype(np.intp)


def require_room_for_masses(
    n: int, n_fitted: int, u: int, kind: FocalKind | None, settings: Settings
) -> None:
    """Refuse focal sets whose masses cannot fit."""
    kind = _preset_focal(u, settings) if kind is None else kind
    f = u + 2 if _is_auto(kind) else count_focal_sets(u, kind)
    remedy = 'use focal_sets="singletons"' if f > u + 2 else "ask for fewer clusters"
    if isinstance(kind, str) and kind == "full":
        remedy = 'use focal_sets="pairs" (SRMsim)'
    what = f"A credal partition of {n} objects into {u} clusters"
    require_memory(8 * f * (2 * n + _WORKING_COPIES * n_fitted), what, remedy)


def fit_partition(
    affinity: Affinity,
    rows: np.ndarray,
    kind: FocalKind | None,
    settings: Settings,
    n_threads: int,
    progress: bool | None,
) -> tuple[CredalPartition, Model]:
    """Fit the landmarks and the centres together, and then place every other object."""
    (n_slots, m), space = affinity._links.shape, affinity._space
    if isinstance(kind, str):
        require_room_for_masses(len(affinity._slots), m, len(rows), kind, settings)
    centers = affinity._slots[rows]
    fitted = np.union1d(np.arange(m), centers)
    pinned = np.searchsorted(fitted, centers)
    embedding, z, groups = best_embedding(affinity, fitted, pinned, n_threads)
    prototypes = mean_directions(z, groups) if settings.departs else z[pinned]
    possibility = possibilities(z @ cluster_axes(embedding.z, prototypes))
    focal = _choose_focal(kind, possibility, len(affinity._slots), settings)
    stress = cheapest_stress(z, focal, n_threads)
    solution = solve(stress, nested_masses(possibility, focal), pinned, settings, progress)

    extents = measure_extents(space, fitted, groups) if space and settings.departs else ()
    model = Model(embedding, prototypes, focal, solution.masses[:m], solution.rho, extents)
    masses = np.zeros((n_slots + 1, len(focal)))
    masses[:m] = model.masses
    if space is not None:
        starts = [*range(0, m, BATCH), *range(m, n_slots, BATCH), n_slots]
        for batch in progress_bar(list(map(slice, starts, starts[1:])), "Masses", progress):
            views = space.rows(batch)
            if batch.start >= m:
                masses[batch] = model.place(space, affinity._links[batch], views, n_threads)
            model.discount(masses[batch], space, views, space.present(batch))
    masses[centers] = solution.masses[pinned]
    masses[-1, -1] = 1  # slot -1 is for objects with no data
    by_row = np.empty((len(affinity._slots), len(focal)))
    for first in range(0, len(by_row), BATCH):  # in pieces, to let Ctrl-C in
        by_row[first : first + BATCH] = masses[affinity._slots[first : first + BATCH]]
    return _partition(by_row, focal, solution, affinity.ids), model


def best_embedding(
    affinity: Affinity, fitted: np.ndarray, pinned: np.ndarray, n_threads: int
) -> tuple[Embedding, np.ndarray, np.ndarray]:
    """Group around the centres at the scale of most merit. Return the embedding, z and groups."""
    m, space, refine = affinity._links.shape[1], affinity._space, affinity._settings.departs
    basis = basis_for(affinity, len(pinned), n_threads)

    def at(*reaches: float) -> tuple[Embedding, np.ndarray]:
        embedding = embed(basis, len(pinned), *reaches)
        if space is None or not (others := fitted[m:]).size:
            return embedding, embedding.z
        joint = side_by_side(space.rows(others), space.weights)
        placed = embedding.place(affinity._links[others], joint)
        return embedding, np.vstack([embedding.z, placed], dtype=np.float32)

    groups = {reach: group(at(reach)[1], pinned, refine) for reach in basis.reaches(len(pinned))}
    best = max(groups, key=lambda reach: merit(affinity._edges, groups[reach][:m]))
    # Coarser scales bring in the doubt between clusters that might as well be one.
    return *(at(0.5, 1.0, best, best) if refine else at(best)), groups[best]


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


def _fit_distances(
    given: Any,
    centers: Any,
    kind: FocalKind | None,
    settings: Settings,
    n_threads: int,
    progress: bool | None,
) -> CredalPartition:
    matrix, ids = check_square(given, "distances")
    n = matrix.shape[0]
    rows = check_centers(centers, np.arange(n))
    twins = np.arange(n)
    twins[rows] = rows[
        ((matrix[np.ix_(rows, rows)] == 0) | np.eye(len(rows), dtype=bool)).argmax(1)
    ]
    check_centers(rows, twins)
    require_memory(12 * n * n, "Rescaling the distances", "pass a sparse affinity graph instead")

    # A conflict of 1 stands for how much further other centres typically are than one's own.
    distances = np.divide(matrix, float(matrix.max()) or 1.0, dtype=float, order="C")
    to_centers = distances[:, rows]
    excess = to_centers - to_centers.min(axis=1, keepdims=True)
    unit = excess.sum() / (n * max(len(rows) - 1, 1)) or 1.0
    nearer = np.sort(excess, axis=1)[:, :2].sum(axis=1).mean() or 1.0
    possibility = possibilities(excess / nearer)
    focal = _choose_focal(kind, possibility, n, settings)
    # No conflict can match a far outlier's distances, and unclipped they would be all the stress.
    span = to_centers[rows].max() + 2 * np.median(to_centers.min(axis=1))
    np.minimum(distances, 2 * span, out=distances)
    distances /= unit
    stress = pairwise_stress(distances=distances, focal=focal, n_threads=n_threads)
    solution = solve(stress, nested_masses(possibility, focal), rows, settings, progress)
    return _partition(solution.masses, focal, solution, ids)


def _choose_focal(
    kind: FocalKind | None, possibility: np.ndarray, n: int, settings: Settings
) -> np.ndarray:
    n_fitted, u = possibility.shape
    kind = _preset_focal(u, settings) if kind is None else kind
    if _is_auto(kind):
        kind = overlapping_pairs(possibility)
    elif not isinstance(kind, str):
        kind = focal_sets(u, kind)
    require_room_for_masses(n, n_fitted, u, kind, settings)
    return focal_sets(u, kind)


def _preset_focal(u: int, settings: Settings) -> str:
    if settings.departs:
        return "auto"
    return "full" if u <= _MOST_WITH_POWER_SET else "pairs"


def _is_auto(kind: FocalKind) -> bool:
    return isinstance(kind, str) and kind == "auto"


def _partition(
    masses: np.ndarray, focal: np.ndarray, solution: Solution, ids: np.ndarray | None
) -> CredalPartition:
    fit = solution.stress, solution.rho, solution.trace, bool(solution.converged)
    return CredalPartition(masses, focal, *fit, ids)
