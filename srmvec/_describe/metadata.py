"""How far each column of metadata goes with the clusters.

Every score is an adjusted R², which is 0 on average for a shuffled column. For categories it is
that of their indicators: Goodman and Kruskal's tau, corrected for chance.
"""

from typing import Any

import numpy as np
from scipy import sparse as sp

from .._utils import require
from .labels import check_labelled
from .matching import has_data, matched_frame
from .significance import NO_TEST, Test, categories_test, numbers_test
from .survival import log_rank, survival_in

_BINS_PER_CLUSTER = 10  # so that few bins straddle the border of two clusters
_LEAST_PER_BIN = 5
_COLUMNS = ["column", "kind", "score", "of_clusters", "of_column", "n_objects", "p_value", "test"]


def compare(result: Any, metadata: Any, *, survival: tuple[Any, Any] | None = None) -> Any:
    """Say how far each column of metadata explains the clusters. Needs pandas.

    Parameters
    ----------
    result : Clustering, or a column of labels
        A column, such as one of `obs` that you edited, may have blanks, which are left out.
    metadata : DataFrame, Series or dict of columns
        Categories, numbers or dates. Rows are matched by ID, or else by position. Blanks are left
        out, column by column.
    survival : (time, event), optional
        The names of two columns: the time of follow-up, and 1 if it ended in the event or 0 if it
        was censored. They are tested together in a first row, "survival", which has no scores and
        needs statsmodels.

    Returns
    -------
    DataFrame
        A row for each column, by falling `score`, which is the greater of two shares. `of_clusters`
        is how much of the clustering the column accounts for, and `of_column` is how much of the
        column the clusters account for. Both are 0 at chance and 1 at most. `n_objects` have a
        value. `kind` is "categorical" or "numeric"; or "constant" or "identifier", with no scores.
        `p_value` is that of the named `test`, against no difference between the clusters. It is
        adjusted for the number of columns (Benjamini-Hochberg), except for survival.
    """
    from scipy.stats import false_discovery_control  # slow to import

    result = check_labelled(result)
    pandas = require("pandas", "io")
    frame = matched_frame(result, metadata, "metadata")
    first = []
    if survival is not None:
        followed = survival_in(result, frame, survival)
        frame = frame.drop(columns=list(survival))
        name = "survival (log-rank)" if "survival" in frame else "survival"
        first.append((name, "survival", *[np.nan] * 3, len(followed.time), *log_rank(followed)))
    rows: list[tuple[Any, ...]] = []
    for name, column in frame.items():
        known = column.notna().to_numpy() & has_data(result)
        kind, *shares, test = _compared(column[known], result.labels[known])
        rows.append((name, kind, max(shares), *shares, known.sum(), *test))
    rows.sort(key=lambda row: -np.nan_to_num(row[2], nan=-1))
    table = pandas.DataFrame(first + rows, columns=_COLUMNS).set_index("column")
    tested = (table["p_value"].notna() & (table["kind"] != "survival")).to_numpy()
    if tested.any():
        table.loc[tested, "p_value"] = false_discovery_control(table["p_value"].to_numpy()[tested])
    return table


def as_numbers(column: Any) -> np.ndarray | None:
    """Return a column of numbers or dates as floats, with NaN for blanks; or None for any other."""
    pandas = require("pandas", "io")
    known = column.notna().to_numpy()
    column = column.infer_objects()
    held = pandas.api.types.infer_dtype(column)
    if held == "decimal":
        column = column.astype(float)
    elif held in ("date", "datetime"):
        column = pandas.to_datetime(column, utc=True)
    if column.dtype.kind in "mM":
        column = (column - column.min()).dt.total_seconds()
    if column.dtype.kind not in "iuf":
        return None
    numbers = np.full(len(column), np.nan)
    numbers[known] = column[known].to_numpy(float)
    return numbers


def _compared(column: Any, labels: np.ndarray) -> tuple[str, float, float, Test]:
    numbers, n = as_numbers(column), len(column)
    values = column.astype(str).to_numpy() if numbers is None else numbers
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(counts) < 2:
        return "constant", np.nan, np.nan, NO_TEST
    clusters = _indicators(labels)
    if numbers is None:
        if len(counts) > max(n / 2, 2):  # the few values that repeat would decide the score
            return "identifier", np.nan, np.nan, NO_TEST
        levels = _indicators(codes)
        shares = _adjusted_r2(clusters, levels), _adjusted_r2(levels, clusters)
        return "categorical", *shares, categories_test(codes, labels)
    ranks = (np.cumsum(counts) - counts / 2)[codes] / n
    n_bins = max(min(_BINS_PER_CLUSTER * clusters.shape[1], n // _LEAST_PER_BIN), 2)
    bins = _indicators(codes if len(counts) <= n_bins else (ranks * n_bins).astype(int))
    of_column = _adjusted_r2(sp.csr_array(ranks[:, None]), clusters)
    return "numeric", _adjusted_r2(clusters, bins), of_column, numbers_test(codes, labels)


def _indicators(codes: np.ndarray) -> sp.csr_array:
    columns = np.unique(codes, return_inverse=True)[1]
    return sp.csr_array((np.ones(len(codes)), (np.arange(len(codes)), columns)))


def _adjusted_r2(values: sp.csr_array, groups: sp.csr_array) -> float:
    """Return the share of the variance of `values` between groups, beyond what chance gives."""
    (n, n_groups), squares = groups.shape, values.power(2).sum()
    total = squares - (values.sum(axis=0) ** 2).sum() / n
    within = squares - ((groups.T @ values).power(2).sum(axis=1) / groups.sum(axis=0)).sum()
    if n == n_groups or total <= 1e-12 * squares:
        return 0.0
    return float(np.clip(1 - within / (n - n_groups) / (total / (n - 1)), 0, 1))
