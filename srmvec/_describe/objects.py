"""The objects that are described: their labels, and their rows in a user's table."""

import re
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._edits import number_of
from .._input import as_annotation, as_annotations, as_labels, is_instance, respell, rows_of_objects
from .._masses import indicators
from .._result import Clustering, CredalPartition, answer_sizes
from .._utils import VALLEY_LEVEL, Message, Option, warn
from .._wording import cluster_words

_SAMPLE_NAME = re.compile(
    r"(.*:)?(donor|patient|subject|participant|individual|person|mouse|rat|animal|embryo"
    r"|(bio)?sample|specimen|biopsy|replicate|orig[ _.]ident)"
    r"([ _.]?(id|name|number|no|code))?",
    re.IGNORECASE,
)


class Labelled(NamedTuple):
    """A result, a prediction or a column of labels, in one form.

    `labels` number the clusters, and are -1 for an object without data or without a label.
    `names` has None for a cluster without one. Only a column lacks a `partition`. `batches` has
    the codes of each column of batches that was removed, by its title. `missing` is the option.
    """

    labels: np.ndarray
    names: np.ndarray
    ids: np.ndarray | None
    partition: CredalPartition | None
    batches: dict[str, np.ndarray]
    missing: Any = None

    @property
    def titles(self) -> list[str]:
        """Call each cluster by its name or its number, and no two alike."""
        return cluster_words(self.names)

    def number_of(self, option: str, given: Any) -> int:
        """Find the cluster that an option names. Those of a column have no numbers."""
        labels = self.names.tolist()
        if self.partition is None and given not in labels:
            raise ValueError(Message("{} is none of the labels {}", Option(option, given), labels))
        return number_of(given, self.names)

    def with_names(self, table: Any) -> Any:
        """Put labels in place of the numbers under "cluster", or add a result's names."""
        names = self.names[table["cluster"]].tolist()
        if self.partition is None:
            return table.assign(cluster=names)
        return table if self.partition.cluster_names is None else table.assign(name=names)

    def by_cluster(self, columns: Any) -> Any:
        """Make a DataFrame with a row for each cluster."""
        table = pd.DataFrame(columns).rename_axis("cluster")
        return self.with_names(table.reset_index()).set_index("cluster")


def labelled(given: Any) -> Labelled:
    """Take what the user passed as `result`. A column keeps the order of its categories."""
    if isinstance(given, Labelled):
        return given
    if isinstance(given, Clustering):
        removed = given.affinity._batches
        batches = dict(zip(removed.titles, removed.codes.T, strict=True))
        return labelled(given.partition)._replace(batches=batches, missing=given._params.missing)
    if isinstance(given, CredalPartition):
        return Labelled(given.labels, given._names, given.ids, given, {})
    if not (isinstance(given, list | tuple) or len(getattr(given, "shape", ())) == 1):
        raise TypeError(
            "result must be a Clustering, a prediction, or a column of labels such as "
            f"adata.obs['srmvec'], not {type(given).__name__}"
        )

    ((_, column),), keys, _ = as_annotation(given, "result")
    values = pd.Series(as_labels(column), dtype=object)
    if is_instance(given, "pandas", "Series") and given.dtype == "category":
        values = values.astype(given.dtype)
    labels, levels = as_codes(values)
    if not levels:
        raise ValueError("every label in the column is blank")
    ids = keys if isinstance(keys, np.ndarray) and len(set(keys)) == len(keys) else None
    return Labelled(labels, np.fromiter(levels, object), ids, None, {})


def cluster_frame(result: Clustering) -> Any:
    """Tabulate each cluster's name, size, sure members and centre, and where no valley lies."""
    u = result.n_clusters
    members = indicators(result.labels, u).T.astype(int)
    is_joined = (result.valleys >= VALLEY_LEVEL) & ~np.eye(u, dtype=bool)
    columns = {
        "cluster": range(u),
        "name": result.cluster_names,
        "size": members.sum(axis=1),
        "sure": members @ (answer_sizes(result.partition) == 1),
        "center": result.centers if result.ids is None else result.ids[result.centers],
        "no_valley_to": list(map(np.flatnonzero, is_joined)),
    }
    return pd.DataFrame(columns)


def matched_frame(result: Labelled | Clustering, table: Any, what: str) -> Any:
    """Return a table as a DataFrame with one row for each object, blank if it lacks that object."""
    n = len(result.labels)
    matched = []
    for columns, keys, length in as_annotations(table, n, what, ids=result.ids):
        if not columns or not length:
            raise ValueError(f"{what} has no {'rows' if columns else 'columns'}")
        rows = rows_of_objects(keys, length, result.ids, n, what)
        if 2 * (found := (rows >= 0).sum()) < n:
            warn(f"{what} has only {found} of the {n} objects: are the IDs spelled alike?")
        for name, column in columns:
            by_row = _tidied(pd.Series(column, name=name).reset_index(drop=True))
            matched.append(by_row.reindex(rows).reset_index(drop=True))
    return pd.concat(matched, axis=1)


def _tidied(column: Any) -> Any:
    """Spell each category in one way, and write as text what cannot be sorted, such as lists."""
    if column.dtype.kind != "O":
        return column
    try:
        texts = [cell for cell in as_codes(column)[1] if isinstance(cell, str)]
    except TypeError:
        return _tidied(column.map(str, na_action="ignore"))
    return column if respell(texts) == texts else type(column)(respell(column), name=column.name)


def matched_column(result: Labelled | Clustering, values: Any, what: str) -> Any:
    """Return one value for each object, as a Series."""
    if np.ndim(values) != 1:
        raise TypeError(f"{what} must hold one value for each object, as a Series or a list does")
    return matched_frame(result, values, what).iloc[:, 0]


def named_columns(frame: Any, **options: Any) -> Any:
    """Return the columns of the metadata that some options list, each once."""
    for option, names in options.items():
        for name in names:
            if np.ndim(name):
                raise TypeError(f"{option} must name a column of the metadata, not hold its values")
            if list(frame.columns).count(name) != 1:
                known = ", ".join(map(repr, frame.columns[:20]))
                raise ValueError(f"{option} names {name!r}, which is not one column among {known}")
    return frame[list(dict.fromkeys(chain(*options.values())))]


def names_samples(name: Any) -> bool:
    """Whether a column's name says that it holds donors or samples, as "patient_id" does."""
    return bool(_SAMPLE_NAME.fullmatch(str(name)))


def as_numbers(column: Any) -> np.ndarray | None:
    """Return numbers, or dates in days, with NaN for blanks; or None for any other column."""
    if names_samples(column.name):  # donors' numbers are only names
        return None
    column = column.infer_objects()
    held = pd.api.types.infer_dtype(column)
    if held in ("date", "datetime"):
        column = pd.to_datetime(column, utc=True)
    if column.dtype.kind in "mM":
        column = (column - column.min()).dt.total_seconds() / 86_400
    is_numeric = column.dtype.kind in "iuf" or held == "decimal"
    return column.to_numpy(float, na_value=np.nan) if is_numeric else None


def as_codes(column: Any) -> tuple[np.ndarray, list[Any]]:
    """Return the place of each value among the distinct ones, or -1 for a blank; and those values.

    They are in the order of the column's categories, or else sorted.
    """
    codes, levels = column.factorize(sort=True)
    return codes, levels.tolist()
