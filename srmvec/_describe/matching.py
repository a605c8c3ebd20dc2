"""Find a result's objects in a user's table, and name its clusters."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._input import is_columnar
from .._result import Clustering, fitted_state
from .._runtime import require, warn
from .._wording import cluster_words


def has_data(result: Clustering) -> np.ndarray:
    """Mark the objects that have some view. The label of any other means nothing."""
    return fitted_state(result).learned.order.positions >= 0


def cluster_titles(result: Clustering) -> list[str]:
    """Call each cluster by its known name or its number, and no two alike."""
    names = result.cluster_names
    words = cluster_words(names, result.n_clusters)
    if len(set(words)) == len(words):
        return words
    return [f"cluster {k}" if names[k] is None else f"{word} ({k})" for k, word in enumerate(words)]


def rows_in(result: Clustering, ids: Any, n: int, what: str) -> np.ndarray:
    """Return each object's row, or -1, in a table of `n` rows: by ID if both sides have IDs."""
    own, n_objects = result.ids, len(result.labels)
    if own is None or ids is None:
        if n == n_objects:
            return np.arange(n)
        if own is not None and own.dtype.kind in "iu" and 0 <= own.min() <= own.max() < n:
            return own  # a split names its objects by their rows in the whole
        raise ValueError(
            f"{what} has {n} rows and the result has {n_objects} objects: give one row for each, "
            "in order, or index both the views and this by ID"
        )
    index = require("pandas", "io").Index
    given = index(ids)
    if not given.is_unique:
        raise ValueError(f"{what} has the ID {given[given.duplicated()].tolist()[0]!r} twice")
    rows = given.get_indexer(index(own))
    if (rows < 0).all():
        raise ValueError(
            f"{what} has none of the result's IDs: it has such as {given[:1].tolist()}, and the "
            f"result has such as {own[:1].tolist()}"
        )
    return rows


def matched_frame(result: Clustering, table: Any, what: str) -> Any:
    """Return a table as a DataFrame with one row for each object, blank if it lacks that object."""
    pandas = require("pandas", "io")
    if is_columnar(table):
        table = require("narwhals", "io").from_native(table).to_dict(as_series=False)
    if not isinstance(table, pandas.DataFrame | pandas.Series | Mapping):
        remedy = ": pass its .obs" * hasattr(table, "obs")
        raise TypeError(
            f"{what} must be a DataFrame, a Series or a dict of columns, not "
            f"{type(table).__name__}{remedy}"
        )
    try:
        frame = pandas.DataFrame(table)
    except ValueError as error:
        raise ValueError(f"{what} must hold columns of one length: {error}") from None
    if not frame.shape[1]:
        raise ValueError(f"{what} has no columns")
    # Pandas' own row numbers are IDs only for objects that are named by number.
    are_numbered = result.ids is not None and result.ids.dtype.kind in "iu"
    is_plain = isinstance(table, Mapping) or not are_numbered
    has_ids = not (is_plain and frame.index.equals(pandas.RangeIndex(len(frame))))
    rows = rows_in(result, frame.index if has_ids else None, len(frame), what)
    if 2 * (found := (rows >= 0).sum()) < len(rows):
        warn(f"{what} has only {found} of the {len(rows)} objects: are the IDs spelled alike?")
    return frame.reset_index(drop=True).reindex(rows).reset_index(drop=True)


def matched_column(result: Clustering, values: Any, what: str) -> Any:
    """Return one value for each object, as a Series."""
    if np.ndim(values) != 1:
        raise TypeError(f"{what} must hold one value for each object, as a Series or a list does")
    is_series = isinstance(values, require("pandas", "io").Series)
    return matched_frame(result, values if is_series else {what: values}, what).iloc[:, 0]
