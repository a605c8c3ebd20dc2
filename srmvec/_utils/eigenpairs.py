"""Subspace iteration, for a graph's lowest eigenpairs and for the rows' principal components."""

import math
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
from scipy import sparse as sp
from scipy.linalg import eigh
from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee

from .._kernels.chebyshev import recur
from .messages import ConvergenceWarning, warn
from .rows import Rows, kernel_parts
from .threads import SLOW, even_slices, in_threads, shared_slices, short_slices

_TOL = 0.03  # on the residuals, as a share of the highest eigenvalue sought
_GROWTH = 1e4  # of one vector over another between orthogonalisations, which float32 can bear
_HIGHEST_DEGREE = 500
_MOST_ROUNDS = 30
_SPARE = 1.15  # vectors for each that is wanted, so that the last of those converges too
_LANES = 8  # floats in a vector register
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
    values = np.zeros(len(ranked) + wanted)
    vectors = np.zeros((len(component), len(values)), np.float32)
    vectors[rows, : len(ranked)] = null
    if wanted:
        walk = sp.csr_array(sp.diags_array(1 / roots) @ edges @ sp.diags_array(1 / roots))
        top, found = _leading(walk, null, wanted, n_threads)
        values[len(ranked) :] = np.maximum(1 - top, 0)
        vectors[rows, len(ranked) :] = found
    return values, vectors


