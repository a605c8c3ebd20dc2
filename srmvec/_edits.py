"""Rename, merge and divide clusters, without fitting the others again."""

from collections.abc import Hashable, Iterable, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse as sp

from ._constraints import Constraints
from ._graph import Learned
from ._masses import Table, coarsen, indicators, memberships_of, refine
from ._utils import check_whole, greatest_entries, warn


class Grouping(NamedTuple):
    """What an edit changes.

    The `table` of masses has a row for each of the user's rows, and `memberships` for each
    landmark. `names` has None for a cluster without one.
    """

    table: Table
    memberships: sp.csr_array
    centers: np.ndarray
    names: np.ndarray
    constraints: Constraints
    contradicted: np.ndarray


def number_of(cluster: Any, names: np.ndarray) -> int:
    """Return the number of a cluster that is given by its name, or else by its number."""
    listed = names.tolist()
    if isinstance(cluster, str | Real) and not isinstance(cluster, bool) and cluster in listed:
        return listed.index(cluster)
    is_number = not isinstance(cluster, str) and check_whole("cluster", cluster, 0) < len(listed)
    # A cluster whose name is a number goes by that alone, as in the summary.
    if is_number and not isinstance(listed[cluster], Real):
        return int(cluster)
    choices = [k if name is None else name for k, name in enumerate(listed)]
    raise ValueError(f"there is no cluster {cluster!r}: choose by name or number from {choices}")


def check_names(given: Any, names: np.ndarray) -> dict[int, str | None]:
    """Return the new name of each cluster that is to have one, by its number."""
    if not isinstance(given, Mapping) and not hasattr(given, "items"):
        raise TypeError("names must be a dict from clusters to their names, such as {0: 'B cells'}")
    changed: dict[int, str | None] = {}
    for cluster, name in given.items():
        k = number_of(cluster, names)
        if name is not None and not isinstance(name, str):
            raise TypeError(f"the name of cluster {k} must be text, or None for none, not {name!r}")
        if name is not None and not name.strip():
            raise ValueError(f"the name of cluster {k} is blank: give None to remove a name")
        if changed.get(k, name) != name:
            raise ValueError(f"cluster {k} is named both {changed[k]!r} and {name!r}")
        changed[k] = name and str(name)
    return changed


def check_merged(clusters: Any, names: np.ndarray) -> list[int]:
    """Return the rising numbers of the clusters that are to be merged."""
    if isinstance(clusters, str) or not isinstance(clusters, Iterable):
        raise TypeError(f"clusters must list two or more, such as [2, 5], not {clusters!r}")
    numbers = sorted({number_of(cluster, names) for cluster in clusters})
    if len(numbers) < 2:
        raise ValueError("merging takes two or more different clusters, such as [2, 5]")
    return numbers


def renamed(old: Grouping, changed: dict[int, str | None]) -> Grouping:
    """Give some clusters other names."""
    names = old.names.copy()
    names[list(changed)] = list(changed.values())
    return consistent(old._replace(names=names))


def merged(old: Grouping, clusters: list[int], heights: np.ndarray) -> Grouping:
    """Make one cluster of several. Its centre is that of theirs with the greatest height."""
    first = clusters[0]
    targets = np.arange(len(old.names))
    targets[clusters] = first
    kept, numbers = np.unique(targets, return_inverse=True)

    names = old.names[kept]
    if named := [name for name in old.names[clusters] if name is not None]:
        names[first] = " + ".join(map(str, named)) if len(named) > 1 else named[0]
    centers = old.centers[kept]
    centers[first] = max(old.centers[clusters], key=lambda row: heights[row])
    table = coarsen(old.table, numbers)
    memberships = old.memberships @ indicators(numbers, len(kept))
    return consistent(
        old._replace(table=table, memberships=memberships, centers=centers, names=names)
    )


def subdivided(
    learned: Learned, old: Grouping, k: int, inner: Grouping, *, keep_center: bool
) -> Grouping:
    """Replace cluster k by the `inner` clusters of its members. All but one are appended."""
    members = np.flatnonzero(old.table.labels == k)
    # The part that has the cluster's name keeps its number; or else the largest.
    is_other = np.array([own is None or own != old.names[k] for own in inner.names])
    order = np.lexsort((-np.bincount(inner.table.labels), is_other))
    parts = np.append(k, len(old.names) + np.arange(len(order) - 1))
    within = coarsen(inner.table, np.argsort(order))
    nearest = _nearest_parts(learned, members, within.labels)
    table = refine(old.table, parts, members, within, nearest, _is_incomplete(learned))

    names = np.append(old.names, [None] * (len(parts) - 1))
    for part, name in zip(parts, inner.names[order], strict=True):
        names[part] = names[part] if name is None else name
    centers = np.append(old.centers, np.zeros(len(parts) - 1, np.intp))
    centers[parts] = members[inner.centers[order]]
    if keep_center:  # it is the one that stands out on the chart
        centers[parts[nearest[old.centers[k]]]] = old.centers[k]
    table = table.certain_of(centers[parts], parts)

    memberships = _divided(learned, old.memberships, parts, members, within, nearest)
    is_same = names[table.labels] == old.names[old.table.labels]
    constraints = _joined(old.constraints, is_same, inner.constraints.moved(members))
    contradicted = np.union1d(old.contradicted, members[inner.contradicted])
    return consistent(Grouping(table, memberships, centers, names, constraints, contradicted))


