"""Each column's mean and deviation over all the objects, in one pass and at any magnitude."""

from typing import NamedTuple

import numpy as np
from scipy import sparse as sp

from .blocks import row_blocks
from .sample import RawView
from .scaler import Scaler


class Moments(NamedTuple):
    """A deviation is 0 for a constant column. A dense column is mostly filled."""

    means: np.ndarray
    deviations: np.ndarray
    is_dense: np.ndarray


def column_moments(view: RawView, scaler: Scaler) -> Moments:
    """Return the moments of the known values, after the scaler's transform."""
    if view.is_sparse and not scaler.transforms:
        peak, moments = _of_sparse(view.matrix[view.present])
    else:
        peak, moments = _of_dense(view, scaler)
    deviations = moments.deviations * peak
    varies = (moments.deviations > 1e-14) & (deviations > 1e-305)  # the reciprocal must be finite
    return Moments(moments.means * peak, deviations * varies, moments.is_dense)


def _of_dense(view: RawView, scaler: Scaler) -> tuple[np.ndarray, Moments]:
    """Return each column's peak, and its moments in that unit, in which no square overflows.

    The blocks' moments are merged by the formula of Chan, Golub and LeVeque.
    """
    d = view.matrix.shape[1]
    peak = np.full(d, 1e-300)
    count, mean, squares = np.zeros((3, d))
    for part, block in row_blocks(view.matrix):
        if not view.present[part].all():
            block = block[view.present[part]]
        block = scaler.transform(block)
        gaps = np.isnan(block)
        block[gaps] = 0
        new_peak = np.maximum(peak, np.abs(block).max(axis=0, initial=0))
        mean *= peak / new_peak
        squares *= (peak / new_peak) ** 2
        peak = new_peak

        known = len(block) - (gaps.sum(axis=0) if gaps.any() else 0)
        block /= peak
        own_mean = block.sum(axis=0) / np.maximum(known, 1)
        block -= own_mean
        block[gaps] = 0
        share = known / np.maximum(count + known, 1)
        squares += np.einsum("ij,ij->j", block, block) + (own_mean - mean) ** 2 * count * share
        mean += (own_mean - mean) * share
        count += known
    return peak, Moments(mean, np.sqrt(squares / np.maximum(count, 1)), np.ones(d, dtype=bool))


def _of_sparse(matrix: sp.csr_array) -> tuple[np.ndarray, Moments]:
    """Do as `_of_dense`. Mostly filled columns are dense, as their means could be huge."""
    n, d = matrix.shape
    gaps = np.isnan(matrix.data)
    known = np.maximum(n - np.bincount(matrix.indices[gaps], minlength=d), 1)
    columns = matrix.indices[~gaps]
    values = matrix.data[~gaps]
    filled = np.bincount(columns, minlength=d)
    peak = np.full(d, 1e-300)
    np.maximum.at(peak, columns, np.abs(values))
    values /= peak[columns]
    mean = np.bincount(columns, values, d) / known
    squares = np.bincount(columns, (values - mean[columns]) ** 2, d) + (known - filled) * mean**2
    return peak, Moments(mean, np.sqrt(squares / known), 2 * filled > known)
