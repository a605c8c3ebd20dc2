"""Coordinates in which objects of one subspace are alike, and the evidence for using them.

One face under many lights fills a subspace, and its nearest pictures are of other faces under the
same light. The directions that vary most are then those that the clusters share. Ridge regression
on all the objects turns them down, and its weights are inner products in softly whitened
components: so those are what the objects are rebuilt in.
"""

import numpy as np
from scipy import sparse as sp

from .._features import Features
from .._utils import (
    Components,
    Rows,
    cluster_means,
    louvain,
    modularity,
    most_similar,
    principal_components,
    random_start,
    row_shares,
    unit_rows,
    weighted_links,
)

_COMPONENTS = 248  # room for some dozens of subspaces
_FEWEST_COMPONENTS = 6  # with fewer, any symmetric layout would pass for subspaces
_ROOM_FOR_DETAIL = 30  # components; with fewer, faint ones are columns that were scaled down
_SAMPLE = 800  # objects, which choose the graph
_LINKS = 5  # for each of them: few, since a cluster may have only ten members in the sample
_TIGHTER = 1.03  # times the triangles; two graphs of the same groups differ by less
_CLEAR = 2 / 3  # a modularity, which a single cloud does not reach with so many links
_REGROUPED = 0.8  # of the variance that the former groups explain
_PLAIN = 0.25  # as a share of the links, and as a modularity; without subspaces it is about 0
_LOWER = 4  # each resolution than the last: a subspace of few dimensions is whole only at a low one


def many_components(features: Features, n_threads: int) -> Components:
    """Return more components than a graph of neighbours needs."""
    start = random_start(features.n_landmarks, _COMPONENTS)
    return principal_components(features.joint, start, n_threads)


def whitened(rows: Rows, components: Components) -> Rows:
    """Return some objects in softly whitened components."""
    return _softly_white(components.coordinates_of(rows), components.variances)


def evidence_of_subspaces(features: Features, n_threads: int) -> str | None:
    """Say in a clause why the clusters seem to be subspaces; or return None if they do not.

    There are two signs, and ordinary clusters show neither. A subspace holds -x with x, whereas an
    ordinary cluster's opposites are in other clusters. And whitening finds other groups, whose
    neighbours agree better, whereas it blurs ordinary groups or leaves them as they are.
    """
    components = features.components(n_threads)
    if len(components.variances) < _FEWEST_COMPONENTS:
        return None
    sample = features.measured.shuffled()[:_SAMPLE]
    coordinates = components.coordinates_of(features.joined(sample))
    white = _softly_white(coordinates, components.variances)
    alike, likeness = _nearest(white, white, n_threads)
    opposite, unlikeness = _nearest(Rows.of(-white.dense), white, n_threads)
    if np.mean(unlikeness > likeness) > _PLAIN:
        partitions = (louvain(alike, 1 / 2 / _LOWER**step) for step in (0, 1, 2))
        if any(modularity(opposite, labels) > _PLAIN for labels in partitions):
            return "the objects most opposite to one another lie in the same groups"

    if len(components.variances) < _ROOM_FOR_DETAIL:
        return None
    plain = Rows.of(unit_rows(coordinates))
    before = _nearest(plain, plain, n_threads)[0]
    if _triangles(alike) > _TIGHTER * _triangles(before):
        groups = louvain(alike, 1 / 2)
        former = _explained(plain.dense, louvain(before, 1 / 2))
        is_other = _explained(plain.dense, groups) < _REGROUPED * former
        if is_other and modularity(alike, groups) > _CLEAR:
            return "other and tighter groups appear once the greatest variation is turned down"
    return None


def _softly_white(coordinates: np.ndarray, variances: np.ndarray) -> Rows:
    """Shrink the components of more than the usual variance to about that, and return unit rows.

    The usual variance is a mean, in which a few great components count as no more than the mean.
    """
    count = max(len(variances), 1)
    usual = np.minimum(variances, variances.sum() / count).sum() / count
    return Rows.of(unit_rows(coordinates / np.sqrt(variances + usual)))


def _nearest(queries: Rows, pool: Rows, n_threads: int) -> tuple[sp.csr_array, np.ndarray]:
    """Return the symmetric graph of each query's most similar rows, and those similarities."""
    near, best = most_similar(queries, pool, _LINKS, n_threads, in_pool=queries is pool)
    links = weighted_links(near, np.ones_like(best), len(pool))
    return links + links.T, best


def _triangles(edges: sp.csr_array) -> float:
    """Sum, over the objects, the chance that a random walk is back after three steps."""
    step = row_shares(edges)
    return float((step @ step).multiply(step.T).sum())


def _explained(rows: np.ndarray, labels: np.ndarray) -> float:
    """Return the sum of squares that the groups' means account for."""
    return float(np.bincount(labels) @ np.square(cluster_means(rows, labels)).sum(axis=1))
