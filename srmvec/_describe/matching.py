"""Find a result's objects in a user's table, and name its clusters."""

from typing import Any

import numpy as np

from .._input import Keys, as_annotations, rows_of_objects
from .._result import Clustering, provenance_of
from .._utils import require, warn
from .._wording import cluster_words
from .labels import LabelColumn, Labelled


def has_data(result: Labelled) -> np.ndarray:
    """Mark the objects that have some view. The label of any other means nothing."""
    if isinstance(result, LabelColumn):
        return result.is_labelled
    return provenance_of(result).first_copy >= 0


def cluster_titles(result: Clustering) -> list[str]:
    """Call each cluster by its known name or its number, and no two alike."""
    names = result.cluster_names
    words = cluster_words(names, result.n_clusters)
    if len(set(words)) == len(words):
        return words
    return [f"cluster {k}" if names[k] is None else f"{word} ({k})" for k, word in enumerate(words)]


def rows_in(result: Labelled, keys: Keys, length: int, what: str) -> np.ndarray:
    """Return each object's row, or -1, in a table whose `length` rows have these keys."""
    return rows_of_objects(keys, length, result.ids, len(result.labels), what)


def matched_frame(result: Labelled, table: Any, what: str) -> Any:
    """Return a table as a DataFrame with one row for each object, blank if it lacks that object."""
    pandas = require("pandas", "io")
    matched = []
    for columns, keys, length in as_annotations(table, len(result.labels), what):
        if not columns or not length:
            raise ValueError(f"{what} has no {'rows' if columns else 'columns'}")
        rows = rows_in(result, keys, length, what)
        if 2 * (found := (rows >= 0).sum()) < len(rows):
            warn(f"{what} has only {found} of the {len(rows)} objects: are the IDs spelled alike?")
        for name, column in columns:
            by_row = pandas.Series(column, name=name).reset_index(drop=True)
            matched.append(by_row.reindex(rows).reset_index(drop=True))
    return pandas.concat(matched, axis=1)


def matched_column(result: Clustering, values: Any, what: str) -> Any:
    """Return one value for each object, as a Series."""
    if np.ndim(values) != 1:
        raise TypeError(f"{what} must hold one value for each object, as a Series or a list does")
    return matched_frame(result, values, what).iloc[:, 0]
