"""Rename, merge and divide clusters, without fitting the others again."""

from collections.abc import Iterable
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ._constraints import Constraints
from ._graph import Learned
from ._masses import Table, coarsen, refine
from ._utils import check_whole, listed, mean_directions, nearest_prototypes, warn
from ._wording import cluster_words, titled


class Grouping(NamedTuple):
    """What an edit changes.

    The `table` of masses has a row for each of the user's rows. `names` has None for a cluster
    without one. `edits` has a sentence for each edit so far.
    """

    table: Table
    centers: np.ndarray
    names: np.ndarray
    constraints: Constraints
    contradicted: np.ndarray
    edits: tuple[str, ...]


def number_of(cluster: Any, names: np.ndarray) -> int:
    """Return the number of a cluster that is given as the summary shows it, or by its number."""
    words = cluster_words(names)
    for k, name in enumerate(names):
        if str(cluster) == words[k] or (isinstance(name, Real) and name == cluster):
            return k
    is_number = not isinstance(cluster, str) and check_whole("cluster", cluster, 0) < len(words)
    # A cluster whose name is a number goes by that alone.
    if is_number and not (isinstance(names[cluster], Real) or words[cluster].isdecimal()):
        return int(cluster)
    raise ValueError(f"there is no cluster {cluster!r}: choose by name or number from {words}")


def numbers_of(clusters: Any, names: np.ndarray) -> list[int]:
    """Return the rising numbers of some clusters, each once."""
    if isinstance(clusters, str) or not isinstance(clusters, Iterable):
        raise TypeError(f"clusters must list some clusters, such as [0, 2], not {clusters!r}")
    return sorted({number_of(cluster, names) for cluster in clusters})


def renamed(old: Grouping, given: Any) -> Grouping:
    """Give some clusters other names."""
    if not hasattr(given, "items"):
        raise TypeError("names must be a dict from clusters to their names, such as {0: 'B cells'}")
    names = old.names.copy()
    said: dict[int, str] = {}
    for cluster, name in given.items():
        k = number_of(cluster, old.names)
        if not isinstance(name, str | None):
            raise TypeError(f"the name of cluster {k} must be text, or None for none, not {name!r}")
        if name is not None and not name.strip():
            raise ValueError(f"the name of cluster {k} is blank: give None to remove a name")
        if k in said and names[k] != name:
            raise ValueError(f"cluster {k} is named both {names[k]!r} and {name!r}")
        names[k] = name and str(name)
        said[k] = f"{k} {repr(names[k]) if name else 'nothing'}"
    edits = (*old.edits, f"Named cluster {listed(said.values())}.")
    return old._replace(names=names, edits=edits) if said else old


def merged(old: Grouping, given: Any, heights: np.ndarray) -> Grouping:
    """Make one cluster of several. Its centre is that of theirs with the greatest height."""
    clusters = numbers_of(given, old.names)
    if len(clusters) < 2:
        raise ValueError("merging takes two or more different clusters, such as [2, 5]")
    first = clusters[0]
    targets = np.arange(len(old.names))
    targets[clusters] = first
    kept, numbers = np.unique(targets, return_inverse=True)

    names = old.names[kept]
    if named := [name for name in old.names[clusters] if name is not None]:
        names[first] = " + ".join(map(str, named)) if len(named) > 1 else named[0]
    centers = old.centers[kept]
    centers[first] = max(old.centers[clusters], key=heights.item)
    which = listed(titled(k, old.names) for k in clusters)
    edits = (*old.edits, f"Merged clusters {which} into cluster {first}.")
    return old._replace(
        table=coarsen(old.table, numbers), centers=centers, names=names, edits=edits
    )


def subdivided(
    learned: Learned, z: np.ndarray, old: Grouping, k: int, inner: Grouping, *, keep_center: bool
) -> Grouping:
    """Replace cluster k by the `inner` clusters of its members. All but one are appended.

    Any other object's mass on it goes to the part that is nearest in the embedding `z`.
    """
    members = np.flatnonzero(old.table.labels == k)
    # The part that has the cluster's name keeps its number; or else the largest.
    is_other = np.array([own is None or own != old.names[k] for own in inner.names])
    order = np.lexsort((-np.bincount(inner.table.labels), is_other))
    parts = np.append(k, len(old.names) + np.arange(len(order) - 1))
    within = coarsen(inner.table, np.argsort(order))
    nearest = nearest_prototypes(z, mean_directions(z[members], within.labels))
    nearest[members] = within.labels
    table = refine(old.table, parts, members, within, nearest, _is_incomplete(learned))

    names = np.append(old.names, [None] * (len(parts) - 1))
    for part, name in zip(parts, inner.names[order], strict=True):
        names[part] = names[part] if name is None else name
    centers = np.append(old.centers, np.zeros(len(parts) - 1, np.intp))
    centers[parts] = members[inner.centers[order]]
    if keep_center:  # it is the one that stands out on the chart
        centers[parts[nearest[old.centers[k]]]] = old.centers[k]
    table = table.certain_of(centers[parts], parts)

    # A label is kept where its object's cluster has the name that it had.
    known = old.constraints
    added = inner.constraints.moved(members)
    is_same = names[table.labels] == old.names[old.table.labels]
    constraints = replace(
        known,
        rows=np.union1d(known.rows[is_same[known.rows]], added.rows),
        must=np.unique(np.vstack([known.must, added.must]), axis=0),
        cannot=np.unique(np.vstack([known.cannot, added.cannot]), axis=0),
    )
    contradicted = np.union1d(old.contradicted, members[inner.contradicted])
    edit = f"Divided cluster {titled(k, old.names)} into clusters {listed(parts)}."
    return Grouping(table, centers, names, constraints, contradicted, (*old.edits, edit))


def gathered(inner: Grouping, constraints: Constraints) -> Grouping:
    """Put the labelled members of a divided cluster in the part that has most of them.

    They are all of one class, which says nothing of how to divide them, so they had no say on the
    parts. A part that loses its centre takes its surest member.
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
    table = inner.table.certain_of(tied, np.full(len(tied), keeper))
    surest = table.masses[:, 1 : len(inner.names) + 1].argmax(axis=0)
    centers = np.where(np.isin(inner.centers, moved), surest, inner.centers)
    table = table.certain_of(centers, np.arange(len(centers)))
    names = np.full(len(centers), None)
    names[keeper] = name
    return Grouping(table, centers, names, constraints, moved, ())


def consistent(grouping: Grouping) -> Grouping:
    """Refuse a name that repeats, and bring the constraints into line with the clusters.

    A labelled row takes its cluster's name, or is dropped if there is none.
    """
    names = grouping.names
    first: dict[str, int] = {}
    for k, name in enumerate(names):
        if name is not None and first.setdefault(str(name), k) != k:
            raise ValueError(
                f"clusters {first[str(name)]} and {k} would both be called {name!r}: merge them, "
                "or give them different names"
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
