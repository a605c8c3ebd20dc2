"""The steps from W to the masses, as the paper describes them."""

import math
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse as sp
from scipy.cluster.hierarchy import average
from scipy.sparse.csgraph import connected_components

from .. import _masses
from .._ensemble import MOST_SPECTRAL, Chart, Ensemble, spectral_rows, stand_ins
from .._graph import Cover, Learned, learn_graph
from .._masses import Clusters, FocalKind, Model, Solution, check_centers, strongest
from .._params import Params
from .._utils import (
    lowest_eigenpairs,
    mean_directions,
    nearest_centers,
    progress_bar,
    require_memory,
    unit_rows,
)
from .chart import across_scales, evidence_of_all, evidence_of_graph, peaks_of, read_counts
from .stress import BYTES_PER_MASS, Distances, Stress, initial_masses, minimise, possibilities

FEWEST_WITH_PAIRS = 10  # clusters, from which the paper runs SRMsim in place of the power set
ALPHAS = (0.4, 0.5, 0.6)  # with less, W blurs the clusters; with more, it falls apart
BETAS = (0.1, 1.0)


def learn(given: Cover, params: Params, n_threads: int, progress: bool | None) -> Ensemble:
    """Learn W. An alpha or a beta that is None takes the value whose chart is clearest.

    That is the paper's Remark 5. Beyond `max_sample` objects, the charts are of a sample.
    """
    features, order, near = given
    alphas = ALPHAS if params.alpha is None else [params.alpha]
    betas = BETAS if params.beta is None else [params.beta]
    grid = [replace(params, alpha=alpha, beta=beta) for alpha, beta in product(alphas, betas)]
    if len(grid) > 1:
        m = min(features.n_landmarks, params.max_sample or features.n_landmarks)
        is_whole = m == len(order.rows)
        sample = features.among(np.arange(m), m, n_threads), order if is_whole else order.first(m)

        def clarity(ensemble: Ensemble) -> float:
            chart = find_chart(ensemble, ensemble.learned.params, n_threads, False)
            return max(chart.counts.scores.values(), default=0)

        each = progress_bar(grid, "Charts", progress)
        best = max((Ensemble(learn_graph(*sample, x, n_threads, False)) for x in each), key=clarity)
        if is_whole:
            return best
        grid = [best.learned.params]
    return Ensemble(learn_graph(features, order, grid[0], n_threads, progress, near))


def fit(
    ensemble: Ensemble,
    centers: np.ndarray | None,
    params: Params,
    n_threads: int,
    progress: bool | None,
) -> tuple[Chart, Clusters, Solution, Model]:
    """Draw the chart, and fit masses around its centres."""
    learned = ensemble.learned
    chart = find_chart(ensemble, params, n_threads, progress)
    if centers is None:
        centers = choose_centers(ensemble, chart, params, n_threads)
    z = rows_for_masses(ensemble, len(centers), n_threads)
    pinned = stand_ins(learned, centers)
    to_centers = _to_centers(ensemble, z, pinned)
    labels = to_centers.argmin(axis=1)
    labels[pinned] = np.arange(len(pinned))
    memberships = strongest(sp.csr_array(possibilities(to_centers)))
    clusters = Clusters.of(ensemble, centers, labels, memberships)
    return chart, clusters, *fit_masses(learned, clusters, params, n_threads, progress, z)


def embedding(ensemble: Ensemble, n_threads: int) -> np.ndarray:
    """Return the landmarks' unit rows z, for the chart's distance d_ij = 1 - z_i . z_j."""
    return ensemble.once("scales", lambda: across_scales(ensemble.learned.graph.edges, n_threads))


def rows_for_masses(ensemble: Ensemble, count: int, n_threads: int) -> np.ndarray:
    """Return unit rows at the scale of so many centres, for the distance that the masses match.

    The chart's rows also part each cluster's members, at finer scales. These have up to three
    eigenvectors for each centre, since small cliques take some of the first.
    """
    edges = ensemble.learned.graph.edges
    eigenpairs = lowest_eigenpairs(edges, 4 * max(count, MOST_SPECTRAL), n_threads)
    coordinates = ensemble.coordinates(n_threads)
    scales = (spectral_rows(*eigenpairs, coordinates, times * count) for times in (1, 2, 3))
    found = [z for z in scales if z is not None]
    return unit_rows(np.hstack(found)) if found else embedding(ensemble, n_threads)


def find_chart(ensemble: Ensemble, params: Params, n_threads: int, progress: bool | None) -> Chart:
    """Return the chart, with its count at the widest gap."""
    learned = ensemble.learned

    def draw() -> Chart:
        z = embedding(ensemble, n_threads)
        if params.support == "all":
            evidence = evidence_of_all(z, params.max_sample, n_threads)
        else:
            evidence = evidence_of_graph(learned.graph.transitions, z, n_threads)
        # What stands in for a missing view is a mean, and looks more central than it has earned.
        lacking = ~learned.features.present(slice(len(z))) @ learned.features.measured.weights
        peaks = peaks_of(evidence * np.maximum(1 - lacking, 0), z, n_threads)
        counts = read_counts(peaks, z, learned.rows_per_landmark, params.min_cluster_size)
        centers = peaks.ranking[: counts.levels[0]]
        return Chart(*peaks._replace(peaks=centers), nearest_centers(z, centers), counts)

    return ensemble.once(("paper", params.support == "all", params.min_cluster_size), draw)


