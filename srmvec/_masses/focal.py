"""Families of focal sets, and the product of masses with the table of which sets meet."""

import math
from collections.abc import Iterable
from numbers import Integral

import numpy as np
from scipy import sparse as sp

from .._kernels.focal import AnySets, Meets, Pairs, PowerSet, enumerate_sets
from .._utils import Message, Option, check_whole, require_memory, short_slices

FocalKind = str | Iterable[Iterable[int]]

_MOST_WITH_ALL_PAIRS = 10  # clusters
_PAIRS_PER_CLUSTER = 3  # at the most, where there are more
_BYTES_PER_MEMBER = 16  # for each cluster and focal set: the table is held in a few forms
BYTES_PER_OBJECT = 240  # for some ten sparse masses, and a copy as they are gathered


def focal_sets(n_clusters: int, kind: FocalKind) -> np.ndarray:
    """List the sets of clusters that may carry mass.

    Parameters
    ----------
    n_clusters : int
        The number of clusters, u.
    kind : {"full", "pairs", "singletons"}, iterable of sets, or bool array of shape (k, u)
        The sets to have besides the empty set, the singletons and the set of all clusters, which
        are always there: every subset (SRMVEC), every pair (SRMsim), none, or those given, as
        cluster numbers counted from 0 or as rows of a boolean matrix.

    Returns
    -------
    ndarray of bool, shape (f, u)
        One row per distinct set, by size and then in lexicographic order. So the empty set is
        first, row ``1 + k`` is cluster k alone, and the set of all clusters is last.

    Raises
    ------
    MemoryError
        At once, if the sets and the masses of one object per cluster cannot fit in memory.

    Examples
    --------
    >>> focal_sets(2, "full").astype(int).tolist()
    [[0, 0], [1, 0], [0, 1], [1, 1]]
    """
    u = check_whole("n_clusters", n_clusters, 1)
    if not isinstance(kind, str):
        sets = np.vstack([focal_sets(u, "singletons"), listed_sets(kind, u)])
        packed = np.packbits(sets, axis=1)
        distinct = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_index=True)[1]
        lexicographic = sets[distinct[::-1]]
        return lexicographic[np.argsort(lexicographic.sum(axis=1), kind="stable")]

    require_room_for_masses(u, u, kind)
    by_size = {size: np.zeros((math.comb(u, size), u), bool) for size in _sizes(u, kind)}
    for size, sets in by_size.items():
        enumerate_sets(sets.view(np.uint8), size)
    return np.vstack(list(by_size.values()))


def count_focal_sets(u: int, kind: FocalKind) -> int:
    """Count the rows of `focal_sets` without listing a named family."""
    if not isinstance(kind, str):
        return len(focal_sets(u, kind))
    return 1 << u if kind == "full" else sum(math.comb(u, size) for size in _sizes(u, kind))


def choose_focal(
    kind: FocalKind | None, memberships: sp.csr_array, linkage: np.ndarray
) -> FocalKind:
    """Replace "auto" or None by the branches of the clusters' tree, and the pairs that overlap."""
    if kind is not None and not _is_named(kind, "auto"):
        return kind
    u = memberships.shape[1]
    under = np.eye(u + len(linkage), u, dtype=bool)
    for step, children in enumerate(linkage[:, :2].astype(np.intp)):
        under[u + step] = under[children].any(axis=0)
    pairs = "pairs" if u <= _MOST_WITH_ALL_PAIRS else overlapping_pairs(memberships)
    return np.vstack([focal_sets(u, pairs), under[u:]])


def overlapping_pairs(memberships: sp.csr_array) -> np.ndarray:
    """Return the pairs of clusters that share the most of their members, a few for each cluster."""
    together = sp.coo_array(sp.triu(memberships.T @ memberships, 1))
    pairs = np.column_stack([together.row, together.col])
    overlap = together.data / memberships.sum(axis=0)[pairs].min(axis=1)
    return pairs[np.argsort(-overlap, kind="stable")[: _PAIRS_PER_CLUSTER * memberships.shape[1]]]


