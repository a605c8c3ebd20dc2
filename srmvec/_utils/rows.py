"""Scaled objects, in a form whose inner products are cheap whether the view is dense or sparse."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse as sp

from .._kernels.greatest import greatest
from .threads import SLOW, short_slices


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows whose inner product is (dense_i * signs) . dense_j + sparse_i . sparse_j.

    Both parts are float32, and either may have no columns. A negative sign lets two dense columns
    centre the sparse part without filling it in.
    """

    dense: np.ndarray
    sparse: sp.csr_array
    signs: np.ndarray

    @classmethod
    def of(cls, matrix: np.ndarray | sp.csr_array) -> "Rows":
        """Take a matrix's rows as they are."""
        n = matrix.shape[0]
        if isinstance(matrix, np.ndarray):
            dense, sparse = np.ascontiguousarray(matrix, np.float32), sp.csr_array((n, 0))
        else:
            dense, sparse = np.empty((n, 0), np.float32), sp.csr_array(matrix)
        return cls(dense, sparse.astype(np.float32), np.ones(dense.shape[1], np.float32))

    def __len__(self) -> int:
        return len(self.dense)

    def __getitem__(self, rows: np.ndarray | slice) -> "Rows":
        if isinstance(rows, slice) and rows.indices(len(self)) == (0, len(self), 1):
            return self  # SciPy would copy the sparse part
        dense = self.dense[rows]
        # SciPy takes its time over rows that are known to be empty.
        empty = sp.csr_array((len(dense), self.sparse.shape[1]), dtype=np.float32)
        return Rows(dense, self.sparse[rows] if self.sparse.nnz else empty, self.signs)

    def zeros(self, n: int) -> "Rows":
        """Return n rows of zeros with the same columns."""
        sparse = sp.csr_array((n, self.sparse.shape[1]), dtype=np.float32)
        return Rows(np.zeros((n, len(self.signs)), np.float32), sparse, self.signs)

    def scaled(self, factors: np.ndarray) -> "Rows":
        """Multiply each row by its factor."""
        factors = factors.astype(np.float32)
        sparse = with_entries(self.sparse, self.sparse.data * per_entry(factors, self.sparse))
        return Rows(self.dense * factors[:, None], sparse, self.signs)

    def plus(self, links: sp.csr_array, pool: "Rows") -> "Rows":
        """Add to each row the rows of a pool that it links to, times the links' weights."""
        return Rows(self.dense + links @ pool.dense, self.sparse + links @ pool.sparse, self.signs)

    @property
    def width(self) -> int:
        """The number of columns, dense and then sparse."""
        return self.dense.shape[1] + self.sparse.shape[1]

    @property
    def flops(self) -> float:
        """The cost of multiplying a row by a vector, in the flops BLAS would do in that time."""
        return 2 * (self.dense.shape[1] + SLOW * self.sparse.nnz / max(len(self), 1)) + 1

    def squared_norms(self) -> np.ndarray:
        """Return each row's inner product with itself."""
        norms = np.einsum("ij,ij,j->i", self.dense, self.dense, self.signs).astype(float)
        return norms + squared_lengths(self.sparse) if self.sparse.nnz else norms

    def combine(self, shares: np.ndarray) -> np.ndarray:
        """Sum the rows with each column of `shares`, into axes of shape (width, m) for `along`."""
        shares = shares.astype(np.float32, copy=False)
        parts = short_slices(len(self), self.flops * shares.shape[1] + 1)
        dense = sum(shares[part].T @ self.dense[part] for part in parts) * self.signs
        return np.vstack([dense.T, self.sparse.T @ shares])

    def along(self, axes: np.ndarray) -> np.ndarray:
        """Return the rows' inner products with `axes`, at the precision of the axes."""
        split = self.dense.shape[1]
        out = np.empty((len(self), axes.shape[1]), axes.dtype)
        for part in short_slices(len(self), self.flops * axes.shape[1] + 1):
            out[part] = self.dense[part] @ axes[:split]
        return out + self.sparse @ axes[split:] if self.sparse.nnz else out

    def along_own(self, axes: np.ndarray, own: np.ndarray) -> np.ndarray:
        """Return the inner product of each row i with column own[i] of `axes`."""
        split, sparse = self.dense.shape[1], self.sparse
        terms = sparse.data * axes[split:][sparse.indices, per_entry(own.astype(np.intc), sparse)]
        dense = np.einsum("ij,ij->i", self.dense, np.ascontiguousarray(axes[:split].T)[own])
        return dense + with_entries(sparse, terms).sum(axis=1)


