"""The forms of W that the draws are made on, and coordinates that go with it."""

import numpy as np
from scipy import sparse as sp

from .._features import leading_components
from .._graph import Learned, neighbors_of
from .._utils import Rows, random_start, unit_rows, weighted_links

_SIGNALS = 128  # random ones, which are smoothed on a given graph to stand for features
_SECOND_COMPONENTS = 40  # in which the second graph finds its neighbours
_LEAST_OBJECTS_PER_NEIGHBOR = 5  # or a small cluster's neighbours would mostly be in others


def compact(edges: sp.csr_array) -> sp.csr_array:
    """Store a graph in the types that the kernels take, so that no call has to convert it."""
    data = edges.data.astype(np.float32)
    columns = edges.indices.astype(np.intc)
    return sp.csr_array((data, columns, edges.indptr.astype(np.intc)), edges.shape)


def walk(edges: sp.csr_array) -> sp.csr_array:
    """Return the matrix of one step of a random walk."""
    volumes = np.maximum(edges.sum(axis=1), 1e-9)
    return sp.csr_array(sp.diags_array(1 / volumes) @ edges, dtype=np.float32)


def smoothed(coordinates: np.ndarray, step: sp.csr_array) -> np.ndarray:
    """Average each object with its neighbours and theirs, and return unit rows."""
    once = step @ coordinates
    return unit_rows(coordinates + once + step @ once)


def bootstrapped(edges: sp.csr_array, rng: np.random.Generator) -> sp.csr_array:
    """Resample the links, by the Bayesian bootstrap."""
    upper = sp.csr_array(sp.triu(edges, 1))
    upper.data = upper.data * rng.standard_exponential(upper.nnz, np.float32)
    return compact(upper + upper.T)


def coordinates_of(learned: Learned, n_threads: int = 1) -> np.ndarray:
    """Return the landmarks' leading components; for a given graph, those of short walks on it."""
    features = learned.features
    if features.views:
        coordinates = features.components(n_threads).coordinates
    else:
        step = walk(learned.graph.edges)
        signals = step @ (step @ (step @ random_start(features.n_landmarks, _SIGNALS)))
        coordinates = leading_components(Rows.of(unit_rows(signals))).coordinates
    return coordinates if coordinates.size else np.ones((len(coordinates), 1), np.float32)


def second_graph(coordinates: np.ndarray, n_neighbors: int, n_threads: int) -> sp.csr_array:
    """Link neighbours in the leading components, which pool evidence that is spread thinly."""
    n = len(coordinates)
    k = min(n_neighbors, max(n // _LEAST_OBJECTS_PER_NEIGHBOR, 1))
    z = unit_rows(coordinates[:, :_SECOND_COMPONENTS])
    near = neighbors_of(Rows.of(z), z, k, n_threads)
    links = weighted_links(near, np.ones(near.shape), n)
    return compact(links + links.T)
