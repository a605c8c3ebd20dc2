"""What follows from one graph whatever is asked of it. Each part is computed once."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, TypeVar

import numpy as np
from scipy import sparse as sp

from .._graph import Learned
from .._utils import inner_threads
from .._validation import Points, points_of, valleys_between
from .diffusion import Spectrum, spectrum_of
from .graphs import compact, coordinates_of, smoothed, walk
from .search import Search, search_counts
from .sources import Sources, gather_sources

_Part = TypeVar("_Part")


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

    def spectrum(self, n_threads: int, count: int = 1) -> Spectrum:
        """Return W's lowest eigenpairs, enough for so many clusters."""
        edges = self.learned.graph.edges
        least = self.once("spectrum", lambda: spectrum_of(edges, 1, n_threads))
        return least if 2 * count <= len(least.values) else spectrum_of(edges, count, n_threads)

    def coordinates(self, n_threads: int = 1) -> np.ndarray:
        """Return the landmarks' leading components."""
        return self.once("coordinates", lambda: coordinates_of(self.learned, n_threads))

    def sources(self, n_threads: int) -> Sources:
        """Return what the partitioners share."""
        spectrum = partial(self.spectrum, inner_threads(n_threads))
        coordinates = self.coordinates(n_threads)
        return self.once(
            "sources", lambda: gather_sources(self.learned, coordinates, spectrum, n_threads)
        )

    def search(self, n_threads: int, progress: bool | None = False) -> Search:
        """Return the partitions of every count that is worth trying."""
        return self.once(
            "search", lambda: search_counts(self.sources(n_threads), n_threads, progress)
        )

    def embedding(self, n_threads: int) -> np.ndarray:
        """Return unit rows of the landmarks, in which near objects are alike."""
        return self.once("embedding", lambda: smoothed(self.coordinates(n_threads), self.step()))

    def step(self) -> sp.csr_array:
        """Return the matrix of one step of a random walk on W."""
        return self.once("step", lambda: walk(compact(self.learned.graph.edges)))

    def points(self, n_threads: int = 1) -> Points | None:
        """Return what the tests of evidence work on. A precomputed matrix has nothing."""
        features = self.learned.features
        seed = self.learned.params.random_state
        if not features.views:
            return None
        return self.once("points", lambda: points_of(features, seed, n_threads))

    def valleys(self, labels: np.ndarray) -> np.ndarray:
        """Return the p-values of the valleys between clusters of the landmarks."""
        # Under any other names, the same clusters must get the same p-values.
        names = np.argsort(np.argsort(np.unique(labels, return_index=True)[1]))
        renamed = names[labels]
        key = "valleys", renamed.tobytes()
        found = self.once(key, lambda: valleys_between(self.points(), renamed))
        return found[np.ix_(names, names)]
