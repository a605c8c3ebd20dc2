"""A view's fitted scaling, which turns its objects, and new ones alike, into unit rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse as sp

from .._input import Matrix
from .._utils import (
    Message,
    Option,
    Rows,
    one_below_another,
    per_entry,
    require_memory,
    squared_lengths,
    with_entries,
)

# Each but "none" ends in unit rows. docs/scaling.md says what each is for.
COUNTED = ("counts", "depth")
WITHOUT_RADIUS = ("cosine", "levelled")
PROJECTED = (
    "standard",
    "mixed",
    "selected",
    "log",
    "logratio",
    "arcsinh",
    "spread",
    *WITHOUT_RADIUS,
)
SCALINGS = (*COUNTED, *PROJECTED, "none")
UNSCALED_RANGE = 1e9  # within which sums of squares suit float32
FEW = 0.1  # the share of entries or columns that may differ from the bulk and decide nothing
_LARGEST_EXPONENT = 200  # whose exponential can still be squared
_FARTHEST = 1e3  # typical radii; much further, and the projection in float32 would lose the radius
_BLOCK_ENTRIES = 65_536  # which stay in the cache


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
    order
        The columns in the order that the scaled rows have them, which only their values decide.
    unit
        What counts are divided by before their logarithm.
    log_base
        The natural log of the base in which counts came as log(1 + x), or 0 if they came plain.
    offsets
        What is added to each column before its logarithm, or 0 for none. Empty if no column has.
        For "arcsinh", the cofactors.
    nuisance
        Orthonormal directions among the counts' columns that are left out of inner products.
    codes, fill
        The arguments of `recoded`.
    """

    kind: str
    mean: np.ndarray
    factor: np.ndarray
    is_dense: np.ndarray
    order: np.ndarray
    unit: float = 1.0
    log_base: float = 0.0
    offsets: np.ndarray = field(default_factory=lambda: np.empty(0))
    nuisance: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    codes: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    fill: np.ndarray = field(default_factory=lambda: np.empty(0))
    reason: str = ""

    @classmethod
    def blank(cls, kind: str, d: int) -> "Scaler":
        """Return a scaler that drops all of d columns."""
        return cls(kind, np.zeros(d), np.zeros(d), np.zeros(d, bool), np.arange(d))

    def used(self, dense: bool) -> np.ndarray:
        """Return the columns that make the dense or the sparse part of the scaled rows."""
        return self.order[((self.is_dense == dense) & (self.factor > 0))[self.order]]

    def apply(self, matrix: Matrix, present: np.ndarray) -> tuple[Rows, np.ndarray]:
        """Return the scaled rows, zero for an object that lacks the view, and who has it."""
        if self.kind == "unused":
            return Rows.of(np.empty((len(present), 0))), np.zeros_like(present)
        matrix, present = recoded(matrix, present, self.codes, self.fill)
        if self.kind not in COUNTED:
            return self._projected(matrix, present), present
        require_amounts("counts", matrix if isinstance(matrix, np.ndarray) else matrix.data)
        parts, has_counts = zip(*map(self._counted, sparse_blocks(matrix)), strict=True)
        return one_below_another(parts), np.concatenate(has_counts)

    def transform(self, block: np.ndarray) -> np.ndarray:
        """Do what this scaling does before it centres and weighs the columns. May overwrite."""
        if (chosen := self.offsets > 0).any():
            offsets = self.offsets[chosen]
            values = block.compress(chosen, axis=1)
            if self.kind == "arcsinh":
                block[:, chosen] = np.arcsinh(values / offsets)
            elif self.kind == "logratio":
                block[:, chosen] = _log_ratios(values.clip(0), offsets, self.mean[chosen])
            else:
                block[:, chosen] = np.log(values.clip(0) + offsets)
        if self.kind == "levelled":
            block -= level_of(block, self.mean, self.factor)
        return block

    def plain_counts(self, block: sp.csr_array) -> tuple[sp.csr_array, sp.csr_array]:
        """Take any logarithm off counts, in place. Also mark those that are NaN or negative."""
        gaps = ~(block.data >= 0)
        unknown = sp.csr_array(block.shape)
        if gaps.any():
            unknown = with_entries(block, gaps).copy()
            unknown.eliminate_zeros()
            block.data[gaps] = 0
        block.eliminate_zeros()
        block.data = without_logarithm(block.data, self.log_base)
        return block, unknown

    def weighted_counts(
        self, counts: sp.csr_array, known: np.ndarray | float = 1.0
    ) -> sp.csr_array:
        """Return unit rows of weighted logarithms, for objects with this share of counts known."""
        units = np.full(counts.shape[0], self.unit)
        if self.kind == "depth":
            units *= counts @ (self.factor > 0) / known + 1e-200
        units = per_entry(units, counts)
        logs = np.log1p(counts.data.clip(1e-100 * units, 1e100 * units) / units)
        weighted = with_entries(counts, logs * self.factor[counts.indices]).copy()
        weighted.eliminate_zeros()
        weighted.data /= per_entry(np.sqrt(squared_lengths(weighted)), weighted)
        return weighted

    def _counted(self, block: sp.csr_array) -> tuple[Rows, np.ndarray]:
        counts, unknown = self.plain_counts(block)
        known = np.maximum(1 - unknown @ self.mean**2 / max(self.mean @ self.mean, 1e-300), 1e-6)
        counts = self.weighted_counts(counts, known)
        present = np.diff(counts.indptr) > 0
        if unknown.nnz:  # those entries take the mean, and the others keep their usual size
            counts.data *= per_entry(np.sqrt(known), counts)
            counts = counts + unknown.multiply(self.mean)
        used = self.used(dense=False)
        counts = counts[:, used]
        mean = self.mean[used]
        nuisance = self.nuisance if self.nuisance.size else np.empty((len(used), 0))
        along = counts @ nuisance - mean @ nuisance
        squares = _squared_distances(counts, mean) - (along**2).sum(axis=1)
        present &= squares > 1e-12
        shrink = present * np.sqrt(known / np.maximum(squares, 1e-12))
        rows = _centred(along * shrink[:, None], counts, mean, shrink)
        rows.signs[2:] = -1
        return rows, present

    def _projected(self, matrix: Matrix, present: np.ndarray) -> Rows:
        """Centre and weigh the columns, and shrink each row onto the sphere.

        A last column holds 1 less that factor. With it, the rows are a stereographic projection,
        which keeps the radius; those `WITHOUT_RADIUS` leave it out of inner products.
        """
        n = len(present)
        project = self.kind in PROJECTED
        bound = _FARTHEST if project else UNSCALED_RANGE
        # A gap adds its expected square, or objects with gaps would gather at the centre.
        per_gap = 1 / np.maximum(np.count_nonzero(self.factor), 1)
        sparse = sp.csr_array((n, 0))
        squares, shrink = np.zeros((2, n))
        columns = self.used(dense=False)
        center = (self.mean * self.factor)[columns]
        if columns.size:
            sparse = as_csr(matrix)[:, columns]
            gaps = np.isnan(sparse.data)
            sparse.data[gaps] = self.mean[columns][sparse.indices[gaps]]
            sparse.data *= self.factor[columns][sparse.indices] * per_entry(present, sparse)
            sparse.data = sparse.data.clip(-bound, bound)
            squares = _squared_distances(sparse, center)
            squares += per_gap * np.diff(np.append(0, gaps.cumsum())[sparse.indptr])

        used = self.used(dense=True)
        dense = np.empty((n, len(used) + project), np.float32)
        mean = self.mean[used]
        for part, block in row_blocks(matrix[:, used] if columns.size else matrix):
            if not columns.size:
                block = self.transform(block).take(used, axis=1)
            gaps = np.isnan(block)
            np.copyto(block, mean, where=gaps)
            if project:
                block -= mean
                block *= self.factor[used]
            np.clip(block, -bound, bound, out=block)
            if project:
                own = squares[part] + np.einsum("ij,ij->i", block, block)
                own += per_gap * np.count_nonzero(gaps, axis=1) if gaps.any() else 0
                is_direction = self.kind in WITHOUT_RADIUS
                shrink[part] = 1 / np.sqrt(own + 1e-6) if is_direction else 2 / (own + 1)
                block *= shrink[part, None]
                dense[part, -1] = 1 - shrink[part]
            dense[part, : len(used)] = block
        dense[~present] = 0
        if project and columns.size:
            rows = _centred(dense, sparse, center, present * shrink)
        else:
            rows = replace(Rows.of(dense), sparse=sparse.astype(np.float32).sorted_indices())
        if self.kind in WITHOUT_RADIUS:
            rows.signs[-1] = 0
        return rows


