"""What the partitioners share. Nothing in it depends on a count."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse as sp

from .._graph import Learned
from .._utils import Components, inner_threads, leaves_of, two_at_a_time
from .diffusion import Spectrum
from .graphs import bootstrapped, compact, second_graph, smoothed, walk
from .trees import Hierarchy, density_gaps, graph_hierarchy, ward_hierarchy


class Sources(NamedTuple):
    """Two graphs of the landmarks, their coordinates, and trees over them.

    Attributes
    ----------
    edges, step, spectrum
        W symmetrised, one step of a walk on it, and its lowest eigenpairs.
    coordinates, smoothed, components
        The leading components; the same averaged over W, as unit rows; and those that the
        eigenvectors are regressed on, if any.
    second
        The graph of neighbours in the coordinates.
    density_tree, cut_tree, second_tree
        Trees by the density of W's links, and by normalised cuts of a resampled W and of the second
        graph.
    ward_tree, second_ward_tree
        Trees by Ward's method on the coordinates, from the leaves of either graph.
    density_gaps
        By count, how much denser the links of the first tree's next cut are than those of its last.
    """

    edges: sp.csr_array
    step: sp.csr_array
    spectrum: Spectrum
    coordinates: np.ndarray
    smoothed: np.ndarray
    components: Components | None
    second: sp.csr_array
    density_tree: Hierarchy
    cut_tree: Hierarchy
    second_tree: Hierarchy
    ward_tree: Hierarchy
    second_ward_tree: Hierarchy
    density_gaps: np.ndarray

    @property
    def most_clusters(self) -> int:
        """The greatest count that some tree can be cut at."""
        return max(self.density_tree.size, self.cut_tree.size, self.second_tree.size)


def gather_sources(
    learned: Learned,
    coordinates: np.ndarray,
    find_spectrum: Callable[[], Spectrum],
    n_threads: int,
) -> Sources:
    """Build the trees, each from links of its own, so that they agree only on what is real."""
    params = learned.params
    edges = compact(learned.graph.edges)
    step = walk(edges)

    def tree_of(graph: sp.csr_array, by_density: bool = False) -> Hierarchy:
        return graph_hierarchy(graph, leaves_of(graph), coordinates, by_density=by_density)

    def second_with_trees() -> tuple[sp.csr_array, Hierarchy, Hierarchy]:
        graph = second_graph(coordinates, params.n_neighbors, inner_threads(n_threads))
        tree = tree_of(graph)
        return graph, tree, ward_hierarchy(coordinates, tree.leaves)

    def density_and_ward_trees() -> tuple[Hierarchy, Hierarchy]:
        tree = tree_of(edges, by_density=True)
        return tree, ward_hierarchy(coordinates, tree.leaves)

    def resampled_tree() -> Hierarchy:
        return tree_of(bootstrapped(edges, np.random.default_rng(params.random_state)))

    calls = find_spectrum, second_with_trees, density_and_ward_trees, resampled_tree
    found = two_at_a_time([*calls, lambda: smoothed(coordinates, step)], n_threads)
    spectrum, of_second, (density_tree, ward_tree), cut_tree, smooth = found
    second, second_tree, second_ward_tree = of_second
    is_regressed = learned.features.views
    return Sources(
        edges=edges,
        step=step,
        spectrum=spectrum,
        coordinates=coordinates,
        smoothed=smooth,
        components=learned.features.components() if is_regressed else None,
        second=second,
        density_tree=density_tree,
        cut_tree=cut_tree,
        second_tree=second_tree,
        ward_tree=ward_tree,
        second_ward_tree=second_ward_tree,
        density_gaps=density_gaps(edges, density_tree),
    )
