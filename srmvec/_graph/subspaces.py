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
    modularity,
    most_similar,
    principal_components,
    random_start,
    unit_rows,
    weighted_links,
)

_COMPONENTS = 248  # room for some dozens of subspaces
_FEWEST_COMPONENTS = 6  # with fewer, any symmetric layout would pass for subspaces
_SAMPLE = 800  # objects, which choose the graph
_LINKS = 5  # for each of them: few, since a cluster may have only ten members in the sample
_LEAST_GAIN = 1.05  # in triangles. Where the two graphs are nearly one, they differ by 3% at most
_STANDARD_ERRORS = 3
_PLAIN = 0.25  # as a share of the links, and as a modularity; without subspaces it is about 0
_RESOLUTIONS = 0.5 ** np.arange(1, 6, 2)  # a subspace of few dimensions is whole only at a low one


def many_components(features: Features, n_threads: int) -> Components:
    """Return more components than a graph of neighbours needs."""
    start = random_start(features.n_landmarks, _COMPONENTS)
    return principal_components(features.joint, start, n_threads)


def whitened(rows: Rows, components: Components | None) -> Rows:
    """Shrink the components of more than the mean variance to about that, and return unit rows."""
    if components is None:
        return rows
    variances = components.variances
    mean = variances.sum() / max(len(variances), 1)
    return Rows.of(unit_rows(components.coordinates_of(rows) / np.sqrt(variances + mean)))


def evidence_of_subspaces(features: Features, n_threads: int) -> str | None:
    """Say in a clause why the clusters seem to be subspaces; or return None if they do not.

    There are two signs. Whitening makes the neighbours of ordinary data more random, so it must
    not make theirs agree better. And a subspace holds -x with x, whereas an ordinary cluster's
    opposites are in other clusters.
    """
    components = features.components(n_threads)
    if len(components.variances) < _FEWEST_COMPONENTS:
        return None
    sample = features.joined(_sample(features))
    plain = Rows.of(unit_rows(components.coordinates_of(sample)))
    white = whitened(sample, components)
    near, likeness = most_similar(white, white, _LINKS, n_threads, in_pool=True)

    before = _triangles(most_similar(plain, plain, _LINKS, n_threads, in_pool=True)[0])
    after = _triangles(near)
    gains = after - before
    is_sure = gains.mean() > _STANDARD_ERRORS * gains.std() / np.sqrt(len(gains))
    if is_sure and after.sum() > _LEAST_GAIN * before.sum():
        return "neighbours agree better once the directions that vary most are turned down"

    opposite, unlikeness = most_similar(Rows.of(-white.dense), white, _LINKS, n_threads)
    if np.mean(unlikeness > likeness) > _PLAIN:
        partitions = (louvain(_edges(near), resolution) for resolution in _RESOLUTIONS)
        if any(modularity(_edges(opposite), labels) > _PLAIN for labels in partitions):
            return "the objects most opposite to one another lie in the same groups"
    return None


def _sample(features: Features) -> np.ndarray:
    """Choose and order objects by the late digits of their content, so that no seed has a say."""
    rows = max((view.rows for view in features.measured.views), key=lambda own: own.width)
    direction = np.random.default_rng(0).standard_normal((rows.width, 1))
    return np.argsort(rows.along(direction)[:, 0] % 1e-6, kind="stable")[:_SAMPLE]


def _edges(near: np.ndarray) -> sp.csr_array:
    links = weighted_links(near, np.ones(near.shape, np.float32), len(near))
    return links + links.T


def _triangles(near: np.ndarray) -> np.ndarray:
    """Return each object's chance that a random walk is back after three steps."""
    edges = _edges(near)
    edges.data /= edges.sum(axis=1)[edges.indices]
    return (edges @ edges).multiply(edges.T).sum(axis=1)
