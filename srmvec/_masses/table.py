"""Read a table of masses, dense or sparse, a few rows at a time."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse as sp

from .._kernels.sharing import add_shares
from .._utils import greatest_entries, kernel_parts, require_memory

Masses: TypeAlias = np.ndarray | sp.csr_array

_ROWS = 1 << 14
_BLOCK_ENTRIES = 1 << 17  # which stay in the cache


class DenseOnRequest:
    """A field that is given dense or sparse masses, and makes them dense when it is read."""

    def __get__(self, partition: Any, owner: type | None = None) -> Any:
        if partition is None:
            return self
        if sp.issparse(masses := vars(partition)["masses"]):
            n, f = masses.shape
            require_memory(8 * n * f, f"A table of {n} x {f} masses", "use sparse_masses")
            vars(partition)["masses"] = masses = masses.toarray()
        return masses

    def __set__(self, partition: Any, masses: Masses) -> None:
        vars(partition)["masses"] = sp.csr_array(masses) if sp.issparse(masses) else masses


def best_masses(masses: Masses) -> tuple[np.ndarray, np.ndarray]:
    """Return each object's focal set of greatest mass, the first on a tie, and that mass."""
    if isinstance(masses, np.ndarray):
        return masses.argmax(axis=1), masses.max(axis=1)
    sets, values = greatest_entries(masses, 1)
    return sets[:, 0], values[:, 0]


def mass_columns(masses: Masses, sets: slice) -> np.ndarray:
    """Return a dense copy of the masses on some focal sets."""
    return masses[:, sets].copy() if isinstance(masses, np.ndarray) else masses[:, sets].toarray()


def per_cluster(
    masses: Masses,
    focal: np.ndarray,
    shares: np.ndarray,
    reduce: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    """Give each cluster a share of the mass of each set that holds it, and `reduce` each row.

    The sums go in one order, so ties stay ties whatever BLAS and its threads do.
    """
    if masses.shape[1] != len(focal):
        raise ValueError(
            f"there are {len(focal)} focal sets but {masses.shape[1]} masses per object"
        )
    like = reduce(np.zeros((1, focal.shape[1])))
    out, first = np.empty((masses.shape[0], *like.shape[1:]), like.dtype), 0
    for block in shared_blocks(masses, focal, shares):
        out[first : first + len(block)] = reduce(block)
        first += len(block)
    return out


def probabilities(weights: np.ndarray) -> np.ndarray:
    """Scale each row to sum to 1, or make it uniform if it is all 0."""
    totals = weights.sum(axis=1, keepdims=True)
    uniform = np.full(weights.shape, 1 / weights.shape[1])
    return np.divide(weights, totals, out=uniform, where=totals > 0)


def margins(weights: np.ndarray) -> np.ndarray:
    """Return the lead of each row's greatest `probabilities` over the next. Spoils `weights`."""
    if weights.shape[1] == 1:
        return np.ones(len(weights))
    totals, best = weights.sum(axis=1), (np.arange(len(weights)), weights.argmax(axis=1))
    first, weights[best] = weights[best], 0
    return (first - weights.max(axis=1)) / np.maximum(totals, 1e-300)


def shared_blocks(masses: Masses, focal: np.ndarray, shares: np.ndarray) -> Iterator[np.ndarray]:
    """Yield, for a few objects at a time, each cluster's share of the sets that hold it."""
    members, u = kernel_parts(sp.csr_array(focal))[:2], focal.shape[1]
    step = max(_BLOCK_ENTRIES // u, 1)
    for first in range(0, masses.shape[0], _ROWS):
        starts, sets, values = kernel_parts(sp.csr_array(masses[first : first + _ROWS]), float)
        for row in range(0, len(starts) - 1, step):
            own = starts[row : row + step + 1]
            block = np.zeros((len(own) - 1, u))
            add_shares(own, sets, values, *members, shares, block)
            yield block
