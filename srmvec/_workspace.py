"""What follows from one graph whatever count is asked for. Each part is computed once."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ._ensemble import (
    TEMPERATURE,
    BasePartition,
    Chart,
    Counts,
    Search,
    Sources,
    Spectrum,
    by_score,
    chart_of,
    coordinates_of,
    counts_of,
    diffusion_chart,
    diffusion_for,
    draws_at,
    gather_sources,
    search_counts,
    spectrum_of,
)
from ._graph import Learned
from ._params import Params
from ._utils import agreement, inner_threads, kmeans
from ._validation import (
    Points,
    evidence_of,
    few_values,
    plain_clusters,
    points_of,
    valleys_between,
    with_repeated_strays,
)

_Part = TypeVar("_Part")

_NO_STRUCTURE = 0.3  # the agreement of the best draw, below which the objects are one cluster
_NEAR = 1.5  # the ratio within which the draws of another count have a say on the masses
_DECISIVE = 6 * TEMPERATURE  # a lead in score that outweighs all the other draws together


class Reading(NamedTuple):
    """The chart, the counts that it supports, and the landmarks' labels that follow its peaks."""

    chart: Chart
    counts: Counts
    labels: np.ndarray


class Workspace:
    """The cache of one graph. `n_threads` changes no result, so it is no part of any key."""

    def __init__(self, learned: Learned) -> None:
        self.learned = learned
        self._parts: dict[Hashable, Any] = {}

    def spectrum(self, n_threads: int, count: int = 1) -> Spectrum:
        """Return W's lowest eigenpairs, enough for so many clusters."""
        edges = self.learned.graph.edges
        least = self._once("spectrum", lambda: spectrum_of(edges, 1, n_threads))
        return least if 2 * count <= len(least.values) else spectrum_of(edges, count, n_threads)

    def coordinates(self, n_threads: int = 1) -> np.ndarray:
        """Return the landmarks' leading components."""
        return self._once("coordinates", lambda: coordinates_of(self.learned, n_threads))

    def sources(self, n_threads: int) -> Sources:
        """Return what the partitioners share."""
        spectrum = partial(self.spectrum, inner_threads(n_threads))
        coordinates = self.coordinates(n_threads)
        return self._once(
            "sources", lambda: gather_sources(self.learned, coordinates, spectrum, n_threads)
        )

    def draws(self, n_threads: int, progress: bool | None = False) -> list[BasePartition]:
        """Return the draws that decide the count, best first. There is at least one."""
        return self._once("draws", lambda: self._tested_draws(n_threads, progress))

    def draws_at(self, count: int, n_threads: int) -> list[BasePartition]:
        """Return the draws with so many clusters, best first."""
        tried = self._search(n_threads, False).get(count)
        tried = tried or self._once(("at", count), lambda: draws_at(self.sources(n_threads), count))
        best = self.draws(n_threads)[0]
        return [best, *tried] if best.n_clusters == count and best is not tried[0] else tried

    def draws_near(self, count: int, n_threads: int) -> list[BasePartition]:
        """Return the draws with so many clusters, and those of the counts tried on either side."""
        tried = self._search(n_threads, False)
        fewer = max((other for other in tried if count / _NEAR <= other < count), default=0)
        more = min((other for other in tried if count < other <= count * _NEAR), default=0)
        return [*self.draws_at(count, n_threads), *tried.get(fewer, []), *tried.get(more, [])]

    def reading(
        self, support: str, min_size: int, n_threads: int, progress: bool | None = False
    ) -> Reading:
        """Return the chart for one form of Pos, and one least size of a cluster."""
        read = self._read_draws if self.learned.params.departures.consensus else self._read_paper
        key = "reading", support == "graph", min_size
        return self._once(key, lambda: read(support, min_size, n_threads, progress))

    def embedding(self, n_threads: int) -> np.ndarray:
        """Return unit rows of the landmarks, in which near objects are alike."""
        if self.learned.params.departures.consensus:
            return self.sources(n_threads).smoothed
        return diffusion_for(self.learned, self.coordinates(), self.spectrum(n_threads))

    def points(self, n_threads: int = 1) -> Points | None:
        """Return what the tests of evidence work on. A precomputed matrix has nothing."""
        features = self.learned.features
        seed = self.learned.params.random_state
        if not features.views:
            return None
        return self._once("points", lambda: points_of(features, seed, n_threads))

    def valleys(self, labels: np.ndarray) -> np.ndarray:
        """Return the p-values of the valleys between clusters of the landmarks."""
        # Under any other names, the same clusters must get the same p-values.
        names = np.argsort(np.argsort(np.unique(labels, return_index=True)[1]))
        renamed = names[labels]
        key = "valleys", renamed.tobytes()
        found = self._once(key, lambda: valleys_between(self.points(), renamed))
        return found[np.ix_(names, names)]

    def _once(self, key: Hashable, compute: Callable[[], _Part]) -> _Part:
        if key not in self._parts:
            self._parts.setdefault(key, compute())  # another thread may have got there first
        return self._parts[key]

    def _search(self, n_threads: int, progress: bool | None) -> Search:
        return self._once(
            "search", lambda: search_counts(self.sources(n_threads), n_threads, progress)
        )

    def _tested_draws(self, n_threads: int, progress: bool | None) -> list[BasePartition]:
        """Chart the draws, and test the clusters. A correction becomes the decisive draw."""
        learned = self.learned
        sources = self.sources(n_threads)
        draws = by_score(self._search(n_threads, progress)) or draws_at(sources, 1)
        charted = self._chart(draws, "all", Params.min_cluster_size, n_threads)[1]
        labels = charted if draws[0].agreement >= _NO_STRUCTURE else np.zeros_like(charted)
        if (points := self.points(n_threads)) is not None:
            leaves = sources.density_tree.leaves
            seed = learned.params.random_state
            labels = plain_clusters(points, labels, self.valleys(labels), leaves, seed)
            labels = with_repeated_strays(learned, labels)
        if few_values(learned, not labels.any()):
            labels = np.arange(len(labels))
        if agreement(labels, charted) == 1:
            return draws
        return [BasePartition(labels, draws[0].score + _DECISIVE, 1.0, is_tested=True), *draws]

    def _chart(
        self, draws: list[BasePartition], support: str, min_size: int, n_threads: int
    ) -> tuple[Chart, np.ndarray]:
        sources = self.sources(n_threads)
        return self._once(
            ("chart", len(draws), support == "graph", min_size),
            lambda: chart_of(self.learned, sources, draws, support, min_size, n_threads),
        )

    def _read_draws(
        self, support: str, min_size: int, n_threads: int, progress: bool | None
    ) -> Reading:
        draws = self.draws(n_threads, progress)
        chart, labels = self._chart(draws, support, min_size, n_threads)
        # Where the tests have corrected the draws, finer ones are slices of plain clusters.
        finest = len(chart.peaks) if draws[0].is_tested else np.inf
        counts = counts_of(chart, labels, draws, self.sources(n_threads).ward_tree.tree, finest)
        return self._checked(Reading(chart, counts, labels))

    def _read_paper(
        self, support: str, min_size: int, n_threads: int, progress: bool | None
    ) -> Reading:
        z = self.embedding(n_threads)
        chart, counts = diffusion_chart(self.learned, z, support, min_size, n_threads)
        return self._checked(Reading(chart, counts, kmeans(z, chart.peaks, refine=False)))

    def _checked(self, reading: Reading) -> Reading:
        """Call no gap clear between clusters that no valley parts."""
        is_clear = reading.counts.has_gap and evidence_of(self.valleys(reading.labels)) != "weak"
        return reading._replace(counts=reading.counts._replace(has_gap=is_clear))
