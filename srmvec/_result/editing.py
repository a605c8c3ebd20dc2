"""Rename, merge and divide the clusters of a result, without fitting the others again."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse as sp

from .._constraints import Constraints
from .._ensemble import Counts, stand_ins, strongest
from .._masses import Table, coarsen, indicators, memberships_of, model_of, refine
from .._utils import check_whole, greatest_entries, resolve_threads, single_blas, warn
from .._wording import divided_sentence, merged_sentence, renamed_sentence
from .splitting import split_of, whole_rows

if TYPE_CHECKING:
    from .clustering import Clustering


def number_of(result: "Clustering", cluster: Any) -> int:
    """Return the number of a cluster that is given by its number, or by a name that is text."""
    names = result.cluster_names.tolist()
    if isinstance(cluster, str) and cluster in names:
        return names.index(cluster)
    if isinstance(cluster, str) or check_whole("cluster", cluster, 0) >= len(names):
        known = "".join(f", {name!r}" for name in names if isinstance(name, str))
        raise ValueError(
            f"there is no cluster {cluster!r}: choose from 0 to {len(names) - 1}{known}"
        )
    return int(cluster)


def rename(result: "Clustering", given: Any) -> "Clustering":
    """Do `Clustering.rename`."""
    if not isinstance(given, Mapping) and not hasattr(given, "items"):
        raise TypeError("names must be a dict from clusters to their names, such as {0: 'B cells'}")
    names = result.cluster_names.copy()
    changed: dict[int, str | None] = {}
    for cluster, name in given.items():
        k = number_of(result, cluster)
        if name is not None and not isinstance(name, str):
            raise TypeError(f"the name of cluster {k} must be text, or None for none, not {name!r}")
        if name is not None and not name.strip():
            raise ValueError(f"the name of cluster {k} is blank: give None to remove a name")
        if changed.setdefault(k, name) != name:
            raise ValueError(f"cluster {k} is named both {changed[k]!r} and {name!r}")
        names[k] = name if name is None else str(name)
    if not changed:
        return result
    _refuse_repeated(names)
    return replace(
        result,
        partition=result.partition._changed(cluster_names=_if_any(names)),
        _constraints=_relabelled(result._constraints, result.labels, names),
        edits=(*result.edits, renamed_sentence(list(changed), names)),
    )


def merge(result: "Clustering", clusters: Any) -> "Clustering":
    """Do `Clustering.merge`."""
    if isinstance(clusters, str) or not isinstance(clusters, Iterable):
        raise TypeError(f"clusters must list two or more, such as [2, 5], not {clusters!r}")
    merged = sorted({number_of(result, cluster) for cluster in clusters})
    if len(merged) < 2:
        raise ValueError("merging takes two or more different clusters, such as [2, 5]")
    targets = np.arange(result.n_clusters)
    targets[merged] = merged[0]
    kept, numbers = np.unique(targets, return_inverse=True)

    names = result.cluster_names[kept]
    named = [name for name in result.cluster_names[merged] if name is not None]
    if named:
        names[merged[0]] = " + ".join(map(str, named)) if len(named) > 1 else named[0]
    _refuse_repeated(names)
    centers = result.centers[kept]
    heights = (result.chart.pos * result.chart.sep)[result.centers[merged]]
    centers[merged[0]] = result.centers[merged[heights.argmax()]]

    table = coarsen(_table(result), numbers)
    shares = result._model.shares @ indicators(numbers, len(kept))
    sentence = merged_sentence(merged, result.cluster_names)
    return _regrouped(result, table, shares, centers, names, sentence, None)


def subdivide(result: "Clustering", cluster: Any, options: dict[str, Any]) -> "Clustering":
    """Do `Clustering.subdivide`."""
    k = number_of(result, cluster)
    members = np.flatnonzero(result.labels == k)
    is_centered = options.get("centers") is not None
    if is_centered:
        options = options | {"centers": _among_members(result, members, options["centers"])}
    inner = split(result, k, options)
    if inner.n_clusters == 1:
        warn(f"cluster {k} is left whole, as no parts were found in it: give n_clusters")
        return result

    u = result.n_clusters
    order = _keeper_first(inner, result.cluster_names[k])
    parts = np.append(k, u + np.arange(len(order) - 1))
    within = coarsen(_table(inner), np.argsort(order))
    nearest = _nearest_parts(result, members, within.labels)
    table = refine(_table(result), parts, members, within, nearest, _is_incomplete(result))

    names = np.append(result.cluster_names, [None] * (len(parts) - 1))
    for part, name in zip(parts, inner.cluster_names[order], strict=True):
        names[part] = names[part] if name is None else name
    _refuse_repeated(names)
    centers = np.append(result.centers, np.zeros(len(parts) - 1, np.intp))
    centers[parts] = members[inner.centers[order]]
    if not is_centered:  # the old centre is the one that stands out on the chart
        centers[parts[nearest[result.centers[k]]]] = result.centers[k]
    table = table.certain_of(centers[parts], parts)

    shares = _divided_shares(result, parts, members, within, nearest)
    is_same = names[table.labels] == result.cluster_names[result.labels]
    constraints = _joined(result._constraints, is_same, whole_rows(inner._constraints, members))
    contradicted = np.union1d(result._contradicted, members[inner._contradicted])
    known = replace(result, _constraints=constraints, _contradicted=contradicted)
    sentence = divided_sentence(parts.tolist(), result.cluster_names)
    return _regrouped(known, table, shares, centers, names, sentence, options.get("n_threads"))


def split(result: "Clustering", cluster: Any, options: dict[str, Any]) -> "Clustering":
    """Do `Clustering.split`.

    The labelled members are all of one class, which says nothing of how to divide them. So they
    have no say on the parts, and are then gathered in the part that has most of them.
    """
    k = number_of(result, cluster)
    inner, constraints = split_of(result, result.labels == k, options)
    if not constraints.rows.size:
        return inner
    groups = constraints.groups(len(inner.labels))
    tied = np.flatnonzero(np.isin(groups, groups[constraints.rows]))
    keeper = int(np.bincount(inner.labels[tied]).argmax())
    strays = tied[inner.labels[tied] != keeper]
    names = np.full(inner.n_clusters, None)
    names[keeper] = constraints.names[0]
    taken = np.bincount(inner.labels[strays], minlength=inner.n_clusters)
    if (2 * taken > np.bincount(inner.labels)).any():
        warn(
            f"most members of cluster {k} are labelled {names[keeper]!r}, so to divide it, that "
            f"label is taken from {len(strays)} of them"
        )
        strays = strays[:0]
        tied = tied[inner.labels[tied] == keeper]
    elif strays.size:
        warn(
            f"{len(strays)} object(s) labelled {names[keeper]!r} are kept with the others of that "
            "label, though they fit another part: pass known=None to set the labels aside"
        )
    table = _table(inner).certain_of(tied, np.full(len(tied), keeper))
    centers = _centers_without(inner, strays)
    table = table.certain_of(centers, np.arange(len(centers)))
    return replace(
        inner,
        centers=centers,
        chart=replace(inner.chart, centers=centers.copy()),
        partition=replace(inner.partition, masses=table.masses, cluster_names=names),
        _constraints=_relabelled(constraints, table.labels, names),
        _contradicted=np.intersect1d(strays, constraints.rows),
        _linkage=None,
        _valleys=None,
    )


def _centers_without(result: "Clustering", rows: np.ndarray) -> np.ndarray:
    """Replace each centre that is among `rows` by its cluster's next member on the chart."""
    centers = result.centers.copy()
    ranked = np.append(result.chart.ranking, np.arange(len(result.labels)))
    ranked = ranked[~np.isin(ranked, rows)]
    for k in np.flatnonzero(np.isin(centers, rows)):
        centers[k] = ranked[result.labels[ranked] == k][0]
    return centers


