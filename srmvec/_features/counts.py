"""Fit the scalings of counts: what was done to them, each column's weight, and what depth does."""

from dataclasses import replace

import numpy as np
from scipy import sparse as sp
from scipy.linalg import orth

from .._utils import unit_rows
from .sample import OUTLYING, PANEL, PROBES, SAMPLE, SHORT_SCALE, WIDE, RawView
from .scaler import FEW, Scaler, as_csr, per_entry, sparse_blocks, without_logarithm

FEWEST_WITH_DEPTH = 30  # columns; in fewer, the clusters could well differ along any one direction
_EXPLAINED = 0.85  # of the variance along a direction, by depth, for it to be left out
_NEARLY_WHOLE = 2 * OUTLYING  # which allows for values that were saved with a few decimals
_LOG_BASES = (0.0, 1.0, np.log(2), np.log(10))  # natural logs of the bases in use; 0 for none


def fit_counts(kind: str, view: RawView, *, on_sample: bool = False) -> Scaler:
    """Fit "counts" or "depth": the columns' weights and means on all rows, the rest on a sample.

    "depth" leaves out categories and constants, which are no reads.
    """
    order = view.ranking[1]
    means, deviations, _ = view.moments
    is_used = (
        (deviations > 0) & (view.variables < 0) if kind == "depth" else means + deviations != 0
    )
    used = order[is_used[order]]
    sample = as_csr(view.rows(2 * SAMPLE))[:, used]
    narrow = _fit(kind, sample.copy() if on_sample else as_csr(view.matrix)[:, used], sample)
    mean, factor = np.zeros((2, len(order)))
    mean[used] = narrow.mean
    factor[used] = narrow.factor
    return replace(
        narrow, mean=mean, factor=factor, is_dense=np.zeros(len(order), bool), order=order
    )


