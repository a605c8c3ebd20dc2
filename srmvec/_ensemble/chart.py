"""The distance d of two objects, and the Sep-Pos chart whose peaks are the centres.

d is the weighted share of the partitions that part two objects. Many partitions have a say, so a
border is drawn if most of the good ones draw it, whichever of them happens to score best.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._kernels.together import nearest_earlier, sum_followers
from .._utils import (
    cluster_means,
    inside_weights,
    mean_directions,
    nearest_prototypes,
    short_slices,
)
from .ensemble import Ensemble
from .search import BasePartition

TEMPERATURE = 0.05  # a partition that scores this much less has 1/e of the weight
_MOST_PARTITIONS = 48  # that have a say


class Distance(NamedTuple):
    """d, which is never stored as a matrix.

    Objects that no partition parts are one point. `points` has each landmark's point, and column i
    of `labels` has point i's cluster in each partition. The partitions' `weights` sum to 1.
    """

    labels: np.ndarray
    weights: np.ndarray
    points: np.ndarray

    @classmethod
    def of(cls, partitions: Sequence[BasePartition]) -> "Distance":
        """Weigh partitions, which come best first, by a softmax of their scores."""
        scores = np.array([partition.score for partition in partitions[:_MOST_PARTITIONS]])
        weights = np.exp((scores - scores[0]) / TEMPERATURE)
        weights = weights[weights > 1 / _MOST_PARTITIONS**2]
        labels = np.array([partition.labels for partition in partitions[: len(weights)]], np.intc)
        points = np.zeros(labels.shape[1], np.intp)
        for own in labels:
            cells = points * (own.max() + 1) + own
            _, firsts, points = np.unique(cells, return_index=True, return_inverse=True)
        weights /= weights.sum()
        return cls(labels.take(firsts, axis=1), weights.astype(np.float32), points)

    def followers(self, copies: np.ndarray, n_threads: int) -> np.ndarray:
        """Sum (1 - d)^4 over all objects, for each landmark. Each stands for so many `copies`."""
        sizes = np.bincount(self.points, copies).astype(np.float32)
        sums = np.empty(len(sizes))
        for part in short_slices(len(sizes), 2 * self.labels.size):
            sum_followers(self.labels, self.weights, sizes, part.start, part.stop, sums, n_threads)
        return sums[self.points]

    def nearest_before(
        self, points: np.ndarray, n_candidates: int, n_threads: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each point's greatest 1 - d with an earlier one, and the first place that has it.

        Only the first `n_candidates` of `points` are compared with.
        """
        labels = self.labels.take(points, axis=1)
        together = np.zeros(len(points), np.float32)
        nearest = np.zeros(len(points), np.intp)
        for part in short_slices(len(points), 2 * n_candidates * len(labels)):
            span = n_candidates, part.start, part.stop
            nearest_earlier(labels, self.weights, *span, together, nearest, n_threads)
        return together, nearest


class Peaks(NamedTuple):
    """The landmarks' Pos and Sep; the landmarks by falling Pos x Sep; and the peaks among them."""

    pos: np.ndarray
    sep: np.ndarray
    ranking: np.ndarray
    peaks: np.ndarray

    @classmethod
    def of(
        cls, pos: np.ndarray, sep: np.ndarray, by_pos: np.ndarray, is_peak: np.ndarray
    ) -> "Peaks":
        """Rank the landmarks. Ties keep the order `by_pos`."""
        ranking = by_pos[np.argsort(-(pos * sep)[by_pos], kind="stable")]
        return cls(pos, sep, ranking, ranking[is_peak[ranking]])

    @property
    def stand_out(self) -> bool:
        """Whether Sep leaves half its range empty below the peaks, among objects as high."""
        is_high = self.pos >= self.pos[self.peaks].min() / 2
        is_high[self.peaks] = False
        return bool(self.sep[self.peaks].min() - self.sep[is_high].max(initial=0) > 1 / 2)


