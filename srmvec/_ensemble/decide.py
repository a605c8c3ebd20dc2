"""Decide the count and the clusters, from the scored partitions of one graph."""

import numpy as np

from .._params import Params
from .._utils import agreement
from .._validation import evidence_of, gaussian_p_value
from .centers import best_for_chart, centers_of, labels_around, stand_ins
from .chart import Peaks, chart_of
from .copies import few_values, with_repeated_strays
from .counts import Chart, counts_of
from .distance import TEMPERATURE
from .ensemble import Ensemble
from .plain import plain_clusters
from .search import BasePartition, by_score, draws_at
from .stability import stability
from .tree import nesting

_NO_STRUCTURE = 0.3  # the agreement of the best partition, below which there is one cluster
_NEAR = 1.5  # the ratio within which the partitions of another count have a say on the masses
_DECISIVE = 6 * TEMPERATURE  # a lead in score that outweighs all the other partitions together


def find_chart(ensemble: Ensemble, params: Params, n_threads: int, progress: bool | None) -> Chart:
    """Return the chart and its count, which do not depend on any count that is asked for."""
    ranked = best_partitions(ensemble, params, n_threads, progress)
    peaks, labels = _peaks(ensemble, ranked, params.support, params.min_cluster_size, n_threads)
    # Where the tests have corrected the partitions, finer ones are slices of plain clusters.
    finest = len(peaks.peaks) if ranked[0].is_tested else np.inf
    ward = ensemble.sources(n_threads).ward_tree.tree
    counts = counts_of(peaks, labels, ranked, ward, finest)
    is_clear = counts.has_gap and evidence_of(ensemble.valleys(labels)) != "weak"
    return Chart(*peaks, labels, counts._replace(has_gap=is_clear))


def choose_centers(ensemble: Ensemble, chart: Chart, params: Params, n_threads: int) -> np.ndarray:
    """Return the rows of the centres: the chart's peaks, or as many as are asked for."""
    learned = ensemble.learned
    count = params.n_clusters or len(chart.peaks)
    if count == len(chart.peaks):
        return learned.order.rows[chart.peaks]
    labels = best_for_chart(partitions_at(ensemble, count, params, n_threads), chart)
    centers = centers_of(learned, ensemble.coordinates(), chart, labels)
    return learned.order.rows[chart.ranking[np.isin(chart.ranking, centers)]]


def labels_for(
    ensemble: Ensemble, chart: Chart, rows: np.ndarray, params: Params, n_threads: int
) -> np.ndarray:
    """Return the landmarks' clusters, of which cluster k has its centre in rows[k]."""
    learned = ensemble.learned
    centers = stand_ins(learned, learned.order.positions[rows])
    if np.array_equal(np.sort(centers), np.sort(chart.peaks)):
        return np.argsort(chart.labels[centers])[chart.labels]
    partitions = partitions_at(ensemble, len(centers), params, n_threads)
    return labels_around(ensemble.sources(n_threads), partitions, centers)


def centers_for(ensemble: Ensemble, chart: Chart, labels: np.ndarray) -> np.ndarray:
    """Return the row of a centre for each of these clusters of the landmarks."""
    learned = ensemble.learned
    return learned.order.rows[centers_of(learned, ensemble.coordinates(), chart, labels)]


def linkage_of(ensemble: Ensemble, labels: np.ndarray) -> np.ndarray:
    """Say how clusters of the landmarks nest, in SciPy's format."""
    return nesting(ensemble.learned.graph.edges, ensemble.coordinates(), labels)


def stability_of(
    ensemble: Ensemble, labels: np.ndarray, own_count: int, n_threads: int
) -> np.ndarray:
    """Say how well each cluster survives resampling. `own_count` is the count that scores best."""
    edges = ensemble.learned.graph.edges
    seed = ensemble.learned.params.random_state
    return stability(edges, ensemble.coordinates(), labels, own_count, seed, n_threads)


def p_value_of(ensemble: Ensemble) -> float:
    """Test the landmarks against one Gaussian; NaN for a precomputed matrix."""
    if (points := ensemble.points()) is None:
        return np.nan
    x = points.x[points.testable(np.arange(len(points.x)))]
    return gaussian_p_value(x, ensemble.learned.params.random_state)


def best_partitions(
    ensemble: Ensemble, params: Params, n_threads: int, progress: bool | None = False
) -> list[BasePartition]:
    """Return the partitions that decide the count, best first. There is at least one."""
    return ensemble.once("tested", lambda: _tested(ensemble, n_threads, progress))


def partitions_at(
    ensemble: Ensemble, count: int, params: Params, n_threads: int
) -> list[BasePartition]:
    """Return the partitions into so many clusters, best first."""
    sources = ensemble.sources(n_threads)
    tried = ensemble.search(n_threads).get(count)
    tried = tried or ensemble.once(("at", count), lambda: draws_at(sources, count))
    best = best_partitions(ensemble, params, n_threads)[0]
    return [best, *tried] if best.n_clusters == count and best is not tried[0] else tried


def partitions_near(
    ensemble: Ensemble, count: int, params: Params, n_threads: int
) -> list[BasePartition]:
    """Return the partitions of this count, and those of the counts tried on either side."""
    tried = ensemble.search(n_threads)
    fewer = max((other for other in tried if count / _NEAR <= other < count), default=0)
    more = min((other for other in tried if count < other <= count * _NEAR), default=0)
    own = partitions_at(ensemble, count, params, n_threads)
    return [*own, *tried.get(fewer, []), *tried.get(more, [])]


def _tested(ensemble: Ensemble, n_threads: int, progress: bool | None) -> list[BasePartition]:
    """Chart the partitions, and test the clusters. A correction outweighs all the others."""
    learned = ensemble.learned
    sources = ensemble.sources(n_threads)
    ranked = by_score(ensemble.search(n_threads, progress)) or draws_at(sources, 1)
    charted = _peaks(ensemble, ranked, "all", Params.min_cluster_size, n_threads)[1]
    labels = charted if ranked[0].agreement >= _NO_STRUCTURE else np.zeros_like(charted)
    if (points := ensemble.points(n_threads)) is not None:
        leaves = sources.density_tree.leaves
        seed = learned.params.random_state
        labels = plain_clusters(points, labels, ensemble.valleys(labels), leaves, seed)
        labels = with_repeated_strays(learned, labels)
    if few_values(learned, not labels.any()):
        labels = np.arange(len(labels))
    if agreement(labels, charted) == 1:
        return ranked
    return [BasePartition(labels, ranked[0].score + _DECISIVE, 1.0, is_tested=True), *ranked]


def _peaks(
    ensemble: Ensemble, ranked: list[BasePartition], support: str, min_size: int, n_threads: int
) -> tuple[Peaks, np.ndarray]:
    sources = ensemble.sources(n_threads)
    return ensemble.once(
        ("chart", len(ranked), support == "graph", min_size),
        lambda: chart_of(ensemble.learned, sources, ranked, support, min_size, n_threads),
    )