def require_room_for_masses(n: int, u: int, kind: FocalKind | None, bytes_per_set: int = 0) -> None:
    """Refuse focal sets that cannot fit, with the masses of n objects and what a solver needs."""
    f = u + 2 if kind is None or _is_named(kind, "auto") else count_focal_sets(u, kind)
    remedy = "ask for fewer clusters"
    if _is_named(kind, "full"):
        remedy = Message("use {} (SRMsim)", Option("focal_sets", "pairs"))
    elif f > u + 2:
        remedy = Message("use {}", Option("focal_sets", "singletons"))
    need = f * (_BYTES_PER_MEMBER * u + bytes_per_set) + n * BYTES_PER_OBJECT
    require_memory(need, f"A credal partition of {n} objects into {u} clusters", remedy)


def positions_of(sets: np.ndarray, focal: np.ndarray) -> np.ndarray:
    """Return each set's row in `focal`, or -1."""
    row_of = {row.tobytes(): i for i, row in enumerate(np.packbits(focal, axis=1))}
    return np.array([row_of.get(row.tobytes(), -1) for row in np.packbits(sets, axis=1)], np.intp)


def meets_of(focal: np.ndarray) -> Meets:
    """Choose the cheapest product for sets that are distinct and in the order of `focal_sets`."""
    f, u = focal.shape
    if f == 1 << u:
        return PowerSet(focal @ (1 << np.arange(u, dtype=np.intp)))
    middle = focal[u + 1 : -1]
    if (middle.sum(axis=1) == 2).all():
        return Pairs(u, np.ascontiguousarray(middle.nonzero()[1]).reshape(-1, 2))
    return AnySets(np.ascontiguousarray(focal.T, dtype=np.uint8))


def meeting_mass(masses: np.ndarray, meets: Meets, n_threads: int) -> np.ndarray:
    """Return M E: for each row and focal set, the total mass of the sets that meet it."""
    masses = np.ascontiguousarray(masses, dtype=float)
    n, f = masses.shape
    out = np.empty((n, f))
    for rows in short_slices(n, 2 * f * f):
        meets.apply(masses[rows], out[rows], n_threads)
    return out


def _is_named(kind: FocalKind | None, name: str) -> bool:
    return isinstance(kind, str) and kind == name


def _sizes(u: int, kind: str) -> list[int]:
    largest = {"full": u, "pairs": 2, "singletons": 1}
    if kind not in largest:
        raise ValueError(
            f'unknown focal sets {kind!r}: use "full", "pairs", "singletons", in a fit "auto", '
            "or a list of sets such as [(0, 1), (1, 2)]"
        )
    return [*range(min(largest[kind] + 1, u)), u]


def listed_sets(given: Iterable[Iterable[int]], u: int | None) -> np.ndarray:
    """Turn sets of cluster numbers, or rows of booleans, into a table with a row for each.

    If the number of clusters u is None, it is the least that the sets allow.
    """
    if isinstance(given, np.ndarray) and given.dtype == bool and given.shape[1:] == (u,):
        return np.ascontiguousarray(given)
    try:
        listed = [list(members) for members in given]
    except TypeError:
        raise TypeError(
            "focal sets must be a name or a list of sets of clusters, such as [(0, 1), (1, 2)]"
        ) from None
    numbers = [int(k) for members in listed for k in members if isinstance(k, Integral)]
    u = u or max(numbers, default=0) + 1
    sets = np.zeros((len(listed), u), dtype=bool)
    for row, members in enumerate(listed):
        valid = {k for k in members if isinstance(k, Integral) and 0 <= int(k) < u}
        if any(isinstance(k, bool | np.bool_) for k in members):
            if len(members) != u or np.asarray(members).dtype != bool:
                raise ValueError(f"focal set {row} needs one boolean for each of {u} clusters")
            sets[row] = members
        elif len(valid) == len(members):
            sets[row, members] = True
        else:
            raise ValueError(
                f"focal set {row} must hold whole cluster numbers from 0 to {u - 1}, none twice; "
                "if it is a row of a 0/1 matrix, convert the matrix with .astype(bool)"
            )
    return sets
