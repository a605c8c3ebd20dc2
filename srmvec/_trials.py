"""Try centres on an embedding: read them off its chart, group around them, score the groups."""

import numpy as np
from scipy import sparse as sp

from ._affinity import Affinity
from ._blocks import tall_product
from ._peaks import dempster_all, dempster_graph, separation
from ._rows import unit_rows

_UNFOCUSED = 0.4
_ROUNDS = 10
_FIRST_RIVALS = 256


def log_doubt(
    affinity: Affinity, z: np.ndarray, n_clusters: int, support: str, n_threads: int
) -> np.ndarray:
    """Return log(1 - Pos), on the evidence of each object's supporters in W or of all objects."""
    settings, space = affinity._settings, affinity._space
    if support == "graph":
        doubt = dempster_graph(affinity._shares, z, n_threads)
    else:
        supporters = np.arange(len(z))[: settings.max_sample]
        doubt = dempster_all(z, min(0.5, 2 * n_clusters / len(supporters)), n_threads, supporters)
    if space is not None and settings.departs:
        # A stand-in for a missing view is a mean, and so looks more central than it has earned.
        doubt *= np.maximum(1 - ~space.present(slice(len(z))) @ space.weights, 0)
    return doubt


def highest_peaks(z: np.ndarray, doubt: np.ndarray, count: int, n_threads: int) -> np.ndarray:
    """Return the `count` objects of greatest Pos x Sep, without finding every Sep.

    The distance to the few highest objects, or to a peak already found, bounds Sep from above, so
    only objects whose bound could make the cut need the exact value.
    """
    order = np.argsort(doubt, kind="stable")
    ranked, pos, ranks = z[order], -np.expm1(doubt[order]), np.arange(len(z))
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


def group(z: np.ndarray, centers: np.ndarray, refine: bool) -> np.ndarray:
    """Join each object to its nearest centre or, with `refine`, to the nearest group's mean."""
    own = np.arange(len(centers))
    prototypes, labels = z[centers], np.full(len(z), -1)
    for turn in range(_ROUNDS * refine + 1):
        before, labels = labels, (z @ prototypes.T).argmax(axis=1)
        labels[centers] = own
        if turn == _ROUNDS * refine or (labels == before).all():
            break
        prototypes = mean_directions(z, labels)
    return labels


def mean_directions(z: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the unit mean of each group."""
    return unit_rows(_totals(z, labels))


def focus(z: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Shrink the directions that do not tell the groups apart, so that lesser peaks recede.

    The map is linear, so it opens no gap where the objects have none.
    """
    span = np.linalg.qr(mean_directions(z, labels).T)[0]
    return unit_rows(
        _UNFOCUSED * z + (1 - _UNFOCUSED) * tall_product(tall_product(z, span), span.T)
    )


def modularity(edges: sp.csr_array, labels: np.ndarray) -> float:
    """Return the share of the graph's weight within groups, less the share expected by chance."""
    if not edges.nnz:
        return 0.0
    inside = edges.data @ (np.repeat(labels, np.diff(edges.indptr)) == labels[edges.indices])
    volumes = np.bincount(labels, edges.sum(axis=1))
    return float(inside / volumes.sum() - (volumes @ volumes) / volumes.sum() ** 2)


def merit(edges: sp.csr_array, labels: np.ndarray) -> float:
    """Rate partitions of one size. Modularity alone would spend centres on small cliques."""
    # Rounded, so that one partition under different names ties with itself.
    return round(modularity(edges, labels) * balance(labels) ** 0.5, 10)


def crispness(z: np.ndarray, labels: np.ndarray) -> float:
    """Return the correlation, over all pairs, of sharing a group with z_i . z_j."""
    n, sizes = len(z), np.bincount(labels)
    totals = _totals(z, labels).astype(float) / n
    together, mean = sizes @ sizes / n**2, (totals.sum(axis=0) ** 2).sum()
    variance = (((z.T @ z).astype(float) / n) ** 2).sum() - mean**2
    covariance = (totals**2).sum() - together * mean
    return float(covariance / np.sqrt(max(together * (1 - together) * variance, 1e-12)))


def balance(labels: np.ndarray) -> float:
    """Return the effective number of groups, by entropy, as a share of their number."""
    shares = np.maximum(np.bincount(labels), 1e-9) / len(labels)
    return float(np.exp(-shares @ np.log(shares)) / len(shares))


def _totals(z: np.ndarray, labels: np.ndarray) -> np.ndarray:
    n, count = len(z), labels.max() + 1
    return sp.csc_array((np.ones(n, z.dtype), labels, np.arange(n + 1)), (count, n)) @ z