def _regrouped(
    result: "Clustering",
    table: Table,
    shares: sp.csr_array,
    centers: np.ndarray,
    names: np.ndarray,
    sentence: str,
    n_threads: int | None,
) -> "Clustering":
    """Return a result with other clusters. What was measured of the old ones is dropped."""
    learned = result.affinity._learned
    pinned = stand_ins(learned, learned.order.positions[centers])
    with single_blas():
        model = model_of(
            learned, strongest(shares), pinned, table.focal, resolve_threads(n_threads)
        )
    chart = replace(
        result.chart,
        centers=centers.copy(),
        count_scores={},
        clear_gap=None,
        levels=result.levels,
        imposed=not Counts(result.levels, {}, False).supports(len(centers)),
    )
    partition = replace(
        result.partition, masses=table.masses, focal_sets=table.focal, cluster_names=_if_any(names)
    )
    labels = table.labels
    constraints = _unbroken(_relabelled(result._constraints, labels, names), labels)
    return replace(
        result,
        centers=centers,
        chart=chart,
        partition=partition,
        _model=replace(model, misfits=result._model.misfits),
        _constraints=constraints,
        _contradicted=np.intersect1d(result._contradicted, constraints.rows),
        _linkage=None,
        _stability=None,
        _valleys=None,
        edits=(*result.edits, sentence),
    )


