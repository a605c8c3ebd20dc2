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
    louvain,
    modularities,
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
_SAMPLE = 800  # objects, which choose the graph
_LINKS = 5  # for each of them: few, since a cluster may have only ten members in the sample
_CLEAR = 2 / 3  # a modularity, which a single cloud does not reach with so many links
_REGROUPED = 0.06  # the modularity that is lost by keeping the former groups, beyond Louvain's luck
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
    coordinates = components.coordinates_of(features.joined(_sample(features)))
    white = _softly_white(coordinates, components.variances)
    alike, likeness = _nearest(white, white, n_threads)
    opposite, unlikeness = _nearest(Rows.of(-white.dense), white, n_threads)
    if np.mean(unlikeness > likeness) > _PLAIN:
        partitions = (louvain(alike, 1 / 2 / _LOWER**step) for step in (0, 1, 2))
        if any(modularity(opposite, labels) > _PLAIN for labels in partitions):
            return "the objects most opposite to one another lie in the same groups"

    plain = Rows.of(unit_rows(coordinates))
    before = _nearest(plain, plain, n_threads)[0]
    if _triangles(alike) > _triangles(before):
        own, former = modularities(alike, [louvain(graph, 1 / 2) for graph in (alike, before)])
        if own > max(_CLEAR, former + _REGROUPED):
            return "other and tighter groups appear once the greatest variation is turned down"
    return None


def _softly_white(coordinates: np.ndarray, variances: np.ndarray) -> Rows:
    """Shrink the components of more than the mean variance to about that, and return unit rows."""
    mean = variances.sum() / max(len(variances), 1)
    return Rows.of(unit_rows(coordinates / np.sqrt(variances + mean)))


def _sample(features: Features) -> np.ndarray:
    """Choose and order objects by the late digits of their content, so that no seed has a say."""
    rows = max((view.rows for view in features.measured.views), key=lambda own: own.width)
    direction = np.random.default_rng(0).standard_normal((rows.width, 1))
    return np.argsort(rows.along(direction)[:, 0] % 1e-6, kind="stable")[:_SAMPLE]


def _nearest(queries: Rows, pool: Rows, n_threads: int) -> tuple[sp.csr_array, np.ndarray]:
    """Return the symmetric graph of each query's most similar rows, and those similarities."""
    near, best = most_similar(queries, pool, _LINKS, n_threads, in_pool=queries is pool)
    links = weighted_links(near, np.ones_like(best), len(pool))
    return links + links.T, best


def _triangles(edges: sp.csr_array) -> float:
    """Sum, over the objects, the chance that a random walk is back after three steps."""
    step = row_shares(edges)
    return float((step @ step).multiply(step.T).sum())