def multiples_of_a_read(values: sp.csr_array) -> tuple[float | None, np.ndarray]:
    """Tell whether each row holds whole multiples of its own unit, perhaps as log(1 + x).

    Returns the natural log of that base, 0 if there is no logarithm, or None if they are not. Also
    marks the columns that are no such multiples. A row's unit is its least value that recurs.
    """
    d = values.shape[1]
    values = values[np.argsort(-np.diff(values.indptr), kind="stable")[: WIDE // 2]]
    values.data[~(values.data > 0)] = 0
    values.eliminate_zeros()
    units = np.ones(values.shape[0])
    for row, own in enumerate(np.split(values.data, values.indptr[1:-1])):
        distinct, repeats = np.unique(own, return_counts=True)
        units[row] = distinct[np.argmax(repeats > 1)] if own.size else 1
    for base in _LOG_BASES:
        multiples = without_logarithm(values.data, base)
        multiples = multiples / per_entry(without_logarithm(units, base), values)
        # Beyond a small multiple, rounding hides whether it is whole.
        is_judged = (np.abs(multiples - 1) > _NEARLY_WHOLE) & (multiples < SHORT_SCALE)
        is_off = is_judged & (np.abs(multiples - multiples.round().clip(1)) > _NEARLY_WHOLE)
        if is_judged.sum() >= PANEL and is_off.sum() < FEW * is_judged.sum():
            is_vast = multiples > 1e6
            return base, np.bincount(values.indices, is_off | is_vast, d) > FEW * len(units)
    return None, np.zeros(d, bool)


def is_whole(values: np.ndarray) -> bool:
    """Say whether all but a few of the values that are not zero are whole numbers."""
    some = values[:: values.size // PROBES // WIDE + 1]
    return bool(np.count_nonzero(some % 1 > 0) <= FEW * np.count_nonzero(some))


def _fit(kind: str, matrix: sp.csr_array, sample: sp.csr_array) -> Scaler:
    """Fit all the columns of a matrix, which is overwritten."""
    d = matrix.shape[1]
    scaler = Scaler(kind, np.zeros(d), np.zeros(d), np.zeros(d, bool), np.arange(d))
    if kind == "depth" and not is_whole(sample.data):
        scaler = replace(scaler, log_base=multiples_of_a_read(sample)[0] or 0.0)
    counts, unknown = scaler.plain_counts(matrix)
    sample = scaler.plain_counts(sample)[0]
    sample = _filled(sample)
    if not sample.nnz:
        return scaler
    is_filled = np.diff(counts.indptr) > 0
    frequency = np.bincount(counts.indices, minlength=d)
    n_known = is_filled.sum() - np.bincount(unknown.indices, minlength=d)
    idf = np.log((1 + np.maximum(n_known, frequency)) / (1 + frequency)) + 1
    # In units of the median entry, which is mostly 1, the logarithm is blind to the user's units.
    entries = sample.data / (per_entry(sample.sum(axis=1), sample) if kind == "depth" else 1)
    unit = float(np.median(entries, overwrite_input=True))
    del entries
    scaler = replace(scaler, factor=idf * (frequency > 0), unit=unit)

    # Rows with gaps are too long in their other columns, so they are left out if enough remain.
    is_complete = is_filled & (np.diff(unknown.indptr) == 0)
    if is_complete.sum() >= 2 * PANEL:
        is_filled = is_complete
        n_known = is_complete.sum()
    blocks = sparse_blocks(counts if is_filled.all() else counts[is_filled])
    total = sum(scaler.weighted_counts(block).sum(axis=0) for block in blocks)
    scaler = replace(scaler, mean=total / np.maximum(n_known, 1))
    if kind == "counts" or np.count_nonzero(frequency) < FEWEST_WITH_DEPTH:
        return scaler
    return replace(scaler, nuisance=_depth_direction(scaler, counts, sample))


def _filled(counts: sp.csr_array) -> sp.csr_array:
    is_filled = np.diff(counts.indptr) > 0
    return counts if is_filled.all() else counts[is_filled]


def _one_read(counts: sp.csr_array) -> np.ndarray:
    """Return each row's least entry over its total. No row may be empty."""
    return np.minimum.reduceat(counts.data, counts.indptr[:-1]) / counts.sum(axis=1)


def _drifts(scaler: Scaler, counts: sp.csr_array, usual_read: float) -> np.ndarray:
    """Sum what losing each read with a small probability does to shallow rows, and to deep ones.

    Fewer reads mean more zeros, and so a lower mean of the logarithms, by an amount that differs
    among columns. Dividing by the total does not undo that.
    """
    d = counts.shape[1]
    counts = _filled(counts)
    value = counts.data / per_entry(scaler.unit * counts.sum(axis=1), counts)
    read = per_entry(_one_read(counts), counts)
    step = read / scaler.unit
    drift = value / step * np.log1p(-step / (1 + value)) + value / (1 + value)
    places = counts.indices + d * (read < usual_read)
    return np.bincount(places, drift, 2 * d).reshape(2, d) * scaler.factor


def _depth_direction(scaler: Scaler, counts: sp.csr_array, sample: sp.csr_array) -> np.ndarray:
    """Return, as a column, the direction in which rows move with depth alone; or an empty array.

    It lies in the span of the drifts and of the mean, along which a change of length moves a row.
    """
    reads = _one_read(sample)
    drifts = sum(_drifts(scaler, block, np.median(reads)) for block in sparse_blocks(counts))
    axes = orth(unit_rows(np.vstack([scaler.mean, drifts])).T, rcond=FEW * OUTLYING)
    along = np.vstack([scaler.weighted_counts(block) @ axes for block in sparse_blocks(sample)])
    along -= along.mean(axis=0)
    depth = -np.log(reads.clip(*np.quantile(reads, (OUTLYING, 1 - OUTLYING))))
    depth -= depth.mean()
    direction = unit_rows((depth @ along)[None]).T
    moved = along @ direction[:, 0]
    # Where kinds of object differ in this direction too, it says more than depth, and is kept.
    is_depth = (moved @ depth) ** 2 > _EXPLAINED * (moved @ moved) * (depth @ depth) > 1e-12
    return (axes @ direction)[scaler.factor > 0] if is_depth else np.empty((0, 0))
