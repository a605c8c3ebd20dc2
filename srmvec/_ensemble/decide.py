"""Decide the count and the clusters, from the scored partitions of one graph."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from .._features import unsmoothed
from .._graph import Learned
from .._params import Params
from .._utils import (
    Message,
    Option,
    Tree,
    agreement,
    check_whole,
    graph_tree,
    k_means,
    modularity,
    nearest_centers,
    parted_groups,
)
from .._validation import cluster_stability, evidence_of, gaussian_p_value, points_of
from .chart import Peaks, find_peaks, typical_first
from .corrections import corrected
from .ensemble import Ensemble
from .partitioners import rows_for
from .search import FAR_FINER, BasePartition, best_first, ladder_of

_NO_STRUCTURE = 0.3  # the agreement of the best partition, below which there is one cluster
_CURVED = 0.6  # the modularity of the leaves, which is greater only in two or three dimensions
_DECISIVE = 1 / 2  # a lead in score that outweighs all the other partitions together
_NEAR = 1.5  # the ratio within which the partitions of another count have a say on the masses
_MOST_LEVELS = 4
_NEARLY_AS_GOOD = 0.2  # the most by which the score of a level falls short of the best
_NESTED = 2  # the ratio of two merges' costs in Ward's tree, at a nested level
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


# The count


def find_chart(ensemble: Ensemble, params: Params, n_threads: int, progress: bool | None) -> Chart:
    """Return the chart and its count, which do not depend on `n_clusters`."""
    tested = _tested(ensemble, n_threads, progress)
    ranked = best_partitions(ensemble, params, n_threads)
    peaks, labels = _peaks(ensemble, ranked, params.support, params.min_cluster_size, n_threads)
    levels, scores = _levels(labels, tested, ensemble.forest(n_threads).ward)
    # A count that the resolution chose outweighs the others, so its peaks would always stand out.
    has_gap = ranked is tested and peaks.stand_out
    is_clear = has_gap and evidence_of(ensemble.valleys(labels)) != "weak"
    return Chart(*peaks, labels, Counts(levels, scores, is_clear))


def best_partitions(ensemble: Ensemble, params: Params, n_threads: int) -> list[BasePartition]:
    """Return the partitions that decide the count, best first. There is at least one.

    A resolution r aims at the root of r times the usual count, as modularity's own does. It takes
    the partition that scores best, less a penalty for missing that aim. The penalty is convex, so
    the count cannot fall as r rises.
    """
    ranked = _tested(ensemble, n_threads, False)
    if params.resolution == 1:
        return ranked
    size = params.min_cluster_size
    usual = len(_peaks(ensemble, ranked, params.support, size, n_threads)[0].peaks)
    aim = usual * np.sqrt(params.resolution)
    ladder = ladder_of(ensemble.forest(n_threads))
    counts = {*ensemble.search(n_threads), *(count for count in ladder if count < _NEAR * aim)}

    def merit(score: float, count: int) -> float:
        return score - 2 * np.log(count / aim) ** 2

    best = merit(ranked[0].score, usual)
    chosen = ranked
    copies = ensemble.learned.rows_per_landmark
    for partition in (ensemble.at(count, n_threads)[0] for count in sorted(counts)):
        count = int(np.sum(np.bincount(partition.labels, copies) >= size))
        is_towards_aim = count and (count - usual) * (aim - usual) > 0
        if is_towards_aim and merit(partition.score, count) > best:
            best = merit(partition.score, count)
            chosen = _led_by(partition, ranked)
    return chosen


def _tested(ensemble: Ensemble, n_threads: int, progress: bool | None) -> list[BasePartition]:
    """Chart the partitions of all counts, and let a correction of those clusters lead them."""

    def test() -> list[BasePartition]:
        tried = ensemble.search(n_threads, progress).values()
        ranked = best_first(own for some in tried for own in some) or ensemble.at(1, n_threads)
        ranked = _unless_gap_hides(ensemble, ranked, n_threads)
        charted = _peaks(ensemble, ranked, "all", Params.min_cluster_size, n_threads)[1]
        labels = corrected(ensemble, charted * (ranked[0].agreement >= _NO_STRUCTURE), n_threads)
        if agreement(labels, charted) == 1:
            return ranked
        return _led_by(BasePartition(labels, 0.0, 1.0, is_tested=True), ranked)

    return ensemble.once("tested", test)


def _unless_gap_hides(
    ensemble: Ensemble, ranked: list[BasePartition], n_threads: int
) -> list[BasePartition]:
    """Withdraw the bonus for a gap, if valleys part the many finer clusters that would then win.

    Curves keep it, since each of their bends looks like a valley.
    """
    forest = ensemble.forest(n_threads)
    plain = best_first(own._replace(score=own.score - own.bonus) for own in ranked)
    most = FAR_FINER * ranked[0].n_clusters
    if plain[0].n_clusters <= most or modularity(forest.edges, forest.density.leaves) > _CURVED:
        return ranked
    groups = parted_groups(ensemble.valleys(plain[0].labels, n_threads))
    return plain if groups.max() >= most else ranked


def _led_by(leader: BasePartition, ranked: list[BasePartition]) -> list[BasePartition]:
    """Put a partition first, with a score that outweighs all the others together."""
    return [leader._replace(score=ranked[0].score + _DECISIVE), *ranked]


def _peaks(
    ensemble: Ensemble, ranked: list[BasePartition], support: str, min_size: int, n_threads: int
) -> tuple[Peaks, np.ndarray]:
    key = "peaks", len(ranked), ranked[0].labels.tobytes(), support == "graph", min_size
    return ensemble.once(key, lambda: find_peaks(ensemble, ranked, support, min_size, n_threads))


def _levels(
    labels: np.ndarray, ranked: list[BasePartition], ward: Tree
) -> tuple[tuple[int, ...], dict[int, float]]:
    """Follow the chart's count with those that are other answers; and give each count's score.

    All the partitioners find such a count, at a gap in Ward's tree: W cannot say how its components
    nest. Or it scores nearly as well as the best, and better than the counts on either side.
    """
    best: dict[int, BasePartition] = {}
    for partition in ranked:
        best.setdefault(partition.n_clusters, partition)
    best.pop(1, None)
    rising = sorted(best)

    def is_nested(count: int) -> bool:
        costs = ward.costs[::-1][count - 2 : count]
        has_gap = len(costs) == 2 and costs[0] > _NESTED * costs[1]
        return has_gap and best[count].agreement > _SAME_ANSWER

    def is_good(count: int) -> bool:
        place = rising.index(count)
        beside = max(best[other].score for other in rising[max(place - 1, 0) : place + 2])
        return best[count].score >= max(beside, ranked[0].score - _NEARLY_AS_GOOD)

    # Where the tests have corrected the partitions, finer ones are slices of plain clusters.
    finest = ranked[0].n_clusters if ranked[0].is_tested else np.inf
    answers = {int(labels.max()) + 1: labels}
    for count in [*filter(is_nested, best), *filter(is_good, best)]:
        own = best[count].labels
        if count <= finest and all(agreement(own, x) < _SAME_ANSWER for x in answers.values()):
            answers.setdefault(count, own)
    scores = {count: partition.score for count, partition in best.items()}
    return tuple(distinct_counts(answers)[:_MOST_LEVELS]), scores


def distinct_counts(counts: Iterable[int]) -> list[int]:
    """Keep each count that is no near miss of one that was kept before it."""
    kept: list[int] = []
    for count in counts:
        if all(max(count, other) > _SAME_COUNT * min(count, other) for other in kept):
            kept.append(count)
    return kept


def check_count(n_clusters: Any, available: int) -> int:
    """Return `n_clusters` if there are enough objects on the chart to be its centres."""
    if check_whole("n_clusters", n_clusters, 1) > available:
        template = (
            "{}, but at most {} distinct object(s) can be centres: "
            "identical rows count once, and only max_landmarks are charted"
        )
        raise ValueError(Message(template, Option("n_clusters", int(n_clusters)), available))
    return int(n_clusters)


# The clusters of one count


def partitions_at(
    ensemble: Ensemble, count: int, params: Params, n_threads: int
) -> list[BasePartition]:
    """Return the partitions into so many clusters, best first.

    One that reaches the count only by leaving objects alone is passed over. In noise it would score
    best, and make all the others look sure.
    """
    best = _tested(ensemble, n_threads, False)[0]
    found = ensemble.at(count, n_threads)
    own = [each for each in found if 2 * np.sum(np.bincount(each.labels) == 1) < count] or found
    return [best, *own] if best.is_tested and best.n_clusters == count else own


def partitions_near(
    ensemble: Ensemble, count: int, params: Params, n_threads: int
) -> list[BasePartition]:
    """Return the partitions of this count, and those of the counts tried on either side."""
    tried = ensemble.search(n_threads)
    fewer = max((other for other in tried if count / _NEAR <= other < count), default=0)
    more = min((other for other in tried if count < other <= count * _NEAR), default=0)
    own = partitions_at(ensemble, count, params, n_threads)
    return [*own, *tried.get(fewer, []), *tried.get(more, [])]


def choose_centers(ensemble: Ensemble, chart: Chart, params: Params, n_threads: int) -> np.ndarray:
    """Return the rows of the centres: the chart's peaks, or as many as are asked for."""
    rows = ensemble.learned.order.rows
    count = params.n_clusters or len(chart.peaks)
    if count == len(chart.peaks):
        return rows[chart.peaks]
    labels = partitions_at(ensemble, count, params, n_threads)[0].labels
    ranked_rows = rows[chart.ranking]
    return ranked_rows[np.isin(ranked_rows, centers_for(ensemble, chart, labels))]


