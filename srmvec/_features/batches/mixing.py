"""How mixed the batches are."""

import numpy as np

from ..._linalg import Rows, most_similar
from ..._runtime import single_blas
from . import tuning
from .sample import shuffled


@single_blas()
def mixing(rows: Rows, batch: np.ndarray, seed: int = 0) -> float:
    """Return the share of neighbours from another batch, over the share that chance would give.

    It is 0 if the batches lie apart, and 1 if they are as mixed as by chance. Batches that hold
    different classes rightly stay below 1. Neighbours are the unit rows of greatest inner product
    in a sample, without the objects whose batch is missing.
    """
    order = shuffled(rows, batch[:, None], seed)
    sample = order[batch[order] >= 0][: tuning.REFERENCE]
    rows = rows[sample]
    batch = batch[sample]
    sizes = np.bincount(batch)[batch]
    if (sizes == len(batch)).all():
        return 1.0
    # An object of a small batch would run out of neighbours in it, however far apart it lay.
    k = int(np.clip(np.median(sizes) // tuning.OBJECTS_PER_PARTNER, 1, tuning.MIXING_NEIGHBORS))
    near = most_similar(rows, rows, k, 1, in_pool=True)[0]
    found = np.mean(batch[near] != batch[:, None])
    by_chance = np.mean((len(batch) - sizes) / (len(batch) - 1))
    return float(min(found / by_chance, 1))
