"""A view's fitted scaling, which turns its objects, and new ones alike, into unit rows."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import sparse as sp

from ..._input import Matrix
from ..._utils import Message, Option, Rows
from .blocks import as_csr, row_blocks, sparse_blocks, stacked

# Each but "none" ends in unit rows. docs/scaling.md says what each is for.
COUNTED = ("counts", "depth")
PROJECTED = (
    "standard",
    "mixed",
    "selected",
    "log",
    "logratio",
    "arcsinh",
    "levelled",
    "spread",
    "cosine",
)
WITHOUT_RADIUS = ("cosine", "levelled")
SCALINGS = (*COUNTED, *PROJECTED, "none")
UNSCALED_RANGE = 1e9  # within which sums of squares suit float32
STRAY = 0.1  # the share of entries or columns that may differ from the bulk and decide nothing
_DRAWN_IN = 0.02  # the share of objects, farthest out, that `flattened` keeps from leading
_LARGEST_EXPONENT = 200  # whose exponential can still be squared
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
        For "arcsinh", the cofactors.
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

    @property
    def transforms(self) -> bool:
        """Whether `transform` changes anything."""
        return self.kind == "levelled" or bool(self.offsets.size)

    def apply(self, matrix: Matrix, present: np.ndarray) -> tuple[Rows, np.ndarray]:
        """Return the scaled rows, zero for an object that lacks the view, and who has it."""
        if self.kind == "unused":
            return Rows.of(np.empty((len(present), 0))), np.zeros_like(present)
        if self.kind in COUNTED:
            return self._counted(matrix)
        return self._projected(matrix, present), present

    def plain_counts(self, block: sp.csr_array) -> tuple[sp.csr_array, sp.csr_array]:
        """Take any logarithm off counts, in place. Also mark those that are NaN or negative."""
        gaps = ~(block.data >= 0)
        unknown = sp.csr_array(block.shape)
        if gaps.any():
            parts = gaps * 1.0, block.indices, block.indptr
            unknown = sp.csr_array(parts, block.shape, copy=True)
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
        units = np.repeat(units, np.diff(counts.indptr))
        logs = np.log1p(counts.data.clip(1e-100 * units, 1e100 * units) / units)
        parts = logs * self.factor[counts.indices], counts.indices.copy(), counts.indptr.copy()
        weighted = sp.csr_array(parts, counts.shape)
        weighted.eliminate_zeros()
        weighted.data /= np.repeat(np.sqrt(_squared_lengths(weighted)), np.diff(weighted.indptr))
        return weighted

    def transform(self, block: np.ndarray) -> np.ndarray:
        """Do what this scaling does before it centres and weighs the columns. May overwrite."""
        if self.kind == "levelled":
            return block - level_of(block, self.mean, self.factor)
        if not (chosen := self.offsets > 0).any():
            return block
        if self.kind == "arcsinh":
            block[:, chosen] = np.arcsinh(block[:, chosen] / self.offsets[chosen])
            return block
        amounts = np.maximum(block.compress(chosen, axis=1), 0)
        if self.kind == "logratio":
            block[:, chosen] = _log_ratios(amounts, self.offsets[chosen], self.mean[chosen])
        else:
            block[:, chosen] = np.log(amounts + self.offsets[chosen])
        return block

    def _counted(self, matrix: Matrix) -> tuple[Rows, np.ndarray]:
        require_amounts("counts", matrix if isinstance(matrix, np.ndarray) else matrix.data)
        blocks = (self._centred_counts(block) for block in sparse_blocks(matrix))
        parts, present = zip(*blocks, strict=True)
        dense = np.vstack([part.dense for part in parts])
        sparse = stacked([part.sparse for part in parts])
        return Rows(dense, sparse, parts[0].signs), np.concatenate(present)

    def _centred_counts(self, block: sp.csr_array) -> tuple[Rows, np.ndarray]:
        counts, unknown = self.plain_counts(block)
        known = np.maximum(1 - unknown @ self.mean**2 / max(self.mean @ self.mean, 1e-300), 1e-6)
        counts = self.weighted_counts(counts, known)
        present = np.diff(counts.indptr) > 0
        lengths = np.ones(len(known))
        if unknown.nnz:  # those entries take the mean, and the others keep their usual size
            counts = sp.csr_array(
                counts.multiply(np.sqrt(known)[:, None]) + unknown.multiply(self.mean)
            )
            lengths = _squared_lengths(counts)
        seen = np.flatnonzero(self.factor)  # most columns of a hashed vocabulary are empty
        if len(seen) < len(self.factor):
            counts = counts[:, seen]
        mean = self.mean[seen]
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
        which keeps the radius; those `WITHOUT_RADIUS` leave it out of inner products.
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
        is_plain = self.kind in WITHOUT_RADIUS
        whole = self.transforms or len(dense_columns) == matrix.shape[1]
        for part, block in row_blocks(matrix if whole else matrix[:, dense_columns]):
            if self.transforms:
                block = self.transform(block).take(dense_columns, axis=1)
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
                shrink[part] = 1 / np.sqrt(own + 1e-6) if is_plain else 2 / (own + 1)
                block *= shrink[part, None]
                dense[part, -1] = 1 - shrink[part]
            dense[part, : len(mean)] = block if project else block.clip(-bound, bound)
        dense[~present] = 0
        rows = replace(Rows.of(dense), sparse=sparse.astype(np.float32))
        if project and sparse_columns.size:
            rows = _centred(dense, sparse, centre, present * shrink)
        if is_plain:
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
    factors = (1 / np.maximum(shrink, np.quantile(shrink, _DRAWN_IN))).astype(np.float32)[:, None]
    return Rows(rows.dense * factors, sp.csr_array(rows.sparse.multiply(factors)), rows.signs)


def is_never_negative(values: np.ndarray) -> bool:
    """Say whether at most a stray few of the values that are not zero are negative."""
    return bool(np.count_nonzero(values < 0) <= STRAY * np.count_nonzero(values > 0))


def require_amounts(what: str, values: np.ndarray) -> None:
    """Refuse values of which more than a stray few are negative."""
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
    profile = mean - _row_products(weights, np.broadcast_to(mean, block.shape))
    profile /= max(np.abs(mean).max(), 1e-300)
    shift = _row_products(weights, departure)
    weights *= profile
    tilt = _row_products(weights, departure) / (_row_products(weights, profile) + 1e-30)
    return shift + tilt * profile


def _row_products(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", first, second)[:, None]


def _log_ratios(amounts: np.ndarray, offsets: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Return the logarithms of each row's shares, less their level."""
    totals = np.nansum(amounts, axis=1, keepdims=True)
    logs = np.log(amounts / np.maximum(totals, 1e-300) + offsets)
    # Measured from the columns' means, the level of a row does not depend on its gaps.
    known = np.maximum((~np.isnan(logs)).sum(axis=1, keepdims=True), 1)
    return logs - np.nansum(logs - mean, axis=1, keepdims=True) / known


def _squared_lengths(matrix: sp.csr_array) -> np.ndarray:
    return sp.csr_array((matrix.data**2, matrix.indices, matrix.indptr), matrix.shape).sum(axis=1)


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
