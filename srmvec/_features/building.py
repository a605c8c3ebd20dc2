"""Build the features: scale each view, weigh it, and put the views and the objects in order.

A view weighs by the evidence that it holds structure, and by how plain that structure is.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from .._input import Views, missing_codes, naming
from .._params import Params
from .._utils import (
    VALLEY_LEVEL,
    Rows,
    check_choice,
    check_real,
    find_valley,
    in_threads,
    lowest_eigenpairs,
    most_similar,
    principal_components,
    random_start,
    similarities,
    warn,
    weighted_links,
)
from .batches import Batches
from .features import (
    SLIGHT,
    Features,
    Order,
    View,
    completed,
    object_keys,
    object_order,
    presence,
    without_placeholders,
)
from .sample import NEIGHBORS, OBJECTS_PER_NEIGHBOR, OUTLYING, PANEL, RARE
from .scaler import FEW, SCALINGS, Scaler, fingerprints, flattened
from .scaling import scale_view, unused

_JUDGES = 12  # the clearest views, with which all are compared, so that time is linear in the views
_COPY_OVERLAP = 0.8  # share of neighbours, beyond chance, that makes two views the same view
_CONFIRMED = 0.05  # until some agreement reaches this, that of a view's own halves counts too
_NOISE = 0.03  # of the greatest relevance; a view with less gets no weight
_RAMP = 4  # the most by which a relevance is raised
_ERRORS = 3  # standard errors that are taken off an agreement, so that noise earns none by luck
_AXES = 20  # principal components, in which valleys are sought
_OBJECTS_PER_AXIS = 50  # with fewer, the later components are mostly chance
_FARTHEST = 3  # typical radii, beyond which an object is drawn in, or it would lead the components


def build_features(
    given: Views, params: Params, n_threads: int, batches: Batches | None = None
) -> tuple[Features, Order]:
    """Scale, weigh, order and complete the views. Only the order depends on the seed."""
    kinds = _per_view("scaling", params.scaling, given, "auto")
    kinds = [check_choice("scaling", kind, ("auto", *SCALINGS)) for kind in kinds]
    codes = given_codes(params.missing)
    weights = _given_weights(params, given)

    scaled = [
        _scale(given, s, kind, codes, n_threads)
        if weights[s]
        else _unused(given, s, "no weight was given")
        for s, kind in enumerate(kinds)
    ]
    while True:
        views, keys = _arranged(scaled, batches, n_threads)
        used = presence(views).any(axis=0)
        has_data = presence(views).any(axis=1) | (not used.any())
        shares = weights[[view.position for view in views]] * (used | (not used.any()))
        if params.weighting == "agreement" and used.sum() > 1:
            size = params.max_sample and params.max_sample // 2
            sample = object_order(keys, has_data, 0).rows[:size]
            views = _without_default_rows(views, sample)
            shares[used] = _weigh(
                [view.among(sample) for view in views if view.present.any()], n_threads
            )
        is_noise = used & (shares == 0)
        if not is_noise.any() or not presence(views)[has_data][:, ~is_noise].any(axis=1).all():
            break
        # Start again without it, so that not even a tie is broken another way.
        for s in np.flatnonzero(is_noise):
            scaled[views[s].position] = _unused(given, views[s].position, "it passes for noise")
    del scaled
    shares[is_noise] = SLIGHT  # it is all that some objects have
    shares /= shares.sum()

    order = object_order(keys, has_data, params.random_state)
    features = Features(tuple(views), shares, 0, given.named)
    features = features.among(order.rows, params.max_landmarks, n_threads)
    rows = completed(features, features.rows(slice(None)), presence(features.views), n_threads)
    views = [replace(view, rows=own) for view, own in zip(features.views, rows, strict=True)]
    return replace(features, views=tuple(views)), order


def _scale(given: Views, s: int, kind: str, codes: list[float] | None, n_threads: int) -> View:
    about = given.variables[s], codes, given.columns[s], n_threads
    with naming(f"view {given.names[s]!r}"):
        scaled = scale_view(given.matrices[s], given.present[:, s], kind, *about)
    return View(given.names[s], s, given.columns[s], *scaled)


def _unused(given: Views, s: int, reason: str) -> View:
    return View(given.names[s], s, given.columns[s], *unused(given.matrices[s], reason))


def _arranged(
    scaled: list[View], batches: Batches | None, n_threads: int
) -> tuple[list[View], np.ndarray]:
    """Return the views by width and content, and a key that only an object's copies share."""
    keys = list(in_threads(lambda view: fingerprints(view.rows), scaled, n_threads))
    contents = [np.sort(own.real**2).sum() for own in keys]
    ranked = np.lexsort((contents, [view.rows.width for view in scaled]))
    _check_linked([view for view in scaled if view.present.any()] or scaled[:1])
    joint = np.unique(object_keys([keys[s] for s in ranked]), return_inverse=True)[1]
    for column in batches.design.T if batches else ():  # equal rows of two batches are two objects
        joint = np.unique(joint + 1j * np.nan_to_num(column), return_inverse=True)[1]
    return [scaled[s] for s in ranked], joint


def _check_linked(views: list[View]) -> None:
    """Refuse views that no chain of shared objects joins, as nothing says how clusters match."""
    present = presence(views).astype(np.float32)
    some, *rest = _connected(views, present.T @ present)
    if others := sorted(name for names in rest for name in names):
        raise ValueError(
            f"no object has data both in {some} and in {others}, so the two sets of objects "
            "cannot be compared: cluster them separately"
        )


def _connected(views: Sequence[View], links: np.ndarray) -> list[list[str]]:
    """Return the names in each set of views that a chain of links joins."""
    count, component = connected_components(links, directed=False)
    names = np.array([view.name for view in views])
    return [sorted(names[component == own].tolist()) for own in range(count)]


