"""Counts whose totals differ from object to object: what was done to them, and what depth does."""

import numpy as np
from scipy import sparse as sp

from .._linalg import unit_rows
from .._runtime import short_slices
from .scaler import Scaler

_ROWS_TRIED = 50
_FLOPS_PER_ENTRY = 10_000  # overstated, which keeps the working arrays small
FEWEST_WITH_DEPTH = 30  # columns; in fewer, the clusters could well differ along any one direction
_EXPLAINED = 0.85  # of the variance along a direction, by depth, for it to be left out
_BASES = (1.0, np.log(2), np.log(10))  # natural logs of the bases in use


def log_base_of_counts(values: sp.csr_array) -> float | None:
    """Tell whether each row holds whole multiples of its own unit, perhaps as log(1 + x).

    Returns the natural log of that base, 0 if there is no logarithm, or None if they are not.
    """
    fullest = values[np.argsort(-np.diff(values.indptr), kind="stable")[:_ROWS_TRIED]]
    for base in (0.0, *_BASES):
        plain = fullest.copy()
        plain.data = np.nan_to_num(
            np.expm1(np.minimum(plain.data * base, 200)) if base else plain.data
        )
        plain.eliminate_zeros()
        multiples = plain.data / _least_in_row(plain)
        small = multiples[(multiples > 1.01) & (multiples < 20)]
        if len(small) >= 10 and np.mean(np.abs(small - small.round()) < 0.02) > 0.9:
            return base
    return None


def depth_direction(scaler: Scaler, counts: sp.csr_array, weighted: sp.csr_array) -> np.ndarray:
    """Return, as a column, the direction in which the `weighted` rows move with depth alone.

    Dividing by the total is not enough: fewer reads mean more zeros, and so a lower mean of the
    logarithms, by an amount that differs among columns. That drift is what losing each read with a
    small probability would do, for the shallow objects and for the deep. It also changes the
    length of a row, which moves the unit rows along their mean. If there is no such direction,
    the result is empty.
    """
    lengths, d = np.diff(counts.indptr), counts.shape[1]
    filled, seen, units = lengths > 0, scaler.factor > 0, scaler.unit * counts.sum(axis=1)
    depth = -np.log(np.minimum.reduceat(counts.data, counts.indptr[:-1][filled]) / units[filled])
    is_deep, drifts = np.zeros(len(units), dtype=bool), np.zeros((2, d))
    is_deep[filled] = depth > np.median(depth)
    for part in short_slices(len(units), _FLOPS_PER_ENTRY * counts.nnz / len(units)):
        some, own = counts[part], np.repeat(units[part], lengths[part])
        value, one_read = some.data / own, _least_in_row(some) / own
        drift = value / one_read * np.log1p(-one_read / (1 + value)) + value / (1 + value)
        places = some.indices + d * np.repeat(is_deep[part], lengths[part])
        drifts += np.bincount(places, drift, 2 * d).reshape(2, d) * scaler.factor
    axes, spreads, _ = np.linalg.svd(unit_rows(np.vstack([scaler.mean, drifts]))[:, seen].T, False)
    axes = axes[:, spreads > 1e-3]
    spread_out = np.zeros((d, axes.shape[1]))
    spread_out[seen] = axes

    along = (weighted @ spread_out)[filled]
    along, depth = along - along.mean(axis=0), depth - depth.mean()
    direction = unit_rows((depth @ along)[None]).T
    moved = along @ direction[:, 0]
    # Where kinds of object differ in this direction too, it says more than depth, and is kept.
    is_depth = (moved @ depth) ** 2 > _EXPLAINED * (moved @ moved) * (depth @ depth) > 1e-12
    return axes @ direction if is_depth and seen.sum() >= FEWEST_WITH_DEPTH else np.empty((0, 0))


def _least_in_row(counts: sp.csr_array) -> np.ndarray:
    """Return, for each stored entry, the least in its row."""
    lengths = np.diff(counts.indptr)
    starts = counts.indptr[:-1][lengths > 0]
    return np.repeat(np.minimum.reduceat(counts.data, starts), lengths[lengths > 0])
