"""Weigh each view by the evidence that it holds structure, and by how plain that structure is."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse as sp
from scipy.sparse.csgraph import connected_components

from .._utils import (
    VALLEY_LEVEL,
    Rows,
    find_valley,
    lowest_eigenpairs,
    most_similar,
    principal_components,
    random_start,
    similarities,
    weighted_links,
)
from .sample import OUTLYING, PANEL, RARE
from .scaler import FEW, Scaler, fingerprints, flattened

_NEIGHBORS = 15
_JUDGES = 12  # the clearest views, with which all are compared, so that time is linear in the views
_COPY_OVERLAP = 0.8  # share of neighbours, beyond chance, that makes two views the same view
_CONFIRMED = 0.05  # until some agreement reaches this, that of a view's own halves counts too
_NOISE = 0.03  # of the greatest relevance; a view with less gets no weight
_RAMP = 4  # the most by which a relevance is raised
_ERRORS = 3  # standard errors that are taken off an agreement, so that noise earns none by luck
_AXES = 20  # principal components, in which valleys are sought
_OBJECTS_PER_AXIS = 50  # with fewer, the later components are mostly chance
_FARTHEST = 3  # typical radii, beyond which an object is drawn in, or it would lead the components


@dataclass(frozen=True, eq=False)
class _Probe:
    """One view of the sample, and what is measured on it alone."""

    rows: Rows
    scaler: Scaler
    present: np.ndarray
    k: int
    n_threads: int

    @cached_property
    def own(self) -> Rows:
        """The rows of the objects that have the view."""
        return self.rows[np.flatnonzero(self.present)]

    @cached_property
    def near(self) -> np.ndarray:
        """Each object's k nearest, or -1 if it lacks the view or too few objects have it."""
        near = np.full((len(self.rows), self.k), -1, np.intp)
        if len(self.own) > self.k:
            among = most_similar(self.own, self.own, self.k, self.n_threads, in_pool=True)[0]
            near[self.present] = np.flatnonzero(self.present)[among]
        return near

    @cached_property
    def kinds(self) -> np.ndarray:
        """A number for each object that has the view, which is the same for equal rows."""
        return np.unique(fingerprints(self.own), return_inverse=True)[1]

    @cached_property
    def group_sizes(self) -> np.ndarray:
        """The sizes of the groups that valleys part. A row counts once, however often it recurs."""
        n = len(self.own)
        if n <= _NEIGHBORS:
            return np.array([n])
        count = int(np.clip(n // _OBJECTS_PER_AXIS, 2, _AXES))
        flat = flattened(self.scaler, self.own, _FARTHEST)
        x = principal_components(flat, random_start(n, count)).coordinates[:, :count]
        valley = find_valley(x[np.sort(np.unique(self.kinds, return_index=True)[1])])
        # A false valley would give a view of noise full weight.
        return np.bincount(valley.groups * (valley.p_value < 2 * OUTLYING * VALLEY_LEVEL))

    @property
    def has_valley(self) -> bool:
        """Whether the view has clusters of its own."""
        return len(self.group_sizes) > 1

    @property
    def is_plain(self) -> bool:
        """Whether valleys part more than outliers. Those between categories do not count."""
        sizes = self.group_sizes
        return self.scaler.kind != "mixed" and sizes.max(initial=0) < (1 - RARE) * sizes.sum()

    def clarity(self) -> float:
        """Rate the view by its own graph of neighbours, or return NaN if it has none.

        Where it has clusters, walks stay long in them and neighbours are mutual. A view of few
        dimensions has widely spread similarities, which would outvote others at an equal weight.
        """
        n = len(self.own)
        if n <= self.k:
            return np.nan
        near = (self.present.cumsum() - 1)[self.near[self.present]]
        links = weighted_links(near, np.full(near.shape, 1 / self.k), n)
        values = lowest_eigenpairs(links + links.T, min(PANEL, n // _RAMP) + 1, self.n_threads)[0]
        persistence = 1 - values[1:].sum() / max(len(values) - 1, 1)
        mutual = links.multiply(links.T).nnz / links.nnz
        others = (np.arange(n)[:, None] + np.arange(1, self.k + 1)) % n  # which are random ones
        spread = similarities(self.own, self.own, others, self.n_threads).std()
        return float(max(persistence, FEW) ** 3 * max(mutual, FEW) / max(spread, OUTLYING))

    @cached_property
    def _chance(self) -> np.ndarray:
        """Each object's mean similarity to all the objects."""
        mean = self.rows.combine(self.present[:, None] / max(len(self.own), 1))
        return self.rows.along(mean)[:, 0]

    def _gain(self, near: np.ndarray) -> tuple[float, float]:
        """Return how much more similar than by chance some neighbours are, and its error."""
        usable = self.present[:, None] & (near >= 0) & self.present[near]
        counted = usable.any(axis=1)
        if counted.sum() <= 1:
            return 0.0, 0.0
        excess = similarities(self.rows, self.rows, near.clip(0), self.n_threads)
        excess -= self._chance[:, None] + self._chance[near] - self._chance[self.present].mean()
        means = (excess * usable).sum(axis=1)[counted] / usable.sum(axis=1)[counted]
        return means.mean(), means.std() / np.sqrt(len(means))

    @cached_property
    def _own_gain(self) -> float:
        return self._gain(self.near)[0]

    def confirms(self, other: "_Probe") -> float:
        """Say how similar another view's neighbours are here, from chance (0) to its own (1)."""
        gain, error = self._gain(other.near)
        return (gain - _ERRORS * error) / self._own_gain if self._own_gain > 1e-9 else 0.0

    def self_agreement(self) -> float:
        """Say how far two halves of the columns confirm each other, as those of noise do not."""
        flat = flattened(self.scaler, self.rows, _FARTHEST)
        matrix = flat.sparse if flat.sparse.nnz else flat.dense[:, flat.signs > 0]
        first, second = (replace(self, rows=Rows.of(matrix[:, half::2])) for half in range(2))
        return first.agreement(second)

    def agreement(self, other: "_Probe") -> float:
        """Say how far two views confirm each other."""
        return max(self.confirms(other) + other.confirms(self), 0) / 2


def weigh_views(
    views: Sequence[Rows], scalers: Sequence[Scaler], present: np.ndarray, n_threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """Weigh the views of some objects in random order. Copies of a view share the weight of one.

    Returns weights that sum to 1, and a number for each set of views that agree among themselves.
    """
    n, p = present.shape
    k = min(_NEIGHBORS, n // _RAMP)
    if p == 1 or k < 2:
        return np.full(p, 1 / p), np.zeros(p, dtype=int)
    probes = [_Probe(views[s], scalers[s], present[:, s], k, n_threads) for s in range(p)]
    clarity = np.array([probe.clarity() for probe in probes])
    clarity[np.isnan(clarity)] = np.nanmin(clarity, initial=1)
    judges = np.argsort(-clarity, kind="stable")[:_JUDGES]

    agreement = np.zeros((p, p))
    overlaps = np.eye(p)
    for s, t in {tuple(sorted((s, t))) for s in range(p) for t in judges if s != t}:
        agreement[s, t] = agreement[t, s] = probes[s].agreement(probes[t])
        overlaps[s, t] = overlaps[t, s] = _overlap(probes[s].near, probes[t].near)
    copies = overlaps > _COPY_OVERLAP
    weights = _relevance(probes, np.where(copies, 0, agreement).max(axis=1))
    weights *= clarity / copies.sum(axis=1)
    for s, probe in enumerate(probes):
        weights[s] *= _discount_for_repeats(probe, [probes[t].near for t in judges if t != s])
    weights = _with_smooth_views_behind(weights, probes, agreement > _CONFIRMED / 2)

    # By chance, two views share about k^2 neighbours in all, give or take k.
    agree = (agreement > _CONFIRMED / PANEL) | (overlaps * n > 2 * _ERRORS)
    agree |= 1.0 * present.T @ present < _OBJECTS_PER_AXIS  # too few objects to tell
    return weights / weights.sum(), connected_components(agree, directed=False)[1]


def find_placeholder(view: Rows, present: np.ndarray, others: Iterable[Rows]) -> np.ndarray:
    """Return the fingerprint of a much repeated row that the `others` do not set apart, if any."""
    own = np.flatnonzero(present)
    values, kinds, counts = np.unique(
        fingerprints(view[own]), return_inverse=True, return_counts=True
    )
    most = counts.max(initial=0)
    # With fewer copies, they would not fill each other's neighbourhoods.
    fewest = _NEIGHBORS + 1
    # The repeats of a discrete view are its values.
    is_discrete = (counts == 1).sum() < max((len(own) - most) / 2, fewest)
    if is_discrete or most < max(fewest, 2 * OUTLYING * len(own)):
        return values[:0]
    is_copy = kinds == counts.argmax()
    for other in others:
        near = most_similar(other[own], other[own], PANEL // 2, 1, in_pool=True)[0]
        if 2 * is_copy[near[is_copy]].mean() >= 1 + is_copy.mean():
            return values[:0]
    return values[[counts.argmax()]]


def _overlap(first: np.ndarray, second: np.ndarray) -> float:
    """Return the share of neighbours that two views have in common, beyond chance."""
    n, k = first.shape
    both = np.sort(np.hstack([first, second]), axis=1)
    shared = ((both[:, 1:] == both[:, :-1]) & (both[:, 1:] >= 0)).sum()
    return float((shared / max(np.count_nonzero(both >= 0) / 2, 1) - k / n) / (1 - k / n))


def _relevance(probes: list[_Probe], agreement: np.ndarray) -> np.ndarray:
    """Say how surely each view holds structure, from 0 for noise to 1."""
    relevance = agreement.copy()
    if relevance.max() < _CONFIRMED:
        structure = np.array([p.has_valley or p.self_agreement() / OUTLYING / 2 for p in probes])
        structure = np.minimum(structure, 1) ** 2
        unknown = max(_CONFIRMED - structure.max(), 0)  # if no view shows any, they count alike
        relevance += (_CONFIRMED - relevance.max()) * (structure + unknown)
    # Sparse views confirm each other far more strongly than they confirm any other kind. The root
    # evens out the views that clearly count, and the ramp keeps it from raising the rest.
    relevance /= max(relevance.max(), 1e-12)
    relevance = np.minimum(np.sqrt(relevance), _RAMP * relevance)
    for s in np.flatnonzero(relevance < 1 / 2):
        if probes[s].has_valley:  # clusters count though no other view has them
            relevance[s] = 1
    return np.where(relevance < _NOISE, 0, relevance)


def _discount_for_repeats(probe: _Probe, others: list[np.ndarray]) -> float:
    """Count a row once, as a donor's is one measurement however many cells it is copied to.

    Copies are each other's nearest neighbours, so at full weight each set of them is a cluster.
    They keep that weight as far as another view's neighbours tell each set from the likeliest
    other. The share is squared, since a weight acts on pairs of objects.
    """
    sizes = np.bincount(probe.kinds)
    if len(sizes) == len(probe.kinds):
        return 1.0
    kept = len(sizes) / len(probe.kinds)
    kinds = np.full(len(probe.present), -1)
    kinds[probe.present] = probe.kinds
    for near in others:
        objects, places = np.nonzero((kinds[:, None] >= 0) & (near >= 0) & (kinds[near] >= 0))
        theirs = kinds[near[objects, places]]
        rates = sp.csr_array((1 / sizes[theirs], (kinds[objects], theirs)), (len(sizes),) * 2)
        own = rates.diagonal()
        likeliest = (rates - sp.diags_array(own)).max(axis=1)
        kept = max(kept, (own.sum() - likeliest.sum()) / max(own.sum(), 1e-300))
    return kept**2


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
    allowed = FEW * weights[~is_smooth].sum()
    return np.where(is_smooth, weights * allowed / max(weights[is_smooth].sum(), allowed), weights)
