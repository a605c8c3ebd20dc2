"""The scaled views of the distinct objects, in an order that only their content decides.

Every tie and every sample downstream follows that order, so none depends on the user's.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
from scipy import sparse as sp
from scipy.sparse.csgraph import connected_components

from .._input import Views
from .._params import Params
from .._utils import (
    Components,
    Message,
    Rows,
    check_choice,
    check_real,
    densified,
    densified_places,
    filled_columns,
    in_threads,
    most_similar,
    one_below_another,
    principal_components,
    random_start,
    shared_slices,
    short_slices,
    side_by_side,
    warn,
    weighted_links,
)
from .batches import Batches, Effects
from .sample import OUTLYING, SAMPLE
from .scaler import SCALINGS, Scaler, fingerprints
from .scaling import scale_view
from .weights import find_placeholder, weigh_views

_COMPONENTS = 92  # besides the few that `principal_components` adds
_WEIGHED = 0.6  # the share of `max_sample` on which the views are weighed
_NEAREST = 3  # neighbours, whose labels show how informative a view is
_LONGEST_STRIDE = 8  # the neighbours then reach beyond the objects that share their noise
_OBJECTS_PER_STRIDE = 200  # with fewer, they would reach beyond a cluster
_DONORS = 20  # objects whose mean stands in for a missing view
_SHRINK = 0.6  # a stand-in counts for less than what was seen
_SLIGHT = 1e-4  # the weight of what only decides when nothing else does


@dataclass(frozen=True, eq=False)
class Order:
    """The order in which the steps hold the distinct objects, landmarks first.

    `rows` has the first row of each distinct object. `positions` has each row's position in that
    order, or -1 for a row with no data.
    """

    rows: np.ndarray
    positions: np.ndarray

    def permuted(self, objects: np.ndarray) -> "Order":
        """Return the order that lists the present positions `objects`."""
        new = np.full(len(objects) + 1, -1, dtype=np.intp)
        new[objects] = np.arange(len(objects))
        return Order(self.rows[objects], new[self.positions])

    def first(self, count: int) -> "Order":
        """Return the order of the first objects alone, with only their own rows numbered."""
        kept = self.rows_of_first(count)
        return Order(np.searchsorted(kept, self.rows[:count]), self.positions[kept])

    def rows_of_first(self, count: int) -> np.ndarray:
        """Return the rows, rising, of the first objects and their copies."""
        return np.flatnonzero((self.positions >= 0) & (self.positions < count))


@dataclass(frozen=True, eq=False)
class View:
    """One view: where the user put it, how it was scaled, and its rows in order.

    `present` says who really has the view; the other rows are imputed. `metric` is I + beta L.
    `placeholders` are the fingerprints of rows that stand for a missing view.
    """

    name: str
    position: int
    columns: np.ndarray | None
    scaler: Scaler
    rows: Rows
    present: np.ndarray
    metric: sp.csr_array | None = None
    placeholders: np.ndarray = field(default_factory=lambda: np.empty(0, complex))

    def among(self, objects: np.ndarray) -> "View":
        """Return the view of some objects alone."""
        return replace(self, rows=self.rows[objects], present=self.present[objects])


@dataclass(frozen=True, eq=False)
class Removal:
    """How batches and covariates were removed from the `measured` views' components on `axes`.

    `slopes` has a row for each covariate, which is first measured from its entry in `origin`.
    """

    measured: "Features"
    batches: Batches
    axes: np.ndarray
    origin: np.ndarray
    slopes: np.ndarray
    effects: tuple[Effects, ...]


@dataclass(frozen=True, eq=False)
class Smoothing:
    """The links' say in the objects' components; with none, the features are as without links.

    `slopes` lead from an object's own components to its smoothed ones. The last row is a constant.
    """

    say: float
    slopes: np.ndarray

    def expected(self, x: np.ndarray) -> np.ndarray:
        """Return the smoothed components to expect of objects that have no links."""
        return (x @ self.slopes[:-1] + self.slopes[-1]).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Features:
    """The views in canonical order, and the weight of each in the similarity of two objects.

    Only the first `n_landmarks` objects reconstruct others. A precomputed matrix has no views.
    After a `removal` of batches there is one view, of components, and `measured` has the user's.
    """

    views: tuple[View, ...]
    weights: np.ndarray
    n_landmarks: int
    named: bool
    removal: Removal | None = None
    smoothing: Smoothing | None = None

    @property
    def link_say(self) -> float:
        """The share of the links in an object's components; 0 if there are none."""
        return self.smoothing.say if self.smoothing else 0.0

    @property
    def stride(self) -> int:
        """Of an object's nearest, one in so many is a neighbour: smoothing makes near-copies."""
        if not self.link_say:
            return 1
        return int(np.clip(self.n_landmarks // _OBJECTS_PER_STRIDE, 1, _LONGEST_STRIDE))

    @property
    def measured(self) -> "Features":
        """The user's own views, with any batches still in them."""
        return self.removal.measured if self.removal else self

    @cached_property
    def joint(self) -> Rows:
        """The landmarks, with the weighted views side by side."""
        if not self.views:
            return Rows.of(np.empty((self.n_landmarks, 0)))
        return self.joined(slice(self.n_landmarks))

    def packed(self, n_threads: int = 1) -> Rows:
        """Return `joint` with its well-filled columns dense, for products among the landmarks."""
        if not (filled := filled_columns(self._glimpse)).size:
            return self.joint
        if "packed" not in self._found:
            parts = shared_slices(self.n_landmarks)
            found = in_threads(lambda part: densified(self.joined(part), filled), parts, n_threads)
            self._found["packed"] = one_below_another(list(found))
        return cast(Rows, self._found["packed"])

    def components(self, n_threads: int = 1) -> Components:
        """Return the leading principal components of `joint`, for all steps that want any."""
        if "components" not in self._found:
            found = leading_components(self.packed(n_threads), n_threads)
            places = densified_places(self._glimpse, filled_columns(self._glimpse))
            self._found["components"] = found._replace(axes=found.axes[places])
        return cast(Components, self._found["components"])

    def shuffled(self) -> np.ndarray:
        """Return all the objects in a random order that does not depend on the seed."""
        rising = np.argsort(_object_keys([_keys(view.rows) for view in self.views]), kind="stable")
        return np.random.default_rng(0).permutation(rising)

    @cached_property
    def _found(self) -> dict[str, Any]:
        """A cache for the methods that take `n_threads`, which changes no result."""
        return {}

    @cached_property
    def _glimpse(self) -> Rows:
        """A few landmarks, which show how full each column is."""
        return self.joined(slice(min(SAMPLE, self.n_landmarks))) if self.views else self.joint

    def joined(self, objects: np.ndarray | slice) -> Rows:
        """Return some objects with the weighted views side by side."""
        return side_by_side(self.rows(objects), self.weights)

    def rows(self, objects: np.ndarray | slice) -> list[Rows]:
        """Return each view's rows for some objects."""
        return [view.rows[objects] for view in self.views]

    def present(self, objects: np.ndarray | slice) -> np.ndarray:
        """Return which of some objects has which of the `measured` views."""
        if not self.views:
            return np.empty((self.n_landmarks, 0), dtype=bool)[objects]
        return _present(self.measured.views)[objects]

    def among(self, objects: np.ndarray, max_landmarks: int | None, n_threads: int) -> "Features":
        """Return the features of some objects alone."""
        m = min(len(objects), max_landmarks) if self.views and max_landmarks else len(objects)
        views = tuple(in_threads(lambda view: view.among(objects), self.views, n_threads))
        if removal := self.removal:
            measured = removal.measured.among(objects, max_landmarks, n_threads)
            removal = replace(removal, measured=measured, batches=removal.batches.of(objects))
        return replace(self, views=views, n_landmarks=m, removal=removal)

    def in_given_order(self, per_view: Any) -> np.ndarray:
        """Rearrange the last axis from the canonical order of the views to the user's."""
        return np.asarray(per_view)[..., np.argsort([view.position for view in self.views])]


def leading_components(rows: Rows, n_threads: int = 1) -> Components:
    """Return as many principal components as the later steps use."""
    return principal_components(rows, random_start(len(rows), _COMPONENTS), n_threads)


def build_features(
    given: Views, params: Params, n_threads: int, batches: Batches | None = None
) -> tuple[Features, Order]:
    """Scale, weigh, order and complete the views. Only the order depends on the seed."""
    kinds = _per_view("scaling", params.scaling, given, "auto")
    kinds = [check_choice("scaling", kind, ("auto", *SCALINGS)) for kind in kinds]
    codes = _given_codes(params.missing)
    weights = _given_weights(params, given)

    def scale(s: int) -> View:
        if not weights[s]:
            return _unused(given, s, "no weight was given")
        return _scale(given, s, kinds[s], codes)

    scaled = list(in_threads(scale, range(len(kinds)), n_threads))
    while True:
        views, keys = _arranged(scaled, batches, n_threads)
        used = _present(views).any(axis=0)
        has_data = _present(views).any(axis=1) | (not used.any())
        shares = weights[[view.position for view in views]] * (used | (not used.any()))
        if params.weighting == "agreement" and used.sum() > 1:
            size = params.max_sample and round(_WEIGHED * params.max_sample)
            sample = object_order(keys, has_data, 0).rows[:size]
            views = _without_default_rows(views, sample)
            shares[used] = _weigh(
                [view.among(sample) for view in views if view.present.any()], n_threads
            )
        is_noise = used & (shares == 0)
        if not is_noise.any() or not _present(views)[has_data][:, ~is_noise].any(axis=1).all():
            break
        # Start again without it, so that not even a tie is broken another way.
        for s in np.flatnonzero(is_noise):
            scaled[views[s].position] = _unused(given, views[s].position, "it passes for noise")
    del scaled
    shares[is_noise] = _SLIGHT  # it is all that some objects have
    shares /= shares.sum()

    order = object_order(keys, has_data, params.random_state)
    features = Features(tuple(views), shares, 0, given.named)
    features = features.among(order.rows, params.max_landmarks, n_threads)
    rows = completed(features, features.rows(slice(None)), features.present(slice(None)), n_threads)
    views = [replace(view, rows=own) for view, own in zip(features.views, rows, strict=True)]
    return replace(features, views=tuple(views)), order


def completed(
    features: Features, views: list[Rows], present: np.ndarray, n_threads: int
) -> list[Rows]:
    """Stand in for the views that objects lack, with those of the most similar landmarks."""
    landmarks = slice(features.n_landmarks)
    has_view = features.present(landmarks)
    lacking = ~present & has_view.any(axis=0)
    if not lacking.any():
        return views
    filled = list(views)
    queries = side_by_side(views, features.weights)
    pool = features.joined(landmarks)
    for s in np.flatnonzero(lacking.any(axis=0)):
        having = np.flatnonzero(has_view[:, s])
        near = most_similar(queries[lacking[:, s]], pool[having], _DONORS, n_threads)[0]
        donors = np.zeros((len(present), near.shape[1]), np.intp)
        donors[lacking[:, s]] = near
        shares = np.zeros(donors.shape, np.float32)
        shares[lacking[:, s]] = _SHRINK / near.shape[1]
        mix = weighted_links(having[donors], shares, len(pool))
        filled[s] = views[s].plus(mix, features.views[s].rows[landmarks])
    return filled


def without_placeholders(
    view: Rows, present: np.ndarray, placeholders: np.ndarray
) -> tuple[Rows, np.ndarray]:
    """Return the view with those rows missing, and who still has it."""
    if not placeholders.size:
        return view, present
    kept = (np.abs(fingerprints(view)[:, None] - placeholders) >= 1e-6).all(axis=1)
    return view.scaled(kept), present & kept


def view_support(
    features: Features, objects: np.ndarray, labels: np.ndarray, n_neighbors: int, n_threads: int
) -> np.ndarray:
    """Return the share of each object's neighbours in each view that have its label, or NaN."""
    support = np.full((len(objects), len(features.views)), np.nan)
    # In a small cluster, no view could find the usual number of neighbours among its members.
    sizes = np.bincount(labels[: features.n_landmarks], minlength=labels.max() + 1)
    wanted = np.clip(sizes - 1, 1, n_neighbors)
    for s, view in enumerate(features.views):
        asked = np.flatnonzero(view.present[objects] & (objects >= 0))
        own = objects[asked, None]
        pool = np.flatnonzero(view.present[: features.n_landmarks])
        queries = view.rows[objects[asked]]
        near = pool[most_similar(queries, view.rows[pool], wanted.max() + 1, n_threads)[0]]
        counted = (near != own) & (np.cumsum(near != own, axis=1) <= wanted[labels[own]])
        agree = (counted & (labels[near] == labels[own])).sum(axis=1)
        support[asked, s] = agree / np.maximum(counted.sum(axis=1), 1)
    return features.in_given_order(support)


def view_informativeness(
    features: Features, labels: np.ndarray, max_sample: int | None, n_threads: int
) -> np.ndarray:
    """Say how well each view alone tells the clusters apart: from 0, by chance, to nearly 1."""
    if np.count_nonzero(features.weights) < 2:
        return np.zeros(len(features.views))
    labels = labels[: max_sample and max_sample // 2]
    some = replace(features, n_landmarks=len(labels))
    support = view_support(some, np.arange(len(labels)), labels, _NEAREST, n_threads)
    mean = (
        np.ma.masked_invalid(support).mean(axis=0).filled(0)[[view.position for view in some.views]]
    )
    chance = np.sum((np.bincount(labels) / len(labels)) ** 2)
    return np.clip((mean - chance) / max(1 - chance, 1e-9), 0, 1 - OUTLYING)


def object_order(keys: np.ndarray, kept: np.ndarray, seed: int) -> Order:
    """Order the distinct keys at random, so that the first objects are a fair sample."""
    rows = np.flatnonzero(kept)
    _, first, inverse = np.unique(keys[rows], return_index=True, return_inverse=True)
    shuffled = np.random.default_rng(seed).permutation(len(first))
    positions = np.full(len(keys), -1, dtype=np.intp)
    positions[rows] = np.argsort(shuffled)[inverse]
    return Order(rows[first[shuffled]], positions)


def _scale(given: Views, s: int, kind: str, codes: list[float] | None = None) -> View:
    matrix = given.matrices[s]
    try:
        scaled = scale_view(
            matrix, given.present[:, s], kind, given.variables[s], codes, given.columns[s]
        )
    except ValueError as error:
        raise ValueError(Message("view {!r}: {}", given.names[s], error)) from None
    return View(given.names[s], s, given.columns[s], *scaled)


def _unused(given: Views, s: int, reason: str) -> View:
    view = _scale(given, s, "unused")
    return replace(view, scaler=replace(view.scaler, reason=reason))


def _present(views: Sequence[View]) -> Any:
    return np.column_stack([view.present for view in views])


def _keys(rows: Rows) -> np.ndarray:
    """Return a number for each row that only equal rows share.

    They sort by a sum over the columns, so that rounding can swap two of them but no more.
    """
    sums = rows.sparse.multiply(abs(rows.sparse)) @ np.ones(rows.sparse.shape[1])
    for part in short_slices(len(rows), rows.flops**2):
        sums[part] += np.einsum("ij,ij->i", rows.dense[part], np.abs(rows.dense[part]))
    return sums + np.sqrt(_SLIGHT) * fingerprints(rows)


def _object_keys(keys: list[np.ndarray]) -> np.ndarray:
    """Add up the views' keys, each with a factor of its own. An unused view takes none."""
    used = [own for own in keys if own.any()] or keys
    return np.sum([np.log(2 + s) * own for s, own in enumerate(used)], axis=0)


def _arranged(
    scaled: list[View], batches: Batches | None, n_threads: int
) -> tuple[list[View], np.ndarray]:
    """Return the views by width and content, and a key that only an object's copies share."""
    keys = list(in_threads(lambda view: _keys(view.rows), scaled, n_threads))
    contents = [np.sort(own.real**2).sum() for own in keys]
    ranked = np.lexsort((contents, [view.rows.width for view in scaled]))
    _check_linked([view for view in scaled if view.present.any()])
    joint = np.unique(_object_keys([keys[s] for s in ranked]), return_inverse=True)[1]
    for column in batches.design.T if batches else ():  # equal rows of two batches are two objects
        joint = np.unique(joint + 1j * np.nan_to_num(column), return_inverse=True)[1]
    return [scaled[s] for s in ranked], joint


def _check_linked(views: list[View]) -> None:
    """Refuse views that no chain of shared objects joins, as nothing says how clusters match."""
    if not views:
        return
    present = _present(views).astype(np.float32)
    count, component = connected_components(present.T @ present, directed=False)
    if count > 1:
        names = np.array([view.name for view in views])
        some, others = (sorted(names[(component == 0) == own].tolist()) for own in (True, False))
        raise ValueError(
            f"no object has data both in {some} and in {others}, so the two sets of objects "
            "cannot be compared: cluster them separately"
        )


def _without_default_rows(views: list[View], sample: np.ndarray) -> list[View]:
    """Read a row that many objects have in one view alone as missing, if they have another view."""
    some = [view.rows[sample] for view in views]
    for s, view in enumerate(views):
        others = (rows for t, rows in enumerate(some) if t != s)
        found = find_placeholder(some[s], view.present[sample], others)
        rows, present = without_placeholders(view.rows, view.present, found)
        is_lost = view.present & ~present
        if is_lost.any() and (_present(views)[is_lost].sum(axis=1) > 1).all():
            reason = (
                f"{view.scaler.reason}; {is_lost.sum()} objects have one row, and no other view "
                "sets them apart: they count as lacking the view, unless view_weights is given"
            )
            scaler = replace(view.scaler, reason=reason)
            views[s] = replace(view, scaler=scaler, rows=rows, present=present, placeholders=found)
    return views


def _weigh(views: list[View], n_threads: int) -> np.ndarray:
    rows = [view.rows for view in views]
    weights, camps = weigh_views(rows, [view.scaler for view in views], _present(views), n_threads)
    if camps.any():
        names = np.array([view.name for view in views])
        named = sorted(sorted(names[camps == camp].tolist()) for camp in np.unique(camps))
        warn(
            f"views {' and '.join(map(str, named))} agree no better than chance: their rows are "
            "probably mixed up, unless one is noise or they show unrelated things"
        )
    return weights


def _given_weights(params: Params, given: Views) -> np.ndarray:
    value = 1.0 if isinstance(params.view_weights, str) else params.view_weights
    values = _per_view("view_weights", value, given)
    weights = np.array([check_real("each view weight", own, 0, True, 1e300) for own in values])
    if not weights.any():
        raise ValueError("view_weights are all zero: at least one view must count")
    return weights / weights.max()


def _given_codes(missing: Any) -> list[float] | None:
    """Return the numbers among the values that stand for none, or None if they are to be found."""
    listed = missing if isinstance(missing, list) else [missing]
    numbers = [value for value in listed if not isinstance(value, str) and value == value]
    if missing is None or (listed and not numbers):
        return None
    return [check_real("missing", value, -1e300, True, 1e300) for value in numbers]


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
