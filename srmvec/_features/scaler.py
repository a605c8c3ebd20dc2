"""A view's fitted scaling, which turns its objects, and new ones alike, into unit rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse as sp

from .._input import Matrix
from .._utils import (
    Message,
    Option,
    Rows,
    even_slices,
    in_threads,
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
_BLOCK_ENTRIES = 65_536  # of a dense block, which stay in the cache
_SPARSE_ENTRIES = 250_000  # with fewer, the calls into SciPy would take much of the time


@dataclass(frozen=True, eq=False)
class Scaler:
    """How one view is scaled.

    Attributes
    ----------
    kind, reason
        One of `SCALINGS`, or "unused"; and the evidence for it, in words.
    mean, factor, is_dense
        An entry per column. A factor of 0 drops the column. The mean of counts is that of the
        weighted unit rows. The columns that are not dense are centred without being filled in.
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
        Orthonormal directions among the `used` columns, which are left out of inner products.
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

    @cached_property
    def used(self) -> np.ndarray:
        """The columns that the scaled rows have: first the dense ones, and then the sparse."""
        used = self.order[self.factor[self.order] > 0]
        return used[np.argsort(~self.is_dense[used], kind="stable")]

    @cached_property
    def n_dense(self) -> int:
        """The number of used columns that are dense."""
        return int(self.is_dense[self.used].sum())

    def apply(
        self, matrix: Matrix, present: np.ndarray, n_threads: int = 1
    ) -> tuple[Rows, np.ndarray]:
        """Return the scaled rows, zero for an object that lacks the view, and who has it."""
        matrix, present = recoded(matrix, present, self.codes, self.fill)
        if self.kind in COUNTED:
            require_amounts("counts", entries(matrix))
            rows = one_below_another(list(in_blocks(self._counted, matrix, True, n_threads)))
            return rows, np.any(rows.dense, axis=1)
        is_sparse = self.n_dense < len(self.used)
        rows = one_below_another(list(in_blocks(self._projected, matrix, is_sparse, n_threads)))
        return rows if present.all() else rows.scaled(present), present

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
        """Return the used counts without any logarithm, and mark those that are NaN or negative."""
        counts = block[:, self.used]
        unknown = sp.csr_array(counts.shape)
        if not (counts.data > 0).all():
            unknown += with_entries(counts, ~(counts.data >= 0))
            counts.data = np.fmax(counts.data, 0)
            counts.eliminate_zeros()
        counts.data = without_logarithm(counts.data, self.log_base)
        return counts, unknown

    def weighted_counts(self, counts: sp.csr_array, known: Any = 1.0) -> sp.csr_array:
        """Return weighted logarithms, each row's squares summing to its share that is `known`."""
        units = self.unit
        if self.kind == "depth":
            units *= per_entry(counts.sum(axis=1) / known, counts)
        with np.errstate(over="ignore"):
            ratios = (counts.data / units).clip(1e-6, UNSCALED_RANGE)
        logs = np.log(1 + ratios, dtype=np.float32)  # far faster than log1p, and still positive
        weighted = with_entries(counts, logs * per_column(self.factor[self.used], counts))
        weighted.data *= per_entry(np.sqrt(known / (squared_lengths(weighted) + 1e-300)), counts)
        return weighted

    def _counted(self, block: sp.csr_array) -> Rows:
        """Weigh the counts, centre them, and divide each row by its length."""
        mean = self.mean[self.used]
        counts, unknown = self.plain_counts(block)
        known = np.maximum(1 - unknown @ mean**2 / max(mean @ mean, 1e-300), 1e-6)
        has_counts = np.diff(counts.indptr) > 0
        counts = self.weighted_counts(counts, known)
        if unknown.nnz:
            counts = counts + unknown.multiply(mean)
        nuisance = self.nuisance.reshape(len(mean), self.nuisance.shape[1])
        along = counts @ nuisance - mean @ nuisance
        dense, sparse, squares = self._centred(counts, mean)
        squares -= (along**2).sum(axis=1)
        shrink = (has_counts & (squares > 1e-12)) * np.sqrt(known / np.maximum(squares, 1e-12))
        return _shrunken(dense, sparse, mean, shrink, along * shrink[:, None], -1)

    def _projected(self, block: Any) -> Rows:
        """Centre and weigh the columns, and shrink each row onto the sphere.

        A last column holds 1 less that factor. With it, the rows are a stereographic projection,
        which keeps the radius; those `WITHOUT_RADIUS` leave it out of inner products.
        """
        used = self.used
        block = block[:, used] if sp.issparse(block) else self.transform(block).take(used, axis=1)
        values = entries(block)
        gaps = np.isnan(values)
        if has_gaps := gaps.any():
            np.copyto(values, per_column(self.mean[used], block), where=gaps)
        values *= per_column(self.factor[used], block)
        mean = (self.mean * self.factor)[used] * (self.kind != "none")
        dense, sparse, squares = self._centred(block, mean)
        if self.kind not in PROJECTED:
            return replace(Rows.of(dense), sparse=sparse.astype(np.float32))
        # A gap adds its expected square, or objects with gaps would gather at the centre.
        if has_gaps:
            squares += with_entries(block, gaps).sum(axis=1) / len(used)
        has_radius = self.kind not in WITHOUT_RADIUS
        shrink = 2 / (squares + 1) if has_radius else 1 / np.sqrt(squares + 1e-6)
        return _shrunken(dense, sparse, mean, shrink, 1 - shrink[:, None], has_radius)

    def _centred(self, block: Any, mean: np.ndarray) -> tuple[np.ndarray, sp.csr_array, np.ndarray]:
        """Return the dense columns centred, the sparse ones, and the squared distances to mean."""
        k = self.n_dense
        dense, sparse = block, sp.csr_array((block.shape[0], 0))
        if sp.issparse(block):  # the way through columns sorts each row, and is faster than a sort
            dense, sparse = block[:, :k].toarray(), block[:, k:].tocsc().tocsr()
        dense -= mean[:k]
        bound = UNSCALED_RANGE if self.kind == "none" else _FARTHEST
        for values in dense, sparse.data:
            values.clip(-bound, bound, out=values)
        squares = squared_lengths(sparse) - 2 * (sparse @ mean[k:]) + mean[k:] @ mean[k:]
        return dense, sparse, squares + squared_lengths(dense)


