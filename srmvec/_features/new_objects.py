"""Match the views of new objects to the fitted ones, and scale them alike."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse as sp

from .._input import Matrix, Views, absent_columns, fitted_columns
from .._utils import Rows, warn
from .features import Features, View, completed
from .missing import without_placeholders


@dataclass(frozen=True, eq=False)
class _Incomplete:
    """A matrix that lacks some fitted columns. They are filled with NaN, a few rows at a time."""

    matrix: Matrix
    is_absent: np.ndarray

    def __getitem__(self, batch: slice) -> Matrix:
        block = self.matrix[batch]
        gaps = np.full((block.shape[0], self.is_absent.sum()), np.nan, np.float32)
        places = np.argsort(np.argsort(self.is_absent, kind="stable"))
        if isinstance(block, np.ndarray):
            return np.hstack([block, gaps])[:, places]
        return sp.csr_array(sp.hstack([block, sp.csr_array(gaps)]))[:, places].sorted_indices()


Matched = list[tuple[Matrix | _Incomplete | None, np.ndarray]]


def match_views(features: Features, given: Views) -> Matched:
    """Return each fitted view's new matrix, if there is one, and who has it."""
    names = features.in_given_order([view.name for view in features.views]).tolist()
    if given.named and features.named:
        if unknown := set(given.names) - set(names):
            raise ValueError(f"the result has no view {sorted(unknown)}: its views are {names}")
    elif len(given.names) != len(names):
        raise ValueError(
            f"the result has {len(names)} views, {names}, but {len(given.names)} were given: "
            "put None for a view that is missing"
        )
    by_name = given.named and (features.named or set(given.names) == set(names))
    positions = {name: s for s, name in enumerate(given.names if by_name else names)}
    matched: Matched = []
    for view in features.views:
        s = positions.get(view.name)
        if s is None or view.scaler.kind == "unused" or not given.matrices[s].shape[1]:
            matched.append((None, np.zeros(len(given.present), dtype=bool)))
        else:
            matrix = _match_columns(view, given, s)
            matched.append((matrix, given.present[:, s]))
    return matched


def scale_new(
    features: Features, matched: Matched, batch: slice, n_threads: int
) -> tuple[list[Rows], np.ndarray]:
    """Return some new objects' scaled and completed views, and who really has each."""
    scaled = [_scale(view, *own, batch) for view, own in zip(features.views, matched, strict=True)]
    present = np.column_stack([has for _, has in scaled])
    return completed(features, [rows for rows, _ in scaled], present, n_threads), present


def _match_columns(view: View, given: Views, s: int) -> Matrix | _Incomplete:
    matrix, columns = given.matrices[s], given.columns[s]
    if (
        columns is not None
        and view.columns is not None
        and not np.array_equal(columns, view.columns)
    ):
        is_absent = absent_columns(given, s, view.columns.tolist())
        if is_absent.any():
            _report_absent(view.name, view.columns, is_absent, columns)
        found = fitted_columns(given, s, view.columns[~is_absent].tolist(), view.name)
        return _Incomplete(found, is_absent) if is_absent.any() else found
    if matrix.shape[1] != len(view.scaler.factor):
        raise ValueError(
            f"view {view.name!r} has {matrix.shape[1]} columns, but was fitted with "
            f"{len(view.scaler.factor)}"
        )
    return matrix


def _report_absent(name: str, fitted: np.ndarray, is_absent: np.ndarray, given: np.ndarray) -> None:
    """Warn that some fitted columns are absent, or refuse to go on without half of them."""
    lack = (
        f"view {name!r} lacks {is_absent.sum()} of the {len(fitted)} fitted columns, such as "
        f"{fitted[is_absent][:5].tolist()}"
    )
    if 2 * is_absent.sum() >= len(fitted):
        raise ValueError(
            f"{lack}, and has such as {given[:5].tolist()}: rename its columns to the fitted ones, "
            "leave the view out, or cluster again on the columns that both have"
        )
    warn(f"{lack}: they count as missing values")


def _scale(
    view: View, matrix: Matrix | _Incomplete | None, present: np.ndarray, batch: slice
) -> tuple[Rows, np.ndarray]:
    if matrix is None:
        return view.rows.zeros(batch.stop - batch.start), present[batch]
    try:
        return without_placeholders(
            *view.scaler.apply(matrix[batch], present[batch]), view.placeholders
        )
    except ValueError as error:
        raise ValueError(f"view {view.name!r}: {error}") from None