def gathered(inner: Grouping, constraints: Constraints, ranking: np.ndarray) -> Grouping:
    """Put the labelled members of a divided cluster in the part that has most of them.

    They are all of one class, which says nothing of how to divide them, so they had no say on the
    parts. `ranking` has the rows that could be centres, best first.
    """
    labels = inner.table.labels
    name = constraints.names[0]
    groups = constraints.groups(len(labels))
    tied = np.flatnonzero(np.isin(groups, groups[constraints.rows]))
    keeper = int(np.bincount(labels[tied]).argmax())
    moved = tied[labels[tied] != keeper]
    taken = np.bincount(labels[moved], minlength=len(inner.names))
    if (2 * taken > np.bincount(labels)).any():
        warn(
            f"most members of the cluster are labelled {name!r}, so to divide it, that label is "
            f"taken from {len(moved)} of them"
        )
        moved = moved[:0]
        tied = tied[labels[tied] == keeper]
    elif moved.size:
        warn(
            f"{len(moved)} object(s) labelled {name!r} are kept with the others of that label, "
            "though they fit another part: pass known=None to set the labels aside"
        )
    centers = inner.centers.copy()
    ranked = np.append(ranking, np.arange(len(labels)))
    ranked = ranked[~np.isin(ranked, moved)]
    for k in np.flatnonzero(np.isin(centers, moved)):
        centers[k] = ranked[labels[ranked] == k][0]
    table = inner.table.certain_of(tied, np.full(len(tied), keeper))
    table = table.certain_of(centers, np.arange(len(centers)))
    names = np.full(len(centers), None)
    names[keeper] = name
    return consistent(Grouping(table, inner.memberships, centers, names, constraints, moved))


def consistent(grouping: Grouping) -> Grouping:
    """Refuse a name that repeats, and bring the constraints into line with the clusters.

    A labelled row takes its cluster's name, or is dropped if there is none.
    """
    names = grouping.names
    first: dict[Hashable, int] = {}
    for k, name in enumerate(names):
        if name is not None and first.setdefault(name, k) != k:
            raise ValueError(
                f"clusters {first[name]} and {k} would both be called {name!r}: merge them, or "
                "give them different names"
            )
    old = grouping.constraints
    labels = grouping.table.labels
    rows = old.rows[np.isin(labels[old.rows], list(first.values()))]
    clusters, classes = np.unique(labels[rows], return_inverse=True)
    must = old.must[np.equal(*labels[old.must].T)]
    cannot = old.cannot[np.not_equal(*labels[old.cannot].T)]
    if dropped := len(old.must) + len(old.cannot) - len(must) - len(cannot):
        warn(f"the edited clusters break {dropped} given pair(s), which are no longer kept")
    return grouping._replace(
        constraints=Constraints(rows, classes, tuple(names[clusters]), must, cannot),
        contradicted=np.intersect1d(grouping.contradicted, rows),
    )


def _is_incomplete(learned: Learned) -> np.ndarray:
    """Mark the rows that lack a view which counts, or have no data."""
    lacking = ~learned.features.present(slice(None)) @ learned.features.measured.weights
    return np.append(lacking > 0, True)[learned.order.positions]


def _nearest_parts(learned: Learned, members: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Give members their own part, and others the one that they are most linked to, or else 0."""
    landmarks = learned.landmark_of_row[members]
    has_data = landmarks >= 0
    where = landmarks[has_data], labels[has_data]
    shape = learned.features.n_landmarks, labels.max() + 1
    votes = sp.csr_array((np.ones(has_data.sum()), where), shape)
    votes = votes + learned.graph.edges @ votes
    linked = greatest_entries(learned.graph.links @ votes, 1)[0][:, 0]
    nearest = np.append(linked, 0)[learned.order.positions]
    nearest[members] = labels
    return nearest


def _divided(
    learned: Learned,
    old: sp.csr_array,
    parts: np.ndarray,
    members: np.ndarray,
    within: Table,
    nearest: np.ndarray,
) -> sp.csr_array:
    """Divide the landmarks' memberships in the cluster parts[0] among the parts."""
    m, u = old.shape
    rows = learned.order.rows[:m]
    source = nearest.copy()
    source[members] = len(parts) + np.arange(len(members))
    ways = sp.vstack(
        [sp.eye_array(len(parts), format="csr"), memberships_of(within.masses, within.focal)],
        format="csr",
    )
    width = u + len(parts) - 1
    is_divided = np.arange(u) == parts[0]
    divided = sp.diags_array(old @ is_divided) @ ways[source[rows]] @ indicators(parts, width)
    others = old @ sp.diags_array(1.0 - is_divided) @ indicators(np.arange(u), width)
    return sp.csr_array(others + divided)


def _joined(first: Constraints, is_same: np.ndarray, second: Constraints) -> Constraints:
    """Pool the pairs and the labelled rows, but of `first` only rows whose name `is_same`.

    The classes are left to `consistent`.
    """
    rows = np.union1d(first.rows[is_same[first.rows]], second.rows)
    must = np.unique(np.vstack([first.must, second.must]), axis=0)
    cannot = np.unique(np.vstack([first.cannot, second.cannot]), axis=0)
    return Constraints(rows, np.zeros_like(rows), (), must, cannot)
