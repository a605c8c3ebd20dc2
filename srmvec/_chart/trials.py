"""Try centres on an embedding: read them off its chart, and score their clusters."""

import numpy as np

from .._affinity import Learned
from .._linalg import cluster_sums, mean_directions, tall_product, unit_rows
from .peaks import dempster_all, dempster_graph, separation

_UNFOCUSED = 0.4
_FIRST_RIVALS = 256


def log_complement(
    learned: Learned, z: np.ndarray, n_clusters: int, support: str, n_threads: int
) -> np.ndarray:
    """Return log(1 - Pos), on the evidence of each object's supporters in W or of all objects."""
    settings, space = learned.settings, learned.space
    if support == "graph":
        log_rest = dempster_graph(learned.graph.transitions, z, n_threads)
    else:
        supporters = np.arange(len(z))[: settings.max_sample]
        strength = min(0.5, 2 * n_clusters / len(supporters))
        log_rest = dempster_all(z, strength, n_threads, supporters)
    if settings.departures.incomplete_discount:
        # An imputed view is a mean, and so looks more central than it has earned.
        log_rest *= np.maximum(1 - ~space.present(slice(len(z))) @ space.weights, 0)
    return log_rest


def highest_peaks(z: np.ndarray, log_rest: np.ndarray, count: int, n_threads: int) -> np.ndarray:
    """Return the `count` objects of greatest Pos x Sep, without finding every Sep.

    The distance to the few highest objects, or to a peak already found, bounds Sep from above, so
    only objects whose bound could make the cut need the exact value.
    """
    order = np.argsort(log_rest, kind="stable")
    ranked, pos, ranks = z[order], -np.expm1(log_rest[order]), np.arange(len(z))
    heights = pos * separation(ranked, n_threads, among=_FIRST_RIVALS)[0]
    exact, batch = ranks <= _FIRST_RIVALS, 128
    while not exact[(best := np.argsort(-heights, kind="stable"))[:count]].all():
        rows = best[~exact[best]][:batch]
        heights[rows] = pos[rows] * separation(ranked, n_threads, rows=rows)[0]
        exact[rows], batch = True, batch + batch // 2
        peaks = rows[np.argsort(-heights[rows], kind="stable")[: 2 * count]]
        nearest = (ranked[peaks] @ ranked.T).max(axis=0, where=peaks[:, None] < ranks, initial=-1)
        np.minimum(heights, pos * (1 + 1e-5 - nearest), out=heights, where=~exact)
    return order[best[:count]]


def focus(z: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Shrink the directions that do not tell the clusters apart, so that lesser peaks recede.

    The map is linear, so it opens no gap where the objects have none.
    """
    span = np.linalg.qr(mean_directions(z, labels).T)[0]
    return unit_rows(
        _UNFOCUSED * z + (1 - _UNFOCUSED) * tall_product(tall_product(z, span), span.T)
    )


def hubert_gamma(z: np.ndarray, labels: np.ndarray) -> float:
    """Return the correlation, over all pairs, of sharing a cluster with z_i . z_j."""
    n, sizes = len(z), np.bincount(labels)
    totals = cluster_sums(z, labels).astype(float) / n
    together, mean = sizes @ sizes / n**2, (totals.sum(axis=0) ** 2).sum()
    variance = (((z.T @ z).astype(float) / n) ** 2).sum() - mean**2
    covariance = (totals**2).sum() - together * mean
    return float(covariance / np.sqrt(max(together * (1 - together) * variance, 1e-12)))