def _without_default_rows(views: list[View], sample: np.ndarray) -> list[View]:
    """Read a row that many objects have in one view alone as missing, if they have another view."""
    some = [view.rows[sample] for view in views]
    for s, view in enumerate(views):
        others = (rows for t, rows in enumerate(some) if t != s)
        found = _find_placeholder(some[s], view.present[sample], others)
        rows, present = without_placeholders(view.rows, view.present, found)
        is_lost = view.present & ~present
        if is_lost.any() and (presence(views)[is_lost].sum(axis=1) > 1).all():
            reason = (
                f"{view.scaler.reason}; {is_lost.sum()} objects have one row, and no other view "
                "sets them apart: they count as lacking the view, unless view_weights is given"
            )
            scaler = replace(view.scaler, reason=reason)
            views[s] = replace(view, scaler=scaler, rows=rows, present=present, placeholders=found)
    return views


def _given_weights(params: Params, given: Views) -> np.ndarray:
    value = 1.0 if isinstance(params.view_weights, str) else params.view_weights
    values = _per_view("view_weights", value, given)
    weights = np.array([check_real("each view weight", own, 0, True, 1e300) for own in values])
    if not weights.any():
        raise ValueError("view_weights are all zero: at least one view must count")
    return weights / weights.max()


def given_codes(missing: Any) -> list[float] | None:
    """Return the numbers among the values that stand for none, or None if they are to be found."""
    words, numbers = missing_codes(missing)
    if missing is None or (words and not numbers):
        return None
    return [check_real("missing", code, -1e300, True, 1e300) for code in numbers]


def _per_view(option: str, value: Any, given: Views, default: Any = None) -> list[Any]:
    """Spread one value, or read a list in the views' order or a dict by their names."""
    names = given.names
    if isinstance(value, Mapping):
        if set(value) - set(names) or (default is None and len(value) < len(names)):
            raise ValueError(f"{option} names {list(value)}, but the views are {list(names)}")
        return [value.get(name, default) for name in names]
    if not isinstance(value, list):
        return [value] * len(names)
    if len(value) != len(names):
        raise ValueError(f"{option} has {len(value)} entries, but there are {len(names)} views")
    return value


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
    def distinct(self) -> np.ndarray:
        """The first of each set of equal rows, among `own`."""
        return np.sort(np.unique(fingerprints(self.own), return_index=True)[1])

    @cached_property
    def group_sizes(self) -> np.ndarray:
        """The sizes of the groups that valleys part. A row counts once, however often it recurs."""
        n = len(self.own)
        if n <= NEIGHBORS:
            return np.array([n])
        count = int(np.clip(n // _OBJECTS_PER_AXIS, 2, _AXES))
        flat = flattened(self.scaler, self.own, _FARTHEST)
        x = principal_components(flat, random_start(n, count)).coordinates[:, :count]
        valley = find_valley(x[self.distinct])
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
        values = lowest_eigenpairs(
            links + links.T, min(PANEL, n // OBJECTS_PER_NEIGHBOR) + 1, self.n_threads
        )[0]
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
        dense = flat.dense[:, flat.signs > 0]
        matrix = flat.sparse if flat.sparse.nnz > np.count_nonzero(dense) / 2 else dense
        first, second = (replace(self, rows=Rows.of(matrix[:, half::2])) for half in range(2))
        return first.agreement(second)

    def agreement(self, other: "_Probe") -> float:
        """Say how far two views confirm each other."""
        return max(self.confirms(other) + other.confirms(self), 0) / 2


def _weigh(views: Sequence[View], n_threads: int) -> np.ndarray:
    """Weigh the views of some objects in random order. Copies of a view share the weight of one."""
    present = presence(views)
    n, p = present.shape
    k = min(NEIGHBORS, n // OBJECTS_PER_NEIGHBOR)
    if p == 1 or k < 2:
        return np.full(p, 1 / p)
    probes = [_Probe(view.rows, view.scaler, view.present, k, n_threads) for view in views]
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
    # Equal rows are each other's neighbours, so at full weight a donor's measurements, copied to
    # its cells, would make them a cluster. A weight acts on pairs of objects, hence the square.
    weights *= [(len(probe.distinct) / max(len(probe.own), 1)) ** 2 for probe in probes]
    weights = _with_smooth_views_behind(weights, probes, agreement > _CONFIRMED / 2)

    # By chance, two views share about k^2 neighbours in all, give or take k.
    agree = (agreement > _CONFIRMED / PANEL) | (overlaps * n > 2 * _ERRORS)
    agree |= 1.0 * present.T @ present < _OBJECTS_PER_AXIS  # too few objects to tell
    if len(camps := _connected(views, agree)) > 1:
        warn(
            f"views {' and '.join(map(str, sorted(camps)))} agree no better than chance: their "
            "rows are probably mixed up, unless one is noise or they show unrelated things"
        )
    return weights / weights.sum()


def _find_placeholder(view: Rows, present: np.ndarray, others: Iterable[Rows]) -> np.ndarray:
    """Return the fingerprint of a much repeated row that the `others` do not set apart, if any."""
    own = np.flatnonzero(present)
    values, kinds, counts = np.unique(
        fingerprints(view[own]), return_inverse=True, return_counts=True
    )
    most = counts.max(initial=0)
    # With fewer copies, they would not fill each other's neighbourhoods.
    fewest = NEIGHBORS + 1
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
    has_valley = np.bincount(camps, [probes[s].has_valley for s in counted]) > 0
    smooth = counted[(~has_valley & (np.bincount(camps) > 1))[camps]]
    allowed = FEW * np.delete(weights, smooth).sum()
    weights[smooth] *= allowed / max(weights[smooth].sum(), allowed)
    return weights
