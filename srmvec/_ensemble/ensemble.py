"""What follows from one graph whatever is asked of it. Each part is computed once."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, TypeVar

import numpy as np
from scipy import sparse as sp

from .._features import leading_components
from .._graph import Learned
from .._utils import Rows, random_start, unit_rows
from .._validation import Points, points_of, valleys_between
from .partitioners import Forest, grow_forest, second_graph, smoothed, walk
from .search import BasePartition, Search, gaps_of, scored_at, search_counts

_Part = TypeVar("_Part")

_SIGNALS = 128  # random ones, which are smoothed on a given graph to stand for features


class Ensemble:
    """The cache of one graph, which decides nothing. `n_threads` is no part of any key."""

    def __init__(self, learned: Learned) -> None:
        self.learned = learned
        self._parts: dict[Hashable, Any] = {}

    def once(self, key: Hashable, compute: Callable[[], _Part]) -> _Part:
        """Return what was stored under this key, or else compute and store it."""
        if key not in self._parts:
            self._parts.setdefault(key, compute())  # another thread may have got there first
        return self._parts[key]

    def coordinates(self, n_threads: int = 1) -> np.ndarray:
        """Return the landmarks' leading components."""
        return self.once("coordinates", lambda: coordinates_of(self.learned, n_threads))

    def step(self) -> sp.csr_array:
        """Return the matrix of one step of a random walk on W."""
        return self.once("step", lambda: walk(self.learned.graph.edges))

    def embedding(self, n_threads: int) -> np.ndarray:
        """Return unit rows of the landmarks, in which near objects are alike."""
        return self.once("embedding", lambda: smoothed(self.coordinates(n_threads), self.step()))

    def forest(self, n_threads: int) -> Forest:
        """Return the graphs and trees that the partitioners share."""
        coordinates = self.coordinates(n_threads)
        given = self.learned.graph.edges, coordinates, self.embedding(n_threads)
        reach = self.learned.params.n_neighbors, self.learned.features.stride
        second = partial(second_graph, coordinates, *reach, n_threads)
        return self.once("forest", lambda: grow_forest(*given, second, n_threads))

    def search(self, n_threads: int, progress: bool | None = False) -> Search:
        """Return the partitions of every count that is worth trying."""
        forest = self.forest(n_threads)
        return self.once("search", lambda: search_counts(forest, n_threads, progress))

    def at(self, count: int, n_threads: int) -> list[BasePartition]:
        """Return the partitions of any count, best first."""
        forest = self.forest(n_threads)
        tried = self.search(n_threads).get(count)
        return tried or self.once(("at", count), lambda: scored_at(forest, gaps_of(forest), count))

    def points(self, n_threads: int = 1) -> Points | None:
        """Return what the tests of evidence work on. None if only the graph shows the clusters."""
        features = self.learned.features
        seed = self.learned.params.random_state
        if not self.learned.has_geometry:
            return None
        return self.once("points", lambda: points_of(features, seed, n_threads))

    def valleys(self, labels: np.ndarray, n_threads: int = 1) -> np.ndarray:
        """Return the p-values of the valleys between clusters of the landmarks."""
        # Under any other names, the same clusters must get the same p-values.
        names = np.argsort(np.argsort(np.unique(labels, return_index=True)[1]))
        renamed = names[labels]
        key = "valleys", renamed.tobytes()
        found = self.once(key, lambda: valleys_between(self.points(), renamed, n_threads))
        # Smoothed objects share their noise, so each is worth only this much of an independent one.
        worth = 1 - self.learned.features.link_say
        return found[np.ix_(names, names)] ** worth


def coordinates_of(learned: Learned, n_threads: int = 1) -> np.ndarray:
    """Return the landmarks' leading components; or else those of short walks on the graph."""
    features = learned.features
    if learned.has_geometry:
        coordinates = features.components(n_threads).coordinates
    else:
        step = walk(learned.graph.edges)
        signals = step @ (step @ (step @ random_start(features.n_landmarks, _SIGNALS)))
        coordinates = leading_components(Rows.of(unit_rows(signals))).coordinates
    return coordinates if coordinates.size else np.ones((len(coordinates), 1), np.float32)
