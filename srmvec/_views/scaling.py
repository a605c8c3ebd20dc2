"""Turn each view into unit rows, so that inner products compare across views."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse as sp

from .._linalg import Rows
from .input import Matrix

SCALINGS = ("auto", "counts", "standard", "none")
_SPARSE_BELOW = 0.2  # share of entries that are not zero
_FEWEST_COUNTED = 10  # in fewer columns, a row's direction says too little
_BLOCK_ENTRIES = 1 << 16
_FARTHEST = 1e3  # typical radii; much further, and the projection in float32 would lose the radius
_UNSCALED_RANGE = 1e9  # within which sums of squares suit float32


@dataclass(frozen=True, eq=False)
class Scaler:
    """How one view was scaled, so that new objects can be scaled alike.

    `kind` is "counts", "standard", "none", or "unused" for a view that is constant or has no
    weight. `mean`, `factor` and `is_dense` have an entry per column; a factor of 0 drops it.
    Counts are divided by `unit`, and their mean is that of the weighted unit rows.
    """

    kind: str
    mean: np.ndarray
    factor: np.ndarray
    is_dense: np.ndarray
    unit: float = 1.0

    def apply(self, matrix: Matrix, present: np.ndarray) -> tuple[Rows, np.ndarray]:
        """Return the scaled rows, zero for an object that lacks the view, and who has it."""
        if self.kind == "unused":
            return Rows.of(np.empty((len(present), 0))), np.zeros_like(present)
        if self.kind == "counts":
            counts = self._weighted_counts(matrix)
            present = counts.sum(axis=1) > 0
            along = counts @ self.mean
            squares = 1 - 2 * along + self.mean @ self.mean
            present &= squares > 1e-12
            shrink = present / np.sqrt(np.maximum(squares, 1e-12))
            seen = np.flatnonzero(self.factor)  # most columns of a hashed vocabulary are empty
            no_dense = np.empty((len(present), 0))
            return _centred(no_dense, counts[:, seen], self.mean[seen], shrink), present
        return self._standardised(matrix, present), present

    def _weighted_counts(self, matrix: Matrix) -> sp.csr_array:
        counts = _as_csr(matrix)
        counts.data[np.isnan(counts.data)] = 0
        if counts.nnz and counts.data.min() < 0:
            raise ValueError('counts cannot be negative: use scaling="standard"')
        counts.eliminate_zeros()
        in_units = counts.data.clip(1e-100 * self.unit, 1e100 * self.unit) / self.unit
        counts.data = np.log1p(in_units) * self.factor[counts.indices]
        counts.eliminate_zeros()
        counts.data /= np.repeat(np.sqrt(counts.power(2).sum(axis=1)), np.diff(counts.indptr))
        return counts

    def _standardised(self, matrix: Matrix, present: np.ndarray) -> Rows:
        """Z-score, divide by the root of the width, and project stereographically."""
        project, n = self.kind == "standard", len(present)
        bound = _FARTHEST if project else _UNSCALED_RANGE
        dense_columns = np.flatnonzero(self.is_dense & (self.factor > 0))
        sparse_columns = np.flatnonzero(~self.is_dense & (self.factor > 0))
        sparse, squares = sp.csr_array((n, 0)), np.zeros(n)
        centre = (self.mean * self.factor)[sparse_columns]
        if sparse_columns.size:
            sparse = _as_csr(matrix)
            sparse.data = np.where(np.isnan(sparse.data), self.mean[sparse.indices], sparse.data)
            sparse.data *= self.factor[sparse.indices] * np.repeat(present, np.diff(sparse.indptr))
            sparse = sparse[:, sparse_columns]
            sparse.data = sparse.data.clip(-bound, bound)
            squares = sparse.power(2).sum(axis=1) - 2 * (sparse @ centre) + centre @ centre

        dense = np.empty((n, len(dense_columns) + project), np.float32)
        mean, factor = self.mean[dense_columns], self.factor[dense_columns]
        chosen = matrix if len(dense_columns) == matrix.shape[1] else matrix[:, dense_columns]
        for part, block in _blocks(chosen):
            np.copyto(block, mean, where=np.isnan(block))
            if project:
                block -= mean
                block *= factor
                np.clip(block, -bound, bound, out=block)
                squares[part] += np.einsum("ij,ij->i", block, block)
                block *= 2 / (squares[part, None] + 1)
                dense[part, -1] = (squares[part] - 1) / (squares[part] + 1)
            dense[part, : len(mean)] = block if project else block.clip(-bound, bound)
        dense[~present] = 0
        if project and sparse_columns.size:
            return _centred(dense, sparse, centre, present * 2 / (squares + 1))
        return replace(Rows.of(dense), sparse=sparse.astype(np.float32))


def scale_view(matrix: Matrix, present: np.ndarray, kind: str) -> tuple[Scaler, Rows, np.ndarray]:
    """Choose and fit a view's scaling, and apply it. Only the values count, not their storage."""
    d = matrix.shape[1]
    unused = Scaler("unused", np.zeros(d), np.zeros(d), np.zeros(d, dtype=bool))
    if kind == "unused" or not present.any():
        return unused, *unused.apply(matrix, present)
    is_sparse = _count_nonzero(matrix) < _SPARSE_BELOW * present.sum() * d
    if is_sparse or kind == "counts":
        matrix = _as_csr(matrix)
    if kind == "auto":
        counted = is_sparse and d >= _FEWEST_COUNTED and not np.any(np.less(matrix.data, 0))
        kind = "counts" if counted else "standard"
    scaler = _fit_counts(matrix) if kind == "counts" else _fit_standard(matrix, present, is_sparse)
    if kind == "none" and scaler.factor.any():
        _check_unscaled(matrix)
        scaler = replace(scaler, kind="none", factor=np.ones(d))
    rows, has_view = scaler.apply(matrix, present)
    if not (scaler.factor.any() and has_view.any()):
        return unused, *unused.apply(matrix, present)
    if kind == "standard" and (far := _far_out(rows, present)).any():
        robust = _fit_standard(matrix, present & ~far, is_sparse)
        scaler = replace(robust, factor=np.where(robust.factor > 0, robust.factor, scaler.factor))
        rows, has_view = scaler.apply(matrix, present)
    return scaler, rows, has_view


