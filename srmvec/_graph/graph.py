"""Learn W, the one graph that all views share, or make it of a user's own matrix."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse as sp
from scipy.sparse import csgraph

from .._features import (
    Features,
    Order,
    View,
    bytes_for_scaling,
    object_order,
    row_blocks,
)
from .._input import Matrix, Views, check_views
from .._params import Params
from .._utils import (
    CellIndex,
    Components,
    ConvergenceWarning,
    Rows,
    greatest_entries,
    in_threads,
    leaves_of,
    most_similar,
    neighbors_of,
    padded_columns,
    per_entry,
    progress_bar,
    require_memory,
    row_shares,
    side_by_side,
    similarities,
    single_blas,
    unit_rows,
    warn,
    weighted_links,
    with_entries,
)
from .landmarks import batches
from .reconstruction import (
    Pool,
    Rule,
    evidence_of_subspaces,
    joined,
    many_components,
    powers_of,
    reconstruct,
    whitened,
)

GRAPH_KINDS = ("neighbors", "subspaces", "all")

_BYTES_PER_AXIS = 1200  # for a sparse column that is in use: a few copies of its loadings
_BYTES_PER_LINK = 40
_COARSENESS = 4  # of cells, beside leaves, which are so many that to rank them would be slow
_FEWEST_CELLS = 32  # with fewer, to visit only some saves little
_DIMENSION_LINKS = 10  # for each dimension, which keeps their graph sparse however wide the view

_DISCOUNT_POWER = 4
_OWN_SCALE = 3  # times an object's shortest link, within which no link of its own is long
_LOCAL = 0.5  # longer links belong to many dimensions, where all neighbours are about as far

# As shares of the largest distance. A root of a difference in float32 keeps only three digits.
_ROUNDING = 1e-3
_NEGLIGIBLE = 1e-5


@dataclass(frozen=True, eq=False)
class Graph:
    """The sizes of W's weights, in three forms, and the `kind` of W: one of the `GRAPH_KINDS`.

    `links` leads from every distinct object to the landmarks. `transitions` is its part among the
    landmarks, with rows that sum to 1, and `edges` is that, symmetrised. `reason` says why the kind
    was chosen, and is empty if it was given.
    """

    links: sp.csr_array
    transitions: sp.csr_array
    edges: sp.csr_array
    kind: str
    reason: str

    @classmethod
    def of(
        cls,
        links: sp.csr_array,
        features: Features,
        params: Params,
        kind: str = "neighbors",
        reason: str = "",
        n_threads: int = 1,
    ) -> "Graph":
        """Derive the other two forms from the links."""
        among = links[: features.n_landmarks]
        if Rule.of(kind, params).is_local and features.views and among.nnz:
            among = discount_long_links(among, features.joint, n_threads)
        transitions = row_shares(among)
        edges = (transitions + transitions.T) / 2
        return cls(links, transitions, edges, kind, reason)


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

    @property
    def has_geometry(self) -> bool:
        """Whether clusters are near in the features, and not only in the graph."""
        return bool(self.features.views) and self.graph.kind != "subspaces"

    @cached_property
    def whitening(self) -> Components | None:
        """The components that the objects are rebuilt in, or None if it is in the views."""
        return _whitening(self.features, self.graph.kind, self.params, 1)

    @cached_property
    def pool(self) -> Pool:
        """The landmarks as other objects are rebuilt from them."""
        return _pool(self.features, self.whitening)

    @cached_property
    def index(self) -> CellIndex | None:
        """The landmarks' cells, or None if other objects are compared with every landmark."""
        features = self.features
        is_unscaled = any(view.scaler.kind == "none" for view in features.views)
        is_dense = not features.joint.sparse.shape[1]
        if features.n_landmarks == self.params.max_landmarks and is_dense and not is_unscaled:
            cells = leaves_of(self.graph.edges, _COARSENESS)
            if cells.max() >= _FEWEST_CELLS:
                return CellIndex(features.joint, cells)
        return None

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
    """Rebuild the landmarks from one another, and then the other objects from the landmarks.

    `near` may give each landmark's candidates for a graph of neighbours.
    """
    kind, reason = choose_graph(features, params, n_threads)
    rule = Rule.of(kind, params)
    features = _with_dimension_term(features, params, n_threads)
    whitening = _whitening(features, kind, params, n_threads)
    pools = [_pool(features, whitening)]
    if rule.spare > 1:
        rows = pools[0].rows
        k = rule.spare * params.n_neighbors
        near = most_similar(rows, rows, k, n_threads, in_pool=True, absolute=rule.is_signed)[0]
    elif near is None:
        near = candidates(features, params, n_threads, progress)

    used = features.weights > 0
    if params.weighting == "learned":
        pools = [_pool_of(features.views[s], features.n_landmarks) for s in np.flatnonzero(used)]
    solved = reconstruct(pools, near, rule, params, n_threads, progress)
    if not solved.converged:
        message = "the affinity did not converge: raise ridge, or do not learn the view weights"
        warn(message, ConvergenceWarning)
    weights = features.measured.weights.copy()
    if params.weighting == "learned" and not features.removal:
        weights[used] = solved.view_weights
        features = replace(features, weights=powers_of(weights, params))

    links = weighted_links(solved.near, np.abs(solved.w), features.n_landmarks)
    graph = Graph.of(links, features, params, kind, reason, n_threads)
    weights = features.measured.in_given_order(weights)
    learned = Learned(params, order, features, graph, weights, solved.trace, solved.converged)
    if not (others := batches(features.n_landmarks, len(order.rows))):
        return learned
    found = in_threads(
        lambda batch: reconstruct_others(learned, features.rows(batch)), others, n_threads
    )
    links = sp.vstack([links, *progress_bar(found, "Other objects", progress, len(others))])
    return replace(learned, graph=replace(graph, links=sp.csr_array(links)))


