"""Learn W, the one graph that all views share."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse as sp

from .._linalg import Cells, Rows, cells_of, most_similar, row_shares, side_by_side
from .._runtime import (
    ConvergenceWarning,
    in_threads,
    progress_bar,
    require_memory,
    single_blas,
    warn,
)
from .._settings import Settings, override
from .._views import Matrix, Order, Space, Views, bytes_for_scaling
from .batching import batches
from .dimensions import with_dimension_term
from .long_links import discount_long_links
from .precomputed import ordered_graph
from .reconstruction import (
    candidates,
    reconstruct_from,
    reconstruct_landmarks,
    require_room_for_grams,
)

_FEWEST_CELLS = 32  # with fewer, to visit only some saves little


@dataclass(frozen=True, eq=False)
class Graph:
    """W, in three forms.

    `links` leads from every distinct object to the landmarks. `transitions` is its part among the
    landmarks, with rows that sum to 1, and `edges` is that, symmetrised.
    """

    links: sp.csr_array
    transitions: sp.csr_array
    edges: sp.csr_array

    @classmethod
    def of(cls, links: sp.csr_array, space: Space, settings: Settings) -> "Graph":
        """Derive the other two forms from the links."""
        among = links[: space.n_landmarks]
        if settings.departures.long_link_discount and space.views and among.nnz:
            among = discount_long_links(among, space.joint)
        transitions = row_shares(among)
        return cls(links, transitions, sp.csr_array((transitions + transitions.T) / 2))


@dataclass(frozen=True, eq=False)
class Learned:
    """The graph, with what it was learned from and how the solver fared."""

    settings: Settings
    order: Order
    space: Space
    graph: Graph
    view_weights: np.ndarray
    trace: np.ndarray
    converged: bool

    @cached_property
    def cells(self) -> Cells | None:
        """The landmarks by their small communities, if there are enough to search only a few."""
        space, settings = self.space, self.settings
        is_unscaled = any(view.scaler.kind == "none" for view in space.views)
        if (
            space.n_landmarks != settings.max_landmarks
            or space.joint.sparse.shape[1]
            or is_unscaled
        ):
            return None
        cells = cells_of(self.graph.edges)
        is_worthwhile = cells.max() >= _FEWEST_CELLS
        return Cells(space.joint, cells) if is_worthwhile else None

    def of_landmarks(self) -> "Learned":
        """Return all that new objects need: the landmarks alone, and nothing that is cached."""
        m = self.space.n_landmarks
        space = self.space.among(np.arange(m), m, 1)
        graph = replace(self.graph, links=self.graph.links[:m])
        return replace(self, order=self.order.first(m), space=space, graph=graph)


def learn_graph(
    space: Space,
    order: Order,
    settings: Settings,
    n_threads: int,
    progress: bool | None,
    near: np.ndarray | None = None,
) -> Learned:
    """Reconstruct the landmarks from those `near` them, and then the other objects likewise."""
    near = candidates(space, settings, n_threads, progress) if near is None else near
    space = with_dimension_term(space, settings, n_threads)
    solved = reconstruct_landmarks(space, near, settings, n_threads, progress)
    if not solved.converged:
        message = "the affinity did not converge: raise ridge, or do not learn the view weights"
        warn(message, ConvergenceWarning)
    if settings.weighting == "learned":
        space = replace(space, weights=solved.shares)
    graph, weights = (
        Graph.of(solved.graph, space, settings),
        space.in_given_order(solved.view_weights),
    )
    learned = Learned(settings, order, space, graph, weights, solved.trace, solved.converged)
    if not (others := batches(space.n_landmarks, len(order.rows))):
        return learned
    found = in_threads(
        lambda batch: reconstruct_others(learned, space.rows(batch)), others, n_threads
    )
    links = sp.vstack([graph.links, *progress_bar(found, "Other objects", progress, len(others))])
    return replace(learned, graph=replace(graph, links=sp.csr_array(links)))


def reconstruct_others(learned: Learned, views: Sequence[Rows]) -> sp.csr_array:
    """Return the rows of W for objects that are not landmarks, on one thread."""
    space, cells, k = learned.space, learned.cells, learned.settings.n_neighbors
    joint = side_by_side(views, space.weights)
    near = cells.most_similar(joint, k) if cells else most_similar(joint, space.joint, k, 1)[0]
    return reconstruct_from(views, space, near, learned.settings)


def given_graph(matrix: Matrix, kind: str, settings: Settings) -> Learned:
    """Take a user's own "affinity" or "distances" for the graph."""
    links, order = ordered_graph(matrix, kind, settings)
    space = Space((), np.empty(0), len(order.rows), False)
    graph = Graph.of(links, space, settings)
    return Learned(settings, order, space, graph, np.empty(0), np.empty(0), True)


def learn_grid(
    learned: Learned, penalties: Iterable[tuple[float, float]], n_threads: int
) -> Iterator[Learned]:
    """Learn the graph again for each (alpha, beta), on one search for neighbours."""
    if not (space := learned.space).views:
        raise ValueError("alpha and beta have no effect on a precomputed matrix")
    each = [override(learned.settings, alpha=alpha, beta=beta) for alpha, beta in penalties]
    if learned.settings.weighting == "learned":  # start from equal weights, as at first
        space = replace(space, weights=(space.weights > 0) / np.count_nonzero(space.weights))
    with single_blas():
        near = candidates(space, learned.settings, n_threads, False)
    for settings in each:
        with single_blas():
            again = learn_graph(space, learned.order, settings, n_threads, False, near)
        yield again


def require_room_for_graph(given: Views, settings: Settings) -> None:
    """Refuse views whose scaled copies, or whose neighbourhoods, cannot fit."""
    n, columns = len(given.present), sum(matrix.shape[1] for matrix in given.matrices)
    what = f"The affinity of {n} objects in {columns} columns"
    require_memory(
        bytes_for_graph(given, settings), what, "use fewer objects, columns or neighbours"
    )
    require_room_for_grams(n, len(given.names), settings)


def bytes_for_graph(given: Views, settings: Settings) -> float:
    """Estimate the most memory that the scaled views and their graph take at once."""
    n = len(given.present)
    # The landmarks of several views are also held side by side, and searched so.
    joined = min(settings.max_landmarks or n, n) / n * (len(given.matrices) > 1)
    dense = sum(matrix.size for matrix in given.matrices if not sp.issparse(matrix))
    links = n * (100 + 32 * min(settings.n_neighbors, n))
    return bytes_for_scaling(given.matrices) + 8 * joined * dense + links
