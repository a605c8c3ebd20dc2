"""The scaled views of the distinct objects, in an order that only their content decides.

Every tie and every sample downstream follows that order, so none depends on the user's. New
objects are matched to these views, and scaled alike.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse as sp

from .._input import Matrix, Views, fitted_columns, naming
from .._utils import (
    Components,
    Rows,
    in_threads,
    most_similar,
    principal_components,
    random_start,
    side_by_side,
)
from .batches import Batches, Effects
from .sample import NEIGHBORS, OUTLYING
from .scaler import Scaler, fingerprints

_COMPONENTS = 92  # besides the few that `principal_components` adds
_NEAREST = 3  # neighbours, whose labels show how informative a view is
_LONGEST_STRIDE = 8  # the neighbours then reach beyond the objects that share their noise
_OBJECTS_PER_STRIDE = 200  # with fewer, they would reach beyond a cluster
_SHRINK = 0.6  # a stand-in counts for less than what was seen
SLIGHT = 1e-4  # the weight of what only decides when nothing else does

Matched = list[tuple[Matrix | None, np.ndarray, np.ndarray]]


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

    def components(self, n_threads: int = 1) -> Components:
        """Return the leading principal components of `joint`, for all steps that want any."""
        if not self._components:
            self._components.append(leading_components(self.joint, n_threads))
        return self._components[0]

    @cached_property
    def _components(self) -> list[Components]:
        """A cache, since `n_threads` changes no result."""
        return []

    def shuffled(self) -> np.ndarray:
        """Return all the objects in a random order that does not depend on the seed."""
        rising = np.argsort(
            object_keys([fingerprints(view.rows) for view in self.views]), kind="stable"
        )
        return np.random.default_rng(0).permutation(rising)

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
        return presence(self.measured.views)[objects]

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


def completed(
    features: Features, views: list[Rows], present: np.ndarray, n_threads: int
) -> list[Rows]:
    """Stand in for the views that objects lack, with those of the most similar landmarks."""
    has_view = features.present(slice(features.n_landmarks))
    lacking = ~present & has_view.any(axis=0)
    if not lacking.any():
        return views
    filled = list(views)
    queries = side_by_side(views, features.weights)
    for s in np.flatnonzero(lacking.any(axis=0)):
        having, asked = np.flatnonzero(has_view[:, s]), np.flatnonzero(lacking[:, s])
        near = most_similar(queries[asked], features.joined(having), NEIGHBORS, n_threads)[0]
        k = near.shape[1]
        shares = np.full(near.size, _SHRINK / k, np.float32)
        mix = sp.csr_array((shares, (asked.repeat(k), near.ravel())), (len(present), len(having)))
        filled[s] = views[s].plus(mix, features.views[s].rows[having])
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
    return support


def view_informativeness(
    features: Features, labels: np.ndarray, max_sample: int | None, n_threads: int
) -> np.ndarray:
    """Say how well each view alone tells the clusters apart: from 0, by chance, to nearly 1."""
    if np.count_nonzero(features.weights) < 2:
        return np.zeros(len(features.views))
    labels = labels[: max_sample and max_sample // 2]
    some = replace(features, n_landmarks=len(labels))
    support = view_support(some, np.arange(len(labels)), labels, _NEAREST, n_threads)
    mean = np.ma.masked_invalid(support).mean(axis=0).filled(0)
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


def presence(views: Sequence[View]) -> Any:
    """Return which object has which view."""
    return np.column_stack([view.present for view in views])


def object_keys(keys: list[np.ndarray]) -> np.ndarray:
    """Add up the views' keys, each with a factor of its own. An unused view takes none."""
    used = [own for own in keys if own.any()] or keys
    return np.sum([np.log(2 + s) * own for s, own in enumerate(used)], axis=0)


def match_views(features: Features, given: Views) -> Matched:
    """Return each fitted view's new matrix or None, the fitted columns it lacks, and who has it."""
    names = features.in_given_order([view.name for view in features.views]).tolist()
    by_name = given.named and (features.named or set(given.names) == set(names))
    if by_name:
        if unknown := set(given.names) - set(names):
            raise ValueError(f"the result has no view {sorted(unknown)}: its views are {names}")
    elif len(given.names) != len(names):
        raise ValueError(
            f"the result has {len(names)} views, {names}, but {len(given.names)} were given: "
            "put None for a view that is missing"
        )
    positions = {name: s for s, name in enumerate(given.names if by_name else names)}
    matched: Matched = []
    for view in features.views:
        s = positions.get(view.name)
        if s is None or view.scaler.kind == "unused" or not given.matrices[s].shape[1]:
            matched.append((None, np.empty(0), np.zeros(len(given.present), dtype=bool)))
        else:
            matched.append((*_match_columns(view, given, s), given.present[:, s]))
    return matched


def scale_new(
    features: Features, matched: Matched, batch: slice, n_threads: int
) -> tuple[list[Rows], np.ndarray]:
    """Return some new objects' scaled and completed views, and who really has each."""
    scaled = [_scale(view, *own, batch) for view, own in zip(features.views, matched, strict=True)]
    present = np.column_stack([has for _, has in scaled])
    return completed(features, [rows for rows, _ in scaled], present, n_threads), present


def _match_columns(view: View, given: Views, s: int) -> tuple[Matrix, np.ndarray]:
    matrix = given.matrices[s]
    columns = given.columns[s]
    d = len(view.scaler.factor)
    if columns is None or view.columns is None or np.array_equal(columns, view.columns):
        if matrix.shape[1] != d:
            raise ValueError(
                f"view {view.name!r} has {matrix.shape[1]} columns, but was fitted with {d}"
            )
        return matrix, np.zeros(d, bool)
    return fitted_columns(given, s, view.columns, view.name)


def _scale(
    view: View, matrix: Matrix | None, is_absent: np.ndarray, present: np.ndarray, batch: slice
) -> tuple[Rows, np.ndarray]:
    if matrix is None:
        return view.rows.zeros(len(present[batch])), present[batch]
    block = matrix[batch]
    if is_absent.any():  # they are filled with NaN only now, a few rows at a time
        gaps = np.full((block.shape[0], is_absent.sum()), np.nan)
        block = sp.hstack([sp.csr_array(block), gaps], "csr")[
            :, np.argsort(np.argsort(is_absent, kind="stable"))
        ]
    with naming(f"view {view.name!r}"):
        return without_placeholders(*view.scaler.apply(block, present[batch]), view.placeholders)
