"""Operations on masses: discount and combine them, or carry them over to other clusters."""

from typing import Any

import numpy as np
from scipy import sparse as sp

from .._utils import (
    per_entry,
    require_memory,
    row_shares,
    short_slices,
    weighted_links,
    with_entries,
)
from .focal import focal_sets, listed_sets, positions_of
from .memberships import indicators, memberships_of, with_rows
from .stress import FLOPS_PER_ENTRY
from .table import Table

_ROUNDING = 0.01  # by which a row of given masses may miss a sum of 1
_PLAINLY = 3  # standard errors
_BYTES_PER_ENTRY = 24  # of a table, with its working copies


def check_masses(masses: Any, sets: Any, n_names: int) -> Table:
    """Check a user's masses and the sets that they are on. `n_names` is 0 or the cluster count."""
    if np.ndim(masses) != 2 or 0 in np.shape(masses):
        raise ValueError("masses must have a row for each object and a column for each focal set")
    masses = sp.csr_array(masses if sp.issparse(masses) else np.asarray(masses, float), dtype=float)
    is_wrong = ~(np.abs(masses.sum(axis=1) - 1) < _ROUNDING) | ((masses < 0).sum(axis=1) > 0)
    if is_wrong.any():
        row = is_wrong.argmax()
        raise ValueError(f"masses must be non-negative and sum to 1, unlike those of row {row}")

    sets = sets if isinstance(sets, np.ndarray) else list(sets)
    cells = np.array(sets, object)
    # Only [(0, 1)] and [(0,), (1,)] could be both a table of 0 and 1 and a list of different sets.
    is_matrix = isinstance(sets, np.ndarray) or cells.size > 2
    if is_matrix and cells.ndim == 2 and np.isin(cells, (0, 1)).all():
        sets = cells.astype(bool)
    else:
        sets = listed_sets(sets, n_names or None)
    f, u = sets.shape
    if f != masses.shape[1]:
        raise ValueError(f"there are {f} focal sets but {masses.shape[1]} masses for each object")
    if n_names not in (0, u):
        raise ValueError(f"there are {u} clusters but {n_names} names")
    if len(np.unique(sets, axis=0)) < f:
        raise ValueError("a focal set is listed twice")
    table = _on_sets(masses, sets)
    return table._replace(masses=row_shares(table.masses))


def moved(masses: sp.csr_array, to_empty: np.ndarray, to_all: np.ndarray) -> sp.csr_array:
    """Move fractions of each row's masses to the empty set, and to the set of all clusters."""
    n, f = masses.shape
    added = weighted_links(np.tile((0, f - 1), (n, 1)), np.column_stack([to_empty, to_all]), f)
    kept = np.maximum(1 - to_all - to_empty, 0)
    return added + with_entries(masses, masses.data * per_entry(kept, masses))


def conjunction(first: Table, second: Table) -> Table:
    """Give the product of each object's masses on A and on B to their intersection."""
    n = first.masses.shape[0]
    u = first.focal.shape[1]
    products = np.diff(first.masses.indptr).astype(float) @ np.diff(second.masses.indptr)
    most = min(products, len(first.focal) * len(second.focal))
    what = f"Intersecting {len(first.focal)} focal sets with {len(second.focal)}"
    require_memory(most * u * _BYTES_PER_ENTRY, what, "use fewer focal sets")

    # Only the sets that meet in some object are intersected.
    meeting = sp.coo_array((first.masses > 0).T @ (second.masses > 0))
    intersections = first.focal[meeting.row] & second.focal[meeting.col]
    focal = focal_sets(u, np.vstack([first.focal, second.focal, intersections]))
    need = _BYTES_PER_ENTRY * min(products, n * len(focal))
    require_memory(need, what, "combine fewer objects at a time")
    places = positions_of(intersections, focal)
    set_of = sp.csr_array((places, (meeting.row, meeting.col)), meeting.shape)

    parts = []
    for rows in short_slices(n, FLOPS_PER_ENTRY * products / n):
        own = first.masses[rows].tocoo()
        other = second.masses[rows][own.row].tocoo()
        where = own.row[other.row], set_of[own.col[other.row], other.col]
        parts.append(
            sp.csr_array((own.data[other.row] * other.data, where), (own.shape[0], len(focal)))
        )
    return first._replace(masses=sp.csr_array(sp.vstack(parts)), focal=focal)


