"""Carry earlier clusters over to a graph that holds new objects too, and find the new kinds."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse as sp
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.special import bdtr

from ._edits import Grouping
from ._ensemble import Chart, Ensemble, centers_for, partitions_at, stand_ins
from ._features import Batches, match_views, scale_new
from ._graph import Learned
from ._input import Views, key_at, locate
from ._masses import Clusters, indicators, likeliest, memberships_in, memberships_of, strongest
from ._params import Params
from ._utils import (
    VALLEY_LEVEL,
    Message,
    Option,
    contingency,
    nearest_prototypes,
    row_shares,
)

_FINER = 1.5  # times the count. At the count itself, a new kind often shares an old one's cluster
_FEW_OLD = 0.3  # times the usual share of old objects, below which a cluster is of a new kind
_MOST_CROSSING = 0.8  # of the links that would cross between the old clusters by chance
_PRINT = 6  # numbers in a row's fingerprint
SAME_ROW = 1e-4  # the most by which rounding moves one
_OLD_FIRST = (
    "without IDs, give the old objects first and in their order, and then the new ones; or use "
    "predict for the new ones alone"
)


class Earlier(NamedTuple):
    """An earlier result, in the rows of the present objects.

    A new object has the label -1, and no `memberships`. `anchors` has a row that stays in each
    cluster. `fixed` is as in a `Clusters`.
    """

    labels: np.ndarray
    memberships: sp.csr_array
    anchors: np.ndarray
    fixed: np.ndarray


def rows_of_old(learned: Learned, ids: np.ndarray | None, views: Views) -> np.ndarray:
    """Return the row in `views` of each old object, or -1 for one that has gone."""
    n = len(views.present)
    n_old = len(learned.order.positions)
    if ids is not None and views.ids is not None:
        rows = locate(ids, views.ids, n)
        if 2 * (found := np.count_nonzero(rows >= 0)) < n_old:
            raise ValueError(
                f"the views have only {found} of the result's {n_old} objects, and lack such as "
                f"{key_at(ids, int(rows.argmin()))!r}: give the old objects with the new ones, "
                "or use predict for the new ones alone"
            )
        return rows
    if n < n_old:
        raise ValueError(f"the views have {n} objects, and the result has {n_old}: {_OLD_FIRST}")
    if _have_moved(learned, views):
        raise ValueError(f"the old objects are in other rows of these views: {_OLD_FIRST}")
    return np.arange(n_old)


def fingerprints(learned: Learned, views: Views) -> tuple[np.ndarray, np.ndarray]:
    """Return a few numbers for each fitted row, and for each row of `views`, scaled alike.

    They are the same, up to `SAME_ROW`, where the rows are the same in the views that are given.
    """
    measured = learned.features.measured
    new, present = scale_new(measured, match_views(measured, views), slice(len(views.present)), 1)
    old_prints = np.zeros((len(learned.order.rows) + 1, _PRINT))  # the last is for no data
    new_prints = np.zeros((len(present), _PRINT))
    rng = np.random.default_rng(0)
    for view, rows, has in zip(measured.views, new, present.T, strict=True):
        if has.any():
            axes = rng.standard_normal((rows.width, _PRINT))
            old_prints[:-1] += view.rows.along(axes) * view.present[:, None]
            new_prints += rows.along(axes) * has[:, None]
    return old_prints[learned.order.positions], new_prints


def _have_moved(learned: Learned, views: Views) -> bool:
    """Say whether a row that should hold one old object holds a copy of another."""
    try:
        old, new = fingerprints(learned, views)
    except ValueError:  # the features were made afresh, so no row can be a copy
        return False
    new = new[: len(old)]
    changed = new[(np.abs(new - old).max(axis=1) > SAME_ROW) & new.any(axis=1)]
    return bool(np.isfinite(KDTree(old).query(changed, distance_upper_bound=SAME_ROW)[0]).any())


def options_for(
    views: Views, learned: Learned, params: Params
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the earlier fit's options for the same views, and what it chose where they let it.

    The old clusters were found under those choices, so they are not made again.
    """
    measured = learned.features.measured
    old = sorted(measured.views, key=lambda view: view.position)
    names = [view.name for view in old]
    if set(views.names) == set(names):
        old = [old[names.index(name)] for name in views.names]
    elif len(views.names) != len(names) or (views.named and measured.named):
        raise ValueError(
            f"the result has the views {names}, but {list(views.names)} were given: an update "
            "takes the same views, with more objects"
        )
    for view, columns in zip(old, views.columns, strict=True):
        if view.columns is None or columns is None:
            continue
        is_shared = locate(view.columns, columns, len(columns)) >= 0
        if 2 * is_shared.mean() < 1:
            raise ValueError(
                f"view {view.name!r} has only {is_shared.sum()} of its {len(is_shared)} fitted "
                "columns: an update takes the same columns, with more objects"
            )
    options = {"preset": params.preset, **params.for_other_clusters().changed()}
    for name in options.keys() & {"scaling", "view_weights"}:  # the views may be in another order
        if isinstance(value := options[name], list):
            options[name] = [value[view.position] for view in old]
        elif isinstance(value, dict):
            options[name] = [value.get(view.name, "auto") for view in old]
    chosen: dict[str, Any] = {} if learned.graph.kind == "all" else {"graph": learned.graph.kind}
    given = options.get("scaling", "auto")
    chosen["scaling"] = [
        # A scaling that is named would take categories for ordinary columns.
        view.scaler.kind if variables is None and view.scaler.kind != "unused" else own
        for view, variables, own in zip(
            old, views.variables, np.broadcast_to(given, len(old)).tolist(), strict=True
        )
    ]
    return options, chosen


