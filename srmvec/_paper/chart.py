"""The paper's chart: on diffusion distances, with the count at the widest gap among its peaks."""

import math

import numpy as np
from scipy import sparse as sp

from .._ensemble import Counts, Peaks, Spectrum, diffusion_rows, distinct_counts, smoothed, walk
from .._graph import Learned
from .._utils import kmeans, modularity, unit_rows
from .peaks import dempster_all, dempster_graph, separation

_DETAIL = 0.4  # the weight of the coordinates, which show clusters too small for the eigenvectors
_SCALES = (1, 1.4, 2, 3)  # eigenvectors for each cluster


def diffusion_for(learned: Learned, coordinates: np.ndarray, spectrum: Spectrum) -> np.ndarray:
    """Return the rows that are charted: diffusion up to the widest eigengap, and some detail."""
    gaps = np.diff(spectrum.values[1:])
    rows = diffusion_rows(spectrum, 2 + int(gaps.argmax()) if gaps.size else 1)
    detail = smoothed(coordinates, walk(learned.graph.edges))
    return unit_rows(np.hstack([rows, np.float32(_DETAIL) * detail]))


def diffusion_chart(
    learned: Learned, z: np.ndarray, support: str, min_size: int, n_threads: int
) -> tuple[Peaks, Counts]:
    """Chart the landmarks. A count's score is the log of the drop in Pos x Sep that follows it."""
    if support != "graph":
        supporters = np.arange(len(z))[: learned.params.max_sample]
        log_complement = dempster_all(z, 1 / max(len(supporters), 2), n_threads, supporters)
    else:
        log_complement = dempster_graph(learned.graph.transitions, z, n_threads)
    by_pos = np.argsort(log_complement, kind="stable")
    pos = 0.0 - np.expm1(log_complement)
    sep = np.empty(len(z))
    sep[by_pos] = separation(z[by_pos], n_threads)[0]
    chart = Peaks.of(pos, sep, by_pos, np.zeros(len(z), bool))

    most = min(len(z) // 2, learned.rows_per_landmark.sum() // min_size, 2 * math.isqrt(len(z)))
    heights = (pos * sep)[chart.ranking[: most + 1]]
    drops = -np.diff(np.log(heights[1:] + 0.1 * heights[0] + 1e-12))
    scores = {2 + int(k): float(drops[k]) for k in np.argsort(-drops, kind="stable")}
    count = next(iter(scores), 1)
    wide = [other for other, drop in scores.items() if 2 * drop >= scores[count]]
    levels = distinct_counts([count, *wide])
    counts = Counts(tuple(levels[: len(_SCALES)]), scores, len(wide) <= 1)
    return chart._replace(peaks=chart.ranking[:count]), counts


def rows_for_centers(spectrum: Spectrum, edges: sp.csr_array, centers: np.ndarray) -> np.ndarray:
    """Diffuse at the scale where the landmarks nearest to each centre make the best partition."""
    trials = (diffusion_rows(spectrum, round(scale * len(centers))) for scale in _SCALES)
    return max(trials, key=lambda z: _merit(edges, kmeans(z, centers, refine=False)))


def _merit(edges: sp.csr_array, labels: np.ndarray) -> float:
    """Rate partitions of one size. Modularity alone would spend centres on small cliques."""
    shares = np.bincount(labels) / len(labels)
    balance = np.exp(-shares @ np.log(shares)) / len(shares)
    # In single precision, one partition under different names ties with itself.
    return float(np.float32(modularity(edges, labels) * np.sqrt(balance)))
