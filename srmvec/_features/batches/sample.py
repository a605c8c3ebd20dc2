"""Choose the objects to fit on, by their content alone, and list each batch's members."""

import numpy as np

from ..._linalg import Rows
from ..order import fingerprints
from . import tuning


def shuffled(rows: Rows, batches: np.ndarray, seed: int) -> np.ndarray:
    """Return the objects in a random order that ignores their given order and batch numbers."""
    keys = fingerprints(rows, 0).real
    rising = np.argsort(keys)
    # Equal rows in different batches are told apart by what else their batches hold.
    contents = [np.bincount(batch[rising] + 1, keys[rising])[batch + 1] for batch in batches.T]
    canonical = np.lexsort((*np.sort(contents, axis=0), keys))
    return np.random.default_rng(seed).permutation(canonical)


def balanced_sample(rows: Rows, batches: np.ndarray, seed: int) -> np.ndarray:
    """Return shuffled objects, with all of a small batch and a bounded number of a large one."""
    order = shuffled(rows, batches, seed)
    chosen = np.zeros(len(order), dtype=bool)
    for batch in batches[order].T:
        groups = members(batch)
        for own in groups.values():
            chosen[own[: max(tuning.SAMPLE // len(groups), tuning.LEAST_SAMPLE)]] = True
    return order[chosen]


def members(batch: np.ndarray) -> dict[int, np.ndarray]:
    """Return each batch's objects, rising, with the batches in the order of their first objects."""
    known = np.flatnonzero(batch >= 0)
    by_batch = known[np.argsort(batch[known], kind="stable")]
    starts = np.unique(batch[by_batch], return_index=True)[1]
    groups = np.split(by_batch, starts)[1:]
    return {int(batch[own[0]]): own for own in sorted(groups, key=lambda own: own[0])}
