"""The paper's chart: Pos and Sep on a distance that spans all scales. Neither depends on any count.

The distance is d_ij = 1 - z_i . z_j, for unit rows z in float32. Evidence comes as -log(1 - mass),
which Dempster's rule adds up.
"""

import math
from bisect import bisect

import numpy as np
from scipy import sparse as sp
from scipy.spatial.distance import cdist

from .._ensemble import Counts, Peaks, distinct_counts, walk
from .._kernels import dempster
from .._kernels.separation import nearest_embedded
from .._masses import indicators
from .._utils import (
    Rows,
    nearest_centers,
    principal_components,
    random_start,
    short_slices,
    shuffled_louvain,
    unit_rows,
)

_RESOLUTIONS = 2 ** np.linspace(-2, 5, 15)  # from a few communities to about a hundred
_COMPONENTS = 248  # of z, which must have room for all those communities
_SAMPLE = 4096  # landmarks at most, which give those components
_FLOOR = 1 / 16  # added to Pos x Sep, since the eye sees no ratios near 0
_EMPTY_BAND = 0.2  # of the chart's width
_MOST_LEVELS = 4


def across_scales(edges: sp.csr_array, n_threads: int) -> np.ndarray:
    """Return unit rows z, which are alike for objects whose links lead to the same communities.

    W is divided at a fixed ladder of resolutions, and all have the same say. So the distance of two
    objects is about the share of the scales at which they are apart.
    """
    n = edges.shape[0]
    rng = np.random.default_rng(0)
    partitions = (shuffled_louvain(edges, resolution, rng) for resolution in _RESOLUTIONS)
    members = [indicators(labels, labels.max() + 1) for labels in partitions]
    shares = walk(edges) @ sp.hstack(members)
    some = shares[:: n // _SAMPLE + 1]
    # Beside their opposites the rows are centred, so the components keep their inner products.
    rows = Rows.of(sp.vstack([some, -some]))
    components = principal_components(rows, random_start(len(rows), _COMPONENTS), n_threads)
    z = components.coordinates_of(Rows.of(shares))
    return unit_rows(z) if z.size else np.zeros((n, 1), np.float32)  # if W has no links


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
    """Combine, for each object, evidence in proportion to (1 - d)^4 from those that draw on it.

    The size of w_ji has no say, or a few near-copies would make each other centres.
    """
    givers, takers = np.array(transitions.nonzero(), np.intp)
    lengths = np.empty(len(takers))
    dempster.edge_distances(z, givers, takers, lengths, n_threads)
    evidence = np.maximum(1 - lengths, 0) ** 4
    return np.bincount(takers, evidence, len(z)) / max(evidence.sum() / len(z), 1e-30)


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

    That is the log ratio at the gap after them. The first is set apart by definition, and scores 0.
    """
    return np.append(0, -np.diff(np.log(heights[1:] + _FLOOR)))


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
