"""What goes with the clusters: each column of metadata, and the conditions of a study.

A score is an adjusted R², which is 0 on average for a shuffled column. For categories it is
that of their indicators: Goodman and Kruskal's tau, corrected for chance.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse as sp

from .._utils import require
from .objects import (
    Labelled,
    as_codes,
    as_numbers,
    indicators,
    labelled,
    matched_frame,
    named_column,
)
from .significance import (
    NO_TEST,
    Test,
    adjusting_columns,
    among_samples,
    are_known,
    categories_test,
    design,
    numbers_test,
    one_for_each,
    renumbered,
    samples_in,
    share_p_values,
    shares_of,
)
from .survival import survival_in, survival_test

_BINS_PER_CLUSTER = 10  # so that few bins straddle the border of two clusters
_LEAST_PER_BIN = 5
# Numbers may be mere names, as of plates. Where their bins say this much more than their ranks, the
# bins are tested too, at a hundredth of the level, which leaves the level of the whole as it was.
_LEAD_OF_BINS = 0.05
_SECOND_TEST = 100
_COLUMNS = ["column", "kind", "score", "of_clusters", "of_column", "n_objects", "p_value", "test"]


def compare(
    result: Any, metadata: Any, *, survival: tuple[Any, Any] | None = None, sample: Any = None
) -> Any:
    """Say how far each column of metadata explains the clusters. Needs pandas.

    Parameters
    ----------
    result : Clustering, CredalPartition, or a column of labels
        A column, such as one of `obs` that you edited, may have blanks or -1, which are left out.
    metadata : DataFrame, Series or dict of columns
        Categories, numbers or dates. Rows are matched by ID, or else by position. Blanks are left
        out, column by column.
    survival : (time, event), optional
        The names of two columns: the time of follow-up, and whether it ended in the event (1, True
        or a word such as "Dead") or was censored. They are tested together in a first row,
        "survival", which has no scores.
    sample : name or False, optional
        The column of the donors or samples that the objects came from. A column that has one value
        in each is tested among them, as by `abundance`, since their objects are no replicates. By
        default they are the result's batches, and any column with a name such as "donor" or
        "sample_id". False takes all the objects as independent.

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

    objects = labelled(result)
    frame = matched_frame(objects, metadata, "metadata")
    samples = samples_in(objects, frame, sample)
    first = []
    if survival is not None:
        followed = survival_in(objects, frame, survival)
        test = survival_test(objects, followed, samples)
        frame = frame.drop(columns=list(survival))
        name = "survival (log-rank)" if "survival" in frame else "survival"
        first.append((name, "survival", *[np.nan] * 3, len(followed.time), *test))
    rows: list[tuple[Any, ...]] = []
    for name, column in frame.items():
        column = column.where(objects.labels >= 0)
        known = column.notna().to_numpy()
        among = among_samples(objects, column, samples)
        kind, *shares, test = _compared(column[known], objects.labels[known], among)
        rows.append((name, kind, max(shares), *shares, known.sum(), *test))
    rows.sort(key=lambda row: -np.nan_to_num(row[2], nan=-1))
    table = require("pandas", "io").DataFrame(first + rows, columns=_COLUMNS).set_index("column")
    tested = (table["p_value"].notna() & (table["kind"] != "survival")).to_numpy()
    if tested.any():
        table.loc[tested, "p_value"] = false_discovery_control(table["p_value"].to_numpy()[tested])
    return table


