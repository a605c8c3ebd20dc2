"""Products of tall blocks of vectors, in pieces that are short enough to let Ctrl-C in."""

import numpy as np
from scipy.linalg import eigh

from .threads import short_slices


def gram(left: np.ndarray, right: np.ndarray, *, precise: bool = False) -> np.ndarray:
    """Return left.T @ right as float64; with `precise`, also compute it so."""
    total = np.zeros((left.shape[1], right.shape[1]))
    for rows in short_slices(len(left), 2 * total.size):
        first = left[rows].astype(float) if precise else left[rows]
        total += first.T @ (first if right is left else right[rows])
    return total


def tall_product(block: np.ndarray, turn: np.ndarray) -> np.ndarray:
    """Return block @ turn as float32."""
    out = np.zeros((len(block), turn.shape[1]), np.float32)
    for rows in short_slices(len(block), 2 * turn.size):
        np.matmul(block[rows], turn, out=out[rows])
    return out


def whitener(products: np.ndarray, least: float) -> tuple[np.ndarray, np.ndarray]:
    """Return a Gram matrix's falling eigenvalues, and T such that T.T @ products @ T is I.

    Directions with less than `least` of the greatest eigenvalue are dropped.
    """
    if not products.size:
        return np.empty(0, np.float32), np.empty((0, 0), np.float32)
    values, vectors = eigh(products, driver="evd")
    kept = np.flatnonzero(values > max(least * values[-1], 1e-12))[::-1]
    turn = vectors[:, kept] / np.sqrt(values[kept])
    return values[kept].astype(np.float32), turn.astype(np.float32)
