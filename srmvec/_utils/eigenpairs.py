"""The lowest eigenpairs of a graph's normalised Laplacian."""

import math

import numpy as np
from scipy import sparse as sp
from scipy.linalg import eigh
from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee

from .._kernels.chebyshev import recur
from .blocks import gram, tall_product, whitener
from .rows import kernel_parts
from .threads import short_slices
from .warnings import ConvergenceWarning, warn

_TOL = 0.01  # on the residuals, as a share of the highest eigenvalue sought
_GROWTH = 1e4  # of one vector over another between orthogonalisations, which float32 can bear
_HIGHEST_DEGREE = 500
_MOST_ROUNDS = 30
_CRUMB = 10  # a component with fewer objects, and under 1% of them, gets no eigenvector


def lowest_eigenpairs(
    edges: sp.csr_array, count: int, n_threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return up to `count` rising eigenvalues, and their eigenvectors as float32 columns.

    The null space is built from the components, largest first, since a solver would mix them.
    """
    _, component = connected_components(edges, directed=False)
    sizes = np.bincount(component)
    large = sizes >= min(_CRUMB, max(len(component) / 100, 2), (sizes.max() + 1) / 2)
    ranked = np.argsort(-sizes, kind="stable")[: min(large.sum(), count)]
    # In this order a node's neighbours lie near it in memory, which halves a product's time.
    rows = reverse_cuthill_mckee(edges, symmetric_mode=True)
    rows = rows[np.isin(component[rows], ranked)]
    edges = edges[rows][:, rows]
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
    """Find the greatest eigenpairs of `walk` that are orthogonal to the columns of `null`.

    Large graphs get subspace iteration with a Chebyshev filter. Unlike Lanczos, it works on whole
    blocks, which is faster here, and it cannot miss a repeated eigenvalue.
    """
    n, width = len(null), 8 * math.ceil(1.15 * wanted / 8)
    if n < 4 * (width + null.shape[1]):
        top, found = eigh(walk.toarray() - 3 * null @ null.T, driver="evd")
        return top[::-1][:wanted], found[:, ::-1][:, :wanted]

    parts, null = kernel_parts(walk), null.astype(np.float32)
    slices = short_slices(n, 20 * width * (walk.nnz / n + 1))

    def step(x: np.ndarray, gain: float, shift: float, older: np.ndarray) -> np.ndarray:
        for rows in slices:
            recur(*parts, x, gain, shift, older, rows.start, rows.stop, n_threads)
        return older

    block, edge = np.random.default_rng(0).standard_normal((n, width), np.float32), 0.0
    for _ in range(_MOST_ROUNDS):
        # The polynomial stays within 1 on [-1, edge], and grows fastest beyond.
        middle, half = (edge - 1) / 2, (edge + 1) / 2
        degree = min(math.acosh(_GROWTH) / math.acosh((1 - middle) / half), _HIGHEST_DEGREE)
        older, block = block, step(block, 1 / half, middle, np.zeros_like(block))
        for _ in range(int(degree) - 1):
            older, block = block, step(block, 2 / half, middle, older)
        block -= tall_product(null, gram(null, block).astype(np.float32))
        block = tall_product(block, whitener(gram(block, block, precise=True), 1e-13)[1])
        image = step(block, 1, 0, np.zeros_like(block))
        top, turn = eigh(gram(block, image), driver="evd")
        top, turn = top[::-1], turn[:, ::-1].astype(np.float32)
        block, image = tall_product(block, turn), tall_product(image, turn[:, :wanted])
        image -= block[:, :wanted] * top[:wanted].astype(np.float32)
        edge = min(max(float(top[-1]), -0.9), 1 - 1e-6)
        if np.einsum("ij,ij->j", image, image).max() < max(_TOL * (1 - edge), 1e-5) ** 2:
            break
    else:
        warn(
            "the graph's eigenvectors did not converge: the clusters may be off", ConvergenceWarning
        )
    return top[:wanted], block[:, :wanted]