def _compared(column: Any, labels: np.ndarray, test: Test | None) -> tuple[str, float, float, Test]:
    """Return a column's kind and its two shares; and its test, unless that is given."""
    n = len(column)
    numbers = as_numbers(column)
    codes = as_codes(column)[0] if numbers is None else np.unique(numbers, return_inverse=True)[1]
    counts = np.bincount(codes)
    if len(counts) < 2:
        return "constant", np.nan, np.nan, NO_TEST
    clusters = _indicators(labels)
    if numbers is None:
        if len(counts) > max(n / 2, 2):  # the few values that repeat would decide the score
            return "identifier", np.nan, np.nan, NO_TEST
        levels = _indicators(codes)
        shares = _adjusted_r2(clusters, levels), _adjusted_r2(levels, clusters)
        return "categorical", *shares, test or categories_test(codes, labels)

    ranks = (np.cumsum(counts) - counts / 2)[codes] / n
    n_bins = max(min(_BINS_PER_CLUSTER * clusters.shape[0], n // _LEAST_PER_BIN), 2)
    bins = codes if len(counts) <= n_bins else (ranks * n_bins).astype(int)
    of_clusters = _adjusted_r2(clusters, _indicators(bins))
    of_column = _adjusted_r2(sp.csr_array(ranks[None]), clusters)
    if test is None:
        test = numbers_test(codes, labels)
        if of_clusters > of_column + _LEAD_OF_BINS:
            p_value, name = categories_test(bins, labels)
            if _SECOND_TEST * p_value < test.p_value:
                test = Test(_SECOND_TEST * p_value, name)
    return "numeric", of_clusters, of_column, test


def _indicators(codes: np.ndarray) -> sp.csr_array:
    used, places = np.unique(codes, return_inverse=True)
    return indicators(places, len(used))


def _adjusted_r2(values: sp.csr_array, groups: sp.csr_array) -> float:
    """Return the share of the variance of `values` between groups, beyond what chance gives."""
    n_groups, n = groups.shape
    squares = values.power(2).sum()
    total = squares - (values.sum(axis=1) ** 2).sum() / n
    within = squares - ((groups @ values.T).power(2).sum(axis=1) / groups.sum(axis=1)).sum()
    if n == n_groups or total <= 1e-12 * squares:
        return 0.0
    return float(np.clip(1 - within / (n - n_groups) / (total / (n - 1)), 0, 1))


# Abundance


class Abundance(NamedTuple):
    """The samples' `shares`, of shape (samples, clusters), and the clusters' adjusted p-values.

    `condition` has each sample's place in `arms`; or its number, if `arms` is None.
    """

    shares: np.ndarray
    condition: np.ndarray
    arms: list[Any] | None
    p_values: np.ndarray


def abundance(
    result: Any, metadata: Any, *, sample: Any, condition: Any, adjust_for: Any = ()
) -> Any:
    """Say whether each cluster is commoner in one condition than in another. Needs pandas.

    The unit is the sample, however many objects it has. An object counts towards each cluster by
    its probability. The arcsines of the shares' square roots go into a linear model, in which a
    cluster's variance is raised towards the mean of all the clusters' if it is lower.

    Parameters
    ----------
    result : Clustering, CredalPartition, or a column of labels
    metadata : DataFrame or dict of columns
        With a row for each object, as for `compare`. Objects with a blank are left out.
    sample : name
        The column of the donors or samples that the objects came from.
    condition : name
        A column of two or more conditions, each with at least two samples; or of numbers, such as
        a dose.
    adjust_for : name or list of names, optional
        Other columns of the samples, numbers or categories, to hold constant. For a paired design,
        name the column of the donors. It may be `sample` itself.

    Returns
    -------
    DataFrame
        A row for each cluster. It has a column for each condition, with the mean share in its
        samples; or for a numeric one, the mean `share` and its `slope` for each unit. Neither is
        adjusted for other columns. `p_value` is against no difference, and is adjusted for the
        number of clusters (Benjamini-Hochberg). A `name` follows if clusters have names.
    """
    objects = labelled(result)
    frame = matched_frame(objects, metadata, "metadata")
    shares, values, arms, p_values = abundance_in(objects, frame, sample, condition, adjust_for)
    if arms is None:
        columns = {"share": shares.mean(axis=0), "slope": np.polyfit(values, shares, 1)[0]}
    else:
        columns = {arm: shares[values == k].mean(axis=0) for k, arm in enumerate(arms)}
    return objects.by_cluster(columns | {"p_value": p_values})


def abundance_in(
    objects: Labelled, frame: Any, sample: Any, condition: Any, adjust_for: Any
) -> Abundance:
    """Check the design of the study, in a frame that is matched to the objects, and test it."""
    adjusted = adjusting_columns(frame, adjust_for)
    tested = named_column(frame, "condition", condition)
    units = as_codes(named_column(frame, "sample", sample))[0]
    if sample == condition:
        raise ValueError("sample and condition name one column, so each condition has one sample")
    kept = (objects.labels >= 0) & (units >= 0) & are_known([tested, *adjusted])
    if not kept.any():
        raise ValueError(f"no object has a value in {sample!r}, {condition!r} and any adjust_for")
    if sample in [column.name for column in adjusted]:  # a donor gave a sample in each condition
        units = units * len(units) + as_codes(tested)[0]
    units = renumbered(units, kept)

    by_sample = []
    for column in (tested, *adjusted):
        values = one_for_each(column, units)
        if values is None:
            remedy = f"if each {sample!r} was measured in several conditions, adjust for it too"
            raise ValueError(
                f"{column.name!r} varies within a sample of {sample!r}: "
                + (remedy if column is tested else "only a column of the samples can be held fixed")
            )
        by_sample.append(values.astype(str) if column.name == sample else values)
    values, *others = by_sample
    codes, arms = as_codes(values)
    if len(arms) < 2:
        raise ValueError(
            f"every sample has {condition!r} = {arms[0]!r}: there is nothing to compare"
        )
    numbers = as_numbers(values) if len(arms) > 2 else None
    if numbers is None and (counts := np.bincount(codes)).min() < 2:
        raise ValueError(
            f"the condition {arms[counts.argmin()]!r} has only one sample of {sample!r}, so its "
            "effect cannot be told from that sample's: each condition needs at least two"
        )
    shares = shares_of(objects, units)
    p_values = share_p_values(shares, design([values]), design(others))
    if np.isnan(p_values).all():
        raise ValueError(
            f"the effect of {condition!r} cannot be told apart from the columns of adjust_for in "
            f"{len(shares)} samples: adjust for fewer, and for none that decides the condition"
        )
    if numbers is not None:
        return Abundance(shares, numbers, None, p_values)
    return Abundance(shares, codes, arms, p_values)
