"""Trust a link less the further it goes beyond its target's own neighbours."""

import numpy as np
from scipy import sparse as sp

from .._utils import Rows, padded_columns, similarities

_POWER = 4
_OWN_SCALE = 3
_LOCAL = 0.5  # longer links belong to many dimensions, where all neighbours are about as far


def discount_long_links(links: sp.csr_array, rows: Rows, n_threads: int = 1) -> sp.csr_array:
    """Weaken the links by which the edge of one shape crosses a gap to another."""
    counts, (near, stored) = np.diff(links.indptr), padded_columns(links)
    norms = rows.squared_norms()
    products = similarities(rows, rows, near, n_threads)
    gaps = np.maximum((norms[:, None] + norms[near]) / 2 - products, 1e-7)
    radius = gaps.max(axis=1, where=stored, initial=0)
    # An object that is far from all others has only long links, and keeps them in proportion.
    nearest = np.repeat(gaps.min(axis=1, where=stored, initial=np.inf), counts)
    usual = np.maximum(radius[links.indices], _OWN_SCALE * nearest)
    lengths = gaps[stored]
    trust = np.where(lengths < _LOCAL, np.minimum(usual / lengths, 1) ** _POWER, 1)
    return sp.csr_array((links.data * trust, links.indices, links.indptr), links.shape)
