"""Find clusters so small, beside the others, that no count's score notices them."""

from typing import Any

import numpy as np
from scipy import sparse as sp
from scipy.sparse.csgraph import connected_components

from .._affinity import Learned
from .._linalg import (
    contingency,
    inside_weights,
    mean_directions,
    nearest_similarity,
    nearest_two,
    refine,
)
from .routes import Routes, graph_hierarchy

_FEWEST = 6  # objects
_MANY_COPIES = 10
_ALIKE = 0.4  # cosine
_LOOSE = 2.0  # the weight of two objects' links
_WIDE = 0.2  # of the distance between two means


def set_apart(
    learned: Learned, routes: Routes, labels: np.ndarray, copies: np.ndarray, *, is_clean: bool
) -> np.ndarray:
    """Give clusters of their own to much repeated stray objects, and to groups that stand apart.

    Groups are only sought if the partition `is_clean`: text is full of cliques of near-duplicates.
    """
    found: list[Any] = [[i] for i in _repeated_strays(learned, copies)]
    if is_clean and labels.max() > 0:
        found += _closed_groups(learned.graph.transitions, routes, labels)
        for k in range(labels.max() + 1):
            found += _loose_parts(routes, np.flatnonzero(labels == k))
    labels = labels.copy()
    for members in found:
        if (np.bincount(labels) > np.bincount(labels[members], minlength=labels.max() + 1)).all():
            labels[members] = labels.max() + 1
    return labels


def _repeated_strays(learned: Learned, copies: np.ndarray) -> np.ndarray:
    """Identical rows are held as one object, which would otherwise pass for a lone outlier."""
    repeated = copies >= max(_MANY_COPIES * np.quantile(copies, 0.95), copies.sum() / 200)
    if not (repeated.any() and learned.features.views):
        return np.empty(0, np.intp)
    step, joint = learned.graph.transitions, learned.features.joint
    gaps = np.maximum(1 - nearest_similarity(joint, joint, step, 1), 1e-7)
    ratios = np.where(np.diff(step.indptr) > 0, gaps / np.maximum(step @ gaps, 1e-7), np.inf)
    return np.flatnonzero(
        repeated & (ratios > np.quantile(ratios[~repeated], 0.98, method="lower"))
    )


def _closed_groups(step: sp.csr_array, routes: Routes, labels: np.ndarray) -> list[Any]:
    """Return the groups of leaves that are unlike their cluster, and that it does not draw on."""
    leaves, coordinates = routes.paris.leaves, routes.coordinates
    means, hosts = mean_directions(coordinates, leaves), contingency(leaves, labels).argmax(axis=1)
    fits = np.einsum("ij,ij->i", means, mean_directions(coordinates, labels)[hosts])
    strays = np.flatnonzero(fits < _ALIKE * np.median(fits[leaves]))
    if not strays.size:
        return []
    alike = connected_components(means[strays] @ means[strays].T > _ALIKE, directed=False)[1]
    groups = (np.isin(leaves, strays[alike == k]) for k in range(alike.max() + 1))
    found = []
    for own in groups:
        drawn, host = step @ own, labels == np.bincount(labels[own]).argmax()
        is_closed = own.sum() >= _FEWEST and drawn[~own].sum() < drawn[own].sum() / 2
        if (
            is_closed
            and (host & ~own).any()
            and _valley_width(coordinates[host & ~own], coordinates[own]) > _WIDE
        ):
            found.append(np.flatnonzero(own))
    return found


def _valley_width(first: np.ndarray, second: np.ndarray) -> float:
    """Return the widest all but empty stretch between two means, as a share of their distance.

    Two stretches of one curve have none, however few links join them.
    """
    start, axis = first.mean(axis=0), second.mean(axis=0) - first.mean(axis=0)
    along = (np.vstack([first, second]) - start) @ axis / max(axis @ axis, 1e-30)
    between = np.sort(np.append(along[(along > 0) & (along < 1)], (0, 1)))
    strays = min(min(len(first), len(second)) // 30, len(between) - 2)
    return float((between[1 + strays :] - between[: len(between) - 1 - strays]).max())


def _loose_parts(routes: Routes, members: np.ndarray) -> list[np.ndarray]:
    """Return the parts to take off a cluster that hang by a link or two across an empty valley.

    Beside large clusters in few dimensions, such parts leave no gap in the spectrum.
    """
    leaves = np.unique(routes.paris.leaves[members], return_inverse=True)[1]
    if not leaves.any():
        return []
    edges, x = routes.edges[members][:, members], routes.coordinates[members]
    halves = graph_hierarchy(edges, leaves, x, by_density=False).cut(2)
    halves = refine(edges, halves, 0, keep_count=True)
    sizes = np.bincount(halves)
    if (
        sizes.min() < 2 * _FEWEST
        or (edges.sum() - inside_weights(edges, halves).sum()) / 2 > _LOOSE
    ):
        return []
    if _valley_width(x[halves == 0], x[halves == 1]) < max(_WIDE, 12 / sizes.min()):
        return []
    smaller, larger = (members[halves == side] for side in np.argsort(sizes, kind="stable"))
    return [smaller, *_loose_parts(routes, smaller), *_loose_parts(routes, larger)]


def without_crumbs(routes: Routes, labels: np.ndarray) -> np.ndarray:
    """Join clusters of one or two objects to the nearest other: they are outliers, not a kind."""
    is_kept = np.bincount(labels) > 2
    if is_kept.all() or is_kept[labels].mean() < 0.9:
        return labels
    nearest = nearest_two(routes.smoothed, mean_directions(routes.smoothed, labels)[is_kept])[0]
    return np.where(is_kept[labels], (np.cumsum(is_kept) - 1)[labels], nearest)
