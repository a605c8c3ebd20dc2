"""Lay the objects out in two dimensions, whichever library draws them."""

import numpy as np
from scipy import sparse as sp

from .._result import Clustering, provenance_of
from .._utils import require

# Of `quick_map`, chosen by eye on tumours, cells and topics. They change no result.
_NEIGHBORS = 15
_STEPS = 400
_PULLS = 3
_PUSHES = 8
_START_SPREAD = 5
_REPULSION = 12
_SOFTENING = 0.1  # bounds the push between two objects that meet


def sample_rows(result: Clustering, most: int, rng: np.random.Generator) -> np.ndarray:
    """Choose distinct landmarks: the centres that are among them, and then others at random."""
    provenance = provenance_of(result)
    centers = provenance.first_copy[result.centers]
    others = rng.permutation(provenance.landmarks[~np.isin(provenance.landmarks, centers)])
    return np.concatenate([centers[np.isin(centers, provenance.landmarks)], others])[:most]


def tsne(z: np.ndarray, u: int, rng: np.random.Generator) -> np.ndarray:
    """Map unit rows. Half their squared distance, which t-SNE works on, is the learned one."""
    if len(z) < 4:  # too few for t-SNE, and a map can hold three distances exactly
        left, spread, _ = np.linalg.svd(z - z.mean(axis=0), full_matrices=False)
        return np.pad(left * spread, ((0, 0), (0, 2)))[:, :2]
    z = np.pad(z, ((0, 0), (0, max(2 - z.shape[1], 0))))
    # Were it above the clusters' size, each would shrink to a dot.
    perplexity = min(np.clip(len(z) / u / 3, 5, 30), (len(z) - 1) / 3)
    model = require("sklearn.manifold", "plot").TSNE(
        perplexity=perplexity, random_state=int(rng.integers(2**31))
    )
    return model.fit_transform(z + rng.normal(0, 1e-6, z.shape))  # its start needs some spread


def quick_map(z: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Map unit rows by their graph of nearest neighbours, in a fraction of t-SNE's time.

    As in LargeVis and UMAP, each object is drawn towards a few of its neighbours and pushed from a
    few random objects, in ever smaller steps. It starts from the first two principal components,
    and never sees the labels.
    """
    centered = z - z.mean(axis=0)
    axes = np.linalg.eigh(centered.T @ centered)[1][:, ::-1][:, :2]
    start = np.pad(centered @ axes, ((0, 0), (0, 2 - axes.shape[1])))
    n = len(z)
    if n < 4:  # a map can hold three distances exactly
        return start
    start = _START_SPREAD * start / (start.std() or 1) + rng.normal(0, 0.01, start.shape)
    places = (start[:, 0] + 1j * start[:, 1]).astype(np.complex64)
    graph = _neighbor_graph(z)
    degrees = np.diff(graph.indptr)
    for progress in np.linspace(0, 1, _STEPS, endpoint=False).tolist():
        links = graph.indptr[:-1] + (rng.random((_PULLS, n)) * degrees).astype(np.intp)
        near = places[graph.indices[links]] - places
        far = places[rng.integers(n, size=(_PUSHES, n))] - places
        pull = near * (1 / (1 + np.abs(near)))
        squares = np.abs(far) ** 2
        push = far * (1 / ((_SOFTENING + squares) * (1 + squares)))
        # The push comes in slowly, so that groups can pass through each other to gather.
        strength = _REPULSION * min(2 * progress, 1) ** 2
        places += (1 - progress) * (pull.mean(axis=0) - strength * push.mean(axis=0))
    return np.column_stack([places.real, places.imag])


def _neighbor_graph(z: np.ndarray) -> sp.csr_array:
    """Link each unit row with its nearest few, both ways."""
    n = len(z)
    k = int(np.clip(n // 4, 1, _NEIGHBORS))
    nearest = np.empty((n, k + 1), np.intp)
    for rows in np.array_split(np.arange(n), 1 + n // 500):
        nearest[rows] = np.argpartition(-z[rows] @ z.T, k, axis=1)[:, : k + 1]
    starts = np.arange(n + 1) * (k + 1)
    links = sp.csr_array((np.ones(nearest.size), nearest.ravel(), starts), (n, n))
    return links + links.T
