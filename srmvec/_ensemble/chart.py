"""The Sep-Pos chart on the draws' distance. No count that is asked for can change it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._graph import Learned
from .._utils import mean_directions, nearest_prototypes
from .distance import Distance
from .peaks import FOLLOWING, followers_of, nearest_before
from .search import BasePartition
from .sources import Sources
from .typical import typical_first

PARTED = 0.5  # the Sep beyond which an object is a centre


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


def chart_of(
    learned: Learned,
    sources: Sources,
    draws: Sequence[BasePartition],
    support: str,
    min_size: int,
    n_threads: int,
) -> tuple[Peaks, np.ndarray]:
    """Chart the landmarks, and label each with its nearest peak. The `draws` come best first.

    A peak is parted from every object of higher Pos by most of the draws, and has followers.
    """
    copies = learned.rows_per_landmark
    draws = [draw for draw in draws if _is_coarse_enough(draw, copies, min_size)]
    draws = draws or [BasePartition(np.zeros(len(copies), np.intp), 0.0, 1.0)]
    distance = Distance.of(draws)
    followers = followers_of(distance, copies, n_threads)
    # With fuzzy borders a cluster has fewer followers than members, so its size is checked below.
    has_followers = followers > min_size / 2
    evidence = _in_graph(learned, distance) * has_followers if support == "graph" else followers
    # Each supporter gives the mass 1 - exp(-its evidence), and Dempster's rule adds the exponents.
    pos = -np.expm1(-evidence / max(evidence.mean(), 1e-9))
    by_pos = typical_first(learned, sources.coordinates, draws[0].labels)
    by_pos = by_pos[np.argsort(-pos[by_pos], kind="stable")]
    sep = _separation(distance, by_pos, n_threads)

    peaks = by_pos[(sep[by_pos] > PARTED) & has_followers[by_pos]]
    while len(peaks) > 1:
        labels = followed_labels(sources, distance, peaks, n_threads)
        n_small = np.count_nonzero(np.bincount(labels, copies) < min_size)
        if not n_small:
            break
        peaks = peaks[: max(len(peaks) - (n_small + 1) // 2, 1)]  # the rectangle's floor rises
    else:
        peaks = by_pos[:1]
        labels = np.zeros(len(pos), np.intp)
    chart = Peaks.of(pos, sep, by_pos, np.isin(np.arange(len(pos)), peaks))
    return chart, np.argsort(labels[chart.peaks])[labels]


def followed_labels(
    sources: Sources, distance: Distance, centers: np.ndarray, n_threads: int
) -> np.ndarray:
    """Give each landmark its nearest centre by d; or, if no draw joins it to any, by the means."""
    points = np.append(distance.points[centers], np.arange(distance.labels.shape[1]))
    together, nearest = nearest_before(distance, points, len(centers), n_threads)
    labels = nearest[len(centers) :][distance.points]
    is_joined = together[len(centers) :][distance.points] > 0
    if not is_joined.all():
        means = mean_directions(sources.smoothed[is_joined], labels[is_joined])
        labels[~is_joined] = nearest_prototypes(sources.smoothed[~is_joined], means)
    return labels


def _is_coarse_enough(draw: BasePartition, copies: np.ndarray, min_size: int) -> bool:
    """Say whether most objects are in clusters of at least `min_size`."""
    sizes = np.bincount(draw.labels, copies)
    return bool(2 * sizes[sizes >= min_size].sum() > sizes.sum())


def _in_graph(learned: Learned, distance: Distance) -> np.ndarray:
    """Sum the evidence of the objects that draw on each landmark in W."""
    links = learned.graph.transitions.tocoo()
    following = (1 - distance.between(links.row, links.col)) ** FOLLOWING
    return np.bincount(links.col, links.data * following, links.shape[0]) + 1e-9


def _separation(distance: Distance, by_pos: np.ndarray, n_threads: int) -> np.ndarray:
    """Return each landmark's least d to one before it. Only the first of a point has any."""
    firsts = by_pos[np.sort(np.unique(distance.points[by_pos], return_index=True)[1])]
    together = nearest_before(distance, distance.points[firsts], len(firsts), n_threads)[0]
    sep = np.zeros(len(by_pos))
    sep[firsts] = np.maximum(1 - together, 0)
    return sep
