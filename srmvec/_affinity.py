"""The affinity that all views share: the first step of the method."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse as sp

from ._memory import require_memory
from ._mutual import discount_long_links
from ._precomputed import check_square, ordered_graph
from ._progress import progress_bar
from ._reconstruction import (
    candidates,
    reconstruct_landmarks,
    reconstruct_others,
    require_room_for_grams,
)
from ._rows import row_shares
from ._settings import ConvergenceWarning, Settings, check_choice, from_preset, override
from ._space import Space, build_space, with_dimension_term
from ._threads import resolve_threads, single_blas
from ._views import Views, check_views
from ._warnings import warn

BATCH = 1 << 14  # objects that are placed among the landmarks at a time


@dataclass(frozen=True, eq=False, repr=False)
class Affinity:
    """How much each object draws on each other to reconstruct itself. Made by `learn_affinity`.

    Attributes
    ----------
    view_weights : ndarray of shape (p,)
        Each view's weight; they sum to 1. Empty for a precomputed matrix.
    trace : ndarray
        The objective per object after each round of the solver.
    converged : bool
        Whether the solver met its tolerance.
    ids : ndarray of shape (n,), or None
        The objects' names, if the views had any.
    """

    view_weights: np.ndarray
    trace: np.ndarray
    converged: bool
    ids: np.ndarray | None
    # Inside, distinct objects sit in slots, and `_links` leads from every slot to the landmarks.
    _links: sp.csr_array
    _firsts: np.ndarray
    _slots: np.ndarray
    _space: Space | None
    _settings: Settings
    _bases: dict[int, Any] = field(default_factory=dict, init=False)

    def __repr__(self) -> str:
        pairs = zip(self.view_names, self.view_weights, strict=True)
        views = ", ".join(f"{name}={weight:.2f}" for name, weight in pairs) or "precomputed"
        return f"Affinity({len(self._slots)} objects, {views})"

    @property
    def graph(self) -> sp.csr_array:
        """W, sparse and of shape (n, n): row i holds the weights that reconstruct object i.

        Identical objects share a row, and only the first of them has a column.
        """
        n, kept = len(self._slots), self._slots >= 0
        links = self._links[self._slots[kept]].tocoo()
        where = np.flatnonzero(kept)[links.row], self._firsts[links.col]
        return sp.csr_array((links.data, where), (n, n))

    @property
    def view_names(self) -> tuple[str, ...]:
        """The views' names: the user's, or "view0", "view1" and so on."""
        return tuple(view.name for view in self._given_views)

    @property
    def scalings(self) -> tuple[str, ...]:
        """Each view's scaling: "counts", "standard", "none", or "unused" if it says nothing."""
        return tuple(view.scaler.kind for view in self._given_views)

    @property
    def approximations(self) -> tuple[str, ...]:
        """Which of "landmarks" (see `max_landmarks`) and "sample" (`max_sample`) are in use."""
        n, m = self._links.shape
        in_use = {"landmarks": m < n, "sample": (self._settings.max_sample or n) < n}
        return tuple(name for name, used in in_use.items() if used)

    @property
    def _given_views(self) -> list[Any]:
        return sorted(self._space.views, key=lambda view: view.position) if self._space else []

    @cached_property
    def _shares(self) -> sp.csr_array:
        """W among the landmarks, with rows that sum to 1."""
        links = self._links[: self._links.shape[1]]
        if self._space is not None and self._settings.departs and links.nnz:
            links = discount_long_links(links, self._space.joint)
        return row_shares(links)

    @cached_property
    def _edges(self) -> sp.csr_array:
        """The same, symmetrised."""
        return sp.csr_array((self._shares + self._shares.T) / 2)