def check_removed_again(old: Batches | None, new: Batches | None) -> None:
    """Refuse an update that would leave in the batches or covariates that the first fit removed."""
    for option, field in ("batch", "titles"), ("covariates", "covariates"):
        if (titles := getattr(old, field, ())) and len(getattr(new, field, ())) < len(titles):
            template = "{} were removed from this result: give {} for the old and the new objects"
            raise ValueError(Message(template, f"the effects of {list(titles)}", Option(option)))


def earlier_of(learned: Learned, grouping: Grouping, rows: np.ndarray, n: int) -> Earlier:
    """Put a result's clusters in the n rows of new views, of which its own objects are `rows`."""
    table = grouping.table
    old = np.flatnonzero((rows >= 0) & (learned.order.positions >= 0))
    labels = np.full(n, -1)
    labels[rows[old]] = table.labels[old]
    if (lost := np.setdiff1d(range(len(grouping.centers)), labels)).size:
        raise ValueError(
            f"the views have no object of cluster {lost[0]}: give its objects too, or first merge "
            "it with another"
        )
    centers_first = rows[np.append(np.intersect1d(grouping.centers, old), old)]
    anchors = centers_first[np.unique(labels[centers_first], return_index=True)[1]]
    fixed = np.where(np.isin(range(n), rows[grouping.constraints.involved]), labels, -1)
    memberships = indicators(rows[old], n).T @ memberships_of(table.masses[old], table.focal)
    return Earlier(labels, memberships, anchors, fixed)


def carried_over(
    ensemble: Ensemble, chart: Chart, earlier: Earlier, params: Params, n_threads: int
) -> Clusters:
    """Put each new object with the nearest old one, unless it is of a new kind."""
    learned = ensemble.learned
    u = len(earlier.anchors)
    positions = learned.order.positions[earlier.anchors]
    if len(np.unique(positions[positions >= 0])) < u:
        raise ValueError(
            "centres of different clusters are identical, or empty, in these views: give the old "
            "objects as they were fitted"
        )
    anchors = stand_ins(learned, earlier.anchors)

    # Each landmark has the mean memberships of the old objects that it stands for, if any.
    stands_for = indicators(learned.landmark_of_row, len(chart.labels))
    seeds = row_shares(sp.csr_array(stands_for.T @ earlier.memberships))
    labels = likeliest(seeds)
    labels[anchors] = np.arange(u)
    is_old = seeds.sum(axis=1) > 0
    is_old[anchors] = True
    _refuse_scattered(learned.graph.edges[is_old][:, is_old].tocoo(), labels[is_old])
    z = ensemble.embedding(n_threads)
    labels[~is_old] = labels[is_old][nearest_prototypes(z[~is_old], z[is_old])]

    kinds = _new_kinds(ensemble, chart.labels, labels, earlier, params, n_threads)
    labels = np.where(kinds >= 0, u + kinds, labels)
    known = earlier.fixed[learned.order.rows[: len(labels)]]
    labels = np.where(known >= 0, known, labels)
    labels[anchors] = np.arange(u)
    labels = np.unique(labels, return_inverse=True)[1]  # a new kind may have been left empty

    memberships = memberships_in(ensemble, labels, params, n_threads)
    # What an old object was counts for as much as what its neighbours now say.
    memory = sp.diags_array(1.0 * (labels < u)) @ seeds @ sp.eye_array(u, labels.max() + 1)
    memberships = strongest(sp.csr_array(memberships + memory))
    centers = centers_for(ensemble, chart, labels)
    return Clusters.of(ensemble, centers, labels, memberships)._replace(fixed=earlier.fixed)


def _refuse_scattered(links: sp.coo_array, labels: np.ndarray) -> None:
    """Refuse a graph of the old objects that parts their clusters little better than chance."""
    by_chance = 1 - np.mean(np.bincount(labels)[labels] / len(labels))
    crossing = links.data @ (labels[links.row] != labels[links.col])
    if crossing > _MOST_CROSSING * by_chance * links.sum():
        raise ValueError(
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
        ranks = np.argsort(np.argsort(-sizes, kind="stable"))
        kind_of[found] = np.where(sizes >= params.min_cluster_size, ranks, -1)[groups]
    return kind_of[fine]


def _is_new(fine: np.ndarray, reached: np.ndarray, old: np.ndarray) -> np.ndarray:
    """Mark the fine clusters that have far fewer old objects than the old cluster beside them.

    The share is compared, and not fixed, since an old kind may have grown many times over.
    """
    sizes = np.bincount(fine)
    table = contingency(fine, old + 1)[:, 1:]
    n_old = table.sum(axis=1)
    whereabouts = table / np.maximum(table.sum(axis=0), 1)
    usual = (n_old / sizes @ whereabouts)[contingency(fine, reached).argmax(axis=1)]
    by_chance = bdtr(n_old, sizes, np.minimum(usual, 1)) * len(sizes)
    holds_old_cluster = whereabouts.max(axis=1) > 0.5
    return (n_old < _FEW_OLD * usual * sizes) & (by_chance < VALLEY_LEVEL) & ~holds_old_cluster
