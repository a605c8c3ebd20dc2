"""Unlike ways to divide a graph's objects into a given number of clusters.

They start from a graph and from coordinates, and ask neither where it came from. No partitioner
draws a random number. Each depends a little on the order of the objects, through the small
communities that are its tree's leaves, so the trees are grown from three sets of leaves.
"""

from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy import sparse as sp

from .._utils import (
    Rows,
    Tree,
    gram,
    graph_tree,
    inner_threads,
    k_means,
    leaves_of,
    lowest_eigenpairs,
    nearest_centers,
    neighbors_of,
    refine,
    row_shares,
    tall_product,
    two_at_a_time,
    unit_rows,
    ward_tree,
    weighted_links,
)

MOST_SPECTRAL = 24  # clusters that the eigenvectors serve, at two each
_FADE = 4  # the power by which eigenvectors beyond the count lose their weight
_NEGLIGIBLE = 0.01  # the weight of an eigenvector that is left out
_COMPONENTS_PER_CLUSTER = 5  # that the regression may use
_RIDGE = 0.3  # of the regression, as a share of the first variance that the clusters do not need
_CURVED = 0.04  # the eigenvalue beyond the clusters' own, below which they count as curves
_SECOND_COMPONENTS = 40  # in which the second graph finds its neighbours
_LEAST_OBJECTS_PER_NEIGHBOR = 5  # or a small cluster's neighbours would mostly be in others
_MOST_SINGLE_LEAVES = 4000  # objects, for a tree over them all


class Forest(NamedTuple):
    """Three graphs of the same objects, trees over them, and rows for k-means.

    Attributes
    ----------
    edges, second, joint
        W symmetrised; the graph of neighbours in the coordinates; and the sum of the two.
    coordinates, embedding
        Principal components; and the same averaged over W, as unit rows.
    eigenvalues, eigenvectors
        The lowest of W's normalised Laplacian.
    density, joint_density
        Trees by the density of the links, which suit curves and clusters of unequal size.
    second_cut, joint_cut
        Trees by normalised cuts, which suit text.
    ward, second_ward
        Trees by Ward's method on the coordinates, which suit many round clusters.
    """

    edges: sp.csr_array
    second: sp.csr_array
    joint: sp.csr_array
    coordinates: np.ndarray
    embedding: np.ndarray
    eigenvalues: np.ndarray
    eigenvectors: np.ndarray
    joint_density: Tree
    joint_cut: Tree
    density: Tree
    ward: Tree
    second_cut: Tree
    second_ward: Tree

    @property
    def most_clusters(self) -> int:
        """The greatest count that some tree can be cut at."""
        return max(self.density.n_leaves, self.second_cut.n_leaves, self.joint_cut.n_leaves)


def grow_forest(
    edges: sp.csr_array,
    coordinates: np.ndarray,
    embedding: np.ndarray,
    find_second: Callable[[], sp.csr_array],
    n_threads: int,
) -> Forest:
    """Build all that the partitions of different counts share."""
    edges = edges.astype(np.float32)

    def grow(graph: sp.csr_array, by_density: bool) -> tuple[Tree, Tree]:
        """Grow a graph's two trees, in the order of the forest's fields."""
        leaves = leaves_of(graph)
        tree = graph_tree(graph, leaves, coordinates, by_density=by_density)
        if graph is joint:
            return tree, graph_tree(graph, leaves, coordinates, by_density=False)
        return tree, ward_tree(coordinates, leaves)

    find_eigenpairs = partial(lowest_eigenpairs, edges, 2 * MOST_SPECTRAL, inner_threads(n_threads))
    eigenpairs, second = two_at_a_time([find_eigenpairs, find_second], n_threads)
    joint = edges + second
    growing = partial(grow, joint, True), partial(grow, edges, True), partial(grow, second, False)
    trees = chain(*two_at_a_time(growing, n_threads))
    return Forest(edges, second, joint, coordinates, embedding, *eigenpairs, *trees)


