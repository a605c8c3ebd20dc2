"""The steps from W to the masses, as the paper describes them."""

import numpy as np

from .. import _ensemble
from .._ensemble import Chart, Ensemble, labels_for, stand_ins
from .._masses import Clusters, Model, Solution, fit_masses, memberships_in
from .._params import Params
from .._utils import kmeans
from .._validation import evidence_of
from .chart import diffusion_chart, diffusion_for, rows_for_centers


def fit(
    ensemble: Ensemble,
    centers: np.ndarray | None,
    params: Params,
    n_threads: int,
    progress: bool | None,
) -> tuple[Chart, Clusters, Solution, Model]:
    """Chart the diffusion distances, and fit masses to them around the centres."""
    learned = ensemble.learned
    chart = find_chart(ensemble, params, n_threads, progress)
    if centers is None:
        centers = choose_centers(ensemble, chart, params, n_threads)
    if _can_tell(ensemble, len(centers), n_threads):
        pinned = stand_ins(learned, learned.order.positions[centers])
        spectrum = ensemble.spectrum(n_threads, len(centers))
        z = rows_for_centers(spectrum, learned.graph.edges, pinned)
        clusters = Clusters.of(ensemble, centers, kmeans(z, pinned, refine=False), z)
    else:
        labels = labels_for(ensemble, chart, centers, params, n_threads)
        memberships = memberships_in(ensemble, labels, params, n_threads)
        clusters = Clusters.of(ensemble, centers, labels, memberships)
    return chart, clusters, *fit_masses(learned, clusters, params, n_threads, progress)


def embedding(ensemble: Ensemble, n_threads: int) -> np.ndarray:
    """Return the landmarks' unit rows, whose distances are charted."""
    return diffusion_for(ensemble.learned, ensemble.coordinates(), ensemble.spectrum(n_threads))


def find_chart(ensemble: Ensemble, params: Params, n_threads: int, progress: bool | None) -> Chart:
    """Return the chart, with its count at the widest gap."""

    def draw() -> Chart:
        z = embedding(ensemble, n_threads)
        size = params.min_cluster_size
        peaks, counts = diffusion_chart(ensemble.learned, z, params.support, size, n_threads)
        labels = kmeans(z, peaks.peaks, refine=False)
        is_clear = counts.has_gap and evidence_of(ensemble.valleys(labels)) != "weak"
        return Chart(*peaks, labels, counts._replace(has_gap=is_clear))

    return ensemble.once(("paper", params.support == "graph", params.min_cluster_size), draw)


def choose_centers(ensemble: Ensemble, chart: Chart, params: Params, n_threads: int) -> np.ndarray:
    """Return the rows of the objects of greatest Pos x Sep."""
    count = params.n_clusters or len(chart.peaks)
    if _can_tell(ensemble, count, n_threads):
        return ensemble.learned.order.rows[chart.ranking[:count]]
    return _ensemble.choose_centers(ensemble, chart, params, n_threads)


def _can_tell(ensemble: Ensemble, count: int, n_threads: int) -> bool:
    """Say whether diffusion can give so many clusters: it cannot join a graph's components."""
    values = ensemble.spectrum(n_threads).values
    return bool(values[min(count, len(values) - 1)] > 0)
