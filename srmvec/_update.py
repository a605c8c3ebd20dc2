"""Carry earlier clusters over to a graph that holds new objects too, and find the new kinds."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse as sp
from scipy.sparse.csgraph import connected_components
from scipy.special import bdtr

from ._edits import Grouping
from ._ensemble import Chart, Ensemble, Sources, centers_for, partitions_at, stand_ins
from ._graph import Learned
from ._input import Views, key_at, locate
from ._masses import Clusters, indicators, memberships_in, memberships_of, strongest
from ._params import Params
from ._utils import (
    VALLEY_LEVEL,
    contingency,
    greatest_entries,
    mean_directions,
    nearest_prototypes,
    row_shares,
    warn,
)

_FINER = 1.5  # times the count. At the count itself, a new kind often shares an old one's cluster
_FEW_OLD = 0.3  # times the usual share of old objects, below which a cluster is of a new kind
_STEPS = 10  # along W, by which the old clusters reach the new objects
_LEAST_LOYALTY = 0.2  # from chance (0) to 1, of the old objects' neighbours to their clusters


class Earlier(NamedTuple):
    """An earlier result, in the rows of the present objects.

    `labels` is -1 for a new object, `memberships` has a row for each of the others, and `anchors`
    has a row that stays in each cluster. `fixed` is as in a `Clusters`.
    """

    labels: np.ndarray
    memberships: sp.csr_array
    anchors: np.ndarray
    fixed: np.ndarray


def rows_of_old(ids: np.ndarray | None, n_old: int, views: Views) -> np.ndarray:
    """Return the row in `views` of each old object, or -1 for one that has gone."""
    n = len(views.present)
    if ids is None or views.ids is None:
        if n < n_old:
            raise ValueError(
                f"the views have {n} objects, and the result has {n_old}: give the old objects "
                "first and then the new ones, or use predict for the new ones alone"
            )
        return np.arange(n_old)
    rows = locate(ids, views.ids, n)
    if 2 * (found := np.count_nonzero(rows >= 0)) < n_old:
        raise ValueError(
            f"the views have only {found} of the result's {n_old} objects, and lack such as "
            f"{key_at(ids, int(rows.argmin()))!r}: give the old objects with the new ones, "
            "or use predict for the new ones alone"
        )
    return rows


def options_for(views: Views, learned: Learned, params: Params) -> dict[str, Any]:
    """Return the options of the earlier fit, for the same views with more objects."""
    measured = learned.features.measured
    names = measured.in_given_order([view.name for view in measured.views]).tolist()
    by_name = set(views.names) == set(names)
    if len(views.names) != len(names) or (views.named and measured.named and not by_name):
        raise ValueError(
            f"the result has the views {names}, but {list(views.names)} were given: an update "
            "takes the same views, with more objects"
        )
    options = {"preset": params.preset, **params.for_other_clusters().changed()}
    for option in options.keys() & {"scaling", "view_weights"}:
        value = options[option]
        if isinstance(value, list) and by_name:
            options[option] = dict(zip(names, value, strict=True))
        elif isinstance(value, dict) and not by_name:
            options[option] = [value.get(name, "auto") for name in names]
    return options


def earlier_of(learned: Learned, grouping: Grouping, rows: np.ndarray, n: int) -> Earlier:
    """Put a result's clusters in the n rows of new views, of which its own objects are `rows`."""
    table = grouping.table
    old_labels = table.labels
    old = np.flatnonzero((rows >= 0) & (learned.order.positions >= 0))
    old = old[np.argsort(rows[old])]
    labels = np.full(n, -1)
    labels[rows[old]] = old_labels[old]

    centers_first = old[np.argsort(~np.isin(old, grouping.centers), kind="stable")]
    clusters, firsts = np.unique(old_labels[centers_first], return_index=True)
    if lost := sorted(set(range(len(grouping.centers))) - set(clusters.tolist())):
        raise ValueError(
            f"the views have no object of cluster {lost[0]}: give its objects too, or first merge "
            "it with another"
        )
    constraints = grouping.constraints
    bound = np.concatenate([constraints.rows, constraints.must.ravel(), constraints.cannot.ravel()])
    bound = bound[rows[bound] >= 0]
    fixed = np.full(n, -1)
    fixed[rows[bound]] = old_labels[bound]
    memberships = memberships_of(table.masses[old], table.focal)
    return Earlier(labels, memberships, rows[centers_first[firsts]], fixed)


def carried_over(
    ensemble: Ensemble, chart: Chart, earlier: Earlier, params: Params, n_threads: int
) -> Clusters:
    """Return the earlier clusters, and any that the new objects add."""
    learned = ensemble.learned
    sources = ensemble.sources(n_threads)
    u = len(earlier.anchors)
    positions = learned.order.positions[earlier.anchors]
    if len(np.unique(positions[positions >= 0])) < u:
        raise ValueError(
            "centres of different clusters are identical, or empty, in these views: give the old "
            "objects as they were fitted"
        )
    anchors = stand_ins(learned, positions)

    seeds = _seeds(learned.landmark_of_row, earlier, len(chart.labels))
    labels = _reached(sources, seeds, anchors)
    kinds = _new_kinds(ensemble, chart.labels, labels, earlier, params, n_threads)
    labels = np.where(kinds >= 0, u + kinds, labels)
    known = earlier.fixed[learned.order.rows[: len(labels)]]
    labels = np.where(known >= 0, known, labels)
    labels[anchors] = np.arange(u)
    labels = np.unique(labels, return_inverse=True)[1]  # a new kind may have been left empty

    count = int(labels.max()) + 1
    memberships = memberships_in(ensemble, labels, params, n_threads)
    # What an old object was counts for as much as what its neighbours now say.
    memory = sp.diags_array(1.0 * (labels < u)) @ seeds @ indicators(np.arange(u), count)
    memberships = strongest(sp.csr_array(memberships + memory))
    centers = centers_for(ensemble, chart, labels)
    return Clusters.of(ensemble, centers, labels, memberships)._replace(fixed=earlier.fixed)


