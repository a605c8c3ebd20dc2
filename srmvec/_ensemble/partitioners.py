"""Unlike ways to divide a graph's objects into a given number of clusters.

They start from a graph and from coordinates, and ask neither where it came from. No partitioner
draws a random number. Each depends a little on the order of the objects, through the small
communities that are its tree's leaves, so the trees are grown from three sets of leaves.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse as sp

from .._utils import (
    Rows,
    Tree,
    compact,
    gram,
    graph_tree,
    inner_threads,
    k_means,
    leaves_of,
    lowest_eigenpairs,
    nearest_centers,
    neighbors_of,
    refine,
    require_memory,
    tall_product,
    two_at_a_time,
    unit_rows,
    ward_tree,
    weighted_links,
)

MOST_SPECTRAL = 24  # clusters that the eigenvectors always serve, at two each
_FADE = 4  # the power by which eigenvectors beyond the count lose their weight
_NEGLIGIBLE = 0.01  # the weight of an eigenvector that is left out
_BYTES_PER_ENTRY = 64  # of the eigenvectors, while they are found
_COMPONENTS_PER_CLUSTER = 5  # that the regression may use
_RIDGE = 0.3  # of the regression, as a share of the first variance that the clusters do not need
_CURVED = 0.04  # the eigenvalue beyond the clusters' own, below which they count as curves
_SECOND_COMPONENTS = 40  # in which the second graph finds its neighbours
_LEAST_OBJECTS_PER_NEIGHBOR = 5  # or a small cluster's neighbours would mostly be in others
_MOST_SINGLE_LEAVES = 4000  # objects, for a tree over them all


class Spectrum(NamedTuple):
    """The lowest eigenvalues of W's normalised Laplacian, and their eigenvectors as columns."""

    values: np.ndarray
    vectors: np.ndarray


