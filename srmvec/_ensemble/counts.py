"""The counts that the data support: the chart's own, and other levels that differ from it."""

from collections.abc import Iterable, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from .._utils import Tree, agreement
from .chart import Peaks
from .search import HOPELESS, BasePartition

_MOST_LEVELS = 4
_NESTED = 0.9  # the log ratio of two merges' costs in Ward's tree, at a nested level
_SAME_ANSWER = 0.75  # the adjusted Rand index at which two partitions are one level
_SAME_COUNT = 1.1  # the ratio within which two counts are near misses of each other


class Counts(NamedTuple):
    """The supported counts and each count's score, best first; and whether the peaks stand out."""

    levels: tuple[int, ...]
    scores: dict[int, float]
    has_gap: bool

    def at_least(self, count: int) -> "Counts":
        """Drop the levels that have no room for so many known classes."""
        levels = tuple(level for level in self.levels if level >= count) or (count,)
        return Counts(levels, self.scores, self.has_gap and levels[0] == self.levels[0])

    def supports(self, count: int) -> bool:
        """Say whether a count is a level, or a near miss of one."""
        return any(distinct_counts([level, count]) == [level] for level in self.levels)


class Chart(NamedTuple):
    """The `Peaks`, the landmarks' labels that follow them, and the counts that are supported."""

    pos: np.ndarray
    sep: np.ndarray
    ranking: np.ndarray
    peaks: np.ndarray
    labels: np.ndarray
    counts: Counts


def counts_of(
    chart: Peaks, labels: np.ndarray, draws: Sequence[BasePartition], ward: Tree, finest: float
) -> Counts:
    """Follow the chart's count with those of draws, up to `finest`, that are other answers.

    Such a draw scores nearly as well as the best, and better than the counts on either side. Or
    all the partitioners find it, at a gap in Ward's tree: W cannot say how its components nest.
    """
    best = {draw.n_clusters: draw for draw in reversed(draws)}
    best.pop(1, None)
    scores = {count: best[count].score for count in sorted(best, key=lambda k: -best[k].score)}
    answers = {len(chart.peaks): labels}
    maxima = _local_maxima(scores)
    for count in scores:
        is_good = count in maxima and scores[count] > max(scores.values()) - HOPELESS
        is_nested = best[count].agreement > _SAME_ANSWER and _gap(ward, count) > _NESTED
        if count > finest or not (is_good or is_nested):
            continue
        if all(agreement(best[count].labels, x) < _SAME_ANSWER for x in answers.values()):
            answers.setdefault(count, best[count].labels)
    return Counts(tuple(distinct_counts(answers)[:_MOST_LEVELS]), scores, _has_gap(chart))


def distinct_counts(counts: Iterable[int]) -> list[int]:
    """Keep each count that is no near miss of one that was kept before it."""
    kept: list[int] = []
    for count in counts:
        if all(max(count, other) > _SAME_COUNT * min(count, other) for other in kept):
            kept.append(count)
    return kept


def _local_maxima(scores: dict[int, float]) -> list[int]:
    """List the counts that score above the next lower and higher."""
    rising = sorted(scores)
    padded = np.pad([scores[count] for count in rising], 1, constant_values=-np.inf)
    is_maximum = padded[1:-1] >= np.maximum(padded[:-2], padded[2:])
    return list(compress(rising, is_maximum))


def _gap(ward: Tree, count: int) -> float:
    """Return the log of how much more the merge after `count` clusters costs than that before."""
    costs = ward.costs[::-1][count - 2 : count]
    return float(-np.diff(np.log(np.maximum(costs, 1e-12))).sum())


def _has_gap(chart: Peaks) -> bool:
    """Say whether Sep leaves half its range empty below the peaks, among objects as high."""
    is_high = chart.pos >= chart.pos[chart.peaks].min() / 2
    is_high[chart.peaks] = False
    return bool(2 * (chart.sep[chart.peaks].min() - chart.sep[is_high].max(initial=0)) > 1)
