"""Search for neighbours in only those cells of a dense pool that are nearest to each query."""

import numpy as np
from scipy import sparse as sp

from .._kernels.neighbors import top_k_in_cells
from .communities import leaves_of
from .kmeans import mean_directions
from .neighbors import most_similar
from .rows import Rows

_VISITS = 2  # cells that a query is compared with
_COARSENESS = 4  # beside the graph's leaves, which are so many that to rank them would be slow


def cells_of(edges: sp.csr_array) -> np.ndarray:
    """Divide a graph of neighbours into cells of a few dozen objects."""
    return leaves_of(edges, _COARSENESS)


class Cells:
    """A pool of dense unit rows, stored cell by cell. Several threads may search it at once."""

    def __init__(self, pool: Rows, cells: np.ndarray) -> None:
        self._members = np.argsort(cells, kind="stable")
        self._starts = np.append(0, np.bincount(cells).cumsum()).astype(np.intp)
        signed = pool.dense * pool.signs
        self._rows, self._means = signed[self._members], Rows.of(mean_directions(signed, cells))

    def most_similar(self, queries: Rows, k: int) -> np.ndarray:
        """Return each query's k most similar pool rows, of those in its most similar cells."""
        rows, count, k = Rows.of(queries.dense), len(self._means), min(k, len(self._rows))
        visited = most_similar(rows, self._means, _VISITS, 1)[0]
        # NumPy sorts short integers in linear time.
        visits = np.argsort(visited.ravel().astype(np.min_scalar_type(count)), kind="stable")
        starts = np.append(0, np.bincount(visited.ravel(), minlength=count).cumsum())
        near, best = np.zeros((len(rows), k), np.intp), np.full((len(rows), k), -np.inf, np.float32)
        visitors = starts.astype(np.intp), visits // visited.shape[1]
        top_k_in_cells(rows.dense, *visitors, self._rows, self._starts, near, best)
        if (is_short := np.isinf(best[:, -1])).any():
            near[is_short] = most_similar(rows[is_short], Rows.of(self._rows), k, 1)[0]
        return self._members[near]
