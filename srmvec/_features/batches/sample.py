"""Choose the objects to fit on, and list each batch's members."""

import numpy as np

from . import tuning


def balanced_sample(codes: np.ndarray) -> np.ndarray:
    """Return the first objects of each batch: all of a small one, and a part of a large one."""
    chosen = np.zeros(len(codes), dtype=bool)
    for batch in codes.T:
        groups = members(batch)
        for own in groups.values():
            chosen[own[: max(tuning.SAMPLE // len(groups), tuning.LEAST_SAMPLE)]] = True
    return np.flatnonzero(chosen)


def members(batch: np.ndarray) -> dict[int, np.ndarray]:
    """Return each batch's objects, rising, with the batches in the order of their first objects."""
    known = np.flatnonzero(batch >= 0)
    by_batch = known[np.argsort(batch[known], kind="stable")]
    starts = np.unique(batch[by_batch], return_index=True)[1]
    groups = np.split(by_batch, starts)[1:]
    return {int(batch[own[0]]): own for own in sorted(groups, key=lambda own: own[0])}