def unprojected(scaler: Scaler, rows: Rows) -> tuple[Rows, np.ndarray]:
    """Undo the projection: return rows, and what to divide each by to get its z-scores."""
    if scaler.kind != "standard":
        return rows, np.ones(len(rows))
    signs = np.append(rows.signs[:-1], np.float32(0))
    return replace(rows, signs=signs), np.maximum(1 - rows.dense[:, -1].astype(float), 1e-7)


def _check_unscaled(matrix: Matrix) -> None:
    values = matrix if isinstance(matrix, np.ndarray) else matrix.data[:, None]
    peak = max(np.fmax.reduce(np.abs(block), axis=None, initial=0) for _, block in _blocks(values))
    if not 1 / _UNSCALED_RANGE <= peak <= _UNSCALED_RANGE:
        raise ValueError(
            f'its largest magnitude is {peak:.3g}, too far from 1 for scaling="none" to work in '
            "single precision: rescale it"
        )


def _fit_counts(counts: sp.csr_array) -> Scaler:
    d = counts.shape[1]
    positive = counts.data > 0
    n_present = np.count_nonzero(np.diff(np.append(0, positive.cumsum())[counts.indptr]))
    frequency = np.bincount(counts.indices[positive], minlength=d)
    idf = (np.log((1 + n_present) / (1 + frequency)) + 1) * (frequency > 0)
    # The median makes the logarithm blind to units, and is 1 for most real counts.
    unit = float(np.median(counts.data[positive])) if positive.any() else 1.0
    scaler = Scaler("counts", np.zeros(d), idf, np.zeros(d, dtype=bool), unit)
    return replace(scaler, mean=scaler._weighted_counts(counts).sum(axis=0) / max(n_present, 1))


def _fit_standard(matrix: Matrix, present: np.ndarray, is_sparse: bool) -> Scaler:
    matrix = matrix if present.all() else matrix[present]
    peak, mean, spread, is_dense = (_sparse_moments if is_sparse else _dense_moments)(matrix)
    varies = (spread > 1e-14) & (spread * peak > 1e-305)  # the reciprocal must be finite
    factor = np.zeros(len(peak))
    factor[varies] = 1 / (spread * peak)[varies] / np.sqrt(varies.sum())
    return Scaler("standard", mean * peak, factor, is_dense)


