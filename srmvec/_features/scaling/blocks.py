"""Read a matrix of any dtype and storage as float64, a few rows at a time."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse as sp

from ..._input import Matrix

_BLOCK_ENTRIES = 65_536  # which stay in the cache


def row_blocks(matrix: Matrix) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield float64 copies of a few rows at a time."""
    step = max(_BLOCK_ENTRIES // max(matrix.shape[1], 1), 2)
    for first in range(0, matrix.shape[0], step):
        block = matrix[first : first + step]
        block = block if isinstance(block, np.ndarray) else block.toarray()
        yield slice(first, first + step), np.array(block, dtype=float, order="C")


def sparse_blocks(matrix: Matrix) -> Iterator[sp.csr_array]:
    """Yield float64 CSR copies of a few rows at a time, in which a row of NaN is empty."""
    n, d = matrix.shape
    if isinstance(matrix, np.ndarray):
        yield from (_compressed(block) for _, block in row_blocks(matrix))
        return
    # Some work on a block is once for each column, so a block has at least as many entries.
    step = max(max(_BLOCK_ENTRIES, d) * n // max(matrix.nnz, 1), 1)
    for first in range(0, n, step):
        starts = matrix.indptr[first : first + step + 1]
        entries = slice(starts[0], starts[-1])  # SciPy's own slicing tests each entry's column
        parts = matrix.data[entries], matrix.indices[entries], starts - starts[0]
        yield sp.csr_array(parts, (len(starts) - 1, d), copy=True)


def count_nonzero(matrix: Matrix) -> int:
    """Count the entries that are neither zero nor NaN."""
    if not isinstance(matrix, np.ndarray):
        return int(np.count_nonzero(~np.isnan(matrix.data)))
    return sum(
        int(np.count_nonzero(np.abs(block, out=block) > 0)) for _, block in row_blocks(matrix)
    )


def as_csr(matrix: Matrix) -> sp.csr_array:
    """Copy to float64 CSR, where a row of NaN is empty."""
    if not isinstance(matrix, np.ndarray):
        return matrix.copy()
    return stacked(list(sparse_blocks(matrix)))


def stacked(blocks: list[sp.csr_array]) -> sp.csr_array:
    """Put blocks of rows one below the other."""
    return sp.csr_array(sp.vstack(blocks, format="csr"))


def _compressed(block: np.ndarray) -> sp.csr_array:
    block[np.isnan(block).all(axis=1)] = 0
    filled = np.flatnonzero(block != 0).astype(np.int32)
    ends = np.searchsorted(filled, np.arange(len(block) + 1) * block.shape[1]).astype(np.int32)
    return sp.csr_array((block.ravel()[filled], filled % block.shape[1], ends), block.shape)