def _seeds(landmark_of_row: np.ndarray, earlier: Earlier, m: int) -> sp.csr_array:
    """Give each landmark the mean memberships of the old objects that it stands for, if any."""
    landmarks = landmark_of_row[earlier.labels >= 0]
    has_data = np.flatnonzero(landmarks >= 0)
    return row_shares(
        sp.csr_array(indicators(landmarks[has_data], m).T @ earlier.memberships[has_data])
    )


def _reached(sources: Sources, seeds: sp.csr_array, anchors: np.ndarray) -> np.ndarray:
    """Label the landmarks by spreading the seeds along W; or, beyond its reach, by the means."""
    _warn_if_scattered(sources.step, seeds)
    is_new = sp.diags_array(1.0 * (np.diff(seeds.indptr) == 0))
    step = sp.csr_array(is_new @ sources.step)
    votes = seeds
    for _ in range(_STEPS):
        votes = strongest(sp.csr_array(seeds + step @ votes))
    labels = greatest_entries(votes, 1)[0][:, 0]
    labels[anchors] = np.arange(len(anchors))
    is_reached = np.diff(votes.indptr) > 0
    is_reached[anchors] = True
    if not is_reached.all():
        means = mean_directions(sources.smoothed[is_reached], labels[is_reached])
        labels[~is_reached] = nearest_prototypes(sources.smoothed[~is_reached], means)
    return labels


def _warn_if_scattered(step: sp.csr_array, seeds: sp.csr_array) -> None:
    """Warn if old objects of one cluster are hardly more often neighbours than by chance."""
    labels = greatest_entries(seeds, 1)[0][:, 0]
    is_old = np.diff(seeds.indptr) > 0
    links = step.tocoo()
    both = is_old[links.row] & is_old[links.col]
    chance = np.sum((np.bincount(labels[is_old]) / is_old.sum()) ** 2)
    if not both.any() or chance == 1:
        return
    same = np.average(labels[links.row[both]] == labels[links.col[both]], weights=links.data[both])
    if same - chance < _LEAST_LOYALTY * (1 - chance):
        warn(
            "the old clusters are scattered in these views: check that the old objects have the "
            "same IDs as before, or else come first and in the same order"
        )


def _new_kinds(
    ensemble: Ensemble,
    charted: np.ndarray,
    labels: np.ndarray,
    earlier: Earlier,
    params: Params,
    n_threads: int,
) -> np.ndarray:
    """Return each landmark's new kind, the largest being 0; or -1 if it is of an old one."""
    count = math.ceil(_FINER * (max(labels.max(), charted.max()) + 1))
    fine = partitions_at(ensemble, min(count, len(labels)), params, n_threads)[0].labels
    landmarks = ensemble.learned.landmark_of_row
    old = earlier.labels[landmarks >= 0]
    landmarks = landmarks[landmarks >= 0]
    found = np.flatnonzero(_is_new(fine[landmarks], labels[landmarks], old))
    kind_of = np.full(fine.max() + 1, -1)
    if found.size:
        # At so fine a count, one kind may be in slices.
        homes = contingency(fine, charted).argmax(axis=1)[found]
        is_joined = ensemble.valleys(fine)[np.ix_(found, found)] >= VALLEY_LEVEL
        groups = connected_components(is_joined & (homes[:, None] == homes), directed=False)[1]
        sizes = np.bincount(groups, np.bincount(fine[landmarks])[found])
        kind_of[found] = np.argsort(np.argsort(-sizes, kind="stable"))[groups]
    return kind_of[fine]


def _is_new(fine: np.ndarray, reached: np.ndarray, old: np.ndarray) -> np.ndarray:
    """Mark the fine clusters that have far fewer old objects than the old cluster beside them.

    The share is compared, and not fixed, since an old kind may have grown many times over.
    """
    is_old = old >= 0
    sizes = np.bincount(fine)
    table = np.zeros((len(sizes), reached.max() + 1))
    np.add.at(table, (fine[is_old], old[is_old]), 1)
    n_old = table.sum(axis=1)
    whereabouts = table / np.maximum(table.sum(axis=0), 1)
    usual = (n_old / sizes @ whereabouts)[contingency(fine, reached).argmax(axis=1)]
    by_chance = bdtr(n_old, sizes, np.minimum(usual, 1)) * len(sizes)
    holds_old_cluster = whereabouts.max(axis=1) > 0.5
    return (n_old < _FEW_OLD * usual * sizes) & (by_chance < VALLEY_LEVEL) & ~holds_old_cluster
