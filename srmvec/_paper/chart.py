"""The paper's chart: Pos and Sep on a diffusion distance. Neither depends on any count.

The distance is d_ij = 1 - z_i . z_j, for unit rows z in float32. Evidence comes as -log(1 - mass),
which Dempster's rule adds up.
"""

import math

import numpy as np
from scipy import sparse as sp

from .._ensemble import Counts, Peaks, distinct_counts, smoothed, walk
from .._kernels import dempster
from .._kernels.separation import nearest_embedded
from .._utils import lowest_eigenpairs, nearest_centers, short_slices, unit_rows

_MOST_MODES = 128  # eigenvectors. A chart with more centres than this shows them by the detail
_RATES = 2.0 ** (-np.arange(18) / 2)  # at which a walk may stop
_DETAIL = 0.4  # the weight of the coordinates, which show clusters too small for the eigenvectors
_FLOPS_PER_PAIR = 20  # besides the inner product
_FLOOR = 0.2  # of the greatest height. It is added to all, as the eye sees no ratios near 0
_MOST_LEVELS = 4


def diffusion(edges: sp.csr_array, coordinates: np.ndarray, n_threads: int) -> np.ndarray:
    """Return unit rows z that say where a random walk from each object ends up.

    The walk goes as far as best tells the pairs that W links from all other pairs.
    """
    values, vectors = lowest_eigenpairs(edges, min(_MOST_MODES, edges.shape[0]), n_threads)
    step = walk(edges)

    def contrast(z: np.ndarray) -> float:
        return float(np.vdot(step @ z, z) / len(z) - np.sum(z.mean(axis=0) ** 2))

    weights = ((rate / (rate + values)).astype(np.float32) ** 2 for rate in _RATES)
    z = max((unit_rows(vectors * own) for own in weights), key=contrast)
    z = unit_rows(np.hstack([z, np.float32(_DETAIL) * smoothed(coordinates, step)]))
    return unit_rows(np.maximum(z @ z[:512].T, 0) ** 2)


def evidence_of_all(z: np.ndarray, n_supporters: int | None, n_threads: int) -> np.ndarray:
    """Combine, for each object, a mass in proportion to (1 - d)^4 from each of the first ones."""
    supporters = z[:n_supporters]
    m, width = supporters.shape
    log_complement = np.zeros(len(z))
    for rows in short_slices(len(z), m * (width + _FLOPS_PER_PAIR)):
        given = supporters, np.arange(m), 1 / max(m, 2)
        dempster.combine_embedded(z, rows.start, rows.stop, *given, log_complement, n_threads)
    return np.abs(log_complement) / max(-log_complement.mean(), 1e-30)


def evidence_of_graph(transitions: sp.csr_array, z: np.ndarray, n_threads: int) -> np.ndarray:
    """Combine, for each object, the `link_masses` of those that draw on it."""
    masses = link_masses(transitions, z, n_threads)
    return np.bincount(transitions.indices, -np.log1p(-masses), len(z))


def link_masses(transitions: sp.csr_array, z: np.ndarray, n_threads: int) -> np.ndarray:
    """Return the mass that each stored w_ji gives to i. It is less the further j is from i."""
    links = transitions.tocoo()
    lengths = np.empty(links.nnz)
    ends = links.row.astype(np.intp), links.col.astype(np.intp)
    dempster.edge_distances(z, *ends, lengths, n_threads)
    typical = max(lengths.sum() / max(links.nnz, 1), 1e-9)
    return -np.expm1(-links.data.astype(float)) * np.exp(-lengths / typical)


def separation(z: np.ndarray, n_threads: int) -> np.ndarray:
    """Return each row's least distance to an earlier row; for the first, its greatest to any."""
    n, width = z.shape
    nearest = np.full(n, -np.inf, np.float32)
    for rows in short_slices(n, n * (width + _FLOPS_PER_PAIR)):
        nearest_embedded(z, rows.start, rows.stop, nearest, n_threads)
    nearest[0] = (z[1:] @ z[0]).min(initial=1)
    return 1 - nearest.astype(float)


def peaks_of(evidence: np.ndarray, z: np.ndarray, n_threads: int) -> Peaks:
    """Return Pos and Sep, and the objects by falling Pos x Sep. None is yet called a peak."""
    by_pos = np.argsort(-evidence, kind="stable")
    sep = np.empty(len(z))
    sep[by_pos] = separation(z[by_pos], n_threads)
    return Peaks.of(-np.expm1(-evidence), sep, by_pos, np.zeros(len(z), bool))


def read_counts(peaks: Peaks, z: np.ndarray, copies: np.ndarray, min_size: int) -> Counts:
    """Score each count by the gap in Pos x Sep that follows it, as a person would.

    Each object stands for so many `copies`, and each centre needs `min_size` followers.
    """
    most = min(len(z) // 2, copies.sum() // min_size, 3 * math.isqrt(len(z)))
    heights = (peaks.pos * peaks.sep)[peaks.ranking[: most + 1]]
    gaps = -np.diff(np.log(heights[1:] + _FLOOR * heights[0] + 1e-12))
    # Among more centres, chance alone leaves narrower gaps.
    gaps *= np.sqrt(np.arange(1, len(gaps) + 1))
    scores = {2 + int(k): float(gaps[k]) for k in np.argsort(-gaps, kind="stable")}
    for count in list(scores):
        if np.bincount(nearest_centers(z, peaks.ranking[:count]), copies).min() >= min_size:
            break
        del scores[count]
    best = next(iter(scores), 1)
    wide = [count for count, gap in scores.items() if 2 * gap >= scores[best]]
    levels = distinct_counts([best, *wide])[:_MOST_LEVELS]
    return Counts(tuple(levels), scores, len(levels) == 1)
