"""Try the partitioners at rising counts, for as long as their draws score well."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from .._utils import in_threads, progress_bar
from .diffusion import MOST_SPECTRAL
from .partitioners import PARTITIONERS, finer_than_leaves, rows_for
from .scores import CHANCE_GAP, Rivals, scores_of
from .sources import Sources

_STEP = 1.2  # from one count that is tried to the next, as a ratio
HOPELESS = 0.35  # below the best score, where the search stops and no count is a level
_REFINED = 3  # best counts, beside which further counts are tried
_ALWAYS_TRIED = 100  # a count
_FURTHEST = 1.5  # times the best count. Beyond both, the scores must be rising


class BasePartition(NamedTuple):
    """A partition of the landmarks, its score, and its agreement with the others of its count.

    One that `is_tested` comes from the tests of evidence, not from a partitioner.
    """

    labels: np.ndarray
    score: float
    agreement: float
    is_tested: bool = False

    @property
    def n_clusters(self) -> int:
        """The number of clusters."""
        return int(self.labels.max()) + 1


Search = dict[int, list[BasePartition]]  # the draws of each count that was tried, best first


def draws_at(sources: Sources, count: int) -> list[BasePartition]:
    """Return the draws that have `count` clusters, best first. There is at least one."""
    if count == 1:
        return [BasePartition(np.zeros(len(sources.coordinates), np.intp), 0.0, 1.0)]
    if count > sources.most_clusters:
        partitions = [finer_than_leaves(sources, count)]
    else:
        z = rows_for(sources, count)
        partitions = [partitioner(sources, count, z) for partitioner in PARTITIONERS]
    rivals = Rivals(sources, count, partitions)
    scores = scores_of(rivals).tolist()
    draws = map(BasePartition, partitions, scores, rivals.agreements.tolist())
    return sorted(
        (draw for draw in draws if draw.n_clusters == count), key=lambda draw: -draw.score
    )


def search_counts(sources: Sources, n_threads: int, progress: bool | None) -> Search:
    """Return the draws of every count that is worth trying."""
    tried: Search = {}
    for counts in progress_bar(_rounds(sources, tried), "Counting", progress):
        new = sorted({*counts} - {*tried}, reverse=True)
        found = in_threads(lambda count: draws_at(sources, count), new, n_threads)
        tried.update(zip(new, found, strict=True))
    return tried


def by_score(tried: Search) -> list[BasePartition]:
    """List the draws of all counts, best first."""
    draws = [draw for count in sorted(tried) for draw in tried[count]]
    return sorted(draws, key=lambda draw: -draw.score)


def _rounds(sources: Sources, tried: Search) -> Iterator[Iterable[int]]:
    """Yield the counts of a ladder, then of the tree's widest gaps, then those beside the best."""
    most = min(sources.most_clusters, len(sources.coordinates) // 2)
    if most < 2:
        return
    ladder = _ladder(most)
    yield [count for count in ladder if count <= MOST_SPECTRAL]
    while (higher := [count for count in ladder if count not in tried]) and _is_promising(tried):
        yield higher[:2]
    gaps = sources.density_gaps[2 : most + 1]
    widest = np.argsort(-gaps, kind="stable")[:2]
    yield (2 + widest[gaps[widest] > CHANCE_GAP]).tolist()
    best, *others = _best_counts(tried)[:_REFINED]
    yield _beside(tried, [best, *(count for count in others if count <= MOST_SPECTRAL)])
    yield _beside(tried, _best_counts(tried)[:1])


def _best_counts(tried: Search) -> list[int]:
    return sorted(tried, key=lambda count: -tried[count][0].score)


def _beside(tried: Search, counts: list[int]) -> list[int]:
    """List the counts that lie halfway from each of `counts` to the next that were tried."""
    halfway = []
    for count in counts:
        lower = max((other for other in tried if other < count), default=count)
        higher = min((other for other in tried if other > count), default=count)
        halfway += [count - (count - lower) // 2, count + (higher - count) // 2]
    return halfway


def _ladder(most: int) -> list[int]:
    """List counts from 2 to `most`: every small one, and then a constant ratio apart."""
    counts = [2]
    while counts[-1] < most:
        counts.append(min(max(int(_STEP * counts[-1]), counts[-1] + 1), most))
    return counts


def _is_promising(tried: Search) -> bool:
    """Say whether higher counts than those tried might yet score well."""
    best = by_score(tried)[0]
    before, last = (tried[count][0].score for count in sorted(tried)[-2:])
    is_far = max(tried) > max(_ALWAYS_TRIED, _FURTHEST * best.n_clusters)
    return last > best.score - HOPELESS and (last > before or not is_far)