def choose_graph(features: Features, params: Params, n_threads: int) -> tuple[str, str]:
    """Return the kind of graph, and why, if the data chose it."""
    if params.graph != "auto":
        return params.graph, ""
    if params.preset == "paper":
        return "all", ""
    if _needs_views(params) or features.link_say:
        return "neighbors", ""
    if evidence := evidence_of_subspaces(features, n_threads):
        return "subspaces", evidence
    return "neighbors", "nothing suggests that the clusters are subspaces"


def candidates(
    features: Features, params: Params, n_threads: int, progress: bool | None
) -> np.ndarray:
    """Return each landmark's most similar others, or one in `stride` of more."""
    stride = features.stride
    k = stride * params.n_neighbors
    projections = features.components(n_threads).projections if params.max_landmarks else None
    near = neighbors_of(features.joint, projections, k, n_threads, progress)
    return np.ascontiguousarray(near[:, stride - 1 :: stride])


def reconstruct_others(learned: Learned, views: Sequence[Rows]) -> sp.csr_array:
    """Return the rows of W for objects that are not landmarks, on one thread."""
    params = learned.params
    pool = learned.pool
    rule = Rule.of(learned.graph.kind, params)
    rows = side_by_side(views, learned.features.weights)
    if learned.whitening:
        rows = whitened(rows, learned.whitening)
    k = rule.spare * params.n_neighbors
    if rule.spare == 1 and learned.index:
        near = learned.index.query(rows, k)
    else:
        near = most_similar(rows, pool.rows, k, 1, absolute=rule.is_signed)[0]
    solved = reconstruct([pool], near, rule, params, 1, others=rows)
    return weighted_links(solved.near, np.abs(solved.w), len(pool.rows))


def given_graph(matrix: Matrix, kind: str, params: Params) -> Learned:
    """Take a user's own "affinity" or "distances" for the graph."""
    everyone = np.ones(matrix.shape[0], dtype=bool)
    if kind == "affinity":
        links = sp.csr_array(matrix if sp.issparse(matrix) else matrix.astype(float))
        links = sp.csr_array(sp.triu(links, 1) + sp.tril(links, -1))
        if len(everyone) > 1 and not links.nnz:
            raise ValueError("the affinity graph links no two objects: it is 0 off the diagonal")
        links.data /= links.data.max(initial=0)
        links.eliminate_zeros()
        order = object_order(_graph_keys(links), everyone, params.random_state)
        links = links[order.rows][:, order.rows].sorted_indices()
    else:
        order = object_order(_distance_keys(matrix), everyone, params.random_state)
        links = _nearest_graph(matrix, order.rows, params.n_neighbors)
    features = Features((), np.empty(0), len(order.rows), False)
    graph = Graph.of(links, features, params)
    return Learned(params, order, features, graph, np.empty(0), np.empty(0), True)


def learn_grid(
    learned: Learned, penalties: Iterable[tuple[float, float]], n_threads: int
) -> Iterator[Learned]:
    """Learn the graph again for each (alpha, beta)."""
    if not (features := learned.features).views:
        raise ValueError("alpha and beta have no effect on a precomputed matrix")
    each = [learned.params.updated(alpha=alpha, beta=beta) for alpha, beta in penalties]
    if learned.params.weighting == "learned":  # start from equal weights, as at first
        used = features.weights > 0
        features = replace(features, weights=used / used.sum())
    for params in each:
        with single_blas():
            again = learn_graph(features, learned.order, params, n_threads, False)
        yield again


def require_room_for_graph(given: Views, params: Params) -> None:
    """Refuse views whose scaled copies, or whose neighbourhoods, cannot fit."""
    n, columns = len(given.present), sum(matrix.shape[1] for matrix in given.matrices)
    what = f"The affinity of {n} objects in {columns} columns"
    require_memory(bytes_for_graph(given, params), what, "use fewer objects, columns or neighbours")