def choose_centers(ensemble: Ensemble, chart: Chart, params: Params, n_threads: int) -> np.ndarray:
    """Return the rows of the objects of greatest Pos x Sep."""
    # As in the default, four times the resolution gives about twice the clusters.
    count = params.n_clusters or math.ceil(len(chart.peaks) * math.sqrt(params.resolution))
    return ensemble.learned.order.rows[chart.ranking[:count]]


def fit_masses(
    learned: Learned,
    clusters: Clusters,
    params: Params,
    n_threads: int,
    progress: bool | None,
    z: np.ndarray | None = None,
) -> tuple[Solution, Model]:
    """Fit masses by the solver that is asked for: to the rows z, or else to the memberships."""
    u = len(clusters.centers)
    kind = _masses.choose_focal(_family(u, params), clusters.memberships, clusters.linkage)
    params = replace(params, focal_sets=kind)
    if params.solver == "projected":
        return _masses.fit_masses(learned, clusters, params, n_threads, progress)

    require_room(len(clusters.fixed), len(clusters.labels), u, params)
    focal = _masses.focal_sets(u, kind)
    p = _masses.with_pinned(clusters.memberships, clusters.pinned).toarray()
    start = initial_masses(p / np.maximum(p.max(axis=1, keepdims=True), 1e-9), focal)
    stress = Stress(Distances.of_rows(np.sqrt(p) if z is None else z), focal, n_threads)
    solution = minimise(stress, start, clusters.pinned, params, progress)
    # The stress gives the empty set to any object that is far from the rest of its cluster, as many
    # texts are. By Yager's rule that becomes ignorance, and outliers are judged in the views.
    masses = solution.masses
    masses.indices[masses.indices == 0] = len(focal) - 1
    masses.has_sorted_indices = masses.has_canonical_format = False
    masses.sum_duplicates()
    memberships = _masses.memberships_of(masses, focal)
    model = _masses.model_of(learned, memberships, clusters.pinned, focal, n_threads)
    return _masses.extend_to_rows(learned, clusters, solution, model, n_threads, progress)


def fit_distances(
    matrix: np.ndarray, centers: Any, params: Params, n_threads: int, progress: bool | None
) -> tuple[Solution, np.ndarray]:
    """Fit masses to a given matrix of distances, pair by pair. Also return the focal sets."""
    n = len(matrix)
    twins = np.arange(n)
    rows = check_centers(centers, twins)
    u = len(rows)
    twins[rows] = rows[((matrix[np.ix_(rows, rows)] == 0) | np.eye(u, dtype=bool)).argmax(axis=1)]
    check_centers(rows, twins)
    need = matrix.size * np.dtype(float).itemsize
    require_memory(need, "Rescaling the distances", "pass a sparse affinity graph instead")

    distances = np.divide(matrix, float(matrix.max()) or 1.0, dtype=float, order="C")
    to_centers = distances[:, rows]
    # As in EVCLUS, distances saturate: all pairs of different clusters should conflict in full.
    own, *others = np.median(np.sort(to_centers, axis=1)[:, :2], axis=0)
    distances -= own
    distances /= max(others, default=1.0) - own or 1.0
    np.clip(distances, 0, 1, out=distances)

    possibility = possibilities(to_centers)
    linkage = average(to_centers[rows][np.triu_indices(u, 1)]) if u > 1 else np.empty((0, 2))
    kind = _masses.choose_focal(params.focal_sets, strongest(sp.csr_array(possibility)), linkage)
    _masses.require_room_for_masses(n, u, kind, BYTES_PER_MASS * n)
    focal = _masses.focal_sets(u, kind)
    stress = Stress(Distances.of_matrix(distances), focal, n_threads)
    solution = minimise(stress, initial_masses(possibility, focal), rows, params, progress)
    solution.warn_if_unfinished()
    return solution, focal


def require_room(n: int, n_landmarks: int, n_clusters: int, params: Params) -> None:
    """Refuse focal sets for which the solver that is asked for has no room."""
    per_set = BYTES_PER_MASS * n_landmarks if params.solver == "softmax" else 0
    _masses.require_room_for_masses(n, n_clusters, _family(n_clusters, params), per_set)


def _to_centers(ensemble: Ensemble, z: np.ndarray, pinned: np.ndarray) -> np.ndarray:
    """Return the distances to the centres.

    No walk leads to a centre from a component of W that has none, so that is judged by its mean.
    """
    distances = 1 - z @ z[pinned].T
    component = connected_components(ensemble.learned.graph.edges, directed=False)[1]
    is_lost = ~np.isin(component, component[pinned])
    means = mean_directions(ensemble.coordinates(), component)
    distances[is_lost] = 1 - means[component[is_lost]] @ means[component[pinned]].T
    return distances


def _family(n_clusters: int, params: Params) -> FocalKind | None:
    """Return the focal sets that were asked for, or else the preset's."""
    if params.focal_sets is not None or params.preset != "paper":
        return params.focal_sets
    return "full" if n_clusters < FEWEST_WITH_PAIRS else "pairs"