def recoded(
    matrix: Any, present: np.ndarray, codes: np.ndarray, fill: np.ndarray
) -> tuple[Matrix, np.ndarray]:
    """Return the matrix with NaN for its missing-value codes, and who still has a value.

    Each row of `codes` has a code, or NaN, for each column. `fill` is empty, or has the value that
    each column's gaps then get.
    """
    if not (codes.size or fill.size):
        return matrix, present
    if not isinstance(matrix, np.ndarray) and (fill.size or (codes == 0).any()):
        size = matrix.shape[0] * matrix.shape[1] * matrix.dtype.itemsize
        require_memory(2 * size, "Reading zeros as unknown", "use fewer objects or columns")
        matrix = np.where(present[:, None], matrix.toarray(), np.nan)
    matrix = matrix.astype(np.result_type(matrix.dtype, np.float32))
    is_dense = isinstance(matrix, np.ndarray)
    values = matrix if is_dense else matrix.data
    for own in codes if is_dense else codes[:, matrix.indices]:
        values[np.isclose(values, own, rtol=1e-7, atol=0)] = np.nan  # in either precision
    is_gap = matrix != matrix  # NaN, in a way that also works on a sparse matrix
    present = present & (is_gap.sum(axis=1) < matrix.shape[1])
    if fill.size:
        np.copyto(values, fill, where=is_gap & present[:, None])
    return matrix, present


