"""How mixed the batches are, among neighbours and in clusters."""

import numpy as np

from ..._utils import Rows, most_similar
from . import tuning


def mixing(rows: Rows, batch: np.ndarray) -> float:
    """Return the share of neighbours from another batch, over the share that chance would give.

    It is 0 if the batches lie apart, and 1 if they are as mixed as by chance. Batches that hold
    different classes rightly stay below 1. Every object must have a batch.
    """
    sizes = np.bincount(batch)[batch]
    if (sizes == len(batch)).all():
        return 1.0
    # An object of a small batch would run out of neighbours in it, however far apart it lay.
    k = int(np.clip(np.median(sizes) // tuning.OBJECTS_PER_PARTNER, 1, tuning.MIXING_NEIGHBORS))
    near = most_similar(rows, rows, k, 1, in_pool=True)[0]
    found = np.mean(batch[near] != batch[:, None])
    by_chance = np.mean((len(batch) - sizes) / (len(batch) - 1))
    return float(min(found / by_chance, 1))


def lone_batches(labels: np.ndarray, batch: np.ndarray) -> dict[int, int]:
    """Return the clusters that are all, or nearly all, of one batch, each with that batch."""
    labels = labels[batch >= 0]
    batch = batch[batch >= 0]
    shares = np.bincount(batch) / max(len(batch), 1)
    lone = {}
    for cluster in np.unique(labels):
        counts = np.bincount(batch[labels == cluster])
        main = counts.argmax()
        others = counts.sum() - counts[main]
        expected = counts.sum() * (1 - shares[main])
        if expected >= tuning.LEAST_EXPECTED and others <= tuning.LONE_SHARE * expected:
            lone[int(cluster)] = int(main)
    return lone
