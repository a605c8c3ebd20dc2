"""Read a matrix of any dtype and storage as float64, a few rows at a time."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse as sp

from .._input import Matrix

_BLOCK_ENTRIES = 1 << 16


def row_blocks(matrix: Matrix) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield float64 copies of a few rows at a time."""
    step = max(_BLOCK_ENTRIES // max(matrix.shape[1], 1), 8)
    for first in range(0, matrix.shape[0], step):
        block = matrix[first : first + step]
        block = block if isinstance(block, np.ndarray) else block.toarray()
        yield slice(first, first + step), np.array(block, dtype=float, order="C")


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
    values, columns, counts = [], [], [np.zeros(1, dtype=np.intp)]
    for _, block in row_blocks(matrix):
        block[np.isnan(block).all(axis=1)] = 0
        filled = np.flatnonzero(block != 0)
        ends = np.searchsorted(filled, np.arange(len(block) + 1) * block.shape[1])
        counts.append(np.diff(ends))
        values.append(block.ravel()[filled])
        columns.append(filled - np.repeat(np.arange(len(block)) * block.shape[1], counts[-1]))
    parts = np.concatenate(values), np.concatenate(columns), np.concatenate(counts).cumsum()
    return sp.csr_array(parts, matrix.shape)
