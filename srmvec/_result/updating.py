"""Match an earlier result to views that hold new objects too, and keep its clusters in them."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._constraints import Constraints
from .._growth import Earlier, grow
from .._input import Views, key_at, locate
from .._masses import memberships_of
from .._params import AFFINITY_OPTIONS, from_preset
from .._utils import single_blas
from .._wording import updated_sentence
from .affinity import Affinity
from .chart import DecisionChart
from .clustering import Clustering
from .partition import CredalPartition
from .splitting import whole_rows


def rows_of_old(result: Clustering, views: Views) -> np.ndarray:
    """Return the row in `views` of each object of the result, or -1 for one that has gone."""
    n_old = len(result.labels)
    n = len(views.present)
    if result.ids is None or views.ids is None:
        if n < n_old:
            raise ValueError(
                f"the views have {n} objects, and the result has {n_old}: give the old objects "
                "first and then the new ones, or use predict for the new ones alone"
            )
        return np.arange(n_old)
    rows = locate(result.ids, views.ids, n)
    if 2 * (found := np.count_nonzero(rows >= 0)) < n_old:
        raise ValueError(
            f"the views have only {found} of the result's {n_old} objects, and lack such as "
            f"{key_at(result.ids, int(rows.argmin()))!r}: give the old objects with the new ones, "
            "or use predict for the new ones alone"
        )
    return rows


def known_in(result: Clustering, rows: np.ndarray) -> Constraints:
    """Return what was known of the result's objects, which are now these `rows`, or -1."""
    return whole_rows(result._constraints.among(rows >= 0), rows[rows >= 0])


def options_of(result: Clustering, views: Views) -> dict[str, Any]:
    """Return the options of `learn_affinity` that the result was made with, for these views."""
    affinity = result.affinity
    params = affinity._learned.params
    old = affinity._given_views
    if len(views.names) != len(old) or (
        views.named
        and affinity._learned.features.measured.named
        and set(views.names) != set(affinity.view_names)
    ):
        raise ValueError(
            f"the result has the views {list(affinity.view_names)}, but {list(views.names)} were "
            "given: an update takes the same views, with more objects"
        )
    by_name = set(views.names) == set(affinity.view_names)
    places = [affinity.view_names.index(n) for n in views.names] if by_name else range(len(old))
    preset = from_preset(params.preset)
    options = AFFINITY_OPTIONS | {"preset": params.preset}
    for name in AFFINITY_OPTIONS:
        if getattr(params, name, None) != getattr(preset, name, None):
            options[name] = getattr(params, name)
    scalers = [old[s].scaler for s in places]
    options["scaling"] = ["auto" if own.kind == "unused" else own.kind for own in scalers]
    if params.weighting == "given":
        options["view_weights"] = affinity.view_weights[list(places)].tolist()
    else:
        options["view_weights"] = params.weighting
    return options


def updated(
    result: Clustering, affinity: Affinity, rows: np.ndarray, options: dict[str, Any]
) -> Clustering:
    """Keep the clusters of `result`, whose objects are `rows` of the affinity, or -1."""
    is_kept = rows >= 0
    constraints = known_in(result, rows)
    earlier = _earlier(result, affinity, rows)
    request = affinity._request(**options)
    with single_blas():
        fit = grow(affinity._work, earlier, request)

    centers = fit.clusters.centers
    names = result.partition.cluster_names
    if names is not None:
        names = np.append(names, [None] * (len(centers) - result.n_clusters))
    chart = DecisionChart._of(affinity, fit.reading.chart, fit.reading.counts, centers, True)
    partition = CredalPartition._fitted(fit, affinity, names)
    contradicted = np.sort(rows[result._contradicted[is_kept[result._contradicted]]])
    grown = Clustering(
        centers,
        affinity,
        chart,
        partition,
        fit.model,
        constraints,
        contradicted,
        fit.clusters.linkage,
    )
    before = np.full(len(grown.labels), -1)
    before[rows[is_kept]] = result.labels[is_kept]
    sentence = updated_sentence(before, grown.labels, result.cluster_names, int((~is_kept).sum()))
    return replace(grown, edits=(*result.edits, sentence))


def _earlier(result: Clustering, affinity: Affinity, rows: np.ndarray) -> Earlier:
    positions = affinity._learned.order.positions
    had_data = result.affinity._learned.order.positions >= 0
    old = np.flatnonzero((rows >= 0) & had_data & (positions[rows] >= 0))
    old = old[np.argsort(rows[old])]
    labels = np.full(len(positions), -1)
    labels[rows[old]] = result.labels[old]

    centers_first = old[np.argsort(~np.isin(old, result.centers), kind="stable")]
    clusters, firsts = np.unique(result.labels[centers_first], return_index=True)
    if lost := sorted(set(range(result.n_clusters)) - set(clusters.tolist())):
        raise ValueError(
            f"the views have no object of cluster {lost[0]}: give its objects too, or first merge "
            "it with another"
        )
    anchors = rows[centers_first[firsts]]
    if len(np.unique(positions[anchors])) < len(anchors):
        raise ValueError(
            "centres of different clusters are identical in these views: give the old objects as "
            "they were fitted"
        )

    constraints = result._constraints
    bound = np.concatenate([constraints.rows, constraints.must.ravel(), constraints.cannot.ravel()])
    bound = bound[rows[bound] >= 0]
    fixed = np.full(len(positions), -1)
    fixed[rows[bound]] = result.labels[bound]
    shares = memberships_of(result.partition.sparse_masses[old], result.partition.focal_sets)
    return Earlier(labels, shares, anchors, fixed)
