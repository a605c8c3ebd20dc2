"""The steps between the graph and the masses, on plain data."""

from dataclasses import replace

import numpy as np

from ._affinity import Graph, Learned, learn_graph
from ._chart import (
    Chart,
    Search,
    chart_embedding,
    draw_chart,
    labels_around,
    memberships,
    nearest_landmarks,
    nesting,
    typical_centers,
)
from ._distance import Bases, Embedding, best_embedding
from ._features import Order
from ._knowledge import Knowledge, guide
from ._linalg import kmeans, unit_rows
from ._partition import Plan, embed_objects


class Workspace:
    """What follows from one graph whatever count is asked for. Each part is computed once."""

    def __init__(self, learned: Learned) -> None:
        self.learned, self.bases = learned, Bases(learned)
        self._search: Search | None = None
        self._charts: dict[str, Chart] = {}

    def search(self, n_threads: int, progress: bool | None = False) -> Search:
        """Return the search over counts."""
        if self._search is None:
            self._search = Search(self.learned, self.bases, n_threads, progress)
        return self._search

    def z(self, n_threads: int) -> np.ndarray:
        """Return the landmarks' z on the chart."""
        return chart_embedding(self.learned, self.search(n_threads), self.bases, n_threads)

    def chart(self, support: str, n_threads: int) -> Chart:
        """Return the chart for one form of Pos."""
        if support not in self._charts:
            parts = self.learned, self.search(n_threads), self.z(n_threads)
            self._charts[support] = draw_chart(*parts, support, n_threads)
        return self._charts[support]


def suggest_centers(work: Workspace, chart: Chart, count: int, n_threads: int) -> np.ndarray:
    """Return the rows of a centre for each cluster of the best partition, or of the top peaks."""
    if _follows_peaks(work, count, n_threads):
        return work.learned.order.rows[chart.ranking[:count]]
    return work.learned.order.rows[_best_partition(work, chart, count, n_threads)[0]]


def plan_for(work: Workspace, chart: Chart, count: int, n_threads: int) -> Plan:
    """Plan the masses for the centres that `suggest_centers` gives."""
    if _follows_peaks(work, count, n_threads):
        return plan_around(work, suggest_centers(work, chart, count, n_threads), n_threads, False)
    centers, labels, shares = _best_partition(work, chart, count, n_threads)
    own, order = labels[centers], work.learned.order
    linkage = nesting(work.search(n_threads).routes, np.argsort(own)[labels])
    embedding = _membership_embedding(shares.take(own, axis=1))
    return Plan(order.rows[centers], embedding, None, linkage, np.full(len(order.positions), -1))


def _best_partition(
    work: Workspace, chart: Chart, count: int, n_threads: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return its centres in the chart's order, and the landmarks' labels and memberships."""
    search = work.search(n_threads)
    labels = search.candidates(count)[0].labels
    shares = memberships(search, labels)
    centers = typical_centers(work.learned, chart.ranking, labels, shares)
    return chart.ranking[np.isin(chart.ranking, centers)], labels, shares


def plan_around(work: Workspace, rows: np.ndarray, n_threads: int, progress: bool | None) -> Plan:
    """Plan the masses for the centres in these rows."""
    learned, search = work.learned, work.search(n_threads, progress)
    centers, nothing_known = (
        learned.order.positions[rows],
        np.full(len(learned.order.positions), -1),
    )
    if len(centers) > (m := learned.features.n_landmarks):
        raise ValueError(f"there are {len(centers)} centres but {m} landmarks: raise max_landmarks")
    if not _follows_peaks(work, len(rows), n_threads):
        found = labels_around(learned, search, centers)
        own = found[nearest_landmarks(learned, centers)]
        labels, shares = np.argsort(own)[found], memberships(search, found).take(own, axis=1)
        embedding, prototypes = _membership_embedding(shares), None
    else:
        landmarks, basis = (
            nearest_landmarks(learned, centers),
            work.bases.serving(len(rows), n_threads),
        )
        embedding = best_embedding(basis, learned.graph.edges, landmarks)
        labels = kmeans(embedding.z, landmarks, refine=False)
        z = embed_objects(learned, embedding, fitted := np.union1d(np.arange(m), centers))
        prototypes = z[np.searchsorted(fitted, centers)]
    return Plan(rows, embedding, prototypes, nesting(search.routes, labels), nothing_known)


def plan_with(
    work: Workspace, chart: Chart, knowledge: Knowledge, count: int | None, n_threads: int
) -> tuple[Plan, np.ndarray]:
    """Plan the masses for what the user knows. Also return the rows that the data contradict."""
    learned, search = work.learned, work.search(n_threads)
    labels, shares, fixed, contradicted = guide(learned, search, knowledge, count)
    rows = learned.order.rows[typical_centers(learned, chart.ranking, labels, shares)]
    embedding = _membership_embedding(shares)
    return Plan(rows, embedding, None, nesting(search.routes, labels), fixed), contradicted


def _follows_peaks(work: Workspace, count: int, n_threads: int) -> bool:
    """Say whether the clusters form around the peaks, as the paper's do if z can tell them."""
    values = work.search(n_threads).routes.basis.values
    return (
        not work.learned.settings.departures.consensus and values[min(count, len(values) - 1)] > 0
    )


def _membership_embedding(shares: np.ndarray) -> Embedding:
    return Embedding.of(unit_rows(np.sqrt(shares)).astype(np.float32, copy=False))


def learn_among(learned: Learned, kept: np.ndarray, n_threads: int) -> Learned:
    """Learn the graph of the rows that `kept` marks alone, with the same scalings and weights."""
    positions = learned.order.positions[kept]
    objects, first = np.unique(positions, return_index=True)
    objects, first = objects[objects >= 0], first[objects >= 0]
    order = Order(first, np.where(positions >= 0, np.searchsorted(objects, positions), -1))
    settings = learned.settings
    features = learned.features.among(objects, settings.max_landmarks, n_threads)
    if not features.views:
        graph = Graph.of(learned.graph.links[objects][:, objects], features, settings)
        return replace(learned, order=order, features=features, graph=graph)
    again = learn_graph(features, order, replace(settings, weighting="given"), n_threads, False)
    return replace(again, settings=settings)
