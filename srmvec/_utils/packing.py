"""Store a sparse matrix's well-filled columns densely. Products among the rows stay the same."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse as sp

from .rows import Rows

_DENSE_ABOVE = 0.12  # BLAS is faster for a sparse column that is filled beyond this share
_WORTH_A_COPY = 0.15  # the share of the entries that such columns must hold


def filled_columns(rows: Rows) -> np.ndarray:
    """Return the sparse columns that are worth storing densely."""
    counts = np.bincount(rows.sparse.indices)
    filled = np.flatnonzero(counts > _DENSE_ABOVE * len(rows))
    return filled if counts[filled].sum() > _WORTH_A_COPY * counts.sum() else filled[:0]


def densified(rows: Rows, columns: np.ndarray) -> Rows:
    """Move some sparse columns to the end of the dense part."""
    if not columns.size:
        return rows
    rest = np.delete(np.arange(rows.sparse.shape[1]), columns)
    dense = np.hstack([rows.dense, rows.sparse[:, columns].toarray()])
    signs = np.pad(rows.signs, (0, len(columns)), constant_values=1)
    return Rows(dense, rows.sparse[:, rest], signs)


def densified_places(rows: Rows, columns: np.ndarray) -> np.ndarray:
    """Return where each of the rows' columns lies once they are `densified`."""
    split = rows.dense.shape[1]
    rest = np.delete(np.arange(split, rows.width), columns)
    return np.argsort(np.concatenate([np.arange(split), split + columns, rest]))


def one_below_another(parts: Sequence[Rows]) -> Rows:
    """Join rows that have the same columns."""
    sparse = sp.csr_array(sp.vstack([part.sparse for part in parts], format="csr"))
    return Rows(np.vstack([part.dense for part in parts]), sparse, parts[0].signs)
