"""Each compiled kernel, through the thinnest Python that calls it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import srmvec
from srmvec._kernels.elastic_net import descend
from srmvec._kernels.softmax import softmax_step
from srmvec._masses import meeting_mass, meets_of
from srmvec._paper.chart import evidence_of_all, evidence_of_graph, separation
from srmvec._paper.stress import Distances, Stress
from srmvec._utils.eigenpairs import lowest_eigenpairs
from srmvec._utils.neighbors import local_grams, most_similar
from srmvec._utils.rows import Rows, side_by_side, weighted_links

from .base import Workload, require_threads, views_of

Call = Callable[[], Any]

K = 15
THREADS = (1, 2)


def embedding(n: int, u: int) -> np.ndarray:
    """Return n unit rows, each near one of u axes."""
    rng = np.random.default_rng(0)
    z = np.eye(u)[rng.integers(u, size=n)] + 0.2 * rng.random((n, u))
    return z / np.linalg.norm(z, axis=1, keepdims=True)


def random_masses(n: int, f: int) -> np.ndarray:
    """Return n mass functions on f focal sets."""
    return np.random.default_rng(0).dirichlet(np.full(f, 0.3), n)


def _rows(storage: str, n: int) -> Rows:
    return side_by_side([Rows.of(view) for view in views_of(storage, n)], np.full(3, 1 / 3))


def _random_neighbours(n: int) -> np.ndarray:
    return np.random.default_rng(0).integers(n, size=(n, K), dtype=np.intp)


class Neighbours(Workload):
    """The search for each object's most similar objects."""

    param_names = ("storage", "threads")
    params = (("dense", "sparse"), THREADS)

    def prepare(self, storage: str, threads: int) -> Call:
        """Search 5,000 objects."""
        rows = _rows(storage, 5_000)
        return partial(most_similar, rows, rows, K, threads, in_pool=True)


class LocalGrams(Workload):
    """The inner products among each object's neighbours."""

    param_names = ("storage",)
    params = (("dense", "sparse"),)

    def prepare(self, storage: str, n: int = 5_000) -> Call:
        """Use random neighbours."""
        rows = _rows(storage, n)
        return partial(local_grams, rows, rows, _random_neighbours(n), 1)


class ElasticNet(Workload):
    """Coordinate descent on the reconstruction weights."""

    def prepare(self, n: int = 10_000) -> Call:
        """Start from zero, with neighbours that resemble each other."""
        near = embedding(n * K, 3).reshape(n, K, 3)
        gram, pull = near @ near.transpose(0, 2, 1), near.mean(axis=2)
        w, change = np.zeros((n, K)), np.zeros(n)
        return partial(descend, gram, pull, np.zeros(n), np.ones(n), False, 100, 1e-5, w, change, 1)


class Eigenvectors(Workload):
    """Subspace iteration with the Chebyshev filter."""

    param_names = ("threads",)
    params = (THREADS,)

    def prepare(self, threads: int) -> Call:
        """Find 40 modes of a learned graph."""
        edges = srmvec.learn_affinity(views_of("dense", 5_000))._learned.graph.edges
        return partial(lowest_eigenpairs, edges, 40, threads)


class Peaks(Workload):
    """Both forms of Pos, and Sep."""

    param_names = ("kernel", "threads")
    params = (("pos_all", "pos_graph", "sep"), THREADS)

    def prepare(self, kernel: str, threads: int, n: int = 20_000) -> Call:
        """Use an embedding of 10 clusters."""
        require_threads(threads)
        z = embedding(n, 10).astype(np.float32)
        graph = weighted_links(_random_neighbours(n), np.full((n, K), 1 / K), n)
        return {
            "pos_all": partial(evidence_of_all, z, None, threads),
            "pos_graph": partial(evidence_of_graph, graph, z, threads),
            "sep": partial(separation, z, threads),
        }[kernel]


class MeetingMass(Workload):
    """The product of the masses with the table of which focal sets meet."""

    param_names = ("focal_sets", "threads")
    params = (("full", "pairs", "triples"), THREADS)

    def prepare(self, kind: str, threads: int, u: int = 8) -> Call:
        """Use each kind of family that has its own product."""
        require_threads(threads)
        triples = [range(first, first + 3) for first in range(u - 2)]
        focal = srmvec.focal_sets(u, triples if kind == "triples" else kind)
        return partial(meeting_mass, random_masses(20_000, len(focal)), meets_of(focal), threads)


class StressGradient(Workload):
    """One evaluation of the paper's stress and its gradient."""

    param_names = ("distances", "focal_sets", "threads")
    params = (("matrix", "rows"), ("full", "pairs"), THREADS)

    def prepare(self, form: str, kind: str, threads: int, n: int = 4_000, u: int = 8) -> Call:
        """Use random masses."""
        require_threads(threads)
        z = embedding(n, u)
        distances = Distances.of_rows(z) if form == "rows" else Distances.of_matrix(1 - z @ z.T)
        focal = srmvec.focal_sets(u, kind)
        return partial(Stress(distances, focal, threads), random_masses(n, len(focal)))


class SolverStep(Workload):
    """One move of the masses by the paper's solver."""

    def prepare(self, n: int = 20_000, f: int = 64) -> Call:
        """Use random masses and a random gradient."""
        gradient = np.random.default_rng(1).normal(scale=0.01, size=(n, f))
        point = random_masses(n, f), gradient, np.zeros(n, np.uint8)
        return partial(softmax_step, *point, False, 1e-9, np.ones((n, f)), np.empty((n, f)), 1)
