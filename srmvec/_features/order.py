"""Put views and objects in an order that only their content decides, and merge exact copies.

Every tie and every sample downstream follows this order, so none depends on the user's.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._utils import Rows, in_threads, short_slices


@dataclass(frozen=True, eq=False)
class Order:
    """The order in which the stages hold the distinct objects, landmarks first.

    `rows` has the first row of each distinct object. `positions` has each row's position in that
    order, or -1 for a row with no data.
    """

    rows: np.ndarray
    positions: np.ndarray

    def permuted(self, objects: np.ndarray) -> "Order":
        """Return the order that lists the present positions `objects`."""
        new = np.full(len(objects) + 1, -1, dtype=np.intp)
        new[objects] = np.arange(len(objects))
        return Order(self.rows[objects], new[self.positions])

    def first(self, count: int) -> "Order":
        """Return the order of the first objects alone, with only their own rows numbered."""
        kept = self.rows_of_first(count)
        return Order(np.searchsorted(kept, self.rows[:count]), self.positions[kept])

    def rows_of_first(self, count: int) -> np.ndarray:
        """Return the rows, rising, of the first objects and their copies."""
        return np.flatnonzero((self.positions >= 0) & (self.positions < count))


def view_order(views: Sequence[Rows], n_threads: int) -> np.ndarray:
    """Rank the views by their width and their content."""
    contents = in_threads(lambda x: np.sort(fingerprints(x, 0).real ** 2).sum(), views, n_threads)
    return np.lexsort((list(contents), [view.width for view in views]))


def object_keys(views: Sequence[Rows], n_threads: int = 1) -> np.ndarray:
    """Return a number per object that is the same only for objects with the same rows."""
    used = [view for view in views if view.width] or views
    prints = in_threads(lambda seed: fingerprints(used[seed], seed), range(len(used)), n_threads)
    return np.sum(list(prints), axis=0)


def apart_by_batch(keys: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return keys in the same order, by which equal rows of different batches are not copies."""
    keys = np.unique(keys, return_inverse=True)[1]
    for batch in codes.T:
        keys = np.unique(keys * (batch.max() + 2) + batch, return_inverse=True)[1]
    return keys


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
