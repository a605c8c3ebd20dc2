"""Choose each view's scaling from its own evidence, and fit it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np
from scipy import sparse as sp

from .._input import Matrix
from .._linalg import Rows
from .._runtime import Message, Option, require_memory
from .blocks import as_csr, count_nonzero, row_blocks
from .choice import FEWEST_COUNTED, SAMPLE, Choice, Sample, choose_for_dense, even_sample
from .depth import depth_direction, log_base_of_counts
from .scaler import COUNTED, PROJECTED, UNSCALED_RANGE, Scaler, unprojected

_SPARSE_BELOW = 0.2  # share of entries that are not zero
_DEPTH_SAMPLE = 1000
_FEW_VALUES = 4  # in a column of numbers, such as a year, which then parts objects as levels do
_UNTIED = 0.02  # the weight of a categorical variable that goes with no other column
# Bytes for each entry: of a dense view, of its sample, and of a sparse view, kept and at the peak.
_DENSE, _SAMPLED, _SPARSE, _SPARSE_PEAK = 8, 44, 36, 96


def bytes_for_scaling(matrices: Sequence[Matrix]) -> int:
    """Estimate the most memory that it takes to scale the views and to put their rows in order."""
    kept = passing = 0
    for matrix in matrices:
        (n, d), is_sparse = matrix.shape, sp.issparse(matrix)
        kept += 64 * d + (_SPARSE if is_sparse else _DENSE) * matrix.size  # empty columns count
        own = (_SPARSE_PEAK - _SPARSE) * matrix.size if is_sparse else _SAMPLED * min(n, SAMPLE) * d
        passing = max(passing, own)
    return kept + passing


def scale_view(
    matrix: Matrix, present: np.ndarray, kind: str, variables: np.ndarray | None = None
) -> tuple[Scaler, Rows, np.ndarray]:
    """Choose and fit a view's scaling, and apply it. Only the values count, not their storage.

    `variables` numbers the categorical variable that each column indicates, or has -1 for it.
    """
    d = matrix.shape[1]
    unused = Scaler("unused", blank := np.zeros(d), blank, np.zeros(d, dtype=bool))
    if kind == "unused" or not present.any():
        return unused, *unused.apply(matrix, present)
    n_nonzero = count_nonzero(matrix)
    is_sparse = n_nonzero < _SPARSE_BELOW * present.sum() * d
    if is_sparse:
        matrix = _as_sparse(matrix, n_nonzero)
    sample = cache(lambda: Sample.of(matrix, present))
    reason = "as given"
    if kind == "auto":
        kind, reason = _choose(matrix, present, is_sparse, sample, variables)
    if kind in COUNTED:
        matrix = matrix if sp.issparse(matrix) else _as_sparse(matrix, n_nonzero)
        scaler = _fit_counts(matrix, kind)
    else:
        fit = partial(_fit_columns, matrix, kind, is_sparse, sample, variables)
        scaler = fit(present)
    rows, has_view = scaler.apply(matrix, present)
    if not (scaler.factor.any() and has_view.any()):
        return replace(unused, reason="constant"), *unused.apply(matrix, present)
    if kind in PROJECTED and (far := _far_out(scaler, rows, present)).any():
        robust = fit(present & ~far)
        scaler = replace(robust, factor=np.where(robust.factor > 0, robust.factor, scaler.factor))
        rows, has_view = scaler.apply(matrix, present)
    return replace(scaler, reason=reason), rows, has_view


def _as_sparse(matrix: Matrix, n_nonzero: int) -> sp.csr_array:
    what = f"Scaling {n_nonzero} entries that are not zero"
    require_memory(_SPARSE_PEAK * n_nonzero, what, "use fewer objects or columns")
    return as_csr(matrix)


def _choose(
    matrix: Matrix,
    present: np.ndarray,
    is_sparse: bool,
    sample: Callable[[], Sample],
    variables: np.ndarray | None,
) -> Choice:
    if variables is not None:
        return Choice("mixed", "categorical columns")
    if is_sparse:
        return _choose_for_sparse(matrix, present)
    means = sample().values.mean(axis=0)  # a column that is seldom 1 is as likely a small count
    if 0 < (_is_binary(sample()) & (means > 0.05)).mean() < 1 and matrix.shape[1] < 100:
        return Choice("mixed", "boolean columns beside numbers")
    varied = sample().among(~sample().is_flat())
    return choose_for_dense(varied, partial(_is_orthogonal, matrix))


def _choose_for_sparse(matrix: sp.csr_array, present: np.ndarray) -> Choice:
    if matrix.shape[1] < FEWEST_COUNTED or np.any(np.less(matrix.data, 0)):
        return Choice("standard", "mostly zeros, but not counts")
    sample = matrix[even_sample(matrix, present, _DEPTH_SAMPLE)]
    some = _fit_counts(sample[:, np.unique(sample.indices)], "depth")
    if some.nuisance.size or some.log_base:
        return Choice("depth", "sparse counts, which differ by depth")
    return Choice("counts", "mostly zeros, and never negative")


def _is_binary(sample: Sample) -> np.ndarray:
    return ((sample.values == 0) | (sample.values == 1)).all(axis=0) & (sample.variances > 0)


def _is_orthogonal(matrix: Matrix) -> bool:
    if matrix.shape[1] > 512:
        return False
    products = sum(np.nan_to_num(block).T @ np.nan_to_num(block) for _, block in row_blocks(matrix))
    lengths = np.sqrt(np.diagonal(products))
    cosines = np.triu(products, 1) / np.maximum(np.outer(lengths, lengths), 1e-300)
    return bool(np.abs(cosines).max() < 0.1 / np.sqrt(matrix.shape[0]))


def _fit_counts(matrix: sp.csr_array, kind: str) -> Scaler:
    d = matrix.shape[1]
    log_base = (log_base_of_counts(matrix) or 0.0) if kind == "depth" and matrix.nnz else 0.0
    scaler = Scaler(kind, blank := np.zeros(d), blank, np.zeros(d, dtype=bool), log_base=log_base)
    counts, unknown = scaler.plain_counts(matrix)
    if not counts.nnz:
        return scaler
    lengths, frequency = np.diff(counts.indptr), np.bincount(counts.indices, minlength=d)
    measured = np.count_nonzero(lengths) - unknown.sum(axis=0)
    idf = (np.log((1 + np.maximum(measured, frequency)) / (1 + frequency)) + 1) * (frequency > 0)
    shares = (
        counts.data / np.repeat(counts.sum(axis=1), lengths) if kind == "depth" else counts.data
    )
    # The median makes the logarithm blind to units, and is 1 for most real counts.
    scaler = replace(scaler, factor=idf, unit=float(np.median(shares)))
    complete = (np.diff(unknown.indptr) == 0) & (lengths > 0)
    if unknown.nnz and complete.sum() >= 20:  # rows with gaps are too long in their other columns
        counts, measured = counts[complete], complete.sum()
    weighted = scaler.weighted_counts(counts)
    scaler = replace(scaler, mean=weighted.sum(axis=0) / np.maximum(measured, 1))
    if kind == "depth":
        return replace(scaler, nuisance=depth_direction(scaler, counts, weighted))
    return scaler


def _fit_columns(
    matrix: Matrix,
    kind: str,
    is_sparse: bool,
    sample: Callable[[], Sample],
    variables: np.ndarray | None,
    present: np.ndarray,
) -> Scaler:
    """Find each column's mean and factor, so that the mean squared radius is 1."""
    matrix, d = matrix if present.all() else matrix[present], matrix.shape[1]
    scaler = Scaler(kind, np.zeros(d), np.ones(d), np.ones(d, dtype=bool))
    if kind in ("log", "logratio", "mixed"):
        scaler = replace(scaler, offsets=_offsets(sample(), kind))
        scaler = replace(scaler, mean=scaler.transform(sample().values.copy()).mean(axis=0))
    if is_sparse and not scaler.offsets.size:
        peak, mean, spread, is_dense = _sparse_moments(matrix)
    else:
        peak, mean, spread, is_dense = _dense_moments(matrix, scaler.transform)
    varies = (spread > 1e-14) & (spread * peak > 1e-305)  # the reciprocal must be finite
    scaler, spread = replace(scaler, mean=mean * peak, is_dense=is_dense), spread * peak
    if kind == "none" and varies.any():
        _check_unscaled(matrix)
        return scaler
    if not is_sparse:
        varies &= ~sample().is_flat()
    if not varies.any():
        return replace(scaler, factor=np.zeros(d))

    radii = varies * 1.0  # each column's deviation once it is scaled, up to a common factor
    if kind in ("logratio", "spread", "cosine"):
        radii *= spread / spread[varies].max()
    elif kind == "mixed":
        radii *= _mixed_radii(sample(), variables, spread)
    if kind in ("selected", "log"):
        marked = Sample(scaler.transform(sample().values.copy())).telling()
        radii *= 1 if marked is None else marked
    factor = np.divide(radii, spread * np.linalg.norm(radii), np.zeros(d), where=radii > 0)
    return replace(scaler, factor=factor)