def learn_affinity(
    views: Any,
    *,
    preset: str = "default",
    precomputed: str | None = None,
    scaling: Any = "auto",
    view_weights: Any = None,
    alpha: float | None = None,
    beta: float | None = None,
    ridge: float | None = None,
    delta: float | None = None,
    dimension_fraction: float | None = None,
    n_neighbors: int | None = None,
    max_landmarks: int | None = 20_000,
    max_sample: int | None = 2_000,
    random_state: int = 0,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> Affinity:
    """Learn one sparse affinity by reconstructing each object from others in all views at once.

    Options that are None take the preset's value.

    Parameters
    ----------
    views : list or dict of matrices, or one matrix
        Arrays, sparse matrices, DataFrames or AnnData, or a MuData, with objects in rows. A row
        of NaN, or an ID that a table lacks, means that the object lacks that view.
    preset : {"default", "paper"}
        "paper" follows the published description wherever it speaks. Later steps inherit it.
    precomputed : {"affinity", "distances"}, optional
        `views` is instead a square matrix of non-negative similarities, or of distances.
    scaling : {"auto", "counts", "standard", "none"}, or a list or dict of these
        How each view becomes unit rows. With "none", similarity is the plain inner product.
    view_weights : {"agreement", "learned", "equal"}, or a list or dict of numbers, optional
        Agreement between views by default; learned with the affinity in the paper's preset.
    alpha : float in [0, 1), optional
        The l1 penalty, as a share of each object's greatest similarity; 0.1 in both presets.
    beta : float, optional
        The weight of the dimension term: 0 by default, 0.1 in the paper's preset.
    ridge : float, optional
        The l2 penalty: 2 times each object's distance to its neighbours by default, and a
        constant 1.5 in the paper's preset.
    delta : float above 1, optional
        The power of learned view weights; 2 in both presets.
    dimension_fraction : float in (0, 1], optional
        The share of each view's dimensions that the dimension term compares; 1 in both presets.
    n_neighbors : int, optional
        How many objects each may draw on; 15 in both presets.
    max_landmarks : int or None
        With more distinct objects than this, so many are drawn at random and clustered, and the
        rest are placed among them. None clusters all together, in quadratic time.
    max_sample : int or None
        The most objects used to weigh the views, as supporters in the "all" form of Pos, and to
        test for a single Gaussian. Twice as many are used to find the count. None uses all.
    random_state : int
        The seed of those samples.
    n_threads : int, optional
        By default, all that the process may use. The result does not depend on it.
    progress : bool, optional
        Whether long steps show a bar; by default, only on a terminal or in a notebook.

    Returns
    -------
    Affinity
    """
    tuning = {
        "alpha": alpha,
        "beta": beta,
        "ridge": ridge,
        "delta": delta,
        "dimension_fraction": dimension_fraction,
    }
    settings = override(
        from_preset(preset),
        **tuning,
        n_neighbors=n_neighbors,
        max_landmarks=max_landmarks,
        max_sample=max_sample,
        random_state=random_state,
    )
    threads = resolve_threads(n_threads)
    if precomputed is not None:
        kind = check_choice("precomputed", precomputed, ("affinity", "distances"))
        idle = {**tuning, "view_weights": view_weights}
        idle["scaling"] = None if isinstance(scaling, str) and scaling == "auto" else scaling
        idle["n_neighbors"] = n_neighbors if kind == "affinity" else None
        _refuse_idle(idle, f"with precomputed={kind!r}")
        matrix, ids = check_square(views, kind)
        links, firsts, slots = ordered_graph(matrix, kind, settings)
        return Affinity(np.empty(0), np.empty(0), True, ids, links, firsts, slots, None, settings)

    if isinstance(view_weights, str):
        check_choice("view_weights", view_weights, ("agreement", "learned", "equal"))
    if view_weights is not None:
        is_rule = isinstance(view_weights, str) and view_weights != "equal"
        settings = replace(settings, weighting=view_weights if is_rule else "given")
    if settings.weighting != "learned":
        _refuse_idle({"delta": delta}, 'unless view_weights="learned"')
    if not settings.beta:
        _refuse_idle({"dimension_fraction": dimension_fraction}, "while beta is 0")
    given = check_views(views)
    _require_room(given, settings)
    require_room_for_grams(len(given.present), len(given.names), settings)
    with single_blas():
        space, firsts, slots = build_space(given, scaling, view_weights, settings, threads)
        near = candidates(space, settings, threads, progress)
        return _reconstruct(space, near, (given.ids, firsts, slots), settings, threads, progress)


def relearn(
    affinity: Affinity, penalties: Iterable[tuple[float, float]], n_threads: int
) -> Iterator[Affinity]:
    """Learn the affinity again for each (alpha, beta), on one search for neighbours."""
    if (space := affinity._space) is None:
        raise ValueError("alpha and beta have no effect on a precomputed matrix")
    each = [override(affinity._settings, alpha=alpha, beta=beta) for alpha, beta in penalties]
    if affinity._settings.weighting == "learned":  # start from equal weights, as at first
        space = replace(space, weights=(space.weights > 0) / np.count_nonzero(space.weights))
    objects = affinity.ids, affinity._firsts, affinity._slots
    with single_blas():
        near = candidates(space, affinity._settings, n_threads, False)
    for settings in each:
        with single_blas():
            learned = _reconstruct(space, near, objects, settings, n_threads, False)
        yield learned


def on_sample(affinity: Affinity, size: int, n_threads: int) -> Affinity:
    """Learn the affinity among the first `size` slots alone, with the same view weights."""
    if affinity._space is None:
        return affinity
    views = tuple(
        replace(view, rows=view.rows[:size], present=view.present[:size])
        for view in affinity._space.views
    )
    space, slots = replace(affinity._space, views=views, n_landmarks=size), np.arange(size)
    settings = replace(affinity._settings, weighting="given")
    near = candidates(space, settings, n_threads, False)
    links = reconstruct_landmarks(space, near, settings, n_threads, False).graph
    return replace(affinity, ids=None, _links=links, _firsts=slots, _slots=slots, _space=space)


def _reconstruct(
    space: Space,
    near: np.ndarray,
    objects: tuple[np.ndarray | None, np.ndarray, np.ndarray],
    settings: Settings,
    n_threads: int,
    progress: bool | None,
) -> Affinity:
    """Reconstruct the landmarks from each other, and then the other objects from them."""
    ids, firsts, slots = objects
    space = with_dimension_term(space, settings, n_threads)
    solved = reconstruct_landmarks(space, near, settings, n_threads, progress)
    if not solved.converged:
        message = "the affinity did not converge: raise ridge, or do not learn the view weights"
        warn(message, ConvergenceWarning)
    if settings.weighting == "learned":
        space = replace(space, weights=solved.shares)
    links = [solved.graph]
    for first in progress_bar(range(space.n_landmarks, len(firsts), BATCH), "Placing", progress):
        batch = space.rows(slice(first, first + BATCH))
        links.append(reconstruct_others(batch, space, settings, n_threads))
    weights, graph = space.in_given_order(solved.view_weights), sp.csr_array(sp.vstack(links))
    return Affinity(
        weights, solved.trace, solved.converged, ids, graph, firsts, slots, space, settings
    )


def as_affinity(source: Any) -> Affinity:
    """Take a sparse matrix for an affinity graph, and a dense one for distances."""
    if isinstance(source, Affinity):
        return source
    return learn_affinity(source, precomputed="affinity" if sp.issparse(source) else "distances")


def _refuse_idle(options: dict[str, Any], when: str) -> None:
    for name, value in options.items():
        if value is not None:
            raise ValueError(f"{name} has no effect {when}: leave it out")


def _require_room(given: Views, settings: Settings) -> None:
    n = len(given.present)
    entries = sum(m.size * (1 + sp.issparse(m)) for m in given.matrices)
    columns = sum(m.shape[1] for m in given.matrices)  # scaling keeps figures for empty ones too
    need = 8 * entries + 64 * columns + n * (100 + 32 * min(settings.n_neighbors, n))
    what = f"The affinity of {n} objects in {columns} columns"
    require_memory(need, what, "use fewer objects, columns or neighbours")
