"""Fit masses to a given matrix of distances, pair by pair."""

from typing import Any

import numpy as np
from scipy.cluster.hierarchy import average

from .._params import Params
from .._utils import require_memory
from .centers import check_centers
from .dense_stress import solve
from .families import choose_focal, require_room_for_masses
from .focal import focal_sets
from .initial_masses import NestedSets, Ranked, possibilities
from .solvers import Solution, report_convergence
from .stress import pairwise_stress


def fit_distances(
    matrix: np.ndarray,
    centers: Any,
    params: Params,
    n_threads: int,
    progress: bool | None,
) -> tuple[Solution, np.ndarray]:
    """Return the solution and its focal sets."""
    n = matrix.shape[0]
    rows = check_centers(centers, np.arange(n))
    twins = np.arange(n)
    twins[rows] = rows[
        ((matrix[np.ix_(rows, rows)] == 0) | np.eye(len(rows), dtype=bool)).argmax(1)
    ]
    check_centers(rows, twins)
    require_memory(8 * n * n, "Rescaling the distances", "pass a sparse affinity graph instead")

    # A conflict of 1 stands for how much further other centres typically are than one's own.
    distances = np.divide(matrix, float(matrix.max()) or 1.0, dtype=float, order="C")
    to_centers = distances[:, rows]
    excess = to_centers - to_centers.min(axis=1, keepdims=True)
    unit = excess.sum() / (n * max(len(rows) - 1, 1)) or 1.0
    nearer = np.sort(excess, axis=1)[:, :2].sum(axis=1).mean() or 1.0
    ranked = Ranked.of(possibilities(excess / nearer))
    between = to_centers[rows][np.triu_indices(len(rows), 1)]
    linkage = average(between) if len(rows) > 1 else np.empty((0, 4))
    kind = choose_focal(params.focal_sets, ranked, params, linkage)
    require_room_for_masses(n, n, len(rows), kind, params, is_dense=True)
    focal = focal_sets(len(rows), kind)
    # No conflict can match a far outlier's distances, and unclipped they would be all the stress.
    span = to_centers[rows].max() + 2 * np.median(to_centers.min(axis=1))
    np.minimum(distances, 2 * span, out=distances)
    distances /= unit
    stress = pairwise_stress(distances=distances, focal=focal, n_threads=n_threads)
    start = NestedSets(focal).masses(ranked).toarray()
    solution = solve(stress, start, rows, params, progress)
    report_convergence(solution, params.max_iter)
    return solution, focal
