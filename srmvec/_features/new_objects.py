"""Match the views of new objects to the fitted ones, and scale them alike."""

import numpy as np
from scipy import sparse as sp

from .._input import Matrix, Views, absent_columns, fitted_columns
from .._utils import Rows, warn
from .features import Features, View, completed, without_placeholders

_NAMED = 5  # columns in a message

Matched = list[tuple[Matrix | None, np.ndarray, np.ndarray]]


def match_views(features: Features, given: Views) -> Matched:
    """Return each fitted view's new matrix or None, the fitted columns it lacks, and who has it."""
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
    is_absent = absent_columns(given, s, view.columns.tolist())
    lack = (
        f"view {view.name!r} lacks {is_absent.sum()} of the {d} fitted columns, such as "
        f"{view.columns[is_absent][:_NAMED].tolist()}"
    )
    if 2 * is_absent.sum() >= d:
        raise ValueError(
            f"{lack}, and has such as {columns[:_NAMED].tolist()}: rename its columns to the "
            "fitted ones, leave the view out, or cluster again on the columns that both have"
        )
    if is_absent.any():
        warn(f"{lack}: they count as missing values")
    return fitted_columns(given, s, view.columns[~is_absent].tolist(), view.name), is_absent


def _scale(
    view: View, matrix: Matrix | None, is_absent: np.ndarray, present: np.ndarray, batch: slice
) -> tuple[Rows, np.ndarray]:
    if matrix is None:
        return view.rows.zeros(batch.stop - batch.start), present[batch]
    block = matrix[batch]
    if is_absent.any():  # they are filled with NaN only now, a few rows at a time
        gaps = np.full((block.shape[0], is_absent.sum()), np.nan)
        block = sp.hstack([sp.csr_array(block), gaps], "csr")[
            :, np.argsort(np.argsort(is_absent, kind="stable"))
        ]
    try:
        return without_placeholders(*view.scaler.apply(block, present[batch]), view.placeholders)
    except ValueError as error:
        raise ValueError(f"view {view.name!r}: {error}") from None
