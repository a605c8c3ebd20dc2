"""Join views, or files, on their IDs."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .._utils import warn
from .matching import are_same, as_list, as_objects, key_at, locate, refuse_near_matches

_LEAST_OVERLAP = 0.2  # below this share, IDs are more likely spelled differently than missing


def join_keys(keys: Mapping[str, Any], repeats: bool = False) -> tuple[Any, dict[str, np.ndarray]]:
    """Return all the IDs, and the place of each table's rows among them unless all are in order.

    The IDs are the first table's, then new ones in order of appearance. If `repeats` is true,
    they may repeat as long as all tables have the same.
    """
    ids = next(iter(keys.values()))
    are_aligned = all(are_same(own, ids) for own in keys.values())
    for name, own in keys.items():
        if not isinstance(own, range) and not (repeats and are_aligned):
            _refuse_repeats(own, name)
    if are_aligned:
        return ids, {}

    arrays = _with_row_numbers_as_ids(keys)
    ids = next(iter(arrays.values()))
    places = {}
    for name, own in arrays.items():
        places[name] = rows = locate(own, ids, len(ids))
        refuse_near_matches(own, rows, ids, repr(name))
        if (is_new := rows < 0).any():
            rows[is_new] = len(ids) + np.arange(is_new.sum())
            joined = as_objects(as_list(ids) + as_list(own[is_new], like=ids))
            is_alike = ids.dtype == own.dtype and ids.dtype.kind != "U"
            ids = joined.astype(ids.dtype) if is_alike else joined
    _check_overlap(places, ids)
    return ids, places


def scatter_rows(matrix: Any, rows: np.ndarray, n: int) -> Any:
    """Return the matrix of `n` rows that has the rows of `matrix` at `rows`, and no others."""
    if sparse.issparse(matrix):
        lengths = np.zeros(n + 1, dtype=matrix.indptr.dtype)
        lengths[rows + 1] = np.diff(matrix.indptr)
        ordered = matrix[np.argsort(rows)]
        parts = ordered.data, ordered.indices, np.cumsum(lengths, dtype=lengths.dtype)
        return sparse.csr_array(parts, shape=(n, matrix.shape[1]))
    if len(rows) == n:
        return matrix[np.argsort(rows)]
    dtype = matrix.dtype if matrix.dtype.kind in "fO" else np.float64
    scattered = np.full((n, *matrix.shape[1:]), None, dtype=dtype)  # among floats, None is NaN
    scattered[rows] = matrix
    return scattered


def _refuse_repeats(ids: np.ndarray, name: str) -> None:
    if repeated := [key for key, count in Counter(as_list(ids)).items() if count > 1]:
        raise ValueError(
            f"{name!r} has repeated IDs ({len(repeated)}, such as {repeated[0]!r}): "
            "keep one row for each object"
        )


def _with_row_numbers_as_ids(keys: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Write out a table's row numbers, if the other tables are labelled with such numbers."""
    labelled = [own for own in keys.values() if not isinstance(own, range)]
    if not labelled:
        counts = ", ".join(f"{name!r} has {len(own)}" for name, own in keys.items())
        raise ValueError(
            f"the tables differ in their number of rows ({counts}) and carry only row numbers, so "
            "which objects are missing is unknown: set an index of IDs on each (set_index)"
        )
    arrays = dict(keys)
    numbers = np.concatenate([locate(own, None, 2**62) for own in labelled])
    for name, own in keys.items():
        if not isinstance(own, range):
            continue
        # Beyond the table's end, only a later slice of the same rows has numbers in one run.
        is_slice = np.ptp(numbers) < len(numbers) and numbers.min() != 1
        is_as_long = len(own) in map(len, labelled)
        if numbers.max() >= len(own) and (numbers.min() == 1 or (is_as_long and not is_slice)):
            raise ValueError(
                f"{name!r} carries only row numbers from 0, and the other views' index does not "
                "fit them: give all the same index, or name it (rename_axis) if these are its IDs"
            )
        is_text = isinstance(labelled[0][0], str)
        arrays[name] = as_objects(map(str, own)) if is_text else np.array(own)
    return arrays


def _check_overlap(places: dict[str, np.ndarray], ids: np.ndarray) -> None:
    """Refuse tables that no chain of shared IDs links: nothing would relate their objects."""
    names = list(places)
    holds = np.array([np.bincount(rows, minlength=len(ids)) > 0 for rows in places.values()])
    _, component = connected_components(holds @ holds.T)
    if component.any():
        other = names[np.flatnonzero(component)[0]]
        raise ValueError(
            f"{names[0]!r} and {other!r} have no IDs in common (their first are "
            f"{key_at(ids, 0)!r} and {key_at(ids, places[other][0])!r}): give all the same IDs"
        )
    for name, own in zip(names, holds, strict=True):
        others = holds.sum(axis=0) > own
        if (shared := (own & others).sum()) < _LEAST_OVERLAP * min(own.sum(), others.sum()):
            warn(
                f"{name!r} shares only {shared} of its {own.sum()} IDs with the other views, which "
                f"lack {key_at(ids[own & ~others], 0)!r}, for one: check their spelling"
            )
            return
