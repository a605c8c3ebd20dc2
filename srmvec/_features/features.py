"""The scaled views of the distinct objects: what the affinity is learned on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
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
    one_below_another,
    principal_components,
    random_start,
    shared_slices,
    side_by_side,
    warn,
)
from .agreement import weigh_views
from .batches import Batches, Effects
from .imputation import impute
from .order import Order, apart_by_batch, object_keys, object_order, view_order
from .placeholders import find_placeholders, without_placeholders
from .scaling import SCALINGS, Scaler, scale_view

_COMPONENTS = 92  # besides the few that `principal_components` adds
_GLIMPSE = 500  # landmarks, which show how full each column is
_LAST_RESORT = 1e-4  # the weight of a view like noise, if it is all that some objects have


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
    metric: sp.csr_array | None
    placeholders: np.ndarray


@dataclass(frozen=True, eq=False)
class Removal:
    """How batches were removed: the user's views, their components' `axes`, and the `effects`."""

    measured: "Features"
    batches: Batches
    axes: np.ndarray
    effects: tuple[Effects, ...]

    def among(self, objects: np.ndarray, max_landmarks: int | None, n_threads: int) -> "Removal":
        """Return the same removal, with the views and batches of some objects alone."""
        measured = self.measured.among(objects, max_landmarks, n_threads)
        batches = self.batches._replace(codes=self.batches.codes[objects])
        return replace(self, measured=measured, batches=batches)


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

    @cached_property
    def _found(self) -> dict[str, Any]:
        """A cache for the methods that take `n_threads`, which changes no result."""
        return {}

    @cached_property
    def _glimpse(self) -> Rows:
        return self.joined(slice(min(_GLIMPSE, self.n_landmarks))) if self.views else self.joint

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
        return np.column_stack([view.present[objects] for view in self.measured.views])

    def among(self, objects: np.ndarray, max_landmarks: int | None, n_threads: int) -> "Features":
        """Return the features of some objects alone."""
        m = min(len(objects), max_landmarks) if self.views and max_landmarks else len(objects)
        views = tuple(_among(self.views, objects, n_threads))
        removal = self.removal and self.removal.among(objects, max_landmarks, n_threads)
        return replace(self, views=views, n_landmarks=m, removal=removal)

    def in_given_order(self, per_view: Any) -> np.ndarray:
        """Rearrange the last axis from the canonical order of the views to the user's."""
        return np.asarray(per_view)[..., np.argsort([view.position for view in self.views])]


def leading_components(rows: Rows, n_threads: int = 1) -> Components:
    """Return as many principal components as the later steps use."""
    return principal_components(rows, random_start(len(rows), _COMPONENTS), n_threads)


def build_features(
    given: Views,
    scaling: Any,
    view_weights: Any,
    params: Params,
    n_threads: int,
    batches: Batches | None = None,
) -> tuple[Features, Order]:
    """Scale, order, weigh and complete the views."""
    kinds = _per_view("scaling", scaling, given, "auto")
    kinds = [check_choice("scaling", kind, ("auto", *SCALINGS)) for kind in kinds]
    weights = _given_weights(view_weights, given) if params.weighting == "given" else None

    suspicions: list[list[str]] = [[] for _ in kinds]

    def scale(s: int) -> View:
        if weights is None or weights[s]:
            return _scale(given, s, kinds[s], suspicions[s].append)
        return _leave_out(given, s, "no weight was given")

    scaled = list(in_threads(scale, range(len(kinds)), n_threads))
    for name, own in zip(given.names, suspicions, strict=True):
        for suspicion in own:
            warn(f"view {name!r} {suspicion}")
    while True:
        views, order = _arrange(scaled, batches, params, n_threads)
        if params.weighting == "agreement":
            views = _mark_placeholders(views, n_threads)
        shares, noise = _weigh(views, weights, params, n_threads)
        if not noise.any() or not _present(views)[:, ~noise].any(axis=1).all():
            break
        # Start again without it, so that not even a tie is broken another way.
        for s in (view.position for view, is_noise in zip(views, noise, strict=True) if is_noise):
            scaled[s] = _leave_out(given, s, "it passes for noise")
    del scaled
    shares[noise] = _LAST_RESORT
    shares /= shares.sum()

    rows, present = [view.rows for view in views], _present(views)
    m = min(len(present), params.max_landmarks or len(present))
    rows = impute(rows, present, shares, ([own[:m] for own in rows], present[:m]), n_threads)
    complete = tuple(replace(view, rows=own) for view, own in zip(views, rows, strict=True))
    return Features(complete, shares, m, given.named), order


def _scale(given: Views, s: int, kind: str, report: Callable[[str], None] | None = None) -> View:
    present = given.present[:, s]
    try:
        scaled = scale_view(given.matrices[s], present, kind, given.variables[s], report)
    except ValueError as error:
        raise ValueError(Message("view {!r}: {}", given.names[s], error)) from None
    return View(given.names[s], s, given.columns[s], *scaled, None, np.empty(0, complex))