def bytes_for_graph(given: Views, params: Params) -> float:
    """Estimate the most memory that the scaled views and their graph take at once."""
    n = len(given.present)
    # The landmarks of several views are also held side by side, and searched so.
    landmarks = min(params.max_landmarks or n, n) / n * (len(given.matrices) > 1)
    dense = sum(matrix.size for matrix in given.matrices if not sp.issparse(matrix))
    links = n * _BYTES_PER_LINK * min(params.n_neighbors + 1, n)
    filled = sum(min(x.shape[1], x.nnz) for x in given.matrices if isinstance(x, sp.csr_array))
    axes = _BYTES_PER_AXIS * filled
    return bytes_for_scaling(given.matrices) + 8 * landmarks * dense + links + axes


def discount_long_links(links: sp.csr_array, rows: Rows, n_threads: int = 1) -> sp.csr_array:
    """Weaken the links by which the edge of one shape crosses a gap to another."""
    near, stored = padded_columns(links)
    norms = rows.squared_norms()
    products = similarities(rows, rows, near, n_threads)
    gaps = np.maximum((norms[:, None] + norms[near]) / 2 - products, 1e-7)
    radius = gaps.max(axis=1, where=stored, initial=0)
    # An object that is far from all others has only long links, and keeps them in proportion.
    nearest = per_entry(gaps.min(axis=1, where=stored, initial=np.inf), links)
    usual = np.maximum(radius[links.indices], _OWN_SCALE * nearest)
    lengths = gaps[stored]
    trust = np.where(lengths < _LOCAL, np.minimum(usual / lengths, 1) ** _DISCOUNT_POWER, 1)
    return with_entries(links, links.data * trust)


def _needs_views(params: Params) -> bool:
    """Say whether the objective has terms that are about single views."""
    return params.weighting == "learned" or params.beta > 0


def _whitening(features: Features, kind: str, params: Params, n_threads: int) -> Components | None:
    is_whitened = kind == "subspaces" and not _needs_views(params)
    return many_components(features, n_threads) if is_whitened else None


def _pool(features: Features, whitening: Components | None) -> Pool:
    """Return the landmarks with their views side by side."""
    if any(view.metric is not None for view in features.views):
        pools = [_pool_of(view, features.n_landmarks) for view in features.views]
        return joined(pools, features.weights)
    rows = whitened(features.joint, whitening) if whitening else features.joint
    return Pool(rows, rows)


def _pool_of(view: View, n_landmarks: int) -> Pool:
    rows = view.rows[:n_landmarks]
    if view.metric is None:
        return Pool(rows, rows)
    split = rows.dense.shape[1]
    dense = np.ascontiguousarray(rows.dense @ view.metric[:split, :split], np.float32)
    return Pool(rows, Rows(dense, rows.sparse @ view.metric[split:, split:], rows.signs))


def _with_dimension_term(features: Features, params: Params, n_threads: int) -> Features:
    """Give each view the metric by which alike dimensions stay alike after reconstruction."""
    if not params.beta and all(view.metric is None for view in features.views):
        return features
    views = [
        replace(view, metric=_dimension_metric(view, features.n_landmarks, params, n_threads))
        for view in features.views
    ]
    return replace(features, views=tuple(views))


def _dimension_metric(
    view: View, n_landmarks: int, params: Params, n_threads: int
) -> sp.csr_array | None:
    """Return I + beta L, for the Laplacian L of the similarity between the view's dimensions.

    Columns that only centre the view or project it are left out of L, and sparse dimensions are
    compared uncentred.
    """
    rows = view.rows[:n_landmarks]
    if not params.beta or not rows.width:
        return None
    split = rows.dense.shape[1]
    dense = np.arange(view.scaler.n_dense) + 2 * (rows.signs[1:2] < 0).sum()
    lengths = np.sqrt(rows.sparse.power(2).sum(axis=0))
    sparse = sp.csr_array(rows.sparse.T.multiply(1 / np.maximum(lengths, 1e-18)[:, None]))
    parts = (
        (dense, Rows.of(unit_rows(rows.dense[:, dense].T))),
        (np.arange(split, rows.width), Rows.of(sparse)),
    )
    rng = np.random.default_rng(params.random_state)
    graph = sp.csr_array((rows.width, rows.width))
    for columns, dimensions in parts:
        count = round(params.dimension_fraction * len(columns))
        chosen = np.sort(rng.permutation(len(columns))[:count])
        some = dimensions[chosen]
        near, cosines = most_similar(some, some, _DIMENSION_LINKS, n_threads, in_pool=True)
        links = weighted_links(near, np.maximum(cosines, 0), count).tocoo()
        where = columns[chosen][links.row], columns[chosen][links.col]
        graph += sp.csr_array((links.data, where), graph.shape)
    laplacian = csgraph.laplacian(graph.maximum(graph.T), normed=True)
    return sp.csr_array(sp.eye_array(rows.width) + params.beta * laplacian, dtype=np.float32)


