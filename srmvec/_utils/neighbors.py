"""Find each object's most similar objects, and the inner products among them.

`most_similar` is exact. A `CellIndex` is approximate, and several threads may query it at once.
`neighbors_of` takes one only where it has checked its recall.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import sparse as sp

from .._kernels.local_gram import add_dense, add_sparse
from .._kernels.neighbors import top_k, top_k_in_cells
from .kmeans import k_means, mean_directions, nearest_centers
from .messages import progress_bar
from .rows import Rows, kernel_parts, padded_columns, unit_rows
from .threads import SLOW, in_threads, shared_slices, short_slices

_TILE = 256  # rows, whose products with as many others stay in the cache
_SPARSE_TILE = 1024  # sparse columns are short, so they need large tiles to pay for a look-up
_TILES_PER_CALL = 16

# `benchmarks/race.py --only recall` measures how many exact neighbours the shortlists find.
_FEWEST_ROWS = 6000  # below this, the exact search is as fast
_CELL = 128  # rows, on average
_VISITS = 8  # cells
_SHORTLIST = 3  # times as many candidates as neighbours
_LEAST_RECALL = 0.9  # on the first tile of rows, whose neighbours are also found exactly


class CellIndex:
    """Compares each query with the few cells of a dense pool whose means are most like it."""

    def __init__(self, pool: Rows, cells: np.ndarray, visits: int = 2) -> None:
        self.visits = visits
        self.members, self.starts = _by_cell(cells, 0)
        self.rows = pool.dense.take(self.members, axis=0)
        self.rows *= pool.signs
        self.means = Rows.of(mean_directions(self.rows, cells[self.members]))

    def query(self, queries: Rows, k: int) -> np.ndarray:
        """Return each query's k most similar pool rows, of those in its most similar cells."""
        rows = Rows.of(queries.dense)
        visited = most_similar(rows, self.means, self.visits, 1)[0]
        near, best = _nothing_found(len(rows), min(k, len(self.rows)))
        # The nearest cell goes first, so that few rows of the others get a place, even for a time.
        for cells in visited[:, :1], visited[:, 1:]:
            visits, starts = _by_cell(cells.ravel(), len(self.means))
            visitors = visits // max(cells.shape[1], 1)
            top_k_in_cells(rows.dense, starts, visitors, self.rows, self.starts, near, best)
        if (is_short := np.isinf(best[:, -1])).any():
            near[is_short] = most_similar(rows[is_short], Rows.of(self.rows), k, 1)[0]
        return self.members[near]


