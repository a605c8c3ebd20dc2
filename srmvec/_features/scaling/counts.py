"""Fit the scalings of counts: what was done to them, each column's weight, and what depth does."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse as sp

from ..._utils import unit_rows
from .blocks import as_csr, sparse_blocks
from .sample import OUTLYING, SAMPLE, RawView, even_sample
from .scaler import STRAY, Scaler, without_logarithm

FEWEST_WITH_DEPTH = 30  # columns; in fewer, the clusters could well differ along any one direction
_EXPLAINED = 0.85  # of the variance along a direction, by depth, for it to be left out
_INDEPENDENT = 1e-3  # the least singular value of a direction that the others do not span
_FEWEST_COMPLETE = 20  # rows without gaps, for the mean to be taken from them alone
_ROWS_TRIED = 50  # the fullest, in which to look for whole multiples
_SMALL_MULTIPLE = 20  # beyond which rounding hides whether a multiple is whole
_FEWEST_MULTIPLES = 10
_NEARLY_WHOLE = 0.02  # which allows for values that were saved with a few decimals
_LOG_BASES = (0.0, 1.0, np.log(2), np.log(10))  # natural logs of the bases in use; 0 for none


def fit_counts(kind: str, view: RawView) -> Scaler:
    """Fit "counts" or "depth"."""
    matrix = as_csr(view.matrix) if isinstance(view.matrix, np.ndarray) else view.matrix
    return fit_sparse_counts(kind, matrix, matrix[even_sample(matrix, view.present, 2 * SAMPLE)])


def fit_sparse_counts(kind: str, matrix: sp.csr_array, sample: sp.csr_array) -> Scaler:
    """Take the columns' weights and means from all the rows, and the rest from a sample."""
    d = matrix.shape[1]
    if d <= matrix.nnz or not matrix.nnz:
        return _fit_counts(kind, matrix, sample)
    # Most columns of a hashed vocabulary are empty, and should cost little.
    seen = np.unique(matrix.indices)
    narrow = _fit_counts(kind, matrix[:, seen], sample[:, seen])
    mean, factor = np.zeros((2, d))
    mean[seen] = narrow.mean
    factor[seen] = narrow.factor
    return replace(narrow, mean=mean, factor=factor, is_dense=np.zeros(d, bool))


def _fit_counts(kind: str, matrix: sp.csr_array, sample: sp.csr_array) -> Scaler:
    d = matrix.shape[1]
    log_base = log_base_of_counts(sample) if kind == "depth" else None
    scaler = Scaler(kind, np.zeros(d), np.zeros(d), np.zeros(d, bool), log_base=log_base or 0.0)
    frequency, measured, n_complete = _tally(scaler, matrix)
    if not frequency.any():
        return scaler
    idf = np.log((1 + np.maximum(measured, frequency)) / (1 + frequency)) + 1
    sample = scaler.plain_counts(sample.copy())[0]
    sample = sample[np.diff(sample.indptr) > 0]
    scaler = replace(scaler, factor=idf * (frequency > 0), unit=_unit(kind, sample))

    # Rows with gaps are too long in their other columns.
    only_complete = n_complete >= _FEWEST_COMPLETE
    has_depth = kind == "depth" and sample.nnz and np.count_nonzero(frequency) >= FEWEST_WITH_DEPTH
    middle = np.median(_depths(sample)) if has_depth else 0.0
    total = np.zeros(d)
    drifts = np.zeros((2, d))
    for counts in _filled_rows(scaler, matrix, only_complete):
        total += scaler.weighted_counts(counts).sum(axis=0)
        if has_depth:
            drifts += _drifts(scaler, counts, middle)
    scaler = replace(scaler, mean=total / (n_complete if only_complete else measured.clip(1)))
    return (
        replace(scaler, nuisance=_depth_direction(scaler, drifts, sample)) if has_depth else scaler
    )


def log_base_of_counts(values: sp.csr_array) -> float | None:
    """Tell whether each row holds whole multiples of its own unit, perhaps as log(1 + x).

    Returns the natural log of that base, 0 if there is no logarithm, or None if they are not.
    """
    if np.count_nonzero(values.data % 1 > 0) <= STRAY * values.nnz:
        return 0.0
    fullest = values[np.argsort(-np.diff(values.indptr), kind="stable")[:_ROWS_TRIED]]
    fullest.data[~(fullest.data > 0)] = 0
    fullest.eliminate_zeros()
    least = np.repeat(_least_in_rows(fullest), np.diff(fullest.indptr))
    for base in _LOG_BASES:
        multiples = without_logarithm(fullest.data, base) / without_logarithm(least, base)
        small = multiples[(multiples > 1 + _NEARLY_WHOLE) & (multiples < _SMALL_MULTIPLE)]
        is_off = np.abs(small - small.round()) > _NEARLY_WHOLE
        if len(small) >= _FEWEST_MULTIPLES and is_off.mean() < STRAY:
            return base
    return None


