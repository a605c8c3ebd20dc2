"""What goes with the clusters: each column of metadata, and the conditions of a study.

A score is an adjusted R², which is 0 on average for a shuffled column. For categories it is
that of their indicators: Goodman and Kruskal's tau, corrected for chance.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse as sp

from .._masses import indicators
from .objects import (
    Labelled,
    as_codes,
    as_numbers,
    labelled,
    matched_frame,
    named_columns,
)
from .significance import (
    NO_TEST,
    Test,
    adjusting_names,
    among_samples,
    categories_test,
    design,
    known_rows,
    numbers_test,
    samples_in,
    share_p_values,
    shared_by_samples,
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
    """Say how far each column of metadata explains the clusters.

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
        first.append((name, "survival", *[np.nan] * 3, len(followed), *test))
    rows: list[tuple[Any, ...]] = []
    for name, column in frame.items():
        known = column[objects.labels >= 0].dropna()
        kind, *shares, test = _compared(known, objects.labels[known.index])
        is_tested = test.name and name not in samples
        if is_tested and (found := shared_by_samples(objects, known, samples)):
            test = among_samples(objects, *found, found[1].first())
        rows.append((name, kind, max(shares), *shares, len(known), *test))
    rows.sort(key=lambda row: -np.nan_to_num(row[2], nan=-1))
    table = pd.DataFrame(first + rows, columns=_COLUMNS).set_index("column")
    tested = table.p_value.notna() & (table.kind != "survival")
    table.loc[tested, "p_value"] = false_discovery_control(table.p_value[tested].astype(float))
    return table


def _compared(column: Any, labels: np.ndarray) -> tuple[str, float, float, Test]:
    """Return a column's kind, its two shares, and its test among the objects."""
    n = len(column)
    codes = as_codes(column)[0]
    counts = np.bincount(codes)
    if len(counts) < 2:
        return "constant", np.nan, np.nan, NO_TEST
    clusters = _indicators(labels)
    if as_numbers(column) is None:
        if len(counts) > max(n / 2, 2):  # the few values that repeat would decide the score
            return "identifier", np.nan, np.nan, NO_TEST
        levels = _indicators(codes)
        shares = _adjusted_r2(clusters, levels), _adjusted_r2(levels, clusters)
        return "categorical", *shares, categories_test(codes, labels)

    ranks = (np.cumsum(counts) - counts / 2)[codes] / n
    n_bins = max(min(_BINS_PER_CLUSTER * clusters.shape[0], n // _LEAST_PER_BIN), 2)
    bins = codes if len(counts) <= n_bins else (ranks * n_bins).astype(int)
    of_clusters = _adjusted_r2(clusters, _indicators(bins))
    of_column = _adjusted_r2(sp.csr_array(ranks[None]), clusters)
    test = numbers_test(codes, labels)
    if of_clusters > of_column + _LEAD_OF_BINS:
        p_value, name = categories_test(bins, labels)
        test = min(test, Test(_SECOND_TEST * p_value, name))
    return "numeric", of_clusters, of_column, test


def _indicators(codes: np.ndarray) -> sp.csr_array:
    used, places = np.unique(codes, return_inverse=True)
    return indicators(places, len(used)).T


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

    `condition` has each sample's place in `arms`; or its number, if `arms` is None. `means` are the
    mean shares in each of the arms, or else in all.
    """

    shares: np.ndarray
    condition: np.ndarray
    arms: list[Any] | None
    means: list[np.ndarray]
    p_values: np.ndarray


def abundance(
    result: Any, metadata: Any, *, sample: Any, condition: Any, adjust_for: Any = ()
) -> Any:
    """Say whether each cluster is commoner in one condition than in another.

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
    found = abundance_in(objects, metadata, sample, condition, adjust_for)
    columns = dict(zip(found.arms or ["share"], found.means, strict=True))
    if found.arms is None:
        columns["slope"] = np.polyfit(found.condition, found.shares, 1)[0]
    return objects.by_cluster(columns | {"p_value": found.p_values})


def abundance_in(
    objects: Labelled, metadata: Any, sample: Any, condition: Any, adjust_for: Any
) -> Abundance:
    """Check the design of the study, and test it."""
    frame = matched_frame(objects, metadata, "metadata")
    adjusted = adjusting_names(adjust_for)
    frame = named_columns(frame, sample=[sample], condition=[condition], adjust_for=adjusted)
    if sample == condition:
        raise ValueError("sample and condition name one column, so each condition has one sample")
    frame = known_rows(objects, frame).astype({sample: str})
    if frame.empty:
        raise ValueError(f"no object has a value in {sample!r}, {condition!r} and any adjust_for")
    # In a paired design, a donor gave a sample in each condition.
    samples = frame.groupby([sample, condition] if sample in adjusted else sample, observed=True)
    for name in condition, *adjusted:
        if samples[name].nunique().max() > 1:
            remedy = f"if each {sample!r} was measured in several conditions, adjust for it too"
            raise ValueError(
                f"{name!r} varies within a sample of {sample!r}: "
                + (
                    remedy
                    if name == condition
                    else "only a column of the samples can be held fixed"
                )
            )
    values, *others = (samples[name].first() for name in (condition, *adjusted))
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
    shares = shares_of(objects, samples)
    p_values = share_p_values(shares, design([values]), design(others))
    if np.isnan(p_values).all():
        raise ValueError(
            f"the effect of {condition!r} cannot be told apart from the columns of adjust_for in "
            f"{len(shares)} samples: adjust for fewer, and for none that decides the condition"
        )
    if numbers is not None:
        return Abundance(shares, numbers, None, [shares.mean(axis=0)], p_values)
    means = [shares[codes == k].mean(axis=0) for k in range(len(arms))]
    return Abundance(shares, codes, arms, means, p_values)
