"""Learn W, the one graph that all views share."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse as sp

from .._linalg import row_shares
from .._runtime import ConvergenceWarning, progress_bar, require_memory, single_blas, warn
from .._settings import Settings, override
from .._views import Matrix, Order, Space, Views
from .dimensions import with_dimension_term
from .long_links import discount_long_links
from .precomputed import ordered_graph
from .reconstruction import (
    candidates,
    reconstruct_landmarks,
    reconstruct_others,
    require_room_for_grams,
)

BATCH = 1 << 14  # objects that are reconstructed from the landmarks at a time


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
    links, others = [solved.graph], range(space.n_landmarks, len(order.rows), BATCH)
    for first in progress_bar(others, "Other objects", progress):
        batch = space.rows(slice(first, first + BATCH))
        links.append(reconstruct_others(batch, space, settings, n_threads))
    graph = Graph.of(sp.csr_array(sp.vstack(links)), space, settings)
    weights = space.in_given_order(solved.view_weights)
    return Learned(settings, order, space, graph, weights, solved.trace, solved.converged)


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
    n = len(given.present)
    entries = sum(m.size * (1 + sp.issparse(m)) for m in given.matrices)
    columns = sum(m.shape[1] for m in given.matrices)  # scaling keeps figures for empty ones too
    need = 8 * entries + 64 * columns + n * (100 + 32 * min(settings.n_neighbors, n))
    what = f"The affinity of {n} objects in {columns} columns"
    require_memory(need, what, "use fewer objects, columns or neighbours")
    require_room_for_grams(n, len(given.names), settings)
