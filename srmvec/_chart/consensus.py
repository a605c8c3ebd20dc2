"""What the candidates together say of one partition: who belongs where, and how firmly."""

import math

import numpy as np
from scipy import sparse as sp

from .._linalg import (
    contingency,
    inside_weights,
    leaves_of,
    lloyd,
    mean_directions,
    nearest_two,
    refine,
    row_shares,
    unit_rows,
)
from .count import Search
from .routes import Routes, graph_hierarchy, reweighted, walk, ward_hierarchy

_NEAR = 1.5  # counts within this ratio are asked too
_COMPACT = 0.33  # the say of an object's own coordinates
_SEALED = 0.02  # share of a cluster's links that leave it, below which its shape does not matter
_UNSTABLE = (1.0, 0.6)  # powers of firmness: how far its lack raises the second and third clusters
_IMPOSED = 0.7  # the share of every membership that is spread evenly, if there are no clusters
_DRAWS = 4
_DRAWN = 0.8  # share of the objects


def memberships(search: Search, labels: np.ndarray) -> np.ndarray:
    """Return each landmark's share in each cluster.

    The candidates of about this count vote, each with the make-up of the cluster in which it has
    the object. The votes are smoothed over the graph, and joined by the object's own coordinates.
    """
    u, routes, ranked = int(labels.max()) + 1, search.routes, search.ranked()
    if u == 1:
        return np.ones((len(labels), 1), np.float32)
    same = [each.labels for each in search.candidates(u)]
    near = [each.labels for each in ranked if u / _NEAR <= each.n_clusters <= u * _NEAR]
    shares, rows = _votes(labels, near or same).toarray(), np.arange(len(labels))
    shares[rows, labels] += 1
    shares = routes.step @ (routes.step @ shares)
    # A mean says nothing of a curve, which the graph alone sets apart.
    volumes = np.bincount(labels, routes.edges.sum(axis=1)) + 1e-9
    leaving = 1 - np.bincount(labels, inside_weights(routes.edges, labels)) / volumes
    say = (_COMPACT * np.clip(leaving / _SEALED, 0, 1))[labels, None].astype(np.float32)
    shares *= (1 - say) / 2
    shares += say * _closeness(unit_rows(routes.coordinates), labels)
    # Smoothing measures doubt. It must not wash away a cluster that is smaller than its range.
    is_lost = np.bincount(labels, shares.argmax(axis=1) == labels) < 0.7 * np.bincount(labels)
    shares[rows, labels] += is_lost[labels] | np.isin(rows, search.apart)
    shares += 1e-9

    # An object whose cluster is another one in other partitions is less sure than its votes say.
    firm = _jaccard(labels, same) * _jaccard(labels, [each.labels for each in ranked[:6]] or same)
    firm = np.sqrt(routes.step @ firm + (np.diff(routes.step.indptr) == 0))
    firm[np.isin(labels, labels[search.apart])] = 1
    shares = np.sqrt(shares / shares.max(axis=1, keepdims=True))
    ranks = _greatest(shares, min(u, 3))[1:]
    for rival, power in zip(ranks, _UNSTABLE, strict=False):
        shares[rows, rival] += 0.99 * (1 - shares[rows, rival]) * (1 - np.minimum(firm, 1) ** power)
    shares *= shares
    shares /= shares.sum(axis=1, keepdims=True)
    if search.verdict.levels == (1,):
        shares = (1 - _IMPOSED) * shares + _IMPOSED / u
    return shares.astype(np.float32, copy=False)


def _closeness(z: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Share each object among the clusters' means, on the scale of the nearest's usual lead."""
    means = mean_directions(z, labels)
    _, first, second = nearest_two(z, means)
    scale = max(float(np.median(first - second)) / 2, 1e-9)
    weights = np.exp(np.clip((z @ means.T - first[:, None]) / scale, -30, 0))
    return weights / weights.sum(axis=1, keepdims=True)


def nesting(routes: Routes, labels: np.ndarray) -> np.ndarray:
    """Join the clusters by the density of their links, in SciPy's linkage format.

    The height of a merge is log(1 + 1/r), where r is that density over a random graph's.
    """
    tree = graph_hierarchy(routes.edges, labels, routes.coordinates, by_density=True).tree
    u, total = len(tree.costs) + 1, max(float(routes.edges.sum()), 1e-9)
    linkage, node, size = np.empty((u - 1, 4)), np.arange(u), np.ones(u)
    linkage[:, 2] = np.maximum.accumulate(np.log1p(1 / np.maximum(-tree.costs * total, 5e-4)))
    for step, (kept, absorbed) in enumerate(tree.pairs):
        size[kept] += size[absorbed]
        linkage[step, [0, 1, 3]] = *sorted((node[kept], node[absorbed])), size[kept]
        node[kept] = u + step
    return linkage


def stability(search: Search, labels: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Return each cluster's mean Jaccard index with its best match, over resamples of the objects.

    Each resample is clustered afresh, by the three trees.
    """
    routes, rng, found = search.routes, np.random.default_rng(seed), []
    for _ in range(_DRAWS):
        kept = np.sort(rng.permutation(len(labels))[: math.ceil(_DRAWN * len(labels))])
        edges, coordinates = reweighted(routes.edges[kept][:, kept], rng), routes.coordinates[kept]
        step, leaves = walk(edges), leaves_of(edges)
        z = unit_rows(coordinates + step @ (coordinates + step @ coordinates))
        trees = (
            graph_hierarchy(edges, leaves, coordinates, by_density=rule) for rule in (True, False)
        )
        again = [refine(edges, tree.cut(count), 0, keep_count=True) for tree in trees]
        again.append(lloyd(z, ward_hierarchy(z, leaves).cut(count)))
        best = np.zeros(count)
        for other in [*again, leaves]:
            table = _jaccard_table(labels[kept], other)
            best[: len(table)] = np.maximum(best[: len(table)], table.max(axis=1))
        found.append(best)
    stable = np.mean(found, axis=0)
    stable[np.unique(labels[search.apart][np.bincount(labels)[labels[search.apart]] == 1])] = (
        1  # copies
    )
    return stable


def _greatest(shares: np.ndarray, count: int) -> list[np.ndarray]:
    """Return the columns of each row's greatest share, of its next, and so on."""
    left, found = shares.copy(), []
    for _ in range(count):
        found.append(left.argmax(axis=1))
        left[np.arange(len(left)), found[-1]] = -1
    return found


def _votes(labels: np.ndarray, others: list[np.ndarray]) -> sp.csr_array:
    """Give each object the make-up of its cluster in each other partition, on average."""
    n, firsts = len(labels), np.cumsum([0, *(other.max() + 1 for other in others)])
    clusters = (np.column_stack(others) + firsts[:-1]).ravel()
    ones = np.ones(len(clusters), np.float32)
    members = sp.csr_array((ones, clusters, np.arange(n + 1) * len(others)), (n, firsts[-1]))
    table = sp.csr_array((ones, (clusters, labels.repeat(len(others)))))
    return members @ row_shares(table) / len(others)


def _jaccard(labels: np.ndarray, others: list[np.ndarray]) -> np.ndarray:
    """Return how far each object's cluster is its cluster in the other partitions too."""
    return np.mean([_jaccard_table(labels, other)[labels, other] for other in others], axis=0)


def _jaccard_table(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    table = contingency(first, second)
    return table / np.maximum(table.sum(axis=0) + table.sum(axis=1, keepdims=True) - table, 1)