def side_by_side(views: Sequence[Rows], weights: np.ndarray) -> Rows:
    """Join views so that the inner product is the weighted sum of theirs."""
    if len(views) == 1 and weights[0] == 1:
        return views[0]
    roots = np.sqrt(weights).astype(np.float32)
    signs = np.concatenate([view.signs for view in views])
    dense = np.hstack([view.dense for view in views])
    dense *= np.repeat(roots, [len(view.signs) for view in views])
    if not any(view.sparse.shape[1] for view in views):
        return Rows(dense, views[0].sparse, signs)
    parts = [view.sparse * root for view, root in zip(views, roots, strict=True)]
    return Rows(dense, sp.hstack(parts, format="csr"), signs)


def one_below_another(parts: Sequence[Rows]) -> Rows:
    """Join rows that have the same columns."""
    sparse = sp.vstack([part.sparse for part in parts], format="csr")
    return Rows(np.vstack([part.dense for part in parts]), sparse, parts[0].signs)


def unit_rows(matrix: np.ndarray) -> np.ndarray:
    """Scale each row to length 1; a row of zeros stays as it is."""
    return matrix / np.maximum(np.sqrt(squared_lengths(matrix)), 1e-18)[:, None]


def weighted_links(near: np.ndarray, weights: np.ndarray, n_columns: int) -> sp.csr_array:
    """Make the matrix that has weights[i, a] in row i and column near[i, a], without zeros."""
    n, k = near.shape
    index = np.intc if max(n * k, n_columns) <= np.iinfo(np.intc).max else np.intp
    starts = np.arange(n + 1, dtype=index) * k
    links = sp.csr_array((weights.flatten(), near.astype(index).ravel(), starts), (n, n_columns))
    links.eliminate_zeros()
    links.sort_indices()  # or SciPy may do it later, in place, while another thread reads
    return links


def row_shares(matrix: sp.csr_array) -> sp.csr_array:
    """Scale each row of a non-negative matrix without stored zeros to sum to 1."""
    return with_entries(matrix, matrix.data / per_entry(matrix.sum(axis=1), matrix))


def with_entries(matrix: Any, entries: np.ndarray) -> Any:
    """Return the matrix with other stored entries. If it is sparse, the two share their indices."""
    if isinstance(matrix, np.ndarray):
        return entries
    return sp.csr_array((entries, matrix.indices, matrix.indptr), matrix.shape)


def per_entry(per_row: np.ndarray, matrix: sp.csr_array) -> np.ndarray:
    """Repeat each row's number for each of its stored entries."""
    return np.repeat(per_row, np.diff(matrix.indptr))


def squared_lengths(matrix: np.ndarray | sp.csr_array) -> np.ndarray:
    """Return each row's sum of squares."""
    if isinstance(matrix, np.ndarray):
        return np.einsum("ij,ij->i", matrix, matrix)
    return with_entries(matrix, matrix.data**2).sum(axis=1)


def greatest_entries(matrix: sp.csr_array, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns and values of each row's k greatest positive entries, padded with 0."""
    shape = matrix.shape[0], k
    columns, values = np.zeros(shape, np.intp), np.zeros(shape)
    greatest(*kernel_parts(matrix, float), columns, values)
    return columns, values


def padded_columns(matrix: sp.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's stored columns, padded with 0 to one length, and which are no padding."""
    counts = np.diff(matrix.indptr)
    stored = np.arange(max(counts.max(), 1)) < counts[:, None]
    columns = np.zeros(stored.shape, dtype=np.intp)
    columns[stored] = matrix.indices
    return columns, stored


def kernel_parts(
    matrix: sp.csr_array | sp.csc_array, dtype: type = np.float32
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a compressed matrix's arrays in the types that the kernels take."""
    return (
        np.ascontiguousarray(matrix.indptr, dtype=np.intp),
        np.ascontiguousarray(matrix.indices, dtype=np.intc),
        np.ascontiguousarray(matrix.data, dtype=dtype),
    )