def neighbors_of(
    pool: Rows,
    coordinates: np.ndarray | None,
    k: int,
    n_threads: int,
    progress: bool | None = False,
) -> np.ndarray:
    """Return each row's k most similar others, best first; exactly if `coordinates` is None.

    Otherwise a shortlist is found by the inner products of `coordinates`, which must be near those
    of the pool's rows: centring would change them. The pool must be in random order.
    """
    is_worth_it = len(pool) >= _FEWEST_ROWS and k <= _CELL // _SHORTLIST
    if is_worth_it and coordinates is not None and coordinates.size:
        z = unit_rows(coordinates)
        cells = k_means(z, nearest_centers(z, np.arange(len(z) // _CELL)))
        index = CellIndex(Rows.of(coordinates), cells, _VISITS)
        with_self = most_similar(pool[:_TILE], pool, k + 1, n_threads)[0]
        search = partial(_best_of_shortlist, pool, coordinates, index, k)
        is_found = search(np.arange(_TILE))[:, :, None] == with_self[:, None, 1:]
        if is_found.any(axis=2).mean() >= _LEAST_RECALL:
            # Cell by cell, the candidates stay in the cache.
            parts = [index.members[part] for part in shared_slices(len(pool))]
            near = np.empty((len(pool), k), np.intp)
            near[index.members] = np.vstack(list(in_threads(search, parts, n_threads)))
            return near
    return most_similar(pool, pool, k, n_threads, in_pool=True, progress=progress)[0]


def _best_of_shortlist(
    pool: Rows, coordinates: np.ndarray, index: CellIndex, k: int, rows: np.ndarray
) -> np.ndarray:
    # Where the coordinates are as wide as the rows, they already rank nearly right.
    length = k if coordinates.shape[1] >= pool.width else _SHORTLIST * k
    candidates = np.sort(index.query(Rows.of(coordinates[rows]), length + 1), axis=1)
    products = similarities(pool[rows], pool, candidates, 1)
    products[candidates == rows[:, None]] = -np.inf
    best = np.argsort(-products, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(candidates, best, axis=1)


def most_similar(
    queries: Rows,
    pool: Rows,
    k: int,
    n_threads: int,
    *,
    in_pool: bool = False,
    absolute: bool = False,
    progress: bool | None = False,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the pool rows of each query's k greatest inner products, and those products.

    With `in_pool`, the queries are the pool, and none is its own neighbour. With `absolute`, the
    products lose their signs. k shrinks to fit.
    """
    n = len(queries)
    m = len(pool)
    near, best = _nothing_found(n, max(min(k, m - in_pool), 0))
    if not near.size:
        return near, best
    is_sparse = pool.sparse.nnz > pool.dense.size / 8
    side = min(_SPARSE_TILE if is_sparse else _TILE, max(n, m))
    asked = queries.dense, queries.signs, *kernel_parts(queries.sparse)
    search = *asked, pool.dense, *_column_blocks(pool.sparse, side)
    tile_flops = side**2 * (2 * pool.dense.shape[1] + SLOW + pool.sparse.nnz / m)
    rounds = _mirrored_rounds if in_pool else _plain_rounds
    calls = list(rounds(-(-n // side), -(-m // side), tile_flops / 2))
    for tasks in progress_bar(calls, "Neighbours", progress):
        top_k(*search, tasks, side, in_pool, absolute, near, best, n_threads)
    return near, best


def similarities(queries: Rows, pool: Rows, near: np.ndarray, n_threads: int) -> np.ndarray:
    """Return the inner product of query i with each of the pool rows near[i]."""
    own = np.arange(len(near), dtype=np.intp)[:, None]
    return _products(queries, own, pool, near, n_threads)[:, 0]


def nearest_similarity(
    queries: Rows, pool: Rows, links: sp.csr_array, n_threads: int
) -> np.ndarray:
    """Return each query's greatest inner product with a pool row that it links to, or else 0."""
    near, stored = padded_columns(links)
    return similarities(queries, pool, near, n_threads).max(axis=1, where=stored, initial=0)


def local_grams(left: Rows, right: Rows, near: np.ndarray, n_threads: int) -> np.ndarray:
    """Return left[near[i, a]] . right[near[i, b]] at (i, a, b). The product must commute."""
    return _products(left, near, right, near, n_threads)


def _products(
    left: Rows, rows: np.ndarray, right: Rows, near: np.ndarray, n_threads: int
) -> np.ndarray:
    """Return left[rows[i, a]] . right[near[i, b]] at (i, a, b)."""
    out = np.zeros((*rows.shape, near.shape[1]))
    left_parts = kernel_parts(left.sparse)
    right_parts = kernel_parts(right.sparse)
    for part in short_slices(len(out), SLOW * out[:1].size * left.flops):
        shared = rows is near, out[part], n_threads
        if left.dense.shape[1]:
            add_dense(left.dense, left.signs, rows[part], right.dense, near[part], *shared)
        if left.sparse.nnz:
            width = left.sparse.shape[1]
            add_sparse(*left_parts, rows[part], *right_parts, near[part], width, *shared)
    return out


def _nothing_found(n: int, k: int) -> tuple[np.ndarray, np.ndarray]:
    return np.zeros((n, k), np.intp), np.full((n, k), -np.inf, np.float32)


def _by_cell(cells: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Order items by their cells, and say where each cell starts."""
    short = cells.astype(np.min_scalar_type(cells.max(initial=0)))  # which sorts in linear time
    starts = np.append(0, np.bincount(cells, minlength=count).cumsum())
    return np.argsort(short, kind="stable"), starts.astype(np.intp)


def _column_blocks(matrix: sp.csr_array, height: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Store each `height` rows by column: a row of starts per block, then all rows and values."""
    firsts = range(0, matrix.shape[0], height)
    if not matrix.nnz:
        return np.zeros((len(firsts), matrix.shape[1] + 1), np.intp), *kernel_parts(matrix)[1:]
    blocks = [kernel_parts(matrix[first : first + height].tocsc()) for first in firsts]
    starts, rows, values = zip(*blocks, strict=True)
    offsets = matrix.indptr[list(firsts), None]
    return np.array(starts) + offsets, np.concatenate(rows), np.concatenate(values)


def _plain_rounds(rows: int, columns: int, tile_flops: float) -> Iterator[np.ndarray]:
    """Yield the tasks of each kernel call, so that every block meets every block of the pool."""
    for first in range(0, rows, _TILES_PER_CALL):
        blocks = np.arange(first, min(first + _TILES_PER_CALL, rows), dtype=np.intp)
        for span in short_slices(columns, len(blocks) * tile_flops):
            yield np.stack(np.broadcast_arrays(blocks, span.start, span.stop), axis=1)


def _mirrored_rounds(rows: int, columns: int, tile_flops: float) -> Iterator[np.ndarray]:
    """Do the same for the tiles on and above the diagonal, with no block twice in a call."""
    blocks = np.arange(rows, dtype=np.intp)
    for turn in range(rows):
        partners = (turn - blocks) % columns
        tasks = np.column_stack([blocks, partners, partners + 1])[blocks <= partners]
        for part in short_slices(len(tasks), tile_flops):
            yield tasks[part]