def _leave_out(given: Views, s: int, reason: str) -> View:
    view = _scale(given, s, "unused")
    return replace(view, scaler=replace(view.scaler, reason=reason))


def _present(views: Sequence[View]) -> Any:
    return np.column_stack([view.present for view in views])


def _arrange(
    scaled: list[View], batches: Batches | None, params: Params, n_threads: int
) -> tuple[list[View], Order]:
    """Put the views, and the distinct objects that have data, in their canonical order."""
    views = [scaled[s] for s in view_order([view.rows for view in scaled], n_threads)]
    used = [view for view in views if view.present.any()]
    if used:
        _check_linked(_present(used), [view.name for view in used])
    keys, kept = (
        object_keys([view.rows for view in views], n_threads),
        _present(views).any(axis=1) | (not used),
    )
    if batches is not None:
        keys = apart_by_batch(keys, batches.codes)
    order = object_order(keys, kept, params.random_state)
    return _among(views, order.rows, n_threads), order


def _among(views: Sequence[View], objects: np.ndarray, n_threads: int) -> list[View]:
    def select(view: View) -> View:
        return replace(view, rows=view.rows[objects], present=view.present[objects])

    return list(in_threads(select, views, n_threads))


def _mark_placeholders(views: list[View], n_threads: int) -> list[View]:
    if sum(view.present.any() for view in views) < 2:
        return views
    for s, view in enumerate(views):
        found = find_placeholders([own.rows for own in views], _present(views), s, n_threads)
        if found.size:
            rows, present = without_placeholders(view.rows, view.present, found)
            views[s] = replace(view, rows=rows, present=present, placeholders=found)
            warn(
                f"view {view.name!r} gives {(view.present & ~present).sum()} objects the same row, "
                "and no other view sets them apart: they are read as lacking the view. "
                "Give view_weights to keep those rows"
            )
    return views


def _weigh(
    views: list[View], given: np.ndarray | None, params: Params, n_threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the views' weights, on any scale, and which views pass for noise."""
    used = _present(views).any(axis=0)
    if not used.any():
        return np.ones(len(views)), used
    shares = used * (1.0 if given is None else given[[view.position for view in views]])
    if params.weighting == "agreement":
        some, sample = (
            [view for view in views if view.present.any()],
            slice(params.max_sample and params.max_sample * 3 // 5),
        )
        rows, scalers = [view.rows[sample] for view in some], [view.scaler for view in some]
        shares[used], camps = weigh_views(rows, scalers, _present(some)[sample], n_threads)
        if camps.any():
            named = [
                sorted(v.name for v, own in zip(some, camps, strict=True) if own == camp)
                for camp in range(camps.max() + 1)
            ]
            warn(
                f"views {' and '.join(map(str, sorted(named)))} agree no better than chance: their "
                "rows are probably mixed up, unless one is noise or they show unrelated things"
            )
    return shares, used & (shares == 0)


def _check_linked(present: np.ndarray, names: list[str]) -> None:
    """Refuse views that no chain of shared objects joins, as nothing says how clusters match."""
    count, component = connected_components(present.T @ present, directed=False)
    if count > 1:
        some = sorted(
            name for name, own in zip(names, component, strict=True) if own == component[0]
        )
        raise ValueError(
            f"no object has data both in {some} and in {sorted(set(names) - set(some))}, so the "
            "two sets of objects cannot be compared: cluster them separately"
        )


def _given_weights(view_weights: Any, given: Views) -> np.ndarray:
    values = _per_view(
        "view_weights", 1.0 if isinstance(view_weights, str) else view_weights, given
    )
    weights = np.array([check_real("each view weight", value, 0, True, 1e300) for value in values])
    if not weights.any():
        raise ValueError("view_weights are all zero: at least one view must count")
    return weights / weights.max()


def _per_view(option: str, value: Any, given: Views, default: Any = None) -> list[Any]:
    """Spread one value, or read a list in the views' order or a dict by their names."""
    names = given.names
    if hasattr(value, "to_dict"):
        value = value.to_dict()
    if isinstance(value, Mapping):
        by_name = {str(name): item for name, item in value.items()}
        if set(by_name) - set(names) or (default is None and len(by_name) < len(names)):
            raise ValueError(f"{option} names {list(by_name)}, but the views are {list(names)}")
        return [by_name.get(name, default) for name in names]
    if isinstance(value, str) or not (isinstance(value, Sequence) or np.ndim(value)):
        return [value] * len(names)
    if len(value) != len(names):
        raise ValueError(f"{option} has {len(value)} entries, but there are {len(names)} views")
    return list(value)
