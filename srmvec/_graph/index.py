"""Two kinds of index for finding neighbours. Several threads may query one at once."""

from typing import NamedTuple

import numpy as np
from scipy import sparse as sp

from .._kernels.neighbors import top_k_in_cells
from .._utils import Rows, leaves_of, mean_directions, most_similar

_VISITS = 2  # cells that a query is compared with
_COARSENESS = 4  # beside the graph's leaves, which are so many that to rank them would be slow


class ExactIndex(NamedTuple):
    """Compares each query with every row of the pool."""

    pool: Rows

    @classmethod
    def build(cls, pool: Rows) -> "ExactIndex":
        """Index the pool."""
        return cls(pool)

    def query(self, queries: Rows, k: int) -> np.ndarray:
        """Return each query's k most similar pool rows."""
        return most_similar(queries, self.pool, k, 1)[0]

    def among_pool(self, k: int, n_threads: int, progress: bool | None = False) -> np.ndarray:
        """Return each pool row's k most similar others."""
        return most_similar(self.pool, self.pool, k, n_threads, in_pool=True, progress=progress)[0]


class CellIndex(NamedTuple):
    """Compares each query with the few cells of a dense pool whose means are most like it."""

    members: np.ndarray
    starts: np.ndarray
    rows: np.ndarray
    means: Rows

    @classmethod
    def build(cls, pool: Rows, cells: np.ndarray) -> "CellIndex":
        """Store the pool cell by cell."""
        members = _by_cell(cells)
        rows = pool.dense.take(members, axis=0)
        rows *= pool.signs
        means = Rows.of(mean_directions(rows, cells[members]))
        return cls(members, _starts(cells, len(means)), rows, means)

    def query(self, queries: Rows, k: int, visits: int = _VISITS) -> np.ndarray:
        """Return each query's k most similar pool rows, of those in its most similar cells."""
        rows = Rows.of(queries.dense)
        shape = len(rows), min(k, len(self.rows))
        visited = most_similar(rows, self.means, visits, 1)[0]
        near = np.zeros(shape, np.intp)
        best = np.full(shape, -np.inf, np.float32)
        # The nearest cell goes first, so that few rows of the others get a place, even for a time.
        for cells in visited[:, :1], visited[:, 1:]:
            visitors = _by_cell(cells.ravel()) // max(cells.shape[1], 1)
            starts = _starts(cells.ravel(), len(self.means))
            top_k_in_cells(rows.dense, starts, visitors, self.rows, self.starts, near, best)
        if (is_short := np.isinf(best[:, -1])).any():
            near[is_short] = most_similar(rows[is_short], Rows.of(self.rows), k, 1)[0]
        return self.members[near]


def cells_of(edges: sp.csr_array) -> np.ndarray:
    """Divide a graph of neighbours into cells of a few dozen objects."""
    return leaves_of(edges, _COARSENESS)


def _by_cell(cells: np.ndarray) -> np.ndarray:
    """Order items by their cells. NumPy sorts short integers in linear time."""
    return np.argsort(cells.astype(np.min_scalar_type(cells.max(initial=0))), kind="stable")


def _starts(cells: np.ndarray, count: int) -> np.ndarray:
    return np.append(0, np.bincount(cells, minlength=count).cumsum()).astype(np.intp)
