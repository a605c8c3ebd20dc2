"""Stand in for a missing view with the mean of the most similar objects that have it."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse as sp

from .._utils import Rows, most_similar, side_by_side, weighted_links

_DONORS = 20
_SHRINK = 0.6  # a stand-in counts for less than what was seen


def impute(
    views: Sequence[Rows],
    present: np.ndarray,
    weights: np.ndarray,
    donors: tuple[Sequence[Rows], np.ndarray],
    n_threads: int,
) -> list[Rows]:
    """Fill the zero rows of `views` from `donors`, a pair of views and who really has each."""
    pool_views, pool_present = donors
    filled = list(views)
    lacking = ~present & [view.width > 0 for view in views]
    if not lacking.any():
        return filled
    queries, pool = side_by_side(views, weights), side_by_side(pool_views, weights)
    for s, rows in enumerate(map(np.flatnonzero, lacking.T)):
        having = np.flatnonzero(pool_present[:, s])
        if len(rows) and len(having):
            near = most_similar(queries[rows], pool[having], _DONORS, n_threads)[0]
            shares = np.zeros((len(present), near.shape[1]), np.float32)
            sources = np.zeros(shares.shape, dtype=np.intp)
            shares[rows], sources[rows] = _SHRINK / near.shape[1], having[near]
            mix, view, source = weighted_links(sources, shares, len(pool)), views[s], pool_views[s]
            sparse = sp.csr_array(view.sparse + mix @ source.sparse)
            filled[s] = Rows(view.dense + mix @ source.dense, sparse, view.signs)
    return filled