def _table(result: "Clustering") -> Table:
    return Table(result.partition.sparse_masses, result.partition.focal_sets)


def _is_incomplete(result: "Clustering") -> np.ndarray:
    """Mark the rows that lack a view which counts, or have no data."""
    learned = result.affinity._learned
    lacking = ~learned.features.present(slice(None)) @ learned.features.measured.weights
    return np.append(lacking > 0, True)[learned.order.positions]


def _if_any(names: np.ndarray) -> np.ndarray | None:
    return names if any(name is not None for name in names) else None


def _refuse_repeated(names: np.ndarray) -> None:
    first: dict[Hashable, int] = {}
    for k, name in enumerate(names):
        if name is not None and first.setdefault(name, k) != k:
            raise ValueError(
                f"clusters {first[name]} and {k} would both be called {name!r}: merge them, or "
                "give them different names"
            )


def _among_members(result: "Clustering", members: np.ndarray, centers: Any) -> np.ndarray:
    """Turn centres that are rows of the whole result into rows among `members`."""
    rows = result.affinity._request(centers=centers).centers
    assert rows is not None
    if (outside := rows[~np.isin(rows, members)]).size:
        raise ValueError(f"centre {outside[0]} is not in the cluster that is to be divided")
    return np.searchsorted(members, rows)


def _keeper_first(inner: "Clustering", name: Any) -> np.ndarray:
    """Order the parts by falling size, but for one that has the whole cluster's name."""
    is_other = np.array([name is None or own != name for own in inner.cluster_names])
    return np.lexsort((-np.bincount(inner.labels), is_other))


def _nearest_parts(result: "Clustering", members: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Give members their own part, and others the one that they are most linked to, or else 0."""
    learned = result.affinity._learned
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


def _divided_shares(
    result: "Clustering", parts: np.ndarray, members: np.ndarray, within: Table, nearest: np.ndarray
) -> sp.csr_array:
    """Divide the landmarks' shares in the cluster parts[0] among the parts."""
    old = result._model.shares
    m, u = old.shape
    rows = result.affinity._learned.order.rows[:m]
    source = nearest.copy()
    source[members] = len(parts) + np.arange(len(members))
    ways = sp.vstack(
        [sp.eye_array(len(parts), format="csr"), memberships_of(*within)], format="csr"
    )
    width = u + len(parts) - 1
    is_divided = np.arange(u) == parts[0]
    divided = sp.diags_array(old @ is_divided) @ ways[source[rows]] @ indicators(parts, width)
    others = old @ sp.diags_array(1.0 - is_divided) @ indicators(np.arange(u), width)
    return sp.csr_array(others + divided)


def _joined(first: Constraints, is_same: np.ndarray, second: Constraints) -> Constraints:
    """Pool the pairs and the labelled rows, but of `first` only rows whose name `is_same`.

    The classes are left to `_relabelled`.
    """
    rows = np.union1d(first.rows[is_same[first.rows]], second.rows)
    must = np.unique(np.vstack([first.must, second.must]), axis=0)
    cannot = np.unique(np.vstack([first.cannot, second.cannot]), axis=0)
    return Constraints(rows, np.zeros_like(rows), (), must, cannot)


def _relabelled(constraints: Constraints, labels: np.ndarray, names: np.ndarray) -> Constraints:
    """Label each labelled row with its cluster's name, or drop it if there is none."""
    is_named = np.array([name is not None for name in names])
    rows = constraints.rows[is_named[labels[constraints.rows]]]
    clusters, classes = np.unique(labels[rows], return_inverse=True)
    return replace(constraints, rows=rows, classes=classes, names=tuple(names[clusters]))


def _unbroken(constraints: Constraints, labels: np.ndarray) -> Constraints:
    """Drop the pairs that these clusters overrule, with a warning."""
    must = constraints.must[np.equal(*labels[constraints.must].T)]
    cannot = constraints.cannot[np.not_equal(*labels[constraints.cannot].T)]
    if dropped := len(constraints.must) + len(constraints.cannot) - len(must) - len(cannot):
        warn(f"the edited clusters break {dropped} given pair(s), which are no longer kept")
    return replace(constraints, must=must, cannot=cannot)
