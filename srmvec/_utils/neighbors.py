"""Find each object's most similar objects, and the inner products among them."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse as sp

from .._kernels import local_gram
from .._kernels.neighbors import top_k
from .packing import densified, filled_columns
from .progress import progress_bar
from .rows import Rows, kernel_parts, padded_columns
from .threads import short_slices

_BLOCKS_PER_CALL = 16


def most_similar(
    queries: Rows,
    pool: Rows,
    k: int,
    n_threads: int,
    *,
    in_pool: bool = False,
    progress: bool | None = False,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the pool rows of each query's k greatest inner products, and those products.

    With `in_pool`, the queries are the pool, and none is its own neighbour. k shrinks to fit.
    """
    n, m = len(queries), len(pool)
    k = max(min(k, m - in_pool), 0)
    near, best = np.zeros((n, k), dtype=np.intp), np.full((n, k), -np.inf, dtype=np.float32)
    if not near.size:
        return near, best
    filled = filled_columns(pool)
    pool = densified(pool, filled)
    queries = pool if in_pool else densified(queries, filled)
    # Sparse columns are short, so they need large tiles to pay for being looked up.
    side = min(1024 if pool.sparse.nnz > m * pool.dense.shape[1] / 8 else 256, max(n, m))
    asked = queries.dense, queries.signs, *kernel_parts(queries.sparse)
    search = *asked, pool.dense, *_column_blocks(pool.sparse, side)
    tile_flops = side**2 * (2 * pool.dense.shape[1] + 20 + pool.sparse.nnz / m)
    rounds = _mirrored_rounds if in_pool else _plain_rounds
    calls = list(rounds(-(-n // side), -(-m // side), tile_flops))
    for tasks in progress_bar(calls, "Neighbours", progress):
        top_k(*search, tasks, side, in_pool, near, best, n_threads)
    return near, best


def similarities(queries: Rows, pool: Rows, near: np.ndarray, n_threads: int) -> np.ndarray:
    """Return the inner product of query i with each of the pool rows near[i]."""
    out = np.zeros(near.shape)
    for part in short_slices(len(near), 5 * near.shape[1] * (queries.flops + 20)):
        if queries.dense.shape[1]:
            rows = queries.dense[part], queries.signs, pool.dense
            local_gram.add_dense_products(*rows, near[part], out[part], n_threads)
    own = np.arange(len(near), dtype=np.intp)[:, None]
    _add_sparse(queries, own, pool, near, None, 1.0, out[:, None], n_threads)
    return out


def nearest_similarity(
    queries: Rows, pool: Rows, links: sp.csr_array, n_threads: int
) -> np.ndarray:
    """Return each query's greatest inner product with a pool row that it links to, or else 0."""
    near, stored = padded_columns(links)
    return similarities(queries, pool, near, n_threads).max(axis=1, where=stored, initial=0)


def add_local_grams(
    pool: Rows,
    near: np.ndarray,
    metric: sp.csr_array | None,
    weight: float,
    out: np.ndarray,
    n_threads: int,
) -> None:
    """Add `weight` times the Gram matrix of the pool rows near[i] to out[i].

    `metric` is a symmetric matrix to put between the rows; it must not join dense to sparse.
    """
    split = pool.dense.shape[1]
    left, signs = pool.dense, pool.signs
    if metric is not None:
        left = np.ascontiguousarray(left * signs @ metric[:split, :split], dtype=np.float32)
        signs = np.ones_like(signs)
        metric = metric[split:, split:]
    for part in short_slices(len(out) if split else 0, 5 * out[:1].size * (2 * split + 20)):
        local_gram.add_dense_grams(
            left, signs, pool.dense, near[part], weight, out[part], n_threads
        )
    _add_sparse(pool, near, pool, near, metric, weight, out, n_threads)


def _add_sparse(
    left: Rows,
    rows: np.ndarray,
    right: Rows,
    near: np.ndarray,
    metric: sp.csr_array | None,
    weight: float,
    out: np.ndarray,
    n_threads: int,
) -> None:
    """Add the sparse part of left[rows[i, a]] . right[near[i, b]] to out[i, a, b]."""
    if not left.sparse.nnz:
        return
    if metric is None:
        metric = sp.eye_array(left.sparse.shape[1], format="csr")
    left_parts, right_parts, metric_parts = map(kernel_parts, (left.sparse, right.sparse, metric))
    for part in short_slices(len(out), 5 * out[:1].size * (left.flops + 20)):
        pairs = *left_parts, rows[part], *right_parts, near[part], *metric_parts
        local_gram.add_sparse(*pairs, rows is near, weight, out[part], n_threads)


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
    for first in range(0, rows, _BLOCKS_PER_CALL):
        blocks = np.arange(first, min(first + _BLOCKS_PER_CALL, rows), dtype=np.intp)
        for span in short_slices(columns, len(blocks) * tile_flops / 2):
            yield np.stack(np.broadcast_arrays(blocks, span.start, span.stop), axis=1)


def _mirrored_rounds(rows: int, columns: int, tile_flops: float) -> Iterator[np.ndarray]:
    """Do the same for the tiles on and above the diagonal, with no block twice in a call."""
    blocks = np.arange(rows, dtype=np.intp)
    for turn in range(rows):
        partners = (turn - blocks) % columns
        tasks = np.column_stack([blocks, partners, partners + 1])[blocks <= partners]
        for part in short_slices(len(tasks), tile_flops / 3):
            yield tasks[part]