def partitions_into(forest: Forest, count: int) -> list[np.ndarray]:
    """Return each partitioner's labels. One may find fewer clusters, but never more."""
    if count > forest.most_clusters:
        return [_finer_than_leaves(forest.embedding, count)]
    density = forest.density.cut(count)
    second_cut = forest.second_cut.cut(count)
    # At a resolution of 0 an object joins the cluster of most of its links, however small that is.
    by_links = [
        refine(forest.edges, density, 0, keep_count=True),
        refine(forest.joint, forest.joint_density.cut(count), 0, keep_count=True),
        refine(forest.joint, forest.joint_cut.cut(count), 1, keep_count=True),
        refine(forest.second, second_cut, 1, keep_count=True),
    ]
    # k-means suits clusters that overlap. Among many it starts from both of Ward's trees, since a
    # normalised cut leaves some far too large; and an object joins only one that it links to.
    z = rows_for(forest, count)
    is_many = count > MOST_SPECTRAL
    second_start = forest.second_ward.cut(count) if is_many else second_cut
    starts = density, second_start, forest.ward.cut(count)
    edges = forest.edges if is_many else None
    return by_links + [k_means(z, start, edges=edges) for start in starts]


def rows_for(forest: Forest, count: int) -> np.ndarray:
    """Return unit rows in which so many clusters are compact."""
    given = forest.eigenvalues, forest.eigenvectors, forest.coordinates
    z = spectral_rows(*given, count) if count <= MOST_SPECTRAL else None
    return forest.embedding if z is None else z


def spectral_rows(
    values: np.ndarray, vectors: np.ndarray, coordinates: np.ndarray, count: int
) -> np.ndarray | None:
    """Return W's eigenvectors, faded beyond the count, plus their regression on the coordinates.

    The graph follows any shape, and the regression pools evidence that is spread too thinly for
    neighbours to show, as in text. It fades where walks mix slowly, as along a curve. The result is
    None if W has more components than that, since the eigenvectors cannot join them.
    """
    if count >= len(values) or not values[count]:
        return None
    weights = 1 / (1 + (values / values[count - 1 : count + 1].mean()) ** _FADE)
    weights = weights[weights > _NEGLIGIBLE].astype(np.float32)
    z = unit_rows(vectors[:, : len(weights)] * weights)
    x = coordinates[:, : _COMPONENTS_PER_CLUSTER * count]
    variances = np.einsum("ij,ij->j", x, x)
    ridge = _RIDGE * variances[count - 1 : count].sum()
    mixing = min(values[count] / _CURVED, 1) ** 2
    slopes = gram(x, z) * (mixing / (variances + ridge))[:, None]
    return unit_rows(z + tall_product(x, slopes.astype(np.float32)))


def walk(edges: sp.csr_array) -> sp.csr_array:
    """Return the matrix of one step of a random walk."""
    return row_shares(edges).astype(np.float32)


def smoothed(coordinates: np.ndarray, step: sp.csr_array) -> np.ndarray:
    """Average each object with its neighbours and theirs, and return unit rows."""
    once = step @ coordinates
    return unit_rows(coordinates + once + step @ once)


def second_graph(
    coordinates: np.ndarray, n_neighbors: int, stride: int, n_threads: int
) -> sp.csr_array:
    """Link neighbours in the leading components, which pool evidence that is spread thinly.

    As in W, an object's links weigh 1 on average.
    """
    n = len(coordinates)
    k = min(n_neighbors, max(n // _LEAST_OBJECTS_PER_NEIGHBOR, 1))
    z = unit_rows(coordinates[:, :_SECOND_COMPONENTS])
    near = neighbors_of(Rows.of(z), z, stride * k, inner_threads(n_threads))
    near = near[:, stride - 1 :: stride]
    links = weighted_links(near, np.full(near.shape, 1 / k, np.float32), n)
    return ((links + links.T) / 2).astype(np.float32)


def _finer_than_leaves(z: np.ndarray, count: int) -> np.ndarray:
    if len(z) > _MOST_SINGLE_LEAVES:
        return k_means(z, nearest_centers(z, np.arange(count)))
    return ward_tree(z, np.arange(len(z))).cut(count)
