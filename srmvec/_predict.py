"""Give masses to new objects, against a result that stays as it is."""

from dataclasses import replace
from typing import Any

import numpy as np

from ._affinity import BATCH
from ._clustering import Clustering
from ._imputation import impute
from ._memory import require_memory
from ._partition import CredalPartition
from ._progress import progress_bar
from ._reconstruction import reconstruct_others
from ._rows import Rows
from ._space import Space, View
from ._threads import resolve_threads, single_blas
from ._views import Matrix, Views, check_views


def predict(
    result: Clustering,
    new_views: Any,
    *,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> CredalPartition:
    """Find the masses of new objects without refitting. Each is placed on its own.

    Parameters
    ----------
    result : Clustering
        From `cluster`, on views.
    new_views : list or dict of matrices, or one matrix
        The fitted views, in their order or by name. A dict may leave views out, a list may hold
        None, and single objects may lack views. Named columns are matched by name.
    n_threads, progress
        As for `learn_affinity`.

    Returns
    -------
    CredalPartition
        Over the result's clusters and focal sets. Its stress, rho and trace are those of the fit.
    """
    if not isinstance(result, Clustering):
        raise TypeError(f"result must be what srmvec.cluster returns, not {type(result).__name__}")
    space, model, threads = result.affinity._space, result._model, resolve_threads(n_threads)
    if space is None:
        raise ValueError(
            "a result from a precomputed matrix has no views to compare new objects in"
        )
    given = check_views(new_views)
    matched = _match_views(space, given)
    n, f = len(given.present), len(model.focal)
    need = 8 * f * (n + 7 * min(n, BATCH))
    require_memory(need, f"Predicting {n} objects", "predict fewer at a time")
    masses, landmarks = np.empty((n, f)), slice(space.n_landmarks)
    donors = space.rows(landmarks), space.present(landmarks)
    with single_blas():
        for first in progress_bar(range(0, n, BATCH), "Predicting", progress):
            batch = slice(first, min(first + BATCH, n))
            scaled = [
                _scale(view, *own, batch) for view, own in zip(space.views, matched, strict=True)
            ]
            present = np.column_stack([has_view for _, has_view in scaled])
            views = impute([rows for rows, _ in scaled], present, space.weights, donors, threads)
            links = reconstruct_others(views, space, result.affinity._settings, threads)
            masses[batch] = model.place(space, links, views, threads)
            model.discount(masses[batch], space, views, present)
    return replace(result.partition, masses=masses, ids=given.ids)


def _match_views(space: Space, given: Views) -> list[tuple[Matrix | None, np.ndarray]]:
    """Return each fitted view's new matrix, if there is one, and who has it."""
    names = space.in_given_order([view.name for view in space.views]).tolist()
    if given.named and space.named:
        if unknown := set(given.names) - set(names):
            raise ValueError(f"the result has no view {sorted(unknown)}: its views are {names}")
    elif len(given.names) != len(names):
        raise ValueError(
            f"the result has {len(names)} views, {names}, but {len(given.names)} were given: "
            "put None in the place of a view that is missing"
        )
    by_name = given.named and (space.named or set(given.names) == set(names))
    places = {name: s for s, name in enumerate(given.names if by_name else names)}
    matched: list[tuple[Matrix | None, np.ndarray]] = []
    for view in space.views:
        s = places.get(view.name)
        if s is None or view.scaler.kind == "unused" or not given.matrices[s].shape[1]:
            matched.append((None, np.zeros(len(given.present), dtype=bool)))
        else:
            matrix = _match_columns(view, given.matrices[s], given.columns[s])
            matched.append((matrix, given.present[:, s]))
    return matched


def _match_columns(view: View, matrix: Matrix, columns: np.ndarray | None) -> Matrix:
    if (
        columns is not None
        and view.columns is not None
        and not np.array_equal(columns, view.columns)
    ):
        places = {name: place for place, name in enumerate(columns.tolist())}
        if lacking := [name for name in view.columns.tolist() if name not in places]:
            raise ValueError(f"view {view.name!r} lacks the fitted column(s) {lacking[:5]}")
        if len(places) < len(columns) or len(set(view.columns)) < len(view.columns):
            raise ValueError(f"view {view.name!r} repeats column names: keep the fitted order")
        return matrix[:, [places[name] for name in view.columns.tolist()]]
    if matrix.shape[1] != len(view.scaler.factor):
        raise ValueError(
            f"view {view.name!r} has {matrix.shape[1]} columns, but was fitted with "
            f"{len(view.scaler.factor)}"
        )
    return matrix


def _scale(
    view: View, matrix: Matrix | None, present: np.ndarray, batch: slice
) -> tuple[Rows, np.ndarray]:
    if matrix is None:
        return view.rows.zeros(batch.stop - batch.start), present[batch]
    try:
        return view.scaler.apply(matrix[batch], present[batch])
    except ValueError as error:
        raise ValueError(f"view {view.name!r}: {error}") from None