def unprojected(scaler: Scaler, rows: Rows) -> tuple[Rows, np.ndarray]:
    """Undo the projection: return rows, and what to divide each by to get its z-scores."""
    if scaler.kind not in PROJECTED:
        return rows, np.ones(len(rows))
    signs = np.append(rows.signs[:-1], np.float32(0))
    return replace(rows, signs=signs), np.maximum(1 - rows.dense[:, -1].astype(float), 1e-7)


def flattened(scaler: Scaler, rows: Rows, farthest: float) -> Rows:
    """Return the rows as they were before the projection, but no longer than `farthest`."""
    if scaler.kind not in PROJECTED:
        return rows
    rows, shrink = unprojected(scaler, rows)
    lengths = np.sqrt(np.maximum(rows.squared_norms(), 0))
    return rows.scaled(1 / np.maximum(shrink, lengths / farthest))


def fingerprints(view: Rows) -> np.ndarray:
    """Project onto two fixed directions; not by BLAS, whose sums vary with a row's position."""
    split = view.dense.shape[1]
    directions = np.random.default_rng(0).standard_normal((2, view.width))
    prints = view.sparse @ directions[:, split:].T
    prints += np.einsum("ij,kj->ik", view.dense, directions[:, :split])
    return prints[:, 0] + 1j * prints[:, 1]


def is_never_negative(values: np.ndarray) -> bool:
    """Say whether at most a few of the values that are not zero are negative."""
    return bool(np.count_nonzero(values < 0) <= FEW * np.count_nonzero(values > 0))


def require_amounts(what: str, values: np.ndarray) -> None:
    """Refuse values of which more than a few are negative."""
    if not is_never_negative(values):
        remedy = Option("scaling", "standard")
        raise ValueError(Message("{} cannot be negative: use {}", what, remedy))


def without_logarithm(values: np.ndarray, log_base: float) -> np.ndarray:
    """Undo log(1 + x) in the base whose natural log is given, or do nothing if that is 0."""
    return np.expm1(np.minimum(values * log_base, _LARGEST_EXPONENT)) if log_base else values


