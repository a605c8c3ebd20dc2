"""Unlike routes to a partition of the landmarks, for any count.

Each starts from its own resampling of the graph, so routes agree only on what the data hold.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse as sp

from .._affinity import Learned
from .._distance import Bases, Basis, embed, leading_components
from .._linalg import (
    Rows,
    Tree,
    agglomerate,
    cluster_sums,
    finest_resolution,
    inside_weights,
    kmeans,
    leaves_of,
    lloyd,
    louvain,
    mean_directions,
    most_similar,
    nearest_two,
    quotient,
    random_start,
    refine,
    unit_rows,
    weighted_links,
)
from .._runtime import in_threads, require_memory

_WALKS = 128  # random signals that are smoothed on a given graph, to stand for coordinates
_COARSE_COMPONENTS = 40  # in which the second graph finds its neighbours
_TIE = 1e-3  # of the density of a random graph: enough for the coordinates to join components
_MOST_SINGLE_LEAVES = 4000  # objects, for a tree over them all
MOST_SPECTRAL = 24  # clusters, which is what the smallest basis of eigenvectors serves


class Hierarchy(NamedTuple):
    """Small communities, and a tree over them."""

    leaves: np.ndarray
    tree: Tree

    @property
    def size(self) -> int:
        """The number of leaves."""
        return len(self.tree.costs) + 1

    def cut(self, count: int) -> np.ndarray:
        """Return each object's cluster, where `count` are left; or its leaf, if they are fewer."""
        return self.tree.cut(min(count, self.size))[self.leaves]


class Routes:
    """What the routes share. Nothing in it depends on a count."""

    def __init__(self, learned: Learned, bases: Bases, n_threads: int) -> None:
        self.edges = edges = _compact(learned.graph.edges)
        self.basis = bases.serving(1, n_threads)
        self.coordinates = coordinates = _coordinates(learned, self.basis)
        self.step = step = walk(edges)
        once = step @ coordinates
        self.smoothed = unit_rows(coordinates + once + step @ once)

        rng = np.random.default_rng(learned.settings.random_state)
        first, second, third = (reweighted(edges, rng) for _ in range(3))
        trees = (
            lambda: graph_hierarchy(edges, leaves_of(edges), coordinates, by_density=True),
            lambda: graph_hierarchy(first, leaves_of(second), coordinates, by_density=False),
            lambda: ward_hierarchy(self.smoothed, leaves_of(third)),
        )
        self.paris, self.ncut, self.ward = in_threads(lambda grow: grow(), trees, n_threads)
        self.coarse = _neighbor_graph(coordinates, learned.settings.n_neighbors, n_threads)
        self._louvain: dict[float, Hierarchy] = {}
        self._resolutions = np.geomspace(0.15, 2 * finest_resolution(edges), 9).tolist()

    @property
    def most(self) -> int:
        """The greatest count that some tree can be cut at."""
        return max(self.paris.size, self.ncut.size, self.ward.size)

    def z_for(self, count: int) -> np.ndarray:
        """Return unit rows in which so many clusters are compact."""
        return embed(self.basis, count, 1.0).z if self._is_spectral(count) else self.smoothed

    def partitions(self, count: int) -> list[np.ndarray]:
        """Return each route's partition. At least one has `count` clusters, and none has more."""
        if count > self.most:
            z, n = self.smoothed, len(self.smoothed)
            if n > _MOST_SINGLE_LEAVES:
                return [kmeans(z, np.arange(count), refine=True)]
            return [ward_hierarchy(z, np.arange(n)).cut(count)]
        edges, z = self.edges, self.z_for(count)
        ncut, ward, modular = self.ncut.cut(count), self.ward.cut(count), self._modular(count)
        linked = edges if count > MOST_SPECTRAL else None
        if self._is_spectral(count):
            fourth, fifth = lloyd(z, _pivoted(z, count, ward)), lloyd(z, ward)
        else:
            fourth = lloyd(z, modular, linked)
            fifth = refine(edges, lloyd(z, ward, linked), 1, keep_count=True)
        # At a resolution of 0 an object joins most of its links, so small clusters stay small.
        trees = (refine(edges, cut, 0, keep_count=True) for cut in (self.paris.cut(count), ncut))
        return [*trees, modular, fourth, fifth, lloyd(z, ncut, linked)]

    def gaps(self) -> np.ndarray:
        """Return, by count, the log of how much denser Paris's next cut is than its last."""
        volumes = np.bincount(self.paris.leaves, self.edges.sum(axis=1)) + 1e-12
        inside = np.bincount(self.paris.leaves, inside_weights(self.edges, self.paris.leaves))
        densities = np.append(-self.paris.tree.costs[::-1], np.median(inside / volumes**2) / 2)
        return np.append([0, 0], np.diff(np.log(densities * volumes.sum() + 3 * _TIE)))

    def _is_spectral(self, count: int) -> bool:
        """Eigenvectors say nothing of how to join the components of the graph."""
        values = self.basis.values
        return count <= MOST_SPECTRAL and count < len(values) and values[count] > 0

    def _modular(self, count: int) -> np.ndarray:
        """Merge Louvain's communities in the second graph, at the least resolution with enough."""
        graph = self.coarse
        for resolution in self._resolutions:
            if resolution not in self._louvain:
                found = louvain(graph, resolution)
                self._louvain[resolution] = graph_hierarchy(
                    graph, found, self.coordinates, by_density=True
                )
            if self._louvain[resolution].size >= count:
                return refine(
                    graph, self._louvain[resolution].cut(count), resolution, keep_count=True
                )
        return refine(graph, self.ward.cut(count), resolution, keep_count=True)


