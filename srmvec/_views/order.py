"""Put views and objects in an order that only their content decides, and merge exact copies.

Every tie and every sample downstream follows this order, so none depends on the user's.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._linalg import Rows
from .._runtime import short_slices


@dataclass(frozen=True, eq=False)
class Order:
    """The order in which the stages hold the distinct objects, landmarks first.

    `rows` has the first row of each distinct object. `positions` has each row's position in that
    order, or -1 for a row with no data.
    """

    rows: np.ndarray
    positions: np.ndarray


def view_order(views: Sequence[Rows]) -> np.ndarray:
    """Rank the views by their width and their content."""
    contents = [np.sort(fingerprints(view, 0).real ** 2).sum() for view in views]
    return np.lexsort((contents, [view.width for view in views]))


def object_keys(views: Sequence[Rows]) -> np.ndarray:
    """Return a number per object that is the same only for objects with the same rows."""
    used = [view for view in views if view.width] or views
    return np.sum([fingerprints(view, seed) for seed, view in enumerate(used)], axis=0)


def object_order(keys: np.ndarray, kept: np.ndarray, seed: int) -> Order:
    """Order the distinct keys at random, so that the first objects are a fair sample."""
    rows = np.flatnonzero(kept)
    _, first, inverse = np.unique(keys[rows], return_index=True, return_inverse=True)
    shuffled = np.random.default_rng(seed).permutation(len(first))
    positions = np.full(len(keys), -1, dtype=np.intp)
    positions[rows] = np.argsort(shuffled)[inverse]
    return Order(rows[first[shuffled]], positions)


def fingerprints(view: Rows, seed: int) -> np.ndarray:
    """Project onto two fixed directions; not by BLAS, whose sums vary with a row's position."""
    split = view.dense.shape[1]
    directions = np.random.default_rng(seed).standard_normal((2, view.width))
    prints = view.sparse @ directions[:, split:].T
    for part in short_slices(len(view), 100 * view.flops):
        prints[part] += np.einsum("ij,kj->ik", view.dense[part], directions[:, :split])
    return prints[:, 0] + 1j * prints[:, 1]
