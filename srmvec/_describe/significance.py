"""Tests of whether a column goes with the clusters: among objects, or among their samples."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import rel_entr

from .._masses import indicators
from .._utils import row_shares
from .objects import Labelled, as_codes, as_numbers, named_columns, names_samples

_LEAST_EXPECTED = 5  # in every cell of a table, for the chi-squared tail to hold
_SHUFFLES = (100, 10_000)  # the fewest and the most
_MOST_SHUFFLED = 3e6  # values, which take about a fifth of a second
_AT_ONCE = 100_000  # values
_ENOUGH_AS_EXTREME = 200  # shuffles, with which a p-value is known to 7%
# A few samples say little of a cluster's variance, so the other clusters lend it up to so many
# degrees of freedom.
_MOST_LENT = 8


class Test(NamedTuple):
    """A p-value, and the name of the test that gave it."""

    p_value: float
    name: str | None


NO_TEST = Test(np.nan, None)


def categories_test(codes: np.ndarray, labels: np.ndarray) -> Test:
    """Test a table of categories by clusters; by shuffling, if some cell expects few objects."""
    from scipy import stats  # slow to import

    table = stats.contingency.crosstab(labels, codes).count
    if min(table.shape) < 2:
        return NO_TEST
    test = stats.chi2_contingency(table)
    if test.expected_freq.min() >= _LEAST_EXPECTED:
        return Test(float(test.pvalue), "chi-squared")
    tables = stats.random_table(table.sum(axis=1), table.sum(axis=0), seed=0)
    expected = test.expected_freq.ravel()

    def shuffled(count: int) -> np.ndarray:
        return deviance(tables.rvs(count).reshape(count, -1), expected)

    p_value = shuffled_p_value(deviance(table.ravel(), expected), shuffled, test.dof, table.size)
    return Test(p_value, "chi-squared by permutation")


def numbers_test(codes: np.ndarray, labels: np.ndarray) -> Test:
    """Test numbers, given as their places among the distinct values.

    Two values are categories. So is a column that is mostly one value, if some cluster expects
    few others: that value, and the lower and the upper half of the rest. Its ranks are too skewed.
    """
    from scipy.stats import kruskal  # slow to import

    groups = [codes[labels == k] for k in np.unique(labels)]
    if codes.max() < 2 or len(groups) < 2:
        return categories_test(codes, labels)
    is_other = codes != np.bincount(codes).argmax()
    if is_other.mean() < 0.5 and min(map(len, groups)) * is_other.mean() < _LEAST_EXPECTED:
        return categories_test(is_other * (1 + (codes > np.median(codes[is_other]))), labels)
    return Test(kruskal(*groups).pvalue, "Kruskal-Wallis")


def deviance(observed: np.ndarray, expected: np.ndarray) -> Any:
    """Return the likelihood-ratio chi-squared. Unlike Pearson's, no tiny cluster can swamp it."""
    return 2 * rel_entr(observed, expected).sum(axis=-1)