def find_peaks(
    ensemble: Ensemble,
    partitions: Sequence[BasePartition],
    support: str,
    min_size: int,
    n_threads: int,
) -> tuple[Peaks, np.ndarray]:
    """Chart the landmarks, and label each with its nearest peak. The partitions come best first.

    A peak is parted from every object of higher Pos by most of the partitions, and has followers.
    """
    copies = ensemble.learned.rows_per_landmark
    is_linked = np.diff(ensemble.learned.graph.edges.indptr) > 0
    copies = copies * (is_linked | (copies > 1))  # lone objects make no cluster together
    partitions = [own for own in partitions if _is_coarse_enough(own.labels, copies, min_size)]
    partitions = partitions or ensemble.at(1, n_threads)
    distance = Distance.of(partitions)
    followers = distance.followers(copies, n_threads)
    # With fuzzy borders a cluster has fewer followers than members, so its size is checked below.
    has_followers = followers > min_size / 2
    evidence = _in_graph(ensemble, distance) * has_followers if support == "graph" else followers
    # Each supporter gives the mass 1 - exp(-its evidence), and Dempster's rule adds the exponents.
    pos = -np.expm1(-evidence / max(evidence.mean(), 1e-9))
    by_pos = typical_first(ensemble, partitions[0].labels)
    by_pos = by_pos[np.argsort(-pos[by_pos], kind="stable")]
    sep = _separation(distance, by_pos, n_threads)

    peaks = by_pos[(sep[by_pos] > 1 / 2) & has_followers[by_pos]]
    while len(peaks) > 1:
        labels = _followed(ensemble, distance, peaks, n_threads)
        n_small = np.count_nonzero(np.bincount(labels, copies) < min_size)
        if not n_small:
            break
        peaks = peaks[: max(len(peaks) - (n_small + 1) // 2, 1)]  # the rectangle's floor rises
    else:
        peaks = by_pos[:1]
        labels = np.zeros(len(pos), np.intp)
    found = Peaks.of(pos, sep, by_pos, np.isin(np.arange(len(pos)), peaks))
    return found, np.argsort(labels[found.peaks])[labels]


def typical_first(ensemble: Ensemble, labels: np.ndarray) -> np.ndarray:
    """Order the landmarks by their distance to their cluster's mean.

    Those with most of their links in other clusters come last. So do those that lack a view: what
    stands in for it is a mean, and looks more central than it has earned.
    """
    features = ensemble.learned.features
    coordinates = ensemble.coordinates()
    distances = np.linalg.norm(coordinates - cluster_means(coordinates, labels)[labels], axis=1)
    links = ensemble.learned.graph.transitions > 0
    is_on_border = 2 * inside_weights(links, labels) <= np.diff(links.indptr)
    lacking = ~features.present(slice(len(labels))) @ features.measured.weights
    return np.lexsort((distances, lacking, is_on_border))


def _followed(
    ensemble: Ensemble, distance: Distance, centers: np.ndarray, n_threads: int
) -> np.ndarray:
    """Give each landmark its nearest centre by d; or, if nothing joins it to any, by the means."""
    points = np.append(distance.points[centers], np.arange(distance.labels.shape[1]))
    together, nearest = distance.nearest_before(points, len(centers), n_threads)
    labels = nearest[len(centers) + distance.points]
    is_joined = together[len(centers) + distance.points] > 0
    if not is_joined.all():
        z = ensemble.embedding(n_threads)
        means = mean_directions(z[is_joined], labels[is_joined])
        labels[~is_joined] = nearest_prototypes(z[~is_joined], means)
    return labels


def _is_coarse_enough(labels: np.ndarray, copies: np.ndarray, min_size: int) -> bool:
    """Say whether most objects are in clusters of at least `min_size`."""
    sizes = np.bincount(labels, copies)
    return bool(2 * sizes[sizes >= min_size].sum() > sizes.sum())


def _in_graph(ensemble: Ensemble, distance: Distance) -> np.ndarray:
    """Sum w_ji (1 - d_ij) over the objects j that draw on each landmark i in W."""
    drawn_on = ensemble.learned.graph.transitions.T.tocsr()
    inside = [inside_weights(drawn_on, own[distance.points]) for own in distance.labels]
    return distance.weights @ inside + 1e-9


def _separation(distance: Distance, by_pos: np.ndarray, n_threads: int) -> np.ndarray:
    """Return each landmark's least d to one before it. Only the first of a point has any."""
    firsts = by_pos[np.sort(np.unique(distance.points[by_pos], return_index=True)[1])]
    together = distance.nearest_before(distance.points[firsts], len(firsts), n_threads)[0]
    sep = np.zeros(len(by_pos))
    sep[firsts] = np.maximum(1 - together, 0)
    return sep