def _offsets(sample: Sample, kind: str) -> np.ndarray:
    values = sample.values
    if kind != "logratio":
        return sample.offsets()
    if values.min() < 0:
        raise ValueError(
            Message("amounts cannot be negative: use {}", Option("scaling", "standard"))
        )
    shares = values / np.maximum(values.sum(axis=1, keepdims=True), 1e-300)
    return np.full(
        values.shape[1],
        np.quantile(shares[shares > 0], 0.25) if shares.any() else 1,
    )


def _mixed_radii(sample: Sample, variables: np.ndarray | None, spread: np.ndarray) -> np.ndarray:
    """Weigh each categorical variable as one column, times its correlation with the others.

    At full weight, its levels would be split apart whether or not they meant anything.
    """
    d = len(spread)
    variables = np.full(d, -1) if variables is None else variables
    steps = np.count_nonzero(np.diff(np.sort(sample.values, axis=0), axis=0), axis=0)
    is_level = (variables >= 0) | (steps < _FEW_VALUES)
    owner = np.unique(np.where(variables >= 0, variables, -1 - np.arange(d)), return_inverse=True)[
        1
    ]
    cosines = np.abs(sample.scores[is_level] @ sample.scores.T) * (owner[is_level, None] != owner)
    chance = np.sqrt(2 * np.log(20 * d * d) / sample.n)
    tied = np.zeros(owner.max() + 1)
    np.maximum.at(tied, owner[is_level], cosines.max(axis=1, initial=0))
    trust = np.where(
        tied > chance, tied, _UNTIED if not is_level.all() or tied.max() > chance else 1
    )
    within = (
        spread / np.sqrt(np.bincount(owner, np.where(is_level, spread, 1) ** 2) + 1e-300)[owner]
    )
    return np.where(is_level, within * trust[owner], 1)


