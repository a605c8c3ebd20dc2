"""The paper's chart: Pos and Sep on a diffusion distance. Neither depends on any count.

The distance is d_ij = 1 - z_i . z_j, for unit rows z in float32. Evidence comes as -log(1 - mass),
which Dempster's rule adds up.
"""

import math
from bisect import bisect

import numpy as np
from scipy import sparse as sp
from scipy.spatial.distance import cdist

from .._ensemble import Counts, Peaks, distinct_counts, smoothed, walk
from .._kernels import dempster
from .._kernels.separation import nearest_embedded
from .._utils import gram, lowest_eigenpairs, nearest_centers, short_slices, tall_product, unit_rows

_MOST_MODES = 128  # eigenvectors
_RATES = np.sqrt(2) ** -np.arange(21)  # at which a walk may stop
_DETAIL = 0.4  # the weight of the coordinates, which show what is too fine for the eigenvectors
_WITNESSES = 512  # the objects that every other is compared with
_LEFT_OUT = 0.005  # of the variance of those comparisons
_FLOOR = 1 / 16  # added to Pos x Sep, since the eye sees no ratios near 0
_EMPTY_BAND = 0.2  # of the chart's width
_MOST_LEVELS = 4


def diffusion(edges: sp.csr_array, coordinates: np.ndarray, n_threads: int) -> np.ndarray:
    """Return unit rows z, which are alike for objects whose walks on W lead to the same others.

    The walks go as far as best tells the pairs that W links from all other pairs.
    """
    values, vectors = lowest_eigenpairs(edges, min(_MOST_MODES, edges.shape[0]), n_threads)
    step = walk(edges)

    def contrast(z: np.ndarray) -> float:
        return float(np.vdot(step @ z, z) / len(z) - np.sum(z.mean(axis=0) ** 2))

    weights = ((rate / (rate + values)).astype(np.float32) ** 2 for rate in _RATES)
    z = max((unit_rows(vectors * own) for own in weights), key=contrast)
    z = unit_rows(np.hstack([z, np.float32(_DETAIL) * smoothed(coordinates, step)]))
    # Objects of one cluster differ in detail, but are near the same others. Two clusters may be
    # somewhat alike, and still should conflict in full: the square plays their likeness down.
    near = unit_rows(np.maximum(tall_product(z, z[:_WITNESSES].T), 0) ** 2)
    variances, axes = np.linalg.eigh(gram(near, near))
    is_kept = variances.cumsum() >= _LEFT_OUT * variances.sum()
    return unit_rows(tall_product(near, axes[:, is_kept].astype(np.float32)))


def evidence_of_all(z: np.ndarray, n_supporters: int | None, n_threads: int) -> np.ndarray:
    """Combine, for each object, a mass in proportion to (1 - d)^4 from each of the first ones."""
    supporters = z[:n_supporters]
    m, width = supporters.shape
    log_complement = np.zeros(len(z))
    for rows in short_slices(len(z), 2 * m * width):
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
    for rows in short_slices(n, 2 * n * width):
        nearest_embedded(z, rows.start, rows.stop, nearest, n_threads)
    nearest[0] = (z[1:] @ z[0]).min(initial=1)
    return 1 - nearest.astype(float)


def peaks_of(evidence: np.ndarray, z: np.ndarray, n_threads: int) -> Peaks:
    """Return Pos and Sep, and the objects by falling Pos x Sep. None is yet called a peak."""
    by_pos = np.argsort(-evidence, kind="stable")
    sep = np.empty(len(z))
    sep[by_pos] = separation(z[by_pos], n_threads)
    return Peaks.of(-np.expm1(-evidence), sep, by_pos, np.zeros(len(z), bool))


def clarities(heights: np.ndarray) -> np.ndarray:
    """Say how clearly the first 1, 2, ... objects stand out, given the falling Pos x Sep.

    That is the log ratio at the gap after them, times the root of their number less 1: among more
    objects, chance alone leaves narrower gaps. The first is set apart by definition, and scores 0.
    """
    return -np.diff(np.log(heights + _FLOOR)) * np.sqrt(np.arange(len(heights) - 1))


def read_counts(peaks: Peaks, z: np.ndarray, copies: np.ndarray, min_size: int) -> Counts:
    """Score each count by its clarity. The gap is clear if an empty band surrounds the centres.

    Each object stands for so many `copies`, and each centre needs `min_size` followers.
    """

    def is_too_fine(count: int) -> bool:
        return np.bincount(nearest_centers(z, peaks.ranking[:count]), copies).min() < min_size

    counts = range(2, min(len(z) // 2, 3 * math.isqrt(len(z))) + 1)
    heights = (peaks.pos * peaks.sep)[peaks.ranking]
    clarity = clarities(heights)
    scores = {k: float(clarity[k - 1]) for k in counts[: bisect(counts, False, key=is_too_fine)]}
    scores = dict(sorted(scores.items(), key=lambda item: -item[1]))
    best = next(iter(scores), 1)
    wide = [count for count, score in scores.items() if 2 * score >= scores[best]]
    points = np.column_stack([peaks.sep, peaks.pos])[peaks.ranking]
    has_gap = bool(scores and cdist(points[:best], points[best:]).min() > _EMPTY_BAND)
    return Counts(tuple(distinct_counts([best, *wide])[:_MOST_LEVELS]), scores, has_gap)
