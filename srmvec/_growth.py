"""Carry earlier clusters over to a graph that holds new objects too, and find the new kinds."""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse as sp
from scipy.sparse.csgraph import connected_components
from scipy.special import bdtr

from ._ensemble import Sources, centers_of, memberships_in, nesting, stand_ins, strongest
from ._masses import Clusters, fit_masses, indicators
from ._pipeline import Fit, read_chart
from ._request import Request
from ._utils import (
    VALLEY_LEVEL,
    contingency,
    greatest_entries,
    mean_directions,
    nearest_prototypes,
    row_shares,
    warn,
)
from ._workspace import Workspace

_FINER = 1.5  # times the count. At the count itself, a new kind often shares an old one's cluster
_FEW_OLD = 0.3  # times the usual share of old objects, below which a cluster is of a new kind
_STEPS = 10  # along W, by which the old clusters reach the new objects
_LEAST_LOYALTY = 0.2  # from chance (0) to 1, of the old objects' neighbours to their clusters


class Earlier(NamedTuple):
    """An earlier result, in the rows of the present objects.

    `labels` is -1 for a new object, `shares` has a row for each of the others, and `anchors` has
    a row that stays in each cluster. `fixed` is as in a `Clusters`.
    """

    labels: np.ndarray
    shares: sp.csr_array
    anchors: np.ndarray
    fixed: np.ndarray


def grow(work: Workspace, earlier: Earlier, request: Request) -> Fit:
    """Fit masses in the earlier clusters, and in any that the new objects add."""
    learned = work.learned
    n_threads = request.n_threads
    reading = read_chart(work, request)
    sources = work.sources(n_threads)
    u = len(earlier.anchors)
    anchors = stand_ins(learned, learned.order.positions[earlier.anchors])

    seeds = _seeds(learned.landmark_of_row, earlier, len(reading.labels))
    labels = _reached(sources, seeds, anchors)
    kinds = _new_kinds(work, reading.labels, labels, earlier, n_threads)
    labels = np.where(kinds >= 0, u + kinds, labels)
    known = earlier.fixed[learned.order.rows[: len(labels)]]
    labels = np.where(known >= 0, known, labels)
    labels[anchors] = np.arange(u)
    labels = np.unique(labels, return_inverse=True)[1]  # a new kind may have been left empty

    count = int(labels.max()) + 1
    shares = memberships_in(sources, labels, work.draws_near(count, n_threads))
    # What an old object was counts for as much as what its neighbours now say.
    memory = sp.diags_array(1.0 * (labels < u)) @ seeds @ indicators(np.arange(u), count)
    shares = strongest(sp.csr_array(shares + memory))
    centers = centers_of(learned, sources.coordinates, reading.chart, labels)
    linkage = nesting(learned.graph.edges, sources.coordinates, labels)
    clusters = Clusters(learned.order.rows[centers], centers, shares, linkage, earlier.fixed)
    solution, model = fit_masses(
        learned, clusters, request.focal_sets, request.params, n_threads, request.progress
    )
    return Fit(reading, clusters, labels, np.empty(0, np.intp), solution, model)


def _seeds(landmark_of_row: np.ndarray, earlier: Earlier, m: int) -> sp.csr_array:
    """Give each landmark the mean shares of the old objects that it stands for, if any."""
    landmarks = landmark_of_row[earlier.labels >= 0]
    has_data = np.flatnonzero(landmarks >= 0)
    return row_shares(sp.csr_array(indicators(landmarks[has_data], m).T @ earlier.shares[has_data]))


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
    work: Workspace, charted: np.ndarray, labels: np.ndarray, earlier: Earlier, n_threads: int
) -> np.ndarray:
    """Return each landmark's new kind, the largest being 0; or -1 if it is of an old one."""
    count = math.ceil(_FINER * (max(labels.max(), charted.max()) + 1))
    fine = work.draws_at(min(count, len(labels)), n_threads)[0].labels
    landmarks = work.learned.landmark_of_row
    old = earlier.labels[landmarks >= 0]
    landmarks = landmarks[landmarks >= 0]
    found = np.flatnonzero(_is_new(fine[landmarks], labels[landmarks], old))
    kind_of = np.full(fine.max() + 1, -1)
    if found.size:
        # At so fine a count, one kind may be in slices.
        homes = contingency(fine, charted).argmax(axis=1)[found]
        is_joined = work.valleys(fine)[np.ix_(found, found)] >= VALLEY_LEVEL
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
