"""The scaled views of the distinct objects: what the affinity is learned on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse as sp
from scipy.sparse.csgraph import connected_components

from .._linalg import Rows, side_by_side
from .._runtime import check_choice, check_real
from .._settings import Settings
from .agreement import agreement_weights
from .imputation import impute
from .input import Views
from .order import Order, object_keys, object_order, view_order
from .scaling import SCALINGS, Scaler, scale_view

_LAST_RESORT = 1e-4  # the weight of a view like noise, if it is all that some objects have


@dataclass(frozen=True, eq=False)
class View:
    """One view: where the user put it, how it was scaled, and its rows in order.

    `present` says who really has the view; the other rows are imputed. `metric` is I + beta L.
    """

    name: str
    position: int
    columns: np.ndarray | None
    scaler: Scaler
    rows: Rows
    present: np.ndarray
    metric: sp.csr_array | None


@dataclass(frozen=True, eq=False)
class Space:
    """The views in canonical order, and the weight of each in the similarity of two objects.

    Only the first `n_landmarks` objects reconstruct others. A precomputed matrix has no views.
    """

    views: tuple[View, ...]
    weights: np.ndarray
    n_landmarks: int
    named: bool

    @cached_property
    def joint(self) -> Rows:
        """The landmarks, with the weighted views side by side."""
        if not self.views:
            return Rows.of(np.empty((self.n_landmarks, 0)))
        return side_by_side(self.rows(slice(self.n_landmarks)), self.weights)

    def rows(self, objects: np.ndarray | slice) -> list[Rows]:
        """Return each view's rows for some objects."""
        return [view.rows[objects] for view in self.views]

    def present(self, objects: np.ndarray | slice) -> np.ndarray:
        """Return which of some objects has which view."""
        if not self.views:
            return np.empty((self.n_landmarks, 0), dtype=bool)[objects]
        return np.column_stack([view.present[objects] for view in self.views])

    def first(self, count: int) -> "Space":
        """Return the space of the first `count` objects alone, all of them landmarks."""
        views = (replace(v, rows=v.rows[:count], present=v.present[:count]) for v in self.views)
        return replace(self, views=tuple(views), n_landmarks=count)

    def in_given_order(self, per_view: Any) -> np.ndarray:
        """Rearrange the last axis from the canonical order of the views to the user's."""
        return np.asarray(per_view)[..., np.argsort([view.position for view in self.views])]


def build_space(
    given: Views, scaling: Any, view_weights: Any, settings: Settings, n_threads: int
) -> tuple[Space, Order]:
    """Scale, order, weigh and complete the views."""
    kinds = _per_view("scaling", scaling, given, "auto")
    kinds = [check_choice("scaling", kind, SCALINGS) for kind in kinds]
    weights = _given_weights(view_weights, given) if settings.weighting == "given" else None
    if weights is not None:
        kinds = [kind if weight else "unused" for kind, weight in zip(kinds, weights, strict=True)]
    return _build(given, kinds, weights, settings, n_threads)


def _build(
    given: Views, kinds: list[str], weights: np.ndarray | None, settings: Settings, n_threads: int
) -> tuple[Space, Order]:
    scaled = []
    for s, (name, kind) in enumerate(zip(given.names, kinds, strict=True)):
        try:
            scaled.append(scale_view(given.matrices[s], given.present[:, s], kind))
        except ValueError as error:
            raise ValueError(f"view {name!r}: {error}") from None
    order = view_order([rows for _, rows, _ in scaled])
    scalers, views = [scaled[s][0] for s in order], [scaled[s][1] for s in order]
    present = np.column_stack([scaled[s][2] for s in order])
    del scaled

    used = present.sum(axis=0) > 0
    _check_linked(present[:, used], [given.names[s] for s in order[used]])
    kept = (present.sum(axis=1) > 0) | ~used.any()
    objects = object_order(object_keys(views), kept, settings.random_state)
    views, present = [view[objects.rows] for view in views], present[objects.rows]
    m = min(len(present), settings.max_landmarks or len(present))

    shares = used.astype(float) if used.any() else np.ones(len(views))
    if weights is not None and used.any():
        shares *= weights[order]
    elif settings.weighting == "agreement" and used.any():
        sample = slice(settings.max_sample)
        sampled = [view[sample] for view, is_used in zip(views, used, strict=True) if is_used]
        shares[used] = agreement_weights(sampled, present[sample][:, used], n_threads)
        noise = used & (shares == 0)
        if noise.any() and present[:, ~noise].any(axis=1).all():
            # Start again without it, so that not even a tie is broken another way.
            kinds = ["unused" if s in order[noise] else kind for s, kind in enumerate(kinds)]
            return _build(given, kinds, weights, settings, n_threads)
        shares[noise] = _LAST_RESORT
    shares /= shares.sum()

    views = impute(views, present, shares, ([view[:m] for view in views], present[:m]), n_threads)
    complete = tuple(
        View(given.names[s], int(s), given.columns[s], scaler, view, has_view.copy(), None)
        for s, scaler, view, has_view in zip(order, scalers, views, present.T, strict=True)
    )
    return Space(complete, shares, m, given.named), objects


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