def _shrunken(
    dense: np.ndarray,
    sparse: sp.csr_array,
    mean: np.ndarray,
    shrink: np.ndarray,
    last: np.ndarray,
    sign: int,
) -> Rows:
    """Multiply each row by its `shrink`, and append the `last` columns, which have a `sign`.

    Centred sparse rows would have the products of the plain ones, less shrink_i t_j + t_i shrink_j.
    That is a difference of squares, for which two more columns come first.
    """
    dense *= shrink[:, None]
    parts = [dense, last]
    signs = [1] * dense.shape[1] + [sign] * last.shape[1]
    if (mean := mean[dense.shape[1] :]).size:
        t = shrink * (sparse @ mean - mean @ mean / 2)
        parts.insert(0, np.column_stack([shrink - t, shrink + t]) / np.sqrt(2))
        signs = [1, -1, *signs]
    sparse.data = (sparse.data * per_entry(shrink, sparse)).astype(np.float32)
    return Rows(np.hstack(parts, dtype=np.float32), sparse, np.array(signs, np.float32))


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
    values = entries(matrix)
    for own in codes:  # which are matched in either precision
        values[np.isclose(values, per_column(own, matrix), rtol=1e-7, atol=0)] = np.nan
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


def entries(matrix: Matrix) -> np.ndarray:
    """Return the stored values themselves."""
    return matrix if isinstance(matrix, np.ndarray) else matrix.data


def per_column(numbers: np.ndarray, matrix: Matrix) -> np.ndarray:
    """Return each column's number in a form that lines up with the `entries`."""
    return numbers if isinstance(matrix, np.ndarray) else numbers.take(matrix.indices)


def in_blocks(
    work: Callable[[Any], Any], matrix: Matrix, is_sparse: bool, n_threads: int
) -> Iterator[Any]:
    """Yield the work's result for each few rows, which it gets as a CSR or a dense copy."""
    convert = as_csr if is_sparse else as_dense
    parts = _block_slices(matrix, is_sparse)
    return in_threads(lambda part: work(convert(matrix[part])), parts, n_threads)


def row_blocks(matrix: Matrix) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield dense copies of a few rows at a time."""
    for part in _block_slices(matrix, False):
        yield part, as_dense(matrix[part])


def _block_slices(matrix: Matrix, is_sparse: bool) -> list[slice]:
    n, d = matrix.shape
    size, each = (matrix.size, _SPARSE_ENTRIES) if is_sparse else (n * d, _BLOCK_ENTRIES)
    # Some work on a block is once for each column, so a block has more entries than that.
    return even_slices(n, min(size // max(each, 2 * d) + 1, n))


def as_dense(matrix: Matrix) -> np.ndarray:
    """Return a float64 copy."""
    return (
        np.array(matrix, float, order="C") if isinstance(matrix, np.ndarray) else matrix.toarray()
    )


def as_csr(matrix: Matrix) -> sp.csr_array:
    """Return float64 CSR, where a row of NaN is empty. A sparse matrix is not copied."""
    if not isinstance(matrix, np.ndarray):
        return matrix
    is_filled = (matrix != 0) & (matrix == matrix).any(axis=1, keepdims=True)
    places = np.flatnonzero(is_filled)  # faster than SciPy's own search
    ends = np.searchsorted(places, np.arange(len(matrix) + 1) * matrix.shape[1])
    data = matrix.take(places).astype(float, copy=False)
    index = np.intc if matrix.size <= np.iinfo(np.intc).max else np.intp
    columns = places.astype(index) % matrix.shape[1]
    return sp.csr_array((data, columns, ends.astype(index)), matrix.shape)


def _log_ratios(amounts: np.ndarray, offsets: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Return the logarithms of each row's shares, less their level."""
    totals = np.nansum(amounts, axis=1, keepdims=True)
    logs = np.log(amounts / np.maximum(totals, 1e-300) + offsets)
    # Measured from the columns' means, the level of a row does not depend on its gaps.
    known = np.maximum((~np.isnan(logs)).sum(axis=1, keepdims=True), 1)
    return logs - np.nansum(logs - mean, axis=1, keepdims=True) / known
