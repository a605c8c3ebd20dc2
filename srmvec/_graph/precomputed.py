"""Check a user's own affinity graph or distance matrix, and make a graph of either."""

import math
from typing import Any

import numpy as np
from scipy import sparse as sp

from .._features import Order, object_order, row_blocks
from .._input import Matrix, check_views
from .._params import Params
from .._utils import weighted_links

# As shares of the largest distance. A root of a difference in float32 keeps only three digits.
_ROUNDING = 1e-3
_NEGLIGIBLE = 1e-5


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


def ordered_graph(matrix: Matrix, kind: str, params: Params) -> tuple[sp.csr_array, Order]:
    """Return the graph among the distinct objects, and their order."""
    n = matrix.shape[0]
    if kind == "affinity":
        graph = sp.csr_array(matrix if sp.issparse(matrix) else matrix.astype(float))
        graph = sp.csr_array(sp.triu(graph, 1) + sp.tril(graph, -1))
        if n > 1 and not graph.nnz:
            raise ValueError("the affinity graph links no two objects: it is 0 off the diagonal")
        graph.data /= graph.data.max(initial=0)
        graph.eliminate_zeros()
        keys = _graph_keys(graph)
    else:
        keys = _distance_keys(matrix)
    order = object_order(keys, np.ones(n, dtype=bool), params.random_state)
    if kind == "affinity":
        return graph[order.rows][:, order.rows].sorted_indices(), order
    return _nearest_graph(matrix, order.rows, params.n_neighbors), order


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
