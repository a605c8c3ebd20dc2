"""Centres for a count that is given, and clusters for centres that are given."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._graph import Learned
from .._utils import Message, Option, check_whole, kmeans
from .chart import PARTED
from .counts import Chart
from .distance import TEMPERATURE
from .partitioners import rows_for
from .search import BasePartition
from .sources import Sources
from .typical import typical_first


def centers_of(
    learned: Learned, coordinates: np.ndarray, chart: Chart, labels: np.ndarray
) -> np.ndarray:
    """Return each cluster's highest peak, or its most typical member if it holds no peak."""
    best_first = np.append(chart.peaks, typical_first(learned, coordinates, labels))
    return best_first[np.unique(labels[best_first], return_index=True)[1]]


def best_for_chart(draws: Sequence[BasePartition], chart: Chart) -> np.ndarray:
    """Of the draws that nearly tie for best, take the one that best parts the chart's top objects.

    The chart has heard the draws of all counts, so it knows which of two splits recurs.
    """
    top = chart.ranking[: draws[0].n_clusters]
    top = top[chart.sep[top] > PARTED / 2]
    tied = [draw.labels for draw in draws if draw.score > draws[0].score - TEMPERATURE]
    return max(tied, key=lambda labels: len(np.unique(labels[top])))


def labels_around(
    sources: Sources, draws: Sequence[BasePartition], centers: np.ndarray
) -> np.ndarray:
    """Return the best draw that has a centre in each cluster, or else grow clusters by k-means.

    Cluster k is that of centers[k].
    """
    for draw in draws:
        own = draw.labels[centers]
        if len(np.unique(own)) == len(centers):
            return np.argsort(own)[draw.labels]
    return kmeans(rows_for(sources, len(centers)), centers, refine=True)


def stand_ins(learned: Learned, objects: np.ndarray) -> np.ndarray:
    """Let each object that is no landmark stand for the free one that it draws on most."""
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


def check_count(n_clusters: Any, available: int) -> int:
    """Return `n_clusters` if there are enough objects on the chart to be its centres."""
    if check_whole("n_clusters", n_clusters, 1) > available:
        raise ValueError(
            Message(
                "{}, but at most {} distinct object(s) can be centres: "
                "identical rows count once, and only max_landmarks are charted",
                Option("n_clusters", int(n_clusters)),
                available,
            )
        )
    return int(n_clusters)
