"""Pos and Sep among objects that have an embedding, as in the paper's chart.

Evidence comes as log(1 - Pos), which Dempster's rule adds up. Distances are
1 - z_i . z_j for a float32 embedding z.
"""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from .._kernels import dempster
from .._kernels import separation as nearest
from .._utils import short_slices

_SPAN = 4096  # objects compared against in one kernel call
_FLOPS_PER_PAIR = 20  # besides the inner product
_FLOPS_PER_LOOKUP = 200  # what BLAS would do in the time of a read that misses the cache


def dempster_all(
    z: np.ndarray, strength: float, n_threads: int, supporters: np.ndarray | None = None
) -> np.ndarray:
    """Sum log(1 - strength * max(z_i . z_j, 0)^4) over j != i, or over j among `supporters`."""
    _check_strength(strength)
    z = np.ascontiguousarray(z, dtype=np.float32)
    n, r = z.shape
    supporters = _indices(supporters, n)
    log_complement = np.zeros(n)
    for first in range(0, len(supporters), _SPAN):
        rows = supporters[first : first + _SPAN]
        span = z[rows]
        for part in _whole_tiles(n, dempster.TILE, len(rows) * (r + _FLOPS_PER_PAIR)):
            dempster.combine_embedded(
                z, part.start, part.stop, span, rows, strength, log_complement, n_threads
            )
    return log_complement


def dempster_graph(w: csr_array, z: np.ndarray, n_threads: int) -> np.ndarray:
    """Combine the evidence of each stored w_ji, which supports i less the further j is from it."""
    z = np.ascontiguousarray(z, dtype=np.float32)
    n, r = z.shape
    if w.shape != (n, n):
        raise ValueError(f"the graph has shape {w.shape}, but there are {n} objects")
    tails = np.repeat(_indices(None, n), np.diff(w.indptr))
    heads = w.indices.astype(np.intp)
    lengths = np.empty(w.nnz)
    slices = short_slices(w.nnz, _FLOPS_PER_PAIR * (r + _FLOPS_PER_LOOKUP))
    for edges in slices:
        dempster.edge_distances(z, tails[edges], heads[edges], lengths[edges], n_threads)
    typical = max(lengths.sum() / max(w.nnz, 1), 1e-9)
    log_complement = np.zeros(n)
    for edges in slices:
        minus_mass = np.expm1(-w.data[edges].astype(float)) * np.exp(-lengths[edges] / typical)
        log_complement += np.bincount(heads[edges], np.log1p(minus_mass), n)
    return log_complement


def separation(
    z_ranked: np.ndarray, n_threads: int, rows: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row i's least distance to a row j < i, and the first such j.

    Rows are in order of falling Pos. Row 0 gets its largest distance to any row, and parent -1.
    With `rows`, the results are for those rows alone, in the order given.
    """
    z = np.ascontiguousarray(z_ranked, dtype=np.float32)
    n, r = z.shape
    ranks, inverse = np.unique(_indices(rows, n), return_inverse=True)
    queries = z if rows is None else z[ranks]
    best = np.full(len(ranks), -np.inf, dtype=np.float32)
    parent = np.full(len(ranks), -1, dtype=np.intp)
    for first in range(0, n, _SPAN):
        span = z[first : first + _SPAN]
        done = int(np.searchsorted(ranks, first))
        for part in _whole_tiles(
            len(ranks) - done, nearest.TILE, len(span) * (r + _FLOPS_PER_PAIR)
        ):
            at = slice(done + part.start, done + part.stop)
            nearest.nearest_embedded(
                queries[at], ranks[at], span, first, best[at], parent[at], n_threads
            )
    if len(ranks) and ranks[0] == 0:
        best[0] = (z[1:] @ z[0]).min(initial=1)
    return 1 - best[inverse].astype(float), parent[inverse]


def _whole_tiles(count: int, tile: int, flops_each: int) -> Iterator[slice]:
    for tiles in short_slices(-(-count // tile), tile * flops_each):
        yield slice(tiles.start * tile, min(tiles.stop * tile, count))


def _indices(rows: np.ndarray | None, n: int) -> np.ndarray:
    """Return `rows`, or all rows, checked since the kernels index with them blindly."""
    every = np.arange(n, dtype=np.intp)
    return every if rows is None else every[rows]


def _check_strength(strength: float) -> None:
    if not 0 <= strength <= 0.5:
        raise ValueError(f"strength must be between 0 and 0.5, not {strength}")
