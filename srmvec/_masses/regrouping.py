"""Carry masses over to other clusters: coarsen them for a merge, and refine them for a division."""

from typing import NamedTuple

import numpy as np
from scipy import sparse as sp

from .._utils import row_shares
from .focal import focal_sets
from .table import per_cluster


class Table(NamedTuple):
    """Sparse masses, and the focal sets that they are on."""

    masses: sp.csr_array
    focal: np.ndarray

    @property
    def labels(self) -> np.ndarray:
        """Each object's most plausible cluster."""
        ones = np.ones(len(self.focal))
        return per_cluster(self.masses, self.focal, ones, lambda block: block.argmax(axis=1))

    def certain_of(self, rows: np.ndarray, clusters: np.ndarray) -> "Table":
        """Give each of some rows all its mass on one cluster."""
        n, f = self.masses.shape
        source = np.arange(n)
        source[rows] = n + 1 + clusters
        stacked = sp.csr_array(sp.vstack([self.masses, sp.eye_array(f, format="csr")]))
        return Table(stacked[source], self.focal)


def indicators(numbers: np.ndarray, width: int) -> sp.csr_array:
    """Return the matrix with a 1 in row i and column numbers[i]."""
    n = len(numbers)
    return sp.csr_array((np.ones(n), numbers, np.arange(n + 1)), (n, width))


def coarsen(table: Table, numbers: np.ndarray) -> Table:
    """Make cluster k part of cluster numbers[k]. The mass of each set goes to its image."""
    u = int(numbers.max()) + 1
    images = table.focal @ indicators(numbers, u) > 0
    focal = focal_sets(u, images)
    masses = table.masses @ indicators(_positions(images, focal), len(focal))
    return Table(masses.sorted_indices(), focal)


def refine(
    table: Table,
    parts: np.ndarray,
    members: np.ndarray,
    within: Table,
    nearest: np.ndarray,
    is_incomplete: np.ndarray,
) -> Table:
    """Replace the cluster parts[0] by all of `parts`, the rest of which are new.

    The `members` share their mass on that cluster as their masses `within` it say. In any other
    set, and for any other object, it is replaced by the one part that is `nearest`. So no
    probability of another cluster changes, except that an object which `is_incomplete` stays
    ignorant of all the clusters.
    """
    k = parts[0]
    u = table.focal.shape[1] + len(parts) - 1
    widened = np.pad(table.focal, ((0, 0), (0, len(parts) - 1)))
    holding = np.flatnonzero(widened[:, k])
    replaced = np.tile(widened[holding], (len(parts), 1, 1))
    replaced[:, :, k] = False
    replaced[np.arange(len(parts)), :, parts] = True
    replaced = replaced.reshape(-1, u)
    inner = np.zeros((len(within.focal), u), dtype=bool)
    inner[:, parts] = within.focal
    focal = focal_sets(u, np.vstack([widened[~widened[:, k]], replaced, inner]))

    images = np.tile(_positions(widened, focal), (len(parts), 1))
    images[:, holding] = _positions(replaced, focal).reshape(len(parts), -1)
    old = table.masses.tocoo()
    shape = old.shape[0], len(focal)
    sets = images[nearest[old.row], old.col]
    if table.focal.shape[1] > 1:
        sets[is_incomplete[old.row] & (old.col == len(table.focal) - 1)] = len(focal) - 1
    # Whether a member is an outlier was settled among all the objects.
    inside = row_shares(within.masses[:, 1:]) @ indicators(_positions(inner[1:], focal), len(focal))
    by_row = indicators(members, old.shape[0]).T @ inside

    def shared_by(rows: np.ndarray) -> Table:
        is_shared = (old.col == 1 + k) & np.isin(old.row, rows)
        amounts = np.bincount(old.row, old.data * is_shared, old.shape[0])
        kept = sp.csr_array((old.data * ~is_shared, (old.row, sets)), shape)
        masses = sp.csr_array(kept + sp.diags_array(amounts) @ by_row)
        masses.eliminate_zeros()
        return Table(masses.sorted_indices(), focal)

    sharing = members[np.diff(inside.indptr) > 0]
    # A member on a border could lose to another cluster, were its mass divided.
    stays = shared_by(sharing).labels[sharing] == parts[nearest[sharing]]
    return shared_by(sharing[stays])


def _positions(sets: np.ndarray, focal: np.ndarray) -> np.ndarray:
    """Return each set's row in `focal`, or -1."""
    row_of = {row.tobytes(): i for i, row in enumerate(np.packbits(focal, axis=1))}
    return np.array([row_of.get(row.tobytes(), -1) for row in np.packbits(sets, axis=1)], np.intp)
