"""Learn W, the one graph that all views share."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse as sp

from .._features import Features, Order, bytes_for_scaling
from .._input import Matrix, Views
from .._params import Params
from .._utils import (
    CellIndex,
    ConvergenceWarning,
    ExactIndex,
    Rows,
    greatest_entries,
    in_threads,
    leaves_of,
    progress_bar,
    require_memory,
    row_shares,
    side_by_side,
    single_blas,
    warn,
)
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

_BYTES_PER_AXIS = 1200  # for a sparse column that is in use: a few copies of its loadings
_COARSENESS = 4  # of cells, beside leaves, which are so many that to rank them would be slow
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
    def of(
        cls, links: sp.csr_array, features: Features, params: Params, n_threads: int = 1
    ) -> "Graph":
        """Derive the other two forms from the links."""
        among = links[: features.n_landmarks]
        if params.preset == "default" and features.views and among.nnz:
            among = discount_long_links(among, features.packed(n_threads), n_threads)
        transitions = row_shares(among)
        return cls(links, transitions, sp.csr_array((transitions + transitions.T) / 2))


@dataclass(frozen=True, eq=False)
class Learned:
    """The graph, with what it was learned from and how the solver fared."""

    params: Params
    order: Order
    features: Features
    graph: Graph
    view_weights: np.ndarray
    trace: np.ndarray
    converged: bool

    @cached_property
    def index(self) -> CellIndex | ExactIndex:
        """The index in which other objects find their neighbours among the landmarks."""
        features = self.features
        is_unscaled = any(view.scaler.kind == "none" for view in features.views)
        is_dense = not features.joint.sparse.shape[1]
        if features.n_landmarks == self.params.max_landmarks and is_dense and not is_unscaled:
            cells = leaves_of(self.graph.edges, _COARSENESS)
            if cells.max() >= _FEWEST_CELLS:
                return CellIndex(features.joint, cells)
        return ExactIndex(features.joint)

    @cached_property
    def landmark_of_row(self) -> np.ndarray:
        """The landmark that each row is, or draws on most; -1 for a row with no data."""
        m = self.features.n_landmarks
        nearest = greatest_entries(self.graph.links, 1)[0][m:, 0]
        return np.concatenate([np.arange(m), nearest, [-1]])[self.order.positions]

    @property
    def rows_per_landmark(self) -> np.ndarray:
        """How many of the user's rows each landmark stands for."""
        return np.bincount(self.landmark_of_row + 1)[1:]

    def of_landmarks(self) -> "Learned":
        """Return all that new objects need: the landmarks alone, and nothing that is cached."""
        m = self.features.n_landmarks
        features = self.features.among(np.arange(m), m, 1)
        graph = replace(self.graph, links=self.graph.links[:m])
        return replace(self, order=self.order.first(m), features=features, graph=graph)


def learn_graph(
    features: Features,
    order: Order,
    params: Params,
    n_threads: int,
    progress: bool | None,
    near: np.ndarray | None = None,
) -> Learned:
    """Reconstruct the landmarks from those `near` them, and then the other objects likewise."""
    near = candidates(features, params, n_threads, progress) if near is None else near
    features = with_dimension_term(features, params, n_threads)
    solved = reconstruct_landmarks(features, near, params, n_threads, progress)
    if not solved.converged:
        message = "the affinity did not converge: raise ridge, or do not learn the view weights"
        warn(message, ConvergenceWarning)
    if params.weighting == "learned":
        features = replace(features, weights=solved.shares)
    graph = Graph.of(solved.graph, features, params, n_threads)
    measured = features.measured
    weights = measured.in_given_order(measured.weights if features.removal else solved.view_weights)
    learned = Learned(params, order, features, graph, weights, solved.trace, solved.converged)
    if not (others := batches(features.n_landmarks, len(order.rows))):
        return learned
    found = in_threads(
        lambda batch: reconstruct_others(learned, features.rows(batch)), others, n_threads
    )
    links = sp.vstack([graph.links, *progress_bar(found, "Other objects", progress, len(others))])
    return replace(learned, graph=replace(graph, links=sp.csr_array(links)))


def reconstruct_others(learned: Learned, views: Sequence[Rows]) -> sp.csr_array:
    """Return the rows of W for objects that are not landmarks, on one thread."""
    features = learned.features
    near = learned.index.query(side_by_side(views, features.weights), learned.params.n_neighbors)
    return reconstruct_from(views, features, near, learned.params)


def given_graph(matrix: Matrix, kind: str, params: Params) -> Learned:
    """Take a user's own "affinity" or "distances" for the graph."""
    links, order = ordered_graph(matrix, kind, params)
    features = Features((), np.empty(0), len(order.rows), False)
    graph = Graph.of(links, features, params)
    return Learned(params, order, features, graph, np.empty(0), np.empty(0), True)


def learn_grid(
    learned: Learned, penalties: Iterable[tuple[float, float]], n_threads: int
) -> Iterator[Learned]:
    """Learn the graph again for each (alpha, beta), on one search for neighbours."""
    if not (features := learned.features).views:
        raise ValueError("alpha and beta have no effect on a precomputed matrix")
    each = [learned.params.updated(alpha=alpha, beta=beta) for alpha, beta in penalties]
    if learned.params.weighting == "learned":  # start from equal weights, as at first
        features = replace(
            features, weights=(features.weights > 0) / np.count_nonzero(features.weights)
        )
    with single_blas():
        near = candidates(features, learned.params, n_threads, False)
    for params in each:
        with single_blas():
            again = learn_graph(features, learned.order, params, n_threads, False, near)
        yield again


def require_room_for_graph(given: Views, params: Params) -> None:
    """Refuse views whose scaled copies, or whose neighbourhoods, cannot fit."""
    n, columns = len(given.present), sum(matrix.shape[1] for matrix in given.matrices)
    what = f"The affinity of {n} objects in {columns} columns"
    require_memory(bytes_for_graph(given, params), what, "use fewer objects, columns or neighbours")
    require_room_for_grams(n, len(given.names), params)


def bytes_for_graph(given: Views, params: Params) -> float:
    """Estimate the most memory that the scaled views and their graph take at once."""
    n = len(given.present)
    # The landmarks of several views are also held side by side, and searched so.
    joined = min(params.max_landmarks or n, n) / n * (len(given.matrices) > 1)
    dense = sum(matrix.size for matrix in given.matrices if not sp.issparse(matrix))
    links = n * (100 + 32 * min(params.n_neighbors, n))
    filled = sum(min(x.shape[1], x.nnz) for x in given.matrices if isinstance(x, sp.csr_array))
    axes = _BYTES_PER_AXIS * filled
    return bytes_for_scaling(given.matrices) + 8 * joined * dense + links + axes
