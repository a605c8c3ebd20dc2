"""Each row's most similar others: from a shortlist where that finds nearly all, or else exactly."""

from functools import partial
from typing import NamedTuple

import numpy as np

from .._utils import (
    Rows,
    in_threads,
    lloyd,
    most_similar,
    nearest_prototypes,
    shared_slices,
    similarities,
    two_at_a_time,
    unit_rows,
)
from .index import CellIndex, ExactIndex

# docs/performance.md says how many of the exact neighbours these find.
_FEWEST_ROWS = 6000  # below this, the exact search is as fast
_CELL = 128  # rows, on average
_VISITS = 8  # cells
_SHORTLIST = 3  # times as many candidates as neighbours
_CHECKED = 200  # rows, whose neighbours are also found exactly
_LEAST_RECALL = 0.9


class ShortlistIndex(NamedTuple):
    """Finds candidates in the pool's leading components, and ranks them by the rows themselves."""

    pool: Rows
    coordinates: Rows
    cells: CellIndex

    @classmethod
    def build(cls, pool: Rows, coordinates: np.ndarray) -> "ShortlistIndex":
        """Divide the pool, which must be in random order, into cells by k-means."""
        z = unit_rows(coordinates)
        start = nearest_prototypes(z, z[: len(z) // _CELL])
        cells = lloyd(z, np.unique(start, return_inverse=True)[1])
        return cls(pool, Rows.of(coordinates), CellIndex.build(Rows.of(coordinates), cells))

    def query(self, rows: np.ndarray, k: int) -> np.ndarray:
        """Return, for some rows of the pool, the k most similar others among their candidates."""
        # Where the coordinates are as wide as the rows, they already rank nearly right.
        length = k + 1 if self.coordinates.width >= self.pool.width else _SHORTLIST * k + 1
        candidates = np.sort(self.cells.query(self.coordinates[rows], length, _VISITS), axis=1)
        products = similarities(self.pool[rows], self.pool, candidates, 1)
        products[candidates == rows[:, None]] = -np.inf
        best = np.argsort(-products, axis=1, kind="stable")[:, :k]
        return np.take_along_axis(candidates, best, axis=1)

    def among_pool(self, k: int, n_threads: int) -> np.ndarray:
        """Query all the rows. Cell by cell, their candidates stay in the cache."""
        members = self.cells.members
        parts = [members[part] for part in shared_slices(len(members))]
        near = np.empty((len(members), k), np.intp)
        near[members] = np.vstack(list(in_threads(lambda x: self.query(x, k), parts, n_threads)))
        return near

    def recall(self, exact: np.ndarray) -> float:
        """Return the share that is found of the first rows' `exact` neighbours."""
        found = self.query(np.arange(len(exact)), exact.shape[1])
        return float((found[:, :, None] == exact[:, None]).any(axis=2).mean())


def is_worth_a_shortlist(n_rows: int, k: int) -> bool:
    """Say whether the pool is large, and its cells hold many more rows than are sought."""
    return n_rows >= _FEWEST_ROWS and k <= _CELL // _SHORTLIST


def neighbors_of(
    pool: Rows,
    coordinates: np.ndarray | None,
    k: int,
    n_threads: int,
    progress: bool | None = False,
) -> np.ndarray:
    """Return each row's k most similar others, best first; exactly if `coordinates` is None.

    Candidates are found by the inner products of `coordinates`, which must be near those of the
    pool's rows. Centring would change them.
    """
    if coordinates is not None and coordinates.size and is_worth_a_shortlist(len(pool), k):
        build = partial(ShortlistIndex.build, pool, coordinates)
        check = partial(most_similar, pool[:_CHECKED], pool, k + 1, 1)
        index, (with_self, _) = two_at_a_time([build, check], n_threads)
        if index.recall(with_self[:, 1:]) >= _LEAST_RECALL:
            return index.among_pool(k, n_threads)
    return ExactIndex.build(pool).among_pool(k, n_threads, progress)
