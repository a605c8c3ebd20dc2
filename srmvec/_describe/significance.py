"""SciPy's tests of whether a column differs between the clusters. It is slow to import."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

_ROUNDS = (999, 9_999, 99_999)  # of shuffles
_ENOUGH_AS_EXTREME = 20  # shuffles, with which a p-value is known to about a fifth
_MOST_SHUFFLED = 6e7  # values in a later round, which take about two seconds
_BATCH_ENTRIES = 1 << 20


class Test(NamedTuple):
    """A p-value, and the name of the test that gave it."""

    p_value: float
    name: str | None


NO_TEST = Test(np.nan, None)


def categories_test(codes: np.ndarray, labels: np.ndarray) -> Test:
    """Test a table of categories by clusters; by shuffling, if it fails Cochran's rule."""
    from scipy import stats

    table = stats.contingency.crosstab(labels, codes).count
    if min(table.shape) < 2:
        return NO_TEST
    test = stats.chi2_contingency(table)
    expected = test.expected_freq
    if expected.min() >= 1 and (expected >= 5).mean() >= 0.8:
        return Test(float(test.pvalue), "chi-squared")

    def statistic(tables: np.ndarray) -> np.ndarray:
        return ((tables - expected.ravel()) ** 2 / expected.ravel()).sum(axis=-1)

    def shuffled(count: int, rng: np.random.Generator) -> np.ndarray:
        tables = stats.random_table(table.sum(axis=1), table.sum(axis=0), seed=rng)
        return tables.rvs(count).reshape(count, -1)

    # Every column of a wide table of metadata may come this way, so the last round is spared.
    p_value = shuffled_p_value(table.ravel(), shuffled, statistic, _ROUNDS[:2])
    return Test(p_value, "chi-squared by permutation")


def numbers_test(codes: np.ndarray, labels: np.ndarray) -> Test:
    """Test numbers, given as their places among the distinct values. Two values are categories."""
    from scipy.stats import kruskal

    groups = [codes[labels == k] for k in np.unique(labels)]
    if codes.max() < 2 or len(groups) < 2:
        return categories_test(codes, labels)
    return Test(float(kruskal(*groups).pvalue), "Kruskal-Wallis")


def shuffled_p_value(
    observed: np.ndarray,
    shuffled: Callable[[int, np.random.Generator], np.ndarray],
    statistic: Callable[[np.ndarray], np.ndarray],
    rounds: tuple[int, ...] = _ROUNDS,
) -> float:
    """Return the share of shuffles whose statistic is as great. A small one gets more shuffles."""
    from scipy.stats import monte_carlo_test

    rng = np.random.default_rng(0)
    p_value = 0.0
    for count in rounds:
        if p_value and count * len(observed) > _MOST_SHUFFLED:
            break
        p_value = monte_carlo_test(
            observed,
            lambda size: shuffled(size[0], rng),
            lambda rows, axis: statistic(rows),
            vectorized=True,
            n_resamples=count,
            batch=max(_BATCH_ENTRIES // len(observed), 1),
            alternative="greater",
        ).pvalue
        if p_value * count >= _ENOUGH_AS_EXTREME:
            break
    return float(p_value)


def p_words(p_value: float) -> str:
    """Write a p-value to two figures."""
    return "p < 1e-300" if p_value < 1e-300 else f"p = {p_value:.2g}"
