"""Find the groups that valleys in single columns part, and each column's spread within them."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward
from scipy.special import entr

from ..._utils import VALLEY_LEVEL, valley_p_values

PANEL = 10  # columns. In fewer, proportions say little, and clusters can be sought in all at once
_RUN = 8  # neighbouring values, whose span measures the density where they lie
_DIP = 5  # how many times thinner than on both sides they must lie, for a column to be tested
_MOST_COLUMNS = 4  # that are tested. Groups that show in more columns survive z-scores anyway
_MOST_GROUPS = 24  # that are sought in a sample
_FAR_GAP = 0.7  # of a column's range. A long tail seldom leaves three values beyond such a gap
_ATOM = 0.8  # the share of a mode that one value must hold for the mode to be just that value


def find_groups(values: np.ndarray, ranked: np.ndarray) -> np.ndarray:
    """Part the objects at the valleys in single columns. All get 0 if there is none.

    `ranked` has each column's values, rising, as a row.
    """
    n, d = values.shape
    groups = np.zeros(n, np.intp)
    if n <= _RUN * 2 or not d:
        return groups
    for column, cut in islice(_far_groups(ranked), _MOST_COLUMNS):
        groups = np.unique(groups * n + (values[:, column] > cut), return_inverse=True)[1]
    steps = _usual_steps(ranked)
    depths = _deepest_dips(ranked, steps)
    for column in np.argsort(-depths, kind="stable")[:_MOST_COLUMNS]:
        # Beside a column with modes, another gets the benefit of the doubt. Were its modes missed,
        # the first alone would be stretched, and a grid of clusters would fall into rows.
        is_second = groups.any() and d <= PANEL
        if depths[column] > _DIP or is_second:
            level = np.inf if is_second else VALLEY_LEVEL / d
            modes = _modes(values[:, column], steps[column], level)
            groups = np.unique(groups * n + modes, return_inverse=True)[1]
    return _refined(values, groups) if groups.any() and 1 < d <= PANEL else groups


def deviations_within(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return each column's pooled standard deviation within the groups."""
    members = np.eye(groups.max() + 1)[groups]
    peaks = np.maximum(np.abs(values).max(axis=0), 1e-300)
    residuals = values / peaks
    residuals -= (members.T @ residuals / members.sum(axis=0)[:, None])[groups]
    squares = np.einsum("ij,ij->j", residuals, residuals)
    return peaks * np.sqrt(squares / max(len(groups) - members.shape[1], 1))


def _far_groups(ranked: np.ndarray) -> Iterator[tuple[int, float]]:
    """Yield each column whose range is mostly one gap, and the value below that gap.

    A rare group has too few members in a sample to show a dip, yet it can make its column as wide
    as it likes. It needs three distinct values, so that an outlier or a code is no group.
    """
    gaps = np.diff(ranked, axis=1)
    for column in np.flatnonzero(gaps.max(axis=1) > _FAR_GAP * gaps.sum(axis=1)).tolist():
        widest = gaps[column].argmax()
        sides = gaps[column, :widest], gaps[column, widest + 1 :]
        if min(map(np.count_nonzero, sides)) >= 2:
            yield column, ranked[column, widest]


def _usual_steps(ranked: np.ndarray) -> np.ndarray:
    """Return the median step between each row's distinct values."""
    steps = np.diff(ranked, axis=1)
    steps.sort(axis=1)
    ties = np.count_nonzero(steps == 0, axis=1)
    return steps[np.arange(len(steps)), (ties + steps.shape[1] - 1) // 2]


def _deepest_dips(ranked: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Say how many times wider some run of a row's values is than runs on both sides of it."""
    spans = ranked[:, _RUN:] - ranked[:, :-_RUN]
    spans += steps[:, None] + 1e-300  # so that ties are not infinitely dense
    tightest = np.minimum.accumulate(spans, axis=1)
    np.maximum(tightest, np.minimum.accumulate(spans[:, ::-1], axis=1)[:, ::-1], out=tightest)
    spans /= tightest
    return spans.max(axis=1)


def _modes(column: np.ndarray, step: float, level: float) -> np.ndarray:
    """Cut a column into its modes, if a valley parts any two of them.

    Not every cut must be a valley, since a small group has too few members in a sample to show one.
    """
    rng = np.random.default_rng(0)
    # The gaps between the values of a rating are no valleys, so each value is spread over its step.
    dithered = (column - column.min() + step * rng.random(len(column))) / np.ptp(column)
    cuts = min(_merged_runs(np.sort(dithered)), key=lambda found: found[0])[1]
    labels = np.searchsorted(cuts, dithered)
    if not labels.any() or _has_atom(column, labels):
        return np.zeros_like(labels)
    shuffled = rng.permutation(len(column))
    return labels * (valley_p_values(dithered[shuffled, None], labels[shuffled]).min() < level)


def _merged_runs(rising: np.ndarray) -> Iterator[tuple[float, np.ndarray]]:
    """Cut at the widest gaps, and merge neighbours by Ward's rule. Yield each cost and its cuts."""
    n = len(rising)
    widest = np.argsort(-np.diff(rising), kind="stable")[: min(_MOST_GROUPS, n // 2)]
    bounds = np.union1d(widest + 1, [0, n])
    centred = rising - rising.mean()
    sums = np.append(0, np.cumsum(centred))
    while True:
        sizes = np.diff(bounds)
        means = np.diff(sums[bounds]) / sizes
        squares = max(centred @ centred - sizes @ means**2, 1e-300)
        yield _cost(np.sqrt([squares / (n - len(sizes))]), sizes), rising[bounds[1:-1] - 1]
        if len(sizes) == 1:
            return
        losses = np.diff(means) ** 2 / (1 / sizes[1:] + 1 / sizes[:-1])
        bounds = np.delete(bounds, losses.argmin() + 1)


def _refined(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return the groups, or a cut of Ward's tree on the z-scores if that fits better.

    Clusters scattered over a plane may line up in rows by chance. Those rows are not the groups.
    """
    whole = deviations_within(values, np.zeros_like(groups))
    scores = (values - values[0])[:, whole > 0] / whole[whole > 0]
    tree = ward(scores)
    counts = range(2, min(_MOST_GROUPS, len(values) // _RUN) + 1, 2)
    rivals = [groups, *(fcluster(tree, count, "maxclust") - 1 for count in counts)]
    return min(rivals, key=lambda own: _cost(deviations_within(scores, own), np.bincount(own)))


def _cost(deviations: np.ndarray, sizes: np.ndarray) -> float:
    """Say how badly Gaussians fit the groups if they share these deviations, in any units.

    This is the negative log-likelihood of an object and its group, with Schwarz's penalty.
    """
    n = sizes.sum()
    penalty = len(sizes) * (len(deviations) + 1) * np.log(n) / (2 * n)
    return float(np.log(np.maximum(deviations, 1e-300)).sum() + entr(sizes / n).sum() + penalty)


def _has_atom(column: np.ndarray, labels: np.ndarray) -> bool:
    """Say whether one repeated value, such as 0 for none, makes a mode, which then has no width."""
    modes = (column[labels == label] for label in range(labels.max() + 1))
    return any(len(own) > _RUN and np.mean(own == np.median(own)) > _ATOM for own in modes)