class Forest(NamedTuple):
    """Three graphs of the same objects, trees over them, and rows for k-means.

    Attributes
    ----------
    edges, second, joint
        W symmetrised; the graph of neighbours in the coordinates; and the sum of the two.
    coordinates, embedding, spectrum
        Principal components; the same averaged over W, as unit rows; and W's lowest eigenpairs.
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
    spectrum: Spectrum
    density: Tree
    joint_density: Tree
    second_cut: Tree
    joint_cut: Tree
    ward: Tree
    second_ward: Tree

    @property
    def most_clusters(self) -> int:
        """The greatest count that some tree can be cut at."""
        return max(self.density.n_leaves, self.second_cut.n_leaves, self.joint_cut.n_leaves)


def grow_forest(
    edges: sp.csr_array,
    coordinates: np.ndarray,
    embedding: np.ndarray,
    find_spectrum: Callable[[], Spectrum],
    find_second: Callable[[], sp.csr_array],
    n_threads: int,
) -> Forest:
    """Build all that the partitions of different counts share."""
    edges = compact(edges)

    def grow_first() -> tuple[Tree, Tree]:
        leaves = leaves_of(edges)
        density = graph_tree(edges, leaves, coordinates, by_density=True)
        return density, ward_tree(coordinates, leaves)

    def grow_second() -> tuple[Tree, Tree]:
        leaves = leaves_of(second)
        cut = graph_tree(second, leaves, coordinates, by_density=False)
        return cut, ward_tree(coordinates, leaves)

    def grow_joint() -> list[Tree]:
        leaves = leaves_of(joint)
        return [graph_tree(joint, leaves, coordinates, by_density=rule) for rule in (True, False)]

    spectrum, second, (density, ward) = two_at_a_time(
        [find_spectrum, find_second, grow_first], n_threads
    )
    joint = compact(edges + second)
    (joint_density, joint_cut), (second_cut, second_ward) = two_at_a_time(
        [grow_joint, grow_second], n_threads
    )
    trees = density, joint_density, second_cut, joint_cut, ward, second_ward
    return Forest(edges, second, joint, coordinates, embedding, spectrum, *trees)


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
    # k-means suits clusters that overlap.
    z = rows_for(forest, count)
    if z is forest.embedding:
        # A cut into many leaves some clusters far too large, and k-means cannot split them.
        starts = [density, forest.ward.cut(count), forest.second_ward.cut(count)]
        return by_links + [k_means(z, start, edges=forest.edges) for start in starts]
    starts = [density, second_cut, nearest_centers(z, _pivots(z, count, forest.edges))]
    by_means = [k_means(z, start) for start in starts]
    return [*by_links, *by_means, k_means(forest.embedding, forest.second_ward.cut(count))]


def rows_for(forest: Forest, count: int) -> np.ndarray:
    """Return unit rows in which so many clusters are compact.

    These are W's eigenvectors, plus their ridge regression on the coordinates. The graph follows
    any shape, and the regression pools evidence that is spread too thinly for neighbours to show,
    as in text. It fades where walks mix slowly, as they do along a curve.
    """
    values = forest.spectrum.values
    # The eigenvectors cannot join the components of a graph.
    if count > min(MOST_SPECTRAL, len(values) - 1) or not values[count]:
        return forest.embedding
    z = diffusion_rows(forest.spectrum, count)
    x = np.ascontiguousarray(forest.coordinates[:, : _COMPONENTS_PER_CLUSTER * count])
    variances = np.einsum("ij,ij->j", x, x)
    ridge = _RIDGE * variances[count - 1 : count].sum()
    mixing = min(values[count] / _CURVED, 1) ** 2
    slopes = gram(x, z) * (mixing / (variances + ridge))[:, None]
    return unit_rows(z + tall_product(x, slopes.astype(np.float32)))


def spectrum_of(edges: sp.csr_array, count: int, n_threads: int) -> Spectrum:
    """Return enough eigenpairs for so many clusters."""
    n = edges.shape[0]
    size = min(2 * max(MOST_SPECTRAL, count), n)
    what = f"Embedding {n} objects for {count} clusters"
    remedy = "ask for fewer clusters, or lower max_landmarks"
    require_memory(_BYTES_PER_ENTRY * n * size, what, remedy)
    return Spectrum(*lowest_eigenpairs(edges, size, n_threads))


def diffusion_rows(spectrum: Spectrum, count: int) -> np.ndarray:
    """Weigh the eigenvectors so that about `count` of them count, and make the rows unit."""
    values = spectrum.values
    last = max(min(count, len(values) - 1), 1)
    cutoff = max(values[last - 1 : last + 1].mean(), 1e-6)
    weights = (1 / (1 + (values / cutoff) ** _FADE)).astype(np.float32)
    kept = np.count_nonzero(weights > _NEGLIGIBLE)
    return unit_rows(spectrum.vectors[:, :kept] * weights[:kept])


def walk(edges: sp.csr_array) -> sp.csr_array:
    """Return the matrix of one step of a random walk."""
    volumes = np.maximum(edges.sum(axis=1), 1e-9)
    return sp.csr_array(sp.diags_array(1 / volumes) @ edges, dtype=np.float32)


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
    near = neighbors_of(Rows.of(z), z, stride * k, inner_threads(n_threads))[
        :, stride - 1 :: stride
    ]
    links = weighted_links(near, np.full(near.shape, 1 / k), n)
    return compact((links + links.T) / 2)


def _pivots(z: np.ndarray, count: int, edges: sp.csr_array) -> np.ndarray:
    """Choose rows one by one, each furthest from the span of those before: QR with pivoting."""
    # The rows are all as long, so the first is that of the best linked object.
    pivots = [edges.sum(axis=1).argmax()]
    remaining = z.any(axis=1) * 1.0
    directions = np.empty((0, z.shape[1]), z.dtype)
    while len(pivots) < count:
        pivot = z[pivots[-1:]]
        direction = unit_rows(pivot - pivot @ directions.T @ directions)
        directions = np.vstack([directions, direction])
        remaining -= (z @ direction[0]) ** 2
        remaining[pivots] = -np.inf
        pivots.append(remaining.argmax())
    return np.array(pivots)


def _finer_than_leaves(z: np.ndarray, count: int) -> np.ndarray:
    if len(z) > _MOST_SINGLE_LEAVES:
        return k_means(z, nearest_centers(z, np.arange(count)))
    return ward_tree(z, np.arange(len(z))).cut(count)
