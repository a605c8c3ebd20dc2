"""Compare two partitions of the same objects, whose labels are 0, 1, 2, ..."""

import numpy as np


def contingency(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Count the objects that have each pair of labels."""
    shape = int(first.max()) + 1, int(second.max()) + 1
    cells = first.astype(np.intp) * shape[1] + second
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)


def adjusted_rand(cells: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> float:
    """Return the adjusted Rand index, from a contingency table's cells and its margins."""
    both, first, second, total = (
        (int(counts @ counts) - int(counts.sum())) // 2  # as Python integers, which cannot wrap
        for counts in (cells, rows, columns, rows.sum(keepdims=True))
    )
    if both == first == second:
        return 1.0
    return 2 * (both * total - first * second) / ((first + second) * total - 2 * first * second)


def agreement(first: np.ndarray, second: np.ndarray) -> float:
    """Return the adjusted Rand index of two partitions."""
    rows, columns = np.bincount(first), np.bincount(second)
    cells = first.astype(np.intp) * len(columns) + second
    is_sparse = len(rows) * len(columns) > 8 * len(cells)
    counts = np.unique(cells, return_counts=True)[1] if is_sparse else np.bincount(cells)
    return adjusted_rand(counts, rows, columns)
