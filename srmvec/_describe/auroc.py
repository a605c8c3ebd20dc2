"""Compare groups of rows with the other rows, column by column, by ranks and by means."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse as sp

from .._input import Matrix

_BLOCK_ENTRIES = 1 << 20


def group_statistics(matrix: Matrix, groups: sp.csr_array) -> np.ndarray:
    """Return the AUROC, the mean inside and the mean outside, of shape (3, groups, columns).

    Each row of `groups` marks one group, and groups may overlap. NaN entries are left out. Where
    that leaves one side empty, the AUROC is NaN.
    """
    out = np.empty((3, groups.shape[0], matrix.shape[1]))
    sums = _dense_sums if isinstance(matrix, np.ndarray) else _sparse_sums
    for columns, n, total, n_in, sum_in, ranks_in in sums(matrix, groups):
        n_out = np.where(n > n_in, n - n_in, np.nan)
        n_in = np.where(n_in > 0, n_in, np.nan)
        out[0][:, columns] = (ranks_in - n_in * (n_in + 1) / 2) / (n_in * n_out)  # Mann-Whitney U
        out[1][:, columns] = sum_in / n_in
        out[2][:, columns] = (total - sum_in) / n_out
    return out


def statistics_within(matrix: Matrix, groups: sp.csr_array, batches: np.ndarray) -> np.ndarray:
    """Return `group_statistics`, comparing rows only with others of their own batch.

    The batches are averaged with van Elteren's weights, n_in n_out / (n + 1), so one that lacks
    either side has no say.
    """
    totals = np.zeros((3, groups.shape[0], matrix.shape[1]))
    weights = np.zeros(totals.shape[1:])
    for batch in np.unique(batches):
        rows = np.flatnonzero(batches == batch)
        own = groups[:, rows]
        statistics = group_statistics(matrix[rows], own)
        n_in = own.sum(axis=1)[:, None]
        weight = n_in * (len(rows) - n_in) / (len(rows) + 1) * ~np.isnan(statistics[0])
        totals += weight * np.nan_to_num(statistics)
        weights += weight
    return totals / np.where(weights > 0, weights, np.nan)


def _ranks(rows: np.ndarray) -> np.ndarray:
    """Rank along each row. NaN goes last, where it changes no other rank."""
    from scipy.stats import rankdata  # slow to import

    return rankdata(np.where(np.isnan(rows), np.inf, rows), axis=1)


def _dense_sums(matrix: np.ndarray, groups: sp.csr_array) -> Iterator[tuple[np.ndarray, ...]]:
    n, d = matrix.shape
    for columns in np.array_split(np.arange(d), min(d, 1 + n * d // _BLOCK_ENTRIES)):
        block = matrix[:, columns].astype(float)
        known, values = ~np.isnan(block), np.nan_to_num(block)
        inside = (groups @ each for each in (known * 1.0, values, _ranks(block.T).T * known))
        yield columns, known.sum(axis=0), values.sum(axis=0), *inside


def _sparse_sums(matrix: sp.csr_array, groups: sp.csr_array) -> Iterator[tuple[np.ndarray, ...]]:
    """Rank only the stored entries: a column's zeros all share one rank."""
    by_column, sizes = sp.csr_array(matrix.T), groups.sum(axis=1)[:, None]
    members, filled = sp.csr_array(groups.T), np.diff(by_column.indptr)
    # Columns of like fill go together, so that padding them to one length wastes little.
    order, first = np.argsort(-filled, kind="stable"), 0
    while first < len(order):
        width = max(int(filled[order[first]]), 1)
        columns = order[first : first + max(_BLOCK_ENTRIES // max(width, len(sizes)), 1)]
        block, lengths, first = by_column[columns], filled[columns], first + len(columns)
        stored, padded = np.arange(width) < lengths[:, None], np.full((len(columns), width), np.nan)
        padded[stored] = block.data
        gaps, n_zeros = np.isnan(block.data), matrix.shape[0] - lengths
        zero_rank = (padded < 0).sum(axis=1) + (n_zeros + 1) / 2
        above_zero = _ranks(padded) + (padded > 0) * n_zeros[:, None] - zero_rank[:, None]
        gaps_in, sum_in, above_in = (
            (sp.csr_array((data, block.indices, block.indptr), block.shape) @ members).toarray().T
            for data in (gaps * 1.0, np.nan_to_num(block.data), above_zero[stored] * ~gaps)
        )
        n, n_in = n_zeros + (~np.isnan(padded)).sum(axis=1), sizes - gaps_in
        yield columns, n, np.nansum(padded, axis=1), n_in, sum_in, above_in + n_in * zero_rank