def _dense_moments(matrix: Matrix) -> tuple[np.ndarray, ...]:
    """Return each column's peak, its mean and deviation in that unit, and that it is dense.

    In units of the peak no square overflows, and a constant column is exactly constant.
    """
    d = matrix.shape[1]
    peak, known, total, squares = np.full(d, 1e-300), np.zeros(d), np.zeros(d), np.zeros(d)
    for _, block in _blocks(matrix):
        peak = np.fmax(peak, np.fmax.reduce(np.abs(block, out=block), axis=0))
    for _, block in _blocks(matrix):
        gaps = np.isnan(block)
        known += len(block) - (gaps.sum(axis=0) if gaps.any() else 0)
        block /= peak
        block[gaps] = 0
        total += block.sum(axis=0)
    mean = total / np.maximum(known, 1)
    for _, block in _blocks(matrix):
        block /= peak
        block -= mean
        block[np.isnan(block)] = 0
        squares += np.einsum("ij,ij->j", block, block)
    return peak, mean, np.sqrt(squares / np.maximum(known, 1)), np.ones(d, dtype=bool)


def _sparse_moments(matrix: sp.csr_array) -> tuple[np.ndarray, ...]:
    """Do as `_dense_moments`. Mostly filled columns are dense, as their means could be huge."""
    n, d = matrix.shape
    gaps = np.isnan(matrix.data)
    known = np.maximum(n - np.bincount(matrix.indices[gaps], minlength=d), 1)
    columns, values = matrix.indices[~gaps], matrix.data[~gaps]
    peak, filled = np.full(d, 1e-300), np.bincount(columns, minlength=d)
    np.maximum.at(peak, columns, np.abs(values))
    values = values / peak[columns]
    mean = np.bincount(columns, values, d) / known
    squares = np.bincount(columns, (values - mean[columns]) ** 2, d) + (known - filled) * mean**2
    return peak, mean, np.sqrt(squares / known), 2 * filled > known


def _far_out(rows: Rows, present: np.ndarray) -> np.ndarray:
    """Mark the few objects so far out that they would squeeze all the others into a point."""
    height = rows.dense[:, -1].astype(float)
    squares = (1 + height) / np.maximum(1 - height, 1e-7)
    far = present & (squares > max(100 * np.median(squares[present]), 1))
    return far & (far.sum() <= max(1, present.sum() // 100))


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


def _blocks(matrix: Matrix) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield float64 copies of a few rows at a time."""
    step = max(_BLOCK_ENTRIES // max(matrix.shape[1], 1), 8)
    for first in range(0, matrix.shape[0], step):
        block = matrix[first : first + step]
        block = block if isinstance(block, np.ndarray) else block.toarray()
        yield slice(first, first + step), np.array(block, dtype=float, order="C")


def _count_nonzero(matrix: Matrix) -> int:
    if not isinstance(matrix, np.ndarray):
        return int(np.count_nonzero(~np.isnan(matrix.data)))
    return sum(int(np.count_nonzero(np.abs(block, out=block) > 0)) for _, block in _blocks(matrix))


def _as_csr(matrix: Matrix) -> sp.csr_array:
    """Copy to float64 CSR, where a row of NaN is empty."""
    if not isinstance(matrix, np.ndarray):
        return matrix.copy()
    values, columns, counts = [], [], [np.zeros(1, dtype=np.intp)]
    for _, block in _blocks(matrix):
        block[np.isnan(block).all(axis=1)] = 0
        filled = np.flatnonzero(block != 0)
        ends = np.searchsorted(filled, np.arange(len(block) + 1) * block.shape[1])
        counts.append(np.diff(ends))
        values.append(block.ravel()[filled])
        columns.append(filled - np.repeat(np.arange(len(block)) * block.shape[1], counts[-1]))
    parts = np.concatenate(values), np.concatenate(columns), np.concatenate(counts).cumsum()
    return sp.csr_array(parts, matrix.shape)
