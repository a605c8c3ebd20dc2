"""Score the partitions, and try rising counts for as long as they score well."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from .._utils import agreements, in_threads, inside_weights, modularities, progress_bar
from .partitioners import Forest, partitions_into

_CLEAR_LEAD = 0.1  # in score, by which a count leaves another little say on the chart
FAR_FINER = 3  # times the count at a gap, beyond which the gap may hide clusters
_STEP = 1.2  # from one count that is tried to the next, as a ratio
_ALWAYS_TRIED = 10  # counts
_DEAR = 0.25  # the share of W inside the leaves in many dimensions, where no cut is cheap
_MANY = 8  # clusters, among which a gap of 1 in the tree's log densities is no longer chance


class BasePartition(NamedTuple):
    """A partition of the landmarks, its score, and its agreement with the others of its count.

    `bonus` is the part of the score that is for a gap. One that `is_tested` comes from the tests of
    evidence, not from a partitioner.
    """

    labels: np.ndarray
    score: float
    agreement: float
    bonus: float = 0.0
    is_tested: bool = False

    @property
    def n_clusters(self) -> int:
        """The number of clusters."""
        return int(self.labels.max()) + 1


Search = dict[int, list[BasePartition]]  # the partitions of each count that was tried, best first


def scored(forest: Forest, partitions: list[np.ndarray], gap: float) -> list[BasePartition]:
    """Score the partitions of one count, as modularity + (1 / 2 + gap) * agreement.

    Modularity asks for clusters that hold W's links. Its resolution is a half, since at 1 it cuts
    up a large cluster beside small ones. Agreement is the mean adjusted Rand index with the other
    partitions, as unlike methods agree where the data hold clusters. It is the noisier term, and
    counts half; but more at a gap (see `gaps_of`), which counts only as far as they all find it.
    """
    agreement = (agreements(partitions).sum(axis=1) - 1) / max(len(partitions) - 1, 1)
    scores = modularities(forest.edges, partitions, resolution=1 / 2) + (1 / 2 + gap) * agreement
    bonuses = (gap * agreement).tolist()
    return list(map(BasePartition, partitions, scores.tolist(), agreement.tolist(), bonuses))


def gaps_of(forest: Forest) -> dict[int, float]:
    """Return the score's last term, for the counts at which W nearly falls apart.

    Along a curve every cut is cheap, so modularity prefers many pieces to the whole. The term is
    earned where the tree's next cut goes through far denser links than its last. It counts as far
    as cuts are cheap: by the share of W that even the tree's leaves keep inside. Further cuts
    could gain under 1 / count, so it needs no more than that and a clear lead. With more, the
    first gap would hide any finer one.
    """
    tree = forest.density
    volumes = np.bincount(tree.leaves, forest.edges.sum(axis=1)) + 1e-9
    inside = np.bincount(tree.leaves, inside_weights(forest.edges, tree.leaves))
    through_a_leaf = np.median(inside / volumes**2) / 2 * volumes.sum()
    densities = np.append(-tree.costs[::-1], through_a_leaf)
    gaps = np.diff(np.log(densities + 1e-9))
    counts = 2 + np.arange(len(gaps))
    by_chance = np.clip(_MANY / counts, 1, 2)  # few cuts leave wide gaps
    cheapness = max(inside.sum() / volumes.sum() - _DEAR, 0)
    terms = np.minimum(np.minimum(gaps - by_chance, 1) * cheapness, 1 / counts + _CLEAR_LEAD)
    return {count: term for count, term in enumerate(terms.tolist(), 2) if term > 0}


def scored_at(forest: Forest, gaps: dict[int, float], count: int) -> list[BasePartition]:
    """Return the partitions that have `count` clusters, best first. There is at least one."""
    if count == 1:
        return [BasePartition(np.zeros(len(forest.coordinates), np.intp), 0.0, 1.0)]
    partitions = scored(forest, partitions_into(forest, count), gaps.get(count, 0))
    return best_first(own for own in partitions if own.n_clusters == count)


def best_first(partitions: Iterable[BasePartition]) -> list[BasePartition]:
    """Sort partitions by their scores."""
    return sorted(partitions, key=lambda partition: -partition.score)


def search_counts(forest: Forest, n_threads: int, progress: bool | None) -> Search:
    """Return the partitions of every count that is worth trying."""
    gaps = gaps_of(forest)
    tried: Search = {}
    for counts in progress_bar(_rounds(ladder_of(forest), gaps, tried), "Counting", progress):
        new = sorted({*counts} - {*tried}, reverse=True)
        found = in_threads(lambda count: scored_at(forest, gaps, count), new, n_threads)
        tried.update(zip(new, found, strict=True))
    return dict(sorted(tried.items()))


def ladder_of(forest: Forest) -> list[int]:
    """List the counts that the trees allow: every small one, and then a constant ratio apart."""
    most = min(forest.most_clusters, len(forest.coordinates) // 2)
    counts = [1]
    while counts[-1] < most:
        counts.append(min(max(int(_STEP * counts[-1]), counts[-1] + 1), most))
    return counts[1:]


def _rounds(ladder: list[int], gaps: dict[int, float], tried: Search) -> Iterator[list[int]]:
    """Yield counts of the ladder, then those with a gap, and last those beside the best."""

    def score(count: int) -> float:
        return tried[count][0].score

    def plain(count: int) -> float:
        return score(count) - tried[count][0].bonus

    def modularity(count: int) -> float:
        return max(own.score - own.agreement / 2 - own.bonus for own in tried[count])

    if not ladder:
        return
    yield ladder[:_ALWAYS_TRIED]
    while higher := [count for count in ladder if count not in tried]:
        # Agreement can dip between two levels, so the search goes on while the modularity rises.
        before, last = sorted(tried)[-2:]
        is_hopeless = score(last) < max(map(plain, tried)) - _CLEAR_LEAD
        if is_hopeless and modularity(last) < modularity(before):
            break
        yield higher[:2]
    yield [count for count in gaps if count <= ladder[-1]]
    for _ in range(2):
        best = max(tried, key=score)
        if (finer := max(tried, key=plain)) > FAR_FINER * best:  # the bonus may yet be withdrawn
            best = finer
        lower = max((count for count in tried if count < best), default=best)
        upper = min((count for count in tried if count > best), default=best)
        yield [best - (best - lower) // 2, best + (upper - best) // 2]
