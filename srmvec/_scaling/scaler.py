"""A view's fitted scaling, which turns its objects, and new ones alike, into unit rows."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import sparse as sp

from .._input import Matrix
from .._linalg import Rows
from .._runtime import Message, Option
from .blocks import as_csr, row_blocks

# Each but "none" ends in unit rows. docs/input.md says what each is for.
COUNTED = ("counts", "depth")
PROJECTED = ("standard", "mixed", "selected", "log", "logratio", "spread", "cosine")
SCALINGS = (*COUNTED, *PROJECTED, "none")
UNSCALED_RANGE = 1e9  # within which sums of squares suit float32
_FARTHEST = 1e3  # typical radii; much further, and the projection in float32 would lose the radius


@dataclass(frozen=True, eq=False)
class Scaler:
    """How one view is scaled.

    Attributes
    ----------
    kind, reason
        One of `SCALINGS`, or "unused"; and the evidence for it, in words.
    mean, factor, is_dense
        An entry per column. A factor of 0 drops the column. The mean of counts is that of the
        weighted unit rows.
    unit
        What counts are divided by before their logarithm.
    log_base
        The natural log of the base in which counts came as log(1 + x), or 0 if they came plain.
    offsets
        What is added to each column before its logarithm, or 0 for none. Empty if no column has.
    nuisance
        Orthonormal directions among the counts' columns that are left out of inner products.
    """

    kind: str
    mean: np.ndarray
    factor: np.ndarray
    is_dense: np.ndarray
    unit: float = 1.0
    log_base: float = 0.0
    offsets: np.ndarray = field(default_factory=lambda: np.empty(0))
    nuisance: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    reason: str = ""

    def apply(self, matrix: Matrix, present: np.ndarray) -> tuple[Rows, np.ndarray]:
        """Return the scaled rows, zero for an object that lacks the view, and who has it."""
        if self.kind == "unused":
            return Rows.of(np.empty((len(present), 0))), np.zeros_like(present)
        if self.kind in COUNTED:
            return self._centred_counts(matrix)
        return self._projected(matrix, present), present

    def plain_counts(self, matrix: Matrix) -> tuple[sp.csr_array, sp.csr_array]:
        """Return the counts with no logarithm on them, and the marks of those that are unknown."""
        counts = as_csr(matrix)
        gaps = np.isnan(counts.data)
        unknown = sp.csr_array(counts.shape)
        if gaps.any():
            unknown = sp.csr_array(
                (gaps * 1.0, counts.indices, counts.indptr), counts.shape, copy=True
            )
            unknown.eliminate_zeros()
            counts.data[gaps] = 0
        if counts.nnz and counts.data.min() < 0:
            raise ValueError(
                Message("counts cannot be negative: use {}", Option("scaling", "standard"))
            )
        counts.eliminate_zeros()
        if self.log_base:
            counts.data = np.expm1(np.minimum(counts.data * self.log_base, 200))
        return counts, unknown

    def weighted_counts(
        self, counts: sp.csr_array, known: np.ndarray | float = 1.0
    ) -> sp.csr_array:
        """Return unit rows of weighted logarithms, for objects with this share of counts known."""
        units = np.full(counts.shape[0], self.unit)
        if self.kind == "depth":
            units *= counts @ (self.factor > 0) / known + 1e-200
        units = np.repeat(units, np.diff(counts.indptr))
        logs = np.log1p(counts.data.clip(1e-100 * units, 1e100 * units) / units)
        parts = logs * self.factor[counts.indices], counts.indices.copy(), counts.indptr.copy()
        weighted = sp.csr_array(parts, counts.shape)
        weighted.eliminate_zeros()
        weighted.data /= np.repeat(np.sqrt(weighted.power(2).sum(axis=1)), np.diff(weighted.indptr))
        return weighted

    def transform(self, block: np.ndarray) -> np.ndarray:
        """Take the logarithms that this scaling calls for, in place."""
        if self.kind == "logratio":
            totals = np.nansum(np.maximum(block, 0, out=block), axis=1, keepdims=True)
            block /= np.maximum(totals, 1e-300)
        if (logged := self.offsets > 0).any():
            block[:, logged] = np.log(np.maximum(block[:, logged], 0) + self.offsets[logged])
        if self.kind == "logratio":
            # Measured from the columns' means, the level of a row does not depend on its gaps.
            known = np.maximum((~np.isnan(block)).sum(axis=1, keepdims=True), 1)
            block -= np.nansum(block - self.mean, axis=1, keepdims=True) / known
        return block

    def _centred_counts(self, matrix: Matrix) -> tuple[Rows, np.ndarray]:
        counts, unknown = self.plain_counts(matrix)
        known = np.maximum(1 - unknown @ self.mean**2 / max(self.mean @ self.mean, 1e-300), 1e-6)
        counts = self.weighted_counts(counts, known)
        present, lengths = np.diff(counts.indptr) > 0, np.ones(len(known))
        if unknown.nnz:  # those entries take the mean, and the others keep their usual size
            counts = sp.csr_array(
                counts.multiply(np.sqrt(known)[:, None]) + unknown.multiply(self.mean)
            )
            lengths = counts.power(2).sum(axis=1)
        seen = np.flatnonzero(self.factor)  # most columns of a hashed vocabulary are empty
        counts, mean = counts[:, seen], self.mean[seen]
        nuisance = self.nuisance if self.nuisance.size else np.empty((len(seen), 0))
        along = counts @ nuisance - mean @ nuisance
        squares = lengths - 2 * (counts @ mean) + mean @ mean - (along**2).sum(axis=1)
        present &= squares > 1e-12
        shrink = present * np.sqrt(known / np.maximum(squares, 1e-12))
        rows = _centred(along * shrink[:, None], counts, mean, shrink)
        rows.signs[2:] = -1
        return rows, present

    def _projected(self, matrix: Matrix, present: np.ndarray) -> Rows:
        """Centre and weigh the columns, and shrink each row onto the sphere.

        A last column holds 1 less that factor. With it, the rows are a stereographic projection,
        which keeps the radius; "cosine" leaves it out of inner products.
        """
        project, n = self.kind in PROJECTED, len(present)
        bound = _FARTHEST if project else UNSCALED_RANGE
        dense_columns = np.flatnonzero(self.is_dense & (self.factor > 0))
        sparse_columns = np.flatnonzero(~self.is_dense & (self.factor > 0))
        sparse, squares, shrink = sp.csr_array((n, 0)), np.zeros(n), np.zeros(n)
        centre = (self.mean * self.factor)[sparse_columns]
        if sparse_columns.size:
            sparse = as_csr(matrix)
            unknown = np.isnan(sparse.data) & np.isin(sparse.indices, sparse_columns)
            gaps = np.diff(np.append(0, unknown.cumsum())[sparse.indptr])
            sparse.data = np.where(np.isnan(sparse.data), self.mean[sparse.indices], sparse.data)
            sparse.data *= self.factor[sparse.indices] * np.repeat(present, np.diff(sparse.indptr))
            sparse = sparse[:, sparse_columns]
            sparse.data = sparse.data.clip(-bound, bound)
            squares = sparse.power(2).sum(axis=1) - 2 * (sparse @ centre) + centre @ centre
            squares += gaps / np.count_nonzero(self.factor)

        dense = np.empty((n, len(dense_columns) + project), np.float32)
        mean, factor = self.mean[dense_columns], self.factor[dense_columns]
        whole = self.offsets.size or len(dense_columns) == matrix.shape[1]
        for part, block in row_blocks(matrix if whole else matrix[:, dense_columns]):
            if self.offsets.size:
                block = self.transform(block)[:, dense_columns]
            gaps = np.isnan(block)
            np.copyto(block, mean, where=gaps)
            if project:
                block -= mean
                block *= factor
                np.clip(block, -bound, bound, out=block)
                squares[part] += np.einsum("ij,ij->i", block, block)
                if gaps.any():  # or objects with gaps would gather at the centre
                    squares[part] += gaps.sum(axis=1) / np.count_nonzero(self.factor)
                own = squares[part]
                shrink[part] = (own + 1e-6) ** -0.5 if self.kind == "cosine" else 2 / (own + 1)
                block *= shrink[part, None]
                dense[part, -1] = 1 - shrink[part]
            dense[part, : len(mean)] = block if project else block.clip(-bound, bound)
        dense[~present] = 0
        rows = replace(Rows.of(dense), sparse=sparse.astype(np.float32))
        if project and sparse_columns.size:
            rows = _centred(dense, sparse, centre, present * shrink)
        if self.kind == "cosine":
            rows.signs[-1] = 0
        return rows


def unprojected(scaler: Scaler, rows: Rows) -> tuple[Rows, np.ndarray]:
    """Undo the projection: return rows, and what to divide each by to get its z-scores."""
    if scaler.kind not in PROJECTED:
        return rows, np.ones(len(rows))
    signs = np.append(rows.signs[:-1], np.float32(0))
    return replace(rows, signs=signs), np.maximum(1 - rows.dense[:, -1].astype(float), 1e-7)


def flattened(scaler: Scaler, rows: Rows) -> Rows:
    """Return the rows as they were before the projection, but with the farthest drawn in."""
    rows, shrink = unprojected(scaler, rows)
    if scaler.kind not in PROJECTED or not len(rows):
        return rows
    factors = (1 / np.maximum(shrink, np.quantile(shrink, 0.02))).astype(np.float32)[:, None]
    return Rows(rows.dense * factors, sp.csr_array(rows.sparse.multiply(factors)), rows.signs)


def _centred(dense: np.ndarray, sparse: sp.csr_array, mean: np.ndarray, shrink: np.ndarray) -> Rows:
    """Stand for the rows shrink_i (sparse_i - mean), beside `dense`, without forming them.

    Their products lack only -(shrink_i t_j + t_i shrink_j), which is a difference of squares.
    """
    t = shrink * (sparse @ mean - mean @ mean / 2)
    pair = np.column_stack([shrink - t, shrink + t]) / np.sqrt(2)
    sparse.data *= np.repeat(shrink, np.diff(sparse.indptr))
    sparse.eliminate_zeros()
    signs = np.ones(dense.shape[1] + 2, np.float32)
    signs[1] = -1
    return Rows(np.hstack([pair, dense], dtype=np.float32), sparse.astype(np.float32), signs)