def level_of(block: np.ndarray, mean: np.ndarray, factor: np.ndarray) -> np.ndarray:
    """Return a + b * mean for each row, as fitted to its departure from the mean row.

    The shift a is a sample's loading, and the tilt b its contrast or background. The fit is by
    least squares on the row's known entries, each multiplied by its column's factor.
    """
    is_known = ~np.isnan(block)
    weights = is_known * (factor / max(factor.max(), 1e-300)) ** 2
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
    departure = np.where(is_known, block - mean, 0)
    profile = (mean - (weights @ mean)[:, None]) / max(np.abs(mean).max(), 1e-300)
    shift = np.einsum("ij,ij->i", weights, departure)
    weights *= profile
    tilt = np.einsum("ij,ij->i", weights, departure)
    tilt /= np.einsum("ij,ij->i", weights, profile) + 1e-30
    return shift[:, None] + tilt[:, None] * profile


def row_blocks(matrix: Matrix) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield float64 copies of a few rows at a time, whatever the dtype and the storage."""
    step = max(_BLOCK_ENTRIES // max(matrix.shape[1], 1), 2)
    for first in range(0, matrix.shape[0], step):
        block = matrix[first : first + step]
        block = block if isinstance(block, np.ndarray) else block.toarray()
        yield slice(first, first + step), np.array(block, dtype=float, order="C")


def sparse_blocks(matrix: Matrix) -> Iterator[sp.csr_array]:
    """Yield float64 CSR copies of a few rows at a time, in which a row of NaN is empty."""
    if isinstance(matrix, np.ndarray):
        for _, block in row_blocks(matrix):
            block[np.isnan(block).all(axis=1)] = 0
            filled = np.flatnonzero(block != 0).astype(np.int32)  # faster than SciPy's own search
            ends = np.searchsorted(filled, np.arange(len(block) + 1) * block.shape[1])
            parts = block.ravel()[filled], filled % block.shape[1], ends.astype(np.int32)
            yield sp.csr_array(parts, block.shape)
        return
    # Some work on a block is once for each column, so a block has at least as many entries.
    n, d = matrix.shape
    step = max(max(_BLOCK_ENTRIES, d) * n // max(matrix.nnz, 1), 1)
    for first in range(0, n, step):
        yield matrix[np.arange(first, min(first + step, n))]


def as_csr(matrix: Matrix) -> sp.csr_array:
    """Return float64 CSR, where a row of NaN is empty. A sparse matrix is not copied."""
    if not isinstance(matrix, np.ndarray):
        return matrix
    return sp.vstack(list(sparse_blocks(matrix)), format="csr")


def _log_ratios(amounts: np.ndarray, offsets: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Return the logarithms of each row's shares, less their level."""
    totals = np.nansum(amounts, axis=1, keepdims=True)
    logs = np.log(amounts / np.maximum(totals, 1e-300) + offsets)
    # Measured from the columns' means, the level of a row does not depend on its gaps.
    known = np.maximum((~np.isnan(logs)).sum(axis=1, keepdims=True), 1)
    return logs - np.nansum(logs - mean, axis=1, keepdims=True) / known


def _squared_distances(matrix: sp.csr_array, point: np.ndarray) -> np.ndarray:
    return squared_lengths(matrix) - 2 * (matrix @ point) + point @ point


def _centred(dense: np.ndarray, sparse: sp.csr_array, mean: np.ndarray, shrink: np.ndarray) -> Rows:
    """Stand for the rows shrink_i (sparse_i - mean), beside `dense`, without forming them.

    Their products lack only -(shrink_i t_j + t_i shrink_j), which is a difference of squares.
    """
    t = shrink * (sparse @ mean - mean @ mean / 2)
    pair = np.column_stack([shrink - t, shrink + t]) / np.sqrt(2)
    sparse.data = (sparse.data * per_entry(shrink, sparse)).astype(np.float32)
    sparse.eliminate_zeros()
    signs = np.ones(dense.shape[1] + 2, np.float32)
    signs[1] = -1
    # The way through columns sorts each row's entries, and is faster than a sort.
    return Rows(np.hstack([pair, dense], dtype=np.float32), sparse.tocsc().tocsr(), signs)