def _tally(scaler: Scaler, matrix: sp.csr_array) -> tuple[np.ndarray, np.ndarray, int]:
    """Count the rows in which each column is positive, is known, and the rows with no gap."""
    d = matrix.shape[1]
    frequency, measured = np.zeros((2, d))
    n_complete = 0
    for counts, unknown in map(replace(scaler, log_base=0).plain_counts, sparse_blocks(matrix)):
        is_filled = np.diff(counts.indptr) > 0
        frequency += np.bincount(counts.indices, minlength=d)
        measured += is_filled.sum() - np.bincount(unknown.indices, minlength=d)
        n_complete += int(np.sum(is_filled & (np.diff(unknown.indptr) == 0)))
    return frequency, measured, n_complete


def _filled_rows(
    scaler: Scaler, matrix: sp.csr_array, only_complete: bool
) -> Iterator[sp.csr_array]:
    for counts, unknown in map(scaler.plain_counts, sparse_blocks(matrix)):
        kept = np.diff(counts.indptr) > 0
        if only_complete:
            kept &= np.diff(unknown.indptr) == 0
        if kept.any():
            yield counts if kept.all() else counts[kept]


def _unit(kind: str, counts: sp.csr_array) -> float:
    """Return the median entry, which makes the logarithm blind to units and is mostly 1."""
    if not counts.nnz:
        return 1.0
    totals = counts.sum(axis=1) if kind == "depth" else np.ones(counts.shape[0])
    shares = np.repeat(totals, np.diff(counts.indptr))
    np.divide(counts.data, shares, out=shares)
    return float(np.median(shares, overwrite_input=True))


def _depths(counts: sp.csr_array) -> np.ndarray:
    """Return the log of each row's total, in units of its least entry: one read."""
    return np.log(counts.sum(axis=1)) - np.log(_least_in_rows(counts))


def _least_in_rows(counts: sp.csr_array) -> np.ndarray:
    is_filled = np.diff(counts.indptr) > 0
    least = np.ones(counts.shape[0])
    least[is_filled] = np.minimum.reduceat(counts.data, counts.indptr[:-1][is_filled])
    return least


def _drifts(scaler: Scaler, counts: sp.csr_array, middle_depth: float) -> np.ndarray:
    """Sum what losing each read with a small probability does to shallow rows, and to deep ones.

    Fewer reads mean more zeros, and so a lower mean of the logarithms, by an amount that differs
    among columns. Dividing by the total does not undo that.
    """
    d = counts.shape[1]
    lengths = np.diff(counts.indptr)
    units = scaler.unit * counts.sum(axis=1)
    value = counts.data / np.repeat(units, lengths)
    one_read = np.repeat(_least_in_rows(counts) / units, lengths)
    drift = value / one_read * np.log1p(-one_read / (1 + value)) + value / (1 + value)
    places = counts.indices + d * np.repeat(_depths(counts) > middle_depth, lengths)
    return np.bincount(places, drift, 2 * d).reshape(2, d) * scaler.factor


def _depth_direction(scaler: Scaler, drifts: np.ndarray, sample: sp.csr_array) -> np.ndarray:
    """Return, as a column, the direction in which rows move with depth alone; or an empty array.

    It lies in the span of the drifts and of the mean, along which a change of length moves a row.
    """
    seen = scaler.factor > 0
    axes, spreads, _ = np.linalg.svd(unit_rows(np.vstack([scaler.mean, drifts]))[:, seen].T, False)
    axes = axes[:, spreads > _INDEPENDENT]
    spread_out = np.zeros((len(seen), axes.shape[1]))
    spread_out[seen] = axes
    along = np.vstack([scaler.weighted_counts(part) @ spread_out for part in sparse_blocks(sample)])
    along -= along.mean(axis=0)
    depth = _depths(sample)
    depth = depth.clip(*np.quantile(depth, (OUTLYING, 1 - OUTLYING)))
    depth -= depth.mean()
    direction = unit_rows((depth @ along)[None]).T
    moved = along @ direction[:, 0]
    # Where kinds of object differ in this direction too, it says more than depth, and is kept.
    is_depth = (moved @ depth) ** 2 > _EXPLAINED * (moved @ moved) * (depth @ depth) > 1e-12
    return axes @ direction if is_depth else np.empty((0, 0))