def reweighted(edges: sp.csr_array, rng: np.random.Generator) -> sp.csr_array:
    """Resample the links, by the Bayesian bootstrap."""
    upper = sp.csr_array(sp.triu(edges, 1))
    upper.data = upper.data * rng.standard_exponential(upper.nnz, np.float32)
    return _compact(upper + upper.T)


def graph_hierarchy(
    edges: sp.csr_array, leaves: np.ndarray, coordinates: np.ndarray, *, by_density: bool
) -> Hierarchy:
    """Merge the leaves by their links, and where they have none, by their coordinates."""
    count = leaves.max() + 1
    require_memory(16 * count**2, f"A tree of {count} communities", "lower max_landmarks")
    links, means = quotient(edges, leaves).tocoo(), mean_directions(coordinates, leaves)
    volumes = np.bincount(links.row, links.data, count) + 1e-9
    weighted = np.column_stack([np.ones(count), means]) * volumes[:, None]
    sums = (weighted * (_TIE / 2 / volumes.sum())) @ weighted.T
    sums[links.row, links.col] += links.data
    return Hierarchy(leaves, agglomerate(sums, volumes, by_density))


def ward_hierarchy(z: np.ndarray, leaves: np.ndarray) -> Hierarchy:
    """Merge the leaves by Ward's method."""
    sums = cluster_sums(z, leaves).astype(float)
    return Hierarchy(leaves, agglomerate(sums @ sums.T, np.bincount(leaves), by_density=False))


def _compact(edges: sp.csr_array) -> sp.csr_array:
    """Store a graph in the types that the kernels take, so that no call has to convert it."""
    parts = (
        edges.data.astype(np.float32),
        edges.indices.astype(np.intc),
        edges.indptr.astype(np.intc),
    )
    return sp.csr_array(parts, edges.shape)


def walk(edges: sp.csr_array) -> sp.csr_array:
    """Return the matrix of one step of a random walk."""
    return sp.csr_array(
        sp.diags_array(1 / np.maximum(edges.sum(axis=1), 1e-9)) @ edges, dtype=np.float32
    )


def _coordinates(learned: Learned, basis: Basis) -> np.ndarray:
    """Return the leading principal components of the views, or else of short walks on the graph."""
    found, features = basis.components, learned.features
    if not features.views:
        step, start = walk(learned.graph.edges), random_start(features.n_landmarks, _WALKS)
        found = leading_components(
            Rows.of(unit_rows(step @ (step @ (step @ start)))), basis.vectors
        )
    elif not learned.settings.departures.regression:
        found = leading_components(features.joint, basis.vectors)
    coordinates = found.scores * np.sqrt(found.variances)
    return (
        np.ascontiguousarray(coordinates)
        if coordinates.size
        else np.ones((features.n_landmarks, 1), np.float32)
    )


def _neighbor_graph(coordinates: np.ndarray, k: int, n_threads: int) -> sp.csr_array:
    """Link neighbours in the leading components, which pool evidence that is spread thinly."""
    n, rows = len(coordinates), Rows.of(unit_rows(coordinates[:, :_COARSE_COMPONENTS]))
    near = most_similar(rows, rows, min(k, max(n // 5, 1)), n_threads, in_pool=True)[0]
    links = weighted_links(near, np.ones(near.shape), n)
    return _compact(links + links.T)


def _pivoted(z: np.ndarray, count: int, otherwise: np.ndarray) -> np.ndarray:
    """Join each row to the nearest of `count` rows that are as unlike each other as can be."""
    # The lengths are 1 or 0. As computed, their rounding would choose the first pivot.
    left, directions, pivots = z.any(axis=1) * 1.0, np.empty((0, z.shape[1]), z.dtype), []
    for _ in range(count):  # QR with pivoting, stopped early
        pivots.append(left.argmax())
        direction = unit_rows(z[pivots[-1:]] - z[pivots[-1:]] @ directions.T @ directions)
        left, directions = left - (z @ direction[0]) ** 2, np.vstack([directions, direction])
    labels = nearest_two(z, z[pivots])[0]
    return labels if len(np.unique(labels)) == count else otherwise
