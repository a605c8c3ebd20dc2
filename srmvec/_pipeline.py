"""Algorithm 1: run the steps in order, on plain data."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse as sp

from ._constraints import Constraints, guide, informed, reweigh
from ._ensemble import (
    best_for_chart,
    centers_of,
    chart_of,
    labels_around,
    memberships_in,
    nesting,
    rows_for_centers,
    stand_ins,
)
from ._features import Batches, Order, build_features, remove_batches
from ._graph import Cover, Graph, Learned, cover, learn_graph, require_room_for_graph
from ._input import Views
from ._masses import Clusters, Model, Solution, fit_masses
from ._params import affinity_settings
from ._request import Request
from ._utils import kmeans
from ._workspace import Reading, Workspace

_NO_ROWS = np.empty(0, np.intp)


class Fit(NamedTuple):
    """All that the steps after the affinity found.

    `labels` are the landmarks' clusters before the masses are fitted. `contradicted` has the rows
    whose known labels the data speak against.
    """

    reading: Reading
    clusters: Clusters
    labels: np.ndarray
    contradicted: np.ndarray
    solution: Solution
    model: Model


def learn(
    views: Views,
    batches: Batches | None,
    options: dict[str, Any],
    constraints: Constraints,
    n_threads: int,
    progress: Any,
) -> Learned:
    """Scale and weigh the views, and learn one sparse graph W for them all."""
    features, order, near = landmarks_first(views, batches, options, constraints, n_threads)
    return learn_graph(features, order, affinity_settings(**options), n_threads, progress, near)


def run(work: Workspace, request: Request) -> Fit:
    """Go from W to the masses."""
    # The distance from W, and the Sep-Pos chart on it.
    reading = read_chart(work, request)
    # The centres, and the distance given those centres.
    if request.constraints:
        clusters, labels, contradicted = _guided_plan(work, reading, request)
    else:
        clusters, labels = _plan_around(
            work, reading, choose_centers(work, reading, request), request
        )
        contradicted = _NO_ROWS
    # Masses whose conflict matches that distance.
    solution, model = fit_masses(
        work.learned,
        clusters,
        request.focal_sets,
        request.params,
        request.n_threads,
        request.progress,
    )
    return Fit(reading, clusters, labels, contradicted, solution, model)


def read_chart(work: Workspace, request: Request) -> Reading:
    """Return the chart, which does not depend on the count that is asked for."""
    params = request.params
    return work.reading(
        params.support, params.min_cluster_size, request.n_threads, request.progress
    )


def choose_centers(work: Workspace, reading: Reading, request: Request) -> np.ndarray:
    """Return the rows of the centres: those given, the chart's peaks, or as many as are asked."""
    if request.centers is not None:
        return request.centers
    chart = reading.chart
    count = request.n_clusters or len(chart.peaks)
    if count == len(chart.peaks):
        return work.learned.order.rows[chart.peaks]
    if _follows_paper(work, count, request.n_threads):
        return work.learned.order.rows[chart.ranking[:count]]
    labels = best_for_chart(work.draws_at(count, request.n_threads), chart)
    centers = centers_of(work.learned, work.coordinates(), chart, labels)
    return work.learned.order.rows[chart.ranking[np.isin(chart.ranking, centers)]]


def landmarks_first(
    views: Views,
    batches: Batches | None,
    options: dict[str, Any],
    constraints: Constraints,
    n_threads: int,
) -> Cover:
    """Make the features of the distinct objects, with the landmarks first."""
    params = affinity_settings(**options)
    require_room_for_graph(views, params)
    features, order = build_features(
        views, options["scaling"], options["view_weights"], params, n_threads, batches
    )
    if constraints and params.weighting == "agreement":
        features = reweigh(features, order, constraints, n_threads)
    if batches is not None:
        features = remove_batches(
            features, batches.among(order.rows), params.random_state, n_threads
        )
    return cover(features, order, params.n_neighbors, n_threads)


def learn_among(learned: Learned, kept: np.ndarray, n_threads: int) -> Learned:
    """Learn the graph of the rows that `kept` marks alone, with the same scalings and weights."""
    positions = learned.order.positions[kept]
    objects, first = np.unique(positions, return_index=True)
    first = first[objects >= 0]
    objects = objects[objects >= 0]
    order = Order(first, np.where(positions >= 0, np.searchsorted(objects, positions), -1))
    params = learned.params
    features = learned.features.among(objects, params.max_landmarks, n_threads)
    if not features.views:
        graph = Graph.of(learned.graph.links[objects][:, objects], features, params)
        return replace(learned, order=order, features=features, graph=graph)
    again = learn_graph(features, order, replace(params, weighting="given"), n_threads, False)
    return replace(again, params=params)


def _plan_around(
    work: Workspace, reading: Reading, rows: np.ndarray, request: Request
) -> tuple[Clusters, np.ndarray]:
    """Return the plan for the centres in these rows, and the landmarks' labels."""
    learned = work.learned
    n_threads = request.n_threads
    centers = stand_ins(learned, learned.order.positions[rows])
    distance: sp.csr_array | np.ndarray
    if _follows_paper(work, len(centers), n_threads):
        spectrum = work.spectrum(n_threads, len(centers))
        distance = rows_for_centers(spectrum, learned.graph.edges, centers)
        labels = kmeans(distance, centers, refine=False)
    else:
        sources = work.sources(n_threads)
        draws = work.draws_at(len(centers), n_threads)
        if np.array_equal(np.sort(centers), np.sort(reading.chart.peaks)):
            labels = np.argsort(reading.labels[centers])[reading.labels]
        else:
            labels = labels_around(sources, draws, centers)
        distance = memberships_in(sources, labels, work.draws_near(len(centers), n_threads))
    linkage = nesting(learned.graph.edges, work.coordinates(), labels)
    nothing_known = np.full(len(learned.order.positions), -1)
    return Clusters(rows, centers, distance, linkage, nothing_known), labels


def _guided_plan(
    work: Workspace, reading: Reading, request: Request
) -> tuple[Clusters, np.ndarray, np.ndarray]:
    """Plan for what the user knows. Also return the labels, and the rows that are contradicted."""
    learned = work.learned
    constraints = request.constraints
    count = request.n_clusters
    sources = work.sources(request.n_threads)
    draws = work.draws(request.n_threads, request.progress)
    draws_at = partial(work.draws_at, n_threads=request.n_threads)
    if count is None:
        size = request.params.min_cluster_size
        weighed = informed(learned, draws, constraints)
        base = chart_of(learned, sources, weighed, "all", size, request.n_threads)[1]
        if constraints.cannot.size and not base.any() and len(base) > 1:
            base = informed(learned, draws_at(2), constraints)[0].labels
    else:
        base = informed(learned, draws_at(count), constraints)[0].labels
    guided = guide(learned, sources, draws, draws_at, base, constraints, count)
    centers = centers_of(learned, sources.coordinates, reading.chart, guided.labels)
    linkage = nesting(learned.graph.edges, sources.coordinates, guided.labels)
    clusters = Clusters(learned.order.rows[centers], centers, guided.shares, linkage, guided.fixed)
    return clusters, guided.labels, guided.contradicted


def _follows_paper(work: Workspace, count: int, n_threads: int) -> bool:
    """Say whether objects join the centre that is nearest by diffusion, if that can tell."""
    if work.learned.params.departures.consensus:
        return False
    values = work.spectrum(n_threads).values
    return bool(values[min(count, len(values) - 1)] > 0)
