"""One fit, step by step. Start reading here."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from . import _ensemble, _paper
from ._annotations import Annotations, check_distinct
from ._constraints import constrained_clusters, reweigh
from ._ensemble import Chart, Ensemble, choose_centers, find_chart, labels_for
from ._features import Order, build_features, remove_batches
from ._graph import Cover, Graph, Learned, cover, learn_graph, require_room_for_graph
from ._input import Views
from ._links import smooth_over_links
from ._masses import Clusters, Model, Solution, fit_masses, memberships_in
from ._params import Params
from ._update import carried_over


class Fit(NamedTuple):
    """What each step found."""

    ensemble: Ensemble
    chart: Chart
    clusters: Clusters
    solution: Solution
    model: Model


def fit(
    data: Views | Ensemble,
    given: Annotations,
    params: Params,
    n_threads: int,
    progress: bool | None,
) -> Fit:
    """Go from the views to the masses; or from an ensemble, if the graph is already learned."""
    # 1. Scale and weigh the views, and rebuild each object from a few others: the graph W.
    ensemble = learn(data, given, params, n_threads, progress) if isinstance(data, Views) else data

    if params.preset == "paper" and not (given.constraints or given.earlier):
        return Fit(ensemble, *_paper.fit(ensemble, given.centers, params, n_threads, progress))

    # 2. Partition W many times. How often two objects are parted is their distance, and the peaks
    #    of its chart are the centres.
    chart = find_chart(ensemble, params, n_threads, progress)

    # 3. Find each landmark's memberships in the clusters around the centres.
    if given.earlier:
        clusters = carried_over(ensemble, chart, given.earlier, params, n_threads)
    elif given.constraints:
        clusters = constrained_clusters(ensemble, chart, given.constraints, params, n_threads)
    else:
        centers = given.centers
        if centers is None:
            centers = choose_centers(ensemble, chart, params, n_threads)
        labels = labels_for(ensemble, chart, centers, params, n_threads)
        memberships = memberships_in(ensemble, labels, params, n_threads)
        clusters = Clusters.of(ensemble, centers, labels, memberships)

    # 4. Give each object masses whose conflict with the others matches their distance.
    is_papers = params.preset == "paper" or params.solver == "softmax"
    solve = _paper.fit_masses if is_papers else fit_masses
    solution, model = solve(ensemble.learned, clusters, params, n_threads, progress)
    return Fit(ensemble, chart, clusters, solution, model)


def learn(
    views: Views, given: Annotations, params: Params, n_threads: int, progress: bool | None
) -> Ensemble:
    """Do the first step: learn one sparse graph W for all the views."""
    objects = landmarks_first(views, given, params, n_threads)
    ensemble = learn_from(objects, params, n_threads, progress)
    check_distinct(ensemble.learned, views.ids, params, given)
    return ensemble


def learn_from(objects: Cover, params: Params, n_threads: int, progress: bool | None) -> Ensemble:
    """Learn W from the features. The paper's preset first chooses any penalty that is not given."""
    params = params.for_graph()
    if params.preset == "paper":
        return _paper.learn(objects, params, n_threads, progress)
    features, order, near = objects
    return Ensemble(learn_graph(features, order, params, n_threads, progress, near))


def chart_and_centers(
    ensemble: Ensemble, params: Params, n_threads: int, progress: bool | None
) -> tuple[Chart, np.ndarray]:
    """Do the second step alone, for a person who wants to see the chart before going on."""
    method = _paper if params.preset == "paper" else _ensemble
    chart = method.find_chart(ensemble, params, n_threads, progress)
    return chart, method.choose_centers(ensemble, chart, params, n_threads)


def landmarks_first(views: Views, given: Annotations, params: Params, n_threads: int) -> Cover:
    """Make the features of the distinct objects, without batches, and put the landmarks first."""
    require_room_for_graph(views, params)
    features, order = build_features(views, params, n_threads, given.batches)
    if given.constraints and params.weighting == "agreement":
        features = reweigh(features, order, given.constraints, n_threads)
    if given.links is not None:
        features, order = smooth_over_links(
            features, order, given.batches, given.links, params, n_threads
        )
    elif given.batches is not None:
        batches = given.batches.among(order.rows)
        features = remove_batches(features, batches, n_threads)
    return cover(features, order, params.n_neighbors, n_threads)


def learn_among(learned: Learned, kept: np.ndarray, n_threads: int) -> Ensemble:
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
        return Ensemble(replace(learned, order=order, features=features, graph=graph))
    fixed_weights = replace(params, view_weights="equal")
    again = learn_graph(features, order, fixed_weights, n_threads, False)
    return Ensemble(replace(again, params=params))
