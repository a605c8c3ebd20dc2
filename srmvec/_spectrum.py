"""The lowest eigenpairs of a graph's normalised Laplacian."""

import numpy as np
from scipy import sparse as sp
from scipy.linalg import eigh
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, eigsh

_CRUMB = 10  # a component with fewer objects than this, and under 1% of them, gets no mode


def lowest_modes(edges: sp.csr_array, count: int, n_threads: int) -> tuple[np.ndarray, np.ndarray]:
    """Return up to `count` rising eigenvalues, and their eigenvectors as float32 columns.

    The null space is built from the components, largest first, since a solver would mix them.
    """
    _, component = connected_components(edges, directed=False)
    sizes = np.bincount(component)
    large = sizes >= min(_CRUMB, len(component) / 100, sizes.max() / 2)
    ranked = np.argsort(-sizes, kind="stable")[: min(large.sum(), count)]
    rows = np.flatnonzero(np.isin(component, ranked))
    edges = edges if len(rows) == len(component) else edges[rows][:, rows]
    roots = np.sqrt(np.maximum(edges.sum(axis=1), 1e-30))
    null = (component[rows, None] == ranked) * roots[:, None]
    null /= np.linalg.norm(null, axis=0)

    wanted = min(count, len(rows)) - len(ranked)
    values, vectors = (
        np.zeros(len(ranked) + wanted),
        np.zeros((len(component), len(ranked) + wanted), np.float32),
    )
    vectors[rows, : len(ranked)] = null
    if wanted:
        walk = sp.csr_array(sp.diags_array(1 / roots) @ edges @ sp.diags_array(1 / roots))
        top, found = _leading(walk, null, wanted, n_threads)
        values[len(ranked) :], vectors[rows, len(ranked) :] = np.maximum(1 - top, 0), found
    return values, vectors


def _leading(
    walk: sp.csr_array, null: np.ndarray, wanted: int, n_threads: int
) -> tuple[np.ndarray, np.ndarray]:
    n = len(null)
    if n < 8 * wanted:
        top, found = eigh(walk.toarray() - 3 * null @ null.T, subset_by_index=[n - wanted, n - 1])
    else:
        op = LinearOperator((n, n), lambda x: walk @ x - 3 * null @ (null.T @ x), dtype=float)
        top, found = eigsh(op, wanted, which="LA", tol=1e-4, v0=np.cos(np.arange(n)))
    return top[::-1], found[:, ::-1]