def check_square(given: Any, kind: str) -> tuple[Matrix, np.ndarray | None]:
    """Return a valid matrix of "affinity" or "distances", and the objects' IDs."""
    what = "the distance matrix" if kind == "distances" else "the affinity graph"
    checked = check_views({kind: given}, describing=True)
    matrix = checked.matrices[0]
    n = len(checked.present)
    if matrix.shape != (n, n):
        raise ValueError(
            f"{what} must be square, not of shape {matrix.shape}: "
            "views go to srmvec.cluster or srmvec.learn_affinity, without precomputed="
        )
    if kind == "distances" and not isinstance(matrix, np.ndarray):
        raise TypeError(
            "a sparse matrix of distances would make every absent pair identical: pass it dense, "
            'or as similarities with precomputed="affinity"'
        )
    if checked.ids is not None and checked.columns[0] is not None:
        rows = checked.ids.astype(str)
        columns = checked.columns[0]
        if set(rows) == set(columns) and (rows != columns).any():
            raise ValueError(f"{what} lists its objects in one order in rows, another in columns")
    lowest = matrix.min()
    if np.isnan(lowest) or not checked.present.all():
        raise ValueError(f"{what} holds NaN: every pair needs a value")
    if lowest < (-_ROUNDING * float(matrix.max()) if kind == "distances" else 0):
        where = tuple(map(int, np.unravel_index(matrix.argmin(), matrix.shape)))
        raise ValueError(f"{what} has a negative entry at {where}: clip or shift it to 0 or more")
    if kind == "distances":
        matrix = _as_metric(np.maximum(matrix, 0) if lowest < 0 else matrix)
    return matrix, checked.ids


def _as_metric(distances: np.ndarray) -> np.ndarray:
    """Refuse what is not a matrix of distances, and even out what rounding left asymmetric."""
    peak = float(distances.max())
    widest = 0.0
    if distances.diagonal().max() > _ROUNDING * peak:
        raise ValueError(
            f"the distance from object {distances.diagonal().argmax()} to itself is not 0: "
            'if these are similarities, use precomputed="affinity"'
        )
    for part, block in row_blocks(distances):
        gaps = np.abs(block - distances[:, part].T)
        widest = max(widest, gaps.max())
        if widest > _ROUNDING * peak:
            i, j = np.unravel_index(gaps.argmax(), gaps.shape)
            raise ValueError(
                f"the distance matrix is not symmetric, as at ({part.start + i}, {j}): "
                "pass (d + d.T) / 2 if the mean is what you intend"
            )
    return distances / 2 + distances.T / 2 if widest > _NEGLIGIBLE * peak else distances


def _graph_keys(graph: sp.csr_array) -> np.ndarray:
    """Tell nodes apart by ever wider surroundings, and only then by their row."""
    both = graph + graph.T
    colour = np.zeros(graph.shape[0])
    for _ in range(4):
        colour = np.round(both @ (2 + np.cos(colour + 1)), 8)
    return colour + 1j * np.arange(len(colour))


def _distance_keys(distances: np.ndarray) -> np.ndarray:
    """Key each object by its sorted distances, and by the first object at distance 0."""
    n = len(distances)
    peak = max(float(distances.max()), 1e-300)
    direction = np.random.default_rng(0).random(n) / n
    profile = np.empty(n)
    twin = np.empty(n, dtype=np.intp)
    for part, block in row_blocks(distances):
        block /= peak
        np.fill_diagonal(block[:, part], 0)
        profile[part] = np.einsum("ij,j->i", np.sort(block, axis=1), direction)
        twin[part] = (block == 0).argmax(axis=1)
    return profile[twin] + 1j * twin


def _nearest_graph(distances: np.ndarray, rows: np.ndarray, k: int) -> sp.csr_array:
    """Link each object to its k nearest, the nearer more strongly on its own scale."""
    n = len(rows)
    k = min(k, n - 1)
    near = np.empty((len(distances), k), dtype=np.intp)
    for part, block in row_blocks(distances):
        np.fill_diagonal(block[:, part], np.inf)
        near[part] = np.argsort(block[:, rows], axis=1, kind="stable")[:, :k]
    near = near[rows]
    lengths = distances[rows[:, None], rows[near]].astype(float)
    radius = np.maximum(lengths[:, : math.ceil(k / 3)][:, -1:], 1e-300)
    return weighted_links(near, np.exp(-(np.minimum(lengths / radius, 10) ** 2)), n)