def matching_clusters(
    first: Table, second: Table, names: np.ndarray, others: np.ndarray, is_numbered: bool
) -> np.ndarray:
    """Return the first's number for each of the second's clusters: by name, or else by overlap.

    If one side `is_numbered` on purpose, only a plain overlap overrules those numbers.
    """
    from scipy.optimize import linear_sum_assignment  # which is slow to import

    own, theirs = (memberships_of(table.masses, table.focal) for table in (first, second))
    is_named = [name is not None for name in names]
    is_same = (others[:, None] == names) & is_named
    overlap = (theirs.T @ own).toarray() + 2 * own.shape[0] * is_same
    numbers = linear_sum_assignment(overlap, maximize=True)[1]
    if is_same.any():
        for name, other in zip(names[numbers], others, strict=True):
            if None not in (name, other) and name != other:
                raise ValueError(f"only one side has a cluster {name!r}, and the other {other!r}")
    elif is_numbered:
        agree = numbers[second.labels] == first.labels
        gains = agree.astype(int) - (second.labels == first.labels)
        if 2 * agree.mean() <= 1 or gains.sum() <= _PLAINLY * np.linalg.norm(gains):
            return np.arange(len(numbers))
    return numbers


def coarsen(table: Table, numbers: np.ndarray) -> Table:
    """Make cluster k part of cluster numbers[k]. The mass of each set goes to its image."""
    images = table.focal @ indicators(numbers, numbers.max() + 1) > 0
    masses, focal, _ = _on_sets(table.masses, images)
    if not numbers.any():  # or an object without data would be sure of it
        blank = np.flatnonzero(table.is_blank)
        masses = with_rows(masses, blank, indicators(np.zeros_like(blank), len(focal)))
    return table._replace(masses=masses, focal=focal)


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
    n, f = table.masses.shape
    # Row p * f + a has set a, with part p in place of the divided cluster.
    images = np.tile(np.pad(table.focal, ((0, 0), (0, len(parts) - 1))), (len(parts), 1, 1))
    images[:, :, k] = False
    images[np.arange(len(parts)), :, parts] = table.focal[:, k]
    u = images.shape[2]
    images = np.vstack([*images, np.ones(u, bool)])
    inner = np.zeros((len(within.focal), u), dtype=bool)
    inner[:, parts] = within.focal

    old = table.masses.tocoo()
    targets = nearest[old.row] * f + old.col
    if table.focal.shape[1] > 1:
        targets[is_incomplete[old.row] & (old.col == f - 1)] = -1
    # Larger sets stay only if they carry mass, or each division would multiply them.
    is_kept = images.sum(axis=1) <= 2
    is_kept[targets] = True
    focal = focal_sets(u, np.vstack([images[is_kept], inner]))
    sets = positions_of(images, focal)[targets]

    # Whether a member is an outlier was settled among all the objects.
    inside = row_shares(within.masses[:, 1:])
    inside = inside @ indicators(positions_of(inner[1:], focal), len(focal))
    by_row = indicators(members, n).T @ inside

    def shared_by(rows: np.ndarray) -> Table:
        is_shared = (old.col == 1 + k) & np.isin(old.row, rows)
        amounts = np.bincount(old.row, old.data * is_shared, n)
        kept = sp.csr_array((old.data * ~is_shared, (old.row, sets)), (n, len(focal)))
        masses = sp.csr_array(kept + sp.diags_array(amounts) @ by_row)
        masses.eliminate_zeros()
        return table._replace(masses=masses.sorted_indices(), focal=focal)

    sharing = members[np.diff(inside.indptr) > 0]
    # A member on a border could lose to another cluster, were its mass divided.
    stays = shared_by(sharing).labels[sharing] == parts[nearest[sharing]]
    return shared_by(sharing[stays])


def _on_sets(masses: sp.csr_array, sets: np.ndarray) -> Table:
    """Order masses whose columns are on these sets as `focal_sets` does; add up repeats."""
    focal = focal_sets(sets.shape[1], sets)
    ordered = masses @ indicators(positions_of(sets, focal), len(focal))
    return Table(ordered.sorted_indices(), focal)
