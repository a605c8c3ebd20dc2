"""Weigh each view by the evidence that it holds structure, and by how plain that structure is."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse as sp
from scipy.sparse.csgraph import connected_components
from scipy.special import chdtri

from .._utils import (
    VALLEY_LEVEL,
    Rows,
    find_valley,
    lowest_eigenpairs,
    most_similar,
    principal_components,
    random_start,
    similarities,
    unit_rows,
    weighted_links,
)
from .order import fingerprints
from .scaling import Scaler, flattened

_NEIGHBORS = 15
_COPY_OVERLAP = 0.8  # share of neighbours, beyond chance, that makes two views the same view
_CONFIRMED = 0.05  # until some agreement reaches this, ties among a view's own columns count too
_NOISE = 0.03  # of the greatest relevance; a view with less gets no weight
_EIGENVALUES = 10
_AXES = 20  # principal components, in which valleys and correlations are sought
_OBJECTS_PER_AXIS = 50  # with fewer, the later components are mostly chance
_SURE_VALLEY = VALLEY_LEVEL / 50  # a false one would give a view of noise full weight
_BULK = 0.95  # of the objects. What a valley parts from as many are outliers, not the main clusters
_SMOOTH = 0.1  # the weight of all smooth views together, beside unrelated ones with plain clusters


class Weighing(NamedTuple):
    """Weights that sum to 1, and a number for each set of views that agree among themselves."""

    weights: np.ndarray
    camps: np.ndarray


@dataclass(frozen=True, eq=False)
class _Probe:
    """What is measured on one view alone, among the objects of the sample that have it."""

    rows: Rows
    scaler: Scaler

    @cached_property
    def flat(self) -> Rows:
        """The rows off the sphere."""
        return flattened(self.scaler, self.rows)

    @cached_property
    def coordinates(self) -> np.ndarray:
        """The leading principal components, at their own spread."""
        n = len(self.rows)
        if n <= _NEIGHBORS:
            return np.empty((n, 0))
        count = int(np.clip(n // _OBJECTS_PER_AXIS, 2, _AXES))
        found = principal_components(self.flat, random_start(n, count))
        return (found.scores * np.sqrt(found.variances))[:, :count]

    @cached_property
    def kinds(self) -> np.ndarray:
        """A number for each object, which is the same for those that have the same row."""
        return np.unique(fingerprints(self.rows, 0), return_inverse=True)[1]

    @cached_property
    def group_sizes(self) -> np.ndarray:
        """The sizes of the groups that valleys part. A row counts once, however often it recurs."""
        firsts = np.sort(np.unique(self.kinds, return_index=True)[1])
        valley = find_valley(self.coordinates[firsts])
        return np.bincount(valley.groups * (valley.p_value < _SURE_VALLEY))

    @property
    def has_valley(self) -> bool:
        """Whether the view has clusters of its own."""
        return len(self.group_sizes) > 1

    @property
    def is_plain(self) -> bool:
        """Whether valleys part the bulk of the objects. Those between categories do not count."""
        sizes = self.group_sizes
        return self.scaler.kind != "mixed" and sizes.max(initial=0) < _BULK * sizes.sum()


def weigh_views(
    views: Sequence[Rows], scalers: Sequence[Scaler], present: np.ndarray, n_threads: int
) -> Weighing:
    """Weigh the views on a sample of the objects. Copies of a view share the weight of one."""
    n, p = present.shape
    k = min(_NEIGHBORS, n // 4)
    if p == 1 or k < 2:
        return Weighing(np.full(p, 1 / p), np.zeros(p, dtype=int))
    probes = [_Probe(views[s][np.flatnonzero(present[:, s])], scalers[s]) for s in range(p)]
    near = np.full((p, n, k), -1, dtype=np.intp)
    clarity = np.full(p, np.nan)
    for s, probe in enumerate(probes):
        if len(probe.rows) > k:
            objects = np.flatnonzero(present[:, s])
            among = most_similar(probe.rows, probe.rows, k, n_threads, in_pool=True)[0]
            near[s, objects] = objects[among]
            clarity[s] = _clarity(probe.rows, among, n_threads)
    clarity[np.isnan(clarity)] = np.nanmin(clarity, initial=1)

    shares = np.array([_shares(views[s], s, present[:, s], near, n_threads) for s in range(p)])
    shares = np.maximum(shares + shares.T, 0) / 2
    overlaps = _overlaps(near)
    copies = overlaps > _COPY_OVERLAP
    relevance = _relevance(probes, np.where(copies, 0, shares).max(axis=1), k, n_threads)
    weights = relevance * clarity / copies.sum(axis=1)
    weights *= [_discount_for_repeats(probes[s], s, present[:, s], near) for s in range(p)]
    related = shares > _CONFIRMED / 2
    weights = _with_smooth_views_behind(weights, probes, related)

    # By chance, two views share about k^2 neighbours in all, give or take k.
    agree = related | (overlaps * n > 8) | _correlated(probes, present)
    return Weighing(weights / weights.sum(), connected_components(agree, directed=False)[1])


def _relevance(probes: list[_Probe], agreement: np.ndarray, k: int, n_threads: int) -> np.ndarray:
    """Say how surely each view holds structure, from 0 for noise to 1."""
    relevance = agreement.copy()
    if relevance.max() < _CONFIRMED:
        structure = np.array([p.has_valley or _dependence(p.flat, k, n_threads) for p in probes])
        unknown = max(_CONFIRMED - structure.max(), 0)  # if no view shows any, they count alike
        relevance += (_CONFIRMED - relevance.max()) * (structure + unknown)
    # Sparse views confirm each other far more strongly than they confirm any other kind. The root
    # evens out the views that clearly count, and the ramp keeps it from raising the rest.
    relevance /= max(relevance.max(), 1e-12)
    relevance = np.minimum(np.sqrt(relevance), 4 * relevance)
    for s, probe in enumerate(probes):
        if (
            relevance[s] < 1 / 2 and probe.has_valley
        ):  # clusters count though no other view has them
            relevance[s] = 1
    return np.where(relevance < _NOISE, 0, relevance)


def _discount_for_repeats(probe: _Probe, own: int, present: np.ndarray, near: np.ndarray) -> float:
    """Count a row once, as a donor's is one measurement however many cells it is copied to.

    Copies are each other's nearest neighbours, so at full weight each set of them is a cluster.
    They keep that weight as far as another view tells each set from all the others. The share is
    squared, since a weight acts on pairs of objects.
    """
    distinct = (probe.kinds.max(initial=0) + 1) / max(len(probe.kinds), 1)
    if distinct >= 1:
        return 1.0
    kinds = np.full(len(present), -1)
    kinds[present] = probe.kinds
    others = np.delete(near, own, axis=0)
    return float(max(distinct, *(_told_apart(kinds, theirs) for theirs in others)) ** 2)


def _told_apart(kinds: np.ndarray, near: np.ndarray) -> float:
    """Say how much more often neighbours are of an object's own kind than of the likeliest other.

    The result is 1 if they always are, and 0 if no more often. -1 is no kind, or no neighbour.
    """
    objects, places = np.nonzero((kinds[:, None] >= 0) & (near >= 0) & (kinds[near] >= 0))
    sizes = np.bincount(kinds[kinds >= 0])
    first = kinds[objects]
    second = kinds[near[objects, places]]
    rates = sp.csr_array((1 / sizes[second], (first, second)), (len(sizes), len(sizes)))
    own = rates.diagonal()
    rival = (rates - sp.diags_array(own)).max(axis=1).toarray().ravel()
    return float(max(own.sum() - rival.sum(), 0) / max(own.sum(), 1e-300))


def _with_smooth_views_behind(
    weights: np.ndarray, probes: list[_Probe], related: np.ndarray
) -> np.ndarray:
    """Keep views that share only smooth factors from outvoting a view with plain clusters.

    Related views are smooth if none of them has a valley. A view that is related to no other gains
    nothing from agreement, and may hold clusters that are too close for a valley to show.
    """
    counted = np.flatnonzero(weights)
    count, camps = connected_components(related[np.ix_(counted, counted)], directed=False)
    if count == 1 or not any(probes[s].is_plain for s in counted):
        return weights
    has_valley = np.array([probes[s].has_valley for s in counted])
    is_smooth = np.zeros(len(weights), dtype=bool)
    is_smooth[counted] = ~np.isin(camps, camps[has_valley]) & (np.bincount(camps)[camps] > 1)
    allowed = _SMOOTH * weights[~is_smooth].sum()
    return np.where(is_smooth, weights * allowed / max(weights[is_smooth].sum(), allowed), weights)


def _clarity(view: Rows, near: np.ndarray, n_threads: int) -> float:
    """Rate a view by its own graph of neighbours.

    Where it has clusters, walks stay long in them and neighbours are mutual. A view of few
    dimensions has widely spread similarities, which would outvote the others at an equal weight.
    """
    n, k = near.shape
    links = weighted_links(near, np.full((n, k), 1 / k), n)
    values = lowest_eigenpairs(links + links.T, min(_EIGENVALUES, n // 4) + 1, n_threads)[0]
    persistence = 1 - values[1:].sum() / max(len(values) - 1, 1)
    mutual = links.multiply(links.T).nnz / links.nnz
    others = (np.arange(n)[:, None] + np.arange(1, k + 1)) % n  # the objects are in random order
    spread = similarities(view, view, others, n_threads).std()
    return float(max(persistence, 0.1) ** 3 * max(mutual, 0.1) / max(spread, 0.01))


def _shares(
    view: Rows, own: int, present: np.ndarray, near: np.ndarray, n_threads: int
) -> np.ndarray:
    """Measure how similar each view's neighbours are in this view, from chance (0) to its own (1).

    Three standard errors are taken off, so that a view of noise earns nothing by luck.
    """
    chance = view.along(view.combine(present[:, None] / max(present.sum(), 1)))
    gains, errors = np.zeros(len(near)), np.zeros(len(near))
    for t, theirs in enumerate(near):
        usable = present[:, None] & (theirs >= 0) & present[theirs]
        excess = (similarities(view, view, np.maximum(theirs, 0), n_threads) - chance) * usable
        counted = usable.any(axis=1)
        if counted.sum() > 1:
            means = excess.sum(axis=1)[counted] / usable.sum(axis=1)[counted]
            gains[t], errors[t] = means.mean(), means.std() / np.sqrt(len(means))
    return (gains - 3 * errors) / gains[own] if gains[own] > 1e-9 else np.zeros(len(near))


def _overlaps(near: np.ndarray) -> np.ndarray:
    p, n, k = near.shape
    overlaps = np.eye(p)
    for s, t in zip(*np.triu_indices(p, 1), strict=True):
        both = np.sort(np.hstack([near[s], near[t]]), axis=1)
        shared = ((both[:, 1:] == both[:, :-1]) & (both[:, 1:] >= 0)).sum()
        share = shared / max(np.count_nonzero(both >= 0) / 2, 1)
        overlaps[s, t] = overlaps[t, s] = (share - k / n) / (1 - k / n)
    return overlaps


def _correlated(probes: list[_Probe], present: np.ndarray) -> np.ndarray:
    """Mark the pairs of views whose components correlate, or that share too few objects to tell."""
    marked = np.ones((len(probes),) * 2, dtype=bool)
    for s, t in zip(*np.triu_indices(len(probes), 1), strict=True):
        both = present[:, s] & present[:, t]
        first, second = (probes[v].coordinates[both[present[:, v]]] for v in (s, t))
        if both.sum() >= 50 and first.size and second.size:
            first, second = (
                unit_rows(np.sign(x.T - np.median(x, axis=0)[:, None])) for x in (first, second)
            )
            # Each is nearly a squared standard normal, if the rows are matched at random.
            squares = both.sum() * (first @ second.T) ** 2
            marked[s, t] = marked[t, s] = squares.sum() > chdtri(squares.size, 0.01)
    return marked


def _dependence(view: Rows, k: int, n_threads: int) -> float:
    """Say how surely neighbours are closer than if each column were shuffled, from 0 to 1."""
    n, rng = len(view), np.random.default_rng(0)
    if n <= k:
        return 0.0
    if view.sparse.nnz:
        given = view.sparse
        shuffled = sp.csr_array(
            (np.ones(given.nnz), rng.permutation(given.indices), given.indptr),
            given.shape,
            copy=True,
        )
        shuffled.sum_duplicates()
        pair = [
            (x != 0).multiply(np.maximum(np.diff(x.indptr), 1)[:, None] ** -0.5).tocsr()
            for x in (given, shuffled)
        ]
        if given.nnz > n * given.shape[1] / 5:  # so full that only the values can tell
            pair = [unit_rows(x) for x in (given.toarray(), rng.permuted(given.toarray(), axis=0))]
    else:
        given = view.dense[:, view.signs > 0]
        pair = [unit_rows(x) for x in (given, rng.permuted(given, axis=0))]
    own, chance = (
        np.log(np.maximum(1 - most_similar(x, x, k, n_threads, in_pool=True)[1].mean(axis=1), 1e-7))
        for x in map(Rows.of, pair)
    )
    standard_errors = (chance.mean() - own.mean()) / max(chance.std() * np.sqrt(2 / n), 1e-9)
    # Objects share neighbours, so chance alone reaches four of these errors: the ramp starts flat.
    return float(np.clip((standard_errors - 3) / 12, 0, 1) ** 2)