def centers_for(ensemble: Ensemble, chart: Chart, labels: np.ndarray) -> np.ndarray:
    """Return the row of each cluster's highest peak, or else of its most typical member."""
    candidates = np.append(chart.peaks, typical_first(ensemble, labels))
    centers = candidates[np.unique(labels[candidates], return_index=True)[1]]
    return ensemble.learned.order.rows[centers]


def labels_for(
    ensemble: Ensemble, chart: Chart, rows: np.ndarray, params: Params, n_threads: int
) -> np.ndarray:
    """Return the landmarks' clusters, of which cluster k has its centre in rows[k].

    They are the chart's; or the best partition with one centre in each; or else come of k-means.
    """
    centers = stand_ins(ensemble.learned, rows)
    if np.array_equal(np.sort(centers), np.sort(chart.peaks)):
        return np.argsort(chart.labels[centers])[chart.labels]
    for partition in partitions_at(ensemble, len(centers), params, n_threads):
        own = partition.labels[centers]
        if len(np.unique(own)) == len(centers):
            return np.argsort(own)[partition.labels]
    z = rows_for(ensemble.forest(n_threads), len(centers))
    return k_means(z, nearest_centers(z, centers), pinned=centers)


def stand_ins(learned: Learned, rows: np.ndarray) -> np.ndarray:
    """Return the landmark that each row is, or else the free one that it draws on most."""
    objects = learned.order.positions[rows]
    m = learned.features.n_landmarks
    if len(objects) > m:
        raise ValueError(f"there are {len(objects)} centres but {m} landmarks: raise max_landmarks")
    found = objects.copy()
    taken = np.isin(np.arange(m), objects)
    for i in np.flatnonzero(objects >= m):
        weights = learned.graph.links[objects[[i]]].toarray()[0]
        found[i] = np.where(taken, -1, weights).argmax()
        taken[found[i]] = True
    return found


