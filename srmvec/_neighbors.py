"""Find each object's most similar objects, and the inner products among them."""

import numpy as np
from scipy import sparse as sp

from ._kernels import local_gram
from ._kernels.neighbors import top_k
from ._progress import progress_bar
from ._rows import Rows, kernel_parts
from ._threads import short_slices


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

    With `in_pool`, query i is the pool's row i and is not its own neighbour. k shrinks to fit.
    """
    n, m = len(queries), len(pool)
    k = max(min(k, m - in_pool), 0)
    near, best = np.empty((n, k), dtype=np.intp), np.empty((n, k), dtype=np.float32)
    if k == 0:
        return near, best
    by_column = kernel_parts(pool.sparse.tocsc())
    height, width = (16, m) if pool.sparse.nnz else (256, min(m, 512))
    flops_each = m * (2 * pool.dense.shape[1] + 20 + 0.1 * pool.flops * bool(pool.sparse.nnz))
    # A tile takes longer as rows widen, and two must fit in a short call.
    height = int(np.clip(1e10 / flops_each, 8, height))
    pairs = short_slices(-(-n // (2 * height)), height * flops_each / 2)
    for tiles in progress_bar(pairs, "Neighbours", progress):
        part = slice(tiles.start * 2 * height, tiles.stop * 2 * height)
        some = queries[part]
        search = some.dense * some.signs, *kernel_parts(some.sparse), pool.dense, *by_column
        itself = part.start if in_pool else m
        top_k(*search, itself, height, width, near[part], best[part], n_threads)
    return near, best


def similarities(queries: Rows, pool: Rows, near: np.ndarray, n_threads: int) -> np.ndarray:
    """Return the inner product of query i with each of the pool rows near[i]."""
    out = np.zeros((len(near), 1, near.shape[1]))
    own = np.arange(len(near), dtype=np.intp)[:, None]
    _add_products(queries, own, pool, near, None, 1.0, out, n_threads)
    return out[:, 0]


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
    _add_products(pool, near, pool, near, metric, weight, out, n_threads)


def _add_products(
    left: Rows,
    rows: np.ndarray,
    right: Rows,
    near: np.ndarray,
    metric: sp.csr_array | None,
    weight: float,
    out: np.ndarray,
    n_threads: int,
) -> None:
    split, symmetric = left.dense.shape[1], rows is near
    dense = left.dense if (left.signs == 1).all() else left.dense * left.signs
    if metric is None:
        metric = sp.eye_array(left.sparse.shape[1], format="csr")
    else:
        dense = np.ascontiguousarray(dense @ metric[:split, :split], dtype=np.float32)
        metric = metric[split:, split:]
    left_parts, right_parts, metric_parts = map(kernel_parts, (left.sparse, right.sparse, metric))
    for part in short_slices(len(out), 5 * out[:1].size * (left.flops + 20)):
        here, there = rows[part], near[part]
        if split:
            local_gram.add_dense(
                dense, here, right.dense, there, symmetric, weight, out[part], n_threads
            )
        if left.sparse.nnz:
            pairs = *left_parts, here, *right_parts, there, *metric_parts
            local_gram.add_sparse(*pairs, symmetric, weight, out[part], n_threads)