def _leading(
    walk: sp.csr_array, null: np.ndarray, wanted: int, n_threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """Find the greatest eigenpairs of `walk` that are orthogonal to the columns of `null`.

    Large graphs get subspace iteration with a Chebyshev filter. Unlike Lanczos, it works on whole
    blocks, which is faster here, and it cannot miss a repeated eigenvalue.
    """
    n = len(null)
    width = _LANES * math.ceil(_SPARE * wanted / _LANES)
    if n < 4 * (width + null.shape[1]):
        top, found = eigh(walk.toarray() - 3 * null @ null.T, driver="evd")
        return top[::-1][:wanted], found[:, ::-1][:, :wanted]

    parts = kernel_parts(walk)
    null = null.astype(np.float32)
    slices = short_slices(n, SLOW * width * (walk.nnz / n + 1))

    def step(x: np.ndarray, gain: float, shift: float, older: np.ndarray) -> np.ndarray:
        for rows in slices:
            recur(*parts, x, gain, shift, older, rows.start, rows.stop, n_threads)
        return older

    block = np.random.default_rng(0).standard_normal((n, width), np.float32)
    edge = 0.0
    for _ in range(_MOST_ROUNDS):
        # The polynomial stays within 1 on [-1, edge], and grows fastest beyond.
        middle = (edge - 1) / 2
        half = (edge + 1) / 2
        degree = min(math.acosh(_GROWTH) / math.acosh((1 - middle) / half), _HIGHEST_DEGREE)
        older, block = block, step(block, 1 / half, middle, np.zeros_like(block))
        for _ in range(int(degree) - 1):
            older, block = block, step(block, 2 / half, middle, older)
        block -= tall_product(null, gram(null, block).astype(np.float32))
        block = tall_product(block, _whitener(gram(block, block, precise=True), 1e-13)[1])
        image = step(block, 1, 0, np.zeros_like(block))
        top, turn = eigh(gram(block, image), driver="evd")
        top = top[::-1]
        turn = turn[:, ::-1].astype(np.float32)
        block = tall_product(block, turn)
        image = tall_product(image, turn[:, :wanted])
        image -= block[:, :wanted] * top[:wanted].astype(np.float32)
        edge = min(max(float(top[-1]), -0.9), 1 - 1e-6)
        if np.einsum("ij,ij->j", image, image).max() < max(_TOL * (1 - edge), 1e-5) ** 2:
            break
    else:
        message = "the graph's eigenvectors did not converge: the clusters may be off"
        warn(message, ConvergenceWarning)
    return top[:wanted], block[:, :wanted]


class Components(NamedTuple):
    """Falling sums of squares, and orthonormal scores equal to ``rows.along(axes) - offset``."""

    variances: np.ndarray
    scores: np.ndarray
    axes: np.ndarray
    offset: np.ndarray

    @property
    def coordinates(self) -> np.ndarray:
        """The scores at their own spread, so that distances are those of the rows."""
        return self.scores * np.sqrt(self.variances)

    @property
    def projections(self) -> np.ndarray:
        """The coordinates with their mean left in, so that inner products are those of the rows."""
        return (self.scores + self.offset.astype(np.float32)) * np.sqrt(self.variances)

    def coordinates_of(self, rows: Rows) -> np.ndarray:
        """Return the coordinates of other rows."""
        scores = rows.along(self.axes) - self.offset.astype(np.float32)
        return scores * np.sqrt(self.variances)


def random_start(n: int, count: int, seed: int = 1) -> np.ndarray:
    """Return columns of about unit length, for when nothing is known of the components."""
    normal = np.random.default_rng(seed).standard_normal((n, count), np.float32)
    return normal / math.sqrt(n)


def principal_components(rows: Rows, start: np.ndarray, n_threads: int = 1) -> Components:
    """Approximate the centred rows' Gram matrix on the span that it makes of `start`."""
    # Each piece has axes of its own until they are added up, so there are only two.
    halves = even_slices(len(rows), len(shared_slices(len(rows))[:2]))
    pieces = [rows[part] for part in halves]
    images = np.hstack([start, random_start(len(rows), _LANES, 0)])
    for _ in range(2):
        images -= images.mean(axis=0)
        probes = tall_product(images, _whitener(gram(images, images, precise=True), 1e-10)[1])
        probes -= probes.mean(axis=0)
        pairs = zip(pieces, (probes[part] for part in halves), strict=True)
        axes = reduce(np.add, in_threads(lambda pair: Rows.combine(*pair), pairs, n_threads))
        images = np.vstack(list(in_threads(partial(Rows.along, axes=axes), pieces, n_threads)))
        offset = images.mean(axis=0)
        images -= offset
    to_features = _whitener(gram(probes, images), 1e-5)[1]
    features = tall_product(images, to_features)
    variances, to_components = _whitener(gram(features, features), 1e-5)
    turn = to_features @ to_components
    scores = tall_product(features, to_components)
    return Components(variances, scores, tall_product(axes, turn), offset @ turn)


def gram(left: np.ndarray, right: np.ndarray, *, precise: bool = False) -> np.ndarray:
    """Return left.T @ right as float64; with `precise`, also compute it so."""
    total = np.zeros((left.shape[1], right.shape[1]))
    for rows in short_slices(len(left), 2 * total.size):
        first = left[rows].astype(float) if precise else left[rows]
        total += first.T @ (first if right is left else right[rows])
    return total


def tall_product(block: np.ndarray, turn: np.ndarray) -> np.ndarray:
    """Return block @ turn as float32."""
    out = np.zeros((len(block), turn.shape[1]), np.float32)
    for rows in short_slices(len(block), 2 * turn.size):
        np.matmul(block[rows], turn, out=out[rows])
    return out


def _whitener(products: np.ndarray, least: float) -> tuple[np.ndarray, np.ndarray]:
    """Return a Gram matrix's falling eigenvalues, and T such that T.T @ products @ T is I.

    Directions with less than `least` of the greatest eigenvalue are dropped.
    """
    if not products.size:
        return np.empty(0, np.float32), np.empty((0, 0), np.float32)
    values, vectors = eigh(products, driver="evd")
    kept = np.flatnonzero(values > max(least * values[-1], 1e-12))[::-1]
    turn = vectors[:, kept] / np.sqrt(values[kept])
    return values[kept].astype(np.float32), turn.astype(np.float32)