def _check_unscaled(matrix: Matrix) -> None:
    values = matrix if isinstance(matrix, np.ndarray) else matrix.data[:, None]
    peak = max(
        np.fmax.reduce(np.abs(block), axis=None, initial=0) for _, block in row_blocks(values)
    )
    if not 1 / UNSCALED_RANGE <= peak <= UNSCALED_RANGE:
        raise ValueError(
            f'its largest magnitude is {peak:.3g}, too far from 1 for scaling="none" to work in '
            "single precision: rescale it"
        )


def _dense_moments(
    matrix: Matrix, transform: Callable[[np.ndarray], np.ndarray]
) -> tuple[np.ndarray, ...]:
    """Return each column's peak, its mean and deviation in that unit, and that it is dense.

    In units of the peak no square overflows, and a constant column is exactly constant.
    """

    def blocks() -> Iterator[np.ndarray]:
        return (transform(block) for _, block in row_blocks(matrix))

    d = matrix.shape[1]
    peak, known, total, squares = np.full(d, 1e-300), np.zeros(d), np.zeros(d), np.zeros(d)
    for block in blocks():
        peak = np.fmax(peak, np.fmax.reduce(np.abs(block, out=block), axis=0))
    for block in blocks():
        gaps = np.isnan(block)
        known += len(block) - (gaps.sum(axis=0) if gaps.any() else 0)
        block /= peak
        block[gaps] = 0
        total += block.sum(axis=0)
    mean = total / np.maximum(known, 1)
    for block in blocks():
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


def _far_out(scaler: Scaler, rows: Rows, present: np.ndarray) -> np.ndarray:
    """Mark the few objects so far out that they would squeeze all the others into a point."""
    shrink = unprojected(scaler, rows)[1]
    squares = shrink**-2 if scaler.kind == "cosine" else 2 / shrink - 1
    far = present & (squares > max(100 * np.median(squares[present]), 1))
    return far & (far.sum() <= max(1, present.sum() // 100))
