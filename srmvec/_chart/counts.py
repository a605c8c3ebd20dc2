"""The counts that the data support: the chart's own, and other levels that differ from it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from .._distance import Draw
from .._linalg import agreement
from .chart import Chart

_MOST_LEVELS = 4
_LEVEL_MARGIN = 0.35  # below the best score
_REPRODUCED = 0.85  # the agreement of the partitioners that makes a level, whatever its score
_CLEAR_LEAD = 0.08  # over the counts on either side, which such a level needs too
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


def counts_of(chart: Chart, labels: np.ndarray, draws: Sequence[Draw], finest: float) -> Counts:
    """Follow the chart's count with those of draws, up to `finest`, that are other answers.

    Such a draw scores better than the counts on either side. It also scores nearly as well as the
    best, or all the partitioners find it.
    """
    best = {draw.n_clusters: draw for draw in reversed(draws)}
    best.pop(1, None)
    scores = {count: best[count].score for count in sorted(best, key=lambda k: -best[k].score)}
    answers = {len(chart.peaks): labels}
    for count, lead in _leads(scores).items():
        is_good = lead >= 0 and scores[count] > max(scores.values()) - _LEVEL_MARGIN
        is_reproduced = lead > _CLEAR_LEAD and best[count].agreement > _REPRODUCED
        is_new = all(agreement(best[count].labels, x) < _SAME_ANSWER for x in answers.values())
        if count <= finest and is_new and (is_good or is_reproduced):
            answers.setdefault(count, best[count].labels)
    return Counts(tuple(distinct_counts(answers)[:_MOST_LEVELS]), scores, _has_gap(chart))


def distinct_counts(counts: Iterable[int]) -> list[int]:
    """Keep each count that is no near miss of one that was kept before it."""
    kept: list[int] = []
    for count in counts:
        if all(max(count, other) > _SAME_COUNT * min(count, other) for other in kept):
            kept.append(count)
    return kept


def _leads(scores: dict[int, float]) -> dict[int, float]:
    """Say, in the order given, how far each count scores above the next lower and higher."""
    rising = sorted(scores)
    padded = np.pad([scores[count] for count in rising], 1, constant_values=-np.inf)
    leads = padded[1:-1] - np.maximum(padded[:-2], padded[2:])
    return {count: leads[rising.index(count)] for count in scores}


def _has_gap(chart: Chart) -> bool:
    """Say whether Sep leaves half its range empty below the peaks, among objects as high."""
    is_high = chart.pos >= chart.pos[chart.peaks].min() / 2
    is_high[chart.peaks] = False
    return bool(2 * (chart.sep[chart.peaks].min() - chart.sep[is_high].max(initial=0)) > 1)