# What is said of the clusters


def linkage_of(ensemble: Ensemble, labels: np.ndarray) -> np.ndarray:
    """Join the landmarks' clusters by the density of their links, in SciPy's linkage format.

    The height of a merge is log(1 + 1/r), where r is that density over a random graph's.
    """
    edges = ensemble.learned.graph.edges
    tree = graph_tree(edges, labels, ensemble.coordinates(), by_density=True)
    heights = np.maximum.accumulate(np.log1p(-1 / tree.costs))
    node = np.arange(tree.n_leaves)
    size = np.ones(tree.n_leaves)
    merges = tree.pairs.copy()
    sizes = np.empty(len(merges))
    for step, (kept, absorbed) in enumerate(tree.pairs):
        merges[step] = node[[kept, absorbed]]
        sizes[step] = size[kept] = size[kept] + size[absorbed]
        node[kept] = tree.n_leaves + step
    return np.column_stack([np.sort(merges), heights, sizes])


def stability_of(
    ensemble: Ensemble, labels: np.ndarray, own_count: int, n_threads: int
) -> np.ndarray:
    """Say how well each cluster survives resampling. `own_count` is the count that scores best."""
    learned = ensemble.learned
    z = ensemble.embedding(n_threads)
    seed = learned.params.random_state
    return cluster_stability(learned.graph.edges, z, labels, own_count, seed, n_threads)


def p_value_of(ensemble: Ensemble) -> float:
    """Test the landmarks against one Gaussian; NaN for a precomputed matrix."""
    if (points := ensemble.points()) is None:
        return np.nan
    features = ensemble.learned.features
    seed = ensemble.learned.params.random_state
    if features.link_say:  # smoothed noise is tighter than a Gaussian sample
        points = points_of(unsmoothed(features, features.n_landmarks), seed, 1)
    x = points.testable(np.arange(len(points.x)))
    return gaussian_p_value(x, seed)