def shuffled_p_value(observed: float, shuffled: Callable[[int], Any], dof: int, size: int) -> float:
    """Return the share of shuffles, each of `size` values, whose deviance is as great.

    If none is, go on by the heavier of two tails: the chi-squared, and a gamma distribution with
    the shuffles' mean and variance.
    """
    from scipy import stats  # slow to import

    most = np.clip(_MOST_SHUFFLED / size, *_SHUFFLES)
    null: list[float] = []
    n_extreme = 0
    while len(null) < most and n_extreme < min(_ENOUGH_AS_EXTREME, most / 10):
        more = np.array(shuffled(min(1 + _AT_ONCE // size, 500)))
        n_extreme += int(np.sum(more >= observed - 1e-9 * (1 + observed)))
        null.extend(more)
    p_value = (n_extreme + 1) / (len(null) + 1)
    if n_extreme or np.var(null) < 1e-9:
        return p_value
    scale = np.var(null) / np.mean(null)
    fitted = stats.gamma.sf(observed, np.mean(null) / scale, scale=scale)
    return float(min(p_value, max(fitted, stats.chi2.sf(observed, dof))))


# Among samples


def samples_in(objects: Labelled, frame: Any, sample: Any) -> dict[Any, np.ndarray]:
    """Return the codes of each column that groups the objects into samples, the coarsest first."""
    if sample is False:
        return {}
    if sample is not None:
        return {sample: as_codes(named_columns(frame, sample=[sample])[sample])[0]}
    named = {name: as_codes(column)[0] for name, column in frame.items() if names_samples(name)}
    found = sorted((objects.batches | named).items(), key=lambda item: item[1].max())
    # A column whose values hardly repeat names the objects themselves.
    return {name: codes for name, codes in found if 1 < codes.max() + 1 <= (codes >= 0).sum() / 2}


def shared_by_samples(
    objects: Labelled, column: Any, samples: dict[Any, np.ndarray]
) -> tuple[Any, Any] | None:
    """Find samples that have one value each. Return their name, and the column grouped by them."""
    column = known_rows(objects, column.to_frame()).iloc[:, 0]
    for name, codes in samples.items():
        own = column[codes[column.index] >= 0]
        groups = own.groupby(codes[own.index])
        if groups.nunique().max() != 1:
            continue
        # Mere batches may be in the metadata too, under another name.
        is_batch = name in objects.batches and not names_samples(name)
        if not (is_batch and groups.first().is_unique and column.dtype.kind != "f"):
            return name, groups
    return None


def among_samples(objects: Labelled, name: Any, groups: Any, values: Any) -> Test:
    """Test a value of each sample against the samples' shares, by its least adjusted p-value."""
    p_values = share_p_values(shares_of(objects, groups), design([values]), [])
    return Test(p_values.min(), f"shares among {len(values)} samples of {name!r}")


def adjusting_names(adjust_for: Any) -> list[Any]:
    """Return `adjust_for` as a list, though it be one name or None."""
    if isinstance(adjust_for, list | tuple | pd.Index):
        return list(adjust_for)
    return [] if adjust_for is None else [adjust_for]


def known_rows(objects: Labelled, frame: Any) -> Any:
    """Keep the rows that are in a cluster, and have neither a blank nor an infinity."""
    is_usable = (objects.labels[frame.index] >= 0) & ~frame.isin([np.inf, -np.inf]).any(axis=1)
    return frame[is_usable].dropna()


def design(columns: list[Any]) -> list[np.ndarray]:
    """Return the terms of a model: a number's standard scores, or a category's indicators."""
    terms = []
    for column in columns:
        numbers = as_numbers(column)
        if numbers is None:
            codes, levels = as_codes(column)
            terms += [(codes == k) * 1.0 for k in range(1, len(levels))]
        else:
            terms.append((numbers - numbers.mean()) / (numbers.std() or 1))
    return terms


def shares_of(objects: Labelled, samples: Any) -> np.ndarray:
    """Average the pignistic probabilities in each group of rows, with no table of them all."""
    units = samples.ngroup().reindex(range(len(objects.labels)), fill_value=-1)
    members = row_shares(indicators(units.to_numpy(), samples.ngroups).T.tocsr())
    if objects.partition is None:
        return (members @ indicators(objects.labels, len(objects.names))).toarray()
    focal = objects.partition.focal_sets[1:]  # the first is the empty set
    masses = row_shares(objects.partition.sparse_masses[:, 1:])
    return members @ masses @ (focal / focal.sum(axis=1, keepdims=True))


def share_p_values(
    shares: np.ndarray, tested: list[np.ndarray], others: list[np.ndarray]
) -> np.ndarray:
    """Return the adjusted p-values of moderated F-tests; NaN if the design leaves no test."""
    from scipy import stats  # slow to import

    n, u = shares.shape
    y = np.arcsin(np.sqrt(shares.clip(0, 1)))

    def fit(terms: list[np.ndarray]) -> tuple[np.ndarray, int]:
        x = np.column_stack([np.ones(n), *terms])
        coefficients, _, rank, _ = np.linalg.lstsq(x, y, rcond=1e-10)
        return ((y - x @ coefficients) ** 2).sum(axis=0), n - int(rank)

    squares, dof = fit(tested + others)
    null_squares, null_dof = fit(others)
    if not 0 < dof < null_dof:
        return np.full(u, np.nan)
    own = squares / dof
    # Shares sum to 1, so of the other clusters one tells nothing new.
    spare = dof * max(u - 2, 0)
    lent = _MOST_LENT * spare / (_MOST_LENT + spare)
    variance = np.maximum(own, (dof * own + lent * own.mean()) / (dof + lent))
    ratio = (null_squares - squares) / (null_dof - dof) / variance.clip(1e-12)
    return stats.false_discovery_control(stats.f.sf(ratio, null_dof - dof, dof + lent))
